package nsg

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// Direction is [Inbound] or [Outbound].
type Direction string

// The directions.
const (
	Inbound  Direction = "Inbound"
	Outbound Direction = "Outbound"
)

// Access is [Allow] or [Deny].
type Access string

// The verdicts.
const (
	Allow Access = "Allow"
	Deny  Access = "Deny"
)

// Opposite returns the other verdict.
func (a Access) Opposite() Access {
	if a == Allow {
		return Deny
	}
	return Allow
}

// Protocol is one of the constants below or, in lower case, a value that was
// not understood.
type Protocol string

// The protocols, spelled as Terraform's provider requires. AnyProtocol also matches protocols not listed here.
const (
	AnyProtocol Protocol = "*"
	TCP         Protocol = "Tcp"
	UDP         Protocol = "Udp"
	ICMP        Protocol = "Icmp"
	ESP         Protocol = "Esp"
	AH          Protocol = "Ah"
)

// parseProtocol returns the canonical spelling of s.
func parseProtocol(s string) Protocol {
	if isAny(s) {
		return AnyProtocol
	}
	for _, known := range []Protocol{TCP, UDP, ICMP, ESP, AH} {
		if strings.EqualFold(s, string(known)) {
			return known
		}
	}
	return Protocol(strings.ToLower(s))
}

// Rule is a security rule whose values are in canonical form.
type Rule struct {
	// Name is unique in its NSG, across both directions and without regard
	// to case.
	Name        string `json:"name"`
	Description string `json:"description"`
	// Priority is unique within a direction. The matching rule with the lowest number decides.
	Priority         int       `json:"priority"`
	Direction        Direction `json:"direction"`
	Access           Access    `json:"access"`
	Protocol         Protocol  `json:"protocol"`
	Source           Addresses `json:"source"`
	SourcePorts      Ports     `json:"sourcePorts"`
	Destination      Addresses `json:"destination"`
	DestinationPorts Ports     `json:"destinationPorts"`
	// Raw is the JSON that a live rule was read from. Writes use it, since the
	// values above lose spellings and unknown fields.
	Raw []byte `json:"-"`

	// unreadSide is the first address or port field that has no value in the rule's JSON, or 0. See [Rule.Unread].
	unreadSide Fields
}

// RuleText holds a rule's unparsed values. Each list combines the singular field, the plural field and, for
// addresses, the application security groups. Empty strings in a list are skipped.
type RuleText struct {
	Name, Description           string
	Priority                    int
	Direction, Access, Protocol string
	Source, SourcePorts         []string
	Destination                 []string
	DestinationPorts            []string
}

// NewRule converts text to a canonical rule. It fails only if the name, priority, direction or access is missing
// or invalid. Other unrecognized values are kept as unknown sets. Its errors quote no value, since the text may
// come from a Terraform state, which holds secrets.
func NewRule(text RuleText) (Rule, error) {
	partial, err := NewPartialRule(text, AllFields)
	if err != nil {
		return Rule{}, err
	}
	return partial.Rule, nil
}

// NewPartialRule is like [NewRule], for text in which only some fields are known. It returns the rule even on
// error, so that a report can show the invalid rule.
func NewPartialRule(text RuleText, known Fields) (PartialRule, error) {
	r := Rule{
		Name:             text.Name,
		Description:      norm.NFC.String(text.Description), // as Terraform does with every string
		Priority:         text.Priority,
		Direction:        canonicalCase(Direction(text.Direction), Inbound, Outbound),
		Access:           canonicalCase(Access(text.Access), Allow, Deny),
		Protocol:         parseProtocol(text.Protocol),
		Source:           ParseAddresses(text.Source...),
		SourcePorts:      ParsePorts(text.SourcePorts...),
		Destination:      ParseAddresses(text.Destination...),
		DestinationPorts: ParsePorts(text.DestinationPorts...),
	}
	var err error
	switch {
	case known.Has(FieldName) && r.Name == "":
		err = errors.New("it has no name")
	case known.Has(FieldPriority) && r.Priority <= 0:
		err = errors.New("it has no priority")
	case known.Has(FieldDirection) && r.Direction != Inbound && r.Direction != Outbound:
		err = errors.New("its direction is neither Inbound nor Outbound")
	case known.Has(FieldAccess) && r.Access != Allow && r.Access != Deny:
		err = errors.New("its access is neither Allow nor Deny")
	}
	return PartialRule{Rule: r, Known: known}, err
}

// canonicalCase returns the known value that equals s apart from case ("Inbound" for "INBOUND"), or else s.
func canonicalCase[S ~string](s S, known ...S) S {
	for _, k := range known {
		if strings.EqualFold(string(s), string(k)) {
			return k
		}
	}
	return s
}

// Key returns the name in lower case, for use as a map key.
func (r Rule) Key() string { return strings.ToLower(r.Name) }

// Equivalent reports whether both rules are equal in all [MatchFields]. Name, priority and description may differ.
func (r Rule) Equivalent(o Rule) bool {
	return r.Direction == o.Direction && r.Access == o.Access && r.Protocol == o.Protocol &&
		r.DestinationPorts.Equal(o.DestinationPorts) && r.Source.Equal(o.Source) &&
		r.Destination.Equal(o.Destination) && r.SourcePorts.Equal(o.SourcePorts)
}

// Equal reports whether both rules mean the same in every field.
func (r Rule) Equal(o Rule) bool {
	return r.Priority == o.Priority && strings.EqualFold(r.Name, o.Name) &&
		r.Description == o.Description && r.Equivalent(o)
}

// Compare orders rules as Azure evaluates them, inbound rules first.
func Compare(a, b Rule) int {
	return cmp.Or(cmp.Compare(a.Direction, b.Direction), cmp.Compare(a.Priority, b.Priority))
}

// Find returns the rule with the given name, ignoring case.
func Find(rules []Rule, name string) (Rule, bool) {
	i := slices.IndexFunc(rules, func(r Rule) bool { return strings.EqualFold(r.Name, name) })
	if i < 0 {
		return Rule{}, false
	}
	return rules[i], true
}

// Names returns the rules' names, in order.
func Names(rules []Rule) []string {
	names := make([]string, len(rules))
	for i, r := range rules {
		names[i] = r.Name
	}
	return names
}
