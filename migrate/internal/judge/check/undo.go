package check

import (
	"fmt"
	"net/netip"
	"slices"
	"unicode/utf8"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var noUndo = Register(Kind{
	Code: "no-undo", Severity: nsg.SeverityError, Guard: true,
	Title:   "An orphan could not be restored",
	Meaning: "It has a prefix with host bits, such as `10.0.0.68/27`, which Azure no longer takes.",
	Advice:  "Correct the rule first, or `--keep` it.",
})

// guardUndo refuses to delete what restore could not put back.
func guardUndo(f *Facts) (findings []nsg.Finding) {
	for _, r := range f.Orphans {
		if prefix, found := hostBits(r); found {
			findings = append(findings, noUndo.Refusal(
				fmt.Sprintf("%s could not be restored: Azure no longer takes a prefix with host bits, such as its %s.",
					r.Name, prefix),
				fmt.Sprintf("Correct the rule first, if %s is what it means, or spare it with --keep %s.",
					prefix.Masked(), names.Quote(r.Name)),
				r.Name))
		}
	}
	return findings
}

// hostBits returns the first such prefix of a rule. Package nsg keeps one as a name.
func hostBits(r nsg.Rule) (netip.Prefix, bool) {
	for _, name := range slices.Concat(r.Source.Names(), r.Destination.Names()) {
		if prefix, err := netip.ParsePrefix(name); err == nil {
			return prefix, true
		}
	}
	return netip.Prefix{}, false
}

var undoUnsure = Register(Kind{
	Code: "undo-unsure", Severity: nsg.SeverityNote,
	Title:   "`restore` may not be able to put an orphan back",
	Meaning: "The rule is live, but Azure refuses a new rule with such a name or such values.",
	Advice:  "If you may need the undo, correct the rule first, or `--keep` it. The backup has its values either way.",
})

func noteUndoUnsure(_ *Facts, r *classify.Rule) *nsg.Finding {
	if r.Status != classify.Orphan {
		return nil
	}
	var fault string
	switch sources, destinations := prefixes(r.Source), prefixes(r.Destination); {
	case !names.IsValid(r.Name):
		fault = "such a name"
	case utf8.RuneCountInString(r.Description) > 140:
		fault = "a description of over 140 characters"
	case overlap(sources) || overlap(destinations):
		fault = "prefixes that overlap"
	case mixesFamilies(slices.Concat(sources, destinations)):
		fault = "both IPv4 and IPv6 addresses"
	case len(r.SourcePorts.Names())+len(r.DestinationPorts.Names()) > 0:
		fault = "such ports"
	default:
		return nil
	}
	return new(undoUnsure.New(
		fmt.Sprintf("restore may not be able to put %s back: Azure refuses a new rule with %s.", r.Name, fault),
		"If you may need the undo, spare it with --keep "+names.Quote(r.Name)+".", r.Name))
}

// prefixes returns those of one side, in order.
func prefixes(side nsg.Addresses) []netip.Prefix {
	var all []netip.Prefix
	for _, value := range side.Values() {
		if address, err := netip.ParseAddr(value); err == nil {
			all = append(all, netip.PrefixFrom(address, address.BitLen()))
		} else if prefix, err := netip.ParsePrefix(value); err == nil {
			all = append(all, prefix)
		}
	}
	return all
}

func overlap(sorted []netip.Prefix) bool {
	for i := 1; i < len(sorted); i++ {
		if sorted[i-1].Overlaps(sorted[i]) {
			return true
		}
	}
	return false
}

func mixesFamilies(all []netip.Prefix) bool {
	return slices.ContainsFunc(all, func(p netip.Prefix) bool { return p.Addr().Is4() != all[0].Addr().Is4() })
}
