package rewrite

import (
	"cmp"
	"context"
	"embed"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// Unlike [Run], [Import] writes resource ids as literals. So the folder must be applied to only one environment.

const providersFile = "providers.tf"

// ImportOptions says what [Import] declares.
type ImportOptions struct {
	// NSGs are the NSGs to import. Each holds only the rules and attachments to declare.
	NSGs    []nsg.Group
	Dialect tfconfig.Dialect
	Run     tfconfig.Run
	// Subscriptions holds the subscription ids of the NSGs that are already in the folder's state.
	Subscriptions []string
}

type importer struct {
	folder *editedFolder
	// providers holds the provider argument for each subscription, by its id in lower case.
	providers map[string]string
	resources declaredResources
	Result
}

// Import computes the files that declare and import whole NSGs in the root module in dir, which need not exist.
// It changes no file.
func Import(ctx context.Context, dir string, opts ImportOptions) (*Result, error) {
	config, err := tfconfig.ReadTree(ctx, embed.FS{}, ".", opts.Dialect) // an empty module
	if paths.Exists(dir) {
		config, err = tfconfig.Read(ctx, dir, opts.Dialect)
	}
	if err != nil {
		return nil, err
	}
	config.Root.Dir = dir
	edits := newEditor()
	w := &importer{
		folder:    edits.folder(config.Root),
		resources: newDeclaredResources(config.Root, config.Evaluate(ctx, opts.Run, nil).Defaulted),
	}
	groups := slices.DeleteFunc(slices.Clone(opts.NSGs), w.refuseIncomplete)
	w.chooseProviders(groups, opts.Subscriptions)

	nameCount := map[string]int{}
	for _, g := range groups {
		nameCount[g.ID.Key().Name]++
	}
	for _, g := range groups {
		name := g.ID.Name
		if nameCount[g.ID.Key().Name] > 1 {
			name = g.ID.ResourceGroup + " " + name
		}
		w.declare(g, w.folder.resourceLabel(tfconfig.GroupType, newLabel(name)))
	}
	w.Files, err = edits.editedFiles()
	if err := cmp.Or(context.Cause(ctx), err); err != nil {
		return nil, err
	}
	return &w.Result, nil
}

// refuseIncomplete adds a refusal and returns true if an NSG's export lacks a value that its HCL needs.
func (w *importer) refuseIncomplete(g nsg.Group) bool {
	var lacking string
	hint := "Leave out --from, or export the NSG in full with `az network nsg list`."
	unread := slices.IndexFunc(g.Rules, func(r nsg.Rule) bool { return r.Unread() != 0 })
	switch {
	case g.Location == "":
		lacking = "its location"
	case g.ID.Subscription == "":
		lacking = "its subscription"
		hint = "Add --subscription ID."
	case unread >= 0:
		lacking = fmt.Sprintf("the %s of its rule %q", g.Rules[unread].Unread().InWords(), g.Rules[unread].Name)
		hint = "Leave that rule out with --keep, and declare it by hand."
	default:
		return false
	}
	w.report(position{}, CannotImport.Refusal(g.ID.Name+" cannot be imported: "+lacking+" is not known.", hint))
	return true
}

// chooseProviders finds or adds a provider for each subscription. A default provider without a constant
// subscription_id is used only if the state's NSGs, or else the imported NSGs, are all in one subscription.
func (w *importer) chooseProviders(groups []nsg.Group, inState []string) {
	wanted := lists.Unique(lists.Map(groups, func(g nsg.Group) string { return g.ID.Key().Subscription }))
	slices.Sort(wanted)
	if len(inState) == 0 {
		inState = wanted
	}
	configs := providerConfigs(w.folder.module)
	w.providers = map[string]string{}
	for _, config := range slices.Backward(configs) {
		if config.subscription != "" {
			w.providers[strings.ToLower(config.subscription)] = config.reference
		}
	}
	hasDefault := slices.ContainsFunc(configs, func(c providerConfig) bool { return c.reference == "" })
	if hasDefault && fixedSubscription(w.folder.module, "") == "" && len(inState) == 1 {
		w.providers[inState[0]] = ""
	}
	for _, subscription := range wanted {
		if _, ok := w.providers[subscription]; ok {
			continue
		}
		var alias string
		w.providers[subscription] = ""
		if hasDefault || len(w.folder.module.Resources) > 0 { // a new default could move resources elsewhere
			name := label("subscription", subscription)
			alias = quote(name)
			w.providers[subscription] = defaultProvider + "." + name
		}
		hasDefault = true
		arguments := phrase.JoinFilled("\n", assignment("alias", alias), "subscription_id = "+quote(subscription))
		w.folder.add(providersFile, block("provider "+quote(defaultProvider), arguments, "features {}"))
	}
}

// declare writes one NSG, its rules and its attachments to a file of their own.
func (w *importer) declare(g nsg.Group, nsgLabel string) {
	file := w.folder.nsgFileName(nsgLabel)
	provider := w.providers[g.ID.Key().Subscription]
	address := tfconfig.GroupType + "." + nsgLabel

	resourceGroup := quote(g.ID.ResourceGroup)
	if declared, hasSameCase := w.resources.find("/resourceGroups/"+g.ID.ResourceGroup, provider); hasSameCase {
		resourceGroup = declared + ".name"
	}
	arguments := "name = " + quote(g.ID.Name) + "\nresource_group_name = " + resourceGroup +
		"\nlocation = " + quote(g.Location)
	w.folder.add(file, resourceBlock(tfconfig.GroupType, nsgLabel,
		assignment("provider", provider), arguments, assignment("tags", tagsText(g.Tags))))
	w.folder.addImport("", address, quote(g.ID.String()))

	writer := liveRuleWriter{
		folder:   w.folder,
		file:     file,
		label:    nsgLabel,
		provider: provider,
		nsg:      nsgArguments(address+".resource_group_name", address+".id"),
		nsgID:    withinQuotes(g.ID.String()),
		idText: func(id string) string {
			if declared, hasSameCase := w.resources.find(id, provider); hasSameCase {
				return declared + ".id"
			}
			return quote(id)
		},
	}
	w.Groups = append(w.Groups, RewrittenNSG{
		Address: address, File: filepath.Join(w.folder.module.Dir, file), Line: 1,
		Resources: slices.Concat([]string{address}, lists.Map(g.Rules, writer.declare), w.attach(g, writer)),
		Adopted:   nsg.Names(g.Rules), Instances: []string{address},
	})
}

func tagsText(tags map[string]string) string {
	if len(tags) == 0 {
		return ""
	}
	var lines []string
	for name, value := range tags {
		if !hclsyntax.ValidIdentifier(name) || name == "for" { // a bare "for" would start a for expression
			name = quote(name)
		}
		lines = append(lines, name+" = "+quote(value))
	}
	slices.Sort(lines)
	return "{\n" + strings.Join(lines, "\n") + "\n}"
}

// attach declares the NSG's associations with subnets and interfaces, and returns their addresses.
func (w *importer) attach(g nsg.Group, rules liveRuleWriter) (addresses []string) {
	var skipped []string
	for _, id := range slices.Concat(g.Subnets, g.Interfaces) {
		kind, canonicalID := parseResourceID(id)
		if kind.association == "" {
			skipped = append(skipped, id)
			continue
		}
		placeID := quote(canonicalID)
		if declared, _ := w.resources.find(id, rules.provider); declared != "" {
			placeID = declared + ".id"
		}
		name := w.folder.resourceLabel(kind.association, label(rules.label, id[strings.LastIndex(id, "/"):]))
		arguments := kind.argument + " = " + placeID +
			"\nnetwork_security_group_id = " + tfconfig.GroupType + "." + rules.label + ".id"
		provider := assignment("provider", rules.provider)
		w.folder.add(rules.file, resourceBlock(kind.association, name, provider, arguments))

		importID := placeID
		if kind.importsWithNSG {
			importID = `"` + interpolate(placeID) + "|" + rules.nsgID + `"`
		}
		addresses = append(addresses, kind.association+"."+name)
		w.folder.addImport("", kind.association+"."+name, importID)
	}
	switch {
	case g.AttachmentsUnknown:
		w.report(position{}, LeftOut.As(nsg.SeverityWarning,
			"The export does not show which subnets and interfaces its NSGs are on, so no association is declared.",
			"Leave out --from, or export the NSGs in full with `az network nsg list`."))
	case len(skipped) > 0:
		w.report(position{}, LeftOut.New("Terraform has no association for these attachments of "+g.ID.Name+
			", which a scale set or a service sets: "+phrase.List(skipped)+".", ""))
	}
	return addresses
}
