package usage

import (
	"context"
	"io"
	"slices"
	"strings"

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
	// Store, if set, adds the logs that Azure has for each NSG. If From is empty,
	// Traffic Analytics is asked wherever it is on, and the storage account for the rest.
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
	Logs
	// files has the files of Logs, and then the blobs.
	files []logfile.File
	// logging has an element for each change, which is zero without a Store.
	logging []nsg.Logging
	// inAzure has what each flow log holds, and byID has the same by the log's id in lower case.
	inAzure []*contents
	byID    map[string]*contents
}

const (
	nsgsAtOnce = 8
	// logsAtOnce stays below the five queries at a time that a workspace takes from one user.
	logsAtOnce = 4
)

func (l Logs) gather(ctx context.Context, changes []Change) (*gathered, error) {
	found := &gathered{
		Logs: l, files: slices.Clone(l.Files), logging: make([]nsg.Logging, len(changes)), byID: map[string]*contents{},
	}
	if l.Store == nil {
		return found, nil
	}
	err := parallel.Try(ctx, len(changes), nsgsAtOnce, func(ctx context.Context, i int) (err error) {
		found.logging[i], err = l.Store.Logging(ctx, changes[i].Group)
		return err
	})
	if err != nil {
		return nil, err
	}

	// The NSGs of one network share its flow log, which is read once.
	for _, logging := range found.logging {
		for _, log := range logging.Logs {
			c := found.contentsOf(log.ID)
			if c == nil {
				c = &contents{log: log, hours: hourSet{}}
				found.byID[strings.ToLower(log.ID)] = c
				found.inAzure = append(found.inAzure, c)
			}
			c.log.Former = c.log.Former && log.Former
		}
	}
	err = parallel.Try(ctx, len(found.inAzure), logsAtOnce, func(ctx context.Context, i int) error {
		return found.inAzure[i].fetch(ctx, l)
	})
	isListed := map[string]bool{}
	for _, c := range found.inAzure {
		for _, blob := range c.blobs {
			open := func(ctx context.Context) (io.ReadCloser, error) { return l.Store.OpenLogBlob(ctx, blob) }
			if !isListed[blob.URL] {
				found.files = append(found.files, logfile.File{Name: blob.URL, Size: blob.Size, Open: open})
			}
			isListed[blob.URL] = true
		}
	}
	return found, err
}

func (found *gathered) contentsOf(logID string) *contents { return found.byID[strings.ToLower(logID)] }
