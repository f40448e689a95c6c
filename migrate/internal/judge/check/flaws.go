package check

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// MinPriority and MaxPriority are the lowest and highest priority numbers that a custom rule may have.
const (
	MinPriority = 100
	MaxPriority = 4096

	maxDescription       = 140
	maxApplicationGroups = 10
)

var (
	// meantAsIP matches text that can be nothing but an IPv4 address or a prefix.
	meantAsIP = regexp.MustCompile(`^(\d+\.){3}\d+$|^[\dA-Fa-f.:]+/\d*$`)
	// Go refuses an octet with a leading zero, which Azure may accept.
	leadingZero = regexp.MustCompile(`(^|[./])0\d`)
)

// Flaw is a reason why Azure refuses to write a rule.
type Flaw struct {
	// Clause describes the flaw as part of a sentence. It shows no sensitive value.
	Clause string
	// WasAccepted is set if Azure accepted such rules in the past, so a live rule can have the flaw.
	WasAccepted bool
	// hasHostBits is set for a prefix such as 10.0.0.68/27.
	hasHostBits bool
}

// Flaws returns the known reasons why Azure would refuse a rule, ignoring the rule's unknown fields. It accepts
// "Any", address ranges and unfamiliar service tags.
func Flaws(r nsg.PartialRule) []Flaw {
	f := &flawFinder{PartialRule: r}
	if f.Known.Has(nsg.FieldName) && r.Name != "" && !names.IsValid(r.Name) {
		f.add("a name has up to 80 letters, digits, _, . and -, and neither begins nor ends with . or -")
	}
	if f.Known.Has(nsg.FieldPriority) && (r.Priority < MinPriority || r.Priority > MaxPriority) {
		f.add("priority %s is outside %d-%d", r.Show(nsg.FieldPriority), MinPriority, MaxPriority)
	}
	if utf8.RuneCountInString(r.Description) > maxDescription {
		f.add("its description is longer than %d characters", maxDescription)
	}
	f.checkOneOf(nsg.FieldDirection, "Inbound", "Outbound")
	f.checkOneOf(nsg.FieldAccess, "Allow", "Deny")
	f.checkOneOf(nsg.FieldProtocol, "Tcp", "Udp", "Icmp", "Esp", "Ah", "*")
	f.checkAddresses(nsg.FieldSource, r.Source)
	f.checkPorts(nsg.FieldSourcePorts, r.SourcePorts)
	f.checkAddresses(nsg.FieldDestination, r.Destination)
	f.checkPorts(nsg.FieldDestinationPorts, r.DestinationPorts)
	if mixesFamilies(slices.Concat(r.Source.Ranges(), r.Destination.Ranges())) {
		f.add("it mixes IPv4 and IPv6, which need a rule each").WasAccepted = true
	}
	if traffic.IsForPlatform(r.Rule) {
		f.checkPlatformTag()
	}
	return f.flaws
}

func mixesFamilies(ranges []nsg.AddressRange) bool {
	return slices.ContainsFunc(ranges, func(r nsg.AddressRange) bool { return r.First.Is4() != ranges[0].First.Is4() })
}

type flawFinder struct {
	nsg.PartialRule
	flaws []Flaw
}

// add returns the new flaw, so that the caller can set its flags.
func (f *flawFinder) add(format string, args ...any) *Flaw {
	f.flaws = append(f.flaws, Flaw{Clause: fmt.Sprintf(format, args...)})
	return &f.flaws[len(f.flaws)-1]
}

func (f *flawFinder) quote(field nsg.Fields, value string) string {
	if f.Sensitive.Has(field) {
		return nsg.SensitiveText
	}
	return strconv.Quote(value)
}

func (f *flawFinder) checkOneOf(field nsg.Fields, allowed ...string) {
	if f.Known.Has(field) && !slices.Contains(allowed, f.Text(field)) {
		f.add("%s %s is not one of %s", field, f.quote(field, f.Text(field)), strings.Join(allowed, ", "))
	}
}

func (f *flawFinder) checkPorts(field nsg.Fields, ports nsg.Ports) {
	for _, value := range ports.Names() {
		f.add("%s is not one port or one range within 0-65535", f.quote(field, value))
	}
}

func (f *flawFinder) checkAddresses(field nsg.Fields, addresses nsg.Addresses) {
	if len(traffic.ApplicationGroups(nsg.Rule{Source: addresses})) > maxApplicationGroups {
		f.add("its %s has more than %d application security groups", field, maxApplicationGroups)
	}
	// Names holds every value that package nsg could not parse as an address, not only service tags.
	for _, value := range addresses.Names() {
		if prefix, err := netip.ParsePrefix(value); err == nil {
			flaw := f.add("%s has host bits set (the prefix is %s)",
				f.quote(field, value), f.quote(field, prefix.Masked().String()))
			flaw.WasAccepted = true
			flaw.hasHostBits = true
		} else if meantAsIP.MatchString(value) && !leadingZero.MatchString(value) || strings.Contains(value, ",") {
			f.add("%s is not one address or prefix", f.quote(field, value))
		}
	}
	// Values lists the prefixes first, sorted. Prefixes are nested or disjoint, so comparing neighbours is enough.
	values := addresses.Values()
	for i := 1; i < len(values)-len(addresses.Names()); i++ {
		if nsg.ParseAddresses(values[i-1]).Contains(nsg.ParseAddresses(values[i]).Ranges()[0]) {
			flaw := f.add("%s and %s overlap in its %s", f.quote(field, values[i-1]), f.quote(field, values[i]), field)
			flaw.WasAccepted = true
		}
	}
}

// checkPlatformTag checks a rule whose destination is a tag such as AzurePlatformDNS, which blocks a platform service.
func (f *flawFinder) checkPlatformTag() {
	tag := f.Destination.String()
	subject := "a rule to " + f.quote(nsg.FieldDestination, tag)
	if f.Access == nsg.Allow {
		f.add("%s can only deny", subject)
	}
	if f.Known.Has(nsg.FieldSource) && !f.Source.Any() {
		f.add("%s must have the source *", subject)
	}
	isKnown := !f.Unknown().Has(nsg.FieldProtocol | nsg.FieldSourcePorts | nsg.FieldDestinationPorts)
	isNarrowed := f.Protocol != nsg.AnyProtocol || !f.SourcePorts.Any() || !f.DestinationPorts.Any()
	if strings.EqualFold(tag, "AzurePlatformDNS") && isKnown && isNarrowed {
		f.add("%s must have * for its protocol and its ports", subject)
	}
}

var noUndo = Register(Kind{
	Code: "no-undo", Severity: nsg.SeverityError, Guard: true,
	Title: "An orphan's deletion could not be undone",
	Meaning: "The orphan has a prefix with host bits, such as `10.0.0.68/27`. Azure no longer accepts that, so " +
		"`restore` would fail.",
	Advice: "Correct the rule first, or `--keep` it.",
})

var undoUnsure = Register(Kind{
	Code: "undo-unsure", Severity: nsg.SeverityNote,
	Title:   "`restore` may not be able to put an orphan back",
	Meaning: "The rule exists, but Azure would refuse to create a rule with that name or those values today.",
	Advice:  "If you may need the undo, correct the rule first, or `--keep` it. The backup has its values either way.",
})

// guardUndo refuses to delete an orphan that restore surely cannot recreate, and adds a note if restore might fail.
func guardUndo(f *Facts) (findings []nsg.Finding) {
	const format = "restore %s put %q back. Azure refuses such a rule today: %s."
	for _, r := range f.with(classify.Orphan) {
		flaws := Flaws(r.Whole())
		keep := "spare it with --keep " + f.Scope.Quote(r.Name) + "."
		if i := slices.IndexFunc(flaws, func(flaw Flaw) bool { return flaw.hasHostBits }); i >= 0 {
			message := fmt.Sprintf(format, "could not", r.Name, flaws[i].Clause)
			findings = append(findings, noUndo.Refusal(message, "Correct the rule first, or "+keep, r.Name))
		} else if len(flaws) > 0 {
			message := fmt.Sprintf(format, "may not be able to", r.Name, flaws[0].Clause)
			findings = append(findings, undoUnsure.New(message, "If you may need the undo, "+keep, r.Name))
		}
	}
	return findings
}
