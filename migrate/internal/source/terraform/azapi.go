package terraform

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/nsgtidy/nsgtidy/migrate/armtemplate"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// azapiValues is an azapi resource, update or action, of any ARM type.
type azapiValues struct {
	Type       string   `json:"type"`
	ID         string   `json:"id"`
	ResourceID string   `json:"resource_id"`
	ParentID   string   `json:"parent_id"`
	Name       string   `json:"name"`
	Body       tree     `json:"body"`
	Ignored    []string `json:"ignore_body_changes"`
	// Only an action has these.
	Action string `json:"action"`
	Method string `json:"method"`
	When   string `json:"when"`

	unknown, sensitive mask
}

func (v *azapiValues) mark(unknown, sensitive mask) { v.unknown, v.sensitive = unknown, sensitive }

// typeUnknown reports whether a plan or the HCL leaves the ARM type open.
func (v *azapiValues) typeUnknown() bool {
	name, _, _ := strings.Cut(v.Type, "@")
	return Known(name) == ""
}

// body returns the body, which is an object, or a string of JSON before azapi 1.13.
// A state file wraps either as {"value": …, "type": …}. One that is neither is unknown.
func (v *azapiValues) body() *tree {
	t := &tree{v.Body.value, v.unknown.field("body"), v.sensitive.field("body")}
	if wrapper, _ := t.value.(map[string]any); len(wrapper) == 2 && wrapper["type"] != nil {
		if value, isWrapped := wrapper["value"]; isWrapped {
			t.value = value
		}
	}
	if text, ok := t.value.(string); ok {
		t.value = parseOrGap(text)
	}
	return t.object()
}

// rule translates a resource of the rule's type. It keeps nil as nil.
func (v *azapiValues) rule() *RuleValues {
	if v == nil {
		return nil
	}
	id := cmp.Or(v.ResourceID, v.ID)
	group, name, err := nsg.ParseRuleID(id)
	if err != nil {
		group, _ = nsg.ParseID(v.ParentID)
	}
	nameTree := &tree{value: cmp.Or(v.Name, name), sensitive: v.sensitive.field("name")}
	r := armRule(nameTree, v.body().member("properties"))
	r.ID, r.subscription, r.ResourceGroup, r.GroupName = id, group.Subscription, group.ResourceGroup, group.Name
	if group.Name == "" {
		r.Unknown = sortedSet(append(r.Unknown, "resource_group_name", "network_security_group_name"))
	}
	return &r
}

// group translates a resource of the group's type. It keeps nil as nil.
func (v *azapiValues) group() *GroupValues {
	if v == nil {
		return nil
	}
	parent, _ := parseTarget(v.ParentID)
	g := &GroupValues{
		ID: cmp.Or(v.ResourceID, v.ID), Name: v.Name, ResourceGroup: parent.ResourceGroup,
		subscription: parent.Subscription, MergesLive: slices.ContainsFunc(v.Ignored, coversRules),
	}
	switch rules := v.body().member("properties").object().member(rulesSegment); rules.value.(type) {
	case []any:
		g.Rules = []RuleValues{}
		for _, rule := range rules.elements() {
			g.Rules = append(g.Rules, armRule(rule.member("name"), rule.member("properties")))
		}
	default:
		if rules.value != nil || rules.unknown.any() {
			g.Unknown = Fields{"security_rule"}
		}
	}
	return g
}

// armRule translates a rule in a body to the provider's spelling. [nsg.ParseRule]
// cannot serve, since a body may be a patch, or be unknown or sensitive in part.
func armRule(name, properties *tree) RuleValues {
	values := map[string]any{}
	t := &tree{value: values}
	put := func(attribute string, part *tree) {
		values[attribute] = plain(part.value)
		keep(&t.unknown.fields, attribute, part.unknown)
		keep(&t.sensitive.fields, attribute, part.sensitive)
	}
	for _, attribute := range ruleAttributes {
		if attribute.field == nsg.FieldName {
			put(attribute.name, name)
		} else {
			put(attribute.name, properties.object().member(attribute.property))
		}
	}
	return t.rule()
}

// plain gives a property the provider's form. ARM takes a number for a string, and
// refers to an application security group by an object.
func plain(value any) any {
	switch v := value.(type) {
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	case map[string]any:
		return armtemplate.Member(v, "id")
	case []any:
		list := make([]any, len(v))
		for i, element := range v {
			list[i] = plain(element)
		}
		return list
	}
	return value
}

// rule decodes a rule in the provider's spelling, whose numbers are strings. All but
// its name is unknown unless it is whole: a patch takes the rest from what is live,
// and a body may have it in sensitive_body.
func (t *tree) rule() RuleValues {
	var v RuleValues
	text, err := json.Marshal(t.value, lenient)
	if err != nil || json.Unmarshal(text, &v, lenient, json.StringifyNumbers(true)) != nil {
		v = RuleValues{Name: t.text("name")}
	}
	v.mark(t.unknown, t.sensitive)
	if v.Known() && !v.complete() {
		v.Unknown = sortedSet(AttributesOf(nsg.ValueFields))
	}
	if v.Name == "" {
		v.Unknown = sortedSet(append(v.Unknown, "name"))
	}
	return v
}

// member returns an object's member, in any case, with its marks.
func (t *tree) member(name string) *tree {
	members, _ := t.value.(map[string]any)
	part := &tree{members[name], t.unknown.field(name), t.sensitive.field(name)}
	for key, value := range members {
		if part.value == nil && strings.EqualFold(key, name) {
			part.value = value
		}
	}
	return part
}

// elements returns those of a list, with their marks.
func (t *tree) elements() []*tree {
	list, _ := t.value.([]any)
	elements := make([]*tree, len(list))
	for i, value := range list {
		elements[i] = &tree{value, t.unknown.element(i), t.sensitive.element(i)}
	}
	return elements
}

// object returns t if it is an object or null. Anything else in its place is unknown.
func (t *tree) object() *tree {
	if _, isObject := t.value.(map[string]any); isObject || t.value == nil {
		return t
	}
	return &tree{unknown: mask{whole: true}, sensitive: t.sensitive}
}

// instanceOf sets neither Group nor Rule for a resource of another kind.
func instanceOf(r Resource, values markable) Instance {
	in := Instance{Resource: r}
	switch v := values.(type) {
	case *GroupValues:
		in.Group = v
	case *RuleValues:
		in.Rule = v
	case *azapiValues:
		switch tfconfig.KindOf(r.Type, v.Type) {
		case tfconfig.KindGroup:
			in.Group = v.group()
		case tfconfig.KindRule:
			in.Rule = v.rule()
		case tfconfig.KindOther:
		}
	}
	return in
}

// texts keeps nil as nil.
func texts[T any](list []T, text func(T) string) []string {
	if list == nil {
		return nil
	}
	out := make([]string, len(list))
	for i, v := range list {
		out[i] = text(v)
	}
	return out
}
