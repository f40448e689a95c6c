package tfconfig

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func TestTraceFollowsOnePartOfAValue(t *testing.T) {
	surroundings := block(`variable "secret"`, "sensitive = true") + block(`resource "random_id" "x"`) + call("m", "./m", "in = var.secret", "set = [var.secret]") +
		block(`resource "terraform_data" "counted"`, "count = 1", "input = var.secret", "triggers_replace = 1") +
		block(`resource "terraform_data" "keyed"`, "for_each = {}", "input = var.secret", "triggers_replace = 1") +
		block(`data "azurerm_key_vault_secret" "s"`, "count = 1") +
		block("locals", `rules = [{ name = "a", from = var.secret, id = random_id.x.hex }]`)
	secret := Provenance{Sensitive: "var.secret", RootVariables: []string{"secret"}}
	for _, tc := range []struct {
		expr string
		want Provenance
	}{
		{expr: "local.rules[0].name"},
		{expr: "local.rules[0].from", want: secret},
		{expr: "local.rules[0].id", want: Provenance{AfterApply: "random_id.x.hex"}},
		{expr: "length(local.rules)"},
		{expr: "{ for r in local.rules : r.name => r... }.a[0].from", want: secret},
		{expr: "{ for r in local.rules : r.name => r... }.a[0].name"},
		{expr: "[for i, r in local.rules : i][0]", want: Provenance{ByPosition: true}},
		{expr: "{ for i, r in local.rules : i => r.name }"},
		{expr: "flatten(local.rules)[0].name"},
		{expr: "flatten([[[[[local.rules]]]]])[0].name"},
		{expr: "flatten([[[[[local.rules]]]]])[0].from", want: secret},
		{expr: "flatten([for a in [1] : [for b in [2] : [for r in local.rules : r]]])[0].name"},
		{expr: "flatten([for a in [1] : [for b in [2] : [for r in local.rules : r]]])[0].from", want: secret},
		{expr: "flatten([flatten([[local.rules]])])[0].from", want: secret},
		{expr: "flatten(values({ a = [[local.rules]] }))[0].name"},
		{expr: "flatten(values({ a = [[local.rules]] }))[0].from", want: secret},
		{expr: "flatten(values({ for r in local.rules : r.name => [[r]]... }))[0].name"},
		{expr: "flatten(values({ for r in local.rules : r.name => [[r]]... }))[0].from", want: secret},
		{expr: "flatten(concat([[local.rules]]...))[0].from", want: secret},
		{expr: "flatten([[module.m]])[0].constant"},
		{expr: "flatten([[module.m]])[0].out", want: secret},
		{expr: "length(flatten([[local.rules]]))"},
		{expr: "length(local.rules[*].id)"},
		{expr: "local.rules[*].id[0]", want: Provenance{AfterApply: "random_id.x.hex"}},
		{expr: "local.rules[*].name"},
		{expr: "local.rules[0][*].from", want: secret},
		{expr: "local.rules[0][*].name"},
		{expr: `local.rules["0"].from`, want: secret},
		{expr: `element(local.rules, "0").from`, want: secret},
		{expr: "merge(local.rules[0], [{}]...).from", want: secret},
		{expr: "merge(local.rules[0], [{}]...).name"},
		{expr: "values([{ a = { f = var.secret } }]...)[0].f", want: secret},
		{expr: "one([[{ f = var.secret }]]...).f", want: secret},
		{expr: "module.m[*].constant"},
		{expr: "one(terraform_data.counted[*].input)", want: secret},
		{expr: "one(terraform_data.counted).input", want: secret},
		{expr: "one(terraform_data.counted[*].triggers_replace)"},
		{expr: "values(terraform_data.keyed)[*].input", want: secret},
		{expr: "jsonencode(terraform_data.keyed)", want: Provenance{Sensitive: "var.secret", AfterApply: "terraform_data.keyed", RootVariables: []string{"secret"}}},
		{expr: "one(data.azurerm_key_vault_secret.s[*].value)", want: Provenance{Sensitive: "data.azurerm_key_vault_secret.s"}},
		{expr: "one(data.azurerm_key_vault_secret.s).value", want: Provenance{Sensitive: "data.azurerm_key_vault_secret.s"}},
		{expr: "one(data.azurerm_key_vault_secret.s[*].name)"},
		{expr: `length(flatten([["a"], [for r in local.rules : "${r.id}/32"]]))`},
		{expr: "flatten([for r in terraform_data.keyed : [r]])[0].triggers_replace"},
		{expr: "module.m.members", want: secret},
		{expr: `keys(zipmap(["a"], local.rules))`},
		{expr: `keys(zipmap([var.secret], ["a"]))`, want: secret},
		{expr: "module.m.constant"},
		{expr: "[for output in module.m : output]", want: secret},
	} {
		config := mustLoad(t, files{
			"main.tf": surroundings + rule("name = "+tc.expr),
			"m/main.tf": block(`variable "in"`) + block(`output "out"`, "value = var.in") + block(`output "constant"`, "value = 1") +
				block(`variable "set"`, "type = set(string)") + block(`output "members"`, "value = length(var.set)"),
		}.write(t))
		r := config.Resource(RuleType + ".r")
		got := r.Trace(nil, r.Expr("name"))
		if diff := cmp.Diff(tc.want, got, cmpopts.IgnoreUnexported(got), cmpopts.IgnoreFields(got, "Definitions")); diff != "" {
			t.Errorf("%s (-want +got):\n%s", tc.expr, diff)
		}
	}
}
