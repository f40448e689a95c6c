package claims

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// A refresh drops from the state whatever was deleted by hand, which would make a failing audit pass. So this
// file finds the NSGs and rules that the code surely declares and the state lacks, and works out their ids.

// wasApplied reports whether the state was ever applied, even if a refresh has emptied it since. The empty state
// that `terraform init` writes has a serial of 0 or 1.
func (c *codeOnly) wasApplied() bool {
	return !c.isPlan && (len(c.hasBlock) > 0 || len(c.scopes) > 0 || c.source.Serial > 1)
}

// isImported reports whether an import block targets a resource, which may then be live although the state lacks it.
func (c *codeOnly) isImported(r *tfconfig.Resource) bool {
	return slices.ContainsFunc(c.Imports, func(i *tfconfig.Import) bool { return i.Resource == r })
}

func (c *codeOnly) addAbsentNSGs(resources []*tfconfig.Resource) {
	var addresses []string
	for _, r := range resources {
		if r.Kind() != tfconfig.KindGroup || isPatch(r.Type) || !c.wasApplied() {
			continue
		}
		for _, in := range c.Supplied.Instances(r) {
			if !in.Open && !c.hasInstance[in.Address] {
				addresses = append(addresses, in.Address)
				c.addAbsentNSG(in)
			}
		}
	}
	if len(addresses) > 0 {
		c.note("not in the state, so not applied yet or deleted in Azure: " + phrase.List(addresses))
	}
}

func (c *codeOnly) note(text string) { c.source.Notes = append(c.source.Notes, text) }

func (c *codeOnly) addAbsentNSG(in tfconfig.Instance) {
	id, isLocated := c.locateNSG(terraform.GroupFromHCL(in), in.Resource)
	switch {
	case len(c.hasOtherVariables) > 0: // the apply used other variables, so this instance may not exist
	case isLocated:
		group := &declared.GroupClaims{ID: id, Resource: in.Origin(), HCLSeen: true}
		for _, rule := range inlineOf(in).rules {
			if !rule.Uncertain {
				group.Claims = append(group.Claims, expectedClaim(rule))
			}
		}
		c.source.Absent = append(c.source.Absent, group)
		c.absent.Add(group)
	case !c.isImported(in.Resource):
		c.source.Unlocated = append(c.source.Unlocated, in.Origin())
	}
}

func expectedClaim(rule CodeRule) declared.Claim {
	return declared.Claim{PartialRule: rule.PartialRule, Origin: rule.Origin, Kind: declared.Unapplied, Expected: true}
}

// addExpectedRules claims a rule resource's instances that the state lacks. They are reported as missing unless live.
func (c *codeOnly) addExpectedRules(r *tfconfig.Resource) {
	if r.Kind() != tfconfig.KindRule || isPatch(r.Type) || c.NoState {
		return
	}
	isOnByDefault := sync.OnceValue(func() bool { return len(c.Defaulted.Instances(r)) > 0 })
	for _, in := range c.Supplied.Instances(r) {
		if c.settled[in.Address] || c.isPlanned[in.Address] {
			continue
		}
		if in.Open && c.hasBlock[r.Address()] { // the state has instances, but a refresh may have dropped others
			c.uncheckedRules = append(c.uncheckedRules, in.Address)
			continue
		}
		rule := standaloneCodeRule(in)
		if rule.Name == "" || c.hasOtherVariables[declared.NameKey(rule.Group)] {
			continue // a rule without a name has a note of its own
		}
		if in.Open || rule.Group.Name == "" {
			if c.wasApplied() && isOnByDefault() {
				c.uncheckedRules = append(c.uncheckedRules, in.Address)
			}
			continue
		}
		c.settled[in.Address] = true
		claim := declared.LooseClaim{Claim: expectedClaim(rule), Group: rule.Group}
		if identifies(rule.Group) && len(c.nsgs.index.Named(rule.Group)) == 0 {
			claim.Expected = !c.expectInAbsentNSG(rule, r)
		}
		c.nsgs.pending = append(c.nsgs.pending, pendingClaim{LooseClaim: claim, refers: rule.GroupBlocks})
	}
}

// expectInAbsentNSG claims a rule in an NSG that the state lacks. It returns false if that NSG cannot be located.
func (c *codeOnly) expectInAbsentNSG(rule CodeRule, r *tfconfig.Resource) (found bool) {
	if len(rule.GroupBlocks) > 0 { // the NSG is this root's own
		for _, group := range c.absent.Named(rule.Group) {
			group.Claims = append(group.Claims, expectedClaim(rule))
		}
		return true
	}
	id, found := c.locateNSG(rule.Group, r)
	if found {
		c.nsgs.inferred = append(c.nsgs.inferred, declared.LooseClaim{Claim: expectedClaim(rule), Group: id})
	} else {
		c.note("the state does not show the subscription of the NSG " + id.Name +
			", so the code's rules for it are checked only if another source or --ids brings that NSG into the run")
	}
	return found
}

// locateNSG fills in the subscription of the NSG that a block names. It uses the state's subscription for the
// same resource group or provider configuration, or else the provider block's subscription_id. The subscription
// may stay empty for the default provider, which reads it from the environment as nsgtidy does.
func (c *codeOnly) locateNSG(id nsg.ID, r *tfconfig.Resource) (located nsg.ID, isLocated bool) {
	if c.subscriptions == nil && c.wasApplied() {
		c.subscriptions = c.indexSubscriptions()
	}
	id.Subscription = cmp.Or(id.Subscription,
		c.subscriptions[subscriptionClue{resourceGroup: id.Key().ResourceGroup}],
		c.subscriptions[subscriptionClue{provider: r.Provider()}])
	usesEnvironment := c.wasApplied() && r.Provider() == "azurerm"
	return id, identifies(id) && (id.Subscription != "" || usesEnvironment)
}

// subscriptionClue is a key for finding a subscription: either a resource group or a [tfconfig.Resource.Provider].
type subscriptionClue struct{ resourceGroup, provider string }

// indexSubscriptions maps each clue to its subscription, or to "" if the state has several for the clue.
func (c *codeOnly) indexSubscriptions() map[subscriptionClue]string {
	index := map[subscriptionClue]string{}
	add := func(clue subscriptionClue, subscription string) {
		if earlier, isKnown := index[clue]; isKnown && earlier != subscription {
			subscription = ""
		}
		index[clue] = subscription
	}
	for scope := range c.scopes {
		add(subscriptionClue{resourceGroup: scope.resourceGroup}, scope.subscription)
		if resource := c.Resource(scope.block); resource != nil {
			add(subscriptionClue{provider: resource.Provider()}, scope.subscription)
		}
	}
	for _, block := range c.Root.Blocks("provider", "azurerm") {
		alias, _ := c.Root.String(block.Attr("alias"))
		clue := subscriptionClue{provider: strings.TrimSuffix("azurerm."+alias, ".")}
		index[clue] = cmp.Or(index[clue], c.subscriptionOf(block))
	}
	return index
}

// subscriptionOf returns a provider block's subscription_id, if that is a constant or a variable with a value.
func (c *codeOnly) subscriptionOf(provider *tfconfig.Block) string {
	expression := provider.Expr("subscription_id")
	if expression == nil {
		return ""
	}
	value := c.Root.Eval(expression)
	if all := c.Root.Definitions(expression); len(all) == 1 && all[0].Variable() != nil {
		value = c.Supplied.Variable(tfconfig.Steps(tfconfig.AsReference(all[0].Expr))[1])
	}
	text, _ := tfconfig.AsString(value)
	return text
}
