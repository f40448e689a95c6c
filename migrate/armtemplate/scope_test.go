package armtemplate

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

func TestText(t *testing.T) {
	var template any
	err := json.Unmarshal([]byte(`{
		"parameters": {"n": {"defaultValue": "web"}, "none": {}, "computed": {"defaultValue": "[resourceGroup().name]"}},
		"variables": {"list": ["a", "[parameters('N')]"], "loop": "[variables('loop')]"}}`), &template)
	if err != nil {
		t.Fatal(err)
	}
	const unknown = "?"
	for _, c := range []struct{ text, deployed, exported string }{
		{text: "[prod] web", deployed: "[prod] web", exported: "[prod] web"},
		{text: "[[kept]", deployed: "[kept]", exported: "[kept]"},
		{text: "[ Concat( 'it''s, (', parameters('n') ,')' ) ]", deployed: "it's, (web)", exported: "it's, (web)"},
		{text: "[concat('[a]', 1)]", deployed: "[a]1", exported: "[a]1"},
		{text: "[concat('a-', parameters('none'))]", deployed: "a-?", exported: "a-?"},
		{text: "[format('{0}/{1}', variables('list')[1], 'ssh')]", deployed: "web/ssh", exported: unknown},
		{text: "[toLower('A')]", deployed: "A", exported: unknown},
		{text: "[resourceId('Microsoft.Network/x', 'a')]", deployed: "/providers/Microsoft.Network/x/a", exported: "/rg/providers/Microsoft.Network/x/a"},
		{text: "[resourceId('other', 'Microsoft.Network/x', 'a')]", deployed: "/resourceGroups/other/providers/Microsoft.Network/x/a", exported: unknown},
		{text: "[]", deployed: unknown, exported: unknown},
		{text: "[parameters('computed')]", deployed: unknown, exported: unknown},
		{text: "[parameters('n').x]", deployed: unknown, exported: unknown},
		{text: "[variables('loop')]", deployed: unknown, exported: unknown},
		{text: "[concat()]", deployed: unknown, exported: unknown},
		{text: "[concat('a']", deployed: unknown, exported: unknown},
		{text: "[" + strings.Repeat("concat(", 101) + "'a'" + strings.Repeat(")", 101) + "]", deployed: unknown, exported: unknown},
	} {
		for scope, want := range map[*Scope]string{NewScope(template, nil): c.deployed, NewExportScope(template, "/rg"): c.exported} {
			if got := strings.ReplaceAll(scope.Text(c.text), Unknown, unknown); got != want {
				t.Errorf("%.60s exported from %q gives %q, want %q", c.text, scope.exportedFrom, got, want)
			}
		}
	}
}
