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

func TestTheUndoOfAnAtomicCleanupNeedsNoOtherRole(t *testing.T) {
	o := newOperator(t, "upgraded")
	before := o.rules(demoGroupID)
	o.Intercept(func(r armsim.Request) armsim.Fault {
		if r.IsWrite() && strings.Contains(r.Path, "/securityRules/") {
			return armsim.Fault{Status: 403, Code: "AuthorizationFailed", Message: "no"}
		}
		return armsim.Fault{}
	})
	done := o.types("nsgtidy clean --terraform . --duplicates --atomic --yes", 0)
	o.types(o.commandAfter(done, "To undo:")+" --yes", 0)
	wantEqual(t, o.rules(demoGroupID), before)
}

func TestTheRefreshCommandReachesTheStateThatWasRead(t *testing.T) {
	for _, tc := range []struct{ name, statePath, config, environment, want string }{
		{
			name: "a workspace that only this run selected", statePath: "terraform.tfstate.d/prod/terraform.tfstate",
			environment: "TF_WORKSPACE=prod ", want: "again:\n  env TF_WORKSPACE=prod terraform apply -refresh-only\n",
		},
		{
			name: "a state file that the folder does not use", statePath: "states/prod.tfstate",
			config: "terraform: [{path: ., environments: {prod: {state: states/prod.tfstate}}}]",
			want:   "In Terraform's folder, run:\n  terraform apply -refresh-only\n",
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			o := newOperator(t, "upgraded")
			writeFile(t, o.dir+"/"+tc.statePath, readFile(t, o.dir+"/terraform.tfstate"))
			if err := os.Remove(o.dir + "/terraform.tfstate"); err != nil {
				t.Fatal(err)
			}
			writeFile(t, o.dir+"/.nsgtidy.yaml", tc.config)
			done := o.types(tc.environment+"nsgtidy clean --terraform . --terraform-bin terraform --duplicates --yes", 0)
			wantText(t, done.stdout, tc.want)
		})
	}
}

func TestWithASheetNothingPromisesToDeleteAnUndecidedRule(t *testing.T) {
	o := newOperator(t, "cleaned")
	o.putRule("ssh", 3000, "Allow", "*", "22")
	const flags = " --terraform . --orphan ssh --allow-close ssh"
	const explain = "nsgtidy explain --port 22 --source 203.0.113.7" + flags
	o.types("nsgtidy audit --save-decisions rules.csv"+flags, 2)
	wantText(t, o.hint("nsgtidy audit --decisions rules.csv"+flags, "exposed"), `Write delete, keep or adopt for "ssh"`)
	wantText(t, o.types("nsgtidy audit --decisions rules.csv"+flags, 2).stdout, "that are marked delete in rules.csv")
	wantEqual(t, strings.Contains(o.types(explain, 0).stdout, "deny"), true)
	wantEqual(t, strings.Contains(o.types(explain+" --decisions rules.csv", 0).stdout, "deny"), false)
}

func TestARuleThatIsNewerThanTheSheetGetsARow(t *testing.T) {
	o := newOperator(t, "cleaned")
	o.types("nsgtidy audit --terraform . --save-decisions rules.csv", 0)
	o.putRule("ssh", 3000, "Allow", "*", "22")
	const clean = "nsgtidy clean --terraform . --ids " + demoGroupID + " --decisions rules.csv --dry-run"
	o.types("nsgtidy audit --terraform ."+o.flag(o.hint(clean, "exposed"), "--save-decisions"), 2)
	wantText(t, o.hint(clean, "exposed"), `Write delete, keep or adopt for "ssh"`)
}
