package migrate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/internal/config"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/live"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfrun"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// run holds the state of one command as it goes through the stages: configuration files, Terraform sources, live
// NSGs, the plan, and evidence. Each stage fills in its field.
type run struct {
	Request
	command string
	// into is the folder that an import writes to. It is "" unless the folder already has files.
	into string

	// cluster is nil unless a Constellation cluster's folder selects the NSG.
	cluster *config.Cluster
	// listed is nil unless a decision sheet chooses the NSGs.
	listed   *live.ListedNSGs
	settings config.Settings
	declared *Declared
	found    live.Found

	// client is nil until a stage needs Azure.
	client      Client
	connectOnce sync.Once
	connectErr  error
}

func newRun(command string, request Request) (*run, error) {
	if err := request.check(); err != nil {
		return nil, err
	}
	return &run{Request: request, command: command}, nil
}

// readInput reads a file that the user named. It gives up when ctx ends, since the
// file may be a pipe that never ends.
func readInput[T any](ctx context.Context, read func(path string) (T, error), path string) (T, error) {
	return parallel.Await(ctx, 0, func() (T, error) { return read(path) })
}

// connect signs in at its first call. It is safe for concurrent use.
func (r *run) connect(ctx context.Context) (Client, error) {
	if r.Environment.Connect == nil {
		return nil, live.Needs("reading from Azure", "Environment.Connect")
	}
	r.connectOnce.Do(func() {
		tenant := cmp.Or(r.cluster, &config.Cluster{}).Tenant
		r.client, r.connectErr = r.Environment.Connect(ctx, tenant)
	})
	return r.client, r.connectErr
}

// plan reads what the request names, and plans the cleanup.
func (r *run) plan(ctx context.Context) (*Result, error) {
	ctx = tfconfig.ShareBudget(ctx)
	if err := r.read(ctx); err != nil {
		return nil, err
	}
	plan, err := newPlan(ctx, r.found, r.declared, r.settings.Policy)
	if err := cmp.Or(err, context.Cause(ctx)); err != nil {
		return nil, err
	}
	if r.listed != nil { // an unused glob may be for an NSG that the decision sheet does not select
		plan.Findings = slices.DeleteFunc(plan.Findings, check.UnusedGlob.Describes)
	}
	r.noteSourceGaps(ctx, plan)
	return r.newResult(plan, r.found.Description), nil
}

// read reads the run's inputs. Files come first, so that a broken file costs no request to Azure. The sources
// that only protect (see [Load]) come last, since most runs have no undeclared rule and can skip them.
func (r *run) read(ctx context.Context) error {
	if err := r.readDecisions(ctx); err != nil {
		return err
	}
	if err := r.readSettings(ctx); err != nil {
		return err
	}
	if !r.choosesNSGs() && len(r.settings.AskedPaths()) == 0 {
		return r.noNSGChosen()
	}
	finder := r.newFinder()
	r.declared = &Declared{}
	inventory := &r.declared.inventory
	var err error
	tasks := []func(){
		func() { finder.Prefetch(ctx) },
		func() { *inventory, err = source.Read(ctx, r.settings.Sources, r.sourceOptions(ctx)) },
	}
	parallel.For(len(tasks), len(tasks), func(i int) { tasks[i]() })
	if err != nil {
		return err
	}
	r.found, err = finder.Find(ctx, r.declared.nsgs(&r.settings))
	if err != nil {
		return err
	}
	if len(r.found.Groups) == 1 && config.IsDebugCluster(".", r.found.Groups[0].ID) {
		r.settings.Policy.DebugCluster = true
	}
	if r.found.Named && r.command != "import" {
		ids := lists.Map(r.found.Groups, func(g nsg.Group) nsg.ID { return g.ID })
		if err := r.checkDeclared(ids); err != nil {
			return err
		}
	}
	// An import declares whole NSGs, so it must read the other root modules even if no rule is undeclared.
	if r.command != "import" && !slices.ContainsFunc(r.found.Groups, inventory.Claims.HasStray) {
		inventory.SkipProtecting("no NSG has an undeclared rule")
		return nil
	}
	return r.declared.readProtecting(ctx, &r.settings)
}

func (r *run) choosesNSGs() bool { return r.NSGs.ChoosesNSGs() || r.listed != nil }

func (r *run) readSettings(ctx context.Context) error {
	if !r.choosesNSGs() && len(r.Sources.Terraform) == 0 && config.IsClusterFolder(".") {
		r.NSGs.ClusterDir = "."
	}
	var ownDirs []string
	if dir := r.NSGs.ClusterDir; dir != "" {
		cluster, err := config.ReadCluster(dir)
		if err != nil {
			return err
		}
		if err := r.NSGs.CheckScope(cluster.NSG, "the cluster folder"); err != nil {
			return err
		}
		r.cluster = &cluster
		r.Policy.DebugCluster = r.Policy.DebugCluster || cluster.Debug
		r.Sources.Terraform = append(config.ClusterSources(dir), r.Sources.Terraform...)
		if !paths.SameFile(dir, ".") {
			ownDirs = []string{dir}
		}
	}
	r.Policy.Constellation = r.Policy.Constellation || r.cluster != nil || r.NSGs.NamesCluster()
	if r.into != "" {
		ownDirs = append(ownDirs, r.into)
	}
	settings, err := config.Load(ctx, r.Sources, r.Policy, ownDirs...)
	if err != nil {
		return err
	}
	r.settings = *settings
	r.protectFromInto()
	return nil
}

func (r *run) noNSGChosen() error {
	hint := "use --terraform DIR, --cluster NAME --cluster-id UID or -g RG --nsg-name NAME; " +
		"see --help for more ways, or try nsgtidy demo"
	if r.NSGs.ResourceGroup != "" {
		hint = "add --nsg-name NAME or, to audit the whole resource group, --all"
	}
	return failure("no NSG was chosen, and this is not a Constellation folder", hint)
}

func (r *run) newFinder() *live.Finder {
	finder := &live.Finder{
		Selection:  r.NSGs,
		List:       r.listed,
		Connect:    func(ctx context.Context) (live.Reader, error) { return r.connect(ctx) },
		ReadExport: r.Environment.ReadExport,
		Stdin:      r.Environment.Stdin,
		KeepRaw:    r.command == "migrate" || r.command == "import",
	}
	if r.cluster != nil {
		finder.ClusterNSG = &r.cluster.NSG
	}
	return finder
}

func (r *run) sourceOptions(ctx context.Context) source.Options {
	options := source.Options{
		Options:       tfrun.Options{Binary: r.Sources.Binary, Stdin: r.Environment.Stdin},
		AllWorkspaces: r.Sources.AllWorkspaces,
		Config:        r.Sources.Config,
		KeepsAllCode:  r.command == "import",
		Progress:      func(done, total int) { r.Environment.report(ReadingSources, int64(done), int64(total)) },
	}
	// A pipe cannot be read again, and an exported template needs -g, which migrate does not take.
	if files := lists.Filter(r.NSGs.From, paths.IsFile); len(files) == len(r.NSGs.From) && r.NSGs.ResourceGroup == "" {
		options.Exports = files
	}
	if r.Environment.Connect != nil {
		options.States = func() (StateStore, error) { return r.connect(ctx) }
	}
	return options
}

// checkDeclared fails if the Terraform sources lack an NSG that the user named. They are probably the wrong
// sources, and would make all its rules look undeclared.
func (r *run) checkDeclared(named []nsg.ID) error {
	claims := r.declared.claims()
	asked := r.settings.AskedPaths()
	i := slices.IndexFunc(named, func(id nsg.ID) bool { return !claims.Has(id) })
	if i < 0 || len(asked) == 0 {
		return nil
	}
	// A source that was not read is the likelier cause.
	if err := r.declared.unreadError(); err != nil {
		return err
	}
	found := "no NSG at all"
	if ids := claims.Groups(); len(ids) > 0 {
		found = fmt.Sprintf("%s in %s, subscription %s", ids[0].Name, ids[0].ResourceGroup, ids[0].Subscription)
		if len(ids) > 1 {
			found += fmt.Sprintf(", and %d more", len(ids)-1)
		}
	}
	return failure(fmt.Sprintf("NSG %s in %s is not in the Terraform of %s, which has %s",
		named[i].Name, named[i].ResourceGroup, live.DescribeFiles(asked), found),
		"pass the folder, workspace or state that declares it; the wrong one would make its rules look undeclared")
}

func (r *run) newResult(plan *Plan, target string) *Result {
	result := &Result{
		Plan:    plan,
		Command: r.command,
		Time:    time.Now().UTC().Truncate(time.Second),
		Target:  target,
		Sources: r.declared.Sources(),
		Configs: r.settings.Files,
		Inputs:  slices.Concat(r.settings.Files, r.NSGs.From, r.Evidence.FlowLogs, r.Evidence.ActivityLogs),
		Errors:  r.found.Errors,
	}
	if r.client != nil {
		result.Principal = r.client.Principal()
	}
	for _, source := range result.Sources {
		result.Inputs = append(result.Inputs, source.Files...)
		if !paths.IsFolder(source.Path) {
			result.Inputs = append(result.Inputs, source.Path)
		}
	}
	return result
}

// addEvidence reads the logs that the request asks for into the plan.
func (r *run) addEvidence(ctx context.Context, plan *Plan) error {
	if err := r.addHistory(ctx, plan); err != nil {
		return err
	}
	return r.withFlowLogs(ctx, func(logs FlowLogs) error { return plan.CheckUsage(ctx, logs) })
}

// withFlowLogs calls replay with the flow logs that the request asks for, if it asks for any.
func (r *run) withFlowLogs(ctx context.Context, replay func(FlowLogs) error) error {
	if !r.Evidence.wantsFlowLogs() {
		return nil
	}
	logs := FlowLogs{
		Paths:    r.Evidence.FlowLogs,
		Stdin:    r.Environment.Stdin,
		From:     r.Evidence.UsageFrom,
		Days:     r.Evidence.Days,
		Progress: func(done, total int64) { r.Environment.report(ReadingFlowLogs, done, total) },
	}
	if r.Evidence.Usage {
		client, err := r.connect(ctx)
		if err != nil {
			return err
		}
		logs.Store = client
	}
	defer logs.Progress(0, 0)
	return replay(logs)
}

// noteSourceGaps adds findings for the states, workspaces, environments and NSGs that the run did not read.
func (r *run) noteSourceGaps(ctx context.Context, plan *Plan) {
	results := r.declared.inventory.Results
	missing := make([][]nsg.Finding, len(results))
	parallel.For(len(results), parallelGroups, func(i int) {
		if result := results[i]; result.NoState != nil {
			live := r.liveAmong(ctx, source.NSGsInCode(ctx, &result.Source))
			missing[i] = []nsg.Finding{check.StateMissing(result.Name, result.NoState, live)}
		}
	})
	plan.add(slices.Concat(missing...)...)
	for i, result := range results {
		path := result.Ref().Path
		isChoosing := r.settings.ChoosesNSGs(path)
		if len(result.UnaskedWorkspaces) > 0 && isChoosing {
			name := result.Name
			if paths.IsBlobAddress(path) { // the result is then the other workspace itself
				name = path
			}
			plan.add(check.OtherWorkspaces(name, result.UnaskedWorkspaces))
		}
		isShared := result.Environment == "" && !result.OnlyProtects && len(result.NSGs) > 0
		if isShared && !isChoosing && len(r.Sources.Environments) > 0 && !r.choosesNSGs() {
			const note = "it has no environments, so --environment leaves its NSGs out"
			results[i].Notes = append(results[i].Notes, note)
		}
	}
	if roots, draft := r.declared.inventory.OtherEnvironments(ctx); len(roots) > 0 {
		plan.add(check.OtherEnvironments(roots, draft))
	}
}

// liveAmong returns the names of the given NSGs that exist in Azure. The ids come from HCL and have no
// subscription, so each NSG is looked for in the subscriptions of the run's NSGs.
func (r *run) liveAmong(ctx context.Context, ids []nsg.ID) (live []string) {
	subscriptions := lists.Unique(lists.Map(r.found.Groups, func(g nsg.Group) string { return g.ID.Subscription }))
	isLive := func(id nsg.ID) bool {
		if slices.ContainsFunc(r.found.Groups, func(g nsg.Group) bool { return declared.Fits(id, g.ID) }) {
			return true
		}
		if len(r.NSGs.From) > 0 || id.ResourceGroup == "" {
			return false
		}
		for _, id.Subscription = range subscriptions {
			if _, err := r.client.Group(ctx, id); err == nil {
				return true
			}
		}
		return false
	}
	for _, id := range ids {
		id = nsg.ID{ResourceGroup: terraform.Known(id.ResourceGroup), Name: terraform.Known(id.Name)}
		if id.Name != "" && !slices.Contains(live, id.Name) && isLive(id) {
			live = append(live, id.Name)
		}
	}
	return live
}
