package report

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// The exit code and the headline both come from this file, so that they agree.

// failsOnFinding reports whether a finding fails an audit. With a baseline, only a new finding can.
func (r *Report) failsOnFinding(f nsg.Finding) bool {
	return r.FailOn.failsOnFinding(f) && (r.Baseline == "" || f.New)
}

// faults is all that fails an audit.
type faults struct {
	rules    map[migrate.Status]int
	findings []nsg.Finding
	// groups counts the NSGs with a fault.
	groups int
}

func (r *Report) faults() faults {
	all := faults{rules: map[migrate.Status]int{}, findings: lists.Filter(r.Findings, r.failsOnFinding)}
	for _, g := range r.Groups {
		findings := lists.Filter(g.Findings, r.failsOnFinding)
		all.findings = append(all.findings, findings...)
		hasFault := len(findings) > 0
		for i := range g.Rules {
			rule := &g.Rules[i]
			if r.FailOn.failsOnRule(rule) && (r.Baseline == "" || isNews(rule)) {
				all.rules[rule.Status]++
				hasFault = true
			}
		}
		if hasFault {
			all.groups++
		}
	}
	return all
}

// Fails reports whether an audit found something that [Report.FailOn] names.
func (r *Report) Fails() bool {
	found := r.faults()
	return len(found.rules)+len(found.findings) > 0
}

func (r *Report) verdict(s Summary) string {
	var unread []string
	if n := len(r.unreadSources()); n > 0 {
		unread = append(unread, Count(n, "source"))
	}
	if n := len(r.Errors); n > 0 {
		unread = append(unread, Count(n, "subscription"))
	}
	if n := len(lists.Filter(r.Groups, isUnread)); n > 0 {
		unread = append(unread, Count(n, "NSG"))
	}
	gaps := ""
	if unread != nil {
		gaps = strings.Join(unread, " and ") + " could not be read."
	}
	switch {
	case r.Command != "audit":
		return strings.Join(append(r.writeVerdict(s), nonEmpty(gaps)...), " ")
	case gaps != "" && !r.Fails():
		return "The audit is incomplete: " + gaps
	case gaps != "":
		return "The audit is incomplete: " + gaps + " It found " + r.describeFaults()
	case r.Fails():
		return "The audit found " + r.describeFaults()
	}
	return r.passedVerdict(s)
}

// describeFaults is as in "problems in 1 of 2 NSGs: 2 orphans, 1 exposed."
func (r *Report) describeFaults() string {
	found := r.faults()
	text := "problems"
	if r.Baseline != "" {
		text = "new problems"
	}
	if found.groups > 0 && len(r.Groups) > 1 {
		text += fmt.Sprintf(" in %d of %d NSGs", found.groups, len(r.Groups))
	}
	causes := append(nonEmpty(listCounts(statusCounts(found.rules))), countByCode(found.findings)...)
	return text + ": " + spaced(causes) + "."
}

// passedVerdict says why an audit passed, if it has problems all the same.
func (r *Report) passedVerdict(s Summary) string {
	passed := "The audit of " + Count(s.Groups, "NSG") + " passed."
	if n := len(r.GoneGroups); n > 0 {
		passed += " It did not find " + Count(n, "NSG") + " of the baseline."
	}
	hasProblems := s.Attention > 0 || slices.ContainsFunc(r.Findings, isProblem)
	switch {
	case s.Groups == 0:
		return "No NSGs were found."
	case !hasProblems:
		return passed
	case r.Baseline != "" && r.FailOn == nil:
		return passed + " It has problems, but none is new since the baseline."
	case r.Baseline != "":
		return passed + " It has problems, but none that --fail-on names is new since the baseline."
	}
	return passed + " It has problems, but --fail-on names none of them."
}

// writeVerdict says where a cleanup or a restore stands.
func (r *Report) writeVerdict(s Summary) (sentences []string) {
	verb := strings.ToLower(r.verb())
	if n := s.Outcomes[migrate.Failed]; n > len(lists.Filter(r.Groups, isUnread)) {
		sentences = append(sentences, fmt.Sprintf("The run failed in %d of %s.", n, Count(s.Groups, "NSG")))
	}
	if n := s.Outcomes[migrate.Refused]; n > 0 {
		sentences = append(sentences, "A guard refused to change "+Count(n, "NSG")+r.refusalCodes()+".")
	}
	if rules := r.rulesIn(migrate.Planned, migrate.Declined); rules != "" {
		sentences = append(sentences, "The plan is to "+verb+" "+rules+".")
	}
	switch {
	case s.Deleted+s.Restored > 0:
		return append(sentences, r.verb()+"d "+Count(s.Deleted+s.Restored, "rule")+".")
	case r.Wrote():
		return sentences
	case slices.ContainsFunc(r.Groups, func(g *migrate.GroupPlan) bool { return g.WriteSent }):
		return append(sentences, "A write was sent, but the last read from Azure shows no change.")
	case s.Outcomes[migrate.Unchanged] < s.Groups:
		return append(sentences, "Nothing was written.")
	}
	return append(sentences, "Nothing to "+verb+".")
}

func (r *Report) verb() string {
	if r.Command == "restore" {
		return "Restore"
	}
	return "Delete"
}

// rulesIn counts the rules to write in the NSGs with some outcomes, as in "3 rules in web". It is "" for none.
func (r *Report) rulesIn(outcomes ...migrate.Outcome) string {
	groups := lists.Filter(r.Groups, func(g *migrate.GroupPlan) bool { return slices.Contains(outcomes, g.Outcome) })
	if len(groups) == 0 {
		return ""
	}
	rules := 0
	for _, g := range groups {
		rules += len(g.Remaining)
	}
	where := Count(len(groups), "NSG")
	if len(groups) == 1 {
		where = Names(r.Groups)[groups[0].ID]
	}
	return Count(rules, "rule") + " in " + where
}

// refusalCodes names the guards that refused, as in " (in-use, locked)", since their findings may have scrolled by.
func (r *Report) refusalCodes() string {
	var codes []string
	for _, g := range r.Groups {
		for _, f := range g.Findings {
			if f.Refuses && !slices.Contains(codes, f.Code) {
				codes = append(codes, f.Code)
			}
		}
	}
	if codes == nil {
		return ""
	}
	return " (" + spaced(codes) + ")"
}

// WriteQuestion asks for consent to the plan. It first repeats what the plan does to traffic, which may have
// scrolled by, and it leaves the cursor behind the question.
func (r *Report) WriteQuestion(w io.Writer, style Style) error {
	const mostChanges = 3
	changes := map[nsg.Effect][]string{}
	seen := map[string]bool{}
	for _, g := range lists.Filter(r.Groups, func(g *migrate.GroupPlan) bool { return g.Outcome == migrate.Planned }) {
		for _, c := range g.Traffic {
			if !seen[c.Description] {
				changes[c.Effect] = append(changes[c.Effect], c.Description)
			}
			seen[c.Description] = true
		}
		for i := range g.Rules {
			rule := &g.Rules[i]
			if rule.Effect == nsg.EffectUndecided && slices.Contains(g.Remaining, rule.Name) {
				doubt := "may change the traffic of the rule " + strconv.Quote(rule.Name)
				changes[rule.Effect] = append(changes[rule.Effect], doubt)
			}
		}
	}
	p := newPrinter(w, style)
	p.line()
	for _, effect := range []nsg.Effect{nsg.EffectCloses, nsg.EffectOpens, nsg.EffectUndecided} {
		texts := changes[effect]
		if len(texts) > mostChanges {
			texts = append(texts[:mostChanges], "and "+Count(len(texts)-mostChanges, "more change")+" of this kind")
		}
		if len(texts) > 0 {
			p.say(0, toneInk[tone(effect)], "This "+strings.Join(texts, "; ")+".")
		}
	}
	if len(changes) == 0 {
		p.say(0, green, "This changes no traffic.")
	}
	_, _ = p.WriteString(Plain(r.verb()+" "+r.rulesIn(migrate.Planned)) + `? Only "yes" goes ahead: `)
	return p.Flush()
}
