//go:build unix

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate/tooltest"
)

// repository is a Git repository of roots under stacks. In the test data the root web has a
// group, and the root vpn declares the rule office-vpn in it.
type repository struct {
	*cloud
	dir string
}

const (
	repositoryData = moduleRoot + "/migrate/testdata/repository"
	webGroupID     = "/subscriptions/" + subscriptionID + "/resourceGroups/rg/providers/Microsoft.Network/networkSecurityGroups/web"
	remoteBackend  = "terraform {\n  backend \"azurerm\" {}\n}\n"
	pruneAll       = " --prune --allow-close * -o json"
)

func newRepository(t *testing.T) repository {
	t.Parallel()
	return repositoryIn(newCloud(t, armsim.Options{}))
}

// repositoryIn gives the group web a third rule, by-hand, that nothing declares.
func repositoryIn(c *cloud) repository {
	r := repository{c, c.t.TempDir()}
	r.write(".git/HEAD", "")
	r.put(r.data("live.json"))
	r.put(`{"id": "` + webGroupID + `/securityRules/by-hand", "properties": {"priority": 400, "access": "Allow",
		"direction": "Inbound", "protocol": "Tcp", "sourceAddressPrefix": "203.0.113.7", "sourcePortRange": "*",
		"destinationAddressPrefix": "*", "destinationPortRange": "8080"}}`)
	return r
}

func (r repository) data(name string) string {
	return readFile(r.t, filepath.Join(repositoryData, name))
}

func (r repository) write(name, text string) { writeFile(r.t, filepath.Join(r.dir, name), text) }

func (r repository) addRoots(names ...string) {
	for _, name := range names {
		r.write("stacks/"+name+"/main.tf", r.data(name+"/main.tf"))
		r.write("stacks/"+name+"/terraform.tfstate", r.data(name+"/terraform.tfstate"))
	}
}

// addApp adds a root with a group of its own, which is as declared.
func (r repository) addApp(name string) {
	rename := strings.NewReplacer(`"rg"`, `"`+name+`"`, "/rg/", "/"+name+"/")
	r.write("stacks/"+name+"/main.tf", rename.Replace(r.data("web/main.tf")))
	r.write("stacks/"+name+"/terraform.tfstate", rename.Replace(r.data("web/terraform.tfstate")))
	r.put(rename.Replace(r.data("live.json")))
	r.deleteRule(rename.Replace(webGroupID), "office-vpn")
}

// in prepares a run in a folder of the repository.
func (r repository) in(dir, args string) *command {
	return r.nsgtidy(filepath.Join(r.dir, dir), strings.Fields(args)...)
}

func (r repository) wantRules(names ...string) {
	r.t.Helper()
	wantEqual(r.t, r.rules(webGroupID), names)
}

// sources returns the names of a report's sources that are in a state.
func (r result) sources(t testing.TB, state string) (names []string) {
	var report struct {
		Sources []struct{ Name, State string }
	}
	decode(t, r.stdout, &report)
	for _, s := range report.Sources {
		if s.State == state {
			names = append(names, s.Name)
		}
	}
	return names
}

func TestFortyRoots(t *testing.T) {
	r := newRepository(t)
	r.addRoots("web", "vpn")
	for i := range 36 {
		r.addApp(fmt.Sprint("app", i))
	}
	r.write("stacks/never-applied/main.tf", strings.ReplaceAll(r.data("web/main.tf"), `"rg"`, `"later"`))
	r.write("stacks/storage/main.tf", remoteBackend+`resource "azurerm_storage_account" "logs" {}`)

	audit := r.in(".", "audit --terraform . --recursive -o json").exits(2)
	wantEqual(t, len(audit.report(t).Groups), 37)
	wantEqual(t, len(audit.sources(t, "read")), 39)
	wantEqual(t, audit.sources(t, "skipped"), []string{"stacks/storage"})

	r.write("stacks/vpn/terraform.tfstate", r.data("vpn/terraform.tfstate")[:200])
	audit = r.in(".", "audit --terraform . --recursive -o json").exits(1)
	wantEqual(t, len(audit.report(t).Groups), 37)
	wantEqual(t, audit.sources(t, "unreadable"), []string{"stacks/vpn"})
	wantText(t, audit.stderr, "cut short", "'!stacks/vpn'")
	wantText(t, r.in(".", "clean --yes --terraform . --recursive"+pruneAll).exits(3).stdout, "source-unread")
	r.wantNoWrite()

	r.addRoots("vpn")
	r.in(".", "clean --yes --terraform . --recursive"+pruneAll).exits(0)
	r.wantRules("office-vpn", "web")
}

func TestCleanInOneRootKnowsOfTheOthers(t *testing.T) {
	r := newRepository(t)
	r.addRoots("web", "vpn")
	r.write("stacks/storage/main.tf", remoteBackend+`resource "azurerm_storage_account" "logs" {}`)
	done := r.in("stacks/web", "clean --yes --terraform ."+pruneAll).exits(0).stdout
	wantText(t, done, "as declared in", "vpn")
	wantEqual(t, strings.Contains(done, "storage"), false)
	r.wantRules("office-vpn", "web")
}

func TestAnotherRootsKeepListSparesAnOrphanAndHidesNothing(t *testing.T) {
	r := newRepository(t)
	r.addRoots("web", "vpn")
	const audit = "audit --terraform stacks/web -o json"
	r.in(".", "clean --dry-run --terraform stacks/web --save-plan plan.json"+pruneAll).exits(0)

	r.write("stacks/vpn/.nsgtidy.yaml", "keep: [by-*, unrelated]")
	plain := r.in(".", audit).exits(2)
	wantEqual(t, plain.group(t).with("unmanaged"), []string{"by-hand"})
	wantEqual(t, strings.Contains(plain.stdout, "unused-glob"), false)
	pruning := r.in(".", audit+" --prune").exits(2)
	wantEqual(t, pruning.group(t).with("unmanaged"), []string{"by-hand"})
	wantText(t, pruning.stdout, "never deleted, as it matches keep: by-*")
	r.in(".", "clean --yes --saved-plan plan.json").exits(3)

	r.write("stacks/vpn/.nsgtidy.yaml", "external: [by-*]")
	wantEqual(t, r.in(".", audit+" --prune").exits(0).group(t).with("external"), []string{"by-hand"})
}

func TestABrokenFileElsewhereRefusesDeletionsUntilItIsLeftOut(t *testing.T) {
	for name, text := range map[string]string{".nsgtidy.yaml": "keep: [by-*", ".nsgtidy.yml": "keep: [by-*]"} {
		t.Run(name, func(t *testing.T) {
			r := newRepository(t)
			r.addRoots("web", "vpn")
			r.write("lab/"+name, text)
			const dryRun = "clean --dry-run --terraform stacks/web --orphan by-hand --allow-close *"
			wantText(t, r.in(".", dryRun).exits(3).stdout, "source-unread", "'!lab'")
			r.in(".", dryRun+" --terraform !lab --save-plan plan.json").exits(0)
			r.in(".", "clean --yes --saved-plan plan.json").exits(0)
			r.wantRules("office-vpn", "web")
		})
	}
}

func TestALegacyListReachesOnlyItsFoldersOwnNSGs(t *testing.T) {
	for root, want := range map[string]string{"web": "orphan", "vpn": "unmanaged"} {
		t.Run(root, func(t *testing.T) {
			r := newRepository(t)
			r.addRoots("web", "vpn")
			r.write("stacks/"+root+"/.nsgtidy.yaml", "legacy: [by-*]")
			audit := r.in(".", "audit --terraform . --recursive -o json").exits(2)
			wantEqual(t, audit.group(t).with(want), []string{"by-hand"})
			wantEqual(t, strings.Contains(audit.stdout, "unused-glob"), want == "unmanaged")
		})
	}
}

func TestAllCoversEverySubscriptionOfTheSources(t *testing.T) {
	r := newRepository(t)
	r.addRoots("web")
	elsewhere := strings.NewReplacer(subscriptionID, "00000000-0000-0000-0000-000000000002")
	r.write("stacks/other/terraform.tfstate", elsewhere.Replace(r.data("web/terraform.tfstate")))
	r.put(elsewhere.Replace(r.data("live.json")))
	audit := r.in(".", "audit --all -o json --terraform stacks/web --terraform stacks/other/terraform.tfstate").exits(2)
	wantEqual(t, groupNames(audit.report(t)), []string{"web", "web"})
}

func TestAnEnvironmentSaysWhichRootsItLeavesOut(t *testing.T) {
	r := newRepository(t)
	r.addRoots("web")
	r.addApp("shop")
	r.write(".nsgtidy.yaml", "terraform: [stacks/web, {path: stacks/shop, environments: {prod: {workspace: default}}}]")
	wantText(t, r.in(".", "audit --environment prod").exits(0).stdout, "stacks/web: it has no environments")
}

// Each pull waits until eight have begun, so reading one by one would never end well.
func TestPullsRunSideBySideAndShowProgress(t *testing.T) {
	r := newRepository(t)
	for i := range 8 {
		r.addApp(fmt.Sprint("app", i))
		r.write(fmt.Sprintf("stacks/app%d/backend.tf", i), remoteBackend)
	}
	program := filepath.Join(r.dir, "pull")
	writeScript(t, program, `PATH=/usr/bin:/bin; touch begun
		for try in $(seq 300); do
			set -- ../*/begun
			[ $# = 8 ] && sleep 0.3 && exec cat terraform.tfstate
			sleep 0.1
		done; exit 1`)
	audit := r.in(".", "audit --terraform stacks/* --terraform-bin "+program)
	shown, _ := io.ReadAll(onTerminal(t, audit, false)) // a closed terminal reads as an error
	wantEqual(t, audit.wait().code, 0)
	wantText(t, string(shown), "1 of 8")
}

func TestASavedPlanLooksForProtectionAgain(t *testing.T) {
	for name, c := range map[string]struct {
		file, text string
		code       int
	}{
		"keep in the source's folder":  {file: "stacks/web/.nsgtidy.yaml", text: "keep: office-*", code: 3},
		"external further up":          {file: "stacks/.nsgtidy.yaml", text: "external: office-*", code: 3},
		"the file of --config":         {file: "settings.yaml", text: "keep: office-*", code: 3},
		"a new root":                   {file: "", text: "", code: 3},
		"a broken file":                {file: "stacks/web/.nsgtidy.yaml", text: "keep: [office", code: 3},
		"a keep for another rule":      {file: "stacks/web/.nsgtidy.yaml", text: "keep: bastion", code: 0},
		"a state that is out of reach": {file: "stacks/web/backend.tf", text: remoteBackend, code: 0},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRepository(t)
			r.addRoots("web")
			r.write("settings.yaml", "terraform: stacks/web")
			plan := filepath.Join(t.TempDir(), "plan.json")
			r.in(".", "clean --dry-run --config settings.yaml --save-plan "+plan+pruneAll).exits(0)
			if c.file == "" {
				r.addRoots("vpn")
			} else {
				r.write(c.file, c.text)
			}
			r.nsgtidy("", "clean", "--yes", "--saved-plan", plan).exits(c.code)
			wantEqual(t, slices.Contains(r.rules(webGroupID), "office-vpn"), c.code != 0)
		})
	}
}

func TestASavedPlanReplacesOnlyAPlanOrAnEmptyFile(t *testing.T) {
	r := newRepository(t)
	r.addRoots("web")
	r.write("notes.txt", "mine")
	r.write("stacks/web/outputs.tf", "")
	for _, path := range []string{"notes.txt", "stacks/web/terraform.tfstate", "stacks/web/outputs.tf"} {
		before := readFile(t, filepath.Join(r.dir, path))
		wantText(t, r.in(".", "clean --dry-run --terraform stacks/web --save-plan "+path).exits(1).stderr, "would overwrite")
		wantEqual(t, readFile(t, filepath.Join(r.dir, path)), before)
	}
	r.write("plan.json", "")
	for range 2 {
		r.in(".", "clean --dry-run --terraform stacks/web --save-plan plan.json").exits(0)
	}
}

func TestAPlanWithAnUnreadGroupIsNotSaved(t *testing.T) {
	r := newRepository(t)
	r.addRoots("web")
	r.addApp("app")
	r.Intercept(func(req armsim.Request) armsim.Fault {
		if strings.Contains(req.Path, "/app/") {
			return armsim.Fault{Status: http.StatusForbidden, Code: "AuthorizationFailed"}
		}
		return armsim.Fault{}
	})
	r.in(".", "clean --dry-run --terraform stacks/* --save-plan plan.json").exits(1)
	wantEqual(t, exists(filepath.Join(r.dir, "plan.json")), false)
}

func TestADeclaredGroupThatIsGone(t *testing.T) {
	r := newRepository(t)
	r.addRoots("web")
	r.addApp("app")
	wantText(t, r.in(".", "audit --terraform stacks/* --from "+mustAbs(t, repositoryData+"/live.json")+" -o json").exits(2).stdout,
		"not-in-export")
	if err := r.Delete(webGroupID); err != nil {
		t.Fatal(err)
	}
	g := r.in(".", "audit --terraform stacks/web -o json").exits(2).group(t)
	g.wantFinding(t, "group-missing")
	wantEqual(t, g.with("missing"), []string{"web"})
	r.in(".", "audit --terraform stacks/web --ids "+webGroupID).exits(1)
}

func mustAbs(t testing.TB, path string) string {
	path, err := filepath.Abs(path)
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// With a backend, only the real tool can list the workspaces and pull their states.
func TestThreeWorkspacesInABackend(t *testing.T) {
	requireTofu(t)
	r := newRepository(t)
	r.addApp("app")
	r.write("infra/backend.tofu", `variable "states" { default = "states" }
		terraform {
		  backend "local" { workspace_dir = var.states }
		}`)
	dir := filepath.Join(r.dir, "infra")
	tf := r.tofu(dir)
	for _, name := range []string{"app", "vpn", "web"} {
		tf.command("workspace", "new", name).exits(0)
	}
	r.write("infra/states/app/terraform.tfstate", readFile(t, filepath.Join(r.dir, "stacks/app/terraform.tfstate")))
	r.write("infra/states/web/terraform.tfstate", r.data("web/terraform.tfstate"))
	r.write("infra/states/vpn/terraform.tfstate", r.data("vpn/terraform.tfstate")[:200])
	r.write("infra/main.tf", r.data("web/main.tf"))

	wantEqual(t, len(r.in(".", "audit --terraform infra --all-workspaces -o json").exits(1).report(t).Groups), 2)
	wantText(t, r.in(".", "clean --yes --terraform infra"+pruneAll).exits(3).stdout, "source-unread")
	r.wantNoWrite()

	r.write("infra/states/vpn/terraform.tfstate", r.data("vpn/terraform.tfstate"))
	r.in(".", "clean --yes --terraform infra"+pruneAll).exits(0)
	r.wantRules("office-vpn", "web")
	wantEqual(t, readFile(t, filepath.Join(dir, ".terraform/environment")), "web")
}

func TestATerragruntTree(t *testing.T) {
	bin := filepath.Dir(requireTofu(t))
	tooltest.Installed(t, "bin/terragrunt")
	r := newRepository(t)
	r.env = append(r.env, "PATH="+bin+":/usr/bin:/bin")
	r.write("live/root.hcl", `remote_state {
		  backend  = "local"
		  generate = { path = "backend.tf", if_exists = "overwrite" }
		  config   = { path = "${get_terragrunt_dir()}/state.json" }
		}`)
	addUnit := func(name, module, hooks string) {
		r.write("modules/"+name+"/main.tf", module)
		r.write("modules/"+name+"/versions.tf", `terraform {
			  required_providers { azurerm = { source = "registry.terraform.io/hashicorp/azurerm" } }
			}`)
		r.write("live/"+name+"/terragrunt.hcl", `include { path = find_in_parent_folders("root.hcl") }
			terraform {
			  source = "../../modules//`+name+`"
			  `+hooks+`
			}`)
	}
	hook := func(when, command string) string {
		return when + `_hook "h" {` + "\ncommands = [\"state\"]\nexecute = " + command + "\n}\n"
	}
	addUnit("web", r.data("web/main.tf"), hook("before", `["echo", "{\"user\": \"ci\"} {"]`)+hook("after", `["echo", "done"]`))
	addUnit("vpn", r.data("vpn/main.tf"), hook("before", `["false"]`))
	addUnit("never-applied", strings.ReplaceAll(r.data("web/main.tf"), `"rg"`, `"later"`), "")
	addUnit("storage", `resource "azurerm_storage_account" "logs" {}`, hook("before", `["false"]`))
	r.write("live/web/state.json", r.data("web/terraform.tfstate"))
	r.write("live/vpn/state.json", r.data("vpn/terraform.tfstate"))
	const lock = "# as committed\n"
	r.write("live/web/.terraform.lock.hcl", lock)

	audit := r.in(".", "audit --terraform . --recursive -o json").exits(1)
	wantEqual(t, audit.sources(t, "read"), []string{"live/never-applied", "live/web"})
	wantEqual(t, audit.sources(t, "skipped"), []string{"live/storage"})
	wantEqual(t, audit.sources(t, "unreadable"), []string{"live/vpn"})
	wantText(t, audit.stderr, "one of its hooks failed")
	r.in(".", "clean --yes --terraform . --recursive"+pruneAll).exits(3)
	r.wantNoWrite()

	addUnit("vpn", r.data("vpn/main.tf"), "")
	r.in(".", "clean --yes --terraform . --recursive"+pruneAll).exits(0)
	r.wantRules("office-vpn", "web")
	wantEqual(t, readFile(t, filepath.Join(r.dir, "live/web/.terraform.lock.hcl")), lock)
	wantEqual(t, exists(filepath.Join(r.dir, "live/vpn/.terraform.lock.hcl")), false)
}

func init() {
	settings["docs/repositories.md"] = func(c *cloud) []string {
		r := repositoryIn(c)
		r.addRoots("web", "vpn")
		r.write("stacks/storage/main.tf", remoteBackend+`resource "azurerm_storage_account" "logs" {}`)
		return []string{r.dir}
	}
}

// destroy leaves a root as "terraform destroy" does, or a refresh after its NSG was deleted by hand.
func (r repository) destroy(name, groupID string) {
	r.write("stacks/"+name+"/terraform.tfstate", `{"version": 4, "serial": 7, "resources": []}`)
	if err := r.Delete(groupID); err != nil {
		r.t.Fatal(err)
	}
}

func TestTheWaysPastADestroyedRoot(t *testing.T) {
	r := newRepository(t)
	r.addRoots("web")
	r.addApp("app")
	r.destroy("web", webGroupID)
	wantText(t, r.in(".", "audit --terraform stacks/*").exits(2).stdout, "group-missing", "--terraform '!PATH'")
	r.in(".", "audit --terraform stacks/* --terraform !stacks/web").exits(0)
	r.write(".nsgtidy.yaml", "terraform: [stacks/*]")
	r.in(".", "audit").exits(2)
	r.in(".", "audit --terraform !stacks/web").exits(0)
	r.write("stacks/web/main.tf", `provider "azurerm" {}`)
	r.in(".", "audit").exits(0)
}

func TestADroppedNSGWithoutAnySubscriptionIsNoAllClear(t *testing.T) {
	r := newRepository(t)
	r.addRoots("web")
	r.addApp("app")
	r.destroy("web", webGroupID)
	audit := func(roots string) result {
		return r.in(".", "audit --terraform "+roots).withEnv("ARM_SUBSCRIPTION_ID", "ARM_USE_CLI=false").exits(1)
	}
	wantText(t, audit("stacks/web").stderr, "no subscription is given", "--subscription")
	wantText(t, audit("stacks/*").stdout, "no subscription is given", "--subscription", "1 managed")
}

func TestAPlanAfterASavedRefreshSaysThatTheNSGMayBeDeleted(t *testing.T) {
	r := newRepository(t)
	r.addRoots("web")
	r.destroy("web", webGroupID)
	r.write("plan.json", `{"format_version": "1.2", "resource_changes": [{"address": "azurerm_network_security_group.web",
		"mode": "managed", "type": "azurerm_network_security_group", "name": "web",
		"change": {"actions": ["create"], "after": {"name": "web", "resource_group_name": "rg"}}}]}`)
	output := r.in(".", "audit --terraform plan.json --terraform stacks/web").exits(0).stdout
	wantText(t, output, "not-created", "was not audited", "or it was deleted")
}
