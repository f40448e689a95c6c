package roots

import (
	"context"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
	"github.com/nsgtidy/nsgtidy/migrate/textfile"
)

// This file tells root modules from called ones. In doubt a folder counts as a root:
// a module that is taken for a root only gets a note, but a root that is taken for a
// module is not read, and its rules could be deleted.

const (
	unitFile       = "terragrunt.hcl"
	stackFile      = "terragrunt.stack.hcl"
	stackFolder    = ".terragrunt-stack"
	maxSettingsHCL = 4 << 20
)

// IsUnit reports whether Terragrunt runs in a folder.
func IsUnit(dir string) bool {
	return isThere(filepath.Join(dir, unitFile)) || isThere(filepath.Join(dir, unitFile+".json"))
}

// contents is what a folder's files say.
type contents struct {
	*folder
	isUnit, hasBackend, concernsGroups bool
	// calls holds the folders of the modules that its HCL calls.
	calls []string
	// sources holds the source arguments of its Terragrunt files, as written.
	sources []string
	// includes is set if one of those files includes another.
	includes bool
}

// Only Terragrunt can evaluate its files, and that runs the user's commands. A module
// that these patterns miss counts as a root.
var (
	sourceArgument = regexp.MustCompile(`(?m)^[^#/\n]*\bsource"?\s*[=:]\s*"(.*)"`)
	includeBlock   = regexp.MustCompile(`(?m)^\s*"?include\b`)
)

func readContents(ctx context.Context, f *folder) contents {
	c := contents{folder: f, isUnit: f.has(unitFile) || f.has(unitFile+".json")}
	if f.hasHCL() {
		// If the HCL is broken, reading the source will say so.
		config, err := tfconfig.Read(ctx, f.path, tfconfig.OpenTofu)
		c.concernsGroups = err != nil || config.ConcernsGroups()
		if err == nil {
			c.hasBackend = config.Backend != nil
			for _, m := range config.Modules[1:] {
				c.calls = append(c.calls, m.Dir)
			}
			slices.Sort(c.calls)
			c.calls = slices.Compact(c.calls)
		}
	}
	for _, name := range f.files {
		if strings.HasPrefix(name, ".") || !hasAnySuffix(name, ".hcl", ".hcl.json") || strings.Contains(name, "test.") {
			continue
		}
		text, _ := textfile.ReadFile(filepath.Join(f.path, name), maxSettingsHCL)
		for _, match := range sourceArgument.FindAllSubmatch(text, -1) {
			c.sources = append(c.sources, string(match[1]))
		}
		c.includes = c.includes || includeBlock.Match(text)
	}
	return c
}

// localSource returns the real path that a Terragrunt source names outright, if it does.
func (c contents) localSource(source string) (dir string, ok bool) {
	source = strings.TrimPrefix(source, "${get_terragrunt_dir()}/")
	dir = from(c.identity, filepath.FromSlash(source))
	return paths.Real(dir), paths.IsFolder(dir)
}

// sourceEnding returns how the path ends of a source that starts with an
// expression or an address: "modules/nsg" for "${get_repo_root()}/modules//nsg".
func sourceEnding(source string) string {
	source, _, _ = strings.Cut(source, "?")
	if i := strings.LastIndex(source, "}"); i >= 0 {
		source = source[i+1:]
	} else if i := strings.LastIndex(source, "//"); i >= 0 {
		source = source[i:]
	}
	return path.Clean("/" + source)[1:]
}

// survey is what the folders of a walk say about each other. Its keys are real paths.
type survey struct {
	byPath map[string]contents
	// called holds the modules that Terraform calls, and wrapped those that Terragrunt does.
	called, wrapped map[string]bool
	// endings are those of the Terragrunt sources that name no folder outright.
	endings map[string]bool
	// aboveUnit holds the folders that have a unit under them.
	aboveUnit map[string]bool
}

func (s *survey) add(c contents) {
	s.byPath[c.identity] = c
	for _, dir := range c.calls {
		s.called[paths.Real(dir)] = true
	}
	for _, source := range c.sources {
		if dir, ok := c.localSource(source); !ok {
			s.endings[sourceEnding(source)] = true
		} else if dir != c.identity {
			s.wrapped[dir] = true
		}
	}
	if c.isUnit {
		for dir := filepath.Dir(c.identity); !s.aboveUnit[dir]; dir = filepath.Dir(dir) {
			s.aboveUnit[dir] = true
		}
	}
}

func rootsAmong(ctx context.Context, folders []*folder) []Root {
	all := make([]contents, len(folders))
	parallel.For(len(folders), runtime.GOMAXPROCS(0), func(i int) { all[i] = readContents(ctx, folders[i]) })
	s := survey{
		byPath: map[string]contents{},
		called: map[string]bool{}, wrapped: map[string]bool{}, endings: map[string]bool{}, aboveUnit: map[string]bool{},
	}
	for _, c := range all {
		s.add(c)
	}
	var roots []Root
	for _, c := range all {
		if err := s.searchError(c); err != nil {
			roots = append(roots, Root{Path: c.path, Found: true, Err: err})
		} else if s.isRoot(c) {
			roots = append(roots, Root{Path: c.path, Found: true, Unrelated: s.isUnrelated(c), Modules: s.modulesOf(c)})
		}
	}
	return roots
}

// searchError says why there may be roots under a folder that the walk did not see.
func (s *survey) searchError(c contents) error {
	switch {
	case c.err != nil:
		return &nsg.Error{
			Message: "cannot search for root modules: " + c.err.Error(),
			Hint:    "check its permissions", Err: c.err,
		}
	case c.has(stackFile) && !slices.Contains(c.folders, stackFolder) && !s.wrapped[c.identity]:
		return &nsg.Error{
			Message: c.path + " is a Terragrunt stack whose units are not generated",
			Hint:    "run `terragrunt stack generate` there",
		}
	}
	return nil
}

func (s *survey) isRoot(c contents) bool {
	switch {
	case !c.isUnit && !c.hasHCL():
		return false
	case c.hasState():
		return true
	case s.wrapped[c.identity]:
		return false // such a module may have an empty backend block, for Terragrunt to fill
	case c.isUnit:
		isSharedSettings := s.aboveUnit[c.identity] && !c.hasHCL() && !c.includes && len(c.sources) == 0
		return !isSharedSettings
	case c.hasBackend:
		return true
	}
	return !s.called[c.identity] && !s.endsAsASource(c.identity)
}

// hasState reports whether a folder has a local state, or init's record of a backend.
func (c contents) hasState() bool {
	return c.has("terraform.tfstate") || slices.Contains(c.folders, "terraform.tfstate.d") ||
		isThere(filepath.Join(tfconfig.DataDir(c.path), "terraform.tfstate"))
}

// endsAsASource reports whether a folder's path ends as some Terragrunt source does.
func (s *survey) endsAsASource(dir string) bool {
	names := strings.Split(filepath.ToSlash(dir), "/")
	for i := range names {
		if s.endings[strings.Join(names[i:], "/")] {
			return true
		}
	}
	return false
}

func (s *survey) modulesOf(unit contents) []string {
	var dirs []string
	for _, source := range unit.sources {
		dir, _ := unit.localSource(source)
		ending := "/" + sourceEnding(source)
		for identity, module := range s.byPath {
			isSource := identity == dir || strings.HasSuffix(filepath.ToSlash(identity), ending)
			if isSource && module.hasHCL() && identity != unit.identity {
				dirs = append(dirs, module.path)
			}
		}
	}
	slices.Sort(dirs)
	return dirs
}

func (s *survey) isUnrelated(c contents) bool {
	if c.concernsGroups || !c.hasHCL() && len(c.sources) == 0 {
		return false
	}
	for _, source := range c.sources {
		dir, _ := c.localSource(source)
		module, seen := s.byPath[dir]
		if !seen || module.concernsGroups {
			return false
		}
	}
	return true
}
