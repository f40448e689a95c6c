package tfconfig

import (
	"slices"
	"testing"
)

func TestReferencesLeadThroughLocalsAndModules(t *testing.T) {
	const nsg = GroupType + ".g"
	surroundings := block(`variable "open"`) + block(`data "http" "x"`) + block(`resource "`+GroupType+`" "g"`) +
		block("locals", "known = 1", "open = var.open", "a = local.b", "b = local.a", "made = uuid()", "nsg = "+nsg+".id") +
		call("m", "./m", "in = local.nsg")
	for _, tc := range []struct {
		arguments, unknown string
		dependsOn          []string
	}{
		{arguments: "name = local.known"},
		{arguments: "name = local.a"},
		{arguments: `name = "${local.known}${local.open}${local.made}"`, unknown: "var.open"},
		{arguments: "name = local.made", unknown: "uuid()"},
		{arguments: "name = data.http.x.body", unknown: "data.http.x", dependsOn: []string{"data.http.x"}},
		{arguments: "name = each.key\nfor_each = local.open", unknown: "var.open"},
		{arguments: "name = local.nsg", unknown: nsg, dependsOn: []string{nsg}},
		{arguments: "name = module.m.out", unknown: "module.m", dependsOn: []string{nsg}},
		{arguments: "name = module.m.constant"},
		{arguments: "name = 1\ndepends_on = [module.m, data.http.x]", dependsOn: []string{"data.http.x", "module.m"}},
	} {
		config := mustLoad(t, files{
			"main.tf":   surroundings + rule(tc.arguments),
			"m/main.tf": block(`variable "in"`) + block(`output "out"`, "value = var.in") + block(`output "constant"`, "value = 1"),
		}.write(t))
		r := config.Resource(RuleType + ".r")
		var unknown string
		if found := config.Evaluate(t.Context(), Run{}, nil).Certain.Instances(r)[0].FirstUnknown("name"); found != nil {
			unknown = found.Text
		}
		if unknown != tc.unknown || !slices.Equal(r.DependsOn(), tc.dependsOn) {
			t.Errorf("%s: %q is unknown and it depends on %v, want %q and %v", tc.arguments, unknown, r.DependsOn(), tc.unknown, tc.dependsOn)
		}
	}
}
