package check

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/bytesize"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// This file has the checks that compare a deletion, a restore or a Terraform plan with the flow logs.

var inUse = Register(Kind{
	Code: "in-use", Severity: nsg.SeverityError, Guard: true,
	Title: "Deleting an orphan would block logged flows",
	Meaning: "The flow logs show flows that the orphan allows, and that would or might be denied without it. A " +
		"drifted or external rule does not count as a replacement, since it may go away. `--allow-close` does not " +
		"lift this refusal.",
	Advice: "Spare the rule with `--keep`. Port scanners reach any open port, so look at the addresses and the " +
		"bytes. If you need none of these flows, add `--allow-in-use GLOB`.",
})

var usageUnknown = Register(Kind{
	Code: "usage-unknown", Severity: nsg.SeverityError, Guard: true,
	Commands: []string{"audit", "clean", "review"},
	Title:    "The flow logs cannot tell",
	Meaning: "The deletion closes traffic, and the flow logs cannot show whether anyone uses that traffic. Either " +
		"no log has the NSG, or such traffic is never logged: ICMP, ESP, AH, and perhaps service endpoints. " +
		"`--usage` finds further causes. The logs may cover fewer than half of the hours. A machine may never have " +
		"logged. A log may be off, failed, filtered or silent for a day. A subnet may hold a private endpoint, a " +
		"service that Azure manages, or interfaces that you may not read. NSG flow logs also miss gateways, and " +
		"flows that a second NSG on the path logs. In `review` it is a note.",
	Advice: "Spare the rule with `--keep` until the logs cover it. If the logs began recently and their " +
		"days are enough for you, ask for fewer `--days`. If you know that nobody needs the rule, add " +
		"`--allow-in-use GLOB`.",
})

var logsIncomplete = Register(Kind{
	Code: "logs-incomplete", Severity: nsg.SeverityNote,
	Title: "The flow logs have gaps",
	Meaning: "A deletion closes traffic, and would have blocked no logged flow. But some hours have no logs, for " +
		"the NSG or for one network interface, or a log could not be read.",
	Advice: "Check that no nightly or monthly job used the rule in those hours.",
})

// Usage returns the findings from replaying the flow logs against an NSG. f.Usage has the orphans' usage, and
// the map argument has the usage of every live rule, by [nsg.Rule.Key].
func Usage(f *Facts, all map[string]*nsg.Usage, coverage nsg.Coverage) []nsg.Finding {
	findings := guardUsage(f)
	var passed []string
	for _, o := range loggedOrphans(f) {
		if o.usage.Cut == 0 && blindSpotOf(o.usage) == "" && o.deleting != "" {
			passed = append(passed, o.Name)
		}
	}
	if len(passed) > 0 && len(coverage.Omissions) > 0 {
		message := fmt.Sprintf("The logs show no traffic that needs %s, but %s.",
			phrase.InQuotes(passed...), strings.Join(coverage.Omissions, "; "))
		findings = append(findings, logsIncomplete.advised(message, passed...))
	}
	return append(findings, noteUsage(f, all, coverage)...)
}

// loggedOrphan is an orphan whose deletion depends on the flow logs.
type loggedOrphan struct {
	*classify.Rule
	usage nsg.Usage
	// deleting is [scenario.deleting] of the first scenario in which the deletion closes traffic, or "" if none does.
	deleting string
	// beyondRow says why the rule's row in a decision sheet does not allow the deletion.
	beyondRow string
}

// loggedOrphans returns the orphans that have usage data, unless --allow-in-use or a decision sheet approves them.
func loggedOrphans(f *Facts) (orphans []loggedOrphan) {
	for _, r := range f.with(classify.Orphan) {
		usage, isLogged := f.Usage[r.Key()]
		rowShowed, beyondRow := judgeRowUsage(deleteRow(f, r.Name), usage, f.Live.GUID)
		if !isLogged || rowShowed || names.MatchAnyRule(f.Policy.AllowInUse, f.Live.ID, r.Name) {
			continue
		}
		orphan := loggedOrphan{Rule: r, usage: usage, beyondRow: beyondRow}
		closes := func(s scenario) bool { return r.Access == nsg.Allow && s.effect(r.Rule).Change != nil }
		if i := slices.IndexFunc(f.scenarios(), closes); i >= 0 {
			orphan.deleting = f.scenarios()[i].deleting()
		}
		orphans = append(orphans, orphan)
	}
	return orphans
}

// guardUsage refuses to delete an orphan if that would block logged flows, or if the logs may miss its flows.
// The logs never override another guard's refusal.
func guardUsage(f *Facts) (findings []nsg.Finding) {
	for _, o := range loggedOrphans(f) {
		glob := f.Scope.Quote(o.Name)
		switch {
		case o.usage.Cut > 0:
			findings = append(findings, inUse.Refusal(
				fmt.Sprintf("%s %q would have blocked %s%s",
					cmp.Or(o.deleting, "Deleting"), o.Name, describeCut(o.Direction, &o.usage), o.beyondRow),
				"If that traffic is needed, add --keep "+glob+
					". If you accept losing it (port scans, for example), add --allow-in-use "+glob+".", o.Name))
		case blindSpotOf(o.usage) != "" && o.deleting != "":
			findings = append(findings, usageUnknown.Refusal(
				fmt.Sprintf("Deleting %q closes traffic, and the flow logs cannot tell if that is in use: %s.%s",
					o.Name, blindSpotOf(o.usage), o.beyondRow),
				"If you know that nobody needs it, add --allow-in-use "+glob+". If not, add --keep "+glob+".", o.Name))
		}
	}
	return findings
}

// blindSpotOf returns why the logs may miss a rule's traffic, or "". Even a rule with hits can have a blind
// spot: a few health probes do not prove that the rest of its traffic is logged.
func blindSpotOf(u nsg.Usage) string {
	if u.Verdict == nsg.UsageUnknown {
		return u.Reason // a saved plan keeps the reason, but not BlindSpot
	}
	return u.BlindSpot
}

var missedRule = Register(Kind{
	Code: "missed-since-backup", Severity: nsg.SeverityWarning,
	Commands: []string{"restore"},
	Title:    "Deleting a rule has changed logged traffic",
	Meaning: "In `restore` with `--flow-logs` or `--usage`: since the backup, the NSG has denied flows that the " +
		"deleted rule would have allowed, or allowed flows that it would have denied.",
	Advice: "Look at the addresses, since scanners hit any port. If they are your clients, put that rule back " +
		"with the `--only` command in the hint.",
})

// MissedSinceBackup returns the finding for a deleted rule that has hits. The caller adds the command.
func MissedSinceBackup(r nsg.Rule, u *nsg.Usage) nsg.Finding {
	message := fmt.Sprintf("The deleted rule %q %s. The NSG %s that traffic%s, last on %s.",
		r.Name, u.Reason, Verb(r.Access.Opposite()), describeFlows(r.Direction, u, u.Hits), lastSeen(u))
	return missedRule.New(message, "To put back this rule, and any deleted rule that limited it, run:", r.Name)
}

// WithExceptions returns a deleted rule, and the deleted rules ahead of it that gave some of its flows the opposite
// verdict. Restoring the rule without those would let it decide flows that it never decided. deleted must be in the
// order of their priorities.
func WithExceptions(rule nsg.Rule, deleted []nsg.Rule) []nsg.Rule {
	space := traffic.NewSpace(deleted)
	matches := func(r nsg.Rule) traffic.Clause { return space.List([]nsg.Rule{r}).By(r) }
	needed := []nsg.Rule{rule}
	for _, earlier := range slices.Backward(deleted) {
		limits := func(later nsg.Rule) bool {
			if earlier.Priority >= later.Priority || earlier.Access == later.Access {
				return false
			}
			flow, err := space.Find(traffic.Query{Clauses: []traffic.Clause{matches(earlier), matches(later)}})
			return flow != nil || err != nil
		}
		if slices.ContainsFunc(needed, limits) {
			needed = append(needed, earlier)
		}
	}
	return needed
}

var cutsTraffic = Register(Kind{
	Code: "cuts-traffic", Severity: nsg.SeverityWarning,
	Commands: []string{"review"},
	Title:    "The plan would deny logged flows",
	Meaning: "In `review` with `--flow-logs` or `--usage`: flows in the logs that the NSG allows today would, " +
		"or might, be denied after the apply.",
	Advice: "Look at who sent them and how many bytes, since scanners hit any open port. " +
		"If they are needed, keep a rule that allows them.",
})

// CutsTraffic is the finding for a custom or default rule whose logged flows a Terraform plan would deny.
func CutsTraffic(r nsg.Rule, u *nsg.Usage) nsg.Finding {
	return cutsTraffic.New(
		fmt.Sprintf("The plan would deny traffic that %q allows today: %s", r.Name, describeCut(r.Direction, u)),
		"If that traffic is needed, keep a rule that allows it.", r.Name)
}

// CutsUnknown returns the note for an NSG whose logs may miss flows that a Terraform plan denies. reason is a clause.
func CutsUnknown(reason string) nsg.Finding {
	return usageUnknown.As(nsg.SeverityNote, "The flow logs cannot show all that the plan would deny: "+reason+".",
		"Ask the owners of that traffic, or give logs that cover the NSG.")
}

// Verb returns "allowed" or "denied".
func Verb(access nsg.Access) string {
	if access == nsg.Allow {
		return "allowed"
	}
	return "denied"
}

// Hits formats a number of logged flows, as in "2 flows".
func Hits(n int64) string { return phrase.Count(n, "flow") }

// describeCut describes the logged flows that a change would block, as the end of a sentence. It includes the
// byte count, which helps to tell a client from a port scanner.
func describeCut(direction nsg.Direction, u *nsg.Usage) string {
	flows := phrase.AtLeastIf(u.CutRepeats > 0) + phrase.Count(u.Cut, "logged flow")
	flows = phrase.JoinFilled(",", flows, describeFlows(direction, u, u.Cut))
	text := fmt.Sprintf("%s. The rule carried %s in total, last on %s.", flows, bytesize.Format(u.Bytes), lastSeen(u))
	isPrivate := func(peer nsg.Tally) bool {
		address, err := netip.ParseAddr(peer.Name)
		return err == nil && address.IsPrivate()
	}
	if slices.ContainsFunc(u.Peers, isPrivate) {
		text += " Flows from private addresses count too, since those may be outside the virtual network."
	}
	return text
}

// describeFlows lists the busiest ports and peers, as in " on tcp/21, from 203.0.113.7 (2 flows, 1.2 kB)". It
// returns "" for a saved plan, which stores neither.
func describeFlows(direction nsg.Direction, u *nsg.Usage, hits int64) string {
	if len(u.Peers) == 0 {
		return ""
	}
	toward := " from "
	if direction == nsg.Outbound {
		toward = " to "
	}
	ports := busiest(u.Ports, hits, func(t nsg.Tally) string { return t.Name })
	peers := busiest(u.Peers, hits, func(t nsg.Tally) string { return phrase.Tally(t, u.Approximate) })
	return " on " + ports + "," + toward + peers
}

// busiest lists the first three tallies, and adds " and others" if they do not cover all the hits.
func busiest(tallies []nsg.Tally, hits int64, describe func(nsg.Tally) string) string {
	text := strings.Join(lists.Map(tallies[:min(3, len(tallies))], describe), ", ")
	if len(tallies) > 3 || hitsOf(tallies) < hits {
		text += " and others"
	}
	return text
}

func hitsOf(tallies []nsg.Tally) (hits int64) {
	for _, t := range tallies {
		hits += t.Hits
	}
	return hits
}

func lastSeen(u *nsg.Usage) string { return u.LastSeen.UTC().Format("Mon 2006-01-02 at 15:04 UTC") }
