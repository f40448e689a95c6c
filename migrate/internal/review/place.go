package review

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

type (
	groupChange = terraform.Change[terraform.GroupValues]
	ruleChange  = terraform.Change[terraform.RuleValues]
)

// placer sorts resources into the groups that they are about.
type placer struct {
	in     *input
	groups []*group
	// Both are indexes into groups: by name in lower case, and by the address of
	// the group's block.
	byName, byBlock map[string][]*group
	// unplaced has a group for each block of rules whose real group is unknown.
	unplaced map[string]*group
	// makesPlaces is set if the plan creates a subnet or an interface, which a link that is unknown may lead to.
	makesPlaces bool
}

// place returns the plan's groups. A resource that is replaced under another
// name or in another group is in two of them, with one side in each.
func place(in *input) []*group {
	p := placer{in: in, byName: map[string][]*group{}, byBlock: map[string][]*group{}, unplaced: map[string]*group{}}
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
	// What a targeted plan passes over stays as it is. Such a group was not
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
	return p.groups
}

// markMayGain finds the groups that an unplaced rule may turn out to be for: those
// that it refers to or, if there are none, any whose name fits.
func (p *placer) markMayGain() {
	for _, unplaced := range p.unplaced {
		writers := unplaced.writers()
		if len(writers) == 0 {
			continue
		}
		candidates := p.referred(writers[0].Resource, unplaced.id)
		if len(candidates) == 0 {
			candidates = filter(p.groups, func(g *group) bool { return !g.unplaced && agree(g.id, unplaced.id) })
		}
		for _, g := range candidates {
			g.mayGain = true
		}
	}
}

// markNamesakes finds the groups that only change their address, with no moved block to say so, and those that
// are declared twice.
func (p *placer) markNamesakes() {
	for _, g := range filter(p.groups, func(g *group) bool { return !g.existed() && g.id.Name != "" }) {
		for _, old := range p.byName[strings.ToLower(g.id.Name)] {
			switch {
			case old == g || old.own == nil || !old.id.Matches(g.id):
			case old.own.After == nil:
				g.namesake = old
			case g.id.ResourceGroup != "" && old.twin != g:
				g.twin = old
			}
		}
	}
}

// referred returns the groups that a resource's block refers to, and that fit an id.
func (p *placer) referred(r terraform.Resource, id nsg.ID) (groups []*group) {
	for _, block := range slices.Compact(p.in.GroupsOf(r.Address)) {
		groups = append(groups, filter(p.byBlock[block], func(g *group) bool { return agree(g.id, id) })...)
	}
	return groups
}

func (p *placer) add(g *group) *group {
	g.in = p.in
	p.groups = append(p.groups, g)
	name, block := strings.ToLower(g.id.Name), tfconfig.StripKeys(g.address())
	p.byName[name] = append(p.byName[name], g)
	p.byBlock[block] = append(p.byBlock[block], g)
	return g
}

func (p *placer) addGroup(c groupChange) {
	if c.Before == nil && c.After == nil {
		return
	}
	if c.Action.Creates() && c.Before != nil && c.After != nil && !c.Before.Group().Matches(c.After.Group()) {
		old := c
		if old.Action, old.After = terraform.Delete, nil; c.Action.Forgets() {
			old.Action = terraform.Forget
		}
		p.addGroup(old)
		c.Action, c.Before, c.Importing = terraform.Create, nil, false
	}
	g := p.add(&group{id: cmp.Or(c.Before, c.After).Group(), own: &c})
	for _, v := range []*terraform.GroupValues{c.Before, c.After} {
		if v != nil {
			g.hide(v.Sensitive, "name")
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
	var from, to *group
	if c.Before != nil {
		from = p.find(c.Resource, c.Before.Group(), (*group).existed)
		from.hide(c.Before.Sensitive, "network_security_group_name")
	}
	if c.After != nil {
		id := c.After.Group()
		if from != nil && (!c.Action.Creates() || id.Name != "" && agree(from.id, id) && from.remains()) {
			to = from
		} else {
			to = p.find(c.Resource, id, (*group).remains)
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
	}
}

func (p *placer) addPatch(r terraform.Resource, action terraform.Action, id nsg.ID) {
	if action != terraform.NoOp {
		g := p.find(r, id, (*group).remains)
		g.patches = append(g.patches, r.Address)
	}
}

// find returns the group that a resource means by an id, parts of which may be
// unknown. It would rather leave a rule unplaced than put it in a wrong group.
func (p *placer) find(r terraform.Resource, id nsg.ID, preferred func(*group) bool) *group {
	named := id.Name != "" && id.ResourceGroup != ""
	var candidates []*group
	if named {
		namesakes := p.byName[strings.ToLower(id.Name)]
		candidates = filter(namesakes, func(g *group) bool { return !g.unplaced && g.id.Matches(id) })
	}
	if len(candidates) != 1 {
		if referred := p.referred(r, id); len(referred) > 0 {
			candidates = referred
		}
	}
	candidates = narrow(candidates, preferred)
	candidates = narrow(candidates, func(g *group) bool { return g.own != nil && g.own.Module == r.Module })
	switch {
	case len(candidates) == 1:
		g := candidates[0]
		if named {
			g.id.Subscription = cmp.Or(g.id.Subscription, id.Subscription)
		}
		return g
	case len(candidates) == 0 && named:
		return p.add(&group{id: id})
	}
	key := tfconfig.StripKeys(r.Address) + id.String()
	if p.unplaced[key] == nil {
		p.unplaced[key] = p.add(&group{id: id, unplaced: true})
	}
	return p.unplaced[key]
}

// agree reports whether two ids are the same in the parts that both know.
func agree(a, b nsg.ID) bool {
	same := func(a, b string) bool { return a == "" || b == "" || strings.EqualFold(a, b) }
	return same(a.Name, b.Name) && same(a.ResourceGroup, b.ResourceGroup) && same(a.Subscription, b.Subscription)
}

// narrow keeps the groups that pass a test, unless none does.
func narrow(groups []*group, keep func(*group) bool) []*group {
	if kept := filter(groups, keep); len(kept) > 0 {
		return kept
	}
	return groups
}
