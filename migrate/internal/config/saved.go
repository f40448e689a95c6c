package config

import (
	"context"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/cleanup/stored"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfrun"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// LoadForSavedPlan is [Load] for the run that carries out a saved plan. It also searches
// the places that the dry run did, and adds the dry run's sources, which only protect.
func LoadForSavedPlan(
	ctx context.Context, options SourceOptions, typed policy.Spec, saved stored.Plan,
) (*Settings, error) {
	g := newGatherer(options, typed)
	if err := g.readRunFiles(nil); err != nil {
		return nil, err
	}
	if len(options.Terraform) > 0 {
		if err := g.addAskedSources(ctx); err != nil {
			return nil, err
		}
	}
	for _, list := range g.Lists[1:] {
		_, err := g.addSources(ctx, list, nearSource)
		g.refuseIfFailed(list.Dir, err)
	}
	ofDryRun := map[string]bool{}
	for _, place := range saved.Policy.ConfigDirs {
		ofDryRun[paths.Real(place)] = true
		switch {
		case paths.IsFolder(place):
			g.protectFrom(ctx, nearSource, paths.Relative(place))
		case paths.Exists(place): // the dry run's --config
			g.refuseIfFailed(place, g.readFileAndSources(ctx, paths.Relative(place), nearSource, ""))
		}
	}
	// Someone may have imported an orphan into one of the NSGs' sources since the dry run.
	for _, path := range sourcesOf(saved) {
		ofDryRun[paths.Real(path)] = true
		if paths.IsFolder(path) || paths.IsFile(path) || paths.IsBlobAddress(path) {
			g.addSource(source.Ref{Path: path, OnlyProtects: true})
		}
	}
	settings, err := g.finish(ctx, nil)
	if err != nil {
		return nil, err
	}
	// A job that only carries out plans may have no access to the states.
	for i, ref := range settings.Sources {
		settings.Sources[i].Optional = ref.OnlyProtects && ref.Err == nil && ofDryRun[paths.Real(ref.Path)]
	}
	// A state is read for the first source that leads to it, so the dry run's environments come first.
	settings.Sources = append(lists.Map(saved.Sources, inSavedEnvironment), settings.Sources...)
	return settings, nil
}

// inSavedEnvironment leaves out the files that only the dry run's job had.
func inSavedEnvironment(saved stored.Source) source.Ref {
	isAvailable := func(entry string) bool {
		_, _, isSetting := tfrun.CutSetting(entry)
		return isSetting || paths.IsFile(entry)
	}
	return source.Ref{Path: saved.Path, OnlyProtects: true, Optional: true, Environment: tfrun.Environment{
		Name:          saved.Environment,
		VarFiles:      lists.Filter(saved.VarFiles, paths.IsFile),
		BackendConfig: lists.Filter(saved.BackendConfig, isAvailable),
		State:         saved.State,
		Workspace:     saved.Workspace,
	}}
}

// sourcesOf returns the paths of the sources that declared a plan's NSGs.
func sourcesOf(saved stored.Plan) []string {
	var sources []string
	for _, group := range saved.Groups {
		sources = append(sources, group.Owner.Sources...)
	}
	slices.Sort(sources)
	return slices.Compact(sources)
}
