package review

import (
	"fmt"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var detachesNSG = kind(check.Kind{
	Code: "detaches-group", Severity: nsg.SeverityWarning,
	Title: "A subnet or an interface loses its NSG",
	Meaning: "The plan takes an NSG off a subnet or a network interface that stays, for good or for a moment, " +
		"swaps it for another, or destroys it while it is attached. A subnet without an NSG lets everything pass, " +
		"though an NSG on the interface may still filter, and the other way round.",
	Advice: "Keep the attachment. If the change is intended, waive the finding with a reason.",
})

var attachesNSG = kind(check.Kind{
	Code: "attaches-group", Severity: nsg.SeverityNote,
	Title: "A subnet or an interface gets an NSG",
	Meaning: "The plan puts an NSG on a subnet or a network interface that exists and had none, " +
		"so traffic that passes today may stop.",
	Advice: "Check that the NSG allows all the traffic that is needed there.",
})

// reattachment is a subnet or an interface whose NSG changes.
type reattachment struct {
	// address is that of the resource that causes it. place is as in "the subnet app".
	address, place string
	fate
}

// fate is what happens to a place's NSG.
type fate struct {
	kind reattachmentKind
	// from and to are nil for no NSG.
	from, to *nsgPlan
}

type reattachmentKind int

const (
	attaches reattachmentKind = iota
	detaches
	swaps
	// lapses means that the same NSG is taken off and put back.
	lapses
	// staysOnDestroyed means that nothing takes the NSG off before it is destroyed.
	staysOnDestroyed
)

// move is the reattachments that have one fate.
type move struct {
	// reattachment has the first address, and all the places.
	reattachment
	addresses []string
}

func (s *surroundings) moves() []move {
	alike := lists.Partition(s.reattachments, func(r reattachment) fate { return r.fate })
	return lists.Map(alike, func(all []reattachment) move {
		m := move{all[0], lists.Unique(lists.Map(all, func(r reattachment) string { return r.address }))}
		m.place = JoinWords(lists.Unique(lists.Map(all, func(r reattachment) string { return r.place })))
		return m
	})
}

func (m move) where() string { return " on " + m.place }

// isLasting reports whether the places have other rules after the apply.
func (m move) isLasting() bool { return m.kind != lapses && m.kind != staysOnDestroyed }

// transition returns the rules that the places go from and to, if all are known.
func (m move) transition() (t transition, known bool) {
	t = transition{before: noNSG, after: noNSG}
	known = true
	if m.from != nil {
		t.before = m.from.live
		known = m.from.knowsExactly(t.before)
	}
	if m.to != nil && m.kind != lapses {
		t.after = m.to.final
		known = known && m.to.knowsExactly(t.after)
	}
	return t, known
}

// noNSG stands for the absence of an NSG, which lets everything pass.
var noNSG = lists.Map([]nsg.Direction{nsg.Inbound, nsg.Outbound}, func(direction nsg.Direction) *rule {
	all := new("*")
	return newRule(&terraform.RuleValues{
		Name: check.NoNSG, Priority: check.MaxPriority + 1, Direction: string(direction), Access: string(nsg.Allow),
		Protocol: *all, SourcePrefix: all, SourcePort: all, DestinationPrefix: all, DestinationPort: all,
	}, nil)
})

func checkAttachments(n *nsgPlan, found *findings) {
	for _, m := range n.moves() {
		kind, does, hint := m.describe()
		message := fmt.Sprintf("The apply %s (%s).", does, JoinWords(m.addresses))
		if m.kind != staysOnDestroyed {
			message += m.describeTraffic(found)
		}
		found.add(m.address, kind.New(message, hint))
	}
}

func (m move) describe() (kind *check.Kind, does, hint string) {
	const waive = "If that is intended, waive detaches-group for this NSG in .nsgtidy.yaml."
	switch m.kind {
	case attaches:
		return attachesNSG, "puts this NSG on " + m.place, ""
	case detaches:
		return detachesNSG, "takes this NSG off " + m.place, waive
	case swaps:
		return detachesNSG, "swaps this NSG for " + m.to.shownID().Name + m.where(), waive
	case lapses:
		return detachesNSG, "takes this NSG off " + m.place + " and then puts it back",
			"Avoid the replacement. If only the association's address changes, add a moved block."
	}
	return detachesNSG, "destroys this NSG while it is on " + m.place + ", which Azure refuses",
		"Keep the NSG, or let the association take its id from the NSG's resource, so that both change together."
}

// describeTraffic returns a sentence on what the move does to traffic. If it cannot, it adds a doubt.
func (m move) describeTraffic(found *findings) string {
	t, known := m.transition()
	if !known {
		found.doubt(m.address, "the plan does not show the rules that "+m.place+" gains or loses", "")
		return ""
	}
	changes, err := t.changes()
	switch {
	case err != nil:
		found.doubt(m.address, err.Error(), "")
		return ""
	case len(changes) == 0:
		return " That changes no traffic."
	case m.kind == lapses:
		return " For that moment it " + joinChanges(changes) + "."
	}
	return " That " + joinChanges(changes) + "."
}

// checkAssociations finds an association that is created for a place with an NSG. The provider refuses
// that, be it the same NSG or another.
func (p *placer) checkAssociations(s site) {
	creators := lists.Filter(s, func(m mention) bool { return m.associates() && m.after.Group != nil })
	if len(creators) == 0 {
		return
	}
	last := creators[len(creators)-1]
	holder, attached := s.first(mention.attached)
	var cause, hint string
	switch {
	case len(creators) > 1:
		cause = creators[0].Address + " gives it one too"
		hint = "Keep only one of the associations."
	case last.Action == terraform.CreateThenDelete && last.attached() && !s.any(mention.makesPlace):
		cause = "the old association is still there"
		hint = "Do without create_before_destroy."
	case attached && !s.any(mention.clears):
		cause = holder.Address + " shows that it has one"
		hint = "Import the live association, or remove this resource if another resource has that association."
	default:
		return
	}
	message := fmt.Sprintf("Creating %s fails if %s has an NSG, and %s.", last.Address, s.label(), cause)
	n := p.nsgOn(last.after, last.Resource, (*nsgPlan).remains)
	n.placementFindings.add(last.Address, check.NameConflict.New(message, hint))
}
