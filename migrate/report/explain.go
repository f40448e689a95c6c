package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate"
)

// WriteExplanations writes the answers of explain, as text or JSON.
func WriteExplanations(w io.Writer, format Format, style Style, version string, answers []migrate.Explanation) error {
	if format == JSON {
		return writeJSON(w, struct {
			Version     int                   `json:"version"`
			Command     string                `json:"command"`
			ToolVersion string                `json:"toolVersion"`
			Groups      []migrate.Explanation `json:"groups"`
		}{Version, "explain", version, answers})
	}
	p := newPrinter(w, style)
	if len(answers) == 0 {
		p.line("No groups were found.")
		return p.Flush()
	}
	q := answers[0].Question
	flow := strings.ToLower(string(q.Direction) + " " + string(q.Protocol))
	if q.Port != 0 {
		flow += fmt.Sprintf("/%d", q.Port)
	}
	const unnamed = "the virtual network"
	p.say(0, bold, flow+" from "+cmp.Or(q.Source, unnamed)+" to "+cmp.Or(q.Destination, unnamed))
	for _, assumption := range answers[0].Assumptions {
		p.say(0, faint, assumption)
	}
	for _, alike := range groupAlike(answers) {
		p.explanation(alike)
	}
	return p.Flush()
}

// groupAlike gathers the groups that give the same answer, in order.
func groupAlike(answers []migrate.Explanation) (sets [][]migrate.Explanation) {
	position := map[string]int{}
	for _, e := range answers {
		key := fmt.Sprint(answerLines(e))
		if _, seen := position[key]; !seen {
			position[key], sets = len(sets), append(sets, nil)
		}
		sets[position[key]] = append(sets[position[key]], e)
	}
	return sets
}

// answerLine is a line of a group's answer. Only the first of a decision has When and Verdict.
type answerLine struct{ When, Verdict, Text string }

func answerLines(e migrate.Explanation) []answerLine {
	today, after := deciders(e.Today), deciders(e.AfterClean)
	lines := decisionLines("today", e.Today)
	if slices.Equal(today, after) {
		lines = append(lines, answerLine{"after clean", e.AfterClean.Verdict, "as today"})
	} else {
		lines = append(lines, decisionLines("after clean", e.AfterClean)...)
	}
	if e.Refused {
		lines = append(lines, answerLine{Text: "a guard refuses that cleanup; audit says why"})
	}
	if e.Usage != nil {
		text := strings.Join(nonEmpty(usageText(e.Usage), busiest(e.Usage)), "; ")
		lines = append(lines, answerLine{When: "this flow", Text: text})
	}
	if e.Coverage != nil {
		lines = append(lines, answerLine{When: "flow logs", Text: coverage(e.Coverage)})
	}
	return lines
}

func decisionLines(when string, d migrate.Decision) (lines []answerLine) {
	for i, text := range deciders(d) {
		lines = append(lines, answerLine{Text: text})
		if usage := d.Rules[i].Usage; usage != nil {
			lines = append(lines, answerLine{Text: "(" + d.Rules[i].Name + " as a whole, " + usageText(usage) + ")"})
		}
	}
	lines[0].When, lines[0].Verdict = when, d.Verdict
	return lines
}

// deciders words each rule that may decide.
func deciders(d migrate.Decision) []string {
	texts := make([]string, len(d.Rules))
	for i, r := range d.Rules {
		text := fmt.Sprintf("by %s (%d, %s)", r.Name, r.Priority, cmp.Or(string(r.Status), "default rule"))
		if len(d.Rules) > 1 {
			text = strings.ToLower(string(r.Access)) + " " + text
		}
		if len(r.If) > 0 {
			text += " if " + strings.Join(r.If, " and ")
		}
		if i > 0 {
			text = "otherwise " + text
		}
		texts[i] = text
	}
	return texts
}

var verdictInk = map[string]ink{"allow": green, "deny": red, "depends": yellow}

// explanation writes one answer, below every group that gives it.
func (p printer) explanation(alike []migrate.Explanation) {
	const verdictAt, textAt = 15, 24
	p.line()
	p.say(0, bold, groupList(alike))
	for _, line := range answerLines(alike[0]) {
		lead := fmt.Sprintf("%-*s", verdictAt, "  "+line.When) + p.paint(verdictInk[line.Verdict], line.Verdict)
		p.wrap(lead+pad(textAt-verdictAt-len(line.Verdict)), textAt, normal, line.Text)
	}
}

// groupList names groups, and the resource group once for neighbours that share it: "a, b in rg; c in other".
func groupList(answers []migrate.Explanation) string {
	var lists, names []string
	for i, e := range answers {
		names = append(names, e.ID.Name)
		if i+1 == len(answers) || answers[i+1].ID.ResourceGroup != e.ID.ResourceGroup {
			lists, names = append(lists, spaced(names)+" in "+e.ID.ResourceGroup), nil
		}
	}
	return strings.Join(lists, "; ")
}
