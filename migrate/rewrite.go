package migrate

import (
	"context"
	"os"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/rewrite"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfrun"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// ImportFile is "nsgtidy_imports.tf", the file in which [Rewrite] puts the root
// module's import blocks, and a called module's outputs for them.
const ImportFile = rewrite.ImportFile

// RewriteOptions says what [Rewrite] takes on. The zero value moves every inline rule.
type RewriteOptions struct {
	// Targets narrows it to some groups, by their addresses or those of modules.
	// An instance key of a module adds that instance to those that are imported,
	// where the configuration does not settle which there are.
	Targets []string
	// AllowSensitive accepts that later plans may print a sensitive value of a rule.
	AllowSensitive bool
	// VarFiles set root variables, as Terraform's -var-file does.
	VarFiles []string
	// Binary is as in [LoadOptions]. Without Adopt, the folder's states are read
	// only to learn the instances of a module whose keys are not in the text.
	Binary string

	// Adopt holds globs for live rules to declare as well. They are picked from the
	// rules that are [Unmanaged] by Live, Declared and Policy, as in [NewPlan].
	Adopt []string
	// Live, Declared and Policy matter only with Adopt, which requires Declared:
	// what [Load] reads from the same folder. Its other sources only keep their
	// rules from being adopted.
	Live     []nsg.Group
	Declared *Declared
	Policy   Policy
	// Request, if set, says how to read Live, Declared and Policy, in place of those fields.
	Request *Request
}

// Edits is a rewrite of a configuration. No file changes until [Edits.Write].
type Edits struct {
	// Groups are those that can be rewritten.
	Groups []GroupEdit
	// Findings holds warnings and notes and, for each group that cannot be
	// rewritten, an error with Refuses set and the manual steps as its Hint.
	Findings []nsg.Finding

	files   rewrite.Files
	refused bool
}

// GroupEdit is what a rewrite does for one group's resource.
type GroupEdit struct {
	// Address has no instance keys.
	Address string `json:"address"`
	// File and Line locate its block, before the rewrite.
	File string `json:"file"`
	Line int    `json:"line"`
	// Resources holds the addresses of the new standalone rules.
	Resources []string `json:"resources"`
	// Adopted names the live rules among them.
	Adopted []string `json:"adopted"`
	// Instances holds Address with the keys of each instance that is imported into.
	Instances []string `json:"instances"`
}

// Rewrite turns the inline rules of the root module in dir, and of the local
// modules that it calls, into standalone resources with import blocks. Applying
// the result writes nothing to Azure. It changes no file itself. A group that
// cannot be rewritten is no error: see [Edits.Refused].
func Rewrite(dir string, opts RewriteOptions) (*Edits, error) {
	return RewriteContext(context.Background(), dir, opts)
}

// RewriteContext is [Rewrite] that stops when ctx ends.
func RewriteContext(ctx context.Context, dir string, opts RewriteOptions) (*Edits, error) {
	if opts.Request != nil && len(opts.Adopt) > 0 {
		if err := opts.readLive(ctx, dir); err != nil {
			return nil, err
		}
	}
	workspace, err := tfrun.SelectedWorkspace(dir)
	if err != nil {
		return nil, err
	}
	variables, err := tfconfig.ReadVariables(dir, opts.VarFiles, os.Environ())
	if err != nil {
		return nil, err
	}
	adoptions, notes, err := opts.adoptions(dir, workspace)
	if err != nil {
		return nil, err
	}
	result, err := rewrite.Run(ctx, dir, rewrite.Options{
		Targets:        opts.Targets,
		Adopt:          adoptions,
		AllowSensitive: opts.AllowSensitive,
		Dialect:        tfrun.DialectOf(opts.Binary, dir),
		Run:            tfconfig.Run{Workspace: workspace, Variables: variables},
		State:          func() ([]string, error) { return groupAddresses(ctx, dir, opts.Binary) },
	})
	if err != nil {
		return nil, err
	}
	e := &Edits{Findings: append(result.Findings, notes...), files: result.Files}
	e.refused = slices.ContainsFunc(e.Findings, func(f nsg.Finding) bool { return f.Refuses })
	for _, g := range result.Groups {
		e.Groups = append(e.Groups, GroupEdit(g))
	}
	return e, nil
}

// groupAddresses returns those of the groups in the states of all a folder's
// workspaces. Beside an error it returns the ones that could be read.
func groupAddresses(ctx context.Context, dir, binary string) (addresses []string, err error) {
	loader := newLoader(SourceOptions{Binary: binary, AllWorkspaces: true}, Environment{})
	d, err := loader.readAll(ctx, []source.Ref{{Path: dir}})
	if err != nil {
		return nil, err
	}
	for _, source := range d.claims().Sources() {
		if source.Unread != nil {
			err = source.Unread
		}
		for _, g := range source.Groups {
			addresses = append(addresses, g.Resource.Address)
		}
	}
	return addresses, err
}

// Refused reports whether some group cannot be rewritten.
func (e *Edits) Refused() bool { return e.refused }

// Files returns the paths of the files that change or are new.
func (e *Edits) Files() []string {
	paths := make([]string, len(e.files))
	for i, f := range e.files {
		paths[i] = f.Path
	}
	return paths
}

// Diff returns the edits as a unified diff, and the folder in which `patch -p1`
// applies it. That is "." unless a file lies outside the working folder.
func (e *Edits) Diff() (diff, dir string) { return e.files.Diff() }

// Write changes all the files or none. It changes none if a group was refused,
// or if a file is no longer as it was read.
func (e *Edits) Write() error {
	if e.refused {
		return &nsg.Error{
			Message: "nothing was written, as not every group can be rewritten",
			Hint:    "take the steps above, or name the other groups with --target",
		}
	}
	return e.files.Write()
}
