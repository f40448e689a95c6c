// Package logsim adds to the ARM simulator what reading flow logs takes: the
// resources that lead to them, a Log Analytics workspace, and tokens that name
// their audience. It is for tests.
package logsim

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// StorageAudience is that of tokens for Azure Storage.
const StorageAudience = "https://storage.azure.com"

// Server answers what the simulator does not, and hands it the rest.
type Server struct {
	// Simulator is the server to wrap.
	Simulator http.Handler

	mu        sync.Mutex
	resources map[string]jsontext.Value // by id in lower case
	answer    func(query string) (status int, body string)
}

// OnQuery says how to answer a query of any workspace from now on.
func (s *Server) OnQuery(answer func(query string) (status int, body string)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.answer = answer
}

func (s *Server) query(text string) (status int, body string) {
	s.mu.Lock()
	answer := s.answer
	s.mu.Unlock()
	return answer(text)
}

// Put adds or replaces a resource, which a GET and its parent's lists then give.
func (s *Server) Put(id, members string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.resources == nil {
		s.resources = map[string]jsontext.Value{}
	}
	s.resources[strings.ToLower(id)] = fmt.Appendf(nil, `{"id":%q,"name":%q,%s}`, id, path.Base(id), members)
}

// ServeHTTP implements [http.Handler].
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	origin := "https://" + r.Host
	lower := strings.ToLower(r.URL.Path)
	switch body, isOurs := s.read(lower, r); {
	case lower == "/metadata/endpoints":
		metadata := httptest.NewRecorder()
		s.Simulator.ServeHTTP(metadata, r)
		fmt.Fprintf(w, `{"logAnalyticsResourceId":%q,%s`, origin, metadata.Body.Bytes()[1:])
	case strings.HasSuffix(lower, "/oauth2/v2.0/token"):
		audience, _, _ := strings.Cut(r.PostFormValue("scope"), "/.default")
		fmt.Fprintf(w, `{"token_type":"Bearer","expires_in":3600,"access_token":%q}`, Token(audience))
	case strings.HasPrefix(lower, "/v1/workspaces/"):
		var request struct {
			Query string `json:"query"`
		}
		if err := json.UnmarshalRead(r.Body, &request); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		status, answer := s.query(request.Query)
		w.WriteHeader(status)
		fmt.Fprint(w, answer)
	case isOurs && body == "":
		http.Error(w, `{"error":{"code":"ResourceNotFound"}}`, http.StatusNotFound)
	case isOurs:
		fmt.Fprint(w, body)
	default:
		s.Simulator.ServeHTTP(w, r)
	}
}

var (
	resourcePath = regexp.MustCompile(`/(virtualnetworks|networkinterfaces|storageaccounts)/[^/]+$`)
	listPath     = regexp.MustCompile(
		`^(.*?)(/providers/microsoft.network)?/(networkwatchers|flowlogs|networkinterfaces)$`)
)

// read answers a GET of a resource or a list, with "" if there is no such
// resource. A list has one item on each page.
func (s *Server) read(lowerPath string, r *http.Request) (body string, isOurs bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	list := listPath.FindStringSubmatch(lowerPath)
	if list == nil {
		return string(s.resources[lowerPath]), resourcePath.MatchString(lowerPath)
	}
	parent := list[1]
	kind := list[3]
	for _, id := range slices.Sorted(maps.Keys(s.resources)) {
		// A scale set's interfaces are in no list but its own.
		inList := strings.HasPrefix(id, parent+"/") && path.Base(path.Dir(id)) == kind &&
			strings.Contains(id, "/virtualmachinescalesets/") == strings.Contains(parent, "/virtualmachinescalesets/")
		if inList && id > r.URL.Query().Get("after") {
			next := "https://" + r.Host + r.URL.EscapedPath() + "?api-version=1&after=" + id
			return fmt.Sprintf(`{"value":[%s],"nextLink":%q}`, s.resources[id], next), true
		}
	}
	return `{"value":[]}`, true
}

// Token returns an unsigned token for an audience, as Azurite accepts one.
func Token(audience string) string {
	part := base64.RawURLEncoding.EncodeToString
	now := time.Now().Unix()
	claims := fmt.Appendf(nil, `{"aud":%q,"iss":"https://sts.windows.net/tenant/","iat":%d,"nbf":%[2]d,"exp":%d}`,
		audience, now-60, now+3600)
	return part([]byte(`{"alg":"none","typ":"JWT"}`)) + "." + part(claims) + "." + part([]byte("unsigned"))
}

// A Sum is a row of the answer to the query for sums. It is an inbound, allowed
// TCP flow unless it says otherwise.
type Sum struct {
	Time                        time.Time
	Source, Destination         string
	Port, Hits                  int
	Group, Rule                 string
	Direction, Protocol, Status string
}

// Answer returns the body that gives the sums to the query for them, and no row
// to any other.
func Answer(query string, sums ...Sum) string {
	var columns []string
	for name := range strings.FieldsSeq("MacAddress FlowDirection L4Protocol Source Destination DestPort " +
		"Group Rule FlowStatus Hits Bytes Hours Last") {
		columns = append(columns, fmt.Sprintf(`{"name":%q}`, name))
	}
	if !strings.Contains(query, "| summarize") {
		sums = nil
	}
	rows := make([]string, len(sums))
	for i, s := range sums {
		at := s.Time.UTC()
		rows[i] = fmt.Sprintf(`[%q,%q,%q,%q,%q,%d,%q,%q,%q,%d,%d,%d,%q]`,
			"00-0D-3A-00-00-01", cmp.Or(s.Direction, "Inbound"), cmp.Or(s.Protocol, "TCP"),
			s.Source, s.Destination, s.Port, s.Group, s.Rule, cmp.Or(s.Status, "Allowed"), s.Hits, 1000*s.Hits,
			1<<at.Hour(), at.Format(time.RFC3339Nano))
	}
	return fmt.Sprintf(`{"tables":[{"name":"PrimaryResult","columns":[%s],"rows":[%s]}]}`,
		strings.Join(columns, ","), strings.Join(rows, ","))
}
