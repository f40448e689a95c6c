package tfconfig

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/tooltest"
)

const unknown = "unknown"

func show(v cty.Value) string {
	if v, _ = v.UnmarkDeep(); !v.IsWhollyKnown() {
		return unknown
	}
	text, _ := ctyjson.SimpleJSONValue{Value: v}.MarshalJSON()
	return string(text)
}

func local(c *Config, name string) string { return show(c.Root.Eval(c.Root.Locals[name].Expr)) }

var dataFiles = files{
	"rules.yaml": "- {name: ssh, port: 22, on: yes}\r\n", "rules.csv": "name,port\nssh,22\n", "rules.json": `{"a": [1]}`,
	"rules.tftpl": "%{ for n in names }${upper(n)},%{ endfor }",
	"m/main.tf":   `output "x" { value = file("${path.module}/x.txt") }`, "m/x.txt": "x",
}

// expressions has each function that is ours or differs from cty's, with its result.
var expressions = [][2]string{
	{`yamldecode(file("rules.yaml"))`, `[{"name":"ssh","port":22,"true":true}]`},
	{`csvdecode(file("${path.module}/rules.csv"))`, `[{"name":"ssh","port":"22"}]`},
	{`jsondecode(file("${path.root}/rules.json"))`, `{"a":[1]}`},
	{`templatefile("rules.tftpl", {names = ["a", "b"]})`, `"A,B,"`},
	{`module.m.x`, `"x"`},
	{`keys(module.m)`, `["x"]`},
	{`[module.m.x, length(module.m)][1]`, `1`},
	{`[length("ab"), length({a = 1}), length([1, 2, 3]), length(toset([1, 1]))]`, `[2,1,3,1]`},
	{`[lookup({a = 1}, "a"), lookup({a = 1}, "b", null), lookup(tomap({a = "x"}), "b", 5)]`, `[1,null,"5"]`},
	{`[coalesce("", null, "a"), coalesce(null, 1, "b")]`, `["a","1"]`},
	{`[replace("a.b", ".", "-"), replace("a1", "/[0-9]/", "x"), replace("a/b", "/", "-")]`, `["a-b","ax","a-b"]`},
	{`[index(["a", "b"], "b"), element(["a", "b"], 3)]`, `[1,"b"]`},
	{`[one([]), one(["a"]), one(toset(["b", "b"])), one(compact([null])), one(compact([""]))]`, `[null,"a","b",null,null]`},
	// migrate writes these, to turn an empty list into null.
	{`[for x in [null, [], ["a"], toset(["b"])] : try(length(x), 0) > 0 ? x : null]`, `[null,null,["a"],["b"]]`},
	{`[for x in [null, [], ["a"], toset(["b"])] : try(coalescelist(tolist(x)), null)]`, `[null,null,["a"],["b"]]`},
	{`[for x in [null, "", "a", []] : try(coalesce(x, null), "none")]`, `["none","none","a",[]]`},
	{`distinct(["b", "a", "b", 1])`, `["b","a","1"]`},
	{`[alltrue([]), alltrue([true, false]), anytrue([false, "true"]), anytrue([])]`, `[true,false,true,false]`},
	{`[startswith("ab", "a"), endswith("ab", "a"), strcontains("abc", "b")]`, `[true,false,true]`},
	{`[try({a = 1}.b, 2), try(lower({}.x), "y"), can([][0])]`, `[2,"y",false]`},
	{`[format("%s-%03d", "a", 7), formatlist("%s!", ["a", "b"]), join("-", [1, 2])]`, `["a-007",["a!","b!"],"1-2"]`},
	{`[cidrsubnet("10.0.0.0/16", 8, 2), cidrhost("10.0.0.0/24", -1), cidrsubnets("10.0.0.0/8", 8, 4)]`,
		`["10.0.2.0/24","10.0.0.255",["10.0.0.0/16","10.16.0.0/12"]]`},
	{`[setunion(["b"], ["a"]), setproduct(["a"], [1, 2]), sort([10, 9])]`, `[["a","b"],[["a",1],["a",2]],["10","9"]]`},
	{`[merge([{a = 1}, {b = 2}]...), [{a = 1}, {a = 2}][*].a]`, `[{"a":1,"b":2},[1,2]]`},
	{`{for k, v in {a = 1, b = 1} : v => k... if k != "c"}`, `{"1":["a","b"]}`},
	{`[for k in ["x"] : {k = 1, (k) = 2, "${k}y" = 3, null = 4}]`, `[{"k":1,"null":4,"x":2,"xy":3}]`},
}

func expressionFolder(t *testing.T) string {
	f := files{"main.tf": call("m", "./m")}
	for i, e := range expressions {
		f["main.tf"] += block("locals", fmt.Sprintf("e%d = %s", i, e[0]))
	}
	for name, text := range dataFiles {
		f[name] = text
	}
	return f.write(t)
}

func TestFunctions(t *testing.T) {
	c := mustLoad(t, expressionFolder(t))
	for i, e := range expressions {
		if got := local(c, fmt.Sprint("e", i)); got != e[1] {
			t.Errorf("%s:\n got %s\nwant %s", e[0], got, e[1])
		}
	}
}

func TestOpenTofuGivesTheSameResults(t *testing.T) {
	tofu := tooltest.Installed(t, "bin/tofu")
	dir := expressionFolder(t)
	run := func(input string, args ...string) []byte {
		cmd := exec.CommandContext(t.Context(), tofu, args...)
		cmd.Dir, cmd.Stdin, cmd.Env = dir, strings.NewReader(input), []string{"CHECKPOINT_DISABLE=1", "HOME=" + dir}
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		return out
	}
	var names, want []string
	for i, e := range expressions {
		names, want = append(names, fmt.Sprint("local.e", i)), append(want, e[1])
	}
	run("", "get")
	var got string
	if err := json.Unmarshal(run("jsonencode(["+strings.Join(names, ",")+"])\n", "console"), &got); err != nil {
		t.Fatal(err)
	}
	if want := "[" + strings.Join(want, ",") + "]"; got != want {
		t.Errorf("\n got %s\nwant %s", got, want)
	}
}

// Where Terraform might get a value that we do not, try must not fall back.
func TestWhatWeLackIsUnknown(t *testing.T) {
	for _, expr := range []string{
		`try(fileset(".", "*"), [])`, `try(provider::x::y(), [])`, `try(file("absent"), "")`, `try(file("~/x"), "")`,
		`try(data.a.b.c, [])`, `try(module.m["a"].x, [])`, `try(a_b.c.d, [])`,
		`try(length(data.a.b.c), 0)`, `try(coalescelist(tolist(data.a.b.c)), null)`, `try(coalesce(null, timestamp()), "")`,
		`try(coalescelist([], data.a.b.c), null)`, `try(tolist([data.a.b.c, "a"]), null)`, `try(length(file("absent")), 0)`,
		`try(tolist([{ l = data.a.b.c }, { l = ["a"] }]), [])`, `try(coalesce([{ l = data.a.b.c }, { l = ["a"] }], []), [])`,
		`try(length(coalesce(12, data.a.b.c)), 0)`,
		`can(timestamp())`, `file("m")`, `terraform.workspace`,
	} {
		c := mustLoad(t, files{
			"main.tf": call("m", "./m") + block("locals", "x = "+expr), "m/main.tf": `output "x" { value = 1 }`,
		}.write(t))
		if got := local(c, "x"); got != unknown {
			t.Errorf("%s: got %s", expr, got)
		}
	}
}

func TestDialects(t *testing.T) {
	dir := files{"a.tf": group(static), "a.tofu": group(), "b.tofu.json": `{"locals":{"x":1}}`}.write(t)
	for dialect, want := range map[Dialect][]string{Terraform: {"a.tf"}, OpenTofu: {"a.tofu", "b.tofu.json"}} {
		c, err := Read(t.Context(), dir, dialect)
		if err != nil || !slices.Equal(lists.Map(c.Paths(), filepath.Base), want) {
			t.Errorf("dialect %d: got %v, %v", dialect, c.Paths(), err)
		}
	}
}

func TestVariables(t *testing.T) {
	const list = "type = list(number)\ndefault = [0]"
	for name, c := range map[string]struct {
		declaration string
		files       files
		environ     string
		// want is the value when certain, supplied and defaulted.
		want string
	}{
		"default":            {declaration: list, files: nil, environ: "", want: "unknown unknown [0]"},
		"environment":        {declaration: list, files: nil, environ: "[1]", want: "unknown [1] [1]"},
		"text, with no type": {declaration: "", files: nil, environ: "[1]", want: `unknown "[1]" "[1]"`},
		"of the wrong type":  {declaration: list, files: nil, environ: "{a=1}", want: "unknown unknown unknown"},
		"tfvars wins":        {declaration: list, files: files{"terraform.tfvars": `v = ["2"]`}, environ: "[1]", want: "unknown [2] [2]"},
		"then its JSON":      {declaration: list, files: files{"terraform.tfvars": "v = [2]", "terraform.tfvars.json": `{"v":[3]}`}, environ: "", want: "unknown [3] [3]"},
		"then auto, by name": {declaration: list, files: files{"terraform.tfvars": "v = [2]", "a.auto.tfvars": "v = [4]", "b.auto.tfvars.json": `{"v":[5]}`}, environ: "", want: "unknown [5] [5]"},
		"then --var-file":    {declaration: list, files: files{"z.auto.tfvars": "v = [4]", "named.tfvars": "\ufeffv = [6]\r\n"}, environ: "", want: "unknown [6] [6]"},
		"no other file":      {declaration: list, files: files{"prod.tfvars": "v = [7]"}, environ: "", want: "unknown unknown [0]"},
		"no JSON template":   {declaration: "", files: files{"terraform.tfvars.json": `{"v":"${x}"}`}, environ: "", want: `unknown "${x}" "${x}"`},
		"not nullable":       {declaration: list + "\nnullable = false", files: files{"terraform.tfvars": "v = null"}, environ: "", want: "unknown [0] [0]"},
		"an encrypted file":  {declaration: list, files: files{"terraform.tfvars": "v = [2]", "s.auto.tfvars": "\x00GITCRYPT s3cret"}, environ: "", want: "unknown unknown [0]"},
	} {
		t.Run(name, func(t *testing.T) {
			f := files{"main.tf": block(`variable "v"`, c.declaration)}
			for name, text := range c.files {
				f[name] = text
			}
			dir := f.write(t)
			var named, environ []string
			if f["named.tfvars"] != "" {
				named = []string{filepath.Join(dir, "named.tfvars")}
			}
			if c.environ != "" {
				environ = []string{"TF_VAR_v=" + c.environ, "TF_VAR_V=[9]"}
			}
			variables, err := ReadVariables(dir, named, environ)
			if noted := len(variables.Notes) > 0; err != nil || noted != (f["s.auto.tfvars"] != "") {
				t.Fatalf("%v, notes %q", err, variables.Notes)
			}
			e := mustLoad(t, dir).Evaluate(t.Context(), Run{Variables: variables}, nil)
			got := lists.Map([]*View{e.Certain, e.Supplied, e.Defaulted}, func(v *View) string { return show(v.Variable("v")) })
			if strings.Join(got, " ") != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestAPlansVariablesAreCertain(t *testing.T) {
	var run Run
	if err := json.Unmarshal([]byte(`{"v":{"value":["1"]},"ephemeral":{}}`), &run.Variables); err != nil {
		t.Fatal(err)
	}
	c := mustLoad(t, files{"main.tf": block(`variable "v"`, "type = set(number)") + block(`variable "ephemeral"`)}.write(t))
	view := c.Evaluate(t.Context(), run, nil).Certain
	if v, e := show(view.Variable("v")), show(view.Variable("ephemeral")); v != "[1]" || e != unknown {
		t.Errorf("got %s and %s", v, e)
	}
}

func TestANamedFileOfVariablesMustBeReadable(t *testing.T) {
	dir := files{"cut.tfvars": `v = "s3cret`, "block.tfvars": "v {}"}.write(t)
	for _, name := range []string{"cut.tfvars", "block.tfvars", "absent.tfvars", "."} {
		_, err := ReadVariables(dir, []string{filepath.Join(dir, name)}, nil)
		if err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestInstances(t *testing.T) {
	const name = `name = "${var.n}-${count.index}-${terraform.workspace}"`
	c := mustLoad(t, files{
		"main.tf": call("known", "./m", `for_each = {a = "x", b = "y"}`, "n = each.value") +
			call("open", "./m", "for_each = data.a.b.c", "n = each.key"),
		"m/main.tf": block(`variable "n"`) + rule("count = 2", name),
	}.write(t))
	view := c.Evaluate(t.Context(), Run{Workspace: "w"}, nil).Certain
	var got []string
	for r := range c.Resources() {
		for _, in := range view.Instances(r) {
			got = append(got, fmt.Sprint(strings.Replace(in.Address, RuleType, "R", 1), " ", in.Open, " ", in.Text("name")))
		}
	}
	want := []string{
		`module.known["a"].R.r[0] false x-0-w`, `module.known["a"].R.r[1] false x-1-w`,
		`module.known["b"].R.r[0] false y-0-w`, `module.known["b"].R.r[1] false y-1-w`,
		"module.open.R.r[0] true " + Gap + "-0-w", "module.open.R.r[1] true " + Gap + "-1-w",
	}
	if !slices.Equal(got, want) {
		t.Errorf("\n got %q\nwant %q", got, want)
	}
	for address, want := range map[string]string{
		`module.open["k"].R.r[1]`: "k-1-w", `module.known["b"].R.r[0]`: "y-0-w",
		`module.known["c"].R.r[0]`: "", `module.known["a"].R.r[2]`: "", `module.known.R.r[0]`: "",
	} {
		in, found := view.Instance(strings.Replace(address, "R", RuleType, 1))
		if found != (want != "") || found && in.Text("name") != want {
			t.Errorf("%s: found is %v, want %q", address, found, want)
		}
	}
}

func TestDependsOn(t *testing.T) {
	c := mustLoad(t, files{
		"main.tf": group() + block(`resource "a_b" "c"`) + call("gone", "x/y/z") +
			call("m", "./m", "count = length(a_b.c.id)", "v = module.gone.x", "depends_on = ["+GroupType+".g]"),
		"m/main.tf": block("locals", "l = data.d_e.f.id") + rule("name = var.v", block("lifecycle", "x = local.l")),
	}.write(t))
	want := []string{"a_b.c", GroupType + ".g", "module.gone", "module.m.data.d_e.f"}
	if got := c.Resource("module.m." + RuleType + ".r").DependsOn(); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestConcernsGroups(t *testing.T) {
	azapi := func(kind, armType string) string { return block(`resource "`+kind+`" "x"`, "type = "+armType) }
	for text, want := range map[string]bool{
		block(`resource "azurerm_storage_account" "x"`) + block("import", "to = azurerm_storage_account.x"): false,
		block(`data "` + GroupType + `" "x"`):                                 false,
		azapi(AzAPIActionType, `"Microsoft.Storage/storageAccounts@1"`):       false,
		azapi(AzAPIActionType, `"Microsoft.Network/networkSecurityGroups@1"`): true,
		azapi(AzAPIType, `"Microsoft.Resources/deployments@1"`):               true,
		azapi(AzAPIType, "var.type"):                                          true,
		block(`resource "azurerm_resource_group_template_deployment" "x"`):    true,
		block("import", "to = "+RuleType+".x"):                                true,
		call("m", "not/installed/azurerm"):                                    true,
	} {
		if got := mustLoad(t, files{"main.tf": text}.write(t)).ConcernsGroups(); got != want {
			t.Errorf("got %v for\n%s", got, text)
		}
	}
}

func TestCancellation(t *testing.T) {
	dir := files{"main.tf": block("locals", "x = [1]")}.write(t)
	ctx, cancel := context.WithCancel(t.Context())
	c, err := Read(ctx, dir, OpenTofu)
	cancel()
	if err != nil || local(c, "x") != unknown {
		t.Errorf("%v, or evaluation went on", err)
	}
	if _, err := Read(ctx, dir, OpenTofu); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
