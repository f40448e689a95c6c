package armsim

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
)

const (
	maxPageSize  = 1000
	providerList = `{"value":[{"namespace":"Microsoft.Network","registrationState":"Registered"}]}`
)

// Server is a simulated Azure Resource Manager. It is safe for concurrent use.
// It starts no goroutines: operations end when a later call finds that their
// time has come, so it runs on the fake clock of testing/synctest.
type Server struct {
	opts Options

	mu        sync.Mutex
	log       []Request
	intercept func(Request) Fault
	serial    uint64 // the source of every GUID, so that runs repeat exactly

	// These are keyed by [address.key].
	groups         map[string]*group
	documents      map[string]*document
	resourceGroups map[string]bool
	sorted         []*group // groups in key order, or nil when out of date

	operations map[string]*operation
	running    []*operation // in the order in which they end
	quota      graphQuota

	// The Activity Log shows the events of these writes, and those that were put.
	writes []loggedWrite
	events []event
}

// New returns a server that holds no resources.
func New(opts Options) *Server {
	if opts.PageSize <= 0 {
		opts.PageSize = maxPageSize
	}
	opts.MissingRuleStatus = cmp.Or(opts.MissingRuleStatus, http.StatusNoContent)
	return &Server{
		opts:           opts,
		groups:         map[string]*group{},
		documents:      map[string]*document{},
		resourceGroups: map[string]bool{},
		operations:     map[string]*operation{},
	}
}

// ServeHTTP answers one request. Every URL in the answer has the request's host.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	origin := "https://" + r.Host
	if r.TLS == nil {
		origin = "http://" + r.Host
	}
	rep, err := s.exchange(r, origin)
	if err != nil {
		panic(http.ErrAbortHandler) // how a handler breaks its connection
	}
	for name, values := range rep.header {
		w.Header()[name] = values
	}
	w.WriteHeader(rep.status)
	_, _ = w.Write(rep.body) // the client may have gone
}

// RoundTrip answers one request in process, whichever host it names.
func (s *Server) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Body != nil {
		defer r.Body.Close()
	}
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	rep, err := s.exchange(r, r.URL.Scheme+"://"+r.URL.Host)
	// As on a network, a client that gives up on a request does not recall it.
	if err := cmp.Or(r.Context().Err(), err); err != nil {
		return nil, err
	}
	return &http.Response{
		Status:        strconv.Itoa(rep.status) + " " + http.StatusText(rep.status),
		StatusCode:    rep.status,
		Proto:         "HTTP/1.1",
		ProtoMajor:    1,
		ProtoMinor:    1,
		Header:        rep.header,
		Body:          io.NopCloser(bytes.NewReader(rep.body)),
		ContentLength: int64(len(rep.body)),
		Request:       r,
	}, nil
}

// Requests returns every request so far in order of arrival, those for
// metadata and tokens included.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.log)
}

// Intercept has f called before each ARM request is served, though not for
// metadata or sign-in. No lock is held, so f may use the server, and concurrent
// requests call it concurrently. A nil f removes it.
func (s *Server) Intercept(f func(Request) Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = f
}

// call is a request on its way through the server.
type call struct {
	Request
	address
	origin string // scheme and host, for the URLs in the answer
	fault  Fault
	begun  *operation // nil unless it is a write that was accepted
}

// exchange logs and answers r. An error means that the connection breaks.
func (s *Server) exchange(r *http.Request, origin string) (*reply, error) {
	// To Azure a semicolon is plain text. Any other pair that does not parse is dropped.
	query, _ := url.ParseQuery(strings.ReplaceAll(r.URL.RawQuery, ";", "%3B"))
	c := &call{
		Request: Request{Method: r.Method, Path: r.URL.Path, Query: query, Header: r.Header.Clone()},
		address: parseAddress(r.URL.Path),
		origin:  origin,
	}
	if r.Body != nil {
		var err error
		if c.Body, err = io.ReadAll(r.Body); err != nil {
			return nil, err
		}
	}

	s.mu.Lock()
	entry := len(s.log)
	intercept := s.intercept
	s.log = append(s.log, c.Request)
	s.mu.Unlock()

	rep := signIn(c)
	if rep == nil && intercept != nil {
		c.fault = intercept(c.Request)
	}

	defer s.enter()()
	if rep == nil {
		rep = s.serve(c)
		s.logWrite(c, rep)
	}
	s.log[entry].Status = rep.status
	if c.fault.LoseReply {
		return nil, fmt.Errorf("connection lost before the reply: %w", io.ErrUnexpectedEOF)
	}
	return rep.with("x-ms-request-id", s.guid()), nil
}

// enter locks the server and brings it up to the present. It returns the unlock.
func (s *Server) enter() (leave func()) {
	s.mu.Lock()
	s.settle()
	return s.mu.Unlock
}

// serve answers an ARM request.
func (s *Server) serve(c *call) *reply {
	scheme, token, _ := strings.Cut(c.Header.Get("Authorization"), " ")
	switch {
	case c.fault.Status != 0:
		return failure(c.fault.Status, c.fault.Code, "%s", cmp.Or(c.fault.Message, http.StatusText(c.fault.Status))).
			retryAfter(c.fault.RetryAfter)
	case !strings.EqualFold(scheme, "Bearer") || strings.TrimSpace(token) == "":
		return gatewayFailure(http.StatusUnauthorized, "AuthenticationFailed", "The request has no bearer token.")
	case c.Query.Get("api-version") == "":
		return gatewayFailure(http.StatusBadRequest, "MissingApiVersionParameter",
			"The api-version query parameter is required.")
	}
	if c.IsWrite() {
		if refusal := s.checkLocks(c); refusal != nil {
			return refusal
		}
	}

	switch (route{c.Method, c.kind}) {
	case route{http.MethodGet, kindGroup}, route{http.MethodGet, kindRule}, route{http.MethodGet, kindDocument},
		route{http.MethodGet, kindLock}:
		return s.read(c)
	case route{http.MethodGet, kindGroupList}:
		return s.listGroups(c)
	case route{http.MethodGet, kindRuleList}:
		return s.listRules(c)
	case route{http.MethodGet, kindResourceList}:
		return s.listResources(c)
	case route{http.MethodGet, kindLockList}:
		return s.listLocks(c)
	case route{http.MethodGet, kindOperation}, route{http.MethodGet, kindOperationResult}:
		return s.poll(c)
	case route{http.MethodGet, kindProviderList}:
		return answer(http.StatusOK, []byte(providerList))
	case route{http.MethodGet, kindEventList}:
		return s.listEvents(c)
	case route{http.MethodPut, kindGroup}:
		return s.putGroup(c)
	case route{http.MethodDelete, kindGroup}:
		return s.deleteGroup(c)
	case route{http.MethodPut, kindRule}:
		return s.putRule(c)
	case route{http.MethodDelete, kindRule}:
		return s.deleteRule(c)
	case route{http.MethodPost, kindGraph}:
		return s.queryGraph(c)
	}
	// Not a 404, which a client would take for a fact about the resource.
	return gatewayFailure(http.StatusBadRequest, "NotSimulated",
		"The simulator does not serve %s %s.", c.Method, c.Path)
}

type route struct {
	method string
	kind   kind
}

func (s *Server) guid() string {
	s.serial++
	return guidOf(s.serial)
}

func guidOf(serial uint64) string {
	return fmt.Sprintf("%08x-0000-4000-8000-%012x", uint32(serial*2654435761), serial)
}
