package azure

import (
	"bytes"
	"cmp"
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

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// The environment picks exactly one identity, and there is no chain to fall
// down: acting as someone else is worse than failing.

// signIn holds what every way of signing in needs.
type signIn struct {
	env     environment
	cloud   endpoints
	options policy.ClientOptions
	secrets secrets
	// tenant and client name the application, as far as they are known.
	// prefix is ARM or AZURE, whichever set of variables is in use.
	tenant, client, prefix string
}

// choose returns the identity that the environment asks for: the provider's
// variables in the provider's order, then azidentity's, then the Azure CLI.
func (s *signIn) choose() (identity, error) {
	env := s.env
	oidc, oidcErr := env.toggle("ARM_USE_OIDC")
	workload, workloadErr := env.toggle("ARM_USE_AKS_WORKLOAD_IDENTITY")
	managed, managedErr := env.toggle("ARM_USE_MSI")
	cli, cliErr := env.toggle("ARM_USE_CLI")
	client, clientErr := env.valueOrFile("ARM_CLIENT_ID")
	if err := cmp.Or(oidcErr, workloadErr, managedErr, cliErr, clientErr); err != nil {
		return identity{}, err
	}
	set := func(names ...string) bool { return env.get(names...) != "" }
	fallbackTenant := s.tenant
	oidcToken := env.first("ARM_OIDC_TOKEN", "ARM_OIDC_TOKEN_FILE_PATH", "ARM_OIDC_REQUEST_TOKEN")

	s.prefix = "ARM"
	s.client = client
	s.tenant = cmp.Or(env.get("ARM_TENANT_ID", "AZURE_TENANT_ID"), fallbackTenant)
	switch {
	case set("ARM_CLIENT_CERTIFICATE", "ARM_CLIENT_CERTIFICATE_PATH"):
		return s.certificate(env.first("ARM_CLIENT_CERTIFICATE", "ARM_CLIENT_CERTIFICATE_PATH"))
	case set("ARM_CLIENT_SECRET", "ARM_CLIENT_SECRET_FILE_PATH"):
		return s.secret()
	case workload == on:
		s.client = cmp.Or(client, env.get("AZURE_CLIENT_ID"))
		return s.workloadIdentity()
	case oidc == on:
		return s.oidc()
	case managed == on:
		return s.managedIdentity()
	case oidc == unset && set(oidcToken):
		return identity{}, &nsg.Error{
			Message: oidcToken + " is set, but ARM_USE_OIDC is not",
			Hint:    "set ARM_USE_OIDC to true to sign in with it, or to false to ignore it",
		}
	}

	// The AZURE_* variables may complete ARM_CLIENT_ID, but not replace it.
	if client == "" || strings.EqualFold(client, env.get("AZURE_CLIENT_ID")) {
		s.prefix = "AZURE"
		s.client = env.get("AZURE_CLIENT_ID")
		tenant := s.tenant
		s.tenant = cmp.Or(env.get("AZURE_TENANT_ID"), tenant)
		switch {
		case set("AZURE_CLIENT_SECRET"):
			return s.secret()
		case set("AZURE_CLIENT_CERTIFICATE_PATH"):
			return s.certificate("AZURE_CLIENT_CERTIFICATE_PATH")
		case set("AZURE_FEDERATED_TOKEN_FILE"):
			return s.workloadIdentity()
		}
		s.tenant = tenant
	}

	const credentials = "ARM_CLIENT_SECRET, ARM_CLIENT_CERTIFICATE_PATH, ARM_USE_OIDC=true or ARM_USE_MSI=true"
	partial := env.first("ARM_CLIENT_ID", "ARM_CLIENT_ID_FILE_PATH", "ARM_CLIENT_CERTIFICATE_PASSWORD",
		"AZURE_CLIENT_ID", "AZURE_CLIENT_CERTIFICATE_PASSWORD")
	switch {
	case cli != on && set(partial):
		return identity{}, &nsg.Error{
			Message: partial + " is set, but no credential goes with it",
			Hint:    "set " + credentials + "; or ARM_USE_CLI=true to use `az login`",
		}
	case cli == off:
		return identity{}, &nsg.Error{
			Message: "there is no way to sign in: no ARM_* or AZURE_* credential is set, and ARM_USE_CLI is false",
			Hint:    "set ARM_TENANT_ID, ARM_CLIENT_ID and one of " + credentials,
		}
	}
	// A tenant from the caller is known to hold the NSGs, so every request uses it.
	if fallbackTenant != "" {
		return s.cliInTenant()
	}
	return s.cliBySubscription()
}

// application returns the identity of an application, once its tenant and
// client id are known.
func (s *signIn) application(name, hint string, build func() (azcore.TokenCredential, error)) (identity, error) {
	var missing []string
	if s.tenant == "" {
		missing = append(missing, s.prefix+"_TENANT_ID")
	}
	if s.client == "" {
		missing = append(missing, s.prefix+"_CLIENT_ID")
	}
	if len(missing) > 0 {
		return identity{}, &nsg.Error{
			Message: fmt.Sprintf("cannot sign in with %s without %s", name, strings.Join(missing, " and ")),
			Hint:    "set " + strings.Join(missing, " and "),
		}
	}
	return s.identity(name, fmt.Sprintf("check %[1]s_TENANT_ID, %[1]s_CLIENT_ID and %s", s.prefix, hint), build)
}

func (s *signIn) identity(name, hint string, build func() (azcore.TokenCredential, error)) (identity, error) {
	id := identity{name: name, hint: hint, secrets: &s.secrets}
	id.credential = func(string) (azcore.TokenCredential, error) { return build() }
	// What is wrong with the settings is reported before any request.
	if _, err := build(); err != nil {
		return identity{}, id.failure(err)
	}
	return id, nil
}

func (s *signIn) secret() (identity, error) {
	name := s.prefix + "_CLIENT_SECRET"
	secret, err := s.env.valueOrFile(name)
	if err != nil {
		return identity{}, err
	}
	source := s.env.first(name, name+"_FILE_PATH")
	const check = "that the secret is its value, not its id, and has not expired"
	return s.application("the client secret in "+source, check,
		func() (azcore.TokenCredential, error) {
			return azidentity.NewClientSecretCredential(s.tenant, s.client, s.secrets.add(secret),
				&azidentity.ClientSecretCredentialOptions{
					ClientOptions: s.options, DisableInstanceDiscovery: s.cloud.custom,
				})
		})
}

// certificateFile returns the file in a variable, which holds its path or, as
// ARM_CLIENT_CERTIFICATE, its bytes in base64.
func (s *signIn) certificateFile(source string) ([]byte, error) {
	if strings.HasSuffix(source, "_PATH") {
		return s.env.file(source)
	}
	data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(s.env.get(source)), ""))
	if err != nil {
		return nil, failure("set it to the output of `base64 < FILE`, or use "+source+"_PATH",
			"%s is not base64", source)
	}
	return data, nil
}

// certificate signs in with the certificate in a variable.
func (s *signIn) certificate(source string) (identity, error) {
	data, err := s.certificateFile(source)
	if err != nil {
		return identity{}, err
	}
	passwordName := s.prefix + "_CLIENT_CERTIFICATE_PASSWORD"
	chain, key, err := parseCertificate(data, s.env(passwordName))
	if err != nil {
		return identity{}, &nsg.Error{
			Message: fmt.Sprintf("cannot read the certificate in %s: %s", source, oneLine(err.Error())),
			Hint: "give a PKCS#12 file with its password in " + passwordName +
				", or PEM with an unencrypted RSA key",
		}
	}
	const check = "that the certificate is registered for the application and has not expired"
	return s.application("the certificate in "+source, check,
		func() (azcore.TokenCredential, error) {
			return azidentity.NewClientCertificateCredential(s.tenant, s.client, chain, key,
				&azidentity.ClientCertificateCredentialOptions{
					ClientOptions: s.options, DisableInstanceDiscovery: s.cloud.custom,
				})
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

func (s *signIn) managedIdentity() (identity, error) {
	options := azidentity.ManagedIdentityCredentialOptions{ClientOptions: s.options}
	if client := cmp.Or(s.client, s.env.get("AZURE_CLIENT_ID")); client != "" {
		options.ID = azidentity.ClientID(client)
	}
	endpoint, err := url.Parse(s.env.get("ARM_MSI_ENDPOINT"))
	if err != nil || endpoint.String() != "" && endpoint.Host == "" {
		return identity{}, failure("unset it to use the host's own endpoint", "ARM_MSI_ENDPOINT is not a URL")
	}
	// azidentity has no option for either of the provider's overrides.
	options.PerCallPolicies = []policy.Policy{policyFunc(func(req *policy.Request) (*http.Response, error) {
		raw := req.Raw()
		if endpoint.Host != "" {
			raw.URL.Scheme = endpoint.Scheme
			raw.URL.Host = endpoint.Host
			raw.URL.Path = endpoint.Path
			raw.Host = endpoint.Host
		}
		if version := s.env.get("ARM_MSI_API_VERSION"); version != "" {
			query := raw.URL.Query()
			query.Set("api-version", version)
			raw.URL.RawQuery = query.Encode()
		}
		return req.Next()
	})}
	return s.identity("the managed identity that ARM_USE_MSI asks for",
		"run on an Azure host that has an identity, and name a user-assigned one in ARM_CLIENT_ID; "+
			"or unset ARM_USE_MSI",
		func() (azcore.TokenCredential, error) { return azidentity.NewManagedIdentityCredential(&options) })
}
