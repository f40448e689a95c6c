package tfrun

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/roots"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

var dependencyPath = regexp.MustCompile(`\bconfig_path\s*=\s*"(?:\$\{get_terragrunt_dir\(\)\}/)?([^"$]+)"`)

// KeepLockFiles returns a function that puts back the lock files of the units
// among dirs, and of those that they depend on. Terragrunt runs init where it
// sees the need, and then copies the lock file into the unit's folder.
func KeepLockFiles(dirs []string) (putBack func() error) {
	before := map[string][]byte{} // nil for a file that was absent
	for dirs = slices.Clone(dirs); len(dirs) > 0; dirs = dirs[1:] {
		dir := dirs[0]
		path := paths.Absolute(filepath.Join(dir, lockName))
		if _, seen := before[path]; seen || !roots.IsUnit(dir) {
			continue
		}
		lock, err := os.ReadFile(path)
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			continue
		}
		before[path] = lock
		settings, _ := readOptional(filepath.Join(dir, unitFile))
		for _, match := range dependencyPath.FindAllSubmatch(settings, -1) {
			dirs = append(dirs, paths.From(dir, string(match[1])))
		}
	}
	return func() (err error) {
		for path, lock := range before {
			now, readErr := os.ReadFile(path)
			switch {
			case lock == nil && readErr == nil:
				err = cmp.Or(err, os.Remove(path))
			case !bytes.Equal(now, lock):
				err = cmp.Or(err, os.WriteFile(path, lock, 0o644))
			}
		}
		return err
	}
}
