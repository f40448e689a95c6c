package claims

import (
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
	c.isPlan, c.plan, c.owned = true, p, ownedRules(p)
	partial, err := c.addUnchanged(p)
	if err != nil {
		return nil, err
	}
	if err := c.addChanges(p); err != nil {
		return nil, err
	}
	for _, w := range p.Writers {
		c.hasBlock[tfconfig.StripKeys(w.Address)], c.hasInstance[w.Address] = true, true
		c.addWrites(nsg.Origin{Address: w.Address}, w.Writes, p.GroupsOf(w.Address))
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

// addUnchanged adds what the prior state has and the changes lack, and reports
// whether the plan leaves anything out.
func (c *Collector) addUnchanged(p *terraform.Plan) (partial bool, err error) {
	changed := map[terraform.Resource]bool{}
	for _, change := range p.Groups {
		changed[change.Resource] = true
	}
	for _, change := range p.Rules {
		changed[change.Resource] = true
	}
	for r := range changed {
		c.hasBlock[tfconfig.StripKeys(r.Address)], c.hasInstance[r.Address] = true, true
	}
	partial = p.Incomplete
	for _, in := range p.Prior {
		c.hasBlock[tfconfig.StripKeys(in.Address)], c.hasInstance[in.Address] = true, true
		if changed[in.Resource] {
			continue
		}
		partial = true
		if in.Group != nil {
			c.addHolder(holderOf(in.Resource, in.Group))
		} else if err := c.addRule(in.Resource, in.Rule, false); err != nil {
			return false, err
		}
	}
	return partial, nil
}

// addChanges takes existing rules and groups first: they bring the subscriptions.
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
		if err := c.addRule(change.Resource, change.After, false); err != nil {
			return err
		}
	}
	return nil
}

func (c *Collector) addRuleBefore(change terraform.Change[terraform.RuleValues]) error {
	switch {
	case change.Before == nil:
		return nil
	case !keepsRule(change):
		return c.addRule(change.Resource, change.Before, !change.Action.Forgets())
	}
	// One claim stands for both sides, and either may mark a value as sensitive.
	kept := *change.Before
	kept.Sensitive = slices.Concat(kept.Sensitive, change.After.Sensitive)
	return c.addRule(change.Resource, &kept, false)
}

// keepsRule reports whether the same rule is there before and after.
func keepsRule(c terraform.Change[terraform.RuleValues]) bool {
	return c.Before != nil && c.After != nil && c.Before.Group().Matches(c.After.Group()) &&
		sameRules([]terraform.RuleValues{*c.Before}, []terraform.RuleValues{*c.After})
}

func (c *Collector) addGroupChange(change *terraform.Change[terraform.GroupValues]) {
	before, after := change.Before, change.After
	stays := before != nil && after != nil && before.Group().Matches(after.Group())
	// A patch's rules count as standalone, so those that it drops are claimed too.
	patchesAnew := change.Type == tfconfig.AzAPIUpdateType && change.Action.Writes()
	if before != nil && (!stays || patchesAnew) {
		h := holderOf(change.Resource, before)
		h.destroyed = !change.Action.Forgets()
		c.addHolder(h)
	}
	if after != nil {
		h := holderOf(change.Resource, after)
		if h.change = change; stays {
			h.id = before.Group()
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
			owned[keyOf(in.Rule.Group(), in.Rule.Name)] = true
		}
	}
	for _, c := range p.Rules {
		// One that is let go may have been made inline in the same change.
		if c.Before != nil && c.Type != tfconfig.AzAPIUpdateType {
			owned[keyOf(c.Before.Group(), c.Before.Name)] = !c.Importing && c.After != nil
		}
	}
	return owned
}

// addUntargeted claims for the rule resources that a partial plan has passed over.
func (c *Collector) addUntargeted(p *terraform.Plan) {
	for _, address := range slices.Sorted(maps.Keys(p.Declarations)) {
		if p.Declarations[address].Kind == tfconfig.KindRule && !c.hasBlock[address] {
			c.addWrites(nsg.Origin{Address: address}, []terraform.Write{{Kind: declared.Unapplied}}, p.GroupsOf(address))
		}
	}
}
