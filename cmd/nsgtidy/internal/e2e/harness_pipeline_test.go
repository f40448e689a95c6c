//go:build unix

package e2e

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/nsgtidy/nsgtidy/migrate/tooltest"
)

// pipelineStep is a step of GitHub Actions, or of Azure Pipelines.
type pipelineStep struct {
	Uses, Run, If         string
	Task, Bash, Condition string
	With, Inputs, Env     map[string]string
}

// The programs that would reach a service. Each answers from the folder $SERVICE,
// and fails on any other request than the one that it expects.
var serviceStubs = map[string]string{
	"go": `[ "$*" = "install github.com/nsgtidy/nsgtidy/cmd/nsgtidy@v1.2.3" ] && ln -sf "$BUILT" "${GOBIN:-$SERVICE/bin}/nsgtidy"`,

	"curl": `case $* in
*/_apis/build/builds*"Bearer token"*resultFilter=succeeded*)
	if [ -d "$SERVICE/passed" ]; then echo '{"value": [{"id": 7}]}'; else echo '{"value": []}'; fi ;;
*/terraform/1.2.3/terraform_1.2.3_linux_amd64.zip*/terraform/1.2.3/terraform_1.2.3_SHA256SUMS)
	zip -qj terraform_1.2.3_linux_amd64.zip "$SERVICE/terraform"
	sha256sum terraform_1.2.3_linux_amd64.zip >terraform_1.2.3_SHA256SUMS ;;
*) exit 9 ;;
esac`,

	"gh": `[ "$GH_TOKEN" = token ] || exit 4
comments=$SERVICE/comments.json
edit() { jq --rawfile body comment.md "$1" "$comments" >"$comments.new" && mv "$comments.new" "$comments"; }
case $* in
"run list "*"--status success"*) [ ! -d "$SERVICE/passed" ] || echo 7 ;;
"run download 7 --name nsg-audit --dir "*) [ -f "$SERVICE/passed/audit.json" ] && cp -r "$SERVICE/passed" "$7" ;;
"api repos/o/r/issues/12/comments --paginate --jq "*) jq -r "$5" "$comments" ;;
"api --silent --method POST repos/o/r/issues/12/comments --field body=@comment.md")
	edit '. + [{id: length, user: {login: "github-actions[bot]"}, $body}]' ;;
"api --silent --method PATCH repos/o/r/issues/comments/"*" --field body=@comment.md") edit ".[${5##*/}].body = \$body" ;;
*) exit 9 ;;
esac`,
}

// pipeline stands in for the service that runs an example. It runs the scripts,
// and does what the actions and tasks between them would.
type pipeline struct {
	*cloud
	steps []pipelineStep
	// service holds what outlives a run: the last passing one's artifact, and a pull request's comments.
	service string
}

func (c *cloud) pipeline(example string) *pipeline {
	for _, program := range []string{"jq", "zip", "unzip", "sha256sum"} {
		tooltest.OnPath(c.t, program)
	}
	var file struct {
		Steps []pipelineStep
		Jobs  map[string]struct{ Steps []pipelineStep }
	}
	if err := yaml.Unmarshal([]byte(readFile(c.t, examples+"/"+example)), &file); err != nil {
		c.t.Fatal(err)
	}
	p := &pipeline{cloud: c, steps: file.Steps, service: c.t.TempDir()}
	for _, job := range file.Jobs {
		p.steps = append(p.steps, job.Steps...)
	}
	for name, script := range serviceStubs {
		writeScript(c.t, p.service+"/bin/"+name, script)
	}
	writeScript(c.t, p.service+"/terraform", `exec "`+requireTofu(c.t)+`" "$@"`)
	return p
}

// job is one run of a pipeline, on a new machine.
type job struct {
	*pipeline
	dir, temp, path string
	// values holds what each expression of the pipeline's language stands for.
	values map[string]string

	code              int // of the first step that failed
	summary, artifact string
}

// run checks out a folder and runs the steps. accept is the input of that name.
func (p *pipeline) run(repository string, accept bool) *job {
	p.t.Helper()
	j := &job{pipeline: p, dir: p.copyInto(p.t.TempDir(), repository), temp: p.t.TempDir(), path: p.service + "/bin:/usr/bin:/bin"}
	j.summary, j.artifact = j.temp+"/summary", p.t.TempDir()
	j.values = map[string]string{
		"${{ github.token }}": "token", "$(System.AccessToken)": "token", "${{ github.event.number }}": "12",
		"$(terraformVersion)": "1.2.3", "$(nsgtidyVersion)": "v1.2.3", "${{ parameters.accept }}": "False",
	}
	if accept {
		j.values["${{ inputs.accept }}"], j.values["${{ parameters.accept }}"] = "true", "True"
	}
	for _, step := range p.steps {
		if j.code == 0 || strings.Contains(step.If, "!cancelled()") || step.Condition == "succeededOrFailed()" {
			j.runStep(step)
		}
	}
	if j.code == 0 {
		_ = os.RemoveAll(p.service + "/passed") // the copy fails if it is still there
		p.copyInto(p.service+"/passed", j.artifact)
	}
	return j
}

func (j *job) runStep(step pipelineStep) {
	j.t.Helper()
	switch action, _, _ := strings.Cut(step.Uses+step.Task, "@"); action {
	case "":
		j.runScript(step.Run+step.Bash, step.Env)
	case "hashicorp/setup-terraform":
		writeScript(j.t, j.service+"/bin/terraform", readFile(j.t, j.service+"/terraform"))
	case "actions/upload-artifact":
		for _, name := range strings.Fields(step.With["path"]) {
			if exists(j.dir + "/" + name) {
				writeFile(j.t, j.artifact+"/"+name, readFile(j.t, j.dir+"/"+name))
			}
		}
	case "DownloadPipelineArtifact":
		if j.values[step.Inputs["runId"]] != "" {
			j.copyInto(strings.Replace(step.Inputs["path"], "$(Agent.TempDirectory)", j.temp, 1), j.service+"/passed")
		}
	}
}

var agentCommand = regexp.MustCompile(`(?m)^##vso\[task\.(\w+)(?: variable=(\w+))?\](.*)$`)

func (j *job) runScript(script string, env map[string]string) {
	j.t.Helper()
	variables := []string{
		"PATH=" + j.path, "SERVICE=" + j.service, "BUILT=" + j.nsgtidy("").Path, "NSGTIDY_VERSION=v1.2.3",
		"GITHUB_REPOSITORY=o/r", "GITHUB_STEP_SUMMARY=" + j.summary,
		"AGENT_TEMPDIRECTORY=" + j.temp, "BUILD_ARTIFACTSTAGINGDIRECTORY=" + j.artifact, "BUILD_SOURCEBRANCH=refs/heads/main",
		"SYSTEM_COLLECTIONURI=http://127.0.0.1/", "SYSTEM_TEAMPROJECTID=project", "SYSTEM_DEFINITIONID=1",
	}
	for name, expression := range env {
		if !strings.HasPrefix(name, "ARM_") { // these stay the simulator's
			variables = append(variables, name+"="+j.values[expression])
		}
	}
	r := j.command(j.dir, "/bin/bash", "-e", "-c", script).withEnv(variables...).run()
	if j.code = cmp.Or(j.code, r.code); !slices.Contains([]int{0, 2}, r.code) {
		j.t.Log(r)
	}
	for _, command := range agentCommand.FindAllStringSubmatch(r.stdout, -1) {
		switch name, variable, value := command[1], command[2], command[3]; name {
		case "prependpath":
			j.path = value + string(filepath.ListSeparator) + j.path
		case "setvariable":
			j.values["$("+variable+")"] = value
		case "uploadsummary":
			j.summary = value
		}
	}
}
