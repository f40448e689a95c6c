package migrate

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/config"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/live"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/claims"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfrun"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// LoadOptions says how to read Terraform's files.
type LoadOptions struct {
	// Binary is the terraform or tofu to run, read-only, for a remote backend,
	// encrypted state or a binary plan. If it is empty, the PATH is searched.
	Binary string
	// Stdin is read for the source "-".
	Stdin io.Reader
	// States reads azurerm states from their blobs. If it is nil, Binary pulls them.
	States StateStore
}

// StateStore reads the state blobs of the azurerm backend. Package azure implements it.
type StateStore = tfrun.StateStore

// PublicBackendConfig returns a backend-config as a hint may show it: a value that may be secret is replaced.
func PublicBackendConfig(entry string) string {
	if name, _, _ := tfrun.CutSetting(entry); tfrun.MayBeSecret(entry) {
		return name + "=YOUR_VALUE"
	}
	return entry
}

// SourceState says what became of a source.
type SourceState string

// The states of a source. An unreadable source may declare any rule.
const (
	SourceRead       SourceState = "read"
	SourceSkipped    SourceState = "skipped"
	SourceUnreadable SourceState = "unreadable"
)

// Source describes a file, or a folder in one workspace, that [Load] found.
type Source struct {
	Name string `json:"name"`
	Kind string `json:"kind"`
	// Notes say what could not be seen in the source.
	Notes []string    `json:"notes"`
	State SourceState `json:"state"`
	// Reason says why the source was not read, and Hint what to do about that.
	Reason string `json:"reason,omitempty"`
	Hint   string `json:"hint,omitempty"`
	// OnlyProtects is set if the user did not ask for the source, as for a folder's other
	// workspaces. Its rules are never orphans, but it chooses no NSG and supersedes no rule.
	OnlyProtects bool `json:"onlyProtects,omitzero"`
	// Environment is the name of its entry in .nsgtidy.yaml, if it has one.
	Environment string `json:"environment,omitempty"`
	// Workspace is empty for a file.
	Workspace string `json:"workspace,omitempty"`
	// Path is the file or the folder. Selected is false only for a workspace other than
	// the selected one, whose Name then has the workspace too.
	Path     string `json:"-"`
	Selected bool   `json:"-"`
	// Files are the files that were read for the source.
	Files []string `json:"-"`
	// Groups are the NSGs that the source declares, or declares rules for.
	Groups []nsg.ID `json:"-"`
	// Program is the terraform, tofu or terragrunt that a folder is run with.
	// It is empty for any other source.
	Program string `json:"-"`
	// VarFiles and BackendConfig are what a folder was read with. BackendConfig holds no secret.
	VarFiles      []string `json:"-"`
	BackendConfig []string `json:"-"`
	// NeedsInit is set if Program would not reach this state in the folder as it is now.
	NeedsInit bool `json:"-"`
}

// Declared is what some Terraform sources say about NSGs. Nil means that there
// is no source, which is not the same as a source that declares nothing.
type Declared struct {
	// results has the sources that were asked for, in order, and then the sources that only protect.
	results []source.Result
	// otherRoots holds the repository's remaining root modules, once they have been read.
	otherRoots []*claims.Source
	set        declared.Set
	// protections are the keeps, externals and contracts of the files that [Load] found.
	protections Policy
}

// Load reads configuration folders, Terragrunt units, state files, plans, and the
// JSON that "terraform show -json" prints. A folder's other workspaces and the
// Git repository's other root modules are read too, and only protect their rules.
// Without sources it returns nil.
//
// It also reads the .nsgtidy.yaml files in and above those folders and the working
// folder. [NewPlan] heeds what they protect, and takes no orphan from them.
func Load(ctx context.Context, sources []string, opts LoadOptions) (*Declared, error) {
	if len(sources) == 0 {
		return nil, nil
	}
	ctx = tfconfig.ShareBudget(ctx)
	settings, err := config.LoadProtections(ctx, sources)
	if err != nil {
		return nil, err
	}
	loader := newLoader(SourceOptions{Binary: opts.Binary}, Environment{Stdin: opts.Stdin})
	if opts.States != nil {
		loader.reader.Options.States = func() (StateStore, error) { return opts.States, nil }
	}
	d, err := loader.readWithOtherRoots(ctx, settings)
	if err != nil {
		return nil, err
	}
	d.protections = settings.Policy
	return d, nil
}

// loader reads sources in parallel into declared. A source that a pattern found, or that
// only protects, is no error if it cannot be read: it is [SourceUnreadable], and refuses deletions.
type loader struct {
	reader      source.Reader
	environment Environment
	declared    *Declared
}

func newLoader(options SourceOptions, environment Environment) *loader {
	return &loader{
		reader: source.Reader{
			Options:       tfrun.Options{Binary: options.Binary, Stdin: environment.Stdin},
			AllWorkspaces: options.AllWorkspaces,
			Progress:      func(done, total int) { environment.report(ReadingSources, int64(done), int64(total)) },
		},
		environment: environment,
		declared:    &Declared{},
	}
}

func (l *loader) readAll(ctx context.Context, refs []source.Ref) (*Declared, error) {
	ctx = tfconfig.ShareBudget(ctx)
	if err := l.readAsked(ctx, refs); err != nil {
		return nil, err
	}
	return l.declared, l.readProtecting(ctx)
}

func (l *loader) readWithOtherRoots(ctx context.Context, settings *config.Settings) (*Declared, error) {
	if _, err := l.readAll(ctx, settings.Sources); err != nil {
		return nil, err
	}
	return l.declared, l.readOtherRoots(ctx, settings)
}

// readAsked leaves the sources that only protect for later.
func (l *loader) readAsked(ctx context.Context, refs []source.Ref) error {
	defer l.environment.report(ReadingSources, 0, 0)
	results, err := l.reader.Read(ctx, refs)
	l.declared.add(results)
	return err
}

func (l *loader) readProtecting(ctx context.Context) error {
	defer l.environment.report(ReadingSources, 0, 0)
	results, err := l.reader.ReadProtecting(ctx)
	l.declared.add(results)
	return err
}

// readOtherRoots lets the repository's remaining root modules and var-files protect their rules.
func (l *loader) readOtherRoots(ctx context.Context, settings *config.Settings) error {
	var knownDirs []string
	for _, r := range l.declared.results {
		if paths.IsFolder(r.Path) || paths.IsFile(r.Path) {
			knownDirs = append(knownDirs, config.FolderOf(r.Path))
		}
	}
	l.declared.otherRoots = l.reader.ReadOtherRoots(ctx, knownDirs, settings.Lists)
	for _, root := range l.declared.otherRoots {
		l.declared.set.Add(&root.Source)
	}
	for _, other := range source.ReadOtherVarFiles(ctx, l.declared.results, settings.Lists) {
		l.declared.set.Add(other)
	}
	return context.Cause(ctx)
}

func (d *Declared) add(results []source.Result) {
	d.results = append(d.results, results...)
	for _, r := range results {
		d.set.Add(&r.Source.Source)
	}
}

func describeSource(r source.Result) Source {
	s := Source{
		Name: r.Name, Kind: r.Kind, Notes: r.Notes, State: SourceRead, OnlyProtects: r.OnlyProtects,
		Workspace: r.Workspace, Path: r.Path, Selected: r.Selected, Files: r.Files, Program: r.Program,
		Environment: r.Environment, VarFiles: r.VarFiles, NeedsInit: r.NeedsInit(),
		BackendConfig: lists.Map(r.BackendConfig, PublicBackendConfig),
		Groups:        lists.Map(r.Groups, func(g declared.Group) nsg.ID { return g.ID }),
	}
	switch {
	case r.Skipped != "":
		s.State = SourceSkipped
		s.Reason = r.Skipped
	case r.Unread != nil:
		s.State = SourceUnreadable
		s.Reason = r.Unread.Error()
		s.Hint = nsg.Hint(r.Unread)
	}
	if r.Path == "-" {
		s.Name = r.Path // as it was typed
	}
	return s
}

// claims returns an empty set for a nil d.
func (d *Declared) claims() *declared.Set { return &cmp.Or(d, &Declared{}).set }

// Sources describes the sources that were asked for, in order, and then the sources that only protect.
func (d *Declared) Sources() []Source {
	if d == nil {
		return nil
	}
	return lists.Map(d.results, describeSource)
}

// nsgs says which NSGs the sources have, and which of those the run is about.
func (d *Declared) nsgs(settings *config.Settings) live.Declared {
	nsgs := live.Declared{All: d.set.Groups(), Err: d.unreadError()}
	isChosen := map[nsg.ID]bool{}
	for _, r := range d.results {
		choosing := lists.Filter(r.GivenPaths(), settings.ChoosesNSGs)
		if r.OnlyProtects || len(choosing) == 0 {
			continue
		}
		nsgs.ChosenBy = append(nsgs.ChosenBy, choosing[0])
		nsgs.Err = cmp.Or(nsgs.Err, r.NoState)
		for _, g := range r.Groups {
			isChosen[g.ID.Key()] = true
		}
		nsgs.Unlocated = append(nsgs.Unlocated, r.Unlocated...)
		for _, absent := range r.Absent {
			if !d.set.Has(absent.ID) && !isChosen[absent.ID.Key()] {
				isChosen[absent.ID.Key()] = true
				nsgs.OnlyInCode = append(nsgs.OnlyInCode, absent.ID)
			}
		}
	}
	nsgs.ChosenBy = lists.Unique(nsgs.ChosenBy)
	for _, id := range nsgs.All {
		// A plan that creates an NSG does not know its subscription.
		if isChosen[id.Key()] || isChosen[declared.NameKey(id)] {
			nsgs.Chosen = append(nsgs.Chosen, id)
		}
	}
	return nsgs
}

// unreadError says, once for each cause, why sources that were asked for could not be read.
func (d *Declared) unreadError() error {
	unread := lists.Filter(d.Sources(), func(s Source) bool { return s.State == SourceUnreadable && !s.OnlyProtects })
	cause := func(s Source) string { return strings.ReplaceAll(s.Reason, s.Path, "") } // an error quotes its path
	var errs []error
	for _, alike := range lists.Partition(unread, cause) {
		message := alike[0].Name + " was not read: " + alike[0].Reason
		if len(alike) > 1 {
			message += ". The same for " + names.List(lists.Map(alike[1:], func(s Source) string { return s.Name }))
		}
		errs = append(errs, failure(message, alike[0].Hint))
	}
	return errors.Join(errs...)
}
