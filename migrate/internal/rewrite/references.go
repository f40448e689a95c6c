package rewrite

import (
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// resourceKind is a type of resource that the code of an imported NSG may refer to.
type resourceKind struct {
	resourceType string
	// id is a template of the resource id after the subscription. An argument's name in braces is a placeholder.
	id string
	// association is the resource type that attaches an NSG to this resource, or "". argument is the association's
	// argument for this resource's id.
	association, argument string
	// importsWithNSG is set if the association's id is "ID|NSG_ID", and not the resource's id alone.
	importsWithNSG bool
}

const inNetwork = "/resourceGroups/{resource_group_name}/providers/Microsoft.Network"

var resourceKinds = []resourceKind{
	{resourceType: "azurerm_resource_group", id: "/resourceGroups/{name}"},
	{resourceType: "azurerm_application_security_group", id: inNetwork + "/applicationSecurityGroups/{name}"},
	{
		resourceType: "azurerm_subnet", id: inNetwork + "/virtualNetworks/{virtual_network_name}/subnets/{name}",
		association: "azurerm_subnet_network_security_group_association", argument: "subnet_id",
	},
	{
		resourceType: "azurerm_network_interface", id: inNetwork + "/networkInterfaces/{name}",
		association: "azurerm_network_interface_security_group_association", argument: "network_interface_id",
		importsWithNSG: true,
	},
}

// fillID returns the id template with each placeholder replaced by the result of the name function.
func (k resourceKind) fillID(name func(position int, argument string) string) string {
	parts := strings.Split(k.id, "/")
	for i, part := range parts {
		if strings.HasPrefix(part, "{") {
			parts[i] = name(i, strings.Trim(part, "{}"))
		}
	}
	return strings.Join(parts, "/")
}

// cutSubscription splits a resource id into "/subscriptions/ID" and the rest.
func cutSubscription(id string) (subscription, rest string) {
	i := max(0, strings.Index(strings.ToLower(id), "/resourcegroups/"))
	return id[:i], id[i:]
}

// parseResourceID returns a resource's kind, and its id with fixed segments such as "resourceGroups" in the
// provider's letter case. Azure varies their case. An id of any other kind yields zero values.
func parseResourceID(id string) (kind resourceKind, canonicalID string) {
	subscription, rest := cutSubscription(id)
	parts := strings.Split(rest, "/")
	for _, kind := range resourceKinds {
		canonical := kind.fillID(func(i int, _ string) string { return parts[min(i, len(parts)-1)] })
		if strings.EqualFold(canonical, rest) {
			return kind, strings.ToLower(subscription) + canonical
		}
	}
	return resourceKind{}, ""
}

// declaredResources holds the root module's resources of the [resourceKinds], by provider and lower-case id.
type declaredResources map[[2]string]declaredResource

// declaredResource is a resource's address, and its id after the subscription, in the code's letter case.
type declaredResource struct{ address, id string }

func newDeclaredResources(root *tfconfig.Module, view *tfconfig.View) declaredResources {
	all := declaredResources{}
	for _, r := range root.Resources {
		i := slices.IndexFunc(resourceKinds, func(k resourceKind) bool { return k.resourceType == r.Type })
		if i < 0 {
			continue
		}
		provider := referenceText(r.Expr("provider"))
		for _, instance := range view.Instances(r) {
			id := resourceKinds[i].fillID(func(_ int, argument string) string {
				// The evaluator treats another resource's argument, such as a virtual network's name, as unknown.
				steps := tfconfig.Steps(tfconfig.AsReference(r.Expr(argument)))
				to := tfconfig.Definition{Module: root}.Resolve(steps)
				if other, ok := view.Instance(to.String()); ok && len(steps) == 3 {
					return other.Text(steps[2])
				}
				return instance.Text(argument)
			})
			if !instance.Open {
				all[[2]string{provider, strings.ToLower(id)}] = declaredResource{instance.Address, id}
			}
		}
	}
	return all
}

// find returns the address of the resource with an id, or "". hasSameCase matters because the provider plans a
// change if an argument refers to a resource whose id differs in letter case.
func (all declaredResources) find(id, provider string) (address string, hasSameCase bool) {
	_, rest := cutSubscription(id)
	found := all[[2]string{provider, strings.ToLower(rest)}]
	return found.address, found.address != "" && found.id == rest
}
