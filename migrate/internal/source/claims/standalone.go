package claims

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// A refresh copies a standalone rule's live values into the state, and drops the rule from
// the state if it was deleted by hand. So this file holds the state against the HCL.

// standing says where a standalone rule's values are from, and what becomes of the rule.
type standing struct {
	kind    declared.Kind
	planned bool
}

var (
	inState   = standing{kind: declared.Standalone}
	asPlanned = standing{kind: declared.Standalone, planned: true}
)

// addRule takes a standalone rule of a state or a plan.
func (c *Collector) addRule(r terraform.Resource, v *terraform.RuleValues, standing standing) error {
	claim, err := claimOf(v, standing.kind, r.Address)
	if err != nil {
		return err
	}
	claim.Planned = standing.planned
	if !claim.Planned {
		claim.FromState = claim.Known
	}
	id := v.Group
	id.Subscription = cmp.Or(id.Subscription, c.deletedFrom[r.Address])
	if !identifies(id) {
		unplaced := terraform.Write{Kind: declared.Unapplied, Group: id, Name: v.Name}
		c.addWrite(declared.Claim{Origin: claim.Origin}, unplaced, c.plan.GroupsOf(r.Address))
		return nil
	}
	for _, g := range c.candidates(id) {
		if g.Claims == nil {
			c.passRoomTo(g)
		}
		g.Claims = append(g.Claims, claim)
		g.Deposed = g.Deposed || r.Deposed != ""
	}
	return nil
}

// passRoomTo hands the latest NSG's list of claims to a new NSG, and leaves an exact copy behind.
// An NSG's rules mostly come together, and growing each list anew would allocate three times as much.
func (c *Collector) passRoomTo(g *declared.Group) {
	if c.latest != nil {
		g.Claims = c.latest.Claims[:0]
		c.latest.Claims = slices.Clone(c.latest.Claims)
	}
	c.latest = g
}

// compareWithCode gives each standalone rule the values of its HCL, or marks it as dropped.
func (c *Collector) compareWithCode() {
	for _, g := range c.groups {
		for i := range g.Claims {
			claim := &g.Claims[i]
			switch {
			case claim.Kind != declared.Standalone || !c.hcl.Sees(claim.Origin.Address):
				// There is no code to compare with.
			case claim.Planned:
				c.hcl.markIgnored(claim)
			default:
				c.hcl.restate(claim, g.ID)
			}
		}
	}
}

// markIgnored notes the fields for which a plan only repeats the refreshed state.
func (c *configuration) markIgnored(claim *declared.Claim) {
	if in, found := c.Supplied.Instance(claim.Origin.Address); found {
		claim.FromState = claim.Known & terraform.IgnoredFields(c.Resource(claim.Origin.Address), in)
	}
}

// restate replaces the values of a state's rule by those that its HCL gives.
func (c *configuration) restate(claim *declared.Claim, group nsg.ID) {
	address := claim.Origin.Address
	block := c.Resource(address)
	in, values := c.standaloneAt(address, group)
	if values == nil {
		claim.Kind = c.droppedKind(address)
		return
	}
	code := ruleInCode(values)
	if code.Unknown() != 0 {
		claim.Blocker = c.blocker(block, in, code.Unknown())
	}
	code.Known &^= terraform.IgnoredFields(block, in)
	if code.Known.Has(nsg.FieldName) && !strings.EqualFold(code.Name, claim.Name) {
		claim.Kind = declared.Dropped // a new name replaces the rule
		return
	}
	c.settled[address] = true
	code.Sensitive |= claim.Sensitive
	claim.FromState = claim.Known &^ code.Known
	claim.PartialRule = code.Fill(claim.PartialRule)
}

// standaloneAt evaluates the instance at an address. The values are nil if the HCL has no
// such instance, or puts it in another NSG.
func (c *configuration) standaloneAt(address string, group nsg.ID) (tfconfig.Instance, *terraform.RuleValues) {
	views := []*tfconfig.View{c.Supplied, c.Certain}
	if c.hasOtherVariables[declared.NameKey(group)] {
		views = views[1:]
	}
	for _, view := range views {
		in, found := view.Instance(address)
		if !found {
			break
		}
		// Variables that lead to another NSG are not those of the apply, so try without them.
		values := terraform.StandaloneFromHCL(c.Resource(address), in)
		if declared.Fits(values.Group, group) {
			return in, values
		}
	}
	return tfconfig.Instance{}, nil
}

func (c *configuration) droppedKind(address string) declared.Kind {
	covers := func(released string) bool { return tfconfig.IsWithin(tfconfig.StripKeys(address), released) }
	if slices.ContainsFunc(c.released(), covers) {
		return declared.Released
	}
	return declared.Dropped
}

// addExpected claims the instances of a rule's resource that the code surely has and the
// state lacks. Such a rule is missing unless it is live.
func (c *Collector) addExpected(r *tfconfig.Resource) {
	if r.Kind() != tfconfig.KindRule || r.Type == tfconfig.AzAPIUpdateType || c.NoState {
		return
	}
	for _, in := range c.hcl.Supplied.Instances(r) {
		if in.Open || c.hcl.settled[in.Address] || c.isPlanned[in.Address] {
			continue
		}
		rule := standaloneCodeRule(r, in)
		if rule.Name == "" || rule.Group.Name == "" || c.hcl.hasOtherVariables[declared.NameKey(rule.Group)] {
			continue
		}
		c.hcl.settled[in.Address] = true
		c.pending = append(c.pending, pendingClaim{
			LooseClaim: declared.LooseClaim{Claim: expectedClaim(rule), Group: rule.Group}, refers: rule.GroupBlocks,
		})
	}
}

// followMoves gives the state's instances the addresses that they have in the HCL.
func (c *Collector) followMoves(config *tfconfig.Config) {
	moves := config.Moves()
	follow := func(address *string) {
		*address = withImpliedMove(config, tfconfig.FollowMoves(*address, moves))
		c.hasBlock[tfconfig.StripKeys(*address)] = true
	}
	for i := range c.holders {
		follow(&c.holders[i].Address)
	}
	for i := range c.network {
		follow(&c.network[i].Address)
	}
	for i := range c.pending {
		follow(&c.pending[i].Origin.Address)
	}
	for _, g := range c.groups {
		for i := range g.Claims {
			follow(&g.Claims[i].Origin.Address)
		}
	}
	for _, address := range slices.Collect(maps.Keys(c.hasInstance)) {
		follow(&address)
		c.hasInstance[address] = true
	}
}

// withImpliedMove applies the move that Terraform makes unasked when a resource gains or loses a count.
func withImpliedMove(config *tfconfig.Config, address string) string {
	block := config.Resource(address)
	switch {
	case block == nil:
		return address
	case !block.Repeated():
		return strings.TrimSuffix(address, "[0]")
	case block.Attr("count") != nil && !strings.HasSuffix(address, "]"):
		return address + "[0]"
	}
	return address
}
