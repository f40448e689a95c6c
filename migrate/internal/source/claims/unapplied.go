package claims

import (
	"slices"
	"sync"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// addConfigured claims what the HCL names and the source lacks. Such a rule may be
// live all the same: it may wait for an import, or belong to another environment.
func (c *Collector) addConfigured() {
	resources := slices.AppendSeq(slices.Clone(c.hcl.Actions), c.hcl.Resources())
	resources = slices.DeleteFunc(resources, func(r *tfconfig.Resource) bool { return !r.MayWriteRules() })
	if !c.hcl.allPlanned {
		applied := c.appliedRules()
		// An import says more than the resource that it fills, so it goes first.
		for _, i := range c.hcl.Imports {
			if i.MayBeOfRule() {
				c.addBlock(c.importClaimant(i, applied))
			}
		}
		for _, r := range resources {
			c.addExpected(r)
			c.addAbsent(r)
			c.addBlock(c.resourceClaimant(r))
		}
	}
	for _, r := range resources {
		c.addSwitchedOff(r)
	}
}

// appliedRules returns the addresses of the standalone rules that the source has.
func (c *Collector) appliedRules() map[string]bool {
	applied := map[string]bool{}
	for _, g := range c.groups {
		for _, claim := range g.Claims {
			if claim.Kind == declared.Standalone || claim.Kind.IsLeaving() {
				applied[claim.Origin.Address] = true
			}
		}
	}
	return applied
}

// addSwitchedOff protects the names that a block gives whatever its count. Another
// environment of the same root may switch the block on, and share the NSG.
func (c *Collector) addSwitchedOff(r *tfconfig.Resource) {
	b := c.resourceClaimant(r)
	for _, in := range c.hcl.Supplied.SwitchedOff(r) {
		for _, w := range writesFromHCL(r, in) {
			if !w.IsNameless() {
				c.addBlockWrite(b, declared.Claim{Origin: nsg.Origin{Address: in.Address}}, w)
			}
		}
	}
}

// claimant is a block that may claim rules.
type claimant struct {
	block *tfconfig.Block
	// refers returns the NSG resources that it takes its NSG from.
	refers    func() []*tfconfig.Resource
	instances func(*tfconfig.View) []tfconfig.Instance
	// writes returns what an instance claims beyond what the source shows of it.
	// Sure is unset if defaults might add to that.
	writes func(*tfconfig.View, tfconfig.Instance) (writes []terraform.Write, sure bool)
}

// addBlock makes the claims of every instance. A variable's default is only a guess at a
// name. The guess is protected, but lifts the doubt only if it gives no rule at all.
func (c *Collector) addBlock(b claimant) {
	supplied, sure := b.writesIn(c.hcl.Supplied)
	var guessed []instanceWrite
	if !sure {
		guessed, _ = b.writesIn(c.hcl.Defaulted)
	}
	seen := map[terraform.Write]bool{}
	for i, w := range slices.Concat(supplied, guessed) {
		isGuess := i >= len(supplied)
		offByDefault := len(guessed) == 0 && w.Kind == declared.Unapplied && !c.NoState
		if seen[w.Write] || w.IsNameless() && (isGuess || offByDefault) {
			continue
		}
		seen[w.Write] = true
		claim := declared.Claim{Origin: nsg.Origin{Address: w.instance.Address}}
		if w.IsNameless() {
			claim.Blocker = c.hcl.expression(w.instance.FirstUnknown(namingArguments...))
		}
		c.addBlockWrite(b, claim, w.Write)
	}
}

// namingArguments are those that a rule's name may come from, in a block of any type.
var namingArguments = []string{
	"name", "id", "identity", "resource_id", "action", "security_rule", "body",
	"template_content", "template_body", "parameters_content", "parameters_body", "parameters",
}

type instanceWrite struct {
	terraform.Write
	instance tfconfig.Instance
}

// writesIn returns the writes of all instances. Sure is unset if defaults might add to them.
func (b claimant) writesIn(view *tfconfig.View) (writes []instanceWrite, sure bool) {
	sure = true
	for _, in := range b.instances(view) {
		own, ownSure := b.writes(view, in)
		sure = sure && ownSure && !in.Open
		for _, w := range own {
			writes = append(writes, instanceWrite{Write: w, instance: in})
		}
	}
	return writes, sure
}

func (c *Collector) addBlockWrite(b claimant, claim declared.Claim, w terraform.Write) {
	refers := b.refers()
	if w.Group.Name == "" {
		if referred := c.soleNewGroup(refers); referred.Name != "" {
			w.Group = referred
		}
	}
	claim.Origin.File, claim.Origin.Line = b.block.Position()
	c.addWrite(claim, w, terraform.Addresses(refers))
}

// soleNewGroup returns what is known of the one NSG that is referred to, if the
// source lacks it. A reference to its id says nothing, since that is unknown.
func (c *Collector) soleNewGroup(refers []*tfconfig.Resource) nsg.ID {
	if len(refers) != 1 || c.hasBlock[refers[0].Address()] {
		return nsg.ID{}
	}
	if instances := c.hcl.Supplied.Instances(refers[0]); len(instances) == 1 {
		return terraform.GroupFromHCL(refers[0], instances[0])
	}
	return nsg.ID{}
}

func (c *Collector) resourceClaimant(r *tfconfig.Resource) claimant {
	refers := sync.OnceValue(r.Groups)
	hasRules := r.Kind() != tfconfig.KindOther
	if r.Kind() == tfconfig.KindGroup && r.Type != tfconfig.AzAPIUpdateType {
		refers = func() []*tfconfig.Resource { return []*tfconfig.Resource{r} }
	}
	writes := func(_ *tfconfig.View, in tfconfig.Instance) ([]terraform.Write, bool) {
		switch {
		case in.Open && c.hasBlock[r.Address()]: // the state knows its instances, and we do not
			return nil, false
		case c.hcl.settled[in.Address], hasRules && c.isPlanned[in.Address]:
			return nil, true
		}
		writes := writesFromHCL(r, in)
		sure := !slices.ContainsFunc(writes, terraform.Write.IsNameless)
		// The state has the names that we cannot evaluate. It speaks for the whole block
		// of a rule or an NSG, but only for each instance of an action or a template.
		if c.hasInstance[in.Address] || hasRules && c.hasBlock[r.Address()] {
			writes = slices.DeleteFunc(writes, terraform.Write.IsNameless)
		}
		return writes, sure
	}
	instances := func(view *tfconfig.View) []tfconfig.Instance { return view.Instances(r) }
	return claimant{block: &r.Block, refers: refers, instances: instances, writes: writes}
}

func (c *Collector) importClaimant(i *tfconfig.Import, applied map[string]bool) claimant {
	writes := func(view *tfconfig.View, in tfconfig.Instance) ([]terraform.Write, bool) {
		// Terraform ignores an import whose address is in the state.
		address := withImpliedMove(c.hcl.Config, in.Address)
		if !in.Open && (applied[address] || c.hasInstance[address]) {
			return nil, true
		}
		w, mayBeRule := terraform.ImportedRule(in)
		if !mayBeRule {
			return nil, true
		}
		if w.Group == (nsg.ID{}) && i.Resource != nil {
			w.Group = groupOfTarget(view, i.Resource, in)
		}
		return []terraform.Write{w}, !w.IsNameless()
	}
	instances := func(view *tfconfig.View) []tfconfig.Instance { return view.ImportInstances(i) }
	return claimant{block: &i.Block, refers: sync.OnceValue(i.Groups), instances: instances, writes: writes}
}

// groupOfTarget returns what is known of the NSG of the resource that an import fills.
func groupOfTarget(view *tfconfig.View, r *tfconfig.Resource, imported tfconfig.Instance) nsg.ID {
	target, found := view.Instance(imported.Address)
	if !found {
		return nsg.ID{}
	}
	if writes := writesFromHCL(r, target); len(writes) == 1 {
		return writes[0].Group
	}
	return nsg.ID{}
}

// writesFromHCL returns the rules that an instance would write.
func writesFromHCL(r *tfconfig.Resource, in tfconfig.Instance) []terraform.Write {
	if tfconfig.KindOf(r.Type, in.Text("type")) == tfconfig.KindGroup {
		return lists.Map(inlineCodeRules(r, in), func(rule CodeRule) terraform.Write {
			return terraform.Write{Kind: declared.Unapplied, Group: rule.Group, Name: rule.Name}
		})
	}
	return terraform.WritesFromHCL(r, in)
}
