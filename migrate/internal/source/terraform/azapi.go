package terraform

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/armtemplate"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// This file translates azapi's resources, whose bodies are in ARM's spelling, to azurerm's.

// typeUnknown reports whether a plan or the HCL leaves an azapi resource's ARM type open.
func (t *tree) typeUnknown() bool {
	name, _, _ := strings.Cut(t.partialText("type"), "@")
	return Known(name) == ""
}

// kind says whether a resource is azapi's form of an NSG or a rule. t may be nil.
func (t *tree) kind(resourceType string) tfconfig.Kind {
	if t == nil {
		return tfconfig.KindOther
	}
	return tfconfig.KindOf(resourceType, t.partialText("type"))
}

// armID returns an azapi resource's id, or "" if that is unknown.
func (t *tree) armID() string { return cmp.Or(t.text("resource_id"), t.text("id")) }

// target returns as much as is known of the NSG and the rule that an azapi resource is. The
// segments are those that lie between its parent's id and its name.
func (t *tree) target(segments string) (group nsg.ID, rule string) {
	id := t.partialText("resource_id")
	if parent := t.partialText("parent_id"); parent != "" || id == "" {
		id = parent + segments + t.partialText("name")
	}
	return parseTarget(cmp.Or(t.armID(), id))
}

const (
	beforeGroupName = "/providers/Microsoft.Network/" + groupsSegment + "/"
	beforeRuleName  = "/" + rulesSegment + "/"
)

func (t *tree) hidesParent() bool { return t.isSensitive("parent_id") || t.isSensitive("resource_id") }

// armRule translates a resource of the rule's type.
func (t *tree) armRule() *RuleValues {
	group, name := t.target(beforeRuleName)
	r := ruleInBody(&tree{value: name, sensitive: t.sensitive.field("name")}, t.member("body").member("properties"))
	r.ID = t.armID()
	r.subscription = group.Subscription
	r.ResourceGroup = group.ResourceGroup
	r.GroupName = group.Name
	groupAttributes := []string{"resource_group_name", "network_security_group_name"}
	if group.Name == "" {
		r.Unknown = append(r.Unknown, groupAttributes...)
	}
	if t.hidesParent() {
		r.Sensitive = append(r.Sensitive, groupAttributes...)
	}
	return &r
}

// armGroup translates a resource of the NSG's type.
func (t *tree) armGroup() *GroupValues {
	id, _ := t.target(beforeGroupName)
	g := &GroupValues{
		ID: t.armID(), Name: id.Name, ResourceGroup: id.ResourceGroup, subscription: id.Subscription,
		MergesLive: slices.ContainsFunc(t.texts(mergeArgument), coversRules),
	}
	rules := t.member("body").member("properties").member(rulesSegment)
	if _, isList := rules.value.([]any); isList {
		g.Rules = []RuleValues{}
	} else if rules.value != nil {
		g.Unknown = Attributes{"security_rule"}
	}
	for _, rule := range rules.elements() {
		g.Rules = append(g.Rules, ruleInBody(rule.member("name"), rule.member("properties")))
	}
	if t.isSensitive("name") {
		g.Sensitive = append(g.Sensitive, "name")
	}
	if t.hidesParent() {
		g.Sensitive = append(g.Sensitive, "resource_group_name")
	}
	return g
}

// ruleInBody cannot use [nsg.ParseRule], since a body may be a patch, or be unknown or sensitive in part.
func ruleInBody(name, properties *tree) RuleValues {
	return decodeRule(func(attribute ruleAttribute) *tree {
		if attribute.field == nsg.FieldName {
			return name
		}
		return properties.member(attribute.property)
	})
}

// decodeRule gathers a rule from the value of each attribute. If a required one is absent, all
// but the name is unknown: a patch takes the rest from what is live, and a body may have it in
// sensitive_body.
func decodeRule(valueOf func(ruleAttribute) *tree) RuleValues {
	var v RuleValues
	for _, attribute := range ruleAttributes {
		part := valueOf(attribute)
		if fits := store(attribute.in(&v), part.value); !fits || part.isUnknown("") {
			v.Unknown = append(v.Unknown, attribute.name)
		}
		if part.sensitive.any() {
			v.Sensitive = append(v.Sensitive, attribute.name)
		}
	}
	if v.Known() && !v.complete() {
		v.Unknown = AttributesOf(nsg.ValueFields)
	}
	if v.Name == "" {
		v.Unknown = append(v.Unknown, "name")
	}
	return v
}

// store puts a value into a field of [RuleValues], and reports whether it is of the right kind.
func store(field, value any) (fits bool) {
	if value == nil {
		return true
	}
	text, fits := scalarText(value)
	switch field := field.(type) {
	case *string:
		*field = text
	case **string:
		if value != tfconfig.Gap {
			*field = &text
		}
	case *int:
		number, err := strconv.Atoi(text)
		*field = number
		return err == nil
	case *[]string:
		list, isList := value.([]any)
		for _, element := range list {
			text, fits := scalarText(element)
			*field = append(*field, text)
			isList = isList && fits
		}
		return isList
	}
	return fits
}

// scalarText gives "" for what is unknown. ARM takes a number for a string, and refers to an
// application security group by an object.
func scalarText(value any) (text string, fits bool) {
	switch v := value.(type) {
	case nil:
		return "", true
	case string:
		return Known(v), true
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64), true
	case map[string]any:
		text, fits = armtemplate.Member(v, "id").(string)
		return Known(text), fits
	}
	return "", false
}

// instanceOf sets neither Group nor Rule for a resource of another kind.
func instanceOf(r Resource, values markable) Instance {
	in := Instance{Resource: r}
	switch v := values.(type) {
	case *GroupValues:
		in.Group = v
	case *RuleValues:
		in.Rule = v
	case *tree:
		in.Group, in.Rule = v.translate(r.Type)
	}
	return in
}

// translate returns an azapi resource as an NSG or as a rule, or neither. t may be nil.
func (t *tree) translate(resourceType string) (*GroupValues, *RuleValues) {
	switch t.kind(resourceType) {
	case tfconfig.KindGroup:
		return t.armGroup(), nil
	case tfconfig.KindRule:
		return nil, t.armRule()
	default:
		return nil, nil
	}
}
