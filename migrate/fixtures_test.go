package migrate_test

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/nsg/nsgtest"
)

// demoID is the group of the recorded workspaces and plans.
var demoID = idOf("demo-1a2b3c4d")

func idOf(name string) nsg.ID {
	return nsg.ID{Subscription: "00000000-0000-0000-0000-000000000001", ResourceGroup: "demo-rg", Name: name}
}

// specs are rules, each written as a line of package nsgtest.
type specs []string

var (
	legacySpecs = specs{
		"kubernetes 100 allow 6443", "bootstrapper 101 allow 9000", "verify 102 allow 30081", "konnectivity 103 allow 8132",
		"recovery 104 allow 9999", "join 105 allow 30090", "debugd 106 allow 4000", "nodeports 200 allow 30000-32767",
	}
	newSpecs = specs{
		"kubernetes-new 110 allow 6443", "bootstrapper-new 111 allow 9000", "verify-new 112 allow 30081",
		"recovery-new 114 allow 9999", "join-new 115 allow 30090", "debugd-new 116 allow 4000",
	}
	upgradedSpecs = slices.Concat(legacySpecs, newSpecs)
)

const (
	// allEight are the flags that make orphans of all of a cluster's legacy rules.
	allEight      = "cluster legacy=nodeports"
	deletionOrder = "nodeports debugd join recovery konnectivity verify bootstrapper kubernetes"
	restoreOrder  = "kubernetes bootstrapper verify konnectivity recovery join debugd nodeports"
	jitRule       = "MicrosoftDefenderForCloud-JITRule-1"
)

func specName(spec string) string { return strings.Fields(spec)[0] }

func (s specs) less(names ...string) specs {
	return slices.DeleteFunc(slices.Clone(s), func(spec string) bool { return slices.Contains(names, specName(spec)) })
}

// with adds rules, in place of any that have their names.
func (s specs) with(more ...string) specs {
	for _, spec := range more {
		s = append(s.less(specName(spec)), spec)
	}
	return s
}

// spell fills a format with a spec's name, priority, direction, access,
// protocol, source, destination and port.
func spell(format, spec string) string {
	r := nsgtest.Text(spec)
	return fmt.Sprintf(format, r.Name, strconv.Itoa(r.Priority), r.Direction, r.Access, r.Protocol,
		strings.Join(r.Source, ","), strings.Join(r.Destination, ","), strings.Join(r.DestinationPorts, ","))
}

// armRule has a one-element plural and an unknown property, which every write must keep.
func armRule(id nsg.ID, spec string) string {
	return asLists(spell(`{"id":"`+id.String()+`/securityRules/%[1]s","name":%[1]q,"properties":{"priority":%s,"direction":%q,"access":%q,"protocol":%q,`+
		`"sourceAddressPrefix":%q,"sourcePortRange":"*","destinationAddressPrefix":%q,"destinationPortRanges":[%q],"novel":7}}`, spec))
}

var severalValues = regexp.MustCompile(`"(\w+(?:refix|ange))s?":\[?"([^",]+,[^"]+)"\]?`)

// asLists moves values that a spec joins by commas into the plural fields.
func asLists(fields string) string {
	return severalValues.ReplaceAllStringFunc(fields, func(field string) string {
		m := severalValues.FindStringSubmatch(field)
		return fmt.Sprintf(`"%ses":["%s"]`, strings.TrimSuffix(m[1], "e"), strings.ReplaceAll(m[2], ",", `","`))
	})
}

func armGroup(id nsg.ID, rules specs) string {
	var all []string
	for _, spec := range rules {
		all = append(all, armRule(id, spec))
	}
	return fmt.Sprintf(`{"id":%q,"name":%q,"location":"westeurope","tags":{"team":"net"},"properties":{"flushConnection":true,"securityRules":[%s]}}`,
		id, id.Name, strings.Join(all, ","))
}

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func mentions(t testing.TB, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in:\n%s", want, text)
		}
	}
}

func parsedGroup(t testing.TB, data string) nsg.Group {
	t.Helper()
	g, err := nsg.ParseGroup([]byte(data))
	noError(t, err)
	return g
}

func fileText(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	noError(t, err)
	return string(data)
}

func tempFile(t testing.TB, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.json")
	noError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func recorded(name string) string { return filepath.Join("testdata", "workspaces", name) }

func recordedPlan(name string) string { return filepath.Join("testdata", "plans", name, "plan.json") }

// tfSource is an applied configuration for the group demoID.
type tfSource struct {
	standalone, mirror specs
	// rulesOnly leaves out the group's own resource.
	rulesOnly bool
	// groupBody and extra are HCL, inside the group's block and after it.
	groupBody, extra string
	deposed, locked  bool
}

func declaring(rules ...string) tfSource { return tfSource{standalone: rules} }

const tfRuleFields = `"name":%q,"priority":%s,"direction":%q,"access":%q,"protocol":%q,"source_address_prefix":%q,` +
	`"source_port_range":"*","destination_address_prefix":%q,"destination_port_range":%q`

// folder writes the configuration and its state.
func (s tfSource) folder(t testing.TB) string {
	t.Helper()
	hcl := s.extra + "\n"
	var resources, mirror []string
	add := func(kind, name, body, instance string) {
		hcl += fmt.Sprintf("resource %q %q {\n%s\n}\n", kind, name, body)
		resources = append(resources, fmt.Sprintf(`{"mode":"managed","type":%q,"name":%q,"instances":[%s]}`, kind, name, instance))
	}
	for _, spec := range s.mirror {
		mirror = append(mirror, "{"+spell(tfRuleFields, spec)+"}")
	}
	if !s.rulesOnly {
		add("azurerm_network_security_group", "main", s.groupBody,
			fmt.Sprintf(`{"attributes":{"id":%q,"name":%q,"resource_group_name":"demo-rg","security_rule":[%s]}}`, demoID, demoID.Name, strings.Join(mirror, ",")))
	}
	for i, spec := range s.standalone {
		deposed := ""
		if s.deposed {
			deposed = `"deposed":"00c0ffee",`
		}
		add("azurerm_network_security_rule", "r"+strconv.Itoa(i), asArguments(spell(tfRuleFields, spec)),
			fmt.Sprintf(`{%s"attributes":{"id":"%s/securityRules/%s",%s}}`, deposed, demoID, specName(spec), asLists(spell(tfRuleFields, spec))))
	}
	files := map[string]string{"main.tf": hcl, "terraform.tfstate": `{"version":4,"resources":[` + strings.Join(resources, ",") + `]}`}
	if s.locked {
		files[".terraform.tfstate.lock.info"] = "{}"
	}
	dir := t.TempDir()
	for name, text := range files {
		noError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir
}

// asArguments turns the members of a JSON object into the arguments of a block.
func asArguments(members string) string {
	return regexp.MustCompile(`,?"(\w+)":`).ReplaceAllString(asLists(members), "\n$1 = ")
}

func stateOf(folder string) string { return filepath.Join(folder, "terraform.tfstate") }

func loaded(t testing.TB, sources ...string) *migrate.Declared {
	t.Helper()
	if len(sources) == 0 {
		return &migrate.Declared{} // Load would read this repository's examples
	}
	d, err := migrate.Load(context.Background(), sources, migrate.LoadOptions{})
	noError(t, err)
	return d
}

func globs(patterns ...string) []migrate.Glob {
	var all []migrate.Glob
	for _, p := range patterns {
		all = append(all, migrate.Glob{Pattern: p})
	}
	return all
}

// policyOf reads flags, as in "cluster prune keep=a*".
func policyOf(flags string) (p migrate.Policy) {
	for flag := range strings.FieldsSeq(flags) {
		switch key, value, _ := strings.Cut(flag, "="); key {
		case "cluster":
			p.Constellation = true
		case "debug":
			p.DebugCluster = true
		case "duplicates":
			p.Duplicates = true
		case "prune":
			p.Prune = true
		case "keep":
			p.Keep = append(p.Keep, globs(value)...)
		case "external":
			p.External = append(p.External, globs(value)...)
		case "legacy":
			p.Legacy = append(p.Legacy, globs(value)...)
		case "close":
			p.AllowClose = append(p.AllowClose, value)
		case "open":
			p.AllowOpen = append(p.AllowOpen, value)
		default:
			panic("unknown flag " + flag)
		}
	}
	return p
}

func dryRun(t testing.TB, flags string, declared *migrate.Declared, groups ...nsg.Group) *migrate.Plan {
	t.Helper()
	p, err := migrate.NewPlan(groups, cmp.Or(declared, &migrate.Declared{}), policyOf(flags))
	noError(t, err)
	return p
}

// planFor plans the group demoID with the given live rules.
func planFor(t testing.TB, live specs, flags string, sources ...string) *migrate.GroupPlan {
	t.Helper()
	return dryRun(t, flags, loaded(t, sources...), parsedGroup(t, armGroup(demoID, live))).Groups[0]
}

func words(s []string) string { return strings.Join(s, " ") }

// statusLine gives each rule's status, and counts the managed ones.
func statusLine(g *migrate.GroupPlan) string {
	var parts []string
	managed := 0
	for _, r := range g.Rules {
		if r.Status == migrate.Managed {
			managed++
		} else {
			parts = append(parts, r.Name+":"+string(r.Status))
		}
	}
	return words(append(parts, "managed="+strconv.Itoa(managed)))
}

// verdictLine gives the outcome and each refusal with its rules.
func verdictLine(g *migrate.GroupPlan) string {
	parts := []string{string(g.Outcome)}
	for _, f := range g.Findings {
		if f.Refuses {
			parts = append(parts, f.Code+"("+words(f.Rules)+")")
		}
	}
	return words(parts)
}

func findingLine(g *migrate.GroupPlan, codes ...string) string {
	var parts []string
	for _, f := range g.Findings {
		if slices.Contains(codes, f.Code) {
			parts = append(parts, fmt.Sprintf("%s:%s(%s)", f.Severity, f.Code, words(f.Rules)))
		}
	}
	return words(parts)
}

// prose is all that a plan says to the user about the group.
func prose(g *migrate.GroupPlan) string {
	text := g.Error + "\n" + g.Hint
	for _, f := range g.Findings {
		text += "\n" + f.Message + "\n" + f.FullHint()
	}
	return text
}

func reportOf(t testing.TB, g *migrate.GroupPlan) string {
	t.Helper()
	data, err := json.Marshal(g, json.Deterministic(true))
	noError(t, err)
	return string(data)
}
