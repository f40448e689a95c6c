package config

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

func parseConfig(content []byte) (*configFile, error) {
	file := &configFile{path: "f"}
	return file, file.parse(content)
}

// FuzzConfig holds the parser to its one promise: a file that it accepts has
// lost no glob. A plain reading of the same YAML says which there are.
func FuzzConfig(f *testing.F) {
	sample, err := os.ReadFile("../../testdata/formats/nsgtidy-v1.yaml")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(string(sample))
	for _, seed := range []string{
		"", "---\n", "keep: [office-*]", "keep: a\n---\nkeep: b", "keep: [a]\nkeep: [b]", "keep:\n  -\n", "version: 2",
		"keep: &k [a, {glob: b, groups: [c], reason: d}]\nexternal: *k", "keep: &a [*a]", "<<: {keep: [a]}",
		"legacy: {glob: a, groups: }", "external: [&keep legacy]\n*keep : [a]", "keep: [0123, 1e3, true, 2026-01-01]",
		"version: &keep 1\n*keep : [a]", "version: &n ~\nterraform: [*n]\nkeep: [*n]",
		"terraform: [a/**, !b]", "waive: {code: a, rules: [b]}", "contracts: [&c {name: a, deny: {ports: 1}}, *c]",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		c, err := parseConfig([]byte(text))
		if err != nil {
			return
		}
		var plain map[string]yaml.Node
		if err := yaml.Unmarshal([]byte(text), &plain); err != nil {
			t.Fatalf("accepted, though YAML says: %v", err)
		}
		for key, globs := range map[string][]policy.Glob{"keep": c.Keep, "external": c.External, "legacy": c.Legacy} {
			node := plain[key]
			if want := entriesIn(&node); len(globs) != want {
				t.Errorf("%s has %d entries, and %d were read", key, want, len(globs))
			}
			if slices.ContainsFunc(globs, func(g policy.Glob) bool { return g.Pattern == "" || slices.Contains(g.Groups, "") }) {
				t.Errorf("%s has an empty glob: %+v", key, globs)
			}
			delete(plain, key)
		}
		delete(plain, "version")
		delete(plain, "contracts")
		delete(plain, "waive")
		delete(plain, "terraform")
		if len(plain) > 0 || slices.ContainsFunc(c.sources, func(e sourceEntry) bool { return e.path == "" }) {
			t.Errorf("passed over %v, or has an empty source: %v", plain, c.sources)
		}
	})
}

func entriesIn(node *yaml.Node) int {
	switch {
	case node.Kind == yaml.AliasNode:
		return entriesIn(node.Alias)
	case node.Kind == yaml.SequenceNode:
		return len(node.Content)
	case node.ShortTag() == "!!null":
		return 0
	}
	return 1
}

func TestAliasesThatMultiply(t *testing.T) {
	list := func(item string, n int) string { return "[" + strings.Repeat(item+",", n) + "]" }
	entries := func(groups, uses int) string {
		return "keep: [&a {glob: a, groups: " + list("g", groups) + "}, " + list("*a", uses)[1:]
	}
	for name, text := range map[string]string{
		"wide":   entries(5000, 5000),
		"long":   "keep: [&a " + strings.Repeat("x", 1<<20) + ", " + list("*a", 100)[1:],
		"cyclic": "keep: &a [*a]",
	} {
		if _, err := parseConfig([]byte(text)); err == nil || !strings.Contains(err.Error(), "limit of 32 MiB") {
			t.Errorf("%s: %v", name, err)
		}
	}
	if c, err := parseConfig([]byte(entries(10, 1000))); err != nil || len(c.Keep) != 1001 {
		t.Errorf("ordinary aliases: %d entries, %v", len(c.Keep), err)
	}
}

func TestEmptyDocumentsHideNoKeepList(t *testing.T) {
	if c, err := parseConfig([]byte("---\n---\nkeep: a\n---\n")); err != nil || len(c.Keep) != 1 {
		t.Errorf("one document among empty ones: %+v, %v", c.Keep, err)
	}
	for _, text := range []string{"legacy: a\n---\n---\nkeep: b", "keep: !!null {a: b}"} {
		if _, err := parseConfig([]byte(text)); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestContractsAndWaivers(t *testing.T) {
	c, err := parseConfig([]byte(`
keep: {glob: vpn, owner: net, ticket: 142, expires: 2027-03-31}
contracts:
  - {name: api, groups: rg/*, allow: {ports: [6443, 80-90], from: 10.0.0.0/8, protocol: udp}}
  - {name: mail, direction: outbound, to: Internet, deny: {ports: 25, except: [10.1.2.0/24]}}
waive: {code: exposed, rules: ssh, reason: the jump host, expires: 2027-03-31}
`))
	want := policy.Spec{
		Keep: []policy.Glob{{Pattern: "vpn", Approval: nsg.Approval{Owner: "net", Ticket: "142", Expires: "2027-03-31"}, File: "f"}},
		Contracts: []policy.Contract{{
			Name: "api", Groups: []string{"rg/*"}, Access: nsg.Allow, Protocol: "udp",
			Ports: []string{"6443", "80-90"}, From: []string{"10.0.0.0/8"}, File: "f",
		}, {
			Name: "mail", Access: nsg.Deny, Direction: "outbound",
			Ports: []string{"25"}, To: []string{"Internet"}, Except: []string{"10.1.2.0/24"}, File: "f",
		}},
		Waivers: []policy.Waiver{{
			Code: "exposed", Rules: []string{"ssh"}, File: "f",
			Approval: nsg.Approval{Reason: "the jump host", Expires: "2027-03-31"},
		}},
	}
	if diff := cmp.Diff(want, c.Spec, cmp.AllowUnexported(policy.Glob{})); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}

	for text, want := range map[string]string{
		"contracts: {name: a}":                        "either allow or deny",
		"contracts: {name: a, allow: {}, deny: {}}":   "either allow or deny",
		"contracts: {name: a, allow: {port: 22}}":     `unknown key "port"`,
		"contracts: {name: a, allow: {ports: []}}":    "ports is empty",
		"contracts: {name: a, to: x, allow: {to: y}}": "to twice",
		"waive: exposed":                              "expected the keys code,",
		"waive: {code: exposed, reason: r, rules: }":  "rules is empty",
		"legacy: {glob: a, expires: 2027-03-31}":      "only keep and waive",
	} {
		if _, err := parseConfig([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}
