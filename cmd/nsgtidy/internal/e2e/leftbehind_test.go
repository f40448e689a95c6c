package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate/tooltest"
)

// upgradedInGit returns a repository with the workspace "inline" as one commit and
// "upgraded" as the next. The function runs git in a folder, and returns its output.
func upgradedInGit(t *testing.T) (c *cloud, dir string, git func(dir string, args ...string) string) {
	program := tooltest.OnPath(t, "git")
	c, dir = upgraded(t, armsim.Options{})
	c.env = append(c.env, "PATH="+filepath.Dir(program), "GIT_CONFIG_NOSYSTEM=1", "GIT_COMMITTER_DATE=2024-11-04T12:00:00Z")
	git = func(dir string, args ...string) string {
		args = append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)
		return strings.TrimSpace(c.command(dir, program, args...).exits(0).stdout)
	}
	git(dir, "init", "--quiet")
	for _, workspace := range []string{"inline", "upgraded"} {
		writeFile(t, dir+"/main.tf", readFile(t, workspaces+"/"+workspace+"/main.tf"))
		git(dir, "add", "--all")
		git(dir, "commit", "--quiet", "--message", "Apply <"+workspace+">")
	}
	return c, dir, git
}

func TestPlainCleanDeletesWhatGitShowsToBeLeftBehind(t *testing.T) {
	c, dir, git := upgradedInGit(t)
	c.putRule("partner", 300, "Allow", "*", "6443")
	by := "left behind by " + git(dir, "rev-parse", "--short=7", "HEAD") + " (2024-11-04), "
	for format, want := range map[string]string{
		"text": by + `"Apply <upgraded>"`, "csv": by + `""Apply <upgraded>""`, "markdown": by[:22],
		"html": by + "&#34;Apply &lt;upgraded&gt;&#34;",
		"json": git(dir, "rev-parse", "HEAD"),
	} {
		output := c.nsgtidy(dir, "audit", "--terraform", ".", "--full", "-o", format).exits(2).stdout
		if count := strings.Count(output, want); count < 8 {
			t.Errorf("%s names the commit for %d rules:\n%s", format, count, output)
		}
	}
	wantText(t, c.nsgtidy(dir, "audit", "--terraform", ".", "-o", "sarif").exits(2).stdout, by)

	// The plan holds the evidence, so the step that carries it out needs no clone.
	elsewhere := t.TempDir()
	c.nsgtidy(dir, "clean", "--terraform", ".", "--dry-run", "--save-plan", elsewhere+"/plan.json").exits(0)
	wantText(t, c.nsgtidy(elsewhere, "clean", "--saved-plan", "plan.json", "--dry-run").exits(0).stdout, by, "6 orphans")

	g := c.nsgtidy(dir, "clean", "--terraform", ".", "--yes", "--backup-dir", elsewhere, "-o", "json").exits(0).group(t)
	wantEqual(t, len(g.Deleted), 6)
	wantEqual(t, g.with("unmanaged"), []string{"konnectivity", "nodeports", "partner"})
	wantEqual(t, git(dir, "status", "--porcelain"), "")
}

func TestATerragruntUnitHasTheHistoryOfItsLocalCodeOnly(t *testing.T) {
	tooltest.Long(t)
	bin := filepath.Dir(requireTofu(t))
	tooltest.Installed(t, "bin/terragrunt")
	c, dir, _ := upgradedInGit(t)
	writeFile(t, dir+"/live/terragrunt.hcl", `terraform { source = ".." }
		remote_state {
		  backend  = "local"
		  generate = { path = "backend.tf", if_exists = "overwrite" }
		  config   = { path = "${get_repo_root()}/terraform.tfstate" }
		}`)
	audit := c.nsgtidy(dir, "audit", "--terraform", "live").withEnv("PATH=" + bin + ":/usr/bin:/bin")
	wantText(t, audit.exits(2).stdout, "6 orphans", "left behind by")

	downloaded := strings.Replace(readFile(t, dir+"/live/terragrunt.hcl"), `".."`, `"git::file://`+dir+`"`, 1)
	writeFile(t, dir+"/remote/terragrunt.hcl", downloaded)
	audit = c.nsgtidy(dir, "audit", "--terraform", "remote").withEnv("PATH=" + bin + ":/usr/bin:/bin")
	wantText(t, audit.exits(2).stdout, "Terragrunt downloads the unit's code", "--duplicates", "8 unmanaged")
}

func TestTheWaysOutOfAShallowClone(t *testing.T) {
	c, origin, git := upgradedInGit(t)
	dir := t.TempDir()
	git(dir, "clone", "--quiet", "--depth=1", "file://"+origin, ".")
	dryRun := func(flags ...string) string {
		return c.nsgtidy(dir, append([]string{"clean", "--terraform", ".", "--dry-run"}, flags...)...).exits(0).stdout
	}
	wantText(t, dryRun(), "8 unmanaged", "the clone is shallow", "git fetch --unshallow", "--duplicates")
	wantText(t, dryRun("--duplicates"), "6 orphans")
	git(dir, "fetch", "--quiet", "--unshallow")
	wantText(t, dryRun(), "6 orphans")
}

func TestGitRunsOnlyForAnUndeclaredRule(t *testing.T) {
	c, dir, _ := upgradedInGit(t)
	bin := t.TempDir()
	writeScript(t, bin+"/git", `: > "`+bin+`/ran"; exit 1`)
	c.workspace("cleaned")
	c.nsgtidy(dir, "audit", "--terraform", ".").withEnv("PATH=" + bin).exits(0)
	wantEqual(t, exists(bin+"/ran"), false)
	c.workspace("upgraded")
	wantText(t, c.nsgtidy(dir, "audit", "--terraform", ".").withEnv("PATH="+bin).exits(2).stdout, "git rev-parse failed")
	wantEqual(t, exists(bin+"/ran"), true)
}

func TestTheWaysPastAnotherRoot(t *testing.T) {
	c, dir, _ := upgradedInGit(t)
	c.putRule("partner", 300, "Allow", "*", "6443")
	writeFile(t, dir+"/other/main.tf", "resource {")
	clean := func(flags ...string) *command {
		return c.nsgtidy(dir, append([]string{"clean", "--terraform", ".", "--dry-run"}, flags...)...)
	}
	wantText(t, clean().exits(0).stdout, "note: other-roots", "6 orphans")
	wantText(t, clean("--duplicates").exits(3).stdout, "--terraform '!other'", "--orphan")
	wantText(t, clean("--duplicates", "--terraform", "!other").exits(0).stdout, "7 orphans")
	wantText(t, clean("--duplicates", "--orphan", "partner").exits(0).stdout, "7 orphans")
	if err := os.RemoveAll(dir + "/other"); err != nil {
		t.Fatal(err)
	}
	clean("--duplicates").exits(0)
}

func TestAnAcceptedWriteIsNeverDenied(t *testing.T) {
	c, dir := upgraded(t, armsim.Options{DeleteHasNoEffect: true})
	output := c.cleanCluster(dir, "--yes").exits(1).stdout
	wantText(t, output, "A write was sent")
	wantEqual(t, strings.Contains(output, "Nothing was written"), false)
}
