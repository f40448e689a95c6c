package claims

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// FromPlan returns the claims of a Terraform plan. It claims the rules of the prior state as well as the planned
// rules, since the plan may be partial or never be applied.
func FromPlan(ctx context.Context, p *terraform.Plan) (*Source, error) {
	return fromPlanIn(ctx, p, "")
}

func fromPlanIn(ctx context.Context, p *terraform.Plan, workspace string) (*Source, error) {
	c := NewCollector()
	c.isPlan = true
	c.plan = p
	c.secrets.Add(p.SecretIDs...)
	c.isStandalone = standaloneRules(p)
	if err := cmp.Or(c.addUnchanged(), c.addChanges()); err != nil {
		return nil, err
	}
	isPartial := p.Incomplete || len(p.SkippedBlocks()) > 0
	if p.Config != nil {
		c.AddConfig(ctx, p.Config, tfconfig.Run{Workspace: workspace, Variables: p.Variables})
		c.hcl.allPlanned = !isPartial
		return c.Source("plan and its configuration")
	}
	// A rule resource that a targeted plan leaves out may have any name.
	for _, address := range slices.Sorted(maps.Keys(p.Declarations)) {
		if isPartial && p.Declarations[address].Kind == tfconfig.KindRule && !c.hasBlock[address] {
			c.addWrites(address, terraform.Write{Kind: declared.Unapplied})
		}
	}
	return c.Source("plan")
}

func (i *inventory) addInstance(address string) {
	i.hasBlock[tfconfig.StripKeys(address)] = true
	i.hasInstance[address] = true
}

// addUnchanged adds the instances of the prior state for which the plan lists no change.
func (c *Collector) addUnchanged() (err error) {
	for _, in := range c.plan.Skipped() {
		c.addInstance(in.Address)
		if in.Group != nil {
			c.addPlannedHolder(holder{Resource: in.Resource, id: in.Group.Group}, in.Group)
		} else {
			err = cmp.Or(err, c.addRule(in.Resource, in.Rule, declared.Standalone, fromState))
		}
	}
	return err
}

func (c *Collector) addPlannedHolder(h holder, v *terraform.GroupValues) {
	h.values = func() (*terraform.GroupValues, error) { return v, nil }
	c.addHolder(h, v.SensitiveTags)
}

// addChanges adds the plan's changes. New rules come last, to take their subscription from existing rules and NSGs.
func (c *Collector) addChanges() (err error) {
	// A resource that the refresh found deleted keeps its subscription, so that it is not mistaken for a new one.
	deletedFrom := map[string]string{}
	for _, drift := range c.plan.Drift.Groups {
		if drift.Before != nil && drift.After == nil {
			deletedFrom[drift.Address] = drift.Before.Group.Subscription
		}
	}
	for _, drift := range c.plan.Drift.Rules {
		if drift.Before != nil && drift.After == nil {
			deletedFrom[drift.Address] = drift.Before.Group.Subscription
		}
	}
	for _, change := range c.plan.Rules {
		c.addInstance(change.Address)
		c.isPlanned[change.Address] = true
		if keepsRule(change) {
			// Use only the planned values. The prior values come from the refreshed state, and include any drift.
			kept := *change.After
			kept.Group = change.Before.Group
			kept.Sensitive |= change.Before.Sensitive
			err = cmp.Or(err, c.addRule(change.Resource, &kept, declared.Standalone, fromPlan))
		} else if change.Before != nil {
			err = cmp.Or(err, c.addRule(change.Resource, change.Before, fateOf(change.Action), fromPlan))
		}
	}
	for i, change := range c.plan.Groups {
		c.addInstance(change.Address)
		c.addGroupChange(&c.plan.Groups[i], deletedFrom[change.Address])
	}
	for _, change := range c.plan.Rules {
		if change.After != nil && !keepsRule(change) {
			created := *change.After
			created.Group.Subscription = cmp.Or(created.Group.Subscription, deletedFrom[change.Address])
			err = cmp.Or(err, c.addRule(change.Resource, &created, declared.Standalone, fromPlan))
		}
	}
	for _, writer := range c.plan.Writers {
		c.addInstance(writer.Address)
		c.addWrites(writer.Address, writer.Writes...)
	}
	return err
}

// fateOf returns the kind of claim for a rule that a plan's action removes from the state.
func fateOf(action terraform.Action) declared.ClaimKind {
	if action.Forgets() {
		return declared.Released
	}
	return declared.Dropped
}

// keepsRule reports whether the same NSG has a rule of the same name before and after a change.
func keepsRule(c terraform.Change[terraform.RuleValues]) bool {
	return c.Before != nil && c.After != nil && c.Before.Group.Matches(c.After.Group) &&
		strings.EqualFold(c.Before.Name, c.After.Name)
}

func (c *Collector) addGroupChange(change *terraform.Change[terraform.GroupValues], deletedFrom string) {
	before := change.Before
	after := change.After
	stays := before != nil && after != nil && before.Group.Matches(after.Group)
	// A patch's rules count as standalone, so the rules that a new patch drops are claimed too.
	if before != nil && (!stays || isPatch(change.Type) && change.Action.Writes()) {
		c.addPlannedHolder(holder{Resource: change.Resource, id: before.Group, fate: fateOf(change.Action)}, before)
	}
	if after != nil {
		id := after.Group
		id.Subscription = cmp.Or(id.Subscription, deletedFrom)
		if stays {
			id = before.Group
		}
		c.addPlannedHolder(holder{Resource: change.Resource, id: id, change: change}, after)
	}
}

// ruleKey names a rule in an NSG, in lower case.
type ruleKey struct {
	group nsg.ID
	name  string
}

func keyOf(group nsg.ID, name string) ruleKey { return ruleKey{group.Key(), strings.ToLower(name)} }

// standaloneRules returns the rules that standalone resources own both before and after a plan.
// A rule that the plan imports, destroys or forgets may be inline too.
func standaloneRules(p *terraform.Plan) map[ruleKey]bool {
	isStandalone := map[ruleKey]bool{}
	for _, in := range p.Prior {
		if in.Rule != nil && !isPatch(in.Type) {
			isStandalone[keyOf(in.Rule.Group, in.Rule.Name)] = true
		}
	}
	for _, c := range p.Rules {
		if c.Before != nil && !isPatch(c.Type) {
			isStandalone[keyOf(c.Before.Group, c.Before.Name)] = !c.Importing && c.After != nil
		}
	}
	return isStandalone
}
