package terraform

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Attributes is a list of attribute names, in the azurerm provider's spelling.
type Attributes []string

// Has reports whether any of the names is in a.
func (a Attributes) Has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(a, name) })
}

// Marks says which attributes a plan cannot or must not show. A list is marked
// if any element is; an unknown element reads as "".
type Marks struct {
	Unknown   Attributes `json:"-"`
	Sensitive Attributes `json:"-"`
}

// RuleValues is a standalone or inline rule as the provider spells it. A nil
// pointer or slice is null, absent or unknown, and so differs from "" and [].
// An azapi body is translated to the same fields.
type RuleValues struct {
	// ID, ResourceGroup and GroupName are empty in an inline rule.
	ID            string `json:"id"`
	ResourceGroup string `json:"resource_group_name"`
	GroupName     string `json:"network_security_group_name"`

	Name        string  `json:"name"`
	Description *string `json:"description"`
	Priority    int     `json:"priority"`
	Direction   string  `json:"direction"`
	Access      string  `json:"access"`
	Protocol    string  `json:"protocol"`

	SourcePrefix        *string  `json:"source_address_prefix"`
	SourcePrefixes      []string `json:"source_address_prefixes"`
	SourceGroups        []string `json:"source_application_security_group_ids"`
	SourcePort          *string  `json:"source_port_range"`
	SourcePorts         []string `json:"source_port_ranges"`
	DestinationPrefix   *string  `json:"destination_address_prefix"`
	DestinationPrefixes []string `json:"destination_address_prefixes"`
	DestinationGroups   []string `json:"destination_application_security_group_ids"`
	DestinationPort     *string  `json:"destination_port_range"`
	DestinationPorts    []string `json:"destination_port_ranges"`

	Marks `json:"-"`

	subscription string // from an azapi parent_id
}

// Known reports whether the name and every value of the rule are known. Its
// NSG may still be unknown.
func (v *RuleValues) Known() bool { return FieldsOf(v.Unknown...) == 0 }

// Partial returns the rule in canonical values, with its marks. It fails as [nsg.NewPartialRule] does.
func (v *RuleValues) Partial() (nsg.PartialRule, error) {
	rule, err := nsg.NewPartialRule(v.Text(), nsg.AllFields&^FieldsOf(v.Unknown...))
	rule.Sensitive = FieldsOf(v.Sensitive...)
	return rule, err
}

// complete reports whether every part of a rule is given.
func (v *RuleValues) complete() bool {
	t := v.Text()
	return t.Priority > 0 && t.Direction != "" && t.Access != "" && t.Protocol != "" &&
		len(t.Source) > 0 && len(t.SourcePorts) > 0 && len(t.Destination) > 0 && len(t.DestinationPorts) > 0
}

// Text returns the values as they stand; unknown ones are empty.
func (v *RuleValues) Text() nsg.RuleText {
	return nsg.RuleText{
		Name: v.Name, Description: orEmpty(v.Description), Priority: v.Priority,
		Direction: v.Direction, Access: v.Access, Protocol: v.Protocol,
		Source:           join(v.SourcePrefix, v.SourcePrefixes, v.SourceGroups),
		SourcePorts:      join(v.SourcePort, v.SourcePorts, nil),
		Destination:      join(v.DestinationPrefix, v.DestinationPrefixes, v.DestinationGroups),
		DestinationPorts: join(v.DestinationPort, v.DestinationPorts, nil),
	}
}

// Group returns the NSG of a standalone rule. Parts that are not known are
// empty, as the subscription is until the rule exists.
func (v *RuleValues) Group() nsg.ID {
	if id, _, err := nsg.ParseRuleID(v.ID); err == nil {
		return id
	}
	return nsg.ID{Subscription: v.subscription, ResourceGroup: v.ResourceGroup, Name: v.GroupName}
}

func (v *RuleValues) mark(unknown, sensitive mask) { v.Marks = marks(unknown, sensitive) }

// GroupValues is an NSG's resource as the provider spells it.
type GroupValues struct {
	ID            string `json:"id"`
	Name          string `json:"name"`
	ResourceGroup string `json:"resource_group_name"`
	// Rules is the mirror, or the planned inline rules. It is nil if it is absent
	// or unknown as a whole. Only then is "security_rule" among the NSG's own
	// unknown fields; otherwise each rule has its marks.
	Rules []RuleValues `json:"security_rule"`

	Marks `json:"-"`

	subscription string // from an azapi parent_id
	// MergesLive is set if an azapi resource's ignore_body_changes covers the rules.
	MergesLive bool
}

// Group returns the NSG's id. Parts that are not known are empty.
func (v *GroupValues) Group() nsg.ID {
	if id, err := nsg.ParseID(v.ID); err == nil {
		return id
	}
	return nsg.ID{Subscription: v.subscription, ResourceGroup: v.ResourceGroup, Name: v.Name}
}

// RulesUnknown reports whether not even the number of rules is known.
func (v *GroupValues) RulesUnknown() bool { return v.Unknown.Has("security_rule") }

// NamesKnown reports whether there is a list of rules, and each has its name.
func (v *GroupValues) NamesKnown() bool {
	return v.Rules != nil && !slices.ContainsFunc(v.Rules, func(r RuleValues) bool { return r.Name == "" })
}

func (v *GroupValues) mark(unknown, sensitive mask) {
	v.Marks = marks(unknown, sensitive)
	unknown = unknown.field("security_rule")
	sensitive = sensitive.field("security_rule")
	for i := range v.Rules {
		v.Rules[i].mark(unknown.element(i), sensitive.element(i))
	}
	if v.Rules != nil {
		v.Unknown = slices.DeleteFunc(v.Unknown, func(f string) bool { return f == "security_rule" })
	}
}

// AWSRuleValues is an aws_security_group_rule. Nil is as in [RuleValues].
type AWSRuleValues struct {
	GroupID string `json:"security_group_id"`
	// Type is "ingress" or "egress".
	Type           string   `json:"type"`
	Protocol       string   `json:"protocol"`
	FromPort       int      `json:"from_port"`
	ToPort         int      `json:"to_port"`
	CIDRBlocks     []string `json:"cidr_blocks"`
	IPv6CIDRBlocks []string `json:"ipv6_cidr_blocks"`
	PrefixListIDs  []string `json:"prefix_list_ids"`
	SourceGroupID  string   `json:"source_security_group_id"`
	Self           bool     `json:"self"`
	Description    *string  `json:"description"`

	Marks `json:"-"`
}

func (v *AWSRuleValues) mark(unknown, sensitive mask) { v.Marks = marks(unknown, sensitive) }

func orEmpty(s *string) string { return *cmp.Or(s, new("")) }

func join(one *string, many, more []string) []string {
	if one == nil {
		return slices.Concat(many, more)
	}
	return slices.Concat([]string{*one}, many, more)
}

// UnreadableRule takes a cause that quotes no value.
func UnreadableRule(address string, cause error) error {
	return &nsg.Error{
		Message: fmt.Sprintf("a rule of %s cannot be read: %v", address, cause),
		Hint:    "run `terraform apply -refresh-only` to write the state again; if it was edited, put back a good copy",
		Err:     errUnreadableRule,
	}
}

var errUnreadableRule = errors.New("unreadable rule")
