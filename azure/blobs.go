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
	"strconv"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Only two plain Storage calls are needed, List Blobs and Get Blob. The SDK's azblob is not used, since it would
// link Apache Arrow and eight more modules.

const (
	accountType = "Microsoft.Storage/storageAccounts"
	// partSize is how much of a large blob is in memory at a time.
	partSize = 4 << 20
)

// blobService asks ARM for a storage account's blob endpoint.
func (c *Client) blobService(ctx context.Context, accountID string) (*url.URL, error) {
	return c.blobServices.get(ctx, accountID, func() (*url.URL, error) {
		what := "read storage account " + lastName(accountID)
		id, isAccount := parseResourceID(accountID, accountType)
		if !isAccount {
			return nil, unreadable(what, fmt.Errorf("%q is not the id of a storage account", accountID))
		}
		var account struct {
			Properties struct {
				Endpoints jsonObject `json:"primaryEndpoints"`
			} `json:"properties"`
		}
		_, err := c.decode(ctx, c.managerRequest(what, accountType+"/read", id.String(), "2023-05-01"), &account)
		service, isHTTPS := parseHTTPS(account.Properties.Endpoints.text("blob"))
		if err == nil && !isHTTPS {
			return nil, unreadable(what, errors.New("it names no https endpoint for blobs"))
		}
		return service, err
	})
}

// storageRequest returns a GET of a container or a blob.
func (c *connection) storageRequest(what, link, subscription string) apiRequest {
	return apiRequest{
		what: what, permission: accountType + "/blobServices/containers/blobs/read",
		service: c.cloud.storage, url: link, subscription: subscription,
		header: http.Header{"X-Ms-Version": {"2021-12-02"}, "Accept": {"*/*"}},
	}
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

// listBlobs returns the blobs of a container whose names start with prefix.
func (c *connection) listBlobs(ctx context.Context, container apiRequest, prefix string) ([]listedBlob, error) {
	var blobs []listedBlob
	err := eachPage(container.what, "", func(marker string) (string, error) {
		query := url.Values{"prefix": {prefix}}
		if marker != "" {
			query.Set("marker", marker)
		}
		page, err := c.readBlobPage(ctx, container, query)
		blobs = append(blobs, page.Blobs...)
		return page.NextMarker, err
	})
	if err != nil {
		return nil, err
	}
	return blobs, nil
}

func (c *connection) readBlobPage(ctx context.Context, container apiRequest, query url.Values) (blobPage, error) {
	var page blobPage
	container.url += "?restype=container&comp=list&" + query.Encode()
	rep, err := c.send(ctx, container)
	if err == nil {
		err = unreadable(container.what, xml.Unmarshal(rep.body, &page))
	}
	return page, err
}

// openBlob reads a blob. With inParts, it fetches and retries each part separately, and fails if the blob changes.
func (c *connection) openBlob(ctx context.Context, blob apiRequest, inParts bool) (io.Reader, error) {
	if inParts {
		parts := &blobParts{connection: c, request: blob, ctx: ctx}
		return parts, parts.fetch()
	}
	rep, err := c.send(ctx, blob)
	if err != nil {
		return nil, err
	}
	return bytes.NewReader(rep.body), nil
}

// blobParts reads a blob a part at a time.
type blobParts struct {
	*connection
	request apiRequest
	ctx     context.Context
	part    bytes.Reader
	// fetched counts the bytes of all parts so far, and size the bytes of the whole blob.
	fetched, size int64
}

// Read implements [io.Reader].
func (b *blobParts) Read(p []byte) (int, error) {
	if b.part.Len() == 0 && b.fetched < b.size {
		if err := b.fetch(); err != nil {
			return 0, err
		}
	}
	return b.part.Read(p)
}

func (b *blobParts) fetch() error {
	b.request.header.Set("Range", fmt.Sprintf("bytes=%d-%d", b.fetched, b.fetched+partSize-1))
	rep, err := b.send(b.ctx, b.request)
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
