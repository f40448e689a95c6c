package azure

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"time"
)

// wire is the HTTP client that sends and traces every request, including those for sign-in.
type wire struct {
	client http.Client
	trace  func(string)
}

// newWire returns a wire that uses transport. If transport is nil, it uses Go's default transport and also
// trusts the certificates in caFile, since Go ignores SSL_CERT_FILE on macOS and Windows.
func newWire(transport http.RoundTripper, caFile string, trace func(string)) (*wire, error) {
	w := &wire{trace: trace, client: http.Client{
		Transport: transport,
		// Following a redirect would send a write again, or carry a secret elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	standard, isStandard := http.DefaultTransport.(*http.Transport)
	if transport != nil || !isStandard {
		return w, nil
	}
	standard = standard.Clone()
	// Storage uses HTTP/1.1. With Go's default of two idle connections, most blobs would need a TLS handshake.
	standard.MaxIdleConnsPerHost = standard.MaxIdleConns
	w.client.Transport = standard
	if caFile == "" {
		return w, nil
	}
	roots, _ := x509.SystemCertPool() // nil on a system that has none
	roots = cmp.Or(roots, x509.NewCertPool())
	certificates, err := os.ReadFile(caFile)
	if err != nil || !roots.AppendCertsFromPEM(certificates) {
		return nil, failure("point it at the file of your certificate authority, or unset it",
			"cannot read a PEM certificate from SSL_CERT_FILE, %s", caFile)
	}
	standard.TLSClientConfig = &tls.Config{RootCAs: roots}
	return w, nil
}

// Do implements azcore's policy.Transporter.
func (w *wire) Do(req *http.Request) (*http.Response, error) {
	start := time.Now()
	resp, err := w.client.Do(req)
	took := time.Since(start).Round(time.Millisecond)

	// A polling URL has a signature in its query string, so traces and errors leave the query string out.
	what := req.Method + " " + req.URL.Scheme + "://" + req.URL.Host + req.URL.EscapedPath()
	if withURL, failed := errors.AsType[*url.Error](err); failed {
		w.trace(fmt.Sprintf("%s: no reply after %s: %s", what, took, oneLine(withURL.Err.Error())))
		return nil, withURL.Err
	}
	line := fmt.Sprintf("%s: %d in %s", what, resp.StatusCode, took)
	if id := cmp.Or(resp.Header.Get("x-ms-request-id"), resp.Header.Get("x-ms-correlation-request-id")); id != "" {
		line += ", request id " + oneLine(id)
	}
	w.trace(line)
	return resp, nil
}
