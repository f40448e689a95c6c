package claims

import (
	"slices"
	"sync"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// codeOnly claims the rules that the HCL has and the state or the plan lacks. Such a rule may still be live: it
// may be waiting for an import, or belong to another environment.
type codeOnly struct {
	*configuration
	*inventory
	nsgs   *placer
	source *Source
	// absent indexes the source's Absent NSGs.
	absent terraform.Index[*declared.GroupClaims]
	// subscriptions is nil until [codeOnly.locateNSG] needs it.
	subscriptions map[subscriptionClue]string
	// uncheckedRules are the addresses of rules that the state may lack, and whose count or NSG is unknown.
	uncheckedRules []string
}

func (c *codeOnly) read() {
	resources := c.RuleWriters()
	if !c.allPlanned {
		c.addAbsentNSGs(resources)
		c.addImports() // imports go first, since their claims are more specific than their target resources'
		for _, r := range resources {
			c.addExpectedRules(r)
			c.addResource(r)
		}
	}
	if len(c.uncheckedRules) > 0 {
		cure := "--var-file or a plan"
		if c.run.Complete {
			cure = "a plan"
		}
		c.source.noteUnlessPlanned = "rules that the state lacks were not looked for in Azure, since it takes " +
			cure + " to tell the count or the NSG of " + phrase.List(lists.Unique(c.uncheckedRules))
		c.note(c.source.noteUnlessPlanned)
	}
	// Another environment of the same root may switch a block on, and share the NSG.
	for _, r := range resources {
		for _, in := range c.Supplied.SwitchedOff(r) {
			for _, w := range slices.DeleteFunc(writesFromHCL(in), terraform.Write.IsNameless) {
				c.addWrite(instanceWrite{Write: w, instance: in, isSwitchedOff: true}, groupBlocksOf(r))
			}
		}
	}
	if !c.isPlan {
		c.addAttachments()
	}
}

func (c *codeOnly) addResource(r *tfconfig.Resource) {
	hasRules := r.Kind() != tfconfig.KindOther
	refers := func() []*tfconfig.Resource { return groupBlocksOf(r) }
	c.addBlock(refers, func(view *tfconfig.View) (found blockWrites) {
		for _, in := range view.Instances(r) {
			switch {
			case in.Open && c.hasBlock[r.Address()]: // the state knows the block's instances, and the HCL does not
				found.add(in, nil)
			case c.settled[in.Address], hasRules && c.isPlanned[in.Address]:
			default:
				// Ignore an unknown name if the state has the name. For a rule or an NSG, any instance of the block in
				// the state is enough. An action or a template needs this exact instance.
				found.stateHasNames = c.hasInstance[in.Address] || hasRules && c.hasBlock[r.Address()]
				found.add(in, writesFromHCL(in))
			}
		}
		return found
	})
}

func (c *codeOnly) addImports() {
	imports := lists.Filter(c.Imports, (*tfconfig.Import).MayBeOfRule)
	isApplied := map[string]bool{}
	for _, claim := range c.nsgs.claims {
		if len(imports) > 0 && (claim.Kind == declared.Standalone || claim.Kind.IsLeaving()) {
			isApplied[claim.Origin.Address] = true
		}
	}
	for _, i := range imports {
		c.addBlock(i.Groups, func(view *tfconfig.View) (found blockWrites) {
			for _, in := range view.ImportInstances(i) {
				// Terraform ignores an import whose address is in the state.
				address := withImpliedMove(c.Config, in.Address)
				if in.Open || !isApplied[address] && !c.hasInstance[address] {
					found.add(in, importedRule(view, i, in))
				}
			}
			return found
		})
	}
}

// importedRule returns the rule that an import block imports, if any. If the import's id does not show the NSG,
// the NSG is taken from the import's target resource.
func importedRule(view *tfconfig.View, i *tfconfig.Import, in tfconfig.Instance) []terraform.Write {
	w, mayBeRule := terraform.ImportedRule(in)
	if !mayBeRule {
		return nil
	}
	if w.Group != (nsg.ID{}) || i.Resource == nil {
		return []terraform.Write{w}
	}
	if target, found := view.Instance(in.Address); found {
		if writes := writesFromHCL(target); len(writes) == 1 {
			w.Group = writes[0].Group
		}
	}
	return []terraform.Write{w}
}

// blockWrites gathers the rules that a block's instances write.
type blockWrites struct {
	writes []instanceWrite
	// hasUnknown is set if a count or a name is unknown, so that the variables' defaults may reveal more rules.
	hasUnknown bool
	// stateHasNames makes [blockWrites.add] leave out the rules of unknown name.
	stateHasNames bool
}

type instanceWrite struct {
	terraform.Write
	instance      tfconfig.Instance
	isSwitchedOff bool
}

func (b *blockWrites) add(in tfconfig.Instance, writes []terraform.Write) {
	b.hasUnknown = b.hasUnknown || in.Open || slices.ContainsFunc(writes, terraform.Write.IsNameless)
	for _, w := range writes {
		if !w.IsNameless() || !b.stateHasNames {
			b.writes = append(b.writes, instanceWrite{Write: w, instance: in})
		}
	}
}

// addBlock claims the rules of every instance of a block. If a name is unknown, it also claims the name that the
// variables' defaults produce. That is only a guess, so the claim of unknown name is kept too, unless the
// defaults produce no rule at all.
func (c *codeOnly) addBlock(refers func() []*tfconfig.Resource, writesIn func(*tfconfig.View) blockWrites) {
	refers = sync.OnceValue(refers)
	supplied := writesIn(c.Supplied)
	var guessed []instanceWrite
	if supplied.hasUnknown {
		guessed = writesIn(c.Defaulted).writes
	}
	seen := map[terraform.Write]bool{}
	for i, w := range slices.Concat(supplied.writes, guessed) {
		isGuess := i >= len(supplied.writes)
		isOffByDefault := len(guessed) == 0 && w.Kind == declared.Unapplied && !c.NoState
		if !seen[w.Write] && (!w.IsNameless() || !isGuess && !isOffByDefault) {
			seen[w.Write] = true
			c.addWrite(w, refers())
		}
	}
}

// namingArguments are the arguments that a rule's name may come from, in a block of any type.
var namingArguments = append(
	[]string{"name", "id", "identity", "resource_id", "action", tfconfig.RulesArgument, "body"},
	terraform.TemplateArguments...)

func (c *codeOnly) addWrite(write instanceWrite, refers []*tfconfig.Resource) {
	in := write.instance
	w := write.Write
	// The id of an NSG that the state lacks is unknown, but the NSG's name may be evaluated from its block.
	if w.Group.Name == "" && len(refers) == 1 && !c.hasBlock[refers[0].Address()] {
		if instances := c.Supplied.Instances(refers[0]); len(instances) == 1 {
			if id := terraform.GroupFromHCL(instances[0]); id.Name != "" {
				w.Group = id
			}
		}
	}
	claim := declared.LooseClaim{Claim: declared.Claim{Origin: in.Origin()}}
	claim.IsUnlikely = write.isSwitchedOff || in.Resource != nil && in.Resource.MayUseOtherGroup()
	if w.IsNameless() {
		claim.Blocker = in.FirstUnknown(namingArguments...)
	}
	c.nsgs.addWrite(claim, w, terraform.Addresses(refers))
}
