package nsg

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// ARM nests most fields under "properties" and the Azure CLI flattens them.
// Each type below therefore has its fields in both places.

// groupJSON is an NSG as JSON.
type groupJSON struct {
	ID       string            `json:"id"`
	Etag     string            `json:"etag"`
	Location string            `json:"location"`
	Tags     map[string]string `json:"tags"`
	groupFields
	Properties groupFields `json:"properties"`
}

type groupFields struct {
	State      string      `json:"provisioningState"`
	GUID       string      `json:"resourceGuid"`
	Rules      ruleList    `json:"securityRules"`
	Subnets    attachments `json:"subnets"`
	Interfaces attachments `json:"networkInterfaces"`
}

// ruleList decodes a JSON list of rules one at a time, reusing one ruleJSON to save memory.
type ruleList struct {
	keepsRaw bool
	// rules is nil if the list is null or absent. err is the error of the first invalid rule.
	rules []Rule
	err   error
}

func (l *ruleList) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	if dec.PeekKind() != '[' {
		return json.UnmarshalDecode(dec, new([]ruleJSON)) // accepts null; any other value is a type error
	}
	_, err := dec.ReadToken()
	rules := make([]Rule, 0, 32) // on the stack
	var in ruleJSON
	for err == nil && dec.PeekKind() != ']' {
		var rule Rule
		var ruleErr error
		if l.keepsRaw {
			var raw jsontext.Value
			raw, err = dec.ReadValue()
			rule, ruleErr = ParseRule(raw.Clone())
		} else {
			in = ruleJSON{}
			err = json.UnmarshalDecode(dec, &in)
			rule, ruleErr = in.rule()
		}
		rules = append(rules, rule)
		l.err = cmp.Or(l.err, ruleErr)
	}
	if err != nil {
		return err
	}
	l.rules = append([]Rule{}, rules...)
	_, err = dec.ReadToken()
	return err
}

// attachments is a list of subnets or interfaces. A null list means none, and an absent list may mean unknown.
type attachments struct {
	given bool
	list  []Reference
}

func (a *attachments) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	a.given = true
	return json.UnmarshalDecode(dec, &a.list)
}

// isNested reports whether the JSON has ARM's nested form, and not the Azure CLI's flat form.
func (in *groupJSON) isNested() bool { return in.Properties.Rules.rules != nil }

// showsAttachments reports whether the JSON would list the NSG's subnets and interfaces if it had any. A missing
// list is ambiguous: Azure omits an empty list, and a --query omits any list that it does not select.
func (in *groupJSON) showsAttachments() bool {
	// A hand-written --query rarely selects these fields, so they mark a complete object.
	isWhole := in.isNested() || in.GUID != "" || in.Etag != "" && in.State != ""
	return isWhole || in.Subnets.given && in.Interfaces.given
}

type ruleJSON struct {
	Name string `json:"name"`
	RuleProperties
	Properties RuleProperties `json:"properties"`
}

// RuleProperties holds the fields of a rule in ARM's JSON, except its name.
type RuleProperties struct {
	Description         string      `json:"description"`
	Priority            int         `json:"priority"`
	Direction           string      `json:"direction"`
	Access              string      `json:"access"`
	Protocol            string      `json:"protocol"`
	SourcePrefix        string      `json:"sourceAddressPrefix"`
	SourcePrefixes      []string    `json:"sourceAddressPrefixes"`
	SourceGroups        []Reference `json:"sourceApplicationSecurityGroups"`
	SourcePort          string      `json:"sourcePortRange"`
	SourcePorts         []string    `json:"sourcePortRanges"`
	DestinationPrefix   string      `json:"destinationAddressPrefix"`
	DestinationPrefixes []string    `json:"destinationAddressPrefixes"`
	DestinationGroups   []Reference `json:"destinationApplicationSecurityGroups"`
	DestinationPort     string      `json:"destinationPortRange"`
	DestinationPorts    []string    `json:"destinationPortRanges"`
}

// Text converts p to a [RuleText], merging singular and plural properties such as sourcePortRange(s).
func (p *RuleProperties) Text(name string) RuleText {
	singulars := []string{p.SourcePrefix, p.SourcePort, p.DestinationPrefix, p.DestinationPort} // one allocation
	return RuleText{
		Name: name, Description: p.Description, Priority: p.Priority,
		Direction: p.Direction, Access: p.Access, Protocol: p.Protocol,
		Source:           joinSide(singulars[0:1:1], p.SourcePrefixes, p.SourceGroups),
		SourcePorts:      joinSide(singulars[1:2:2], p.SourcePorts, nil),
		Destination:      joinSide(singulars[2:3:3], p.DestinationPrefixes, p.DestinationGroups),
		DestinationPorts: joinSide(singulars[3:], p.DestinationPorts, nil),
	}
}

func joinSide(singular, plural []string, groups []Reference) []string {
	switch {
	case singular[0] == "" && len(groups) == 0:
		return plural
	case len(plural)+len(groups) == 0:
		return singular
	}
	return slices.Concat(plural, singular, ids(groups))
}

func hasValue(side []string) bool {
	return slices.ContainsFunc(side, func(value string) bool { return strings.TrimSpace(value) != "" })
}

// Reference is how ARM's JSON refers to another resource.
type Reference struct {
	ID string `json:"id"`
}

func ids(refs []Reference) []string {
	var out []string
	for _, r := range refs {
		out = append(out, r.ID)
	}
	return out
}

// lenient accepts invalid UTF-8, so that a description saved in a legacy code page does not fail the rule.
var lenient = jsontext.AllowInvalidUTF8(true)

// wrongType rewords a decoder's error to name the JSON field instead of the Go type. The name argument
// identifies the NSG or rule, and is empty if the decoder did not get that far.
func wrongType(what, name string, err error) error {
	e, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return err
	}
	if name != "" {
		what = fmt.Sprintf("%s, %q,", what, name)
	}
	if e.JSONPointer == "" {
		return fmt.Errorf("%s is not a JSON object", what)
	}
	return fmt.Errorf("%s has a value of the wrong type in %s", what, strings.TrimPrefix(string(e.JSONPointer), "/"))
}

// ParseGroup reads one NSG in the JSON of ARM or of the Azure CLI. The
// result keeps data as its Raw.
func ParseGroup(data []byte) (Group, error) {
	g, err := parseGroup(data, ruleList{keepsRaw: true})
	if err == nil {
		g.Raw = data
	}
	return g, err
}

// ParseGroupValues is like [ParseGroup], for an NSG that will not be written. It sets no Raw field, of the NSG
// or of its rules, and so parses data only once.
func ParseGroupValues(data []byte) (Group, error) { return parseGroup(data, ruleList{}) }

func parseGroup(data []byte, list ruleList) (Group, error) {
	in := groupJSON{groupFields: groupFields{Rules: list}, Properties: groupFields{Rules: list}}
	if err := json.Unmarshal(data, &in, lenient); err != nil {
		return Group{}, wrongType("an NSG", in.ID, err)
	}
	id, err := ParseID(in.ID)
	if err != nil {
		return Group{}, err
	}
	f := &in.groupFields
	if in.isNested() {
		f = &in.Properties
	}
	if f.Rules.rules == nil {
		// Azure always sends the list, so a --query must have removed it.
		return Group{}, fmt.Errorf("NSG %s has no securityRules field, so its rules are unknown", id.Name)
	}
	if f.Rules.err != nil {
		return Group{}, fmt.Errorf("NSG %s: %w", id.Name, f.Rules.err)
	}
	g := Group{
		ID: id, Etag: in.Etag, GUID: f.GUID, State: f.State, Location: in.Location, Tags: in.Tags,
		Subnets: ids(f.Subnets.list), Interfaces: ids(f.Interfaces.list),
		Rules: f.Rules.rules,
	}
	g.AttachmentsUnknown = len(g.Subnets)+len(g.Interfaces) == 0 && !in.showsAttachments()
	seen := make(map[string]bool, len(g.Rules))
	for i := range g.Rules {
		key := g.Rules[i].Key()
		if seen[key] {
			return Group{}, fmt.Errorf("NSG %s has two rules named %q", id.Name, g.Rules[i].Name)
		}
		seen[key] = true
	}
	slices.SortStableFunc(g.Rules, Compare)
	return g, nil
}

// ParseRule reads one rule in the JSON of ARM or of the Azure CLI. The result
// keeps data as its Raw.
func ParseRule(data []byte) (Rule, error) {
	var in ruleJSON
	if err := json.Unmarshal(data, &in, lenient); err != nil {
		return Rule{}, wrongType("a rule", in.Name, err)
	}
	r, err := in.rule()
	if err == nil {
		r.Raw = data
	}
	return r, err
}

func (in *ruleJSON) rule() (Rule, error) {
	if strings.TrimSpace(in.Name) == "" {
		return Rule{}, errors.New("a rule has no name")
	}
	properties := &in.Properties
	if reflect.ValueOf(properties).Elem().IsZero() {
		properties = &in.RuleProperties
	}
	text := properties.Text(in.Name)
	// Azure requires all four sides (source, destination and their ports), so an empty side means that its JSON
	// field is missing or unknown to us. Give the side a placeholder name, since an empty set would match nothing.
	var unread Fields
	side := func(field Fields, values []string) []string {
		if hasValue(values) {
			return values
		}
		unread = cmp.Or(unread, field)
		return []string{"the unread " + field.InWords() + " of " + in.Name}
	}
	text.Source = side(FieldSource, text.Source)
	text.SourcePorts = side(FieldSourcePorts, text.SourcePorts)
	text.Destination = side(FieldDestination, text.Destination)
	text.DestinationPorts = side(FieldDestinationPorts, text.DestinationPorts)
	r, err := NewRule(text)
	if err != nil {
		return Rule{}, fmt.Errorf("rule %q: %w", in.Name, err)
	}
	r.unreadSide = unread
	return r, nil
}

// Unread returns the first address or port field that has no value in the rule's JSON, or 0 if all four have values.
func (r Rule) Unread() Fields { return r.unreadSide }
