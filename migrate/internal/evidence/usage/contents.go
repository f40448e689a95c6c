package usage

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/internal/evidence/flowlog"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

const (
	secondsPerHour = 60 * 60
	secondsPerDay  = 24 * secondsPerHour
)

// hourSet is a set of hours, each numbered from the start of 1970.
type hourSet = map[int64]bool

func hourOf(t time.Time) int64 { return t.Unix() / secondsPerHour }

func dayOf(t time.Time) int64 { return t.Unix() / secondsPerDay }

func timeOf(seconds int64) time.Time { return time.Unix(seconds, 0).UTC() }

// countIn returns how many of the hours lie in a period.
func countIn(p nsg.Period, hours hourSet) (count int) {
	for hour := range hours {
		if hourOf(p.From) <= hour && hour < hourOf(p.To) {
			count++
		}
	}
	return count
}

// logContents holds one flow log's blobs and Traffic Analytics sums for a period.
type logContents struct {
	log   nsg.FlowLog
	blobs []nsg.LogBlob
	sums  []nsg.FlowSum
	hours hourSet
	// unread says which part of the log could not be read, and why.
	unread []string
}

func (c *logContents) name() string { return "flow log " + path.Base(c.log.ID) }

// fetch queries the Log Analytics workspace and lists the storage account's blobs. Two failures are not errors,
// and are at most noted in c.unread: that of storage that would only fill the workspace's gaps, and any failure
// of a [nsg.FlowLog.Former] log, whose account may be gone.
func (c *logContents) fetch(ctx context.Context, l Logs) error {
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
	if err != nil && !c.log.Former {
		return err
	}
	if err != nil {
		c.unread = append(c.unread, fmt.Sprintf("the workspace of %s was not read (%v)", c.name(), err))
	}
	for _, sum := range c.sums {
		for _, hour := range hoursOf(sum) {
			c.hours[hour] = true
		}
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

// lacksSettledHours reports whether an hour is missing, apart from the last two, which a workspace may not have yet.
func lacksSettledHours(hours hourSet, during nsg.Period) bool {
	const delay = 2 * time.Hour
	during.To = during.To.Add(-delay)
	return countIn(during, hours) < int(during.To.Sub(during.From)/time.Hour)
}

// addBlobs adds the blobs of the hours that the workspace lacks. The hour after such a gap may be
// incomplete too, and a day's sums cannot be split. So if storage has all of a day that has a gap,
// its blobs replace that day's sums. Either way, no flow of this log is read twice.
func (c *logContents) addBlobs(blobs []nsg.LogBlob) {
	inStorage := hourSet{}
	fromStorage := map[int64]bool{} // keyed by days since 1970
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

// hoursOf returns the hours in which a sum's flow was seen, in order.
func hoursOf(sum nsg.FlowSum) (hours []int64) {
	for hour := dayOf(sum.Last) * 24; hour < hourOf(sum.Last); hour++ {
		if sum.Hours&(1<<(hour%24)) != 0 {
			hours = append(hours, hour)
		}
	}
	return append(hours, hourOf(sum.Last))
}

// recordOf converts a Traffic Analytics sum to a flow log record, and spreads the sum evenly over its hours.
func (c *logContents) recordOf(sum nsg.FlowSum) flowlog.Record {
	batch := flowlog.Batch{Rule: flowlog.RuleName(sum.Rule)}
	if sum.Group != (nsg.ID{}) {
		batch.Group = sum.Group.String()
	}
	f := sum.Flow
	hours := hoursOf(sum)
	for i, hour := range hours {
		part := func(whole int64) int64 { return (whole + int64(i)) / int64(len(hours)) } // the parts sum to whole
		batch.Tuples = append(batch.Tuples, flowlog.Tuple{
			Source: f.Source.Unmap(), Destination: f.Destination.Unmap(), DestinationPort: f.DestinationPort,
			Protocol: protocolNumbers[f.Protocol], Inbound: f.Direction == nsg.Inbound, Allowed: sum.Access != nsg.Deny,
			Time:  min(sum.Last.Unix(), (hour+1)*secondsPerHour-1),
			Bytes: part(sum.Bytes), Summed: max(1, part(sum.Hits)),
		})
	}
	return flowlog.Record{Interface: sum.Interface, InNSGFlowLog: c.log.IsNSGFlowLog(), Batches: []flowlog.Batch{batch}}
}

// silence returns a blind spot if the log is empty or has stopped, and otherwise "". A log can stop unnoticed,
// as when its storage keys are rotated, and the NSG's other logs would hide the missing hours.
func (c *logContents) silence(during nsg.Period) string {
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
