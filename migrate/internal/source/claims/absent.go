package claims

import (
	"cmp"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// A refresh drops from the state whatever was deleted by hand. If that leaves nothing of an NSG
// there, the code must name the NSG, or the run would pass without looking for it.

// wasApplied tells a state that a refresh has emptied from the one that init creates, whose serial is at most 1.
func (c *Collector) wasApplied() bool {
	return !c.isPlan && (len(c.hasBlock) > 0 || len(c.scopes) > 0 || c.Serial > 1)
}

// addAbsent records the instances of an NSG's resource that the code surely has and the state lacks.
func (c *Collector) addAbsent(r *tfconfig.Resource) {
	if r.Kind() != tfconfig.KindGroup || r.Type == tfconfig.AzAPIUpdateType || !c.wasApplied() {
		return
	}
	for _, in := range c.hcl.Supplied.Instances(r) {
		if in.Open || c.hasInstance[in.Address] {
			continue
		}
		c.absentAddresses = append(c.absentAddresses, in.Address)
		if len(c.hcl.hasOtherVariables) > 0 {
			continue
		}
		origin := nsg.Origin{Address: in.Address}
		c.hcl.locate(&origin)
		id, isLocated := c.locateNSG(terraform.GroupFromHCL(r, in), r)
		if !isLocated {
			if !c.hcl.isImported(r) {
				c.unlocated = append(c.unlocated, origin)
			}
			continue
		}
		group := &declared.Group{ID: id, Resource: origin, HCLSeen: true}
		for _, rule := range inlineCodeRules(r, in) {
			if !rule.Uncertain {
				group.Claims = append(group.Claims, expectedClaim(rule))
			}
		}
		c.absent = append(c.absent, group)
		c.absentByName[declared.NameKey(id)] = append(c.absentByName[declared.NameKey(id)], group)
	}
}

// isImported reports whether an import block fills the resource, which may then be live although the state lacks it.
func (c *configuration) isImported(r *tfconfig.Resource) bool {
	return slices.ContainsFunc(c.Imports, func(i *tfconfig.Import) bool { return i.Resource == r })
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
	id, isLocated := c.locateNSG(p.Group, c.hcl.Resource(p.Origin.Address))
	if !isLocated {
		c.notes = append(c.notes, "the state does not show the subscription of the NSG "+id.Name+
			", so the code's rules for it are checked only if another source or --ids brings that NSG into the run")
		return true
	}
	c.expected = append(c.expected, declared.LooseClaim{Claim: p.Claim, Group: id})
	return false
}

// locateNSG completes the id of the NSG that a block names. The subscription is the one that the state shows for
// the same resource group or provider configuration, or else the provider block's. It stays empty for the
// default provider, which takes it from the environment as nsgtidy does.
func (c *Collector) locateNSG(id nsg.ID, r *tfconfig.Resource) (located nsg.ID, isLocated bool) {
	if c.subscriptions == nil {
		c.subscriptions = c.indexSubscriptions()
	}
	id.Subscription = cmp.Or(id.Subscription,
		c.subscriptions[subscriptionClue{resourceGroup: id.Key().ResourceGroup}],
		c.subscriptions[subscriptionClue{provider: r.Provider()}])
	usesEnvironment := c.wasApplied() && r.Provider() == "azurerm"
	return id, identifies(id) && (id.Subscription != "" || usesEnvironment)
}

var (
	providerBlocks    = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: "provider", LabelNames: []string{"name"}}}}
	providerArguments = &hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: "alias"}, {Name: "subscription_id"}}}
)

// providerSubscriptions returns the subscription_id of each provider block of the root module, by
// [tfconfig.Resource.Provider]. It is "" unless it is a constant or a variable that has a value.
func (c *configuration) providerSubscriptions() map[string]string {
	subscriptions := map[string]string{}
	for _, file := range c.Root.Files {
		content, _, _ := file.Body.PartialContent(providerBlocks)
		for _, block := range content.Blocks {
			arguments, _, _ := block.Body.PartialContent(providerArguments)
			name := block.Labels[0]
			if alias, hasAlias := c.Root.String(arguments.Attributes["alias"]); hasAlias {
				name += "." + alias
			}
			if argument := arguments.Attributes["subscription_id"]; argument != nil {
				subscriptions[name] = c.rootText(argument.Expr)
			}
		}
	}
	return subscriptions
}

func (c *configuration) rootText(expression hcl.Expression) string {
	value := c.Root.Eval(expression)
	if all := c.Root.Definitions(expression); len(all) == 1 && all[0].Variable() != nil {
		value = c.Supplied.Variable(tfconfig.Steps(tfconfig.AsReference(all[0].Expr))[1])
	}
	text, _ := tfconfig.AsString(value)
	return text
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
	for provider, subscription := range c.hcl.providerSubscriptions() {
		if clue := (subscriptionClue{provider: provider}); index[clue] == "" && c.wasApplied() {
			index[clue] = subscription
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
