package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/nsgtidy/nsgtidy/migrate"
)

// The headings under which help lists flags. The word in backquotes in a flag's
// usage names its value.
const (
	aboutGroups   = "Choosing NSGs"
	aboutDeclared = "Reading Terraform"
	aboutRules    = "Choosing rules"
	aboutWriting  = "Writing"
	aboutOutput   = "Output"
	aboutAzure    = "Talking to Azure"
)

// names is "name", or "name alias...".
func textFlag(category, names string, value *string, usage string) cli.Flag {
	n := strings.Fields(names)
	return &cli.StringFlag{
		Category: category, Name: n[0], Aliases: n[1:], Destination: value, Value: *value, Usage: usage,
	}
}

func switchFlag(category, names string, value *bool, usage string) cli.Flag {
	n := strings.Fields(names)
	return &cli.BoolFlag{Category: category, Name: n[0], Aliases: n[1:], Destination: value, Usage: usage}
}

// listFlag can be repeated. Unlike cli.StringSliceFlag it leaves commas alone.
func listFlag(category, name string, values *[]string, usage string) cli.Flag {
	return &cli.GenericFlag{Category: category, Name: name, Value: (*textList)(values), Usage: usage}
}

// globFlag is a listFlag for a policy's globs. names is as for textFlag.
func globFlag(names string, globs *[]migrate.Glob, usage string) cli.Flag {
	n := strings.Fields(names)
	return &cli.GenericFlag{Category: aboutRules, Name: n[0], Aliases: n[1:], Value: (*globList)(globs), Usage: usage}
}

// listValue is the value of a flag that can be repeated.
type listValue interface {
	cli.Generic
	values() []string
}

type textList []string

func (l *textList) Set(value string) error {
	*l = append(*l, value)
	return nil
}

func (l *textList) String() string { return "" }

func (l *textList) values() []string { return *l }

// backendConfigList is a textList whose secrets no hint repeats.
type backendConfigList []string

func (l *backendConfigList) Set(value string) error { return (*textList)(l).Set(value) }

func (l *backendConfigList) String() string { return "" }

func (l *backendConfigList) values() (public []string) {
	for _, entry := range *l {
		public = append(public, migrate.PublicBackendConfig(entry))
	}
	return public
}

type globList []migrate.Glob

func (l *globList) Set(pattern string) error {
	// urfave/cli also sets each alias of a flag, to what String returns.
	if pattern != "" {
		*l = append(*l, migrate.Glob{Pattern: pattern})
	}
	return nil
}

func (l *globList) String() string { return "" }

func (l *globList) values() []string {
	var patterns []string
	for _, glob := range *l {
		patterns = append(patterns, glob.Pattern)
	}
	return patterns
}

func isRepeatable(f cli.Flag) bool {
	generic, ok := f.(*cli.GenericFlag)
	if ok {
		_, ok = generic.Value.(listValue)
	}
	return ok
}

func takesValue(f cli.Flag) bool { return f.(cli.DocGenerationFlag).TakesValue() }

func isVisible(f cli.Flag) bool { return f.(cli.VisibleFlag).IsVisible() }

// hidden keeps flags out of help and completion. A command accepts them only to
// say why they are not for it.
func hidden(flags []cli.Flag) []cli.Flag {
	for _, f := range flags {
		switch f := f.(type) {
		case *cli.BoolFlag:
			f.Hidden = true
		case *cli.GenericFlag:
			f.Hidden = true
		}
	}
	return flags
}

// groupFlags choose NSGs in Azure, by name.
func groupFlags(f *migrate.Selection) []cli.Flag {
	return []cli.Flag{
		textFlag(aboutGroups, "cluster", &f.Cluster, "the Constellation cluster of this `NAME`"),
		textFlag(aboutGroups, "cluster-id", &f.ClusterID, "the Constellation cluster with this `UID`"),
		textFlag(aboutGroups, "cluster-dir", &f.ClusterDir,
			"the Constellation cluster that was created in `DIR`; "+
				"the working folder is tried if nothing else chooses NSGs"),
		textFlag(aboutGroups, "resource-group g", &f.ResourceGroup, "look only in the resource group `NAME`"),
		textFlag(aboutGroups, "nsg-name", &f.Name, "the NSG of this `NAME`, in --resource-group"),
		listFlag(aboutGroups, "ids", &f.IDs, "the NSG with this resource `ID`"),
		textFlag(aboutGroups, "aks", &f.AKS, "the NSGs of the AKS cluster with this resource `ID`"),
		listFlag(aboutGroups, "subscription", &f.Subscriptions, "look in the subscription with this `ID`"),
	}
}

// surveyFlags choose NSGs in ways that are only for reading.
func surveyFlags(f *migrate.Selection) []cli.Flag {
	return []cli.Flag{
		switchFlag(aboutGroups, "all", &f.All, "every NSG in the subscriptions, or in --resource-group"),
		switchFlag(aboutGroups, "graph", &f.Graph, "with --all, ask Azure Resource Graph, whose data may lag"),
		listFlag(aboutGroups, "management-group", &f.ManagementGroups,
			"with --graph, look in the management group `NAME`"),
		listFlag(aboutGroups, "from", &f.From,
			"read the NSGs from `FILE` (- for stdin) in place of Azure, such as the JSON of az network nsg list"),
	}
}

// planFlags say what is declared, and what may go.
func planFlags(r *migrate.Request) []cli.Flag {
	return []cli.Flag{
		listFlag(aboutDeclared, "terraform", &r.Sources.Terraform,
			"read the declared rules from `SOURCE`: a configuration folder, a Terragrunt unit, a state, a plan, "+
				"azurerm://ACCOUNT/CONTAINER, - for stdin, a pattern with * or **, or !PATTERN to leave some out; "+
				"it also chooses the NSGs, unless a flag does"),
		switchFlag(aboutDeclared, "recursive", &r.Sources.Recursive,
			"read every root module and Terragrunt unit at or under each --terraform folder"),
		switchFlag(aboutDeclared, "all-workspaces", &r.Sources.AllWorkspaces,
			"read every workspace of each folder; without it, the others are read only to keep their rules"),
		listFlag(aboutDeclared, "var-file", &r.Sources.VarFiles,
			"evaluate the root module with the variables in `FILE`, as terraform's -var-file does"),
		&cli.GenericFlag{
			Category: aboutDeclared, Name: "backend-config", Value: (*backendConfigList)(&r.Sources.BackendConfig),
			Usage: "complete the root module's backend with a `FILE` or KEY=VALUE, as terraform init does",
		},
		listFlag(aboutDeclared, "environment", &r.Sources.Environments,
			"choose the environment `NAME` of .nsgtidy.yaml; the others are read only to keep their rules"),
		terraformBinFlag(&r.Sources.Binary),
		showSensitiveFlag(&r.Policy),
		textFlag(aboutDeclared, "config", &r.Sources.Config,
			"read `FILE` in place of the working folder's .nsgtidy.yaml"),
		textFlag(aboutRules, "decisions", &r.Decisions,
			"follow the decision sheet `FILE`; clean then deletes only the rules that it marks, in their NSGs"),
		globFlag("keep", &r.Policy.Keep,
			"keep the undeclared rules that match `GLOB`; any GLOB may be NSG/RULE or RESOURCE_GROUP/NSG/RULE"),
		globFlag("external", &r.Policy.External,
			"treat the rules that match `GLOB` as written by another controller"),
		globFlag("orphan legacy", &r.Policy.Legacy,
			"make the undeclared rules that match `GLOB` orphans, which clean deletes"),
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

func showSensitiveFlag(policy *migrate.Policy) cli.Flag {
	return switchFlag(aboutOutput, "show-sensitive", &policy.ShowSensitive,
		"show the values of rules that Terraform marks sensitive, which are otherwise masked")
}

func terraformBinFlag(value *string) cli.Flag {
	return textFlag(aboutDeclared, "terraform-bin", value,
		"the terraform or tofu `PROGRAM` that reads a remote state or a binary plan")
}

// readFlags are those of a command that takes any target.
func readFlags(r *migrate.Request) []cli.Flag {
	return slices.Concat(groupFlags(&r.NSGs), surveyFlags(&r.NSGs), planFlags(r))
}

// choice is a flag's value that must be one of a few words. Completion offers them.
type choice[T ~string] struct {
	value *T
	among []T
}

func (c choice[T]) Set(word string) error {
	word = strings.ToLower(word)
	if !slices.Contains(c.among, T(word)) {
		return fmt.Errorf("use %s", strings.Join(c.words(), ", "))
	}
	*c.value = T(word)
	return nil
}

func (c choice[T]) String() string { return string(*c.value) }

func (c choice[T]) words() []string {
	words := make([]string, len(c.among))
	for i, w := range c.among {
		words[i] = string(w)
	}
	return words
}
