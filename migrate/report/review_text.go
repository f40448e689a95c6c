package report

import (
	"io"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

func (r *Review) writeText(w io.Writer, style Style) error {
	p := newPrinter(w, style)
	for _, g := range r.touched() {
		p.reviewedGroup(g)
		p.line()
	}
	p.say(0, bold, r.headline())
	return p.Flush()
}

var (
	changeInk = map[string]ink{"add": green, "remove": red, "change": yellow, "rename": cyan}
	effectInk = map[nsg.Effect]ink{nsg.EffectOpens: yellow, nsg.EffectCloses: red}
)

func (p printer) reviewedGroup(g migrate.ReviewedGroup) {
	if g.ResourceGroup == "" {
		p.line(p.paint(bold, g.Name))
	} else {
		p.line(p.paint(bold, g.Name), " in ", p.paint(normal, g.ResourceGroup))
	}
	if fate := groupFate(g); fate != "" {
		p.say(0, faint, fate)
	}
	notes, verdict := asides(g), trafficVerdict(g)
	if len(g.Changes)+len(notes) > 0 {
		p.line()
	}
	p.changes(g.Changes)
	for _, line := range notes {
		p.say(0, faint, line)
	}
	if len(g.Traffic) > 0 || verdict != "" {
		p.line()
	}
	if len(g.Traffic) > 0 {
		p.line(p.paint(faint, "Traffic"))
	}
	for _, t := range g.Traffic {
		p.wrap("- ", 2, effectInk[t.Effect], t.Description)
	}
	if verdict != "" {
		p.say(0, normal, verdict)
	}
	for _, f := range g.Findings {
		p.finding(f)
	}
}

func (p printer) changes(changes []migrate.ReviewedChange) {
	const nameAt = len("remove ")
	width := 0
	for _, c := range changes {
		if n := columns(Plain(c.Name)); n <= widestName {
			width = max(width, n)
		}
	}
	detailAt := nameAt + width + 2
	for _, c := range changes {
		name := Plain(c.Name)
		lead := p.paint(changeInk[c.Action], c.Action) + pad(nameAt-len(c.Action)) + name + pad(width+2-columns(name))
		if columns(name) > width {
			p.line(lead)
			lead = pad(detailAt)
		}
		for _, detail := range changeDetails(c) {
			p.wrap(lead, detailAt, normal, detail)
			lead = pad(detailAt)
		}
	}
}
