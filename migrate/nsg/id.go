package nsg

import (
	"cmp"
	"fmt"
	"strings"
)

// ID names a network security group. Azure ignores the case of all three
// parts, so compare with [ID.Key] or [ID.Matches], never with ==.
type ID struct {
	// Subscription is empty if it is unknown, as in the Terraform plan for an NSG that does not exist yet.
	Subscription  string
	ResourceGroup string
	Name          string
}

// ParseID reads the ARM resource id of an NSG.
func ParseID(s string) (ID, error) {
	id, rest, ok := cutID(s)
	if !ok || id.Subscription == "" || rest != "" {
		return ID{}, &Error{
			Message: fmt.Sprintf("%q is not the id of a network security group", s),
			Hint:    "it has the form " + ID{"SUBSCRIPTION", "RESOURCE_GROUP", "NAME"}.String(),
		}
	}
	return id, nil
}

// ParseRuleID reads the ARM resource id of a custom rule. It returns the
// rule's NSG and name.
func ParseRuleID(s string) (ID, string, error) {
	id, rest, ok := cutID(s)
	kind, name, _ := strings.Cut(rest, "/")
	isRule := strings.EqualFold(kind, "securityRules") && name != "" && !strings.Contains(name, "/")
	if !ok || id.Subscription == "" || !isRule {
		return ID{}, "", fmt.Errorf("%q is not the id of a security rule", s)
	}
	return id, name, nil
}

// cutID splits a resource id into an NSG and the path below it.
func cutID(s string) (id ID, rest string, ok bool) {
	rest = strings.Trim(strings.TrimSpace(s), "/")
	var parts [len(idLabels)]string
	for i, label := range idLabels {
		// The exact spelling is by far the commonest, and much quicker to compare.
		if !strings.HasPrefix(rest, label) && !strings.EqualFold(rest[:min(len(label), len(rest))], label) {
			return ID{}, "", false
		}
		parts[i], rest, _ = strings.Cut(rest[len(label):], "/")
	}
	return ID{parts[0], parts[1], parts[2]}, rest, parts[1] != "" && parts[2] != ""
}

// idLabels precede the subscription, the resource group and the name in an NSG's resource id.
var idLabels = [...]string{"subscriptions/", "resourceGroups/", "providers/Microsoft.Network/networkSecurityGroups/"}

// String returns the ARM resource id.
func (id ID) String() string {
	return "/subscriptions/" + id.Subscription + "/resourceGroups/" + id.ResourceGroup +
		"/providers/Microsoft.Network/networkSecurityGroups/" + id.Name
}

// Key returns id in lower case, for use as a map key.
func (id ID) Key() ID {
	return ID{strings.ToLower(id.Subscription), strings.ToLower(id.ResourceGroup), strings.ToLower(id.Name)}
}

// Compare orders ids by subscription, resource group and name, without regard to case.
func (id ID) Compare(other ID) int {
	return cmp.Or(compareFolded(id.Subscription, other.Subscription),
		compareFolded(id.ResourceGroup, other.ResourceGroup), compareFolded(id.Name, other.Name))
}

func compareFolded(a, b string) int {
	if a == b { // a shortcut, since many NSGs share a subscription and a resource group
		return 0
	}
	return strings.Compare(strings.ToLower(a), strings.ToLower(b))
}

// Matches reports whether both ids can name the same NSG. An empty
// subscription matches any.
func (id ID) Matches(other ID) bool {
	return strings.EqualFold(id.Name, other.Name) &&
		strings.EqualFold(id.ResourceGroup, other.ResourceGroup) &&
		(id.Subscription == "" || other.Subscription == "" || strings.EqualFold(id.Subscription, other.Subscription))
}

// MarshalText returns the ARM resource id.
func (id ID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText is like [ParseID], but also accepts an id with an empty subscription, as MarshalText may write.
func (id *ID) UnmarshalText(text []byte) (err error) {
	if parsed, rest, ok := cutID(string(text)); ok && rest == "" {
		*id = parsed
		return nil
	}
	*id, err = ParseID(string(text))
	return err
}
