package armsim

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
)

const maxPageSize = 1000

// Server is a simulated Azure Resource Manager. It is safe for concurrent use. It starts no goroutines, so it
// works with the fake clock of testing/synctest: each call first ends the operations that are due.
type Server struct {
	mu        sync.Mutex
	store     store
	log       []Request
	intercept func(Request) Fault
}

// New returns a server that holds no resources.
func New(opts Options) *Server {
	opts.PageSize = cmp.Or(max(0, opts.PageSize), maxPageSize)
	opts.MissingRuleStatus = cmp.Or(opts.MissingRuleStatus, http.StatusNoContent)
	return &Server{store: store{
		opts: opts, nsgs: map[string]*nsg{}, documents: map[string]*armDocument{},
		resourceGroups: map[string]bool{}, operations: map[string]*operation{},
	}}
}

// enter locks the server and ends the operations that are due. It returns the function that unlocks the server.
func (s *Server) enter() (leave func()) {
	s.mu.Lock()
	s.store.settle()
	return s.mu.Unlock
}

// Put creates or replaces the resource that the "id" in resourceJSON names, as another writer would. It takes
// effect at once, ignores management locks and skips validation.
//
// It accepts an NSG, a rule, an event of the Activity Log, or any other resource that the package comment lists.
// An NSG gets a new etag, and keeps the provisioningState in resourceJSON until the next write. The change
// itself is not recorded in the Activity Log.
func (s *Server) Put(resourceJSON []byte) error {
	defer s.enter()()
	resource, err := parseObject(resourceJSON)
	if err == nil {
		err = s.store.put(parseAddress(text(resource["id"])), resourceJSON)
	}
	if err != nil {
		return fmt.Errorf("armsim: cannot put %s: %w", resource["id"], err)
	}
	return nil
}

// Delete removes a resource at once, ignoring management locks. It returns an error if there is no such resource.
func (s *Server) Delete(id string) error {
	defer s.enter()()
	return s.store.delete(parseAddress(id))
}

// Get returns the body that a GET of the resource would return now, and whether the resource exists.
func (s *Server) Get(id string) ([]byte, bool) {
	defer s.enter()()
	body, _ := s.store.render(parseAddress(id))
	return body, body != nil
}

// Requests returns every request so far in order of arrival, those for metadata and tokens included.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.log)
}

// Intercept sets f to be called before each ARM request is served, and injects the [Fault] that f returns.
// Metadata and sign-in requests are not intercepted. No lock is held, so f may use the server, and may be called
// concurrently. A nil f removes the hook.
func (s *Server) Intercept(f func(Request) Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = f
}

// ServeHTTP answers one request. Every URL in the answer has the request's host.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	origin := "https://" + r.Host
	if r.TLS == nil {
		origin = "http://" + r.Host
	}
	rep, err := s.exchange(r, origin)
	if err != nil {
		panic(http.ErrAbortHandler) // makes net/http break the connection
	}
	maps.Copy(w.Header(), rep.header)
	w.WriteHeader(rep.status)
	_, _ = w.Write(rep.body) // the client may have gone
}

// RoundTrip answers one request in process, whichever host it names.
func (s *Server) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	rep, err := s.exchange(r, r.URL.Scheme+"://"+r.URL.Host)
	// As on a real network, the request has been served even if the client has canceled it meanwhile.
	if err := cmp.Or(r.Context().Err(), err); err != nil {
		return nil, err
	}
	return &http.Response{
		Status: fmt.Sprint(rep.status, " ", http.StatusText(rep.status)), StatusCode: rep.status, Header: rep.header,
		Body: io.NopCloser(bytes.NewReader(rep.body)), ContentLength: int64(len(rep.body)), Request: r,
	}, nil
}

// call holds the state of one request while it is served. Its methods that return a reply are the handlers.
type call struct {
	Request
	address
	*store
	origin string // scheme and host, for the URLs in the answer
	fault  Fault
	begun  *operation // nil unless the call is a write that was accepted
}

// exchange logs and answers r. An error means that the connection should be broken, with no reply.
func (s *Server) exchange(r *http.Request, origin string) (rep *reply, err error) {
	// Azure treats a semicolon as plain text, but Go rejects it. Any other malformed parameter is dropped.
	query, _ := url.ParseQuery(strings.ReplaceAll(r.URL.RawQuery, ";", "%3B"))
	c := &call{
		Request: Request{Method: r.Method, Path: r.URL.Path, Query: query, Header: r.Header.Clone()},
		address: parseAddress(r.URL.Path), store: &s.store, origin: origin,
	}
	if r.Body != nil {
		defer r.Body.Close()
		if c.Body, err = io.ReadAll(r.Body); err != nil {
			return nil, err
		}
	}

	s.mu.Lock()
	entry := len(s.log)
	intercept := s.intercept
	s.log = append(s.log, c.Request)
	s.mu.Unlock()

	rep = signIn(c)
	if rep == nil && intercept != nil {
		c.fault = intercept(c.Request)
	}

	defer s.enter()()
	if rep == nil {
		rep = c.serve()
		c.logWrite(rep)
	}
	s.log[entry].Status = rep.status
	if c.fault.LoseReply {
		return nil, fmt.Errorf("connection lost before the reply: %w", io.ErrUnexpectedEOF)
	}
	return rep.with("x-ms-request-id", c.newGUID()), nil
}

var routes = []struct {
	method string
	path   *regexp.Regexp
	answer func(*call) *reply
}{
	{http.MethodGet, nsgPath, (*call).read},
	{http.MethodPut, nsgPath, (*call).putNSG},
	{http.MethodDelete, nsgPath, (*call).deleteNSG},
	{http.MethodGet, rulePath, (*call).read},
	{http.MethodPut, rulePath, (*call).putRule},
	{http.MethodDelete, rulePath, (*call).deleteRule},
	{http.MethodGet, pathPattern(inSubscription + "/providers/microsoft.network/locations/*/operation(s|results)/*"),
		(*call).poll},
	{http.MethodGet, documentPath, (*call).read},
	{http.MethodGet, pathPattern(inSubscription+nsgsSuffix, inResourceGroup+nsgsSuffix), (*call).listNSGs},
	{http.MethodGet, pathPattern(inResourceGroup + nsgsSuffix + "/*/securityrules"), (*call).listRules},
	{http.MethodGet, pathPattern(inResourceGroup + "/resources"), (*call).listResources},
	{http.MethodGet, pathPattern("**" + locksSuffix), (*call).listLocks},
	{http.MethodGet, pathPattern(inSubscription + "/**/(networkwatchers|flowlogs|networkinterfaces)"),
		(*call).listDocuments},
	{http.MethodGet, pathPattern(inSubscription + "/providers"), listProviders},
	{http.MethodGet, pathPattern(inSubscription + "/providers/microsoft.insights/eventtypes/management/values"),
		(*call).listEvents},
	{http.MethodPost, pathPattern("/providers/microsoft.resourcegraph/resources"), (*call).queryGraph},
}

// serve answers an ARM request.
func (c *call) serve() *reply {
	scheme, token, _ := strings.Cut(c.Header.Get("Authorization"), " ")
	switch {
	case c.fault.Status != 0:
		return failure(c.fault.Status, c.fault.Code, "%s", cmp.Or(c.fault.Message, http.StatusText(c.fault.Status))).
			retryAfter(c.fault.RetryAfter)
	case !strings.EqualFold(scheme, "Bearer") || strings.TrimSpace(token) == "":
		return gatewayFailure(http.StatusUnauthorized, "AuthenticationFailed", "The request has no bearer token.")
	case c.Method == http.MethodPost && c.is(workspacePath):
		return c.queryWorkspace()
	case c.Query.Get("api-version") == "":
		return gatewayFailure(http.StatusBadRequest, "MissingApiVersionParameter",
			"The api-version query parameter is required.")
	}
	if refusal := c.checkLocks(); refusal != nil {
		return refusal
	}
	for _, route := range routes {
		if route.method == c.Method && c.is(route.path) {
			return route.answer(c)
		}
	}
	// Do not answer 404, which a client would read as "the resource does not exist".
	return gatewayFailure(http.StatusBadRequest, "NotSimulated",
		"The simulator does not serve %s %s.", c.Method, c.Path)
}
