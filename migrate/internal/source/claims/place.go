package claims

import (
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// placer holds a source's NSGs, and assigns each claim to the NSGs that it may belong to.
type placer struct {
	groups []*declared.GroupClaims
	index  terraform.Index[*declared.GroupClaims]
	// latest is the NSG of the previous standalone rule, and latestID is the id by which that rule named it.
	latest   *declared.GroupClaims
	latestID nsg.ID
	// pending holds the claims that cannot be assigned until all NSGs are known.
	pending []pendingClaim
	// inferred holds the rules that the code declares in an NSG that appears nowhere in the state.
	inferred []declared.LooseClaim
}

type pendingClaim struct {
	declared.LooseClaim
	// refers holds the addresses of the NSG blocks that the claim's resource refers to.
	refers []string
}

func newIndex() terraform.Index[*declared.GroupClaims] {
	return terraform.NewIndex(func(g *declared.GroupClaims) nsg.ID { return g.ID })
}

func identifies(id nsg.ID) bool { return id.ResourceGroup != "" && id.Name != "" }

// group returns the NSG with exactly this id, and adds it if it is new.
func (p *placer) group(id nsg.ID) *declared.GroupClaims {
	for _, g := range p.index.Named(id) {
		if strings.EqualFold(g.ID.Subscription, id.Subscription) {
			return g
		}
	}
	g := &declared.GroupClaims{ID: id}
	p.groups = append(p.groups, g)
	p.index.Add(g)
	return g
}

// candidates returns the NSGs that id matches, and adds one if none does. Without a subscription, several may match.
func (p *placer) candidates(id nsg.ID) []*declared.GroupClaims {
	if groups := p.index.Named(id); len(groups) > 0 && id.Subscription == "" {
		return groups
	}
	return []*declared.GroupClaims{p.group(id)}
}

// addRule assigns a standalone rule to its NSG. This is the hot path for a large state.
func (p *placer) addRule(id nsg.ID, claim *declared.Claim, isDeposed bool) {
	groups := []*declared.GroupClaims{p.latest}
	if id != p.latestID || id.Subscription == "" {
		groups = p.candidates(id)
	}
	for _, g := range groups {
		// An NSG's rules are usually consecutive. So a new NSG reuses the previous NSG's buffer, and the previous NSG
		// keeps a copy. Growing each slice from nothing would allocate three times as much.
		if g.Claims == nil && p.latest != nil {
			g.Claims = p.latest.Claims[:0]
			p.latest.Claims = slices.Clone(p.latest.Claims)
		}
		g.Claims = append(g.Claims, *claim)
		g.Deposed = g.Deposed || isDeposed
		p.latest = g
	}
	p.latestID = id
}

// claims yields each claim that has been assigned to an NSG.
func (p *placer) claims(yield func(*declared.GroupClaims, *declared.Claim) bool) {
	for _, g := range p.groups {
		for i := range g.Claims {
			if !yield(g, &g.Claims[i]) {
				return
			}
		}
	}
}

// addWrite fills in a claim from a [terraform.Write], and queues it for [placer.place].
func (p *placer) addWrite(claim declared.LooseClaim, w terraform.Write, refers []string) {
	claim.PartialRule = declared.Named(w.Name)
	claim.Kind = w.Kind
	// The name may come from a sensitive id or template. Marking it keeps it out of files unless the rule is live.
	claim.Sensitive = w.Sensitive | nsg.FieldName
	claim.Group = w.Group
	p.pending = append(p.pending, pendingClaim{claim, refers})
}

// place assigns the pending claims to their NSGs. It returns the loose ones, whose NSG may be in another source.
func (p *placer) place(hasBlock map[string]bool) (loose []declared.LooseClaim) {
	// An NSG keeps one claim for each name and block.
	type claimKey struct {
		name, block string
		expected    bool
	}
	claimKeyOf := func(c *declared.Claim) claimKey {
		return claimKey{c.Key(), tfconfig.StripKeys(c.Origin.Address), c.Expected}
	}
	claimed := map[*declared.GroupClaims]map[claimKey]bool{}
	give := func(g *declared.GroupClaims, claim declared.Claim) {
		if claimed[g] == nil {
			claimed[g] = map[claimKey]bool{}
			for i := range g.Claims {
				claimed[g][claimKeyOf(&g.Claims[i])] = true
			}
		}
		if key := claimKeyOf(&claim); !claimed[g][key] {
			claimed[g][key] = true
			g.Claims = append(g.Claims, claim)
		}
	}
	for _, claim := range p.pending {
		groups, isLoose := p.groupsFor(claim, hasBlock)
		// A rule is reported as missing only if it is certain which NSG the rule is for.
		claim.Expected = claim.Expected && (len(groups) == 1 || isLoose && identifies(claim.Group))
		if isLoose {
			claim.InOwnGroup = len(claim.refers) > 0
			loose = append(loose, claim.LooseClaim)
		}
		for _, g := range groups {
			give(g, claim.Claim)
		}
	}
	// These come last, so that no other claim is tied to a subscription that was only inferred.
	for _, rule := range p.inferred {
		give(p.group(rule.Group), rule.Claim)
	}
	return loose
}

// groupsFor returns the source's own NSGs that a claim may belong to, or else reports a [declared.LooseClaim].
func (p *placer) groupsFor(
	claim pendingClaim, hasBlock map[string]bool,
) (groups []*declared.GroupClaims, isLoose bool) {
	if identifies(claim.Group) {
		groups = p.index.Named(claim.Group)
		return groups, len(groups) == 0
	}
	groups = p.index.Referred(claim.refers, claim.Group)
	isUnapplied := func(block string) bool { return !hasBlock[block] }
	switch {
	case len(claim.refers) > 0 && !slices.ContainsFunc(claim.refers, isUnapplied):
		return groups, false
	case len(claim.refers) == 0, claim.Group.Name != "", len(p.groups) == 0:
		return nil, true
	}
	// The NSG's block may have been renamed since the apply, so any NSG without a block may be meant.
	hasNoBlock := func(g *declared.GroupClaims) bool { return !g.HCLSeen && declared.Fits(claim.Group, g.ID) }
	return append(groups, lists.Filter(p.groups, hasNoBlock)...), false
}
