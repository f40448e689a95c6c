package report

import (
	"fmt"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// group writes a group's section, with some or all of its rules.
func (p printer) group(r *Report, g *migrate.GroupPlan, rules []migrate.RulePlan) {
	p.line()
	p.line(p.paint(bold, g.ID.Name), " in ", p.paint(normal, g.ID.ResourceGroup))
	p.say(0, faint, "subscription "+g.ID.Subscription)
	if names := protects(g); len(names) > mostPlaces {
		subnets, interfaces := Count(len(g.Subnets), "subnet"), Count(len(g.Interfaces), "network interface")
		p.say(0, faint, "protects "+subnets+" and "+interfaces)
	} else if len(names) > 0 {
		p.say(0, faint, "protects "+spaced(names))
	}
	if g.Coverage != nil {
		p.say(0, faint, "flow logs: "+coverage(g.Coverage))
	}
	p.rules(rules)
	var said []string
	for _, rule := range rules {
		if next := r.nextStep(g, rule); next != "" && !slices.Contains(said, next) {
			said = append(said, next)
			p.hint(string(rule.Status) + ": " + next)
		}
	}
	p.traffic(g, rules)
}

const (
	// On a terminal, a name longer than widestName gets a line of its own.
	widestName = 24
	// A longer list of ports is cut short.
	widestService = 20
	// With less room than narrowestReason, reasons go below their rules.
	narrowestReason = 18
	remarkIndent    = 4
)

// ruleLine holds the cells of a rule, escaped.
type ruleLine struct{ status, name, service, farEnd string }

func newRuleLine(r migrate.RulePlan) ruleLine {
	what := service(r.Rule)
	if r.Access == nsg.Deny {
		what = "deny " + what
	}
	if runes := []rune(what); len(runes) > widestService {
		what = string(runes[:widestService-len("...")]) + "..."
	}
	return ruleLine{string(r.Status), Plain(r.Name), Plain(what), Plain(farEnd(r.Rule))}
}

// ruleColumns holds the width of each cell of a ruleLine.
type ruleColumns struct{ status, name, service, farEnd int }

const priorityWidth = len(" 4096 ")

func (c ruleColumns) serviceAt() int { return c.status + priorityWidth + c.name + 1 }
func (c ruleColumns) farEndAt() int  { return c.serviceAt() + c.service + 1 }
func (c ruleColumns) reasonAt() int  { return c.farEndAt() + c.farEnd + 1 }

var farEndHeading = map[nsg.Direction]string{nsg.Inbound: "from", nsg.Outbound: "to"}

func (p printer) measure(rules []migrate.RulePlan) (width ruleColumns) {
	for _, r := range rules {
		line := newRuleLine(r)
		width.status = max(width.status, columns(line.status))
		width.service = max(width.service, columns(line.service))
		width.farEnd = max(width.farEnd, columns(line.farEnd))
		if n := columns(line.name); n <= widestName || p.Width == 0 {
			width.name = max(width.name, n)
		}
	}
	return width
}

func (p printer) rules(rules []migrate.RulePlan) {
	width := p.measure(rules)
	for i, r := range rules {
		if i == 0 || r.Direction != rules[i-1].Direction {
			title := string(r.Direction) + " rules"
			p.heading(title + pad(max(1, width.farEndAt()-len(title))) + farEndHeading[r.Direction])
		}
		p.rule(r, width)
		for _, remark := range textRemarks(r) {
			p.say(width.status+remarkIndent, faint, remark)
		}
	}
}

func (p printer) rule(r migrate.RulePlan, width ruleColumns) {
	fill := func(cell string, width int) string { return cell + pad(width-columns(cell)) + " " }
	line, reasonAt := newRuleLine(r), width.reasonAt()
	lead := p.paint(toneInk[line.status], line.status) + pad(width.status-len(line.status))
	lead += fmt.Sprintf(" %4d ", r.Priority) + fill(line.name, width.name)
	if columns(line.name) > width.name {
		p.line(lead)
		lead = pad(width.serviceAt())
	}
	lead += fill(line.service, width.service) + fill(line.farEnd, width.farEnd)
	if p.Width > 0 && p.Width-reasonAt < min(narrowestReason, columns(r.Reason)) {
		p.line(lead)
		reasonAt = width.status + remarkIndent
		lead = pad(reasonAt)
	}
	color := faint
	if troubling(r) {
		color = normal
	}
	p.wrap(lead, reasonAt, color, r.Reason)
}

// textRemarks leaves out who declared and who wrote a rule that nobody has to ask about.
func textRemarks(r migrate.RulePlan) []string {
	if isSettled(r) {
		return nonEmpty(approvalTerms(r.Keep), sinceText[r.Since], usageText(r.Usage))
	}
	return append(remarks(r), nonEmpty(usageText(r.Usage), busiest(r.Usage))...)
}

func (p printer) traffic(g *migrate.GroupPlan, rules []migrate.RulePlan) {
	if orphans := withStatus(rules, migrate.Orphan); len(orphans) > 0 {
		p.heading("Traffic, with the orphans deleted")
		p.effects(g, orphans)
	} else if len(g.Traffic) > 0 {
		p.heading("Traffic, with the rules restored")
		for _, c := range g.Traffic {
			p.wrap("- ", 2, normal, c.After+": "+c.Description)
		}
	}
	if unmanaged := withStatus(rules, migrate.Unmanaged); len(unmanaged) > 0 {
		p.heading("Unmanaged rules stay. If one alone were deleted")
		p.effects(g, unmanaged)
	}
}

func withStatus(rules []migrate.RulePlan, status migrate.Status) []migrate.RulePlan {
	return slices.DeleteFunc(slices.Clone(rules), func(r migrate.RulePlan) bool { return r.Status != status })
}

func (p printer) effects(g *migrate.GroupPlan, rules []migrate.RulePlan) {
	var idle []string
	for _, r := range rules {
		switch {
		case r.Effect == nsg.EffectNone:
			idle = append(idle, r.Name)
		case r.Status != migrate.Orphan:
			p.wrap("- ", 2, normal, r.Name+": "+effect(g, r))
		default:
			p.wrap("- ", 2, yellow, r.Name+": "+effect(g, r))
			if r.Change != nil {
				p.say(2, faint, example(*r.Change))
			}
		}
	}
	if len(idle) > 0 {
		p.wrap("- ", 2, green, spaced(idle)+": no change")
	}
}
