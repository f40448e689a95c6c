package tfconfig

import "testing"

func TestOutputsOfRepeatedModules(t *testing.T) {
	naming := block(`variable "region"`) + block(`variable "other"`, `default = ""`) +
		block(`output "name"`, `value = "nsg-${var.region}"`) + block(`output "echo"`, `value = var.other`)
	const byKey = "for_each = toset([\"east\", \"west\"])\nregion = each.key"
	for _, test := range []struct{ name, arguments, expr, want string }{
		{name: "literal key", arguments: byKey, expr: `module.m["west"].name`, want: "nsg-west"},
		{name: "computed key", arguments: byKey, expr: `module.m[lower("EAST")].name`, want: "nsg-east"},
		{name: "loop", arguments: byKey, expr: `join(",", [for m in module.m : m.name])`, want: "nsg-east,nsg-west"},
		{name: "two outputs", arguments: byKey, expr: `"${module.m.east.name}.${module.m.west.echo}"`, want: "nsg-east."},
		{name: "splat", arguments: "count = 2\nregion = count.index", expr: `join(",", module.m[*].name)`, want: "nsg-0,nsg-1"},
		{name: "no instance", arguments: "count = 0\nregion = 1", expr: `try(module.m[0].name, "none")`, want: "none"},
		{name: "whole module", arguments: `region = "x"`, expr: `lookup(module.m, "name")`, want: "nsg-x"},
		{name: "output fed back", arguments: byKey + "\nother = local.x", expr: `module.m["east"].name`, want: "nsg-east"},
		{name: "unknown keys", arguments: "for_each = var.keys\nregion = each.key", expr: `try(module.m["east"].name, "none")`},
		{name: "own count", arguments: "count = length(module.m)\nregion = 1", expr: `module.m[0].name`},
	} {
		root := block(`variable "keys"`) + block(`module "m"`, `source = "./m"`, test.arguments) + block("locals", "x = "+test.expr)
		config := mustLoad(t, files{"main.tf": root, "m/main.tf": naming}.write(t))
		if got, _ := config.Root.String(config.Root.Locals["x"]); got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}
