// Package roots expands a list of paths and patterns into Terraform sources: root modules, Terragrunt units, and files.
//
// [Find] walks the folders that the list names, drops the called modules, and matches the rest against the
// patterns. It reads HCL, and runs no program.
package roots

import (
	"context"
	"os"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// Root is a source to read.
type Root struct {
	Path string
	// Found is set if a pattern matched the path, and unset if the list names it explicitly.
	Found bool
	// Unrelated is set if the root's HCL has nothing to do with NSGs. Only the files on disk are checked: no program
	// is run.
	Unrelated bool
	// Modules holds the walked folders that a Terragrunt unit takes its code from.
	Modules []string
	// Err is set for a folder that may hold roots and cannot be searched.
	Err error
}

// Patterns is a list of Terraform sources from a flag or a configuration file.
type Patterns struct {
	// Dir is the folder that relative entries start from. Empty means the working folder.
	Dir string
	// Entries holds paths, patterns with * or **, and !PATTERN to leave some out.
	Entries []string
	// Recursive expands each folder to the root modules at or under it.
	Recursive bool
	// Skip holds the names of folders that are not searched.
	Skip []string
}

// Find returns the sources of a list, each once. A !PATTERN in the other lists also excludes the matches of this
// list's patterns, but not a path that this list names explicitly.
func Find(ctx context.Context, list Patterns, others ...Patterns) ([]Root, error) {
	wanted, excluded, err := list.patterns()
	if err != nil {
		return nil, err
	}
	for _, p := range excluded {
		// A mistyped exclusion would let the run clean a root that was to be left alone.
		if !p.matchesOnDisk(ctx) {
			return nil, &nsg.Error{Message: p.text + " matches nothing", Hint: "correct it, or leave it out"}
		}
	}
	var excludedIfFound []pattern
	for _, other := range others {
		_, more, err := other.patterns()
		if err != nil {
			return nil, err
		}
		excludedIfFound = append(excludedIfFound, more...)
	}

	all, err := match(ctx, wanted, list.Skip)
	return distinct(slices.DeleteFunc(all, func(r Root) bool {
		return anyCovers(excluded, r.Path) || r.Found && anyCovers(excludedIfFound, r.Path)
	})), err
}

// IsLeftOut reports whether a !PATTERN of one of the lists covers a path.
func IsLeftOut(path string, lists []Patterns) bool {
	return slices.ContainsFunc(lists, func(list Patterns) bool {
		_, excluded, _ := list.patterns() // Find has refused a bad pattern
		return anyCovers(excluded, path)
	})
}

// patterns parses the entries into wanted patterns and exclusions (!PATTERN).
func (l Patterns) patterns() (wanted, excluded []pattern, err error) {
	for _, entry := range l.Entries {
		p, err := parsePattern(l.Dir, entry)
		switch {
		case err != nil:
			return nil, nil, err
		case p.excludes:
			excluded = append(excluded, p.andBelow())
		case l.Recursive && paths.IsFolder(p.base):
			wanted = append(wanted, p.andBelow())
		default:
			wanted = append(wanted, p)
		}
	}
	return wanted, excluded, nil
}

// match handles all patterns in one walk, since a root that one pattern finds may call a module that another finds.
func match(ctx context.Context, patterns []pattern, skip []string) ([]Root, error) {
	var bases []string
	for _, p := range patterns {
		if p.glob != "" && !slices.Contains(bases, p.base) {
			bases = append(bases, p.base)
		}
	}
	folders := walk(ctx, skip, bases...)
	roots := rootsAmong(ctx, folders)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var all []Root
	for _, p := range patterns {
		matches := p.selectFrom(roots, folders)
		if len(matches) == 0 {
			return nil, &nsg.Error{
				Message: p.text + " matches no root module, Terragrunt unit or file",
				Hint:    "check the path; * stands for one folder and ** for any depth, and files need their ending",
			}
		}
		all = append(all, matches...)
	}
	return all, nil
}

// distinct keeps the first path to each source. Found is cleared if any entry names the source explicitly.
func distinct(roots []Root) []Root {
	bySource := lists.Partition(roots, func(root Root) string { return paths.Real(root.Path) })
	return lists.Map(bySource, func(same []Root) Root {
		same[0].Found = !slices.ContainsFunc(same, func(root Root) bool { return !root.Found })
		return same[0]
	})
}

// isThere, unlike [paths.Exists], is false if Lstat fails for any reason. Otherwise every unreadable folder
// would seem to have a terragrunt.hcl.
func isThere(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
