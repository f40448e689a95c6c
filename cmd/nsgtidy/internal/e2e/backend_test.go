//go:build unix

package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
)

const cleanByHand = " --orphan by-hand --allow-close by-hand"

func (b *backendRepository) addWebAndVPN() {
	for _, name := range []string{"web", "vpn"} {
		b.addRoot(name, b.data(name+"/main.tf"), b.data(name+"/terraform.tfstate"))
	}
}

func TestFortyRootsOfAFreshClone(t *testing.T) {
	b := newBackendRepository(t)
	b.addWebAndVPN()
	for i := range 38 {
		name := fmt.Sprint("app", i)
		rename := strings.NewReplacer(`"rg"`, `"`+name+`"`, "/rg/", "/"+name+"/")
		b.addRoot(name, rename.Replace(b.data("web/main.tf")), rename.Replace(b.data("web/terraform.tfstate")))
		b.put(rename.Replace(b.data("live.json")))
		b.deleteRule(rename.Replace(webGroupID), "office-vpn")
	}
	before := b.contents()
	audit := b.withoutTerraform("audit --terraform . --recursive -o json").exits(2)
	wantEqual(t, len(audit.sources(t, "read")), 40)
	wantEqual(t, len(audit.report(t).Groups), 39)
	wantEqual(t, b.takeMethods(), map[string]int{http.MethodGet: 80}) // a list and a read for each
	wantEqual(t, b.contents(), before)
	b.wantNoWrite()

	// A wrong key is an error for a typed root, and a warning for a found one whose NSG is live.
	b.write("stacks/app0/backend.tf", azurermBackend(`key = "mistyped"`))
	wantText(t, b.withoutTerraform("audit --terraform stacks/app0").exits(1).stderr, `"mistyped"`, "az storage blob list")
	audit = b.withoutTerraform("audit --terraform . --recursive").exits(2)
	wantText(t, audit.stdout, "warning: state-missing", `"mistyped"`)
	b.write("stacks/app0/main.tf", strings.ReplaceAll(b.data("web/main.tf"), `"rg"`, `"never-applied"`))
	wantText(t, b.withoutTerraform("audit --terraform . --recursive").exits(2).stdout, "note: state-missing")
	wantEqual(t, len(b.takeMethods()), 1)
}

func TestALeaseRefusesACleanup(t *testing.T) {
	b := newBackendRepository(t)
	b.addWebAndVPN()
	const run = " --terraform . --recursive" + cleanByHand
	b.withoutTerraform("clean --dry-run --save-plan plan.json" + run).exits(0)

	b.lease("vpn.tfstate", "acquire")
	b.withoutTerraform("audit -o json"+run).exits(2).group(t).wantFinding(t, "apply-running")
	b.withoutTerraform("clean --yes -o json"+run).exits(3).group(t).wantFinding(t, "apply-running")
	b.withoutTerraform("clean --yes -o json --saved-plan plan.json").exits(3).group(t).wantFinding(t, "apply-running")
	b.lease("vpn.tfstate", "break")

	// An apply may start, or start and finish, while the question waits for its answer.
	wantText(t, b.cleanAfter(run, 3, func() { b.lease("vpn.tfstate", "acquire") }), "apply-running")
	b.lease("vpn.tfstate", "break")
	wantText(t, b.cleanAfter(run, 3, func() { b.putBlob("web.tfstate", b.data("web/terraform.tfstate")+"\n") }), "apply-running")
	b.wantNoWrite()

	// A plan takes the lock too, and changes nothing.
	b.cleanAfter(run, 0, func() {
		b.lease("web.tfstate", "acquire")
		b.lease("web.tfstate", "break")
	})
	b.wantRules("office-vpn", "web")
}

// cleanAfter calls meanwhile once clean has asked for consent, says yes, and returns the rest of the output.
func (b *backendRepository) cleanAfter(args string, code int, meanwhile func()) string {
	t := b.t.(*testing.T)
	cmd := b.withoutTerraform("clean" + args)
	screen := onTerminal(t, cmd, true)
	output := bufio.NewReader(screen)
	for shown := ""; !strings.HasSuffix(shown, "goes ahead:"); {
		part, err := output.ReadString(':')
		shown += part
		if err != nil {
			t.Fatalf("no question came:\n%s", shown)
		}
	}
	meanwhile()
	fmt.Fprintln(screen, "yes")
	rest, _ := io.ReadAll(output) // a closed terminal reads as an error
	if r := cmd.wait(); r.code != code {
		t.Fatalf("want exit code %d, got %d:\n%s", code, r.code, rest)
	}
	return string(rest)
}

func TestThreeEnvironments(t *testing.T) {
	b := newBackendRepository(t)
	b.addRoot("web", b.data("web/main.tf"), b.data("web/terraform.tfstate"))
	b.deleteRule(webGroupID, "office-vpn")
	b.write("agents/backend.tf", azurermBackend(""))
	b.write("agents/main.tf", "variable \"name\" {}\nvariable \"priority\" {}\n"+
		strings.NewReplacer(`"office-vpn"`, "var.name", "300", "var.priority").Replace(b.data("vpn/main.tf")))
	for name, priority := range map[string]string{"dev": "310", "uat": "320", "prod": "330"} {
		b.write("agents/env/"+name+"/terraform.tfvars", fmt.Sprintf("name = \"agents-%s\"\npriority = %s\n", name, priority))
		b.write("agents/env/"+name+"/backend.tfvars", `key = "agents/`+name+`"`)
		inEnvironment := strings.NewReplacer("office-vpn", "agents-"+name, "300", priority)
		b.putBlob("agents/"+name, inEnvironment.Replace(b.data("vpn/terraform.tfstate")))
		b.put(`{"id": "` + webGroupID + `/securityRules/agents-` + name + `", "properties": {"priority": ` + priority + `,
			"access": "Allow", "direction": "Inbound", "protocol": "Tcp", "sourceAddressPrefix": "198.51.100.0/24",
			"sourcePortRange": "*", "destinationAddressPrefix": "*", "destinationPortRange": "22"}}`)
	}

	// The first run prints the file to write.
	_, draft, _ := strings.Cut(b.withoutTerraform("audit --terraform agents").exits(1).stderr, "terraform:\n")
	b.write(".nsgtidy.yaml", "terraform:\n"+draft)
	const repository = " --terraform . --recursive -o json"
	audit := b.withoutTerraform("audit" + repository).exits(2)
	wantEqual(t, audit.group(t).with("managed"), []string{"agents-dev", "agents-prod", "agents-uat", "web"})
	wantText(t, audit.stdout, "agents (environment uat)")

	// Each has its own variables: the code now gives uat's rule another priority.
	b.write("agents/env/uat/terraform.tfvars", "name = \"agents-uat\"\npriority = 321\n")
	wantEqual(t, b.withoutTerraform("audit"+repository).exits(2).group(t).with("drifted"), []string{"agents-uat"})

	const forDev = " --environment dev --orphan agents-* --orphan by-hand --allow-close *"
	wantEqual(t, b.withoutTerraform("audit"+repository+forDev).exits(2).group(t).with("orphan"), []string{"by-hand"})
	wantText(t, b.withoutTerraform("audit --environment stage").exits(1).stderr, "dev, prod, uat")

	// The flags describe one more way to apply the root, and the listed ones still protect.
	byFlags := "audit -o json --terraform agents --backend-config key=agents/dev --var-file agents/env/dev/terraform.tfvars"
	wantEqual(t, len(b.withoutTerraform(byFlags+" --orphan agents-*").exits(2).group(t).with("orphan")), 0)

	b.withoutTerraform("clean --dry-run --save-plan plan.json" + repository + forDev).exits(0)
	b.lease("agents/prod", "acquire")
	b.withoutTerraform("clean --yes -o json --saved-plan plan.json").exits(3).group(t).wantFinding(t, "apply-running")
	b.lease("agents/prod", "break")
	b.withoutTerraform("clean --yes --saved-plan plan.json").exits(0)
	b.wantRules("agents-dev", "agents-prod", "agents-uat", "web")
}

func TestAContainerAsASource(t *testing.T) {
	b := newBackendRepository(t)
	web := b.data("web/terraform.tfstate")
	b.write("web/main.tf", remoteBackend+b.data("web/main.tf"))
	b.putBlob("prod/web.tfstate", strings.Replace(web, `"serial": 1`, `"serial": 7`, 1))
	b.putBlob("prod/web.tfstate.copy", web)
	b.putBlob("prod/vpn.tfstateenv:office", strings.NewReplacer(`"example"`, `"vpn"`, `"this"`, `"office"`).
		Replace(b.data("vpn/terraform.tfstate")))
	b.putBlob("README.md", "The states.")
	b.putBlob("template.json", `{"resources": ["no state"]}`)

	audit := b.withoutTerraform("audit -o json --terraform web --terraform " + stateContainer).exits(2)
	wantEqual(t, audit.group(t).with("managed"), []string{"office-vpn", "web"})
	wantText(t, audit.stdout, "web ("+stateContainer+"/prod/web.tfstate)", "not Terraform states: 2", "older copy")
	wantEqual(t, strings.Contains(audit.stdout, "conflict"), false)

	// A pattern with an ending does not match a workspace's blob, which protects all the same.
	const pruning = "clean --dry-run --terraform web --terraform " + stateContainer + "/prod/*.tfstate" + pruneAll
	wantEqual(t, b.withoutTerraform(pruning).exits(0).group(t).with("orphan"), []string{"by-hand"})

	b.putBlob("prod/cut.tfstate", web[:200])
	b.withoutTerraform(pruning).exits(3).group(t).wantFinding(t, "source-unread")
	wantText(t, b.withoutTerraform("audit --terraform "+stateContainer+"/README.md").exits(1).stderr, "not a Terraform state")
	wantText(t, b.withoutTerraform("audit --terraform "+stateContainer+"/test/*").exits(1).stderr, "matches no blob")
	wantText(t, b.withoutTerraform("audit --terraform "+stateContainer+"x").exits(1).stderr, "check container_name")
}

func TestASASTokenIsUsedAndNeverShown(t *testing.T) {
	b := newBackendRepository(t)
	b.addWebAndVPN()
	b.write("stacks/web/backend.tf", azurermBackend(""))
	token, signature := readOnlySAS()
	run := " --verbose --terraform stacks/web --backend-config key=web.tfstate" + cleanByHand
	var shown strings.Builder
	for _, c := range []struct {
		args string
		code int
	}{
		{args: "audit --report report.html --backend-config sas_token=" + token, code: 2},
		{args: "audit -o json --backend-config=sas_token=" + token, code: 2},
		{args: "clean --dry-run --save-plan plan.json --backend-config sas_token=" + token, code: 0},
		{args: "clean --backend-config sas_token=" + token, code: 3},
		{args: "audit --backend-config " + token, code: 1},
		{args: "audit --terraform " + stateContainer + "?" + token, code: 1},
		{args: "audit --terraform https://" + stateHost + "/tfstate/web.tfstate?" + token, code: 1},
		{args: "audit --backend-config sas_token=" + strings.Replace(token, "sp=rl", "sp=rwl", 1), code: 1},
	} {
		shown.WriteString(b.withoutTerraform(c.args + run).exits(c.code).String())
	}
	wantText(t, shown.String(), "use a SAS token that has not expired")

	// The saved plan knows the key, so it sees the lease.
	b.lease("web.tfstate", "acquire")
	saved := b.withoutTerraform("clean --yes --verbose --saved-plan plan.json").withEnv("ARM_SAS_TOKEN=" + token).exits(3)
	wantText(t, saved.stdout, "apply-running")
	shown.WriteString(saved.String() + readFile(t, filepath.Join(b.dir, "plan.json")) + readFile(t, filepath.Join(b.dir, "report.html")))
	if i := strings.Index(shown.String(), signature[:12]); i >= 0 {
		t.Errorf("the signature is shown after %q", shown.String()[max(0, i-300):i])
	}
}

func TestStatesThatOpenTofuWroteInTwoWorkspaces(t *testing.T) {
	requireTofu(t)
	b := newBackendRepository(t)
	provider, _, _ := strings.Cut(configuration(t, "upgraded"), "\nresource ")
	hcl := provider + "\n" + strings.Replace(b.data("web/main.tf"), `"web"`, `"shop-${terraform.workspace}"`, 1)
	hcl = strings.Replace(hcl, `"rg"`, `"demo-rg"`, 1)
	backend := azurermBackend(`key = "shop.tfstate"`)
	applied := t.TempDir()
	writeFile(t, filepath.Join(applied, "main.tf"), hcl)
	writeFile(t, filepath.Join(applied, "backend.tf"), backend)
	ownEnv := b.env
	b.env = append(b.env[:len(b.env):len(b.env)], "ARM_ACCESS_KEY="+stateAccountKey,
		"ARM_METADATA_HOST="+b.host, "ARM_METADATA_HOSTNAME="+b.host)
	tf := b.tofu(applied)
	tf.apply()
	tf.command("workspace", "new", "blue").exits(0)
	tf.apply()
	b.env = ownEnv
	b.takeMethods()

	b.write("shop/main.tf", hcl)
	b.write("shop/backend.tf", backend)
	audit := b.withoutTerraform("audit --terraform shop").exits(0)
	wantText(t, audit.stdout, "shop-default", "other-workspaces", "blue", "--all-workspaces")
	audit = b.withoutTerraform("audit --terraform shop --all-workspaces -o json").exits(0)
	wantEqual(t, groupNames(audit.report(t)), []string{"shop-blue", "shop-default"})
	audit = b.withoutTerraform("audit -o json --terraform " + stateContainer).exits(0)
	wantEqual(t, audit.sources(t, "read"), []string{stateContainer + "/shop.tfstate", stateContainer + "/shop.tfstateenv:blue"})

	// The initialised folder has the workspace blue selected.
	audit = b.withoutTerraform("audit -o json --terraform " + applied).exits(0)
	wantEqual(t, groupNames(audit.report(t)), []string{"shop-blue"})
	wantEqual(t, len(b.takeMethods()), 1)
}

func TestAFoundRootWhoseBlobIsNoStateKeepsBothHints(t *testing.T) {
	b := newBackendRepository(t)
	b.addWebAndVPN()
	b.addRoot("other", groupBlock("other", `"other"`, ""), `{"urn": "urn:pulumi:dev"}`)
	r := b.withoutTerraform("audit --terraform . --recursive").exits(1)
	wantText(t, r.stdout+r.stderr, "--external GLOB; --terraform '!stacks/other' leaves it out")
}
