package review

import (
	"cmp"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// sorter groups a Terraform plan's resources by the NSG that they belong to.
type sorter struct {
	*input
	plans []*nsgPlan
	// standIns has a placeholder NSG for each resource block of rules whose real NSG is unknown.
	standIns map[string]*nsgPlan
}

// sortByNSG returns an [nsgPlan] for each NSG. A resource whose replacement is another NSG, or is in another
// NSG, appears in two of them: one has its old values, and the other its new values.
func sortByNSG(in *input) []*nsgPlan {
	s := &sorter{input: in, standIns: map[string]*nsgPlan{}}
	for _, c := range in.Groups {
		if c.Type != tfconfig.AzAPIUpdateType {
			s.addGroup(c)
		}
	}
	for _, c := range in.Rules {
		s.addRule(&c)
	}
	// Rules that a targeted plan skips stay unchanged. Skipped NSGs are left out: without a refresh, their state
	// does not show the live rules.
	for _, prior := range in.Skipped() {
		if rule := prior.Rule; rule != nil {
			s.addRule(&ruleChange{Resource: prior.Resource, Action: terraform.NoOp, Before: rule, After: rule})
		}
	}
	for _, c := range in.Groups {
		if c.Type == tfconfig.AzAPIUpdateType && c.After != nil && (c.After.Rules != nil || c.After.RulesUnknown) {
			s.addPatch(c.Resource, c.Action, c.After.Group)
		}
	}
	s.markMayGain()
	sortAttachments(s)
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
	return s.plans
}

// markMayGain sets mayGainRules on each NSG that a stand-in's rules may belong to. Those are the NSGs that the
// rules refer to or, if they refer to none, every NSG that matches the known parts of the stand-in's id.
func (s *sorter) markMayGain() {
	for _, standIn := range s.standIns {
		writers := standIn.writers()
		if len(writers) == 0 {
			continue
		}
		candidates := s.index.Referred(s.GroupsOf(writers[0].Address), standIn.id)
		if len(candidates) == 0 {
			fits := func(n *nsgPlan) bool { return !n.isStandIn && declared.Fits(n.id, standIn.id) }
			candidates = lists.Filter(s.plans, fits)
		}
		for _, n := range candidates {
			n.mayGainRules = true
		}
	}
}

func (s *sorter) add(id nsg.ID) *nsgPlan {
	n := &nsgPlan{in: s.input, id: id, action: terraform.NoOp}
	s.plans = append(s.plans, n)
	return n
}

// addGroup adds an NSG's own resource. A replacement under another id counts as two NSGs, the old and the new.
func (s *sorter) addGroup(c groupChange) {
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
		s.addGroup(old)
		c = groupChange{Resource: c.Resource, Action: terraform.Create, After: c.After, HidesOthers: c.HidesOthers}
	}
	first := cmp.Or(c.Before, c.After)
	n := s.add(first.Group)
	n.own = &c
	n.address = c.Address
	n.action = c.Action
	n.secret = first.SensitiveID | cmp.Or(c.After, c.Before).SensitiveID
	s.index.Add(n)
	s.index.AddResource(c.Address, n)
}

func (s *sorter) addRule(c *ruleChange) {
	if c.Type == tfconfig.AzAPIUpdateType {
		if c.After != nil {
			s.addPatch(c.Resource, c.Action, c.After.Group)
		}
		return
	}
	r := &ruleResource{ruleChange: c}
	var n *nsgPlan
	if c.Before != nil {
		n = s.find(c.Resource, c.Before.Group, (*nsgPlan).existed)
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
		if next := s.find(c.Resource, id, (*nsgPlan).remains); next != n {
			n = next
			r = &ruleResource{ruleChange: c}
			n.standalone = append(n.standalone, r)
		}
	}
	n.secret |= c.After.SensitiveID
	r.after = newRule(c.After, r)
}

func (s *sorter) addPatch(r terraform.Resource, action terraform.Action, id nsg.ID) {
	if action != terraform.NoOp {
		n := s.find(r, id, (*nsgPlan).remains)
		n.patches = append(n.patches, r.Address)
	}
}

// find returns the NSG that resource r refers to by id, parts of which may be unknown. If the NSG cannot be
// identified, find returns a stand-in (a placeholder), so that no rule is checked against the wrong NSG.
func (s *sorter) find(r terraform.Resource, id nsg.ID, preferred func(*nsgPlan) bool) *nsgPlan {
	isNamed := id.Name != "" && id.ResourceGroup != ""
	candidates := s.index.Find(id, nil)
	if len(candidates) != 1 { // references are slow to trace through the HCL
		candidates = narrow(s.index.Find(id, s.GroupsOf(r.Address)), preferred, inModule(r.Module))
	}
	switch {
	case len(candidates) == 1:
		n := candidates[0]
		if isNamed {
			n.id.Subscription = cmp.Or(n.id.Subscription, id.Subscription)
		}
		return n
	case len(candidates) == 0 && isNamed:
		n := s.add(id)
		s.index.Add(n)
		return n
	}
	key := tfconfig.StripKeys(r.Address) + id.String()
	if s.standIns[key] == nil {
		s.standIns[key] = s.add(id)
		s.standIns[key].isStandIn = true
	}
	return s.standIns[key]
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
