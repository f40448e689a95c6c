package review

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var detachesNSG = newKind(check.Kind{
	Code: "detaches-group", Severity: nsg.SeverityWarning,
	Title: "A subnet or an interface loses its NSG",
	Meaning: "The plan takes the NSG off a subnet or a network interface, for good or for a moment. Or it attaches " +
		"another NSG there, or destroys the NSG while it is attached. Without an NSG, a subnet or an interface " +
		"filters nothing. An NSG on the other of the two still filters.",
	Advice: "Keep the attachment. If the change is intended, waive the finding: see `nsgtidy help waiver`.",
})

var attachesNSG = newKind(check.Kind{
	Code: "attaches-group", Severity: nsg.SeverityNote,
	Title: "A subnet or an interface gets an NSG",
	Meaning: "The plan puts an NSG on a subnet or a network interface that exists and had none, " +
		"so traffic that passes today may stop.",
	Advice: "Check that the NSG allows all the traffic that is needed there.",
})

// move groups the subnets and interfaces whose NSG changes in the same way. It is unrelated to moved blocks.
type move struct {
	nsgSwitch
	// addresses holds the resources that cause the move. places holds labels such as "the subnet app".
	addresses, places []string
}

// nsgSwitch says which NSG a subnet or an interface has before and after the apply.
type nsgSwitch struct {
	kind moveKind
	// from and to are nil for no NSG.
	from, to *nsgPlan
}

type moveKind int

const (
	attaches moveKind = iota
	detaches
	swaps
	// reattaches means that the same NSG is taken off and put back.
	reattaches
	// staysOnDestroyed means that the NSG is still attached when the apply destroys it.
	staysOnDestroyed
)

// addMove records a move on the NSG that the subnet or interface loses, or else on the NSG that it gains.
func addMove(f nsgSwitch, address, place string) {
	n := cmp.Or(f.from, f.to)
	i := slices.IndexFunc(n.moves, func(m *move) bool { return m.nsgSwitch == f })
	if i < 0 {
		i = len(n.moves)
		n.moves = append(n.moves, &move{nsgSwitch: f})
	}
	n.moves[i].addresses = append(n.moves[i].addresses, address)
	n.moves[i].places = append(n.moves[i].places, place)
}

func (m *move) placeNames() string { return phrase.And(lists.Unique(m.places)) }

// transition returns the rules that apply to m's places before and after, and whether all are fully known.
func (m *move) transition() (t transition, known bool) {
	t = transition{before: noNSG, after: noNSG}
	known = true
	if m.from != nil {
		t.before = m.from.live
		known = m.from.knowsExactly(t.before)
	}
	if m.to != nil && m.kind != reattaches {
		t.after = m.to.final
		known = known && m.to.knowsExactly(t.after)
	}
	return t, known
}

// noNSG models the absence of an NSG, as rules that allow all traffic.
var noNSG = lists.Map([]nsg.Direction{nsg.Inbound, nsg.Outbound}, func(direction nsg.Direction) *rule {
	allowAll := nsg.Rule{
		Name: check.NoNSG, Priority: check.MaxPriority + 1, Direction: direction, Access: nsg.Allow,
		Protocol: nsg.AnyProtocol, Source: nsg.ParseAddresses("*"), SourcePorts: nsg.ParsePorts("*"),
		Destination: nsg.ParseAddresses("*"), DestinationPorts: nsg.ParsePorts("*"),
	}
	return newRule(&terraform.RuleValues{PartialRule: allowAll.Whole()}, nil)
})

func checkAttachments(n *nsgPlan, found *findings) {
	for _, m := range n.moves {
		kind, does, hint := m.describe()
		message := fmt.Sprintf("The apply %s (%s).", does, phrase.And(lists.Unique(m.addresses)))
		if m.kind != staysOnDestroyed {
			message += m.compareTraffic(found)
		}
		found.add(m.addresses[0], kind.New(message, hint))
	}
}

func (m *move) describe() (kind *check.Kind, does, hint string) {
	const waive = "If that is intended, waive detaches-group for this NSG (see nsgtidy help waiver)."
	switch m.kind {
	case attaches:
		return attachesNSG, "puts this NSG on " + m.placeNames(), ""
	case detaches:
		return detachesNSG, "takes this NSG off " + m.placeNames(), waive
	case swaps:
		return detachesNSG, "swaps this NSG for " + m.to.shownID().Name + " on " + m.placeNames(), waive
	case reattaches:
		return detachesNSG, "takes this NSG off " + m.placeNames() + " and then puts it back",
			"Avoid the replacement. If only the association's address changes, add a moved block."
	}
	return detachesNSG, "destroys this NSG while it is on " + m.placeNames() + ", which Azure refuses",
		"Keep the NSG, or let the association take its id from the NSG's resource, so that both change together."
}

// compareTraffic records the traffic that the move changes, or why that is unknown. It returns a sentence about
// that traffic for the finding's message, or "".
func (m *move) compareTraffic(found *findings) string {
	t, known := m.transition()
	if !known {
		found.doubt(m.addresses[0], "the plan does not show the rules that "+m.placeNames()+" gains or loses", "")
		return ""
	}
	changes, err := t.changes()
	switch {
	case err != nil:
		found.doubt(m.addresses[0], err.Error(), "")
		return ""
	case len(changes) == 0:
		return " That changes no traffic."
	case m.kind == reattaches:
		return " For that moment it " + joinChanges(changes) + "."
	}
	found.addTraffic(changes, " on "+m.placeNames())
	return " That " + joinChanges(changes) + "."
}
