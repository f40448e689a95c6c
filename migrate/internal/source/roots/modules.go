package roots

import (
	"context"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
	"github.com/nsgtidy/nsgtidy/migrate/textfile"
)

// This file distinguishes root modules from called modules. In doubt, a folder counts as a root: a module
// mistaken for a root only causes a note, but a root mistaken for a module is not read, and its rules could be
// deleted.

const (
	// unitFile makes its folder a Terragrunt unit.
	unitFile       = "terragrunt.hcl"
	stackFile      = "terragrunt.stack.hcl"
	stackFolder    = ".terragrunt-stack"
	maxSettingsHCL = 64 << 20 // as for any other HCL file
)

// IsUnit reports whether Terragrunt runs in a folder.
func IsUnit(dir string) bool {
	return isThere(filepath.Join(dir, unitFile)) || isThere(filepath.Join(dir, unitFile+".json"))
}

// UnitText returns the text of a unit's terragrunt.hcl, or nothing if that cannot be read.
func UnitText(dir string) []byte {
	text, _ := textfile.ReadFile(filepath.Join(dir, unitFile), maxSettingsHCL)
	return text
}

// codeFacts holds what was found in a folder's Terraform and Terragrunt files.
type codeFacts struct {
	hasBackend, concernsNSGs bool
	// calls holds the real paths of the modules that the HCL calls.
	calls []string
	// sources holds the source arguments of the Terragrunt files.
	sources []unitSource
	// includes is set if a Terragrunt file includes another file.
	includes bool
}

// unitSource is a parsed source argument of a Terragrunt file.
type unitSource struct {
	// dir is the real path of the source's folder, if the argument is a plain path to an existing folder.
	dir string
	// ending is the path after any expression or URL: "modules/nsg" for "${get_repo_root()}/modules//nsg".
	ending string
}

func parseUnitSource(unitDir, text string) unitSource {
	var source unitSource
	dir := paths.From(unitDir, filepath.FromSlash(strings.TrimPrefix(text, "${get_terragrunt_dir()}/")))
	if paths.IsFolder(dir) {
		source.dir = paths.Real(dir)
	}
	text, _, _ = strings.Cut(text, "?")
	if i := strings.LastIndex(text, "}"); i >= 0 {
		text = text[i+1:]
	} else if i := strings.LastIndex(text, "//"); i >= 0 {
		text = text[i:]
	}
	source.ending = path.Clean("/" + text)[1:]
	return source
}

// Terragrunt files are searched with regular expressions, since evaluating them needs Terragrunt and may run the
// user's commands. A module that these patterns miss counts as a root.
var (
	sourceArgument = regexp.MustCompile(`(?m)^[^#/\n]*\bsource"?\s*[=:]\s*"(.*)"`)
	includeBlock   = regexp.MustCompile(`(?m)^\s*"?include\b`)
)

func (f *listing) readCode(ctx context.Context) {
	if f.hasHCL() {
		// Broken HCL is reported later, when the folder is read as a source.
		config, err := tfconfig.Read(ctx, f.path, tfconfig.OpenTofu)
		f.concernsNSGs = err != nil || config.ConcernsGroups()
		if err == nil {
			f.hasBackend = config.Backend != nil
			called := lists.Map(config.Modules[1:], func(module *tfconfig.Module) string { return module.Dir })
			f.calls = lists.Map(lists.Unique(called), paths.Real)
		}
	}
	for _, name := range f.files {
		if hasEnding(name, ".hcl") && !strings.Contains(name, "test.") {
			text, _ := textfile.ReadFile(filepath.Join(f.path, name), maxSettingsHCL)
			for _, match := range sourceArgument.FindAllSubmatch(text, -1) {
				f.sources = append(f.sources, parseUnitSource(f.realPath, string(match[1])))
			}
			f.includes = f.includes || includeBlock.Match(text)
		}
	}
}

// survey records how the walked folders refer to each other. Folders are keyed by their real paths.
type survey struct {
	byPath map[string]*listing
	// called holds the modules that Terraform calls, and wrapped the modules that Terragrunt copies.
	called, wrapped map[string]bool
	// endings holds the ending of each [unitSource] whose dir is unknown.
	endings map[string]bool
	// aboveUnit holds the folders that have a unit under them.
	aboveUnit map[string]bool
}

func newSurvey(ctx context.Context, folders []*listing) *survey {
	parallel.For(len(folders), runtime.GOMAXPROCS(0), func(i int) { folders[i].readCode(ctx) })
	s := &survey{
		byPath: map[string]*listing{},
		called: map[string]bool{}, wrapped: map[string]bool{}, endings: map[string]bool{}, aboveUnit: map[string]bool{},
	}
	for _, f := range folders {
		s.byPath[f.realPath] = f
		for _, dir := range f.calls {
			s.called[dir] = true
		}
		for _, source := range f.sources {
			if source.dir == "" {
				s.endings[source.ending] = true
			} else if source.dir != f.realPath {
				s.wrapped[source.dir] = true
			}
		}
		for dir := filepath.Dir(f.realPath); f.isUnit() && !s.aboveUnit[dir]; dir = filepath.Dir(dir) {
			s.aboveUnit[dir] = true
		}
	}
	return s
}

// rootsAmong returns the root modules. A folder that cannot be searched for roots is returned with Err set.
func rootsAmong(ctx context.Context, folders []*listing) (roots []Root) {
	s := newSurvey(ctx, folders)
	for _, f := range folders {
		root := Root{Path: f.path, Found: true}
		switch {
		case f.err != nil:
			root.Err = &nsg.Error{
				Message: "cannot search for root modules: " + f.err.Error(),
				Hint:    "check the folder's permissions", Err: f.err,
			}
		case f.has(stackFile) && !slices.Contains(f.folders, stackFolder) && !s.wrapped[f.realPath]:
			root.Err = &nsg.Error{
				Message: f.path + " is a Terragrunt stack whose units are not generated",
				Hint:    "run `terragrunt stack generate` there",
			}
		case s.isRoot(f):
			root.Unrelated = s.isUnrelated(f)
			root.Modules = s.modulesOf(f)
		default:
			continue
		}
		roots = append(roots, root)
	}
	return roots
}

// Caller returns a root module at or under top that calls the module in dir. It returns
// "" if there is no such root, or if dir is a root module itself.
func Caller(ctx context.Context, top, dir string) string {
	folders := walk(ctx, nil, top)
	s := newSurvey(ctx, folders)
	dir = paths.Real(dir)
	isCaller := func(f *listing) bool { return slices.Contains(f.calls, dir) && s.isRoot(f) }
	i := slices.IndexFunc(folders, isCaller)
	if i < 0 || s.byPath[dir] != nil && s.isRoot(s.byPath[dir]) {
		return ""
	}
	return folders[i].path
}

func (s *survey) isRoot(f *listing) bool {
	switch {
	case !f.isUnit() && !f.hasHCL():
		return false
	case f.has("terraform.tfstate"), slices.Contains(f.folders, "terraform.tfstate.d"),
		isThere(filepath.Join(tfconfig.DataDir(f.path), "terraform.tfstate")): // init's record of a backend
		return true
	case s.wrapped[f.realPath]:
		return false // such a module may have an empty backend block, for Terragrunt to fill
	case f.isUnit():
		isSharedSettings := s.aboveUnit[f.realPath] && !f.hasHCL() && !f.includes && len(f.sources) == 0
		return !isSharedSettings
	case f.hasBackend:
		return true
	}
	names := strings.Split(filepath.ToSlash(f.realPath), "/")
	for i := range names {
		if s.endings[strings.Join(names[i:], "/")] {
			return false
		}
	}
	return !s.called[f.realPath]
}

func (s *survey) modulesOf(unit *listing) (dirs []string) {
	for _, source := range unit.sources {
		for dir, module := range s.byPath {
			isSource := dir == source.dir || strings.HasSuffix(filepath.ToSlash(dir), "/"+source.ending)
			if isSource && module.hasHCL() && dir != unit.realPath {
				dirs = append(dirs, module.path)
			}
		}
	}
	slices.Sort(dirs)
	return dirs
}

func (s *survey) isUnrelated(f *listing) bool {
	mayConcernNSGs := func(source unitSource) bool {
		return s.byPath[source.dir] == nil || s.byPath[source.dir].concernsNSGs
	}
	hasCode := f.hasHCL() || len(f.sources) > 0
	return hasCode && !f.concernsNSGs && !slices.ContainsFunc(f.sources, mayConcernNSGs)
}
