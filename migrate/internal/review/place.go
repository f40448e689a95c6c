package review

import (
	"cmp"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// placer sorts a plan's resources by the NSG that they are about.
type placer struct {
	*input
	plans []*nsgPlan
	// unplaced has a stand-in NSG for each block of rules whose real NSG is unknown.
	unplaced map[string]*nsgPlan
}

// place returns the plan's NSGs. A resource that is replaced under another
// name or in another NSG is in two of them, with one side in each.
func place(in *input) []*nsgPlan {
	p := &placer{input: in, unplaced: map[string]*nsgPlan{}}
	for _, c := range in.Groups {
		if c.Type != tfconfig.AzAPIUpdateType {
			p.addGroup(c)
		}
	}
	for _, c := range in.Rules {
		p.addRule(&c)
	}
	// What a targeted plan skips stays as it is. A skipped NSG was not refreshed, so it does not show the live rules.
	for _, prior := range in.Skipped() {
		if rule := prior.Rule; rule != nil {
			p.addRule(&ruleChange{Resource: prior.Resource, Action: terraform.NoOp, Before: rule, After: rule})
		}
	}
	for _, c := range in.Groups {
		if c.Type == tfconfig.AzAPIUpdateType && c.After != nil && (c.After.Rules != nil || c.After.RulesUnknown) {
			p.addPatch(c.Resource, c.Action, c.After.Group)
		}
	}
	p.markMayGain()
	placeAttachments(p)
	// A data source shows the live rules of an NSG that another configuration owns.
	for _, lookup := range in.Lookups {
		for _, n := range in.index.Named(lookup.Group) {
			if n.own == nil && lookup.Rules != nil {
				n.lookup = lookup
				n.id = lookup.Group
				n.secret |= lookup.SensitiveID
			}
		}
	}
	return p.plans
}

// markMayGain marks the NSGs that an unplaced rule may turn out to be for: the NSGs
// that it refers to or, if there are none, every NSG whose name fits.
func (p *placer) markMayGain() {
	for _, unplaced := range p.unplaced {
		writers := unplaced.writers()
		if len(writers) == 0 {
			continue
		}
		candidates := p.index.Referred(p.GroupsOf(writers[0].Address), unplaced.id)
		if len(candidates) == 0 {
			fits := func(n *nsgPlan) bool { return !n.unplaced && declared.Fits(n.id, unplaced.id) }
			candidates = lists.Filter(p.plans, fits)
		}
		for _, n := range candidates {
			n.mayGain = true
		}
	}
}

func (p *placer) add(id nsg.ID) *nsgPlan {
	n := &nsgPlan{in: p.input, id: id, action: terraform.NoOp}
	p.plans = append(p.plans, n)
	return n
}

func (p *placer) addGroup(c groupChange) {
	if c.Before == nil && c.After == nil {
		return
	}
	if c.Action.Creates() && c.Before != nil && c.After != nil && !c.Before.Group.Matches(c.After.Group) {
		old := c
		old.Action = terraform.Delete
		old.After = nil
		if c.Action.Forgets() {
			old.Action = terraform.Forget
		}
		p.addGroup(old)
		c = groupChange{Resource: c.Resource, Action: terraform.Create, After: c.After, HidesOthers: c.HidesOthers}
	}
	first := cmp.Or(c.Before, c.After)
	n := p.add(first.Group)
	n.own = &c
	n.address = c.Address
	n.action = c.Action
	n.secret = first.SensitiveID | cmp.Or(c.After, c.Before).SensitiveID
	p.index.Add(n)
	p.index.AddResource(c.Address, n)
}

func (p *placer) addRule(c *ruleChange) {
	if c.Type == tfconfig.AzAPIUpdateType {
		if c.After != nil {
			p.addPatch(c.Resource, c.Action, c.After.Group)
		}
		return
	}
	r := &resource{ruleChange: c}
	var n *nsgPlan
	if c.Before != nil {
		n = p.find(c.Resource, c.Before.Group, (*nsgPlan).existed)
		n.secret |= c.Before.SensitiveID
		n.standalone = append(n.standalone, r)
		r.before = newRule(c.Before, r)
	}
	if c.After == nil {
		return
	}
	id := c.After.Group
	staysInNSG := n != nil && (!c.Action.Creates() || id.Name != "" && declared.Fits(n.id, id) && n.remains())
	if !staysInNSG {
		if next := p.find(c.Resource, id, (*nsgPlan).remains); next != n {
			n = next
			r = &resource{ruleChange: c}
			n.standalone = append(n.standalone, r)
		}
	}
	n.secret |= c.After.SensitiveID
	r.after = newRule(c.After, r)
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
	isNamed := id.Name != "" && id.ResourceGroup != ""
	candidates := p.index.Find(id, nil)
	if len(candidates) != 1 { // references are slow to trace through the HCL
		candidates = narrow(p.index.Find(id, p.GroupsOf(r.Address)), preferred, inModule(r.Module))
	}
	switch {
	case len(candidates) == 1:
		n := candidates[0]
		if isNamed {
			n.id.Subscription = cmp.Or(n.id.Subscription, id.Subscription)
		}
		return n
	case len(candidates) == 0 && isNamed:
		n := p.add(id)
		p.index.Add(n)
		return n
	}
	key := tfconfig.StripKeys(r.Address) + id.String()
	if p.unplaced[key] == nil {
		p.unplaced[key] = p.add(id)
		p.unplaced[key].unplaced = true
	}
	return p.unplaced[key]
}

// narrow keeps the NSGs that pass each test in turn. It skips a test that no NSG passes.
func narrow(plans []*nsgPlan, tests ...func(*nsgPlan) bool) []*nsgPlan {
	for _, test := range tests {
		if passed := lists.Filter(plans, test); len(passed) > 0 {
			plans = passed
		}
	}
	return plans
}

func inModule(module string) func(*nsgPlan) bool {
	return func(n *nsgPlan) bool { return n.own != nil && n.own.Module == module }
}
