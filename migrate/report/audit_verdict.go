package report

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// The exit code and the headline both come from this file, so that they agree.

// failsOnFinding reports whether a finding fails an audit. With a baseline, only a new finding can.
func (r *Report) failsOnFinding(f nsg.Finding) bool {
	return r.FailOn.failsOnFinding(f) && (r.Baseline == "" || f.New)
}

// faults holds the rules and findings that fail an audit.
type faults struct {
	rules    map[migrate.Status]int
	findings []nsg.Finding
	// nsgs counts the NSGs that have a fault.
	nsgs int
}

func (r *Report) faults() faults {
	all := faults{rules: map[migrate.Status]int{}, findings: lists.Filter(r.Findings, r.failsOnFinding)}
	for _, g := range r.Groups {
		own := lists.Filter(g.Findings, r.failsOnFinding)
		all.findings = append(all.findings, own...)
		hasFault := len(own) > 0
		for i := range g.Rules {
			rule := &g.Rules[i]
			if r.FailOn.failsOnRule(rule) && (r.Baseline == "" || isNews(rule)) {
				all.rules[rule.Status]++
				hasFault = true
			}
		}
		if hasFault {
			all.nsgs++
		}
	}
	return all
}

func (f faults) exist() bool { return len(f.rules)+len(f.findings) > 0 }

// Fails reports whether an audit found something that [Report.FailOn] names.
func (r *Report) Fails() bool { return r.faults().exist() }

// describeFaults returns a text such as "problems in 1 of 2 NSGs: 2 orphans.", followed by the findings.
func (l *layout) describeFaults(found faults) string {
	heading := "problems"
	if l.Baseline != "" {
		heading = "new problems"
	}
	if found.nsgs > 0 && len(l.Groups) > 1 {
		heading += fmt.Sprintf(" in %d of %d NSGs", found.nsgs, len(l.Groups))
	}
	rules := listCounts(countsInOrder(found.rules, statuses))
	return heading + prefixed(": ", rules) + "." + describeFindings(found.findings)
}

// unreadParts returns a text such as "1 source and 2 NSGs could not be read." It is "" if everything was read.
func (r *Report) unreadParts() string {
	unread := withoutZeros(countOf("", len(r.unreadSources()), "source"), countOf("", len(r.Errors), "subscription"),
		countOf("", len(lists.Filter(r.Groups, isUnread)), "NSG"))
	return enclosed("", strings.Join(lists.Map(unread, count.String), " and "), " could not be read.")
}

func (l *layout) verdict() string {
	unread := l.unreadParts()
	if l.Command != "audit" {
		return phrase.JoinFilled(" ", l.writeVerdict(), unread)
	}
	found := l.faults()
	switch {
	case unread != "" && found.exist():
		return "The audit is incomplete: " + unread + " It found " + l.describeFaults(found)
	case unread != "":
		return "The audit is incomplete: " + unread
	case found.exist():
		return "The audit found " + l.describeFaults(found)
	case len(l.Groups) == 0:
		return "No NSGs were found."
	}
	passed := "The audit of " + phrase.Count(len(l.Groups), "NSG") + " passed."
	if n := len(l.GoneGroups); n > 0 {
		passed += " It did not find " + phrase.Count(n, "NSG") + " of the baseline."
	}
	switch {
	case l.summary.Attention == 0 && !slices.ContainsFunc(l.Findings, isProblem):
		return passed
	case l.Baseline == "":
		return passed + " It has problems, but --fail-on names none of them."
	case l.FailOn == nil:
		return passed + " It has problems, but none is new since the baseline."
	}
	return passed + " It has problems, but none that --fail-on names is new since the baseline."
}

// writeVerdict returns the headline of clean or restore: what failed, was refused, is planned or was written.
func (l *layout) writeVerdict() string {
	s := l.summary
	verb := strings.ToLower(l.verb())
	var sentences []string
	if n := s.Outcomes[migrate.Failed]; n > len(lists.Filter(l.Groups, isUnread)) {
		sentences = append(sentences, fmt.Sprintf("The run failed in %d of %s.", n, phrase.Count(s.Groups, "NSG")))
	}
	if n := s.Outcomes[migrate.Refused]; n > 0 {
		sentences = append(sentences, "A safety check refused to change "+phrase.Count(n, "NSG")+l.refusalCauses())
	}
	if pending := l.withOutcome(migrate.Planned, migrate.Declined); len(pending) > 0 {
		sentences = append(sentences, "The plan is to "+verb+" "+l.rulesToWrite(pending)+".")
	}
	switch {
	case s.Deleted+s.Restored > 0:
		sentences = append(sentences, l.verb()+"d "+phrase.Count(s.Deleted+s.Restored, "rule")+".")
	case l.Wrote(): // a write is still in flight; the next steps mention it
	case slices.ContainsFunc(l.Groups, func(g *migrate.GroupPlan) bool { return g.WriteSent }):
		sentences = append(sentences, "A write was sent, but the last read from Azure shows no change.")
	case s.Outcomes[migrate.Unchanged] < s.Groups:
		sentences = append(sentences, "Nothing was written.")
	default:
		sentences = append(sentences, "Nothing to "+verb+".")
	}
	return strings.Join(sentences, " ")
}

func (r *Report) verb() string {
	if r.Command == "restore" {
		return "Restore"
	}
	return "Delete"
}

// rulesToWrite returns a text such as "3 rules in web", or "5 rules in 2 NSGs".
func (r *Report) rulesToWrite(nsgs []*migrate.GroupPlan) string {
	rules := 0
	for _, g := range nsgs {
		rules += len(g.Remaining)
	}
	if len(nsgs) == 1 {
		return phrase.Count(rules, "rule") + " in " + Names(r.Groups)[nsgs[0].ID]
	}
	return phrase.Count(rules, "rule") + " in " + phrase.Count(len(nsgs), "NSG")
}

// refusalCauses returns the end of a sentence about refusals. It repeats their codes and rules, since the
// findings may have scrolled off the screen.
func (r *Report) refusalCauses() string {
	codes := lists.Map(refusals(r.Groups...), func(f nsg.Finding) string { return f.Code })
	causes := enclosed(" (", spaced(lists.Unique(codes)), ")") + prefixed(", because of ", refusedRules(r.Groups...))
	if r.Command == "restore" {
		return causes + "."
	}
	return causes + ". Until that is resolved, clean deletes no rule there."
}

func refusals(nsgs ...*migrate.GroupPlan) (findings []nsg.Finding) {
	for _, g := range nsgs {
		findings = append(findings, lists.Filter(g.Findings, func(f nsg.Finding) bool { return f.Refuses })...)
	}
	return findings
}

// refusedRules returns the quoted names of the first few rules that made a safety check refuse.
func refusedRules(nsgs ...*migrate.GroupPlan) string {
	firstRule := func(f nsg.Finding) []string { return f.Rules[:min(len(f.Rules), 1)] }
	return phrase.FirstFew(rulesOf(refusals(nsgs...), firstRule), mostPlaces)
}

// WriteQuestion writes the prompt that asks the user to approve the plan, with no newline at its end. It first
// repeats the plan's effect on traffic, which may have scrolled off the screen.
func (r *Report) WriteQuestion(w io.Writer, style Style) error {
	const mostOfOneKind = 3
	planned := r.withOutcome(migrate.Planned)
	changes := map[nsg.Effect][]string{}
	var inUse []string
	for _, g := range planned {
		for _, c := range g.Traffic {
			changes[c.Effect] = append(changes[c.Effect], c.Description)
		}
		for i := range g.Rules {
			rule := &g.Rules[i]
			if rule.Effect == nsg.EffectUndecided && slices.Contains(g.Remaining, rule.Name) {
				doubt := "may change the traffic of the rule " + strconv.Quote(rule.Name)
				changes[rule.Effect] = append(changes[rule.Effect], doubt)
			}
			if rule.Usage != nil && rule.Usage.Cut > 0 && slices.Contains(g.Remaining, rule.Name) {
				inUse = append(inUse, strconv.Quote(rule.Name))
			}
		}
	}
	p := newPrinter(w, style)
	p.line()
	for _, effect := range []nsg.Effect{nsg.EffectCloses, nsg.EffectOpens, nsg.EffectUndecided} {
		texts := lists.Unique(changes[effect])
		if more := len(texts) - mostOfOneKind; more > 0 {
			texts = append(texts[:mostOfOneKind], "and "+phrase.Count(more, "more change")+" of this kind")
		}
		p.say(0, toneInk[tone(effect)], enclosed("This ", strings.Join(texts, "; "), "."))
	}
	p.say(0, toneInk[tone(nsg.EffectCloses)],
		enclosed("The flow logs show traffic that this will block, through ", phrase.FirstFew(inUse, mostPlaces), "."))
	if len(changes)+len(inUse) == 0 {
		p.say(0, green, "This changes no traffic.")
	}
	_, _ = p.WriteString(Plain(r.verb()+" "+r.rulesToWrite(planned)) + `? Only "yes" goes ahead: `)
	return p.Flush()
}
