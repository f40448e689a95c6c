package rewrite

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/hcl/v2/hclwrite"
)

var update = flag.Bool("update", false, "write testdata/forms.diff again")

// Package e2e applies the same configuration with OpenTofu. This pins how it reads.
func TestEveryForm(t *testing.T) {
	t.Chdir("testdata/forms")
	got, _ := run(t, ".", Options{AllowSensitive: true}).Files.Diff()
	if *update {
		put(t, "../forms.diff", got)
	}
	if diff := cmp.Diff(read(t, "../forms.diff"), got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestExpressions(t *testing.T) {
	const variables = `
variable "any" {}
variable "list" { type = list(any) }
variable "map" { type = map(any) }
variable "names" { type = set(string) }
variable "objects" { type = set(any) }
variable "maybe" { default = null }
variable "typed" {
  type    = list(object({ name = string }))
  default = null
}
`
	for name, tc := range map[string]struct {
		body string
		want []string
	}{
		"a map whose keys are the names": {body: dynamic("var.map", `name = "${r.key}"`+"\npriority = r.value.p"), want: []string{"for_each = var.map", "name = each.key priority = each.value.p", "!locals"}},
		"a set of names":                 {body: dynamic("var.names", "name = r.value\ndescription = r.key"), want: []string{"for_each = var.names", "description = each.key"}},
		"a collection of unknown type":   {body: dynamic("var.any", "name = r.key\ndescription = r.key"), want: []string{"{ for key, rule in var.any : key => rule }", "description = each.key"}},
		"a list's key stays a number":    {body: dynamic("var.list", "name = r.key\npriority = r.key == 0 ? 100 : 200"), want: []string{"index => { index = index, rule = rule }", "priority = each.value.index == 0"}},
		"a set's key is its value":       {body: dynamic("var.objects", "name = r.value.n\npriority = r.key.p"), want: []string{"for rule in var.objects : rule.n => rule", "priority = each.value.p"}},
		"a map's key is not the name":    {body: dynamic("var.map", "name = r.value.n\ndescription = r.key"), want: []string{"rule.n => { key = key, rule = rule }", "description = each.value.key"}},
		"a for expression hides the iterator": {
			body: dynamic("var.map", "name = r.key\ndescription = join(r.key, [for r in r.value : r.key])"),
			want: []string{"join(each.key, [for r in each.value : r.key])"},
		},
		"a new variable hides none": {body: dynamic("var.list", `name = join("", [for rule in var.any : "${rule}${r.value}"])`), want: []string{`for rule_2 in var.list`, `"${rule}${rule_2}"`}},
		"text is no reference":      {body: dynamic("var.map", `name = r.key`+"\n"+`description = "r.key $${r.key} ${{ r = r.key }.r}"`), want: []string{`"r.key $${r.key} ${ { r = each.key }.r}"`}},
		"the iterator is called each": {
			body: "for_each = var.map\ndynamic \"security_rule\" {\nfor_each = each.value\niterator = each\ncontent {\nname = each.key\npriority = each.value\n}\n}",
			want: []string{`for key, rule in group : "${group_key}/${key}"`, "priority = each.value.rule"},
		},
		"literal empties go": {
			body: static("name = \"a\"\ndescription = \"\"\nsource_port_range = var.any\nsource_port_ranges = []\nsource_address_prefix = null\ndestination_port_range = \"\" # see below"),
			want: []string{`name = "a" source_port_range = var.any destination_port_range = null # see below }`},
		},
		"computed empties become null": {
			body: static("name = \"a\"\nsource_port_range = lookup(var.map, \"p\", \"\")\nsource_port_ranges = var.any ? var.list : []"),
			want: []string{`one(compact([lookup(var.map, "p", "")]))`, "try(coalescelist(tolist(var.any ? var.list : [])), null)"},
		},
		"a rule that is switched on": {
			body: dynamic("var.any ? [1] : []", `name = "AllowSSH"`),
			want: []string{`"g_allow_ssh" { for_each = toset(var.any ? ["AllowSSH"] : [])`, "name = each.key", "!locals"},
		},
		"a rule that is switched off":    {body: dynamic(`var.any == null ? [] : ["on"]`, "name = var.any.name"), want: []string{"toset(var.any == null ? [] : [var.any.name])"}},
		"a switch whose element is used": {body: dynamic("var.any ? [22] : []", "name = \"a\"\npriority = r.value"), want: []string{`(var.any ? [22] : []) : "a" => rule`}},
		"objects on one line":            {body: `security_rule = [{ name = "a", "priority" : 100 }, { name = "b", description = "" }]`, want: []string{`"g_a"`, "name = \"a\"\npriority = 100 }", `"g_b"`, "!description"}},
		"a for expression of objects": {
			body: "security_rule = [for k, v in var.map : { name = k, priority = v.p } if v.on]",
			want: []string{"{ for key, rule in var.map : key => rule if rule.on }", "priority = each.value.p"},
		},
		"a list that may be null":       {body: "security_rule = var.maybe", want: []string{"in flatten([for rules in [var.maybe] : rules if rules != null]) :"}},
		"a typed list that may be null": {body: "security_rule = var.typed", want: []string{"for rule in coalesce(var.typed, []) : rule.name => rule"}},
		"null in a nested choice":       {body: "security_rule = var.any ? var.list : var.any ? null : []", want: []string{"rules if rules != null"}},
		"a list that is never null":     {body: "security_rule = var.list", want: []string{"for rule in var.list :"}},
		"a long collection": {
			body: dynamic(`[for name, rule in var.map : merge(rule, { n = name }) if rule.on]`, "name = r.value.n"),
			want: []string{"g_input = [for name, rule in var.map", "g_rules = { for rule in local.g_input : rule.n => rule }"},
		},
		"a long collection for each instance": {
			body: "for_each = var.map\n" + dynamic(`[for name, rule in each.value : merge(rule, { n = name }) if rule.on]`, "name = r.value.n"),
			want: []string{"group_key => [for name, rule in group :", "for rule in local.g_input[group_key] :"},
		},
		"the group and its rules share their instances": {
			body: "for_each = toset([\"a\"])\n" + static("name = each.key"),
			want: []string{`"rg" for_each = local.g_instances }`, `g_instances = toset(["a"])`, `"g" { for_each = local.g_instances`},
		},
		"a field that no element sets": {
			body: dynamic(`concat([for n in var.list : { n = n, one = n, many = [], d = "" }], [{ n = "a", one = "1", many = null, d = "" }])`,
				"name = r.value.n\ndescription = r.value.d\nsource_port_range = r.value.one\nsource_port_ranges = r.value.many"),
			want: []string{"description = each.value.d source_port_range = each.value.one # Address and port fields", "!source_port_ranges"},
		},
		"a field that a variable may set": {
			body: dynamic(`concat(var.list, [{ n = "a", one = "1", many = [] }])`, "name = r.value.n\nsource_port_range = r.value.one\nsource_port_ranges = r.value.many"),
			want: []string{"source_port_ranges = try(length(each.value.many)", "!left out"},
		},
		"a field that only a deeply nested element sets": {
			body: dynamic(`flatten([[{ n = "a", one = "1", many = null }], [for a in [1] : [for b in [2] : { n = "b", one = null, many = ["2"] }]]])`,
				"name = r.value.n\nsource_port_range = r.value.one\nsource_port_ranges = r.value.many"),
			want: []string{"source_port_ranges = try(length(each.value.many)", "!left out"},
		},
		"an empty list":   {body: "security_rule = []", want: []string{"!security_rule"}},
		"a computed name": {body: static("name = upper(var.any)"), want: []string{`.id}/securityRules/${upper(var.any)}"`}},
		"a provider for each instance": {
			body: "for_each = var.map\nprovider = azurerm.by[each.key]\n" + dynamic("each.value", "name = r.key"),
			want: []string{"provider = azurerm.by[each.value.group_key]"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := write(t, variables+nsgBlock(tc.body))
			migrate(t, dir, Options{})
			imports, _ := os.ReadFile(filepath.Join(dir, ImportFile))
			wantText(t, read(t, dir, "main.tf")+string(imports), tc.want...)
		})
	}
}

func TestOnlyWhatMayBeEmptyIsWrapped(t *testing.T) {
	const text, list = "source_port_range", "source_port_ranges"
	for _, tc := range []struct{ field, value, want string }{ // want is empty for no change
		{field: text, value: `"${var.a}-65535"`, want: ""},
		{field: text, value: `"${var.a}${var.b}"`, want: `one(compact(["${var.a}${var.b}"]))`},
		{field: text, value: `var.a != "" ? var.a : null`, want: ""},
		{field: text, value: `var.a == "" ? "*" : var.a`, want: ""},
		{field: text, value: `var.a == "" ? var.a : "*"`, want: `one(compact([var.a == "" ? var.a : "*"]))`},
		{field: text, value: `var.a != null ? var.a : null`, want: `one(compact([var.a != null ? var.a : null]))`},
		{field: text, value: `var.a ? "*" : /* c */ (var.b ? "" : 22)`, want: `var.a ? "*" : /* c */ (var.b ? null : 22)`},
		{field: list, value: `length(var.a) > 1 ? var.a : []`, want: `length(var.a) > 1 ? var.a : null`},
		{field: list, value: `length(var.a) == 0 ? null : var.a`, want: ""},
		{field: list, value: `var.b && length(var.a) != 0 ? var.a : null`, want: ""},
		{field: list, value: `length(var.a) >= 0 ? var.a : null`, want: `try(coalescelist(tolist(length(var.a) >= 0 ? var.a : null)), null)`},
		{field: list, value: `length(var.b) > 0 ? var.a : null`, want: `try(coalescelist(tolist(length(var.b) > 0 ? var.a : null)), null)`},
		{field: list, value: `var.b || length(var.a) > 0 ? var.a : null`, want: `try(coalescelist(tolist(var.b || length(var.a) > 0 ? var.a : null)), null)`},
	} {
		rival := map[string]string{text: list, list: text}[tc.field]
		dir := write(t, nsgBlock(static("name = \"a\"\n"+rival+" = var.rival\n"+tc.field+" = "+tc.value)))
		migrate(t, dir, Options{})
		if tc.want == "" {
			tc.want = tc.value
		}
		wantText(t, read(t, dir, "main.tf"), tc.field+" = "+tc.want+" }")
	}
}

func TestLabels(t *testing.T) {
	for text, want := range map[string]string{
		"AllowHTTPSInbound": "web_rules_allow_https_inbound", "DenyIPv6": "web_rules_deny_ipv6", "AllowVNet": "web_rules_allow_vnet",
		"--": "web_rules", "rules": "web_rules", "les": "web_rules_les",
	} {
		if got := label("web_rules", text); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestEveryCommentSurvivesOnce(t *testing.T) {
	for _, body := range []string{
		"# C\n\n/* C */\n// C\n/* C */ dynamic \"security_rule\" { # C\n# C\nfor_each = merge( # C\nvar.a) # C\n# C\ncontent { # C\n# C\nname = /* C */ security_rule.key # C\n\n" +
			"# C\ndescription = \"\"\npriority = 1 /* C */\n# C\n} # C\n# C\n} /* C */ # C\n# C",
		"# C\nsecurity_rule = [ # C\n# C\n{ # C\nname = \"a\", # C\n}, # C\n{ name = \"b\" /* C */ },\n# C\n] # C",
		"# C\nsecurity_rule = [ # C\nfor r in /* C */ var.a : # C\n{ name = r } # C\nif /* C */ r != \"\" # C\n] # C",
		"# C\nsecurity_rule = /* C */ concat( # C\nvar.a) # C",
		"# C\nsecurity_rule = [ # C\n] # C",
	} {
		n := 0
		body = regexp.MustCompile(`\bC\b`).ReplaceAllStringFunc(body, func(string) string { n++; return fmt.Sprintf("<%d>", n) })
		dir := write(t, strings.TrimSuffix(nsgBlock(body), "\n")+" # <0>\n")
		migrate(t, dir, Options{})
		got := read(t, dir, "main.tf")
		for i := range n + 1 {
			if count := strings.Count(got, fmt.Sprintf("<%d>", i)); count != 1 {
				t.Errorf("comment %d is there %d times:\n%s", i, count, got)
			}
		}
		wantText(t, got, "} # <0>")
	}
}

func TestOtherLinesStay(t *testing.T) {
	rule := static(`name = "a"`)
	const open = "resource \"azurerm_network_security_group\" \"g\" {\n"
	for name, tc := range map[string]struct{ before, after string }{
		"first":                {before: open + rule + "\n\n  name = \"g\"\n}\n", after: open + "  name = \"g\"\n}\n"},
		"last, twice":          {before: open + "  name = \"g\"\n\n" + rule + "\n\n" + static(`name = "b"`) + "\n}\n", after: open + "  name = \"g\"\n}\n"},
		"between arguments":    {before: open + "  name = \"g\"\n" + rule + "\n  location = \"x\"\n}\n", after: open + "  name = \"g\"\n\n  location = \"x\"\n}\n"},
		"neighbours realigned": {before: open + "  name          = \"g\"\n  security_rule = [{ name = \"a\" }]\n}\n", after: open + "  name = \"g\"\n}\n"},
		"an unformatted file":  {before: "locals {\n\ta=1\n}\n" + open + "name=\"g\"\n" + rule + "\n}\n", after: "locals {\n\ta=1\n}\n" + open + "name=\"g\"\n}\n"},
		"no last line break":   {before: open + "  name = \"g\"\n" + rule + "\n}", after: open + "  name = \"g\"\n}\n"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			put(t, filepath.Join(dir, "main.tf"), tc.before)
			migrate(t, dir, Options{})
			got := read(t, dir, "main.tf")
			kept, added, _ := strings.Cut(got, "\nresource \"azurerm_network_security_rule\"")
			if kept != tc.after || added == "" {
				t.Errorf("got:\n%s\nwant it to start with:\n%s", got, tc.after)
			}
			if clean := func(s string) bool { return string(hclwrite.Format([]byte(s))) == s }; clean(tc.before) && !clean(got) {
				t.Errorf("no longer formatted:\n%s", got)
			}
		})
	}
}

func TestLabelsDoNotCollide(t *testing.T) {
	dir := write(t, nsgBlock(static(`name = "A.b"`)+"\n"+static(`name = "a-b"`)+"\n"+dynamic("var.one", "name = r.value")+"\n"+dynamic("var.two", "name = r.value"))+`
resource "azurerm_network_security_rule" "g_a_b" {}
locals { g_rules = 1 }
removed {
  from = azurerm_network_security_rule.g_a_b_2
}
`)
	got := strings.ReplaceAll(strings.Join(migrate(t, dir, Options{}).Groups[0].Resources, " "), "azurerm_network_security_rule.", "")
	if want := "g_a_b_3 g_a_b_4 g g_two"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	wantText(t, read(t, dir, "main.tf"), "for_each = local.g_rules_2")
}

func TestAlikeFindingsInTwoFilesAreBothKept(t *testing.T) {
	var r Result
	for _, file := range []string{"a.tf", "b.tf", "a.tf"} {
		r.report(position{file: file, line: 1}, NotAdopted.New("The same.", ""))
	}
	if len(r.Findings) != 2 || r.Findings[1].File != "b.tf" {
		t.Errorf("got %v", r.Findings)
	}
}

func findings(r *Result) (text string) {
	for _, f := range r.Findings {
		text += fmt.Sprintf("%s %s:%d %s %s\n", f.Code, filepath.Base(f.File), f.Line, f.Message, f.Hint)
	}
	return text
}

var netModule = "-- net/main.tf --\nvariable \"rules\" {}\n" + nsgBlock(dynamic("var.rules", "name = r.key"))

func TestTargetsInTurn(t *testing.T) {
	dir := write(t, nsgBlock(static(`name = "a"`))+"module \"x\" { source = \"./net\" }\nmodule \"y\" { source = \"./net\" }\n"+netModule)
	r := migrate(t, dir, Options{Targets: []string{"module.x"}})
	wantText(t, findings(r), "module.y.azurerm_network_security_group.g, which is rewritten and imported too")
	wantText(t, read(t, dir, "main.tf"), "security_rule {")
	migrate(t, dir, Options{Targets: []string{"azurerm_network_security_group.g"}})
	wantText(t, read(t, dir, ImportFile), "to = module.x.", "to = module.y.", "to = azurerm_network_security_rule.g_a")

	for _, target := range []string{"module.z", "azurerm_network_security_group.h", "module.x[a b]"} {
		if _, err := Run(t.Context(), dir, Options{Targets: []string{target}}); err == nil || !strings.Contains(err.Error(), target) {
			t.Errorf("target %s: got %v", target, err)
		}
	}
}

func TestModuleSharedByTwoRoots(t *testing.T) {
	const call = "module \"x\" { source = \"../net\" }\n"
	dir := write(t, "-- dev/main.tf --\n"+call+"-- prod/main.tf --\n"+call+netModule)
	wantText(t, findings(migrate(t, filepath.Join(dir, "dev"), Options{})), "shared-module", "Other root modules")
	if r := migrate(t, filepath.Join(dir, "prod"), Options{}); len(r.Files) != 1 {
		t.Errorf("want only the import file to change, got %d files", len(r.Files))
	}
	if dev, prod := read(t, dir, "dev", ImportFile), read(t, dir, "prod", ImportFile); dev != prod {
		t.Errorf("got:\n%s\nwant:\n%s", prod, dev)
	}
}

func TestInstancesAreNamedByTargets(t *testing.T) {
	dir := write(t, "module \"x\" {\nsource = \"./net\"\nfor_each = var.sites\n}\n"+netModule)
	migrate(t, dir, Options{Targets: []string{`module.x["a"]`}})
	migrate(t, dir, Options{Targets: []string{`module.x["$${b}"]`}})
	migrate(t, dir, Options{})
	wantText(t, read(t, dir, ImportFile), `to = module.x["a"].`, `to = module.x["$${b}"].`)
}

func TestInstancesComeFromTheStateAndTheVariables(t *testing.T) {
	const call = "module \"x\" {\nsource = \"./net\"\nfor_each = toset(var.sites)\n}\n"
	inState := Options{State: func() ([]string, error) {
		return []string{`module.x["b"].` + groupAddress, "module.y[0]." + groupAddress}, nil
	}}
	unreadable := Options{State: func() ([]string, error) { return nil, errors.New("no backend") }}
	withDefault := "variable \"sites\" { default = [\"a\"] }\n" + call + netModule

	wantText(t, findings(migrate(t, write(t, call+netModule), inState)), "instances-assumed", `imports: ["b"].`)
	wantText(t, findings(migrate(t, write(t, withDefault), inState)), `imports: ["a"], ["b"].`)
	wantText(t, findings(migrate(t, write(t, withDefault), unreadable)), `imports: ["a"].`, "not read: no backend")
	wantRefusal(t, write(t, call+netModule), unreadable, "not read: no backend")

	unneeded := Options{State: func() ([]string, error) { t.Error("the state was read"); return nil, nil }}
	migrate(t, write(t, "module \"x\" {\nsource = \"./net\"\ncount = 2\n}\n"+netModule), unneeded)
}

func TestACallersValuesLeaveNoFieldOut(t *testing.T) {
	dir := write(t, call(`name = [{ n = "a", one = "1", many = [] }]`)+
		nsgBlock(dynamic("var.name", "name = r.value.n\nsource_port_range = r.value.one\nsource_port_ranges = r.value.many")))
	migrate(t, dir, Options{})
	wantText(t, read(t, dir, "net", "main.tf"), "source_port_ranges = try(")
}

func TestPrioritiesByPositionAreWarnedOf(t *testing.T) {
	for body, want := range map[string]bool{
		dynamic("var.list", "name = r.value\npriority = 100 + r.key"):                                        true,
		dynamic("var.list", "name = r.value\npriority = 100 + index(var.list, r.value)"):                     true,
		dynamic("[for i, n in var.list : { n = n, p = 100 + i }]", "name = r.value.n\npriority = r.value.p"): true,
		dynamic("[for i, n in var.list : { n = i, p = n }]", "name = r.value.n\npriority = r.value.p"):       false,
		dynamic("var.list", "name = r.value\npriority = [100, 200][r.key]"):                                  true,
		dynamic("var.any", "name = r.key\npriority = lookup({ a = 100 }, r.key)"):                            false,
		dynamic(`{ "100" = "a" }`, "name = r.value\npriority = r.key"):                                       false,
		"count = 2\n" + static("name = \"a\"\npriority = 100 + count.index"):                                 false,
	} {
		if got := strings.Contains(findings(migrate(t, write(t, nsgBlock(body)), Options{})), "priority-by-position"); got != want {
			t.Errorf("warned: %t, for:\n%s", got, body)
		}
	}
}

func TestInstancesAreReadFromTheText(t *testing.T) {
	const locals = `locals {
  sites = { a = { net = cidrsubnet(var.net, 8, 1) }, "b" = { on = var.on } }
  cycle = merge(local.cycle, var.on ? local.cycle : {})
}
`
	for forEach, want := range map[string]string{ // empty if they must be named
		`local.sites`:               "a b",
		`var.on ? local.sites : {}`: "a b",
		`merge(local.sites, var.on ? { c = uuid() } : {})`:                          "a b c",
		`{ for k, v in local.sites : k => v if v.on }`:                              "a b",
		`{ for s in ["a", "b"] : "${s}-1" => format("%s", s) }`:                     "a-1 b-1",
		`{ for k, v in local.sites : v.net => v }`:                                  "",
		`{ for k, v in var.sites : k => v }`:                                        "",
		`merge(local.sites, var.more)`:                                              "",
		`{ (var.key) = 1 }`:                                                         "",
		`{ for k, v in [{ n = 1 }, null] : "s${k}" => v.n if v != null && var.on }`: "s0 s1",
		`local.cycle`: "",
	} {
		dir := write(t, locals+"module \"x\" {\nsource = \"./net\"\nfor_each = "+forEach+"\n}\n"+netModule)
		if want == "" {
			wantRefusal(t, dir, Options{}, "are not known")
			continue
		}
		migrate(t, dir, Options{})
		var got []string
		for _, match := range regexp.MustCompile(`to = module.x\["(.*?)"`).FindAllStringSubmatch(read(t, dir, ImportFile), -1) {
			got = append(got, match[1])
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, want %s", forEach, got, want)
		}
	}
}

func BenchmarkThousandGroups(b *testing.B) {
	var text strings.Builder
	for i := range 1000 {
		text.WriteString(strings.Replace(nsgBlock(static(`name = "a"`)+"\n"+dynamic("var.rules", "name = r.key")), `"g"`, fmt.Sprintf(`"g%d"`, i), 1))
	}
	dir := b.TempDir()
	must(b, os.WriteFile(filepath.Join(dir, "main.tf"), []byte(text.String()), 0o644))
	for b.Loop() {
		r, err := Run(b.Context(), dir, Options{})
		must(b, err)
		r.Files.Diff()
	}
}
