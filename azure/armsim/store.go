package armsim

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

// store holds the state of the simulated Azure. [Server.mu] guards it.
type store struct {
	opts   Options
	serial uint64 // a counter from which GUIDs are derived, so that runs repeat exactly

	// These three are keyed by [address.key].
	nsgs           map[string]*nsg
	documents      map[string]*armDocument
	resourceGroups map[string]bool

	operations map[string]*operation
	running    []*operation // in the order in which they end
	quota      graphQuota
	// answerQuery is set by [Server.OnQuery].
	answerQuery func(query string) (status int, body string)

	// The Activity Log shows the events derived from writes, and the events added with [Server.Put].
	writes []loggedWrite
	events []activityEvent
}

// armDocument is a stored resource other than an NSG or a rule, such as a lock or a subnet. It is served unchanged.
type armDocument struct {
	address    `json:"-"`
	body       []byte
	Properties struct {
		Level string `json:"level"`                // of a lock
		NSG   link   `json:"networkSecurityGroup"` // of a subnet or an interface
	} `json:"properties"`
}

// link is how one resource refers to another.
type link struct {
	ID string `json:"id"`
}

func (s *store) put(a address, data []byte) error {
	g := s.nsgOf(a)
	switch {
	case a.is(nsgPath):
		c, state, guid, err := parseContent(data)
		if err != nil {
			return err
		}
		if g == nil {
			g = s.newNSG(a)
			s.add(g)
		}
		g.content = c
		g.guid = cmp.Or(guid, g.guid)
		if len(g.running) == 0 {
			g.state = cmp.Or(state, succeeded)
		}
		s.touch(g)
	case a.is(rulePath) && g != nil:
		r, err := parseRule(a.name(), data)
		if err != nil {
			return err
		}
		g.content = g.withRule(r)
		s.touch(g)
	case a.is(documentPath):
		doc := &armDocument{address: a, body: bytes.Clone(data)}
		if err := json.Unmarshal(data, doc); err != nil {
			return err
		}
		s.setAttached(s.documents[a.key], false)
		s.setAttached(doc, true)
		s.documents[a.key] = doc
		s.resourceGroups[a.prefix(resourceGroupParts).key] = a.hasResourceGroup()
	case a.is(eventPath):
		e, err := parseEvent(a, data)
		if err != nil {
			return err
		}
		s.events = append(s.events, e)
	default:
		return errors.New("the simulator holds no such kind of resource, or the rule's NSG does not exist")
	}
	return nil
}

func (s *store) delete(a address) error {
	g := s.nsgOf(a)
	switch {
	case s.documents[a.key] != nil:
		s.setAttached(s.documents[a.key], false)
		delete(s.documents, a.key)
	case g != nil && a.is(nsgPath):
		delete(s.nsgs, a.key)
	case g != nil && a.is(rulePath) && g.rule(a.name()) != nil:
		g.content = g.withoutRule(g.rule(a.name()))
		s.touch(g)
	default:
		return fmt.Errorf("armsim: %s does not exist", a.id)
	}
	return nil
}

// render returns a resource's JSON, or nil if it does not exist. The etag is "" except for an NSG or a rule.
func (s *store) render(a address) (body []byte, etag string) {
	g := s.nsgOf(a)
	switch {
	case s.documents[a.key] != nil:
		return bytes.Clone(s.documents[a.key].body), ""
	case g != nil && a.is(nsgPath):
		return g.appendJSON(nil), g.etag
	case g != nil && a.is(rulePath) && g.rule(a.name()) != nil:
		return g.appendRule(nil, g.rule(a.name())), g.etag
	case s.resourceGroups[a.key]: // it exists because something was put into it
		const format = `{"id":%s,"name":%s,"location":"westeurope","properties":{"provisioningState":"Succeeded"}}`
		return fmt.Appendf(nil, format, encode(a.id), encode(a.name())), ""
	}
	return nil, ""
}

// setAttached adds a subnet or an interface to its NSG's "subnets" or "networkInterfaces", or removes it.
func (s *store) setAttached(doc *armDocument, isAttached bool) {
	if doc == nil {
		return
	}
	g := s.nsgs[strings.ToLower(doc.Properties.NSG.ID)]
	if g == nil {
		return
	}
	list := "networkInterfaces"
	if strings.Contains(doc.key, "/subnets/") {
		list = "subnets"
	}
	g.properties = maps.Clone(g.properties) // a running operation may share the map
	var links []link
	_ = json.Unmarshal(g.properties.take(list), &links) // the list may be absent
	links = slices.DeleteFunc(links, func(l link) bool { return strings.EqualFold(l.ID, doc.key) })
	if isAttached {
		links = append(links, link{ID: doc.id})
	}
	if len(links) > 0 {
		g.properties[list] = encode(links)
	}
	s.touch(g)
}

// nsgOf returns the NSG that an address names, or that contains the addressed rule or list. It may return nil.
func (s *store) nsgOf(a address) *nsg { return s.nsgs[a.prefix(nsgParts).key] }

// newNSG returns an empty NSG that is not stored yet.
func (s *store) newNSG(a address) *nsg {
	id := "/subscriptions/" + a.parts[1] + "/resourceGroups/" + a.parts[3] + "/providers/" + nsgType + "/" + a.name()
	return &nsg{address: parseAddress(id), guid: s.newGUID(), state: succeeded}
}

func (s *store) add(g *nsg) {
	s.nsgs[g.key] = g
	s.resourceGroups[g.prefix(resourceGroupParts).key] = true
}

// touch gives an NSG a new etag.
func (s *store) touch(g *nsg) { g.etag = `W/"` + s.newGUID() + `"` }

func (s *store) newGUID() string {
	s.serial++
	return guidOf(s.serial)
}

func guidOf(serial uint64) string {
	return fmt.Sprintf("%08x-0000-4000-8000-%012x", uint32(serial*2654435761), serial)
}

// where returns the resources that keep accepts, ordered by id.
func where[T any](byKey map[string]T, keep func(T) bool) (kept []T) {
	for _, key := range slices.Sorted(maps.Keys(byKey)) {
		if keep(byKey[key]) {
			kept = append(kept, byKey[key])
		}
	}
	return kept
}
