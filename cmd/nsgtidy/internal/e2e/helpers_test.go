package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
)

var (
	byClusterName = []string{"--cluster", "demo", "--cluster-id", "1a2b3c4d"}
	// nodePortsToo makes a cluster's cleanup delete all eight legacy rules.
	nodePortsToo = []string{"--orphan", "nodeports"}
	newRules     = strings.Fields("bootstrapper-new debugd-new join-new kubernetes-new recovery-new verify-new")
)

// upgraded returns a cloud with a cluster just after its upgrade, and its folder.
func upgraded(t *testing.T, opts armsim.Options) (*cloud, string) {
	t.Parallel()
	c := newCloud(t, opts)
	return c, c.workspace("upgraded")
}

// cleanCluster prepares a cleanup of the demo cluster by its name, which deletes all its legacy rules.
func (c *cloud) cleanCluster(dir string, args ...string) *command {
	return c.nsgtidy(dir, slices.Concat([]string{"clean"}, byClusterName, nodePortsToo, args)...)
}

// putRule adds or replaces an inbound TCP rule of the demo group, as another writer would.
func (c *cloud) putRule(name string, priority int, access, source, port string) {
	c.t.Helper()
	c.put(fmt.Sprintf(`{"id": %q, "properties": {"priority": %d, "access": %q, "sourceAddressPrefix": %q, "destinationPortRange": %q,
		"direction": "Inbound", "protocol": "Tcp", "sourcePortRange": "*", "destinationAddressPrefix": "*"}}`,
		demoGroupID+"/securityRules/"+name, priority, access, source, port))
}

func (c *cloud) deleteRule(groupID, name string) {
	c.t.Helper()
	if err := c.Delete(groupID + "/securityRules/" + name); err != nil {
		c.t.Error(err)
	}
}

// copyGroup puts a workspace's live group in the simulator under another id, which it returns.
func (c *cloud) copyGroup(workspace, subscription, resourceGroup, name string) string {
	c.t.Helper()
	rename := strings.NewReplacer(subscriptionID, subscription, "demo-rg", resourceGroup, "demo-1a2b3c4d", name, "demo-12345e67", name)
	c.put(rename.Replace(readFile(c.t, workspaces+"/"+workspace+"/nsg.arm.json")))
	return rename.Replace(demoGroupID)
}

// armRequests returns the requests so far, those for sign-in aside.
func (c *cloud) armRequests() []armsim.Request {
	return slices.DeleteFunc(c.Requests(), func(r armsim.Request) bool { return r.Header.Get("Authorization") == "" })
}

func (c *cloud) wantNoWrite() {
	c.t.Helper()
	if writes := c.writes(); len(writes) > 0 {
		c.t.Fatalf("%d writes, the first %s %s", len(writes), writes[0].Method, writes[0].Path)
	}
}

// auditReport is the JSON of audit, clean and restore.
type auditReport struct {
	Principal string
	Findings  []struct{ Code string }
	Errors    []struct{ Message string }
	Groups    []auditedGroup
}

type auditedGroup struct {
	ID, Outcome, Backup, Error, Hint       string
	Deleted, Restored, Remaining, InFlight []string
	Rules                                  []auditedRule
	Findings                               []struct{ Code string }
}

type auditedRule struct {
	Name, Status, Effect, SupersededBy string
	FromState                          []string
}

func (r result) report(t testing.TB) (report auditReport) {
	t.Helper()
	decode(t, r.stdout, &report)
	return report
}

// group returns the only group of a report.
func (r result) group(t testing.TB) auditedGroup {
	t.Helper()
	groups := r.report(t).Groups
	if len(groups) != 1 {
		t.Fatalf("want one group, got %s", r)
	}
	return groups[0]
}

// with returns the sorted names of the rules that have a status or an effect.
func (g auditedGroup) with(word string) []string {
	var names []string
	for _, r := range g.Rules {
		if r.Status == word || r.Effect == word {
			names = append(names, r.Name)
		}
	}
	slices.Sort(names)
	return names
}

func (g auditedGroup) wantFinding(t testing.TB, code string) {
	t.Helper()
	if !slices.ContainsFunc(g.Findings, func(f struct{ Code string }) bool { return f.Code == code }) {
		t.Fatalf("no finding %s among %v", code, g.Findings)
	}
}

func wantEqual[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

func wantText(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("no %q in:\n%s", part, text)
		}
	}
}

func writeScript(t testing.TB, path, body string) {
	t.Helper()
	writeFile(t, path, "#!/bin/sh\n"+body+"\n")
	if err := os.Chmod(path, 0o700); err != nil {
		t.Fatal(err)
	}
}
