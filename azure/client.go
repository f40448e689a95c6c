// Package azure reads and writes network security groups (NSGs) through Azure Resource Manager (ARM), reads
// their flow logs, and reads exports of NSGs.
//
// Start at [NewClient], or at [ReadExport] to work offline. Failures are [nsg.Error] values of the kinds that
// package nsg defines.
//
// A read is retried a few times while Azure is busy. A write is not: after a failure the NSG's state is unknown,
// so the caller must read the NSG and plan again before repeating the write. The exception is a request that
// Azure rejects for an expired token, which is always sent once more, with a new token.
//
// A failure that would affect every other request too, such as a wrong secret, wraps [nsg.ErrHalted]. For the
// next minute, or longer if Azure asks for that, those requests fail at once with the same error.
package azure

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"os"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v12"
)

// Options configure a [Client]. The zero value signs in as Terraform's azurerm
// provider would, from the process's environment.
type Options struct {
	// Getenv reads the ARM_* and AZURE_* variables. Nil means [os.Getenv].
	Getenv func(string) string
	// Transport sends every request, including those for sign-in. Nil means the default transport, which honours the
	// proxy variables and SSL_CERT_FILE.
	Transport http.RoundTripper
	// Token, if set, replaces sign-in. It is called for every ARM request. Its tokens are sent only to ARM, so a
	// client with Token set cannot read flow logs.
	Token func(context.Context) (string, error)
	// Tenant is the tenant to sign in to if the environment names none.
	Tenant string
	// RequestTimeout limits each try of a request. Zero means one minute, or four minutes for a query of Log
	// Analytics or of the Activity Log.
	RequestTimeout time.Duration
	// Trace receives one line for each request, with its status, duration and
	// Azure request id. A line holds no header, body or query string.
	Trace func(line string)
	// Waiting is called whenever the client waits to retry a read or for a quota to reset. The reason says why and
	// for how long. Calls to Trace and Waiting never overlap.
	Waiting func(reason string)
	// Version is the program's version, for the User-Agent header.
	Version string
}

// Client talks to one Azure cloud, using one sign-in method. It is safe for concurrent use.
type Client struct {
	*connection
	env variables

	// These resources are cached, since many NSGs share them.
	networks     memo[armnetwork.VirtualNetwork]
	interfaces   memo[interfaceList]
	flowLogs     memo[flowLogsByTarget]
	blobServices memo[*url.URL]
}

// NewClient picks the cloud and the sign-in method. It sends no request, except to fetch the endpoints of a
// custom cloud. Sign-in is deferred until the first ARM request.
func NewClient(ctx context.Context, opts Options) (*Client, error) {
	env := variables(opts.Getenv)
	if env == nil {
		env = os.Getenv
	}
	var output sync.Mutex
	wire, err := newWire(opts.Transport, env("SSL_CERT_FILE"), serialized(&output, opts.Trace))
	if err != nil {
		return nil, err
	}
	c := &connection{
		wire:    wire,
		timeout: cmp.Or(opts.RequestTimeout, time.Minute),
		// Log Analytics lets a query run for three minutes.
		queryTimeout: cmp.Or(opts.RequestTimeout, 4*time.Minute),
		userAgent:    "nsgtidy/" + cmp.Or(opts.Version, "devel"),
		waiting:      serialized(&output, opts.Waiting),
		halts:        halts{active: map[requestScope]halt{}, exhausted: map[*service]int{}},
	}
	if c.cloud, err = findCloud(ctx, c, env); err != nil {
		return nil, err
	}
	if opts.Token != nil {
		c.identity = givenIdentity(opts.Token, c.cloud.manager)
	} else if c.identity, err = findIdentity(c, env, opts.Tenant); err != nil {
		return nil, err
	}
	return &Client{connection: c, env: env}, nil
}

// Principal returns who is signed in, according to the latest access token: a user's sign-in name or an
// application's client id. It returns "" before the first request, or if the token names nobody.
func (c *Client) Principal() string {
	token, _ := c.lastToken.Load().(string)
	return claimsOf(token).principal()
}

// serialized returns a function that calls report with mu locked. If report is nil, the function does nothing.
func serialized[T any](mu *sync.Mutex, report func(T)) func(T) {
	return func(news T) {
		mu.Lock()
		defer mu.Unlock()
		if report != nil {
			report(news)
		}
	}
}
