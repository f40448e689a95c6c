// Package azure reads and writes network security groups (NSGs) through Azure
// Resource Manager (ARM), reads their flow logs, and reads exports of NSGs.
//
// Start at [NewClient], or at [ReadExport] to work offline. Failures are
// [nsg.Error] values of the kinds that package nsg defines.
//
// A read is retried a few times while Azure is busy. A write is not: after a
// failure nobody knows what the NSG holds, so the caller must read it and
// plan again before it repeats the write. Only a request that Azure turns away
// for an expired token is always sent again, once, with a new token.
//
// A failure that every other request would meet too, such as a wrong secret,
// comes with [nsg.ErrHalted]. For the next minute those requests fail at once,
// with the same error.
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
	// Transport carries every request, those for sign-in too. Nil means the
	// default, which honours the proxy variables and SSL_CERT_FILE.
	Transport http.RoundTripper
	// Token, if set, replaces sign-in. It is called for every ARM request. Its
	// tokens go nowhere else, so such a client reads no flow logs.
	Token func(context.Context) (string, error)
	// Tenant is the tenant to sign in to if the environment names none.
	Tenant string
	// RequestTimeout limits each try of a request. Zero means one minute, and
	// four for a query of Log Analytics or of the Activity Log.
	RequestTimeout time.Duration
	// Trace receives one line for each request, with its status, duration and
	// Azure request id. A line holds no header, body or query string.
	Trace func(line string)
	// Waiting is told why, and for how long, whenever the client waits to
	// repeat a read or for a quota. Trace and Waiting are called one at a time.
	Waiting func(reason string)
	// Version is the program's version, for the User-Agent header.
	Version string
}

// Client talks to Azure in one cloud, by one way of signing in. It is safe for
// concurrent use.
type Client struct {
	*connection
	env variables

	// Many NSGs share these resources, so each is read once.
	networks     memo[armnetwork.VirtualNetwork]
	interfaces   memo[interfaceList]
	flowLogs     memo[flowLogsByTarget]
	blobServices memo[*url.URL]
}

// NewClient picks the cloud and the identity. It sends a request only to learn
// the endpoints of a custom cloud; sign-in waits for the first ARM request.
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
		// A workspace gives a query three minutes.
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

// Principal returns who signed in, as the latest access token names them: a
// user's sign-in name or an application's client id. It is "" before the first
// request, and for a token that does not say.
func (c *Client) Principal() string {
	token, _ := c.lastToken.Load().(string)
	return claimsOf(token).principal()
}

// serialized returns a function that calls report, unless that is nil, while it holds mu.
func serialized[T any](mu *sync.Mutex, report func(T)) func(T) {
	return func(news T) {
		mu.Lock()
		defer mu.Unlock()
		if report != nil {
			report(news)
		}
	}
}
