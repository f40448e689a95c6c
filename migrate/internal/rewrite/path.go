package rewrite

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// level is one element of a [path]: an instance of a module call, or of the NSG's block.
type level struct {
	module    *tfconfig.Module // the module that holds the block
	block     *tfconfig.Block
	reference string    // within module, as in module.net
	key       cty.Value // cty.NilVal if the block is not repeated
}

func (l level) isRepeated() bool { return l.key != cty.NilVal }

func (l level) isKeyedByString() bool { return l.isRepeated() && l.key.Type() == cty.String }

// instance returns a reference to the level within its module.
func (l level) instance() string {
	if l.isRepeated() {
		return l.reference + indexText(l.key)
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

// path lists the instances from the root module down to an NSG or a module: module.net["a"], then the NSG in it.
type path []level

// pathTo returns the path to an NSG. The instance keys come from instance, the NSG's address in the state.
func pathTo(group *tfconfig.Resource, instance string) path {
	keys := tfconfig.InstanceKeys(instance)
	at := func(m *tfconfig.Module, b *tfconfig.Block, reference string) level {
		l := level{module: m, block: b, reference: reference}
		if b.Repeated() {
			l.key = tfconfig.ParseKey(keys[tfconfig.JoinAddress(m.Address, reference)])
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
	return strings.Join(append(lists.Map(p, level.instance), resource), ".")
}

func (p path) last() level { return p[len(p)-1] }

// ifPresent wraps an HCL condition so that it is false, not an error, in a workspace that lacks the path's instance.
func (p path) ifPresent(condition string) string {
	isPresent, canTell := p.rootIsPresent()
	// try() would also hide a mistake and delete the rule, so it is used only where no test is possible.
	if condition != "" && (!canTell || slices.ContainsFunc(p[1:], level.isKeyedByString)) {
		condition = "try(" + condition + ", false)"
	}
	if isPresent == "" || condition == "" {
		return isPresent + condition
	}
	return isPresent + " ? " + condition + " : false"
}

// rootIsPresent returns an HCL test of whether the path's first instance exists, or "" if it always does. It
// tests the block's count or for_each, because the instances of a module without outputs cannot be listed.
func (p path) rootIsPresent() (test string, ok bool) {
	root := p[0]
	if !root.isRepeated() {
		return "", true
	}
	repeat := root.block.Repetition()
	text := p[:1].lift(repeat)
	if text == "" {
		return "", false
	}
	key := literal(root.key)
	switch shape := root.module.ShapeOf(repeat); {
	case !root.isKeyedByString():
		return operand(text) + " > " + key, true
	case shape == tfconfig.MapShape:
		return fmt.Sprintf("contains(keys(%s), %s)", text, key), true
	case shape.IsSet():
		return fmt.Sprintf("contains(%s, %s)", text, key), true
	default:
		return fmt.Sprintf("contains([%s key], %s)", forHeader("key, value", operand(text)), key), true
	}
}
