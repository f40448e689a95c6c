package azure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
)

// useOIDC signs in with an OIDC ID token, which it reads or requests itself. azidentity has no credential for
// GitHub Actions, and its credential for Azure Pipelines does not read the azurerm provider's variables.
func (s *signIn) useOIDC() error {
	env := s.env
	if variable := env.first("ARM_OIDC_TOKEN", "ARM_OIDC_TOKEN_FILE_PATH"); env.has(variable) {
		return s.useStoredIDToken("the OIDC token in "+variable, env.valueOrFile, "ARM_OIDC_TOKEN")
	}
	serviceConnection := env.get("ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID", "ARM_OIDC_AZURE_SERVICE_CONNECTION_ID",
		"AZURESUBSCRIPTION_SERVICE_CONNECTION_ID")
	urlName := env.first("ARM_OIDC_REQUEST_URL", "ACTIONS_ID_TOKEN_REQUEST_URL", "SYSTEM_OIDCREQUESTURI")
	bearer := s.keepSecret(env.get("ARM_OIDC_REQUEST_TOKEN", "ACTIONS_ID_TOKEN_REQUEST_TOKEN", "SYSTEM_ACCESSTOKEN"))
	if !env.has(urlName) || bearer == "" || urlName == "SYSTEM_OIDCREQUESTURI" && serviceConnection == "" {
		return failure("set ARM_OIDC_TOKEN or ARM_OIDC_TOKEN_FILE_PATH; in GitHub Actions, grant `id-token: write`; "+
			"in Azure Pipelines, set SYSTEM_ACCESSTOKEN and ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID",
			"ARM_USE_OIDC is true, but there is no OIDC token and no complete way to request one")
	}
	issuer, isHTTPS := parseHTTPS(env.get(urlName))
	if !isHTTPS {
		return failure("leave it as the CI system sets it", "%s is not an https URL", urlName)
	}

	name := "OIDC from GitHub Actions"
	method := http.MethodGet
	query := issuer.Query()
	if serviceConnection != "" {
		name = "OIDC from Azure Pipelines"
		method = http.MethodPost
		query.Set("api-version", cmp.Or(query.Get("api-version"), "7.1"))
		query.Set("serviceConnectionId", cmp.Or(query.Get("serviceConnectionId"), serviceConnection))
	} else if !query.Has("audience") {
		query.Set("audience", "api://AzureADTokenExchange")
	}
	issuer.RawQuery = query.Encode()
	return s.useIDToken(name, func(ctx context.Context) (string, error) {
		return s.requestIDToken(ctx, method, issuer, bearer)
	})
}

// requestIDToken asks a CI system for an ID token.
func (s *signIn) requestIDToken(ctx context.Context, method string, issuer *url.URL, bearer string) (string, error) {
	req, err := runtime.NewRequest(ctx, method, issuer.String())
	if err != nil {
		return "", errors.New("the token request is malformed")
	}
	header := req.Raw().Header
	header.Set("Authorization", "Bearer "+bearer)
	header.Set("Accept", "application/json")
	header.Set("Content-Type", "application/json")
	header.Set("X-TFS-FedAuthRedirect", "Suppress") // get a 401 instead of a sign-in page
	resp, err := runtime.NewPipeline("nsgtidy", "", runtime.PipelineOptions{}, &s.options).Do(req)
	if err != nil {
		return "", fmt.Errorf("requesting an ID token from %s: %w", issuer.Host, err)
	}
	defer resp.Body.Close()
	var body jsonObject
	err = runtime.UnmarshalAsJSON(resp, &body)
	token := cmp.Or(body.text("value"), body.text("oidcToken")) // from GitHub, or from Azure Pipelines
	if err != nil || resp.StatusCode != http.StatusOK || token == "" {
		return "", fmt.Errorf("%s answered %d, with no ID token", issuer.Host, resp.StatusCode)
	}
	return token, nil
}

// useWorkloadIdentity signs in with the token that Kubernetes projects into a pod.
func (s *signIn) useWorkloadIdentity() error {
	const variable = "AZURE_FEDERATED_TOKEN_FILE"
	if !s.env.has(variable) {
		return failure("label the pod azure.workload.identity/use=true",
			"ARM_USE_AKS_WORKLOAD_IDENTITY is true, but %s is not set", variable)
	}
	s.client = cmp.Or(s.client, s.env.get("AZURE_CLIENT_ID"))
	return s.useStoredIDToken("the workload identity in "+variable, s.env.text, variable)
}

// useStoredIDToken signs in with an ID token from a variable or a file. It reads the token at once, so that a
// wrong path is reported before any request.
func (s *signIn) useStoredIDToken(name string, read func(variable string) (string, error), variable string) error {
	if _, err := read(variable); err != nil {
		return err
	}
	return s.useIDToken(name, func(context.Context) (string, error) { return read(variable) })
}

// useIDToken calls idToken for every sign-in, since ID tokens last only minutes.
func (s *signIn) useIDToken(name string, idToken func(context.Context) (string, error)) error {
	assertion := func(ctx context.Context) (string, error) {
		token, err := idToken(ctx)
		return s.keepSecret(token), err
	}
	options := azidentity.ClientAssertionCredentialOptions{
		ClientOptions: s.options, DisableInstanceDiscovery: s.customCloud,
	}
	const check = "a federated credential of the application matches the token's issuer, subject and audience"
	return s.useApplication(name, check, func() (azcore.TokenCredential, error) {
		return azidentity.NewClientAssertionCredential(s.tenant, s.client, assertion, &options)
	})
}
