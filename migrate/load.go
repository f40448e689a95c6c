package migrate

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/nsgtidy/nsgtidy/migrate/internal/config"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/live"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfrun"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// LoadOptions says how to read Terraform's files.
type LoadOptions struct {
	// Binary is the terraform or tofu to run, read-only, for a remote backend,
	// encrypted state or a binary plan. If it is empty, the PATH is searched.
	Binary string
	// Stdin is read for the source "-".
	Stdin io.Reader
	// States reads azurerm states directly from Blob Storage. If it is nil, Binary is run with `state pull`.
	States StateStore
}

// StateStore reads the state blobs of the azurerm backend. Package azure implements it.
type StateStore = tfrun.StateStore

// PublicBackendConfig returns a -backend-config entry that is safe to print, with any possible secret replaced.
func PublicBackendConfig(entry string) string { return tfrun.PublicBackendConfig(entry) }

type (
	// Source describes a file, or a folder in one workspace, that [Load] found. Its fields include Name, Kind, Path,
	// State, Reason (why it was not read) and OnlyProtects (see [Load]).
	Source = declared.SourceSummary
	// SourceState tells whether a source was read, skipped or unreadable.
	SourceState = declared.SourceState
)

// The states of a source. An unreadable source may declare any rule.
const (
	SourceRead       = declared.SourceRead
	SourceSkipped    = declared.SourceSkipped
	SourceUnreadable = declared.SourceUnreadable
)

// Declared holds the NSGs and rules that some Terraform sources declare. Having no source is not the same as
// having a source that declares nothing.
type Declared struct {
	inventory source.Inventory
	// protections holds the keep, external and contracts lists of the .nsgtidy.yaml files that [Load] found.
	protections Policy
}

// Load reads configuration folders, Terragrunt units, state files, plans, and the JSON that "terraform show
// -json" prints. It also reads a folder's other workspaces and the Git repository's other root modules. These
// "only protect": their rules are never orphans, but they select no NSG.
//
// It also reads the .nsgtidy.yaml files in and above those folders and the working folder. [NewPlan] uses their
// keep, external and contracts lists, and ignores their legacy lists.
func Load(ctx context.Context, sources []string, opts LoadOptions) (*Declared, error) {
	ctx = tfconfig.ShareBudget(ctx)
	settings, err := config.LoadProtections(ctx, sources)
	if err != nil {
		return nil, err
	}
	options := tfrun.Options{Binary: opts.Binary, Stdin: opts.Stdin}
	if opts.States != nil {
		options.States = func() (StateStore, error) { return opts.States, nil }
	}
	d, err := readAllSources(ctx, settings, source.Options{Options: options})
	if err != nil {
		return nil, err
	}
	d.protections = settings.Policy
	return d, nil
}

// readAllSources reads the requested sources, and then the sources that only protect (see [Load]).
func readAllSources(ctx context.Context, settings *config.Settings, options source.Options) (*Declared, error) {
	ctx = tfconfig.ShareBudget(ctx)
	inventory, err := source.Read(ctx, settings.Sources, options)
	if err != nil {
		return nil, err
	}
	d := &Declared{inventory: inventory}
	return d, d.readProtecting(ctx, settings)
}

// readProtecting reads the sources that only protect, and adds the repository's other keep lists to the settings.
func (d *Declared) readProtecting(ctx context.Context, settings *config.Settings) error {
	return d.inventory.ReadProtecting(ctx, settings.Lists, settings.ReadDistantFiles(ctx)...)
}

// claims returns an empty set for a nil d.
func (d *Declared) claims() *declared.Set { return &cmp.Or(d, &Declared{}).inventory.Claims }

// Sources describes the requested sources, in order, and then the sources that only protect (see [Load]).
func (d *Declared) Sources() []Source {
	if d == nil {
		return nil
	}
	return lists.Map(d.inventory.Results, func(r source.Result) Source {
		if r.Path == "-" {
			r.Name = r.Path // as it was typed
		}
		return r.SourceSummary
	})
}

// nsgs returns the NSGs that the sources declare, and which of them the run selects.
func (d *Declared) nsgs(settings *config.Settings) live.Declared {
	nsgs := live.Declared{All: d.claims().Groups(), Err: d.unreadError()}
	isChosen := map[nsg.ID]bool{}
	for _, r := range d.inventory.Results {
		choosing := lists.Filter(r.GivenPaths(), settings.ChoosesNSGs)
		if r.OnlyProtects || len(choosing) == 0 {
			continue
		}
		nsgs.ChosenBy = append(nsgs.ChosenBy, choosing[0])
		nsgs.Err = cmp.Or(nsgs.Err, r.NoState)
		for _, id := range r.NSGs {
			isChosen[id.Key()] = true
		}
		nsgs.Unlocated = append(nsgs.Unlocated, r.Unlocated...)
		for _, absent := range r.Absent {
			if !d.claims().Has(absent.ID) && !isChosen[absent.ID.Key()] {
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

// unreadError returns an error for the requested sources that could not be read, with one message per cause.
func (d *Declared) unreadError() error {
	unread := lists.Filter(d.Sources(), func(s Source) bool { return s.State == SourceUnreadable && !s.OnlyProtects })
	var errs []error
	for _, alike := range lists.Partition(unread, Source.Cause) {
		message := alike[0].Name + " was not read: " + alike[0].Reason
		if len(alike) > 1 {
			message += ". The same for " + phrase.List(lists.Map(alike[1:], func(s Source) string { return s.Name }))
		}
		errs = append(errs, &nsg.Error{Message: message, Err: alike[0].Unread})
	}
	return errors.Join(errs...)
}
