package claims

import (
	"github.com/hashicorp/hcl/v2"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// inlineHCL is what the block of one holder says about its rules. The zero value
// stands for a block that was not seen.
type inlineHCL struct {
	seen     bool
	presence presence
	// attribute is set if the rules are an argument, and not blocks.
	attribute bool
	ignored   bool
	// rules are those that are sure to be there and whose names are known, and
	// complete is set if there can be no others.
	rules    []configuredRule
	complete bool
	// maybe holds the known names of rules that may or may not be there.
	maybe []string
	// hasNameless is set if there may be a rule whose name is not known.
	hasNameless bool
	// fromVariables is set if it is complete only with the root variables that we
	// were given.
	fromVariables bool
}

// presence says whether a block sets the rules, if only to none.
type presence int

const (
	unseen presence = iota
	absent
	// possible is a dynamic block that may be empty, or an argument that may be null.
	possible
	present
)

type configuredRule struct {
	terraform.RuleValues
	at hcl.Range
}

// inline evaluates the block of a holder that the source has. c may be nil.
func (c *configuration) inline(r terraform.Resource, id nsg.ID) inlineHCL {
	if c == nil || c.Resource(r.Address) == nil {
		return inlineHCL{}
	}
	block := c.Resource(r.Address)
	result, found := inlineAt(c.Certain, block, r.Address, id)
	if !found {
		result = inlineInEveryRun(block)
	} else if c.Supplied != c.Certain {
		if supplied, found := inlineAt(c.Supplied, block, r.Address, id); found {
			supplied.fromVariables = supplied.complete && !result.complete
			result = supplied
		}
	}
	c.settled[r.Address] = result.complete || result.ignored
	return result
}

// inlineAt returns false if the instance is gone from the HCL, or describes another
// group there. The variables that we were given are then not those of the apply, or
// a list has shifted under a count.
func inlineAt(view *tfconfig.View, block *tfconfig.Resource, address string, id nsg.ID) (inlineHCL, bool) {
	in, found := view.Instance(address)
	if !found || !declared.Fits(nsg.ID{Name: terraform.Known(in.Text("name"))}, id) {
		return inlineHCL{}, false
	}
	return inlineOf(block, in), true
}

func inlineInEveryRun(block *tfconfig.Resource) inlineHCL {
	in := block.Inline()
	result := inlineHCL{seen: true, attribute: in.Attribute, ignored: in.Ignored, presence: possible}
	switch {
	case in.Static > 0:
		result.presence = present
	case !in.Present():
		result.presence, result.complete = absent, true
	}
	return result
}

func inlineOf(block *tfconfig.Resource, in tfconfig.Instance) inlineHCL {
	result := inlineHCL{seen: true, ignored: block.IgnoresRules(), presence: absent, complete: true}
	if block.Type != tfconfig.GroupType {
		result.readBody(block, in)
		return result
	}
	rules, attribute := in.InlineRules()
	if result.attribute = block.Attr("security_rule") != nil; attribute {
		result.presence = present
	}
	for _, r := range rules {
		result.add(configuredRule{terraform.RuleFromHCL(r.Value), r.At}, r.Open)
	}
	return result
}

func (h *inlineHCL) add(r configuredRule, open bool) {
	h.hasNameless = h.hasNameless || r.Name == ""
	switch {
	case open:
		h.presence, h.complete = max(h.presence, possible), false
		if r.Name != "" {
			h.maybe = append(h.maybe, r.Name)
		}
	case r.Name == "":
		h.presence, h.complete = present, false
	default:
		h.presence, h.rules = present, append(h.rules, r)
	}
}

// readBody reads the block of an azapi resource.
func (h *inlineHCL) readBody(block *tfconfig.Resource, in tfconfig.Instance) {
	v := terraform.GroupBodyFromHCL(in)
	h.attribute, h.ignored = true, h.ignored || v.MergesLive
	h.hasNameless = v.RulesUnknown()
	switch {
	case v.RulesUnknown() && block.Inline().Present():
		h.presence, h.complete = present, false
	case v.RulesUnknown():
		h.complete = false // the state's body tells whether there are rules
	case v.Rules != nil:
		h.presence = present
		at := block.Attr("body").Range
		for _, r := range v.Rules {
			h.add(configuredRule{r, at}, false)
		}
	}
}

// addBody adds what an azapi body in a state or a plan shows. Unlike the mirror of
// azurerm, it has a list of rules only if the configuration had one.
func (h *inlineHCL) addBody(v *terraform.GroupValues) {
	h.attribute, h.ignored = true, h.ignored || v.MergesLive
	switch hasRules := v.Rules != nil || v.RulesUnknown(); {
	case h.presence == present:
	case hasRules:
		h.presence, h.complete = present, false
	default:
		h.presence = absent
	}
}

// names returns those of all the rules that the block may have.
func (h *inlineHCL) names() []string {
	var names []string
	for _, r := range h.rules {
		names = append(names, r.Name)
	}
	return append(names, h.maybe...)
}
