//go:build unix

package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate/tooltest"
)

func TestScheduledAuditsFailForWhatIsNewSinceTheLastPass(t *testing.T) {
	t.Parallel()
	for _, service := range []string{"github-actions", "azure-pipelines"} {
		t.Run(service, func(t *testing.T) {
			t.Parallel()
			c, repository := newCloud(t, armsim.Options{}), t.TempDir()
			p := c.pipeline(service + "/audit.yml")

			// The state is in a backend, so it takes the pipeline's init to read it.
			backend := httptest.NewServer(http.FileServer(http.Dir(c.workspace("upgraded"))))
			t.Cleanup(backend.Close)
			root := repository + "/live/west europe"
			writeFile(t, root+"/main.tf", configuration(t, "upgraded"))
			writeFile(t, root+"/backend.tf", "terraform {\n  backend \"http\" {\n    address = \""+backend.URL+"/terraform.tfstate\"\n  }\n}\n")

			first := p.run(repository, false)
			wantEqual(t, first.code, 2)
			wantText(t, readFile(t, first.summary), "konnectivity")
			wantText(t, readFile(t, first.artifact+"/audit.html"), "konnectivity")

			wantEqual(t, p.run(repository, true).code, 0)
			wantEqual(t, p.run(repository, false).code, 0)

			c.putRule("from-the-portal", 300, "Allow", "198.51.100.0/24", "8443")
			wantEqual(t, p.run(repository, false).code, 2)
			wantEqual(t, p.run(repository, false).code, 2)

			// A report that has expired accepts nothing.
			c.deleteRule(demoGroupID, "from-the-portal")
			if err := os.Remove(p.service + "/passed/audit.json"); err != nil {
				t.Fatal(err)
			}
			wantEqual(t, p.run(repository, false).code, 2)
		})
	}
}

// upgrading returns a repository whose infra/ is about to leave orphans.
func (c *cloud) upgrading() (repository string) {
	repository = c.t.TempDir()
	c.copyInto(repository+"/infra", c.workspace("inline"))
	writeFile(c.t, repository+"/infra/main.tf", configuration(c.t, "upgraded"))
	return repository
}

func TestReviewOnAzurePipelines(t *testing.T) {
	t.Parallel()
	c := newCloud(t, armsim.Options{})
	j := c.pipeline("azure-pipelines/review.yml").run(c.upgrading(), false)
	wantEqual(t, j.code, 2)
	wantText(t, readFile(t, j.summary), "leaves-orphans")
}

func TestReviewOnGitHubKeepsOneComment(t *testing.T) {
	t.Parallel()
	c := newCloud(t, armsim.Options{})
	p, repository := c.pipeline("github-actions/review.yml"), c.upgrading()
	const quoted, otherWorkflow = "<!-- nsgtidy review --> is what it writes", "Coverage fell."
	writeFile(t, p.service+"/comments.json", `[{"id": 0, "user": {"login": "a-user"}, "body": "`+quoted+`"},
		{"id": 1, "user": {"login": "github-actions[bot]"}, "body": "`+otherWorkflow+`"}]`)
	wantComment := func(text string) {
		t.Helper()
		var comments []struct{ Body string }
		decode(t, readFile(t, p.service+"/comments.json"), &comments)
		wantEqual(t, len(comments), 3)
		wantEqual(t, []string{comments[0].Body, comments[1].Body}, []string{quoted, otherWorkflow})
		wantText(t, comments[2].Body, text)
	}

	j := p.run(repository, false)
	wantEqual(t, j.code, 2)
	wantComment("leaves-orphans")
	wantText(t, readFile(t, j.summary), "leaves-orphans")
	wantText(t, readFile(t, j.dir+"/review.sarif"), "konnectivity")

	writeFile(t, repository+"/infra/main.tf", "resource {")
	wantEqual(t, p.run(repository, false).code, 1)
	wantComment("did not run")
}

// Azure Pipelines has no linter that runs offline. This holds the files to the
// keys of its schema that they are meant to use, and their scripts to shellcheck.
func TestAzurePipelinesAreWellFormed(t *testing.T) {
	shellcheck, c := tooltest.OnPath(t, "shellcheck"), newCloud(t, armsim.Options{})
	for _, name := range []string{"audit.yml", "review.yml"} {
		var pipeline struct {
			Trigger, PR yaml.Node
			Schedules   []struct {
				Cron     string
				Branches struct{ Include []string }
				Always   bool
			}
			Parameters []struct {
				Name, Type, Default string
				DisplayName         string `yaml:"displayName"`
			}
			Pool struct {
				Image string `yaml:"vmImage"`
			}
			Steps []struct {
				Task, Bash, Publish, Artifact, Condition string
				Checkout                                 string
				FetchDepth                               int    `yaml:"fetchDepth"`
				DisplayName                              string `yaml:"displayName"`
				Inputs, Env                              map[string]string
			}
		}
		decoder := yaml.NewDecoder(strings.NewReader(readFile(t, examples+"/azure-pipelines/"+name)))
		decoder.KnownFields(true)
		if err := decoder.Decode(&pipeline); err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		for _, step := range pipeline.Steps {
			c.command("", shellcheck, "--shell=bash", "-").withStdin(step.Bash).exits(0)
		}
	}
}
