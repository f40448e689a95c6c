package azure

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/arm"
	"github.com/go-json-experiment/json"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

const networkAPIVersion = "2025-05-01"

// apiRequest is one call to Azure.
type apiRequest struct {
	// what describes the request in errors, after "cannot": "read NSG web", for example. permission is the Azure
	// RBAC action that the request needs.
	what, permission string
	// service is nil for a request that needs no token.
	service *service
	// method is GET if it is empty.
	method, url string
	header      http.Header
	body        []byte
	// names are the parts of the URL that must pass [checkNames].
	names []string
	// subscription picks the Azure CLI's account, if the URL names no subscription.
	subscription string
	// sasToken, if set, is sent in place of an access token.
	sasToken string
	// typedHost is set if the host name comes from the user, not from Azure. The host may not exist, or may belong
	// to another tenant, so a refusal from it does not [halt] requests to other hosts.
	typedHost bool
	// hints maps Azure's error codes to hints that replace the default hint for a refused request.
	hints map[string]string
	// timeout limits each try. Zero means the connection's timeout.
	timeout time.Duration
}

// writes reports whether r changes something. This package uses POST only for queries.
func (r apiRequest) writes() bool { return r.method == http.MethodPut || r.method == http.MethodDelete }

// managerRequest returns a GET request for an ARM path. The names are those in the path, for [checkNames].
func (c *connection) managerRequest(what, permission, armPath, apiVersion string, names ...string) apiRequest {
	link := c.cloud.manager.endpoint + escapePath(armPath) + "?api-version=" + apiVersion
	return apiRequest{what: what, permission: permission, service: c.cloud.manager, url: link, names: names}
}

func escapePath(path string) string { return (&url.URL{Path: path}).EscapedPath() }

// decode sends r, and decodes the reply's JSON into out.
func (c *connection) decode(ctx context.Context, r apiRequest, out any) (*reply, error) {
	rep, err := c.send(ctx, r)
	if err != nil {
		return nil, err
	}
	return rep, unreadable(r.what, json.Unmarshal(rep.body, out, lenient))
}

// eachPage calls read for each page of a list, starting at cursor. A cursor is a page's URL or continuation
// token. read returns the cursor of the next page, or "" after the last page.
func eachPage(what, cursor string, read func(cursor string) (next string, err error)) error {
	const maxPages = 10_000
	seen := map[string]bool{}
	for !seen[cursor] && len(seen) < maxPages {
		seen[cursor] = true
		next, err := read(cursor)
		if err != nil || next == "" {
			return err
		}
		cursor = next
	}
	return unreadable(what, errors.New("its pages never end"))
}

// eachItem calls visit for each item on every page of the ARM list that r requests.
func eachItem[Item any](ctx context.Context, c *connection, r apiRequest, visit func(Item) error) error {
	return eachPage(r.what, r.url, func(link string) (string, error) {
		var page struct {
			Items    []Item `json:"value"`
			NextLink string `json:"nextLink"`
		}
		r.url = link
		if _, err := c.decode(ctx, r, &page); err != nil {
			return "", err
		}
		if page.Items == nil {
			return "", unreadable(r.what, errors.New("it holds no list"))
		}
		for _, item := range page.Items {
			if err := visit(item); err != nil {
				return "", unreadable(r.what, err)
			}
		}
		return page.NextLink, nil
	})
}

// checkNames refuses a name that would change the shape of a URL. A rule named
// ".." would otherwise turn its deletion into the deletion of the NSG.
func checkNames(what string, names ...string) error {
	for _, name := range names {
		if strings.Trim(name, ". ") == "" || strings.ContainsAny(name, `/\`) {
			return failure("give each as a plain name or id, with no slash",
				"cannot %s: %q is not the name of a subscription, resource group or resource", what, name)
		}
	}
	return nil
}

// namesOf returns an NSG's subscription, resource group and name, followed by any extra names.
func namesOf(id nsg.ID, more ...string) []string {
	return append([]string{id.Subscription, id.ResourceGroup, id.Name}, more...)
}

// parseResourceID parses a resource id, and reports whether it is a valid id of that type in a resource group.
func parseResourceID(text, resourceType string) (*arm.ResourceID, bool) {
	text = strings.Trim(strings.TrimSpace(text), "/")
	id, err := arm.ParseResourceID("/" + text)
	return id, err == nil && strings.EqualFold(id.ResourceType.String(), resourceType) &&
		checkNames("", append(strings.Split(text, "/"), id.SubscriptionID, id.ResourceGroupName, id.Name)...) == nil
}

// subscriptionOf returns the subscription of a resource id or an ARM path in lower case, or "".
func subscriptionOf(id string) string {
	rest, hasSubscription := strings.CutPrefix(strings.ToLower(id), "/subscriptions/")
	if !hasSubscription {
		return ""
	}
	subscription, _, _ := strings.Cut(rest, "/")
	return subscription
}

// lastName returns the name at the end of a resource id.
func lastName(id string) string { return oneLine(path.Base(id)) }
