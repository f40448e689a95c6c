package armsim

import (
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

// link is how one resource refers to another.
type link struct {
	ID string `json:"id"`
}

// setDocument stores a document, or removes it if doc is nil. As in Azure, an NSG then lists the subnets and
// interfaces that name it.
func (s *Server) setDocument(a address, doc *document) {
	if old := s.documents[a.key]; old != nil {
		s.setAttached(old, false)
		delete(s.documents, a.key)
	}
	if doc != nil {
		s.documents[a.key] = doc
		s.setAttached(doc, true)
	}
}

// setAttached adds a subnet or an interface to the list of the NSG that it names, or takes it off.
func (s *Server) setAttached(doc *document, isAttached bool) {
	g := s.groups[strings.ToLower(doc.groupID)]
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
		links = append(links, link{ID: doc.prefix(len(doc.parts))})
	}
	if len(links) > 0 {
		g.properties[list], _ = json.Marshal(links)
	}
	s.touch(g)
}

// impliedResourceGroup returns the JSON of a resource group that exists only because something was put into it, or nil.
func (s *Server) impliedResourceGroup(a address) []byte {
	if !s.resourceGroups[a.key] {
		return nil
	}
	b := appendString([]byte(`{"id":`), a.prefix(len(a.parts)))
	b = appendString(append(b, `,"name":`...), a.name())
	return append(b, `,"location":"westeurope","properties":{"provisioningState":"Succeeded"}}`...)
}
