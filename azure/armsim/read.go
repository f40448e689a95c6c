package armsim

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// read answers the GET of one resource.
func (s *Server) read(c *call) *reply {
	body, etag := s.render(c.address)
	if body == nil {
		return s.notFound(c.address)
	}
	if etag == "" {
		return answer(http.StatusOK, body)
	}
	if !s.opts.IgnoreIfMatchOnGet {
		if refusal := checkIfMatch(c, etag); refusal != nil {
			return refusal
		}
	}
	return answer(http.StatusOK, body).with("ETag", etag)
}

// notFound names the outermost part of a that is missing.
func (s *Server) notFound(a address) *reply {
	key, ok := a.resourceGroupKey()
	switch {
	case ok && !s.resourceGroups[key]:
		return gatewayFailure(http.StatusNotFound, "ResourceGroupNotFound",
			"Resource group '%s' could not be found.", a.parts[3])
	case !ok || len(a.parts) < 8 || s.groups[a.group().key] != nil:
		return failure(http.StatusNotFound, "NotFound", "Resource %s not found.", a.prefix(len(a.parts)))
	}
	return gatewayFailure(http.StatusNotFound, "ResourceNotFound",
		"The Resource '%s' under resource group '%s' was not found. "+
			"For more details please go to https://aka.ms/ARMResourceNotFoundFix",
		strings.Join(a.parts[5:8], "/"), a.parts[3])
}

func (s *Server) listGroups(c *call) *reply {
	if key, ok := c.resourceGroupKey(); ok && !s.resourceGroups[key] {
		return s.notFound(c.address)
	}
	scope := strings.TrimSuffix(c.key, groupsSuffix)
	groups := s.groupsWhere(func(g *group) bool { return within(g.key, scope) })
	return page(c, s.opts.PageSize, groups, func(b []byte, g *group) []byte { return g.appendJSON(b) })
}

func (s *Server) listRules(c *call) *reply {
	g := s.groups[c.group().key]
	if g == nil {
		return s.notFound(c.address)
	}
	return page(c, s.opts.PageSize, g.rules, g.appendRule)
}

// listResources lists the ids of the groups and documents in a resource group.
func (s *Server) listResources(c *call) *reply {
	scope, _ := c.resourceGroupKey()
	if !s.resourceGroups[scope] {
		return s.notFound(c.address)
	}
	var ids []string
	for _, g := range s.groupsWhere(func(g *group) bool { return within(g.key, scope) }) {
		ids = append(ids, g.id)
	}
	for _, doc := range s.documentsWhere(func(doc *document) bool { return strings.HasPrefix(doc.key, scope+"/") }) {
		ids = append(ids, doc.prefix(len(doc.parts)))
	}
	return page(c, s.opts.PageSize, ids, func(b []byte, id string) []byte {
		return append(appendString(append(b, `{"id":`...), id), '}')
	})
}

// listLocks lists the locks at and above a scope and, unless the filter is
// atScope(), those below it too.
func (s *Server) listLocks(c *call) *reply {
	scope := c.lockScope()
	below := !strings.EqualFold(c.Query.Get("$filter"), "atScope()")
	locks := s.documentsWhere(func(doc *document) bool {
		return doc.kind == kindLock && (within(scope, doc.lockScope()) || below && within(doc.lockScope(), scope))
	})
	return page(c, s.opts.PageSize, locks, func(b []byte, doc *document) []byte { return append(b, doc.body...) })
}

// page answers with the items that the request's token asks for.
func page[T any](c *call, size int, items []T, appendItem func([]byte, T) []byte) *reply {
	items, next, refusal := cut(items, c.Query.Get("$skiptoken"), size)
	if refusal != nil {
		return refusal
	}
	b := appendArray([]byte(`{"value":`), items, appendItem)
	if next != "" {
		query := maps.Clone(c.Query)
		query.Set("$skiptoken", next)
		link := url.URL{Path: c.Path, RawQuery: query.Encode()}
		b = appendString(append(b, `,"nextLink":`...), c.origin+link.String())
	}
	return answer(http.StatusOK, append(b, '}'))
}

// cut returns the page that starts at token, and the token of the next if any.
func cut[T any](items []T, token string, size int) (page []T, next string, refusal *reply) {
	start, err := strconv.Atoi(cmp.Or(token, "0"))
	if err != nil || start < 0 {
		return nil, "", badRequest("InvalidSkipToken", "The skip token %q was not issued by this server.", token)
	}
	items = items[min(start, len(items)):]
	if len(items) <= size {
		return items, "", nil
	}
	return items[:size], strconv.Itoa(start + size), nil
}
