package azure

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var (
	networkLog = nsg.FlowLog{ID: testWatcher + "/flowLogs/all", Target: testNetwork, Storage: testAccount, Workspace: "w"}
	groupLog   = nsg.FlowLog{ID: testWatcher + "/flowLogs/old", Target: web.String(), Storage: testAccount, Workspace: "w"}
	// newYearsEve is before the time at which a fake clock starts.
	newYearsEve = nsg.Period{From: time.Date(1999, 12, 30, 22, 0, 0, 0, time.UTC), To: time.Date(1999, 12, 31, 2, 0, 0, 0, time.UTC)}
)

const (
	shortFolder = "/insights-logs-flowlogflowevent/flowLogResourceID=/SUB_RG/WATCHER_ALL"
	anHour      = "/y=1999/m=12/d=31/h=00/m=00/macAddress=01/PT1H.json"
)

// blobStore plays a storage account, with one blob on each page of a list. The
// tests of package e2e have Azurite.
type blobStore map[string][]byte

func (s blobStore) serve(w http.ResponseWriter, r *http.Request) bool {
	query := r.URL.Query()
	switch {
	case !strings.Contains(r.Host, ".blob."):
		return false
	case query.Get("comp") != "list":
		w.Header().Set("ETag", fmt.Sprintf(`"%d"`, len(s[r.URL.Path])))
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(s[r.URL.Path]))
		return true
	}
	for _, path := range slices.Sorted(maps.Keys(s)) {
		name, ok := strings.CutPrefix(path, r.URL.Path+"/")
		if ok && strings.HasPrefix(name, query.Get("prefix")) && name > query.Get("marker") {
			fmt.Fprintf(w, "\ufeff"+`<?xml version="1.0" encoding="utf-8"?><EnumerationResults><Blobs><Blob><Name>%s</Name><Properties>`+
				`<Content-Length>%d</Content-Length></Properties></Blob></Blobs><NextMarker>%[1]s</NextMarker></EnumerationResults>`, name, len(s[path]))
			return true
		}
	}
	fmt.Fprint(w, `<EnumerationResults><Blobs/><NextMarker/></EnumerationResults>`)
	return true
}

func (r *logRig) readBlobs(ctx context.Context, log nsg.FlowLog) (contents []string, err error) {
	blobs, err := r.LogBlobs(ctx, log, newYearsEve)
	for i := 0; i < len(blobs) && err == nil; i++ {
		var body io.ReadCloser
		if body, err = r.OpenLogBlob(ctx, blobs[i]); err == nil {
			var content []byte
			content, err = io.ReadAll(body)
			contents = append(contents, string(content))
		}
	}
	return contents, err
}

func TestOnlyTheHoursAskedForAreRead(t *testing.T) {
	for folder, log := range map[string]nsg.FlowLog{
		shortFolder: networkLog,
		"/insights-logs-flowlogflowevent/flowLogResourceID=" + strings.ToUpper(networkLog.ID):      networkLog,
		"/insights-logs-networksecuritygroupflowevent/resourceId=" + strings.ToUpper(web.String()): groupLog,
	} {
		simulateLogs(t, folder, func(t *testing.T, r *logRig) {
			store := blobStore{folder + "2" + anHour: []byte("another log"), folder + "/y=1999/m=12/d=31/h=00/m=00": nil}
			for _, hour := range []string{"d=29/h=23", "d=30/h=21", "d=30/h=22", "d=31/h=01", "d=31/h=02"} {
				store[folder+"/y=1999/m=12/"+hour+"/m=00/macAddress=01/PT1H.json"] = []byte(hour)
			}
			r.front = store.serve
			got, err := r.readBlobs(t.Context(), log)
			must(t, err)
			equal(t, "blobs", got, []string{"d=30/h=22", "d=31/h=01"})
			equal(t, "lists of another day", len(r.sent("d%3D29")), 0)
		})
	}
}

func TestABlobOfNoHourIsNotSkipped(t *testing.T) {
	simulateLogs(t, "", func(t *testing.T, r *logRig) {
		r.front = blobStore{shortFolder + "/y=1999/m=12/d=31/PT1H.json": nil}.serve
		_, err := r.readBlobs(t.Context(), networkLog)
		wantError(t, err, nil, "names no hour")
	})
}

func storageError(w http.ResponseWriter, status int, code, more string) bool {
	w.WriteHeader(status)
	fmt.Fprintf(w, "\ufeff<?xml version=\"1.0\" encoding=\"utf-8\"?><Error><Code>%s</Code><Message>No.\nRequestId:1\nTime:2</Message>%s</Error>", code, more)
	return true
}

func TestStorageRefusals(t *testing.T) {
	const expired = "<AuthenticationErrorDetail>Lifetime validation failed. The token is expired.</AuthenticationErrorDetail>"
	for _, c := range []struct {
		request    string
		status     int
		code, more string
		kind       error
		want       string // "" if the read outlasts one such refusal
	}{
		{request: "comp=list", status: 403, code: "AuthorizationPermissionMismatch", want: "flows: Azure answered 403 AuthorizationPermissionMismatch: No.\ngive app the role Storage Blob Data Reader"},
		{request: "comp=list", status: 403, code: "AuthorizationFailure", want: "firewall"},
		{request: "d%3D31", status: 403, code: "AuthorizationFailure", want: "firewall"},
		{request: "/PT1H", status: 409, code: "BlobArchived", want: "archived"},
		{request: "/PT1H", status: 404, code: "BlobNotFound", kind: nsg.ErrNotFound, want: "retention"},
		{request: "d%3D31", status: 200, code: "Proxy", want: "not understood"},
		{request: "marker=", status: 503, code: "ServerBusy", want: ""},
		{request: "/PT1H", status: 500, code: "OperationTimedOut", want: ""},
		{request: "/PT1H", status: 401, code: "InvalidAuthenticationInfo", more: expired, want: ""},
		{request: "/PT1H", status: 403, code: "AuthenticationFailed", more: expired, want: ""},
		{request: "RESOURCEGROUPS", status: 404, code: "ContainerNotFound", want: ""},
	} {
		simulateLogs(t, c.code, func(t *testing.T, r *logRig) {
			refused := false
			r.front = func(w http.ResponseWriter, q *http.Request) bool {
				if !refused && strings.Contains(q.URL.String(), c.request) {
					refused = true
					return storageError(w, c.status, c.code, c.more)
				}
				return blobStore{shortFolder + anHour: []byte("log")}.serve(w, q)
			}
			got, err := r.readBlobs(t.Context(), networkLog)
			if equal(t, "refused", refused, true); c.want != "" {
				wantError(t, err, c.kind, c.want)
				return
			}
			must(t, err)
			equal(t, "blobs", got, []string{"log"})
		})
	}
}

func TestALargeBlobComesInParts(t *testing.T) {
	content := bytes.Repeat([]byte("0123456789"), partSize/4)
	for name, c := range map[string]struct {
		second   func(http.ResponseWriter, blobStore) bool
		requests int
		failure  string
	}{
		"retried": {second: func(w http.ResponseWriter, _ blobStore) bool { return storageError(w, 503, "ServerBusy", "") }, requests: 4},
		"changed": {second: func(_ http.ResponseWriter, s blobStore) bool { s[shortFolder+anHour] = content[1:]; return false }, requests: 2, failure: "changed while"},
		"no part": {second: func(w http.ResponseWriter, _ blobStore) bool { fmt.Fprint(w, "all"); return true }, requests: 2, failure: "not the part"},
	} {
		simulateLogs(t, name, func(t *testing.T, r *logRig) {
			store := blobStore{shortFolder + anHour: content}
			r.front = func(w http.ResponseWriter, q *http.Request) bool {
				return len(r.sent("/PT1H")) == 2 && c.second(w, store) || store.serve(w, q)
			}
			got, err := r.readBlobs(t.Context(), networkLog)
			equal(t, "requests", len(r.sent("/PT1H")), c.requests)
			if c.failure != "" {
				wantError(t, err, nil, c.failure)
				return
			}
			must(t, err)
			equal(t, "same bytes", got[0] == string(content), true)
		})
	}
	simulateLogs(t, "but not that of this hour", func(t *testing.T, r *logRig) {
		path := shortFolder + time.Now().UTC().Format(hourLayout) + "m=00/macAddress=01/PT1H.json"
		r.front = blobStore{path: content}.serve
		body, err := r.OpenLogBlob(t.Context(), nsg.LogBlob{URL: "https://flows.blob.core.windows.net" + path, Hour: time.Now().Truncate(time.Hour), Size: int64(len(content))})
		must(t, err)
		n, err := io.Copy(io.Discard, body)
		must(t, err)
		equal(t, "bytes and requests", []int{int(n), len(r.sent("/PT1H"))}, []int{len(content), 1})
	})
}

func TestEachTokenGoesOnlyToItsService(t *testing.T) {
	for _, c := range []struct{ cloud, blobs, foreign, analytics string }{
		{cloud: "public", blobs: "flows.blob.core.windows.net", foreign: "flows.blob.core.usgovcloudapi.net", analytics: "api.loganalytics.io"},
		{cloud: "public", blobs: "flows.z01.blob.storage.azure.net", foreign: "management.azure.com", analytics: "api.loganalytics.io"},
		{cloud: "usgovernment", blobs: "flows.blob.core.usgovcloudapi.net", foreign: "flows.blob.core.windows.net", analytics: "api.loganalytics.us"},
		{cloud: "china", blobs: "flows.blob.core.chinacloudapi.cn", foreign: "flows.blob.core.chinacloudapi.cn.invalid", analytics: "api.loganalytics.azure.cn"},
		{blobs: "flows.blob.storage.invalid", foreign: "flowsblob.storage.invalid", analytics: "arm.invalid"},
	} {
		env := vars{"ARM_ENVIRONMENT": c.cloud}
		if c.cloud == "" {
			env = custom
		}
		r := newLogRig(t, env)
		r.front = blobStore{shortFolder + anHour: nil}.serve
		r.sim.OnQuery(func(query string) (int, string) { return 200, armsim.Answer(query) })
		for account, host := range map[string]string{testAccount: c.blobs, testAccount + "2": c.foreign} {
			r.putResource(account, `"properties":{"primaryEndpoints":{"blob":"https://`+host+`/"}}`)
		}
		_, blobErr := r.readBlobs(t.Context(), networkLog)
		_, sumErr := r.FlowSums(t.Context(), networkLog, newYearsEve)
		must(t, cmp.Or(blobErr, sumErr))
		_, err := r.readBlobs(t.Context(), nsg.FlowLog{ID: networkLog.ID, Storage: testAccount + "2"})
		wantError(t, err, nil, c.foreign, "the access token is only for")

		got := map[string]bool{}
		for _, q := range r.requests {
			if q.Header.Get("Authorization") != "" {
				got[q.Host+" "+audienceOf(t, q)] = true
			}
		}
		equal(t, "hosts and audiences", got, map[string]bool{
			hostOf(r.cloud.manager.endpoint) + " " + r.cloud.manager.audience: true,
			c.blobs + " " + "https://storage.azure.com":                       true,
			c.analytics + " https://" + c.analytics:                           true,
		})
	}
	simulate(t, "a given token is only for ARM", armsim.Options{}, func(t *testing.T, r *rig) {
		_, err := r.OpenLogBlob(t.Context(), nsg.LogBlob{URL: "https://flows.blob.core.windows.net/c/b"})
		wantError(t, err, nil, "only for Resource Manager")
		r.web()
	})
}
