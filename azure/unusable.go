package azure

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// This file recognises the kinds of file that people mistake for an export of NSGs. Its errors never quote a
// file, which may hold secrets.

const (
	exportHint = "make an export with `az network nsg list -o json > nsgs.json`"
	showHint   = "export the NSG with `az network nsg show -g RESOURCE_GROUP -n NAME -o json > nsg.json`"
	wholeHint  = exportHint + ", with no --query"
	graphHint  = "raise `az graph query --first` (1000 at most), use --all --graph, " +
		"or run `az network nsg list -o json` in each subscription"
	terraformHint = "use --terraform for what Terraform declares; for --from, " + exportHint
)

// unusable is an error that explains why a file cannot be used as an export.
type unusable struct {
	// predicate follows the file's name in the message, as in "is a Terraform state or plan".
	predicate, hint string
}

func (u *unusable) Error() string { return "the file " + u.predicate }

var errNotAnExport = &unusable{"is JSON, but not an export of network security groups", exportHint}

// describeKey returns an [unusable] error if a top-level JSON key identifies another kind of file, or else nil.
func describeKey(key string) error {
	switch key {
	case "terraform_version", "format_version", "lineage", "serial", "encrypted_data",
		"planned_values", "resource_changes":
		return &unusable{"is a Terraform state or plan", terraformHint}
	case "deployment", "checkpoint":
		return &unusable{
			"is a Pulumi stack export, which nsgtidy does not read",
			exportHint + ", and name the rules that Pulumi manages with --external GLOB",
		}
	case "effectiveSecurityRules":
		return &unusable{"holds the effective rules of a network interface, not those of an NSG", showHint}
	}
	return nil
}

// describeObject returns an [unusable] error for a JSON object that is neither an NSG nor a rule.
func describeObject(members jsonObject) error {
	for _, key := range slices.Sorted(maps.Keys(members)) {
		if err := describeKey(key); err != nil {
			return err
		}
	}
	has := func(key string) bool { return members[key] != nil }
	switch {
	case has("error"):
		return &unusable{"holds an error from Azure in place of an export", exportHint}
	case members["data"].Kind() == '{':
		return &unusable{
			"is a Resource Graph result in table format",
			"query with resultFormat objectArray, as `az graph query` does",
		}
	case strings.HasPrefix(strings.ToLower(members.text("id")), "/subscriptions/"):
		return &unusable{"holds Azure resources that are not network security groups", exportHint}
	case has("SecurityRules"), has("Priority"), has("Properties"), has("Name"):
		return &unusable{"is a dump of PowerShell objects without their Id", powerShellHint}
	case has("securityRules"), has("priority"), has("properties"), has("name"):
		return &unusable{
			"lacks the resource ids that tell which NSG is which",
			"export again without --query, or project id, tags and properties",
		}
	}
	return errNotAnExport
}

// otherTexts identifies files that are not JSON by patterns in their first bytes. The first match is used.
var otherTexts = []struct{ pattern, predicate, hint string }{
	{`^$`, "is empty; the command that wrote it may have failed", exportHint},
	{`^PK\x03\x04`, "is a zip archive, such as a binary Terraform plan", terraformHint},
	{`(Terraform|OpenTofu) (will perform|used the selected|has compared)|Refreshing state\.\.\.|Plan: \d+ to `,
		"is the text of a Terraform plan",
		"use --terraform with the output of `terraform show -json PLAN`; for --from, " + exportHint},
	{`(?m)^\s*((resource|module|provider|variable|data) "|(terraform|locals) \{)`,
		"is a Terraform configuration", terraformHint},
	{`(?m)^resource \w+ '`, "is a Bicep template, which does not say what is live", exportHint},
	{`(?m)^(ResourceGuid|ProvisioningState|SecurityRules) +: |^<Objs |^#TYPE `,
		"is PowerShell's text, CSV or XML, which leaves fields out", powerShellHint},
	{`^(ERROR|WARNING): `, "starts with a message of the Azure CLI", exportHint + ", without 2>&1"},
	{`(?m)^-{3,}( +-{3,})+\s*$`, "is table output, which leaves fields out", exportHint},
	{`(?m)^[- ]*(securityRules|defaultSecurityRules|access|etag):`, "is YAML output", exportHint},
	{`\t`, "is tsv output, which leaves fields out", exportHint},
}

func describeText(start []byte) error {
	for _, text := range otherTexts {
		if regexp.MustCompile(text.pattern).Match(start) {
			return &unusable{text.predicate, text.hint}
		}
	}
	return &unusable{"is not JSON", exportHint}
}
