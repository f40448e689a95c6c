package history

import (
	"slices"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Reach is the time span for which an NSG's Activity Log events are known.
type Reach struct {
	// Since is the start of the span. It is zero if no query or export covers the NSG's resource group.
	Since time.Time
	// resumes lists, in order, the times at which a gap in the log ends.
	resumes []time.Time
}

// ReachOf merges the periods of the queries and exports that cover an NSG's resource group.
func ReachOf(group nsg.ID, readings []nsg.LogExtent) Reach {
	resourceGroup := nsg.ID{Subscription: group.Subscription, ResourceGroup: group.ResourceGroup}.Key()
	readings = slices.DeleteFunc(slices.Clone(readings), func(e nsg.LogExtent) bool {
		return !e.ResourceGroups[resourceGroup]
	})
	if len(readings) == 0 {
		return Reach{}
	}
	slices.SortFunc(readings, func(a, b nsg.LogExtent) int { return a.From.Compare(b.From) })
	reach := Reach{Since: readings[0].From}
	covered := readings[0].Period
	for _, e := range readings[1:] {
		// Pages run from newest to oldest. If e has a next page, the older events are there, so no gap precedes e.
		if e.From.After(covered.To) && !e.HasNextPage {
			reach.resumes = append(reach.resumes, e.From)
		}
		covered = covered.Join(e.Period)
	}
	return reach
}
