package report

import (
	"io"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// WriteResult writes the part of the text report that follows the dry run: what
// was written, and what to do next.
func (r *Report) WriteResult(w io.Writer, style Style) error {
	p := newPrinter(w, style)
	names := Names(r.Groups)
	for _, g := range r.Groups {
		p.outcome(names[g.ID], g, g.Findings[r.shown[g]:])
	}
	for _, step := range r.closing() {
		p.say(0, normal, step.Text)
		for _, command := range step.Commands {
			p.command(command...)
		}
	}
	return p.Flush()
}

func (p printer) outcome(name string, g *migrate.GroupPlan, findings []nsg.Finding) {
	facts, failed := written(g), g.Outcome == migrate.Failed && g.Rules != nil
	if len(facts)+len(findings) == 0 && !failed {
		return
	}
	color := red
	if g.Outcome == migrate.Done {
		color = green
	}
	p.line()
	p.line(p.paint(bold, name), ": ", p.paint(color, string(g.Outcome)))
	p.facts(facts)
	for _, f := range findings {
		p.finding(f)
	}
	if failed {
		p.line()
		p.wrap(p.paint(red, "failed:")+" ", len("failed: "), normal, g.Error)
		p.hint(g.Hint)
	}
	p.line()
}
