//go:build unix

package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"io/fs"
	"math/big"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
)

const (
	// stateAccount and its key are the ones that Azurite documents for everyone.
	stateAccount    = "devstoreaccount1"
	stateAccountKey = "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw=="
	// stateHost is where the simulated cloud has that account.
	stateHost      = stateAccount + ".blob.storage.invalid"
	stateContainer = "azurerm://" + stateAccount + "/tfstate"
)

// backendRepository is a repository whose states are in Azurite, in the container tfstate.
type backendRepository struct {
	repository
	storage azurite

	mu sync.Mutex
	// methods holds that of each request that a process has sent to the account.
	methods []string
}

func newBackendRepository(t *testing.T) *backendRepository {
	cluster := newLoggedCluster(t)
	b := &backendRepository{repository: repositoryIn(cluster.cloud), storage: cluster.startAzurite()}
	origin, err := url.Parse(b.storage.container)
	if err != nil {
		t.Fatal(err)
	}
	origin.Path = ""
	b.storage.container = origin.String() + "/" + stateAccount + "/tfstate"
	b.storage.send(http.MethodPut, "?restype=container", "")

	// The front has a certificate for the account's host name, by which Azurite knows the account.
	forward := httputil.NewSingleHostReverseProxy(origin)
	forward.Transport = b.storage.client.Transport
	front := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		b.mu.Lock()
		b.methods = append(b.methods, r.Method)
		b.mu.Unlock()
		forward.ServeHTTP(w, r)
	}))
	front.TLS = &tls.Config{Certificates: []tls.Certificate{b.trustedCertificate(stateHost)}}
	front.StartTLS()
	t.Cleanup(front.Close)
	proxy := httptest.NewServer(tunnel(t, stateHost+":443", front.Listener.Addr().String()))
	t.Cleanup(proxy.Close)
	b.env = append(b.env, "HTTPS_PROXY="+proxy.URL)
	return b
}

// trustedCertificate makes a certificate that the cloud's processes trust.
func (c *cloud) trustedCertificate(host string) tls.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		c.t.Fatal(err)
	}
	template := &x509.Certificate{SerialNumber: big.NewInt(1), DNSNames: []string{host}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		c.t.Fatal(err)
	}
	writeFile(c.t, c.caFile, readFile(c.t, c.caFile)+string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
}

// tunnel is a proxy that leads one host to a loopback address, and fails the test for any other.
func tunnel(t testing.TB, host, address string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodConnect || r.Host != host {
			t.Errorf("a process tried to reach %s, which is not the simulator", r.Host)
			w.WriteHeader(http.StatusForbidden)
			return
		}
		server, err := net.Dial("tcp", address)
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		defer server.Close()
		client, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer client.Close()
		fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, server) }()
		_, _ = io.Copy(server, client)
	}
}

func azurermBackend(settings string) string {
	return fmt.Sprintf("terraform {\n  backend \"azurerm\" {\n    storage_account_name = %q\n"+
		"    container_name = \"tfstate\"\n    %s\n  }\n}\n", stateAccount, settings)
}

func (b *backendRepository) putBlob(name, content string) {
	b.t.Helper()
	b.storage.send(http.MethodPut, "/"+name, content)
}

// addRoot adds a root whose state is the blob NAME.tfstate.
func (b *backendRepository) addRoot(name, hcl, state string) {
	b.write("stacks/"+name+"/main.tf", hcl)
	b.write("stacks/"+name+"/backend.tf", azurermBackend(`key = "`+name+`.tfstate"`))
	b.putBlob(name+".tfstate", state)
}

// lease takes or breaks the endless lease by which the backend locks a state.
func (b *backendRepository) lease(name, action string) {
	b.t.Helper()
	request, err := http.NewRequestWithContext(b.t.Context(), http.MethodPut, b.storage.container+"/"+name+"?comp=lease", nil)
	if err != nil {
		b.t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+armsim.Token("tenant", "app", "https://storage.azure.com"))
	request.Header.Set("x-ms-version", "2021-12-02")
	request.Header.Set("x-ms-lease-action", action)
	request.Header.Set("x-ms-lease-duration", "-1")
	response, err := b.storage.client.Do(request)
	if err != nil {
		b.t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		b.t.Fatalf("%s the lease of %s: %s", action, name, response.Status)
	}
}

// withoutTerraform prepares a run at the top of the repository, with nothing on the PATH.
func (b *backendRepository) withoutTerraform(args string) *command {
	return b.in(".", args).withEnv("PATH=" + b.t.TempDir())
}

// takeMethods returns the methods of the requests to the account since the last call.
func (b *backendRepository) takeMethods() map[string]int {
	b.mu.Lock()
	defer b.mu.Unlock()
	counts := map[string]int{}
	for _, method := range b.methods {
		counts[method]++
	}
	b.methods = nil
	return counts
}

// contents returns each file and folder of the repository.
func (b *backendRepository) contents() map[string]string {
	all := map[string]string{}
	_ = filepath.WalkDir(b.dir, func(path string, entry fs.DirEntry, _ error) error {
		all[path] = ""
		if !entry.IsDir() {
			all[path] = readFile(b.t, path)
		}
		return nil
	})
	return all
}

// readOnlySAS returns an account SAS that may read and list, and its signature as the token spells it.
func readOnlySAS() (token, signature string) {
	const version = "2019-12-12"
	expiry := time.Now().Add(time.Hour).UTC().Format(time.RFC3339)
	key, _ := base64.StdEncoding.DecodeString(stateAccountKey)
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(strings.Join([]string{stateAccount, "rl", "b", "co", "", expiry, "", "", version, ""}, "\n")))
	signature = url.QueryEscape(base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	return "sv=" + version + "&ss=b&srt=co&sp=rl&se=" + url.QueryEscape(expiry) + "&sig=" + signature, signature
}
