package armsim

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"path"
	"strconv"
	"strings"
)

// read answers the GET of one resource.
func (c *call) read() *reply {
	body, etag := c.render(c.address)
	switch {
	case body == nil:
		return c.notFound()
	case etag == "":
		return answer(http.StatusOK, body)
	case c.opts.IgnoreIfMatchOnGet:
		return answer(http.StatusOK, body).with("ETag", etag)
	}
	return cmp.Or(c.checkIfMatch(etag), answer(http.StatusOK, body).with("ETag", etag))
}

func (c *call) lacksResourceGroup() bool {
	return c.hasResourceGroup() && !c.resourceGroups[c.prefix(resourceGroupParts).key]
}

// notFound returns a 404 that names the outermost missing part of the path, such as the resource group.
func (c *call) notFound() *reply {
	switch {
	case c.lacksResourceGroup():
		return gatewayFailure(http.StatusNotFound, "ResourceGroupNotFound",
			"Resource group '%s' could not be found.", c.parts[3])
	case !c.hasResourceGroup() || len(c.parts) < nsgParts || c.nsgOf(c.address) != nil:
		return failure(http.StatusNotFound, "NotFound", "Resource %s not found.", c.id)
	}
	return gatewayFailure(http.StatusNotFound, "ResourceNotFound",
		"The Resource '%s' under resource group '%s' was not found. "+
			"For more details please go to https://aka.ms/ARMResourceNotFoundFix",
		strings.Join(c.parts[5:nsgParts], "/"), c.parts[3])
}

func (c *call) listNSGs() *reply {
	scope := strings.TrimSuffix(c.key, nsgsSuffix)
	nsgs := where(c.nsgs, func(g *nsg) bool { return within(g.key, scope) })
	return list(c, nsgs, func(b []byte, g *nsg) []byte { return g.appendJSON(b) })
}

func (c *call) listRules() *reply {
	g := c.nsgOf(c.address)
	if g == nil {
		return c.notFound()
	}
	return list(c, g.rules, g.appendRule)
}

// listResources lists the ids of a resource group's NSGs and other stored resources ([armDocument]).
func (c *call) listResources() *reply {
	inside := c.prefix(resourceGroupParts).key + "/"
	var links []link
	for _, g := range where(c.nsgs, func(g *nsg) bool { return strings.HasPrefix(g.key, inside) }) {
		links = append(links, link{g.id})
	}
	for _, doc := range where(c.documents, func(doc *armDocument) bool { return strings.HasPrefix(doc.key, inside) }) {
		links = append(links, link{doc.id})
	}
	return list(c, links, appendEncoded)
}

// listLocks lists the locks at and above a scope and, unless the filter is atScope(), the locks below it too.
func (c *call) listLocks() *reply {
	scope := c.lockScope()
	alsoBelow := !strings.EqualFold(c.Query.Get("$filter"), "atScope()")
	locks := where(c.documents, func(doc *armDocument) bool {
		return doc.is(lockPath) && (within(scope, doc.lockScope()) || alsoBelow && within(doc.lockScope(), scope))
	})
	return list(c, locks, appendDocument)
}

// listDocuments lists the [armDocument] resources of one type in a subscription, resource group or parent resource.
func (c *call) listDocuments() *reply {
	parent := strings.TrimSuffix(path.Dir(c.key), networkSuffix)
	// A scale set's interfaces appear only in that scale set's list.
	inScaleSet := func(key string) bool { return strings.Contains(key, "/virtualmachinescalesets/") }
	documents := where(c.documents, func(doc *armDocument) bool {
		isOfKind := strings.EqualFold(path.Base(path.Dir(doc.key)), c.name())
		return isOfKind && within(doc.key, parent) && inScaleSet(doc.key) == inScaleSet(parent)
	})
	return list(c, documents, appendDocument)
}

func appendDocument(b []byte, doc *armDocument) []byte { return append(b, doc.body...) }

func listProviders(*call) *reply {
	const providers = `{"value":[{"namespace":"Microsoft.Network","registrationState":"Registered"}]}`
	return answer(http.StatusOK, []byte(providers))
}

// paging describes how a service splits a list into pages.
type paging struct {
	size int
	// The link to the next page ends in &parameter=beforeOffset+OFFSET+afterOffset.
	parameter, beforeOffset, afterOffset string
}

// list answers with a page of one of ARM's lists.
func list[T any](c *call, items []T, appendItem func([]byte, T) []byte) *reply {
	if c.lacksResourceGroup() {
		return c.notFound()
	}
	return page(c, paging{size: c.opts.PageSize, parameter: "$skiptoken"}, items, appendItem)
}

// page answers with the page of items that the request's skip token selects.
func page[T any](c *call, p paging, items []T, appendItem func([]byte, T) []byte) *reply {
	offset := strings.TrimSuffix(strings.TrimPrefix(c.Query.Get(p.parameter), p.beforeOffset), p.afterOffset)
	items, next, refusal := cut(items, offset, p.size)
	b := appendArray([]byte(`{"value":`), items, appendItem)
	if next != "" {
		query := maps.Clone(c.Query)
		query.Del(p.parameter)
		link := url.URL{Path: c.Path, RawQuery: query.Encode()}
		link.RawQuery += "&" + p.parameter + "=" + p.beforeOffset + next + p.afterOffset
		b = appendString(append(b, `,"nextLink":`...), c.origin+link.String())
	}
	return cmp.Or(refusal, answer(http.StatusOK, append(b, '}')))
}

// cut returns the page that starts at an offset, and the offset of the next page, if there is one.
func cut[T any](items []T, offset string, size int) (page []T, next string, refusal *reply) {
	start, err := strconv.Atoi(cmp.Or(offset, "0"))
	if err != nil || start < 0 {
		return nil, "", badRequest("InvalidSkipToken", "The skip token %q was not issued by this server.", offset)
	}
	items = items[min(start, len(items)):]
	if len(items) <= size {
		return items, "", nil
	}
	return items[:size], strconv.Itoa(start + size), nil
}
