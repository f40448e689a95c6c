package usage

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/evidence/flowlog"
	"github.com/nsgtidy/nsgtidy/migrate/internal/evidence/logfile"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
)

// Store is where Azure keeps flow logs. Its methods are called from several
// goroutines at once. Each gives a whole answer or an error, never a part.
type Store interface {
	// Logging finds out how the traffic of an NSG is logged. The NSG may have
	// nothing but its ID.
	Logging(ctx context.Context, group nsg.Group) (nsg.Logging, error)
	// LogBlobs lists the blobs that a flow log wrote in the hours of a period.
	LogBlobs(ctx context.Context, log nsg.FlowLog, during nsg.Period) ([]nsg.LogBlob, error)
	// OpenLogBlob reads a blob from its start. A blob may be opened twice.
	OpenLogBlob(ctx context.Context, blob nsg.LogBlob) (io.ReadCloser, error)
	// FlowSums asks the workspace of a flow log for all that the log recorded in
	// a period, whichever NSG it credits.
	FlowSums(ctx context.Context, log nsg.FlowLog, during nsg.Period) ([]nsg.FlowSum, error)
}

// The ways to read a flow log from Azure.
const (
	FromStorage   = "storage"
	FromAnalytics = "analytics"
)

// Logs are the flow logs to replay.
type Logs struct {
	Files []logfile.File
	// Store, if set, adds the logs that Azure has for each NSG. From picks the
	// way; if it is empty, Traffic Analytics is asked wherever it is on, and the
	// storage account for the rest.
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
	files []logfile.File
	sums  []nsg.FlowSum
	// logging has an element for each change, which is nil without a Store.
	logging []*nsg.Logging
	// logs has what each flow log in Azure holds, by its id in lower case.
	logs map[string]*contents
}

const (
	groupsAtOnce = 8
	// logsAtOnce stays below the five queries at a time that a workspace takes from one user.
	logsAtOnce = 4
)

func (l Logs) gather(ctx context.Context, changes []Change) (*gathered, error) {
	found := &gathered{files: slices.Clone(l.Files), logging: make([]*nsg.Logging, len(changes))}
	found.logs = map[string]*contents{}
	if l.Store == nil {
		return found, nil
	}
	err := parallel.Try(ctx, len(changes), groupsAtOnce, func(ctx context.Context, i int) error {
		logging, err := l.Store.Logging(ctx, changes[i].Group)
		found.logging[i] = &logging
		return err
	})
	if err != nil {
		return nil, err
	}

	// The NSGs of one network share its flow log, which is read once.
	var logs []*contents
	for _, logging := range found.logging {
		for _, log := range logging.Logs {
			c := found.contentsOf(log.ID)
			if c == nil {
				c = &contents{log: log}
				found.logs[strings.ToLower(log.ID)] = c
				logs = append(logs, c)
			}
			c.log.Former = c.log.Former && log.Former
		}
	}
	err = parallel.Try(ctx, len(logs), logsAtOnce, func(ctx context.Context, i int) error {
		return l.fetch(ctx, logs[i])
	})
	if err != nil {
		return nil, err
	}
	found.add(l.Store, logs)
	return found, nil
}

func (found *gathered) contentsOf(logID string) *contents { return found.logs[strings.ToLower(logID)] }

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
			found.files = append(found.files, logfile.File{Name: blob.URL, Size: blob.Size, Open: open})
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
