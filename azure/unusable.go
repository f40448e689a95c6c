package azure

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// The files that people take for an export. Nothing here quotes one.

const (
	exportHint = "make an export with `az network nsg list -o json > nsgs.json`"
	showHint   = "export the NSG with `az network nsg show -g RESOURCE_GROUP -n NAME -o json > nsg.json`"
	wholeHint  = exportHint + ", with no --query"
	graphHint  = "raise `az graph query --first` (1000 at most), use --all --graph, " +
		"or run `az network nsg list -o json` in each subscription"
	terraformHint = "use --terraform for what Terraform declares; for --from, " + exportHint
)

// unusable says why a file is no export.
type unusable struct {
	// predicate follows the file's name in a sentence.
	predicate, hint string
}

func (u *unusable) Error() string { return "the file " + u.predicate }

var errNotAnExport = &unusable{"is JSON, but not an export of network security groups", exportHint}

// describeKey knows a JSON file by one of its top-level keys, or returns nil.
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

// describeObject says what an object is that is neither an NSG nor a rule.
func describeObject(members object) error {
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

var (
	planText = regexp.MustCompile(`(Terraform|OpenTofu) (will perform|used the selected|has compared)|` +
		`Refreshing state\.\.\.|Plan: \d+ to `)
	configuration  = regexp.MustCompile(`(?m)^\s*((resource|module|provider|variable|data) "|(terraform|locals) \{)`)
	bicep          = regexp.MustCompile(`(?m)^resource \w+ '`)
	powerShellText = regexp.MustCompile(`(?m)^(ResourceGuid|ProvisioningState|SecurityRules) +: |^<Objs |^#TYPE `)
	table          = regexp.MustCompile(`(?m)^-{3,}( +-{3,})+\s*$`)
	cliMessage     = regexp.MustCompile(`^(ERROR|WARNING): `)
	yamlExport     = regexp.MustCompile(`(?m)^[- ]*(securityRules|defaultSecurityRules|access|etag):`)
)

// describeText knows a file that is not JSON by its start.
func describeText(start string) error {
	switch {
	case start == "":
		return &unusable{"is empty; the command that wrote it may have failed", exportHint}
	case strings.HasPrefix(start, "PK\x03\x04"):
		return &unusable{"is a zip archive, such as a binary Terraform plan", terraformHint}
	case planText.MatchString(start):
		return &unusable{
			"is the text of a Terraform plan",
			"use --terraform with the output of `terraform show -json PLAN`; for --from, " + exportHint,
		}
	case configuration.MatchString(start):
		return &unusable{"is a Terraform configuration", terraformHint}
	case bicep.MatchString(start):
		return &unusable{"is a Bicep template, which does not say what is live", exportHint}
	case powerShellText.MatchString(start):
		return &unusable{"is PowerShell's text, CSV or XML, which leaves fields out", powerShellHint}
	case cliMessage.MatchString(start):
		return &unusable{"starts with a message of the Azure CLI", exportHint + ", without 2>&1"}
	case table.MatchString(start):
		return &unusable{"is table output, which leaves fields out", exportHint}
	case yamlExport.MatchString(start):
		return &unusable{"is YAML output", exportHint}
	case strings.Contains(start, "\t"):
		return &unusable{"is tsv output, which leaves fields out", exportHint}
	}
	return &unusable{"is not JSON", exportHint}
}
