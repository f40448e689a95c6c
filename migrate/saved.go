package migrate

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/internal/cleanup/stored"
	"github.com/nsgtidy/nsgtidy/migrate/internal/cleanup/writer"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// maxPlanAge bounds how long the declared rules in a saved plan are believed.
const maxPlanAge = 24 * time.Hour

// Save writes a plan from [NewPlan] to a file, with the declared rules and the
// policy behind it. The file holds nothing from Terraform's state but rules.
func (p *Plan) Save(path string) error {
	// Saving a plan again does not make its declared rules any younger.
	file := stored.Plan{Created: p.declaredAt}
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
			return fmt.Errorf("the plan for %s is not a cleanup of a group that was read whole", g.ID.Name)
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

// SavedPlan is a file that [Plan.Save] wrote.
type SavedPlan struct{ file stored.Plan }

// ReadSavedPlan reads a plan that this or any earlier release saved.
func ReadSavedPlan(path string) (*SavedPlan, error) {
	file, err := stored.ReadPlan(path)
	if err != nil {
		return nil, err
	}
	return &SavedPlan{file}, nil
}

// Groups returns the groups of the plan.
func (s *SavedPlan) Groups() []nsg.ID {
	ids := make([]nsg.ID, len(s.file.Groups))
	for i, g := range s.file.Groups {
		ids[i] = g.Live.ID
	}
	return ids
}

// ConfigDirs returns the [Policy.ConfigDirs] of the dry run.
func (s *SavedPlan) ConfigDirs() []string { return slices.Clone(s.file.Policy.ConfigDirs) }

// Resume reads the groups again and returns what is left of the saved plan, for
// [Apply]. A group is refused if that is not a part of what was saved.
//
// Someone may have imported an orphan since, so the rules must also be orphans
// by declared. If that is nil, or has a group in fewer sources than the plan
// had, a plan older than 24 hours is refused.
// The globs in keep protect rules beyond those that the plan spared: a group
// is refused if one of them matches a rule that is to go.
func (s *SavedPlan) Resume(ctx context.Context, store Store, declared *Declared, keep []Glob) *Plan {
	return s.ResumeUnder(ctx, store, declared, Policy{Keep: keep})
}

// ResumeUnder is [SavedPlan.Resume] under a later policy. Its Keep, External,
// Contracts and Waivers are added to the plan's. The rest could only delete more,
// and is not used.
func (s *SavedPlan) ResumeUnder(ctx context.Context, store Store, declared *Declared, later Policy) *Plan {
	saved, added, claims := s.file.Policy, later.spec(), declared.claims()
	rules, badPolicy := check.NewPolicy(saved.ProtectedBy(added))
	p := &Plan{Groups: make([]*GroupPlan, len(s.file.Groups)), policy: rules}
	if !claims.Asked() {
		p.declaredAt = s.file.Created
	}
	parallel.For(len(p.Groups), parallelGroups, func(i int) {
		seen := s.file.Groups[i]
		if badPolicy != nil {
			p.Groups[i] = failedGroup(seen.Live.ID, badPolicy)
		} else if live, err := writer.Settled(ctx, store, seen.Live.ID); err != nil {
			p.Groups[i] = failedGroup(seen.Live.ID, err)
		} else {
			p.Groups[i] = s.resume(seen, live, claims, rules)
		}
	})
	p.sort()
	if badPolicy == nil {
		// The dry run has judged its own globs, against all of its groups.
		keep, external := policy.Newer(added.Keep, saved.Keep), policy.Newer(added.External, saved.External)
		p.checkUnused(claims, policy.NewGlobs("keep", keep), policy.NewGlobs("external", external))
		p.countContracts()
	}
	return p
}

func (s *SavedPlan) resume(seen stored.Group, live nsg.Group, claims *declared.Set, rules *policy.Policy) *GroupPlan {
	// Sources that lack the group say nothing new, unless the plan's own did too.
	readAgain := claims.Has(live.ID) || claims.Asked() && seen.Owner.Certainty == declared.NotInSources
	owner := claims.Ownership(live.ID)
	allReadAgain := readAgain && len(owner.Sources) >= len(seen.Owner.Sources)
	if readAgain {
		// The policy knows the sources by their paths at the dry run.
		owner.Sources = seen.Owner.Sources
	} else {
		owner = seen.Owner.ProtectedBy(withoutMirrorsOf(seen.Owner.Sources, owner))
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
	case !allReadAgain && time.Since(s.file.Created) > maxPlanAge:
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

// replan plans a saved group's deletions again, and says if that does not stand.
func replan(seen stored.Group, input classify.Input) (*GroupPlan, *check.Refused) {
	input.Consented = append([]nsg.Rule{}, seen.Orphans...) // never nil, which would consent to all
	facts := &check.Facts{Group: classify.Run(input), Usage: seen.Usage}
	g := planGroup(facts)
	return g, check.Stale(check.DryRun{Live: seen.Live.Rules, Orphans: seen.Orphans}, facts, g.Findings)
}
