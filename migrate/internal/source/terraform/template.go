package terraform

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/armtemplate"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// providerDeployment reads one of azurerm's template deployments. The attributes template_body, parameters_body
// and parameters belong to azurerm_template_deployment, which azurerm 4 dropped.
func providerDeployment(t *tree) Writer {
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
	return walkTemplate(parseOrGap(cmp.Or(t.text("template_content"), t.text("template_body"))), parameters, scope)
}

// walkTemplate finds the rules and the attachments that an ARM template names. The scope is the
// subscription and the resource group that it is deployed to.
func walkTemplate(template, parameters any, scope nsg.ID) Writer {
	w := templateWalker{Scope: armtemplate.NewScope(template, parameters), Writer: new(Writer), home: scope}
	w.template(template, scope)
	return *w.Writer
}

type templateWalker struct {
	*armtemplate.Scope
	*Writer
	// home is the subscription and the resource group that resourceId() takes by default.
	home nsg.ID
	// mayBeSkipped is set at and below a resource that is in a loop, or whose condition is not known to be true.
	mayBeSkipped bool
}

func (w templateWalker) add(group nsg.ID, name string) {
	w.Writes = append(w.Writes, Write{Kind: declared.Template, Group: group, Name: Known(name)})
}

// addUnreadable records a part of a template that may hold any rule, and any attachment.
func (w templateWalker) addUnreadable(scope nsg.ID) {
	w.add(scope, "")
	w.attachments++
}

// template walks a template. A linked template cannot be read, and is passed as nil.
func (w templateWalker) template(template any, scope nsg.ID) {
	if _, ok := template.(map[string]any); !ok {
		w.addUnreadable(scope)
		return
	}
	w.resources(armtemplate.Member(template, "resources"), scope, "", "")
}

// resources walks a list of resources, whose types and names may be relative to their parent's.
func (w templateWalker) resources(list any, scope nsg.ID, parentType, parentName string) {
	switch resources := list.(type) {
	case string:
		w.addUnreadable(scope)
	case []any:
		for _, resource := range resources {
			w.resource(resource, scope, parentType, parentName)
		}
	case map[string]any: // language version 2 keys the resources by symbolic name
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
	condition := w.Evaluate(armtemplate.Member(resource, "condition"))
	isRepeated := armtemplate.Member(resource, "copy") != nil
	w.mayBeSkipped = w.mayBeSkipped || isRepeated || condition != nil && condition != true
	switch kind := tfconfig.KindInARM(armType); {
	case hasGap(armType):
		w.addUnreadable(scope)
	case kind == tfconfig.KindGroup:
		w.inlineRules(properties, group)
	case kind == tfconfig.KindRule:
		w.add(group, ruleName)
	case tfconfig.IsDeployment(armType):
		w.nested(properties, scope)
	case hasPlaces(strings.ToLower(armType)) && condition != false:
		w.addPlaces(resource, armType, name, scope)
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

// nested walks a nested deployment. Its expressions are evaluated in the outer template's scope, unless it asks
// for the "inner" scope, as Bicep's modules do.
func (w templateWalker) nested(properties any, scope nsg.ID) {
	template := armtemplate.Member(properties, "template")
	options := armtemplate.Member(properties, "expressionEvaluationOptions")
	if strings.EqualFold(w.Text(armtemplate.Member(options, "scope")), "inner") {
		w.Scope = w.Inner(template, armtemplate.Member(properties, "parameters"))
		w.home = scope
	}
	w.template(template, scope)
}

// addPlaces records the NSG attachments of a subnet, an interface, or a resource that contains them.
func (w templateWalker) addPlaces(resource any, armType, name string, scope nsg.ID) {
	layout := placeLayouts[strings.ToLower(armType)]
	body := w.evaluateAlong(resource, strings.Split(layout.groupPath(), ".")[1:])
	types := strings.Split(armType, "/")
	names := strings.Split(name, "/")
	if w.mayBeSkipped || len(types) != len(names)+1 || hasGap(name) || scope.Subscription == "" ||
		scope.ResourceGroup == "" {
		return
	}
	id := "/subscriptions/" + scope.Subscription + "/resourceGroups/" + scope.ResourceGroup + "/providers/" + types[0]
	for i, name := range names {
		id += "/" + types[i+1] + "/" + name
	}
	for _, place := range layout.places(&tree{value: map[string]any{"body": body}}, id) {
		if place.Group == nil || place.Group.ID == "" {
			continue
		}
		group, _ := parseTarget(place.Group.ID)
		group.Subscription = cmp.Or(group.Subscription, w.home.Subscription)
		group.ResourceGroup = cmp.Or(group.ResourceGroup, w.home.ResourceGroup)
		place.Group.ID = group.String()
		w.Places = append(w.Places, place)
	}
}

// evaluateAlong evaluates the members on the path to an NSG's id, and the name of each object on the way.
// It counts an attachment wherever the path ends in an id, an unknown value or a loop.
func (w templateWalker) evaluateAlong(value any, path []string) any {
	value = w.Evaluate(value)
	if list, isList := value.([]any); isList {
		return lists.Map(list, func(element any) any { return w.evaluateAlong(element, path) })
	}
	if _, isObject := value.(map[string]any); !isObject || len(path) == 0 {
		if w.Text(value) != "" {
			w.attachments++
		}
		return value
	}
	loops, _ := armtemplate.Member(value, "copy").([]any)
	for _, loop := range loops {
		if strings.EqualFold(w.Text(armtemplate.Member(w.Evaluate(loop), "name")), path[0]) {
			w.attachments++
		}
	}
	return map[string]any{
		"name":  w.Text(armtemplate.Member(value, "name")),
		path[0]: w.evaluateAlong(armtemplate.Member(value, path[0]), path[1:]),
	}
}
