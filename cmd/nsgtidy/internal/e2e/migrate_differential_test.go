package e2e

import (
	"cmp"
	"io/fs"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
)

// rewriteShapes has every shape that migrate rewrites, each with one rule for each of var.names.
const rewriteShapes = moduleRoot + "/migrate/internal/rewrite/testdata/shapes"

// liveRule is what a rule means to Azure.
type liveRule struct {
	Priority                                          int
	Description, Direction, Access, Protocol          string
	SourceAddressPrefix, SourcePortRange              string
	DestinationAddressPrefix, DestinationPortRange    string
	SourceAddressPrefixes, SourcePortRanges           sortedList
	DestinationAddressPrefixes, DestinationPortRanges sortedList
}

// sortedList compares as a set, and is empty whether it was null, [] or left out.
type sortedList []string

func (l sortedList) Equal(other sortedList) bool {
	return slices.Equal(slices.Sorted(slices.Values(l)), slices.Sorted(slices.Values(other)))
}

// liveRules returns the rules of every group that was ever written, by their ids in lower case.
func (c *cloud) liveRules() map[string]liveRule {
	c.t.Helper()
	rules := map[string]liveRule{}
	for _, write := range c.writes() {
		body, exists := c.Get(write.Path)
		if !exists || path.Base(path.Dir(write.Path)) != "networkSecurityGroups" {
			continue
		}
		var group struct {
			Properties struct {
				SecurityRules []struct {
					ID         string
					Properties liveRule
				}
			}
		}
		decode(c.t, string(body), &group)
		for _, rule := range group.Properties.SecurityRules {
			rules[strings.ToLower(rule.ID)] = rule.Properties
		}
	}
	return rules
}

// tofuCopy initialises a copy of a configuration with OpenTofu.
func (c *cloud) tofuCopy(configuration string) *tofu {
	c.t.Helper()
	return c.initCopy(requireTofu(c.t), configuration)
}

func (c *cloud) initCopy(program, configuration string) *tofu {
	c.t.Helper()
	dir := c.t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(configuration)); err != nil {
		c.t.Fatal(err)
	}
	return c.initWith(program, dir)
}

// replaceEverywhere edits the main.tf of the root module and of each local module.
func (tf *tofu) replaceEverywhere(old, text string) {
	t := tf.cloud.t
	t.Helper()
	err := filepath.WalkDir(tf.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == "main.tf" {
			writeFile(t, path, strings.ReplaceAll(readFile(t, path), old, text))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

// fieldsFromState returns, for each rule, the fields that an audit cannot evaluate, and so could miss drift in.
func (tf *tofu) fieldsFromState() map[string][]string {
	t := tf.cloud.t
	t.Helper()
	varFile := filepath.Join(t.TempDir(), "names.tfvars")
	writeFile(t, varFile, `names = ["a", "b"]`)
	audit := tf.cloud.nsgtidy(tf.dir, "audit", "--terraform", ".", "--var-file", varFile, "--fail-on", "none", "-o", "json")
	fields := map[string][]string{}
	for _, g := range audit.exits(0).report(t).Groups {
		for _, r := range g.Rules {
			fields[g.ID+"/"+r.Name] = r.FromState
		}
	}
	wantEqual(t, len(fields), 28)
	return fields
}

func TestMigratedTextDoesWhatTheInlineTextDoes(t *testing.T) {
	t.Parallel()
	withEachProgram(t, compareMigratedWithInline)
}

// The inline text is the oracle: each text has a cloud of its own, and both get the same changes.
func compareMigratedWithInline(t *testing.T, program string) {
	inline := newCloud(t, armsim.Options{}).initCopy(program, rewriteShapes)
	migrated := newCloud(t, armsim.Options{}).initCopy(program, rewriteShapes)

	// applyBoth returns the rules that the migrated text deleted although they stay.
	applyBoth := func(change, names string, wantRules int) (deleted []string) {
		t.Helper()
		t.Log(change)
		writes := len(migrated.cloud.writes())
		// The provider waits ten seconds after each delete, so they all run at once.
		args := []string{"-auto-approve", "-parallelism=100", "-var=names=" + names}
		applies := []*command{inline.batch("apply", args...).start(), migrated.batch("apply", args...).start()}
		if a, b := applies[0].wait(), applies[1].wait(); cmp.Or(a.code, b.code) != 0 {
			t.Fatalf("the inline text: exit code %d\n%s\nthe migrated text: %s", a.code, a.stderr, b)
		}
		want := inline.cloud.liveRules()
		wantEqual(t, migrated.cloud.liveRules(), want)
		wantEqual(t, len(want), wantRules)
		for _, write := range migrated.cloud.writes()[writes:] {
			if _, stays := want[strings.ToLower(write.Path)]; stays && write.Method == http.MethodDelete {
				deleted = append(deleted, write.Path)
			}
		}
		return deleted
	}
	editBoth := func(old, text string) {
		inline.replaceEverywhere(old, text)
		migrated.replaceEverywhere(old, text)
	}

	applyBoth("before the migration", `["a", "b"]`, 28)
	migrated.rewrite()
	migrated.wantOnlyImports(28, 0)
	migrated.deleteImports()
	before := inline.fieldsFromState()
	for rule, fields := range migrated.fieldsFromState() {
		if !slices.Contains(before[rule], "*") && slices.ContainsFunc(fields, func(f string) bool { return !slices.Contains(before[rule], f) }) {
			t.Errorf("%s: an audit took only %v from the state, and after the migration takes %v", rule, before[rule], fields)
		}
	}

	wantEqual(t, applyBoth("a rule is added whose source only the apply tells", `["a", "b", "c"]`, 44), nil)
	editBoth(`"westeurope"`, `"westeurope"`+"\n"+`tags = { team = "a" }`)
	wantEqual(t, applyBoth("the first rule is removed, and every NSG gets a tag", `["b", "c"]`, 30), nil)

	editBoth(`"westeurope"`, `"northeurope"`)
	wantEqual(t, len(applyBoth("every NSG is replaced", `["b", "c"]`, 30)), 30)

	inline.use("fresh")
	migrated.use("fresh")
	wantEqual(t, applyBoth("a new workspace is made", `["b", "c"]`, 2*30), nil)
}
