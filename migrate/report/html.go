package report

import (
	"bufio"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"html/template"
	"io"
	"maps"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate"
)

//go:embed page
var page embed.FS

// mostOpen is the number of groups up to which all start unfolded. A browser
// lays out only the unfolded ones, which keeps thousands usable.
const mostOpen = 20

// htmlPage is what page/report.html is filled with.
type htmlPage struct {
	*Report
	Headline          string
	Counts            Summary
	Tiles             []htmlTile
	Problems          []problem
	Decisions, Others []*topic
	Changes, Facts    []fact
	Sections          []htmlGroup
	Closing           steps

	Style  template.CSS
	Script template.JS
	// Policy lets no other script run, and no request leave the page.
	Policy string
}

type htmlGroup struct {
	*migrate.GroupPlan
	Attention, Open bool
	Tally           string
	Facts           []fact
	Ports           *portPicture
}

type htmlTile struct {
	Status migrate.Status
	Count  int
}

func (r *Report) writeHTML(w io.Writer) error {
	content := r.htmlPage()
	anchors := make(map[*migrate.GroupPlan]int, len(r.Groups))
	for i, g := range content.Sections {
		anchors[g.GroupPlan] = i + 1
	}
	t, err := template.New("report.html").Funcs(template.FuncMap{
		"plain": Plain, "match": match, "effect": effect, "example": example, "remarks": remarks, "action": action,
		"effectHeading": r.effectHeading, "label": findingLabel, "tone": findingTone, "waiver": waiverText,
		"usage": usageText, "busiest": busiest, "days": drawDays,
		"anchor": func(g *migrate.GroupPlan) int { return anchors[g] },
		"shell":  func(words []string) string { return Command(words...) },
	}).ParseFS(page, "page/report.html")
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	if err := t.Execute(out, content); err != nil {
		return err
	}
	return out.Flush()
}

func (r *Report) htmlPage() htmlPage {
	style, _ := page.ReadFile("page/style.css")  // embedded
	script, _ := page.ReadFile("page/filter.js") // embedded
	hash := sha256.Sum256(script)
	scriptSource := "'sha256-" + base64.StdEncoding.EncodeToString(hash[:]) + "'"
	p := htmlPage{
		Report: r, Counts: r.Summary(), Problems: r.problems(), Facts: r.facts(false), Closing: r.closing(),
		Style: template.CSS(style), Script: template.JS(script),
		Policy: "default-src 'none'; style-src 'unsafe-inline'; script-src " + scriptSource,
	}
	p.Headline, _ = r.headline() // the tiles have the counts
	p.Decisions, p.Others = r.agenda()
	if r.Baseline != "" {
		p.Changes = r.changes()
	}
	for _, status := range statuses {
		if n := p.Counts.Rules[status]; n > 0 {
			p.Tiles = append(p.Tiles, htmlTile{status, n})
		}
	}
	for i, g := range r.byUrgency() {
		section := r.htmlGroup(g)
		section.Open = i < mostOpen && (section.Attention || len(r.Groups) <= mostOpen)
		p.Sections = append(p.Sections, section)
	}
	return p
}

func (r *Report) htmlGroup(g *migrate.GroupPlan) htmlGroup {
	section := htmlGroup{
		GroupPlan: g, Attention: needsAttention(g), Tally: summarize(g).tally(), Facts: r.groupFacts(g),
	}
	for _, name := range slices.Sorted(maps.Keys(g.Tags)) {
		section.Facts = append(section.Facts, fact{"Tag", name + " = " + g.Tags[name]})
	}
	if reach, ok := r.Reach[g.ID]; ok {
		section.Ports = drawPorts(reach)
	}
	return section
}
