package tfconfig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// Dialect selects whether files are loaded as OpenTofu or as Terraform loads them.
type Dialect int

const (
	// OpenTofu reads .tofu files too. A file x.tofu replaces x.tf.
	OpenTofu Dialect = iota
	// Terraform ignores .tofu files.
	Terraform
)

// Read reads the configuration whose root module is in dir. If dir has no configuration files, the root module
// has no Files. Once ctx is done, [Module.Eval] returns only unknown values.
func Read(ctx context.Context, dir string, dialect Dialect) (*Config, error) {
	data := DataDir(dir)
	installed, err := readManifest(os.DirFS(data), "modules/modules.json")
	if err != nil {
		return nil, &nsg.Error{
			Message: filepath.Join(data, "modules", "modules.json") + " cannot be read",
			Hint:    "run `terraform init` to write it again",
			Err:     err,
		}
	}
	return readFolders(ctx, diskFolder, dir, installed, dialect)
}

// ReadTree is [Read] for files that are not on disk, such as those of a Git commit. The
// root module is in dir, a path within tree. Only local modules inside tree are found.
func ReadTree(ctx context.Context, tree fs.FS, dir string, dialect Dialect) (*Config, error) {
	openFolder := func(dir string) (moduleFolder, error) {
		dir = filepath.Clean(dir)
		files, err := fs.Sub(tree, filepath.ToSlash(dir))
		if err != nil { // the path leads out of the tree
			return moduleFolder{}, fs.ErrNotExist
		}
		return moduleFolder{files: files, dir: dir, identity: dir}, nil
	}
	return readFolders(ctx, openFolder, dir, nil, dialect)
}

// readFolders reads the root module in dir. installed maps each downloaded module's [Call.key] to its folder.
func readFolders(
	ctx context.Context, open folderOpener, dir string, installed map[string]string, dialect Dialect,
) (*Config, error) {
	opened := map[string]moduleFolder{} // thousands of calls may have one source
	return load(ctx, &Config{Dialect: dialect, openFolder: open}, func(c *Call) (at moduleFolder, err error) {
		path := dir
		switch {
		case c == nil:
		case localSource.MatchString(c.Source):
			path = filepath.Join(c.Parent.Dir, filepath.FromSlash(strings.ReplaceAll(c.Source, `\`, "/")))
		case installed[c.key()] != "":
			path = paths.From(dir, filepath.FromSlash(installed[c.key()]))
		default:
			return moduleFolder{}, fs.ErrNotExist
		}
		if at, ok := opened[path]; ok {
			return at, nil
		}
		at, err = open(path)
		if err == nil {
			opened[path] = at
		}
		return at, err
	})
}

// ReadPlan reads the configuration in a binary plan, which the caller has opened as a zip archive.
func ReadPlan(ctx context.Context, archive fs.FS, dialect Dialect) (*Config, error) {
	dirs, err := readManifest(archive, "tfconfig/modules.json")
	if err != nil || dirs == nil {
		return nil, &nsg.Error{
			Message: "the plan holds no readable configuration",
			Hint:    "make it again with `terraform plan -out=FILE`",
			Err:     err,
		}
	}
	return load(ctx, &Config{Dialect: dialect}, func(c *Call) (moduleFolder, error) {
		dir, ok := dirs[c.key()]
		if !ok {
			return moduleFolder{}, fmt.Errorf("the plan's module %q: %w", c.key(), fs.ErrNotExist)
		}
		files, err := fs.Sub(archive, "tfconfig/m-"+c.key())
		return moduleFolder{files: files, dir: filepath.Clean(dir), identity: c.key()}, err
	})
}

// DataDir returns the folder that `terraform init` writes for the root module in dir: TF_DATA_DIR or .terraform.
func DataDir(dir string) string {
	return paths.From(dir, cmp.Or(os.Getenv("TF_DATA_DIR"), ".terraform"))
}

// moduleFolder is where one module's files are.
type moduleFolder struct {
	files    fs.FS
	dir      string // as shown to the user
	identity string // the same however the folder was reached
}

type folderOpener func(dir string) (moduleFolder, error)

func diskFolder(dir string) (moduleFolder, error) {
	_, err := os.Stat(dir)
	return moduleFolder{os.DirFS(dir), filepath.Clean(dir), paths.Real(dir)}, err
}

// readManifest reads a modules.json file and maps each module's key to its folder. It returns nil if there is no file.
func readManifest(files fs.FS, name string) (map[string]string, error) {
	_, text, err := readText(files, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	// `terraform init` wraps the list in an object. A binary plan holds the bare list.
	var manifest struct{ Modules []struct{ Key, Dir string } }
	if json.Unmarshal(text, &manifest.Modules) != nil {
		if err := json.Unmarshal(text, &manifest); err != nil {
			return nil, err
		}
	}
	dirs := make(map[string]string, len(manifest.Modules))
	for _, m := range manifest.Modules {
		dirs[m.Key] = m.Dir
	}
	return dirs, nil
}

// key returns the call's key in modules.json: "a.b" for module.a.module.b, or "" for the root module's nil call.
func (c *Call) key() string {
	if c == nil {
		return ""
	}
	return JoinAddress(c.Parent.Call.key(), c.Name)
}

var localSource = regexp.MustCompile(`^\.\.?[/\\]`)

type loader struct {
	*Config
	budget *budget
	// locate finds the folder of a call, or of the root module for a nil call.
	locate  func(*Call) (moduleFolder, error)
	parsed  map[string]*Contents // by the folder's identity
	callers map[string]bool      // the folders on the current path of calls, to detect a cycle
}

func load(ctx context.Context, c *Config, locate func(*Call) (moduleFolder, error)) (*Config, error) {
	l := loader{
		Config: c, budget: newBudget(ctx), locate: locate, parsed: map[string]*Contents{}, callers: map[string]bool{},
	}
	at, contents, err := l.read(ctx, nil)
	if err != nil {
		return nil, err
	}
	c.resources = map[string]*Resource{}
	c.Root = &Module{Dir: at.dir, Contents: contents, config: c}
	c.Root.everyRun = c.newView(l.budget).root
	if err := l.add(ctx, c.Root, at); err != nil {
		return nil, err
	}
	c.readSettings()
	c.resolveImports()
	return c, nil
}

// read locates and parses the folder of a call. Each folder is parsed once, however many calls it has.
func (l *loader) read(ctx context.Context, c *Call) (moduleFolder, *Contents, error) {
	at, err := l.locate(c)
	if err == nil && l.parsed[at.identity] == nil {
		l.parsed[at.identity], err = readContents(ctx, at, l.Dialect)
	}
	return at, l.parsed[at.identity], cmp.Or(context.Cause(ctx), err)
}

// add creates the module's resources, actions, imports and calls, and then loads the modules that it calls.
func (l *loader) add(ctx context.Context, m *Module, at moduleFolder) error {
	if len(l.Modules) == maxModules {
		return overLimit(fmt.Sprintf("the configuration has more than the limit of %d module calls", maxModules))
	}
	l.Modules = append(l.Modules, m)
	l.budget.spendShared((len(m.declarations) + 1) * instanceCost)
	for _, d := range m.declarations {
		switch d.kind {
		case "resource":
			r := newResource(m, d.labels[0], d.labels[1], *d.block)
			m.Resources = append(m.Resources, r)
			l.resourceList = append(l.resourceList, r)
			l.resources[r.Address()] = r
		case "action":
			l.Actions = append(l.Actions, newResource(m, d.labels[0], d.labels[1], *d.block))
		case "import":
			l.Imports = append(l.Imports, &Import{Module: m, Block: *d.block})
		case "module":
			m.Calls = append(m.Calls, &Call{Parent: m, Name: d.labels[0], Block: *d.block})
		}
	}
	m.calls = make(map[string]*Call, len(m.Calls))
	for _, c := range m.Calls {
		m.calls[c.Name] = c
	}
	l.callers[at.identity] = true
	defer delete(l.callers, at.identity)
	for _, c := range m.Calls {
		if err := l.follow(ctx, c); err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) follow(ctx context.Context, c *Call) error {
	c.Source, _ = c.Parent.String(c.Attr("source"))
	at, contents, err := l.read(ctx, c)
	switch {
	case errors.Is(err, fs.ErrNotExist), err == nil && len(contents.Files) == 0:
		// The module is not installed, or is a Git submodule that is not checked out.
		l.Missing = append(l.Missing, c)
		return nil
	case err != nil:
		return err
	case l.callers[at.identity]:
		file, line := c.Position()
		return invalid(file, line, fmt.Sprintf("module %q calls a folder that leads back to it", c.Name))
	}
	c.Module = &Module{
		Address: c.Address(), Dir: at.dir, Call: c, Contents: contents, config: l.Config,
		Installed: c.Parent.Installed || !localSource.MatchString(c.Source),
	}
	c.Module.everyRun = c.Parent.everyRun.call(c, turn{})
	return l.add(ctx, c.Module, at)
}

// readSettings sets Backend and Encrypted. An override replaces a backend or cloud block, so the last block wins.
func (c *Config) readSettings() {
	for _, settings := range c.Root.Blocks("terraform", "") {
		part := settings.Parts[0]
		stores := slices.Concat(
			blocks(part.Body, "backend", "type"), blocks(part.Body, "state_store", "type"), blocks(part.Body, "cloud"))
		for _, b := range stores {
			kind := cmp.Or(strings.Join(b.Labels, ""), b.Type)
			c.Backend = &Backend{Type: kind, Block: Block{Parts: []Part{part.File.part(b)}}}
		}
		c.Encrypted = c.Encrypted || len(blocks(part.Body, "encryption")) > 0
	}
}
