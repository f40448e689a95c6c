package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/cleanup/stored"
	"github.com/nsgtidy/nsgtidy/migrate/internal/cleanup/writer"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
)

// Backup is a file that [Apply] saved: when it was Created, its Group, and the Rules
// that the run set out to delete.
type Backup = stored.Backup

// ReadBackup reads a backup that this or any earlier release wrote.
func ReadBackup(path string) (Backup, error) { return stored.ReadBackup(path) }

// NewRestorePlan plans to put back the backups' rules that are absent now: all
// of them, or those that match a glob in only. Where backups of one group hold
// the same name, the latest wins.
//
// No traffic guard applies, since this is used in an outage. But it never
// overwrites: a name or priority that something else has taken refuses the group.
// It waits for a running operation, which may be the delete that is to be undone.
func NewRestorePlan(ctx context.Context, store Store, backups []Backup, only []string) (*Plan, error) {
	var ids []nsg.ID
	var all []nsg.Rule
	rules := map[nsg.ID][]nsg.Rule{}
	marks := map[nsg.ID][]nsg.PartialRule{}
	latestFirst := func(a, b Backup) int { return b.Created.Compare(a.Created) }
	for _, b := range slices.SortedStableFunc(slices.Values(backups), latestFirst) {
		all = append(all, b.Rules...)
		key := b.Group.Key()
		marks[key] = append(marks[key], b.Sensitive...)
		for _, r := range names.Without(b.Rules, rules[key]) {
			if len(only) > 0 && !names.MatchAnyRule(only, b.Group, r.Name) {
				continue
			}
			if len(rules[key]) == 0 {
				ids = append(ids, b.Group)
			}
			rules[key] = append(rules[key], r)
		}
	}
	for _, glob := range only {
		isInBackup := func(b Backup) bool {
			return slices.ContainsFunc(b.Rules, func(r nsg.Rule) bool { return names.MatchRule(glob, b.Group, r.Name) })
		}
		if !slices.ContainsFunc(backups, isInBackup) {
			return nil, &nsg.Error{
				Message: fmt.Sprintf("--only %q matches no deleted rule", glob),
				Hint:    "the backup has " + names.List(nsg.Names(all)),
			}
		}
	}
	p := &Plan{Groups: make([]*GroupPlan, len(ids))}
	parallel.For(len(ids), parallelGroups, func(i int) {
		if live, err := writer.Settled(ctx, store, ids[i]); err != nil {
			p.Groups[i] = failedGroup(ids[i], err)
		} else {
			p.Groups[i] = planRestore(live, rules[ids[i].Key()])
			p.Groups[i].backupMarks = marks[ids[i].Key()]
		}
	})
	p.sort()
	return p, nil
}

func planRestore(live nsg.Group, rules []nsg.Rule) *GroupPlan {
	g := newGroupPlan(live)
	// The reverse of the deletion order, and as safe to stop halfway.
	slices.SortStableFunc(rules, func(a, b nsg.Rule) int { return a.Priority - b.Priority })
	g.additions = absentFrom(live, rules)
	g.Remaining = nsg.Names(g.additions)
	for _, r := range slices.SortedStableFunc(slices.Values(rules), nsg.Compare) {
		if _, absent := nsg.Find(g.additions, r.Name); absent {
			g.Rules = append(g.Rules, RulePlan{Rule: r, Status: Missing, Reason: "in the backup, not in Azure"})
		} else {
			g.Rules = append(g.Rules, RulePlan{Rule: r, Status: Present, Reason: "in Azure as in the backup"})
		}
	}
	if len(g.additions) == 0 {
		return g
	}
	g.Outcome = Planned
	findings, changes := check.JudgeRestore(live, g.additions)
	g.add(findings...)
	g.Traffic = changes
	return g
}

// absentFrom returns the rules that group does not hold as they are.
func absentFrom(group nsg.Group, rules []nsg.Rule) []nsg.Rule {
	isLive := func(r nsg.Rule) bool { return slices.ContainsFunc(group.Rules, r.Equal) }
	return slices.DeleteFunc(slices.Clone(rules), isLive)
}

// Restore carries out a plan from [NewRestorePlan], as [Apply] does one from [NewPlan].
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

// restoration is the job of putting back one group's rules.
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
