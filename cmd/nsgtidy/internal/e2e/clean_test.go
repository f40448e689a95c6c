package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
)

func TestCleanAfterAnUpgrade(t *testing.T) {
	const clusterGroupID = "/subscriptions/" + subscriptionID + "/resourceGroups/demo-rg/providers/Microsoft.Network/networkSecurityGroups/demo-12345e67"
	const named = "--cluster demo --cluster-id 1a2b3c4d"
	for _, tc := range []struct{ workspace, args, groupID string }{
		{workspace: "upgraded", args: named, groupID: demoGroupID},
		{workspace: "upgraded", args: named + " --terraform .", groupID: demoGroupID},
		{workspace: "upgraded", args: named + " --terraform terraform.tfstate", groupID: demoGroupID},
		{workspace: "refreshed", args: named, groupID: demoGroupID},
		{workspace: "refreshed", args: named + " --terraform .", groupID: demoGroupID},
		{workspace: "refreshed", args: named + " --terraform terraform.tfstate", groupID: demoGroupID},
		{workspace: "cluster", args: "", groupID: clusterGroupID},
		{workspace: "cluster", args: "--cluster demo", groupID: clusterGroupID},
		{workspace: "cluster", args: "--cluster-id 12345E67", groupID: clusterGroupID},
		{workspace: "cluster", args: "-g DEMO-RG --nsg-name Demo-12345e67", groupID: clusterGroupID},
	} {
		t.Run(tc.workspace+" "+tc.args, func(t *testing.T) {
			t.Parallel()
			c := newCloud(t, armsim.Options{})
			dir := c.workspace(tc.workspace)
			run := func(command string, code int) auditedGroup {
				return c.nsgtidy(dir, strings.Fields(command+" -o json "+tc.args)...).exits(code).group(t)
			}
			g := run("audit", 2)
			wantEqual(t, len(g.with("orphan")), 7)
			wantEqual(t, len(g.with("none")), 6)
			wantEqual(t, g.with("closes"), []string{"konnectivity"})
			wantEqual(t, g.with("kept"), []string{"nodeports"})
			wantEqual(t, run("clean --dry-run --yes", 0).Outcome, "planned")
			wantEqual(t, run("clean", 3).Outcome, "declined")
			c.wantNoWrite()

			g = run("clean --yes", 0)
			wantEqual(t, g.Outcome, "done")
			wantEqual(t, len(g.Deleted), 7)
			run("audit", 0)
			wantEqual(t, run("clean --yes --orphan nodeports", 0).Deleted, []string{"nodeports"})
			wantEqual(t, c.rules(tc.groupID), newRules)

			writes := len(c.writes())
			wantEqual(t, run("clean --yes", 0).Outcome, "unchanged")
			wantEqual(t, len(c.writes()), writes)
			run("audit", 0)
		})
	}
}

func TestByFolderOnlySupersededRulesGo(t *testing.T) {
	c, dir := upgraded(t, armsim.Options{})
	g := c.nsgtidy(dir, "clean", "--terraform", ".", "--duplicates", "-y", "-o", "json").exits(0).group(t)
	wantEqual(t, g.with("unmanaged"), []string{"konnectivity", "nodeports"})
	wantEqual(t, len(g.Deleted), 6)
	for _, r := range g.Rules {
		if r.Status == "orphan" {
			wantEqual(t, r.SupersededBy, r.Name+"-new")
		}
	}
}

func TestNoFlagCutsOffTheAPIServer(t *testing.T) {
	for name, breakIt := range map[string]func(c *cloud, dir string){
		"deleted": func(c *cloud, _ string) {
			c.deleteRule(demoGroupID, "kubernetes-new")
		},
		"deleted and gone from state": func(c *cloud, dir string) {
			c.deleteRule(demoGroupID, "kubernetes-new")
			state := filepath.Join(dir, "terraform.tfstate")
			instance := regexp.MustCompile(`(?s)\{\s*"index_key":\s*"kubernetes".*?"dependencies":\s*\[[^]]*\]\s*\},`)
			writeFile(c.t, state, instance.ReplaceAllString(readFile(c.t, state), ""))
			wantEqual(c.t, strings.Contains(readFile(c.t, state), "kubernetes-new"), false)
			writeFile(c.t, dir+"/.nsgtidy.yaml", "terraform: .")
		},
		"narrowed": func(c *cloud, _ string) {
			c.putRule("kubernetes-new", 110, "Allow", "198.51.100.1", "6443")
		},
		"behind a deny": func(c *cloud, _ string) {
			c.putRule("lockdown", 108, "Deny", "*", "6443")
		},
	} {
		t.Run(name, func(t *testing.T) {
			c, dir := upgraded(t, armsim.Options{})
			breakIt(c, dir)
			args := []string{"--yes", "--allow-close", "*", "--allow-open", "*", "-o", "json"}
			for _, extra := range [][]string{nil, {"--dry-run"}, {"--atomic"}} {
				g := c.cleanCluster(dir, slices.Concat(args, extra)...).exits(3).group(t)
				wantEqual(t, g.Outcome, "refused")
				g.wantFinding(t, "breaks-declared")
			}
			c.wantNoWrite()
		})
	}
}

func TestInlineRulesAreNoOrphans(t *testing.T) {
	t.Parallel()
	c := newCloud(t, armsim.Options{})
	dir := c.workspace("inline")
	g := c.cleanCluster(dir, "--yes", "-o", "json").exits(3).group(t)
	wantEqual(t, g.with("orphan"), nil)
	g.wantFinding(t, "not-upgraded")
	for _, source := range []string{".", "terraform.tfstate"} {
		wantText(t, c.nsgtidy(dir, "clean", "--terraform", source, "--prune", "--yes").exits(0).stdout, "Nothing to delete.")
	}
	c.wantNoWrite()
}

func TestOtherPeoplesRulesSurvive(t *testing.T) {
	c, dir := upgraded(t, armsim.Options{})
	const kubernetes = "k8s-azure-lb_allow_IPv4_556f7044ec033071ec0dfcf7cd85bc93"
	c.putRule(kubernetes, 500, "Allow", "Internet", "443")
	c.putRule("office-vpn", 300, "Allow", "198.51.100.0/24", "1194")
	c.putRule("konnectivity", 103, "Allow", "*", "8133")

	g := c.cleanCluster(dir, "--yes", "-o", "json").exits(0).group(t)
	wantEqual(t, g.with("external"), []string{kubernetes})
	wantEqual(t, g.with("unmanaged"), []string{"konnectivity", "office-vpn"})
	wantEqual(t, len(c.rules(demoGroupID)), 9)

	prune := []string{"--terraform", ".", "--prune", "--keep", "konnectivity", "--yes", "-o", "json"}
	c.cleanCluster(dir, prune...).exits(3).group(t).wantFinding(t, "closes-traffic")
	g = c.cleanCluster(dir, append(prune, "--allow-close", "office-vpn")...).exits(0).group(t)
	wantEqual(t, g.Deleted, []string{"office-vpn"})
	wantEqual(t, slices.Contains(c.rules(demoGroupID), kubernetes), true)
}

// storedRules returns the demo group's rules by name, as Azure holds them but for the etag.
func (c *cloud) storedRules() map[string]any {
	body, _ := c.Get(demoGroupID)
	var group struct {
		Properties struct{ SecurityRules []map[string]any }
	}
	decode(c.t, string(body), &group)
	rules := map[string]any{}
	for _, rule := range group.Properties.SecurityRules {
		delete(rule, "etag")
		rules[rule["name"].(string)] = rule
	}
	return rules
}

func TestRestoreUndoesClean(t *testing.T) {
	for _, way := range []string{"--atomic=false", "--atomic"} {
		t.Run(way, func(t *testing.T) {
			c, dir := upgraded(t, armsim.Options{})
			c.put(`{"id": "` + demoGroupID + `/securityRules/join", "properties": {"priority": 105, "access": "Allow", "direction": "Inbound",
				"protocol": "TCP", "sourceAddressPrefix": "*", "sourcePortRange": "0-65535", "destinationAddressPrefix": "*",
				"destinationPortRanges": ["30090"], "newerThanTheSDK": {"level": 3}}}`)
			before := c.storedRules()
			for range 2 {
				backup := c.cleanCluster(dir, "--yes", way, "-o", "json").exits(0).group(t).Backup
				if info, err := os.Stat(filepath.Join(dir, backup)); err != nil || info.Mode().Perm() != 0o600 {
					t.Fatalf("the backup: %v, %v", info, err)
				}
				writes := len(c.writes())
				wantText(t, c.nsgtidy(dir, "restore", backup).exits(3).stdout, "opens inbound tcp/8132", "--yes")
				wantEqual(t, len(c.writes()), writes)

				c.nsgtidy(dir, "restore", backup, "--yes", way).exits(0)
				wantEqual(t, c.storedRules(), before)
				writes = len(c.writes())
				wantText(t, c.nsgtidy(dir, "restore", backup, "--yes", way).exits(0).stdout, "Nothing to restore.")
				wantEqual(t, len(c.writes()), writes)
			}
		})
	}
}

func TestMistakesExitOneAndWriteNothing(t *testing.T) {
	const named = "--cluster demo --cluster-id 1a2b3c4d --terraform "
	for _, tc := range []struct {
		name, args, cause string
		prepare           func(c *cloud, dir string)
	}{
		{name: "mistyped group", args: "-g demo-rg --nsg-name demo-1a2b3c4e", cause: "demo-1a2b3c4e", prepare: nil},
		{name: "mistyped resource group", args: "-g demo --nsg-name demo-1a2b3c4d", cause: "ResourceGroupNotFound", prepare: nil},
		{name: "mistyped cluster", args: "--cluster demo --cluster-id 1a2b3c4e", cause: "no NSG in subscription", prepare: nil},
		{name: "two clusters fit", args: "--cluster demo", cause: "demo-12345e67 in one, demo-12345e67 in two", prepare: func(c *cloud, _ string) {
			c.copyGroup("cluster", subscriptionID, "one", "demo-12345e67")
			c.copyGroup("cluster", subscriptionID, "two", "demo-12345e67")
		}},
		{name: "forbidden", args: "--ids " + demoGroupID, cause: "networkSecurityGroups/read", prepare: func(c *cloud, _ string) {
			c.Intercept(func(armsim.Request) armsim.Fault {
				return armsim.Fault{Status: http.StatusForbidden, Code: "AuthorizationFailed", Message: "No."}
			})
		}},
		{name: "empty state", args: named + "empty.tfstate", cause: "no NSG at all", prepare: func(c *cloud, dir string) {
			writeFile(c.t, dir+"/empty.tfstate", `{"version": 4, "terraform_version": "1.11.5", "serial": 1, "lineage": "x", "resources": []}`)
		}},
		{name: "wrong state", args: named + "wrong.tfstate", cause: "is not in the Terraform of wrong.tfstate", prepare: func(c *cloud, dir string) {
			writeFile(c.t, dir+"/wrong.tfstate", readFile(c.t, workspaces+"/cluster/constellation-terraform/terraform.tfstate"))
		}},
		{name: "broken state", args: named + ".", cause: "terraform.tfstate", prepare: func(c *cloud, dir string) {
			writeFile(c.t, dir+"/terraform.tfstate", readFile(c.t, dir+"/terraform.tfstate")[:3000])
		}},
		{name: "broken HCL", args: named + ".", cause: "broken.tf", prepare: func(c *cloud, dir string) { writeFile(c.t, dir+"/broken.tf", `resource "x" {`) }},
		{name: "no backup", args: "--cluster demo --cluster-id 1a2b3c4d --backup-dir main.tf/backups", cause: "cannot save the backup", prepare: nil},
		{name: "no report", args: "--cluster demo --cluster-id 1a2b3c4d --report main.tf/r.html", cause: "cannot write the report", prepare: nil},
	} {
		t.Run(tc.name, func(t *testing.T) {
			c, dir := upgraded(t, armsim.Options{})
			if tc.prepare != nil {
				tc.prepare(c, dir)
			}
			r := c.nsgtidy(dir, strings.Fields("clean --yes "+tc.args)...).exits(1)
			wantText(t, r.stderr, "error: ", tc.cause, "\nhint: ")
			wantEqual(t, strings.Contains(r.stderr, "goroutine"), false)
			c.wantNoWrite()
		})
	}
}

func TestSeveralGroups(t *testing.T) {
	c, dir := upgraded(t, armsim.Options{})
	args := []string{"clean", "--yes", "-o", "json"}
	args = append(args, nodePortsToo...)
	ids := map[string]string{}
	for _, name := range []string{"fine", "locked", "refused"} {
		ids[name] = c.copyGroup("cluster", subscriptionID, name, "demo-12345e67")
		args = append(args, "--ids", ids[name])
	}
	c.deleteRule(ids["refused"], "join-new")
	c.put(`{"id": "` + ids["locked"] + `/providers/Microsoft.Authorization/locks/keep", "properties": {"level": "CanNotDelete"}}`)
	outcomes := func(r result) (outcomes []string) {
		for _, g := range r.report(t).Groups {
			outcomes = append(outcomes, g.Outcome)
		}
		return outcomes
	}
	wantEqual(t, outcomes(c.nsgtidy(dir, append(args, "--atomic", "--dry-run")...).exits(3)), []string{"planned", "refused", "refused"})
	wantEqual(t, outcomes(c.nsgtidy(dir, append(args, "--atomic")...).exits(1)), []string{"done", "refused", "refused"})
	wantEqual(t, c.rules(ids["fine"]), newRules)

	r := c.nsgtidy(dir, append(args, "--ids", demoGroupID+"x")...).exits(1)
	wantEqual(t, outcomes(r), []string{"failed", "unchanged", "failed", "refused"})
	wantText(t, r.stderr, "ScopeLocked", "demo-1a2b3c4dx")
}

func TestSavedPlan(t *testing.T) {
	c, dir := upgraded(t, armsim.Options{})
	r := c.cleanCluster(dir, "--keep", "nodeports", "--dry-run", "--save-plan", "plan.json").exits(0)
	wantText(t, r.stdout, "\n  nsgtidy clean --saved-plan plan.json\n")
	c.nsgtidy(dir, "clean", "--saved-plan", "plan.json").exits(3)
	c.nsgtidy(dir, "clean", "--saved-plan", "plan.json", "--keep", "join", "-y", "-o", "json").exits(3).group(t).wantFinding(t, "stale-plan")

	c.putRule("verify-new", 112, "Allow", "198.51.100.1", "30081")
	c.putRule("join-new", 115, "Allow", "198.51.100.1", "30090")
	c.putRule("recovery-new", 114, "Allow", "198.51.100.1", "9999")
	c.nsgtidy(dir, "clean", "--saved-plan", "plan.json", "-y", "-o", "json").exits(3).group(t).wantFinding(t, "stale-plan")
	c.wantNoWrite()

	c.workspace("upgraded")
	c.putRule("twin-of-join", 300, "Allow", "*", "30090")
	g := c.nsgtidy(dir, "clean", "--saved-plan", "plan.json", "--terraform", ".", "-y", "-o", "json").exits(0).group(t)
	wantEqual(t, len(g.Deleted), 7)
	wantEqual(t, len(c.rules(demoGroupID)), 8)
}

func TestRefusalHalfwaySaysWhereThingsStand(t *testing.T) {
	c, dir := upgraded(t, armsim.Options{})
	c.Intercept(func(r armsim.Request) armsim.Fault {
		if r.IsWrite() && strings.HasSuffix(r.Path, "/join") {
			return armsim.Fault{Status: http.StatusForbidden, Code: "AuthorizationFailed", Message: "No."}
		}
		return armsim.Fault{}
	})
	wantText(t, c.cleanCluster(dir, "--yes", "--report", "report.md").exits(1).stdout,
		"Deleted    nodeports, debugd\n", "Remaining  join, recovery, konnectivity, verify, bootstrapper, kubernetes\n",
		"securityRules/delete", "  nsgtidy restore nsgtidy-backups/demo-1a2b3c4d-")
	wantEqual(t, len(c.writes()), 3)
	wantText(t, readFile(t, dir+"/report.md"), "**Deleted:** nodeports, debugd\n", "**Outcome:** failed")
}
