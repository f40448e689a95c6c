// Package config finds a run's .nsgtidy.yaml files, and merges them with the command-line options into one
// policy and one list of Terraform sources. Start at [Load].
//
// Which parts of a file apply depends on where it was found: see fileRole. Entries that protect rules, such as
// keep, apply to the whole run; legacy applies only near its file.
//
// Some sources "only protect": their rules are never orphans, but they select no NSG. See [source.Ref].
package config

import (
	"context"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/cleanup/stored"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/roots"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfrun"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// SourceOptions say where the declared rules and the configuration files are.
type SourceOptions struct {
	// Terraform holds configuration folders, Terragrunt units, states, plans, "-" for standard
	// input, azurerm://ACCOUNT/CONTAINER, patterns with * or **, and !PATTERN to leave some out.
	Terraform []string
	// Recursive expands each folder to every root module and Terragrunt unit at or under it.
	Recursive bool
	// AllWorkspaces treats every workspace of a folder like the selected one. Without it, the other workspaces only
	// protect their rules from deletion, and select no NSG.
	AllWorkspaces bool
	// VarFiles give values to the variables of the one root module that was named.
	VarFiles []string
	// BackendConfig completes that root module's backend block, with files and KEY=VALUE
	// settings, as `terraform init -backend-config` does.
	BackendConfig []string
	// Environments selects environments of .nsgtidy.yaml by name. The others only protect their rules.
	Environments []string
	// Binary is the terraform or tofu to run, read-only. If it is empty, the PATH is searched.
	Binary string
	// Config is the main configuration file. The working folder's .nsgtidy.yaml then only adds protections.
	Config string
}

// Settings holds the command-line options merged with the configuration files.
type Settings struct {
	// Policy is the merged policy, already validated.
	Policy policy.Spec
	// Sources holds each source once, or once for each of its environments.
	Sources []source.Ref
	// Files are the configuration files that were read.
	Files []string
	// Lists holds the --terraform list, and then the terraform lists of the run's own files (see ofRun). A !PATTERN
	// in any of these lists excludes the matches of every list's patterns.
	Lists []roots.Patterns

	// typed holds the paths of the Sources that come from --terraform.
	typed map[string]bool
}

// Load finds the sources, reads the configuration files, and adds their entries to typed, the policy from the
// command line. The files in ownDirs are treated like the working folder's file.
func Load(ctx context.Context, options SourceOptions, typed policy.Spec, ownDirs ...string) (*Settings, error) {
	g := newGatherer(options, typed)
	if err := g.readRunFiles(ownDirs); err != nil {
		return nil, err
	}
	if err := g.addAskedSources(ctx); err != nil {
		return nil, err
	}
	return g.finish(ctx, ownDirs)
}

// LoadProtections is [Load] for a program that names its sources and supplies its own policy. The files can then
// protect a rule, but cannot make a rule an orphan.
func LoadProtections(ctx context.Context, sources []string) (*Settings, error) {
	g := newGatherer(SourceOptions{}, policy.Spec{})
	for _, path := range sources {
		g.addSource(source.Ref{Path: path})
	}
	for _, dir := range lists.Filter(g.AskedPaths(), paths.IsFolder) {
		if err := g.readFolder(ctx, dir, nearSource); err != nil {
			return nil, err
		}
	}
	return g.finish(ctx, nil)
}

// AskedPaths returns the paths of the requested sources, which are those without OnlyProtects.
func (s *Settings) AskedPaths() []string {
	var asked []string
	for _, ref := range s.Sources {
		if !ref.OnlyProtects {
			asked = append(asked, ref.Path)
		}
	}
	return slices.Compact(asked) // a root's environments follow each other
}

// ChoosesNSGs reports whether the run covers the NSGs of a requested source. If --terraform names any source,
// the sources from configuration files only add declared rules: a run for one folder must not clean another
// folder's NSGs.
func (s *Settings) ChoosesNSGs(path string) bool { return len(s.typed) == 0 || s.typed[path] }

// LoadForSavedPlan is [Load] for the run that carries out a saved plan. It also searches
// the places that the dry run did, and adds the dry run's sources, which only protect.
func LoadForSavedPlan(
	ctx context.Context, options SourceOptions, typed policy.Spec, saved stored.SavedPlan,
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
	var declaring []string
	for _, group := range saved.Groups {
		declaring = append(declaring, group.Owner.Sources...)
	}
	slices.Sort(declaring)
	for _, path := range slices.Compact(declaring) {
		ofDryRun[paths.Real(path)] = true
		if paths.IsFolder(path) || paths.IsFile(path) || paths.IsBlobAddress(path) {
			g.addSource(source.Ref{Path: path, OnlyProtects: true})
		}
	}
	settings, err := g.finish(ctx, nil)
	if err != nil {
		return nil, err
	}
	settings.Lists = append(settings.Lists, roots.Patterns{Entries: saved.Policy.LeftOut})
	// A pipeline job that only carries out plans may have no access to the states.
	for i, ref := range settings.Sources {
		settings.Sources[i].Optional = ref.OnlyProtects && ref.Err == nil && ofDryRun[paths.Real(ref.Path)]
	}
	// If two sources refer to one state, only the first is read. So the saved plan's sources go first, with the
	// var-files, backend settings and workspace of the dry run.
	settings.Sources = append(lists.Map(saved.Sources, inSavedEnvironment), settings.Sources...)
	return settings, nil
}

// inSavedEnvironment returns a dry run's source, without the var-files and backend files that this checkout lacks.
func inSavedEnvironment(ref source.Ref) source.Ref {
	ref.OnlyProtects = true
	ref.Optional = true
	ref.VarFiles = lists.Filter(ref.VarFiles, paths.IsFile)
	ref.BackendConfig = lists.Filter(ref.BackendConfig, func(entry string) bool {
		return !tfrun.IsBackendFile(entry) || paths.IsFile(entry)
	})
	return ref
}
