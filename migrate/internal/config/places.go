package config

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/agext/levenshtein"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
	"github.com/nsgtidy/nsgtidy/migrate/textfile"
)

// foldersAbove returns a folder's ancestors up to the root of its repository. Outside a
// repository they end at the folder where --recursive started. A linked folder has two
// sets of ancestors, and both count.
func (g *gatherer) foldersAbove(start string) (dirs []string) {
	for _, dir := range slices.Compact([]string{paths.Absolute(start), paths.Real(start)}) {
		top := paths.RepositoryRoot(dir)
		for _, typed := range g.options.Terraform {
			if top == "" && g.options.Recursive && paths.IsUnder(paths.Absolute(typed), dir) {
				top = paths.Absolute(typed)
			}
		}
		for top != "" && dir != top {
			dir = filepath.Dir(dir)
			dirs = append(dirs, paths.Relative(dir))
		}
	}
	return dirs
}

// byAncestor maps the real path of each folder to the given paths that are at or under that folder.
func byAncestor(all []string) map[string][]string {
	under := map[string][]string{}
	for _, path := range all {
		var ancestors []string
		for _, dir := range []string{paths.Absolute(path), paths.Real(path)} {
			for ; !slices.Contains(ancestors, dir); dir = filepath.Dir(dir) {
				ancestors = append(ancestors, dir)
			}
		}
		for _, dir := range lists.Unique(lists.Map(ancestors, paths.Real)) {
			under[dir] = append(under[dir], path)
		}
	}
	return under
}

// shortName is the commonest wrong file name, and ends the run with an error. Other wrong names only block deletions.
const shortName = ".nsgtidy.yml"

var (
	// addedEnding matches the extensions of a name such as .nsgtidy.yaml.txt, which Notepad may save.
	addedEnding = regexp.MustCompile(`(\.yaml|\.yml)?(\.txt|\.rtf|\.yaml|\.yml)+$`)
	// protectingKey matches a key which shows that a hidden file was meant as a configuration. A visible file such
	// as nsgtidy.yml may define a pipeline, so it must have the key at the top level.
	protectingKey    = regexp.MustCompile(`(keep|external|terraform|contracts)"?\s*:`)
	topProtectingKey = regexp.MustCompile(`(?m)^` + protectingKey.String())
)

// misnamedIn returns the files in a folder that seem to be a .nsgtidy.yaml under a wrong name.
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
		content, _ := textfile.ReadFile(path, maxYAML)
		if name == shortName || key.Match(content) {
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
