package azure

import (
	"bytes"
	"cmp"
	"context"
	"crypto"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"software.sslmate.com/src/go-pkcs12"
)

// The environment picks exactly one of azidentity's credentials, and no other is tried: acting
// as someone else is worse than failing. azidentity itself reads none of the ARM_* variables.

// signIn fills in an [identity] from the environment variables.
type signIn struct {
	*identity
	env         variables
	options     policy.ClientOptions
	customCloud bool
	// tenant and client are the application's tenant id and client id, or "" if unknown. prefix is "ARM" or "AZURE",
	// whichever set of variables is in use.
	tenant, client, prefix string
}

// findIdentity returns the identity that the environment selects. The tenant argument is the default tenant.
func findIdentity(c *connection, env variables, tenant string) (*identity, error) {
	booleansErr := env.checkBooleans("ARM_USE_OIDC", "ARM_USE_AKS_WORKLOAD_IDENTITY", "ARM_USE_MSI", "ARM_USE_CLI")
	client, err := env.valueOrFile("ARM_CLIENT_ID")
	if err := cmp.Or(booleansErr, err); err != nil {
		return nil, err
	}
	s := &signIn{
		identity: &identity{}, env: env, customCloud: c.cloud.custom,
		options: policy.ClientOptions{Transport: c.wire, Cloud: c.cloud.Configuration},
		tenant:  cmp.Or(env.get("ARM_TENANT_ID", "AZURE_TENANT_ID"), tenant), client: client, prefix: "ARM",
	}
	return s.identity, s.choose(tenant != "")
}

// choose picks the credential. It checks the azurerm provider's variables in the provider's order, then
// azidentity's variables, and falls back to the Azure CLI. oneTenant means that all NSGs are in s.tenant.
func (s *signIn) choose(oneTenant bool) error {
	const credentials = "ARM_CLIENT_SECRET, ARM_CLIENT_CERTIFICATE_PATH, ARM_USE_OIDC=true or ARM_USE_MSI=true"
	env := s.env
	oidcToken := env.first("ARM_OIDC_TOKEN", "ARM_OIDC_TOKEN_FILE_PATH", "ARM_OIDC_REQUEST_TOKEN")
	partial := env.first("ARM_CLIENT_ID", "ARM_CLIENT_ID_FILE_PATH", "ARM_CLIENT_CERTIFICATE_PASSWORD",
		"AZURE_CLIENT_ID", "AZURE_CLIENT_CERTIFICATE_PASSWORD")
	// An AZURE_* credential is not used if ARM_CLIENT_ID names another application.
	isSameClient := s.client == "" || strings.EqualFold(s.client, env.get("AZURE_CLIENT_ID"))
	switch {
	case env.has("ARM_CLIENT_CERTIFICATE", "ARM_CLIENT_CERTIFICATE_PATH"):
		return s.useCertificate(env.first("ARM_CLIENT_CERTIFICATE", "ARM_CLIENT_CERTIFICATE_PATH"))
	case env.has("ARM_CLIENT_SECRET", "ARM_CLIENT_SECRET_FILE_PATH"):
		return s.useSecret()
	case env.is("ARM_USE_AKS_WORKLOAD_IDENTITY", true):
		return s.useWorkloadIdentity()
	case env.is("ARM_USE_OIDC", true):
		return s.useOIDC()
	case env.is("ARM_USE_MSI", true):
		return s.useManagedIdentity()
	case env.has(oidcToken) && !env.has("ARM_USE_OIDC"):
		return failure("set ARM_USE_OIDC to true to sign in with it, or to false to ignore it",
			"%s is set, but ARM_USE_OIDC is not", oidcToken)
	case isSameClient && env.has("AZURE_CLIENT_SECRET"):
		return s.withSDKVariables().useSecret()
	case isSameClient && env.has("AZURE_CLIENT_CERTIFICATE_PATH"):
		return s.withSDKVariables().useCertificate("AZURE_CLIENT_CERTIFICATE_PATH")
	case isSameClient && env.has("AZURE_FEDERATED_TOKEN_FILE"):
		return s.withSDKVariables().useWorkloadIdentity()
	case env.has(partial) && !env.is("ARM_USE_CLI", true):
		return failure("set "+credentials+"; or ARM_USE_CLI=true to use `az login`",
			"%s is set, but no credential goes with it", partial)
	case env.is("ARM_USE_CLI", false):
		return failure("set ARM_TENANT_ID, ARM_CLIENT_ID and one of "+credentials,
			"there is no way to sign in: no ARM_* or AZURE_* credential is set, and ARM_USE_CLI is false")
	}
	s.useCLI(oneTenant)
	return nil
}

// withSDKVariables switches s to the client id and tenant id in the AZURE_* variables, and returns s.
func (s *signIn) withSDKVariables() *signIn {
	s.prefix = "AZURE"
	s.client = s.env.get("AZURE_CLIENT_ID")
	s.tenant = cmp.Or(s.env.get("AZURE_TENANT_ID"), s.tenant)
	return s
}

// newCredential builds one of azidentity's credentials.
type newCredential func() (azcore.TokenCredential, error)

// getToken builds a new credential for each call, since a reused credential would return its cached token.
func (build newCredential) getToken(ctx context.Context, account requestScope) (azcore.AccessToken, error) {
	credential, err := build()
	if err != nil {
		return azcore.AccessToken{}, err
	}
	scopes := []string{account.service.audience + "/.default"}
	return credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: scopes})
}

// use selects a credential. It builds the credential at once, to report wrong settings before any request.
func (s *signIn) use(name, hint string, build newCredential) error {
	s.name = name
	s.hint = hint
	s.getToken = build.getToken
	if _, err := build(); err != nil {
		return s.failure(err)
	}
	return nil
}

// useApplication selects a credential as [signIn.use] does, but fails if the tenant id or the client id is missing.
func (s *signIn) useApplication(name, check string, build newCredential) error {
	var missing []string
	if s.tenant == "" {
		missing = append(missing, s.prefix+"_TENANT_ID")
	}
	if s.client == "" {
		missing = append(missing, s.prefix+"_CLIENT_ID")
	}
	if names := strings.Join(missing, " and "); names != "" {
		return failure("set "+names, "cannot sign in with %s without %s", name, names)
	}
	return s.use(name, fmt.Sprintf("check %[1]s_TENANT_ID, %[1]s_CLIENT_ID and that %s", s.prefix, check), build)
}

func (s *signIn) useSecret() error {
	variable := s.prefix + "_CLIENT_SECRET"
	secret, err := s.env.valueOrFile(variable)
	if err != nil {
		return err
	}
	options := azidentity.ClientSecretCredentialOptions{
		ClientOptions: s.options, DisableInstanceDiscovery: s.customCloud,
	}
	return s.useApplication("the client secret in "+s.env.first(variable, variable+"_FILE_PATH"),
		"the secret is its value, not its id, and has not expired", func() (azcore.TokenCredential, error) {
			return azidentity.NewClientSecretCredential(s.tenant, s.client, s.keepSecret(secret), &options)
		})
}

// useCertificate signs in with a certificate. The variable holds the certificate's path, or its bytes in base64.
func (s *signIn) useCertificate(variable string) error {
	data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(s.env.get(variable)), ""))
	if strings.HasSuffix(variable, "_PATH") {
		data, err = s.env.file(variable)
	} else if err != nil {
		err = failure("set it to the output of `base64 < FILE`, or use "+variable+"_PATH", "%s is not base64", variable)
	}
	if err != nil {
		return err
	}
	password := s.prefix + "_CLIENT_CERTIFICATE_PASSWORD"
	chain, key, err := parseCertificate(data, s.env(password))
	if err != nil {
		return failure("give a PKCS#12 file with its password in "+password+", or PEM with an unencrypted RSA key",
			"cannot read the certificate in %s: %s", variable, oneLine(err.Error()))
	}
	options := azidentity.ClientCertificateCredentialOptions{
		ClientOptions: s.options, DisableInstanceDiscovery: s.customCloud,
	}
	const check = "the certificate is registered for the application and has not expired"
	return s.useApplication("the certificate in "+variable, check, func() (azcore.TokenCredential, error) {
		return azidentity.NewClientCertificateCredential(s.tenant, s.client, chain, key, &options)
	})
}

func parseCertificate(data []byte, password string) ([]*x509.Certificate, crypto.PrivateKey, error) {
	if bytes.Contains(data, []byte("-----BEGIN ")) {
		return azidentity.ParseCertificates(data, nil)
	}
	// azidentity cannot read the PKCS#12 files that OpenSSL 3 writes.
	key, leaf, issuers, err := pkcs12.DecodeChain(data, password)
	if err != nil && !errors.Is(err, pkcs12.ErrIncorrectPassword) {
		err = errors.New("it is neither PEM nor PKCS#12 with a key")
	}
	return append([]*x509.Certificate{leaf}, issuers...), key, err
}

func (s *signIn) useManagedIdentity() error {
	endpoint, err := url.Parse(s.env.get("ARM_MSI_ENDPOINT"))
	if err != nil || s.env.has("ARM_MSI_ENDPOINT") && endpoint.Host == "" {
		return failure("unset it to use the host's own endpoint", "ARM_MSI_ENDPOINT is not a URL")
	}
	options := azidentity.ManagedIdentityCredentialOptions{ClientOptions: s.options}
	if client := cmp.Or(s.client, s.env.get("AZURE_CLIENT_ID")); client != "" {
		options.ID = azidentity.ClientID(client)
	}
	// azidentity has no option for the endpoint or the API version, which the azurerm provider lets the user set.
	options.Transport = transportFunc(func(req *http.Request) (*http.Response, error) {
		if endpoint.Host != "" {
			req.URL = endpoint.ResolveReference(&url.URL{RawQuery: req.URL.RawQuery})
			req.Host = endpoint.Host
		}
		if version := s.env.get("ARM_MSI_API_VERSION"); version != "" {
			query := req.URL.Query()
			query.Set("api-version", version)
			req.URL.RawQuery = query.Encode()
		}
		return s.options.Transport.Do(req)
	})
	const hint = "run on an Azure host that has an identity, and name a user-assigned identity in ARM_CLIENT_ID; " +
		"or unset ARM_USE_MSI"
	return s.use("the managed identity that ARM_USE_MSI asks for", hint,
		func() (azcore.TokenCredential, error) { return azidentity.NewManagedIdentityCredential(&options) })
}
