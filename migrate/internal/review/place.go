package review

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

type (
	groupChange = terraform.Change[terraform.GroupValues]
	ruleChange  = terraform.Change[terraform.RuleValues]
)

// placer sorts resources into the NSGs that they are about.
type placer struct {
	in    *input
	plans []*nsgPlan
	// Both are indexes into plans: by name in lower case, and by the address of
	// the NSG's block.
	byName, byBlock map[string][]*nsgPlan
	// unplaced has an NSG for each block of rules whose real NSG is unknown.
	unplaced map[string]*nsgPlan
	// makesPlaces is set if the plan creates a subnet or an interface, which a link that is unknown may lead to.
	makesPlaces bool
	// network indexes the plan's Network by address. remade holds the keys of the places that are replaced.
	network map[string]*networkChange
	remade  map[string]bool
}

// place returns the plan's NSGs. A resource that is replaced under another
// name or in another NSG is in two of them, with one side in each.
func place(in *input) []*nsgPlan {
	p := placer{
		in: in, byName: map[string][]*nsgPlan{}, byBlock: map[string][]*nsgPlan{}, unplaced: map[string]*nsgPlan{},
	}
	planned := map[terraform.Resource]bool{}
	for _, c := range in.Groups {
		planned[c.Resource] = true
		if c.Type != tfconfig.AzAPIUpdateType {
			p.addGroup(c)
		}
	}
	rules := slices.Clone(in.Rules)
	for _, c := range rules {
		planned[c.Resource] = true
	}
	// What a targeted plan passes over stays as it is. Such an NSG was not
	// refreshed, so its mirror is no guide to the live rules.
	for _, prior := range in.Prior {
		if !planned[prior.Resource] && prior.Rule != nil {
			rules = append(rules, ruleChange{
				Resource: prior.Resource, Action: terraform.NoOp, Before: prior.Rule, After: prior.Rule,
			})
		}
	}
	for i := range rules {
		p.addRule(&rules[i])
	}
	for _, c := range in.Groups {
		if c.Type == tfconfig.AzAPIUpdateType && c.After != nil && (c.After.Rules != nil || c.After.RulesUnknown()) {
			p.addPatch(c.Resource, c.Action, c.After.Group())
		}
	}
	p.markMayGain()
	p.markNamesakes()
	p.placeAttachments()
	p.addLookups()
	return p.plans
}

// addLookups gives each NSG of another configuration the live rules that a data source shows.
func (p *placer) addLookups() {
	for _, lookup := range p.in.Lookups {
		id := lookup.Group()
		for _, n := range p.byName[strings.ToLower(id.Name)] {
			if n.own == nil && !n.unplaced && n.id.Matches(id) && lookup.Rules != nil {
				n.lookup = lookup
				n.id = id
				n.hide(lookup.Sensitive, "name")
			}
		}
	}
}

// markMayGain finds the NSGs that an unplaced rule may turn out to be for: those
// that it refers to or, if there are none, any whose name fits.
func (p *placer) markMayGain() {
	for _, unplaced := range p.unplaced {
		writers := unplaced.writers()
		if len(writers) == 0 {
			continue
		}
		candidates := p.referred(writers[0].Resource, unplaced.id)
		if len(candidates) == 0 {
			fits := func(n *nsgPlan) bool { return !n.unplaced && declared.Fits(n.id, unplaced.id) }
			candidates = lists.Filter(p.plans, fits)
		}
		for _, n := range candidates {
			n.mayGain = true
		}
	}
}

// markNamesakes finds the NSGs that only change their address, with no moved block to say so, and those that
// are declared twice.
func (p *placer) markNamesakes() {
	for _, n := range lists.Filter(p.plans, func(n *nsgPlan) bool { return !n.existed() && n.id.Name != "" }) {
		for _, old := range p.byName[strings.ToLower(n.id.Name)] {
			switch {
			case old == n || old.own == nil || !old.id.Matches(n.id):
			case old.own.After == nil:
				n.namesake = old
			case n.id.ResourceGroup != "" && old.twin != n:
				n.twin = old
			}
		}
	}
}

// referred returns the NSGs that a resource's block refers to, and that fit an id.
func (p *placer) referred(r terraform.Resource, id nsg.ID) (plans []*nsgPlan) {
	fits := func(n *nsgPlan) bool { return declared.Fits(n.id, id) }
	for _, block := range slices.Compact(p.in.GroupsOf(r.Address)) {
		plans = append(plans, lists.Filter(p.byBlock[block], fits)...)
	}
	return plans
}

func (p *placer) add(who identity, own *groupChange) *nsgPlan {
	n := &nsgPlan{in: p.in, identity: who, resources: resources{own: own}}
	p.plans = append(p.plans, n)
	name := strings.ToLower(n.id.Name)
	block := tfconfig.StripKeys(n.address())
	p.byName[name] = append(p.byName[name], n)
	p.byBlock[block] = append(p.byBlock[block], n)
	return n
}

func (p *placer) addGroup(c groupChange) {
	if c.Before == nil && c.After == nil {
		return
	}
	if c.Action.Creates() && c.Before != nil && c.After != nil && !c.Before.Group().Matches(c.After.Group()) {
		old := c
		old.Action = terraform.Delete
		old.After = nil
		if c.Action.Forgets() {
			old.Action = terraform.Forget
		}
		p.addGroup(old)
		c.Action = terraform.Create
		c.Before = nil
		c.Importing = false
	}
	n := p.add(identity{id: cmp.Or(c.Before, c.After).Group()}, &c)
	for _, v := range []*terraform.GroupValues{c.Before, c.After} {
		if v != nil {
			n.hide(v.Sensitive, "name")
		}
	}
}

func (p *placer) addRule(c *ruleChange) {
	if c.Type == tfconfig.AzAPIUpdateType {
		if c.After != nil {
			p.addPatch(c.Resource, c.Action, c.After.Group())
		}
		return
	}
	var from, to *nsgPlan
	if c.Before != nil {
		from = p.find(c.Resource, c.Before.Group(), (*nsgPlan).existed)
		from.hide(c.Before.Sensitive, "network_security_group_name")
	}
	if c.After != nil {
		id := c.After.Group()
		if from != nil && (!c.Action.Creates() || id.Name != "" && declared.Fits(from.id, id) && from.remains()) {
			to = from
		} else {
			to = p.find(c.Resource, id, (*nsgPlan).remains)
		}
		to.hide(c.After.Sensitive, "network_security_group_name")
	}
	r := &resource{ruleChange: c}
	if from != nil {
		r.before = newRule(c.Before, r)
		from.standalone = append(from.standalone, r)
	}
	if to != nil {
		if to != from {
			r = &resource{ruleChange: c}
			to.standalone = append(to.standalone, r)
		}
		r.after = newRule(c.After, r)
		if to.own == nil {
			r.intended = p.intendedBy(c)
		}
	}
}

// intendedBy returns the NSG that a rule refers to, if nothing but the rule's resource group speaks against it.
func (p *placer) intendedBy(c *ruleChange) *nsgPlan {
	id := c.After.Group()
	namesakes := lists.Filter(p.referred(c.Resource, nsg.ID{Name: id.Name}), (*nsgPlan).remains)
	if len(namesakes) == 0 || slices.ContainsFunc(namesakes, func(n *nsgPlan) bool { return declared.Fits(n.id, id) }) {
		return nil
	}
	return narrow(namesakes, func(n *nsgPlan) bool { return n.own.Module == c.Module })[0]
}

func (p *placer) addPatch(r terraform.Resource, action terraform.Action, id nsg.ID) {
	if action != terraform.NoOp {
		n := p.find(r, id, (*nsgPlan).remains)
		n.patches = append(n.patches, r.Address)
	}
}

// find returns the NSG that a resource means by an id, parts of which may be
// unknown. It would rather leave a rule unplaced than put it in a wrong NSG.
func (p *placer) find(r terraform.Resource, id nsg.ID, preferred func(*nsgPlan) bool) *nsgPlan {
	named := id.Name != "" && id.ResourceGroup != ""
	var candidates []*nsgPlan
	if named {
		namesakes := p.byName[strings.ToLower(id.Name)]
		candidates = lists.Filter(namesakes, func(n *nsgPlan) bool { return !n.unplaced && n.id.Matches(id) })
	}
	if len(candidates) != 1 {
		if referred := p.referred(r, id); len(referred) > 0 {
			candidates = referred
		}
	}
	candidates = narrow(candidates, preferred)
	candidates = narrow(candidates, func(n *nsgPlan) bool { return n.own != nil && n.own.Module == r.Module })
	switch {
	case len(candidates) == 1:
		n := candidates[0]
		if named {
			n.id.Subscription = cmp.Or(n.id.Subscription, id.Subscription)
		}
		return n
	case len(candidates) == 0 && named:
		return p.add(identity{id: id}, nil)
	}
	key := tfconfig.StripKeys(r.Address) + id.String()
	if p.unplaced[key] == nil {
		p.unplaced[key] = p.add(identity{id: id, unplaced: true}, nil)
	}
	return p.unplaced[key]
}

// narrow keeps the NSGs that pass a test, unless none does.
func narrow(plans []*nsgPlan, keep func(*nsgPlan) bool) []*nsgPlan {
	if kept := lists.Filter(plans, keep); len(kept) > 0 {
		return kept
	}
	return plans
}
