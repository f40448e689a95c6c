package claims

import (
	"context"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// CodeRule is a rule evaluated from the HCL alone, without a state or a plan.
type CodeRule struct {
	// PartialRule's Name is empty if it cannot be evaluated.
	nsg.PartialRule
	// Origin's Address is the NSG's address for an inline rule, and the rule's own for a standalone rule.
	Origin nsg.Origin
	Inline bool
	// Group has the parts of the NSG's id that can be evaluated.
	Group nsg.ID
	// GroupBlocks holds the addresses, without instance keys, of the configuration's own
	// NSG resources that the rule may be in. It is empty if the NSG is declared elsewhere.
	GroupBlocks []string
	// Uncertain is set if a count or a for_each is unknown or switches the rule off,
	// and for an inline rule of unknown name.
	Uncertain bool
}

// CodeRules evaluates the rules of a configuration that has no state, such as the code of an old commit. A root
// variable takes its value from run, or else from its default.
func CodeRules(ctx context.Context, config *tfconfig.Config, run tfconfig.Run) ([]CodeRule, error) {
	view := config.Evaluate(ctx, run, nil).Defaulted
	var rules []CodeRule
	for r := range config.Resources() {
		if r.Kind() == tfconfig.KindOther {
			continue
		}
		for _, in := range append(view.Instances(r), view.SwitchedOff(r)...) {
			if r.Kind() == tfconfig.KindGroup {
				rules = append(rules, inlineCodeRules(in)...)
			} else {
				rules = append(rules, standaloneCodeRule(in))
			}
		}
	}
	return rules, ctx.Err()
}

// NamesMayVary reports whether the names of a configuration's rules may depend on its root variables.
func NamesMayVary(ctx context.Context, config *tfconfig.Config) bool {
	view := config.Evaluate(ctx, tfconfig.Run{}, nil).Certain
	hasNameless := func(in tfconfig.Instance) bool {
		return slices.ContainsFunc(writesFromHCL(in), terraform.Write.IsNameless)
	}
	for r := range config.Resources() {
		if r.MayWriteRules() && slices.ContainsFunc(view.Instances(r), hasNameless) {
			return true
		}
	}
	return false
}

func standaloneCodeRule(in tfconfig.Instance) CodeRule {
	values := terraform.StandaloneFromHCL(in)
	return CodeRule{
		PartialRule: usableValues(values), Origin: in.Origin(),
		Group: values.Group, GroupBlocks: terraform.Addresses(groupBlocksOf(in.Resource)), Uncertain: in.Open,
	}
}

func inlineCodeRules(in tfconfig.Instance) []CodeRule {
	group := terraform.GroupFromHCL(in)
	blocks := terraform.Addresses(groupBlocksOf(in.Resource))
	return lists.Map(inlineOf(in).rules, func(rule CodeRule) CodeRule {
		rule.Inline = !isPatch(in.Resource.Type)
		rule.Group = group
		rule.GroupBlocks = blocks
		rule.Uncertain = rule.Uncertain || in.Open
		return rule
	})
}

// isPatch reports whether a resource type changes something that another resource owns.
func isPatch(resourceType string) bool { return resourceType == tfconfig.AzAPIUpdateType }

// groupBlocksOf returns the NSG blocks that a block's rules are in. It returns none if they may be in any NSG.
func groupBlocksOf(r *tfconfig.Resource) []*tfconfig.Resource {
	switch {
	case r.Kind() == tfconfig.KindGroup && !isPatch(r.Type):
		return []*tfconfig.Resource{r}
	case r.MayUseOtherGroup():
		return nil
	}
	return r.Groups()
}

// writesFromHCL returns the rules that an instance would write.
func writesFromHCL(in tfconfig.Instance) []terraform.Write {
	if tfconfig.KindOf(in.Resource.Type, in.Text("type")) != tfconfig.KindGroup {
		return terraform.WritesFromHCL(in)
	}
	return lists.Map(inlineCodeRules(in), func(rule CodeRule) terraform.Write {
		return terraform.Write{Kind: declared.Unapplied, Group: rule.Group, Name: rule.Name, Sensitive: rule.Sensitive}
	})
}
