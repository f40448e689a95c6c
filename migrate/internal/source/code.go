package source

import (
	"context"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/claims"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/roots"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfrun"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// readOtherVarFiles adds a source for each var-file under a root module that the user did not pass. Another
// environment may use that file and share an NSG, so the rules that the file leads to are protected.
func (r *Inventory) readOtherVarFiles(ctx context.Context, lists []roots.Patterns) {
	var given []string
	for _, result := range r.Results {
		given = append(given, result.VarFiles...)
	}
	isDone := map[string]bool{}
	for _, result := range r.Results {
		if config, _ := result.Code(); config != nil && !isDone[result.Path] {
			isDone[result.Path] = true
			for _, source := range varFileSources(ctx, result.Path, &result.Source, given, lists) {
				r.Claims.Add(source)
			}
		}
	}
}

// varFileSources evaluates a root's code with each var-file under dir, except the files that were given.
func varFileSources(
	ctx context.Context, dir string, root *claims.Source, given []string, lists []roots.Patterns,
) []*declared.Source {
	config, run := root.Code()
	if config == nil {
		return nil
	}
	var sources []*declared.Source
	var known map[namedRule]bool
	for _, path := range tfrun.VarFilesUnder(dir) {
		if slices.ContainsFunc(given, func(other string) bool { return paths.SameFile(other, path) }) {
			continue
		}
		source := &declared.Source{}
		// The user did not pass this file, so it may be encrypted, or a template that a pipeline fills in.
		variables, err := tfconfig.ReadVariables(dir, []string{path}, nil)
		if err != nil {
			if !roots.IsLeftOut(path, lists) && claims.NamesMayVary(ctx, config) {
				labelOtherRoot(source, path, path)
				source.DoubtKind = declared.VarFileUnread
				source.Unread = err
				sources = append(sources, source)
			}
			continue
		}
		if known == nil {
			known = namedRules(ctx, config, run)
		}
		labelOtherRoot(source, dir, dir+" (with "+path+")")
		rules, _ := claims.CodeRules(ctx, config, tfconfig.Run{Variables: variables.Over(run.Variables)})
		for _, rule := range rules {
			if rule.Name != "" && !known[namedRule{rule.Group, rule.Name}] {
				claim := declared.Claim{Origin: rule.Origin, Kind: declared.Unapplied}
				claim.PartialRule = declared.Named(rule.Name)
				claim.Sensitive = rule.Sensitive
				// An NSG that another root module declares is not one of the run's NSGs, even if its name is unknown.
				isElsewhere := root.IsOtherRoot && len(rule.GroupBlocks) > 0
				loose := declared.LooseClaim{Claim: claim, Group: rule.Group, InOwnGroup: isElsewhere}
				loose.IsUnlikely = rule.Uncertain
				source.Loose = append(source.Loose, loose)
			}
		}
		sources = append(sources, source)
	}
	return sources
}

type namedRule struct {
	group nsg.ID
	name  string
}

// namedRules returns the rules that the code declares with the run's own variables. They need no second claim:
// the root module's source has them already, and its state identifies their NSGs more exactly.
func namedRules(ctx context.Context, config *tfconfig.Config, run tfconfig.Run) map[namedRule]bool {
	run.Workspace = ""
	rules, _ := claims.CodeRules(ctx, config, run) // the error is the context's
	named := make(map[namedRule]bool, len(rules))
	for _, rule := range rules {
		named[namedRule{rule.Group, rule.Name}] = true
	}
	return named
}

// readNamedRules reads the HCL in a state file's folder for rules that the state may lack: imports and new
// rules. An unreadable folder is not an error: nobody asked for it, and the report says that no HCL was read.
func (r *Inventory) readNamedRules(ctx context.Context, dir string) Result {
	result := Result{job: &job{Ref: Ref{Path: dir, OnlyProtects: true}}}
	if roots.IsUnit(dir) { // opening a unit would run the user's hooks
		return result
	}
	folder, err := tfrun.OpenFolder(ctx, dir, r.options.Options)
	if err != nil {
		return result
	}
	readings, _ := folder.ReadHCLForAnyWorkspace(ctx) // a state file does not name its workspace
	for _, code := range readings {
		result.Loose = append(result.Loose, code.Loose...)
		for _, group := range code.Groups {
			for _, claim := range group.Claims {
				result.Loose = append(result.Loose, declared.LooseClaim{Claim: claim, Group: group.ID})
			}
		}
		result.Files = code.Files
	}
	result.Loose = slices.DeleteFunc(result.Loose, func(claim declared.LooseClaim) bool { return claim.Name == "" })
	result.Kind = "the rules that its code names"
	return result.labelled()
}
