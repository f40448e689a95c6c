package declared

import (
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
)

// Certainty says whether an NSG's claims are exactly its declared rules, and if not, why. Its values are stored
// in saved plans.
type Certainty string

// The certainties, from least to most certain.
const (
	// NoSource means that the run has no Terraform source, and NotInSources that
	// none of them has the NSG.
	NoSource     Certainty = "no-source"
	NotInSources Certainty = "not-in-sources"
	// InlineIgnored means that inline rules are under ignore_changes, so any live rule may be inline.
	InlineIgnored Certainty = "inline-ignored"
	// NamesFromVariables means that variables name the inline rules, and the last apply may have used other values.
	NamesFromVariables Certainty = "names-from-variables"
	// MirrorOnly means that the NSG's HCL was not read, so every [Mirrored] rule of the state counts as declared.
	MirrorOnly Certainty = "mirror-only"
	// StandaloneOnly means that the NSG's HCL was not read, so there may be inline rules as well as standalone rules.
	StandaloneOnly Certainty = "standalone-only"
	// GroupElsewhere means that the sources have rules for the NSG, but not the NSG's own resource.
	GroupElsewhere Certainty = "group-elsewhere"
	// PlanOnly means that a Terraform plan shows the rules, but the HCL that created the live NSG was not read.
	PlanOnly Certainty = "plan-only"
	// NamesFromMirror means that the HCL has inline rules whose names could not be evaluated. Every [Mirrored] rule
	// of the state then counts as declared.
	NamesFromMirror Certainty = "names-from-mirror"
	// Certain means that the HCL was seen, and the claims are exactly its rules.
	Certain Certainty = "certain"
)

// Certainties lists every [Certainty].
var Certainties = []Certainty{
	NoSource, NotInSources, InlineIgnored, NamesFromVariables, MirrorOnly,
	StandaloneOnly, GroupElsewhere, PlanOnly, NamesFromMirror, Certain,
}

// HasGroup reports whether a source that the user asked for has the NSG.
func (c Certainty) HasGroup() bool { return c != NoSource && c != NotInSources }

// AnyRuleMayBeDeclared reports whether even a rule that looks left over may be declared.
// A rule is then an orphan only if the user names it.
func (c Certainty) AnyRuleMayBeDeclared() bool { return c == InlineIgnored || c == NamesFromVariables }

// LacksNoRule reports whether a rule without a claim is sure to be undeclared.
func (c Certainty) LacksNoRule() bool { return c == Certain || c == NamesFromMirror }

// certainty returns an NSG's [Certainty]. The first list has the entries of the sources that the user asked for.
// The second adds the OnlyProtects sources, which can lower the result but never raise it.
func (s *Set) certainty(asked, all []nsgEntry) Certainty {
	// A Terraform plan that creates the NSG has no subscription. Its HCL did not create the live NSG, which may be a
	// different NSG of the same name in another subscription.
	hclSeen := slices.ContainsFunc(asked, func(e nsgEntry) bool { return e.HCLSeen && e.hasSubscription() })
	mirrorCounts := slices.ContainsFunc(asked, nsgEntry.usesMirror)
	switch {
	case !s.asked:
		return NoSource
	case len(asked) == 0:
		return NotInSources
	case slices.ContainsFunc(all, func(e nsgEntry) bool { return e.Enforcement == Ignored }):
		return InlineIgnored
	case slices.ContainsFunc(all, func(e nsgEntry) bool { return e.NamesFromVariables }):
		return NamesFromVariables
	case hclSeen && mirrorCounts:
		return NamesFromMirror
	case hclSeen:
		return Certain
	case mirrorCounts:
		return MirrorOnly
	case slices.ContainsFunc(asked, func(e nsgEntry) bool { return e.Enforcement != EnforcementUnknown }):
		return PlanOnly
	case slices.ContainsFunc(asked, nsgEntry.hasResource):
		return StandaloneOnly
	}
	return GroupElsewhere
}

func (e nsgEntry) hasResource() bool    { return e.Resource.Address != "" }
func (e nsgEntry) enforcesInline() bool { return e.Enforcement == Enforced && !e.EmptyByDefault }

func (e nsgEntry) usesMirror() bool {
	return e.MirrorCounts || slices.ContainsFunc(e.Claims, func(c Claim) bool { return c.Kind == Mirrored })
}

func (e nsgEntry) hasStandalone() bool {
	return slices.ContainsFunc(e.Claims, func(c Claim) bool { return c.Kind == Standalone || c.Expected })
}

// withoutEmptyMirrors drops the [Mirrored] claims of each EmptyByDefault entry, if the NSG has standalone rules.
// The apply then most likely used the variable's default, and so created no inline rules.
func withoutEmptyMirrors(entries []nsgEntry) []nsgEntry {
	for i, e := range entries {
		if !e.EmptyByDefault || !slices.ContainsFunc(entries, nsgEntry.hasStandalone) {
			continue
		}
		isClaimed := map[string]bool{}
		for _, other := range entries {
			for _, c := range other.Claims {
				isClaimed[c.Key()] = isClaimed[c.Key()] || c.Kind != Mirrored
			}
		}
		group := *e.GroupClaims
		group.MirrorCounts = false
		group.Claims = lists.Filter(e.Claims, func(c Claim) bool { return c.Kind != Mirrored })
		// Other values for the variable may declare a rule that only the mirror has.
		isOnlyMirrored := func(c Claim) bool { return !isClaimed[c.Key()] }
		group.NamesFromVariables = e.NamesFromVariables || slices.ContainsFunc(e.Claims, isOnlyMirrored)
		entries[i].GroupClaims = &group
	}
	return entries
}
