package claims

import (
	"cmp"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// A refresh drops from the state whatever was deleted by hand. If that leaves nothing of an NSG
// there, the code must name the NSG, or the run would pass without looking for it.

// addAbsent records the instances of an NSG's resource that the code surely has and the state lacks.
func (c *Collector) addAbsent(r *tfconfig.Resource) {
	if r.Kind() != tfconfig.KindGroup || r.Type == tfconfig.AzAPIUpdateType || c.NoState {
		return
	}
	for _, in := range c.hcl.Supplied.Instances(r) {
		if in.Open || c.hasInstance[in.Address] {
			continue
		}
		if len(c.hasBlock) > 0 {
			c.absentAddresses = append(c.absentAddresses, in.Address)
		}
		id := c.withSubscription(terraform.GroupFromHCL(r, in), r)
		if id.Subscription == "" || len(c.hcl.hasOtherVariables) > 0 {
			continue
		}
		group := &declared.Group{ID: id, Resource: nsg.Origin{Address: in.Address}, HCLSeen: true}
		c.hcl.locate(&group.Resource)
		for _, rule := range inlineCodeRules(r, in) {
			if !rule.Uncertain {
				group.Claims = append(group.Claims, expectedClaim(rule))
			}
		}
		c.absent = append(c.absent, group)
		c.absentByName[declared.NameKey(id)] = append(c.absentByName[declared.NameKey(id)], group)
	}
}

func expectedClaim(rule CodeRule) declared.Claim {
	return declared.Claim{PartialRule: rule.PartialRule, Origin: rule.Origin, Kind: declared.Unapplied, Expected: true}
}

// expectElsewhere takes a rule that the code surely declares for an NSG of which the state has nothing.
// It reports whether the rule is still to be expected in any NSG of that name.
func (c *Collector) expectElsewhere(p pendingClaim) bool {
	if len(p.refers) > 0 {
		for _, group := range c.absentByName[declared.NameKey(p.Group)] {
			if group.ID.Matches(p.Group) {
				group.Claims = append(group.Claims, p.Claim)
			}
		}
		return false // its NSG waits for an apply itself
	}
	id := c.withSubscription(p.Group, c.hcl.Resource(p.Origin.Address))
	if id.Subscription == "" {
		c.notes = append(c.notes, "the state does not show the subscription of the NSG "+id.Name+
			", so the code's rules for it are checked only if another source or --ids brings that NSG into the run")
		return true
	}
	c.expected = append(c.expected, declared.LooseClaim{Claim: p.Claim, Group: id})
	return false
}

// withSubscription completes the id of the NSG that a block names, if the state shows the subscription:
// by the same resource group, or else by the resources of the same provider configuration.
// It returns the zero id for an NSG whose name or resource group is not known.
func (c *Collector) withSubscription(id nsg.ID, r *tfconfig.Resource) nsg.ID {
	if !identifies(id) {
		return nsg.ID{}
	}
	if id.Subscription != "" {
		return id
	}
	if c.subscriptions == nil {
		c.subscriptions = c.indexSubscriptions()
	}
	byResourceGroup := c.subscriptions[subscriptionClue{resourceGroup: id.Key().ResourceGroup}]
	id.Subscription = cmp.Or(byResourceGroup, c.subscriptions[subscriptionClue{provider: r.Provider()}])
	return id
}

// subscriptionClue is a resource group or a provider configuration.
type subscriptionClue struct{ resourceGroup, provider string }

// indexSubscriptions gives the subscription that the state shows for each clue, or "" if it shows several.
func (c *Collector) indexSubscriptions() map[subscriptionClue]string {
	index := map[subscriptionClue]string{}
	add := func(clue subscriptionClue, subscription string) {
		if earlier, isKnown := index[clue]; isKnown && earlier != subscription {
			subscription = ""
		}
		index[clue] = subscription
	}
	for scope := range c.scopes {
		add(subscriptionClue{resourceGroup: scope.resourceGroup}, scope.subscription)
		if resource := c.hcl.Resource(scope.block); resource != nil {
			add(subscriptionClue{provider: resource.Provider()}, scope.subscription)
		}
	}
	return index
}

// scope says where in Azure a block of the state has an instance.
type scope struct{ block, subscription, resourceGroup string }

func (c *Collector) addScope(object terraform.StateObject) {
	if id := object.Scope.Key(); id.Subscription != "" {
		c.scopes[scope{tfconfig.StripKeys(object.Address), id.Subscription, id.ResourceGroup}] = true
	}
}
