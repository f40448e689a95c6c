package migrate

import (
	"context"
	"errors"
	"maps"
	"runtime"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/live"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
)

// NewPlan gives every rule of the NSGs a status, computes how deleting the orphans changes traffic, and runs the
// safety checks. It reads the sources' Git history if a rule is undeclared. If declared is nil, it calls [Load]
// without sources, so that the working folder's files still protect their rules. It fails if a policy entry is
// incomplete or could never match, or if the HCL exceeds the limits on reading it.
//
// The plan holds sensitive values. To show it, use [GroupPlan.Masked] or package report.
func NewPlan(groups []nsg.Group, declared *Declared, policy Policy) (_ *Plan, err error) {
	ctx := tfconfig.ShareBudget(context.Background())
	if declared == nil {
		if declared, err = Load(ctx, nil, LoadOptions{}); err != nil {
			return nil, err
		}
	}
	policy.Keep = slices.Concat(policy.Keep, declared.protections.Keep)
	policy.External = slices.Concat(policy.External, declared.protections.External)
	policy.DistantKeep = declared.protections.DistantKeep
	policy.DistantExternal = declared.protections.DistantExternal
	policy.Contracts = slices.Concat(policy.Contracts, declared.protections.Contracts)
	return newPlan(ctx, live.Found{Groups: groups}, declared, policy)
}

func newPlan(ctx context.Context, found live.Found, declared *Declared, spec Policy) (*Plan, error) {
	rules, err := check.NewPolicy(spec)
	if err != nil {
		return nil, err
	}
	claims := declared.claims()
	p := &Plan{Groups: make([]*GroupPlan, len(found.Groups)), policy: rules, declared: declared}
	scopeOf := declared.scopesBeside(lists.Map(found.Groups, func(g nsg.Group) nsg.ID { return g.ID }))
	inputs := make([]classify.Input, len(found.Groups))
	parallel.For(len(inputs), runtime.GOMAXPROCS(0), func(i int) {
		g := found.Groups[i]
		inputs[i] = newInput(g, claims.Ownership(g.ID), rules, scopeOf(g.ID))
	})
	declared.addGitHistory(ctx, inputs)
	attachments := check.NewAttachments(claims, found.Groups)
	err = parallel.Each(ctx, len(inputs), func(i int) {
		facts := &check.Facts{Group: classify.Run(inputs[i])}
		defer facts.Release()
		p.Groups[i] = planGroup(facts)
		p.Groups[i].declared = declared
		p.Groups[i].add(attachments.Findings(found.Groups[i])...)
	})
	if err != nil {
		return nil, err
	}
	p.checkUnused(rules.Keeps, rules.Externals, rules.Legacies)
	for _, unread := range found.Unread {
		p.addUnread(unread, found.Named)
	}
	p.sort()
	p.add(lists.Map(found.Unlocated, check.GroupNotInState)...)
	if !found.Named {
		p.add(attachments.OfUnknownNSGs()...)
	}

	p.add(lists.Map(claims.Unread(), check.SourceUnread)...)
	p.add(check.UnseenNSGs(found.NotInExport, found.FromGraph, found.Beside)...)
	return p, nil
}

func newInput(live nsg.Group, owner declared.Ownership, rules *policy.Policy, scope names.Scope) classify.Input {
	rules = rules.ForGroupOf(owner.Sources)
	return classify.Input{Live: live, Owner: owner, Policy: rules, Scope: scope, IsDryRun: true}
}

// scopesBeside returns the scopes for a run's NSGs. The sources' NSGs count too, since migrate covers them all.
func (d *Declared) scopesBeside(ids []nsg.ID) func(nsg.ID) names.Scope {
	return names.ScopesAmong(slices.Concat(ids, d.claims().Groups()))
}

// addGitHistory sets Owner.History for each NSG with an undeclared rule, to show if the code once declared it.
func (d *Declared) addGitHistory(ctx context.Context, inputs []classify.Input) {
	hasStray := make([]bool, len(inputs))
	parallel.For(len(inputs), runtime.GOMAXPROCS(0), func(i int) { hasStray[i] = d.claims().HasStray(inputs[i].Live) })
	withStrays := map[nsg.ID]*classify.Input{}
	for i := range inputs {
		if hasStray[i] {
			withStrays[inputs[i].Live.ID] = &inputs[i]
			inputs[i].Owner.History.Gap = "no Terraform code was read for this NSG"
			inputs[i].Owner.History.GapHint = "Pass its configuration folder as --terraform"
		}
	}
	ids := slices.SortedFunc(maps.Keys(withStrays), nsg.ID.Compare)
	undeclared := func(id nsg.ID) []nsg.Rule { return classify.Run(*withStrays[id]).Unexplained() }
	for id, history := range source.ReadGitHistories(ctx, d.inventory.Results, ids, undeclared) {
		withStrays[id].Owner.History = history
	}
}

// addUnread adds an NSG that could not be read. If it is declared, does not exist and
// was not named by the user, its rules are [Missing]. Otherwise it has [Failed].
func (p *Plan) addUnread(unread live.Unread, isNamed bool) {
	id := unread.ID
	claims := p.declared.claims()
	owner := claims.OwnershipOfMissing(id)
	switch {
	case isNamed || !errors.Is(unread.Err, nsg.ErrNotFound) || !owner.Certainty.HasGroup():
		p.Groups = append(p.Groups, failedGroup(id, unread.Err))
	case claims.IsOnlyPlanned(id):
		p.add(check.NotCreated(id))
	default:
		g := newGroupPlan(nsg.Group{ID: id})
		g.input = newInput(g.input.Live, owner, p.policy, "")
		g.absent = true
		g.add(check.GroupMissing(owner))
		g.setRules(g.facts())
		p.Groups = append(p.Groups, g)
	}
}

// planGroup runs the checks on a classified NSG, and returns its plan.
func planGroup(facts *check.Facts) *GroupPlan {
	g := newGroupPlan(facts.Live)
	g.input = facts.Input
	if facts.Owner.SensitiveTags && !facts.Policy.ShowSensitive {
		g.Tags = maskedTags(g.Tags)
	}
	g.usage = facts.Usage
	g.orphans = facts.Orphans
	g.Remaining = nsg.Names(facts.Orphans)
	if len(g.orphans) > 0 {
		g.Outcome = Planned
	}
	g.add(check.Run(facts)...)
	g.ContractResults = check.ContractResults(facts.Policy.DemandsOn(g.ID), g.Findings)
	g.setRules(facts)
	return g
}

func (g *GroupPlan) setRules(facts *check.Facts) {
	if facts.Owner.Resource.Address != "" {
		g.DeclaredBy = []nsg.Origin{facts.Owner.Resource}
	}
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

// everyField is [RulePlan.FromState] when all fields come from a state. Ten names would be a fifth of a large report.
var everyField = []string{"*"}

func planRule(facts *check.Facts, r *classify.Rule) RulePlan {
	effect := facts.Effect(r)
	plan := RulePlan{
		Rule: r.Rule, Status: r.Status, Reason: r.Reason, SupersededBy: r.SupersededBy, Drift: r.Drift,
		LeftBehind: r.LeftBehind, Effect: effect.Effect, Change: effect.Change, Exposes: facts.Exposes(r),
	}
	if r.Wanted != nil && r.Wanted.FromState == nsg.AllFields {
		plan.FromState = everyField
	} else if r.Wanted != nil {
		plan.FromState = r.Wanted.FromState.Names()
	}
	for _, c := range r.Claims {
		if r.Wanted != nil && c.OnlyProtects && c.Kind == declared.Unapplied {
			continue // code that was read only to protect adds nothing to a declared rule
		}
		// Claims from the built-in table of Constellation's rules have no origin.
		if c.Origin.Source != "" && !slices.Contains(plan.DeclaredBy, c.Origin) {
			plan.DeclaredBy = append(plan.DeclaredBy, c.Origin)
		}
	}
	if usage, saved := facts.Usage[r.Key()]; saved {
		plan.Usage = new(usage)
	}
	if row := facts.Policy.Sheet.Find(facts.Live.ID, r.Name); row != nil && row.Choice != policy.Undecided {
		plan.Decision = row
	}
	if r.Keep != nil && r.Keep.Approval != (nsg.Approval{}) {
		plan.Keep = new(r.Keep.Approval)
	}
	return plan
}

// facts classifies the NSG again. That is cheaper than keeping every NSG's facts and traffic solver in memory.
func (g *GroupPlan) facts() *check.Facts {
	return &check.Facts{Group: classify.Run(g.input), Usage: g.usage}
}

// checkUnused adds findings for the globs that match no rule, and the contracts that match no NSG that was read.
func (p *Plan) checkUnused(globs ...*policy.Globs) {
	unused := p.unusedIn(p.Groups, globs...)
	var read []nsg.ID
	for _, g := range p.Groups {
		g.add(unused.Guard(g.input, g.orphans)...)
		if g.Outcome != Failed {
			read = append(read, g.ID)
		}
	}
	p.add(unused.Notes()...)
	unusedContracts := check.UnusedContracts(p.policy, read)
	p.ContractsChecked = len(p.policy.Contracts) - len(unusedContracts)
	p.add(unusedContracts...)
}

func (p *Plan) unusedIn(groups []*GroupPlan, globs ...*policy.Globs) *check.Unused {
	return check.FindUnused(globs, inputsOf(groups), p.declared.claims().Mentioned())
}

func inputsOf(groups []*GroupPlan) []classify.Input {
	return lists.Map(groups, func(g *GroupPlan) classify.Input { return g.input })
}

// NSGsToClean returns the NSGs to name, so that a cleanup with the same sources and policy deletes the plan's
// orphans. They include unchanged NSGs without which a keep entry would match nothing, and be refused as a typo.
// The result is empty if there is no orphan, or if such a cleanup would be refused anyway.
func (p *Plan) NSGsToClean() (ids []nsg.ID) {
	claims := p.declared.claims()
	isUndeclared := func(g *GroupPlan) bool { return claims.Asked() && !claims.Has(g.ID) } // see [run.checkDeclared]
	planned := p.withOutcome(Planned)
	if len(planned) == 0 || p.policy == nil || slices.ContainsFunc(planned, isUndeclared) {
		return nil
	}
	unused := p.unusedIn(planned, p.policy.Keeps, p.policy.Externals)
	for _, g := range planned {
		unused.Guard(g.input, g.orphans)
		ids = append(ids, g.ID)
	}
	unchanged := slices.DeleteFunc(p.withOutcome(Unchanged), isUndeclared)
	needed, isEnough := unused.NSGsThatMatchRefused(inputsOf(unchanged))
	if !isEnough {
		return nil
	}
	return lists.Unique(append(ids, needed...))
}
