//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"al.essio.dev/pkg/shellescape"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
)

// A hint is a promise. These tests paste what a hint gives into a shell, and
// check that it does what the hint said.

// awkward is a rule's name that a shell and a glob would each misread.
const awkward = `ana's [old] $rule *`

// operator runs command lines in a folder, as a user would.
type operator struct {
	*cloud
	dir string
}

// newOperator starts in a workspace of the test data, whose group is live.
func newOperator(t *testing.T, workspace string) operator {
	t.Parallel()
	c := newCloud(t, armsim.Options{})
	c.withPrograms()
	return operator{c, c.workspace(workspace)}
}

func (o operator) types(line string, code int) result {
	o.t.Helper()
	return o.command(o.dir, "/bin/sh", "-c", line).exits(code)
}

// hint returns that of the finding which a command line gives.
func (o operator) hint(line, code string) string {
	o.t.Helper()
	findings := o.findings(line)
	i := slices.IndexFunc(findings, func(f codeAndHint) bool { return f.Code == code })
	if i < 0 {
		o.t.Fatalf("%s: no %s among %v", line, code, findings)
	}
	return findings[i].Hint
}

// lacks ends the test if a command line still gives the finding.
func (o operator) lacks(line, code string) {
	o.t.Helper()
	if findings := o.findings(line); slices.ContainsFunc(findings, func(f codeAndHint) bool { return f.Code == code }) {
		o.t.Fatalf("%s: still %s among %v", line, code, findings)
	}
}

type codeAndHint struct{ Code, Hint string }

func (o operator) findings(line string) []codeAndHint {
	o.t.Helper()
	r := o.command(o.dir, "/bin/sh", "-c", line+" -o json").run()
	if r.code == 1 {
		o.t.Fatalf("%s: %s", line, r)
	}
	var report struct {
		Findings []codeAndHint
		Groups   []struct{ Findings []codeAndHint }
	}
	decode(o.t, r.stdout, &report)
	for _, g := range report.Groups {
		report.Findings = append(report.Findings, g.Findings...)
	}
	return report.Findings
}

// find returns the first match of a pattern's group.
func (o operator) find(text, pattern string) string {
	o.t.Helper()
	m := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if m == nil {
		o.t.Fatalf("no %s in:\n%s", pattern, text)
	}
	return m[1]
}

// flag returns a flag of a hint with its value, after a space.
func (o operator) flag(hint, name string) string {
	o.t.Helper()
	return o.find(hint, `( `+name+` (?:'[^']*'|"'"|[^\s,;])+?)[.,;]?(?:\s|$)`)
}

// commandAfter returns the command below the line that ends in lead.
func (o operator) commandAfter(r result, lead string) string {
	o.t.Helper()
	return o.find(r.stdout+r.stderr, regexp.QuoteMeta(lead)+`\n  (.*)`)
}

func (o operator) wantLive(name string, want bool) {
	o.t.Helper()
	if got := slices.Contains(o.rules(demoGroupID), name); got != want {
		o.t.Fatalf("%s is live: %v, want %v", name, got, want)
	}
}

func TestTheFlagsThatARefusalOffers(t *testing.T) {
	const clean = "nsgtidy clean --terraform . --orphan 'ana*'"
	for _, tc := range []struct {
		code, flag           string
		access, source, port string
		stays                bool
	}{
		{code: "closes-traffic", flag: "--allow-close", access: "Allow", source: "*", port: "8080", stays: false},
		{code: "closes-traffic", flag: "--keep", access: "Allow", source: "*", port: "8080", stays: true},
		{code: "opens-traffic", flag: "--allow-open", access: "Deny", source: "10.0.0.0/8", port: "8080", stays: false},
		{code: "opens-traffic", flag: "--keep", access: "Deny", source: "10.0.0.0/8", port: "8080", stays: true},
		{code: "no-undo", flag: "--keep", access: "Allow", source: "198.51.100.7/24", port: "6443", stays: true},
	} {
		t.Run(tc.code+" "+tc.flag, func(t *testing.T) {
			o := newOperator(t, "cleaned")
			o.putRule(awkward, 3000, tc.access, tc.source, tc.port)
			o.types(clean+" --yes", 3)
			o.types(clean+o.flag(o.hint(clean+" --dry-run", tc.code), tc.flag)+" --yes", 0)
			o.wantLive(awkward, tc.stays)
		})
	}
}

func TestSparingAnOrphanThatADeclaredRuleNeeds(t *testing.T) {
	o := newOperator(t, "cleaned")
	o.putRule(awkward, 3000, "Allow", "*", "6443")
	o.deleteRule(demoGroupID, "kubernetes-new")
	const clean = "nsgtidy clean --terraform . --orphan 'ana*'"
	o.types(clean+o.flag(o.hint(clean+" --dry-run", "breaks-declared"), "--keep")+" --yes", 0)
	o.wantLive(awkward, true)
}

func TestDeletingTheNodePorts(t *testing.T) {
	o := newOperator(t, "upgraded")
	const clean = "nsgtidy clean --cluster demo --cluster-id 1a2b3c4d"
	o.types(clean+o.flag(o.hint(clean+" --dry-run", "nodeports"), "--orphan")+" --yes", 0)
	o.wantLive("nodeports", false)
	o.wantLive("konnectivity", false)
}

func TestGivingAClusterThatLooksOldItsConfiguration(t *testing.T) {
	o := newOperator(t, "inline")
	const clean = "nsgtidy clean --cluster demo --cluster-id 1a2b3c4d"
	wantText(t, o.hint(clean+" --dry-run", "not-upgraded"), "--terraform")
	wantText(t, o.types(clean+" --terraform . --yes", 0).stdout, "Nothing to delete.")
	o.wantLive("kubernetes", true)
}

func TestTheWaysPastAnUnsafePrune(t *testing.T) {
	o := newOperator(t, "cleaned")
	o.putRule("stray", 3000, "Allow", "198.51.100.0/24", "6443")
	hint := o.hint("nsgtidy clean --terraform terraform.tfstate --prune --dry-run", "unsafe-prune")
	wantText(t, hint, "--terraform", "--orphan")
	o.lacks("nsgtidy clean --terraform . --prune --dry-run", "unsafe-prune")
	o.types("nsgtidy clean --terraform terraform.tfstate --orphan stray --yes", 0)
	o.wantLive("stray", false)
}

func TestTheSourcesThatANoteAsksFor(t *testing.T) {
	o := newOperator(t, "cleaned")
	wantText(t, o.hint("nsgtidy audit --terraform terraform.tfstate", "ownership-unproven"), "folder", "--terraform")
	o.lacks("nsgtidy audit --terraform .", "ownership-unproven")

	o.copyInto(o.dir+"/shop", moduleRoot+"/examples/offline-audit/infra")
	const audit = "nsgtidy audit --from nsg.arm.json --terraform shop"
	wantText(t, o.hint(audit, "not-in-terraform"), "--terraform")
	o.lacks(audit+" --terraform .", "not-in-terraform")
}

func TestCuringMixedOwnership(t *testing.T) {
	o := newOperator(t, "mixed")
	migrate := o.find(o.hint("nsgtidy audit --terraform .", "mixed-ownership"), `(nsgtidy migrate --terraform \S+)`)
	o.types(strings.Replace(migrate, "DIR", ".", 1)+" --write", 0)
	o.lacks("nsgtidy audit --terraform .", "mixed-ownership")
}

func TestTheChoicesForAnUnmanagedRule(t *testing.T) {
	o := newOperator(t, "cleaned")
	o.putRule("stray", 3000, "Allow", "198.51.100.0/24", "6443")
	const audit = "nsgtidy audit --terraform ."
	hint := strings.ReplaceAll(o.find(o.types(audit, 2).stdout, `-> unmanaged: (.*\n.*)`), "NAME", "stray")
	wantEqual(t, o.types(audit+o.flag(hint, "--keep")+" -o json", 0).group(t).with("kept"), []string{"stray"})
	wantEqual(t, o.types(audit+o.flag(hint, "--orphan")+" -o json", 2).group(t).with("orphan"), []string{"stray"})

	adopt := o.types(o.find(hint, `(nsgtidy migrate .*)`), 0)
	wantText(t, adopt.stdout, "+import {", "/securityRules/stray")
}

func TestTheWaysToSettleAStrayThatAFindingNames(t *testing.T) {
	for _, tc := range []struct{ code, access, source, port string }{
		{code: "exposed", access: "Allow", source: "*", port: "22"},
		{code: "overrides-declared", access: "Deny", source: "198.51.100.0/24", port: "6443"},
		{code: "shadowed", access: "Allow", source: "*", port: "6443-6444"},
	} {
		t.Run(tc.code, func(t *testing.T) {
			o := newOperator(t, "cleaned")
			const audit = "nsgtidy audit --terraform ."
			o.putRule("stray", 100, tc.access, tc.source, tc.port)
			adopt := o.find(o.hint(audit, tc.code), `(nsgtidy migrate .*)`)
			wantText(t, o.types(adopt, 0).stdout, "/securityRules/stray")
			o.deleteRule(demoGroupID, "stray")

			o.putRule(awkward, 100, tc.access, tc.source, tc.port)
			orphan := o.flag(o.hint(audit, tc.code), "--orphan")
			o.types("nsgtidy clean --terraform . --allow-close '*' --allow-open '*' --yes"+orphan, 0)
			o.lacks(audit, tc.code)
		})
	}
}

func TestNoHintAdoptsIntoAStateFile(t *testing.T) {
	o := newOperator(t, "cleaned")
	o.putRule("stray", 3000, "Allow", "*", "22")
	if text := o.types("nsgtidy audit --terraform terraform.tfstate", 2).stdout; strings.Contains(text, "--adopt") {
		t.Errorf("migrate takes only a folder:\n%s", text)
	}
}

func TestSparingAnOrphanThatANoteOrAContractNames(t *testing.T) {
	const clean = "nsgtidy clean --terraform . --prune --allow-close '*'"
	for _, code := range []string{"exposed", "undo-unsure", "broken-contract"} {
		t.Run(code, func(t *testing.T) {
			o := newOperator(t, "cleaned")
			o.putRule(awkward, 3000, "Allow", "*", "22")
			writeFile(t, o.dir+"/.nsgtidy.yaml", "contracts: [{name: ssh, allow: {ports: [22], from: [203.0.113.7]}}]")
			o.types(clean+o.flag(o.hint(clean+" --dry-run", code), "--keep")+" --yes", 0)
			o.wantLive(awkward, true)
		})
	}
}

func TestNamingTheOrphansBesideAnUnevaluatedImport(t *testing.T) {
	o := newOperator(t, "cleaned")
	o.putRule(awkward, 3000, "Allow", "198.51.100.0/24", "6443")
	writeFile(t, o.dir+"/import.tf", `variable "id" {}
		import {
			to = azurerm_network_security_rule.other
			id = var.id
		}`)
	const clean = "nsgtidy clean --terraform . --orphan 'ana*'"
	o.types(clean+o.flag(o.hint(clean+" --dry-run", "unevaluated-claim"), "--orphan")+" --yes", 0)
	o.wantLive(awkward, false)
}

func TestLeavingOutASourceThatCannotBeRead(t *testing.T) {
	o := newOperator(t, "upgraded")
	o.copyInto(o.dir+"/it's broken", workspaces+"/cleaned")
	writeFile(t, o.dir+"/it's broken/terraform.tfstate", `{"version": 4, "resou`)
	const clean = "nsgtidy clean --terraform . --recursive --duplicates"
	o.types("nsgtidy audit --terraform . --recursive", 1)
	o.types(clean+" --yes", 3)
	o.types(clean+o.flag(o.hint(clean+" --dry-run", "source-unread"), "--terraform")+" --yes", 0)
	o.wantLive("kubernetes", false)
}

func TestGivingAnOldSavedPlanItsSources(t *testing.T) {
	o := newOperator(t, "upgraded")
	o.types("nsgtidy clean --terraform . --duplicates --dry-run --save-plan plan.json", 0)
	saved := readFile(t, o.dir+"/plan.json")
	writeFile(t, o.dir+"/plan.json", regexp.MustCompile(`"\d{4}(-\d\d-\d\dT)`).ReplaceAllString(saved, `"2020$1`))
	wantText(t, o.hint("nsgtidy clean --saved-plan plan.json --dry-run", "stale-plan"), "--terraform")
	o.types("nsgtidy clean --saved-plan plan.json --terraform . --yes", 0)
	o.wantLive("kubernetes", false)
}

func TestTheCommandForAnotherControllersRuleNamesIt(t *testing.T) {
	o := newOperator(t, "cleaned")
	const name = "k8s-azure-lb_allow_IPv4_556f7044ec033071ec0dfcf7cd85bc93"
	o.putRule(name, 3000, "Allow", "*", "8080")
	hint := o.hint("nsgtidy clean --terraform . --dry-run --orphan "+name, "overruled-glob")
	id := o.types("printf %s "+o.find(hint, `az network nsg rule delete --ids (.*)`), 0).stdout
	if err := o.Delete(id); err != nil {
		t.Fatal(err)
	}
	o.wantLive(name, false)
}

// Each step's command comes from the step before, from the audit to the undo.
func TestTheChainOfNextCommands(t *testing.T) {
	for _, folder := range []string{"-x/b", "--yes", "a b/'c'/[d]*", "##vso[x]"} {
		t.Run(url.PathEscape(folder), func(t *testing.T) {
			o := newOperator(t, "upgraded")
			o.putRule(awkward, 3000, "Allow", "*", "8080")
			before := o.rules(demoGroupID)
			keep := o.flag(o.hint("nsgtidy audit --terraform . --orphan 'ana*'", "closes-traffic"), "--keep")

			audit := o.types("nsgtidy audit --from nsg.arm.json --terraform . --duplicates --orphan 'ana*'", 2)
			clean := o.commandAfter(audit, "your consent:") + keep
			if strings.HasPrefix(folder, "--") {
				folder = "./" + folder // no value starts as a flag does
			}
			dryRun := o.types(clean+" --dry-run --save-plan=-plan.json --backup-dir="+shellescape.Quote(folder), 0)
			unasked := o.types(o.commandAfter(dryRun, "To go ahead:"), 3)
			done := o.types(o.commandAfter(unasked, "To go ahead:"), 0)
			o.wantLive("kubernetes", false)
			o.wantLive(awkward, true)

			undo := o.types(o.commandAfter(done, "To undo:"), 3)
			wantText(t, o.types(o.commandAfter(undo, "To go ahead:"), 0).stdout, "terraform apply -refresh-only")
			wantEqual(t, o.rules(demoGroupID), before)
		})
	}
}

// clean refuses a keep entry that matches none of its rules, and may be a typo. So the offered command must also
// name an NSG in which the entry matches.
func TestTheOfferedCleanupNamesTheNSGsThatItsKeepEntriesNeed(t *testing.T) {
	for _, tc := range []struct {
		name, flags, config string
		wantIDs             int
	}{
		{name: "no entry", wantIDs: 1},
		{name: "an entry for a rule beside the orphan", flags: "--keep recovery", wantIDs: 1},
		{name: "an entry for a rule elsewhere", flags: "--keep joins", wantIDs: 2},
		{name: "two entries for one rule", flags: "--keep joins --keep 'join?'", wantIDs: 2},
		{name: "an entry for another controller's rule", flags: "--keep office", config: "external: [office]", wantIDs: 2},
		{name: "a file's entry that looks like a typo", config: "keep: [joins]", wantIDs: 2},
		{name: "an external entry that looks like a typo", config: "external: [joins]", wantIDs: 2},
		{name: "a file's entry that looks like no orphan", config: "keep: [office]", wantIDs: 1},
	} {
		t.Run(tc.name, func(t *testing.T) {
			o := newOperator(t, "cleaned")
			o.putRule("joins", 3000, "Allow", "198.51.100.0/24", "8080")
			o.putRule("office", 3001, "Allow", "198.51.100.0/24", "8081")
			other := o.copyGroup("upgraded", subscriptionID, "demo-rg", "a")
			writeFile(t, o.dir+"/.nsgtidy.yaml", tc.config)
			audit := o.types("nsgtidy audit --all --orphan 'joi*n' "+tc.flags, 2)
			clean := o.commandAfter(audit, "your consent:")
			wantEqual(t, strings.Count(clean, "--ids"), tc.wantIDs)
			o.types(clean+" --yes", 0)
			wantEqual(t, slices.Contains(o.rules(other), "join"), false)
		})
	}
}

func TestTheOfferedCleanupBySheetIsNoWiderThanTheAudit(t *testing.T) {
	o := newOperator(t, "upgraded")
	const audit = "nsgtidy audit --from nsg.arm.json --terraform . --duplicates --save-decisions rules.csv"
	wantEqual(t, strings.Contains(o.types(audit, 2).stdout, "--ids"), false)
	named := o.types(audit+" -g demo-rg --nsg-name "+path.Base(demoGroupID), 2)
	wantText(t, named.stdout, "nsgtidy clean --ids "+demoGroupID+" --terraform .")
}

func TestAHintForOneNSGSparesItsRulesNamesakes(t *testing.T) {
	o := newOperator(t, "cleaned")
	o.putRule("ssh", 3000, "Allow", "*", "22")
	for _, other := range []string{
		o.copyGroup("cleaned", subscriptionID, "demo-rg", "b"),
		o.copyGroup("cleaned", subscriptionID, "other-rg", "demo-1a2b3c4d"),
		o.copyGroup("cleaned", "00000000-0000-0000-0000-00000000000f", "demo-rg", "demo-1a2b3c4d"),
	} {
		o.putStray(other, "ssh", 3000, strayMatch)
		both := " --ids " + demoGroupID + " --ids " + other
		hint := o.hint("nsgtidy audit"+both, "exposed")
		flags := o.flag(hint, "--orphan") + o.flag(hint, "--allow-close")
		dryRun := o.types("nsgtidy clean --dry-run -o json"+both+flags, 0)
		wantEqual(t, strings.Count(dryRun.stdout, `"status": "orphan"`), 1)
	}
}

func TestAMergedFindingSaysWhichNSGItsHintIsFor(t *testing.T) {
	o := newOperator(t, "cleaned")
	for _, name := range []string{"a", "b", "c", "d", "e", "f"} {
		o.putStray(o.copyGroup("cleaned", subscriptionID, "demo-rg", name), "old", 3000, strayMatch)
	}
	const audit = "nsgtidy audit --all --orphan old"
	wantText(t, o.types(audit, 2).stdout, "--allow-close a/old", "That is for a alone, and --full shows it for the others.")
	wantText(t, o.types(audit+" --full", 2).stdout, "--allow-close f/old")
	o.lacks(audit+" --allow-close old", "closes-traffic")
}

func TestASheetIsOfferedForAnNSGThatTheSourcesLack(t *testing.T) {
	o := newOperator(t, "cleaned")
	other := o.copyGroup("upgraded", subscriptionID, "demo-rg", "a")
	audit := o.types("nsgtidy audit --all --terraform . --orphan join --keep '*-new' --fail-on orphan", 2)
	wantText(t, audit.stdout, "For an NSG that the Terraform sources lack, use a decision sheet.")
	saved := o.types(o.commandAfter(audit, "in a spreadsheet:"), 2)
	decide(t, o.dir+"/rules.csv", "delete", "join")
	o.types(o.commandAfter(saved, "Then run:")+" --yes", 0)
	wantEqual(t, slices.Contains(o.rules(other), "join"), false)
}

func TestTheCleanupThatAnAuditOfEverythingOffers(t *testing.T) {
	o := newOperator(t, "cleaned")
	o.putRule("office", 3000, "Allow", "198.51.100.0/24", "8080")
	const audit = "nsgtidy audit --all --orphan join --keep office"
	first := o.copyGroup("upgraded", subscriptionID, "demo-rg", "a")
	o.types(o.commandAfter(o.types(audit, 2), "your consent:")+" --yes", 0)
	wantEqual(t, slices.Contains(o.rules(first), "join"), false)

	// Too many ids would be no command to read.
	var last string
	for _, name := range []string{"b", "c", "d", "e"} {
		last = o.copyGroup("upgraded", subscriptionID, "demo-rg", name)
	}
	clean := o.find(o.types(audit, 2).stdout, `run (nsgtidy clean --ids) ID`)
	o.types(clean+" "+last+" --orphan join --yes", 0)
	wantEqual(t, slices.Contains(o.rules(last), "join"), false)
}

func TestRestoringAroundAConflict(t *testing.T) {
	o := newOperator(t, "upgraded")
	o.types("nsgtidy clean --terraform . --duplicates --yes", 0)
	o.putRule("squatter", 100, "Allow", "198.51.100.0/24", "6443")
	all := o.find(o.types("nsgtidy restore nsgtidy-backups", 1).stderr, `all of them with (.*)`)
	wantText(t, o.hint("nsgtidy restore --dry-run "+all, "priority-conflict"), "--only")
	o.types("nsgtidy restore --yes --only join "+all, 0)
	o.wantLive("join", true)
}

func TestLeavingOutAtomicUnderALock(t *testing.T) {
	o := newOperator(t, "upgraded")
	o.Intercept(func(r armsim.Request) armsim.Fault {
		if strings.HasSuffix(r.Path, "/locks") {
			return armsim.Fault{Status: 403, Code: "AuthorizationFailed", Message: "no"}
		}
		return armsim.Fault{}
	})
	wantText(t, o.hint("nsgtidy clean --terraform . --duplicates --atomic --dry-run", "locked"), "leave out --atomic")
	o.types("nsgtidy clean --terraform . --duplicates --yes", 0)
	o.wantLive("kubernetes", false)
}

func TestTheUndoOfAStoppedRunNamesWhatItDeleted(t *testing.T) {
	o := newOperator(t, "upgraded")
	o.Intercept(func(r armsim.Request) armsim.Fault {
		if r.Method == http.MethodDelete && strings.HasSuffix(r.Path, "/join") {
			return armsim.Fault{Status: http.StatusForbidden, Code: "AuthorizationFailed"}
		}
		return armsim.Fault{}
	})
	stopped := o.types("nsgtidy clean --terraform . --duplicates --yes", 1)
	o.wantLive("debugd", false)
	undo := o.commandAfter(stopped, "To undo:")
	wantEqual(t, strings.HasSuffix(undo, ".json --only debugd"), true)
	o.types(undo+" --yes", 0)
	o.wantLive("debugd", true)
}

func TestAnotherFolderForTheBackup(t *testing.T) {
	o := newOperator(t, "upgraded")
	writeFile(t, o.dir+"/nsgtidy-backups", "a file in the folder's place")
	wantText(t, o.types("nsgtidy clean --terraform . --duplicates --yes", 1).stderr, "--backup-dir")
	o.types("nsgtidy clean --terraform . --duplicates --yes --backup-dir elsewhere", 0)
	o.wantLive("kubernetes", false)
}

func TestNoRefreshHintWithoutTerraform(t *testing.T) {
	o := newOperator(t, "upgraded")
	r := o.types(fmt.Sprintf("nsgtidy clean --ids %s --orphan join --yes", demoGroupID), 0)
	wantEqual(t, strings.Contains(strings.ToLower(r.stdout), "refresh"), false)
	wantText(t, r.stdout, "To undo:")
}

func TestTheUndoGoesToStderrIfStdoutIsFull(t *testing.T) {
	if _, err := os.Stat("/dev/full"); err != nil {
		t.Skip("there is no /dev/full")
	}
	o := newOperator(t, "upgraded")
	before := o.rules(demoGroupID)
	r := o.types("nsgtidy clean --terraform . --duplicates --yes -o json >/dev/full", 1)
	o.wantLive("kubernetes", false)
	o.types(o.commandAfter(r, "To undo:")+" --yes", 0)
	wantEqual(t, o.rules(demoGroupID), before)
}

func TestTheAuditsThatAReviewAsksFor(t *testing.T) {
	o := newOperator(t, "upgraded")
	for code, change := range map[string]string{
		"live-rules-unseen": `"type": "azurerm_network_security_rule", "change": {"actions": ["create"], "after": {
			"name": "x", "priority": 900, "direction": "Inbound", "access": "Allow", "protocol": "Tcp",
			"source_address_prefix": "*", "source_port_range": "*", "destination_address_prefix": "*",
			"destination_port_range": "1", "resource_group_name": "demo-rg", "network_security_group_name": "demo-1a2b3c4d"}}`,
		"not-checked": `"type": "azapi_update_resource", "change": {"actions": ["create"], "after": {
			"type": "Microsoft.Network/networkSecurityGroups@2024-05-01", "resource_id": "` + demoGroupID + `",
			"body": {"properties": {"securityRules": []}}}}`,
	} {
		writeFile(t, o.dir+"/plan.json", `{"format_version": "1.2", "resource_changes": [{"mode": "managed", "name": "x", `+change+`}]}`)
		var hints string
		for _, f := range o.findings("nsgtidy review plan.json") {
			if f.Code == code {
				hints += f.Hint
			}
		}
		wantText(t, o.types(o.find(hints, "(nsgtidy audit[^`\n]*)"), 2).stdout, "110 kubernetes-new")
	}
}

func TestTheHintForAnOpenPortHasEveryFlagThatCleanNeeds(t *testing.T) {
	o := newOperator(t, "cleaned")
	o.putRule("temp-ssh", 300, "Allow", "*", "22")
	hint := o.hint("nsgtidy audit --terraform .", "exposed")
	clean := "nsgtidy clean --terraform ." + o.flag(hint, "--orphan")
	wantText(t, o.types(clean+" --dry-run --save-plan plan.json", 3).stdout, "It cannot be applied")
	o.types(clean+o.flag(hint, "--allow-close")+" --yes", 0)
	o.wantLive("temp-ssh", false)
}
