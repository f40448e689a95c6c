package tfconfig

import (
	"io/fs"
	"path/filepath"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	ctyyaml "github.com/zclconf/go-cty-yaml"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
	"go.yaml.in/yaml/v3"

	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// fileFunctions returns file() and templatefile(). As in Terraform, their paths start from the root module's folder.
func (c *Config) fileFunctions(b *budget) map[string]function.Function {
	read := func(path cty.Value) ([]byte, error) {
		if strings.HasPrefix(path.AsString(), "~") {
			return nil, errNotEvaluated // the apply's home folder is not known
		}
		fullPath := paths.From(c.Root.Dir, filepath.FromSlash(path.AsString()))
		parent, err := c.openFolder(filepath.Dir(fullPath))
		if err != nil {
			return nil, errNotEvaluated
		}
		name := filepath.Base(fullPath)
		info, err := fs.Stat(parent.files, name)
		if err != nil || !info.Mode().IsRegular() { // a pipe or a device might never end
			return nil, errNotEvaluated
		}
		if info.Size() > maxFileSize {
			return nil, errTooLarge
		}
		c.opened.Store(fullPath, nil)
		text, err := fs.ReadFile(parent.files, name)
		if err != nil || !utf8.Valid(text) {
			return nil, errNotEvaluated
		}
		return text, nil
	}
	return map[string]function.Function{
		"file": newFunc(func(args []cty.Value) (cty.Value, error) {
			text, err := read(args[0])
			return cty.StringVal(string(text)), err
		}, cty.String),
		"templatefile": newFunc(func(args []cty.Value) (cty.Value, error) {
			text, err := read(args[0])
			if err != nil {
				return cty.NilVal, err
			}
			return render(text, args[0].AsString(), args[1], b)
		}, cty.String, cty.DynamicPseudoType),
	}
}

// render evaluates a template for templatefile(). The template cannot itself call file() or templatefile().
func render(text []byte, name string, variables cty.Value, b *budget) (cty.Value, error) {
	if err := checkNative(text, hclsyntax.LexTemplate); err != nil {
		return cty.NilVal, err
	}
	template, diags := hclsyntax.ParseTemplate(text, name, hcl.InitialPos)
	if diags.HasErrors() || !b.spend(len(text)*parsedByteCost, template.Range()) {
		return cty.NilVal, errNotEvaluated
	}
	ctx := &hcl.EvalContext{Variables: variables.AsValueMap(), Functions: functions}
	return meter{budget: b}.evaluate(template, ctx), nil
}

var jsonDecodeFunc = newFunc(func(args []cty.Value) (cty.Value, error) {
	if err := checkJSON([]byte(args[0].AsString()), maxDataNesting); err != nil {
		return cty.NilVal, err
	}
	return stdlib.JSONDecode(args[0])
}, cty.String)

// yamlDecodeFunc uses Terraform's decoder, which has no limits. So the text is first measured with package yaml,
// which rejects deep nesting and does not expand aliases.
var yamlDecodeFunc = newFunc(func(args []cty.Value) (cty.Value, error) {
	text := []byte(args[0].AsString())
	var document yaml.Node
	if yaml.Unmarshal(text, &document) != nil {
		return cty.NilVal, errNotEvaluated
	}
	if expandedSize(&document, map[*yaml.Node]int{}) > maxValueSize {
		return cty.NilVal, errOverLimit
	}
	return ctyyaml.Standard.Unmarshal(text, cty.DynamicPseudoType)
}, cty.String)

// expandedSize counts the YAML nodes as if every alias were expanded. It stops counting at maxValueSize+1.
func expandedSize(node *yaml.Node, sizes map[*yaml.Node]int) int {
	if node.Alias != nil {
		node = node.Alias
	}
	if size, ok := sizes[node]; ok {
		return size
	}
	sizes[node] = maxValueSize + 1 // so an alias inside its own anchor counts as too large
	size := 1
	for _, child := range node.Content {
		size = min(size+expandedSize(child, sizes), maxValueSize+1)
	}
	sizes[node] = size
	return size
}
