package rewrite

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const surroundings = `
variable "secret" { sensitive = true }
resource "random_id" "x" {}
resource "azurerm_subnet" "s" {
  for_each = var.subnets
  name     = each.key
}
`

// downloaded starts the file of a module "m" that init has installed.
const downloaded = `
-- .terraform/modules/modules.json --
{"Modules": [{"Key": "m", "Dir": ".terraform/modules/m"}]}
-- .terraform/modules/m/g.tf --
`

func TestRefusals(t *testing.T) {
	a := static(`name = "a"`)
	for name, tc := range map[string]struct{ files, want string }{
		"ignore_changes":     {files: nsgBlock(a + "\nlifecycle { ignore_changes = [security_rule] }"), want: "main.tf:1 azurerm_network_security_group.g cannot be rewritten: its inline rules are under ignore_changes"},
		"ignore_changes all": {files: nsgBlock(a + "\nlifecycle { ignore_changes = all }"), want: "under ignore_changes"},
		"enabled":            {files: nsgBlock(a + "\nlifecycle { enabled = var.on }"), want: "main.tf:8"},
		"JSON":               {files: "-- g.tf.json --\n" + `{"resource": {"azurerm_network_security_group": {"g": {"security_rule": []}}}}`, want: "g.tf.json:1"},
		"an override":        {files: nsgBlock(a) + "-- override.tf --\n" + nsgBlock(static(`name = "b"`)), want: "override.tf:1"},
		"a .tofu twin":       {files: nsgBlock(a) + "-- main.tofu --\n" + nsgBlock(a), want: "main.tofu:1"},
		"azapi": {
			files: "resource \"azapi_resource\" \"g\" {\ntype = \"Microsoft.Network/networkSecurityGroups@1\"\nbody = { properties = { securityRules = [] } }\n}\n",
			want:  "it is an azapi resource",
		},
		"a registry module": {
			files: "\nmodule \"m\" { source = \"a/b/c\" }" + downloaded + nsgBlock(a),
			want:  "main.tf:2 module.m.azurerm_network_security_group.g cannot be rewritten: it is in module.m, which `terraform init` downloads",
		},
		"open instances":                {files: "module \"x\" {\nsource = \"./net\"\ncount = var.n\n}\n" + netModule, want: "--target 'module.x[0]'"},
		"a sensitive collection":        {files: nsgBlock(dynamic("var.secret", "name = r.key")) + surroundings, want: "main.tf:5 azurerm_network_security_group.g cannot be rewritten: the names or the number of its rules come from var.secret"},
		"sensitive through calls":       {files: "module \"x\" {\nsource = \"./net\"\nrules = local.a\n}\nlocals { a = merge({}, var.secret) }" + surroundings + netModule, want: "var.secret, which is sensitive"},
		"a sensitive name":              {files: nsgBlock(static(`name = "a-${sensitive("b")}"`)), want: "a call of sensitive()"},
		"a late name":                   {files: nsgBlock(dynamic(`[{ n = random_id.x.hex }]`, "name = r.value.n")) + surroundings, want: "random_id.x.hex, which a new workspace"},
		"a late filter":                 {files: nsgBlock(dynamic(`[for s in azurerm_subnet.s : s if s.id != ""]`, "name = r.value.name")) + surroundings, want: "azurerm_subnet.s.id"},
		"try around a late value":       {files: nsgBlock(dynamic(`try([{ n = "a", id = random_id.x.hex }], [])`, "name = r.value.n")) + surroundings, want: "try() and toset() are unknown as a whole"},
		"a late value that may be null": {files: nsgBlock(dynamic(`random_id.x.hex != null ? [1] : []`, `name = "a"`)) + surroundings, want: "random_id.x.hex"},
		"a secret beside null":          {files: nsgBlock(dynamic(`[var.secret] != null ? [1] : []`, `name = "a"`)) + surroundings, want: "var.secret"},
		"coalesce around a secret":      {files: nsgBlock(dynamic(`coalesce([{ n = "a", from = var.secret }], [])`, "name = r.value.n")) + surroundings, want: "var.secret"},
		"the whole iterator":            {files: nsgBlock(dynamic("var.a", `name = lookup(r, "key")`)), want: "uses r as a whole"},
		"each would be captured":        {files: nsgBlock(dynamic("var.a", "name = r.key\nsource_port_ranges = [for each in var.b : r.value]")), want: "a variable named each"},
		"equal blocks":                  {files: nsgBlock(a + "\n" + a), want: `main.tf:8 azurerm_network_security_group.g cannot be rewritten: its rule "a" is also declared at main.tf:5`},
		"equal elements":                {files: nsgBlock(dynamic(`["a", "A"]`, "name = r.value")), want: `"A" is declared twice`},
		"inline and standalone": {
			files: nsgBlock(a) + "resource \"azurerm_network_security_rule\" \"r\" {\nfor_each = toset([\"a\"])\nname = each.key\nnetwork_security_group_name = azurerm_network_security_group.g.name\n}\n",
			want:  "also declared by azurerm_network_security_rule.r",
		},
		"a heredoc name": {files: nsgBlock(dynamic("var.a", "name = <<E\na\nE")), want: "has a heredoc"},
		"a heredoc port": {files: nsgBlock(static("name = \"a\"\nsource_port_range = var.a ? \"\" : <<E\n1\nE")), want: "has a heredoc"},
		"no name":        {files: nsgBlock(static("priority = 1")), want: "a rule has no name"},
		"no content":     {files: nsgBlock("dynamic \"security_rule\" {\nfor_each = var.a\n}"), want: "its dynamic block is not valid"},
	} {
		t.Run(name, func(t *testing.T) { wantRefusal(t, write(t, tc.files), Options{}, tc.want) })
	}
}

func wantRefusal(t *testing.T, dir string, opts Options, want string) {
	t.Helper()
	r := run(t, dir, opts)
	wantText(t, strings.ReplaceAll(findings(r), dir+string(filepath.Separator), ""), "cannot-rewrite", want)
	if len(r.Files) > 0 || len(r.Findings) == 0 || !r.Findings[0].Refuses || r.Findings[0].Hint == "" {
		t.Errorf("want a refusal with steps and no edit, got %d files and %+v", len(r.Files), r.Findings)
	}
}

func TestARefusalBlamesTheCallThatCausesIt(t *testing.T) {
	const fine = "module \"fine\" {\nsource = \"./net\"\nrules = [{ name = \"a\" }]\n}\n"
	module := "-- net/main.tf --\nvariable \"rules\" {}\n" + nsgBlock(dynamic("var.rules", "name = r.value.name"))
	for arguments, want := range map[string]string{
		"rules = [\n{ name = \"a\" },\n{ name = \"A\" }]": `main.tf:9 module.guilty.` + groupAddress + ` cannot be rewritten: its rule "A" is also declared at main.tf:8`,
		`rules = [for n in ["a", "a"] : { name = n }]`:    `main.tf:7 module.guilty.` + groupAddress + ` cannot be rewritten: its rule "a" is declared twice`,
		"rules = var.secret":                              "main.tf:7 module.guilty.",
		"rules = [{ name = random_id.x.hex }]":            "main.tf:7 module.guilty.",
		"count = var.n":                                   "main.tf:5 module.guilty.",
	} {
		wantRefusal(t, write(t, fine+"module \"guilty\" {\nsource = \"./net\"\n"+arguments+"\n}\n"+surroundings+module), Options{}, want)
	}
}

// Each edit is the one that the refusal's hint asks for.
func TestFollowingAHintLiftsTheRefusal(t *testing.T) {
	a := static(`name = "a"`)
	for _, tc := range []struct{ hint, files, old, new string }{
		{hint: "wrap the value in nonsensitive()", files: nsgBlock(dynamic("var.secret", "name = r.key")) + surroundings, old: "var.secret", new: "nonsensitive(var.secret)"},
		{hint: "lookup() and optional() are not", files: nsgBlock(dynamic(`try(local.a.rules, [])`, "name = r.value.n")) + surroundings +
			`locals { a = { rules = [{ n = "a", id = random_id.x.hex }] } }`, old: `try(local.a.rules, [])`, new: `lookup(local.a, "rules", [])`},
		{hint: "Take security_rule out of ignore_changes", files: nsgBlock(a + "\nlifecycle { ignore_changes = [security_rule] }"), old: "[security_rule]", new: "[]"},
		{hint: "Use count in its place", files: nsgBlock(a + "\nlifecycle { enabled = var.on }"), old: "lifecycle { enabled = var.on }", new: "count = var.on ? 1 : 0"},
		{hint: "point its source at the copy", files: `module "m" { source = "a/b/c" }` + downloaded + nsgBlock(a) + "-- copy/g.tf --\n" + nsgBlock(a), old: "a/b/c", new: "./copy"},
		{hint: "Refer to its key and its value", files: nsgBlock(dynamic("var.a", `name = lookup(r, "key")`)), old: `lookup(r, "key")`, new: "r.key"},
		{hint: "Write it as a quoted string", files: nsgBlock(dynamic("var.a", "name = <<E\na\nE")), old: "<<E\na\nE", new: `"a"`},
		{hint: "Delete one of the two", files: nsgBlock(a + "\n" + a), old: a, new: ""},
	} {
		wantRefusal(t, write(t, tc.files), Options{}, tc.hint)
		if r := migrate(t, write(t, strings.Replace(tc.files, tc.old, tc.new, 1)), Options{}); len(r.Groups) != 1 {
			t.Errorf("after %q: got %d groups", tc.hint, len(r.Groups))
		}
	}
}

func TestRefusesUTF16(t *testing.T) {
	dir := t.TempDir()
	text, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(nsgBlock(static(`name = "a"`)))
	must(t, err)
	put(t, filepath.Join(dir, "main.tf"), text)
	wantRefusal(t, dir, Options{}, "not in UTF-8")
}

func TestRefusesAFileInTwoModules(t *testing.T) {
	dir := write(t, "module \"x\" { source = \"./net\" }\n"+netModule)
	must(t, os.Symlink(filepath.Join("net", "main.tf"), filepath.Join(dir, "net.tf")))
	wantRefusal(t, dir, Options{}, "linked into another module")
}

// Only the keys of a for_each must be known and in the open.
func TestLateAndSecretValuesAreFine(t *testing.T) {
	for _, body := range []string{
		dynamic(`concat([{ n = "a", from = var.secret }], [{ n = "b", from = random_id.x.hex }])`, "name = r.value.n\ndescription = r.value.from"),
		dynamic(`{ for k, v in { a = { id = random_id.x.hex, on = true } } : k => v if v.on }`, "name = r.key"),
		dynamic(`flatten([for s in azurerm_subnet.s : [{ n = s.name, id = s.id }]])`, "name = r.value.n"),
		dynamic("nonsensitive(var.secret)", "name = r.key"),
		dynamic(`[{ n = "a", id = random_id.x.hex }] != null ? local.late : []`, "name = r.value.n"),
		dynamic(`lookup({}, "rules", slice(coalescelist(local.late, []), 0, 1))`, `name = lookup(r.value, "n", null)`),
		dynamic(`[{ n = var.secret }]`, "name = nonsensitive(r.value.n)"),
		dynamic("local.cycle", "name = r.value.n"),
		static("name = random_id.x.hex"),
		static(`name = "a"`) + "\nlifecycle { ignore_changes = [tags] }",
	} {
		dir := write(t, nsgBlock(body)+surroundings+"locals { cycle = local.cycle.x }\nlocals { late = [{ n = \"a\", id = random_id.x.hex }] }\n-- override.tf --\n"+nsgBlock("tags = {}"))
		if strings.Contains(body, "from = var.secret") {
			wantRefusal(t, dir, Options{}, "run this again with --allow-sensitive")
		}
		if r := migrate(t, dir, Options{AllowSensitive: true}); len(r.Groups) != 1 {
			t.Errorf("not rewritten:\n%s", body)
		} else if warned := strings.Contains(findings(r), "sensitive-field"); warned != strings.Contains(body, "from = var.secret") {
			t.Errorf("warned of a sensitive field: %t, for:\n%s", warned, body)
		}
	}
}

func TestAGroupWithNoRuleToMoveIsNotRefused(t *testing.T) {
	installed := downloaded + "variable \"rules\" { default = [] }\n" + nsgBlock(dynamic("var.rules", "name = r.value"))
	for _, arguments := range []string{"", "count = 0\nrules = var.rules"} {
		dir := write(t, nsgBlock(static(`name = "a"`))+"module \"m\" {\nsource = \"a/b/c\"\n"+arguments+"\n}"+installed)
		if r := migrate(t, dir, Options{}); len(r.Groups) != 1 || len(r.Findings) > 0 {
			t.Errorf("with %q: want only the root's group, got %+v and %s", arguments, r.Groups, findings(r))
		}
	}
}

func TestAModuleThatIsNotInstalledIsNamed(t *testing.T) {
	wantText(t, findings(migrate(t, write(t, `module "m" { source = "a/b/c" }`), Options{})), "module-not-seen main.tf:1", "terraform init")
}

func TestModulesThatAreNotInstalledGiveOneWarning(t *testing.T) {
	r := migrate(t, write(t, "module \"a\" { source = \"a/b/c\" }\nmodule \"b\" { source = \"a/b/d\" }\n"), Options{})
	if wantText(t, findings(r), "2 modules, such as module.a,"); len(r.Findings) != 1 {
		t.Errorf("got %d findings", len(r.Findings))
	}
}
