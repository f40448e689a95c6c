package terraform

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// PlanHint says how to make a plan that can be read.
const PlanHint = "run `terraform plan -out=tfplan`, and pass tfplan or the output of `terraform show -json tfplan`"

// These errors let a caller try another way, such as `terraform show` for a binary plan.
var (
	ErrArchive   = errors.New("a zip archive")
	ErrEncrypted = errors.New("encrypted")
	ErrEmpty     = errors.New("empty")
)

// check refuses a document that is not a state or a plan in a known format.
func (d *Document) check(name string, head []byte) error {
	refuse := func(what, hint string, kind error) error {
		return &nsg.Error{Message: name + " is " + what, Hint: hint, Err: kind}
	}
	wantedHint := "pass the configuration's folder, or the output of `terraform state pull` or `terraform show -json`"
	if d.state == nil {
		wantedHint = PlanHint
	}
	major, _, _ := strings.Cut(d.formatVersion, ".")
	switch {
	case len(head) == 0:
		return refuse("empty", wantedHint, ErrEmpty)
	case bytes.HasPrefix(head, []byte("PK\x03\x04")):
		return refuse("a zip archive or binary plan, which cannot be read from a pipe",
			"pass the plan's path, or pipe `terraform show -json PLAN`", ErrArchive)
	case d.keys["encrypted_data"]:
		return refuse("an encrypted OpenTofu state or plan",
			"pass the configuration's folder, or pipe `tofu state pull` or `tofu show -json PLAN` to `-`", ErrEncrypted)
	case d.keys["remote_plan_format"]:
		return refuse("a bookmark for a plan that HCP Terraform holds",
			"pass the output of `terraform show -json` for it", nil)
	case d.formatVersion != "" && major != "0" && major != "1":
		return refuse("in a newer JSON format than this version of nsgtidy reads", "upgrade nsgtidy", nil)
	case d.plansRules && !d.keys["resource_changes"] && !d.keys["prior_state"]:
		return refuse("a plan whose resource_changes have been cut out", PlanHint, nil)
	case d.IsPlan(), d.isStateFile(), d.isShownState():
		return nil
	case d.keys["backend"] && d.stateVersion > 0:
		return refuse("the record of a folder's backend, not its state", wantedHint, nil)
	case d.keys["modules"] && d.stateVersion > 0 && d.stateVersion < 4:
		return refuse(fmt.Sprintf("a version %d state, from Terraform 0.11 or older", d.stateVersion),
			"run `terraform refresh` with Terraform 0.12 or 0.13, which upgrades it to version 4", nil)
	case d.keys["lineage"] && d.stateVersion > 4:
		return refuse("a state of a newer version than 4", "pass the output of `terraform show -json`", nil)
	}
	for _, f := range foreignFormats {
		if regexp.MustCompile(f.pattern).Match(head) {
			return refuse(f.what, cmp.Or(f.hint, wantedHint), nil)
		}
	}
	return refuse("not a Terraform state or plan", wantedHint, nil)
}

func (d *Document) isStateFile() bool { return d.stateVersion == 4 && d.keys["resources"] }

// isShownState also accepts a format_version alone, which is how `terraform show -json` prints an empty state.
func (d *Document) isShownState() bool {
	return d.formatVersion != "" && (d.keys["values"] || len(d.keys) == 1)
}

// foreignFormats lists the inputs that people pass by mistake, each with a pattern for its first bytes. The
// first match wins. An empty hint means the default hint, which says what to pass instead.
var foreignFormats = []struct{ pattern, what, hint string }{
	{`^\{\s*"@level"`, "the log of `terraform plan -json`, not the plan", PlanHint},
	{
		`^\[command\]`,
		"the output of the setup-terraform action's wrapper", "set `terraform_wrapper: false`, and make it again",
	},
	{
		`"urn:pulumi:`, "a Pulumi stack export, which nsgtidy does not read",
		"name the rules that Pulumi manages with --external GLOB",
	},
	{`(?i)deploymentTemplate\.json|"contentVersion"\s*:`, "an ARM template, not a Terraform state or plan", ""},
	{`(?i)"effectiveSecurityRules"`, "a list of effective rules, not a Terraform state or plan", ""},
	{
		`"SecurityRulesText"|(?m)^(SecurityRules|ProvisioningState) +: |^<Objs |^#TYPE `,
		"a dump of PowerShell objects, not a Terraform state or plan", "",
	},
	{
		`(?is)^[\[{].*("(default)?securityRules"\s*:|` +
			`Microsoft\.Network/networkSecurityGroups[^"]*".*"(provisioningState|etag)")`,
		"an export of live NSGs from Azure, not a Terraform state or plan", "use --from for it",
	},
	{
		`will perform the following actions|used the selected providers|` +
			`No changes\.|Refreshing state\.\.\.|Plan:.* to add`,
		"the text of a plan", PlanHint,
	},
	{`^(\x1b\[\d+m)*# \S+\.\S+:`, "the text of `terraform show`", "pass the output of `terraform show -json`"},
	{
		`(?m)^\s*((resource|data|module|variable|provider|output)\s+"|(terraform|locals)\s*\{)|` +
			`^\{\s*"(resource|terraform|module)"\s*:`,
		"a single configuration file", "",
	},
}
