package review

import (
	"fmt"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// reattachment is a place whose group changes.
type reattachment struct {
	// address is that of the resource that causes it.
	address, place string
	kind           reattachmentKind
	// from and to are nil for no group.
	from, to *group
}

type reattachmentKind int

const (
	attaches reattachmentKind = iota
	detaches
	swaps
	// lapses means that the same group is taken off and put back.
	lapses
	// staysOnDestroyed means that nothing takes the group off before it is destroyed.
	staysOnDestroyed
)

// checkAttachments reports the places whose group changes, together where the same befalls them.
func (g *group) checkAttachments() {
	fate := func(r reattachment) reattachment { return reattachment{kind: r.kind, from: r.from, to: r.to} }
	for _, alike := range partition(g.reattachments, fate) {
		first := alike[0]
		addresses := slices.Compact(each(alike, func(r reattachment) string { return r.address }))
		places := list(slices.Compact(each(alike, func(r reattachment) string { return r.place })))
		kind, does, hint := first.describe(places)
		message := fmt.Sprintf("The apply %s (%s).", does, list(addresses))
		if first.kind != staysOnDestroyed {
			message += g.reattachedTraffic(first, places)
		}
		g.report(first.address, kind.New(message, hint))
	}
}

func (r reattachment) describe(places string) (kind *check.Kind, does, hint string) {
	const meant = "If that is meant, waive detaches-group for this group in .nsgtidy.yaml."
	switch r.kind {
	case attaches:
		return check.AttachesGroup, "puts this group on " + places, ""
	case detaches:
		return check.DetachesGroup, "takes this group off " + places, meant
	case swaps:
		return check.DetachesGroup, "swaps this group for " + r.to.shownID().Name + " on " + places, meant
	case lapses:
		return check.DetachesGroup, "takes this group off " + places + " and then puts it back",
			"Avoid the replacement. If only the association's address changes, add a moved block."
	}
	return check.DetachesGroup, "destroys this group while it is on " + places + ", which Azure refuses",
		"Keep the group, or let the association take its id from the group's resource, so that both change together."
}

// checkAssociations finds an association that is created for a place with a group. The provider refuses that, be it
// the same group or another.
func (p *placer) checkAssociations(s site) {
	creators := filter(s, func(m mention) bool { return m.associates() && m.after.Group != nil })
	if len(creators) == 0 {
		return
	}
	last := creators[len(creators)-1]
	holder, attached := s.first(mention.attached)
	var cause, hint string
	switch {
	case len(creators) > 1:
		cause, hint = creators[0].Address+" gives it one too", "Keep only one of them."
	case last.Action == terraform.CreateThenDelete && last.attached() && !s.any(mention.makesPlace):
		cause, hint = "the old association is still there", "Do without create_before_destroy."
	case attached && !s.any(mention.clears):
		cause = holder.Address + " shows that it has one"
		hint = "Import the association that is live, or drop this one if another resource has that."
	default:
		return
	}
	message := fmt.Sprintf("Creating %s fails if %s has a group, and %s.", last.Address, s.label(), cause)
	p.groupOn(last.after, last.Resource, (*group).remains).nameConflict(last.Address, message, hint)
}

// reattachedTraffic records what a change of group does to a place's traffic, and returns that as a sentence.
func (g *group) reattachedTraffic(r reattachment, places string) string {
	to := r.to
	if r.kind == lapses {
		to = nil
	}
	before, beforeKnown := r.from.filtering(func(g *group) []*rule { return g.live })
	after, afterKnown := to.filtering(func(g *group) []*rule { return g.final })
	if !beforeKnown || !afterKnown {
		g.doubt(r.address, "the plan does not show the rules that "+places+" gains or loses", "")
		return ""
	}
	t := transition{before: before, after: after, address: r.address, where: " on " + places}
	changes, err := t.changes()
	switch {
	case err != nil:
		g.doubt(r.address, err.Error(), "")
		return ""
	case len(changes) == 0:
		return " That changes no traffic."
	case r.kind == lapses:
		return " For that moment it " + sentence(changes) + "."
	}
	g.transitions = append(g.transitions, t)
	g.addTraffic(changes, t.where)
	return " That " + sentence(changes) + "."
}

// filtering returns the rules that g holds a place to at one time, if all are known. A nil g lets everything pass.
func (g *group) filtering(at func(*group) []*rule) (rules []*rule, known bool) {
	if g == nil {
		return noGroup, true
	}
	rules = at(g)
	inexact := func(r *rule) bool { return !r.exact }
	return rules, g.liveKnown && !g.inlineUnknown && len(g.patches) == 0 && !slices.ContainsFunc(rules, inexact)
}

// noGroup stands for the absence of a group.
var noGroup = each([]nsg.Direction{nsg.Inbound, nsg.Outbound}, func(direction nsg.Direction) *rule {
	all := new("*")
	return newRule(&terraform.RuleValues{
		Name: check.NoNSG, Priority: maxPriority + 1, Direction: string(direction), Access: string(nsg.Allow),
		Protocol: *all, SourcePrefix: all, SourcePort: all, DestinationPrefix: all, DestinationPort: all,
	}, nil)
})
