package nsg

import "strings"

// Group is a network security group as it was read at one moment.
type Group struct {
	ID ID
	// Etag changes with every write to the NSG or to any of its rules.
	Etag string
	// GUID is Azure's resourceGuid, by which some flow logs name the NSG. An export may lack it.
	GUID string
	// State is Azure's provisioning state. An export may lack it.
	State string
	// Location is the Azure region. An export may lack it.
	Location string
	Tags     map[string]string
	// Rules are the custom rules in the order of [Compare]. The default rules
	// are the same in every NSG and are left out.
	Rules []Rule
	// Subnets and Interfaces hold the ids of what the NSG is attached to.
	Subnets, Interfaces []string
	// AttachmentsUnknown is set if the NSG comes from an export that does not show its subnets and interfaces.
	AttachmentsUnknown bool
	// Raw is the JSON that the NSG was read from. It is nil for an NSG from
	// an export.
	Raw []byte
}

// Tag returns the value of a tag. Azure ignores the case of a tag's name.
func (g Group) Tag(name string) (string, bool) {
	for k, v := range g.Tags {
		if strings.EqualFold(k, name) {
			return v, true
		}
	}
	return "", false
}

// MayBeAttached is false only if the NSG is known to be on no subnet and no network interface.
func (g Group) MayBeAttached() bool {
	return g.AttachmentsUnknown || len(g.Subnets)+len(g.Interfaces) > 0
}

// Lock is a management lock that covers an NSG.
type Lock struct {
	// ID is the lock's resource id, which shows its scope.
	ID string
	// Level is CanNotDelete or ReadOnly.
	Level string
}
