package tfrun

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

func change(kind, actions, before, after, unknown string) string {
	return fmt.Sprintf(`{"address":"%s.x","mode":"managed","type":%[1]q,"name":"x","change":{"actions":["%s"],"before":%s,"after":%s,"after_unknown":%s}}`,
		kind, actions, before, after, unknown)
}

// plan takes the expressions of the group's block, and the changes.
func plan(expressions string, changes ...string) string {
	return `{"format_version":"1.2","resource_changes":` + list(changes...) + `,"configuration":{"root_module":{"resources":[` +
		`{"mode":"managed","type":"` + groupType + `","name":"x","expressions":` + expressions + `}]}}}`
}

func TestPlanFixtures(t *testing.T) {
	for name, want := range map[string]string{
		"upgrade":         demo + "unknown standalone=6",
		"mixed-wipe":      demo + "enforced inline=1 standalone=6",
		"empty-list":      demo + "enforced standalone=6",
		"phantom":         demo + "enforced inline=5",
		"import":          demo + "unknown standalone=8",
		"import-case":     demo + "unknown standalone=8",
		"swap":            demo + "none standalone=2",
		"rename-conflict": demo + "none standalone=2 dropped(a)",
		"rename-gap":      demo + "none standalone=2 dropped(a)",
		"rename-safe":     demo + "none standalone=2 dropped(a)",
		"already-exists":  demo + "unknown standalone=6",
		"aws-duplicate":   "",
		"aws-disjoint":    "",
	} {
		t.Run(name, func(t *testing.T) { expect(t, filepath.Join(testdata, "plans", name, "plan.json"), Options{}, want) })
	}
}

func TestWhatAPlanProves(t *testing.T) {
	const (
		computed = `{"security_rule":{"references":["var.rules"]}}`
		constant = `{"security_rule":{"constant_value":[{"name":"a"}]}}`
		newGroup = `{"name":"g","resource_group_name":"rg"}`
	)
	a, ab := groupValues("g", "a"), groupValues("g", "a", "b")
	same := func(values string) string { return change(groupType, "no-op", values, values, "{}") }
	ownsB := change(ruleType, "no-op", ruleValues("g", "b"), ruleValues("g", "b"), "{}")
	newRule := func(group, unknown string) string {
		return change(ruleType, "create", "null", "{"+group+ruleBody("n")+"}", unknown)
	}
	const inG = `"resource_group_name":"RG","network_security_group_name":"G",`
	declaring := func(plan, more string) string {
		return strings.Replace(plan, `"resources":[`, `"resources":[{"mode":"managed","type":"`+ruleType+`","name":"y"`+more+`},`, 1)
	}
	for name, c := range map[string]struct{ text, want string }{
		"no-op":                  {text: plan("{}", same(ab)), want: "g: unknown mirrored=2"},
		"null":                   {text: plan(`{"security_rule":{"constant_value":null}}`, same(ab)), want: "g: unknown mirrored=2"},
		"perhaps ignored":        {text: plan(computed, same(ab)), want: "g: enforced mirrored=2"},
		"constant and in step":   {text: plan(constant, same(a)), want: "g: enforced inline=1"},
		"constant and more":      {text: plan(constant, same(ab)), want: "g: enforced mirrored=2"},
		"standalone stays":       {text: plan("{}", same(ab), ownsB), want: "g: none standalone=1"},
		"stays beside inline":    {text: plan(constant, same(ab), ownsB), want: "g: ignored standalone=1"},
		"standalone made inline": {text: plan("{}", same(ab), change(ruleType, "forget", ruleValues("g", "b"), "null", "{}")), want: "g: unknown released(b)"},
		"tags change":            {text: plan("{}", change(groupType, "update", ab, ab, "{}")), want: "g: unknown mirrored=2"},
		"drops a rule":           {text: plan("{}", change(groupType, "update", ab, a, "{}")), want: "g: enforced inline=1"},
		"inline value unknown":   {text: plan("{}", change(groupType, "update", a, ab, `{"security_rule":[{},{"source_address_prefixes":[false,true]}]}`)), want: "g: enforced inline=1 inline(b)"},
		"inline rules unknown":   {text: plan("{}", change(groupType, "update", ab, newGroup, `{"security_rule":true}`)), want: "g: enforced mirrored=2 inline(? GROUP.x)"},
		"new group":              {text: plan("{}", change(groupType, "create", "null", newGroup, `{"security_rule":true}`), newRule(inG, "{}")), want: "g: unknown standalone=1"},
		"replaced group":         {text: plan("{}", change(groupType, `delete","create`, ab, newGroup, `{"security_rule":true}`)), want: "g: unknown mirrored=2"},
		"renamed group":          {text: plan("{}", change(groupType, `delete","create`, ab, groupValues("h", "a"), "{}")), want: "g: unknown dropped(a) dropped(b); h: enforced inline=1"},
		"destroyed":              {text: plan("{}", change(groupType, "delete", ab, "null", "{}"), change(ruleType, "delete", ruleValues("g", "b"), "null", "{}")), want: "g: unknown dropped(b)"},
		"value unknown":          {text: plan("{}", same(a), newRule(inG, `{"source_address_prefix":true}`)), want: "g: unknown mirrored=1 standalone(n)"},
		"name unknown":           {text: plan("{}", same(a), strings.Replace(newRule(inG, `{"name":true}`), `"name":"n",`, "", 1)), want: "g: unknown mirrored=1 standalone(? RULE.x)"},
		"group unknown":          {text: plan("{}", same(a), newRule("", `{"network_security_group_name":true}`)), want: "g: unknown mirrored=1; */*: unapplied(n)"},
		"for another group":      {text: plan("{}", same(a), newRule(`"network_security_group_name":"h",`, `{"resource_group_name":true}`)), want: "g: unknown mirrored=1; */h: unapplied(n)"},
		"not targeted":           {text: declaring(plan("{}", same(a)), ""), want: "g: unknown mirrored=1; */*: unapplied(? RULE.y)"},
		"count of zero":          {text: declaring(plan("{}", same(a)), `,"count_expression":{}`), want: "g: unknown mirrored=1"},
		"incomplete":             {text: `{"complete":false,` + declaring(plan("{}", same(a)), `,"count_expression":{}`)[1:], want: "g: unknown mirrored=1; */*: unapplied(? RULE.y)"},
		"azapi value unknown": {
			text: plan("{}", same(a), change("azapi_resource", "create", "null",
				`{"type":"Microsoft.Network/networkSecurityGroups/securityRules@1","name":"n","parent_id":"`+groupID("g")+`"}`, `{"body":true}`)),
			want: "g: unknown mirrored=1 standalone(n)",
		},
	} {
		t.Run(name, func(t *testing.T) { expect(t, "-", stdin(c.text), c.want) })
	}
}

func TestTargetedPlanKeepsThePriorState(t *testing.T) {
	text := strings.Replace(fixture(t, "plans/swap/plan.json"), `"resource_changes"`, `"left_out"`, 1)
	expect(t, "-", stdin(text), demo+"unknown standalone=2")
}

func mustReadPlan(t *testing.T, text string) *terraform.Plan {
	t.Helper()
	p, err := ReadPlan(t.Context(), "-", stdin(text))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestReadPlan(t *testing.T) {
	p := mustReadPlan(t, fixture(t, "plans/import-case/plan.json"))
	c := p.Rules[0]
	got := []any{
		c.Address, c.Action, c.ReplacePaths, c.Importing, c.After.Unknown(), c.Before.Sensitive,
		c.Before.Spelling.Nulls, c.After.Spelling.Nulls, c.Before.Spelling.SourcePrefixes, c.After.Spelling.SourcePrefixes,
		p.GroupsOf(c.Address), len(p.Prior),
	}
	want := []any{
		ruleType + `.port["bootstrapper"]`, terraform.DeleteThenCreate, []string{"name"}, true, nsg.Fields(0), nsg.Fields(0),
		0, 7, []string{}, []string(nil), []string{groupType + ".main"}, 9,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}

	p = mustReadPlan(t, fixture(t, "plans/aws-duplicate/plan.json"))
	aws := p.AWSRules[1]
	if aws.Action != terraform.CreateThenDelete || len(aws.Before.CIDRBlocks) != 2 || len(aws.After.CIDRBlocks) != 3 || aws.After.Unknown.Has("cidr_blocks") ||
		!slices.Equal(p.Declaration(aws.Address).References["security_group_id"], []string{"aws_security_group.api"}) {
		t.Errorf("got %+v, after %+v", aws, aws.After)
	}

	if _, err := ReadPlan(t.Context(), "-", stdin(state())); err == nil || !strings.Contains(err.Error(), "a state, not a plan") {
		t.Errorf("a state: %v", err)
	}
}

func TestMarks(t *testing.T) {
	values := groupValues("g", "a", "b")
	g := mustReadPlan(t, plan("{}", change(groupType, "update", values, values,
		`{"security_rule":[{"source_port_ranges":[]},{"priority":true}]},"after_sensitive":{"security_rule":true}`))).Groups[0].After
	if !g.Rules[0].IsWhole() || g.Rules[1].IsWhole() || g.RulesUnknown || !g.Rules[0].Sensitive.Has(nsg.FieldSource) {
		t.Errorf("got %+v", g)
	}
}

func TestWritersInStatesAndPlans(t *testing.T) {
	template := resources(`{"type":"` + armRuleType + `","name":"g/a"}`)
	inGroup := nsg.ID{Subscription: "s", ResourceGroup: "rg"}.String()
	for _, c := range []struct{ kind, values, want string }{
		{kind: "azurerm_resource_group_template_deployment", values: fmt.Sprintf(`{"id":%q,"template_content":%q}`, inGroup, template), want: "rg/g: template(a)"},
		{kind: "azurerm_template_deployment", values: fmt.Sprintf(`{"resource_group_name":"rg","template_body":%q}`, template), want: "rg/g: template(a)"},
		{kind: "azurerm_subscription_template_deployment", values: `{"template_content":"{\"resources\":[]}"}`, want: ""},
		{kind: "azapi_resource", values: `{"type":"Microsoft.Resources/deployments@1","body":{"properties":{"template":` + template + "}}}", want: "*/g: template(a)"},
		{kind: "azapi_resource_action", values: fmt.Sprintf(`{"type":"%s@1","method":"PUT","resource_id":"%s/securityRules/a"}`, armRuleType, groupID("g")), want: "rg/g: action(a)"},
	} {
		expect(t, "-", stdin(state(resource("", c.kind, "x", c.values))), c.want)
		expect(t, "-", stdin(plan("{}", change(c.kind, "create", "null", c.values, "{}"))), c.want)
	}
}

func resources(all ...string) string { return `{"resources":` + list(all...) + "}" }
