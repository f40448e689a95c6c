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
			"the cleanup, or once external rules are gone and drift is undone. " +
			"`--allow-close` does not lift this refusal.",
		Advice: "Spare the rule with `--keep`. Scanners hit any open port, so look at who sent the flows and how " +
			"many bytes; if none is needed, add `--allow-in-use GLOB`.",
	})
	usageUnknown = Register(Kind{
		Code: "usage-unknown", Severity: nsg.SeverityError, Guard: true,
		Commands: []string{"audit", "clean", "review"},
		Title:    "The flow logs cannot tell",
		Meaning: "The deletion closes traffic, and the flow logs could not show whether that traffic exists. No log " +
			"has the NSG, or the rule's traffic is never logged (ICMP, ESP, AH, perhaps service endpoints). With " +
			"`--usage`, it is also enough that the logs cover fewer than half of the hours, that a machine's network " +
			"interface never logged, that a log is off, failed, filtered or silent for a day, or that a subnet holds " +
			"a private endpoint, a service that Azure manages, or interfaces that you may not read. NSG flow logs " +
			"also miss gateways, and flows that a second NSG on the path logs. In `review` it is a note.",
		Advice: "Spare the rule with `--keep` until the logs cover it. If the logs began recently and their " +
			"days are enough for you, ask for fewer `--days`. If you know that nobody needs the rule, add " +
			"`--allow-in-use GLOB`.",
	})
	logsIncomplete = Register(Kind{
		Code: "logs-incomplete", Severity: nsg.SeverityNote,
		Title: "The flow logs have gaps",
		Meaning: "A deletion closes traffic, and no logged flow would be cut. But some hours, or some hours of a " +
			"network interface, have no logs, or a log could not be read. Flows of those hours were not checked.",
		Advice: "Check that the traffic does not fall into the gaps, as that of a nightly or monthly job may.",
	})
)

// Usage returns the findings of a replay. f.Usage has the orphans' usage, and
// all has that of every live rule, by its key.
func Usage(f *Facts, all map[string]*nsg.Usage, coverage nsg.Coverage) []nsg.Finding {
	return slices.Concat(guardUsage(f), noteOmissions(f, coverage), noteUsage(f, all, coverage))
}

// guardUsage refuses an orphan whose logged flows would be cut, or whose flows
// the logs may miss. It can only add refusals: no verdict lifts another guard.
func guardUsage(f *Facts) (findings []nsg.Finding) {
	for r, u := range f.guardedByUsage() {
		switch {
		case u.Cut > 0:
			hint := fmt.Sprintf("If that traffic is needed, add --keep %s. If you accept losing it "+
				"(port scans, for example), add --allow-in-use %[1]s.", names.Quote(r.Name))
			message := fmt.Sprintf("%s %q would cut %s",
				cmp.Or(f.whenItCloses(r), "Deleting"), r.Name, describeCut(r.Direction, &u))
			findings = append(findings, f.beyondRow(inUse.Refusal(message, hint, r.Name)))
		case blindSpotOf(u) != "" && f.whenItCloses(r) != "":
			findings = append(findings, f.beyondRow(cannotTell(r, blindSpotOf(u))))
		}
	}
	return findings
}

// blindSpotOf says why the logs may miss a rule's traffic, or is "". A few harmless
// hits, such as health probes, do not vouch for the rest.
func blindSpotOf(u nsg.Usage) string {
	if u.Verdict == nsg.UsageUnknown {
		return u.Reason // a saved plan keeps only this
	}
	return u.BlindSpot
}

// noteOmissions says what the logs lack, where they let an orphan go that closes traffic.
func noteOmissions(f *Facts, coverage nsg.Coverage) []nsg.Finding {
	var passed []string
	for r, u := range f.guardedByUsage() {
		if u.Cut == 0 && blindSpotOf(u) == "" && f.whenItCloses(r) != "" {
			passed = append(passed, r.Name)
		}
	}
	if len(passed) == 0 || len(coverage.Omissions) == 0 {
		return nil
	}
	return one(logsIncomplete.New(
		fmt.Sprintf("Deleting %s would cut no logged flow, but %s.",
			names.InQuotes(passed...), strings.Join(coverage.Omissions, "; ")),
		"Check that the traffic does not fall into those gaps.", passed...))
}

// guardedByUsage yields the orphans that logs were read for, but for those that --allow-in-use
// or a decision sheet lets go.
func (f *Facts) guardedByUsage() iter.Seq2[*classify.Rule, nsg.Usage] {
	return func(yield func(*classify.Rule, nsg.Usage) bool) {
		for r := range f.with(classify.Orphan) {
			u, asked := f.Usage[r.Key()]
			isAllowed := names.MatchAnyRule(f.Policy.AllowInUse, f.Live.ID, r.Name) || f.rowShowedUsage(r.Name, u)
			if asked && !isAllowed && !yield(r, u) {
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

// LaterRules returns what is left of a cleaned NSG once external rules are gone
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
		fmt.Sprintf("Deleting %q closes traffic, and the flow logs cannot tell if that is in use: %s.",
			r.Name, reason),
		fmt.Sprintf("If you know that nobody needs it, add --allow-in-use %s. If not, add --keep %[1]s.",
			names.Quote(r.Name)),
		r.Name)
}
