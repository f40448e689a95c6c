package roots

import (
	"cmp"
	"context"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// pattern is one entry of [Patterns].
type pattern struct {
	text     string
	excludes bool
	// base is the literal path before the first element that has a star: "stacks" for "stacks/*/prod".
	base string
	// glob is the rest, with slashes. It is empty for a plain path.
	glob string
	// takesFiles is set if the glob ends in a file extension, as in *.tfstate.
	takesFiles bool
	// descends is set if everything under a matching folder matches too.
	descends bool
}

func parsePattern(dir, text string) (pattern, error) {
	p := pattern{text: text}
	if err := CheckAddress(text); err != nil {
		return p, err
	}
	p.base = from(dir, text)
	if isThere(p.base) || paths.IsBlobAddress(text) {
		return p, nil // a name that exists is literal, whatever characters it has
	}
	text, p.excludes = strings.CutPrefix(text, "!")
	if paths.IsBlobAddress(text) {
		return p, &nsg.Error{
			Message: "a !PATTERN leaves out folders and files, and cannot leave out blobs",
			Hint:    "name the blobs to read, as in azurerm://ACCOUNT/CONTAINER/prod/*",
		}
	}
	slashed := filepath.ToSlash(text)
	if star := strings.Index(slashed, "*"); star >= 0 {
		split := strings.LastIndex(slashed[:star], "/") + 1
		text = filepath.Clean(text[:split])
		p.glob = path.Clean(slashed[split:])
	}
	if text == "" || !doublestar.ValidatePattern(p.glob) {
		return p, &nsg.Error{
			Message: p.text + " is not a valid pattern",
			Hint:    "write it as in 'stacks/**' or '!stacks/old'",
		}
	}
	ending := path.Ext(p.glob)
	p.base = from(dir, text)
	p.takesFiles = ending != "" && !strings.Contains(ending, "*")
	return p, nil
}

// CheckAddress refuses a URL as a source, and does not quote it, since it may hold a SAS token.
func CheckAddress(source string) error {
	isURL := strings.HasPrefix(source, "https://") || paths.IsBlobAddress(source) && strings.Contains(source, "sig=")
	if !isURL {
		return nil
	}
	return &nsg.Error{
		Message: "a source is a URL",
		Hint:    "write a state blob as azurerm://ACCOUNT/CONTAINER/KEY, and put any SAS token in ARM_SAS_TOKEN",
	}
}

// from is like [paths.From], but returns the path unchanged if dir is empty, as it is for a command-line path.
func from(dir, path string) string {
	if dir == "" {
		return path
	}
	return paths.From(dir, path)
}

// andBelow returns the pattern that also matches all that is under its matches.
func (p pattern) andBelow() pattern {
	p.glob = cmp.Or(p.glob, "**")
	p.descends = true
	return p
}

func (p pattern) matches(name string) bool {
	relative, err := filepath.Rel(paths.Absolute(p.base), paths.Absolute(name))
	if err != nil || !filepath.IsLocal(relative) {
		return false
	}
	// "a*/**" must match the folder "ab" itself, which the library misses.
	parent := strings.TrimSuffix(p.glob, "/**")
	for at := filepath.ToSlash(relative); at != "."; at = path.Dir(at) {
		if doublestar.MatchUnvalidated(p.glob, at) || doublestar.MatchUnvalidated(parent, at) {
			return true
		}
		if !p.descends {
			return false
		}
	}
	return p.glob == "**"
}

// anyCovers reports whether any pattern matches a path, either as given or with its symbolic links resolved.
func anyCovers(patterns []pattern, path string) bool {
	return slices.ContainsFunc(patterns, func(p pattern) bool {
		followed := p
		followed.base = paths.Real(p.base)
		return p.matches(path) || followed.matches(paths.Real(path))
	})
}

// selectFrom returns the sources that match the pattern, in the order of the walk.
func (p pattern) selectFrom(roots []Root, folders []*listing) []Root {
	if p.glob == "" {
		return []Root{{Path: p.base}}
	}
	var matches []Root
	for _, r := range roots {
		if p.matches(r.Path) || r.Err != nil && p.leadsThrough(r.Path) {
			matches = append(matches, r)
		}
	}
	if !p.takesFiles {
		return matches
	}
	files := p
	files.descends = false
	for _, f := range folders {
		for _, name := range f.files {
			path := filepath.Join(f.path, name)
			if files.matches(path) {
				matches = append(matches, Root{Path: path, Found: true})
			}
		}
	}
	return matches
}

// leadsThrough reports whether a match may be at or under a folder.
func (p pattern) leadsThrough(dir string) bool {
	for ; p.glob != "."; p.glob = path.Dir(p.glob) {
		if p.matches(dir) {
			return true
		}
	}
	return paths.Absolute(dir) == paths.Absolute(p.base)
}

// matchesOnDisk reports whether any file or folder matches, even one that is not a Terraform source.
func (p pattern) matchesOnDisk(ctx context.Context) bool {
	if p.glob == "**" {
		return isThere(p.base)
	}
	return slices.ContainsFunc(walk(ctx, nil, p.base), func(f *listing) bool {
		return slices.ContainsFunc(slices.Concat(f.files, f.folders), func(name string) bool {
			return p.matches(filepath.Join(f.path, name))
		})
	})
}
