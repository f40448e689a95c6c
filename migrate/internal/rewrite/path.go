package rewrite

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// level is one instance of a block: of a module call, or of the group.
type level struct {
	module    *tfconfig.Module // that holds the block
	block     *tfconfig.Block
	reference string    // within module, as in module.net
	key       cty.Value // cty.NilVal if the block is not repeated
}

func (l level) isRepeated() bool { return l.key != cty.NilVal }

func (l level) isKeyedByString() bool { return l.isRepeated() && l.key.Type() == cty.String }

// instance returns a reference to the level within its module.
func (l level) instance() string {
	if l.isRepeated() {
		return l.reference + index(l.key)
	}
	return l.reference
}

func (l level) label() string {
	_, name, _ := strings.Cut(l.reference, ".")
	if l.isKeyedByString() {
		return label(name, l.key.AsString())
	}
	return name
}

// path leads from a block of the root module to one instance of an NSG or of a module.
type path []level

// pathTo takes the instance keys from the group's address in the state.
func pathTo(group *tfconfig.Resource, instance string) path {
	parsed, _ := parseAddress(instance)
	at := func(m *tfconfig.Module, b *tfconfig.Block, reference string) level {
		l := level{module: m, block: b, reference: reference}
		if b.Repeated() {
			l.key = parsed.keys[tfconfig.JoinAddress(m.Address, reference)]
		}
		return l
	}
	p := path{at(group.Module, &group.Block, group.Type+"."+group.Name)}
	for c := group.Module.Call; c != nil; c = c.Parent.Call {
		p = append(p, at(c.Parent, &c.Block, "module."+c.Name))
	}
	slices.Reverse(p)
	return p
}

// address returns the full address of a resource in the module instance that the path leads to.
func (p path) address(resource string) string {
	for _, call := range slices.Backward(p) {
		resource = call.instance() + "." + resource
	}
	return resource
}

func (p path) last() level { return p[len(p)-1] }

// isRenamed reports whether an argument of the group is a constant, and not the live one.
func (p path) isRenamed(attribute, live string) bool {
	written, isConstant := p.last().module.String(p.last().block.Attr(attribute))
	return isConstant && !strings.EqualFold(written, live)
}

func (p path) groupName(attribute, live string, outputs map[string]string) groupName {
	group := p.last()
	e := group.block.Expr(attribute)
	origin := group.module.Resource(tfconfig.GroupType, strings.TrimPrefix(group.reference, tfconfig.GroupType+".")).Trace(nil, e)
	isPlannable := origin.Sensitive == "" && origin.AfterApply == ""

	n := groupName{live: live, value: outputs[attribute], isOutput: outputs[attribute] != "", variables: origin.RootVariables}
	_, n.isConstant = group.module.String(group.block.Attr(attribute))
	if n.value == "" && isPlannable && !n.isConstant {
		if lifted, ok := p.lift(e); ok {
			n.value = lifted
			_, n.isConstant = tfconfig.Constant(parse(lifted)) // as it is if only the instance's key varies
		}
	}
	n.isTestable = n.value != "" && isPlannable
	n.value = cmp.Or(n.value, quote(live))
	return n
}

// ifPresent makes a condition false, and no error, where a workspace lacks the instance.
func (p path) ifPresent(condition string) string {
	isPresent, canTell := p.rootIsPresent()
	// try() would also hide a mistake and delete the rule, so it is for what cannot be helped.
	if condition != "" && (!canTell || slices.ContainsFunc(p[1:], level.isKeyedByString)) {
		condition = "try(" + condition + ", false)"
	}
	if isPresent == "" || condition == "" {
		return isPresent + condition
	}
	return isPresent + " ? " + condition + " : false"
}

// rootIsPresent returns a test for the instance of the path's first block, or
// nothing if there is always one. It asks the block's count or for_each: as a
// value, a module without outputs has no instances.
func (p path) rootIsPresent() (test string, ok bool) {
	root := p[0]
	if !root.isRepeated() {
		return "", true
	}
	repeat := cmp.Or(root.block.Expr("for_each"), root.block.Expr("count"))
	text, ok := p[:1].lift(repeat)
	if !ok {
		return "", false
	}
	key := literal(root.key)
	switch shape := root.module.ShapeOf(repeat); {
	case !root.isKeyedByString():
		return operand(repeat, text) + " > " + key, true
	case shape == tfconfig.MapShape:
		return fmt.Sprintf("contains(keys(%s), %s)", text, key), true
	case shape.IsSet():
		return fmt.Sprintf("contains(%s, %s)", text, key), true
	default:
		return fmt.Sprintf("contains([%s key], %s)", forHeader("key, value", operand(repeat, text)), key), true
	}
}

const defaultProvider = "azurerm"

// provider returns the root's configuration of the provider that the group is made
// with, or nothing for the default one. It fails if a called module has its own.
func (p path) provider() (provider string, ok bool) {
	provider = defaultProvider
	for i, l := range slices.Backward(p) {
		chosen := passedProvider(l.block, provider)
		if i == len(p)-1 {
			chosen = l.block.Expr("provider")
		}
		if i == 0 && chosen != nil {
			return p[:1].lift(chosen)
		}
		if chosen != nil {
			provider = dotted(chosen)
		}
		if i > 0 && len(providerBlocks(l.module)) > 0 {
			return "", false
		}
	}
	return "", provider == defaultProvider
}

// passedProvider returns what a module call passes for one of the module's providers, or nil.
func passedProvider(call *tfconfig.Block, provider string) hcl.Expression {
	if call.Attr("providers") == nil {
		return nil
	}
	pairs, _ := hcl.ExprMap(call.Expr("providers"))
	for _, pair := range pairs {
		if dotted(pair.Key) == provider {
			return pair.Value
		}
	}
	return nil
}

// dotted returns a reference such as azurerm.hub as text, or nothing if e is none.
func dotted(e hcl.Expression) string {
	ref, _ := hcl.AbsTraversalForExpr(e)
	return strings.Join(tfconfig.Steps(ref), ".")
}
