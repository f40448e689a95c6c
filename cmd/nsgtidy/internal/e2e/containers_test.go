//go:build unix

package e2e

import (
	"crypto/tls"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// storageRefusal is how Storage answers a request that it does not serve.
type storageRefusal struct {
	status int
	code   string
}

func (f storageRefusal) send(w http.ResponseWriter) {
	w.Header().Set("x-ms-error-code", f.code)
	w.WriteHeader(f.status)
}

// plainContainer stands in for the container tfstate where Azurite is not needed, or cannot refuse as Azure does.
type plainContainer struct {
	blobs map[string]string
	// refusals are by the blob's name. The one for "" answers a list.
	refusals map[string]storageRefusal
}

func (c plainContainer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name := strings.TrimPrefix(strings.TrimPrefix(r.URL.Path, "/tfstate"), "/")
	if refused, isRefused := c.refusals[name]; isRefused {
		refused.send(w)
		return
	}
	if name != "" {
		fmt.Fprint(w, c.blobs[name])
		return
	}
	fmt.Fprint(w, "<EnumerationResults><Blobs>")
	for _, name := range slices.Sorted(maps.Keys(c.blobs)) {
		if strings.HasPrefix(name, r.URL.Query().Get("prefix")) {
			fmt.Fprintf(w, "<Blob><Name>%s</Name><Properties><Content-Length>%d</Content-Length></Properties></Blob>",
				name, len(c.blobs[name]))
		}
	}
	fmt.Fprint(w, "</Blobs></EnumerationResults>")
}

// serveStates puts a container at the state account's host.
func (r repository) serveStates(container plainContainer) {
	server := httptest.NewUnstartedServer(container)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{r.trustedCertificate(stateHost)}}
	server.StartTLS()
	r.t.Cleanup(server.Close)
	proxy := httptest.NewServer(tunnel(r.t, stateHost+":443", server.Listener.Addr().String()))
	r.t.Cleanup(proxy.Close)
	r.env = append(r.env, "HTTPS_PROXY="+proxy.URL)
}

func TestARefusedStateSaysWhatToDo(t *testing.T) {
	r := newRepository(t)
	r.write("web/main.tf", r.data("web/main.tf")+azurermBackend(`key = "web"`))
	for want, refusals := range map[string]map[string]storageRefusal{
		"Storage Blob Data Reader":            {"": {status: 403, code: "AuthorizationPermissionMismatch"}},
		"az storage account network-rule add": {"": {status: 403, code: "AuthorizationFailure"}},
		"az storage blob set-tier":            {"web": {status: 409, code: "BlobArchived"}},
	} {
		r.serveStates(plainContainer{blobs: map[string]string{"web": r.data("web/terraform.tfstate")}, refusals: refusals})
		for _, source := range []string{"web", ". --recursive", stateContainer} {
			wantText(t, r.in(".", "audit --terraform "+source).exits(1).stderr, want)
		}
	}
}

func TestATypedContainerChoosesTheNSGsOfListedRoots(t *testing.T) {
	r := newRepository(t)
	r.write("web/main.tf", r.data("web/main.tf")+azurermBackend(`key = "web"`))
	r.write(".nsgtidy.yaml", "terraform: [web]")
	r.serveStates(plainContainer{blobs: map[string]string{"web": r.data("web/terraform.tfstate")}})
	audit := r.in(".", "audit -o json --terraform "+stateContainer).exits(2)
	wantEqual(t, groupNames(audit.report(t)), []string{"web"})
	wantEqual(t, audit.sources(t, "read"), []string{"web"})
}

func TestAnOlderCopyOfAStateProtectsButDeclaresNothing(t *testing.T) {
	r := newRepository(t)
	current := strings.Replace(r.data("web/terraform.tfstate"), `"serial": 1`, `"serial": 2`, 1)
	r.serveStates(plainContainer{blobs: map[string]string{"web": current, "web.backup": r.data("vpn/terraform.tfstate")}})
	audit := r.in(".", "audit -o json --orphan office-vpn --terraform "+stateContainer).exits(2)
	wantEqual(t, audit.group(t).with("unmanaged"), []string{"by-hand", "office-vpn"})
}

func TestBlobsAreLeftOutByTheirPattern(t *testing.T) {
	r := newRepository(t)
	web := r.data("web/terraform.tfstate")
	r.serveStates(plainContainer{blobs: map[string]string{"prod/web": web, "old/web": web[:200]}})
	const audit = "audit --terraform " + stateContainer
	wantText(t, r.in(".", audit).exits(1).stderr, "cut short", "CONTAINER/PATTERN")
	wantText(t, r.in(".", audit+" --terraform !"+stateContainer+"/old").exits(1).stderr, "name the blobs to read")
	r.in(".", audit+"/prod/*").exits(2)
}

func TestMistakesInEnvironments(t *testing.T) {
	r := newRepository(t)
	r.addRoots("web")
	for environments, want := range map[string]string{
		"[prod]":                    "without dashes",
		"{prod: {workspace: prdo}}": "correct the environment's",
		"{prod: {state: absent}}":   "correct the environment's",
	} {
		r.write(".nsgtidy.yaml", "terraform: [{path: stacks/web, environments: "+environments+"}]")
		wantText(t, r.in(".", "audit").exits(1).stderr, want)
	}
}

func TestAnotherRootsStateIsNotPrunedByThisRootsCode(t *testing.T) {
	r := newRepository(t)
	r.write("db/main.tf", remoteBackend+`resource "azurerm_network_security_group" "this" { name = "db" }`)
	inline := func(name string) string {
		return `{"version": 4, "lineage": "` + name + `", "resources": [{"mode": "managed", "name": "this",
			"type": "azurerm_network_security_group", "instances": [{"attributes": {
			"id": "` + strings.TrimSuffix(webGroupID, "web") + name + `", "name": "` + name + `", "resource_group_name": "rg",
			"security_rule": [{"name": "web", "priority": 200, "access": "Allow", "protocol": "Tcp", "direction": "Inbound",
			"source_port_range": "*", "destination_port_range": "443", "source_address_prefix": "*",
			"destination_address_prefix": "*"}]}}]}]}`
	}
	r.serveStates(plainContainer{blobs: map[string]string{"db": inline("db"), "web": inline("web")}})
	audit := r.in(".", "audit --ids "+webGroupID+" --terraform db --terraform "+stateContainer+pruneAll).exits(2)
	wantEqual(t, audit.group(t).with("managed"), []string{"web"})
	wantEqual(t, audit.sources(t, "read"), []string{"db (" + stateContainer + "/db)", stateContainer + "/web"})
}

func TestHintsLeadToTheStateThatWasRead(t *testing.T) {
	r := newRepository(t)
	r.write("web/main.tf", r.data("web/main.tf")+azurermBackend("")+`variable "tier" {}`)
	r.write("prod.tfvars", `tier = "prod"`)
	r.serveStates(plainContainer{blobs: map[string]string{"prod": r.data("web/terraform.tfstate")}})
	const flags = " --backend-config key=prod --backend-config use_azuread_auth=true --var-file prod.tfvars"

	audit := r.in(".", "audit --terraform web"+flags).exits(2)
	wantText(t, audit.stdout, "migrate --terraform web --adopt NAME"+flags, "backend-config: [key=prod, ", "[prod.tfvars]")
	wantText(t, r.in(".", "migrate --terraform web --adopt by-hand"+flags).run().stdout, "203.0.113.7")

	done := r.in(".", "clean --yes --terraform web"+flags+cleanByHand).exits(0)
	wantText(t, done.stdout, "run init", "apply -refresh-only -var-file=", filepath.Base(r.dir)+"/prod.tfvars")
}

func TestAVarFileCountsForARootsOnlyBlob(t *testing.T) {
	r := newRepository(t)
	code := strings.Replace(r.data("web/main.tf"), `"443"`, "var.port", 1)
	r.write("web/main.tf", code+azurermBackend("")+`variable "port" {}`)
	r.write("prod.tfvars", `port = "8443"`)
	state := r.data("web/terraform.tfstate")
	r.serveStates(plainContainer{blobs: map[string]string{"prod": state, "prodenv:blue": state, "dev": state}})
	const audit = "audit -o json --terraform web --var-file prod.tfvars --terraform " + stateContainer

	oneBlob := r.in(".", audit+"/prod").exits(2)
	wantEqual(t, oneBlob.group(t).with("drifted"), []string{"web"})
	wantEqual(t, strings.Contains(oneBlob.stdout, "was not used"), false)
	wantText(t, oneBlob.stdout, "other-environments", "/prod has other workspaces, which were not audited: blue")

	text := r.in(".", strings.Replace(audit, " -o json", "", 1)+"/prod").exits(2).stdout
	_, adopt, _ := strings.Cut(text, "nsgtidy migrate")
	adopt, _, _ = strings.Cut(strings.ReplaceAll(adopt, "\\\n", ""), "\n")
	wantText(t, r.in(".", "migrate"+strings.Replace(adopt, "NAME", "by-hand", 1)).exits(0).stdout, "203.0.113.7")

	allBlobs := r.in(".", audit).exits(2)
	wantEqual(t, len(allBlobs.group(t).with("drifted")), 0)
	wantText(t, allBlobs.stdout, "--var-file was not used")
}
