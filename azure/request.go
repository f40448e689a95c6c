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
	// what completes "cannot ...", and permission is the action that a role must allow.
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
	// typedHost is set if the user, and not Azure, has named the host. Such a host may not
	// exist or be another tenant's, so its refusal does not halt the requests to other hosts.
	typedHost bool
	// hints replace the usual next step after a refusal, by Azure's error code.
	hints map[string]string
	// timeout limits each try. Zero means the connection's timeout.
	timeout time.Duration
}

// writes reports whether r changes something. This package uses POST only for queries.
func (r apiRequest) writes() bool { return r.method == http.MethodPut || r.method == http.MethodDelete }

// managerRequest returns a GET of an ARM path, which holds the given names.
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

// eachPage calls read for each page of any list. A cursor is the link or the token
// of a page, and read returns the cursor of the next page, or "" after the last.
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

// eachItem calls visit for each item of one of ARM's lists.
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

// namesOf returns the names that an NSG's id consists of, and then the further names.
func namesOf(id nsg.ID, more ...string) []string {
	return append([]string{id.Subscription, id.ResourceGroup, id.Name}, more...)
}

// parseResourceID reads the id of a resource of one type, in a resource group.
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
