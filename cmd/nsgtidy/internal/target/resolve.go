package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"sync"

	"github.com/nsgtidy/nsgtidy/azure"
	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// Env is what resolving may reach beyond the file system.
type Env struct {
	Stdin io.Reader
	// Connect is called at most once, and only if Azure is needed. The tenant is
	// a cluster folder's, or empty.
	Connect func(ctx context.Context, tenant string) (*azure.Client, error)
	// Progress is as in a [migrate.Loader].
	Progress func(done, total int)
}

// Target is everything that a plan is made from.
type Target struct {
	// Description says in words which groups were asked for.
	Description string
	Groups      []nsg.Group
	Declared    *migrate.Declared
	Settings
	// Client is nil if the groups come from files.
	Client *azure.Client
	// Unread are the groups, among several, that could not be read, and Errors what
	// kept many from being read. The rest is still worth a report.
	Unread []migrate.UnreadGroup
	Errors []error

	// about says how the groups were read, for the plan's notes.
	about   migrate.Inputs
	exports []string
}

// Plan makes the plan for the target.
func (t *Target) Plan() (*migrate.Plan, error) {
	in := t.about
	in.Groups, in.Unread, in.Declared, in.Policy = t.Groups, t.Unread, t.Declared, t.Policy
	return migrate.NewPlanFrom(in)
}

// Inputs returns the files that the run has read, or would for a deletion.
func (t *Target) Inputs() []string {
	files := slices.Concat(t.Files, t.exports)
	for _, source := range t.Declared.Sources() {
		if files = append(files, source.Files...); !paths.IsFolder(source.Path) {
			files = append(files, source.Path)
		}
	}
	return files
}

type resolver struct {
	*Target
	flags  Flags
	env    Env
	folder *clusterFolder
	// defaultSubscription is kept once known, since asking may start the Azure CLI.
	defaultSubscription string
}

// Resolve reads the files first, so that a broken one costs no request, then the
// groups, and last the sources that only protect, if a group needs them.
func Resolve(ctx context.Context, flags Flags, env Env) (*Target, error) {
	if err := flags.Check(); err != nil {
		return nil, err
	}
	r := &resolver{Target: &Target{exports: flags.From}, flags: flags, env: env}
	if err := r.readSettings(ctx); err != nil {
		return nil, err
	}
	if len(r.flags.selectors())+len(r.flags.From)+len(r.asked()) == 0 {
		return nil, r.flags.noGroupChosen()
	}

	exports := sync.OnceValues(r.readExports)
	loader := flags.loader(env)
	loader.Live = func(asked *migrate.Declared) ([]nsg.Group, error) {
		r.Declared = asked
		err := r.readGroups(ctx, exports)
		return r.Groups, err
	}
	var err error
	tasks := []func(){func() { r.Declared, err = loader.Load(ctx, r.Sources) }}
	if !flags.exportNeedsSources() {
		tasks = append(tasks, func() { _, _ = exports() }) // readGroups gets the result
	}
	parallel.For(len(tasks), len(tasks), func(i int) { tasks[i]() })
	if err != nil {
		return nil, err
	}
	if flags.Cleaning {
		r.about.OtherRoots = r.Declared.OtherRoots(ctx, r.repositories())
	}
	return r.Target, nil
}

func (f Flags) noGroupChosen() error {
	hint := "use --terraform DIR, --cluster NAME --cluster-id UID or -g RG --nsg-name NAME; " +
		"--help has more ways, and nsgtidy demo needs none"
	if f.ResourceGroup != "" {
		hint = "add --nsg-name NAME or, to audit the whole resource group, --all"
	}
	return &nsg.Error{Message: "no group was chosen, and this is not a Constellation folder", Hint: hint}
}

func (r *resolver) readGroups(ctx context.Context, exports func() ([]nsg.Group, error)) (err error) {
	if len(r.flags.From) > 0 {
		err = r.fromFiles(exports)
	} else {
		err = r.fromAzure(ctx)
	}
	if err != nil || len(r.named()) == 0 && !r.byCluster() {
		return err
	}
	var ids []nsg.ID
	for _, g := range r.Groups {
		ids = append(ids, g.ID)
	}
	return r.checkDeclared(ids)
}

// asked returns the paths of the sources that do more than protect.
func (s *Settings) asked() (asked []string) {
	for _, source := range s.Sources {
		if !source.OnlyProtects {
			asked = append(asked, source.Path)
		}
	}
	return asked
}

// repositories returns the roots of those that the working folder and the sources are in.
func (s *Settings) repositories() (tops []string) {
	for _, path := range append(s.asked(), ".") {
		if top := RepositoryRoot(path); top != "" && !slices.Contains(tops, shown(top)) {
			tops = append(tops, shown(top))
		}
	}
	return tops
}

func (r *resolver) readSettings(ctx context.Context) error {
	f := &r.flags
	if len(f.selectors())+len(f.From)+len(f.Terraform) == 0 && paths.Exists(clusterStateName) {
		f.ClusterDir = "."
	}
	var dirs []string
	if f.ClusterDir != "" {
		folder, err := readClusterFolder(f.ClusterDir)
		if err != nil {
			return err
		}
		if err := f.admit(folder.group, "the cluster folder"); err != nil {
			return err
		}
		r.folder = &folder
		if !SameFile(f.ClusterDir, ".") {
			dirs = []string{f.ClusterDir}
		}
		if source := filepath.Join(f.ClusterDir, clusterTerraform); paths.Exists(source) {
			f.Terraform = append([]string{source}, f.Terraform...)
		}
	}
	settings, err := f.Settings(ctx, dirs...)
	if err != nil {
		return err
	}
	r.Settings = *settings
	r.Policy.Constellation = r.folder != nil || r.byCluster()
	r.Policy.DebugCluster = r.folder != nil && r.folder.debug
	return nil
}

func (r *resolver) byCluster() bool { return r.flags.Cluster != "" || r.flags.ClusterID != "" }

// named returns the groups that the flags name outright. An id may lack the
// subscription and, with --from, the resource group.
func (r *resolver) named() []nsg.ID {
	f := r.flags
	switch {
	case r.folder != nil:
		return []nsg.ID{r.folder.group}
	case f.Name != "":
		return []nsg.ID{{ResourceGroup: f.ResourceGroup, Name: f.Name}}
	case f.Cluster != "" && f.ClusterID != "" && f.ResourceGroup != "":
		return []nsg.ID{{ResourceGroup: f.ResourceGroup, Name: f.Cluster + "-" + f.ClusterID}}
	}
	var ids []nsg.ID
	seen := map[nsg.ID]bool{}
	for _, text := range f.IDs {
		if id, _ := nsg.ParseID(text); !seen[id.Key()] { // Check has parsed it
			seen[id.Key()] = true
			ids = append(ids, id)
		}
	}
	return ids
}

func (r *resolver) describeNamed(ids []nsg.ID) {
	switch {
	case r.Policy.Constellation:
		r.Description = "Constellation cluster " + ids[0].Name
	case len(ids) == 1:
		r.Description = "group " + ids[0].Name
	default:
		r.Description = fmt.Sprintf("%d groups, by id", len(ids))
	}
}

// unreadable returns the errors of the sources that were asked for and could not be read.
func (t *Target) unreadable() error {
	var errs []error
	for _, source := range t.Declared.Sources() {
		if source.State == migrate.SourceUnreadable && !source.OnlyProtects {
			errs = append(errs, &nsg.Error{Message: source.Name + " was not read: " + source.Reason, Hint: source.Hint})
		}
	}
	return errors.Join(errs...)
}

// checkDeclared tells a wrong source for named groups from one that declares no rules.
func (t *Target) checkDeclared(named []nsg.ID) error {
	i := slices.IndexFunc(named, func(id nsg.ID) bool { return !t.Declared.Has(id) })
	if i < 0 || len(t.asked()) == 0 {
		return nil
	}
	found := "no group at all"
	if ids := t.Declared.Groups(); len(ids) > 0 {
		found = fmt.Sprintf("%s in %s, subscription %s", ids[0].Name, ids[0].ResourceGroup, ids[0].Subscription)
		if len(ids) > 1 {
			found += fmt.Sprintf(", and %d more", len(ids)-1)
		}
	}
	// A source that was not read is the likelier cause.
	return cmp.Or(t.unreadable(), error(&nsg.Error{
		Message: fmt.Sprintf("group %s in %s is not in the Terraform of %s, which has %s",
			named[i].Name, named[i].ResourceGroup, describeFiles(t.asked()), found),
		Hint: "pass the folder, workspace or state that declares it; " +
			"the wrong one would make its rules look undeclared",
	}))
}
