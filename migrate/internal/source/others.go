package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/claims"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/git"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/roots"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfrun"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// Repositories returns the top folders of the Git repositories that the working folder and some sources are in.
func Repositories(sources []string) []string {
	tops := lists.Map(append(foldersOf(sources), "."), paths.RepositoryRoot)
	slices.Sort(tops)
	return lists.Map(lists.Without(slices.Compact(tops), ""), paths.Relative)
}

// foldersOf returns the real path of each source's folder, if the source is on disk.
func foldersOf(sources []string) (dirs []string) {
	for _, source := range sources {
		if paths.IsFolder(source) || paths.IsFile(source) {
			dirs = append(dirs, paths.Real(tfrun.FolderOf(source)))
		}
	}
	return dirs
}

// OtherRoots returns the claims of the repository's root modules, apart from the one in dir.
func OtherRoots(ctx context.Context, dir, binary string, lists []roots.Patterns) *declared.Set {
	r := Inventory{options: Options{Options: tfrun.Options{Binary: binary}}}
	r.readOtherRoots(ctx, []string{dir}, lists)
	return &r.Claims
}

// readOtherRoots adds the remaining root modules of the Git repositories that the working
// folder and the given sources are in. It reads only their HCL and their local states.
func (r *Inventory) readOtherRoots(ctx context.Context, given []string, patterns []roots.Patterns) {
	seen := map[string]bool{}
	for _, dir := range foldersOf(given) {
		seen[dir] = true
	}
	var others []roots.Root
	for _, top := range Repositories(given) {
		r.noteSparseCheckout(ctx, top)
		whole := roots.Patterns{Entries: []string{top}, Recursive: true, Skip: []string{roots.Fixtures}}
		// The error is for a repository without roots, or for a pattern that was refused earlier.
		found, _ := roots.Find(ctx, whole, patterns...)
		for _, root := range found {
			if !root.Unrelated && !seen[paths.Real(root.Path)] {
				seen[paths.Real(root.Path)] = true
				others = append(others, root)
			}
		}
	}
	sources := make([][]*claims.Source, len(others))
	parallel.For(len(others), runtime.GOMAXPROCS(0), func(i int) {
		sources[i] = r.readOtherRoot(ctx, others[i], patterns)
	})
	r.otherRoots = slices.Concat(sources...)
	for _, root := range r.otherRoots {
		r.Claims.Add(&root.Source)
	}
}

// noteSparseCheckout adds an unread source if a repository has Terraform code that is not on disk.
func (r *Inventory) noteSparseCheckout(ctx context.Context, top string) {
	repository, err := git.Open(ctx, top)
	if err != nil { // without git there is no sparse checkout
		return
	}
	defer repository.Close()
	files := repository.LeftOut("**/*.tf", "**/*.tofu", "**/*.tf.json", "**/terragrunt.hcl")
	isFixture := func(file string) bool { return slices.Contains(strings.Split(file, "/"), roots.Fixtures) }
	files = slices.DeleteFunc(files, isFixture)
	if len(files) > 0 {
		source := &declared.Source{DoubtKind: declared.NotCheckedOut}
		labelOtherRoot(source, path.Dir(files[0]), path.Dir(files[0]))
		source.Unread = errors.New(phrase.List(lists.Unique(lists.Map(files, path.Dir))))
		r.Claims.Add(source)
	}
}

// readOtherRoot returns a source for each of the root module's local states. If some rules may have been missed,
// the first source has Unread set, but keeps the claims that were found.
func (r *Inventory) readOtherRoot(ctx context.Context, root roots.Root, lists []roots.Patterns) []*claims.Source {
	var sources []*claims.Source
	unread := root.Err
	for _, dir := range append([]string{root.Path}, root.Modules...) {
		read, err := tfrun.ReadLocally(ctx, dir, r.options.Binary)
		if len(read) > 0 {
			read[0].IsOtherRoot = true
			for _, other := range varFileSources(ctx, dir, read[0], nil, lists) {
				read[0].Loose = append(read[0].Loose, other.Loose...)
				unread = cmp.Or(unread, other.Unread)
			}
		}
		sources = append(sources, read...)
		unread = cmp.Or(unread, err)
	}
	if len(sources) == 0 {
		sources = []*claims.Source{{}}
	}
	for i, whole := range sources {
		config, _ := whole.Code()
		unread = cmp.Or(unread, missingModule(config))
		// Copy the source without its parsed HCL, which would fill the memory in a large repository.
		source := &claims.Source{Source: whole.Source, Empty: whole.Empty}
		if r.options.KeepsAllCode {
			source = whole
		}
		sources[i] = source
		labelOtherRoot(&source.Source, root.Path, root.Path)
		if source.Workspace != "" && source.Workspace != tfrun.DefaultWorkspace {
			source.Name += " (workspace " + source.Workspace + ")"
		}
	}
	if roots.IsUnit(root.Path) && len(root.Modules) == 0 {
		unread = cmp.Or(unread, missingUnitCode(root.Path))
	}
	sources[0].Unread = unread
	return sources
}

func labelOtherRoot(source *declared.Source, location, name string) {
	source.Name = name
	source.Path = location
	source.OnlyProtects = true
	source.IsOtherRoot = true
}

// aboutNSGs matches a module call that may pass an NSG to its module. Most root modules call modules that are
// not installed, and treating all of those as a risk would block every --prune.
var aboutNSGs = regexp.MustCompile(`(?i)nsg|security.?(group|rule)`)

// missingModule returns an error for a module that is not installed, if its call mentions NSGs.
func missingModule(config *tfconfig.Config) error {
	if config == nil {
		return nil
	}
	for _, call := range config.Missing {
		block := call.Parts[0]
		text := block.File.Text
		if block.Syntax != nil {
			text = block.Syntax.Range().SliceBytes(text)
		}
		if aboutNSGs.Match(text) {
			return fmt.Errorf("its %s is not installed", call.Address())
		}
	}
	return nil
}

// missingUnitCode is [missingModule] for a Terragrunt unit whose module is not in the repository.
func missingUnitCode(dir string) error {
	if aboutNSGs.Match(roots.UnitText(dir)) || aboutNSGs.MatchString(filepath.Base(dir)) {
		return errors.New("only Terragrunt can fetch its code")
	}
	return nil
}

// NSGsInCode returns the NSGs that a folder's code declares, even if they are unapplied or switched off. The ids
// have no subscription, and a [tfconfig.Gap] for each unknown part. Unless [tfconfig.Run.Complete] is set, each
// NSG is listed twice: with the variables that were read, and with none, to match any other environment.
func NSGsInCode(ctx context.Context, source *claims.Source) (ids []nsg.ID) {
	config, run := source.Code()
	if config == nil {
		return nil
	}
	views := []*tfconfig.View{config.Evaluate(ctx, run, nil).Defaulted}
	if !run.Complete {
		views = append(views, config.Evaluate(ctx, tfconfig.Run{}, nil).Certain)
	}
	for r := range config.Resources() {
		if r.Kind() != tfconfig.KindGroup || r.Type == tfconfig.AzAPIUpdateType {
			continue
		}
		for _, view := range views {
			for _, instance := range slices.Concat(view.Instances(r), view.SwitchedOff(r)) {
				id := nsg.ID{ResourceGroup: instance.Text("resource_group_name"), Name: instance.Text("name")}
				ids = append(ids, id)
			}
		}
	}
	if missingModule(config) != nil {
		ids = append(ids, nsg.ID{Name: tfconfig.Gap})
	}
	return ids
}
