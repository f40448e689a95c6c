package armsim

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

// document is a resource that is served as it was put.
type document struct {
	address
	body      []byte
	lockLevel string
	// groupID is that of the NSG on a subnet or an interface.
	groupID string
}

// Put creates or replaces the resource that the "id" in resourceJSON names, as
// another writer would, but at once, past any lock and without validation.
//
// It takes a group, a rule, a management lock, an AKS cluster, a subnet, an
// interface, a resource group, a management group's subscription, or an event of the
// Activity Log. A group gets a new etag, and keeps the provisioningState that
// it is given until the next write. Put leaves no events of its own.
func (s *Server) Put(resourceJSON []byte) error {
	var head struct {
		ID         string `json:"id"`
		Properties struct {
			Level string `json:"level"`
			Group link   `json:"networkSecurityGroup"`
		} `json:"properties"`
	}
	if err := json.Unmarshal(resourceJSON, &head); err != nil {
		return fmt.Errorf("armsim: %w", err)
	}
	a := parseAddress(head.ID)

	defer s.enter()()
	switch a.kind {
	case kindGroup:
		c, state, guid, err := parseContent(resourceJSON)
		if err != nil {
			return fmt.Errorf("armsim: %s: %w", head.ID, err)
		}
		g := s.groups[a.key]
		if g == nil {
			g = s.newGroup(a)
			s.add(g)
		}
		g.content = c
		g.guid = cmp.Or(guid, g.guid)
		if len(g.running) == 0 {
			g.state = cmp.Or(state, succeeded)
		}
		s.touch(g)
	case kindRule:
		g := s.groups[a.group().key]
		if g == nil {
			return fmt.Errorf("armsim: the group of %s does not exist", head.ID)
		}
		r, err := parseRule(a.name(), resourceJSON)
		if err != nil {
			return fmt.Errorf("armsim: %s: %w", head.ID, err)
		}
		g.content = g.withRule(r)
		s.touch(g)
	case kindLock, kindDocument:
		s.setDocument(a, &document{a, bytes.Clone(resourceJSON), head.Properties.Level, head.Properties.Group.ID})
		s.noteResourceGroup(a)
	case kindEvent:
		e, err := parseEvent(a, resourceJSON)
		if err != nil {
			return fmt.Errorf("armsim: %s: %w", head.ID, err)
		}
		s.events = append(s.events, e)
	default:
		return fmt.Errorf("armsim: %q is not the id of a resource that the simulator holds", head.ID)
	}
	return nil
}

// Delete removes a resource as [Server.Put] adds one. It is an error if there
// is no such resource.
func (s *Server) Delete(id string) error {
	a := parseAddress(id)
	defer s.enter()()
	g, r, doc := s.find(a)
	switch {
	case r != nil:
		g.content = g.withoutRule(r)
		s.touch(g)
	case g != nil:
		s.remove(g)
	case doc != nil:
		s.setDocument(a, nil)
	default:
		return fmt.Errorf("armsim: %s does not exist", id)
	}
	return nil
}

// Get returns the body that a GET of the resource would return now, and
// whether it exists.
func (s *Server) Get(id string) ([]byte, bool) {
	defer s.enter()()
	body, _ := s.render(parseAddress(id))
	return body, body != nil
}

// find returns the group, the rule with its group, or the document at a. All
// are nil if there is nothing.
func (s *Server) find(a address) (*group, *rule, *document) {
	if a.kind != kindRule {
		return s.groups[a.key], nil, s.documents[a.key]
	}
	if g := s.groups[a.group().key]; g != nil {
		if r := g.rule(a.name()); r != nil {
			return g, r, nil
		}
	}
	return nil, nil, nil
}

// render returns the JSON of the resource at a, or nil, and its etag if any.
func (s *Server) render(a address) (body []byte, etag string) {
	switch g, r, doc := s.find(a); {
	case r != nil:
		return g.appendRule(nil, r), g.etag
	case g != nil:
		return g.appendJSON(make([]byte, 0, 1024*(len(g.rules)+len(defaultRules)))), g.etag
	case doc != nil:
		return bytes.Clone(doc.body), ""
	}
	return s.impliedResourceGroup(a), ""
}

// newGroup returns an empty group that is not stored yet.
func (s *Server) newGroup(a address) *group {
	id := "/subscriptions/" + a.parts[1] + "/resourceGroups/" + a.parts[3] + "/providers/" + groupType + "/" + a.name()
	return &group{address: a, id: id, guid: s.guid(), state: succeeded}
}

func (s *Server) add(g *group) {
	s.groups[g.key] = g
	s.sorted = nil
	s.noteResourceGroup(g.address)
}

// remove removes g, but not a successor under the same name.
func (s *Server) remove(g *group) {
	if s.groups[g.key] == g {
		delete(s.groups, g.key)
		s.sorted = nil
	}
}

func (s *Server) noteResourceGroup(a address) {
	if key, ok := a.resourceGroupKey(); ok {
		s.resourceGroups[key] = true
	}
}

func (s *Server) touch(g *group) { g.etag = `W/"` + s.guid() + `"` }

// groupsWhere returns the groups that keep accepts, ordered by id.
func (s *Server) groupsWhere(keep func(*group) bool) []*group {
	if s.sorted == nil {
		byKey := func(a, b *group) int { return strings.Compare(a.key, b.key) }
		s.sorted = slices.SortedFunc(maps.Values(s.groups), byKey)
	}
	var kept []*group
	for _, g := range s.sorted {
		if keep(g) {
			kept = append(kept, g)
		}
	}
	return kept
}

// documentsWhere returns the documents that keep accepts, ordered by id.
func (s *Server) documentsWhere(keep func(*document) bool) []*document {
	var kept []*document
	for _, doc := range s.documents {
		if keep(doc) {
			kept = append(kept, doc)
		}
	}
	slices.SortFunc(kept, func(a, b *document) int { return strings.Compare(a.key, b.key) })
	return kept
}
