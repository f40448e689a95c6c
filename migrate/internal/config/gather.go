package config

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/roots"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfrun"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// fileRole is how a configuration file was found, which decides how much of it
// counts. Its keep and external lists always count for the whole run.
type fileRole int

const (
	// ofRun is the file of the working folder, of --config or of a cluster's folder. All of it counts.
	ofRun fileRole = iota
	// ofSource is the file in a source's folder. A legacy glob that names no NSGs applies
	// only to that source's NSGs, since one folder's leftover may be another folder's rule.
	ofSource
	// besideState is the file in the folder of a state or a plan. Its legacy list is
	// not used, and the sources that it lists only protect.
	besideState
	// aboveRun is a file further up, and counts as besideState does. Nobody named it, so a
	// broken one does not end the run: it refuses deletions, as an unreadable source does.
	aboveRun
	// behindConfig is the working folder's file when --config names another. It counts as
	// aboveRun does, without its waivers: --config replaces what a file allows, and adds to what it protects.
	behindConfig
	// ofProtector is the file of a source that only protects. It counts as aboveRun
	// does, without its contracts and waivers, which are for that folder's own runs.
	ofProtector
)

func (role fileRole) mayDelete() bool { return role == ofRun || role == ofSource }

// gatherer reads configuration files in the order of their roles, so that a file
// which is found in two ways gets the role that counts for more.
type gatherer struct {
	Settings
	options SourceOptions
	// The keys of these maps are real paths. sourceAt gives an index into Sources.
	sourceAt     map[string]int
	searchedDirs map[string]bool
	// Several folders may link to one file. readPlaces has each link, and readFiles the file.
	readPlaces map[string]bool
	readFiles  map[string]bool
	// environments holds those of each root, from all files.
	environments map[string][]tfrun.Environment
	// localWaivers name no NSGs, and come from files that are not the run's own.
	localWaivers []policy.Waiver
}

func newGatherer(options SourceOptions, typed policy.Spec) *gatherer {
	return &gatherer{
		Settings: Settings{
			Policy: typed.Clone(),
			Lists:  []roots.List{{Entries: options.Terraform, Recursive: options.Recursive}},
			typed:  map[string]bool{},
		},
		options:      options,
		sourceAt:     map[string]int{},
		searchedDirs: map[string]bool{},
		readPlaces:   map[string]bool{},
		readFiles:    map[string]bool{},
		environments: map[string][]tfrun.Environment{},
	}
}

// readRunFiles reads the run's own files. Their source lists are searched later, once
// every !PATTERN is known.
func (g *gatherer) readRunFiles(ctx context.Context, dirs []string) error {
	var files []string
	if g.options.Config == "" {
		dirs = append([]string{"."}, dirs...)
	} else {
		files = append(files, g.options.Config)
		g.remember(g.options.Config)
	}
	for _, dir := range dirs {
		path, err := g.lookIn(dir)
		if err != nil {
			return err
		}
		files = append(files, path)
	}
	for _, path := range files {
		// --config may name a pipe that never ends.
		list, err := parallel.Await(ctx, 0, func() (roots.List, error) { return g.readFile(path, ofRun, "") })
		if err != nil {
			return err
		}
		g.Lists = append(g.Lists, list)
	}
	return nil
}

// addAskedSources adds the sources of the run's lists, and those that the files in their folders list.
func (g *gatherer) addAskedSources(ctx context.Context) error {
	for _, list := range g.Lists[1:] {
		if _, err := g.addSources(ctx, list, ofRun); err != nil {
			return err
		}
	}
	typed, err := g.addSources(ctx, g.Lists[0], ofRun)
	if err != nil {
		return err
	}
	// With no typed source left, the files' sources would choose the NSGs instead.
	isWanted := func(entry string) bool { return !strings.HasPrefix(entry, "!") }
	if len(typed) == 0 && slices.ContainsFunc(g.options.Terraform, isWanted) {
		return &nsg.Error{Message: "all that --terraform names is left out by a !PATTERN", Hint: "leave out less"}
	}
	for _, path := range typed {
		g.typed[path] = true
	}
	for i := 0; i < len(g.Sources); i++ { // reading a folder may add sources
		ref := g.Sources[i]
		if !paths.IsFolder(ref.Path) {
			continue
		}
		err := g.readFolder(ctx, ref.Path, ofSource)
		switch {
		case err == nil:
		case ref.Found:
			g.Sources[i].Err = err
		default:
			return err
		}
	}
	return g.assignEnvironmentFlags()
}

func (g *gatherer) askedFolders() []string {
	return slices.DeleteFunc(g.AskedPaths(), func(path string) bool { return !paths.IsFolder(path) })
}

// finish reads the files that only protect: those beside states and plans, those above
// the sources and the run's own folders, and those of the sources that only protect.
func (g *gatherer) finish(ctx context.Context, ownDirs []string) (*Settings, error) {
	g.protectFrom(ctx, behindConfig, ".")
	ownDirs = append([]string{"."}, ownDirs...)
	for _, dir := range ownDirs {
		for _, path := range ClusterSources(dir) {
			g.addSource(source.Ref{Path: path, Found: true, OnlyProtects: true})
		}
	}
	starts := slices.Clone(ownDirs)
	for _, path := range g.AskedPaths() {
		if paths.IsFolder(path) {
			starts = append(starts, path)
		}
		if !paths.IsFile(path) {
			continue
		}
		starts = append(starts, FolderOf(path))
		// A workspace's state lies below its root module, so these may be two folders.
		for _, dir := range []string{filepath.Dir(path), FolderOf(path)} {
			if err := g.readFolder(ctx, dir, besideState); err != nil {
				return nil, err
			}
		}
	}
	for _, dir := range starts {
		g.protectFrom(ctx, aboveRun, g.foldersAbove(dir)...)
	}
	for i := 0; i < len(g.Sources); i++ { // reading a folder may add sources
		ref := g.Sources[i]
		if ref.OnlyProtects && ref.Err == nil {
			dir := FolderOf(ref.Path)
			g.protectFrom(ctx, ofProtector, dir)
			g.protectFrom(ctx, ofProtector, g.foldersAbove(dir)...)
		}
	}
	g.scopeLocalWaivers(ownDirs)
	_, err := check.NewPolicy(g.Policy)
	return &g.Settings, cmp.Or(ctx.Err(), err, g.expandEnvironments())
}

// scopeLocalWaivers limits each local waiver to the sources under its file, so that what
// dev accepts does not pass in prod. A file above one of the run's own folders has no limit.
func (g *gatherer) scopeLocalWaivers(ownDirs []string) {
	if len(g.localWaivers) == 0 {
		return
	}
	ownDirsUnder := byAncestor(ownDirs)
	sourcesUnder := byAncestor(g.AskedPaths())
	for _, waiver := range g.localWaivers {
		dir := paths.Real(filepath.Dir(waiver.File))
		if len(ownDirsUnder[dir]) == 0 {
			waiver.Sources = sourcesUnder[dir]
			if len(waiver.Sources) == 0 {
				continue
			}
		}
		g.Policy.Waivers = append(g.Policy.Waivers, waiver)
	}
}

// byAncestor files each path under its own real path and that of each folder above it.
// A linked folder has two sets of ancestors, and both count.
func byAncestor(all []string) map[string][]string {
	under := map[string][]string{}
	for _, path := range all {
		seen := map[string]bool{}
		for _, dir := range []string{paths.Absolute(path), paths.Real(path)} {
			for ; !seen[dir]; dir = filepath.Dir(dir) {
				seen[dir] = true
				key := paths.Real(dir)
				if filed := under[key]; len(filed) == 0 || filed[len(filed)-1] != path {
					under[key] = append(filed, path)
				}
			}
		}
	}
	return under
}

// protectFrom reads the files in folders that nobody named.
func (g *gatherer) protectFrom(ctx context.Context, role fileRole, dirs ...string) {
	for _, dir := range dirs {
		if err := g.readFolder(ctx, dir, role); err != nil {
			g.addUnreadable(filepath.Join(dir, configName), err)
		}
	}
}

// addUnreadable records a file that cannot be used. It refuses deletions, since it may protect any rule.
func (g *gatherer) addUnreadable(path string, err error) {
	g.Sources = append(g.Sources, source.Ref{Path: path, OnlyProtects: true, Err: err})
}

func (g *gatherer) readFolder(ctx context.Context, dir string, role fileRole) error {
	path, err := g.lookIn(dir)
	if err != nil {
		return err
	}
	return g.readFileAndSources(ctx, path, role, dir)
}

func (g *gatherer) readFileAndSources(ctx context.Context, path string, role fileRole, folder string) error {
	list, err := g.readFile(path, role, folder)
	if err != nil {
		return err
	}
	_, err = g.addSources(ctx, list, role)
	return err
}

// lookIn returns the path of a folder's file, or "" if the folder has none or was searched before.
func (g *gatherer) lookIn(dir string) (string, error) {
	key := paths.Real(dir)
	if g.searchedDirs[key] {
		return "", nil
	}
	g.searchedDirs[key] = true
	g.remember(dir)
	for _, path := range misnamedIn(dir) {
		err := &nsg.Error{
			Message: path + " would be ignored, with any keep list in it",
			Hint:    "rename it to " + configName,
		}
		switch {
		case g.options.Config != "" && paths.SameFile(path, g.options.Config):
		case filepath.Base(path) == shortName:
			return "", err
		default:
			g.addUnreadable(path, err)
		}
	}
	if path := filepath.Join(dir, configName); paths.Exists(path) {
		return path, nil
	}
	return "", nil
}

// remember records a place that a saved plan must search again. The plan may be carried
// out in another checkout or from another folder, so the path is kept absolute and as given.
func (g *gatherer) remember(place string) {
	g.Policy.ConfigDirs = append(g.Policy.ConfigDirs, paths.Real(place))
	if !filepath.IsAbs(place) {
		g.Policy.ConfigDirs = append(g.Policy.ConfigDirs, filepath.Clean(place))
	}
}

// readFile adds what counts of a file to the policy, and returns its terraform list.
// It does nothing for an empty path, or for a path that it has read before.
func (g *gatherer) readFile(path string, role fileRole, folder string) (roots.List, error) {
	place := filepath.Join(paths.Real(filepath.Dir(path)), filepath.Base(path))
	if path == "" || g.readPlaces[place] {
		return roots.List{}, nil
	}
	g.readPlaces[place] = true
	file, listed, err := readConfig(path)
	if err != nil {
		return roots.List{}, err
	}
	if !g.readFiles[paths.Real(path)] {
		g.readFiles[paths.Real(path)] = true
		g.Files = append(g.Files, path)
		g.Policy.Keep = append(g.Policy.Keep, file.Keep...)
		g.Policy.External = append(g.Policy.External, file.External...)
		if role != ofProtector {
			g.Policy.Contracts = append(g.Policy.Contracts, file.Contracts...)
		}
	}
	for _, waiver := range file.Waivers {
		switch {
		case role == ofProtector || role == behindConfig:
		case role == ofRun || len(waiver.Groups) > 0:
			g.Policy.Waivers = append(g.Policy.Waivers, waiver)
		default:
			g.localWaivers = append(g.localWaivers, waiver)
		}
	}
	for _, glob := range file.Legacy {
		if role == ofSource && len(glob.Groups) == 0 {
			glob.Sources = []string{folder}
		}
		if role.mayDelete() {
			g.Policy.Legacy = append(g.Policy.Legacy, glob)
		}
	}
	list := roots.List{Dir: filepath.Dir(path)}
	for _, entry := range listed {
		list.Entries = append(list.Entries, entry.Path)
		if err := g.addEnvironments(entry, path); err != nil {
			return roots.List{}, err
		}
	}
	return list, nil
}

// addSources adds the sources of a list, and returns their paths as Sources spells them.
func (g *gatherer) addSources(ctx context.Context, list roots.List, role fileRole) ([]string, error) {
	if len(list.Entries) == 0 {
		return nil, nil
	}
	found, err := roots.Find(ctx, list, g.Lists...)
	if err != nil && list.Dir != "" {
		return nil, &nsg.Error{
			Message: "the terraform list of the configuration in " + list.Dir + ": " + err.Error(),
			Hint:    nsg.Hint(err), Err: err,
		}
	}
	var added []string
	for _, root := range found {
		ref := source.Ref{Path: root.Path, Found: root.Found, Err: root.Err, OnlyProtects: !role.mayDelete()}
		added = append(added, g.addSource(ref))
	}
	return added, err
}

// addSource adds a source unless it is known, and returns its path as Sources spells it.
func (g *gatherer) addSource(ref source.Ref) string {
	key := paths.Real(ref.Path)
	i, known := g.sourceAt[key]
	switch {
	case !known:
		i = len(g.Sources)
		g.sourceAt[key] = i
		g.Sources = append(g.Sources, ref)
	case !ref.Found && !ref.OnlyProtects:
		g.Sources[i].Found = false
	}
	return g.Sources[i].Path
}
