package azure

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var states = nsg.StateContainer{Account: "acme", Name: "tfstate"}

func (r *logRig) readState(t *testing.T, in nsg.StateContainer) (string, error) {
	blobs, err := r.StateBlobs(t.Context(), in, "prod")
	if err != nil {
		return "", err
	}
	content, err := r.OpenStateBlob(t.Context(), in, blobs[0])
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(content)
	return string(text), err
}

func TestAStateComesFromItsAccountsHost(t *testing.T) {
	large := strings.Repeat("x", 2*partSize+1)
	lookedUp := nsg.StateContainer{Account: "flows", Name: "tfstate", Subscription: "logs", ResourceGroup: "rg"}
	for host, in := range map[string]nsg.StateContainer{"acme": states, "flows": lookedUp} {
		simulateLogs(t, host, func(t *testing.T, r *logRig) {
			r.front = blobStore{"/tfstate/prod ?#.tfstate": []byte(large)}.serve
			got, err := r.readState(t, in)
			must(t, err)
			equal(t, "same bytes", got == large, true)
			equal(t, "parts", len(r.sent("https://"+host+".blob.core.windows.net/tfstate/prod%20")), 3)
		})
	}
}

func TestNoBackendSettingChoosesTheHost(t *testing.T) {
	for _, c := range []struct {
		in   nsg.StateContainer
		want string
	}{
		{in: nsg.StateContainer{Account: "elsewhere.invalid/", Name: "tfstate"}, want: "not the name of a storage"},
		{in: nsg.StateContainer{Account: "elsewhere.invalid#", Name: "tfstate"}, want: "not the name of a storage"},
		{in: nsg.StateContainer{Account: "acme@127.0.0.1:1", Name: "tfstate"}, want: "not the name of a storage"},
		{in: nsg.StateContainer{Account: "acme", Name: "../other"}, want: "not the name of a blob container"},
		{in: nsg.StateContainer{Account: "acme", Name: "tfstate", MetadataHost: "elsewhere.invalid"}, want: "another"},
		{in: nsg.StateContainer{Account: "acme", Name: "tfstate", Cloud: "china"}, want: "ARM_ENVIRONMENT"},
		{in: nsg.StateContainer{Account: "moved", Name: "tfstate", Subscription: "s", ResourceGroup: "rg"}, want: "only for"},
	} {
		for _, c.in.SASToken = range []string{"", "sig=hush"} {
			simulateLogs(t, c.want, func(t *testing.T, r *logRig) {
				r.putResource("/subscriptions/s/resourceGroups/rg/providers/Microsoft.Storage/storageAccounts/moved",
					`"properties":{"primaryEndpoints":{"blob":"https://elsewhere.invalid/"}}`)
				_, err := r.readState(t, c.in)
				wantError(t, err, nil, c.want)
				equal(t, "requests for blobs", len(r.sent("comp=list")), 0)
			})
		}
	}
}

func TestASASTokenReplacesSignInAndIsNeverQuoted(t *testing.T) {
	in := states
	in.SASToken = "?sv=2021&sig=hush%2B"
	in.Cloud = "public"
	simulateLogs(t, "", func(t *testing.T, r *logRig) {
		r.front = blobStore{"/tfstate/prod": []byte("state")}.serve
		_, err := r.readState(t, in)
		must(t, err)
		for _, request := range r.requests {
			equal(t, "signature", request.URL.Query().Get("sig"), "hush+")
			equal(t, "access token", request.Header.Get("Authorization"), "")
		}

		r.front = func(w http.ResponseWriter, q *http.Request) bool {
			w.Header().Set("x-ms-error-code", "AuthenticationFailed")
			detail := "<AuthenticationErrorDetail>" + q.URL.Query().Get("sig") + "</AuthenticationErrorDetail>"
			return storageError(w, http.StatusForbidden, "AuthenticationFailed", detail)
		}
		_, err = r.readState(t, in)
		wantError(t, err, nil, "use a SAS token that has not expired")
		equal(t, "quoted", strings.Contains(err.Error(), "hush"), false)
	})
}

func TestEachRefusalOfAStateHasItsHint(t *testing.T) {
	for _, c := range []struct {
		status int
		code   string
		kind   error
		want   string
	}{
		{status: 403, code: "AuthorizationPermissionMismatch", want: "Storage Blob Data Reader"},
		{status: 403, code: "AuthorizationFailure", want: "the firewall of storage account acme"},
		{status: 409, code: "BlobArchived", want: "set-tier"},
		{status: 404, code: "ContainerNotFound", want: "check container_name"},
		{status: 401, code: "InvalidAuthenticationInfo", want: "ARM_TENANT_ID"},
	} {
		simulateLogs(t, c.code, func(t *testing.T, r *logRig) {
			r.front = func(w http.ResponseWriter, q *http.Request) bool {
				if strings.HasPrefix(q.Host, "acme.") {
					return storageError(w, c.status, c.code, "")
				}
				return blobStore{"/tfstate/prod": []byte("state")}.serve(w, q)
			}
			_, err := r.readState(t, states)
			wantError(t, err, c.kind, c.want)
			_, err = r.readState(t, nsg.StateContainer{Account: "other", Name: "tfstate"})
			must(t, err) // one account's refusal does not stop the reads of another
		})
	}
}
