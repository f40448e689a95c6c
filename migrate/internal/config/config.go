// Package config finds a run's .nsgtidy.yaml files, and joins them with what the
// user typed into one policy and one list of Terraform sources. Start at [Load].
//
// How much of a file counts depends on where it was found: see fileRole. Whatever
// protects a rule counts for the whole run, such as keep; legacy counts only near its file.
package config

import (
	"context"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/roots"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// SourceOptions say where the declared rules and the configuration files are.
type SourceOptions struct {
	// Terraform holds configuration folders, Terragrunt units, states, plans, "-" for standard
	// input, azurerm://ACCOUNT/CONTAINER, patterns with * or **, and !PATTERN to leave some out.
	Terraform []string
	// Recursive makes a folder stand for every root module and unit at or under it.
	Recursive bool
	// AllWorkspaces makes every workspace of a folder count as its selected one does.
	// Without it, the other workspaces only protect their rules.
	AllWorkspaces bool
	// VarFiles give values to the variables of the one root module that was named.
	VarFiles []string
	// BackendConfig completes that root module's backend block, with files and KEY=VALUE
	// settings, as `terraform init -backend-config` does.
	BackendConfig []string
	// Environments chooses among the environments in .nsgtidy.yaml. The others then only protect.
	Environments []string
	// Binary is the terraform or tofu to run, read-only. If it is empty, the PATH is searched.
	Binary string
	// Config is a file to read as the run's own. The working folder's .nsgtidy.yaml then only protects.
	Config string
}

// Settings are what the user typed and what the configuration files say, together.
type Settings struct {
	// Policy has been checked.
	Policy policy.Spec
	// Sources holds each source once, or once for each of its environments.
	Sources []source.Ref
	// Files are the configuration files that were read.
	Files []string
	// Lists are the typed list of sources, and then the lists of the run's own files.
	// No pattern finds a root that any of these lists leaves out with !PATTERN.
	Lists []roots.List

	// typed holds the paths of the Sources that --terraform means.
	typed map[string]bool
}

// Load finds the sources and reads the configuration files, whose entries it adds
// to the typed policy. The files in ownDirs count as the working folder's does.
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

// LoadProtections is [Load] for a program that names its sources and writes its own
// policy. The files can then spare a rule, and cannot make a rule an orphan.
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

// AskedPaths returns the paths of the sources that do more than protect.
func (s *Settings) AskedPaths() []string {
	var asked []string
	for _, ref := range s.Sources {
		if !ref.OnlyProtects {
			asked = append(asked, ref.Path)
		}
	}
	return slices.Compact(asked) // a root's environments follow each other
}

// ChoosesNSGs reports whether an asked source's NSGs belong to the run. If the user typed
// any source, the sources from files only add to what is declared: a run for one folder must not
// clean another folder's NSGs.
func (s *Settings) ChoosesNSGs(path string) bool { return len(s.typed) == 0 || s.typed[path] }
