package claims

import (
	"context"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// CodeRule is a rule as a configuration alone declares it.
type CodeRule struct {
	// PartialRule's Name is empty if it cannot be evaluated.
	nsg.PartialRule
	// Origin's Address is the NSG's instance for an inline rule, and otherwise the rule's own.
	Origin nsg.Origin
	Inline bool
	// Group has the parts of the NSG's id that can be evaluated.
	Group nsg.ID
	// GroupBlocks holds the addresses, without instance keys, of the configuration's own
	// NSG resources that the rule may be in. It is empty if the NSG is declared elsewhere.
	GroupBlocks []string
	// Uncertain is set if a count or a for_each is unknown, or switches the rule off.
	Uncertain bool
}

// CodeRules evaluates the rules of a configuration that comes with no state, such as an old
// commit's. A root variable has the run's value, or else its default.
func CodeRules(ctx context.Context, config *tfconfig.Config, run tfconfig.Run) ([]CodeRule, error) {
	view := config.Evaluate(ctx, run, nil).Defaulted
	var rules []CodeRule
	for r := range config.Resources() {
		if r.Kind() == tfconfig.KindOther {
			continue
		}
		for _, in := range append(view.Instances(r), view.SwitchedOff(r)...) {
			if r.Kind() == tfconfig.KindGroup {
				rules = append(rules, inlineCodeRules(r, in)...)
			} else {
				rules = append(rules, standaloneCodeRule(r, in))
			}
		}
	}
	return rules, ctx.Err()
}

func standaloneCodeRule(r *tfconfig.Resource, in tfconfig.Instance) CodeRule {
	values := terraform.StandaloneFromHCL(r, in)
	rule := CodeRule{
		PartialRule: ruleInCode(values), Origin: nsg.Origin{Address: in.Address},
		Group: values.Group, GroupBlocks: terraform.Addresses(r.Groups()), Uncertain: in.Open,
	}
	rule.Origin.File, rule.Origin.Line = r.Position()
	return rule
}

func inlineCodeRules(r *tfconfig.Resource, in tfconfig.Instance) []CodeRule {
	inline := inlineOf(r, in)
	shared := CodeRule{
		Origin: nsg.Origin{Address: in.Address}, Inline: r.Type != tfconfig.AzAPIUpdateType,
		Group: terraform.GroupFromHCL(r, in), GroupBlocks: []string{r.Address()}, Uncertain: true,
	}
	shared.Origin.File, shared.Origin.Line = r.Position()
	if !shared.Inline {
		shared.GroupBlocks = terraform.Addresses(r.Groups())
	}
	var rules []CodeRule
	for i, configured := range slices.Concat(inline.rules, inline.maybe) {
		rule := shared
		rule.PartialRule = ruleInCode(&configured.RuleValues)
		rule.Origin = configured.origin(in.Address)
		rule.Uncertain = in.Open || i >= len(inline.rules)
		rules = append(rules, rule)
	}
	if inline.hasNameless {
		rules = append(rules, shared)
	}
	return rules
}

// ruleInCode keeps only the name of a rule whose values the provider would refuse.
func ruleInCode(values *terraform.RuleValues) nsg.PartialRule {
	rule := values.PartialRule
	if values.Err != nil {
		rule.Known &= nsg.FieldName
	}
	return rule
}

// NamesMayVary reports whether the names of a configuration's rules may depend on its root variables.
func NamesMayVary(ctx context.Context, config *tfconfig.Config) bool {
	view := config.Evaluate(ctx, tfconfig.Run{}, nil).Certain
	for r := range config.Resources() {
		if r.MayWriteRules() && slices.ContainsFunc(view.Instances(r), func(in tfconfig.Instance) bool {
			return slices.ContainsFunc(writesFromHCL(r, in), terraform.Write.IsNameless)
		}) {
			return true
		}
	}
	return false
}
