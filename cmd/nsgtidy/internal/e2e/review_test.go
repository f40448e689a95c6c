package e2e

import (
	"fmt"
	"net/http"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
)

// Each test here makes a plan with OpenTofu, reviews it, applies it, and holds
// the review against what the apply did.

// reviewed is the group of a review's JSON.
type reviewed struct {
	Changes  []struct{ Name, Action, PreviousName string }
	Findings []struct {
		Code, Severity, Hint, File string
		Line                       int
		Rules                      []string
	}
}

// trial is a configuration that is applied, and a plan to change it.
type trial struct {
	*cloud
	tf     *tofu
	plan   savedPlan
	review reviewed
	// live and written are the rules and the number of writes when it was planned.
	live    []string
	written int
}

// fromWorkspace starts from a recorded state and its live group.
func fromWorkspace(t *testing.T, name string) *trial {
	t.Parallel()
	c := newCloud(t, armsim.Options{})
	return &trial{cloud: c, tf: c.tofu(c.workspace(name))}
}

// fromTwoRules starts from the rules a at priority 100 and b at 101.
func fromTwoRules(t *testing.T) *trial {
	t.Parallel()
	c, dir := newCloud(t, armsim.Options{}), t.TempDir()
	writeFile(t, filepath.Join(dir, "main.tf"), twoRules(t))
	tr := &trial{cloud: c, tf: c.tofu(dir)}
	tr.tf.apply("-parallelism=1")
	return tr
}

func twoRules(t testing.TB, edits ...string) string {
	return edited(t, edited(t, planned(t, "rename-gap"), `"a2"`, `"a"`), edits...)
}

// planned returns the configuration behind a plan of the test data.
func planned(t testing.TB, name string) string {
	return readFile(t, filepath.Join(moduleRoot, "migrate/testdata/plans", name, "main.tf"))
}

// edited makes replacements, given as old, new, old, new.
func edited(t testing.TB, hcl string, edits ...string) string {
	t.Helper()
	for edit := range slices.Chunk(edits, 2) {
		if !strings.Contains(hcl, edit[0]) {
			t.Fatalf("no %q in:\n%s", edit[0], hcl)
		}
		hcl = strings.Replace(hcl, edit[0], edit[1], 1)
	}
	return hcl
}

// propose plans a configuration, and demands that its JSON has these errors and warnings.
func (tr *trial) propose(hcl string, codes ...string) {
	tr.t.Helper()
	tr.tf.configure(hcl)
	tr.plan, tr.live, tr.written = tr.tf.plan(), tr.rules(demoGroupID), len(tr.writes())
	tr.reviewAs(tr.plan.jsonFile, codes...)
}

func (tr *trial) reviewAs(file string, codes ...string) {
	tr.t.Helper()
	exit, requests := 0, len(tr.Requests())
	if len(codes) > 0 {
		exit = 2
	}
	r := tr.nsgtidy(tr.tf.dir, "review", file, "-o", "json").exits(exit)
	var out struct{ Groups []reviewed }
	if decode(tr.t, r.stdout, &out); len(out.Groups) != 1 {
		tr.t.Fatalf("want one group: %s", r)
	}
	tr.review = out.Groups[0]
	var got []string
	for _, f := range tr.review.Findings {
		if f.Severity != "note" {
			got = append(got, f.Code)
		}
	}
	if !slices.Equal(got, codes) {
		tr.t.Fatalf("want the findings %v: %s", codes, r)
	}
	if n := len(tr.Requests()) - requests; n > 0 {
		tr.t.Errorf("the review made %d requests", n)
	}
}

// succeeds applies the plan, which must leave the rules that the review foretold.
func (tr *trial) succeeds() {
	tr.t.Helper()
	tr.tf.apply(tr.plan.file)
	want := slices.Clone(tr.live)
	for _, c := range tr.review.Changes {
		want = slices.DeleteFunc(want, func(name string) bool { return name == c.Name || name == c.PreviousName })
		if c.Action != "remove" {
			want = append(want, c.Name)
		}
	}
	slices.Sort(want)
	if diff := cmp.Diff(want, tr.rules(demoGroupID), cmpopts.EquateEmpty()); diff != "" {
		tr.t.Errorf("the rules after the apply (-foretold +live):\n%s", diff)
	}
}

// applied returns the apply's writes, as in "PUT a".
func (tr *trial) applied() []string {
	var writes []string
	for _, w := range tr.writes()[tr.written:] {
		writes = append(writes, w.Method+" "+path.Base(w.Path))
	}
	return writes
}

func (tr *trial) wrote(want ...string) {
	tr.t.Helper()
	if got := tr.applied(); !slices.Equal(got, want) {
		tr.t.Errorf("the apply wrote %v, want %v", got, want)
	}
}

func TestReviewPhantom(t *testing.T) {
	tr := fromWorkspace(t, "nested-dynamic")
	tr.propose(planned(t, "phantom"))
	if got := fmt.Sprint(tr.review.Changes); got != "[{rule3 remove }]" {
		t.Errorf("want only rule3 removed, got %s", got)
	}
	tr.succeeds()
}

func TestReviewUpgradeAsBinaryPlan(t *testing.T) {
	tr := fromWorkspace(t, "inline")
	tr.propose(planned(t, "upgrade"), "leaves-orphans")
	tr.reviewAs(tr.plan.file, "leaves-orphans")
	f := tr.review.Findings[0]
	if f.File != "main.tf" || f.Line != 32 {
		t.Errorf("the finding is at %s:%d, want the rule's block in the plan's own HCL", f.File, f.Line)
	}
	// From another folder, a plan that lies beside its configuration leads to that.
	beside := filepath.Join(tr.tf.dir, "tfplan")
	writeFile(t, beside, readFile(t, tr.plan.file))
	wantText(t, tr.nsgtidy("", "review", beside).exits(2).stdout, filepath.Join(tr.tf.dir, "main.tf:32"))
	tr.succeeds()
	left := slices.DeleteFunc(tr.rules(demoGroupID), func(name string) bool { return strings.HasSuffix(name, "-new") })
	if slices.Sort(f.Rules); len(left) != 8 || !slices.Equal(f.Rules, left) {
		t.Errorf("the review named %v, and the apply left %v", f.Rules, left)
	}
}

func TestReviewWipes(t *testing.T) {
	for plan, workspace := range map[string]string{"mixed-wipe": "mixed", "empty-list": "cleaned"} {
		t.Run(plan, func(t *testing.T) {
			tr := fromWorkspace(t, workspace)
			tr.propose(planned(t, plan), "wipes-rules", "mixed-ownership")
			tr.succeeds()
			after := tr.rules(demoGroupID)
			gone := slices.DeleteFunc(tr.live, func(name string) bool { return slices.Contains(after, name) })
			if named := slices.Sorted(slices.Values(tr.review.Findings[0].Rules)); len(gone) != 6 || !slices.Equal(named, gone) {
				t.Errorf("the review named %v, and the apply deleted %v", named, gone)
			}
		})
	}
}

func TestReviewImport(t *testing.T) {
	tr := fromWorkspace(t, "inline")
	tr.propose(planned(t, "import"))
	tr.succeeds()
	tr.wrote()
}

func TestReviewImportInAnotherCase(t *testing.T) {
	tr := fromWorkspace(t, "inline")
	tr.propose(planned(t, "import-case"), "import-replaces")
	tr.succeeds()
	for _, name := range tr.review.Findings[0].Rules {
		if !slices.Contains(tr.applied(), http.MethodDelete+" "+strings.ToUpper(name)) {
			t.Errorf("%s was not replaced: %v", name, tr.applied())
		}
	}
	if named, writes := len(tr.review.Findings[0].Rules), len(tr.applied()); named != 8 || writes != 16 {
		t.Errorf("the review named %d rules, and the apply made %d writes", named, writes)
	}
}

func TestReviewLiveNamesAndTheirCure(t *testing.T) {
	tr := fromWorkspace(t, "inline")
	hcl := planned(t, "already-exists")
	tr.propose(hcl, "name-conflict")
	tr.tf.applyFails("already exists", tr.plan.file)

	_, imports, _ := strings.Cut(tr.review.Findings[0].Hint, "\n")
	tr.propose(hcl + imports + "\n")
	tr.succeeds()
	tr.wrote()
}

func TestReviewPriorityConflicts(t *testing.T) {
	for _, plan := range []string{"swap", "rename-conflict"} {
		t.Run(plan, func(t *testing.T) {
			tr := fromTwoRules(t)
			tr.propose(planned(t, plan), "priority-conflict")
			tr.tf.applyFails("SecurityRuleConflict", tr.plan.file)
		})
	}
}

func TestReviewRenameWithGap(t *testing.T) {
	tr := fromTwoRules(t)
	tr.propose(planned(t, "rename-gap"), "traffic-gap")
	tr.succeeds()
	tr.wrote("DELETE a", "PUT a2")
}

func TestReviewSafeRename(t *testing.T) {
	tr := fromTwoRules(t)
	tr.propose(planned(t, "rename-safe"))
	tr.succeeds()
	tr.wrote("PUT a2", "DELETE a")
}

// In a shift, a's write does not wait for b's, until depends_on makes it.
func TestReviewShift(t *testing.T) {
	tr := fromTwoRules(t)
	tr.Intercept(func(r armsim.Request) armsim.Fault {
		if r.IsWrite() && path.Base(r.Path) == "b" {
			return armsim.Fault{Status: http.StatusBadRequest, Code: "HeldBack"}
		}
		return armsim.Fault{}
	})
	shifted := twoRules(t, "= 101", "= 102", "= 100", "= 101")
	tr.propose(shifted, "priority-conflict")
	tr.tf.applyFails("SecurityRuleConflict", tr.plan.file)
	tr.Intercept(nil)

	tr.propose(edited(t, shifted, `"a" {`, `"a" {`+"\n  depends_on = [azurerm_network_security_rule.b]"))
	tr.succeeds()
	tr.wrote("PUT b", "PUT a")
}

// An update of the group comes after its rules' deletions and before their
// writes, so it orders a handover that would otherwise be a race.
func TestReviewHandoverAroundGroupUpdate(t *testing.T) {
	tr := fromTwoRules(t)
	hcl := twoRules(t, `"b" {`, `"c" {`, `= "b"`, `= "c"`)
	tr.propose(hcl, "priority-conflict", "traffic-gap")
	tr.propose(edited(t, hcl, `"one"`, `"two"`), "traffic-gap", "may-restore")
	tr.succeeds()
	tr.wrote("DELETE b", "PUT demo-1a2b3c4d", "PUT c")
}

// The provider lets this through its plan, and refuses it in the apply.
func TestReviewInvalidInlineRule(t *testing.T) {
	tr := fromWorkspace(t, "nested-dynamic")
	tr.propose(edited(t, planned(t, "phantom"), `r.value.from == null ? "*" : null`, `"*"`), "invalid-rule", "invalid-rule")
	tr.tf.applyFails("only one of", tr.plan.file)
	tr.wrote()
}

// Nothing in its rules' resources changes, so Terraform does not make them again.
func TestReviewReplacedGroup(t *testing.T) {
	tr := fromWorkspace(t, "cleaned")
	tr.propose(edited(t, planned(t, "upgrade"), "westeurope", "northeurope"), "wipes-rules")
	tr.succeeds()
	if left := tr.rules(demoGroupID); len(left) > 0 {
		t.Errorf("want no rules, got %v", left)
	}
}

func TestReviewHidesSensitiveValues(t *testing.T) {
	for workspace, hcl := range map[string]string{
		"cleaned":        edited(t, planned(t, "upgrade"), `source_address_prefix      = "*"`, `source_address_prefix = sensitive("198.51.100.77")`),
		"nested-dynamic": edited(t, planned(t, "phantom"), `"10.1.0.0/24"`, `sensitive("198.51.100.77")`),
	} {
		t.Run(workspace, func(t *testing.T) {
			tr := fromWorkspace(t, workspace)
			tr.propose(hcl)
			for _, format := range []string{"text", "json", "markdown"} {
				r := tr.nsgtidy("", "review", tr.plan.jsonFile, "-o", format).exits(0)
				if strings.Contains(r.stdout, "198.51.100") || !strings.Contains(r.stdout, "(sensitive)") {
					t.Errorf("want the address hidden: %s", r)
				}
			}
		})
	}
}

func TestReviewReplaysLogsFromAzure(t *testing.T) {
	l := newLoggedCluster(t)
	l.putFlowLog(withAnalytics)
	plan, err := filepath.Abs(moduleRoot + "/migrate/testdata/plans/phantom/plan.json") // it closes tcp/3389
	if err != nil {
		t.Fatal(err)
	}
	l.inWorkspace(harmlessFlows[0])
	l.nsgtidy("", "review", plan, "--usage").exits(0)
	l.inWorkspace(inbound(2, "198.51.100.7", 3389, "rule3"))
	wantText(t, l.nsgtidy("", "review", plan, "--usage").exits(2).stdout, "cuts-traffic", "198.51.100.7")
	l.wantNoWrite()
}

// In a new network every id is unknown, so only the configuration ties groups to subnets.
func TestReviewNewNetwork(t *testing.T) {
	t.Parallel()
	const network = `
resource "azurerm_virtual_network" "net" {
  name                = "net"
  resource_group_name = "demo-rg"
  location            = "westeurope"
  address_space       = ["10.0.0.0/16"]
}
resource "azurerm_subnet" "this" {
  for_each             = { app = "10.0.1.0/24", AzureBastionSubnet = "10.0.2.0/24" }
  name                 = each.key
  resource_group_name  = "demo-rg"
  virtual_network_name = azurerm_virtual_network.net.name
  address_prefixes     = [each.value]
}
resource "azurerm_subnet_network_security_group_association" "this" {
  subnet_id                 = azurerm_subnet.this["app"].id
  network_security_group_id = azurerm_network_security_group.main.id
}
`
	c, dir := newCloud(t, armsim.Options{}), t.TempDir()
	d := draft{label: "main", name: "web", rules: []draftRule{allowing("tls", 100, "443")}, more: network}
	writeFile(t, filepath.Join(dir, "main.tf"), draftPreamble+d.String())
	tf := c.tofu(dir)
	c.nsgtidy(dir, "review", tf.plan().jsonFile, "--fail-on", "note").exits(0)

	d.more = edited(t, network, `["app"]`, `["AzureBastionSubnet"]`)
	d.rules[0].port = "8443"
	tf.configure(draftPreamble + d.String())
	wantText(t, c.nsgtidy(dir, "review", tf.plan().jsonFile, "-o", "json").exits(2).stdout, "blocks-service")
}
