package rewrite

import (
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// resourceKind is a type of resource that the code of an imported NSG may refer to.
type resourceKind struct {
	resourceType string
	// id is the resource id below the subscription, with the name of an argument in braces for each name.
	id string
	// association is the resource type that puts an NSG on such a resource, by argument. It may be empty.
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

// cutSubscription splits a resource id into "/subscriptions/ID" and the rest.
func cutSubscription(id string) (subscription, rest string) {
	i := max(0, strings.Index(strings.ToLower(id), "/resourcegroups/"))
	return id[:i], id[i:]
}

// parseResourceID returns the kind of a resource, or nil, and its id with the fixed words in the provider's case.
// Azure spells those words in several ways.
func parseResourceID(id string) (kind *resourceKind, canonicalID string) {
	subscription, rest := cutSubscription(id)
	parts := strings.Split(rest, "/")
	for i, kind := range resourceKinds {
		pattern := strings.Split(kind.id, "/")
		for j := range min(len(pattern), len(parts)) {
			if strings.HasPrefix(pattern[j], "{") {
				pattern[j] = parts[j]
			}
		}
		if canonical := strings.Join(pattern, "/"); strings.EqualFold(canonical, rest) {
			return &resourceKinds[i], strings.ToLower(subscription) + canonical
		}
	}
	return nil, ""
}

// declaredResources holds the root module's resources of those kinds, by their provider and their id in lower case.
type declaredResources map[[2]string]declaredResource

type declaredResource struct {
	address string
	// id is below the subscription, as the code spells it.
	id string
	// hasSameCase is set by [declaredResources.find]. Where the case differs, the provider would plan a change.
	hasSameCase bool
}

func newDeclaredResources(root *tfconfig.Module, view *tfconfig.View) declaredResources {
	all := declaredResources{}
	for _, kind := range resourceKinds {
		for _, r := range root.Resources {
			if r.Type != kind.resourceType {
				continue
			}
			for _, instance := range view.Instances(r) {
				parts := strings.Split(kind.id, "/")
				for i, part := range parts {
					if strings.HasPrefix(part, "{") {
						parts[i] = argumentText(view, r, instance, strings.Trim(part, "{}"))
					}
				}
				id := strings.Join(parts, "/")
				if !instance.Open {
					key := [2]string{dotted(r.Expr("provider")), strings.ToLower(id)}
					all[key] = declaredResource{address: instance.Address, id: id}
				}
			}
		}
	}
	return all
}

// argumentText evaluates an argument. It also follows one reference to an argument of another resource, such as a
// virtual network's name, which the evaluator takes for unknown.
func argumentText(view *tfconfig.View, r *tfconfig.Resource, instance tfconfig.Instance, name string) string {
	if steps := tfconfig.Steps(tfconfig.AsReference(r.Expr(name))); len(steps) == 3 {
		if other, ok := view.Instance(steps[0] + "." + steps[1]); ok {
			return other.Text(steps[2])
		}
	}
	return instance.Text(name)
}

func (all declaredResources) find(id, provider string) (declaredResource, bool) {
	_, rest := cutSubscription(id)
	found, ok := all[[2]string{provider, strings.ToLower(rest)}]
	found.hasSameCase = found.id == rest
	return found, ok
}
