package nsg

import "errors"

// Scope says where to search for NSGs: in the subscriptions and the management
// groups together. With neither, it is everything that the principal can read.
type Scope struct {
	Subscriptions    []string
	ManagementGroups []string
	// ResourceGroup, if set, keeps only the NSGs in resource groups of that name.
	ResourceGroup string
}

// ErrNoResourceGroup comes with [ErrNotFound] when the subscription can be read,
// and has no resource group of that name.
var ErrNoResourceGroup = errors.New("no such resource group")

// ExportOptions say how to read a file of exported NSGs.
type ExportOptions struct {
	// ResourceGroup and Subscription place the NSGs of an exported ARM template,
	// which names neither. A template needs the resource group.
	ResourceGroup string
	Subscription  string
	// ValuesOnly saves memory by leaving out each rule's Raw, which only adopting a rule needs.
	ValuesOnly bool
}
