package claims

import (
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// inlineHCL describes the inline rules in an NSG's block. The zero value means that the block was not read.
type inlineHCL struct {
	presence presence
	// seen is set if the block was read. attribute is set if the rules are written as an argument, not as nested
	// blocks. ignored is set if ignore_changes covers the rules.
	seen, attribute, ignored bool
	// rules have only PartialRule, Origin and Uncertain set. complete means that none is uncertain or left out.
	rules    []CodeRule
	complete bool
	// fromVariables is set if the rules are complete only with the root variables that the user gave.
	fromVariables bool
	// defaultNames holds the keys of the extra rules that the root variables' defaults would declare. It is nil
	// unless the defaults make the rules complete. emptyByDefault is set if they declare no rule at all.
	defaultNames   map[string]bool
	emptyByDefault bool
	// blocker is the expression that keeps a name or a value unknown, or nil.
	blocker *declared.Expression
}

// presence says whether a block sets the NSG's rules. "security_rule = []" sets them too.
type presence int

const (
	unseen presence = iota
	absent
	// possible is a dynamic block that may be empty, or an argument that may be null.
	possible
	present
)

// inline evaluates the block of an NSG that a state or a plan has. c may be nil.
func (c *configuration) inline(address string, id nsg.ID) inlineHCL {
	if c == nil || c.Resource(address) == nil {
		return inlineHCL{}
	}
	block := c.Resource(address)
	evaluate := func(view *tfconfig.View) inlineHCL {
		if in, found := groupAt(view, address, id); found {
			return inlineOf(in)
		}
		return inlineHCL{}
	}
	result := evaluate(c.Certain)
	isEvaluated := result.seen
	if !isEvaluated {
		result = inlineFromSyntax(block)
	} else if c.Supplied != c.Certain {
		if supplied := evaluate(c.Supplied); supplied.seen {
			supplied.fromVariables = supplied.complete && !result.complete
			result = supplied
		}
	}
	c.settled[address] = result.complete || result.ignored
	isWhole := result.complete && !slices.ContainsFunc(result.rules, func(r CodeRule) bool { return !r.IsWhole() })
	if isWhole || !isEvaluated {
		return result
	}
	if in, found := c.Supplied.Instance(address); found {
		result.blocker = c.blocker(in, 0)
	}
	if !result.complete {
		result.addDefaults(evaluate(c.Defaulted))
	}
	return result
}

// addDefaults records the rules that an incomplete block would have with the root variables' defaults.
func (h *inlineHCL) addDefaults(defaulted inlineHCL) {
	if !defaulted.complete {
		return
	}
	h.emptyByDefault = defaulted.presence == absent
	h.defaultNames = map[string]bool{}
	for _, rule := range defaulted.rules {
		h.defaultNames[rule.Key()] = true
	}
	for _, rule := range h.rules {
		if !rule.Uncertain {
			delete(h.defaultNames, rule.Key())
		}
	}
}

// inlineFromSyntax reads an NSG's block without evaluating it, for an instance that the HCL does not produce.
func inlineFromSyntax(block *tfconfig.Resource) inlineHCL {
	in := block.Inline()
	result := inlineHCL{seen: true, attribute: in.Attribute, ignored: in.Ignored, presence: possible}
	switch {
	case in.Static > 0:
		result.presence = present
	case !in.Present():
		result.presence = absent
		result.complete = true
	}
	return result
}

func inlineOf(in tfconfig.Instance) inlineHCL {
	block := in.Resource
	h := inlineHCL{seen: true, ignored: block.IgnoresRules(), presence: absent, complete: true}
	add := func(values terraform.RuleValues, origin nsg.Origin, isOpen bool) {
		isUncertain := isOpen || values.Name == ""
		h.rules = append(h.rules, CodeRule{PartialRule: usableValues(&values), Origin: origin, Uncertain: isUncertain})
		h.complete = h.complete && !isUncertain
	}
	if block.Type == tfconfig.GroupType {
		rules, isAttributeSet := in.InlineRules()
		h.attribute = block.Attr(tfconfig.RulesArgument) != nil
		for _, r := range rules {
			origin := nsg.Origin{Address: in.Address, File: r.At.Filename, Line: r.At.Start.Line}
			add(terraform.RuleFromHCL(r.Value), origin, r.Open)
			h.presence = possible
		}
		if isAttributeSet || slices.ContainsFunc(rules, func(r tfconfig.InlineRule) bool { return !r.Open }) {
			h.presence = present
		}
		return h
	}

	body := terraform.GroupBodyFromHCL(in)
	h.attribute = true
	h.ignored = h.ignored || body.MergesLive
	// If the whole body is unknown, [inlineHCL.addBody] later learns from the state whether there are rules.
	if body.Rules != nil || body.RulesUnknown && block.Inline().Present() {
		h.presence = present
	}
	if body.RulesUnknown {
		add(terraform.RuleValues{}, in.Origin(), true)
	}
	for _, r := range body.Rules {
		at := block.Attr("body").Range
		add(r, nsg.Origin{Address: in.Address, File: at.Filename, Line: at.Start.Line}, false)
	}
	return h
}

// addBody updates h from an azapi body in a state or a plan. Unlike azurerm's mirror, a body has a list of rules
// only if the configuration had that list.
func (h *inlineHCL) addBody(v *terraform.GroupValues) {
	h.attribute = true
	h.ignored = h.ignored || v.MergesLive
	switch {
	case h.presence == present:
	case v.Rules != nil || v.RulesUnknown:
		h.presence = present
		h.complete = false
	default:
		h.presence = absent
	}
}
