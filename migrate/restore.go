package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/cleanup/stored"
	"github.com/nsgtidy/nsgtidy/migrate/internal/evidence/usage"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Backup is a file that [Apply] saved. Its fields include Path, Created, Group (the NSG's id) and Rules (the
// rules that the run planned to delete).
type Backup = stored.Backup

// ReadBackup reads a backup that this or any earlier release wrote.
func ReadBackup(path string) (Backup, error) { return stored.ReadBackup(path) }

// NewRestorePlan plans to put back the backups' rules that Azure lacks. The last argument, unless empty, holds
// globs for the rules to restore. If several backups of an NSG have a rule of the same name, the latest wins.
//
// Changes to traffic are never refused, since a restore is meant to end an outage. But it never overwrites: an
// NSG is refused if another rule has taken a name or a priority. It waits for any running operation, which may
// be the deletion to undo.
func NewRestorePlan(ctx context.Context, store Store, backups []Backup, only []string) (*Plan, error) {
	for _, glob := range only {
		if !slices.ContainsFunc(backups, func(b Backup) bool { return len(pickRules(b, glob)) > 0 }) {
			return nil, failure(fmt.Sprintf("--only %q matches no deleted rule", glob),
				"the backup has "+phrase.List(deletedRules(backups)))
		}
	}
	latestFirst := slices.SortedStableFunc(slices.Values(backups),
		func(a, b Backup) int { return b.Created.Compare(a.Created) })
	byNSG := lists.Partition(latestFirst, func(b Backup) nsg.ID { return b.Group.Key() })
	byNSG = lists.Filter(byNSG, func(ofNSG []Backup) bool {
		return slices.ContainsFunc(ofNSG, func(b Backup) bool { return len(pickRules(b, only...)) > 0 })
	})
	ids := lists.Map(byNSG, func(ofNSG []Backup) nsg.ID { return ofNSG[0].Group })
	plan := func(i int, live nsg.Group) *GroupPlan { return planRestore(live, byNSG[i], only) }
	return planEach(ctx, store, ids, plan), nil
}

// deletedRules returns a glob for each rule of the backups.
func deletedRules(backups []Backup) (globs []string) {
	scopeOf := names.ScopesAmong(lists.Map(backups, func(b Backup) nsg.ID { return b.Group }))
	for _, b := range backups {
		globs = append(globs, lists.Map(nsg.Names(b.Rules), scopeOf(b.Group).Glob)...)
	}
	return lists.Unique(globs)
}

// pickRules returns a backup's rules that match one of the globs. Without globs it returns all.
func pickRules(b Backup, globs ...string) []nsg.Rule {
	return lists.Filter(b.Rules, func(r nsg.Rule) bool {
		return len(globs) == 0 || names.MatchAnyRule(globs, b.Group, r.Name)
	})
}

// planRestore plans the restore of one NSG. The backups must be sorted latest first.
func planRestore(live nsg.Group, backups []Backup, only []string) *GroupPlan {
	g := newGroupPlan(live)
	g.backupOf = map[string]*Backup{}
	var rules []nsg.Rule
	for _, backup := range backups {
		g.backupMarks = append(g.backupMarks, backup.Sensitive...)
		for _, r := range names.Without(pickRules(backup, only...), rules) {
			rules = append(rules, r)
			g.backupOf[r.Key()] = &backup
		}
	}
	// This reverses the order of deletion, so stopping halfway is just as safe.
	slices.SortStableFunc(rules, func(a, b nsg.Rule) int { return a.Priority - b.Priority })
	g.additions = absentFrom(live, rules)
	g.Remaining = nsg.Names(g.additions)
	for _, r := range slices.SortedStableFunc(slices.Values(rules), nsg.Compare) {
		if slices.Contains(g.Remaining, r.Name) {
			g.Rules = append(g.Rules, RulePlan{Rule: r, Status: Missing, Reason: "in the backup, not in Azure"})
		} else {
			g.Rules = append(g.Rules, RulePlan{Rule: r, Status: Present, Reason: "in Azure as in the backup"})
		}
	}
	if len(g.additions) > 0 {
		findings, changes := check.JudgeRestore(live, g.additions)
		g.Outcome = Planned
		g.Traffic = changes
		g.add(findings...)
	}
	return g
}

// lookBack sets the Usage of each rule to restore. It counts the logged flows since the rule's backup that would
// have had another verdict with the rule in place.
func (p *Plan) lookBack(ctx context.Context, logs FlowLogs, isAtomic bool) error {
	groups := lists.Filter(p.Groups, func(g *GroupPlan) bool { return len(g.additions) > 0 })
	if len(groups) == 0 {
		return nil
	}
	changes := make([]usage.Comparison, len(groups))
	for i, g := range groups {
		live := g.input.Live
		changes[i] = usage.Comparison{Group: live, Before: live.Rules, After: slices.Concat(live.Rules, g.additions)}
		for _, r := range g.additions {
			deleted := g.backupOf[r.Key()].Created
			changes[i].Restored = append(changes[i].Restored, usage.RestoredRule{Rule: r, Deleted: deleted})
			if logs.since.IsZero() || deleted.Before(logs.since) {
				logs.since = deleted
			}
		}
	}
	results, notes, err := logs.replay(ctx, changes)
	if err != nil {
		return err
	}
	p.add(notes...)
	for i, g := range groups {
		g.setUsage(results[i])
		for _, r := range g.Rules {
			if r.Usage != nil && r.Usage.Hits > 0 {
				g.add(check.MissedSinceBackup(r.Rule, r.Usage).WithCommand(g.restoreCommand(r.Rule, isAtomic)...))
			}
		}
	}
	return nil
}

// restoreCommand returns the command that puts back one rule, with the deleted rules that made exceptions to it.
func (g *GroupPlan) restoreCommand(rule nsg.Rule, isAtomic bool) []string {
	var backups, flags []string
	for _, r := range check.WithExceptions(rule, g.additions) {
		backups = append(backups, nsg.PathWord(g.backupOf[r.Key()].Path))
		flags = append(flags, "--only", names.Escape(r.Name))
	}
	if isAtomic {
		flags = append(flags, "--atomic")
	}
	return slices.Concat([]string{"nsgtidy", "restore"}, lists.Unique(backups), flags)
}

// absentFrom returns the rules that the NSG lacks, or has with other values.
func absentFrom(group nsg.Group, rules []nsg.Rule) []nsg.Rule {
	return lists.Filter(rules, func(r nsg.Rule) bool { return !slices.ContainsFunc(group.Rules, r.Equal) })
}

// Restore carries out a plan from [NewRestorePlan], as [Apply] carries out a plan from [NewPlan].
func Restore(ctx context.Context, store Store, plan *Plan, opts WriteOptions) {
	plan.writeEach(func(g *GroupPlan) (err error) {
		if len(g.additions) == 0 {
			g.fail(errors.New("the plan restores nothing; one from NewPlan is for Apply"))
			return nil
		}
		g.Restored, err = g.write(ctx, store, restoration{store, g.additions}, opts)
		return err
	})
}

// restoration is the writer.Job that puts back one NSG's rules.
type restoration struct {
	store Store
	rules []nsg.Rule
}

func (restoration) Verb() string { return "restoring" }

func (r restoration) Pending(group nsg.Group) []nsg.Rule { return absentFrom(group, r.rules) }

func (r restoration) Final(group nsg.Group) []nsg.Rule {
	return slices.Concat(group.Rules, r.Pending(group))
}

func (r restoration) Write(ctx context.Context, group nsg.Group, rule nsg.Rule) error {
	return r.store.CreateRule(ctx, group, rule)
}

func (r restoration) Approve(group nsg.Group) error {
	if conflicts := check.RestoreConflicts(group.Rules, r.Pending(group)); len(conflicts) > 0 {
		return new(check.Refused(conflicts[0]))
	}
	return nil
}
