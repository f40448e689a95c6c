package tfconfig

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/text/encoding/unicode"
)

type files map[string]string

func (f files) write(t testing.TB) string {
	t.Helper()
	t.Setenv("TF_DATA_DIR", "")
	dir := t.TempDir()
	for name, text := range f {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func mustLoad(t testing.TB, dir string) *Config {
	t.Helper()
	c, err := Read(t.Context(), dir, OpenTofu)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func block(header string, lines ...string) string {
	return header + " {\n" + strings.Join(lines, "\n") + "\n}\n"
}

func group(lines ...string) string { return block(`resource "`+GroupType+`" "g"`, lines...) }
func rule(lines ...string) string  { return block(`resource "`+RuleType+`" "r"`, lines...) }
func dynamic(over string) string {
	return block(`dynamic "security_rule"`, "for_each = "+over, "content {}")
}
func ignore(what string) string { return block("lifecycle", "ignore_changes = "+what) }
func call(name, source string, lines ...string) string {
	return block(`module "`+name+`"`, append(lines, `source = "`+source+`"`)...)
}
func jsonGroup(body string) string { return `{"resource":{"` + GroupType + `":{"g":` + body + `}}}` }

const static = "security_rule {}"

func resourceAddresses(c *Config) (addresses []string) {
	for r := range c.Resources() {
		addresses = append(addresses, r.Address())
	}
	return addresses
}

func TestInline(t *testing.T) {
	root := func(text string) files { return files{"main.tf": text} }
	child := func(variable, over string, arguments ...string) files {
		return files{
			"main.tf":   call("m", "./m", arguments...) + block(`variable "outer"`, "default = []"),
			"m/main.tf": block(`variable "v"`, variable) + group(dynamic(over)),
		}
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(group(static))
	some, none := Inline{Dynamic: 1}, Inline{EmptyDynamic: 1}
	for name, c := range map[string]struct {
		files files
		want  Inline
	}{
		"none":             {files: root(group()), want: Inline{}},
		"comment":          {files: root(group("# " + static)), want: Inline{}},
		"static":           {files: root(group(static, static)), want: Inline{Static: 2}},
		"empty attribute":  {files: root(group("security_rule = []")), want: Inline{Attribute: true}},
		"null":             {files: root(group("security_rule = null")), want: Inline{}},
		"perhaps null":     {files: root(group("security_rule = var.on ? [] : null")), want: Inline{Attribute: true}},
		"dynamic":          {files: root(group(dynamic("[1]"))), want: some},
		"other dynamic":    {files: root(group(block(`dynamic "timeouts"`, "for_each = [1]"))), want: Inline{}},
		"over nothing":     {files: root(group(dynamic("{}"))), want: none},
		"empty locals":     {files: root(block("locals", "a = toset(local.b)", "b = [for x in [1] : x if x > 1]") + group(dynamic("local.a"))), want: none},
		"locals in a loop": {files: root(block("locals", "a = local.b", "b = local.a") + group(dynamic("local.a"))), want: some},
		"root default":     {files: root(block(`variable "v"`, "default = []") + group(dynamic("var.v"))), want: some},
		"by workspace":     {files: root(group(dynamic(`terraform.workspace == "prod" ? [1] : []`))), want: some},
		"unknown function": {files: root(group(dynamic(`fileset(".", "*.none")`))), want: some},
		"module default":   {files: child("default = []", "var.v"), want: none},
		"module argument":  {files: child("default = []", "var.v", "v = [1]"), want: some},
		"passed down":      {files: child("default = []", "var.v", "v = var.outer"), want: some},
		"not nullable":     {files: child("default = [1]\nnullable = false", "var.v == null ? [] : var.v", "v = null"), want: some},
		"optional default": {files: child("type = object({a = optional(list(number), [1])})", "var.v.a == null ? [] : var.v.a", "v = {a = null}"), want: some},
		"ignored":          {files: root(group(static, ignore("[tags, security_rule]"))), want: Inline{Static: 1, Ignored: true}},
		"ignored, all":     {files: root(group(static, ignore("all"))), want: Inline{Static: 1, Ignored: true}},
		"ignored, quoted":  {files: root(group(static, ignore(`["security_rule"]`))), want: Inline{Static: 1, Ignored: true}},
		"ignored, star":    {files: root(group(static, ignore(`["*"]`))), want: Inline{Static: 1, Ignored: true}},
		"a part ignored":   {files: root(group(static, ignore("[security_rule[0].name, tags]"))), want: Inline{Static: 1}},
		"BOM and CRLF":     {files: root("\ufeff" + strings.ReplaceAll(group(static), "\n", "\r\n")), want: Inline{Static: 1}},
		"UTF-16":           {files: root(utf16), want: Inline{Static: 1}},
		"JSON":             {files: files{"a.tf.json": jsonGroup(`{"security_rule":[{"name":"${var.x}"}]}`)}, want: Inline{Attribute: true}},
		"JSON null":        {files: files{"a.tf.json": jsonGroup(`{"security_rule":null}`)}, want: Inline{}},
		"JSON dynamic": {
			files: files{"a.tf.json": jsonGroup(`{"dynamic":{"security_rule":{"for_each":"${var.x}"}},"lifecycle":{"ignore_changes":["security_rule"]}}`)},
			want:  Inline{Dynamic: 1, Ignored: true},
		},
		"JSON ignores a part of the body by its key": {
			files: files{"a.tf.json": `{"resource":{"azapi_resource":{"g":{"type":"Microsoft.Network/networkSecurityGroups@1",` +
				`"lifecycle":{"ignore_changes":["body[\"properties\"]"]}}}}}`},
			want: Inline{Ignored: true},
		},
		"tofu twin":          {files: files{"a.tf": group(), "a.tofu": group(static)}, want: Inline{Static: 1}},
		"tofu JSON twin":     {files: files{"a.tf.json": jsonGroup(`{"security_rule":[]}`), "a.tofu.json": jsonGroup(`{}`)}, want: Inline{}},
		"skipped files":      {files: files{"a.tf": group(), ".a.tf": "{", "a.tf~": "{", "#a.tf#": "{", "a.tf.bak": "{", "a.json": "{", "d.tf/x": ""}, want: Inline{}},
		"override adds":      {files: files{"z.tf": group(), "override.tf": group(static)}, want: Inline{Static: 1}},
		"override replaces":  {files: files{"z.tf": group(static), "a_override.tf": group(dynamic("[]"))}, want: none},
		"override of others": {files: files{"z.tf": group(static, ignore("[security_rule]")), "override.tf": group("lifecycle {}")}, want: Inline{Static: 1, Ignored: true}},
		"override enforces":  {files: files{"z.tf": group(static, ignore("[security_rule]")), "override.tf": group(ignore("[tags]"))}, want: Inline{Static: 1}},
		"override of local":  {files: files{"z.tf": block("locals", "a = []") + group(dynamic("local.a")), "override.tf": block("locals", "a = [1]")}, want: some},
		"azapi": {
			files: root(block(`resource "azapi_resource" "g"`, "body = { properties = { securityRules = var.x } }", ignore("[body.properties]"))),
			want:  Inline{Attribute: true, Ignored: true},
		},
	} {
		t.Run(name, func(t *testing.T) {
			resources := slices.Collect(mustLoad(t, c.files.write(t)).Resources())
			if len(resources) != 1 {
				t.Fatalf("got %d resources", len(resources))
			}
			if got := resources[0].Inline(); got != c.want {
				t.Errorf("got %+v, want %+v", got, c.want)
			}
		})
	}
}

func TestModuleTree(t *testing.T) {
	dir := files{
		"main.tf": call("a", "./m") + call("b", "./m") + call("far", "x/y/azurerm") + call("absent", "x/z/azurerm") +
			call("gone", "./gone") + block(`data "`+GroupType+`" "g"`),
		"m/main.tf":                     "\n\n" + group(),
		"data/modules/modules.json":     `{"Modules":[{"Key":"","Dir":"."},{"Key":"far","Dir":"data/modules/far"}]}`,
		"data/modules/far/main.tf":      call("in", "./sub"),
		"data/modules/far/sub/rules.tf": rule(),
	}.write(t)
	t.Setenv("TF_DATA_DIR", "data")
	c := mustLoad(t, dir)

	want := []string{"module.a." + GroupType + ".g", "module.b." + GroupType + ".g", "module.far.module.in." + RuleType + ".r"}
	if got := resourceAddresses(c); !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
	if len(c.Missing) != 2 || c.Missing[0].Name != "absent" || c.Missing[1].Name != "gone" {
		t.Errorf("missing: %+v", c.Missing)
	}
	a, b := c.Resource(`module.a["x.\"]"].`+GroupType+".g[0]"), c.Resource(want[1])
	if file, line := a.Position(); file != filepath.Join(dir, "m", "main.tf") || line != 3 {
		t.Errorf("at %s:%d", file, line)
	}
	if a.Parts[0].Syntax == nil || a.Parts[0].Syntax != b.Parts[0].Syntax {
		t.Error("a module used twice does not share its syntax")
	}
	if a.Module.Installed || !c.Resource(want[2]).Module.Installed {
		t.Error("only the downloaded modules are installed ones")
	}
}

func TestReadPlan(t *testing.T) {
	c, err := ReadPlan(t.Context(), fstest.MapFS{
		"tfconfig/modules.json": {Data: []byte(`[{"Key":"","Dir":"."},{"Key":"a","Dir":"m"},{"Key":"a.b","Dir":"m/n"}]`)},
		"tfconfig/m-/main.tf":   {Data: []byte(call("a", "./m"))},
		"tfconfig/m-a/main.tf":  {Data: []byte(call("b", "./n"))},
		"tfconfig/m-a.b/nsg.tf": {Data: []byte(group())},
	}, OpenTofu)
	if err != nil {
		t.Fatal(err)
	}
	if file, _ := c.Resource("module.a.module.b." + GroupType + ".g").Position(); file != filepath.Join("m", "n", "nsg.tf") {
		t.Errorf("in %s", file)
	}
}

func TestBrokenConfigurations(t *testing.T) {
	for want, f := range map[string]files{
		"main.tf:2: ":                  {"main.tf": "locals {\n a = \"s3cret\n}"},
		"a.tf.json:1: ":                {"a.tf.json": `{"a": s3cret}`},
		"leads back to it":             {"main.tf": call("a", "./m"), "m/main.tf": call("b", "../")},
		"is already declared at":       {"a.tf": group(), "a copy.tf": group(static)},
		`local "a" is already`:         {"a.tf": "locals { a = 1 }", "b.tf": "locals { a = 2 }"},
		"to override":                  {"override.tf": group()},
		"modules.json cannot be read":  {".terraform/modules/modules.json": "s3cret"},
		filepath.Join("m", "x.tf:1: "): {"main.tf": call("a", "./m"), "m/x.tf": `resource "x" {}`},
	} {
		if _, err := Read(t.Context(), f.write(t), OpenTofu); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestCallsThatMultiplyAreRefused(t *testing.T) {
	f := files{"m20/main.tf": group()}
	for i := range 20 {
		next := fmt.Sprintf("../m%d", i+1)
		f[fmt.Sprintf("m%d/main.tf", i)] = call("a", next) + call("b", next)
	}
	if _, err := Read(t.Context(), filepath.Join(f.write(t), "m0"), OpenTofu); err == nil || !strings.Contains(err.Error(), "module calls") {
		t.Errorf("got %v", err)
	}
}

func TestSettings(t *testing.T) {
	c := mustLoad(t, files{
		"main.tf":     block("terraform", `backend "azurerm" {}`, "encryption {}"),
		"override.tf": block("terraform", "cloud {}"),
	}.write(t))
	if c.Backend.Type != "cloud" || !c.Encrypted {
		t.Errorf("backend %q, encrypted %v", c.Backend.Type, c.Encrypted)
	}
}

func TestDisabled(t *testing.T) {
	for _, c := range []struct {
		onCall, onRule string
		want           bool
	}{
		{onCall: "", onRule: "", want: false},
		{onCall: "", onRule: "count = 0", want: true},
		{onCall: "", onRule: "count = length([])", want: true},
		{onCall: "", onRule: "count = 1", want: false},
		{onCall: "", onRule: "for_each = toset([])", want: true},
		{onCall: "", onRule: "count = var.on ? 1 : 0", want: true},
		{onCall: "on = var.outer", onRule: "count = var.on ? 1 : 0", want: false},
		{onCall: "count = 0", onRule: "", want: true},
		{onCall: "for_each = var.outer", onRule: "", want: false},
	} {
		config := mustLoad(t, files{
			"main.tf":   call("m", "./m", c.onCall),
			"m/main.tf": block(`variable "on"`, "default = false") + rule(c.onRule),
		}.write(t))
		if got := config.Resource("module.m." + RuleType + ".r").Disabled(); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestGroups(t *testing.T) {
	const outer, inner = GroupType + ".g", "module.net." + GroupType + ".g"
	for expr, want := range map[string]string{
		outer + "[each.key].name":     outer,
		"local.name":                  outer,
		"module.net.name":             inner,
		"module.net.location":         "",
		"data." + outer + ".name":     "",
		`"literal"`:                   "",
		"local.loop":                  "",
		"[for g in local.all : g][0]": outer,
	} {
		c := mustLoad(t, files{
			"main.tf": group() + call("net", "./net") + call("rules", "./rules", "groups = "+expr) +
				block("locals", "name = "+outer+".name", "all = "+outer, "loop = local.loop"),
			"net/main.tf":   group() + block(`output "name"`, "value = "+outer+".name") + block(`output "location"`, `value = "x"`),
			"rules/main.tf": rule("for_each = var.groups", "network_security_group_name = each.value"),
		}.write(t))
		var got string
		for _, g := range c.Resource("module.rules." + RuleType + ".r").Groups() {
			got += g.Address()
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", expr, got, want)
		}
	}
}

func TestKindOfAzAPI(t *testing.T) {
	for armType, want := range map[string]Kind{
		`"Microsoft.Network/networkSecurityGroups@2024-05-01"`:             KindGroup,
		`"microsoft.network/networkSecurityGroups/securityRules@${var.v}"`: KindRule,
		`"Microsoft.Network/virtualNetworks@2024-05-01"`:                   KindOther,
		"var.type": KindOther,
	} {
		c := mustLoad(t, files{"main.tf": block(`resource "azapi_resource" "x"`, "type = "+armType)}.write(t))
		if got := c.Resource("azapi_resource.x").Kind(); got != want {
			t.Errorf("%s: got %v, want %v", armType, got, want)
		}
	}
}

// FuzzRead asks every question of whatever loads.
func FuzzRead(f *testing.F) {
	f.Add(block("locals", "a = concat([], local.b)", "b = {}") + group(dynamic("local.a"), ignore(`["x", y[0]]`)) + rule("count = var.v"))
	f.Add(block(`variable "v"`, "type = map(object({a = optional(string, 1)}))", "default = {}") + group("security_rule = var.v"))
	f.Add(block(`resource "azapi_resource" "g"`, `type = "a${var.x}"`, "body = { properties = null }", "parent_id = module.a[0].b"))
	f.Add(jsonGroup(`{"dynamic":{"security_rule":{"for_each":"${local.x}"}},"lifecycle":{"ignore_changes":"all"}}`))
	f.Add(block("import", "for_each = sensitive([1])", "to = a.b[each.key]") + rule("for_each = {a = 1}", `name = "${each.key}${x.y}"`))
	f.Add(group("for_each = toset([sensitive(\"a\")])", dynamic("yamldecode(\"[a, b]\")")) + rule("name = "+GroupType+".g[\"a\"].name"))
	f.Add(`{"import":[{"to":"a.b[\"c\"]","id":"${local.x}"}],"locals":{"x":[1,{"${1}":null}]}}`)
	f.Fuzz(func(t *testing.T, text string) {
		for _, name := range []string{"main.tf", "main.tf.json"} {
			c, err := ReadPlan(t.Context(), fstest.MapFS{
				"tfconfig/modules.json": {Data: []byte(`[{"Key":"","Dir":"."},{"Key":"m","Dir":"m"}]`)},
				"tfconfig/m-/main.tf":   {Data: []byte(call("m", "./m"))},
				"tfconfig/m-m/" + name:  {Data: []byte(text)},
			}, OpenTofu)
			if err != nil {
				continue
			}
			view := c.Evaluate(t.Context(), Run{Workspace: "w"}, nil).Defaulted
			for _, i := range c.Imports {
				view.ImportInstances(i)
				i.Groups()
			}
			for r := range c.Resources() {
				for _, in := range view.Instances(r) {
					view.Instance(in.Address)
					in.InlineRules()
					in.Text("name")
				}
				r.DependsOn()
				r.MayWriteRules()
				r.Inline()
				r.Disabled()
				r.Groups()
				if _, line := r.Position(); line < 1 {
					t.Errorf("%s is on line %d", r.Address(), line)
				}
			}
		}
	})
}
