package tfconfig

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Unknown is an expression whose value cannot be worked out from the code.
type Unknown struct {
	// Text is a reference or a call, such as data.http.office or uuid(). It holds no value.
	Text string
	At   hcl.Range
	// IsVariable is set for a root variable that has no value.
	IsVariable bool
}

// FirstUnknown finds out why some arguments of an instance are unknown. It follows locals,
// module arguments and for_each to the expression where the cause lies. The argument
// security_rule stands for the inline rules too. It returns nil if it finds no cause.
func (in Instance) FirstUnknown(names ...string) *Unknown {
	var arguments []*hcl.Attribute
	for _, name := range names {
		arguments = append(arguments, in.block.Attr(name))
	}
	if slices.Contains(names, ruleArgument) {
		for _, b := range in.block.nestedBlocks(ruleArgument) {
			arguments = append(arguments, attribute(b.Body, "for_each"))
			for _, content := range append(blocks(b.Body, "content"), b) {
				own, _ := content.Body.JustAttributes()
				for _, name := range slices.Sorted(maps.Keys(own)) {
					arguments = append(arguments, own[name])
				}
			}
		}
	}
	search := unknownSearch{seen: map[*scope]map[hcl.Range]bool{}}
	for _, argument := range arguments {
		if found := search.inArgument(in.scope, in.block, argument); found != nil {
			return found
		}
	}
	return nil
}

// unknownSearch visits each argument once, so that a cycle of locals ends.
type unknownSearch struct{ seen map[*scope]map[hcl.Range]bool }

// inArgument takes the block that gives each and count their meaning. Either may be nil.
func (u unknownSearch) inArgument(s *scope, owner *Block, argument *hcl.Attribute) *Unknown {
	if argument == nil || u.seen[s][argument.Range] {
		return nil
	}
	if u.seen[s] == nil {
		u.seen[s] = map[hcl.Range]bool{}
	}
	u.seen[s][argument.Range] = true
	expr := native(argument.Expr)
	for _, ref := range expr.Variables() {
		if found := u.inReference(s, owner, ref); found != nil {
			return found
		}
	}
	var lacking *Unknown
	_ = hclsyntax.VisitAll(expr, func(node hclsyntax.Node) hcl.Diagnostics {
		if call, isCall := node.(*hclsyntax.FunctionCallExpr); isCall && lacking == nil {
			if _, has := s.view.functions[call.Name]; !has {
				lacking = &Unknown{Text: call.Name + "()", At: call.NameRange}
			}
		}
		return nil
	})
	return lacking
}

func (u unknownSearch) inReference(s *scope, owner *Block, ref hcl.Traversal) *Unknown {
	root := ref.RootName()
	if (root == "each" || root == "count") && owner != nil {
		return u.inArgument(s, nil, cmp.Or(owner.Attr("for_each"), owner.Attr("count")))
	}
	if s.eval(&hclsyntax.ScopeTraversalExpr{Traversal: ref}, nil).IsWhollyKnown() {
		return nil
	}
	name := step(ref, 1)
	found := &Unknown{Text: root + "." + name, At: ref.SourceRange()}
	switch {
	case root == "local":
		return u.inArgument(s, nil, s.module.Locals[name])
	case root == "var" && s.caller != nil:
		return u.inArgument(s.caller, &s.module.Call.Block, s.module.Call.Attr(name))
	case root == "var":
		found.IsVariable = true
	case root == "data", root == "ephemeral":
		found.Text += "." + step(ref, 2)
	case root == "module", root == "terraform", root == "path":
		// The reference says enough as it is.
	case s.module.config.resources[JoinAddress(s.module.Address, found.Text)] == nil:
		return nil // a dynamic block's iterator, whose for_each has been searched
	}
	return found
}
