package azure

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/nsgtidy/nsgtidy/migrate/armtemplate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// The portal's "Export template" and `az group export` write live resources as an ARM template. A template
// written for deployment describes desired resources, not live ones. So a template is rejected if it uses any
// feature that exports do not use.

func notExported(reason string) error {
	const hint = "export it with `az group export -n RESOURCE_GROUP --skip-all-params`, or " + exportHint
	return &unusable{"is an ARM template that does not say what is live: " + reason, hint}
}

// template evaluates the expressions of one exported template.
type template struct {
	exportOptions
	parameters any
}

type templateResource struct {
	Type       string         `json:"type"`
	Name       string         `json:"name"`
	Location   any            `json:"location"`
	Tags       any            `json:"tags"`
	Properties map[string]any `json:"properties"`
	// A template that sets any of these three is rejected: an export has no loops, conditions or nested resources.
	Copy      any   `json:"copy"`
	Condition any   `json:"condition"`
	Children  []any `json:"resources"`
}

// template adds the NSGs of a template.
func (e *export) template(members jsonObject) error {
	t := template{exportOptions: e.options}
	var resources []templateResource
	err := json.Unmarshal(members["resources"], &resources, lenient)
	if err == nil && members["parameters"] != nil {
		err = json.Unmarshal(members["parameters"], &t.parameters, lenient)
	}
	if err != nil {
		return notExported("its resources or parameters are not laid out as an export's")
	}
	groups := ofType(resources, groupType)
	children := ofType(resources, ruleType)
	switch {
	case len(groups) == 0:
		return notExported("it holds no NSG")
	case len(ofType(resources, "Microsoft.Resources/deployments")) > 0:
		return notExported("it deploys other templates")
	case slices.ContainsFunc(slices.Concat(groups, children), templateResource.isComputed):
		return notExported("it has a loop, a condition or a nested resource")
	case t.ResourceGroup == "":
		const hint = "add -g RESOURCE_GROUP; migrate has no such flag, and needs the output of `az network nsg list`"
		return &unusable{"is an ARM template, which does not name its resource group", hint}
	}
	separate, err := t.separateRules(children)
	if err != nil {
		return err
	}
	for _, resource := range groups {
		g, err := t.group(resource, separate)
		if err := cmp.Or(err, e.add(exportItem{wholeGroup, g})); err != nil {
			return err
		}
	}
	return nil
}

func ofType(resources []templateResource, resourceType string) []templateResource {
	return filter(resources, func(r templateResource) bool { return strings.EqualFold(r.Type, resourceType) })
}

func (r templateResource) isComputed() bool {
	return r.Copy != nil || r.Condition != nil || r.Properties["copy"] != nil || len(r.Children) > 0
}

// separateRules returns the rules that the template declares as separate resources, keyed by the NSG's name in
// lower case.
func (t template) separateRules(resources []templateResource) (map[string][]nsg.Rule, error) {
	rules := map[string][]nsg.Rule{}
	for _, resource := range resources {
		path, err := t.text(resource.Name)
		if err != nil {
			return nil, err
		}
		group, name, _ := strings.Cut(path, "/")
		raw, err := t.render(map[string]any{"name": name, "properties": resource.Properties})
		if err != nil {
			return nil, err
		}
		it, err := parseListedRule(nsg.ID{Name: group}, raw)
		if err != nil {
			return nil, err
		}
		rules[strings.ToLower(group)] = append(rules[strings.ToLower(group)], it.group.Rules...)
	}
	return rules, nil
}

func (t template) group(resource templateResource, separate map[string][]nsg.Rule) (nsg.Group, error) {
	name, err := t.text(resource.Name)
	if err != nil {
		return nsg.Group{}, err
	}
	// The parser requires a subscription, so use a placeholder if none was given. It is removed below.
	id := nsg.ID{Subscription: cmp.Or(t.Subscription, "unknown"), ResourceGroup: t.ResourceGroup, Name: name}
	raw, err := t.render(map[string]any{
		"id": id.String(), "location": resource.Location, "tags": resource.Tags,
		"securityRules": resource.Properties["securityRules"],
	})
	if err != nil {
		return nsg.Group{}, err
	}
	g, err := t.parseGroup(raw)
	if err != nil {
		return nsg.Group{}, err
	}
	g.ID.Subscription = t.Subscription
	g.AttachmentsUnknown = true

	// An export has each rule twice: in its NSG, and as a resource.
	for _, rule := range separate[strings.ToLower(name)] {
		if inline, ok := nsg.Find(g.Rules, rule.Name); !ok {
			g.Rules = append(g.Rules, rule)
		} else if !inline.Equal(rule) {
			return nsg.Group{}, notExported(fmt.Sprintf("it has two different rules named %q", rule.Name))
		}
	}
	slices.SortStableFunc(g.Rules, nsg.Compare)
	return g, nil
}

// text evaluates a string of the template, which may be an expression.
func (t template) text(written string) (string, error) {
	resourceGroupID := "/subscriptions/" + t.Subscription + "/resourceGroups/" + t.ResourceGroup
	scope := armtemplate.NewExportScope(map[string]any{"parameters": t.parameters}, resourceGroupID)
	value, isText := scope.Evaluate(written).(string)
	if !isText || strings.Contains(value, armtemplate.Unknown) {
		return "", notExported("it has an expression that no export has, or a parameter without a default value: " +
			oneLine(written))
	}
	return value, nil
}

// render returns v as JSON, with each template expression replaced by its value.
func (t template) render(v any) ([]byte, error) {
	evaluate := json.MarshalFunc(func(text string) ([]byte, error) {
		value, err := t.text(text)
		if err != nil {
			return nil, err
		}
		return json.Marshal(value, lenient)
	})
	return json.Marshal(v, lenient, json.Deterministic(true), json.WithMarshalers(evaluate))
}
