package target

import (
	"context"
	"os"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// Save saves the target's plan, unless a part of the target is not in it.
func (t *Target) Save(plan *migrate.Plan, path string) error {
	if len(t.Errors) > 0 {
		return &nsg.Error{Message: "the plan is not saved, since " + t.Errors[0].Error(), Hint: nsg.Hint(t.Errors[0])}
	}
	if err := t.checkPlanPath(path); err != nil {
		return err
	}
	return plan.Save(path)
}

// checkPlanPath lets a plan replace only an empty file or another plan.
func (t *Target) checkPlanPath(path string) error {
	refuse := func(why string) error {
		return &nsg.Error{
			Message: "--save-plan would overwrite " + path + ", which " + why,
			Hint:    "choose another name",
		}
	}
	if slices.ContainsFunc(t.Inputs(), func(input string) bool { return SameFile(input, path) }) {
		return refuse("this run has read")
	}
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
		if _, err := migrate.ReadSavedPlan(path); err != nil {
			return refuse("is not a saved plan")
		}
	}
	return nil
}

// Resume reads a saved plan and its groups, and returns what is left of it. The
// flags and the configuration files may protect more rules, but choose none.
func Resume(ctx context.Context, path string, f Flags, env Env) (*Target, *migrate.Plan, error) {
	if err := f.checkResume(); err != nil {
		return nil, nil, err
	}
	saved, err := migrate.ReadSavedPlan(path)
	if err != nil {
		return nil, nil, err
	}
	settings, err := f.settingsFor(ctx, saved)
	if err != nil {
		return nil, nil, err
	}
	t := &Target{Description: "the groups of the saved plan " + path, Settings: *settings}
	if t.Declared, err = f.loader(env).Load(ctx, t.Sources); err != nil {
		return nil, nil, err
	}
	// Some of an AKS cluster's groups are in no source. The plan knows which.
	if ids := saved.Groups(); !slices.ContainsFunc(ids, t.Declared.Has) {
		if err := t.checkDeclared(ids); err != nil {
			return nil, nil, err
		}
	}
	if t.Client, err = env.Connect(ctx, ""); err != nil {
		return nil, nil, err
	}
	return t, saved.ResumeUnder(ctx, t.Client, t.Declared, t.Policy), nil
}

func (f Flags) checkResume() error {
	choosing := f
	choosing.Terraform, choosing.VarFiles, choosing.Recursive, choosing.AllWorkspaces = nil, nil, false, false
	choosing.TerraformBin, choosing.Config, choosing.Keep = "", "", nil
	if args := choosing.CleanArgs(nil); len(args) > 0 {
		return conflict("--saved-plan", args[0],
			"the plan says which groups and rules; only --terraform and --keep can be added")
	}
	return f.Check()
}

// settingsFor looks for configuration files in this run's places and in the dry run's,
// and lets that run's sources protect.
func (f Flags) settingsFor(ctx context.Context, saved *migrate.SavedPlan) (*Settings, error) {
	g := newGatherer(f)
	if err := g.readRun(nil); err != nil {
		return nil, err
	}
	if len(f.Terraform) > 0 {
		if err := g.addAsked(ctx); err != nil {
			return nil, err
		}
	}
	for _, list := range g.lists[1:] {
		if _, err := g.addSources(ctx, list, above); err != nil {
			g.addUnread(list.Dir, err)
		}
	}
	known := map[string]bool{}
	for _, place := range saved.ConfigDirs() {
		known[paths.Real(place)] = true
		g.protectFromPlace(ctx, place)
	}
	// Someone may have imported an orphan there since.
	for _, path := range saved.Sources() {
		known[paths.Real(path)] = true
		if paths.IsFolder(path) || paths.IsFile(path) {
			g.addSource(migrate.SourceRef{Path: path, OnlyProtects: true})
		}
	}
	settings, err := g.finish(ctx, nil)
	if err != nil {
		return nil, err
	}
	// A job that only carries out plans need not be able to reach the states.
	for i, source := range settings.Sources {
		settings.Sources[i].Optional = source.OnlyProtects && source.Err == nil && known[paths.Real(source.Path)]
	}
	return settings, nil
}

// protectFromPlace reads a folder's file, or the file that the dry run had as --config.
func (g *gatherer) protectFromPlace(ctx context.Context, place string) {
	switch {
	case paths.IsFolder(place):
		g.protectFrom(ctx, above, shown(place))
	case paths.Exists(place):
		if err := g.readWithSources(ctx, shown(place), above, ""); err != nil {
			g.addUnread(place, err)
		}
	}
}
