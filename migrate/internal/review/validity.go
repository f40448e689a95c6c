package review

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Only what Azure or the provider is known to refuse is a fault here. "Any", a
// range of addresses and an unfamiliar service tag all pass.

const maxName, maxDescription, maxApplicationGroups = 80, 140, 10

var (
	serviceTag = regexp.MustCompile(`^[A-Za-z][\w.]*$`)
	// meantAsIP is text that can be nothing but an IPv4 address or a prefix.
	meantAsIP = regexp.MustCompile(`^(\d+\.){3}\d+$|^[\dA-Fa-f.:]+/\d*$`)
	// Go refuses an octet with a leading zero. Azure may not.
	leadingZero = regexp.MustCompile(`(^|[./])0\d`)
)

// checkValidity judges the rules that the apply sends. A value that Azure holds already it has accepted once.
func (g *group) checkValidity() {
	for _, r := range g.sentRules() {
		j := r.judge()
		fresh := j.found
		if live := g.liveName[r.key]; live != nil && len(fresh) > 0 {
			fresh = without(fresh, live.judge().found)
		}
		switch {
		case len(fresh) > 0:
			r.refused = true
			message := fmt.Sprintf("The apply will refuse %s: %s.", r.label(), strings.Join(fresh, "; "))
			g.report(g.addressOf(r), check.InvalidRule.New(message, "", r.label()))
		case len(j.onceAccepted) > 0:
			message := fmt.Sprintf("The apply sends the live rule %s back to Azure, which may now refuse it: %s.",
				r.label(), strings.Join(j.onceAccepted, "; "))
			g.report(g.addressOf(r), check.ResendsInvalidRule.New(message, "Correct that rule first.", r.label()))
		}
	}
}

// sentRules returns the rules in the apply's requests. An update of a group sends every rule that it keeps.
func (g *group) sentRules() []*rule {
	if g.action() == terraform.Update && !g.overwrites && !g.inlineUnknown {
		return g.final
	}
	return slices.Concat(g.sentInline(), newRules(g.writers()))
}

// judge collects the faults of one rule.
type judge struct {
	*rule
	found []string
	// onceAccepted holds those of them that an old live rule can have.
	onceAccepted []string
}

func (j *judge) fault(is bool, format string, args ...any) {
	if is {
		j.found = append(j.found, fmt.Sprintf(format, args...))
	}
}

// prefixFault is a fault of well-formed prefixes, which Azure has not always refused.
func (j *judge) prefixFault(is bool, format string, args ...any) {
	if j.fault(is, format, args...); is {
		j.onceAccepted = append(j.onceAccepted, j.found[len(j.found)-1])
	}
}

// quote shows a value of a field.
func (j *judge) quote(f field, value string) string {
	if j.hidden(f) {
		return sensitiveText
	}
	return fmt.Sprintf("%q", value)
}

func (r *rule) judge() *judge {
	j, v := &judge{rule: r}, r.values
	j.fault(v.Name != "" && !names.IsValid(v.Name),
		"a name has up to %d letters, digits, _, . and -, and neither begins nor ends with . or -", maxName)
	j.fault(!r.unknown(priorityField) && (r.Priority < minPriority || r.Priority > maxPriority),
		"priority %s is outside %d-%d", r.show(priorityField), minPriority, maxPriority)
	j.fault(utf8.RuneCountInString(r.Description) > maxDescription,
		"its description is longer than %d characters", maxDescription)
	j.enum(directionField, v.Direction, "Inbound", "Outbound")
	j.enum(accessField, v.Access, "Allow", "Deny")
	j.enum(protocolField, v.Protocol, "Tcp", "Udp", "Icmp", "Esp", "Ah", "*")
	j.addresses(sourceField, v.SourcePrefix, v.SourcePrefixes, v.SourceGroups)
	j.ports(sourcePortsField, v.SourcePort, v.SourcePorts)
	j.addresses(destinationField, v.DestinationPrefix, v.DestinationPrefixes, v.DestinationGroups)
	j.ports(destinationPortsField, v.DestinationPort, v.DestinationPorts)
	j.families()
	j.platformTag()
	return j
}

func (j *judge) families() {
	ranges := slices.Concat(j.Source.Ranges(), j.Destination.Ranges())
	v4 := filter(ranges, func(r nsg.AddressRange) bool { return r.First.Is4() })
	j.prefixFault(len(v4) > 0 && len(v4) < len(ranges), "it mixes IPv4 and IPv6, which need a rule each")
}

// platformTag judges a rule to one of the tags that switch a service of the platform off.
func (j *judge) platformTag() {
	if !traffic.IsForPlatform(j.Rule) {
		return
	}
	tag := j.Destination.String()
	to := "a rule to " + j.quote(destinationField, tag)
	j.fault(j.Access == nsg.Allow, "%s can only deny", to)
	j.fault(!j.Source.Any() && !j.unknown(sourceField), "%s must have the source *", to)
	narrowed := j.Protocol != nsg.AnyProtocol || !j.SourcePorts.Any() || !j.DestinationPorts.Any()
	known := !j.unknown(protocolField, sourcePortsField, destinationPortsField)
	j.fault(strings.EqualFold(tag, "AzurePlatformDNS") && known && narrowed,
		"%s must have * for its protocol and its ports", to)
}

func (j *judge) enum(f field, value string, allowed ...string) {
	known := slices.ContainsFunc(append(allowed, "any"), func(s string) bool { return strings.EqualFold(s, value) })
	j.fault(!known && !j.unknown(f),
		"%s %s is not one of %s", f.name, j.quote(f, value), strings.Join(allowed, ", "))
}

// forms demands exactly one of a field's attributes, and returns the values of
// the first two.
func (j *judge) forms(f field, single *string, lists ...[]string) []string {
	var values, given []string
	if single != nil && *single != "" {
		values, given = []string{*single}, []string{f.attributes[0]}
	}
	for i, l := range lists {
		if len(l) > 0 {
			given = append(given, f.attributes[i+1])
		}
	}
	j.fault(len(given) > 1, "it sets %s, and may set only one", list(given))
	j.fault(len(given) == 0 && !j.unknown(f), "it sets none of %s", list(f.attributes))
	return append(values, lists[0]...)
}

func (j *judge) ports(f field, single *string, many []string) {
	j.fault(slices.Contains(many, "*"), `%s cannot hold * (write "0-65535")`, f.attributes[1])
	for _, value := range j.forms(f, single, many) {
		j.fault(len(nsg.ParsePorts(value).Names()) > 0,
			"%s is not one port or one range within 0-65535", j.quote(f, value))
	}
}

func (j *judge) addresses(f field, single *string, many, groups []string) {
	j.fault(len(groups) > maxApplicationGroups, "%s has more than %d groups", f.attributes[2], maxApplicationGroups)
	for _, value := range j.forms(f, single, many, groups) {
		p, ok := parsePrefix(value)
		mistyped := meantAsIP.MatchString(value) && !leadingZero.MatchString(value)
		j.fault(!ok && (mistyped || strings.Contains(value, ",")), "%s is not one address or prefix", j.quote(f, value))
		j.prefixFault(ok && p != p.Masked(),
			"%s has host bits set (the prefix is %s)", j.quote(f, value), j.quote(f, p.Masked().String()))
	}
	var prefixes []netip.Prefix
	for _, value := range many {
		j.fault(value == "*" || serviceTag.MatchString(value),
			"%s cannot hold %s, which belongs in %s", f.attributes[1], j.quote(f, value), f.attributes[0])
		if p, ok := parsePrefix(value); ok && p == p.Masked() {
			prefixes = append(prefixes, p)
		}
	}
	// Prefixes nest or are apart, so in order any overlap shows between neighbours.
	slices.SortFunc(prefixes, netip.Prefix.Compare)
	for i := 1; i < len(prefixes); i++ {
		a, b := prefixes[i-1], prefixes[i]
		j.prefixFault(a != b && a.Overlaps(b),
			"%s and %s overlap in %s", j.quote(f, a.String()), j.quote(f, b.String()), f.attributes[1])
	}
}

func parsePrefix(s string) (netip.Prefix, bool) {
	if a, err := netip.ParseAddr(s); err == nil {
		return netip.PrefixFrom(a, a.BitLen()), true
	}
	p, err := netip.ParsePrefix(s)
	return p, err == nil
}
