package report

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// The wording that the formats share. Nothing here is escaped yet.

// Count gives a number with its noun, as in "1 rule" and "2 rules".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// spaced leaves a space after each comma, or a spreadsheet reads 80,443 as a number.
func spaced(values []string) string { return strings.Join(values, ", ") }

// firstFew lists at most that many of the names, and counts the others.
func firstFew(names []string, most int) string {
	if len(names) <= most {
		return spaced(names)
	}
	return fmt.Sprintf("%s and %d more", spaced(names[:most]), len(names)-most)
}

// nonEmpty returns the texts that say something.
func nonEmpty(texts ...string) []string {
	return slices.DeleteFunc(texts, func(text string) bool { return text == "" })
}

// timestamp is "" for the zero time.
func timestamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}

func findingLabel(f nsg.Finding) string {
	switch {
	case f.Refuses:
		return "refused"
	case f.Waived != nil:
		return "waived"
	}
	return string(f.Severity)
}

// position gives a place in the HCL, or "" if that is not known.
func position(file string, line int) string {
	if file == "" {
		return ""
	}
	return fmt.Sprintf("%s:%d", file, line)
}

// waiverText says why something is accepted, or "" if it is not.
func waiverText(a *nsg.Approval) string {
	if a == nil {
		return ""
	}
	if terms := approvalTerms(a); terms != "" {
		return "waived: " + a.Reason + " (" + terms + ")"
	}
	return "waived: " + a.Reason
}

// approvalTerms says who gave an approval and for how long, as far as that is known.
func approvalTerms(a *nsg.Approval) string {
	if a == nil {
		return ""
	}
	var terms []string
	for _, term := range []fact{{"owner", a.Owner}, {"ticket", a.Ticket}, {"until", a.Expires}} {
		if term.Value != "" {
			terms = append(terms, term.Label+" "+term.Value)
		}
	}
	return spaced(terms)
}

// Names gives each group a name that tells it from the others. Two environments
// often use the same names for their groups, and even for their resource groups.
func Names(groups []*migrate.GroupPlan) map[nsg.ID]string {
	spellings := func(id nsg.ID) [2]string { return [2]string{id.Name, id.Name + " in " + id.ResourceGroup} }
	uses := map[string]int{}
	for _, g := range groups {
		for _, s := range spellings(g.ID) {
			uses[strings.ToLower(s)]++
		}
	}
	names := make(map[nsg.ID]string, len(groups))
	for _, g := range groups {
		switch s := spellings(g.ID); {
		case uses[strings.ToLower(s[0])] == 1:
			names[g.ID] = s[0]
		case uses[strings.ToLower(s[1])] == 1:
			names[g.ID] = s[1]
		default:
			names[g.ID] = s[1] + ", subscription " + g.ID.Subscription
		}
	}
	return names
}

// effectHeading heads the column of effects.
func (r *Report) effectHeading() string {
	if r.Command == "restore" {
		return "If restored"
	}
	return "If deleted"
}

// fact is a line of a report's head.
type fact struct{ Label, Value string }

// listFacts gives a line to each of a few values, and one line to many.
func listFacts(label string, values []string) []fact {
	if len(values) > mostInFull {
		return []fact{{label, spaced(values)}}
	}
	facts := make([]fact, len(values))
	for i, value := range values {
		facts[i] = fact{label, value}
	}
	return facts
}

// facts says what the report is about, and how it was made. Brief is as for sourceFacts.
func (r *Report) facts(brief bool) []fact {
	facts := append([]fact{{"Target", r.Target}}, r.sourceFacts(brief)...)
	facts = append(facts, listFacts("Config", r.Configs)...)
	facts = append(facts, r.coverageFacts()...)
	if r.ContractsChecked > 0 {
		facts = append(facts, fact{"Contracts", fmt.Sprintf("%d checked", r.ContractsChecked)})
	}
	if r.Baseline != "" {
		facts = append(facts, fact{"Baseline", r.Baseline + ", made " + timestamp(r.BaselineTime)})
	}
	if r.Principal != "" {
		facts = append(facts, fact{"Signed in", r.Principal})
	}
	return append(facts, fact{"Made", timestamp(r.Time) + " by nsgtidy " + r.ToolVersion})
}

// protects names the subnets and network interfaces of a group.
func protects(g *migrate.GroupPlan) []string {
	var names []string
	for _, id := range g.Subnets {
		names = append(names, "subnet "+path.Base(path.Dir(path.Dir(id)))+"/"+path.Base(id))
	}
	for _, id := range g.Interfaces {
		names = append(names, "interface "+path.Base(id))
	}
	return names
}

// written says what a run did to a group, as labelled lists.
func written(g *migrate.GroupPlan) []fact {
	var facts []fact
	add := func(label string, names ...string) {
		if text := strings.Join(names, ", "); text != "" {
			facts = append(facts, fact{label, text})
		}
	}
	add("Deleted", g.Deleted...)
	add("Restored", g.Restored...)
	add("In flight", g.InFlight...)
	if g.Outcome == migrate.Failed {
		add("Remaining", g.Remaining...)
	}
	add("Backup", g.Backup)
	return facts
}

// groupFacts says what a group is and what became of it. An audit does nothing to it.
func (r *Report) groupFacts(g *migrate.GroupPlan) []fact {
	facts := []fact{{"Subscription", g.ID.Subscription}}
	if names := protects(g); len(names) > 0 {
		facts = append(facts, fact{"Protects", spaced(names)})
	}
	if g.Coverage != nil {
		facts = append(facts, fact{"Flow logs", coverage(g.Coverage)})
	}
	if len(g.Gone) > 0 {
		facts = append(facts, fact{"Gone", spaced(g.Gone)})
	}
	if r.Command == "audit" {
		return facts
	}
	return slices.Concat(facts, []fact{{"Outcome", string(g.Outcome)}}, written(g))
}
