package armsim

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"
)

var workspacePath = pathPattern("/v1/workspaces/*/query")

// OnQuery sets the function that answers all Log Analytics queries, since the simulator cannot run them. The
// function must not use the server.
func (s *Server) OnQuery(answer func(query string) (status int, body string)) {
	defer s.enter()()
	s.store.answerQuery = answer
}

func (c *call) queryWorkspace() *reply {
	request, err := parseObject(c.Body)
	switch {
	case err != nil:
		return malformed(err)
	case c.answerQuery == nil:
		return gatewayFailure(http.StatusNotFound, "WorkspaceNotFoundError", "The workspace could not be found.")
	}
	status, body := c.answerQuery(text(request["query"]))
	return answer(status, []byte(body))
}

// A Sum is a row in the result of a Traffic Analytics query that totals flows. Direction, Protocol and Status
// default to Inbound, TCP and Allowed.
type Sum struct {
	Time                        time.Time
	Source, Destination         string
	Port, Hits                  int
	Group, Rule                 string
	Direction, Protocol, Status string
}

// Answer returns a body for [Server.OnQuery]. It holds the sums if the query totals flows, and no rows otherwise.
func Answer(query string, sums ...Sum) string {
	var columns []map[string]string
	for name := range strings.FieldsSeq("MacAddress FlowDirection L4Protocol Source Destination DestPort " +
		"Group Rule FlowStatus Hits Bytes Hours Last") {
		columns = append(columns, map[string]string{"name": name})
	}
	if !strings.Contains(query, "| summarize") {
		sums = nil
	}
	rows := make([][]any, len(sums))
	for i, s := range sums {
		rows[i] = []any{
			"00-0D-3A-00-00-01", cmp.Or(s.Direction, "Inbound"), cmp.Or(s.Protocol, "TCP"), s.Source, s.Destination,
			s.Port, s.Group, s.Rule, cmp.Or(s.Status, "Allowed"), s.Hits, 1000 * s.Hits, 1 << s.Time.UTC().Hour(),
			s.Time.UTC(),
		}
	}
	return fmt.Sprintf(`{"tables":[{"name":"PrimaryResult","columns":%s,"rows":%s}]}`, encode(columns), encode(rows))
}
