package target

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/agext/levenshtein"

	"github.com/nsgtidy/nsgtidy/migrate/paths"
	"github.com/nsgtidy/nsgtidy/migrate/textfile"
)

// RepositoryRoot returns the absolute path of the Git repository that a folder is in, or "".
func RepositoryRoot(dir string) string {
	for dir = paths.Absolute(dir); !paths.Exists(filepath.Join(dir, ".git")); dir = filepath.Dir(dir) {
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
	return dir
}

// foldersAbove returns those from a folder's parent up to the root of its repository,
// or outside one up to the folder that --recursive started from. A link is in two
// places, so both ways up count.
func (g *gatherer) foldersAbove(start string) (dirs []string) {
	for _, dir := range slices.Compact([]string{paths.Absolute(start), paths.Real(start)}) {
		top := cmp.Or(RepositoryRoot(dir), g.searchedFolderOf(dir), dir)
		for dir != top {
			dir = filepath.Dir(dir)
			dirs = append(dirs, shown(dir))
		}
	}
	return dirs
}

func (g *gatherer) searchedFolderOf(dir string) string {
	if !g.flags.Recursive {
		return ""
	}
	for _, typed := range g.flags.Terraform {
		if paths.IsUnder(paths.Absolute(typed), dir) {
			return paths.Absolute(typed)
		}
	}
	return ""
}

// shown spells an absolute path from the working folder.
func shown(path string) string {
	if relative, err := filepath.Rel(paths.Real("."), paths.Real(path)); err == nil {
		return relative
	}
	return path
}

// shortName has always been an error, where other wrong names only refuse deletions.
const shortName = ".nsgtidy.yml"

var (
	// addedEnding is what an editor that hides endings puts after the name that was typed.
	addedEnding = regexp.MustCompile(`(\.yaml|\.yml)?(\.txt|\.rtf|\.yaml|\.yml)+$`)
	// protectingKey is found anywhere in a hidden file. Any other may well be a
	// pipeline's, so there it must be at the top level.
	protectingKey    = regexp.MustCompile(`(keep|external|terraform|contracts)"?\s*:`)
	topProtectingKey = regexp.MustCompile(`(?m)^` + protectingKey.String())
)

// misnamedIn returns the files in a folder that were meant to be its configuration.
func misnamedIn(dir string) (misnamed []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		name, path := entry.Name(), filepath.Join(dir, entry.Name())
		if !resemblesConfigName(name) || SameFile(path, filepath.Join(dir, configName)) {
			continue
		}
		key := topProtectingKey
		if strings.HasPrefix(name, ".") {
			key = protectingKey
		}
		if text, _ := textfile.ReadFile(path, maxYAML); name == shortName || key.Match(text) {
			misnamed = append(misnamed, path)
		}
	}
	return misnamed
}

func resemblesConfigName(name string) bool {
	name = strings.ToLower(strings.TrimSpace(name))
	stem := addedEnding.ReplaceAllString(name, "")
	switch {
	case strings.HasSuffix(name, "~"), stem == "nsgtidy" && !strings.Contains(name, ".y"):
		return false // an editor's backup, the program, or a report
	case stem == name && stem != ".nsgtidy":
		return levenshtein.Distance(name, configName, nil) <= 2
	}
	return levenshtein.Distance(stem, ".nsgtidy", nil) <= 2
}

// SameFile reports whether two paths lead to one file, or would once it exists.
func SameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	if errA != nil || errB != nil {
		return paths.Absolute(a) == paths.Absolute(b)
	}
	return os.SameFile(infoA, infoB)
}
