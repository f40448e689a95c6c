package declared

import "slices"

// Certainty says how far an NSG's claims can be taken for all its declared
// rules, and why no further. Saved plans hold these words.
//
// The trap is the mirror. An NSG's security_rule in state holds whatever was
// live at the last refresh, strays included.
type Certainty string

// The certainties, from none to full.
const (
	// NoSource means that the run has no Terraform source, and NotInSources that
	// none of them has the NSG.
	NoSource     Certainty = "no-source"
	NotInSources Certainty = "not-in-sources"
	// InlineIgnored means that inline rules are under ignore_changes, so any live
	// rule may be one of them.
	InlineIgnored Certainty = "inline-ignored"
	// NamesFromVariables means that the apply may have had other values for the
	// variables that name the inline rules.
	NamesFromVariables Certainty = "names-from-variables"
	// MirrorOnly means that the NSG's HCL was not seen, so its mirror counts.
	MirrorOnly Certainty = "mirror-only"
	// StandaloneOnly means that the NSG's HCL was not seen, and may have inline
	// rules beside the standalone ones.
	StandaloneOnly Certainty = "standalone-only"
	// GroupElsewhere means that the sources have rules for the NSG, but not the
	// group itself.
	GroupElsewhere Certainty = "group-elsewhere"
	// PlanOnly means that a plan shows the rules, but the HCL that made the live
	// group was not seen.
	PlanOnly Certainty = "plan-only"
	// NamesFromMirror means that the HCL has inline rules whose names could not be
	// evaluated. The mirror stands in for them, so no rule is lacking.
	NamesFromMirror Certainty = "names-from-mirror"
	// Certain means that the HCL was seen, and the claims are exactly its rules.
	Certain Certainty = "certain"
)

// Certainties lists them all.
var Certainties = []Certainty{
	NoSource, NotInSources, InlineIgnored, NamesFromVariables, MirrorOnly,
	StandaloneOnly, GroupElsewhere, PlanOnly, NamesFromMirror, Certain,
}

// HasGroup reports whether a source that was asked for has the NSG.
func (c Certainty) HasGroup() bool { return c != NoSource && c != NotInSources }

// AnyRuleMayBeDeclared reports whether even a rule that looks left over may be a
// declared one. Only the user's word then makes an orphan.
func (c Certainty) AnyRuleMayBeDeclared() bool { return c == InlineIgnored || c == NamesFromVariables }

// LacksNoRule reports whether a rule without a claim is sure to be undeclared.
func (c Certainty) LacksNoRule() bool { return c == Certain || c == NamesFromMirror }

// certainty weighs the sources that have an NSG. One that only protects can
// lower the result, and never raises it.
func certainty(asked, protecting []entry) Certainty {
	all := slices.Concat(asked, protecting)
	// A plan that creates the NSG lacks the subscription. Its HCL did not make
	// the live NSG, which may be a namesake in another one.
	hclSeen := slices.ContainsFunc(asked, func(e entry) bool { return e.HCLSeen && e.ID.Subscription != "" })
	mirrored := slices.ContainsFunc(asked, func(e entry) bool { return e.MirrorCounts || e.claims(Mirrored) })
	switch {
	case slices.ContainsFunc(all, func(e entry) bool { return e.Enforcement == Ignored }):
		return InlineIgnored
	case slices.ContainsFunc(all, func(e entry) bool { return e.NamesFromVariables }):
		return NamesFromVariables
	case hclSeen && mirrored:
		return NamesFromMirror
	case hclSeen:
		return Certain
	case mirrored:
		return MirrorOnly
	case slices.ContainsFunc(asked, func(e entry) bool { return e.Enforcement != EnforcementUnknown }):
		return PlanOnly
	case slices.ContainsFunc(asked, func(e entry) bool { return e.Resource.Address != "" }):
		return StandaloneOnly
	}
	return GroupElsewhere
}

func (g *Group) claims(kind Kind) bool {
	return slices.ContainsFunc(g.Claims, func(c Claim) bool { return c.Kind == kind })
}

// hasStandalone reports whether the source declares a rule as a resource of its own.
func (e entry) hasStandalone() bool {
	return slices.ContainsFunc(e.Claims, func(c Claim) bool { return c.Kind == Standalone || c.Expected })
}

// dropEmptyMirrors is for an NSG whose inline block a variable's default leaves empty. Beside
// standalone rules, that default is most likely what the apply used, so the mirror does not count.
func dropEmptyMirrors(entries []entry) {
	if !slices.ContainsFunc(entries, func(e entry) bool { return e.EmptyByDefault }) ||
		!slices.ContainsFunc(entries, entry.hasStandalone) {
		return
	}
	isClaimed := map[string]bool{}
	for _, e := range entries {
		for _, c := range e.Claims {
			isClaimed[c.Key()] = isClaimed[c.Key()] || c.Kind != Mirrored
		}
	}
	for i, e := range entries {
		if !e.EmptyByDefault {
			continue
		}
		group := *e.Group
		group.MirrorCounts = false
		group.Claims = nil
		for _, c := range e.Claims {
			if c.Kind != Mirrored {
				group.Claims = append(group.Claims, c)
			} else if !isClaimed[c.Key()] {
				group.NamesFromVariables = true // other values for the variable may declare it
			}
		}
		entries[i].Group = &group
	}
}
