package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
)

const otherSubscriptionID = "00000000-0000-0000-0000-00000000000b"

func groupNames(r auditReport) (names []string) {
	for _, g := range r.Groups {
		names = append(names, path.Base(g.ID))
	}
	return names
}

func TestOneGroupCostsOneRequest(t *testing.T) {
	for _, args := range []string{"--ids " + demoGroupID, "--terraform .", "-g demo-rg --nsg-name demo-1a2b3c4d", strings.Join(byClusterName, " ")} {
		t.Run(args, func(t *testing.T) {
			c, dir := upgraded(t, armsim.Options{})
			r := c.nsgtidy(dir, strings.Fields("audit --verbose -o json "+args)...).exits(2)
			wantEqual(t, len(c.armRequests()), 1)
			wantEqual(t, r.report(t).Principal, clientID)
			wantText(t, r.stderr, "GET ", "networkSecurityGroups", "request id")
			token := strings.TrimPrefix(c.armRequests()[0].Header.Get("Authorization"), "Bearer ")
			wantEqual(t, strings.Contains(r.stderr+r.stdout, token) || strings.Contains(r.stderr+r.stdout, clientSecret), false)
		})
	}
}

func TestTheSubscriptionComesFromTheStateBeforeTheEnvironment(t *testing.T) {
	c, dir := upgraded(t, armsim.Options{})
	for _, args := range []string{"-g demo-rg --nsg-name demo-1a2b3c4d", strings.Join(byClusterName, " ")} {
		audit := func(more string) *command {
			return c.nsgtidy(dir, strings.Fields("audit "+args+more)...).withEnv("ARM_SUBSCRIPTION_ID=" + otherSubscriptionID)
		}
		audit("").exits(1)
		audit(" --terraform .").exits(2)
		audit(" --subscription " + subscriptionID).exits(2)
	}
}

func TestAzureCLISignIn(t *testing.T) {
	c, dir := upgraded(t, armsim.Options{})
	bin := t.TempDir()
	writeScript(t, filepath.Join(bin, "az"), `case "$*" in
		*get-access-token*) echo '{"accessToken": "from-az", "expires_on": 4102444800, "tokenType": "Bearer"}' ;;
		*) echo `+subscriptionID+` ;;
		esac`)
	c.cleanCluster(dir, "--yes").withEnv("PATH="+bin, "ARM_CLIENT_ID", "ARM_CLIENT_SECRET", "ARM_TENANT_ID", "ARM_SUBSCRIPTION_ID", "ARM_USE_CLI").exits(0)
	wantEqual(t, c.writes()[0].Header.Get("Authorization"), "Bearer from-az")
	wantText(t, c.cleanCluster(dir).withEnv("ARM_CLIENT_ID", "ARM_CLIENT_SECRET").exits(1).stderr, "ARM_CLIENT_SECRET")
}

func TestWholeEstate(t *testing.T) {
	c, dir := upgraded(t, armsim.Options{PageSize: 10})
	for i := range 25 {
		c.copyGroup("cleaned", otherSubscriptionID, "estate", fmt.Sprint("group", i))
	}
	both := "audit -o json --all --subscription " + subscriptionID + " --subscription " + otherSubscriptionID
	r := c.nsgtidy(dir, strings.Fields(both+" --terraform .")...).exits(2).report(t)
	wantEqual(t, len(r.Groups), 26)
	wantEqual(t, len(c.armRequests()), 1+3)
	r.Groups[1].wantFinding(t, "not-in-terraform")

	r = c.nsgtidy(dir, strings.Fields("audit -o json --all --graph --management-group root")...).exits(2).report(t)
	wantEqual(t, len(r.Groups), 26)
	wantEqual(t, r.Findings[0].Code, "graph-lag")

	// Only one of the subscriptions has this resource group.
	wantEqual(t, len(c.nsgtidy(dir, strings.Fields(both+" -g estate")...).exits(2).report(t).Groups), 25)
	wantText(t, c.nsgtidy(dir, strings.Fields(both+" -g estaet")...).exits(1).stderr, "ResourceGroupNotFound")

	const unreadable = "00000000-0000-0000-0000-00000000000c"
	c.Intercept(func(r armsim.Request) armsim.Fault {
		if strings.Contains(r.Path, unreadable) {
			return armsim.Fault{Status: http.StatusForbidden, Code: "AuthorizationFailed", Message: "No."}
		}
		return armsim.Fault{}
	})
	for _, way := range []string{"", " --graph"} {
		partial := c.nsgtidy(dir, strings.Fields(both+" --subscription "+unreadable+way)...).exits(1)
		wantEqual(t, len(partial.report(t).Groups), 26)
		wantText(t, partial.report(t).Errors[0].Message, unreadable)
		wantText(t, partial.stderr, unreadable)
	}
	c.wantNoWrite()
}

func TestManyDeclaredGroupsAreListed(t *testing.T) {
	t.Parallel()
	c := newCloud(t, armsim.Options{})
	dir := c.workspace("styles")
	for _, name := range strings.Fields("none static demo-1a2b3c4d dynamic_empty empty attribute ignored") {
		c.copyGroup("cleaned", subscriptionID, "demo-rg", name)
	}
	wantEqual(t, len(c.nsgtidy(dir, "audit", "--terraform", ".", "-o", "json").exits(2).report(t).Groups), 7)
	wantEqual(t, len(c.armRequests()), 1)
}

func TestAKS(t *testing.T) {
	c, dir := upgraded(t, armsim.Options{})
	const prefix = "/subscriptions/" + subscriptionID + "/resourceGroups/demo-rg/providers/"
	const cluster, subnet = prefix + "Microsoft.ContainerService/managedClusters/aks", prefix + "Microsoft.Network/virtualNetworks/v/subnets/nodes"
	c.copyGroup("cleaned", subscriptionID, "MC_nodes", "aks-agentpool-nsg")
	c.copyGroup("cleaned", subscriptionID, "demo-rg", "unrelated")
	c.put(`{"id": "` + subnet + `", "properties": {"networkSecurityGroup": {"id": "` + demoGroupID + `"}}}`)
	c.put(`{"id": "` + cluster + `", "properties": {"nodeResourceGroup": "MC_nodes", "disableLocalAccounts": true, "agentPoolProfiles": [{"vnetSubnetID": "` + subnet + `"}]}}`)
	r := c.nsgtidy(dir, "clean", "--aks", cluster, "--terraform", ".", "--duplicates", "--yes", "-o", "json").exits(0).report(t)
	wantEqual(t, groupNames(r), []string{"demo-1a2b3c4d", "aks-agentpool-nsg"})
	wantEqual(t, []int{len(r.Groups[0].Deleted), len(r.Groups[1].Deleted)}, []int{6, 0})
}

// The group is in one state, and another declares what would look like its orphans.
func TestTwoStatesShareAGroup(t *testing.T) {
	c, dir := upgraded(t, armsim.Options{})
	state := readFile(t, dir+"/terraform.tfstate")
	rulesOnly := strings.Replace(state, `"azurerm_network_security_group"`, `"azurerm_resource_group"`, 1)
	rulesOnly = regexp.MustCompile(`"priority":\s*11(\d)`).ReplaceAllString(strings.ReplaceAll(rulesOnly, "-new", ""), `"priority":10$1`)
	writeFile(t, dir+"/other/terraform.tfstate", rulesOnly)
	g := c.nsgtidy(dir, "audit", "--terraform", ".", "--terraform", "other/terraform.tfstate", "-o", "json").exits(2).group(t)
	wantEqual(t, g.with("orphan"), nil)
	wantEqual(t, len(g.with("managed")), 12)
}

// httpBackend keeps one state on loopback, and counts the writes to it.
func httpBackend(t *testing.T, state string) (url string, writes func() int) {
	var mu sync.Mutex
	written := 0
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if r.Method != http.MethodGet {
			written++
		}
		_, _ = io.WriteString(w, state)
	}))
	t.Cleanup(server.Close)
	return server.URL, func() int {
		mu.Lock()
		defer mu.Unlock()
		return written
	}
}

func TestEveryPlaceOfTheStateGivesTheSameAudit(t *testing.T) {
	requireTofu(t)
	state := readFile(t, workspaces+"/refreshed/terraform.tfstate")
	for name, prepare := range map[string]func(t *testing.T, c *cloud, dir string) (source string){
		"http backend": func(t *testing.T, c *cloud, dir string) string {
			url, writes := httpBackend(t, state)
			writeFile(t, dir+"/backend.tf", fmt.Sprintf("terraform {\n  backend \"http\" {\n    address = %q\n  }\n}\n", url))
			c.tofu(dir)
			t.Cleanup(func() { wantEqual(t, writes(), 0) })
			return "."
		},
		"workspace": func(_ *testing.T, c *cloud, dir string) string {
			tf := c.tofu(dir)
			tf.command("workspace", "new", "prod").exits(0)
			tf.command("state", "push", "-").withStdin(state).exits(0)
			return "."
		},
		"encrypted workspace": func(t *testing.T, c *cloud, dir string) string {
			writeFile(t, dir+"/encryption.tofu", `terraform {
				encryption {
					key_provider "pbkdf2" "k" { passphrase = "a passphrase for the tests" }
					method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
					state { method = method.aes_gcm.m }
				}
			}`)
			tf := c.tofu(dir)
			tf.command("workspace", "new", "prod").exits(0)
			tf.command("state", "push", "-").withStdin(state).exits(0)
			wantText(t, readFile(t, dir+"/terraform.tfstate.d/prod/terraform.tfstate"), "encrypted_data")
			return "."
		},
		"binary plan": func(t *testing.T, c *cloud, dir string) string {
			writeFile(t, dir+"/terraform.tfstate", state)
			return c.tofu(dir).plan().file
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCloud(t, armsim.Options{})
			audit := func(dir, source string) []auditedGroup {
				return c.nsgtidy(dir, "audit", "--terraform", source, "--prune", "--allow-close", "*", "-o", "json").exits(2).report(t).Groups
			}
			want := audit(c.workspace("refreshed"), ".")
			wantEqual(t, len(want[0].with("orphan")), 8)

			dir := t.TempDir()
			writeFile(t, dir+"/main.tf", configuration(t, "refreshed"))
			source := prepare(t, c, dir)
			if source == "." {
				// A stale state, in which the orphans are all that is declared.
				writeFile(t, dir+"/terraform.tfstate", readFile(t, workspaces+"/inline/terraform.tfstate"))
			}
			wantEqual(t, audit(dir, source), want)
			c.wantNoWrite()
		})
	}
}

func TestTheAzureCLIIsAskedForItsSubscriptionOnce(t *testing.T) {
	c, dir := upgraded(t, armsim.Options{})
	bin := t.TempDir()
	writeScript(t, filepath.Join(bin, "az"), "echo asked >>calls; echo "+subscriptionID)
	var creates []string
	for _, name := range []string{"a", "b", "c"} {
		creates = append(creates, fmt.Sprintf(`{"address": "azurerm_network_security_group.%[1]s", "mode": "managed", "type": "azurerm_network_security_group",
			"name": %[1]q, "change": {"actions": ["create"], "after": {"name": %[1]q, "resource_group_name": "demo-rg"}}}`, name))
	}
	writeFile(t, dir+"/plan.json", `{"format_version": "1.2", "resource_changes": [`+strings.Join(creates, ",")+`]}`)
	r := c.nsgtidy(dir, "audit", "--terraform", "plan.json", "-o", "json").withEnv("PATH="+bin, "ARM_SUBSCRIPTION_ID", "ARM_USE_CLI").exits(0)
	wantEqual(t, strings.Count(r.stdout, `"not-created"`), 3)
	wantEqual(t, readFile(t, dir+"/calls"), "asked\n")
}
