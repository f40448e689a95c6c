package config

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/roots"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfrun"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// fileRole tells how a configuration file was found. Each role uses less of its file than the role before. The
// keep and external lists always apply, to the whole run.
type fileRole int

const (
	// ofRun is the run's own file: that of the working folder, --config or a cluster's folder. All of it applies.
	ofRun fileRole = iota
	// ofSource is the file in a source's folder. A legacy glob that names no NSGs applies
	// only to that source's NSGs, since one folder's leftover may be another folder's rule.
	ofSource
	// nearSource is a file next to a state or a plan, or in a folder above a source. Its legacy list is ignored, and
	// the sources that it lists only protect.
	nearSource
	// behindConfig is the working folder's file when --config names another. Its waivers are ignored too: --config
	// can add to this file's protections, but replaces what it allows.
	behindConfig
	// ofProtector is the file of a source that only protects. Its contracts are ignored too.
	ofProtector
)

// gatherer builds the Settings. It reads configuration files in the order of their roles, so that a file which
// is found in two ways gets the role that uses more of the file.
type gatherer struct {
	Settings
	options SourceOptions
	// sourceAt gives the index in Sources for a real path.
	sourceAt map[string]int
	// visited holds the folders that were searched, each with a final slash, and the files that were read.
	visited map[string]bool
	// realFiles holds the real paths of the Files. Several folders may link to one file.
	realFiles map[string]bool
	// environments holds the environments from all files, by the real path of their root module.
	environments map[string][]tfrun.Environment
	// localWaivers are the waivers that name no NSGs, from files whose role is not ofRun.
	localWaivers []policy.Waiver
}

func newGatherer(options SourceOptions, typed policy.Spec) *gatherer {
	typed.LeftOut = lists.Filter(options.Terraform, isExclusion)
	return &gatherer{
		Settings: Settings{
			Policy: typed.Clone(),
			Lists:  []roots.Patterns{{Entries: options.Terraform, Recursive: options.Recursive}},
			typed:  map[string]bool{},
		},
		options:      options,
		sourceAt:     map[string]int{},
		visited:      map[string]bool{},
		realFiles:    map[string]bool{},
		environments: map[string][]tfrun.Environment{},
	}
}

func isExclusion(entry string) bool { return strings.HasPrefix(entry, "!") }

// isFirst adds a key to a set, and reports whether the key is new there.
func isFirst(set map[string]bool, key string) bool {
	isNew := !set[key]
	set[key] = true
	return isNew
}

// readRunFiles reads the run's own files. Their terraform lists are searched later, once
// every !PATTERN is known.
func (g *gatherer) readRunFiles(dirs []string) error {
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
		list, err := g.readFile(path, ofRun, "")
		if err != nil {
			return err
		}
		g.Lists = append(g.Lists, list)
	}
	return nil
}

// addAskedSources adds the sources of g.Lists, and then those listed by each source folder's own .nsgtidy.yaml.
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
	// If every --terraform source were excluded, the configuration files' sources would select the NSGs instead.
	if len(typed) == 0 && len(g.options.Terraform) > len(g.Policy.LeftOut) {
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
		if err != nil && !ref.Found {
			return err
		}
		g.Sources[i].Err = cmp.Or(err, ref.Err)
	}
	return g.assignEnvironmentFlags()
}

// finish reads the remaining files, whose roles are nearSource or later, and returns the settings. It looks next
// to states and plans, above the sources and the run's own folders, and in and above the sources that only
// protect.
func (g *gatherer) finish(ctx context.Context, ownDirs []string) (*Settings, error) {
	g.protectFrom(ctx, behindConfig, ".")
	ownDirs = append([]string{"."}, ownDirs...)
	for _, dir := range ownDirs {
		for _, path := range ClusterSources(dir) {
			g.addSource(source.Ref{Path: path, Found: true, OnlyProtects: true})
		}
	}
	files := lists.Filter(g.AskedPaths(), paths.IsFile)
	for _, path := range files {
		// A workspace's state lies below its root module, so these may be two folders.
		root := tfrun.FolderOf(path)
		err := cmp.Or(g.readFolder(ctx, filepath.Dir(path), nearSource), g.readFolder(ctx, root, nearSource))
		if err != nil {
			return nil, err
		}
	}
	folders := lists.Filter(g.AskedPaths(), paths.IsFolder)
	for _, dir := range slices.Concat(ownDirs, folders, lists.Map(files, tfrun.FolderOf)) {
		g.protectFrom(ctx, nearSource, g.foldersAbove(dir)...)
	}
	for i := 0; i < len(g.Sources); i++ { // reading a folder may add sources
		ref := g.Sources[i]
		if ref.OnlyProtects && ref.Err == nil {
			dir := tfrun.FolderOf(ref.Path)
			g.protectFrom(ctx, ofProtector, dir)
			g.protectFrom(ctx, ofProtector, g.foldersAbove(dir)...)
		}
	}
	if len(g.localWaivers) > 0 {
		g.scopeLocalWaivers(ownDirs)
	}
	_, err := check.NewPolicy(g.Policy)
	return &g.Settings, cmp.Or(ctx.Err(), err, g.expandEnvironments())
}

// scopeLocalWaivers limits each local waiver to the sources under its file's folder, so that a waiver for dev
// does not apply to prod. A file above one of the run's own folders has no limit.
func (g *gatherer) scopeLocalWaivers(ownDirs []string) {
	ownDirsUnder := byAncestor(ownDirs)
	sourcesUnder := byAncestor(g.AskedPaths())
	for _, waiver := range g.localWaivers {
		dir := paths.Real(filepath.Dir(waiver.File))
		switch {
		case len(ownDirsUnder[dir]) > 0:
			g.Policy.Waivers = append(g.Policy.Waivers, waiver)
		case len(sourcesUnder[dir]) > 0:
			waiver.Sources = sourcesUnder[dir]
			g.Policy.Waivers = append(g.Policy.Waivers, waiver)
		}
	}
}

// protectFrom reads the configuration files in folders that the user did not name. A broken file there blocks
// deletions, but does not end the run.
func (g *gatherer) protectFrom(ctx context.Context, role fileRole, dirs ...string) {
	for _, dir := range dirs {
		g.refuseIfFailed(filepath.Join(dir, configName), g.readFolder(ctx, dir, role))
	}
}

// refuseIfFailed records a broken configuration file as an unreadable source. That blocks deletions, since the
// file may protect any rule.
func (g *gatherer) refuseIfFailed(path string, err error) {
	if err != nil {
		g.Sources = append(g.Sources, source.Ref{Path: path, OnlyProtects: true, Err: err})
	}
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
	if err == nil {
		_, err = g.addSources(ctx, list, role)
	}
	return err
}

// lookIn returns the path of a folder's .nsgtidy.yaml, or "" if the folder has none or was searched before.
func (g *gatherer) lookIn(dir string) (string, error) {
	if !isFirst(g.visited, paths.Real(dir)+"/") {
		return "", nil
	}
	g.remember(dir)
	for _, path := range misnamedIn(dir) {
		err := misnamed(path)
		switch {
		case g.options.Config != "" && paths.SameFile(path, g.options.Config):
		case filepath.Base(path) == shortName:
			return "", err
		default:
			g.refuseIfFailed(path, err)
		}
	}
	if path := filepath.Join(dir, configName); paths.Exists(path) {
		return path, nil
	}
	return "", nil
}

func misnamed(path string) error {
	return &nsg.Error{Message: path + " would be ignored, with any keep list in it", Hint: "rename it to " + configName}
}

// remember records a folder or file that a saved plan must search again. The plan may be carried out in another
// checkout or from another folder, so both the absolute and the relative path are kept.
func (g *gatherer) remember(place string) {
	g.Policy.ConfigDirs = append(g.Policy.ConfigDirs, paths.Real(place))
	if !filepath.IsAbs(place) {
		g.Policy.ConfigDirs = append(g.Policy.ConfigDirs, filepath.Clean(place))
	}
}

// readFile adds to the policy the parts of a file that its role allows, and returns the file's terraform list.
// It does nothing for an empty path, or for a path that it has read before.
func (g *gatherer) readFile(path string, role fileRole, folder string) (roots.Patterns, error) {
	list := roots.Patterns{Dir: filepath.Dir(path)}
	if path == "" || !isFirst(g.visited, filepath.Join(paths.Real(list.Dir), filepath.Base(path))) {
		return list, nil
	}
	file, err := readConfig(path)
	if err != nil {
		return list, err
	}
	g.addPolicy(file, role, folder)
	for _, entry := range file.sources {
		list.Entries = append(list.Entries, entry.path)
		err = cmp.Or(err, g.addEnvironments(file, entry))
	}
	return list, err
}

func (g *gatherer) addPolicy(file *configFile, role fileRole, folder string) {
	if isFirst(g.realFiles, paths.Real(file.path)) {
		g.Files = append(g.Files, file.path)
		g.Policy.Keep = append(g.Policy.Keep, file.Keep...)
		g.Policy.External = append(g.Policy.External, file.External...)
		if role < ofProtector {
			g.Policy.Contracts = append(g.Policy.Contracts, file.Contracts...)
		}
	}
	for _, waiver := range file.Waivers {
		switch {
		case role >= behindConfig:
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
		if role < nearSource {
			g.Policy.Legacy = append(g.Policy.Legacy, glob)
		}
	}
}

// addSources adds the sources of a list, and returns their paths as stored in g.Sources.
func (g *gatherer) addSources(ctx context.Context, list roots.Patterns, role fileRole) ([]string, error) {
	if len(list.Entries) == 0 {
		return nil, nil
	}
	found, err := roots.Find(ctx, list, g.Lists...)
	if err != nil && list.Dir != "" {
		err = fmt.Errorf("the terraform list of the configuration in %s: %w", list.Dir, err)
	}
	return lists.Map(found, func(root roots.Root) string {
		return g.addSource(source.Ref{Path: root.Path, Found: root.Found, Err: root.Err, OnlyProtects: role > ofSource})
	}), err
}

// addSource adds a source unless it is known, and returns its path as stored in g.Sources.
func (g *gatherer) addSource(ref source.Ref) string {
	key := paths.Real(ref.Path)
	i, isKnown := g.sourceAt[key]
	switch {
	case !isKnown:
		i = len(g.Sources)
		g.sourceAt[key] = i
		g.Sources = append(g.Sources, ref)
	case !ref.Found && !ref.OnlyProtects:
		g.Sources[i].Found = false
	}
	return g.Sources[i].Path
}
