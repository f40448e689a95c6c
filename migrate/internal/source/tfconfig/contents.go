package tfconfig

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

var topLevel = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
	{Type: "resource", LabelNames: []string{"type", "name"}},
	{Type: "data", LabelNames: []string{"type", "name"}},
	{Type: "module", LabelNames: []string{"name"}},
	{Type: "variable", LabelNames: []string{"name"}},
	{Type: "output", LabelNames: []string{"name"}},
	{Type: "locals"},
	{Type: "import"},
	{Type: "action", LabelNames: []string{"type", "name"}},
}}

func readContents(ctx context.Context, at moduleFolder, dialect Dialect) (*Contents, error) {
	names, err := configFiles(at, dialect)
	if err != nil {
		return nil, err
	}
	// byType holds the blocks that must have unique labels, by block type and then by their joined labels.
	byType := map[string]map[string]*Block{"resource": {}, "data": {}, "module": {}, "variable": {}, "output": {}}
	c := &Contents{
		Locals: map[string]*hcl.Attribute{}, Variables: byType["variable"], Outputs: byType["output"],
		data: byType["data"],
	}
	for _, name := range names {
		file, err := readFile(at, name)
		if err != nil {
			return nil, err
		}
		c.Files = append(c.Files, file)
	}
	// Parsing is slow, so it waits until the whole folder is known to be within the limits.
	for _, file := range c.Files {
		if err := context.Cause(ctx); err != nil {
			return nil, err
		}
		if err := file.parseOnce(); err != nil {
			return nil, err
		}
		content, _, diags := file.Body.PartialContent(topLevel)
		if err := diagnose(file.Path, diags); err != nil {
			return nil, err
		}
		for _, b := range content.Blocks {
			if err := c.declare(file, b, byType[b.Type]); err != nil {
				return nil, err
			}
		}
	}
	return c, nil
}

// declare adds a top-level block. named holds the earlier blocks of its type, or is nil if labels need not be unique.
func (c *Contents) declare(file *File, b *hcl.Block, named map[string]*Block) error {
	part := file.part(b)
	block := &Block{Parts: []Part{part}}
	name := strings.Join(b.Labels, ".")
	switch earlier := named[name]; {
	case b.Type == "locals":
		return c.declareLocals(file, b.Body)
	case b.Type == "action" && b.Labels[0] != AzAPIActionType:
		return nil
	case b.Type == "action": // the arguments in its config block count as its own
		for _, config := range blocks(b.Body, "config") {
			block.Parts = append(block.Parts, file.part(config))
		}
	case named == nil:
	case earlier != nil && isOverride(file.Path):
		earlier.Parts = append(earlier.Parts, part)
		return nil
	case earlier != nil:
		path, line := earlier.Position()
		problem := fmt.Sprintf("%s %q is already declared at %s:%d", b.Type, name, path, line)
		return invalid(file.Path, part.Line, problem)
	case isOverride(file.Path):
		return invalid(file.Path, part.Line, fmt.Sprintf("there is no %s %q to override", b.Type, name))
	default:
		named[name] = block
	}
	if b.Type != "data" && b.Type != "variable" && b.Type != "output" {
		c.declarations = append(c.declarations, declaredBlock{kind: b.Type, labels: b.Labels, block: block})
	}
	return nil
}

func (c *Contents) declareLocals(file *File, body hcl.Body) error {
	attrs, diags := body.JustAttributes()
	for _, name := range slices.Sorted(maps.Keys(attrs)) {
		if c.Locals[name] != nil && !isOverride(file.Path) {
			return invalid(file.Path, attrs[name].Range.Start.Line, fmt.Sprintf("local %q is already declared", name))
		}
		c.Locals[name] = attrs[name]
	}
	return diagnose(file.Path, diags)
}

// part returns b as a [Part]. Its Syntax is set only if b is a top-level block of a file in native syntax.
func (f *File) part(b *hcl.Block) Part {
	part := Part{File: f, Body: b.Body, Line: b.DefRange.Start.Line}
	if f.Syntax == nil {
		return part
	}
	byStart := func(other *hclsyntax.Block, start int) int { return other.TypeRange.Start.Byte - start }
	if i, found := slices.BinarySearchFunc(f.Syntax.Blocks, b.TypeRange.Start.Byte, byStart); found {
		part.Syntax = f.Syntax.Blocks[i]
	}
	return part
}
