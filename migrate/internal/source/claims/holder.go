package claims

import (
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// holder is a resource that holds an NSG's list of rules: the NSG's own, or an
// azapi_update_resource that patches it.
//
// In a state that list is a mirror of whatever was live at the last refresh. So
// the rules that it declares are taken from the HCL or from a plan, and the mirror
// fills in only what those leave open.
type holder struct {
	terraform.Resource
	id            nsg.ID
	sensitiveTags bool
	// values are the state's, or the planned ones if there is a change.
	values func() (*terraform.GroupValues, error)
	change *terraform.Change[terraform.GroupValues]
	// fate is set if a plan destroys or forgets the resource. Its rules then get that kind.
	fate declared.Kind
}

func holderOf(r terraform.Resource, v *terraform.GroupValues) holder {
	values := func() (*terraform.GroupValues, error) { return v, nil }
	return holder{Resource: r, id: v.Group, values: values, sensitiveTags: v.SensitiveTags}
}

func (h *holder) isPatch() bool { return h.Type == tfconfig.AzAPIUpdateType }

// addHolder keeps a holder for [collector.settle].
func (c *Collector) addHolder(h holder) {
	switch {
	case h.isPatch():
	case !identifies(h.id):
		c.notes = append(c.notes, h.Address+" is left out: its name or resource group is not known")
		return
	default:
		g := c.group(h.id)
		g.Deposed = g.Deposed || h.Deposed != ""
		g.SensitiveTags = g.SensitiveTags || h.sensitiveTags
	}
	c.holders = append(c.holders, h)
}

// settle works out what a holder claims.
func (c *Collector) settle(h holder) error {
	hcl := c.hcl.inline(h.Resource, h.id)
	if h.Type != tfconfig.GroupType {
		v, err := h.values()
		if err != nil {
			return err
		}
		hcl.addBody(v)
	}
	if h.isPatch() {
		return c.settlePatch(h, hcl)
	}
	g := c.group(h.id)
	block := tfconfig.StripKeys(h.Address)
	c.blocks[block] = append(c.blocks[block], g)
	isStandalone := func(name string) bool { return c.owned[keyOf(h.id, name)] }
	verdict := judge(hcl, signsOf(h.change, isStandalone), c.plan.Declaration(h.Address))
	describe(g, h, hcl, verdict.Enforcement)

	switch verdict.Enforcement {
	case declared.NoInlineRules, declared.Ignored:
		return nil
	case declared.EnforcementUnknown:
		// An NSG with standalone rules hardly has inline ones, and its mirror is
		// just where their orphans would be.
		if slices.ContainsFunc(g.Claims, isStandaloneRule) {
			return nil
		}
	case declared.Enforced:
	}
	list := h.claims(declared.Inline, hcl, verdict)
	g.Claims = append(g.Claims, list.claims...)
	g.MirrorCounts = g.MirrorCounts || !list.complete
	g.NamesFromVariables = g.NamesFromVariables || list.leftOutRules
	g.EmptyByDefault = hcl.emptyByDefault && !verdict.exact
	return list.err
}

func isStandaloneRule(c declared.Claim) bool {
	return (c.Kind == declared.Standalone || c.Kind.IsLeaving()) && c.IsWhole()
}

// settlePatch counts a patch's rules as standalone, since it is not the NSG's own resource.
func (c *Collector) settlePatch(h holder, hcl inlineHCL) error {
	overwrites := h.change != nil && h.change.Action.Writes()
	list := h.claims(declared.Standalone, hcl, Verdict{Enforcement: declared.Enforced, exact: overwrites})
	switch {
	case len(list.claims) == 0:
	case identifies(h.id):
		for _, g := range c.candidates(h.id) {
			g.Claims = append(g.Claims, list.claims...)
			g.NamesFromVariables = g.NamesFromVariables || hcl.fromVariables || list.leftOutRules
		}
	default:
		for _, claim := range list.claims {
			unplaced := terraform.Write{Kind: declared.Unapplied, Group: h.id, Name: claim.Name}
			c.addWrite(declared.Claim{Origin: claim.Origin}, unplaced, c.plan.GroupsOf(h.Address))
		}
	}
	return list.err
}

// byCaution orders the enforcements by how much they let an NSG declare.
var byCaution = []declared.Enforcement{
	declared.NoInlineRules, declared.Ignored, declared.EnforcementUnknown, declared.Enforced,
}

// describe notes an NSG's own resource. If two hold one NSG, the more cautious counts.
func describe(g *declared.Group, h holder, hcl inlineHCL, enforcement declared.Enforcement) {
	g.NamesFromVariables = g.NamesFromVariables || hcl.fromVariables
	if g.Resource.Address == "" {
		g.ID = h.id
		g.Resource.Address = h.Address
		g.HCLSeen = hcl.seen
		g.Enforcement = enforcement
		return
	}
	g.HCLSeen = g.HCLSeen && hcl.seen
	if slices.Index(byCaution, enforcement) > slices.Index(byCaution, g.Enforcement) {
		g.Enforcement = enforcement
	}
}
