package azure

import (
	"bytes"
	"context"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// DeleteRule deletes one rule, on condition that the NSG has not changed since g was read, and waits for the
// operation to end.
func (c *Client) DeleteRule(ctx context.Context, g nsg.Group, name string) error {
	r := apiRequest{
		what: fmt.Sprintf("delete rule %s of NSG %s", name, g.ID.Name), permission: ruleType + "/delete",
		subscription: g.ID.Subscription, header: http.Header{"If-Match": {g.Etag}},
	}
	if err := checkNames(r.what, namesOf(g.ID, name)...); err != nil {
		return err
	}
	if g.Etag == "" {
		return notFromARM(r.what, "the NSG")
	}
	// The transport ([connection.send]) waits for the operation, and already has ctx. The SDK gets a context that is
	// never canceled, or azcore would return ctx's error instead of [nsg.ErrUnconfirmed].
	rules := c.network(ctx, r, networkAPIVersion).NewSecurityRulesClient()
	_, err := rules.BeginDelete(context.WithoutCancel(ctx), g.ID.ResourceGroup, g.ID.Name, name, nil)
	return sdkError(ctx, r.what, err)
}

// CreateRule creates a rule from rule.Raw, on condition that the NSG has no rule of that name, and waits for the
// operation to end.
func (c *Client) CreateRule(ctx context.Context, g nsg.Group, rule nsg.Rule) error {
	r := c.managerRequest(fmt.Sprintf("create rule %s in NSG %s", rule.Name, g.ID.Name), ruleType+"/write",
		g.ID.String()+"/securityRules/"+rule.Name, networkAPIVersion, namesOf(g.ID, rule.Name)...)
	resource, properties, isResource := splitResource(rule.Raw)
	if !isResource {
		return notFromARM(r.what, "the rule")
	}
	delete(resource, "etag")
	delete(resource, "id")
	delete(resource, "type")
	delete(properties, "provisioningState")
	r.header = http.Header{"If-None-Match": {"*"}}
	return c.put(ctx, r, resource, properties)
}

// ReplaceRules replaces all the NSG's custom rules in one write, on condition that the NSG has not changed since
// g was read, and waits for the operation to end. The rest of the NSG is sent back as it is in g.Raw.
func (c *Client) ReplaceRules(ctx context.Context, g nsg.Group, rules []nsg.Rule) error {
	r := c.managerRequest("replace the rules of NSG "+g.ID.Name, groupType+"/write",
		g.ID.String(), networkAPIVersion, namesOf(g.ID)...)
	raws := make([][]byte, len(rules))
	for i, rule := range rules {
		if _, _, isResource := splitResource(rule.Raw); !isResource {
			return notFromARM(r.what, "rule "+rule.Name)
		}
		raws[i] = rule.Raw
	}
	resource, properties, isResource := splitResource(g.Raw)
	if !isResource || g.Etag == "" {
		return notFromARM(r.what, "the NSG")
	}
	properties["securityRules"] = fmt.Appendf(nil, "[%s]", bytes.Join(raws, []byte(",")))
	r.header = http.Header{"If-Match": {g.Etag}}
	return c.put(ctx, r, resource, properties)
}

// put reassembles a resource from the parts that [splitResource] returned, and sends it with PUT.
func (c *connection) put(ctx context.Context, r apiRequest, resource, properties jsonObject) (err error) {
	r.method = http.MethodPut
	if resource["properties"], err = marshal(properties); err != nil {
		return err
	}
	if r.body, err = marshal(resource); err != nil {
		return err
	}
	_, err = c.send(ctx, r)
	return err
}

// notFromARM returns the error for a write that lacks ARM's etag or JSON, so would be unconditional or incomplete.
func notFromARM(what, subject string) error {
	return failure("write only what was read from Azure or from a backup, not from an export",
		"cannot %s: %s is not as Azure Resource Manager returns it", what, subject)
}

// splitResource parses an ARM resource into its top-level members and the members of its "properties".
func splitResource(raw []byte) (resource, properties jsonObject, isResource bool) {
	isRead := json.Unmarshal(raw, &resource, lenient) == nil &&
		json.Unmarshal(resource["properties"], &properties, lenient) == nil
	return resource, properties, isRead && properties != nil
}
