// Package tfconfig reads the HCL of a Terraform or OpenTofu configuration as a tree of modules. It runs nothing
// and needs no provider schema, so it knows only what is written in the files.
//
// Start with [Read], [ReadTree] or [ReadPlan]. [Module.Eval] and [Resource.Inline] return what is true in every
// run (a plan or an apply, with any workspace and variables). [Config.Evaluate] evaluates one run, instance by
// instance. A value that cannot be evaluated is unknown, never guessed. [Definition.Resolve] looks up a
// reference.
package tfconfig

import (
	"bytes"
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Config is a root module and all the modules that it calls. It is safe for concurrent use.
type Config struct {
	Root *Module
	// Modules lists callers before the modules that they call. A folder that is called twice is listed twice.
	Modules []*Module
	// Missing holds the module calls whose HCL was not found.
	Missing []*Call
	// Imports holds the import blocks of every module.
	Imports []*Import
	// Actions holds the action blocks of type azapi_resource_action. Unlike resources, they are never in a state.
	Actions []*Resource
	// Backend is nil if the root module has no backend, state_store or cloud block.
	Backend *Backend
	// Encrypted is set if the root module has OpenTofu's encryption block.
	Encrypted bool
	Dialect   Dialect

	resourceList []*Resource
	resources    map[string]*Resource // by address
	// openFolder opens a folder for file() and templatefile(). It is nil for a binary plan, which lacks such files.
	openFolder folderOpener
	// mu guards the caches in each module's everyRun scope.
	mu sync.Mutex
	// opened is the set of paths that file() and templatefile() have read.
	opened sync.Map
}

// Backend is a backend, state_store or cloud block.
type Backend struct {
	// Type is the block's label, or "cloud".
	Type string
	Block
}

// Module is the root module or one called module. A folder that is called twice yields two Modules.
type Module struct {
	// Address has no instance keys: "module.a.module.b". The root's is empty.
	Address string
	// Dir is the module's folder. For a binary plan, it is relative to where the plan was made.
	Dir string
	// Call is the module block that calls this module. It is nil for the root module.
	Call *Call
	// Installed is set for a module that `terraform init` downloaded, and for modules inside it. Edits there are lost.
	Installed bool
	// Resources leaves out the data sources.
	Resources []*Resource
	Calls     []*Call
	*Contents

	config *Config
	calls  map[string]*Call // by name
	// everyRun is the scope that [Module.Eval] uses. It knows only the values that are the same in every run.
	everyRun *moduleScope
}

// Contents holds the declarations in a folder's files. All Modules of that folder share one Contents.
type Contents struct {
	// Files are in the order in which they apply: override files come last.
	Files              []*File
	Locals             map[string]*hcl.Attribute
	Variables, Outputs map[string]*Block

	data map[string]*Block // the data sources, by "type.name"
	// declarations holds the resource, module, import and action blocks, in order.
	declarations []declaredBlock
}

type declaredBlock struct {
	kind   string
	labels []string
	block  *Block
}

// File is one parsed file.
type File struct {
	// Path is the module's Dir joined with the file's name.
	Path string
	// Raw is the file as saved. Text is Raw as UTF-8 with no byte-order mark, and with the same line endings. The
	// offsets of every [hcl.Range] refer to Text.
	Raw, Text []byte
	Body      hcl.Body
	// Syntax is Body for native syntax, and nil for JSON.
	Syntax *hclsyntax.Body

	// parseOnce sets Body and Syntax. Configurations share files, so nothing else may change a File.
	parseOnce func() error
}

// Block is a top-level block, together with the blocks in override files that modify it.
type Block struct {
	// Parts holds the block itself and then each override. It is never empty.
	Parts []Part
}

// Part is a block, or one override of it, as written in one file.
type Part struct {
	File *File
	Body hcl.Body
	// Syntax is nil in a JSON file.
	Syntax *hclsyntax.Block
	Line   int
}

// Resource is a resource block.
type Resource struct {
	Module     *Module
	Type, Name string
	Block

	// The searches behind these are slow, and the same for every instance.
	groups           func() []*Resource
	mayUseOtherGroup func() bool
}

func newResource(m *Module, resourceType, name string, block Block) *Resource {
	r := &Resource{Module: m, Type: resourceType, Name: name, Block: block}
	r.groups = sync.OnceValue(func() []*Resource { return m.groupsBehind(&r.Block, GroupArguments...) })
	r.mayUseOtherGroup = sync.OnceValue(r.choosesOtherGroup)
	return r
}

// Call is a module block.
type Call struct {
	Parent *Module
	Name   string
	// Source is empty if it is not a constant.
	Source string
	// Module is nil if the HCL was not found.
	Module *Module
	Block
}

// Resources yields the managed resources of every module.
func (c *Config) Resources() iter.Seq[*Resource] { return slices.Values(c.resourceList) }

// Paths returns the files read so far: the HCL files, and the files that file() and templatefile() have opened.
func (c *Config) Paths() []string {
	if c.openFolder == nil {
		return nil
	}
	paths := map[string]bool{}
	for _, m := range c.Modules {
		for _, f := range m.Files {
			paths[f.Path] = true
		}
	}
	for path := range c.opened.Range {
		paths[path.(string)] = true
	}
	return slices.Sorted(maps.Keys(paths))
}

// MentionsWorkspace reports whether the HCL may give other values in another workspace.
func (c *Config) MentionsWorkspace() bool {
	mentions := func(f *File) bool { return bytes.Contains(f.Text, []byte(".workspace")) }
	return slices.ContainsFunc(c.Modules, func(m *Module) bool { return slices.ContainsFunc(m.Files, mentions) })
}

// Resource returns the block at an address, or nil. The address may have instance keys, and c may be nil.
func (c *Config) Resource(address string) *Resource {
	if c == nil {
		return nil
	}
	return c.resources[StripKeys(address)]
}

// Resource returns a managed resource of the module, or nil.
func (m *Module) Resource(resourceType, name string) *Resource {
	return m.config.resources[JoinAddress(m.Address, resourceType+"."+name)]
}

// DataSource returns the block of a data source of the module, or nil.
func (m *Module) DataSource(dataType, name string) *Block { return m.data[dataType+"."+name] }

// Blocks returns the module's top-level blocks with a type and a label, such as "provider" and "azurerm". The label
// is "" for a type without labels. An override is returned as a block of its own.
func (m *Module) Blocks(kind, label string) []*Block {
	var all []*Block
	for _, f := range m.Files {
		for _, b := range blocks(f.Body, kind, strings.Fields(label)...) {
			if label == "" || b.Labels[0] == label {
				all = append(all, &Block{Parts: []Part{f.part(b)}})
			}
		}
	}
	return all
}

// Address returns the resource's address, with no instance keys.
func (r *Resource) Address() string { return JoinAddress(r.Module.Address, r.Type+"."+r.Name) }

// Address returns the called module's address, with no instance keys.
func (c *Call) Address() string { return JoinAddress(c.Parent.Address, "module."+c.Name) }

// Position returns where the block starts.
func (b *Block) Position() (file string, line int) { return b.Parts[0].File.Path, b.Parts[0].Line }

// Attr returns the named argument after overrides are applied, or nil.
func (b *Block) Attr(name string) *hcl.Attribute {
	var last *hcl.Attribute
	for _, p := range b.Parts {
		if a := attribute(p.Body, name); a != nil {
			last = a
		}
	}
	return last
}

// Expr returns the expression of an argument, or nil. The block may be nil.
func (b *Block) Expr(name string) hcl.Expression {
	if b == nil {
		return nil
	}
	return expression(b.Attr(name))
}

// Repetition returns the expression of the block's count or for_each, or nil.
func (b *Block) Repetition() hcl.Expression { return cmp.Or(b.Expr("count"), b.Expr("for_each")) }

// Repeated reports whether the block has count or for_each.
func (b *Block) Repeated() bool { return b.Repetition() != nil }

func expression(a *hcl.Attribute) hcl.Expression {
	if a == nil {
		return nil
	}
	return a.Expr
}

// attribute returns the named argument of a body, or nil. It needs no schema.
func attribute(body hcl.Body, name string) *hcl.Attribute {
	if syntax, ok := body.(*hclsyntax.Body); ok { // faster than PartialContent, which visits every argument
		if a := syntax.Attributes[name]; a != nil {
			return a.AsHCLAttribute()
		}
		return nil
	}
	content, _, _ := body.PartialContent(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: name}}})
	return content.Attributes[name]
}

// blocks returns the blocks of one type in a body. It needs no schema.
func blocks(body hcl.Body, kind string, labelNames ...string) hcl.Blocks {
	isOfKind := func(b *hclsyntax.Block) bool { return b.Type == kind }
	if syntax, ok := body.(*hclsyntax.Body); ok && !slices.ContainsFunc(syntax.Blocks, isOfKind) {
		return nil
	}
	schema := &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: kind, LabelNames: labelNames}}}
	content, _, _ := body.PartialContent(schema)
	return content.Blocks
}
