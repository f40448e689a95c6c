package armsim

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// These are the provisioning states of resources, and the statuses of operations.
const (
	succeeded  = "Succeeded"
	updating   = "Updating"
	deleting   = "Deleting"
	inProgress = "InProgress"
	canceled   = "Canceled"
)

const nsgType = "Microsoft.Network/networkSecurityGroups"

// securityRule is an immutable rule: a write replaces the pointer. So an operation can compare pointers to tell
// whether someone else has written the rule since.
type securityRule struct {
	name      string
	priority  string // as JSON, since a rule from Put may hold anything
	direction string
	// outer and properties hold the rule's top-level JSON members and those in its "properties", except the members
	// that the server sets itself. Each member is preceded by a comma.
	outer, properties []byte
}

// content is the part of an NSG that a PUT replaces. Writes never modify its maps and slices in place, so a
// shallow copy is a snapshot.
type content struct {
	outer, properties rawObject
	rules             []*securityRule
}

type nsg struct {
	address // keeps the letter case that the NSG was created with
	content
	guid    string
	etag    string
	state   string
	running []*operation
}

// parseRule reads the JSON of a rule. A name that is not empty overrides the
// one in data.
func parseRule(name string, data []byte) (*securityRule, error) {
	outer, properties, err := parseResource(data)
	if err != nil {
		return nil, err
	}
	name = cmp.Or(name, text(outer["name"]))
	if name == "" {
		return nil, errors.New("a rule has no name")
	}
	dropIdentity(outer)
	delete(properties, "provisioningState")
	for _, side := range []string{"source", "destination"} {
		for _, list := range []string{side + "PortRanges", side + "AddressPrefixes"} {
			if properties[list] == nil {
				properties[list] = jsontext.Value("[]")
			}
		}
		if list := side + "ApplicationSecurityGroups"; string(properties[list]) == "[]" {
			delete(properties, list)
		}
	}
	return &securityRule{
		name:       name,
		priority:   string(properties["priority"]),
		direction:  text(properties["direction"]),
		outer:      outer.appendMembers(nil),
		properties: properties.appendMembers(nil),
	}, nil
}

// parseContent parses the JSON of an NSG. c.rules is nil if there is no "securityRules" member. Read-only
// properties are removed from c, except for links to other resources.
func parseContent(data []byte) (c content, state, guid string, err error) {
	if c.outer, c.properties, err = parseResource(data); err != nil {
		return content{}, "", "", err
	}
	if list := c.properties.take("securityRules"); list != nil {
		var items []jsontext.Value
		if err := json.Unmarshal(list, &items); err != nil {
			return content{}, "", "", err
		}
		c.rules = make([]*securityRule, len(items))
		for i, item := range items {
			if c.rules[i], err = parseRule("", item); err != nil {
				return content{}, "", "", err
			}
		}
	}
	dropIdentity(c.outer)
	delete(c.properties, "defaultSecurityRules")
	return c, text(c.properties.take("provisioningState")), text(c.properties.take("resourceGuid")), nil
}

// parseResource returns a resource's top-level members, and the members of its "properties".
func parseResource(data []byte) (outer, properties rawObject, err error) {
	if outer, err = parseObject(data); err == nil {
		properties, err = parseObject(outer.take("properties"))
	}
	return outer, properties, err
}

func dropIdentity(o rawObject) {
	for _, name := range []string{"name", "id", "etag", "type"} {
		delete(o, name)
	}
}

func (r *securityRule) equal(other *securityRule) bool {
	return r.name == other.name && bytes.Equal(r.outer, other.outer) && bytes.Equal(r.properties, other.properties)
}

func (r *securityRule) renamed(name string) *securityRule {
	renamed := *r
	renamed.name = name
	return &renamed
}

func (c content) equal(other content) bool {
	return slices.EqualFunc(c.rules, other.rules, (*securityRule).equal) &&
		reflect.DeepEqual(c.outer, other.outer) && reflect.DeepEqual(c.properties, other.properties)
}

func (c content) index(name string) int {
	return slices.IndexFunc(c.rules, func(r *securityRule) bool { return strings.EqualFold(r.name, name) })
}

// rule returns the rule of that name, or nil.
func (c content) rule(name string) *securityRule {
	if i := c.index(name); i >= 0 {
		return c.rules[i]
	}
	return nil
}

// withRule returns c with r in place of the rule of the same name, or else at the end.
func (c content) withRule(r *securityRule) content {
	c.rules = slices.Clone(c.rules)
	if i := c.index(r.name); i >= 0 {
		c.rules[i] = r
	} else {
		c.rules = append(c.rules, r)
	}
	return c
}

// withoutRule returns c without r. It compares pointers, so a rule of the same name that was written later stays.
func (c content) withoutRule(r *securityRule) content {
	c.rules = slices.DeleteFunc(slices.Clone(c.rules), func(other *securityRule) bool { return other == r })
	return c
}

// stateOf returns the provisioning state of one of g's rules.
func (g *nsg) stateOf(r *securityRule) string {
	state := succeeded
	for _, op := range g.running {
		if op.rule == nil || op.rule == r {
			state = op.state
		}
	}
	return state
}

// appendHead appends the opening brace of a resource's JSON, and the members that identify the resource.
func appendHead(b []byte, name, id, etag, typ string) []byte {
	b = appendString(append(b, `{"name":`...), name)
	b = appendString(append(b, `,"id":`...), id)
	b = appendString(append(b, `,"etag":`...), etag)
	return appendString(append(b, `,"type":`...), typ)
}

func (g *nsg) appendJSON(b []byte) []byte {
	b = appendHead(b, g.name(), g.id, g.etag, nsgType)
	return append(g.appendBody(b), '}')
}

// appendBody appends the members that follow those of [appendHead], without the closing brace.
func (g *nsg) appendBody(b []byte) []byte {
	b = g.outer.appendMembers(b)
	b = appendString(append(b, `,"properties":{"provisioningState":`...), g.state)
	b = appendString(append(b, `,"resourceGuid":`...), g.guid)
	b = appendArray(append(b, `,"securityRules":`...), g.rules, g.appendRule)
	b = appendArray(append(b, `,"defaultSecurityRules":`...), defaultRules, g.appendRule)
	return append(g.properties.appendMembers(b), '}')
}

func (g *nsg) appendRule(b []byte, r *securityRule) []byte {
	collection := "/securityRules"
	if slices.Contains(defaultRules, r) {
		collection = "/defaultSecurityRules"
	}
	b = appendHead(b, r.name, g.id+collection+"/"+r.name, g.etag, nsgType+collection)
	b = append(b, r.outer...)
	b = appendString(append(b, `,"properties":{"provisioningState":`...), g.stateOf(r))
	return append(append(b, r.properties...), "}}"...)
}

var defaultRules = []*securityRule{
	defaultRule("AllowVnetInBound", "Inbound", 65000, "VirtualNetwork", "VirtualNetwork", "Allow",
		"Allow inbound traffic from all VMs in VNET"),
	defaultRule("AllowAzureLoadBalancerInBound", "Inbound", 65001, "AzureLoadBalancer", "*", "Allow",
		"Allow inbound traffic from azure load balancer"),
	defaultRule("DenyAllInBound", "Inbound", 65500, "*", "*", "Deny",
		"Deny all inbound traffic"),
	defaultRule("AllowVnetOutBound", "Outbound", 65000, "VirtualNetwork", "VirtualNetwork", "Allow",
		"Allow outbound traffic from all VMs to all VMs in VNET"),
	defaultRule("AllowInternetOutBound", "Outbound", 65001, "*", "Internet", "Allow",
		"Allow outbound traffic from all VMs to Internet"),
	defaultRule("DenyAllOutBound", "Outbound", 65500, "*", "*", "Deny",
		"Deny all outbound traffic"),
}

func defaultRule(name, direction string, priority int, source, destination, access, description string) *securityRule {
	return &securityRule{name: name, properties: fmt.Appendf(nil,
		`,"description":%q,"protocol":"*","sourcePortRange":"*","destinationPortRange":"*"`+
			`,"sourceAddressPrefix":%q,"destinationAddressPrefix":%q,"access":%q,"priority":%d,"direction":%q`+
			`,"sourcePortRanges":[],"destinationPortRanges":[]`+
			`,"sourceAddressPrefixes":[],"destinationAddressPrefixes":[]`,
		description, source, destination, access, priority, direction)}
}
