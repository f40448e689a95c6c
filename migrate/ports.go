package migrate

import (
	"errors"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Reach says which of an NSG's ports the internet can reach. A public address is taken to be
// in the tag Internet, and outside the virtual network.
type Reach struct {
	Today Openings
	// After is with every orphan deleted. It is nil if there is no orphan.
	After *Openings
	// Unknown is a sentence that says why there is no answer. The other fields are then empty.
	Unknown string
	// Hidden is set if some of the NSG's ports are sensitive. The other fields are then empty.
	Hidden bool
}

// Openings are the open ports of each protocol.
type Openings struct{ TCP, UDP OpenPorts }

// OpenPorts has the ports that some public address can reach, and those among them that anyone can.
type OpenPorts struct{ ToSome, ToAnyone nsg.Ports }

// Reach works out which ports the internet can reach.
func (g *GroupPlan) Reach() Reach {
	if mask := g.marks(); mask != nil && mask.HidesPorts() {
		return Reach{Unknown: "Some ports are sensitive, so none are shown."}
	}
	if marks := g.marks(); marks != nil && marks.HidesPorts() {
		return Reach{Hidden: true}
	}
	live := g.input.Live.Rules
	var allows, wideAllows []nsg.Rule
	for i, r := range live {
		if r.Direction == nsg.Inbound && r.Access == nsg.Allow {
			allows = append(allows, r)
			if check.IsFromAnyone(&live[i]) {
				wideAllows = append(wideAllows, r)
			}
		}
	}
	space := traffic.NewSpace(live)
	var errs []error
	// openedBy searches only the ports that the rules name, as no default rule lets the internet in.
	openedBy := func(rules []nsg.Rule, list traffic.List, protocol nsg.Protocol) nsg.Ports {
		var named []nsg.PortRange
		for _, r := range rules {
			if r.Protocol == protocol || r.Protocol == nsg.AnyProtocol {
				named = append(named, r.DestinationPorts.Ranges()...)
			}
		}
		if named == nil {
			return nsg.Ports{}
		}
		query := traffic.Query{Clauses: []traffic.Clause{list.By(rules...)}}
		ports, err := space.OpenPorts(query, protocol, nsg.PortsOf(named...))
		errs = append(errs, err)
		return ports
	}
	openings := func(list traffic.List) Openings {
		return Openings{
			TCP: OpenPorts{ToSome: openedBy(allows, list, nsg.TCP), ToAnyone: openedBy(wideAllows, list, nsg.TCP)},
			UDP: OpenPorts{ToSome: openedBy(allows, list, nsg.UDP), ToAnyone: openedBy(wideAllows, list, nsg.UDP)},
		}
	}
	today := space.List(live)
	reach := Reach{Today: openings(today)}
	if len(g.orphans) > 0 {
		reach.After = new(openings(today.Without(g.orphans...)))
	}
	if errors.Join(errs...) != nil {
		return Reach{Unknown: "The rules are too complex to work this out."}
	}
	return reach
}
