package migrate

import (
	"context"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/roots"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfrun"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// SourceRef names a source for a [Loader].
type SourceRef struct {
	Path string
	// Found is set if a pattern matched it. Such a root is skipped if it has nothing
	// to do with groups, and need not have a state.
	Found bool
	// OnlyProtects is set if the user did not ask for it. Its rules are then never
	// orphans, but it chooses no group and supersedes nothing.
	OnlyProtects bool
	// Optional is for a source that only protects, and that a saved plan speaks for
	// already. If it cannot be read, it is skipped.
	Optional bool
	// VarFiles give values to a folder's variables, in its selected workspace.
	VarFiles []string
	// Err is set if it is known already that the source cannot be read.
	Err error
}

// Dir returns the folder that the source is, or that a state or plan is from.
func (r SourceRef) Dir() string {
	if paths.IsFolder(r.Path) {
		return r.Path
	}
	dir, _ := tfrun.FolderOf(r.Path)
	return dir
}

// SourceList is what a flag or a configuration file gives as sources.
type SourceList struct {
	// Dir is what relative entries start from. Empty is the working folder.
	Dir string
	// Entries holds paths, patterns with * or **, and !PATTERN to leave some out.
	// A pattern means root modules and Terragrunt units, and files if it has an ending.
	Entries []string
	// Recursive makes a folder stand for the roots and units at or under it.
	Recursive bool
}

// Find returns the sources of the list, each once. It runs no program. What the
// other lists leave out is left out too, unless this one has the path itself.
func (l SourceList) Find(ctx context.Context, others ...SourceList) ([]SourceRef, error) {
	var lists []roots.List
	for _, other := range others {
		lists = append(lists, roots.List(other))
	}
	found, err := roots.Find(ctx, roots.List(l), lists...)
	var refs []SourceRef
	for _, r := range found {
		refs = append(refs, SourceRef{Path: r.Path, Found: r.Found, Err: r.Err})
	}
	return refs, err
}

// Sources returns the paths of those that declared the plan's groups at the dry run.
func (s *SavedPlan) Sources() []string {
	var sources []string
	for _, g := range s.file.Groups {
		sources = append(sources, g.Owner.Sources...)
	}
	slices.Sort(sources)
	return slices.Compact(sources)
}

// OtherRoots returns the root modules and units at or under the folders that may
// have groups or rules, and are not among the sources. It is for [Inputs].
func (d *Declared) OtherRoots(ctx context.Context, dirs []string) []string {
	known := map[string]bool{}
	for _, source := range d.Sources() {
		known[paths.Real(SourceRef{Path: source.Path}.Dir())] = true
	}
	var others []string
	for _, dir := range dirs {
		found, _ := roots.Find(ctx, roots.List{Entries: []string{dir}, Recursive: true}) // an error if it has none
		for _, r := range found {
			if key := paths.Real(r.Path); !r.Unrelated && !known[key] {
				known[key] = true
				others = append(others, r.Path)
			}
		}
	}
	return others
}
