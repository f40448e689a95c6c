package nsg

// Scope says where to search for NSGs: in all the listed subscriptions and management groups. If both lists are
// empty, the scope is everything that the principal can read.
type Scope struct {
	Subscriptions    []string
	ManagementGroups []string
	// ResourceGroup, if set, keeps only the NSGs in resource groups of that name.
	ResourceGroup string
}

// ExportOptions say how to read a file of exported NSGs.
type ExportOptions struct {
	// ResourceGroup and Subscription complete the ids of the NSGs in an exported ARM template, which names neither.
	// ResourceGroup is required for a template.
	ResourceGroup string
	Subscription  string
	// ValuesOnly saves memory by leaving out each rule's Raw, which only adopting a rule needs.
	ValuesOnly bool
}

// StateContainer is a blob container in which the azurerm backend keeps states.
type StateContainer struct {
	Account, Name string
	// Subscription selects the Azure CLI account to sign in with. It may be empty.
	Subscription string
	// ResourceGroup is set only if the storage account's endpoint must be looked up in Resource Manager, as with the
	// backend's lookup_blob_endpoint.
	ResourceGroup string
	// Cloud and MetadataHost are the backend's environment and metadata_host. They never decide which host is
	// contacted. If they name a different cloud from the one that the run uses, nothing is read.
	Cloud, MetadataHost string
	// SASToken, if set, is used instead of signing in. It is a secret.
	SASToken string `json:"-"`
}

// String returns the container's azurerm:// address, which holds no secret.
func (c StateContainer) String() string { return "azurerm://" + c.Account + "/" + c.Name }

// StateBlob is a blob in a [StateContainer].
type StateBlob struct {
	Name string
	Size int64
	// Checksum changes when the content changes, but not when the state is locked. It may be empty.
	Checksum string
	// Leased is set while Terraform holds the state's lock.
	Leased bool
}
