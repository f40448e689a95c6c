package migrate

import (
	"cmp"
	"context"
	"os"
	"slices"

	"al.essio.dev/pkg/shellescape"

	"github.com/nsgtidy/nsgtidy/migrate/internal/config"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/rewrite"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/roots"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfrun"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// ImportFile is "nsgtidy_imports.tf". It holds a root module's import blocks or, in a called module, the outputs
// that those blocks need.
const ImportFile = rewrite.ImportFile

// RewriteOptions holds the options of [Migrate]. The zero value moves every inline rule.
type RewriteOptions struct {
	// Request says how to read the folder, and where to read the live rules to adopt. Rules marked "adopt" in its
	// Decisions are adopted too. Rules that its other Terraform sources declare are never adopted.
	Request
	// Targets limits the rewrite to some NSGs, by resource or module address. If a module's instances cannot be
	// determined from the code, a target such as module.net["a"] also adds the imports for that instance.
	Targets []string
	// Adopt holds globs for the [Unmanaged] rules to declare as well.
	Adopt []string
	// AllowSensitive accepts that later plans may print a sensitive value of a rule.
	AllowSensitive bool
}

// MigrateRequest holds the arguments of [Migrate].
type MigrateRequest struct { //nolint:revive // it is named after the command, as its siblings are
	// Dir is the root module.
	Dir string
	RewriteOptions
}

// Edits are changes to a configuration. No file changes until [Edits.Write].
type Edits struct {
	// Command is "migrate" or "import", and Dir is the root module.
	Command, Dir string
	// Groups are the NSGs that the edits are for.
	Groups []GroupEdit
	// Findings holds warnings and notes. An NSG that cannot be rewritten or imported safely gets an error finding,
	// with Refuses set and the manual steps as its Hint.
	Findings []nsg.Finding

	files   rewrite.Files
	refused bool
}

// GroupEdit describes the edits to one NSG's Terraform resource.
type GroupEdit = rewrite.RewrittenNSG

// Migrate returns edits that turn the inline rules of a root module, and of the local modules that it calls,
// into standalone resources with import blocks. It changes no file, and applying the edited code changes nothing
// in Azure. An NSG that cannot be rewritten is reported by [Edits.Refused], and not as an error.
func Migrate(ctx context.Context, request MigrateRequest) (*Edits, error) {
	ctx = tfconfig.ShareBudget(ctx)
	dir := request.Dir
	if err := request.check(); err != nil {
		return nil, err
	}
	request.Sources.Terraform = append([]string{dir}, request.Sources.Terraform...)
	request.Policy.ShowSensitive = request.AllowSensitive
	r, err := newRun("migrate", request.Request)
	if err != nil {
		return nil, err
	}
	if err := checkIsRoot(ctx, dir); err != nil {
		return nil, err
	}
	workspace, err := tfrun.SelectedWorkspace(dir)
	if err != nil {
		return nil, err
	}
	varFiles, err := r.varFilesOf(ctx, dir)
	if err != nil {
		return nil, err
	}
	variables, err := tfconfig.ReadVariables(dir, varFiles, os.Environ())
	if err != nil {
		return nil, err
	}
	options := rewrite.Options{
		Targets:        request.Targets,
		AllowSensitive: request.AllowSensitive,
		Dialect:        tfrun.DialectOf(r.Sources.Binary, dir),
		Run:            tfconfig.Run{Workspace: workspace, Variables: variables, Complete: len(varFiles) > 0},
		State:          func() ([]string, error) { return nsgAddresses(ctx, dir, request.Request) },
	}
	var notes []nsg.Finding
	if request.adopts() {
		picker, err := r.pickAdoptions(ctx, dir, request.Adopt)
		if err != nil {
			return nil, err
		}
		_, options.Run = picker.state.Code()
		options.Adopt = picker.adoptions
		notes = picker.findings
	}
	result, err := rewrite.Run(ctx, dir, options)
	if err != nil {
		return nil, err
	}
	return newEdits("migrate", dir, result, notes), nil
}

// Rewrite is [Migrate] for a caller without a context.
func Rewrite(dir string, opts RewriteOptions) (*Edits, error) {
	return Migrate(context.Background(), MigrateRequest{Dir: dir, RewriteOptions: opts})
}

func (o RewriteOptions) adopts() bool { return len(o.Adopt) > 0 || o.Decisions != "" }

func (r MigrateRequest) check() error {
	const onlyTheCode = ": moving inline rules takes only the configuration"
	switch {
	case !r.adopts() && len(r.NSGs.From) > 0:
		return &nsg.Error{Message: "--from needs --adopt", Hint: "add --adopt GLOB, or leave out --from" + onlyTheCode}
	case !r.adopts() && len(r.Sources.Terraform) > 0:
		return &nsg.Error{Message: "migrate rewrites one root module", Hint: "run it once for each folder"}
	case !paths.IsFolder(r.Dir):
		return &nsg.Error{
			Message: "--terraform " + r.Dir + " is not a folder",
			Hint:    "pass the folder in which you run `terraform apply`",
		}
	}
	return nil
}

// checkIsRoot fails if dir is a called module. Import blocks there would make every caller's Terraform plan fail.
func checkIsRoot(ctx context.Context, dir string) error {
	caller := roots.Caller(ctx, paths.Relative(cmp.Or(paths.RepositoryRoot(dir), ".")), dir)
	if caller == "" {
		return nil
	}
	return &nsg.Error{
		Message: dir + " is a module that " + caller + " calls, and only a root module may have import blocks",
		Hint:    "pass " + shellescape.Quote(caller) + ", or another folder in which you run `terraform apply`",
	}
}

// varFilesOf returns the variable files of the folder's first chosen environment, and then the files of --var-file.
func (r *run) varFilesOf(ctx context.Context, dir string) ([]string, error) {
	if len(r.Sources.Environments) > 0 {
		settings, err := config.Load(ctx, r.Sources, r.Policy)
		if err != nil {
			return nil, err
		}
		for _, ref := range settings.Sources {
			if !ref.OnlyProtects && paths.SameFile(ref.Path, dir) {
				return ref.VarFiles, nil
			}
		}
	}
	return r.Sources.VarFiles, nil
}

// nsgAddresses returns the Terraform addresses of the NSGs in the states of all of a folder's workspaces and
// environments. Even on error, it returns the addresses that could be read.
func nsgAddresses(ctx context.Context, dir string, request Request) (addresses []string, err error) {
	request.Sources.AllWorkspaces = true
	r := &run{Request: request}
	if err := r.readSettings(ctx); err != nil {
		return nil, err
	}
	refs := slices.DeleteFunc(r.settings.Sources, func(ref source.Ref) bool { return !paths.SameFile(ref.Path, dir) })
	for i := range refs {
		refs[i].OnlyProtects = false // the code is rewritten for the environments that were not chosen too
	}
	inventory, err := source.Read(ctx, refs, r.sourceOptions(ctx))
	for _, state := range inventory.Results {
		err = cmp.Or(err, state.Unread)
		for _, g := range state.Groups {
			addresses = append(addresses, g.Resource.Address)
		}
	}
	return addresses, err
}

func newEdits(command, dir string, result *rewrite.Result, more []nsg.Finding) *Edits {
	findings := slices.Concat(result.Findings, more)
	return &Edits{
		Command: command, Dir: dir, Groups: result.Groups, Findings: findings, files: result.Files,
		refused: slices.ContainsFunc(findings, func(f nsg.Finding) bool { return f.Refuses }),
	}
}

// Refused reports whether some NSG cannot be rewritten or imported safely.
func (e *Edits) Refused() bool { return e.refused }

// Files returns the paths of the files that change or are new.
func (e *Edits) Files() []string {
	return lists.Map(e.files, func(f rewrite.EditedFile) string { return f.Path })
}

// Diff returns the edits as a unified diff, and the folder in which `patch -p1` applies it. That is "." unless a file
// lies outside the working folder.
func (e *Edits) Diff() (diff, dir string) { return e.files.Diff() }

// Write changes all the files or none. It changes no file if an NSG was refused, or if a file has changed since
// it was read.
func (e *Edits) Write() error {
	if e.refused {
		return &nsg.Error{
			Message: "nothing was written, as an NSG was refused",
			Hint:    "take the steps in the findings, or choose only the other NSGs",
		}
	}
	return e.files.Write()
}
