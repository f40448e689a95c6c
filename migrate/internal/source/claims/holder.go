package claims

import (
	"cmp"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// holder is a resource that holds an NSG's list of rules: the NSG's own resource, or an azapi_update_resource
// that patches the NSG.
//
// In a state, that list is the mirror: whatever was live at the last refresh. So the declared rules come from
// the HCL or from a plan, and the mirror fills in only what is unknown there.
type holder struct {
	terraform.Resource
	id nsg.ID
	// values returns the planned values if change is set, and otherwise the state's values.
	values func() (*terraform.GroupValues, error)
	change *terraform.Change[terraform.GroupValues]
	// fate is set if a plan destroys or forgets the resource. It overrides the Kind of the holder's claims.
	fate declared.ClaimKind
}

// addHolder keeps a holder for [Collector.settle].
func (c *Collector) addHolder(h holder, hasSensitiveTags bool) {
	switch {
	case isPatch(h.Type):
	case !identifies(h.id):
		c.notes = append(c.notes, h.Address+" is left out: its name or resource group is not known")
		return
	default:
		g := c.nsgs.group(h.id)
		g.Deposed = g.Deposed || h.Deposed != ""
		g.SensitiveTags = g.SensitiveTags || hasSensitiveTags
	}
	c.holders = append(c.holders, h)
}

// byCaution orders the enforcements by how many of an NSG's live rules may be declared, fewest first.
var byCaution = []declared.Enforcement{
	declared.NoInlineRules, declared.Ignored, declared.EnforcementUnknown, declared.Enforced,
}

// settle works out a holder's claims, and adds them to its NSG.
func (c *Collector) settle(h holder) error {
	hcl := c.hcl.inline(h.Address, h.id)
	if h.Type != tfconfig.GroupType {
		body, err := h.values()
		if err != nil {
			return err
		}
		hcl.addBody(body)
	}
	if isPatch(h.Type) {
		return c.settlePatch(h, hcl)
	}
	isStandalone := func(name string) bool { return c.isStandalone[keyOf(h.id, name)] }
	verdict := judge(hcl, signsOf(h.change, isStandalone), c.plan.Declaration(h.Address))

	g := c.nsgs.group(h.id)
	c.nsgs.index.AddResource(h.Address, g)
	if g.Resource.Address == "" {
		g.ID = h.id
		g.Resource.Address = h.Address
		g.HCLSeen = true
		g.Enforcement = verdict.Enforcement
	}
	// If two resources manage one NSG, the more cautious result wins.
	g.HCLSeen = g.HCLSeen && hcl.seen
	g.Enforcement = byCaution[max(slices.Index(byCaution, g.Enforcement), slices.Index(byCaution, verdict.Enforcement))]
	g.NamesFromVariables = g.NamesFromVariables || hcl.fromVariables

	// An NSG with standalone rules rarely has inline rules too. Claiming its mirror would protect every orphan.
	mayHaveInline := verdict.Enforcement == declared.EnforcementUnknown &&
		!slices.ContainsFunc(g.Claims, hasOwnResource)
	if verdict.Enforcement != declared.Enforced && !mayHaveInline {
		return nil
	}
	list := listClaims(&h, declared.Inline, hcl, verdict)
	g.Claims = append(g.Claims, list.claims...)
	g.MirrorCounts = g.MirrorCounts || !list.complete
	g.NamesFromVariables = g.NamesFromVariables || list.leavesOutRules
	g.EmptyByDefault = hcl.emptyByDefault && !verdict.exact
	return list.err
}

func hasOwnResource(c declared.Claim) bool {
	return (c.Kind == declared.Standalone || c.Kind.IsLeaving()) && c.IsWhole()
}

// settlePatch counts a patch's rules as standalone, since a patch is not the NSG's own resource.
func (c *Collector) settlePatch(h holder, hcl inlineHCL) error {
	overwrites := h.change != nil && h.change.Action.Writes()
	list := listClaims(&h, declared.Standalone, hcl, Verdict{Enforcement: declared.Enforced, exact: overwrites})
	if !identifies(h.id) {
		for _, claim := range list.claims {
			c.addWrites(h.Address, terraform.Write{Kind: declared.Unapplied, Group: h.id, Name: claim.Name})
		}
	} else if len(list.claims) > 0 {
		for _, g := range c.nsgs.candidates(h.id) {
			g.Claims = append(g.Claims, list.claims...)
			g.NamesFromVariables = g.NamesFromVariables || hcl.fromVariables || list.leavesOutRules
		}
	}
	return list.err
}

// claimList gathers a holder's claims, one for each name, and keeps the first error.
type claimList struct {
	*holder
	hcl    inlineHCL
	claims []declared.Claim
	hasKey map[string]bool
	// complete is false if some rule names are unknown, and must be taken from the mirror.
	complete bool
	// leavesOutRules is set if [claimList.addMirror] skipped rules that a variable's default does not declare.
	leavesOutRules bool
	err            error
}

// listClaims returns a holder's claims. Those from the HCL or the plan, not the mirror, get the given kind.
func listClaims(h *holder, kind declared.ClaimKind, hcl inlineHCL, verdict Verdict) claimList {
	v, err := h.values()
	if err != nil {
		return claimList{err: terraform.UnreadableRule(h.Address, err)}
	}
	list := claimList{holder: h, hcl: hcl, hasKey: map[string]bool{}, complete: hcl.complete}
	if h.change != nil && verdict.exact {
		list.addPlanned(kind, v.Rules)
		list.complete = v.NamesKnown()
	} else {
		list.addConfigured(kind, v.Rules)
	}
	if list.complete {
		return list
	}
	list.addMirror(v.Rules)
	if h.change != nil && h.change.Before != nil && h.change.Before.Group.Matches(h.id) {
		list.addMirror(h.change.Before.Rules)
	}
	// A plan leaves the rules of every new NSG unknown, even if the NSG has none.
	if v.RulesUnknown && (verdict.Enforcement == declared.Enforced || hcl.presence == possible) {
		list.claims = append(list.claims, declared.Claim{Origin: nsg.Origin{Address: h.Address}, Kind: kind})
	}
	return list
}

func (l *claimList) add(claim declared.Claim) {
	if l.fate != "" {
		claim.Kind = l.fate
		claim.Planned = true
	}
	if !l.hasKey[claim.Key()] {
		l.hasKey[claim.Key()] = true
		l.claims = append(l.claims, claim)
	}
}

// recorded converts a rule from the holder's state or plan into a claim.
func (l *claimList) recorded(v *terraform.RuleValues, kind declared.ClaimKind) declared.Claim {
	claim, err := claimOf(v, kind, l.Address)
	l.err = cmp.Or(l.err, err)
	return claim
}

// addPlanned adds the planned rules, which must be exactly the inline rules.
func (l *claimList) addPlanned(kind declared.ClaimKind, planned []terraform.RuleValues) {
	inCode := make(map[string]*CodeRule, len(l.hcl.rules))
	for i, rule := range l.hcl.rules {
		if !rule.Uncertain {
			inCode[rule.Key()] = &l.hcl.rules[i]
		}
	}
	for i := range planned {
		claim := l.recorded(&planned[i], kind)
		claim.Planned = true
		if code := inCode[claim.Key()]; code != nil {
			// Terraform marks the whole list if one value is sensitive. The HCL shows which value that is.
			claim.Sensitive = code.Sensitive | claim.Sensitive&^code.Known
			claim.Origin = code.Origin
		}
		l.add(claim)
	}
}

// addConfigured adds the HCL's rules, with the mirror's values where the HCL's are unknown.
func (l *claimList) addConfigured(kind declared.ClaimKind, mirror []terraform.RuleValues) {
	mirrored := make(map[string]*terraform.RuleValues, len(mirror))
	for i := range mirror {
		mirrored[mirror[i].Key()] = &mirror[i]
	}
	uses := make(map[string]int, len(l.hcl.rules))
	for _, rule := range l.hcl.rules {
		uses[rule.Key()]++
	}
	for _, rule := range l.hcl.rules {
		twin := mirrored[rule.Key()]
		// An uncertain rule counts as declared if the mirror has its name, and no other block uses that name.
		if rule.Uncertain && (rule.Name == "" || twin == nil || uses[rule.Key()] > 1) {
			continue
		}
		claim := declared.Claim{PartialRule: rule.PartialRule, Origin: rule.Origin, Kind: kind}
		if twin != nil && !claim.IsWhole() {
			state := l.recorded(twin, kind).PartialRule
			claim.FromState = state.Known &^ claim.Known
			claim.PartialRule = claim.Fill(state)
			claim.Blocker = l.hcl.blocker
		}
		l.add(claim)
	}
}

// addMirror claims the mirror's rules in place of those whose names cannot be evaluated. If the mirror has every
// rule that a variable's default declares, the apply most likely used that default, so the mirror's other rules
// are left out.
func (l *claimList) addMirror(mirror []terraform.RuleValues) {
	isDefault := func(v terraform.RuleValues) bool { return l.hcl.defaultNames[v.Key()] }
	followsDefault := len(l.hcl.defaultNames) > 0 && len(lists.Filter(mirror, isDefault)) == len(l.hcl.defaultNames)
	for i := range mirror {
		claim := l.recorded(&mirror[i], declared.Mirrored)
		claim.FromState = claim.Known
		claim.Blocker = l.hcl.blocker
		if followsDefault && !isDefault(mirror[i]) && !l.hasKey[claim.Key()] {
			l.leavesOutRules = true
		} else {
			l.add(claim)
		}
	}
}
