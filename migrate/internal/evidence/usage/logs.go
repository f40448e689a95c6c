package usage

import (
	"context"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/internal/evidence/flowlog"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
)

// Store is where Azure keeps flow logs, as migrate.LogStore describes it.
type Store interface {
	Logging(ctx context.Context, group nsg.Group) (nsg.Logging, error)
	LogBlobs(ctx context.Context, log nsg.FlowLog, during nsg.Period) ([]nsg.LogBlob, error)
	OpenLogBlob(ctx context.Context, blob nsg.LogBlob) (io.ReadCloser, error)
	FlowSums(ctx context.Context, log nsg.FlowLog, during nsg.Period) ([]nsg.FlowSum, error)
}

// The ways to read a flow log from Azure.
const (
	FromStorage   = "storage"
	FromAnalytics = "analytics"
)

// Logs are the flow logs to replay.
type Logs struct {
	Files []flowlog.File
	// Store, if set, adds the logs that Azure has for each group. From picks the
	// way; if it is empty, Traffic Analytics is asked wherever it is on.
	Store Store
	From  string
	// During is in whole hours. It may be zero without a Store, for all time.
	During nsg.Period
	// Progress, if set, is told of bytes read, from several goroutines. The total
	// grows if files must be read again.
	Progress func(done, total int64)
}

// gathered is the logs, ready to be read.
type gathered struct {
	files []flowlog.File
	sums  []nsg.FlowSum
	// logging has an element for each change, which is nil without a Store.
	logging []*nsg.Logging
}

// contents is what one flow log holds.
type contents struct {
	log   nsg.FlowLog
	blobs []nsg.LogBlob
	sums  []nsg.FlowSum
}

const (
	groupsAtOnce = 8
	// logsAtOnce stays below the five queries at a time that a workspace takes from one user.
	logsAtOnce = 4
)

func (l Logs) gather(ctx context.Context, changes []Change) (*gathered, error) {
	found := &gathered{files: slices.Clone(l.Files), logging: make([]*nsg.Logging, len(changes))}
	if l.Store == nil {
		return found, nil
	}
	err := parallel.Try(ctx, len(changes), groupsAtOnce, func(ctx context.Context, i int) error {
		logging, err := l.Store.Logging(ctx, changes[i].Group)
		logging.Logs = slices.DeleteFunc(slices.Clone(logging.Logs), func(log nsg.FlowLog) bool { return log.Former })
		found.logging[i] = &logging
		return err
	})
	if err != nil {
		return nil, err
	}

	// Groups in one network share its flow log, which is read once.
	var logs []*contents
	byID := map[string]*contents{}
	for _, logging := range found.logging {
		for _, log := range logging.Logs {
			if id := strings.ToLower(log.ID); byID[id] == nil {
				byID[id] = &contents{log: log}
				logs = append(logs, byID[id])
			}
		}
	}
	err = parallel.Try(ctx, len(logs), logsAtOnce, func(ctx context.Context, i int) error {
		return l.fetch(ctx, logs[i])
	})
	if err != nil {
		return nil, err
	}

	for _, logging := range found.logging {
		for _, log := range logging.Logs {
			if clause := byID[strings.ToLower(log.ID)].silence(l.During); clause != "" {
				logging.BlindSpots = append(slices.Clip(logging.BlindSpots), clause)
			}
		}
	}
	found.add(l.Store, logs)
	return found, nil
}

func (l Logs) fetch(ctx context.Context, c *contents) (err error) {
	switch {
	case l.From == FromAnalytics && c.log.Workspace == "":
		return &nsg.Error{
			Message: "flow log " + path.Base(c.log.ID) + " does not have Traffic Analytics on",
			Hint:    "leave out --usage-from, to read its storage account",
		}
	case l.From == FromStorage || c.log.Workspace == "":
		c.blobs, err = l.Store.LogBlobs(ctx, c.log, l.During)
	default:
		c.sums, err = l.Store.FlowSums(ctx, c.log, l.During)
	}
	return err
}

// silence words the blind spot of a log that has stopped, or is "". One can stop
// without a word, as when its storage keys are rotated, and the hours of the
// group's other logs would hide that.
func (c *contents) silence(during nsg.Period) string {
	const longestPause = 24 * time.Hour
	var times []time.Time
	for _, blob := range c.blobs {
		times = append(times, blob.Hour)
	}
	for _, sum := range c.sums {
		times = append(times, sum.Last)
	}
	name := "flow log " + path.Base(c.log.ID)
	if len(times) == 0 {
		return name + " holds nothing from this period"
	}
	if last := slices.MaxFunc(times, time.Time.Compare); during.To.Sub(last) > longestPause {
		return name + " holds nothing after " + last.UTC().Format(time.DateOnly)
	}
	return ""
}

func (found *gathered) add(store Store, logs []*contents) {
	seen := map[string]bool{}
	for _, c := range logs {
		found.sums = append(found.sums, c.sums...)
		for _, blob := range c.blobs {
			if seen[blob.URL] {
				continue
			}
			seen[blob.URL] = true
			open := func(ctx context.Context) (io.ReadCloser, error) { return store.OpenLogBlob(ctx, blob) }
			found.files = append(found.files, flowlog.File{Name: blob.URL, Size: blob.Size, Open: open})
		}
	}
}

// recordOf gives a workspace's sum the shape of a file's record.
func recordOf(sum nsg.FlowSum) flowlog.Record {
	f := sum.Flow
	batch := flowlog.Batch{Rule: flowlog.RuleName(sum.Rule), Tuples: []flowlog.Tuple{{
		Source: f.Source.Unmap(), Destination: f.Destination.Unmap(), DestinationPort: f.DestinationPort,
		Protocol: protocolNumbers[f.Protocol],
		Inbound:  f.Direction == nsg.Inbound, Allowed: sum.Access != nsg.Deny,
		Time: sum.Last.Unix(), Bytes: sum.Bytes, Summed: max(1, sum.Hits),
	}}}
	if sum.Group != (nsg.ID{}) {
		batch.Group = sum.Group.String()
	}
	return flowlog.Record{Interface: sum.Interface, Batches: []flowlog.Batch{batch}}
}
