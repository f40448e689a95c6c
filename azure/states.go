package azure

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"regexp"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Account and container names come from a repository's files and become part of a URL, so they are validated.
// Otherwise an account named "example.com/" would send the request to that host.
var (
	accountName   = regexp.MustCompile(`^[a-z0-9]{3,24}$`)
	containerName = regexp.MustCompile(`^[a-z0-9$][a-z0-9-]{2,62}$`)
)

// StateBlobs lists the blobs whose names start with prefix.
func (c *Client) StateBlobs(ctx context.Context, in nsg.StateContainer, prefix string) ([]nsg.StateBlob, error) {
	container, err := c.stateRequest(ctx, in)
	if err != nil {
		return nil, err
	}
	listed, err := c.listBlobs(ctx, container, prefix)
	var blobs []nsg.StateBlob
	for _, b := range listed {
		blobs = append(blobs, nsg.StateBlob{Name: b.Name, Size: b.Size, Checksum: b.MD5, Leased: b.Lease == "locked"})
	}
	return blobs, err
}

// OpenStateBlob reads a blob that [Client.StateBlobs] listed. It does not take a lease, so it locks no state.
func (c *Client) OpenStateBlob(ctx context.Context, in nsg.StateContainer, blob nsg.StateBlob) (io.Reader, error) {
	r, err := c.stateRequest(ctx, in)
	if err != nil {
		return nil, err
	}
	r.what = "read " + in.String() + "/" + blob.Name
	r.url += escapePath("/" + blob.Name)
	return c.openBlob(ctx, r, blob.Size > partSize)
}

// stateRequest returns a GET request for the blob container of a Terraform backend.
func (c *Client) stateRequest(ctx context.Context, in nsg.StateContainer) (apiRequest, error) {
	service, err := c.stateService(ctx, in)
	if err != nil {
		return apiRequest{}, err
	}
	r := c.storageRequest("list the states in "+in.String(), service.JoinPath(in.Name).String(), in.Subscription)
	r.typedHost = true
	r.sasToken = strings.TrimPrefix(strings.TrimSpace(in.SASToken), "?")
	r.hints = map[string]string{
		"AuthorizationFailure": "the firewall of storage account " + in.Account + " keeps this machine out; run from " +
			"a network that it admits, or add this machine's address with `az storage account network-rule add`",
		"BlobArchived": "the state is in the archive tier; rehydrate it with `az storage blob set-tier --tier Hot`",
		"BlobNotFound": "the state was deleted a moment ago; run again",
		"ContainerNotFound": "check container_name; `az storage container list --auth-mode login --account-name " +
			in.Account + " -o table` shows the containers",
	}
	if r.sasToken != "" {
		const renew = "use a SAS token that has not expired and may read and list the container, or leave out " +
			"sas_token and ARM_SAS_TOKEN to sign in as usual"
		r.hints["AuthorizationFailure"] += "; failing that, " + renew
		r.hints["AuthenticationFailed"] = renew
		r.hints["AuthorizationPermissionMismatch"] = renew
	}
	return r, nil
}

// stateService returns the blob endpoint of the container's storage account.
func (c *Client) stateService(ctx context.Context, in nsg.StateContainer) (*url.URL, error) {
	const namesHint = "check storage_account_name and container_name: Azure allows only lower-case letters and " +
		"digits there, and hyphens in a container's name"
	switch {
	case !accountName.MatchString(in.Account):
		return nil, failure(namesHint, "%q is not the name of a storage account", oneLine(in.Account))
	case !containerName.MatchString(in.Name):
		return nil, failure(namesHint, "%q is not the name of a blob container", oneLine(in.Name))
	case !c.cloud.holds(in):
		return nil, failure("set ARM_ENVIRONMENT or ARM_METADATA_HOSTNAME to the backend's cloud",
			"the backend of %s is in another Azure cloud than this run", in)
	case in.ResourceGroup != "" && in.Subscription != "":
		return c.blobService(ctx, fmt.Sprintf("/subscriptions/%s/resourceGroups/%s/providers/%s/%s",
			in.Subscription, in.ResourceGroup, accountType, in.Account))
	case len(c.cloud.storage.domains) == 0:
		return nil, failure("set lookup_blob_endpoint, subscription_id and resource_group_name in the backend",
			"the cloud names no storage suffix, so the address of %s is not known", in)
	}
	return &url.URL{Scheme: "https", Host: in.Account + "." + c.cloud.storage.domains[0], Path: "/"}, nil
}

// holds reports whether a Terraform backend is in this cloud. In another cloud, a storage account of the same
// name may belong to someone else.
func (c *azureCloud) holds(in nsg.StateContainer) bool {
	if in.MetadataHost != "" {
		manager, _ := parseHTTPS(c.manager.endpoint)
		return strings.EqualFold(hostOf(in.MetadataHost), manager.Host)
	}
	named := cloudNamed(in.Cloud)
	return in.Cloud == "" || c.custom || named != nil && named.manager.endpoint == c.manager.endpoint
}
