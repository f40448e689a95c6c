package leftbehind

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/claims"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// version holds the rules and moved blocks of a root module's code in one commit, or on disk today.
type version struct {
	// byName is keyed by [nsg.Rule.Key].
	byName map[string][]claims.CodeRule
	moves  []tfconfig.Move
	err    error
}

func (t *timeline) versionAt(index int) *version { return t.read(t.commits[index].Hash) }

func (t *timeline) read(commit string) *version {
	switch {
	case t.versions[commit] != nil:
	case len(t.versions) >= maxVersions:
		t.versions[commit] = &version{err: errors.New("too many commits were read before it")}
	default:
		t.versions[commit] = t.load(t.repository.Files(commit))
	}
	return t.versions[commit]
}

// load evaluates the first of the root's folders that has code in a commit.
func (t *timeline) load(files fs.FS) *version {
	ctx, repay := tfconfig.BorrowBudget(t.ctx)
	defer repay()
	for _, dir := range t.rootDirs {
		config, err := tfconfig.ReadTree(ctx, files, dir, t.root.Config.Dialect)
		switch {
		case errors.Is(err, fs.ErrNotExist), err == nil && len(config.Root.Files) == 0:
			continue
		case err != nil:
			return &version{err: err}
		}
		t.previous = config
		// Evaluate with today's variables first. A var-file may list the rules, and then only the commit's own copy of
		// that file has the old rules, so also evaluate with that copy taking precedence.
		today := t.root.Run.Variables
		then := today.InTree(files, dir, func(onDisk string) (string, bool) { return t.pathWithRootAt(dir, onDisk) })
		readings := []tfconfig.Variables{today.Over(then)}
		if len(today.Paths) > 0 {
			readings = append(readings, then.Over(today))
		}
		v := t.evaluate(ctx, config, readings...)
		for _, file := range slices.Concat(config.Paths(), then.Paths) {
			t.watch(filepath.ToSlash(file))
		}
		return v
	}
	return &version{}
}

// pathWithRootAt returns a file's path in a commit that has the root in dir. A file under the root moved with it.
func (t *timeline) pathWithRootAt(dir, onDisk string) (name string, isInRepository bool) {
	if below, isBelow := paths.Below(paths.Real(t.root.CodeDir), paths.Real(onDisk)); isBelow {
		return path.Join(dir, filepath.ToSlash(below)), true
	}
	return t.repository.Path(onDisk)
}

func (t *timeline) evaluate(ctx context.Context, config *tfconfig.Config, readings ...tfconfig.Variables) *version {
	v := &version{byName: map[string][]claims.CodeRule{}, moves: config.Moves()}
	for _, variables := range readings {
		run := t.root.Run
		run.Variables = variables
		rules, err := claims.CodeRules(ctx, config, run)
		if err != nil {
			return &version{err: err}
		}
		for _, rule := range rules {
			if t.ruleKeys[rule.Key()] {
				v.byName[rule.Key()] = append(v.byName[rule.Key()], rule)
			}
		}
	}
	t.released = append(t.released, lists.Without(config.Released(), t.released...)...)
	return v
}

// addressToday translates an address in an old version through the moved blocks that were added since. People
// delete a moved block once it is applied, so the blocks in today's code are not enough.
func (t *timeline) addressToday(address string, old *version) string {
	var newer []*version
	for _, commit := range t.commits {
		v := t.versions[commit.Hash]
		if v == old {
			break
		}
		if v != nil {
			newer = append(newer, v)
		}
	}
	slices.Reverse(newer)
	applied := slices.Clone(old.moves)
	for _, v := range append(newer, t.today) {
		added := lists.Without(v.moves, applied...)
		address = tfconfig.FollowMoves(address, added)
		applied = append(applied, added...)
	}
	return address
}
