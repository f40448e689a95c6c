package azure

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"maps"
	"math/big"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"software.sslmate.com/src/go-pkcs12"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Every secret in these tests starts with "hush".

type vars map[string]string

func (v vars) get(name string) string { return v[name] }

// with returns v and more, which alternates names and values.
func (v vars) with(more ...string) vars {
	v = maps.Clone(v)
	for i := 0; i < len(more); i += 2 {
		v[more[i]] = more[i+1]
	}
	return v
}

var (
	custom   = vars{"ARM_METADATA_HOSTNAME": "arm.invalid"}
	armApp   = custom.with("ARM_TENANT_ID", "arm-tenant", "ARM_CLIENT_ID", "arm-app")
	azureApp = custom.with("AZURE_TENANT_ID", "azure-tenant", "AZURE_CLIENT_ID", "azure-app")
)

func tempFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// fakeCLI makes a script the only az on the PATH, and returns a function that
// gives the arguments of its calls.
func fakeCLI(t *testing.T, script string) (calls func() string) {
	if runtime.GOOS == "windows" {
		t.Skip("the fake az is a shell script")
	}
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "az"), []byte("#!/bin/sh\necho \"$*\" >> \"$0.log\"\n"+script), 0o700))
	t.Setenv("PATH", dir)
	return func() string {
		log, _ := os.ReadFile(filepath.Join(dir, "az.log")) // absent before the first call
		return string(log)
	}
}

func certificate(t *testing.T) (asPEM, asPKCS12 string) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(1), NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	cert, err := x509.ParseCertificate(der)
	must(t, err)
	pfx, err := pkcs12.Modern.Encode(key, cert, nil, "hush-password")
	must(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})) +
		string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})), string(pfx)
}

// directory stands for every host that sign-in may ask, in process.
type directory struct {
	sim *armsim.Server
	// refuse makes the token endpoint fail, and echo what it was sent.
	refuse bool
	// front, if set, may answer a request in the directory's place.
	front func(*http.Request) (status int, body string)
	urls  []string
}

func newDirectory(t *testing.T) *directory {
	d := &directory{sim: armsim.New(armsim.Options{})}
	must(t, d.sim.Put([]byte(groupJSON(web))))
	return d
}

func (d *directory) RoundTrip(r *http.Request) (*http.Response, error) {
	d.urls = append(d.urls, r.URL.String())
	if d.front != nil {
		if status, body := d.front(r); status != 0 {
			return respond(r, status, body)
		}
	}
	query := r.URL.Query()
	switch {
	case r.URL.Host == "ci.invalid" && r.Header.Get("Authorization") != "Bearer hush-ci":
		return respond(r, 401, "")
	case r.URL.Host == "ci.invalid" && r.Method == http.MethodGet:
		return respond(r, 200, fmt.Sprintf(`{"value":"hush-github %s %s"}`, query.Get("job"), query.Get("audience")))
	case r.URL.Host == "ci.invalid":
		return respond(r, 200, fmt.Sprintf(`{"oidcToken":"hush-pipelines %s"}`, query.Get("serviceConnectionId")))
	case r.Header.Get("Metadata") == "true":
		return respond(r, 200, fmt.Sprintf(`{"access_token":"managed-%s","expires_in":3600}`, query.Get("client_id")))
	case strings.HasSuffix(r.URL.Path, "/discovery/instance"):
		endpoint := strings.Replace(query.Get("authorization_endpoint"), "oauth2/v2.0/authorize", "v2.0/.well-known/openid-configuration", 1)
		return respond(r, 200, fmt.Sprintf(`{"tenant_discovery_endpoint":%q}`, endpoint))
	case d.refuse && strings.HasSuffix(r.URL.Path, "/token"):
		sent := r.PostFormValue("client_secret") + r.PostFormValue("client_assertion")
		return respond(r, 401, fmt.Sprintf(`{"error":"invalid_client","error_description":"AADSTS7000215: %s is wrong.\r\nTrace ID: 1"}`, sent))
	}
	return d.sim.RoundTrip(r)
}

// read signs in and reads a group, and checks that no secret shows.
func (d *directory) read(t *testing.T, env vars, tenant string) (*Client, error) {
	var shown string
	c, err := NewClient(t.Context(), Options{Getenv: env.get, Transport: d, Tenant: tenant, Trace: func(line string) { shown += line }})
	if err == nil {
		equal(t, "principal before the first request", c.Principal(), "")
		_, err = c.Group(t.Context(), web)
	}
	if shown += fmt.Sprint(err, nsg.Hint(err)); strings.Contains(shown, "hush") {
		t.Errorf("a secret shows in %q", shown)
	}
	return c, err
}

// tokenRequests returns the forms sent to the token endpoint, each with its tenant.
func (d *directory) tokenRequests(t *testing.T) (forms []url.Values) {
	for _, q := range d.sim.Requests() {
		if tenant, ok := strings.CutSuffix(q.Path[1:], "/oauth2/v2.0/token"); ok {
			form, err := url.ParseQuery(string(q.Body))
			must(t, err)
			form.Set("tenant", tenant)
			forms = append(forms, form)
		}
	}
	return forms
}

func (d *directory) lastToken() string {
	requests := d.sim.Requests()
	return strings.TrimPrefix(requests[len(requests)-1].Header.Get("Authorization"), "Bearer ")
}

func TestSignIn(t *testing.T) {
	calls := fakeCLI(t, "exit 1")
	pemText, pfx := certificate(t)
	const signed = "eyJ" // how the JWT that a certificate signs begins
	oidc := armApp.with("ARM_USE_OIDC", "true")
	for name, c := range map[string]struct {
		env                   vars
		tenant, client, proof string
	}{
		"secret":            {env: armApp.with("ARM_CLIENT_SECRET", "hush"), tenant: "arm-tenant", client: "arm-app", proof: "hush"},
		"files":             {env: custom.with("ARM_CLIENT_ID_FILE_PATH", tempFile(t, "app\n"), "ARM_CLIENT_SECRET_FILE_PATH", tempFile(t, "\xff\xfeh\x00u\x00s\x00h\x00\r\x00\n\x00")), tenant: "folder-tenant", client: "app", proof: "hush"},
		"PEM":               {env: armApp.with("ARM_CLIENT_CERTIFICATE_PATH", tempFile(t, pemText)), tenant: "arm-tenant", client: "arm-app", proof: signed},
		"PKCS#12":           {env: armApp.with("ARM_CLIENT_CERTIFICATE_PATH", tempFile(t, pfx), "ARM_CLIENT_CERTIFICATE_PASSWORD", "hush-password"), tenant: "arm-tenant", client: "arm-app", proof: signed},
		"base64":            {env: armApp.with("ARM_CLIENT_CERTIFICATE", base64.StdEncoding.EncodeToString([]byte(pfx)), "ARM_CLIENT_CERTIFICATE_PASSWORD", "hush-password"), tenant: "arm-tenant", client: "arm-app", proof: signed},
		"OIDC token":        {env: oidc.with("ARM_OIDC_TOKEN", "hush-id"), tenant: "arm-tenant", client: "arm-app", proof: "hush-id"},
		"OIDC file":         {env: oidc.with("ARM_OIDC_TOKEN_FILE_PATH", tempFile(t, "hush-id\n")), tenant: "arm-tenant", client: "arm-app", proof: "hush-id"},
		"GitHub Actions":    {env: oidc.with("ACTIONS_ID_TOKEN_REQUEST_URL", "https://ci.invalid/id?job=7", "ACTIONS_ID_TOKEN_REQUEST_TOKEN", "hush-ci"), tenant: "arm-tenant", client: "arm-app", proof: "hush-github 7 api://AzureADTokenExchange"},
		"Azure Pipelines":   {env: oidc.with("SYSTEM_OIDCREQUESTURI", "https://ci.invalid/id", "SYSTEM_ACCESSTOKEN", "hush-ci", "ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID", "a&b"), tenant: "arm-tenant", client: "arm-app", proof: "hush-pipelines a&b"},
		"connection in URL": {env: oidc.with("ARM_OIDC_REQUEST_URL", "https://ci.invalid/id?serviceConnectionId=c", "SYSTEM_ACCESSTOKEN", "hush-ci", "ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID", "a"), tenant: "arm-tenant", client: "arm-app", proof: "hush-pipelines c"},
		"AKS workload":      {env: azureApp.with("ARM_USE_AKS_WORKLOAD_IDENTITY", "true", "AZURE_FEDERATED_TOKEN_FILE", tempFile(t, "hush-pod")), tenant: "azure-tenant", client: "azure-app", proof: "hush-pod"},
		"AZURE secret":      {env: azureApp.with("AZURE_CLIENT_SECRET", "hush", "ARM_CLIENT_SECRET", ""), tenant: "azure-tenant", client: "azure-app", proof: "hush"},
		"AZURE certificate": {env: azureApp.with("AZURE_CLIENT_CERTIFICATE_PATH", tempFile(t, pemText)), tenant: "azure-tenant", client: "azure-app", proof: signed},
		"AZURE workload":    {env: azureApp.with("AZURE_FEDERATED_TOKEN_FILE", tempFile(t, "hush-pod")), tenant: "azure-tenant", client: "azure-app", proof: "hush-pod"},

		"certificate before secret": {env: armApp.with("ARM_CLIENT_SECRET", "hush", "ARM_CLIENT_CERTIFICATE_PATH", tempFile(t, pemText)), tenant: "arm-tenant", client: "arm-app", proof: signed},
		"secret before OIDC":        {env: oidc.with("ARM_CLIENT_SECRET", "hush-arm", "ARM_OIDC_TOKEN", "hush-id", "ARM_USE_MSI", "true"), tenant: "arm-tenant", client: "arm-app", proof: "hush-arm"},
		"ARM before AZURE":          {env: armApp.with("ARM_CLIENT_SECRET", "hush-arm", "AZURE_TENANT_ID", "t", "AZURE_CLIENT_ID", "c", "AZURE_CLIENT_SECRET", "hush-azure"), tenant: "arm-tenant", client: "arm-app", proof: "hush-arm"},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDirectory(t)
			client, err := d.read(t, c.env, "folder-tenant")
			must(t, err)
			form := d.tokenRequests(t)[0]
			equal(t, "tenant", form.Get("tenant"), c.tenant)
			equal(t, "principal", client.Principal(), c.client)
			proof := form.Get("client_secret") + form.Get("client_assertion")
			if c.proof == signed {
				proof = proof[:len(signed)]
			}
			equal(t, "proof", proof, c.proof)
			for _, u := range d.urls {
				contains(t, u, ".invalid/")
			}
		})
	}
	equal(t, "calls of az", calls(), "")
}

func TestSignInNeverFallsThrough(t *testing.T) {
	calls := fakeCLI(t, "exit 1")
	pemText, pfx := certificate(t)
	oidc := armApp.with("ARM_USE_OIDC", "true")
	github := oidc.with("ARM_OIDC_REQUEST_URL", "https://ci.invalid/id?sig=hush", "ARM_OIDC_REQUEST_TOKEN", "hush-stale")
	for _, c := range []struct {
		env  vars
		want string
	}{
		{env: armApp, want: "ARM_CLIENT_ID is set, but no credential"},
		{env: azureApp, want: "AZURE_CLIENT_ID is set, but no credential"},
		{env: azureApp.with("AZURE_CLIENT_SECRET", "hush", "ARM_CLIENT_ID", "another"), want: "ARM_CLIENT_ID is set, but no credential"},
		{env: custom.with("ARM_CLIENT_SECRET", "hush"), want: "without ARM_TENANT_ID and ARM_CLIENT_ID"},
		{env: custom.with("AZURE_CLIENT_SECRET", "hush", "AZURE_TENANT_ID", "t"), want: "without AZURE_CLIENT_ID"},
		{env: custom.with("ARM_USE_CLI", "false"), want: "no way to sign in"},
		{env: custom.with("ARM_USE_MSI", "please"), want: "ARM_USE_MSI is neither true nor false"},
		{env: custom.with("ARM_USE_MSI", "true", "ARM_MSI_ENDPOINT", "nowhere"), want: "not a URL"},
		{env: armApp.with("ARM_CLIENT_SECRET_FILE_PATH", filepath.Join(t.TempDir(), "hush")), want: "cannot read the file in ARM_CLIENT_SECRET_FILE_PATH"},
		{env: armApp.with("ARM_CLIENT_SECRET_FILE_PATH", tempFile(t, "\n")), want: "is empty"},
		{env: armApp.with("ARM_CLIENT_SECRET_FILE_PATH", tempFile(t, "hush1"), "ARM_CLIENT_SECRET", "hush2"), want: "differs"},
		{env: armApp.with("ARM_CLIENT_CERTIFICATE", "hush!"), want: "not base64"},
		{env: armApp.with("ARM_CLIENT_CERTIFICATE_PATH", tempFile(t, "hush")), want: "neither PEM nor PKCS#12"},
		{env: armApp.with("ARM_CLIENT_CERTIFICATE_PATH", tempFile(t, pfx), "ARM_CLIENT_CERTIFICATE_PASSWORD", "hush-wrong"), want: "password incorrect"},
		{env: armApp.with("ARM_OIDC_TOKEN", "hush"), want: "ARM_USE_OIDC is not"},
		{env: armApp.with("ARM_USE_AKS_WORKLOAD_IDENTITY", "true"), want: "AZURE_FEDERATED_TOKEN_FILE is not set"},
		{env: oidc, want: "id-token: write"},
		{env: oidc.with("SYSTEM_OIDCREQUESTURI", "https://ci.invalid/id", "SYSTEM_ACCESSTOKEN", "hush-ci"), want: "ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID"},
		{env: github, want: "ci.invalid answered 401"},
		{env: github.with("ARM_OIDC_REQUEST_URL", "http://ci.invalid/?sig=hush"), want: "not an https URL"},
		{env: armApp.with("ARM_CLIENT_SECRET", "hush"), want: "the client secret in ARM_CLIENT_SECRET: AADSTS7000215: [secret] is wrong.\ncheck ARM_TENANT_ID"},
		{env: armApp.with("ARM_CLIENT_CERTIFICATE_PATH", tempFile(t, pemText)), want: "AADSTS7000215: [secret] is wrong."},
		{env: oidc.with("ARM_OIDC_TOKEN", "hush"), want: "the OIDC token in ARM_OIDC_TOKEN: AADSTS7000215"},
		{env: vars{"ARM_ENVIRONMENT": "german"}, want: "not a known cloud"},
		{env: vars{"AZURE_AUTHORITY_HOST": "https://login.invalid/"}, want: "no known cloud"},
		{env: vars{"ARM_METADATA_HOSTNAME": "http://arm.invalid"}, want: "not a host name"},
	} {
		t.Run(c.want, func(t *testing.T) {
			d := newDirectory(t)
			d.refuse = true
			_, err := d.read(t, c.env, "")
			wantError(t, err, nil, c.want)
			if urls := strings.Join(d.urls, " "); nsg.Hint(err) == "" || strings.Contains(urls, "/subscriptions/") || strings.Count(urls, "/token") > 1 {
				t.Errorf("hint %q after requests for %s", nsg.Hint(err), urls)
			}
		})
	}
	equal(t, "calls of az", calls(), "")
}

var githubApp = armApp.with("ARM_USE_OIDC", "true", "ARM_OIDC_REQUEST_URL", "https://ci.invalid/id", "ARM_OIDC_REQUEST_TOKEN", "hush-ci")

func TestOddTokenReplyIsNotQuoted(t *testing.T) {
	for _, body := range []string{`{"access_token":"hush","expires_in":[]}`, `{"access_token":"hush`, `access_token=hush`} {
		d := newDirectory(t)
		d.front = func(r *http.Request) (int, string) {
			if strings.HasSuffix(r.URL.Path, "/token") {
				return http.StatusOK, body
			}
			return 0, ""
		}
		_, err := d.read(t, armApp.with("ARM_CLIENT_SECRET", "other"), "")
		wantError(t, err, nil, "reply is not understood", "proxy")
	}
}

func TestSignInOutlastsABusyService(t *testing.T) {
	for _, path := range []string{"/id", "/openid-configuration", "/token"} {
		synctest.Test(t, func(t *testing.T) {
			d, failures := newDirectory(t), 0
			d.front = func(r *http.Request) (int, string) {
				if strings.HasSuffix(r.URL.Path, path) && failures < 2 {
					failures++
					return http.StatusServiceUnavailable, ""
				}
				return 0, ""
			}
			_, err := d.read(t, githubApp, "")
			must(t, err)
			equal(t, "failures of "+path, failures, 2)
		})
	}
}

func TestExpiredTokenIsRenewedWithAFreshIDToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDirectory(t)
		c, err := d.read(t, githubApp, "")
		must(t, err)
		for _, step := range []struct {
			pause   time.Duration
			signIns int
		}{{pause: 30 * time.Minute, signIns: 1}, {pause: 29 * time.Minute, signIns: 2}, {pause: 24 * time.Hour, signIns: 3}} {
			time.Sleep(step.pause)
			_, err := c.Group(t.Context(), web)
			must(t, err)
			equal(t, "token requests", len(d.tokenRequests(t)), step.signIns)
			equal(t, "ID token requests", strings.Count(strings.Join(d.urls, " "), "ci.invalid"), step.signIns)
		}
	})
}

func TestClouds(t *testing.T) {
	for _, c := range []struct{ name, value, login, arm, audience string }{
		{name: "ARM_ENVIRONMENT", login: "login.microsoftonline.com", arm: "management.azure.com", audience: "management.core.windows.net"},
		{name: "ARM_ENVIRONMENT", value: "USGovernment", login: "login.microsoftonline.us", arm: "management.usgovcloudapi.net", audience: "management.core.usgovcloudapi.net"},
		{name: "ARM_ENVIRONMENT", value: "china", login: "login.chinacloudapi.cn", arm: "management.chinacloudapi.cn", audience: "management.core.chinacloudapi.cn"},
		{name: "AZURE_AUTHORITY_HOST", value: "https://login.microsoftonline.us/", login: "login.microsoftonline.us", arm: "management.usgovcloudapi.net", audience: "management.core.usgovcloudapi.net"},
	} {
		d := newDirectory(t)
		_, err := d.read(t, vars{c.name: c.value, "ARM_CLIENT_ID": "app", "ARM_CLIENT_SECRET": "hush"}, "tenant")
		must(t, err)
		contains(t, strings.Join(d.urls, " "), "https://"+c.login+"/tenant/oauth2/v2.0/token", "https://"+c.arm+web.String())
		contains(t, d.tokenRequests(t)[0].Get("scope"), "https://"+c.audience+"//.default")
	}
}

func TestConcurrentReadsSignInOnceOverHTTPS(t *testing.T) {
	d := newDirectory(t)
	server := httptest.NewUnstartedServer(d.sim)
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // spare connections end in mid-handshake
	server.StartTLS()
	defer server.Close()
	env := armApp.with("ARM_METADATA_HOSTNAME", server.Listener.Addr().String(), "ARM_CLIENT_SECRET", "hush")
	c, err := NewClient(t.Context(), Options{Getenv: env.get, Transport: server.Client().Transport})
	must(t, err)
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			if _, err := c.Group(t.Context(), web); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	equal(t, "token requests", len(d.tokenRequests(t)), 1)
}

func TestManagedIdentity(t *testing.T) {
	for _, name := range []string{"IDENTITY_ENDPOINT", "IDENTITY_HEADER", "IMDS_ENDPOINT", "MSI_ENDPOINT"} {
		t.Setenv(name, "") // azidentity reads these itself
	}
	for want, env := range map[string]vars{
		"/metadata/identity/oauth2/token?":         custom,
		"http://msi.invalid/token?api-version=new": custom.with("ARM_MSI_ENDPOINT", "http://msi.invalid/token", "ARM_MSI_API_VERSION", "new"),
	} {
		d := newDirectory(t)
		client := rand.Text() // the library caches these tokens for the whole process
		_, err := d.read(t, env.with("ARM_USE_MSI", "true", "ARM_CLIENT_ID", client), "")
		must(t, err)
		equal(t, "token", d.lastToken(), "managed-"+client)
		contains(t, d.urls[1], want)
	}
}

func TestAzureCLI(t *testing.T) {
	token := "e30." + base64.RawURLEncoding.EncodeToString([]byte(`{"upn":"ops@example.com","appid":"cli"}`)) + ".x"
	for _, env := range []vars{{}, {"ARM_CLIENT_ID": "app", "ARM_USE_CLI": "true"}} {
		calls := fakeCLI(t, fmt.Sprintf(`echo '{"accessToken":%q,"expires_on":%d}'`, token, time.Now().Add(time.Hour).Unix()))
		d := newDirectory(t)
		c, err := d.read(t, env, "folder-tenant")
		must(t, err)
		_, err = c.Group(t.Context(), web)
		must(t, err)
		equal(t, "principal", c.Principal(), "ops@example.com")
		equal(t, "calls", calls(), "account get-access-token -o json --resource https://management.core.windows.net/ --tenant folder-tenant\n")
		equal(t, "requests, none for a managed identity", len(d.urls), 2)
	}

	fakeCLI(t, `echo "ERROR: Please run 'az login' to setup account." >&2; exit 1`)
	_, err := newDirectory(t).read(t, vars{}, "")
	wantError(t, err, nil, "the Azure CLI (no ARM_* or AZURE_* credential is set)", "setup account", "ARM_CLIENT_SECRET")

	t.Setenv("PATH", t.TempDir())
	_, err = newDirectory(t).read(t, vars{}, "")
	wantError(t, err, nil, "not found")
}

func TestAzureCLIAccount(t *testing.T) {
	const (
		ask     = "account get-access-token -o json --resource https://management.core.windows.net/"
		answer  = `echo '{"accessToken":"x","expires_on":4000000000}'`
		lacks   = `case "$*" in *" sub") echo "ERROR: Subscription 'sub' not found. Check the spelling." >&2; exit 1;; esac;`
		refuses = `case "$*" in *--tenant*) echo "ERROR: Tenant shouldn't be specified for Cloud Shell account" >&2; exit 1;; esac;`
	)
	both := vars{"ARM_SUBSCRIPTION_ID": "s", "ARM_TENANT_ID": "t"}
	for _, c := range []struct {
		env                   vars
		folder, script, calls string
	}{
		{env: vars{}, script: answer, calls: ask + " --subscription sub"},
		{env: both, script: answer, calls: ask + " --subscription sub"},
		{env: vars{}, script: lacks + answer, calls: ask + " --subscription sub\n" + ask},
		{env: both, script: lacks + answer, calls: ask + " --subscription sub\n" + ask + " --subscription s"},
		{env: vars{"ARM_TENANT_ID": "t"}, script: lacks + answer, calls: ask + " --subscription sub\n" + ask + " --tenant t"},
		{env: vars{"ARM_SUBSCRIPTION_ID": "s"}, folder: "f", script: answer, calls: ask + " --tenant f"},
		{env: vars{}, folder: "f", script: refuses + answer, calls: ask + " --tenant f\n" + ask},
	} {
		calls := fakeCLI(t, c.script)
		_, err := newDirectory(t).read(t, c.env, c.folder)
		must(t, err)
		equal(t, "calls", calls(), c.calls+"\n")
	}

	calls := fakeCLI(t, "echo no access to the tenant >&2; exit 1")
	_, err := newDirectory(t).read(t, vars{}, "f")
	wantError(t, err, nil, "no access to the tenant")
	equal(t, "calls", calls(), ask+" --tenant f\n")

	_, err = newDirectory(t).read(t, both, "")
	wantError(t, err, nil, "as someone who has the subscription")
}

func TestDefaultSubscription(t *testing.T) {
	for _, c := range []struct {
		env           vars
		script        string
		want, failure string
	}{
		{env: vars{"ARM_SUBSCRIPTION_ID": "arm", "AZURE_SUBSCRIPTION_ID": "azure"}, script: "echo cli", want: "arm"},
		{env: vars{"ARM_SUBSCRIPTION_ID": "", "AZURE_SUBSCRIPTION_ID": "azure"}, script: "echo cli", want: "azure"},
		{env: vars{}, script: `printf 'cli\r\n'`, want: "cli"},
		{env: vars{"ARM_USE_CLI": "false"}, script: "echo cli", want: "", failure: "--subscription"},
		{env: vars{}, script: "echo signed out >&2; exit 1", want: "", failure: "signed out"},
		{env: vars{}, want: "", failure: "printed no subscription"},
	} {
		fakeCLI(t, c.script)
		client, err := NewClient(t.Context(), Options{
			Getenv: c.env.get, Transport: newDirectory(t),
			Token: func(context.Context) (string, error) { return testToken, nil },
		})
		must(t, err)
		got, err := client.DefaultSubscription(t.Context())
		equal(t, "subscription", got, c.want)
		if c.failure != "" {
			wantError(t, err, nil, c.failure)
		}
	}
}

func TestAnOversizedCredentialFileIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "secret")
	must(t, os.WriteFile(path, make([]byte, 1<<20+1), 0o600))
	_, err := variables(func(string) string { return path }).file("ARM_CLIENT_SECRET_FILE_PATH")
	wantError(t, err, nil, "ARM_CLIENT_SECRET_FILE_PATH", "larger than the limit")
}

func TestAHostWithoutMetadataIsNotBlamedOnAProxy(t *testing.T) {
	for _, status := range []int{http.StatusOK, http.StatusNotFound} {
		d := newDirectory(t)
		d.front = func(*http.Request) (int, string) { return status, "<html>" }
		_, err := d.read(t, custom, "")
		wantError(t, err, nil, "read the cloud's endpoints", "set ARM_METADATA_HOSTNAME")
	}
}
