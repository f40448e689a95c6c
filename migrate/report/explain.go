package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
)

// WriteExplanations writes the answers of the explain command, as text or JSON.
func WriteExplanations(w io.Writer, format Format, style Style, version string, answers []migrate.Explanation) error {
	if format != JSON {
		return drawText(w, explanationDocument(answers), style)
	}
	return encodeValue(w, struct {
		Version     int                   `json:"version"`
		Command     string                `json:"command"`
		ToolVersion string                `json:"toolVersion"`
		Groups      []migrate.Explanation `json:"groups"`
	}{Version, "explain", version, answers})
}

// explanationDocument has a section for each distinct answer, with the names of the NSGs that give that answer.
func explanationDocument(answers []migrate.Explanation) *document {
	if len(answers) == 0 {
		return &document{Verdict: "No NSGs were found."}
	}
	q := answers[0].Question
	flow := strings.ToLower(string(q.Direction) + " " + string(q.Protocol))
	if q.Port != 0 {
		flow += fmt.Sprintf("/%d", q.Port)
	}
	const unnamed = "the virtual network"
	flow += " from " + cmp.Or(q.Source, unnamed) + " to " + cmp.Or(q.Destination, unnamed)
	d := &document{Facts: []fact{{"Flow", flow}}}
	for _, assumption := range answers[0].Assumptions {
		d.Facts = append(d.Facts, fact{"Note", assumption})
	}
	sameAnswer := lists.Partition(answers, func(e migrate.Explanation) string { return fmt.Sprint(answerSection(e)) })
	d.Sections = lazily(sameAnswer, func(same []migrate.Explanation) section {
		s := answerSection(same[0])
		s.Name = listExplained(same)
		return s
	})
	return d
}

func answerSection(e migrate.Explanation) section {
	rows := decisionRows("today", e.Today)
	if !slices.Equal(deciders(e.Today), deciders(e.AfterClean)) {
		rows = append(rows, decisionRows("after clean", e.AfterClean)...)
		if e.Refused {
			rows = append(rows, answerRow("", "", "a safety check would refuse that cleanup; audit says why"))
		}
	}
	usage := phrase.JoinFilled("; ", usageText(e.Usage), topTraffic(e.Usage))
	facts := withValues([]fact{{"Flow logs", coverage(e.Coverage)}, {"This flow", usage}})
	return section{Facts: facts, Tables: []table{{Rows: rows}}}
}

func answerRow(when, verdict, text string) row {
	return row{Cells: []cell{{Text: when}, {Text: verdict, Tone: tone(verdict)}, {Text: text}}}
}

// decisionRows returns a row for each rule that may decide the flow. The first row also has the verdict.
func decisionRows(when string, d migrate.Decision) (rows []row) {
	verdict := d.Verdict
	for i, text := range deciders(d) {
		rows = append(rows, answerRow(when, verdict, text))
		if rule := d.Rules[i]; rule.Usage != nil {
			rows = append(rows, answerRow("", "", "for all of this rule's traffic, "+usageText(rule.Usage)))
		}
		when = ""
		verdict = ""
	}
	return rows
}

// deciders describes each rule that may decide the flow, as in "by https (110, managed)".
func deciders(d migrate.Decision) []string {
	texts := make([]string, len(d.Rules))
	for i, r := range d.Rules {
		text := fmt.Sprintf("by %s (%d, %s)", r.Name, r.Priority, cmp.Or(string(r.Status), "default rule"))
		if len(d.Rules) > 1 {
			text = strings.ToLower(string(r.Access)) + " " + text
		}
		text += prefixed(" if ", strings.Join(r.If, " and "))
		if i > 0 {
			text = "otherwise " + text
		}
		texts[i] = text
	}
	return texts
}

// listExplained lists the NSGs' names by resource group, as in "a, b in rg; c in other".
func listExplained(answers []migrate.Explanation) string {
	mentions := lists.Map(answers, func(e migrate.Explanation) mention {
		return mention{name: e.ID.Name, after: " in " + e.ID.ResourceGroup}
	})
	return strings.Join(lists.Map(mergeMentions(mentions, spaced), func(f fact) string { return f.Value }), "; ")
}
