package claims

import (
	"context"
	"fmt"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// configuration is a source's HCL, in the run that goes with its state or plan.
type configuration struct {
	*tfconfig.Config
	tfconfig.Evaluation
	ctx       context.Context
	variables tfconfig.Variables
	// settled holds the addresses of the holders whose HCL has nothing more to claim.
	settled map[string]bool
	// allPlanned is set if a plan accounts for every instance.
	allPlanned bool
}

// newConfiguration takes the ids of the source's groups, by the address of their instance.
func newConfiguration(
	ctx context.Context, config *tfconfig.Config, run tfconfig.Run, groups map[string]nsg.ID,
) *configuration {
	return &configuration{
		Config: config, Evaluation: config.Evaluate(ctx, run, groups),
		ctx: ctx, variables: run.Variables, settled: map[string]bool{},
	}
}

// AddConfig takes the HCL, once the state has been read or found to be missing.
func (c *Collector) AddConfig(ctx context.Context, config *tfconfig.Config, run tfconfig.Run) {
	groups := make(map[string]nsg.ID, len(c.holders))
	for _, h := range c.holders {
		if h.Deposed == "" {
			groups[h.Address] = h.id
		}
	}
	c.hcl = newConfiguration(ctx, config, run, groups)
}

// locate gives an origin the place of its block, unless it has one. c may be nil.
func (c *configuration) locate(o *nsg.Origin) {
	if c == nil || o.File != "" {
		return
	}
	if r := c.Resource(o.Address); r != nil {
		o.File, o.Line = r.Position()
	}
}

// notes says what could not be seen.
func (c *configuration) notes() []string {
	notes := slices.Concat(c.variables.Notes, c.Config.Unevaluated(), c.Evaluation.Unevaluated())
	for _, call := range c.Missing {
		notes = append(notes, fmt.Sprintf("the HCL of %s was not found, so only the state speaks for it; "+
			"`terraform init` installs modules", call.Address()))
	}
	return notes
}

// addConfigured claims what the HCL names and the source lacks. Such a rule may be
// live all the same, waiting for an import.
func (c *Collector) addConfigured() {
	if c.hcl.allPlanned {
		return
	}
	applied := map[string]string{} // the names of the standalone rules, by address
	for _, g := range c.groups {
		for _, claim := range g.Claims {
			if claim.Kind == declared.Standalone {
				applied[claim.Origin.Address] = claim.Name
			}
		}
	}
	// An import says more than the resource that it fills, so it goes first.
	for _, i := range c.hcl.Imports {
		if i.MayBeOfRule() {
			c.addBlock(c.importClaimant(i, applied))
		}
	}
	for _, r := range slices.AppendSeq(slices.Clone(c.hcl.Actions), c.hcl.Resources()) {
		if r.MayWriteRules() {
			c.addBlock(c.resourceClaimant(r, applied))
		}
	}
}

// claimant is a block that may claim rules.
type claimant struct {
	block *tfconfig.Block
	// refers returns the group resources that it takes its group from.
	refers    func() []*tfconfig.Resource
	instances func(*tfconfig.View) []tfconfig.Instance
	// writes returns what an instance claims beyond what the source shows of it.
	// Sure is unset if defaults might add to that.
	writes func(*tfconfig.View, tfconfig.Instance) (writes []terraform.Write, sure bool)
}

// addBlock makes the claims of every instance. A variable's default is only a guess
// at a name. The guess is protected, but does not lift the doubt.
func (c *Collector) addBlock(b claimant) {
	var origins []nsg.Origin
	var writes []terraform.Write
	seen := map[terraform.Write]bool{}
	for _, view := range []*tfconfig.View{c.hcl.Supplied, c.hcl.Defaulted} {
		allSure := true
		for _, in := range b.instances(view) {
			own, sure := b.writes(view, in)
			allSure = allSure && sure && !in.Open
			for _, w := range own {
				if !seen[w] && (w.Name != "" || view == c.hcl.Supplied) {
					seen[w] = true
					origins, writes = append(origins, nsg.Origin{Address: in.Address}), append(writes, w)
				}
			}
		}
		if allSure {
			break
		}
	}
	if len(writes) == 0 {
		return
	}
	refers := b.refers()
	referred := c.soleNewGroup(refers)
	for i, w := range writes {
		if w.Group.Name == "" && referred.Name != "" {
			w.Group = referred
		}
		origins[i].File, origins[i].Line = b.block.Position()
		c.addWrites(origins[i], []terraform.Write{w}, terraform.Addresses(refers))
	}
}

// soleNewGroup returns what is known of the one group that is referred to, if the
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

func (c *Collector) resourceClaimant(r *tfconfig.Resource, applied map[string]string) claimant {
	refers, hasRules := r.Groups, r.Kind() != tfconfig.KindOther
	if r.Kind() == tfconfig.KindGroup && r.Type != tfconfig.AzAPIUpdateType {
		refers = func() []*tfconfig.Resource { return []*tfconfig.Resource{r} }
	}
	writes := func(_ *tfconfig.View, in tfconfig.Instance) ([]terraform.Write, bool) {
		name, isRule := applied[in.Address]
		switch {
		case in.Open && c.hasBlock[r.Address()]: // the state knows its instances, and we do not
			return nil, false
		case c.hcl.settled[in.Address], isRule && name == in.Text("name"):
			return nil, true
		}
		writes := writesFromHCL(r, in)
		sure := !slices.ContainsFunc(writes, terraform.Write.IsNameless)
		// The state has the names that we cannot evaluate. It speaks for the whole block
		// of a rule or a group, but only for each instance of an action or a template.
		if c.hasInstance[in.Address] || hasRules && c.hasBlock[r.Address()] {
			writes = slices.DeleteFunc(writes, terraform.Write.IsNameless)
		}
		return writes, sure
	}
	instances := func(view *tfconfig.View) []tfconfig.Instance { return view.Instances(r) }
	return claimant{block: &r.Block, refers: refers, instances: instances, writes: writes}
}

func (c *Collector) importClaimant(i *tfconfig.Import, applied map[string]string) claimant {
	writes := func(view *tfconfig.View, in tfconfig.Instance) ([]terraform.Write, bool) {
		// Terraform ignores an import whose address is in the state.
		if _, isRule := applied[in.Address]; !in.Open && (isRule || c.hasInstance[in.Address]) {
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
	return claimant{block: &i.Block, refers: i.Groups, instances: instances, writes: writes}
}

// groupOfTarget returns what is known of the group of the resource that an import fills.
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
		return inlineWrites(r, in)
	}
	return terraform.WritesFromHCL(r, in)
}

func inlineWrites(r *tfconfig.Resource, in tfconfig.Instance) []terraform.Write {
	hcl, group := inlineOf(r, in), terraform.GroupFromHCL(r, in)
	names := hcl.names()
	if !hcl.complete && hcl.presence != absent {
		names = append(names, "")
	}
	writes := make([]terraform.Write, len(names))
	for i, name := range names {
		writes[i] = terraform.Write{Kind: declared.Unapplied, Group: group, Name: name}
	}
	return writes
}
