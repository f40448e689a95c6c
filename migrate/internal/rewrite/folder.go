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
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// rootHeaders and moduleHeaders hold the header comments of generated files, in a root module and in a called module.
var (
	rootHeaders = map[string]string{
		ImportFile: `# Imports what exists already, so that declaring it writes nothing to Azure.
# Delete this file once every workspace has applied it.
`,
		adoptedFile: `# Rules that were made outside Terraform. Keep this file, or move its blocks to
# another: without them, an apply deletes the rules.
`,
	}
	moduleHeaders = map[string]string{
		ImportFile: `# The ids that the root module's import blocks read. Delete this file once every
# root module that calls this one has deleted its own ` + ImportFile + `.
`,
		adoptedFile: `# The ids of NSGs that a root module declares rules for, in its own
# ` + adoptedFile + `. Keep this file, or move its blocks to another.
`,
	}
)

// editor gathers the changes to a configuration's files.
type editor struct {
	folders map[*tfconfig.Contents]*editedFolder
	sources map[*tfconfig.File]*lexedFile
	edits   map[*tfconfig.File][]edit
}

func newEditor() editor {
	return editor{map[*tfconfig.Contents]*editedFolder{}, map[*tfconfig.File]*lexedFile{}, map[*tfconfig.File][]edit{}}
}

func (w editor) edit(file *tfconfig.File, edits ...edit) {
	w.edits[file] = append(w.edits[file], edits...)
}

func (w editor) source(file *tfconfig.File) *lexedFile {
	if w.sources[file] == nil {
		w.sources[file] = lex(file.Text)
	}
	return w.sources[file]
}

// editedFolder holds the names in use in one module's folder, and the blocks to add to its files.
type editedFolder struct {
	module *tfconfig.Module
	// taken holds the resource addresses that appear in the files, and the addresses of the new blocks and locals.
	taken     map[string]bool
	imported  map[string]bool   // the "to" of each import block, old or new, that is not written in JSON
	outputs   map[string]string // the text of each output's value
	additions map[string][]byte // by the file's name
}

var resourceReference = regexp.MustCompile(`azurerm_\w+\.[\w-]+`)

func (w editor) folder(m *tfconfig.Module) *editedFolder {
	if f := w.folders[m.Contents]; f != nil {
		return f
	}
	f := &editedFolder{
		module: m, taken: map[string]bool{}, imported: map[string]bool{},
		outputs: map[string]string{}, additions: map[string][]byte{},
	}
	w.folders[m.Contents] = f
	// Search the text, because a moved or removed block can reserve an address that no resource has.
	for _, file := range m.Files {
		for _, address := range resourceReference.FindAll(file.Text, -1) {
			f.taken[string(address)] = true
		}
	}
	for _, b := range m.Blocks("import", "") {
		f.imported[textOf(m, b.Expr("to"))] = true
	}
	for name, output := range m.Outputs {
		f.outputs[name] = textOf(m, output.Expr("value"))
	}
	return f
}

func (f *editedFolder) hasOutput(name string) bool {
	_, ok := f.outputs[name]
	return ok
}

func (f *editedFolder) hasLabel(resourceType, label string) bool {
	return f.taken[resourceType+"."+label] || f.module.Resource(resourceType, label) != nil ||
		f.hasOutput(exportPrefix+label)
}

// resourceLabel reserves a free label for a new resource.
func (f *editedFolder) resourceLabel(resourceType, want string) string {
	name := unique(want, func(label string) bool { return f.hasLabel(resourceType, label) })
	f.taken[resourceType+"."+name] = true
	return name
}

// nsgFileName returns an unused file name for an NSG. The name has no underscore, so it never ends in _override.tf.
func (f *editedFolder) nsgFileName(label string) string {
	stem := strings.ReplaceAll(label, "_", "-")
	if !strings.Contains(stem, "nsg") {
		stem = "nsg-" + stem
	}
	return unique(stem, func(stem string) bool {
		path := filepath.Join(f.module.Dir, stem)
		return f.additions[stem+".tf"] != nil || paths.Exists(path+".tf") || paths.Exists(path+".tofu")
	}) + ".tf"
}

func (f *editedFolder) localName(want string) string {
	name := unique(want, func(name string) bool { return f.taken["local."+name] || f.module.Locals[name] != nil })
	f.taken["local."+name] = true
	return name
}

func (f *editedFolder) add(file, block string) {
	f.additions[file] = append(f.additions[file], "\n"+format(block)...)
}

// output returns the name of an output with this value, and adds the output to a file if need be.
func (f *editedFolder) output(file, want, value string) string {
	name := unique(want, func(name string) bool { return f.hasOutput(name) && f.outputs[name] != value })
	if !f.hasOutput(name) {
		f.outputs[name] = value
		f.add(file, block("output "+quote(name), "value = "+value))
	}
	return name
}

// subscription returns an expression for a provider's subscription id. provider is "" for the default provider.
// It adds the azurerm_client_config data source to [adoptedFile], unless that file already has it.
func (f *editedFolder) subscription(provider string) string {
	const kind = "azurerm_client_config"
	isForeign := func(name string) bool {
		existing := f.module.DataSource(kind, name)
		return existing != nil && existing.Parts[0].File != f.file(adoptedFile)
	}
	name := unique(label("nsgtidy", strings.TrimPrefix(provider, defaultProvider)), isForeign)
	address := "data." + kind + "." + name
	if f.module.DataSource(kind, name) == nil && !f.taken[address] {
		f.taken[address] = true
		f.add(adoptedFile, block(fmt.Sprintf("data %q %q", kind, name), assignment("provider", provider)))
	}
	return address + ".subscription_id"
}

// file returns the module's file with the given name, or nil.
func (f *editedFolder) file(name string) *tfconfig.File {
	for _, file := range f.module.Files {
		if filepath.Base(file.Path) == name {
			return file
		}
	}
	return nil
}

// newFile returns a new file with its header comment and the blocks that were added under its name.
func (f *editedFolder) newFile(name string) EditedFile {
	header := rootHeaders[name]
	if f.module.Call != nil {
		header = moduleHeaders[name]
	}
	text := strings.TrimPrefix(header+string(f.additions[name]), "\n")
	if len(f.module.Files) > 0 {
		text = withLineEndings(f.module.Files[0].Text, text)
	}
	return EditedFile{Path: filepath.Join(f.module.Dir, name), isNew: true, after: []byte(text)}
}

// editedFiles applies the edits and additions in memory, and returns the changed and new files.
func (w editor) editedFiles() (Files, error) {
	var files Files
	for _, f := range w.folders {
		for name, blocks := range f.additions {
			if file := f.file(name); file != nil {
				w.edit(file, edit{len(file.Text), len(file.Text), string(blocks)})
			} else {
				files = append(files, f.newFile(name))
			}
		}
	}
	for file, edits := range w.edits {
		files = append(files, edited(file, edits))
	}
	slices.SortFunc(files, func(a, b EditedFile) int { return strings.Compare(a.Path, b.Path) })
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

func edited(file *tfconfig.File, edits []edit) EditedFile {
	for i, e := range edits {
		edits[i].text = withLineEndings(file.Text, e.text)
	}
	text := []byte(applyEdits(file.Text, 0, len(file.Text), edits))
	// Removing an argument can change how its neighbours align.
	if bytes.Equal(hclwrite.Format(file.Text), file.Text) {
		text = hclwrite.Format(text)
	}
	byteOrderMark, _ := bytes.CutSuffix(file.Raw, file.Text)
	return EditedFile{Path: file.Path, before: file.Raw, after: slices.Concat(byteOrderMark, text)}
}

// withLineEndings gives text the line endings that most lines of a file have.
func withLineEndings(file []byte, text string) string {
	text = strings.ReplaceAll(text, "\r\n", "\n")
	if 2*bytes.Count(file, []byte("\r\n")) > bytes.Count(file, []byte("\n")) {
		return strings.ReplaceAll(text, "\n", "\r\n")
	}
	return text
}
