package nsg

// Scope says where to search for NSGs: in the subscriptions and the management
// groups together. With neither, the scope is everything that the principal can read.
type Scope struct {
	Subscriptions    []string
	ManagementGroups []string
	// ResourceGroup, if set, keeps only the NSGs in resource groups of that name.
	ResourceGroup string
}

// ExportOptions say how to read a file of exported NSGs.
type ExportOptions struct {
	// ResourceGroup and Subscription place the NSGs of an exported ARM template,
	// which names neither. A template needs the resource group.
	ResourceGroup string
	Subscription  string
	// ValuesOnly saves memory by leaving out each rule's Raw, which only adopting a rule needs.
	ValuesOnly bool
}

// StateContainer is a blob container in which the azurerm backend keeps states.
type StateContainer struct {
	Account, Name string
	// Subscription picks the Azure CLI's account. It may be empty.
	Subscription string
	// ResourceGroup is set only if Resource Manager must be asked for the account's
	// endpoint, as with the backend's lookup_blob_endpoint.
	ResourceGroup string
	// Cloud and MetadataHost are the backend's environment and metadata_host. They never
	// choose the host to ask. If they name another cloud than the run's, nothing is read.
	Cloud, MetadataHost string
	// SASToken takes the place of signing in. It is a secret.
	SASToken string `json:"-"`
}

// String returns the container's azurerm:// address, which holds no secret.
func (c StateContainer) String() string { return "azurerm://" + c.Account + "/" + c.Name }

// StateBlob is a blob in a [StateContainer].
type StateBlob struct {
	Name string
	Size int64
	// Checksum changes with the content, but not with the lock. It may be empty.
	Checksum string
	// Leased is set while Terraform holds the state's lock.
	Leased bool
}
