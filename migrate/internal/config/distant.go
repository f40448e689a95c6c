package config

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/roots"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// ReadDistantFiles fills in the policy's DistantKeep from the repository's remaining configuration files. It walks
// the whole repository, so call it only if a rule is undeclared. It returns the error of each broken file's folder.
func (s *Settings) ReadDistantFiles(ctx context.Context) (broken []source.Ref) {
	isRead := map[string]bool{}
	for _, path := range s.Files {
		isRead[paths.Real(path)] = true
	}
	sources := lists.Map(s.Sources, func(ref source.Ref) string { return ref.Path })
	for _, path := range sources { // a broken file that was tried already is an unreadable source, or is in one
		isRead[paths.Real(path)] = true
		isRead[paths.Real(filepath.Join(path, configName))] = true
	}
	for _, path := range roots.FilesNamed(ctx, configName, source.Repositories(sources)) {
		if roots.IsLeftOut(path, s.Lists) || !isFirst(isRead, paths.Real(path)) {
			continue
		}
		if file, err := readConfig(path); err != nil {
			broken = append(broken, source.Ref{Path: filepath.Dir(path), Err: err})
		} else {
			s.Policy.DistantKeep = slices.Concat(s.Policy.DistantKeep, file.Keep, file.External)
		}
	}
	return broken
}
