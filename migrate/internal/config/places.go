package config

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/agext/levenshtein"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfrun"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
	"github.com/nsgtidy/nsgtidy/migrate/textfile"
)

// FolderOf returns the folder that a source is, or that a state or a plan comes from.
func FolderOf(source string) string {
	if paths.IsFolder(source) {
		return source
	}
	dir, _ := tfrun.FolderOf(source)
	return dir
}

// foldersAbove returns a folder's ancestors up to the root of its repository. Outside a
// repository they end at the folder where --recursive started. A linked folder has two
// sets of ancestors, and both count.
func (g *gatherer) foldersAbove(start string) (dirs []string) {
	for _, dir := range slices.Compact([]string{paths.Absolute(start), paths.Real(start)}) {
		top := cmp.Or(paths.RepositoryRoot(dir), g.searchedFolderOf(dir), dir)
		for dir != top {
			dir = filepath.Dir(dir)
			dirs = append(dirs, paths.Relative(dir))
		}
	}
	return dirs
}

func (g *gatherer) searchedFolderOf(dir string) string {
	if !g.options.Recursive {
		return ""
	}
	for _, typed := range g.options.Terraform {
		if paths.IsUnder(paths.Absolute(typed), dir) {
			return paths.Absolute(typed)
		}
	}
	return ""
}

// shortName ends the run with an error. Other wrong names only refuse deletions.
const shortName = ".nsgtidy.yml"

var (
	// addedEnding is what an editor that hides endings puts after the name that was typed.
	addedEnding = regexp.MustCompile(`(\.yaml|\.yml)?(\.txt|\.rtf|\.yaml|\.yml)+$`)
	// protectingKey counts anywhere in a hidden file. A file such as nsgtidy.yml may
	// be a pipeline's definition, so there the key must be at the top level.
	protectingKey    = regexp.MustCompile(`(keep|external|terraform|contracts)"?\s*:`)
	topProtectingKey = regexp.MustCompile(`(?m)^` + protectingKey.String())
)

// misnamedIn returns the files in a folder that were meant to be its configuration.
func misnamedIn(dir string) (misnamed []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		name := entry.Name()
		path := filepath.Join(dir, name)
		if !resemblesConfigName(name) || paths.SameFile(path, filepath.Join(dir, configName)) {
			continue
		}
		key := topProtectingKey
		if strings.HasPrefix(name, ".") {
			key = protectingKey
		}
		text, _ := textfile.ReadFile(path, maxYAML)
		if name == shortName || key.Match(text) {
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
