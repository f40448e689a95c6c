package tfconfig

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
)

// Unknown is an expression whose value cannot be worked out from the code.
type Unknown struct {
	// Text is a reference or a call, such as data.http.office or uuid(). It holds no value.
	Text string
	At   hcl.Range
	// IsVariable is set for a root variable that has no value.
	IsVariable bool
}

// FirstUnknown finds the expression that makes some arguments of an instance unknown, or returns nil. It follows
// locals, module arguments and for_each. For the name security_rule, it searches the inline rules' blocks too.
func (in Instance) FirstUnknown(names ...string) *Unknown {
	exprs := lists.Map(names, in.block.Expr)
	if slices.Contains(names, ruleArgument) {
		for _, b := range in.block.nestedBlocks(ruleArgument) {
			exprs = append(exprs, expression(attribute(b.Body, "for_each")))
			exprs = append(exprs, lists.Map(allArguments(b.Body), expression)...)
		}
	}
	search := unknownSearch{}
	for _, e := range exprs {
		if found := search.inExpression(in.scope, in.block, e); found != nil {
			return found
		}
	}
	return nil
}

// UnknownInCall finds out why the count or for_each of a module call is unknown. It returns nil if it finds no cause.
func (v *View) UnknownInCall(c *Call) *Unknown {
	for _, caller := range v.moduleInstances(c.Parent) {
		if caller.expand(&c.Block).open {
			return unknownSearch{}.inExpression(caller, nil, c.Repetition())
		}
	}
	return nil
}

// unknownSearch holds the expressions that were searched, so that a cycle of locals ends.
type unknownSearch map[searchedExpression]bool

type searchedExpression struct {
	scope *scope
	at    hcl.Range
}

// inExpression searches e, which may be nil. owner is the block whose count or for_each e may refer to, or nil.
func (u unknownSearch) inExpression(s *scope, owner *Block, e hcl.Expression) *Unknown {
	if e == nil || u[searchedExpression{s, e.Range()}] {
		return nil
	}
	u[searchedExpression{s, e.Range()}] = true
	syntax := native(e)
	for _, ref := range syntax.Variables() {
		if found := u.inReference(s, owner, ref); found != nil {
			return found
		}
	}
	for _, call := range Nodes[*hclsyntax.FunctionCallExpr](syntax) {
		if _, isEvaluated := s.view.functions[call.Name]; !isEvaluated {
			return &Unknown{Text: call.Name + "()", At: call.NameRange}
		}
	}
	return nil
}

func (u unknownSearch) inReference(s *scope, owner *Block, ref hcl.Traversal) *Unknown {
	root := ref.RootName()
	if root == "each" || root == "count" {
		return u.inExpression(s, nil, owner.Repetition())
	}
	if s.eval(&hclsyntax.ScopeTraversalExpr{Traversal: ref}, nil).IsWhollyKnown() {
		return nil
	}
	found := &Unknown{Text: root + "." + step(ref, 1), At: ref.SourceRange()}
	switch target, _ := s.module.Follow(Steps(ref)); {
	case root == "local":
		return u.inExpression(s, nil, target.Expr)
	case root == "var" && s.caller != nil:
		return u.inExpression(s.caller, target.Owner, target.Expr)
	case root == "var":
		found.IsVariable = true
	case root == "data", root == "ephemeral":
		found.Text += "." + step(ref, 2)
	case root != "module" && root != "terraform" && root != "path" && s.module.Resource(root, step(ref, 1)) == nil:
		return nil // a dynamic block's iterator, whose for_each has been searched
	}
	return found
}
