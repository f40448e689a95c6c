package migrate

import (
	"errors"
	"runtime"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
)

// NewPlan gives every rule of the groups a status, works out what deleting the
// orphans does to traffic, and applies the guards. It does no I/O, and fails
// only if the policy does not pass [Policy.Check].
func NewPlan(groups []nsg.Group, declared *Declared, policy Policy) (*Plan, error) {
	return NewPlanFrom(Inputs{Groups: groups, Declared: declared, Policy: policy})
}

// Inputs is what a plan is made from.
type Inputs struct {
	Groups   []nsg.Group
	Declared *Declared
	Policy   Policy
	// Unread holds the groups that were asked for and could not be read. One that
	// is declared and does not exist has its rules [Missing]; any other is [Failed].
	Unread []UnreadGroup
	// NotInExport holds the declared groups that an export lacks. FromGraph says that
	// Groups come from Azure Resource Graph. OtherRoots names the root modules with
	// security rules that were not read. Each gets a note.
	NotInExport []nsg.ID
	FromGraph   bool
	OtherRoots  []string
}

// UnreadGroup is a group that could not be read.
type UnreadGroup struct {
	ID  nsg.ID
	Err error
	// Named is set if the user named the group, so that it has to exist.
	Named bool
}

// NewPlanFrom is [NewPlan] for a caller that knows more about how the groups were read.
func NewPlanFrom(in Inputs) (*Plan, error) {
	rules, err := check.NewPolicy(in.Policy.spec())
	if err != nil {
		return nil, err
	}
	claims := in.Declared.claims()
	p := &Plan{Groups: make([]*GroupPlan, len(in.Groups)), policy: rules}
	parallel.For(len(in.Groups), runtime.GOMAXPROCS(0), func(i int) {
		live := in.Groups[i]
		input := newInput(live, claims.Ownership(live.ID), rules)
		p.Groups[i] = planGroup(&check.Facts{Group: classify.Run(input)})
	})
	p.checkUnused(claims, rules.Keeps, rules.Externals, rules.Legacies)
	p.countContracts()
	for _, unread := range in.Unread {
		p.addUnread(unread, claims)
	}
	p.sort()

	reach := check.Reach{Unread: claims.Unread(), FromGraph: in.FromGraph}
	for _, id := range in.NotInExport {
		reach.NotInExport = append(reach.NotInExport, id.Name)
	}
	if slices.ContainsFunc(p.Groups, func(g *GroupPlan) bool { return len(g.orphans) > 0 }) {
		reach.OtherRoots = in.OtherRoots
	}
	p.add(reach.Findings()...)
	return p, nil
}

func newInput(live nsg.Group, owner declared.Ownership, rules *policy.Policy) classify.Input {
	return classify.Input{Live: live, Owner: owner, Policy: rules.ForGroupOf(owner.Sources)}
}

func (p *Plan) addUnread(unread UnreadGroup, claims *declared.Set) {
	id := unread.ID
	switch {
	case unread.Named || !errors.Is(unread.Err, nsg.ErrNotFound) || !claims.Has(id):
		p.Groups = append(p.Groups, failedGroup(id, unread.Err))
	case claims.IsOnlyPlanned(id):
		p.add(check.NotCreated(id))
	default:
		input := newInput(nsg.Group{ID: id}, claims.Ownership(id), p.policy)
		g := newGroupPlan(input.Live)
		g.input, g.absent = input, true
		g.add(check.GroupMissing(input.Owner))
		g.setRules(g.facts())
		p.Groups = append(p.Groups, g)
	}
}

// planGroup runs the checks on a classified group, and puts it all into a plan.
func planGroup(facts *check.Facts) *GroupPlan {
	g := newGroupPlan(facts.Live)
	g.input, g.usage, g.orphans, g.Remaining = facts.Input, facts.Usage, facts.Orphans, nsg.Names(facts.Orphans)
	if len(g.orphans) > 0 {
		g.Outcome = Planned
	}
	g.add(check.Run(facts)...)
	g.setRules(facts)
	return g
}

func (g *GroupPlan) setRules(facts *check.Facts) {
	g.Rules = make([]RulePlan, len(facts.Rules))
	for i := range facts.Rules {
		r := &g.Rules[i]
		*r = planRule(facts, &facts.Rules[i])
		if r.Status == Orphan && r.Change != nil {
			g.Traffic = append(g.Traffic, *r.Change)
		}
		var expired []nsg.Finding
		r.Waived, expired = check.Waived(facts.Policy, g.ID, string(r.Status), r.Name)
		g.add(expired...)
	}
}

func planRule(facts *check.Facts, r *classify.Rule) RulePlan {
	effect := facts.Effect(r)
	plan := RulePlan{
		Rule: r.Rule, Status: Status(r.Status), Reason: r.Reason, SupersededBy: r.SupersededBy, Drift: r.Drift,
		Effect: effect.Effect, Change: effect.Change, Exposes: facts.Exposes(r),
	}
	for _, c := range r.Claims {
		// Constellation's own table has no origin.
		if c.Origin.Source != "" && !slices.Contains(plan.DeclaredBy, c.Origin) {
			plan.DeclaredBy = append(plan.DeclaredBy, c.Origin)
		}
	}
	if usage, saved := facts.Usage[r.Key()]; saved {
		plan.Usage = &usage
	}
	if k := r.Keep; k != nil && k.Reason+k.Owner+k.Ticket+k.Expires != "" {
		plan.Keep = &nsg.Approval{Reason: k.Reason, Owner: k.Owner, Ticket: k.Ticket, Expires: k.Expires}
	}
	return plan
}

// facts classifies the group again. That is cheaper than keeping the result, with
// its solver, for each group of an estate.
func (g *GroupPlan) facts() *check.Facts {
	return &check.Facts{Group: classify.Run(g.input), Usage: g.usage}
}

// checkUnused finds the globs that pick no rule in any group, and has each judged.
func (p *Plan) checkUnused(claims *declared.Set, lists ...*policy.Globs) {
	inputs := make([]classify.Input, len(p.Groups))
	for i, g := range p.Groups {
		inputs[i] = g.input
	}
	unused := check.FindUnused(lists, inputs, claims.Mentioned())
	for _, g := range p.Groups {
		if unused.Concerns(g.ID, g.orphans) {
			g.add(unused.Guard(g.facts())...)
		}
	}
	p.add(unused.Notes()...)
}

// countContracts notes those that are for no group that was read.
func (p *Plan) countContracts() {
	var ids []nsg.ID
	for _, g := range p.Groups {
		if g.Outcome != Failed {
			ids = append(ids, g.ID)
		}
	}
	unused := check.UnusedContracts(p.policy, ids)
	p.ContractsChecked = len(p.policy.Contracts) - len(unused)
	p.add(unused...)
}
