package migrate

import (
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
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

type (
	// Openings has the [OpenPorts] of TCP and of UDP.
	Openings = check.Openings
	// OpenPorts has the ports that are open ToSome public address, and the ports that are open ToAnyone.
	OpenPorts = check.OpenPorts
)

// Reach works out which ports the internet can reach.
func (g *GroupPlan) Reach() Reach {
	if mask := g.marks(); mask != nil && mask.HidesPorts() {
		return Reach{Unknown: "Some ports are sensitive, so none are shown."}
	}
	var reach Reach
	var err error
	reach.Today, err = check.FindOpenings(g.input.Live.Rules)
	if err == nil && len(g.orphans) > 0 {
		reach.After = new(Openings)
		*reach.After, err = check.FindOpenings(names.Without(g.input.Live.Rules, g.orphans))
	}
	if err != nil {
		return Reach{Unknown: "The rules are too complex to work this out."}
	}
	return reach
}
