# Audits every root module of the repository each weekday, and fails for what is
# new since the last run that passed. Until one has, everything counts: fix it, or
# start one run by hand with "accept" ticked.
#
# Set the pipeline variables terraformVersion, nsgtidyVersion, clientId, tenantId,
# subscriptionId and serviceConnectionId. The service connection "nsgtidy" uses
# workload identity federation, and needs the Reader role and the right to read
# each Terraform state.
trigger: none
pr: none

schedules:
  - cron: "17 5 * * 1-5"
    branches:
      include: [main]
    always: true

parameters:
  - name: accept
    displayName: Accept what is there today as the baseline
    type: boolean
    default: false

pool:
  vmImage: ubuntu-latest

steps:
  - checkout: self
    fetchDepth: 0 # the history shows which rules the code left behind
  # A pipeline gets tokens only for a service connection that one of its tasks names.
  - task: AzureCLI@2
    displayName: Authorize the service connection
    inputs:
      azureSubscription: nsgtidy
      scriptType: bash
      scriptLocation: inlineScript
      inlineScript: "true"
  # Hosted agents have Go, and no Terraform.
  - bash: |
      set -eu
      mkdir -p "$AGENT_TEMPDIRECTORY/bin"
      cd "$AGENT_TEMPDIRECTORY"
      release=https://releases.hashicorp.com/terraform/$TERRAFORM_VERSION/terraform_$TERRAFORM_VERSION
      curl -fsS --remote-name-all "${release}_linux_amd64.zip" "${release}_SHA256SUMS"
      sha256sum --check --ignore-missing terraform_*_SHA256SUMS
      unzip -qo terraform_*.zip terraform -d bin
      GOBIN=$PWD/bin go install "github.com/nsgtidy/nsgtidy/cmd/nsgtidy@$NSGTIDY_VERSION"
      echo "##vso[task.prependpath]$PWD/bin"
    displayName: Install Terraform and nsgtidy
    env:
      TERRAFORM_VERSION: $(terraformVersion) # the one that you apply with
      NSGTIDY_VERSION: $(nsgtidyVersion) # a tag or a commit
  # The download task could find this run itself, but fails while there is none.
  - bash: |
      set -euo pipefail
      run=$(curl -fsS --get "$SYSTEM_COLLECTIONURI$SYSTEM_TEAMPROJECTID/_apis/build/builds" \
        --header "Authorization: Bearer $SYSTEM_ACCESSTOKEN" \
        --data-urlencode "branchName=$BUILD_SOURCEBRANCH" \
        --data "definitions=$SYSTEM_DEFINITIONID&resultFilter=succeeded&queryOrder=finishTimeDescending" \
        --data "\$top=1&api-version=7.0" | jq -r '.value[].id')
      [ -n "$run" ] || echo "No run has passed yet, so everything counts as new."
      echo "##vso[task.setvariable variable=passingRun]$run"
    displayName: Find the last passing run
    env:
      SYSTEM_ACCESSTOKEN: $(System.AccessToken)
  - task: DownloadPipelineArtifact@2
    displayName: Fetch its report
    condition: and(succeeded(), ne(variables.passingRun, ''))
    inputs:
      source: specific
      project: $(System.TeamProjectId)
      pipeline: $(System.DefinitionId)
      runVersion: specific
      runId: $(passingRun)
      artifact: nsg-audit
      path: $(Agent.TempDirectory)/baseline
  - bash: |
      set -eu
      # A folder that fails here is named by the audit, which goes on with the others.
      grep -rlE --include='*.tf' --exclude-dir=.terraform '^\s*(backend\s+"|cloud\s*\{)' . |
        sed 's|/[^/]*$||' | sort -u | while read -r dir; do
        terraform -chdir="$dir" init -input=false || true
      done

      reports=$BUILD_ARTIFACTSTAGINGDIRECTORY baseline=$AGENT_TEMPDIRECTORY/baseline/audit.json
      flags=(--report "$reports/audit.json" --report "$reports/audit.html" --report "$reports/audit.md")
      if [ -f "$baseline" ]; then flags+=(--baseline "$baseline"); fi
      if [ "$ACCEPT" = True ]; then flags+=(--fail-on none); fi
      status=0
      nsgtidy audit --terraform . --recursive "${flags[@]}" || status=$?
      if [ -f "$reports/audit.md" ]; then echo "##vso[task.uploadsummary]$reports/audit.md"; fi
      exit "$status"
    displayName: Audit
    env:
      ACCEPT: ${{ parameters.accept }}
      ARM_USE_OIDC: "true"
      ARM_CLIENT_ID: $(clientId)
      ARM_TENANT_ID: $(tenantId)
      ARM_SUBSCRIPTION_ID: $(subscriptionId)
      ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID: $(serviceConnectionId)
      SYSTEM_ACCESSTOKEN: $(System.AccessToken)
  - publish: $(Build.ArtifactStagingDirectory)
    artifact: nsg-audit
    condition: succeededOrFailed()
