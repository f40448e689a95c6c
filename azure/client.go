// Package azure reads and writes network security groups through Azure
// Resource Manager (ARM), reads their flow logs, and reads exports of them.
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
	"sync/atomic"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/resourcemanager/network/armnetwork/v12"
)

const (
	networkAPIVersion     = "2025-05-01"
	defaultRequestTimeout = time.Minute
	// defaultQueryTimeout outlasts the three minutes that a workspace gives a query.
	defaultQueryTimeout = 4 * time.Minute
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
	env                   environment
	cloud                 endpoints
	tokens                tokenSources
	halts                 halts
	timeout, queryTimeout time.Duration
	userAgent             string
	waiting               func(string)
	// lastToken is the one that went out with the latest request.
	lastToken atomic.Pointer[string]

	wire                         *wire
	manager, storage, workspaces *service

	// Many NSGs share these, so each is read once.
	networks     memo[armnetwork.VirtualNetwork]
	interfaces   memo[interfaceList]
	flowLogs     memo[map[string][]flowLog]
	blobServices memo[*url.URL]
}

// NewClient picks the cloud and the identity. It sends a request only to learn
// the endpoints of a custom cloud; sign-in waits for the first ARM request.
func NewClient(ctx context.Context, opts Options) (*Client, error) {
	if opts.Getenv == nil {
		opts.Getenv = os.Getenv
	}
	var err error
	if opts.Transport == nil {
		if opts.Transport, err = defaultTransport(opts.Getenv("SSL_CERT_FILE")); err != nil {
			return nil, err
		}
	}
	var output sync.Mutex
	c := &Client{
		env:          opts.Getenv,
		tokens:       tokenSources{sources: map[scope]*tokenSource{}},
		halts:        halts{active: map[scope]halt{}, exhausted: map[*service]int{}},
		timeout:      cmp.Or(opts.RequestTimeout, defaultRequestTimeout),
		queryTimeout: cmp.Or(opts.RequestTimeout, defaultQueryTimeout),
		userAgent:    "nsgtidy/" + cmp.Or(opts.Version, "devel"),
		waiting:      serialized(&output, opts.Waiting),
		wire:         newWire(opts.Transport, serialized(&output, opts.Trace)),
	}
	if c.cloud, err = c.findCloud(ctx); err != nil {
		return nil, err
	}
	c.manager = c.cloud.managerService()
	c.storage = c.cloud.storageService()
	c.workspaces = c.cloud.analyticsService()

	if opts.Token != nil {
		c.tokens.identity = givenIdentity(opts.Token, c.cloud.audience)
	} else {
		options := policy.ClientOptions{Transport: c.wire, Cloud: c.cloud.configuration()}
		s := signIn{env: c.env, cloud: c.cloud, tenant: opts.Tenant, options: options}
		if c.tokens.identity, err = s.choose(); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// Principal returns who signed in, as the latest access token names them: a
// user's sign-in name or an application's client id. It is "" before the first
// request, and for a token that does not say.
func (c *Client) Principal() string {
	if token := c.lastToken.Load(); token != nil {
		return claimsOf(*token).principal()
	}
	return ""
}

// serialized returns a function that calls f under mu, or does nothing if f is
// nil.
func serialized(mu *sync.Mutex, f func(string)) func(string) {
	if f == nil {
		return func(string) {}
	}
	return func(s string) {
		mu.Lock()
		defer mu.Unlock()
		f(s)
	}
}
