package migrate

import (
	"context"
	"io"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source"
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
}

// SourceState says what became of a source.
type SourceState string

// The states of a source. One that is unreadable may declare any rule.
const (
	SourceRead       SourceState = "read"
	SourceSkipped    SourceState = "skipped"
	SourceUnreadable SourceState = "unreadable"
)

// Source describes a file, or a folder in one workspace, that [Load] came to.
type Source struct {
	Name string `json:"name"`
	Kind string `json:"kind"`
	// Notes say what could not be seen in it.
	Notes []string    `json:"notes"`
	State SourceState `json:"state"`
	// Reason says why it was not read, and Hint what to do about that.
	Reason string `json:"reason,omitempty"`
	Hint   string `json:"hint,omitempty"`
	// OnlyProtects is as in a [SourceRef]. It is also set for a folder's other workspaces.
	OnlyProtects bool `json:"onlyProtects,omitzero"`
	// Workspace is empty for a file.
	Workspace string `json:"workspace,omitempty"`
	// Path is that of its [SourceRef]. Selected is false only for a workspace other than
	// the selected one, whose Name then has the workspace too.
	Path     string `json:"-"`
	Selected bool   `json:"-"`
	// Files are those that were read for it.
	Files []string `json:"-"`
	// Groups are those that it declares, or declares rules for.
	Groups []nsg.ID `json:"-"`
	// Program is the terraform, tofu or terragrunt that a folder is run with.
	// It is empty for any other source.
	Program string `json:"-"`
}

// Declared is what some Terraform sources say about groups. Nil means that
// there is no source, which is not the same as a source that declares nothing.
type Declared struct {
	sources []Source
	set     declared.Set
}

// Load reads configuration folders, Terragrunt units, state files, plans, and the
// JSON that "terraform show -json" prints. A folder's other workspaces are read
// too, and only protect their rules. Without sources it returns nil.
func Load(ctx context.Context, sources []string, opts LoadOptions) (*Declared, error) {
	refs := make([]SourceRef, len(sources))
	for i, path := range sources {
		refs[i].Path = path
	}
	return Loader{LoadOptions: opts}.Load(ctx, refs)
}

// Loader is [Load] for the sources of a whole repository.
type Loader struct {
	LoadOptions
	// AllWorkspaces makes every workspace of a folder count as its selected one does.
	AllWorkspaces bool
	// Progress, if set, is told how many states have been read, by one call at a time.
	Progress func(done, total int)
	// Live, if set, is called once with what was asked for, and returns the groups
	// that will be planned. The sources that only protect are then read only if one
	// of those has an undeclared rule, so the result is for those groups alone.
	Live func(*Declared) ([]nsg.Group, error)
}

// Load reads sources in parallel. One that was found or only protects, and cannot
// be read, is no error: it is [SourceUnreadable], and refuses every deletion.
func (l Loader) Load(ctx context.Context, refs []SourceRef) (*Declared, error) {
	reader := source.Reader{
		Options:       tfrun.Options{Binary: l.Binary, Stdin: l.Stdin},
		AllWorkspaces: l.AllWorkspaces, Progress: l.Progress,
	}
	wanted := make([]source.Ref, len(refs))
	for i, ref := range refs {
		wanted[i] = source.Ref(ref)
	}
	results, err := reader.Read(ctx, wanted)
	if err != nil {
		return nil, err
	}
	d := &Declared{}
	d.add(results)
	protect := true
	if l.Live != nil {
		groups, err := l.Live(d)
		if err != nil {
			return nil, err
		}
		protect = slices.ContainsFunc(groups, d.set.HasStray)
	}
	if !protect {
		results = reader.SkipProtecting("no group has an undeclared rule")
	} else if results, err = reader.ReadProtecting(ctx); err != nil {
		return nil, err
	}
	if d.add(results); len(d.sources) == 0 {
		return nil, nil
	}
	return d, nil
}

func (d *Declared) add(results []source.Result) {
	for _, r := range results {
		source := Source{
			Name: r.Name, Kind: r.Kind, Notes: r.Notes, State: SourceRead, OnlyProtects: r.OnlyProtects,
			Workspace: r.Workspace, Path: r.Path, Selected: r.Selected, Files: r.Files, Program: r.Program,
		}
		switch {
		case r.Skipped != "":
			source.State, source.Reason = SourceSkipped, r.Skipped
		case r.Unread != nil:
			source.State, source.Reason, source.Hint = SourceUnreadable, r.Unread.Error(), nsg.Hint(r.Unread)
		}
		if r.Path == "-" {
			source.Name = r.Path // as it was typed
		}
		for _, g := range r.Groups {
			source.Groups = append(source.Groups, g.ID)
		}
		d.sources = append(d.sources, source)
		d.set.Add(&r.Source.Source)
	}
}

// claims returns nil, which is an empty set, for a nil d.
func (d *Declared) claims() *declared.Set {
	if d == nil {
		return nil
	}
	return &d.set
}

// Sources describes those that were asked for, in order, and then those that only protect.
func (d *Declared) Sources() []Source {
	if d == nil {
		return nil
	}
	return slices.Clone(d.sources)
}

// Groups returns every group that the sources declare, or declare rules for, unless they
// only protect. An id lacks the subscription if only a plan knows the group, and it is new.
func (d *Declared) Groups() []nsg.ID { return d.claims().Groups() }

// Has reports whether the group is among [Declared.Groups].
func (d *Declared) Has(id nsg.ID) bool { return d.claims().Has(id) }
