package armsim

import (
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
)

// Azure's real error codes are used where they are known. The codes for a bad name, enum or rule count, and for
// a field that is given in two forms, are guesses.

var (
	ruleName    = regexp.MustCompile(`^\w([\w.-]{0,78}\w)?$`)
	platformTag = regexp.MustCompile(`(?i)^AzurePlatform(DNS|IMDS|LKM)$`)
	// Azure accepts a bare number, such as "111", as if it were a service tag.
	serviceTag = regexp.MustCompile(`^([A-Za-z][\w.]*|\d+)$`)
)

// ruleProperties are the properties that are validated.
type ruleProperties struct {
	Description, Protocol, Access, Direction string
	Priority                                 int

	SourcePortRange, DestinationPortRange   string
	SourcePortRanges, DestinationPortRanges []string

	SourceAddressPrefix, DestinationAddressPrefix     string
	SourceAddressPrefixes, DestinationAddressPrefixes []string

	SourceApplicationSecurityGroups, DestinationApplicationSecurityGroups []link
}

// A validation runs a series of checks, and keeps the error reply of the first that fails.
type validation struct {
	refusal *reply
	// ruleID is the rule being checked. families is the set of its address lengths: 32 for IPv4, 128 for IPv6.
	ruleID   string
	families map[int]bool
}

func (v *validation) refuseIf(isWrong bool, code, format string, args ...any) {
	if isWrong && v.refusal == nil {
		v.refusal = badRequest(code, format, args...)
	}
}

// validate checks the rules being written. The all argument is the NSG's whole rule list after the write.
func validate(g *nsg, all []*securityRule, written ...*securityRule) *reply {
	const maxRules = 2000
	var v validation
	for _, r := range written {
		v.checkRule(g, r)
		for _, other := range all {
			if other == r {
				continue
			}
			v.refuseIf(strings.EqualFold(other.name, r.name), "InvalidRequestFormat", "Two rules have one name.")
			if other.priority == r.priority {
				v.refuseIf(strings.EqualFold(other.direction, r.direction), "SecurityRuleConflict",
					"Security rule %s conflicts with rule %s. Rules cannot have the same Priority and Direction.",
					other.name, r.name)
			}
		}
	}
	v.refuseIf(len(all) > maxRules, "SecurityRuleCountLimitReached",
		"A network security group cannot have more than %d rules.", maxRules)
	return v.refusal
}

// checkRule checks a rule's own content.
func (v *validation) checkRule(g *nsg, r *securityRule) {
	v.ruleID = g.id + "/securityRules/" + r.name
	v.families = map[int]bool{}
	var p ruleProperties
	members := r.properties[1:] // drop the leading comma; parseRule always adds some members
	err := json.Unmarshal(slices.Concat([]byte("{"), members, []byte("}")), &p, json.MatchCaseInsensitiveNames(true))
	v.refuseIf(err != nil, "InvalidRequestFormat", "Cannot parse the request: %v.", err)
	v.refuseIf(!ruleName.MatchString(r.name), "InvalidResourceName", "Resource name %s is invalid.", r.name)
	v.refuseIf(p.Priority < 100 || p.Priority > 4096, "SecurityRuleInvalidPriority",
		"Security rule has invalid Priority. Value provided: %d Allowed range 100-4096.", p.Priority)
	v.refuseIf(utf8.RuneCountInString(p.Description) > 140, "SecurityRuleDescriptionTooLong",
		"Security rule description cannot exceed 140 chars.")
	v.checkEnum("Protocol", p.Protocol, "Tcp", "Udp", "Icmp", "Esp", "Ah", "*")
	v.checkEnum("Access", p.Access, "Allow", "Deny")
	v.checkEnum("Direction", p.Direction, "Inbound", "Outbound")
	v.checkPorts("Source", p.SourcePortRange, p.SourcePortRanges)
	v.checkPorts("Destination", p.DestinationPortRange, p.DestinationPortRanges)
	v.checkAddresses("Source", p.SourceAddressPrefix, p.SourceAddressPrefixes, p.SourceApplicationSecurityGroups)
	v.checkAddresses("Destination", p.DestinationAddressPrefix, p.DestinationAddressPrefixes,
		p.DestinationApplicationSecurityGroups)
	v.refuseIf(len(v.families) > 1, "ResourceCannotContainAddressPrefixesFromDifferentAddressFamilies",
		"Resource %s cannot contain address prefixes from different address families.", v.ruleID)
	if tag := p.DestinationAddressPrefix; platformTag.MatchString(tag) {
		v.refuseIf(!strings.EqualFold(p.Access, "Deny"), "SecurityRuleInvalidAccessType",
			"Security rule %s can only deny %s.", v.ruleID, tag)
		v.refuseIf(p.SourceAddressPrefix != "*", "InvalidDNSExfilSourceTag",
			"Security rule %s must have the source * with %s.", v.ruleID, tag)
	}
}

func (v *validation) checkEnum(field, value string, allowed ...string) {
	isAllowed := slices.ContainsFunc(allowed, func(word string) bool { return strings.EqualFold(word, value) })
	v.refuseIf(!isAllowed, "SecurityRuleInvalid"+field,
		"Security rule has invalid %s. Value provided: %s Allowed values: %s.",
		field, value, strings.Join(allowed, ", "))
}

func (v *validation) checkPorts(side, single string, list []string) {
	v.refuseIf(single == "" && len(list) == 0, "SecurityRuleParametersMissingForPortRanges",
		"Security rule %s must have %sPortRange or %[2]sPortRanges.", v.ruleID, side)
	v.refuseIf(single != "" && len(list) > 0, "SecurityRuleParametersConflict",
		"Security rule %s cannot have both %sPortRange and %[2]sPortRanges.", v.ruleID, side)
	v.refuseIf(slices.Contains(list, "*"), "SecurityRuleParameterContainsInvalidPortRanges",
		"Security rule %s cannot have * in %sPortRanges.", v.ruleID, side)
	if single != "" && single != "*" {
		list = []string{single}
	}
	for _, ports := range list {
		ends := strings.SplitN(ports, "-", 2)
		low, lowErr := strconv.ParseUint(ends[0], 10, 16)
		high, highErr := strconv.ParseUint(ends[len(ends)-1], 10, 16)
		v.refuseIf(lowErr != nil || highErr != nil || low > high, "SecurityRuleInvalidPortRange",
			"Security rule has invalid Port range. Value provided: %s. "+
				"Value should be an integer OR integer range with '-' delimiter. Valid range 0-65535.", ports)
	}
}

func (v *validation) checkAddresses(side, single string, list []string, groups []link) {
	const forms = "%sAddressPrefix, %[2]sAddressPrefixes and %[2]sApplicationSecurityGroups."
	given := min(1, len(single)) + min(1, len(list)) + min(1, len(groups))
	v.refuseIf(given == 0, "SecurityRuleParametersMissing", "Security rule %s must have one of "+forms, v.ruleID, side)
	v.refuseIf(given > 1, "SecurityRuleParametersConflict",
		"Security rule %s can have only one of "+forms, v.ruleID, side)
	if single != "" && !isTag(single) {
		list = []string{single}
	}

	prefixes := make([]netip.Prefix, len(list))
	for i, text := range list {
		v.refuseIf(isTag(text), "SecurityRuleParameterContainsUnsupportedValue",
			"Security rule %s cannot have %s in %sAddressPrefixes.", v.ruleID, text, side)
		prefixes[i], _ = netip.ParsePrefix(text)
		if address, err := netip.ParseAddr(text); err == nil && address.Zone() == "" {
			prefixes[i] = netip.PrefixFrom(address, address.BitLen())
		}
		v.refuseIf(!prefixes[i].IsValid() || prefixes[i] != prefixes[i].Masked(), "SecurityRuleInvalidAddressPrefix",
			"Security rule %s has invalid Address prefix. Value provided: %s", v.ruleID, text)
		v.families[prefixes[i].Addr().BitLen()] = true
	}
	// Two prefixes are either nested or disjoint, so after sorting it is enough to compare neighbours.
	slices.SortFunc(prefixes, netip.Prefix.Compare)
	for i := 1; i < len(prefixes); i++ {
		v.refuseIf(prefixes[i-1].Overlaps(prefixes[i]), "OverlappingSubnetsNotPermittedInSecurityRule",
			"Security rule %s has overlapping prefixes %s and %s in %sAddressPrefixes.",
			v.ruleID, prefixes[i-1], prefixes[i], side)
	}
}

func isTag(text string) bool {
	return text == "*" || serviceTag.MatchString(text) && !strings.EqualFold(text, "any")
}
