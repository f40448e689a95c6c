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
	// States reads azurerm states from their blobs. If it is nil, Binary pulls them.
	States StateStore
}

// StateStore reads the state blobs of the azurerm backend. Package azure implements it.
type StateStore = tfrun.StateStore

// PublicBackendConfig returns a backend-config as a hint may show it: a value that may be secret is replaced.
func PublicBackendConfig(entry string) string { return tfrun.PublicBackendConfig(entry) }

type (
	// Source describes a file, or a folder in one workspace, that [Load] found: its Name, Kind,
	// Path and State, the Reason why it was not read, and whether it OnlyProtects its rules.
	Source = declared.SourceSummary
	// SourceState says what became of a source.
	SourceState = declared.SourceState
)

// The states of a source. An unreadable source may declare any rule.
const (
	SourceRead       = declared.SourceRead
	SourceSkipped    = declared.SourceSkipped
	SourceUnreadable = declared.SourceUnreadable
)

// Declared is what some Terraform sources say about NSGs. Nil means that there
// is no source, which is not the same as a source that declares nothing.
type Declared struct {
	inventory source.Inventory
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

// readAllSources reads the sources that were asked for, and the sources that only protect.
func readAllSources(ctx context.Context, settings *config.Settings, options source.Options) (*Declared, error) {
	ctx = tfconfig.ShareBudget(ctx)
	inventory, err := source.Read(ctx, settings.Sources, options)
	if err == nil {
		err = inventory.ReadProtecting(ctx, settings.Lists)
	}
	return &Declared{inventory: inventory}, err
}

// claims returns an empty set for a nil d.
func (d *Declared) claims() *declared.Set { return &cmp.Or(d, &Declared{}).inventory.Claims }

// Sources describes the sources that were asked for, in order, and then the sources that only protect.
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

// nsgs says which NSGs the sources have, and which of those the run is about.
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

// unreadError says, once for each cause, why sources that were asked for could not be read.
func (d *Declared) unreadError() error {
	unread := lists.Filter(d.Sources(), func(s Source) bool { return s.State == SourceUnreadable && !s.OnlyProtects })
	var errs []error
	for _, alike := range lists.Partition(unread, Source.Cause) {
		message := alike[0].Name + " was not read: " + alike[0].Reason
		if len(alike) > 1 {
			message += ". The same for " + phrase.List(lists.Map(alike[1:], func(s Source) string { return s.Name }))
		}
		errs = append(errs, failure(message, alike[0].Hint))
	}
	return errors.Join(errs...)
}
