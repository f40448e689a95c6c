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
	if err := g.readRunFiles(ctx, nil); err != nil {
		return nil, err
	}
	if len(options.Terraform) > 0 {
		if err := g.addAskedSources(ctx); err != nil {
			return nil, err
		}
	}
	for _, list := range g.Lists[1:] {
		if _, err := g.addSources(ctx, list, aboveRun); err != nil {
			g.addUnreadable(list.Dir, err)
		}
	}
	ofDryRun := map[string]bool{}
	for _, place := range saved.Policy.ConfigDirs {
		ofDryRun[paths.Real(place)] = true
		g.protectFromPlace(ctx, place)
	}
	// Someone may have imported an orphan into one of those sources since the dry run.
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
	// These come first, since a state is read once, in the first way that leads to it.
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

// protectFromPlace reads a folder's file, or the file that the dry run had as --config.
func (g *gatherer) protectFromPlace(ctx context.Context, place string) {
	switch {
	case paths.IsFolder(place):
		g.protectFrom(ctx, aboveRun, paths.Relative(place))
	case paths.Exists(place):
		if err := g.readFileAndSources(ctx, paths.Relative(place), aboveRun, ""); err != nil {
			g.addUnreadable(place, err)
		}
	}
}
