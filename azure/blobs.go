package azure

import (
	"bytes"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
)

// Storage is asked without azblob. It takes two plain calls,
// List Blobs and Get Blob, and azblob would link Apache Arrow and eight more
// modules for them.

const (
	storageAPIVersion = "2023-05-01"
	blobAPIVersion    = "2021-12-02"
	readBlobs         = "Microsoft.Storage/storageAccounts/blobServices/containers/blobs/read"

	// A blob's name goes on from its folder with these.
	dayLayout  = "/y=2006/m=01/d=02/"
	hourLayout = dayLayout + "h=15/"
	day        = 24 * time.Hour

	// partSize is how much of a large blob is in memory at a time.
	partSize = 4 << 20
	// settleTime is how long after the start of its hour a blob may still grow.
	settleTime = 2 * time.Hour
)

// LogBlobs lists the blobs that a flow log wrote in the hours of a period, by
// time. It lists the days of the period and no others.
func (c *Client) LogBlobs(ctx context.Context, log nsg.FlowLog, during nsg.Period) ([]nsg.LogBlob, error) {
	if err := checkPeriod(during); err != nil {
		return nil, err
	}
	service, err := c.blobServices.get(log.Storage, func() (*url.URL, error) { return c.blobService(ctx, log.Storage) })
	if err != nil {
		return nil, err
	}
	name, folders := logFolders(log)
	box := container{
		client: c, url: service.JoinPath(name), subscription: subscriptionOf(log.Storage),
		listing: "list the flow logs in storage account " + lastName(log.Storage),
	}
	var prefixes []string
	for _, folder := range folders {
		inUse, err := box.hasAny(ctx, folder+"/y=")
		if err != nil {
			return nil, err
		}
		for t := during.From.UTC().Truncate(day); inUse && t.Before(during.To); t = t.Add(day) {
			prefixes = append(prefixes, folder+t.Format(dayLayout))
		}
	}
	days := make([][]nsg.LogBlob, len(prefixes))
	err = parallel.Try(ctx, len(prefixes), parallelReads, func(ctx context.Context, i int) (err error) {
		days[i], err = box.listLogs(ctx, prefixes[i], log.Storage)
		return err
	})
	if err != nil {
		return nil, err
	}
	return filter(slices.Concat(days...), func(blob nsg.LogBlob) bool {
		return blob.Hour.Before(during.To) && blob.Hour.Add(time.Hour).After(during.From)
	}), nil
}

func checkPeriod(p nsg.Period) error {
	if p.From.IsZero() || !p.From.Before(p.To) {
		return failure("give it a start, and an end after that", "the period to read flow logs for is open or empty")
	}
	return nil
}

// logFolders returns the container of a flow log, and the folders in it that
// may hold its blobs.
func logFolders(log nsg.FlowLog) (container string, folders []string) {
	if isNSGFlowLog(log) {
		return "insights-logs-networksecuritygroupflowevent", []string{"resourceId=" + strings.ToUpper(log.Target)}
	}
	// Microsoft documents two forms.
	folders = []string{"flowLogResourceID=" + strings.ToUpper(log.ID)}
	if id, ok := parseResourceID(log.ID, flowLogType); ok {
		short := "/" + id.SubscriptionID + "_" + id.ResourceGroupName + "/" + id.Parent.Name + "_" + id.Name
		folders = append(folders, "flowLogResourceID="+strings.ToUpper(short))
	}
	return "insights-logs-flowlogflowevent", folders
}

func isNSGFlowLog(log nsg.FlowLog) bool {
	_, err := nsg.ParseID(log.Target)
	return err == nil
}

// hourOf reads from a blob's name which hour it holds.
func hourOf(name string) (time.Time, error) {
	start := max(0, strings.LastIndex(name, "/y="))
	return time.Parse(hourLayout, name[start:min(len(name), start+len(hourLayout))])
}

// blobService asks ARM where a storage account serves blobs.
func (c *Client) blobService(ctx context.Context, accountID string) (*url.URL, error) {
	what := "read storage account " + lastName(accountID)
	id, ok := parseResourceID(accountID, "Microsoft.Storage/storageAccounts")
	if !ok {
		return nil, unreadable(what, fmt.Errorf("%q is not the id of a storage account", accountID))
	}
	var account struct {
		Properties struct {
			Endpoints struct {
				Blob string `json:"blob"`
			} `json:"primaryEndpoints"`
		} `json:"properties"`
	}
	r := c.managerRequest(what, "Microsoft.Storage/storageAccounts/read", id.String(), storageAPIVersion)
	if err := c.decode(ctx, r, &account); err != nil {
		return nil, err
	}
	service, err := parseHTTPS(account.Properties.Endpoints.Blob)
	if err != nil {
		return nil, unreadable(r.what, errors.New("it names no https endpoint for blobs"))
	}
	return service, nil
}

// A container is one container of a storage account.
type container struct {
	client *Client
	url    *url.URL
	// listing completes "cannot ..." for a list of its blobs.
	listing string
	// These go into each [request].
	subscription, sasToken string
	hints                  map[string]string
	typedHost              bool
}

type listedBlob struct {
	Name  string
	Size  int64  `xml:"Properties>Content-Length"`
	MD5   string `xml:"Properties>Content-MD5"`
	Lease string `xml:"Properties>LeaseStatus"`
}

type blobPage struct {
	XMLName    xml.Name     `xml:"EnumerationResults"`
	Blobs      []listedBlob `xml:"Blobs>Blob"`
	NextMarker string
}

// hasAny reports whether any blob's name may start with prefix.
func (b container) hasAny(ctx context.Context, prefix string) (bool, error) {
	page, err := b.page(ctx, url.Values{"prefix": {prefix}, "maxresults": {"1"}})
	if errors.Is(err, errNoContainer) {
		return false, nil // Azure makes it with the first blob
	}
	return len(page.Blobs) > 0 || page.NextMarker != "", err
}

// list returns the blobs whose names start with prefix.
func (b container) list(ctx context.Context, prefix string) (blobs []listedBlob, err error) {
	err = eachPage(b.listing, "", func(marker string) (string, error) {
		query := url.Values{"prefix": {prefix}}
		if marker != "" {
			query.Set("marker", marker)
		}
		page, err := b.page(ctx, query)
		blobs = append(blobs, page.Blobs...)
		return page.NextMarker, err
	})
	if err != nil {
		return nil, err
	}
	return blobs, nil
}

// listLogs returns the flow logs whose names start with prefix.
func (b container) listLogs(ctx context.Context, prefix, accountID string) (logs []nsg.LogBlob, err error) {
	blobs, err := b.list(ctx, prefix)
	for _, blob := range blobs {
		// An account with a hierarchical namespace lists its folders too.
		if !strings.HasSuffix(blob.Name, ".json") {
			continue
		}
		hour, err := hourOf(blob.Name)
		if err != nil {
			return nil, unreadable(b.listing, fmt.Errorf("the blob %q names no hour", blob.Name))
		}
		logs = append(logs, nsg.LogBlob{URL: b.blobURL(blob.Name), Size: blob.Size, Hour: hour, Storage: accountID})
	}
	return logs, err
}

func (b container) blobURL(name string) string {
	link := *b.url
	link.Path += "/" + name
	return link.String()
}

func (b container) page(ctx context.Context, query url.Values) (blobPage, error) {
	link := b.url.String() + "?restype=container&comp=list&" + query.Encode()
	rep, err := b.client.send(ctx, b.get(b.listing, link))
	if err != nil {
		return blobPage{}, err
	}
	var page blobPage
	if err := xml.Unmarshal(rep.body, &page); err != nil {
		return blobPage{}, unreadable(b.listing, err)
	}
	return page, nil
}

// get returns a GET for Storage.
func (b container) get(what, link string) request {
	return request{
		what:         what,
		permission:   readBlobs,
		subscription: b.subscription,
		sasToken:     b.sasToken,
		hints:        b.hints,
		typedHost:    b.typedHost,
		header:       http.Header{"X-Ms-Version": {blobAPIVersion}, "Accept": {"*/*"}},
		service:      b.client.storage,
		url:          link,
	}
}

// OpenLogBlob reads a blob of [Client.LogBlobs]. A large one comes in parts,
// each with the retries of any read. Reading fails if the blob changes meanwhile.
func (c *Client) OpenLogBlob(ctx context.Context, blob nsg.LogBlob) (io.ReadCloser, error) {
	box := container{client: c, subscription: subscriptionOf(blob.Storage)}
	// The blob of this hour changes every minute, so its parts might not fit together.
	inParts := blob.Size > partSize && time.Since(blob.Hour) > settleTime
	content, err := c.openBlob(ctx, box.get("read "+blob.URL, blob.URL), inParts)
	if err != nil {
		return nil, err
	}
	return io.NopCloser(content), nil
}

func (c *Client) openBlob(ctx context.Context, r request, inParts bool) (io.Reader, error) {
	if inParts {
		parts := &blobParts{ctx: ctx, client: c, request: r}
		return parts, parts.next()
	}
	rep, err := c.send(ctx, r)
	if err != nil {
		return nil, err
	}
	return bytes.NewReader(rep.body), nil
}

// blobParts reads a blob a part at a time.
type blobParts struct {
	ctx     context.Context
	client  *Client
	request request
	part    bytes.Reader
	// fetched counts the bytes up to the end of part, of the blob's size.
	fetched, size int64
}

// Read implements [io.Reader].
func (b *blobParts) Read(p []byte) (int, error) {
	if b.part.Len() == 0 && b.fetched < b.size {
		if err := b.next(); err != nil {
			return 0, err
		}
	}
	return b.part.Read(p)
}

func (b *blobParts) next() error {
	b.request.header.Set("Range", fmt.Sprintf("bytes=%d-%d", b.fetched, b.fetched+partSize-1))
	rep, err := b.client.send(b.ctx, b.request)
	if errors.Is(err, nsg.ErrChanged) {
		return failure("run again", "cannot %s: it changed while it was read", b.request.what)
	}
	if err != nil {
		return err
	}
	end := b.fetched + int64(len(rep.body))
	size, isPart := strings.CutPrefix(rep.header.Get("Content-Range"), fmt.Sprintf("bytes %d-%d/", b.fetched, end-1))
	if b.size, err = strconv.ParseInt(size, 10, 64); err != nil || !isPart || len(rep.body) == 0 {
		return unreadable(b.request.what, errors.New("it is not the part that was asked for"))
	}
	b.request.header.Set("If-Match", rep.header.Get("ETag"))
	b.fetched = end
	b.part.Reset(rep.body)
	return nil
}
