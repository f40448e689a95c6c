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

// This file reads the azapi provider's resources, whose bodies use ARM's property names.

func isAzAPI(resourceType string) bool { return strings.HasPrefix(resourceType, "azapi_") }

// managedType returns a resource's Terraform type or, for azapi, the [tfconfig.ARMType] that it manages. The
// sides are a change's values before and after, and may be nil. The first side with a known type is used.
func managedType(resourceType string, sides ...*tree) string {
	if !isAzAPI(resourceType) {
		return resourceType
	}
	var versioned string
	for _, t := range sides {
		versioned = cmp.Or(versioned, t.text("type"))
	}
	return tfconfig.ARMType(versioned)
}

// typeUnknown reports whether an azapi resource's ARM type is unknown. Its API version does not matter.
func (t *tree) typeUnknown() bool { return Known(tfconfig.ARMType(t.partialText("type"))) == "" }

// armID returns an azapi resource's id, or "" if that is unknown.
func (t *tree) armID() string { return cmp.Or(t.text("resource_id"), t.text("id")) }

// The segments that lie between the id of a resource's parent and the resource's name.
const (
	beforeGroupName = "/providers/Microsoft.Network/" + groupsSegment + "/"
	beforeRuleName  = "/" + rulesSegment + "/"
)

// targetOf returns the known parts of the id of an azapi NSG or rule. beforeName is one of the constants above.
func targetOf(t *tree, beforeName string) (group nsg.ID, rule string) {
	id := t.partialText("resource_id")
	if parent := t.partialText("parent_id"); parent != "" || id == "" {
		id = parent + beforeName + t.partialText("name")
	}
	return parseTarget(cmp.Or(t.armID(), id))
}

func hasSensitiveParent(t *tree) bool {
	return t.isSensitive("parent_id") || t.isSensitive("resource_id")
}

// armGroupOrRule reads an azapi resource. Both results are nil if t is nil, or has another ARM type.
func armGroupOrRule(resourceType string, t *tree) (*GroupValues, *RuleValues) {
	if t == nil {
		return nil, nil
	}
	switch tfconfig.KindOf(resourceType, t.partialText("type")) {
	case tfconfig.KindGroup:
		return armGroup(t), nil
	case tfconfig.KindRule:
		return nil, armRule(t)
	default:
		return nil, nil
	}
}

func armRule(t *tree) *RuleValues {
	group, name := targetOf(t, beforeRuleName)
	r := ruleInBody(&tree{value: name, sensitive: t.sensitive.below("name")}, t.member("body", "properties"))
	r.Group = group
	r.SensitiveID = sensitiveID(hasSensitiveParent(t), hasSensitiveParent(t))
	return &r
}

func armGroup(t *tree) *GroupValues {
	g := &GroupValues{
		SensitiveID:   sensitiveID(t.isSensitive("name"), hasSensitiveParent(t)),
		SensitiveTags: t.sensitive.Has("tags") || t.isSensitive("body.tags"),
		MergesLive:    covers(t.texts(mergeArgument), rulesPath),
	}
	g.Group, _ = targetOf(t, beforeGroupName)
	rules := t.member("body", "properties", rulesSegment)
	if _, isList := rules.value.([]any); isList {
		g.Rules = []RuleValues{}
	}
	g.RulesUnknown = g.Rules == nil && rules.value != nil
	for _, rule := range rules.elements() {
		g.Rules = append(g.Rules, ruleInBody(rule.member("name"), rule.member("properties")))
	}
	return g
}

func ruleInBody(name, properties *tree) RuleValues {
	return parseRule(name, func(attribute ruleAttribute) *tree { return properties.member(attribute.property) })
}

// parseRule collects a rule's ARM properties, and parses them as package nsg parses a live rule. If a required
// property is absent, every field but the name is unknown: a patch takes the rest from the live rule, and a body
// may have the rest in sensitive_body. An address or a port of "" counts as invalid, not absent.
func parseRule(name *tree, valueOf func(ruleAttribute) *tree) RuleValues {
	v := RuleValues{Spelling: new(Spelling)}
	var nameText string
	var given, unknown, sensitive nsg.Fields
	for _, attribute := range ruleAttributes {
		part := name
		var field any = &nameText
		if attribute.field != nsg.FieldName {
			part = valueOf(attribute)
			field = v.Spelling.field(attribute.property)
		}
		if part.value == nil {
			v.Spelling.Nulls++
		} else if !store(field, part.value) {
			unknown |= attribute.field
		}
		if len(part.at("")) > 0 { // neither null nor []
			given |= attribute.field
		}
		if len(part.sensitive) > 0 {
			sensitive |= attribute.field
		}
	}
	text := v.Spelling.Text(nameText)
	isComplete := given&nsg.MatchFields == nsg.MatchFields &&
		text.Priority > 0 && text.Direction != "" && text.Access != "" && text.Protocol != ""
	if unknown == 0 && !isComplete {
		unknown = nsg.ValueFields
	}
	if nameText == "" {
		unknown |= nsg.FieldName
	}
	v.PartialRule, v.Err = nsg.NewPartialRule(text, nsg.AllFields&^unknown)
	v.Sensitive = sensitive
	return v
}

// store sets a field of a [Spelling] through a pointer. It reports whether the value is known, and of the right kind.
func store(field, value any) bool {
	text, known := scalarText(value)
	list, isKnownList := value.([]any)
	texts := make([]string, len(list))
	for i, element := range list {
		texts[i], known = scalarText(element)
		isKnownList = isKnownList && known
	}
	switch field := field.(type) {
	case *string:
		*field = text
	case *int:
		number, err := strconv.Atoi(text)
		*field = number
		return err == nil
	case *[]string:
		*field = texts
		return isKnownList
	case *[]nsg.Reference:
		*field = references(texts)
		return isKnownList
	}
	return known && list == nil
}

// scalarText returns the text of a string, of a number, or of a reference such as {"id": …}, all of which ARM
// accepts in a rule. It returns "" for an unknown value.
func scalarText(value any) (text string, known bool) {
	switch v := value.(type) {
	case nil:
		return "", true
	case string:
		return Known(v), !hasGap(v)
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64), true
	case map[string]any:
		if id, isText := armtemplate.Member(v, "id").(string); isText {
			return scalarText(id)
		}
	}
	return "", false
}

const (
	// mergeArgument lists the paths in a body where azapi's update sends the live values, not the configured ones.
	mergeArgument = "ignore_body_changes"
	rulesPath     = "body.properties.securityRules"
)

// covers reports whether one of azapi's body paths includes an attribute: "properties" covers "body.properties.access".
func covers(bodyPaths []string, attribute string) bool {
	return slices.ContainsFunc(bodyPaths, func(path string) bool {
		return strings.HasPrefix(strings.ToLower(attribute)+".", "body."+strings.ToLower(path)+".")
	})
}

// MergesLive reports whether azapi's update of an NSG keeps the live rules, because of ignore_body_changes.
func (p *Plan) MergesLive(c Change[GroupValues]) (merges, known bool) {
	paths, known := p.mergedPaths(c.Address)
	return c.After.MergesLive || covers(paths, rulesPath), c.After.MergesLive || known
}

// KeepsGroups reports whether azapi's update of a resource surely keeps the NSGs on its subnets or interfaces.
func (p *Plan) KeepsGroups(c Change[NetworkValues]) bool {
	if c.Type != tfconfig.AzAPIType || c.Action != Update || c.After == nil {
		return false
	}
	configured, _ := p.mergedPaths(c.Address)
	return covers(slices.Concat(c.After.merged, configured), c.After.groupPath)
}

// mergedPaths reads [mergeArgument] from the configuration. It is write-only from azapi 2.12, so plan values lack it.
func (p *Plan) mergedPaths(address string) (paths []string, known bool) {
	if r := p.Config.Resource(address); r != nil && r.Attr(mergeArgument) != nil {
		if list := treeOf(r.Module.Eval(r.Attr(mergeArgument).Expr)); !list.isUnknown("") {
			return list.texts(""), true
		}
		return nil, false
	}
	if d := p.Declaration(address); d.Sets(mergeArgument) {
		err := json.Unmarshal(d.constants[mergeArgument], &paths)
		return paths, err == nil
	}
	return nil, true
}
