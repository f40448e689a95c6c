package azure

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/monitor/azquery"
	"github.com/go-json-experiment/json"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// endpoints describe one cloud.
type endpoints struct {
	// authority signs us in, for tokens that are meant for audience.
	authority, audience string
	// resourceManager is https, and its path has no trailing slash.
	resourceManager *url.URL
	// blobDomains are those under which storage accounts serve blobs.
	blobDomains []string
	// analytics is the host of the Log Analytics API. A custom cloud may have none.
	analytics string
	// custom is set for a cloud that Microsoft's directory does not know.
	custom bool
}

func (e endpoints) configuration() cloud.Configuration {
	return cloud.Configuration{
		ActiveDirectoryAuthorityHost: e.authority,
		Services: map[cloud.ServiceName]cloud.ServiceConfiguration{
			cloud.ResourceManager:   {Audience: e.audience, Endpoint: e.resourceManager.String()},
			azquery.ServiceNameLogs: {Audience: "https://" + e.analytics, Endpoint: "https://" + e.analytics + "/v1"},
		},
	}
}

var (
	publicCloud = endpoints{
		authority:       "https://login.microsoftonline.com/",
		audience:        "https://management.core.windows.net/",
		resourceManager: &url.URL{Scheme: "https", Host: "management.azure.com"},
		blobDomains:     []string{"blob.core.windows.net", "blob.storage.azure.net"},
		analytics:       "api.loganalytics.io",
	}
	governmentCloud = endpoints{
		authority:       "https://login.microsoftonline.us/",
		audience:        "https://management.core.usgovcloudapi.net/",
		resourceManager: &url.URL{Scheme: "https", Host: "management.usgovcloudapi.net"},
		blobDomains:     []string{"blob.core.usgovcloudapi.net"},
		analytics:       "api.loganalytics.us",
	}
	chinaCloud = endpoints{
		authority:       "https://login.chinacloudapi.cn/",
		audience:        "https://management.core.chinacloudapi.cn/",
		resourceManager: &url.URL{Scheme: "https", Host: "management.chinacloudapi.cn"},
		blobDomains:     []string{"blob.core.chinacloudapi.cn"},
		analytics:       "api.loganalytics.azure.cn",
	}
)

// findCloud returns the cloud that the environment names.
func (c *Client) findCloud(ctx context.Context) (endpoints, error) {
	const hint = "set ARM_ENVIRONMENT to public, usgovernment or china, or ARM_METADATA_HOSTNAME for another cloud"
	if host := c.env.get("ARM_METADATA_HOSTNAME"); host != "" {
		return c.customCloud(ctx, host)
	}
	name := c.env.get("ARM_ENVIRONMENT")
	if authority := c.env.get("AZURE_AUTHORITY_HOST"); name == "" && authority != "" {
		for _, e := range []endpoints{publicCloud, governmentCloud, chinaCloud} {
			if strings.EqualFold(hostOf(e.authority), hostOf(authority)) {
				return e, nil
			}
		}
		return endpoints{}, failure(hint, "AZURE_AUTHORITY_HOST is %q, which belongs to no known cloud", authority)
	}
	named, isKnown := cloudNamed(name)
	if !isKnown {
		return endpoints{}, failure(hint, "ARM_ENVIRONMENT is %q, which is not a known cloud", name)
	}
	return named, nil
}

// cloudNamed takes the names that the azurerm provider takes.
func cloudNamed(name string) (named endpoints, isKnown bool) {
	switch strings.ToLower(name) {
	case "", "public", "global", "azurecloud", "azurepubliccloud":
		return publicCloud, true
	case "usgovernment", "usgovernmentl4", "usgovernmentl5", "dod", "azureusgovernment", "azureusgovernmentcloud":
		return governmentCloud, true
	case "china", "azurechinacloud":
		return chinaCloud, true
	}
	return endpoints{}, false
}

// hostOf takes a host name as people write it, with or without https://.
func hostOf(s string) string { return strings.TrimRight(strings.TrimPrefix(s, "https://"), "/") }

// customCloud asks a cloud's metadata service for its endpoints.
func (c *Client) customCloud(ctx context.Context, host string) (endpoints, error) {
	const hint = "set ARM_METADATA_HOSTNAME to the host of the cloud's Resource Manager, as HOST or HOST:PORT"
	origin, err := parseHTTPS("https://" + hostOf(host))
	if err != nil || origin.Host != hostOf(host) {
		return endpoints{}, &nsg.Error{Message: "ARM_METADATA_HOSTNAME is not a host name", Hint: hint}
	}
	what := "read the cloud's endpoints from " + origin.Host
	rep, err := c.send(ctx, request{what: what, url: origin.String() + "/metadata/endpoints?api-version=2022-09-01"})
	if errors.Is(err, nsg.ErrNotFound) {
		return endpoints{}, &nsg.Error{Message: err.Error(), Hint: hint}
	}
	if err != nil {
		return endpoints{}, err
	}

	var metadata struct {
		ResourceManager string `json:"resourceManager"`
		Authentication  struct {
			LoginEndpoint string   `json:"loginEndpoint"`
			Audiences     []string `json:"audiences"`
		} `json:"authentication"`
		Analytics string `json:"logAnalyticsResourceId"`
		Suffixes  struct {
			Storage string `json:"storage"`
		} `json:"suffixes"`
	}
	err = json.Unmarshal(rep.body, &metadata)
	auth := metadata.Authentication
	// Azure Stack leaves its own address out.
	manager, managerErr := parseHTTPS(cmp.Or(metadata.ResourceManager, origin.String()))
	_, loginErr := parseHTTPS(auth.LoginEndpoint)
	if cmp.Or(err, managerErr, loginErr) != nil || len(auth.Audiences) == 0 || auth.Audiences[0] == "" {
		return endpoints{}, failure(hint,
			"cannot %s: the reply lacks https endpoints for sign-in and Resource Manager, or an audience", what)
	}
	manager.Path = strings.TrimRight(manager.Path, "/")
	e := endpoints{authority: auth.LoginEndpoint, audience: auth.Audiences[0], resourceManager: manager, custom: true}
	if suffix := metadata.Suffixes.Storage; suffix != "" {
		e.blobDomains = []string{"blob." + strings.ToLower(suffix)}
	}
	if analytics, err := parseHTTPS(metadata.Analytics); err == nil {
		e.analytics = analytics.Host
	}
	return e, nil
}

// parseHTTPS reads a URL to which a secret may be sent. Its error does not
// quote the URL.
func parseHTTPS(s string) (*url.URL, error) {
	u, err := url.Parse(s)
	if err != nil || u.Scheme != "https" || u.Hostname() == "" {
		return nil, errors.New("not an https URL")
	}
	return u, nil
}
