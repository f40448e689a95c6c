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

// The names come from a repository's files and become part of a URL, so they must
// be plain: an account named "example.com/" would choose the host.
var (
	accountName   = regexp.MustCompile(`^[a-z0-9]{3,24}$`)
	containerName = regexp.MustCompile(`^[a-z0-9$][a-z0-9-]{2,62}$`)
)

// StateBlobs lists the blobs whose names start with prefix.
func (c *Client) StateBlobs(ctx context.Context, in nsg.StateContainer, prefix string) ([]nsg.StateBlob, error) {
	box, err := c.stateContainer(ctx, in)
	if err != nil {
		return nil, err
	}
	listed, err := box.list(ctx, prefix)
	if err != nil {
		return nil, err
	}
	blobs := make([]nsg.StateBlob, len(listed))
	for i, blob := range listed {
		blobs[i] = nsg.StateBlob{Name: blob.Name, Size: blob.Size, Checksum: blob.MD5, Leased: blob.Lease == "locked"}
	}
	return blobs, nil
}

// OpenStateBlob reads a blob of [Client.StateBlobs]. It takes no lease.
func (c *Client) OpenStateBlob(ctx context.Context, in nsg.StateContainer, blob nsg.StateBlob) (io.Reader, error) {
	box, err := c.stateContainer(ctx, in)
	if err != nil {
		return nil, err
	}
	r := box.get("read "+in.String()+"/"+blob.Name, box.blobURL(blob.Name))
	return c.openBlob(ctx, r, blob.Size > partSize)
}

func (c *Client) stateContainer(ctx context.Context, in nsg.StateContainer) (container, error) {
	service, err := c.stateService(ctx, in)
	if err != nil {
		return container{}, err
	}
	box := container{
		client: c, url: service.JoinPath(in.Name), typedHost: true, listing: "list the states in " + in.String(),
		subscription: in.Subscription, sasToken: strings.TrimPrefix(strings.TrimSpace(in.SASToken), "?"),
	}
	box.hints = map[string]string{
		"AuthorizationFailure": "the firewall of storage account " + in.Account + " keeps this machine out; run from " +
			"a network that it admits, or add this machine's address with `az storage account network-rule add`",
		"BlobArchived": "the state is in the archive tier; rehydrate it with `az storage blob set-tier --tier Hot`",
		"BlobNotFound": "the state was deleted a moment ago; run again",
		"ContainerNotFound": "check container_name; `az storage container list --auth-mode login --account-name " +
			in.Account + " -o table` shows the containers",
	}
	if box.sasToken != "" {
		const renew = "use a SAS token that has not expired and may read and list the container, or leave out " +
			"sas_token and ARM_SAS_TOKEN to sign in as usual"
		box.hints["AuthorizationFailure"] += "; failing that, " + renew
		box.hints["AuthenticationFailed"] = renew
		box.hints["AuthorizationPermissionMismatch"] = renew
	}
	return box, nil
}

// stateService returns where the container's storage account serves blobs.
func (c *Client) stateService(ctx context.Context, in nsg.StateContainer) (*url.URL, error) {
	const namesHint = "check storage_account_name and container_name: Azure allows only lower-case letters and " +
		"digits there, and hyphens in a container's name"
	switch {
	case !accountName.MatchString(in.Account):
		return nil, failure(namesHint, "%q is not the name of a storage account", oneLine(in.Account))
	case !containerName.MatchString(in.Name):
		return nil, failure(namesHint, "%q is not the name of a blob container", oneLine(in.Name))
	case !c.isCloudOf(in):
		return nil, failure("set ARM_ENVIRONMENT or ARM_METADATA_HOSTNAME to the backend's cloud",
			"the backend of %s is in another Azure cloud than this run", in)
	case in.ResourceGroup != "" && in.Subscription != "":
		id := fmt.Sprintf("/subscriptions/%s/resourceGroups/%s/providers/Microsoft.Storage/storageAccounts/%s",
			in.Subscription, in.ResourceGroup, in.Account)
		return c.blobServices.get(id, func() (*url.URL, error) { return c.blobService(ctx, id) })
	case len(c.cloud.blobDomains) == 0:
		return nil, failure("set lookup_blob_endpoint, subscription_id and resource_group_name in the backend",
			"the cloud names no storage suffix, so the address of %s is not known", in)
	}
	return &url.URL{Scheme: "https", Host: in.Account + "." + c.cloud.blobDomains[0], Path: "/"}, nil
}

// isCloudOf reports whether a backend is in the client's cloud. In another cloud,
// a storage account of the same name is a stranger's.
func (c *Client) isCloudOf(in nsg.StateContainer) bool {
	if in.MetadataHost != "" {
		return strings.EqualFold(hostOf(in.MetadataHost), c.cloud.resourceManager.Host)
	}
	if in.Cloud == "" || c.cloud.custom {
		return true
	}
	named, isKnown := cloudNamed(in.Cloud)
	return isKnown && named.authority == c.cloud.authority
}
