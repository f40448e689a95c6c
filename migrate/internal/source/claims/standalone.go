package claims

import (
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// A refresh copies a standalone rule's live values into the state. So this file
// replaces the state's values by the HCL's, wherever the HCL can be evaluated.

// valueSource says where a standalone rule's values were read.
type valueSource int

const (
	fromState valueSource = iota
	fromPlan
)

// addRule claims a standalone rule from a state or a plan.
func (c *Collector) addRule(
	r terraform.Resource, v *terraform.RuleValues, kind declared.ClaimKind, from valueSource,
) error {
	claim, err := claimOf(v, kind, r.Address)
	claim.Planned = from == fromPlan
	if from == fromState {
		claim.FromState = claim.Known
	}
	if identifies(v.Group) {
		c.nsgs.addRule(v.Group, &claim, r.Deposed != "")
	} else {
		c.addWrites(r.Address, terraform.Write{Kind: declared.Unapplied, Group: v.Group, Name: v.Name})
	}
	return err
}

// claimOf converts a rule from a state or a plan into a claim. Invalid values are an error, since the rule would
// otherwise count as declared whatever its live values are.
func claimOf(v *terraform.RuleValues, kind declared.ClaimKind, address string) (declared.Claim, error) {
	if v.Err != nil && v.IsWhole() {
		return declared.Claim{}, terraform.UnreadableRule(address, v.Err)
	}
	return declared.Claim{PartialRule: usableValues(v), Origin: nsg.Origin{Address: address}, Kind: kind}, nil
}

// usableValues returns a rule's values, or only its name if the provider would reject the values.
func usableValues(v *terraform.RuleValues) nsg.PartialRule {
	rule := v.PartialRule
	if v.Err != nil {
		rule.Known &= nsg.FieldName
	}
	return rule
}

// compareWithCode replaces a standalone rule's values with its HCL's, or marks the rule as dropped from the code.
func (c *configuration) compareWithCode(claim *declared.Claim, group nsg.ID) {
	address := claim.Origin.Address
	if claim.Kind != declared.Standalone || !c.Sees(address) {
		return
	}
	if claim.Planned {
		// Under ignore_changes, a plan only repeats the refreshed state.
		if in, found := c.Supplied.Instance(address); found {
			claim.FromState = claim.Known & terraform.IgnoredFields(in)
		}
		return
	}
	in, values := c.standaloneAt(address, group)
	if values == nil {
		claim.Kind = declared.Dropped
		covers := func(released string) bool { return tfconfig.IsWithin(tfconfig.StripKeys(address), released) }
		if slices.ContainsFunc(c.released(), covers) {
			claim.Kind = declared.Released
		}
		return
	}
	code := usableValues(values)
	if !code.IsWhole() {
		claim.Blocker = c.blocker(in, code.Unknown())
	}
	code.Known &^= terraform.IgnoredFields(in)
	if code.Known.Has(nsg.FieldName) && !strings.EqualFold(code.Name, claim.Name) {
		claim.Kind = declared.Dropped // a new name replaces the rule
		return
	}
	c.settled[address] = true
	code.Sensitive |= claim.Sensitive
	claim.FromState = claim.Known &^ code.Known
	claim.PartialRule = code.Fill(claim.PartialRule)
}

// standaloneAt evaluates the instance at an address. The values are nil if the HCL has no
// such instance, or puts the rule in another NSG.
func (c *configuration) standaloneAt(address string, group nsg.ID) (tfconfig.Instance, *terraform.RuleValues) {
	// If the user's variables lead to another NSG, the apply did not use them, so try again without them.
	views := []*tfconfig.View{c.Supplied, c.Certain}
	if c.hasOtherVariables[declared.NameKey(group)] {
		views = views[1:]
	}
	for _, view := range views {
		in, found := view.Instance(address)
		if !found {
			break
		}
		if values := terraform.StandaloneFromHCL(in); declared.Fits(values.Group, group) {
			return in, values
		}
	}
	return tfconfig.Instance{}, nil
}
