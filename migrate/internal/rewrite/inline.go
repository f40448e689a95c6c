package rewrite

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// inlineRules is an NSG's inline rules, whichever form they are written in.
type inlineRules struct {
	rules []*inlineRule
	// removals are the edits that delete the rules from the NSG's file.
	removals []edit
}

// inlineRule is the source text of one rule, or of a loop that produces a rule for each element of a collection.
type inlineRule struct {
	text     []byte // the file that holds the fields
	at       position
	comments string // the comments around the rule
	fields   []field
	tail     string // the comments and line breaks after the last field
	loop     *loop
	// copyOf is the standalone resource that declares the same rule, or nil.
	copyOf *tfconfig.Resource
}

type field struct {
	lead string // the comments and line breaks after the previous field
	name string
	expr hcl.Expression
	// unused is set if the field is empty, in every iteration if the rule is a loop.
	unused bool
}

// loop is a dynamic block or a for expression.
type loop struct {
	tfconfig.Loop
	text      []byte // the file that holds Collection and Filter
	nullGuard nullGuard
}

func (s *lexedFile) loop(l tfconfig.Loop) *loop { return &loop{Loop: l, text: s.text} }

// field returns a field's expression, or nil.
func (r *inlineRule) field(name string) hcl.Expression {
	if i := slices.IndexFunc(r.fields, func(f field) bool { return f.name == name }); i >= 0 {
		return r.fields[i].expr
	}
	return nil
}

func (r *inlineRule) expressions() []hcl.Expression {
	return lists.Map(r.fields, func(f field) hcl.Expression { return f.expr })
}

// origin returns the provenance of the named fields, and of the loop's keys and filter, in one call of the module.
func (r *inlineRule) origin(use *tfconfig.Resource, fields ...string) tfconfig.Provenance {
	exprs := lists.Map(fields, r.field)
	if r.loop == nil {
		return use.Trace(nil, exprs...)
	}
	origin := use.Trace(&r.loop.Loop, exprs...)
	if r.loop.nullGuard != neverNull && origin.Sensitive == "" { // the guard spreads sensitivity from any element
		origin.Sensitive = use.Trace(nil, r.loop.Collection).Sensitive
	}
	return origin
}

// collectionAt returns where the outermost calling module defines the loop's collection, or else the rule's position.
func (r *inlineRule) collectionAt(m *tfconfig.Module) position {
	if r.loop != nil {
		if all := m.Definitions(r.loop.Collection); len(all) > 0 && all[0].Module != m {
			return startOf(all[0].Expr.Range())
		}
	}
	return r.at
}

func (s *lexedFile) readInline(g *nsgResource) (in inlineRules, refused *refusal) {
	part := g.Parts[0]
	for _, b := range part.Syntax.Body.Blocks {
		isDynamic := b.Type == "dynamic" && slices.Equal(b.Labels, []string{tfconfig.RulesArgument})
		if b.Type != tfconfig.RulesArgument && !isDynamic {
			continue
		}
		start, end := s.lines(b.Range())
		r, refused := s.readBlock(b, start, end)
		if refused != nil {
			return inlineRules{}, refused
		}
		in.rules = append(in.rules, r)
		in.removals = append(in.removals, edit{start: start, end: end})
	}
	if a := part.Syntax.Body.Attributes[tfconfig.RulesArgument]; a != nil {
		if len(in.rules) > 0 {
			return inlineRules{}, invalid("it has security_rule as an argument and as a block").at(startOf(a.SrcRange))
		}
		start, end := s.lines(a.SrcRange)
		in.rules = s.readAttribute(g, a.Expr, start, end)
		in.removals = []edit{{start: start, end: end}}
		if len(in.rules) == 0 { // keep the comments, since no new resource takes them
			for line := range strings.Lines(s.comments(start, end)) {
				in.removals[0].text += "  " + line
			}
		}
	}
	for _, r := range in.rules {
		r.markUnused(g.Resource)
	}
	in.removals = closeGaps(s.text, part.Syntax, in.removals)
	return in, nil
}

// readBlock reads a static or dynamic security_rule block. start and end are the byte offsets of its whole lines.
func (s *lexedFile) readBlock(b *hclsyntax.Block, start, end int) (*inlineRule, *refusal) {
	r := &inlineRule{text: s.text, at: startOf(b.TypeRange)}
	content := b
	if b.Type == "dynamic" {
		forEach := b.Body.Attributes["for_each"]
		iterator := tfconfig.RulesArgument
		if a := b.Body.Attributes["iterator"]; a != nil {
			iterator = hcl.ExprAsKeyword(a.Expr)
		}
		if forEach == nil || iterator == "" || len(b.Body.Blocks) != 1 || b.Body.Blocks[0].Type != "content" {
			return nil, invalid("its dynamic block is not valid").at(r.at)
		}
		content = b.Body.Blocks[0]
		r.loop = s.loop(tfconfig.Loop{Collection: forEach.Expr, Key: iterator + ".key", Value: iterator + ".value"})
	}
	if len(content.Body.Blocks) > 0 {
		return nil, invalid("a rule has a nested block").at(startOf(content.Body.Blocks[0].TypeRange))
	}
	for name, a := range content.Body.Attributes {
		r.fields = append(r.fields, field{name: name, expr: a.Expr})
	}
	s.attachLayout(r, hcl.RangeBetween(content.OpenBraceRange, content.CloseBraceRange), start, end)
	return r, nil
}

// attachLayout sorts a rule's fields, and attaches each comment between start and end to a field or to the rule.
func (s *lexedFile) attachLayout(r *inlineRule, braces hcl.Range, start, end int) {
	slices.SortFunc(r.fields, func(a, b field) int { return a.expr.Range().Start.Byte - b.expr.Range().Start.Byte })
	at := braces.Start.Byte
	for i := range r.fields {
		f := &r.fields[i]
		f.lead = s.layout(at, f.expr.Range().Start.Byte)
		at = f.expr.Range().End.Byte
	}
	r.tail = s.layout(at, braces.End.Byte)

	copied := []hcl.Range{braces}
	if r.loop != nil {
		copied = append(copied, r.loop.Collection.Range())
		if r.loop.Filter != nil {
			copied = append(copied, r.loop.Filter.Range())
		}
	}
	slices.SortFunc(copied, func(a, b hcl.Range) int { return a.Start.Byte - b.Start.Byte })
	for _, c := range copied {
		r.comments += s.comments(start, c.Start.Byte)
		start = c.End.Byte
	}
	r.comments += s.comments(start, end)
}

// readAttribute reads the value of "security_rule = …".
func (s *lexedFile) readAttribute(g *nsgResource, value hcl.Expression, start, end int) []*inlineRule {
	switch e := tfconfig.Unwrap(value).(type) {
	case *hclsyntax.TupleConsExpr:
		var rules []*inlineRule
		for i, element := range e.Exprs {
			r := s.readObject(element)
			if r == nil {
				return []*inlineRule{s.readComputedList(g, value, start, end)}
			}
			stop := element.Range().End.Byte
			if i == len(e.Exprs)-1 {
				stop = end
			}
			s.attachLayout(r, element.Range(), start, stop)
			rules = append(rules, r)
			start = stop
		}
		return rules
	case *hclsyntax.ForExpr:
		if r := s.readObject(e.ValExpr); r != nil && e.KeyExpr == nil {
			r.loop = s.loop(tfconfig.Loop{Collection: e.CollExpr, Filter: e.CondExpr, Key: e.KeyVar, Value: e.ValVar})
			s.attachLayout(r, e.ValExpr.Range(), start, end)
			return []*inlineRule{r}
		}
	}
	return []*inlineRule{s.readComputedList(g, value, start, end)}
}

// readObject reads a rule from an object literal. It returns nil unless the keys are distinct, constant field names.
func (s *lexedFile) readObject(e hcl.Expression) *inlineRule {
	object, ok := e.(*hclsyntax.ObjectConsExpr)
	if !ok {
		return nil
	}
	r := &inlineRule{text: s.text, at: startOf(object.SrcRange)}
	for _, item := range object.Items {
		name, ok := tfconfig.Constant(item.KeyExpr)
		if !ok || !slices.Contains(fieldNames, name) || r.field(name) != nil {
			return nil
		}
		r.fields = append(r.fields, field{name: name, expr: item.ValueExpr})
	}
	return r
}

// readComputedList reads a computed list of rules as [for rule in LIST : { name = rule.name, ... }]. That is
// safe because "security_rule = …" requires every element to have every field.
func (s *lexedFile) readComputedList(g *nsgResource, list hcl.Expression, start, end int) *inlineRule {
	const element = "rule"
	lines := lists.Map(fieldNames, func(name string) string { return name + " = " + element + "." + name })
	text := "{\n" + strings.Join(lines, "\n") + "\n}"
	object := parse(text)
	fields := lex([]byte(text))
	r := fields.readObject(object)
	fields.attachLayout(r, object.Range(), 0, len(text))

	at := list.Range()
	r.at = startOf(at)
	r.comments = s.comments(start, at.Start.Byte) + s.comments(at.End.Byte, end)
	r.loop = s.loop(tfconfig.Loop{Collection: list, Value: element})
	r.loop.nullGuard = g.nullGuardFor(list)
	return r
}
