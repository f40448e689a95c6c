package azure

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// DeleteRule deletes one rule, on condition that the NSG is still as g was
// read, and waits for the operation to end.
func (c *Client) DeleteRule(ctx context.Context, g nsg.Group, name string) error {
	what := fmt.Sprintf("delete rule %s of NSG %s", name, g.ID.Name)
	if err := checkNames(what, g.ID.Subscription, g.ID.ResourceGroup, g.ID.Name, name); err != nil {
		return err
	}
	if g.Etag == "" {
		return notFromARM(what, "the NSG")
	}
	clients, err := c.networkClients(ctx, g.ID.Subscription, networkAPIVersion, request{
		what: what, permission: ruleType + "/delete", writes: true, header: http.Header{"If-Match": {g.Etag}},
	})
	if err != nil {
		return err
	}
	// Only the transport may see ctx end: azcore would report that in place of "the
	// write is unconfirmed". The transport also waits for the operation, so no poller is needed.
	rules := clients.NewSecurityRulesClient()
	_, err = rules.BeginDelete(context.WithoutCancel(ctx), g.ID.ResourceGroup, g.ID.Name, name, nil)
	return sdkError(ctx, what, err)
}

// CreateRule adds a rule from its Raw, on condition that the NSG has none of
// that name, and waits for the operation to end.
func (c *Client) CreateRule(ctx context.Context, g nsg.Group, r nsg.Rule) error {
	what := fmt.Sprintf("create rule %s in NSG %s", r.Name, g.ID.Name)
	if err := checkNames(what, g.ID.Subscription, g.ID.ResourceGroup, g.ID.Name, r.Name); err != nil {
		return err
	}
	body, err := editResource(r.Raw, func(rule, properties object) {
		delete(rule, "etag")
		delete(rule, "id")
		delete(rule, "type")
		delete(properties, "provisioningState")
	})
	if err != nil {
		return notFromARM(what, "the rule")
	}
	put := c.managerRequest(what, ruleType+"/write", g.ID.String()+"/securityRules/"+r.Name, networkAPIVersion)
	return c.put(ctx, put, http.Header{"If-None-Match": {"*"}}, body)
}

// ReplaceRules makes rules the NSG's only custom rules in one write, on
// condition that the NSG is still as g was read, and waits for the operation
// to end. Everything else goes back as it is in g.Raw.
func (c *Client) ReplaceRules(ctx context.Context, g nsg.Group, rules []nsg.Rule) error {
	what := "replace the rules of NSG " + g.ID.Name
	if err := checkNames(what, g.ID.Subscription, g.ID.ResourceGroup, g.ID.Name); err != nil {
		return err
	}
	raws := make([]jsontext.Value, len(rules))
	for i, r := range rules {
		if _, _, err := splitResource(r.Raw); err != nil {
			return notFromARM(what, "rule "+r.Name)
		}
		raws[i] = r.Raw
	}
	list, err := json.Marshal(raws, lenient)
	if err != nil {
		return err
	}
	body, err := editResource(g.Raw, func(_, properties object) { properties["securityRules"] = list })
	if err != nil || g.Etag == "" {
		return notFromARM(what, "the NSG")
	}
	put := c.managerRequest(what, groupType+"/write", g.ID.String(), networkAPIVersion)
	return c.put(ctx, put, http.Header{"If-Match": {g.Etag}}, body)
}

// put writes a resource on the condition that a header gives.
func (c *Client) put(ctx context.Context, r request, condition http.Header, body []byte) error {
	r.method = http.MethodPut
	r.writes = true
	r.header = condition
	r.body = body
	_, err := c.send(ctx, r)
	return err
}

// notFromARM refuses a write that would be unconditional or incomplete.
func notFromARM(what, subject string) error {
	return &nsg.Error{
		Message: fmt.Sprintf("cannot %s: %s is not as Azure Resource Manager returns it", what, subject),
		Hint:    "write only what was read from Azure or from a backup, not from an export",
	}
}

// object is a JSON object whose members stay as they were written.
type object map[string]jsontext.Value

// splitResource opens the two outer levels of a resource in ARM's form.
func splitResource(raw []byte) (resource, properties object, err error) {
	if err := json.Unmarshal(raw, &resource, lenient); err != nil {
		return nil, nil, err
	}
	if json.Unmarshal(resource["properties"], &properties, lenient) != nil || properties == nil {
		return nil, nil, errors.New("no properties")
	}
	return resource, properties, nil
}

// editResource returns raw with the changes that edit makes and no others.
func editResource(raw []byte, edit func(resource, properties object)) ([]byte, error) {
	resource, properties, err := splitResource(raw)
	if err != nil {
		return nil, err
	}
	edit(resource, properties)
	if resource["properties"], err = json.Marshal(properties, lenient, json.Deterministic(true)); err != nil {
		return nil, err
	}
	return json.Marshal(resource, lenient, json.Deterministic(true))
}
