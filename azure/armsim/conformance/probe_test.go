package conformance

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

const (
	apiVersion = "?api-version=2025-05-01"

	requestTime   = time.Minute
	operationTime = 3 * time.Minute
)

// probe sends the requests of one question, about one group. After its first
// error it sends nothing, and its answer does not count.
type probe struct {
	*site
	ctx context.Context
	id  nsg.ID
	// created is set once the group may exist.
	created bool
	err     error
}

// reply is what the questions look at in an answer of ARM.
type reply struct {
	resource
	status int
	header http.Header
	body   string
}

type resource struct {
	Name, Etag, Location, Status, NextLink string
	Tags                                   map[string]string
	Value                                  []jsontext.Value
	Error                                  struct{ Code string }
	Properties                             struct {
		ProvisioningState, DestinationPortRange, SourceAddressPrefix string
		FlushConnection                                              bool
		SecurityRules                                                []resource
	}
}

// String gives the status and the error's code. Its message may hold ids.
func (r reply) String() string { return strings.TrimSpace(fmt.Sprint(r.status, " ", r.Error.Code)) }

func (r reply) succeeded() bool { return r.status/100 == 2 }

func (p *probe) fail(err error) { p.err = cmp.Or(p.err, err) }

// send sends one request. The headers are names and values in turn.
func (p *probe) send(method, link, body string, headers ...string) reply {
	if p.fail(p.ctx.Err()); p.err != nil {
		return reply{}
	}
	r, err := p.exchange(method, link, body, headers)
	if r.status == http.StatusUnauthorized || r.status == http.StatusForbidden {
		err = &nsg.Error{
			Message: fmt.Sprintf("a %s was answered %s", method, r),
			Hint:    "sign in as a Network Contributor of the resource group, whose policies must allow any rule",
		}
	}
	p.fail(err)
	return r
}

func (p *probe) exchange(method, link, body string, headers []string) (reply, error) {
	// A request that is cut off could take effect after the tidying up, so Ctrl-C waits for it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(p.ctx), requestTime)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, method, link, strings.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	req.Header.Set("Content-Type", "application/json")
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	resp, err := p.wire.send(req)
	if err != nil {
		return reply{}, err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	r := reply{status: resp.StatusCode, header: resp.Header, body: string(text)}
	if err != nil || len(text) == 0 {
		return r, err
	}
	err = json.Unmarshal(text, &r.resource, json.MatchCaseInsensitiveNames(true))
	return r, err
}

// need ends the question unless r is a success.
func (p *probe) need(r reply) reply {
	if !r.succeeded() {
		p.fail(fmt.Errorf("a request that should succeed was answered %s", r))
	}
	return r
}

// await returns how the operation that r began ends, or "" if there is none.
func (p *probe) await(r reply) string {
	link := r.header.Get("Azure-AsyncOperation")
	for deadline := time.Now().Add(operationTime); link != "" && p.err == nil; p.pause(time.Second) {
		if status := p.need(p.send(http.MethodGet, link, "")).Status; status != "InProgress" {
			return status
		}
		if time.Now().After(deadline) {
			p.fail(fmt.Errorf("an operation took more than %s", operationTime))
		}
	}
	return ""
}

func (p *probe) pause(d time.Duration) {
	select {
	case <-time.After(d):
	case <-p.ctx.Done():
	}
}

// write sends a request and waits for its operation. It returns the status, as
// in "201" or "400 CODE", and the operation's end unless that is a success.
func (p *probe) write(method, link, body string, headers ...string) string {
	r := p.send(method, link, body, headers...)
	if end := p.await(r); end != "" && end != "Succeeded" {
		return r.String() + ", then " + end
	}
	return r.String()
}

// prepare is a write that a question builds on, and that must succeed.
func (p *probe) prepare(method, link, body string) {
	if end := p.await(p.need(p.send(method, link, body))); end != "" && end != "Succeeded" {
		p.fail(fmt.Errorf("a %s ended as %s", method, end))
	}
}

func (p *probe) group() string { return p.id.String() + apiVersion }

func (p *probe) rule(name string) string {
	return p.id.String() + "/securityRules/" + name + apiVersion
}

func (p *probe) read() reply { return p.need(p.send(http.MethodGet, p.group(), "")) }

// rules says which rules the group has.
func (p *probe) rules() string {
	var names []string
	for _, r := range p.read().Properties.SecurityRules {
		names = append(names, r.Name)
	}
	slices.Sort(names)
	return "rules: " + cmp.Or(strings.Join(names, " "), "none")
}

// create makes the group, with a tag and the rules a and b.
func (p *probe) create() {
	p.created = p.ctx.Err() == nil
	p.prepare(http.MethodPut, p.group(), p.groupJSON(ownTags, bothRules))
}

// staleEtag returns an etag that the group has had, and has no longer.
func (p *probe) staleEtag() string {
	etag := p.read().Etag
	p.prepare(http.MethodPut, p.rule("b"), ruleJSON("b", 101, `"description":"edited"`))
	return etag
}

const ownTags = `"tags":{"made-by":"nsgtidy-conformance"},`

var bothRules = `"securityRules":[` + ruleJSON("a", 100, "") + "," + ruleJSON("b", 101, "") + "]"

// groupJSON returns a group with these members, each followed by a comma, and these properties.
func (p *probe) groupJSON(members, properties string) string {
	return fmt.Sprintf(`{%s"location":%q,"properties":{%s}}`, members, p.location, properties)
}

// ruleJSON returns a rule for a private network, with the properties in changes in place of its own.
func ruleJSON(name string, priority int, changes string) string {
	properties := map[string]any{
		"priority": priority, "direction": "Inbound", "access": "Allow", "protocol": "Tcp",
		"sourceAddressPrefix": "10.0.0.0/24", "sourcePortRange": "*",
		"destinationAddressPrefix": "*", "destinationPortRange": "8443",
	}
	if err := json.Unmarshal([]byte("{"+changes+"}"), &properties); err != nil {
		panic(err)
	}
	text, err := json.Marshal(map[string]any{"name": name, "properties": properties}, json.Deterministic(true))
	if err != nil {
		panic(err)
	}
	return string(text)
}
