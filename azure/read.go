package azure

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

const (
	locksAPIVersion = "2016-09-01"
	readGroups      = "Microsoft.Network/networkSecurityGroups/read"

	parallelReads = 8
)

// Group reads one NSG, in one request.
func (c *Client) Group(ctx context.Context, id nsg.ID) (nsg.Group, error) {
	what := "read NSG " + id.Name
	if err := checkNames(what, id.Subscription, id.ResourceGroup, id.Name); err != nil {
		return nsg.Group{}, err
	}
	rep, err := c.send(ctx, c.managerRequest(what, readGroups, id.String(), networkAPIVersion))
	if err != nil {
		return nsg.Group{}, err
	}
	g, err := nsg.ParseGroup(rep.body)
	if err != nil {
		return nsg.Group{}, unreadable(what, err)
	}
	if !g.ID.Matches(id) {
		return nsg.Group{}, unreadable(what, fmt.Errorf("it is about %s", g.ID))
	}
	return g, nil
}

// Groups lists the NSGs of a resource group or, if that is "", of the whole
// subscription. It sends no request for a single NSG. See also
// [nsg.ErrNoResourceGroup].
func (c *Client) Groups(ctx context.Context, subscription, resourceGroup string) ([]nsg.Group, error) {
	what := "list the NSGs of subscription " + subscription
	path := "/subscriptions/" + subscription
	names := []string{subscription}
	if resourceGroup != "" {
		what = fmt.Sprintf("list the NSGs of resource group %s in subscription %s", resourceGroup, subscription)
		path += "/resourceGroups/" + resourceGroup
		names = append(names, resourceGroup)
	}
	if err := checkNames(what, names...); err != nil {
		return nil, err
	}
	var found groupSet
	r := c.managerRequest(what, readGroups, path+"/providers/"+groupType, networkAPIVersion)
	if err := c.list(ctx, r, found.parse); err != nil {
		return nil, err
	}
	return found.groups, nil
}

// Locks lists the management locks that cover an NSG or one of its rules.
func (c *Client) Locks(ctx context.Context, id nsg.ID) ([]nsg.Lock, error) {
	r := c.managerRequest("list the locks on NSG "+id.Name, "Microsoft.Authorization/locks/read",
		id.String()+"/providers/Microsoft.Authorization/locks", locksAPIVersion)
	if err := checkNames(r.what, id.Subscription, id.ResourceGroup, id.Name); err != nil {
		return nil, err
	}
	var locks []nsg.Lock
	add := func(raw jsontext.Value) error {
		var in struct {
			ID         string `json:"id"`
			Properties struct {
				Level string `json:"level"`
			} `json:"properties"`
		}
		if err := json.Unmarshal(raw, &in, lenient); err != nil {
			return err
		}
		scope, _, ok := strings.Cut(strings.ToLower(in.ID), "/providers/microsoft.authorization/locks/")
		if !ok {
			return fmt.Errorf("%q is not the id of a lock", in.ID)
		}
		lock := nsg.Lock{ID: in.ID, Level: in.Properties.Level}
		if covers(scope, id) && !slices.Contains(locks, lock) {
			locks = append(locks, lock)
		}
		return nil
	}
	// atScope() gives the locks at and above the NSG, but not those on its
	// rules, which only the plain list has.
	for _, link := range []string{r.url + "&$filter=atScope()", r.url} {
		r.url = link
		if err := c.list(ctx, r, add); err != nil {
			return nil, err
		}
	}
	return locks, nil
}

// covers reports whether a scope, in lower case, is the NSG, above it or one
// of its rules.
func covers(scope string, id nsg.ID) bool {
	group := strings.ToLower(id.String())
	return strings.HasPrefix(group+"/", scope+"/") || strings.HasPrefix(scope, group+"/securityrules/")
}

// groupSet collects NSGs in order, each once. Scopes overlap, and so do the
// pages of a list that changes while it is read.
type groupSet struct {
	groups []nsg.Group
	seen   map[nsg.ID]bool
}

func (s *groupSet) has(id nsg.ID) bool { return s.seen[id.Key()] }

func (s *groupSet) add(groups ...nsg.Group) {
	if s.seen == nil {
		s.seen = map[nsg.ID]bool{}
	}
	for _, g := range groups {
		if !s.has(g.ID) {
			s.seen[g.ID.Key()] = true
			s.groups = append(s.groups, g)
		}
	}
}

func (s *groupSet) parse(raw jsontext.Value) error {
	g, err := nsg.ParseGroup(raw)
	if err == nil {
		s.add(g)
	}
	return err
}
