package tfconfig

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/textfile"
)

// configFiles lists the files that the program would load, with overrides last.
func configFiles(f folder, dialect Dialect) ([]string, error) {
	entries, err := fs.ReadDir(f.files, ".")
	if err != nil {
		return nil, &nsg.Error{Message: fmt.Sprintf("cannot list %s: %v", f.dir, cause(err)), Err: err}
	}
	isFile := map[string]bool{}
	for _, e := range entries {
		isFile[e.Name()] = !e.IsDir()
	}
	var primary, overrides []string
	for _, e := range entries {
		name := e.Name()
		stem, language, encoding := splitName(name)
		// An editor's backup, "main.tf~" or "#main.tf#", fails on its extension.
		counts := language == ".tf"
		if dialect == OpenTofu {
			counts = language == ".tofu" || counts && !isFile[stem+".tofu"+encoding]
		}
		switch {
		case !counts, e.IsDir(), strings.HasPrefix(name, "."):
		case isOverride(name):
			overrides = append(overrides, name)
		default:
			primary = append(primary, name)
		}
	}
	return append(primary, overrides...), nil
}

// splitName takes "main.tf.json" apart as "main", ".tf" and ".json".
func splitName(name string) (stem, language, encoding string) {
	base := strings.TrimSuffix(name, ".json")
	language = filepath.Ext(base)
	return strings.TrimSuffix(base, language), language, name[len(base):]
}

func isOverride(name string) bool {
	stem, _, _ := splitName(name)
	return stem == "override" || strings.HasSuffix(stem, "_override")
}

// readFile returns a file on which the caller has to call parseOnce.
func readFile(f folder, name string) (*File, error) {
	path := filepath.Join(f.dir, name)
	raw, text, err := readText(f.files, name)
	if err != nil {
		return nil, unreadable(path, cause(err))
	}
	file := &File{Path: path, Raw: raw, Text: text, Override: isOverride(name)}
	file.parseOnce = sync.OnceValue(file.parse)
	shared, err := openFiles.share(file)
	if err != nil {
		return nil, unreadable(path, err)
	}
	return shared, nil
}

func (f *File) parse() error {
	var parsed *hcl.File
	var diags hcl.Diagnostics
	if strings.HasSuffix(f.Path, ".json") {
		if err := checkJSON(f.Text, maxNesting); err != nil {
			return unreadable(f.Path, err)
		}
		parsed, diags = hcljson.Parse(f.Text, f.Path)
	} else {
		if err := checkNative(f.Text, hclsyntax.LexConfig); err != nil {
			return unreadable(f.Path, err)
		}
		parsed, diags = hclsyntax.ParseConfig(f.Text, f.Path, hcl.InitialPos)
	}
	if diags.HasErrors() {
		return diagnose(f.Path, diags)
	}
	f.Body = parsed.Body
	f.Syntax, _ = parsed.Body.(*hclsyntax.Body)
	return nil
}

// unreadable does not wrap err: a dangling link must not pass for a module that
// is absent.
func unreadable(path string, err error) error {
	if e, ok := errors.AsType[*jsonError](err); ok {
		return invalid(path, e.line, "Invalid JSON")
	}
	message := fmt.Sprintf("cannot read %s: %v", path, err)
	if errors.Is(err, errOverLimit) {
		return overLimit(message)
	}
	return &nsg.Error{Message: message}
}

func readText(files fs.FS, name string) (raw, text []byte, err error) {
	raw, err = readBytes(files, name)
	if err != nil {
		return nil, nil, err
	}
	text, err = io.ReadAll(textfile.NewReader(bytes.NewReader(raw)))
	if bytes.Equal(raw, text) {
		text = raw // one copy in memory is enough
	}
	return raw, text, err
}

func readBytes(files fs.FS, name string) ([]byte, error) {
	file, err := files.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	raw, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if len(raw) > maxFileSize {
		return nil, errTooLarge
	}
	return raw, err
}

// cause drops the path from a file system's error, where it is a relative one.
func cause(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	}
	return err
}

// diagnose leaves out the diagnostic's detail, which may quote a secret.
func diagnose(path string, diags hcl.Diagnostics) error {
	line := 1
	if at := diags[0].Subject; at != nil {
		line = at.Start.Line
	}
	return invalid(path, line, diags[0].Summary)
}

func invalid(path string, line int, problem string) error {
	return &nsg.Error{
		Message: fmt.Sprintf("%s:%d: %s", path, line, problem),
		Hint:    "correct the configuration; `terraform validate` says more",
	}
}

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

// declare fills the module from its files.
func (m *Module) declare() error {
	m.Locals = map[string]*hcl.Attribute{}
	m.Variables = map[string]*Block{}
	m.Outputs = map[string]*Block{}
	m.calls = map[string]*Call{}
	m.data = map[string]*Block{}
	declared := map[string]*Block{}
	for _, f := range m.Files {
		content, _, diags := f.Body.PartialContent(topLevel)
		if diags.HasErrors() {
			return diagnose(f.Path, diags)
		}
		for i, part := range f.parts(content.Blocks) {
			var err error
			switch b := content.Blocks[i]; b.Type {
			case "locals":
				err = m.declareLocals(f, b.Body)
			case "import":
				m.config.Imports = append(m.config.Imports, &Import{Module: m, Block: Block{Parts: []Part{part}}})
			case "action":
				m.declareAction(b, part)
			default:
				err = m.declareNamed(b, part, declared)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// declareNamed adds a block that its labels identify, or overrides the one in declared.
func (m *Module) declareNamed(b *hcl.Block, part Part, declared map[string]*Block) error {
	name := fmt.Sprintf("%s %q", b.Type, strings.Join(b.Labels, "."))
	switch block := declared[name]; {
	case block != nil && !part.File.Override:
		file, line := block.Position()
		return invalid(part.File.Path, part.Line, fmt.Sprintf("%s is already declared at %s:%d", name, file, line))
	case block == nil && part.File.Override:
		return invalid(part.File.Path, part.Line, "there is no "+name+" to override")
	case block == nil:
		declared[name] = m.newBlock(b)
	}
	declared[name].Parts = append(declared[name].Parts, part)
	return nil
}

// declareAction takes the arguments in an action's config block for its own.
func (m *Module) declareAction(b *hcl.Block, part Part) {
	if b.Labels[0] != AzAPIActionType {
		return
	}
	r := &Resource{Module: m, Type: b.Labels[0], Name: b.Labels[1], Block: Block{Parts: []Part{part}}}
	for _, config := range blocks(b.Body, "config") {
		r.Parts = append(r.Parts, Part{File: part.File, Body: config.Body, Line: config.DefRange.Start.Line})
	}
	m.config.Actions = append(m.config.Actions, r)
}

func (m *Module) newBlock(b *hcl.Block) *Block {
	switch b.Type {
	case "resource":
		r := &Resource{Module: m, Type: b.Labels[0], Name: b.Labels[1]}
		m.Resources = append(m.Resources, r)
		return &r.Block
	case "module":
		c := &Call{Parent: m, Name: b.Labels[0]}
		m.Calls = append(m.Calls, c)
		m.calls[c.Name] = c
		return &c.Block
	}
	byName := map[string]map[string]*Block{"data": m.data, "variable": m.Variables, "output": m.Outputs}[b.Type]
	block := &Block{}
	byName[strings.Join(b.Labels, ".")] = block
	return block
}

func (m *Module) declareLocals(f *File, body hcl.Body) error {
	attrs, diags := body.JustAttributes()
	if diags.HasErrors() {
		return diagnose(f.Path, diags)
	}
	for _, name := range slices.Sorted(maps.Keys(attrs)) {
		if m.Locals[name] != nil && !f.Override {
			return invalid(f.Path, attrs[name].Range.Start.Line, fmt.Sprintf("local %q is already declared", name))
		}
		m.Locals[name] = attrs[name]
	}
	return nil
}

// parts pairs top-level blocks with their syntax.
func (f *File) parts(blocks hcl.Blocks) []Part {
	syntax := map[hcl.Body]*hclsyntax.Block{}
	if f.Syntax != nil {
		for _, b := range f.Syntax.Blocks {
			syntax[b.Body] = b
		}
	}
	parts := make([]Part, len(blocks))
	for i, b := range blocks {
		parts[i] = Part{File: f, Body: b.Body, Syntax: syntax[b.Body], Line: b.DefRange.Start.Line}
	}
	return parts
}

// readSettings finds where the state is kept. An override replaces a backend
// or cloud block whole, so the last one wins.
func (c *Config) readSettings() {
	for _, f := range c.Root.Files {
		for _, settings := range blocks(f.Body, "terraform") {
			body := settings.Body
			stores := slices.Concat(
				blocks(body, "backend", "type"), blocks(body, "state_store", "type"), blocks(body, "cloud"))
			for _, b := range stores {
				c.Backend = &Backend{Type: b.Type}
				if len(b.Labels) > 0 {
					c.Backend.Type = b.Labels[0]
				}
				c.Backend.Parts = []Part{{File: f, Body: b.Body, Line: b.DefRange.Start.Line}}
			}
			c.Encrypted = c.Encrypted || len(blocks(body, "encryption")) > 0
		}
	}
}
