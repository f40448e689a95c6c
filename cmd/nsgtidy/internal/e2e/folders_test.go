package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
)

// twoFolders is a repository with the folders dev and prod. Each has an upgraded
// group, and the two differ only in their subscriptions.
type twoFolders struct {
	*cloud
	dir, dev, prod string
}

func newTwoFolders(t *testing.T, files map[string]string) twoFolders {
	t.Parallel()
	e := twoFolders{cloud: newCloud(t, armsim.Options{}), dir: t.TempDir()}
	add := func(folder, subscription string) string {
		for _, name := range []string{"main.tf", "terraform.tfstate"} {
			text := readFile(t, filepath.Join(workspaces, "upgraded", name))
			writeFile(t, filepath.Join(e.dir, folder, name), strings.ReplaceAll(text, subscriptionID, subscription))
		}
		return e.copyGroup("upgraded", subscription, "demo-rg", "demo-1a2b3c4d")
	}
	e.dev, e.prod = add("dev", subscriptionID), add("prod", otherSubscriptionID)
	for name, text := range files {
		writeFile(t, filepath.Join(e.dir, name), text)
	}
	return e
}

func (e twoFolders) clean(args string) *command {
	return e.nsgtidy(e.dir, strings.Fields("clean --yes --duplicates "+args)...)
}

func (e twoFolders) has(group, rule string) bool { return slices.Contains(e.rules(group), rule) }

func TestAFoldersLegacyListIsForItsOwnGroups(t *testing.T) {
	e := newTwoFolders(t, map[string]string{"dev/.nsgtidy.yaml": "legacy: nodeports"})
	e.clean("--terraform dev --terraform prod --allow-close nodeports").exits(0)
	wantEqual(t, []bool{e.has(e.dev, "nodeports"), e.has(e.prod, "nodeports"), e.has(e.prod, "join")}, []bool{false, true, false})
}

func TestATypedSourceChoosesTheGroups(t *testing.T) {
	e := newTwoFolders(t, map[string]string{".nsgtidy.yaml": "terraform: [dev, prod]"})
	before := e.rules(e.prod)
	e.clean("--terraform ./dev/ --prune --allow-close *").exits(0)
	wantEqual(t, e.rules(e.dev), newRules)
	wantEqual(t, e.rules(e.prod), before)

	e.clean("").exits(0)
	wantEqual(t, e.has(e.prod, "join"), false)
}

func TestAKeepListBesideAStateHolds(t *testing.T) {
	e := newTwoFolders(t, map[string]string{"dev/.nsgtidy.yaml": "keep: join"})
	e.clean("--terraform dev/terraform.tfstate").exits(0)
	wantEqual(t, []bool{e.has(e.dev, "join"), e.has(e.dev, "verify")}, []bool{true, false})
}

func TestAKeepListThatCouldNeverMatchStopsTheRun(t *testing.T) {
	e := newTwoFolders(t, map[string]string{"dev/.nsgtidy.yaml": "keep: {glob: join, groups: " + demoGroupID + "}"})
	wantText(t, e.clean("--terraform dev").exits(1).stderr, "RESOURCE_GROUP/NAME")
	e.wantNoWrite()
}

func TestASavedPlanMayHaveAGroupThatNoSourceHas(t *testing.T) {
	e := newTwoFolders(t, nil)
	e.clean("--dry-run --save-plan plan.json --legacy nodeports --allow-close nodeports --ids " + e.dev + " --ids " + e.prod).exits(0)
	e.nsgtidy(e.dir, "clean", "--yes", "--saved-plan", "plan.json", "--terraform", "dev").exits(0)
	wantEqual(t, []bool{e.has(e.dev, "nodeports"), e.has(e.prod, "nodeports")}, []bool{false, false})
}

func TestARuleThatAzureWouldNotTakeBackIsNotDeleted(t *testing.T) {
	c, dir := upgraded(t, armsim.Options{})
	c.putRule("office", 300, "Allow", "198.51.100.68/27", "22")
	c.cleanCluster(dir, "--yes", "--legacy", "office", "--allow-close", "office", "-o", "json").exits(3).group(t).wantFinding(t, "no-undo")
	c.wantNoWrite()
}

// The plan is made in an empty workspace, as for another subscription, so it
// says nothing about who owns the rules of the live group.
func TestAPlanThatCreatesTheGroupPrunesNothing(t *testing.T) {
	program := requireTofu(t)
	c, _ := upgraded(t, armsim.Options{})
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "main.tf"), configuration(t, "upgraded"))
	plan := c.tofu(dir).plan()
	r := c.nsgtidy(dir, "clean", "--yes", "--terraform", plan.file, "--terraform-bin", program, "--prune", "--allow-close", "*", "-o", "json").exits(3)
	r.group(t).wantFinding(t, "unsafe-prune")
	c.wantNoWrite()
}
