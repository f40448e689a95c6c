package target

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// Settings are the flags and the configuration files together.
type Settings struct {
	Policy migrate.Policy
	// Sources holds each source once, those that only protect last.
	Sources []migrate.SourceRef
	// Files are the configuration files that were read.
	Files []string
	// typed holds the paths of the Sources that --terraform means.
	typed map[string]bool
}

// reach is how much of a configuration file counts, which follows from how it was
// found. What protects a rule reaches further than what deletes one.
type reach int

const (
	// ofRun is for the working folder, --config and a cluster folder: all counts.
	ofRun reach = iota
	// ofFolder is for a source's folder. A legacy glob that names no groups is only
	// for that source's: one folder's leftover may be another's rule.
	ofFolder
	// besideFile is for the folder of a state or a plan. Its legacy list is not
	// used, and its sources only protect.
	besideFile
	// above is the same for a folder further up. Nobody named such a file, so one
	// that is broken does not end the run: it is a source that cannot be read.
	above
	// ofProtector is the same for the folder of a source that only protects, less
	// the contracts and waivers, which are for that folder's own runs.
	ofProtector
)

// gatherer reads configuration files from the widest reach to the narrowest, so
// that a file which is found in two ways counts for the most.
type gatherer struct {
	Settings
	flags Flags
	// lists are the source lists of the flags and of the files of the run. What one
	// of them leaves out, no pattern finds.
	lists []migrate.SourceList
	// sourceAt indexes Sources. Its keys, and those of the sets, are [paths.Real] ones.
	sourceAt             map[string]int
	read, placed, looked map[string]bool
	// localWaivers name no groups, and are from files that are not the run's own.
	localWaivers []migrate.Waiver
}

func newGatherer(f Flags) *gatherer {
	return &gatherer{
		Settings: Settings{Policy: f.policy(), typed: map[string]bool{}},
		flags:    f, lists: []migrate.SourceList{{Entries: f.Terraform, Recursive: f.Recursive}},
		sourceAt: map[string]int{}, read: map[string]bool{}, placed: map[string]bool{}, looked: map[string]bool{},
	}
}

// Settings finds the sources and reads the configuration files. The files in dirs
// count as the working folder's does.
func (f Flags) Settings(ctx context.Context, dirs ...string) (*Settings, error) {
	g := newGatherer(f)
	if err := g.readRun(dirs); err != nil {
		return nil, err
	}
	if err := g.addAsked(ctx); err != nil {
		return nil, err
	}
	return g.finish(ctx, dirs)
}

// readRun reads the files that count for the whole run, and leaves their lists for later.
func (g *gatherer) readRun(dirs []string) error {
	var files []string
	if g.flags.Config == "" {
		dirs = append([]string{"."}, dirs...)
	} else {
		files = append(files, g.flags.Config)
		g.remember(g.flags.Config)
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
		g.lists = append(g.lists, list)
	}
	return nil
}

// addAsked adds the sources of the run's lists, and those that their folders' files list.
func (g *gatherer) addAsked(ctx context.Context) error {
	for _, list := range g.lists[1:] {
		if _, err := g.addSources(ctx, list, ofRun); err != nil {
			return err
		}
	}
	typed, err := g.addSources(ctx, g.lists[0], ofRun)
	if err != nil {
		return err
	}
	// Or else the files' sources would choose the groups in their place.
	isWanted := func(entry string) bool { return !strings.HasPrefix(entry, "!") }
	if len(typed) == 0 && slices.ContainsFunc(g.flags.Terraform, isWanted) {
		return &nsg.Error{Message: "all that --terraform names is left out by a !PATTERN", Hint: "leave out less"}
	}
	for _, path := range typed {
		g.typed[path] = true
	}
	for i := 0; i < len(g.Sources); i++ { // it grows
		source := g.Sources[i]
		if !paths.IsFolder(source.Path) {
			continue
		}
		if err := g.readFolder(ctx, source.Path, ofFolder); err != nil && !source.Found {
			return err
		} else if err != nil {
			g.Sources[i].Err = err
		}
	}
	return g.giveVarFiles()
}

// giveVarFiles hands them to the one folder that chooses the groups.
func (g *gatherer) giveVarFiles() error {
	if len(g.flags.VarFiles) == 0 {
		return nil
	}
	var folders []*migrate.SourceRef
	for i, source := range g.Sources {
		if g.chooses(source.Path) && paths.IsFolder(source.Path) {
			folders = append(folders, &g.Sources[i])
		}
	}
	switch len(folders) {
	case 0:
		return &nsg.Error{
			Message: "--var-file needs a configuration folder as --terraform",
			Hint:    "pass the folder, or leave out --var-file: a plan has its variables, and a state needs none",
		}
	case 1:
		folders[0].VarFiles = g.flags.VarFiles
		return nil
	}
	return &nsg.Error{
		Message: "--var-file is for one root module, and this run has " + folders[0].Path + " and " + folders[1].Path,
		Hint:    "run each by itself, or put its values in a *.auto.tfvars file in its folder",
	}
}

// chooses reports whether a source that was asked for also chooses groups. If some
// were typed, the configuration files' only add to what is declared: a run for one
// folder must not clean another's groups.
func (s *Settings) chooses(path string) bool { return len(s.typed) == 0 || s.typed[path] }

// finish reads the files that only protect: beside the sources, and above them and dirs.
func (g *gatherer) finish(ctx context.Context, dirs []string) (*Settings, error) {
	if g.flags.Config != "" {
		g.looked[paths.Real(".")] = true // --config takes the place of its file
	}
	own := append([]string{"."}, dirs...)
	dirs = slices.Clone(own)
	for _, source := range slices.Clone(g.Sources) {
		if source.OnlyProtects || !paths.IsFolder(source.Path) && !paths.IsFile(source.Path) {
			continue
		}
		dirs = append(dirs, source.Dir())
		if paths.IsFolder(source.Path) {
			continue
		}
		// For a workspace's state these are two folders.
		for _, dir := range []string{filepath.Dir(source.Path), source.Dir()} {
			if err := g.readFolder(ctx, dir, besideFile); err != nil {
				return nil, err
			}
		}
	}
	for _, dir := range dirs {
		g.protectFrom(ctx, above, g.foldersAbove(dir)...)
	}
	for i := 0; i < len(g.Sources); i++ { // it grows
		if source := g.Sources[i]; source.OnlyProtects && source.Err == nil {
			g.protectFrom(ctx, ofProtector, source.Dir())
			g.protectFrom(ctx, ofProtector, g.foldersAbove(source.Dir())...)
		}
	}
	g.placeWaivers(own)
	return &g.Settings, cmp.Or(ctx.Err(), g.Policy.Check())
}

// placeWaivers limits each local waiver to the sources under its file, unless one of
// the run's own folders is there too. What dev accepts must not pass in prod.
func (g *gatherer) placeWaivers(own []string) {
	for _, w := range g.localWaivers {
		isUnder := func(path string) bool { return paths.Contains(filepath.Dir(w.File), path) }
		if !slices.ContainsFunc(own, isUnder) {
			w.Sources = slices.DeleteFunc(g.asked(), func(path string) bool { return !isUnder(path) })
			if len(w.Sources) == 0 {
				continue
			}
		}
		g.Policy.Waivers = append(g.Policy.Waivers, w)
	}
}

// protectFrom reads the files in folders that nobody named.
func (g *gatherer) protectFrom(ctx context.Context, r reach, dirs ...string) {
	for _, dir := range dirs {
		if err := g.readFolder(ctx, dir, r); err != nil {
			g.addUnread(filepath.Join(dir, configName), err)
		}
	}
}

// addUnread lets a file that cannot be used refuse deletions, as it may have protected the rule.
func (g *gatherer) addUnread(path string, err error) {
	g.Sources = append(g.Sources, migrate.SourceRef{Path: path, OnlyProtects: true, Err: err})
}

func (g *gatherer) readFolder(ctx context.Context, dir string, r reach) error {
	path, err := g.lookIn(dir)
	if err != nil {
		return err
	}
	return g.readWithSources(ctx, path, r, dir)
}

func (g *gatherer) readWithSources(ctx context.Context, path string, r reach, folder string) error {
	list, err := g.readFile(path, r, folder)
	if err == nil {
		_, err = g.addSources(ctx, list, r)
	}
	return err
}

// lookIn returns the path of a folder's file, or "" if it has none or was looked in before.
func (g *gatherer) lookIn(dir string) (string, error) {
	key := paths.Real(dir)
	if g.looked[key] {
		return "", nil
	}
	g.looked[key] = true
	g.remember(dir)
	for _, path := range misnamedIn(dir) {
		err := &nsg.Error{
			Message: path + " would be ignored, with any keep list in it",
			Hint:    "rename it to " + configName,
		}
		switch {
		case g.flags.Config != "" && SameFile(path, g.flags.Config):
		case filepath.Base(path) == shortName:
			return "", err
		default:
			g.addUnread(path, err)
		}
	}
	if path := filepath.Join(dir, configName); paths.Exists(path) {
		return path, nil
	}
	return "", nil
}

// remember has a saved plan look at a place again. That may be in another checkout,
// or from another working folder, so the path is kept in both forms.
func (g *gatherer) remember(place string) {
	g.Policy.ConfigDirs = append(g.Policy.ConfigDirs, paths.Real(place))
	if !filepath.IsAbs(place) {
		g.Policy.ConfigDirs = append(g.Policy.ConfigDirs, filepath.Clean(place))
	}
}

// readFile adds what counts of a file to the policy, and returns its terraform list.
// It does nothing for an empty path, or for one that it has had.
func (g *gatherer) readFile(path string, r reach, folder string) (migrate.SourceList, error) {
	place := filepath.Join(paths.Real(filepath.Dir(path)), filepath.Base(path))
	if path == "" || g.placed[place] {
		return migrate.SourceList{}, nil
	}
	g.placed[place] = true
	file, listed, err := readConfig(path)
	if err != nil {
		return migrate.SourceList{}, err
	}
	p := &g.Policy
	// Folders may link to one file. What holds for the whole run is then taken once.
	if !g.read[paths.Real(path)] {
		g.read[paths.Real(path)] = true
		g.Files = append(g.Files, path)
		p.Keep, p.External = append(p.Keep, file.Keep...), append(p.External, file.External...)
		if r != ofProtector {
			p.Contracts = append(p.Contracts, file.Contracts...)
		}
	}
	for _, w := range file.Waivers {
		switch {
		case r == ofProtector:
		case r == ofRun || len(w.Groups) > 0:
			p.Waivers = append(p.Waivers, w)
		default:
			g.localWaivers = append(g.localWaivers, w)
		}
	}
	for _, glob := range file.Legacy {
		if r == ofFolder && len(glob.Groups) == 0 {
			glob.Sources = []string{folder}
		}
		if r.mayDelete() {
			p.Legacy = append(p.Legacy, glob)
		}
	}
	return migrate.SourceList{Dir: filepath.Dir(path), Entries: listed}, nil
}

func (r reach) mayDelete() bool { return r == ofRun || r == ofFolder }

// addSources returns the paths under which Sources has those of the list.
func (g *gatherer) addSources(ctx context.Context, list migrate.SourceList, r reach) (added []string, err error) {
	if len(list.Entries) == 0 {
		return nil, nil
	}
	refs, err := list.Find(ctx, g.lists...)
	if err != nil && list.Dir != "" {
		return nil, &nsg.Error{
			Message: "the terraform list of the configuration in " + list.Dir + ": " + err.Error(),
			Hint:    nsg.Hint(err), Err: err,
		}
	}
	for _, ref := range refs {
		ref.OnlyProtects = !r.mayDelete()
		added = append(added, g.addSource(ref))
	}
	return added, err
}

// addSource returns the path under which Sources has it.
func (g *gatherer) addSource(ref migrate.SourceRef) string {
	key := paths.Real(ref.Path)
	i, known := g.sourceAt[key]
	switch {
	case !known:
		i = len(g.Sources)
		g.sourceAt[key], g.Sources = i, append(g.Sources, ref)
	case !ref.Found && !ref.OnlyProtects:
		g.Sources[i].Found = false
	}
	return g.Sources[i].Path
}
