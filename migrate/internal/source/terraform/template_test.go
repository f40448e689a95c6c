package terraform

import (
	"cmp"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// written gives the rules that a template names, as "resource group/group/rule".
func written(template, parameters string) string {
	template = strings.NewReplacer("GROUP", "Microsoft.Network/networkSecurityGroups", "RULE", "Microsoft.Network/networkSecurityGroups/securityRules").Replace(template)
	v := &tree{value: map[string]any{"resource_group_name": "rg", "template_content": template, "parameters_content": parameters}}
	return strings.Join(lists.Map(providerDeployment(v).Writes, func(w Write) string {
		return cmp.Or(w.Group.ResourceGroup, "?") + "/" + cmp.Or(w.Group.Name, "?") + "/" + cmp.Or(w.Name, "?")
	}), " ")
}

func resources(all ...string) string { return `{"resources":` + "[" + strings.Join(all, ",") + "]}" }

var templates = func() map[string]struct{ template, parameters, want string } {
	named := func(name string) string {
		return `{"parameters":{"p":{"defaultValue":"d"},"o":{"defaultValue":{"l":["e"]}}},` +
			`"variables":{"v":"[parameters('p')]","loop":"[variables('loop')]"},` +
			`"resources":[{"type":"RULE","name":"` + name + `"}]}`
	}
	group := func(properties string) string { return `{"type":"GROUP","name":"g","properties":` + properties + "}" }
	deployment := func(more string) string { return `{"type":"Microsoft.Resources/deployments",` + more + "}" }
	module := `"properties":{"expressionEvaluationOptions":{"scope":"inner"},` +
		`"parameters":{"rules":{"value":[{"name":"[parameters('p')]"}]},"p":{"value":"inner"}},"template":` +
		resources(group(`{"securityRules":"[parameters('rules')]"}`)) + "}"
	return map[string]struct{ template, parameters, want string }{
		"no group":          {template: resources(`{"type":"Microsoft.Web/sites","name":"[guid()]"}`), want: ""},
		"a bare group":      {template: resources(group("{}")), want: ""},
		"inline":            {template: resources(group(`{"securityRules":[{"name":"a"},{"name":"[guid()]"}]}`)), want: "rg/g/a rg/g/?"},
		"a child":           {template: resources(`{"type":"GROUP","name":"g","resources":[{"type":"securityRules","name":"a"}]}`), want: "rg/g/a"},
		"symbolic names":    {template: `{"resources":{"x":{"type":"RULE","name":"g/a"},"y":{"type":"RULE","name":"g/b","existing":true}}}`, want: "rg/g/a"},
		"a loop of rules":   {template: resources(group(`{"copy":[{"name":"securityRules"}]}`)), want: "rg/g/?"},
		"a default":         {template: named("[format('{0}/{1}', variables('v'), 'it''s')]"), want: "rg/d/it's"},
		"a parameter":       {template: named("[concat(toLower(parameters('P')), '/r', 1)]"), parameters: `{"p":{"value":"x"}}`, want: "rg/x/r1"},
		"a secure one":      {template: named("[concat(parameters('p'), '/a')]"), parameters: `{"p":{"reference":{}}}`, want: "rg/?/a"},
		"unknown ones":      {template: named("[concat(parameters('p'), '/a')]"), parameters: tfconfig.Gap, want: "rg/?/a"},
		"a member":          {template: named("[concat('g/', parameters('o').l[0])]"), want: "rg/g/e"},
		"a loop's index":    {template: named("[concat('g/a', copyIndex())]"), want: "rg/g/?"},
		"a cycle":           {template: named("[variables('loop')]"), want: "rg/?/?"},
		"nonsense":          {template: named("[concat('g/a' 'b']"), want: "rg/?/?"},
		"a Bicep module":    {template: resources(deployment(`"resourceGroup":"other",` + module)), parameters: `{"p":{"value":"outer"}}`, want: "other/g/outer"},
		"a linked template": {template: resources(deployment(`"properties":{"templateLink":{}}`)), want: "rg/?/?"},
		"not JSON":          {template: "{", want: "rg/?/?"},
	}
}()

func TestTemplates(t *testing.T) {
	for name, c := range templates {
		if got := written(c.template, c.parameters); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func FuzzTemplate(f *testing.F) {
	for _, c := range templates {
		f.Add(c.template, c.parameters)
	}
	f.Fuzz(func(t *testing.T, template, parameters string) {
		if got := written(template, parameters); strings.Contains(got, tfconfig.Gap) {
			t.Errorf("a gap passes for a name: %q", got)
		}
	})
}
