# Audits every root module of the repository each weekday, and fails for what is
# new since the last run that passed. Until one has, everything counts: fix it, or
# start one run by hand with "accept" ticked.
#
# Set the four repository variables under env. The identity needs the Reader role,
# and the right to read each Terraform state.
name: NSG audit

on:
  schedule:
    - cron: "17 5 * * 1-5"
  workflow_dispatch:
    inputs:
      accept:
        description: Accept what is there today as the baseline
        type: boolean

permissions:
  actions: read # for the last passing run's report
  contents: read
  id-token: write

env:
  ARM_USE_OIDC: "true"
  ARM_CLIENT_ID: ${{ vars.ARM_CLIENT_ID }}
  ARM_TENANT_ID: ${{ vars.ARM_TENANT_ID }}
  ARM_SUBSCRIPTION_ID: ${{ vars.ARM_SUBSCRIPTION_ID }}
  NSGTIDY_VERSION: ${{ vars.NSGTIDY_VERSION }} # a tag or a commit

jobs:
  audit:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # the history shows which rules the code left behind
      - uses: actions/setup-go@v6
        with:
          go-version: stable
          cache: false
      - uses: hashicorp/setup-terraform@v3
        with:
          terraform_wrapper: false # the wrapper would copy the state into step outputs
      - name: Install nsgtidy
        run: go install "github.com/nsgtidy/nsgtidy/cmd/nsgtidy@$NSGTIDY_VERSION"
      - name: Fetch the last passing report
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          run=$(gh run list --workflow "$GITHUB_WORKFLOW" --branch "$GITHUB_REF_NAME" --status success \
            --limit 1 --json databaseId --jq '.[].databaseId')
          if [ -z "$run" ] || ! gh run download "$run" --name nsg-audit --dir baseline; then
            echo "::notice::No passing run has left a report, so everything counts as new."
          fi
      - name: Initialise each folder that has a backend
        run: |
          # A folder that fails here is named by the audit, which goes on with the others.
          grep -rlE --include='*.tf' --exclude-dir=.terraform '^\s*(backend\s+"|cloud\s*\{)' . |
            sed 's|/[^/]*$||' | sort -u | while read -r dir; do
            terraform -chdir="$dir" init -input=false || true
          done
      - name: Audit
        env:
          ACCEPT: ${{ inputs.accept }}
        run: |
          flags=(--report audit.json --report audit.html --report audit.md)
          if [ -f baseline/audit.json ]; then flags+=(--baseline baseline/audit.json); fi
          if [ "$ACCEPT" = true ]; then flags+=(--fail-on none); fi
          status=0
          nsgtidy audit --terraform . --recursive "${flags[@]}" || status=$?
          if [ -f audit.md ]; then cat audit.md >>"$GITHUB_STEP_SUMMARY"; fi
          exit "$status"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: nsg-audit
          path: |
            audit.json
            audit.html
