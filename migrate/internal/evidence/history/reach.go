package history

import (
	"slices"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Reach is the time for which an NSG's events are known.
type Reach struct {
	// Since is zero if no reading covers the NSG's resource group.
	Since time.Time
	// resumes are the times, in order, at which the log takes up again after a gap.
	resumes []time.Time
}

// ReachOf joins the readings that cover an NSG's resource group.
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
		// A page's next page has the older events, so there is no gap before a page that has a next page.
		if e.From.After(covered.To) && !e.HasNextPage {
			reach.resumes = append(reach.resumes, e.From)
		}
		covered = covered.Join(e.Period)
	}
	return reach
}
