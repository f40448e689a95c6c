package tfconfig

import "testing"

func TestTheBasenameOfAnNSGsIDIsItsNameWithoutAState(t *testing.T) {
	const keyed = GroupType + ".keyed"
	for expr, want := range map[string]string{
		"basename(" + GroupType + ".one.id)":    "web",
		"basename(" + keyed + `["a"].id)`:       "web-a",
		"basename(" + keyed + "[local.key].id)": "web-a",
		"basename(" + GroupType + ".one.tags)":  Gap,
		`basename("/a/b/c")`:                    "c",
	} {
		c := mustLoad(t, files{"main.tf": block(`resource "`+GroupType+`" "one"`, `name = "web"`) + block("locals", `key = "a"`) +
			block(`resource "`+GroupType+`" "keyed"`, `for_each = toset(["a"])`, `name = "web-${each.key}"`) + rule("name = "+expr),
		}.write(t))
		view := c.Evaluate(t.Context(), Run{}, nil).Certain
		if got := view.Instances(c.Resource(RuleType + ".r"))[0].Text("name"); got != want {
			t.Errorf("%s: got %q, want %q", expr, got, want)
		}
	}
}
