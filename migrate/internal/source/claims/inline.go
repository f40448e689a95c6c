package claims

import (
	"slices"
	"strings"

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
	// maybe holds the rules of known name that may or may not be there.
	maybe []configuredRule
	// hasNameless is set if there may be a rule whose name is not known.
	hasNameless bool
	// fromVariables is set if it is complete only with the root variables that we
	// were given.
	fromVariables bool
	// defaultNames holds, in lower case, the further names that the root variables' defaults
	// would give, if those make it complete. emptyByDefault is set if they give no rule at all.
	defaultNames   map[string]bool
	emptyByDefault bool
	// blocker is what keeps a name or a value unknown. It may be nil.
	blocker *declared.Expression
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

func (r *configuredRule) origin(address string) nsg.Origin {
	return nsg.Origin{Address: address, File: r.at.Filename, Line: r.at.Start.Line}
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
	if found && !result.isWhole() {
		c.explain(&result, block, r.Address, id)
	}
	return result
}

// explain adds what keeps a block from being known, and what the variables' defaults would make of it.
func (c *configuration) explain(result *inlineHCL, block *tfconfig.Resource, address string, id nsg.ID) {
	if in, found := c.Supplied.Instance(address); found {
		result.blocker = c.blocker(block, in, 0)
	}
	if result.complete {
		return
	}
	defaulted, found := inlineAt(c.Defaulted, block, address, id)
	if !found || !defaulted.complete {
		return
	}
	result.emptyByDefault = defaulted.presence == absent
	result.defaultNames = map[string]bool{}
	for _, rule := range defaulted.rules {
		result.defaultNames[strings.ToLower(rule.Name)] = true
	}
	for _, rule := range result.rules {
		delete(result.defaultNames, strings.ToLower(rule.Name))
	}
}

// isWhole reports whether all names and values are known.
func (h *inlineHCL) isWhole() bool {
	return h.complete && !slices.ContainsFunc(h.rules, func(r configuredRule) bool { return !r.IsWhole() })
}

// groupAt returns the instance of an NSG's resource. It returns false if that is gone from the
// HCL, or describes another NSG there. The variables that we were given are then not those of
// the apply, or a list has shifted under a count.
func groupAt(view *tfconfig.View, address string, id nsg.ID) (tfconfig.Instance, bool) {
	in, found := view.Instance(address)
	return in, found && declared.Fits(nsg.ID{Name: terraform.Known(in.Text("name"))}, id)
}

func inlineAt(view *tfconfig.View, block *tfconfig.Resource, address string, id nsg.ID) (inlineHCL, bool) {
	in, found := groupAt(view, address, id)
	if !found {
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
		result.presence = absent
		result.complete = true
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
	result.attribute = block.Attr("security_rule") != nil
	if attribute {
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
		h.presence = max(h.presence, possible)
		h.complete = false
		if r.Name != "" {
			h.maybe = append(h.maybe, r)
		}
	case r.Name == "":
		h.presence = present
		h.complete = false
	default:
		h.presence = present
		h.rules = append(h.rules, r)
	}
}

// readBody reads the block of an azapi resource.
func (h *inlineHCL) readBody(block *tfconfig.Resource, in tfconfig.Instance) {
	v := terraform.GroupBodyFromHCL(in)
	h.attribute = true
	h.ignored = h.ignored || v.MergesLive
	h.hasNameless = v.RulesUnknown
	switch {
	case v.RulesUnknown && block.Inline().Present():
		h.presence = present
		h.complete = false
	case v.RulesUnknown:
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
	h.attribute = true
	h.ignored = h.ignored || v.MergesLive
	switch hasRules := v.Rules != nil || v.RulesUnknown; {
	case h.presence == present:
	case hasRules:
		h.presence = present
		h.complete = false
	default:
		h.presence = absent
	}
}

// unambiguousMaybes returns the rules that may be there, and whose names no other rule has.
func (h *inlineHCL) unambiguousMaybes() []configuredRule {
	uses := map[string]int{}
	for _, r := range h.maybe {
		uses[strings.ToLower(r.Name)]++
	}
	isAmbiguous := func(r configuredRule) bool { return uses[strings.ToLower(r.Name)] > 1 }
	return slices.DeleteFunc(slices.Clone(h.maybe), isAmbiguous)
}
