package terraform

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/armtemplate"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// deploymentWrites judges one of azurerm's template deployments. The attributes that end in
// _body, and parameters, belong to azurerm_template_deployment, which azurerm 4 dropped.
func (t *tree) deploymentWrites() []Write {
	scope, _ := parseTarget(t.text("id"))
	scope.ResourceGroup = cmp.Or(scope.ResourceGroup, t.text("resource_group_name"))
	parameters := t.member("parameters").value
	if values, isMap := parameters.(map[string]any); isMap {
		given := map[string]any{}
		for name, value := range values {
			given[name] = map[string]any{"value": value}
		}
		parameters = given
	}
	if text := cmp.Or(t.partialText("parameters_content"), t.partialText("parameters_body")); text != "" {
		parameters = parseOrGap(text)
	}
	return templateWrites(parseOrGap(cmp.Or(t.text("template_content"), t.text("template_body"))), parameters, scope)
}

// armDeploymentWrites judges an azapi resource that is a deployment.
func (t *tree) armDeploymentWrites() []Write {
	scope, _ := parseTarget(cmp.Or(t.armID(), t.partialText("parent_id")))
	properties := t.member("body").member("properties")
	return templateWrites(properties.member("template").value, properties.member("parameters").value, scope)
}

// templateWrites finds the rules that an ARM template names. The scope is the
// subscription and the resource group that it is deployed to.
func templateWrites(template, parameters any, scope nsg.ID) []Write {
	w := templateWalker{Scope: armtemplate.NewScope(template, parameters), writes: new([]Write)}
	w.template(template, scope)
	return *w.writes
}

type templateWalker struct {
	*armtemplate.Scope
	writes *[]Write
}

func (w templateWalker) add(group nsg.ID, name string) {
	*w.writes = append(*w.writes, Write{Kind: declared.Template, Group: group, Name: Known(name)})
}

// template takes a linked template, which we cannot read, as nil.
func (w templateWalker) template(template any, scope nsg.ID) {
	if _, ok := template.(map[string]any); !ok {
		w.add(scope, "")
		return
	}
	w.resources(armtemplate.Member(template, "resources"), scope, "", "")
}

// resources walks a list of resources, whose types and names may go on from their parent's.
func (w templateWalker) resources(list any, scope nsg.ID, parentType, parentName string) {
	switch resources := list.(type) {
	case string:
		w.add(scope, "")
	case []any:
		for _, resource := range resources {
			w.resource(resource, scope, parentType, parentName)
		}
	case map[string]any: // language version 2 gives each a symbolic name
		for _, symbol := range slices.Sorted(maps.Keys(resources)) {
			w.resource(resources[symbol], scope, parentType, parentName)
		}
	}
}

func (w templateWalker) resource(resource any, scope nsg.ID, parentType, parentName string) {
	if armtemplate.Member(resource, "existing") == true {
		return
	}
	armType := w.Text(armtemplate.Member(resource, "type"))
	name := w.Text(armtemplate.Member(resource, "name"))
	if parentType != "" && !strings.Contains(armType, "/") {
		armType = parentType + "/" + armType
		name = parentName + "/" + name
	}
	if other := w.Text(armtemplate.Member(resource, "subscriptionId")); other != "" {
		scope.Subscription = Known(other)
	}
	if other := w.Text(armtemplate.Member(resource, "resourceGroup")); other != "" {
		scope.ResourceGroup = Known(other)
	}
	group := scope
	groupName, ruleName, _ := strings.Cut(name, "/")
	group.Name = Known(groupName)
	properties := w.Evaluate(armtemplate.Member(resource, "properties"))
	switch kind := tfconfig.KindInARM(armType); {
	case hasGap(armType):
		w.add(scope, "")
	case kind == tfconfig.KindGroup:
		w.inlineRules(properties, group)
	case kind == tfconfig.KindRule:
		w.add(group, ruleName)
	case tfconfig.IsDeployment(armType):
		w.nested(properties, scope)
	}
	if _, isObject := resource.(map[string]any); isObject {
		w.resources(armtemplate.Member(resource, "resources"), scope, armType, name)
	}
}

func (w templateWalker) inlineRules(properties any, group nsg.ID) {
	switch rules := w.Evaluate(armtemplate.Member(properties, rulesSegment)).(type) {
	case []any:
		for _, rule := range rules {
			w.add(group, w.Text(armtemplate.Member(w.Evaluate(rule), "name")))
		}
	case nil:
		if armtemplate.Member(properties, "copy") != nil { // a loop makes the list
			w.add(group, "")
		}
	default:
		w.add(group, "")
	}
}

// nested walks a deployment in a template. Its expressions are the outer template's
// unless it says otherwise, as Bicep's modules do.
func (w templateWalker) nested(properties any, scope nsg.ID) {
	template := armtemplate.Member(properties, "template")
	options := armtemplate.Member(properties, "expressionEvaluationOptions")
	if strings.EqualFold(w.Text(armtemplate.Member(options, "scope")), "inner") {
		w.Scope = w.Inner(template, armtemplate.Member(properties, "parameters"))
	}
	w.template(template, scope)
}
