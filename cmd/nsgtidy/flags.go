package main

import (
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate"
)

// The headings under which the help lists flags.
const (
	aboutNSGs     = "Choosing NSGs"
	aboutDeclared = "Reading Terraform"
	aboutRules    = "Choosing rules"
	aboutUsage    = "Who uses the rules"
	aboutHistory  = "Who wrote a rule"
	aboutFlow     = "The flow"
	aboutWriting  = "Writing"
	aboutOutput   = "Output"
	aboutAzure    = "Talking to Azure"
)

// nsgFlags returns the flags that select NSGs in Azure by name or id.
func nsgFlags(f *migrate.Selection) []*option {
	return []*option{
		textFlag(aboutNSGs, "cluster", &f.Cluster, "the NSG of the Constellation (Kubernetes) cluster of this `NAME`"),
		textFlag(aboutNSGs, "cluster-id", &f.ClusterID, "the Constellation cluster with this `UID`"),
		textFlag(aboutNSGs, "cluster-dir", &f.ClusterDir,
			"the Constellation cluster that was created in `DIR` (default: the working folder)"),
		textFlag(aboutNSGs, "resource-group g", &f.ResourceGroup, "look only in the resource group `NAME`"),
		textFlag(aboutNSGs, "nsg-name", &f.Name, "the NSG of this `NAME`, in --resource-group"),
		listFlag(aboutNSGs, "ids", &f.IDs, "the NSG with this resource `ID`"),
		textFlag(aboutNSGs, "aks", &f.AKS, "the NSGs of the AKS cluster with this resource `ID`"),
		listFlag(aboutNSGs, "subscription", &f.Subscriptions, "look in the subscription with this `ID`"),
	}
}

// surveyFlags returns the flags that select NSGs in ways that clean refuses: all at once, or from a file.
func surveyFlags(f *migrate.Selection) []*option {
	return []*option{
		switchFlag(aboutNSGs, "all", &f.All, "every NSG in the subscriptions, or in --resource-group"),
		switchFlag(aboutNSGs, "graph", &f.Graph, "with --all, ask Azure Resource Graph, whose data may lag"),
		listFlag(aboutNSGs, "management-group", &f.ManagementGroups,
			"with --graph, look in the management group `NAME`"),
		listFlag(aboutNSGs, "from", &f.From,
			"read the NSGs from `FILE` (- for stdin) in place of Azure, such as the JSON of az network nsg list"),
	}
}

// planFlags returns the flags that say where the declared rules are, and which other rules may be deleted.
func planFlags(r *migrate.Request) []*option {
	return []*option{
		listFlag(aboutDeclared, "terraform", &r.Sources.Terraform,
			"read the declared rules from `SOURCE`: a Terraform or Terragrunt folder, a state, a plan, "+
				"azurerm://ACCOUNT/CONTAINER, or - for stdin. * and ** match many paths, and !PATTERN leaves some "+
				"out. Unless a flag chooses NSGs, the run covers the NSGs that the sources declare"),
		switchFlag(aboutDeclared, "recursive", &r.Sources.Recursive,
			"read every root module and Terragrunt unit at or under each --terraform folder"),
		switchFlag(aboutDeclared, "all-workspaces", &r.Sources.AllWorkspaces,
			"cover every workspace of each folder, and not only the selected workspace"),
		listFlag(aboutDeclared, "var-file", &r.Sources.VarFiles,
			"evaluate the root module with the variables in `FILE`, as terraform's -var-file does"),
		repeatedFlag(aboutDeclared, "backend-config", &r.Sources.BackendConfig,
			"complete the root module's backend with a `FILE` or KEY=VALUE, as terraform init does",
			asTyped, migrate.PublicBackendConfig), // keeps secrets out of suggested commands
		listFlag(aboutDeclared, "environment", &r.Sources.Environments,
			"cover only the environment `NAME` of .nsgtidy.yaml; the other environments' rules are never deleted"),
		terraformBinFlag(&r.Sources.Binary),
		showSensitiveFlag(&r.Policy.ShowSensitive),
		textFlag(aboutDeclared, "config", &r.Sources.Config,
			"read `FILE` in place of the working folder's .nsgtidy.yaml"),
		textFlag(aboutRules, "decisions", &r.Decisions,
			"follow the CSV `FILE` from audit --save-decisions; clean then deletes only the rules marked delete"),
		globFlag("keep", &r.Policy.Keep,
			"never delete the rules that match `GLOB`, such as 'office-*'; write NSG/GLOB for only one NSG"),
		externalFlag(&r.Policy),
		globFlag("orphan legacy", &r.Policy.Legacy,
			"treat the undeclared rules that match `GLOB` as orphans, which clean deletes"),
		switchFlag(aboutRules, "duplicates", &r.Policy.Duplicates,
			"make every duplicate of a managed rule an orphan, even if Git does not show that it was left behind"),
		switchFlag(aboutRules, "prune", &r.Policy.Prune,
			"make every undeclared rule an orphan, except external and kept rules"),
		listFlag(aboutRules, "allow-close", &r.Policy.AllowClose,
			"delete the orphans that match `GLOB` even if that blocks traffic"),
		listFlag(aboutRules, "allow-open", &r.Policy.AllowOpen,
			"delete the orphans that match `GLOB` even if that lets more traffic through"),
		listFlag(aboutRules, "allow-in-use", &r.Policy.AllowInUse,
			"delete the orphans that match `GLOB` even if flow logs show them in use, or cannot tell"),
	}
}

func externalFlag(policy *migrate.Policy) *option {
	return globFlag("external", &policy.External,
		"treat the rules that match `GLOB` as owned by another service, such as AKS")
}

func showSensitiveFlag(isOn *bool) *option {
	return switchFlag(aboutOutput, "show-sensitive", isOn,
		"show the values of rules that Terraform marks sensitive, which are otherwise masked")
}

func terraformBinFlag(value *string) *option {
	return textFlag(aboutDeclared, "terraform-bin", value,
		"the terraform or tofu `PROGRAM` that reads a remote state or a binary plan")
}

// readFlags returns the flags of a read-only command, which may select NSGs in any way.
func readFlags(r *migrate.Request) []*option {
	return slices.Concat(nsgFlags(&r.NSGs), surveyFlags(&r.NSGs), planFlags(r))
}

// usageFlags returns the flags for reading flow logs.
func usageFlags(e *migrate.Evidence) []*option {
	return []*option{
		listFlag(aboutUsage, "flow-logs", &e.FlowLogs,
			"count each rule's traffic in the flow logs at `PATH`: a file, a folder tree, or - for stdin"),
		switchFlag(aboutUsage, "usage", &e.Usage, "count each rule's traffic in the flow logs in Azure"),
		choiceFlag(aboutUsage, "usage-from", &e.UsageFrom,
			"with --usage, read only from this `PLACE`: storage or analytics", "storage", "analytics"),
		numberFlag(aboutUsage, "days", &e.Days,
			"read the last `N` days of flow logs. The default is 30 with --usage, and all with --flow-logs",
			"give a whole number of days, such as 30"),
	}
}

// evidenceFlags returns the flags for reading flow logs and the Activity Log.
func evidenceFlags(e *migrate.Evidence) []*option {
	return append(usageFlags(e),
		switchFlag(aboutHistory, "history", &e.History, "say who last wrote each rule, from Azure's Activity Log"),
		listFlag(aboutHistory, "activity-log", &e.ActivityLogs,
			"like --history, from an exported Activity Log at `PATH`: a file, a folder tree, or - for stdin"))
}
