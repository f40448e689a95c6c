package migrate

import (
	"context"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/internal/cleanup/stored"
	"github.com/nsgtidy/nsgtidy/migrate/internal/cleanup/writer"
	"github.com/nsgtidy/nsgtidy/migrate/internal/config"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// maxPlanAge bounds how long the declared rules and the usage in a saved plan are believed.
const maxPlanAge = 24 * time.Hour

// savePlan saves the plan, unless some of the chosen NSGs are not in it. It replaces
// only an empty file or another plan.
func (r *Result) savePlan(path string) error {
	if len(r.Errors) > 0 {
		return &nsg.Error{Message: "the plan is not saved, since " + r.Errors[0].Error(), Hint: nsg.Hint(r.Errors[0])}
	}
	if why := r.whyNotReplace(path); why != "" {
		return &nsg.Error{Message: "--save-plan would overwrite " + path + ", " + why, Hint: "choose another name"}
	}
	r.SavedPlan = path
	return r.save(path)
}

// whyNotReplace is empty if a saved plan may take the place of what is at path.
func (r *Result) whyNotReplace(path string) string {
	if slices.ContainsFunc(r.Inputs, func(input string) bool { return paths.SameFile(input, path) }) {
		return "which this run has read"
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
		return ""
	}
	if _, err := stored.ReadPlan(path); err != nil {
		return "which is not a saved plan"
	}
	return ""
}

// save writes a plan from [NewPlan] to a file, with the declared rules and the
// policy behind it. The file holds nothing from Terraform's state but rules.
func (p *Plan) save(path string) error {
	file := stored.Plan{Sources: p.declared.savedEnvironments()}
	if p.policy != nil {
		file.Policy = p.policy.Spec
	}
	for _, g := range p.Groups {
		switch {
		case g.absent:
			continue
		case g.Outcome == Failed && len(g.input.Live.Raw) == 0:
			message := "the plan is not saved, since " + g.ID.Name + " was not read: " + g.Error
			return &nsg.Error{Message: message, Hint: g.Hint}
		case len(g.input.Live.Raw) == 0 || len(g.additions) > 0:
			return fmt.Errorf("the plan for %s is not a cleanup of an NSG that was read whole", g.ID.Name)
		}
		file.Groups = append(file.Groups, stored.Group{
			Live: g.input.Live, Owner: g.input.Owner, Orphans: g.orphans, Refused: g.refusals, Usage: g.usage,
		})
	}
	if err := stored.SavePlan(path, file); err != nil {
		return &nsg.Error{
			Message: "cannot save the plan: " + err.Error(),
			Hint:    "name a file in a folder that can be written", Err: err,
		}
	}
	return nil
}

// resume reads a saved plan and its NSGs, and returns what is left to do.
func (r *run) resume(ctx context.Context, path string) (*Result, error) {
	saved, err := readInput(ctx, stored.ReadPlan, path)
	if err != nil {
		return nil, err
	}
	settings, err := config.LoadForSavedPlan(ctx, r.Sources, r.Policy, saved)
	if err != nil {
		return nil, err
	}
	r.settings = *settings
	loader := r.newLoader(ctx)
	r.declared, err = loader.readAll(ctx, settings.Sources)
	if err != nil {
		return nil, err
	}
	if err := loader.readOtherRoots(ctx, settings); err != nil {
		return nil, err
	}
	var ids []nsg.ID
	for _, group := range saved.Groups {
		ids = append(ids, group.Live.ID)
	}
	// One declared NSG is enough, since some of an AKS cluster's are in no source.
	if !slices.ContainsFunc(ids, r.declared.set.Has) {
		if err := r.checkDeclared(ids); err != nil {
			return nil, err
		}
	}
	client, err := r.connect(ctx)
	if err != nil {
		return nil, err
	}
	plan := resumePlan(ctx, client, saved, r.declared, settings.Policy)
	if time.Since(saved.Created) > maxPlanAge && !r.Evidence.wantsFlowLogs() {
		plan.eachPlanned(func(g *GroupPlan) { g.add(check.UsageTooOld(g.facts())...) })
	}
	result := r.newResult(plan, "the NSGs of the saved plan "+path)
	result.SavedPlan = path
	result.Resumed = true
	return result, nil
}

// resumePlan reads the NSGs again and plans what is left of a saved plan. An NSG is
// refused if that is not a part of what was saved.
//
// Someone may have imported an orphan since, so the rules must also be orphans by what
// is declared now. Unless all of an NSG's sources were read again, a plan older than
// maxPlanAge is refused. Of the added policy, only what protects is used, and the waivers.
func resumePlan(ctx context.Context, store Store, file stored.Plan, declared *Declared, added Policy) *Plan {
	saved := file.Policy
	claims := declared.claims()
	rules, badPolicy := check.NewPolicy(saved.ProtectedBy(added))
	p := &Plan{Groups: make([]*GroupPlan, len(file.Groups)), policy: rules, declared: declared}
	parallel.For(len(p.Groups), parallelGroups, func(i int) {
		seen := file.Groups[i]
		if badPolicy != nil {
			p.Groups[i] = failedGroup(seen.Live.ID, badPolicy)
		} else if live, err := writer.Settled(ctx, store, seen.Live.ID); err != nil {
			p.Groups[i] = failedGroup(seen.Live.ID, err)
		} else {
			p.Groups[i] = resumeGroup(seen, file.Created, live, claims, rules)
		}
	})
	p.sort()
	if badPolicy == nil {
		// The dry run has judged its own globs, against all of its NSGs.
		keep := policy.NewGlobs("keep", policy.Newer(added.Keep, saved.Keep))
		external := policy.NewGlobs("external", policy.Newer(added.External, saved.External))
		p.checkUnused(claims, keep, external)
		p.countContracts()
	}
	return p
}

func resumeGroup(
	seen stored.Group, savedAt time.Time, live nsg.Group, claims *declared.Set, rules *policy.Policy,
) *GroupPlan {
	// Sources that lack the NSG say nothing new, unless the plan's own did too.
	readAgain := claims.Has(live.ID) || claims.Asked() && seen.Owner.Certainty == declared.NotInSources
	owner := claims.Ownership(live.ID)
	allReadAgain := readAgain && len(owner.Sources) >= len(seen.Owner.Sources)
	if readAgain {
		// The policy knows the sources by their paths at the dry run.
		owner.Sources = seen.Owner.Sources
		owner.History = seen.Owner.History
	} else {
		owner = seen.Owner.ProtectedBy(withoutMirrorsOf(seen.Owner.Sources, owner))
	}
	if seen.Owner.History.NotRequired {
		owner.Doubts = nil // the release that saved the plan had no such guard
	}
	for key, usage := range seen.Usage {
		usage.Reason += ", as of " + savedAt.Format(time.DateOnly)
		seen.Usage[key] = usage
	}
	// The rules must be orphans both by what was declared then and by what is now.
	g, stale := replan(seen, newInput(live, seen.Owner, rules))
	if stale == nil && len(claims.Sources()) > 0 {
		g, stale = replan(seen, newInput(live, owner, rules))
		if stale != nil && !readAgain {
			stale.Hint += " If the last one had --var-file, you can instead add that and its --terraform here."
		}
	}
	switch {
	case len(seen.Refused) > 0:
		g.add(check.RefusedBefore(seen.Refused[0]))
	case len(names.Among(seen.Orphans, live.Rules)) == 0:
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

// withoutMirrorsOf drops what only the mirrors of the dry run's sources claim. That
// run has judged them, maybe with variables or a plan that this one lacks.
func withoutMirrorsOf(sources []string, o declared.Ownership) declared.Ownership {
	// Following links touches the disk, and a source's claims are many.
	judged := map[string]bool{}
	for _, c := range o.Claims {
		if _, asked := judged[c.Origin.Source]; !asked && c.Kind == declared.Mirrored {
			own := paths.Real(c.Origin.Source)
			isOwn := func(path string) bool { return paths.Real(path) == own }
			judged[c.Origin.Source] = slices.ContainsFunc(sources, isOwn)
		}
	}
	o.Claims = slices.DeleteFunc(slices.Clone(o.Claims), func(c declared.Claim) bool {
		return c.Kind == declared.Mirrored && judged[c.Origin.Source]
	})
	return o
}

// replan plans the saved deletions of an NSG again. It returns a refusal if they no longer stand.
func replan(seen stored.Group, input classify.Input) (*GroupPlan, *check.Refused) {
	input.Consented = append([]nsg.Rule{}, seen.Orphans...) // never nil, which would consent to all
	facts := &check.Facts{Group: classify.Run(input), Usage: seen.Usage}
	g := planGroup(facts)
	return g, check.DryRun{Live: seen.Live.Rules, Orphans: seen.Orphans}.Stale(facts, g.Findings)
}
