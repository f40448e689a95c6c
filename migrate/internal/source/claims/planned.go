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

// FromPlan claims the prior state plus what is planned, since the plan may be
// partial or never be applied.
func FromPlan(ctx context.Context, p *terraform.Plan) (*Source, error) {
	return planClaimsIn(ctx, p, tfconfig.Run{Variables: p.Variables})
}

func planClaimsIn(ctx context.Context, p *terraform.Plan, run tfconfig.Run) (*Source, error) {
	c := NewCollector()
	c.isPlan = true
	c.plan = p
	c.secrets.Add(p.SecretIDs...)
	c.owned = ownedRules(p)
	c.deletedFrom = map[string]string{}
	for _, drift := range p.Drift.Groups {
		if drift.Before != nil && drift.After == nil {
			c.deletedFrom[drift.Address] = drift.Before.Group.Subscription
		}
	}
	for _, drift := range p.Drift.Rules {
		if drift.Before != nil && drift.After == nil {
			c.deletedFrom[drift.Address] = drift.Before.Group.Subscription
		}
	}
	partial, err := c.addUnchanged(p)
	if err != nil {
		return nil, err
	}
	if err := c.addChanges(p); err != nil {
		return nil, err
	}
	for _, w := range p.Writers {
		c.addInstance(w.Address)
		c.addWrites(w.Address, w.Writes)
	}
	// In a full plan, a resource with no instances has a count of zero.
	for _, d := range p.Declarations {
		partial = partial || d.Kind != tfconfig.KindOther && !d.Repeated && !c.hasBlock[d.Address]
	}
	if p.Config != nil {
		c.AddConfig(ctx, p.Config, run)
		c.hcl.allPlanned = !partial
		return c.Source("plan and its configuration")
	}
	if partial {
		c.addUntargeted(p)
	}
	return c.Source("plan")
}

func (c *Collector) addInstance(address string) {
	c.hasBlock[tfconfig.StripKeys(address)] = true
	c.hasInstance[address] = true
}

// addUnchanged adds what the prior state has and the changes lack, and reports
// whether the plan leaves anything out.
func (c *Collector) addUnchanged(p *terraform.Plan) (partial bool, err error) {
	changed := map[terraform.Resource]bool{}
	for _, change := range p.Groups {
		changed[change.Resource] = true
	}
	for _, change := range p.Rules {
		changed[change.Resource] = true
		c.isPlanned[change.Address] = true
	}
	for r := range changed {
		c.addInstance(r.Address)
	}
	partial = p.Incomplete
	for _, in := range p.Prior {
		c.addInstance(in.Address)
		if changed[in.Resource] {
			continue
		}
		partial = true
		if in.Group != nil {
			c.addHolder(holderOf(in.Resource, in.Group))
		} else if err := c.addRule(in.Resource, in.Rule, inState); err != nil {
			return false, err
		}
	}
	return partial, nil
}

// addChanges takes existing rules and NSGs first: they bring the subscriptions.
func (c *Collector) addChanges(p *terraform.Plan) error {
	for _, change := range p.Rules {
		if err := c.addRuleBefore(change); err != nil {
			return err
		}
	}
	for i := range p.Groups {
		c.addGroupChange(&p.Groups[i])
	}
	for _, change := range p.Rules {
		if change.After == nil || keepsRule(change) {
			continue
		}
		if err := c.addRule(change.Resource, change.After, asPlanned); err != nil {
			return err
		}
	}
	return nil
}

// addRuleBefore takes a rule that is live before the apply. If it stays, only its planned values
// count: the others are those of the refreshed state, drift and all.
func (c *Collector) addRuleBefore(change terraform.Change[terraform.RuleValues]) error {
	switch {
	case change.Before == nil:
		return nil
	case !keepsRule(change):
		return c.addRule(change.Resource, change.Before, standing{kind: fateOf(change.Action), planned: true})
	}
	kept := *change.After
	kept.Group = change.Before.Group // which has the subscription
	kept.Sensitive |= change.Before.Sensitive
	return c.addRule(change.Resource, &kept, asPlanned)
}

// fateOf returns the kind of claim for a rule that an action does away with.
func fateOf(action terraform.Action) declared.Kind {
	if action.Forgets() {
		return declared.Released
	}
	return declared.Dropped
}

// keepsRule reports whether the NSG has a rule of the same name before and after.
func keepsRule(c terraform.Change[terraform.RuleValues]) bool {
	return c.Before != nil && c.After != nil && c.Before.Group.Matches(c.After.Group) &&
		strings.EqualFold(c.Before.Name, c.After.Name)
}

func (c *Collector) addGroupChange(change *terraform.Change[terraform.GroupValues]) {
	before := change.Before
	after := change.After
	stays := before != nil && after != nil && before.Group.Matches(after.Group)
	// A patch's rules count as standalone, so those that it drops are claimed too.
	patchesAnew := change.Type == tfconfig.AzAPIUpdateType && change.Action.Writes()
	if before != nil && (!stays || patchesAnew) {
		h := holderOf(change.Resource, before)
		h.fate = fateOf(change.Action)
		c.addHolder(h)
	}
	if after != nil {
		h := holderOf(change.Resource, after)
		h.change = change
		h.id.Subscription = cmp.Or(h.id.Subscription, c.deletedFrom[change.Address])
		if stays {
			h.id = before.Group
		}
		c.addHolder(h)
	}
}

// ruleKey names a rule, in lower case.
type ruleKey struct {
	group nsg.ID
	name  string
}

func keyOf(group nsg.ID, name string) ruleKey { return ruleKey{group.Key(), strings.ToLower(name)} }

// ownedRules returns the rules that standalone resources own already. One that
// is only now imported may still be inline as well, so it proves nothing.
func ownedRules(p *terraform.Plan) map[ruleKey]bool {
	owned := map[ruleKey]bool{}
	for _, in := range p.Prior {
		if in.Rule != nil && in.Type != tfconfig.AzAPIUpdateType {
			owned[keyOf(in.Rule.Group, in.Rule.Name)] = true
		}
	}
	for _, c := range p.Rules {
		// One that is let go may have been made inline in the same change.
		if c.Before != nil && c.Type != tfconfig.AzAPIUpdateType {
			owned[keyOf(c.Before.Group, c.Before.Name)] = !c.Importing && c.After != nil
		}
	}
	return owned
}

// addUntargeted claims for the rule resources that a partial plan has passed over.
func (c *Collector) addUntargeted(p *terraform.Plan) {
	for _, address := range slices.Sorted(maps.Keys(p.Declarations)) {
		if p.Declarations[address].Kind == tfconfig.KindRule && !c.hasBlock[address] {
			c.addWrites(address, []terraform.Write{{Kind: declared.Unapplied}})
		}
	}
}
