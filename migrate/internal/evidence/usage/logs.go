package usage

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/evidence/logfile"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
)

// Store reads flow logs from Azure. Its methods are called concurrently. Each returns a complete result or an
// error, never a partial result.
type Store interface {
	// Logging looks up how an NSG's traffic is logged. Only the NSG's ID is required.
	Logging(ctx context.Context, group nsg.Group) (nsg.Logging, error)
	// LogBlobs lists the blobs that a flow log wrote in the hours of a period.
	LogBlobs(ctx context.Context, log nsg.FlowLog, during nsg.Period) ([]nsg.LogBlob, error)
	// OpenLogBlob reads a blob from its start. A blob may be opened twice.
	OpenLogBlob(ctx context.Context, blob nsg.LogBlob) (io.ReadCloser, error)
	// FlowSums queries a flow log's Log Analytics workspace for all the flows that the log recorded in a period, for
	// any NSG.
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
	// Store, if set, adds the logs that Azure has for each NSG. From is [FromStorage], [FromAnalytics] or empty.
	// Empty means Traffic Analytics where it is enabled, and the storage account for the rest.
	Store Store
	From  string
	// During is the period to replay, in whole hours. Without a Store it may be zero, which means all time.
	During nsg.Period
	// Progress, if set, is called from several goroutines with the bytes read so far. The total grows if files must
	// be read again.
	Progress func(done, total int64)
}

const (
	nsgsAtOnce = 8
	// logsAtOnce stays below a Log Analytics workspace's limit of five concurrent queries per user.
	logsAtOnce = 4
)

// askAzure returns how each change's NSG is logged, and adds the blobs and workspace data of those logs to r.
func (r *replay) askAzure(ctx context.Context, changes []Comparison) ([]nsg.Logging, error) {
	logging := make([]nsg.Logging, len(changes))
	if r.Store == nil {
		return logging, nil
	}
	err := parallel.Try(ctx, len(changes), nsgsAtOnce, func(ctx context.Context, i int) (err error) {
		logging[i], err = r.Store.Logging(ctx, changes[i].Group)
		return err
	})
	if err != nil {
		return nil, err
	}

	// The NSGs of one network share its flow log, which is read once.
	for _, ofNSG := range logging {
		for _, log := range ofNSG.Logs {
			c := r.contentsOf(log.ID)
			if c == nil {
				c = &logContents{log: log, hours: hourSet{}}
				r.contentsByID[strings.ToLower(log.ID)] = c
				r.inAzure = append(r.inAzure, c)
			}
			c.log.Former = c.log.Former && log.Former
		}
	}
	err = parallel.Try(ctx, len(r.inAzure), logsAtOnce, func(ctx context.Context, i int) error {
		return r.inAzure[i].fetch(ctx, r.Logs)
	})
	blobs := slices.Concat(lists.Map(r.inAzure, func(c *logContents) []nsg.LogBlob { return c.blobs })...)
	for _, blob := range lists.UniqueBy(blobs, func(blob nsg.LogBlob) string { return blob.URL }) {
		open := func(ctx context.Context) (io.ReadCloser, error) { return r.Store.OpenLogBlob(ctx, blob) }
		r.files = append(r.files, logfile.File{Name: blob.URL, Size: blob.Size, Open: open})
	}
	return logging, err
}

func (r *replay) contentsOf(logID string) *logContents { return r.contentsByID[strings.ToLower(logID)] }
