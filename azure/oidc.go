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
	"github.com/go-json-experiment/json"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// An assertion returns an ID token to exchange for an access token. It is
// called for every sign-in, since such tokens last only minutes.
type assertion func(context.Context) (string, error)

// oidc finds the ID token that ARM_USE_OIDC promises.
func (s *signIn) oidc() (identity, error) {
	env := s.env
	if source := env.first("ARM_OIDC_TOKEN", "ARM_OIDC_TOKEN_FILE_PATH"); env.get(source) != "" {
		read := func() (string, error) { return env.valueOrFile("ARM_OIDC_TOKEN") }
		return s.stored("the OIDC token in "+source, read)
	}
	connection := env.get("ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID", "ARM_OIDC_AZURE_SERVICE_CONNECTION_ID",
		"AZURESUBSCRIPTION_SERVICE_CONNECTION_ID")
	urlName := env.first("ARM_OIDC_REQUEST_URL", "ACTIONS_ID_TOKEN_REQUEST_URL", "SYSTEM_OIDCREQUESTURI")
	bearer := env.get("ARM_OIDC_REQUEST_TOKEN", "ACTIONS_ID_TOKEN_REQUEST_TOKEN", "SYSTEM_ACCESSTOKEN")
	if env.get(urlName) == "" || bearer == "" || urlName == "SYSTEM_OIDCREQUESTURI" && connection == "" {
		return identity{}, &nsg.Error{
			Message: "ARM_USE_OIDC is true, but there is no OIDC token and no complete way to request one",
			Hint: "set ARM_OIDC_TOKEN or ARM_OIDC_TOKEN_FILE_PATH; in GitHub Actions, grant `id-token: write`; " +
				"in Azure Pipelines, set SYSTEM_ACCESSTOKEN and ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID",
		}
	}
	issuer, err := parseHTTPS(env.get(urlName))
	if err != nil {
		return identity{}, failure("leave it as the CI system sets it", "%s is %v", urlName, err)
	}
	s.secrets.add(bearer)

	name := "OIDC from GitHub Actions"
	method := http.MethodGet
	query := issuer.Query()
	if connection != "" {
		name = "OIDC from Azure Pipelines"
		method = http.MethodPost
		query.Set("api-version", cmp.Or(query.Get("api-version"), "7.1"))
		query.Set("serviceConnectionId", cmp.Or(query.Get("serviceConnectionId"), connection))
	} else if !query.Has("audience") {
		query.Set("audience", "api://AzureADTokenExchange")
	}
	issuer.RawQuery = query.Encode()
	return s.federated(name, func(ctx context.Context) (string, error) {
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
	header.Set("X-TFS-FedAuthRedirect", "Suppress") // a 401 in place of a sign-in page
	resp, err := runtime.NewPipeline("nsgtidy", "", runtime.PipelineOptions{}, &s.options).Do(req)
	if err != nil {
		return "", fmt.Errorf("requesting an ID token from %s: %w", issuer.Host, err)
	}
	defer resp.Body.Close()
	var body struct {
		GitHub    string `json:"value"`
		Pipelines string `json:"oidcToken"`
	}
	data, err := runtime.Payload(resp)
	understood := err == nil && resp.StatusCode == http.StatusOK && json.Unmarshal(data, &body) == nil
	if !understood || body.GitHub+body.Pipelines == "" {
		return "", fmt.Errorf("%s answered %d, with no ID token", issuer.Host, resp.StatusCode)
	}
	return cmp.Or(body.GitHub, body.Pipelines), nil
}

// workloadIdentity signs in with the token that Kubernetes projects into a pod.
func (s *signIn) workloadIdentity() (identity, error) {
	const source = "AZURE_FEDERATED_TOKEN_FILE"
	if s.env.get(source) == "" {
		return identity{}, &nsg.Error{
			Message: "ARM_USE_AKS_WORKLOAD_IDENTITY is true, but " + source + " is not set",
			Hint:    "label the pod azure.workload.identity/use=true",
		}
	}
	return s.stored("the workload identity in "+source, func() (string, error) { return s.env.text(source) })
}

// stored signs in with an ID token from a variable or a file. It reads the
// token once now, so that a wrong path is reported before any request.
func (s *signIn) stored(name string, read func() (string, error)) (identity, error) {
	if _, err := read(); err != nil {
		return identity{}, err
	}
	return s.federated(name, func(context.Context) (string, error) { return read() })
}

func (s *signIn) federated(name string, idToken assertion) (identity, error) {
	const check = "that a federated credential of the application matches the token's issuer, subject and audience"
	return s.application(name, check,
		func() (azcore.TokenCredential, error) {
			return azidentity.NewClientAssertionCredential(s.tenant, s.client,
				func(ctx context.Context) (string, error) {
					token, err := idToken(ctx)
					return s.secrets.add(token), err
				},
				&azidentity.ClientAssertionCredentialOptions{
					ClientOptions: s.options, DisableInstanceDiscovery: s.cloud.custom,
				})
		})
}
