//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
)

func TestTheRefreshCommandNamesItsFolder(t *testing.T) {
	for _, tc := range []struct {
		name, workspace, installed string
		args                       []string
		want                       string
	}{
		{name: "a cluster's folder", workspace: "cluster", installed: "terraform", args: nil, want: "\n  terraform -chdir=constellation-terraform apply -refresh-only\n"},
		{name: "only OpenTofu", workspace: "upgraded", installed: "tofu", args: []string{"--terraform", "."}, want: "\n  tofu apply -refresh-only\n"},
		{name: "a chosen program", workspace: "upgraded", installed: "terraform", args: []string{"--terraform", ".", "--terraform-bin", "tofu"}, want: "\n  tofu apply -refresh-only\n"},
		{name: "no folder", workspace: "upgraded", installed: "terraform", args: []string{"--terraform", "terraform.tfstate"}, want: "In Terraform's folder, run"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			c, path := newCloud(t, armsim.Options{}), t.TempDir()
			writeScript(t, filepath.Join(path, tc.installed), "exit 1")
			clean := c.nsgtidy(c.workspace(tc.workspace), append([]string{"clean", "--yes", "--duplicates"}, tc.args...)...)
			wantText(t, clean.withEnv("PATH="+path).exits(0).stdout, tc.want)
		})
	}
}

func TestTheRefreshCommandOfASavedPlanNamesItsFolder(t *testing.T) {
	const exact = "again:\n  terraform -chdir=infra apply -refresh-only"
	for _, tc := range []struct {
		name          string
		dryRun, apply []string
		// isGone stands for a job that has the plan, and no checkout.
		isGone bool
		want   string
	}{
		{name: "the plan alone", want: exact + "\nTo undo"},
		{name: "with its source again", apply: []string{"--terraform", "infra"}, want: exact + "\nTo undo"},
		{name: "with a var-file", dryRun: []string{"--var-file", "prod.tfvars"}, want: "prod.tfvars\nTo undo"},
		{name: "without the folder", isGone: true, want: "In Terraform's folder for infra, run:"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			c, infra := upgraded(t, armsim.Options{})
			dir, path := t.TempDir(), t.TempDir()
			writeScript(t, path+"/terraform", "exit 1")
			writeFile(t, dir+"/prod.tfvars", "")
			if err := os.Rename(infra, dir+"/infra"); err != nil {
				t.Fatal(err)
			}
			save := []string{"clean", "--terraform", "infra", "--duplicates", "--dry-run", "--save-plan", "plan.json"}
			c.nsgtidy(dir, append(save, tc.dryRun...)...).exits(0)
			if tc.isGone {
				if err := os.RemoveAll(dir + "/infra"); err != nil {
					t.Fatal(err)
				}
			}
			apply := c.nsgtidy(dir, append([]string{"clean", "--saved-plan", "plan.json", "--yes"}, tc.apply...)...)
			stdout := apply.withEnv("PATH=" + path).exits(0).stdout
			wantText(t, stdout, tc.want)
			wantEqual(t, strings.Count(stdout, "-refresh-only"), 1)
		})
	}
}

func TestTheRefreshCommandIsThatOfTheFoldersProgram(t *testing.T) {
	c, dir := upgraded(t, armsim.Options{})
	path := t.TempDir()
	writeScript(t, path+"/terraform", "exit 1")
	writeScript(t, path+"/tofu", "exit 1")
	writeFile(t, dir+"/.terraform.lock.hcl", `# This file is maintained automatically by "tofu init".`)
	wantText(t, c.nsgtidy(dir, "clean", "--terraform", ".", "--duplicates", "--yes").withEnv("PATH="+path).exits(0).stdout, "\n  tofu apply -refresh-only\n")
}

func TestEveryFormatOfRestoreShowsTheTraffic(t *testing.T) {
	c, dir := upgraded(t, armsim.Options{})
	c.cleanCluster(dir, "--yes").exits(0)
	for _, format := range []string{"text", "json", "markdown", "html", "csv"} {
		// No shell expands the pattern here, as on Windows.
		r := c.nsgtidy(dir, "restore", "nsgtidy-backups/*.json", "--dry-run", "-o", format).exits(0)
		wantText(t, r.stdout, "opens inbound tcp/8132")
	}
}

func TestGroupsOfOneNameAreToldApart(t *testing.T) {
	c, dir := upgraded(t, armsim.Options{})
	other := c.copyGroup("upgraded", subscriptionID, "other-rg", "demo-1a2b3c4d")
	c.Intercept(func(r armsim.Request) armsim.Fault {
		if r.IsWrite() && strings.HasPrefix(r.Path, other) {
			return armsim.Fault{Status: 403, Code: "AuthorizationFailed", Message: "no"}
		}
		return armsim.Fault{}
	})
	r := c.nsgtidy(dir, "clean", "--ids", demoGroupID, "--ids", other, "--legacy", "join", "--yes").exits(1)
	wantText(t, r.stdout, "demo-1a2b3c4d in demo-rg: done", "demo-1a2b3c4d in other-rg: failed", "The run failed in 1 of 2 NSGs.")
	wantText(t, r.stderr, "demo-1a2b3c4d in demo-rg: deleting join", "error: demo-1a2b3c4d in other-rg: ")
}

func TestTheRunbookKeepsTheRecordOfEveryTry(t *testing.T) {
	c, _ := upgraded(t, armsim.Options{})
	c.withPrograms()
	record := filepath.Join(t.TempDir(), "the record")
	step := func(args ...string) *command {
		return c.command("", examples+"/runbook.sh", args...).withEnv("RECORD_DIR=" + record)
	}
	step("plan", "demo", "1a2b3c4d").exits(0)
	step("apply", "--atomic").exits(0)
	wantEqual(t, len(c.writes()), 1)
	step("apply").exits(0)
	results, _ := filepath.Glob(record + "/result-*.json")
	wantEqual(t, len(results), 2)
	wantText(t, readFile(t, results[0])+readFile(t, results[1]), `"deleted": 7`)

	wantText(t, step("plan", "demo", "mistyped").exits(1).stderr, "The dry run failed")
	wantEqual(t, exists(record+"/dry-run.html"), false)
}
