package terraform

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// RuleValues is a standalone or an inline rule, from a state, a plan or the HCL.
type RuleValues struct {
	nsg.PartialRule
	// Err is set if a known name, priority, direction or access is invalid. It quotes no value.
	Err error
	// Group has the known parts of a standalone rule's NSG. The subscription is unknown until the rule exists.
	Group       nsg.ID
	SensitiveID SensitiveID
	// Spelling is nil for an azurerm rule in a state, since only the rules of a plan's changes need it.
	Spelling *Spelling
}

// GroupValues is an NSG's own resource, or a patch of an NSG.
type GroupValues struct {
	// Group has the known parts of the NSG's id.
	Group         nsg.ID
	SensitiveID   SensitiveID
	SensitiveTags bool
	// Rules is security_rule: the live rules in a state, or the planned inline rules. It is nil if security_rule is
	// absent or RulesUnknown is set, which means that not even the number of rules is known.
	Rules        []RuleValues
	RulesUnknown bool
	// MergesLive is set if an azapi resource's ignore_body_changes covers the rules.
	MergesLive bool
}

// NamesKnown reports whether there is a list of rules, and every rule's name is known.
func (v *GroupValues) NamesKnown() bool {
	return v.Rules != nil && !slices.ContainsFunc(v.Rules, func(r RuleValues) bool { return r.Name == "" })
}

// SensitiveID is the set of the parts of an NSG's id that Terraform marks sensitive.
type SensitiveID uint8

// The parts of an id. The scope is the subscription and the resource group, which share one argument in azapi.
const (
	SensitiveName SensitiveID = 1 << iota
	SensitiveScope
)

func sensitiveID(name, scope bool) (parts SensitiveID) {
	if name {
		parts |= SensitiveName
	}
	if scope {
		parts |= SensitiveScope
	}
	return parts
}

// ruleAttribute is one of the azurerm provider's attributes of a rule.
type ruleAttribute struct {
	name string
	// property is the attribute's name in ARM, and so in an azapi body.
	property string
	// field is the field of an [nsg.Rule] that the attribute goes into.
	field nsg.Fields
}

// ruleAttributes lists, for each field, the attribute for a single value before the attributes for lists.
var ruleAttributes = []ruleAttribute{
	{"name", "name", nsg.FieldName},
	{"description", "description", nsg.FieldDescription},
	{"priority", "priority", nsg.FieldPriority},
	{"direction", "direction", nsg.FieldDirection},
	{"access", "access", nsg.FieldAccess},
	{"protocol", "protocol", nsg.FieldProtocol},
	{"source_address_prefix", "sourceAddressPrefix", nsg.FieldSource},
	{"source_address_prefixes", "sourceAddressPrefixes", nsg.FieldSource},
	{"source_application_security_group_ids", "sourceApplicationSecurityGroups", nsg.FieldSource},
	{"source_port_range", "sourcePortRange", nsg.FieldSourcePorts},
	{"source_port_ranges", "sourcePortRanges", nsg.FieldSourcePorts},
	{"destination_address_prefix", "destinationAddressPrefix", nsg.FieldDestination},
	{"destination_address_prefixes", "destinationAddressPrefixes", nsg.FieldDestination},
	{"destination_application_security_group_ids", "destinationApplicationSecurityGroups", nsg.FieldDestination},
	{"destination_port_range", "destinationPortRange", nsg.FieldDestinationPorts},
	{"destination_port_ranges", "destinationPortRanges", nsg.FieldDestinationPorts},
}

// AttributesOf returns the provider's attributes for some fields of a rule, in the order of [ruleAttributes].
func AttributesOf(fields nsg.Fields) []string {
	matching := lists.Filter(ruleAttributes, func(a ruleAttribute) bool { return fields.Has(a.field) })
	return lists.Map(matching, func(a ruleAttribute) string { return a.name })
}

// FieldsOf returns the field that an attribute goes into, or 0: source_address_prefixes gives [nsg.FieldSource].
func FieldsOf(name string) nsg.Fields { return attributeNamed(name).field }

func attributeNamed(name string) ruleAttribute {
	if i := slices.IndexFunc(ruleAttributes, func(a ruleAttribute) bool { return a.name == name }); i >= 0 {
		return ruleAttributes[i]
	}
	return ruleAttribute{}
}

// Spelling is how a rule is written: which attributes are set, and to what. An unknown value reads as "".
type Spelling struct {
	nsg.RuleProperties
	// Nulls counts the attributes that are null, since a plan shows a change from null to "" or [] as a difference.
	Nulls int
}

// propertyIndex maps each ARM property to the index of its field in [nsg.RuleProperties].
var propertyIndex = func() map[string]int {
	index := map[string]int{}
	for field := range reflect.TypeFor[nsg.RuleProperties]().Fields() {
		index[field.Tag.Get("json")] = field.Index[0]
	}
	return index
}()

// field returns a pointer to the field of an ARM property.
func (s *Spelling) field(property string) any {
	return reflect.ValueOf(&s.RuleProperties).Elem().Field(propertyIndex[property]).Addr().Interface()
}

// Values returns the values of an azurerm address or port attribute, such as source_port_ranges.
func (s *Spelling) Values(attribute string) []string {
	switch value := s.field(attributeNamed(attribute).property).(type) {
	case *string:
		return lists.Without([]string{*value}, "")
	case *[]string:
		return *value
	case *[]nsg.Reference:
		return lists.Map(*value, func(r nsg.Reference) string { return r.ID })
	}
	return nil
}

func references(ids []string) []nsg.Reference {
	return lists.Map(ids, func(id string) nsg.Reference { return nsg.Reference{ID: id} })
}

// providerRule is a rule in azurerm's JSON. It is decoded without a [tree], since rules are the bulk of a large state.
type providerRule struct {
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
}

func (r *providerRule) values(m marking) (*RuleValues, error) { return new(r.rule(m)), nil }

func (r *providerRule) rule(m marking) RuleValues {
	var spelling Spelling
	text := func(value *string) string {
		if value == nil {
			spelling.Nulls++
			return ""
		}
		return *value
	}
	list := func(values []string) []string {
		if values == nil {
			spelling.Nulls++
		}
		return values
	}
	spelling.RuleProperties = nsg.RuleProperties{
		Description: text(r.Description), Priority: r.Priority,
		Direction: r.Direction, Access: r.Access, Protocol: r.Protocol,
		SourcePrefix: text(r.SourcePrefix), SourcePrefixes: list(r.SourcePrefixes),
		SourcePort: text(r.SourcePort), SourcePorts: list(r.SourcePorts),
		DestinationPrefix: text(r.DestinationPrefix), DestinationPrefixes: list(r.DestinationPrefixes),
		DestinationPort: text(r.DestinationPort), DestinationPorts: list(r.DestinationPorts),
		SourceGroups: references(list(r.SourceGroups)), DestinationGroups: references(list(r.DestinationGroups)),
	}
	v := RuleValues{Group: nsg.ID{ResourceGroup: r.ResourceGroup, Name: r.GroupName}}
	v.SensitiveID = sensitiveID(m.Sensitive.Has("network_security_group_name"), m.Sensitive.Has("resource_group_name"))
	v.PartialRule, v.Err = nsg.NewPartialRule(spelling.Text(r.Name), nsg.AllFields&^m.Unknown.ruleFields())
	v.Sensitive = m.Sensitive.ruleFields()
	if m.isChange {
		v.Spelling = new(spelling)
	}
	if r.ID != "" {
		if id, _, err := nsg.ParseRuleID(r.ID); err == nil {
			v.Group = id
		}
	}
	return v
}

// providerGroup is an NSG in azurerm's JSON. Its rules are decoded only on demand: they are half of
// a large state, and where rules are standalone nothing needs them.
type providerGroup struct {
	ID            string         `json:"id"`
	Name          string         `json:"name"`
	ResourceGroup string         `json:"resource_group_name"`
	Rules         jsontext.Value `json:"security_rule"`
}

func (g *providerGroup) id() nsg.ID {
	if id, err := nsg.ParseID(g.ID); err == nil {
		return id
	}
	return nsg.ID{ResourceGroup: g.ResourceGroup, Name: g.Name}
}

func (g *providerGroup) values(m marking) (*GroupValues, error) {
	var rules []providerRule
	if len(g.Rules) > 0 && json.Unmarshal(g.Rules, &rules, lenient) != nil {
		return nil, errShape
	}
	v := &GroupValues{
		Group: g.id(), SensitiveID: sensitiveID(m.Sensitive.Has("name"), m.Sensitive.Has("resource_group_name")),
		SensitiveTags: m.Sensitive.Has("tags"), RulesUnknown: rules == nil && m.Unknown.Has(tfconfig.RulesArgument),
	}
	if rules != nil {
		v.Rules = make([]RuleValues, len(rules))
	}
	m = m.below(tfconfig.RulesArgument)
	for i := range rules {
		v.Rules[i] = rules[i].rule(m.below(strconv.Itoa(i)))
	}
	return v, nil
}

// AWSRuleValues is an aws_security_group_rule.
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
	Description    string   `json:"description"`

	marking `json:"-"`
}

func (v *AWSRuleValues) values(m marking) (*AWSRuleValues, error) {
	v.marking = m
	return v, nil
}

// UnreadableRule returns the error for a rule with invalid values. The cause must quote no value.
func UnreadableRule(address string, cause error) error {
	return &nsg.Error{
		Message: fmt.Sprintf("a rule of %s cannot be read: %v", address, cause),
		Hint:    "run `terraform apply -refresh-only` to write the state again; if it was edited, put back a good copy",
		Err:     errUnreadableRule,
	}
}

var errUnreadableRule = errors.New("unreadable rule")
