package usage

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// hourSet holds hours, counted from 1970.
type hourSet = map[int64]bool

func hourOf(t time.Time) int64 { return t.Unix() / secondsPerHour }

// addHours adds the hours in which a sum's flow was seen, from a time in seconds on.
func addHours(hours hourSet, sum nsg.FlowSum, since int64) {
	hours[hourOf(sum.Last)] = true
	for hourOfDay := range int64(24) {
		hour := dayOf(sum.Last)*24 + hourOfDay
		if sum.Hours&(1<<hourOfDay) != 0 && hour*secondsPerHour >= since {
			hours[hour] = true
		}
	}
}

// countIn returns how many of the hours lie in a period.
func countIn(p nsg.Period, hours hourSet) (count int) {
	for hour := range hours {
		if hourOf(p.From) <= hour && hour < hourOf(p.To) {
			count++
		}
	}
	return count
}

// contents is what one flow log holds of a period.
type contents struct {
	log   nsg.FlowLog
	blobs []nsg.LogBlob
	sums  []nsg.FlowSum
	hours hourSet
	// unread says which part of the log could not be read, and why.
	unread []string
}

func (c *contents) name() string { return "flow log " + path.Base(c.log.ID) }

// fetch asks the workspace and the storage account. An error is fatal only from
// the first of them that a log in force has: the other merely fills gaps, and a
// former log's account may be gone. The coverage then shows what is missing.
func (l Logs) fetch(ctx context.Context, c *contents) error {
	c.hours = hourSet{}
	askWorkspace := l.From != FromStorage && c.log.Workspace != ""
	var err error
	switch {
	case askWorkspace:
		c.sums, err = l.Store.FlowSums(ctx, c.log, l.During)
	case l.From == FromAnalytics:
		err = &nsg.Error{
			Message: c.name() + " does not have Traffic Analytics on",
			Hint:    "leave out --usage-from, to read its storage account",
		}
	}
	if err != nil {
		if !c.log.Former {
			return err
		}
		c.unread = append(c.unread, fmt.Sprintf("the workspace of %s was not read (%v)", c.name(), err))
	}
	for _, sum := range c.sums {
		addHours(c.hours, sum, l.During.From.Unix())
	}
	if l.From == FromAnalytics {
		return nil
	}

	blobs, err := l.Store.LogBlobs(ctx, c.log, l.During)
	switch {
	case err == nil:
		c.addBlobs(blobs)
	case !c.log.Former && !askWorkspace:
		return err
	case c.log.Former || lacksSettledHours(c.hours, l.During):
		c.unread = append(c.unread, fmt.Sprintf("the storage account of %s was not read (%v)", c.name(), err))
	}
	return nil
}

// lacksSettledHours reports whether hours are missing that a workspace has had the time to take in.
func lacksSettledHours(hours hourSet, during nsg.Period) bool {
	const delay = 2 * time.Hour
	during.To = during.To.Add(-delay)
	return countIn(during, hours) < int(during.To.Sub(during.From)/time.Hour)
}

// addBlobs adds the blobs of the hours that the workspace lacks. An hour beside a
// gap may be there only in part, and sums are by the day. So a day with a gap is
// taken from storage alone if storage has all of it, and no flow counts twice.
func (c *contents) addBlobs(blobs []nsg.LogBlob) {
	inStorage := hourSet{}
	fromStorage := map[int64]bool{} // by days since 1970
	for _, blob := range blobs {
		hour := hourOf(blob.Hour)
		inStorage[hour] = true
		if !c.hours[hour] {
			fromStorage[hour/24] = true
			fromStorage[(hour+1)/24] = true
		}
	}
	for hour := range c.hours {
		if !inStorage[hour] {
			delete(fromStorage, hour/24)
		}
	}
	for _, blob := range blobs {
		if fromStorage[dayOf(blob.Hour)] || !c.hours[hourOf(blob.Hour)] {
			c.blobs = append(c.blobs, blob)
		}
	}
	c.sums = slices.DeleteFunc(slices.Clone(c.sums), func(sum nsg.FlowSum) bool { return fromStorage[dayOf(sum.Last)] })
	maps.Copy(c.hours, inStorage)
}

// silence words the blind spot of a log that has stopped, or is "". A log can stop
// without a word, as when its storage keys are rotated, and the hours of the
// NSG's other logs would hide that.
func (c *contents) silence(during nsg.Period) string {
	const longestPause = 24 * time.Hour
	if len(c.hours) == 0 {
		return c.name() + " holds nothing from this period"
	}
	last := timeOf(slices.Max(slices.Collect(maps.Keys(c.hours))) * secondsPerHour)
	if during.To.Sub(last) > longestPause {
		return c.name() + " holds nothing after " + last.Format(time.DateOnly)
	}
	return ""
}
