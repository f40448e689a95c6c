package nsg

// StateContainer is a blob container in which the azurerm backend keeps states.
type StateContainer struct {
	Account, Name string
	// Subscription picks the Azure CLI's account. It may be empty.
	Subscription string
	// ResourceGroup is set only if Resource Manager must be asked for the account's
	// endpoint, as with the backend's lookup_blob_endpoint.
	ResourceGroup string
	// Cloud and MetadataHost are the backend's environment and metadata_host. They
	// never choose a host: if they name another cloud than the run's, nothing is read.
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
