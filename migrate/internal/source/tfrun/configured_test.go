package tfrun

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/claims"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

const (
	armGroupType = "Microsoft.Network/networkSecurityGroups"
	armRuleType  = armGroupType + "/securityRules"
	armValues    = `"properties":{"priority":100,"direction":"Inbound","access":"Allow","protocol":"Tcp","sourceAddressPrefix":"*",` +
		`"sourcePortRange":"*","destinationAddressPrefix":"*","destinationPortRange":"443"}`
)

func nested(header string, lines ...string) string {
	return header + " {\n" + strings.Join(lines, "\n") + "\n}\n"
}

// hclRule has the values of ruleBody.
func hclRule(name, source string) string {
	return "name = " + name + "\nsource_address_prefix = " + source + `
		priority = 100
		direction = "Inbound"
		access = "Allow"
		protocol = "Tcp"
		source_port_range = "*"
		destination_address_prefix = "*"
		destination_port_range = 443`
}

func static(name string) string { return nested("security_rule", hclRule(name, `"*"`)) }

func dynamic(over string) string {
	return nested(`dynamic "security_rule"`, "for_each = "+over, nested("content", hclRule("security_rule.value", `"*"`)))
}

func armBody(names ...string) string {
	rules := texts(names, func(name string) string { return fmt.Sprintf(`{"name":%q,%s}`, name, armValues) })
	return `{"properties":{"securityRules":` + list(rules...) + `}}`
}

// claimsOf reads a folder with these files and a state of these resources.
func claimsOf(t testing.TB, f files, resources ...string) (*claims.Source, error) {
	all := files{stateName: state(resources...)}
	maps.Copy(all, f)
	return Read(t.Context(), all.write(t), Options{})
}

func expectClaims(t *testing.T, want string, f files, resources ...string) *claims.Source {
	t.Helper()
	s, err := claimsOf(t, f, resources...)
	if got := summary(s, err); got != want {
		t.Fatalf("\n got %s\nwant %s", got, want)
	}
	return s
}

func TestInlineRulesAgainstTheMirror(t *testing.T) {
	const (
		exact    = "g: enforced hcl inline=1"
		mirrored = "g: enforced hcl mirrored=2"
	)
	variable := nested(`variable "v"`, `default = ["a"]`)
	attribute := func(rules string) string { return "security_rule = " + rules }
	for name, c := range map[string]struct {
		body string
		more files
		want string
	}{
		"static":             {body: static(`"a"`), want: exact},
		"not applied yet":    {body: static(`"a"`) + static(`"new"`), want: "g: enforced hcl inline=2"},
		"a local":            {body: dynamic("local.l"), more: files{"l.tf": `locals { l = ["a"] }`}, want: exact},
		"a file":             {body: dynamic(`yamldecode(file("${path.module}/r.yaml"))`), more: files{"r.yaml": "- a\n"}, want: exact},
		"the workspace":      {body: dynamic(`terraform.workspace == "default" ? ["a"] : []`), want: exact},
		"its own iterator":   {body: nested(`dynamic "security_rule"`, `for_each = {a = 1}`, "iterator = r", nested("content", hclRule("r.key", `"*"`))), want: exact},
		"an attribute":       {body: attribute("[{\n" + hclRule(`"a"`, `"*"`) + "\n}]"), want: exact},
		"an empty attribute": {body: attribute("[]"), want: "g: enforced hcl"},
		"over nothing":       {body: dynamic("[]"), want: "g: none hcl"},
		"supplied":           {body: dynamic("var.v"), more: files{"terraform.tfvars": `v = ["a"]`}, want: "g: enforced hcl variables inline=1"},
		"supplied as none":   {body: dynamic("var.v"), more: files{"terraform.tfvars": `v = []`}, want: "g: none hcl variables"},
		"supplied as null":   {body: attribute("var.v"), more: files{"terraform.tfvars": `v = null`}, want: "g: none hcl variables"},
		"supplied, unused":   {body: static(`"a"`), more: files{"terraform.tfvars": `v = []`}, want: exact},
		"a default":          {body: dynamic("var.v"), want: "g: enforced hcl variables mirrored=1"},
		"a default's guess":  {body: dynamic(`concat(var.v, ["new"])`), want: mirrored + " unapplied(new)"},
		"a data source":      {body: dynamic("data.a.b.c"), want: mirrored},
		"one unknown name":   {body: static(`"a"`) + static("data.a.b.c"), want: "g: enforced hcl inline=1 mirrored=1"},
		"perhaps one more":   {body: static(`"a"`) + dynamic("data.a.b.c"), want: "g: enforced hcl inline=1 mirrored=1"},
		"ignored":            {body: static(`"new"`) + nested("lifecycle", "ignore_changes = [security_rule]"), want: "g: ignored hcl"},
		"another group's":    {body: `name = var.v[0]` + "\n" + dynamic("var.v"), more: files{"terraform.tfvars": `v = ["a"]`}, want: mirrored},
		"overridden":         {body: static(`"x"`), more: files{"override.tf": block(groupType, "g", static(`"a"`))}, want: exact},
	} {
		t.Run(name, func(t *testing.T) {
			f := files{"main.tf": variable + block(groupType, "g", c.body)}
			maps.Copy(f, c.more)
			expectClaims(t, c.want, f, resource("", groupType, "g", groupValues("g", "a", "stray")))
		})
	}
}

func TestInlineRulesOfEachInstance(t *testing.T) {
	instance := func(key, group string) string {
		return resource(`module.m["`+key+`"]`, groupType, "g", groupValues(group, "a", "b", "c"))
	}
	expectClaims(t, "gone: enforced hcl mirrored=3; x: enforced hcl inline=1; y: enforced hcl inline=2", files{
		"main.tf":   nested(`module "m"`, `source = "./m"`, `for_each = {x = ["a"], y = ["a", "b"]}`, "names = each.value"),
		"m/main.tf": nested(`variable "names"`) + block(groupType, "g", dynamic("var.names")),
	}, instance("x", "x"), instance("y", "y"), instance("z", "gone"))
}

func TestTheMirrorFillsInOnlyUnknownValues(t *testing.T) {
	drifted := strings.NewReplacer(`"443"`, `"22"`, `"source_address_prefix":"*"`, `"source_address_prefixes":["10.0.0.1"]`)
	for source, want := range map[string]string{
		`"10.0.0.2"`:           "10.0.0.2 443 false []",
		"var.supplied":         "10.0.0.3 443 false []",
		"var.secret":           "10.0.0.4 443 false [source]",
		`sensitive("1.2.3.4")`: "1.2.3.4 443 false [source]",
		"var.defaulted":        "10.0.0.1 443 true []",
		"a_b.c.ip":             "10.0.0.1 443 true []",
	} {
		s := expectClaims(t, "g: enforced hcl inline=1", files{
			"main.tf": block(groupType, "g", "", nested("security_rule", hclRule(`"a"`, source))) + nested(`variable "supplied"`) +
				nested(`variable "secret"`, "sensitive = true") + nested(`variable "defaulted"`, `default = "10.0.0.5"`),
			"terraform.tfvars": "supplied = \"10.0.0.3\"\nsecret = \"10.0.0.4\"",
		}, resource("", groupType, "g", drifted.Replace(groupValues("g", "a"))))
		c := s.Groups[0].Claims[0]
		if got := fmt.Sprint(c.Source, c.DestinationPorts, c.FromState != 0, c.Sensitive.Names()); got != want {
			t.Errorf("%s: got %s, want %s", source, got, want)
		}
		if filepath.Base(c.Origin.File) != "main.tf" || c.Origin.Line != 3 || s.Groups[0].Resource.Line != 1 {
			t.Errorf("the rule is at %v, and its group at %v", c.Origin, s.Groups[0].Resource)
		}
	}
}

func TestSensitiveAttributesOfAState(t *testing.T) {
	marked := func(resource string, steps ...string) string {
		path := texts(steps, func(step string) string {
			if n, err := strconv.Atoi(step); err == nil {
				return fmt.Sprintf(`{"type":"index","value":{"value":%d,"type":"number"}}`, n)
			}
			return fmt.Sprintf(`{"type":"get_attr","value":%q}`, step)
		})
		return strings.Replace(resource, `"attributes"`, `"sensitive_attributes":[`+list(path...)+`],"attributes"`, 1)
	}
	rule, group := resource("", ruleType, "r", ruleValues("g", "a")), resource("", groupType, "g", groupValues("g", "a"))
	azapi := resource("", "azapi_resource", "g", fmt.Sprintf(`{"type":"%s@1","id":%q,"body":%s}`, armGroupType, groupID("g"), armBody("a")))
	for want, text := range map[string]string{
		"":         rule,
		"source":   marked(rule, "source_address_prefixes", "0"),
		"priority": marked(azapi, "body", "properties", "securityRules", "0", "properties", "priority"),
		"access description destination destinationPorts direction name priority protocol source sourcePorts": marked(group, "security_rule"),
	} {
		s, err := Read(t.Context(), "-", stdin(state(text)))
		if err != nil || s.Groups[0].Claims[0].Sensitive != nsg.FieldsNamed(strings.Fields(want)...) {
			t.Errorf("got %v and %+v, want %q", err, s, want)
		}
	}
}

func TestAzAPIBodies(t *testing.T) {
	hcl := func(kind string, lines ...string) files {
		return files{"main.tf": block(kind, "g", append(lines, `type = "`+armGroupType+`@1"`)...)}
	}
	applied := func(kind, more string) string {
		return resource("", kind, "g", fmt.Sprintf(`{"type":"%s@1","id":%q,"body":%s%s}`, armGroupType, groupID("g"), armBody("a", "stray"), more))
	}
	const own, patch, merges = tfconfig.AzAPIType, tfconfig.AzAPIUpdateType, `["properties.securityRules"]`
	body := "body = " + armBody("a")
	for want, c := range map[string]struct {
		files    files
		resource string
	}{
		"g: enforced hcl inline=1":           {files: hcl(own, body), resource: applied(own, "")},
		"g: enforced hcl inline=2":           {files: hcl(own, "body = jsonencode("+armBody("a", "b")+")"), resource: applied(own, "")},
		"g: enforced hcl mirrored=2":         {files: hcl(own, "body = var.body"), resource: applied(own, "")},
		"g: ignored hcl":                     {files: hcl(own, body, "ignore_body_changes = "+merges), resource: applied(own, "")},
		"g: ignored":                         {files: files{"main.tf": ""}, resource: applied(own, `,"ignore_body_changes":`+merges)},
		"g: unknown rules-only standalone=1": {files: hcl(patch, body), resource: applied(patch, "")},
		"g: unknown rules-only mirrored=2":   {files: hcl(patch, "body = var.body"), resource: applied(patch, "")},
	} {
		t.Run(want, func(t *testing.T) { expectClaims(t, want, c.files, c.resource) })
	}
}

func TestWhatIsNotApplied(t *testing.T) {
	const none = "a: none hcl; b: none hcl"
	inA := func(claims string) string { return "a: none hcl " + claims + "; b: none hcl" }
	of := func(group string) string { return "network_security_group_name = " + groupType + "." + group + ".name" }
	rule := func(lines ...string) string { return block(ruleType, "r", lines...) }
	imports := func(to, id string, more ...string) string {
		return nested("import", append(more, "to = "+to, "id = "+id)...)
	}
	action := func(armType, id string, more ...string) string {
		return block(tfconfig.AzAPIActionType, "x", append(more, `type = "`+armType+`@1"`, "resource_id = "+id)...)
	}
	const aID, applied = "${" + groupType + ".a.id}", ruleType + ".applied"
	ruleID := func(group, name string) string { return `"` + group + "/securityRules/" + name + `"` }
	deployment := func(template string) string {
		return block("azurerm_resource_group_template_deployment", "t", `resource_group_name = "rg2"`, "template_content = "+template)
	}
	for name, c := range map[string]struct{ hcl, want string }{
		"a rule":                    {hcl: rule(of("a"), `name = "x"`), want: inA("expected(x)")},
		"of unknown name":           {hcl: rule(of("a")), want: inA("unapplied(? RULE.r)")},
		"named by a default":        {hcl: rule(of("a"), "name = var.v"), want: inA("unapplied(? RULE.r) unapplied(guess)")},
		"in a loop":                 {hcl: rule(of("a"), `for_each = toset(["x", "y"])`, "name = each.key"), want: inA("expected(x) expected(y)")},
		"perhaps switched off":      {hcl: rule(of("a"), `count = data.a.b.c`, `name = "x"`), want: inA("unapplied(x)")},
		"switched off":              {hcl: rule("count = 0"), want: none},
		"for any group":             {hcl: rule(), want: none + "; */*: unapplied(? RULE.r)"},
		"for a data source's group": {hcl: nested(`data "`+groupType+`" "d"`, `name = "d"`) + rule(strings.Replace(of("d"), "= ", "= data.", 1)), want: none + "; */d: unapplied(? RULE.r)"},
		"for a new group":           {hcl: block(groupType, "c") + rule(of("c")), want: none},
		"for a new group by name":   {hcl: block(groupType, "c", `name = "c"`) + rule(of("c"), `name = "x"`), want: none + "; */c: unapplied(x)"},
		"inline in a new group":     {hcl: block(groupType, "c", `name = "c"`, static(`"x"`)), want: none + "; */c: unapplied(x)"},
		"an azapi rule":             {hcl: block(tfconfig.AzAPIType, "r", `type = "`+armRuleType+`@1"`, `name = "x"`, `parent_id = "`+aID+`"`), want: inA("expected(x)")},

		"an import alone":         {hcl: imports(ruleType+".r", ruleID(groupID("a"), "x")), want: inA("import(x)")},
		"with its resource":       {hcl: imports(ruleType+".r", ruleID(aID, "x")) + rule(of("a"), `name = "x"`), want: inA("import(x) expected(x)")},
		"in a loop of imports":    {hcl: imports(ruleType+".r[each.key]", ruleID(aID, "${each.value}"), `for_each = ["x", "y"]`), want: inA("import(x) import(y)")},
		"in an unknown loop":      {hcl: imports(applied+"[each.key]", ruleID(aID, "${each.key}"), "for_each = data.a.b.c"), want: inA("import(? RULE.applied)")},
		"of unknown subscription": {hcl: imports(ruleType+".r", ruleID(strings.Replace(groupID("a"), "/s/", "/${var.s}/", 1), "x")), want: inA("import(x)")},
		"of unknown id":           {hcl: imports(ruleType+".r", "data.a.b.c"), want: none + "; */*: import(? RULE.r)"},
		"of its resource's group": {hcl: imports(ruleType+".r", "data.a.b.c") + rule(`network_security_group_name = "z"`, `name = "x"`), want: none + "; */z: import(? RULE.r); */z: unapplied(x)"},
		"for another group":       {hcl: imports(ruleType+".r", ruleID(groupID("z"), "${data.a.b.c}")), want: none + "; rg/z: import(? RULE.r)"},
		"by identity":             {hcl: nested("import", "to = "+ruleType+".r", `identity = {name = "x", resource_group_name = "rg", network_security_group_name = "a"}`), want: inA("import(x)")},
		"to azapi":                {hcl: imports("azapi_resource.r", ruleID(aID, "x?api-version=1")), want: inA("import(x)")},
		"of a network to azapi":   {hcl: imports("azapi_resource.r", `"${var.s}/providers/Microsoft.Network/virtualNetworks/v"`), want: none},
		"of another type":         {hcl: imports("azurerm_subnet.s", "data.a.b.c"), want: none},
		"that was applied":        {hcl: imports(applied, "data.a.b.c"), want: none},

		"an action":         {hcl: action(armRuleType, ruleID(aID, "x"), `method = "PUT"`), want: inA("action(x)")},
		"an action block":   {hcl: nested(`action "azapi_resource_action" "x"`, `for_each = toset(["x"])`, nested("config", `type = "`+armRuleType+`@1"`, "resource_id = "+ruleID(aID, "${each.key}"))), want: inA("action(x)")},
		"by its path":       {hcl: action(armGroupType, `"`+aID+`"`, `action = "securityRules/x"`), want: inA("action(x)")},
		"on the whole":      {hcl: action(armGroupType, `"`+aID+`"`, "body = "+armBody("x")), want: inA("action(x)")},
		"of unknown rule":   {hcl: action(armRuleType, ruleID(aID, "${var.s}")), want: inA("action(? azapi_resource_action.x)")},
		"of unknown body":   {hcl: action(armGroupType, `"`+aID+`"`, "body = var.s"), want: inA("action(? azapi_resource_action.x)")},
		"that reads":        {hcl: action(armRuleType, ruleID(aID, "x"), `method = "GET"`), want: none},
		"that deletes":      {hcl: action(armRuleType, ruleID(aID, "x"), `method = "DELETE"`), want: none},
		"that sets tags":    {hcl: action(armGroupType, `"`+aID+`"`, "body = {tags = var.s}"), want: none},
		"on something else": {hcl: action("Microsoft.Web/sites", "var.s", "body = var.s"), want: none},

		"a template":          {hcl: deployment(`jsonencode({resources = [{type = "` + armRuleType + `", name = "g/x"}]})`), want: none + "; rg2/g: template(x)"},
		"an unknown template": {hcl: deployment("var.s"), want: none + "; rg2/*: template(? azurerm_resource_group_template_deployment.t)"},
	} {
		t.Run(name, func(t *testing.T) {
			hcl := block(groupType, "a") + block(groupType, "b") + nested(`variable "v"`, `default = "guess"`) + c.hcl
			expectClaims(t, strings.Replace(c.want, "b: none hcl", "b: none hcl dropped(old)", 1), files{"main.tf": hcl},
				resource("", groupType, "a", groupValues("a")), resource("", groupType, "b", groupValues("b")),
				resource("", ruleType, "applied", ruleValues("b", "old")))
		})
	}
}

func TestBlocksThatTheStateHas(t *testing.T) {
	group := resource("", groupType, "g", groupValues("g"))
	const inG = "resource_group_name = \"rg\"\nnetwork_security_group_name = \"g\""
	withKey := strings.Replace(resource("", ruleType, "r", ruleValues("g", "a")), `"attributes"`, `"index_key":"a","attributes"`, 1)
	for name, c := range map[string]struct{ hcl, resource, want string }{
		"a new key":         {hcl: `for_each = toset(["a", "b"])` + "\nname = each.key", resource: withKey, want: " standalone=1 expected(b)"},
		"a new name":        {hcl: `for_each = toset(["a"])` + "\nname = \"${each.key}2\"", resource: withKey, want: " dropped(a) expected(a2)"},
		"an unknown loop":   {hcl: "for_each = var.x\nname = each.key", resource: withKey, want: " standalone=1"},
		"an unknown name":   {hcl: "name = var.x", resource: resource("", ruleType, "r", ruleValues("g", "a")), want: " standalone=1"},
		"with no instances": {hcl: "name = var.x", resource: resource("", ruleType, "r"), want: ""},
	} {
		t.Run(name, func(t *testing.T) {
			hcl := block(groupType, "g") + block(ruleType, "r", inG, c.hcl)
			expectClaims(t, "g: none hcl"+c.want, files{"main.tf": hcl}, group, c.resource)
		})
	}
}

func TestModules(t *testing.T) {
	call := nested(`module "m"`, `source = "./m"`, `for_each = toset(["k"])`)
	inModule := resource(`module.m["k"]`, groupType, "g", groupValues("g"))
	id := `id = "${` + groupType + `.g.id}/securityRules/x"`
	s := expectClaims(t, "g: none hcl import(x)",
		files{"main.tf": call, "m/main.tf": block(groupType, "g") + nested("import", "to = "+ruleType+".r", id)}, inModule)
	if o := s.Groups[0].Claims[0].Origin; o.Address != `module.m["k"].`+ruleType+".r" || o.Line != 4 {
		t.Errorf("the import is at %v", o)
	}
	if s = expectClaims(t, "g: unknown", files{"main.tf": call}, inModule); !strings.Contains(s.Notes[0], "module.m") {
		t.Errorf("notes: %q", s.Notes)
	}
	// The group's block may have moved.
	expectClaims(t, "g: unknown unapplied(? RULE.r)", files{
		"main.tf": block(groupType, "c") + block(ruleType, "r", "network_security_group_name = "+groupType+".c.name"),
	}, inModule)
}

func TestImportsInJSON(t *testing.T) {
	text := fmt.Sprintf(`{"import":[{"for_each":["x"],"to":"%s.r[each.key]","id":"%s/securityRules/${each.value}"}]}`, ruleType, groupID("g"))
	expectClaims(t, "g: unknown import(x)", files{"main.tf.json": text}, resource("", groupType, "g", groupValues("g")))
}

func TestWhatAPlanDestroys(t *testing.T) {
	a, changed := ruleValues("g", "a"), strings.Replace(ruleValues("g", "a"), "443", "22", 1)
	for _, c := range []struct {
		action, after string
		want          []declared.ClaimKind
	}{
		{action: "no-op", after: a, want: []declared.ClaimKind{declared.Standalone}},
		{action: "delete", after: "null", want: []declared.ClaimKind{declared.Dropped}},
		{action: "forget", after: "null", want: []declared.ClaimKind{declared.Released}},
		{action: "update", after: changed, want: []declared.ClaimKind{declared.Standalone}},
		{action: `delete","create`, after: a, want: []declared.ClaimKind{declared.Standalone}},
		{action: `delete","create`, after: ruleValues("g", "b"), want: []declared.ClaimKind{declared.Dropped, declared.Standalone}},
	} {
		s, err := Read(t.Context(), "-", stdin(plan("{}", change(ruleType, c.action, a, c.after, "{}"))))
		if err != nil {
			t.Fatal(err)
		}
		var got []declared.ClaimKind
		for _, claim := range s.Groups[0].Claims {
			got = append(got, claim.Kind)
		}
		if !slices.Equal(got, c.want) || !s.IsPlan {
			t.Errorf("%s: got %v", c.action, got)
		}
	}
}

func TestAPlanAndItsFolder(t *testing.T) {
	for name, c := range map[string]struct{ over, planned, variable, want string }{
		"emptied":              {over: "var.v", planned: groupValues("g", "a", "b"), variable: "[]", want: "g: none hcl"},
		"a stray dropped":      {over: "data.a.b.c", planned: groupValues("g", "a"), variable: "[]", want: "g: enforced hcl"},
		"perhaps emptied":      {over: "data.a.b.c", planned: groupValues("g", "a", "b"), variable: "[]", want: "g: enforced hcl mirrored=2"},
		"another group's plan": {over: "var.v", planned: groupValues("h"), variable: "[]", want: "g: enforced hcl mirrored=2"},
	} {
		t.Run(name, func(t *testing.T) {
			before, action := groupValues("g", "a", "b"), "update"
			if c.planned == before || name == "another group's plan" {
				before, action = c.planned, "no-op"
			}
			text := `{"variables":{"v":{"value":` + c.variable + `}},` + plan("{}", change(groupType, action, before, c.planned, "{}"))[1:]
			planned, err := Read(t.Context(), "-", stdin(text))
			if err != nil {
				t.Fatal(err)
			}
			hcl := files{"main.tf": nested(`variable "v"`) + block(groupType, "x", dynamic(c.over))}
			folder := expectClaims(t, "g: enforced hcl mirrored=2", hcl, resource("", groupType, "x", groupValues("g", "a", "b")))
			if got := summary(folder, claims.Pair(t.Context(), []*claims.Source{planned, folder})); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestAnOldPlanDoesNotSpeakForNewerRules(t *testing.T) {
	old := groupValues("g", "a")
	planned, err := Read(t.Context(), "-", stdin(plan("{}", change(groupType, "update", old, groupValues("g"), "{}"))))
	if err != nil {
		t.Fatal(err)
	}
	folder, err := claimsOf(t, files{"main.tf": block(groupType, "x", dynamic("var.v"))}, resource("", groupType, "x", groupValues("g", "a", "newer")))
	if err := errors.Join(err, claims.Pair(t.Context(), []*claims.Source{planned, folder})); err != nil {
		t.Fatal(err)
	}
	if g := folder.Groups[0]; len(g.Claims) != 1 || g.Claims[0].Name != "newer" || !g.MirrorCounts {
		t.Errorf("got %+v", g)
	}
}

func TestEvaluationThatWasCutShortIsAnError(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	config, err := tfconfig.Read(ctx, files{"main.tf": block(ruleType, "r")}.write(t), tfconfig.OpenTofu)
	if err != nil {
		t.Fatal(err)
	}
	c := claims.NewCollector()
	c.AddConfig(ctx, config, tfconfig.Run{})
	cancel()
	if _, err := c.Source(""); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func FuzzConfiguration(f *testing.F) {
	f.Add(block(groupType, "g", dynamic(`sensitive(["a"])`), static("x.y.z")))
	f.Add(block(groupType, "g", `security_rule = [null, 1, {name = {}}, {name = "a", priority = []}]`))
	f.Add(block("azapi_resource", "g", `type = "`+armGroupType+`@1"`, "body = "+armBody("a")))
	f.Add(block(tfconfig.AzAPIActionType, "x", "type = var.t", `resource_id = "${a.b.c}/securityRules/x"`))
	f.Add(nested("import", "for_each = {a = null}", "to = "+ruleType+".r[each.value]", "identity = sensitive({id = 1})"))
	f.Fuzz(func(t *testing.T, hcl string) {
		s, err := claimsOf(t, files{"main.tf": hcl}, resource("", groupType, "g", groupValues("g", "a")))
		if err != nil {
			return
		}
		for _, c := range s.Groups[0].Claims {
			if strings.Contains(c.Name, tfconfig.Gap) && !c.Kind.Declares() || c.Kind == declared.Standalone && c.Origin.Line == 0 {
				t.Errorf("got %+v", c)
			}
		}
	})
}

// BenchmarkModuleTree has leaves with a group and a rule, half of them applied. Ten
// times the leaves may cost twelve times as much.
func BenchmarkModuleTree(b *testing.B) {
	leaf := nested(`variable "n"`) + block(groupType, "g", "name = var.n", `resource_group_name = "rg"`) +
		block(ruleType, "r", `name = "a"`, "network_security_group_name = "+groupType+".g.name")
	for _, leaves := range []int{1_600, 16_000} {
		var calls strings.Builder
		var resources []string
		for i := range leaves {
			name := fmt.Sprint("m", i)
			calls.WriteString(nested(`module "`+name+`"`, `source = "./leaf"`, `n = "`+name+`"`))
			if i%2 == 0 {
				resources = append(resources, resource("module."+name, groupType, "g", groupValues(name)),
					resource("module."+name, ruleType, "r", ruleValues(name, "a")))
			}
		}
		dir := files{"main.tf": calls.String(), "leaf/main.tf": leaf, stateName: state(resources...)}.write(b)
		b.Run(fmt.Sprint(leaves), func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				runtime.GC() // or the small tree would find its files still parsed, and the large tree would not
				b.StartTimer()
				s, err := Read(b.Context(), dir, Options{})
				if err != nil || len(s.Loose) != leaves/2 || s.Loose[0].Group == (nsg.ID{}) || len(s.Notes) != 1 {
					b.Fatalf("the tree was not evaluated: %v", err)
				}
			}
		})
	}
}

// cty panics at a null, an unknown or a mark that was not expected.
func TestOddValuesInEveryPlace(t *testing.T) {
	places := []string{
		block(groupType, "g", "name = @", "security_rule = @"),
		block(groupType, "g", "security_rule = [@, {name = @}]"),
		block(groupType, "g", dynamic("@"), nested("security_rule", hclRule(`"a"`, "@"))),
		block(groupType, "g", "for_each = @", "name = each.key") + block(ruleType, "r", "name = "+groupType+`.g["a"].name`),
		block(ruleType, "r", "count = @", `name = "a${@}"`),
		nested("import", "for_each = @", "to = "+ruleType+".r[each.value]", "identity = @"),
		nested("import", "to = azapi_resource.r[@]", "id = @"),
		block("azapi_resource", "g", `type = "`+armGroupType+`@1"`, "body = {properties = {securityRules = @}}", "ignore_body_changes = @"),
		block(tfconfig.AzAPIActionType, "x", "type = @", "resource_id = @", "body = @"),
		block("azapi_resource", "t", `type = "Microsoft.Resources/deployments@1"`, "body = {properties = {template = {resources = @}}}"),
		nested(`module "m"`, `source = "./m"`, "for_each = @", "v = @"),
	}
	module := nested(`variable "v"`, "type = set(object({a = optional(number, 1)}))", "nullable = false") + block(groupType, "g", dynamic("var.v"))
	for _, place := range places {
		for _, value := range []string{
			"null", "a.b.c", `sensitive("a")`, "sensitive(null)", "sensitive(a.b.c)", "-1.5", "[null, a.b.c]", `tostring(a.b.c)`,
			`{a = sensitive([1])}`, `toset([sensitive("a")])`, `toset([1, null])`, "tolist(null)", "sensitive([{}])",
		} {
			hcl := strings.NewReplacer("@1", "@1", "@", value).Replace(place)
			if _, err := claimsOf(t, files{"main.tf": hcl, "m/main.tf": module}, resource("", groupType, "g", groupValues("g", "a"))); err != nil {
				t.Errorf("%v in\n%s", err, hcl)
			}
		}
	}
}
