package check

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var (
	inUse = Register(Kind{
		Code: "in-use", Severity: nsg.SeverityError, Guard: true,
		Title: "An orphan is in use",
		Meaning: "The flow logs hold flows that the orphan allows today and that would, or might, be denied after " +
			"the cleanup, or once external rules are gone and drift is undone. This holds for retired rules too, " +
			"and `--allow-close` does not lift it.",
		Advice: "Spare the rule with `--keep`. Scanners hit any open port, so look at who sent the flows and how " +
			"many bytes; if none is needed, add `--allow-in-use GLOB`.",
	})
	usageUnknown = Register(Kind{
		Code: "usage-unknown", Severity: nsg.SeverityError, Guard: true,
		Commands: []string{"audit", "clean", "review"},
		Title:    "The flow logs cannot tell",
		Meaning: "Usage was asked for and the deletion closes traffic, but no log has the group, logging is off or " +
			"filtered somewhere, or the rule's traffic is of a kind that is never logged. In `review` it is a note.",
		Advice: "Give logs that cover the group, or spare the rule with `--keep`. If you know that nobody needs " +
			"it, add `--allow-in-use GLOB`.",
	})
)

// Usage returns the findings of a replay. f.Usage has the orphans' usage, and
// all has that of every live rule, by its key.
func Usage(f *Facts, all map[string]*nsg.Usage, coverage nsg.Coverage) []nsg.Finding {
	return slices.Concat(guardUsage(f), guardBlindSpots(f, coverage), noteUsage(f, all, coverage))
}

// guardUsage refuses an orphan whose logged flows would be cut, or of whose
// flows nothing is known. It can only add refusals: no verdict lifts another guard.
func guardUsage(f *Facts) (findings []nsg.Finding) {
	for r, u := range f.guardedByUsage() {
		switch {
		case u.Cut > 0:
			hint := fmt.Sprintf("If that traffic is needed, add --keep %s. If it is only scanners, or may be cut, "+
				"add --allow-in-use %[1]s.", names.Quote(r.Name))
			message := fmt.Sprintf("%s %s would cut %s",
				cmp.Or(f.whenItCloses(r), "Deleting"), r.Name, describeCut(r.Direction, &u))
			findings = append(findings, inUse.Refusal(message, hint, r.Name))
		case u.Verdict == nsg.UsageUnknown && f.whenItCloses(r) != "":
			findings = append(findings, cannotTell(r, u.Reason))
		}
	}
	return findings
}

// guardBlindSpots keeps a few harmless hits, such as health probes, from
// vouching for an orphan whose other traffic would not be in the logs.
func guardBlindSpots(f *Facts, coverage nsg.Coverage) (findings []nsg.Finding) {
	for r, u := range f.guardedByUsage() {
		if len(coverage.BlindSpots) > 0 && u.Verdict == nsg.UsageUsed && u.Cut == 0 && f.whenItCloses(r) != "" {
			findings = append(findings, cannotTell(r, strings.Join(coverage.BlindSpots, "; ")))
		}
	}
	return findings
}

// guardedByUsage yields the orphans that logs were read for, but for those that --allow-in-use names.
func (f *Facts) guardedByUsage() iter.Seq2[*classify.Rule, nsg.Usage] {
	return func(yield func(*classify.Rule, nsg.Usage) bool) {
		for r := range f.with(classify.Orphan) {
			u, asked := f.Usage[r.Key()]
			if asked && !names.MatchAny(f.Policy.AllowInUse, r.Name) && !yield(r, u) {
				return
			}
		}
	}
}

// whenItCloses words the first scenario in which some flow loses its way in
// without the orphan. It is empty if there is none.
func (f *Facts) whenItCloses(r *classify.Rule) string {
	for _, s := range f.scenarios() {
		if r.Access == nsg.Allow && s.change(f, r.Rule) != nil {
			return s.when
		}
	}
	return ""
}

// LaterRules returns what is left of a cleaned group once external rules are gone
// and drift is undone. It is nil, and not just empty, where that changes nothing.
func (f *Facts) LaterRules() []nsg.Rule {
	lasting, differs := f.lastingRules()
	if !differs || len(f.Orphans) == 0 {
		return nil
	}
	return append([]nsg.Rule{}, names.Without(lasting, f.Orphans)...)
}

func cannotTell(r *classify.Rule, reason string) nsg.Finding {
	return usageUnknown.Refusal(
		fmt.Sprintf("Deleting %s closes traffic, and the flow logs cannot tell if it is in use: %s.", r.Name, reason),
		fmt.Sprintf("If you know that nobody needs it, add --allow-in-use %s. If not, add --keep %[1]s.",
			names.Quote(r.Name)),
		r.Name)
}
