// Package tfconfig reads the HCL of a Terraform or OpenTofu configuration as a
// tree of modules. It runs nothing and needs no provider schema, so it knows
// only what the text itself shows.
//
// Start with [Read], [ReadTree] or [ReadPlan]. [Module.Eval] and [Resource.Inline] say what
// holds in every run. [Config.Evaluate] goes further for one run, with its
// workspace and variables, instance by instance. Whatever cannot be evaluated is
// unknown, and never a guess.
package tfconfig

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Config is a root module and all that it calls. It is safe for concurrent use.
type Config struct {
	Root *Module
	// Modules has one element for each path of calls, parents first. A folder
	// that is called twice is there twice, and both share their Files.
	Modules []*Module
	// Missing holds the calls whose HCL was not found.
	Missing []*Call
	// Imports holds the import blocks of every module.
	Imports []*Import
	// Actions holds the action blocks of type azapi_resource_action, as resources that
	// no state has.
	Actions []*Resource
	// Backend is nil if the root module has no such block.
	Backend *Backend
	// Encrypted is set if the root module has OpenTofu's encryption block.
	Encrypted bool
	// Dialect is the one that a folder was read in.
	Dialect Dialect

	resources map[string]*Resource
	// openFolder finds the files that functions read. It is nil for a plan's copy, which lacks them.
	openFolder func(dir string) (folder, error)
	// mu guards what each module's everyRun has cached.
	mu sync.Mutex
	// opened holds, as keys, the paths of the files that functions have read.
	opened sync.Map
}

// Backend is a backend, state_store or cloud block.
type Backend struct {
	// Type is the block's label, or "cloud".
	Type string
	Block
}

// Module is the HCL of one folder, as reached by one path of calls.
type Module struct {
	// Address has no instance keys: "module.a.module.b". The root's is empty.
	Address string
	// Dir is the folder. For a plan it is relative to where the plan was made.
	Dir string
	// Call is nil for the root.
	Call *Call
	// Installed is set for a copy that init has downloaded, and for the modules
	// inside one. An edit there would be lost.
	Installed bool
	// Files are in the order in which they apply: override files come last.
	Files []*File
	// Resources are the managed ones. Data sources are left out.
	Resources []*Resource
	Calls     []*Call
	Locals    map[string]*hcl.Attribute
	Variables map[string]*Block
	Outputs   map[string]*Block

	config   *Config
	calls    map[string]*Call  // by name
	data     map[string]*Block // the data sources, by "type.name"
	everyRun *scope
}

// File is one parsed file.
type File struct {
	// Path is the module's Dir joined with the file's name.
	Path string
	// Raw is the file as saved. Text is Raw as UTF-8 with no byte-order mark,
	// and is what every [hcl.Range] indexes. Line endings are left alone.
	Raw, Text []byte
	Body      hcl.Body
	// Syntax is Body for native syntax, and nil for JSON.
	Syntax   *hclsyntax.Body
	Override bool

	// parseOnce sets Body and Syntax. Configurations share files, so nothing else may change one.
	parseOnce func() error
}

// Block is a top-level block together with the overrides of it.
type Block struct {
	// Parts holds the block itself and then each override. It is never empty.
	Parts []Part
}

// Part is a block as one file has it.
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
func (c *Config) Resources() iter.Seq[*Resource] {
	return func(yield func(*Resource) bool) {
		for _, m := range c.Modules {
			for _, r := range m.Resources {
				if !yield(r) {
					return
				}
			}
		}
	}
}

// Paths returns the files that have been read so far: the HCL, and what
// its functions have opened.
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

// Resource returns the block behind an address, which may have instance keys.
// It returns nil if there is none, or if c is nil.
func (c *Config) Resource(address string) *Resource {
	if c == nil {
		return nil
	}
	return c.resources[StripKeys(address)]
}

// Address returns the resource's address, with no instance keys.
func (r *Resource) Address() string { return JoinAddress(r.Module.Address, r.Type+"."+r.Name) }

// Address returns the called module's address, with no instance keys.
func (c *Call) Address() string { return JoinAddress(c.Parent.Address, "module."+c.Name) }

// Position returns where the block starts.
func (b *Block) Position() (file string, line int) { return b.Parts[0].File.Path, b.Parts[0].Line }

// Attr returns an argument as the overrides leave it, or nil.
func (b *Block) Attr(name string) *hcl.Attribute {
	var last *hcl.Attribute
	for _, p := range b.Parts {
		if a := attribute(p.Body, name); a != nil {
			last = a
		}
	}
	return last
}

// Repeated reports whether the block has count or for_each.
func (b *Block) Repeated() bool { return b.Attr("count") != nil || b.Attr("for_each") != nil }

// attribute and blocks read one thing from a body and leave the rest unjudged,
// since we lack the schema for it.
func attribute(body hcl.Body, name string) *hcl.Attribute {
	if syntax, ok := body.(*hclsyntax.Body); ok { // the general way takes time for each other attribute
		if a := syntax.Attributes[name]; a != nil {
			return a.AsHCLAttribute()
		}
		return nil
	}
	content, _, _ := body.PartialContent(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: name}}})
	return content.Attributes[name]
}

func blocks(body hcl.Body, kind string, labels ...string) hcl.Blocks {
	schema := &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{{Type: kind, LabelNames: labels}}}
	content, _, _ := body.PartialContent(schema)
	return content.Blocks
}

// JoinAddress puts a module's address, which may be empty, before another.
func JoinAddress(module, address string) string {
	if module == "" {
		return address
	}
	return module + "." + address
}

// StripKeys turns the address of an instance into that of its block:
// module.a["x"].t.n[0] becomes module.a.t.n.
func StripKeys(address string) string {
	if !strings.Contains(address, "[") {
		return address
	}
	if block, key, _ := strings.Cut(address, "["); strings.Index(key, "]") == len(key)-1 {
		return block // only the last part has a key
	}
	var out strings.Builder
	inKey := false
	quoted := false
	for i := 0; i < len(address); i++ {
		switch c := address[i]; {
		case quoted && c == '\\':
			i++
		case inKey && c == '"':
			quoted = !quoted
		case quoted:
		case c == '[' || c == ']':
			inKey = c == '['
		case !inKey:
			out.WriteByte(c)
		}
	}
	return out.String()
}
