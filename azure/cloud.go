package azure

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/cloud"
	"github.com/Azure/azure-sdk-for-go/sdk/monitor/azquery"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// azureCloud is one of Azure's clouds, with the services that this package uses in it.
type azureCloud struct {
	cloud.Configuration
	manager, storage, analytics *service
	// custom is set for a cloud from ARM_METADATA_HOSTNAME. Microsoft Entra ID may not know its sign-in host.
	custom bool
}

// A service is one of Azure's APIs. Its access tokens go to its hosts and nowhere else.
type service struct {
	name, audience string
	// endpoint is "" for Storage, where each account has its own host under one of the domains.
	endpoint string
	domains  []string
	// emulatorHost, if set, is also allowed, on any port. An emulated cloud runs all its services on one machine.
	emulatorHost string
}

func newCloud(configuration cloud.Configuration, blobDomains ...string) *azureCloud {
	manager := configuration.Services[cloud.ResourceManager]
	analytics := configuration.Services[azquery.ServiceNameLogs]
	return &azureCloud{
		Configuration: configuration,
		manager:       &service{name: "Azure Resource Manager", audience: manager.Audience, endpoint: manager.Endpoint},
		analytics:     &service{name: "Log Analytics", audience: analytics.Audience, endpoint: analytics.Endpoint},
		storage:       &service{name: "Azure Storage", audience: "https://storage.azure.com", domains: blobDomains},
	}
}

// checkHost returns an error unless link is an https URL on one of the service's hosts.
func (s *service) checkHost(link *url.URL) error {
	host := strings.ToLower(link.Hostname())
	endpoint, isSingle := parseHTTPS(s.endpoint)
	isOwn := host == s.emulatorHost ||
		isSingle && strings.EqualFold(host, endpoint.Hostname()) && httpsPort(link) == httpsPort(endpoint) ||
		slices.ContainsFunc(s.domains, func(domain string) bool { return strings.HasSuffix(host, "."+domain) })
	if isOwn && host != "" && link.Scheme == "https" { // Go would send https://:443 to this machine
		return nil
	}
	domains := cmp.Or(strings.Join(s.domains, " or "), "the cloud's storage suffix")
	return failure("check ARM_ENVIRONMENT, ARM_METADATA_HOSTNAME and any proxy that rewrites replies",
		"Azure's reply points to %q, but the access token is only for %s",
		link.Scheme+"://"+link.Host, cmp.Or(s.endpoint, "https hosts under "+domains))
}

func httpsPort(link *url.URL) string { return cmp.Or(link.Port(), "443") }

// cloudNamed returns the cloud that the azurerm provider knows by that name, or nil.
func cloudNamed(name string) *azureCloud {
	switch strings.ToLower(name) {
	case "", "public", "global", "azurecloud", "azurepubliccloud":
		return newCloud(cloud.AzurePublic, "blob.core.windows.net", "blob.storage.azure.net")
	case "usgovernment", "usgovernmentl4", "usgovernmentl5", "dod", "azureusgovernment", "azureusgovernmentcloud":
		return newCloud(cloud.AzureGovernment, "blob.core.usgovcloudapi.net")
	case "china", "azurechinacloud":
		return newCloud(cloud.AzureChina, "blob.core.chinacloudapi.cn")
	}
	return nil
}

// findCloud returns the cloud that the environment names.
func findCloud(ctx context.Context, c *connection, env variables) (*azureCloud, error) {
	const hint = "set ARM_ENVIRONMENT to public, usgovernment or china, or ARM_METADATA_HOSTNAME for another cloud"
	if host := env.get("ARM_METADATA_HOSTNAME"); host != "" {
		return customCloud(ctx, c, hostOf(host))
	}
	name := env.get("ARM_ENVIRONMENT")
	if authority := env.get("AZURE_AUTHORITY_HOST"); name == "" && authority != "" {
		for _, known := range []*azureCloud{cloudNamed("public"), cloudNamed("usgovernment"), cloudNamed("china")} {
			if strings.EqualFold(hostOf(known.ActiveDirectoryAuthorityHost), hostOf(authority)) {
				return known, nil
			}
		}
		return nil, failure(hint, "AZURE_AUTHORITY_HOST is %q, which belongs to no known cloud", authority)
	}
	if known := cloudNamed(name); known != nil {
		return known, nil
	}
	return nil, failure(hint, "ARM_ENVIRONMENT is %q, which is not a known cloud", name)
}

// hostOf strips "https://" and trailing slashes from a host name that the user typed.
func hostOf(text string) string { return strings.TrimRight(strings.TrimPrefix(text, "https://"), "/") }

// customCloud asks a cloud's metadata service for its endpoints.
func customCloud(ctx context.Context, c *connection, host string) (*azureCloud, error) {
	const hint = "set ARM_METADATA_HOSTNAME to the host of the cloud's Resource Manager, as HOST or HOST:PORT"
	origin, isHTTPS := parseHTTPS("https://" + host)
	if !isHTTPS || origin.Host != host {
		return nil, failure(hint, "ARM_METADATA_HOSTNAME is not a host name")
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
	what := "read the cloud's endpoints from " + host
	link := origin.String() + "/metadata/endpoints?api-version=2022-09-01"
	_, err := c.decode(ctx, apiRequest{what: what, url: link}, &metadata)
	if errors.Is(err, nsg.ErrNotFound) || errors.Is(err, errUnreadable) {
		return nil, failure(hint, "%v", err)
	}
	if err != nil {
		return nil, err
	}

	auth := metadata.Authentication
	// Azure Stack's metadata omits the Resource Manager endpoint, so default to the metadata host.
	manager, hasManager := parseHTTPS(strings.TrimRight(cmp.Or(metadata.ResourceManager, origin.String()), "/"))
	_, hasLogin := parseHTTPS(auth.LoginEndpoint)
	if !hasManager || !hasLogin || len(auth.Audiences) == 0 || auth.Audiences[0] == "" {
		return nil, failure(hint,
			"cannot %s: the reply lacks https endpoints for sign-in and Resource Manager, or an audience", what)
	}
	services := map[cloud.ServiceName]cloud.ServiceConfiguration{
		cloud.ResourceManager: {Audience: auth.Audiences[0], Endpoint: manager.String()},
	}
	if analytics, hasAnalytics := parseHTTPS(metadata.Analytics); hasAnalytics {
		audience := "https://" + analytics.Host
		services[azquery.ServiceNameLogs] = cloud.ServiceConfiguration{Audience: audience, Endpoint: audience + "/v1"}
	}
	found := newCloud(cloud.Configuration{ActiveDirectoryAuthorityHost: auth.LoginEndpoint, Services: services})
	found.custom = true
	found.storage.emulatorHost = strings.ToLower(manager.Hostname())
	if suffix := metadata.Suffixes.Storage; suffix != "" {
		found.storage.domains = []string{"blob." + strings.ToLower(suffix)}
	}
	return found, nil
}

// parseHTTPS parses a URL, and reports whether it is https and has a host. Secrets are sent only to such URLs.
func parseHTTPS(text string) (link *url.URL, isHTTPS bool) {
	link, err := url.Parse(text)
	return link, err == nil && link.Scheme == "https" && link.Hostname() != ""
}
