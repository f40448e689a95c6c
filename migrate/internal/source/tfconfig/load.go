package tfconfig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// Dialect says which program's files count.
type Dialect int

const (
	// OpenTofu reads .tofu files too, each in place of the .tf file of its name.
	OpenTofu Dialect = iota
	// Terraform ignores .tofu files.
	Terraform
)

// Read reads the configuration whose root module is in dir. A folder with no
// configuration files gives a root with no Files. The context also ends whatever
// [Module.Eval] is asked later.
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
	return readFolders(ctx, &Config{openFolder: diskFolder}, dir, installed, dialect)
}

// ReadTree is [Read] for files that are not on disk, such as those of a Git commit. The
// root module is in dir, a path within tree. Only local modules inside tree are found.
func ReadTree(ctx context.Context, tree fs.FS, dir string, dialect Dialect) (*Config, error) {
	openFolder := func(dir string) (folder, error) {
		dir = filepath.Clean(dir)
		files, err := fs.Sub(tree, filepath.ToSlash(dir))
		if err != nil { // the path leads out of the tree
			return folder{}, fs.ErrNotExist
		}
		return folder{files: files, dir: dir, identity: dir}, nil
	}
	return readFolders(ctx, &Config{openFolder: openFolder}, dir, nil, dialect)
}

// readFolders fills config. The keys of installed are those of the modules that init downloaded.
func readFolders(
	ctx context.Context, config *Config, dir string, installed map[string]string, dialect Dialect,
) (*Config, error) {
	root, err := config.openFolder(dir)
	if err != nil {
		return nil, err
	}
	config.Dialect = dialect
	l := loader{config: config, dialect: dialect}
	l.locate = func(c *Call) (folder, error) {
		if isLocal(c.Source) {
			source := filepath.FromSlash(strings.ReplaceAll(c.Source, `\`, "/"))
			return config.openFolder(filepath.Join(c.Parent.Dir, source))
		}
		installedDir, ok := installed[c.key()]
		if !ok {
			return folder{}, fs.ErrNotExist
		}
		return config.openFolder(paths.From(dir, filepath.FromSlash(installedDir)))
	}
	return l.load(ctx, root)
}

// ReadPlan reads the configuration that a binary plan carries. The argument is
// the plan opened as a zip archive.
func ReadPlan(ctx context.Context, archive fs.FS, dialect Dialect) (*Config, error) {
	dirs, err := readManifest(archive, "tfconfig/modules.json")
	if err != nil || dirs == nil {
		return nil, &nsg.Error{
			Message: "the plan holds no readable configuration",
			Hint:    "make it again with `terraform plan -out=FILE`",
			Err:     err,
		}
	}
	open := func(key string) (folder, error) {
		dir, ok := dirs[key]
		if !ok {
			return folder{}, fs.ErrNotExist
		}
		files, err := fs.Sub(archive, "tfconfig/m-"+key)
		return folder{files: files, dir: filepath.Clean(dir), identity: key}, err
	}
	root, err := open("")
	if err != nil {
		return nil, fmt.Errorf("the plan's root module: %w", err)
	}
	l := loader{config: &Config{}, dialect: dialect, locate: func(c *Call) (folder, error) { return open(c.key()) }}
	return l.load(ctx, root)
}

// DataDir returns the folder where init keeps its records for the root module
// in dir: .terraform, unless TF_DATA_DIR says otherwise.
func DataDir(dir string) string {
	return paths.From(dir, cmp.Or(os.Getenv("TF_DATA_DIR"), ".terraform"))
}

// folder is where one module's files are.
type folder struct {
	files    fs.FS
	dir      string // as shown to the user
	identity string // the same however the folder was reached
}

func diskFolder(dir string) (folder, error) {
	identity, err := filepath.Abs(dir)
	if err == nil {
		identity, err = filepath.EvalSymlinks(identity)
	}
	return folder{os.DirFS(dir), filepath.Clean(dir), identity}, err
}

// readManifest maps the keys of modules to their folders. It returns nil if
// there is no manifest.
func readManifest(files fs.FS, name string) (map[string]string, error) {
	_, text, err := readText(files, name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	// Init wraps the list in an object, and a plan does not.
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

// key returns the name by which a manifest knows the call: "a.b".
func (c *Call) key() string {
	if c.Parent.Call == nil {
		return c.Name
	}
	return c.Parent.Call.key() + "." + c.Name
}

func isLocal(source string) bool {
	return slices.ContainsFunc([]string{"./", "../", `.\`, `..\`}, func(prefix string) bool {
		return strings.HasPrefix(source, prefix)
	})
}

type loader struct {
	config  *Config
	dialect Dialect
	locate  func(*Call) (folder, error)
	parsed  map[string][]*File // by the folder's identity
	open    map[string]bool    // the folders on the current path of calls
}

func (l *loader) load(ctx context.Context, at folder) (*Config, error) {
	l.parsed = map[string][]*File{}
	l.open = map[string]bool{}
	files, err := l.files(ctx, at)
	if err != nil {
		return nil, err
	}
	c := l.config
	c.resources = map[string]*Resource{}
	c.Root = &Module{Dir: at.dir, Files: files, config: c}
	c.Root.everyRun = c.newView(&budget{ctx: ctx}).root
	if err := l.add(ctx, c.Root, at); err != nil {
		return nil, err
	}
	c.readSettings()
	c.resolveImports()
	return c, nil
}

// files parses a folder once, however often it is called.
func (l *loader) files(ctx context.Context, f folder) ([]*File, error) {
	if files, ok := l.parsed[f.identity]; ok {
		return files, ctx.Err()
	}
	names, err := configFiles(f, l.dialect)
	if err != nil {
		return nil, err
	}
	files := make([]*File, len(names))
	for i, name := range names {
		if files[i], err = readFile(f, name); err != nil {
			return nil, err
		}
	}
	// Parsing is slow, so it waits until the whole folder is known to fit.
	for _, file := range files {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if err := file.parseOnce(); err != nil {
			return nil, err
		}
	}
	l.parsed[f.identity] = files
	return files, nil
}

const overLimitHint = "pass fewer root modules in one run, or a state or a plan's JSON in place of the folder"

func overLimit(message string) error {
	return &nsg.Error{Message: message, Hint: overLimitHint, Err: errOverLimit}
}

func (l *loader) add(ctx context.Context, m *Module, at folder) error {
	if len(l.config.Modules) == maxModules {
		return overLimit(fmt.Sprintf("the configuration has more than the limit of %d module calls", maxModules))
	}
	if err := m.declare(); err != nil {
		return err
	}
	l.config.Modules = append(l.config.Modules, m)
	for _, r := range m.Resources {
		l.config.resources[r.Address()] = r
	}
	l.open[at.identity] = true
	defer delete(l.open, at.identity)
	for _, c := range m.Calls {
		if err := l.follow(ctx, c); err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) follow(ctx context.Context, c *Call) error {
	c.Source, _ = c.Parent.String(c.Attr("source"))
	var files []*File
	at, err := l.locate(c)
	if err == nil {
		files, err = l.files(ctx, at)
	}
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	case len(files) == 0: // not installed, or a submodule that is not checked out
		l.config.Missing = append(l.config.Missing, c)
		return nil
	case l.open[at.identity]:
		file, line := c.Position()
		return invalid(file, line, fmt.Sprintf("module %q calls a folder that leads back to it", c.Name))
	}
	c.Module = &Module{
		Address: c.Address(), Dir: at.dir, Call: c, Files: files,
		Installed: c.Parent.Installed || !isLocal(c.Source),
		config:    l.config,
	}
	c.Module.everyRun = c.Parent.everyRun.call(c, turn{})
	return l.add(ctx, c.Module, at)
}
