package config

import (
	"context"
	"path/filepath"

	"al.essio.dev/pkg/shellescape"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/roots"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// ReadDistantFiles adds the keep and external lists of the repository's remaining configuration files to the policy.
// It walks the whole repository. It returns an unreadable source for each broken file, which may protect any rule.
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
	for _, path := range roots.FilesNamed(ctx, []string{configName, shortName}, source.Repositories(sources)) {
		if !paths.IsFile(path) || roots.IsLeftOut(path, s.Lists) || !isFirst(isRead, paths.Real(path)) {
			continue
		}
		file, err := readConfig(path)
		if filepath.Base(path) == shortName {
			err = misnamed(path)
		}
		if err != nil {
			hint := nsg.Hint(err) + ", or leave its folder out with --terraform " +
				shellescape.Quote("!"+filepath.Dir(path))
			err = &nsg.Error{Message: err.Error(), Hint: hint}
			broken = append(broken, source.Ref{Path: path, OnlyProtects: true, Err: err})
			continue
		}
		s.Policy.DistantKeep = append(s.Policy.DistantKeep, file.Keep...)
		s.Policy.DistantExternal = append(s.Policy.DistantExternal, file.External...)
	}
	return broken
}
