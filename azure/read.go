package azure

import (
	"context"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

const (
	groupType  = "Microsoft.Network/networkSecurityGroups"
	ruleType   = groupType + "/securityRules"
	readGroups = groupType + "/read"

	parallelReads = 8
)

// Group reads one NSG, in one request.
func (c *Client) Group(ctx context.Context, id nsg.ID) (nsg.Group, error) {
	r := c.managerRequest("read NSG "+id.Name, readGroups, id.String(), networkAPIVersion, namesOf(id)...)
	rep, err := c.send(ctx, r)
	if err != nil {
		return nsg.Group{}, err
	}
	g, err := nsg.ParseGroup(rep.body)
	if err == nil && !g.ID.Matches(id) {
		return nsg.Group{}, unreadable(r.what, fmt.Errorf("it is about %s", g.ID))
	}
	return g, unreadable(r.what, err)
}

// Groups lists the NSGs of a resource group or, if resourceGroup is "", of the whole subscription. It needs no
// extra request per NSG. If the resource group does not exist, the error wraps [nsg.ErrNoResourceGroup].
func (c *Client) Groups(ctx context.Context, subscription, resourceGroup string) ([]nsg.Group, error) {
	where := "subscription " + subscription
	path := "/subscriptions/" + subscription
	names := []string{subscription}
	if resourceGroup != "" {
		where = "resource group " + resourceGroup + " in " + where
		path += "/resourceGroups/" + resourceGroup
		names = append(names, resourceGroup)
	}
	var found nsgSet
	path += "/providers/" + groupType
	r := c.managerRequest("list the NSGs of "+where, readGroups, path, networkAPIVersion, names...)
	if err := eachItem(ctx, c.connection, r, found.parse); err != nil {
		return nil, err
	}
	return found.groups, nil
}

// ManagedBy returns the id of the resource that manages an NSG's resource group, such as an AKS cluster, or "".
func (c *Client) ManagedBy(ctx context.Context, id nsg.ID) (string, error) {
	const permission = "Microsoft.Resources/subscriptions/resourceGroups/read"
	path := "/subscriptions/" + id.Subscription + "/resourceGroups/" + id.ResourceGroup
	r := c.managerRequest("read resource group "+id.ResourceGroup, permission, path, "2021-04-01", namesOf(id)[:2]...)
	var resourceGroup jsonObject
	_, err := c.decode(ctx, r, &resourceGroup)
	return resourceGroup.text("managedBy"), err
}

// Locks lists the management locks that cover an NSG or one of its rules.
func (c *Client) Locks(ctx context.Context, id nsg.ID) (locks []nsg.Lock, err error) {
	const lockType = "Microsoft.Authorization/locks"
	type lockResource struct {
		ID         string     `json:"id"`
		Properties jsonObject `json:"properties"`
	}
	own := strings.ToLower(id.String())
	add := func(lock lockResource) error {
		scope, _, isLock := strings.Cut(strings.ToLower(lock.ID), strings.ToLower("/providers/"+lockType+"/"))
		if !isLock {
			return fmt.Errorf("%q is not the id of a lock", lock.ID)
		}
		if strings.HasPrefix(own+"/", scope+"/") || strings.HasPrefix(scope, own+"/securityrules/") {
			locks = appendNew(locks, nsg.Lock{ID: lock.ID, Level: lock.Properties.text("level")})
		}
		return nil
	}
	// atScope() lists the locks at and above the NSG. Only the unfiltered list includes the locks on its rules.
	for _, filter := range []string{"&$filter=atScope()", ""} {
		r := c.managerRequest("list the locks on NSG "+id.Name, lockType+"/read",
			id.String()+"/providers/"+lockType, "2016-09-01", namesOf(id)...)
		r.url += filter
		if err := eachItem(ctx, c.connection, r, add); err != nil {
			return nil, err
		}
	}
	return locks, nil
}

// nsgSet collects NSGs in order, without duplicates. Duplicates come from scopes that overlap, and from a list
// that changes between pages.
type nsgSet struct {
	groups []nsg.Group
	seen   map[nsg.ID]bool
}

func (s *nsgSet) has(id nsg.ID) bool { return s.seen[id.Key()] }

func (s *nsgSet) add(groups ...nsg.Group) {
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

func (s *nsgSet) parse(raw jsontext.Value) error {
	g, err := nsg.ParseGroup(raw)
	if err == nil {
		s.add(g)
	}
	return err
}
