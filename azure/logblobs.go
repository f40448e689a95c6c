package azure

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
)

const (
	// In a blob's name, the day and the hour follow the flow log's folder.
	dayLayout  = "/y=2006/m=01/d=02/"
	hourLayout = dayLayout + "h=15/"
	day        = 24 * time.Hour
)

// LogBlobs lists the blobs that a flow log wrote in the hours that overlap a period. It lists only the days of
// the period, not the whole container. The blobs of each of the log's folders ([logFolders]) are in time order.
func (c *Client) LogBlobs(ctx context.Context, log nsg.FlowLog, during nsg.Period) (logs []nsg.LogBlob, err error) {
	if err := checkPeriod(during); err != nil {
		return nil, err
	}
	service, err := c.blobService(ctx, log.Storage)
	if err != nil {
		return nil, err
	}
	name, folders := logFolders(log)
	what := "list the flow logs in storage account " + lastName(log.Storage)
	container := c.storageRequest(what, service.JoinPath(name).String(), subscriptionOf(log.Storage))
	var prefixes []string
	for _, folder := range folders {
		first, err := c.readBlobPage(ctx, container, url.Values{"prefix": {folder + "/y="}, "maxresults": {"1"}})
		// Azure creates the container only when it writes the first blob.
		if err != nil && !hasCode(err, "ContainerNotFound") {
			return nil, err
		}
		isInUse := len(first.Blobs) > 0 || first.NextMarker != ""
		for t := during.From.UTC().Truncate(day); isInUse && t.Before(during.To); t = t.Add(day) {
			prefixes = append(prefixes, folder+t.Format(dayLayout))
		}
	}
	days := make([][]listedBlob, len(prefixes))
	err = parallel.Try(ctx, len(prefixes), parallelReads, func(ctx context.Context, i int) (err error) {
		days[i], err = c.listBlobs(ctx, container, prefixes[i])
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, blob := range slices.Concat(days...) {
		dated := blob.Name[max(0, strings.LastIndex(blob.Name, "/y=")):]
		hour, err := time.Parse(hourLayout, dated[:min(len(dated), len(hourLayout))])
		switch {
		case !strings.HasSuffix(blob.Name, ".json"): // an account with a hierarchical namespace lists its folders too
		case err != nil:
			return nil, unreadable(what, fmt.Errorf("the blob %q names no hour", blob.Name))
		case hour.Before(during.To) && hour.Add(time.Hour).After(during.From):
			link := container.url + escapePath("/"+blob.Name)
			logs = append(logs, nsg.LogBlob{URL: link, Size: blob.Size, Hour: hour, Storage: log.Storage})
		}
	}
	return logs, nil
}

// OpenLogBlob reads a blob that [Client.LogBlobs] listed. A large blob is fetched in parts, and reading fails if
// the blob changes between parts.
func (c *Client) OpenLogBlob(ctx context.Context, blob nsg.LogBlob) (io.ReadCloser, error) {
	// A recent blob is fetched whole: Azure changes it every minute, so its parts might not fit together.
	inParts := blob.Size > partSize && time.Since(blob.Hour) > 2*time.Hour
	content, err := c.openBlob(ctx, c.storageRequest("read "+blob.URL, blob.URL, subscriptionOf(blob.Storage)), inParts)
	if err != nil {
		return nil, err
	}
	return io.NopCloser(content), nil
}

func checkPeriod(p nsg.Period) error {
	if p.From.IsZero() || !p.From.Before(p.To) {
		return failure("give it a start, and an end after that", "the period to read flow logs for is open or empty")
	}
	return nil
}

// logFolders returns the container of a flow log, and the folders in it that may hold the log's blobs.
func logFolders(log nsg.FlowLog) (container string, folders []string) {
	if log.IsNSGFlowLog() {
		return "insights-logs-networksecuritygroupflowevent", []string{"resourceId=" + strings.ToUpper(log.Target)}
	}
	// Microsoft documents two forms of the folder's name: the flow log's full id, and a short form.
	folders = []string{"flowLogResourceID=" + strings.ToUpper(log.ID)}
	if id, isFlowLog := parseResourceID(log.ID, flowLogType); isFlowLog {
		short := "/" + id.SubscriptionID + "_" + id.ResourceGroupName + "/" + id.Parent.Name + "_" + id.Name
		folders = append(folders, "flowLogResourceID="+strings.ToUpper(short))
	}
	return "insights-logs-flowlogflowevent", folders
}
