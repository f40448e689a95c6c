package rewrite

import (
	"bytes"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

const (
	rootHeader = `# Imports rules that exist already, so that declaring them writes nothing to Azure.
# Delete this file once every workspace has applied it.
`
	moduleHeader = `# The ids that the root module's import blocks read. Delete this file once every
# root module that calls this one has deleted its own ` + ImportFile + `.
`
	adoptedHeader = `# Rules that were made outside Terraform. Keep this file, or move its blocks to
# another: without them, an apply deletes the rules.
`
)

// folder holds the names in use in one module's folder, and the blocks that it gains.
type folder struct {
	module         *tfconfig.Module
	labels, locals map[string]bool
	outputs        map[string]string // each one's value, as text
	additions      map[string]string // by the file's name
}

var ruleReference = regexp.MustCompile(tfconfig.RuleType + `\.([\w-]+)`)

func (w *rewriter) folder(m *tfconfig.Module) *folder {
	if f := w.folders[m.Files[0]]; f != nil {
		return f
	}
	f := &folder{
		module: m, labels: map[string]bool{}, locals: map[string]bool{},
		outputs: map[string]string{}, additions: map[string]string{},
	}
	w.folders[m.Files[0]] = f
	for _, r := range m.Resources {
		if r.Type == tfconfig.RuleType {
			f.labels[r.Name] = true
		}
	}
	// A moved or removed block reserves a label that no resource has.
	for _, file := range m.Files {
		for _, match := range ruleReference.FindAllSubmatch(file.Text, -1) {
			f.labels[string(match[1])] = true
		}
	}
	for name, output := range m.Outputs {
		f.outputs[name] = ""
		if value := output.Expr("value"); value != nil && len(output.Parts) == 1 {
			f.outputs[name] = copyExpr(output.Parts[0].File.Text, value)
		}
	}
	return f
}

func (f *folder) hasOutput(name string) bool {
	_, ok := f.outputs[name]
	return ok
}

func (f *folder) hasRule(label string) bool {
	return f.labels[label] || f.hasOutput(exportPrefix+label)
}

// ruleLabel and localName reserve a free name.
func (f *folder) ruleLabel(want string) string {
	name := unique(want, f.hasRule)
	f.labels[name] = true
	return name
}

func (f *folder) localName(want string) string {
	name := unique(want, func(name string) bool { return f.locals[name] || f.module.Locals[name] != nil })
	f.locals[name] = true
	return name
}

func (f *folder) add(file, block string) { f.additions[file] += "\n" + format(block) }

func (f *folder) addOutput(name, value string) {
	f.outputs[name] = value
	f.add(ImportFile, block("output "+quote(name), "value = "+value))
}

// relay returns the name of an output with this value, and adds one if need be.
func (f *folder) relay(want, value string) string {
	name := unique(want, func(name string) bool { return f.hasOutput(name) && f.outputs[name] != value })
	if !f.hasOutput(name) {
		f.addOutput(name, value)
	}
	return name
}

// subscription returns an expression for the subscription of a provider, which is empty for the default one. It adds
// the data source to the file of adopted rules, unless that has it.
func (f *folder) subscription(provider string) string {
	const kind = "azurerm_client_config"
	isForeign := func(name string) bool {
		existing := f.module.DataSource(kind, name)
		return existing != nil && existing.Parts[0].File != f.file(adoptedFile)
	}
	name := unique(label("nsgtidy", strings.TrimPrefix(provider, defaultProvider)), isForeign)
	header := fmt.Sprintf("data %q %q", kind, name)
	if f.module.DataSource(kind, name) == nil && !strings.Contains(f.additions[adoptedFile], header) {
		f.add(adoptedFile, block(header, assignment("provider", provider)))
	}
	return "data." + kind + "." + name + ".subscription_id"
}

// file returns the module's file of some name, or nil.
func (f *folder) file(name string) *tfconfig.File {
	for _, file := range f.module.Files {
		if filepath.Base(file.Path) == name {
			return file
		}
	}
	return nil
}

// newFile returns a file that holds only what is added to it.
func (f *folder) newFile(name string) File {
	header := rootHeader
	if name == adoptedFile {
		header = adoptedHeader
	} else if f.module.Call != nil {
		header = moduleHeader
	}
	text := withLineEndings(f.module.Files[0].Text, header+f.additions[name])
	return File{Path: filepath.Join(f.module.Dir, name), isNew: true, after: []byte(text)}
}

// files carries out the edits in memory.
func (w *rewriter) files() (Files, error) {
	var files Files
	for _, f := range w.folders {
		for name, blocks := range f.additions {
			if file := f.file(name); file != nil {
				w.edits[file] = append(w.edits[file], edit{len(file.Text), len(file.Text), blocks})
			} else {
				files = append(files, f.newFile(name))
			}
		}
	}
	for file, edits := range w.edits {
		files = append(files, edited(file, edits))
	}
	slices.SortFunc(files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	for _, f := range files {
		if _, diags := hclsyntax.ParseConfig(f.after, f.Path, hcl.InitialPos); diags.HasErrors() {
			return nil, &nsg.Error{
				Message: fmt.Sprintf("the rewrite of %s would not be valid HCL: %s", f.Path, diags[0].Summary),
				Hint:    "nothing was written; leave that file's NSGs out with --target, and please report this bug",
			}
		}
	}
	return files, nil
}

func edited(file *tfconfig.File, edits []edit) File {
	for i, e := range edits {
		edits[i].text = withLineEndings(file.Text, e.text)
	}
	text := []byte(apply(file.Text, 0, len(file.Text), edits))
	// Removing an argument can change how its neighbours align.
	if bytes.Equal(hclwrite.Format(file.Text), file.Text) {
		text = hclwrite.Format(text)
	}
	mark, _ := bytes.CutSuffix(file.Raw, file.Text)
	return File{Path: file.Path, before: file.Raw, after: slices.Concat(mark, text)}
}

// withLineEndings gives text the line endings that most lines of a file have.
func withLineEndings(file []byte, text string) string {
	text = strings.ReplaceAll(text, "\r\n", "\n")
	if 2*bytes.Count(file, []byte("\r\n")) > bytes.Count(file, []byte("\n")) {
		return strings.ReplaceAll(text, "\n", "\r\n")
	}
	return text
}
