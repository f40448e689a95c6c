package migrate

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/internal/cleanup/stored"
	"github.com/nsgtidy/nsgtidy/migrate/internal/config"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// maxPlanAge is how long the declared rules and the usage in a saved plan are trusted.
const maxPlanAge = 24 * time.Hour

// savePlan saves the plan, unless some of the selected NSGs could not be read. It overwrites only an empty file
// or another saved plan.
func (r *Result) savePlan(path string) error {
	overwrites := "--save-plan would overwrite " + path
	if len(r.Errors) > 0 {
		return failureFrom(r.Errors[0], "the plan is not saved, since ", "")
	}
	if slices.ContainsFunc(r.Inputs, func(input string) bool { return paths.SameFile(input, path) }) {
		return failure(overwrites+", which this run has read", "choose another name")
	}
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
		if _, err := stored.ReadPlan(path); err != nil {
			return failure(overwrites+", which is not a saved plan", "choose another name")
		}
	}
	r.SavedPlan = path
	return r.save(path)
}

// save writes a plan from [NewPlan] to a file, with the declared rules and the policy that it was made from.
// Only rules are copied from Terraform's state.
func (p *Plan) save(path string) error {
	file := stored.SavedPlan{Sources: p.declared.inventory.PublicRefs()}
	if p.policy != nil {
		file.Policy = p.policy.Spec
	}
	for _, g := range p.Groups {
		switch {
		case g.absent:
			continue
		case g.Outcome == Failed && len(g.input.Live.Raw) == 0:
			return failure("the plan is not saved, since "+g.ID.Name+" was not read: "+g.Error, g.Hint)
		case len(g.input.Live.Raw) == 0 || len(g.additions) > 0:
			return fmt.Errorf("the plan for %s is not a cleanup of an NSG that was read whole", g.ID.Name)
		}
		file.Groups = append(file.Groups, stored.PlannedNSG{
			Live: g.input.Live, Owner: g.input.Owner, Orphans: g.orphans, Refused: g.obstacles.refusals, Usage: g.usage,
		})
	}
	if err := stored.SavePlan(path, file); err != nil {
		return failureFrom(err, "cannot save the plan: ", "name a file in a folder that can be written")
	}
	return nil
}

// resume reads a saved plan and its NSGs, and returns what is left to do.
func (r *run) resume(ctx context.Context, path string) (*Result, error) {
	saved, err := readInput(ctx, stored.ReadPlan, path)
	if err != nil {
		return nil, err
	}
	sheetNotes, err := heedWithdrawals(ctx, saved.Policy.Decisions, filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	settings, err := config.LoadForSavedPlan(ctx, r.Sources, r.Policy, saved)
	if err != nil {
		return nil, err
	}
	r.settings = *settings
	r.declared, err = readAllSources(ctx, settings, r.sourceOptions(ctx))
	if err != nil {
		return nil, err
	}
	ids := saved.IDs()
	// One declared NSG is enough, since some of an AKS cluster's NSGs are in no Terraform source.
	if !slices.ContainsFunc(ids, r.declared.claims().Has) {
		if err := r.checkDeclared(ids); err != nil {
			return nil, err
		}
	}
	client, err := r.connect(ctx)
	if err != nil {
		return nil, err
	}
	plan := resumePlan(ctx, client, saved, r.declared, settings.Policy)
	plan.add(sheetNotes...)
	if time.Since(saved.Created) > maxPlanAge && !r.Evidence.wantsFlowLogs() {
		plan.eachPlanned(func(g *GroupPlan) { g.add(check.UsageTooOld(g.facts())...) })
	}
	result := r.newResult(plan, "the NSGs of the saved plan "+path)
	result.SavedPlan = path
	result.Resumed = true
	return result, nil
}

// resumePlan reads the NSGs again and plans the saved deletions that remain. It refuses an NSG if a rule to
// delete was edited or is no longer an orphan, or if the deletions would change traffic that was not shown.
//
// Someone may have imported an orphan since the dry run, so the rules are also checked against the current
// Terraform sources. Unless all of an NSG's sources were read again, a plan older than maxPlanAge is refused. Of
// the added policy, only Keep, External, Contracts and Waivers are used.
func resumePlan(ctx context.Context, store Store, file stored.SavedPlan, declared *Declared, added Policy) *Plan {
	rules, err := check.NewPolicy(file.Policy.ProtectedBy(added))
	if err != nil {
		fail := func(id nsg.ID) *GroupPlan { return failedGroup(id, err) }
		return &Plan{Groups: lists.Map(file.IDs(), fail), declared: declared}
	}
	scopeOf := declared.scopesBeside(file.IDs())
	p := planEach(ctx, store, file.IDs(), func(i int, live nsg.Group) *GroupPlan {
		g := resumeGroup(file.Groups[i], file.Created, live, declared.claims(), rules, scopeOf(live.ID))
		g.declared = declared
		return g
	})
	p.policy = rules
	p.declared = declared
	// Check only the new globs: the dry run checked its own, against all of its NSGs.
	p.checkUnused(policy.NewGlobs("keep", policy.Newer(added.Keep, file.Policy.Keep)),
		policy.NewGlobs("external", policy.Newer(added.External, file.Policy.External)))
	return p
}

func resumeGroup(
	seen stored.PlannedNSG, savedAt time.Time, live nsg.Group, claims *declared.Set, rules *policy.Policy,
	scope names.Scope,
) *GroupPlan {
	// The sources count as read again only if they have the NSG, or if the dry run's sources lacked it too.
	readAgain := claims.Has(live.ID) || claims.Asked() && seen.Owner.Certainty == declared.NotInSources
	owner := claims.Ownership(live.ID)
	allReadAgain := readAgain && len(owner.Sources) >= len(seen.Owner.Sources)
	if readAgain {
		// The saved policy refers to the sources by the paths that they had in the dry run.
		owner.Sources = seen.Owner.Sources
		owner.History = seen.Owner.History
	} else {
		owner = seen.Owner.ProtectedBy(withoutMirrorsOf(seen.Owner.Sources, owner))
	}
	if seen.Owner.History.NotRequired {
		owner.Doubts = nil // the release that saved the plan did not check other root modules
	}
	for key, usage := range seen.Usage {
		usage.Reason += " (counted when the plan was saved, on " + savedAt.Format(time.DateOnly) + ")"
		seen.Usage[key] = usage
	}
	// The rules must be orphans under both the saved declarations and the current ones.
	g, stale := replan(seen, newInput(live, seen.Owner, rules, scope))
	if stale == nil && len(claims.Sources()) > 0 {
		g, stale = replan(seen, newInput(live, owner, rules, scope))
		if stale != nil && !readAgain {
			stale.Hint += " If the last one had --var-file, you can instead add that and its --terraform here."
		}
	}
	// An earlier try may have deleted some rules, and then stopped because that did harm.
	var harm *check.Refused
	gone := names.Without(seen.Orphans, live.Rules)
	if len(gone) > 0 && time.Since(savedAt) <= maxPlanAge {
		harm = check.HarmToDeclared(g.facts(), live.Rules, gone)
		g.add(check.AlreadyGone(gone))
	}
	switch {
	case len(seen.Refused) > 0:
		g.add(check.RefusedBefore(seen.Refused[0]))
	case harm != nil:
		g.stop(harm)
	case len(gone) == len(seen.Orphans):
		// Nothing is left to delete.
	case claims.Asked() && seen.Owner.Certainty.HasGroup() && !readAgain:
		g.add(check.SourcesLackGroup)
	case !allReadAgain && time.Since(savedAt) > maxPlanAge:
		g.add(check.PlanTooOld)
	case stale != nil:
		g.stop(stale)
	}
	return g
}

// withoutMirrorsOf drops the [declared.Mirrored] claims (rules seen only in a state's security_rule) of the dry
// run's sources. The dry run classified those rules, maybe with variables or a plan that this run lacks.
func withoutMirrorsOf(sources []string, o declared.Ownership) declared.Ownership {
	realSources := lists.Map(sources, paths.Real)
	realPath := map[string]string{} // following links touches the disk, and a source has many claims
	o.Claims = lists.Filter(o.Claims, func(c declared.Claim) bool {
		if realPath[c.Origin.Source] == "" {
			realPath[c.Origin.Source] = paths.Real(c.Origin.Source)
		}
		return c.Kind != declared.Mirrored || !slices.Contains(realSources, realPath[c.Origin.Source])
	})
	return o
}

// replan plans an NSG's saved deletions again. It returns a refusal if they are out of date.
func replan(seen stored.PlannedNSG, input classify.Input) (*GroupPlan, *check.Refused) {
	facts := &check.Facts{Group: classify.Run(input.LimitedTo(seen.Orphans)), Usage: seen.Usage}
	g := planGroup(facts)
	return g, check.DryRun{Live: seen.Live.Rules, Orphans: seen.Orphans}.Stale(facts, g.Findings)
}
