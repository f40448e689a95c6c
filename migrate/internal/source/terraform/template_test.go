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
		"no group":          {resources(`{"type":"Microsoft.Web/sites","name":"[guid()]"}`), "", ""},
		"a bare group":      {resources(group("{}")), "", ""},
		"inline":            {resources(group(`{"securityRules":[{"name":"a"},{"name":"[guid()]"}]}`)), "", "rg/g/a rg/g/?"},
		"a child":           {resources(`{"type":"GROUP","name":"g","resources":[{"type":"securityRules","name":"a"}]}`), "", "rg/g/a"},
		"symbolic names":    {`{"resources":{"x":{"type":"RULE","name":"g/a"},"y":{"type":"RULE","name":"g/b","existing":true}}}`, "", "rg/g/a"},
		"a loop of rules":   {resources(group(`{"copy":[{"name":"securityRules"}]}`)), "", "rg/g/?"},
		"a default":         {named("[format('{0}/{1}', variables('v'), 'it''s')]"), "", "rg/d/it's"},
		"a parameter":       {named("[concat(toLower(parameters('P')), '/r', 1)]"), `{"p":{"value":"x"}}`, "rg/x/r1"},
		"a secure one":      {named("[concat(parameters('p'), '/a')]"), `{"p":{"reference":{}}}`, "rg/?/a"},
		"unknown ones":      {named("[concat(parameters('p'), '/a')]"), tfconfig.Gap, "rg/?/a"},
		"a member":          {named("[concat('g/', parameters('o').l[0])]"), "", "rg/g/e"},
		"a loop's index":    {named("[concat('g/a', copyIndex())]"), "", "rg/g/?"},
		"a cycle":           {named("[variables('loop')]"), "", "rg/?/?"},
		"nonsense":          {named("[concat('g/a' 'b']"), "", "rg/?/?"},
		"a Bicep module":    {resources(deployment(`"resourceGroup":"other",` + module)), `{"p":{"value":"outer"}}`, "other/g/outer"},
		"a linked template": {resources(deployment(`"properties":{"templateLink":{}}`)), "", "rg/?/?"},
		"not JSON":          {"{", "", "rg/?/?"},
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
