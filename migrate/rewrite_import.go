package migrate

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/live"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/internal/rewrite"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfrun"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// ImportRequest holds the options of [Import].
type ImportRequest struct {
	// If Request.Decisions is set, only the rules that the sheet marks "adopt" are declared.
	Request
	// Into is the root module to write to. It need not exist.
	Into string
}

// Import returns edits that declare and import the selected NSGs that no root module declares, with their rules
// and attachments. It changes no file, and applying the new code changes nothing in Azure.
func Import(ctx context.Context, request ImportRequest) (*Edits, error) {
	ctx = tfconfig.ShareBudget(ctx)
	dir := request.Into
	switch {
	case dir == "":
		return nil, live.Needs("import", "--into DIR")
	case !request.NSGs.ChoosesNSGs():
		return nil, &nsg.Error{Message: "no NSG was chosen", Hint: "add --all, or -g RESOURCE_GROUP --nsg-name NAME"}
	case paths.Exists(dir) && !paths.IsFolder(dir):
		return nil, &nsg.Error{Message: "--into " + dir + " is not a folder", Hint: "pass a root module's folder"}
	}
	r, err := newRun("import", request.Request)
	if err != nil {
		return nil, err
	}
	options := rewrite.ImportOptions{
		Dialect: tfrun.DialectOf(r.Sources.Binary, dir),
		Run:     tfconfig.Run{Workspace: tfrun.DefaultWorkspace},
	}
	if files, _ := os.ReadDir(dir); len(files) > 0 {
		r.into = dir
	}
	plan, err := r.planForCode(ctx)
	if err != nil {
		return nil, err
	}
	if r.into != "" {
		options.Run.Variables, err = tfconfig.ReadVariables(dir, nil, os.Environ())
		if err := errors.Join(err, checkIsRoot(ctx, dir), r.checkOneEnvironment(ctx)); err != nil {
			return nil, err
		}
		options.Subscriptions = r.subscriptionsOf(dir)
	}
	picker := importPicker{run: r, owners: r.declared.owners(ctx)}
	options.NSGs, err = picker.pick(ctx, plan.Groups)
	if err != nil {
		return nil, err
	}
	result, err := rewrite.Import(ctx, dir, options)
	if err != nil {
		return nil, err
	}
	return newEdits("import", dir, result, picker.findings), nil
}

// protectFromInto adds the --into folder to the sources. The folder need not have a state.
func (r *run) protectFromInto() {
	isInto := func(ref source.Ref) bool { return paths.SameFile(ref.Path, r.into) }
	if r.into != "" && !slices.ContainsFunc(r.settings.Sources, isInto) {
		r.settings.Sources = append(r.settings.Sources, source.Ref{Path: r.into, Found: true, OnlyProtects: true})
	}
}

// checkOneEnvironment fails if the --into folder has several states, since each would import the same NSGs.
func (r *run) checkOneEnvironment(ctx context.Context) error {
	folder, err := tfrun.OpenFolder(ctx, r.into, r.sourceOptions(ctx).Options)
	if err != nil {
		return err
	}
	var environments []string
	for _, ref := range r.settings.Sources {
		if ref.Name != "" && paths.SameFile(ref.Path, r.into) {
			environments = append(environments, ref.Name)
		}
	}
	guessed := lists.Map(folder.GuessEnvironments(ctx), func(e tfrun.Environment) string { return e.Name })
	several := func(what string, all []string) error {
		return &nsg.Error{
			Message: fmt.Sprintf("%s has %s (%s), and each would import the same NSGs", r.into, what, phrase.List(all)),
			Hint:    "give --into a root module with one state, such as a new folder",
		}
	}
	workspaces, err := folder.Workspaces()
	switch {
	case len(environments) > 1:
		return several("several environments", environments)
	case len(environments) == 0 && len(guessed) > 1:
		return several("the files of several environments", guessed)
	case len(workspaces) > 1:
		return several("several workspaces", workspaces)
	case err != nil && len(environments) == 0:
		return fmt.Errorf("the workspaces of %s are not known: %w", r.into, err)
	}
	return nil
}

// subscriptionsOf returns the subscriptions of the NSGs in a folder's state, in lower case.
func (r *run) subscriptionsOf(dir string) (subscriptions []string) {
	for _, state := range r.declared.inventory.WithOtherRoots() {
		if paths.SameFile(state.Path, dir) {
			for _, g := range state.Groups {
				subscriptions = append(subscriptions, g.ID.Key().Subscription)
			}
		}
	}
	return lists.Without(lists.Unique(subscriptions), "")
}

// owner is a source that has an NSG's own resource, in its state or in its code.
type owner struct {
	id nsg.ID
	*Source
}

// ownerIndex maps an NSG's lower-case name to its owners. Partly unknown ids (see [tfconfig.Gap]) are under "".
type ownerIndex map[string][]owner

func (d *Declared) owners(ctx context.Context) ownerIndex {
	index := ownerIndex{}
	for _, read := range d.inventory.WithOtherRoots() {
		ids := source.NSGsInCode(ctx, read)
		for _, g := range read.Groups {
			if g.Resource.Address != "" {
				ids = append(ids, g.ID)
			}
		}
		for _, id := range ids {
			name := id.Key().Name
			if strings.Contains(id.ResourceGroup+id.Name, tfconfig.Gap) {
				name = ""
			}
			index[name] = append(index[name], owner{id: id, Source: &read.SourceSummary})
		}
	}
	return index
}

// of returns a source that declares an NSG, or nil.
func (index ownerIndex) of(id nsg.ID) *Source {
	for _, candidate := range index[id.Key().Name] {
		if declared.Fits(candidate.id, id) {
			return candidate.Source
		}
	}
	return nil
}

// importPicker chooses the NSGs, rules and attachments that import declares.
type importPicker struct {
	*run
	owners   ownerIndex
	findings []nsg.Finding
}

func (p *importPicker) note(message string, rules ...string) {
	p.findings = append(p.findings, rewrite.LeftOut.New(message, "", rules...))
}

func (p *importPicker) pick(ctx context.Context, all []*GroupPlan) ([]nsg.Group, error) {
	groups := lists.Filter(all, func(g *GroupPlan) bool { return p.owners.of(g.ID) == nil })
	if count := len(all) - len(groups); count > 0 {
		p.note(fmt.Sprintf("Terraform declares %d of the %d NSGs already.", count, len(all)))
	}
	if len(groups) > 0 && paths.RepositoryRoot(".") == "" && !p.Sources.Recursive {
		p.findings = append(p.findings, rewrite.LeftOut.As(nsg.SeverityWarning,
			"This is no Git repository, so no other root module was looked for. One of them may declare these NSGs.",
			"Name the other root modules with --terraform, or add --terraform DIR --recursive."))
	}
	groups, err := p.dropManagedByServices(ctx, groups)
	if err != nil {
		return nil, err
	}
	groups = p.refuseUnknownOwners(groups)
	attachments := p.declared.claims().Attachments()
	isFree := func(place string) bool {
		others := attachments[declared.PlaceKey(place)]
		if len(others) == 0 || others[0].Basis == declared.InMirror {
			return true
		}
		p.note(fmt.Sprintf("No association is written for %s, as %s in %s sets its NSG.",
			path.Base(place), others[0].Origin.Address, others[0].Origin.Source))
		return false
	}
	var picked []nsg.Group
	for _, g := range groups {
		group := g.input.Live
		group.Rules = p.pickRules(g)
		group.Subnets = lists.Filter(group.Subnets, isFree)
		group.Interfaces = lists.Filter(group.Interfaces, isFree)
		picked = append(picked, group)
	}
	return picked, nil
}

// dropManagedByServices leaves out the NSGs whose resource group belongs to a service, such as AKS or Databricks.
func (p *importPicker) dropManagedByServices(ctx context.Context, groups []*GroupPlan) ([]*GroupPlan, error) {
	if len(groups) == 0 {
		return nil, nil
	}
	if len(p.NSGs.From) > 0 {
		p.findings = append(p.findings, rewrite.LeftOut.As(nsg.SeverityWarning,
			"An export does not show which resource groups a service such as AKS manages, so that was not checked.",
			"Leave out --from, or check that no service manages these NSGs."))
		return groups, nil
	}
	byResourceGroup := lists.Partition(groups, func(g *GroupPlan) nsg.ID {
		return nsg.ID{Subscription: g.ID.Subscription, ResourceGroup: g.ID.ResourceGroup}.Key()
	})
	managers := make([]string, len(byResourceGroup))
	errs := make([]error, len(managers))
	parallel.For(len(managers), parallelGroups, func(i int) {
		managers[i], errs[i] = p.client.ManagedBy(ctx, byResourceGroup[i][0].ID)
	})
	var unmanaged []*GroupPlan
	for i, nsgs := range byResourceGroup {
		if managers[i] == "" {
			unmanaged = append(unmanaged, nsgs...)
		} else {
			p.note("The resource group " + nsgs[0].ID.ResourceGroup + " is left out: " + managers[i] + " manages it.")
		}
	}
	return unmanaged, errors.Join(errs...)
}

// refuseUnknownOwners refuses each NSG that another root module may declare, and returns the other NSGs. Such a
// module is unreadable, or it has no state and its code has a partly unknown NSG name that fits.
func (p *importPicker) refuseUnknownOwners(groups []*GroupPlan) []*GroupPlan {
	for _, absent := range p.declared.claims().Sources() {
		if absent.DoubtKind == declared.NotCheckedOut && len(groups) > 0 {
			p.findings = append(p.findings, rewrite.CannotImport.Refusal(
				"This sparse checkout lacks Terraform code, which may declare the NSGs: "+absent.Unread.Error()+".",
				check.HowToCheckOutAll))
			return nil
		}
	}
	hasState := map[string]bool{}
	for _, root := range p.declared.inventory.WithOtherRoots() {
		hasState[root.Path] = hasState[root.Path] || !root.Empty && root.Unread == nil
	}
	for _, root := range p.declared.inventory.WithOtherRoots() {
		if hasState[root.Path] || paths.SameFile(root.Path, p.into) && p.into != "" {
			continue
		}
		why := "its code does not show the name of every NSG, and no state with NSGs was read"
		if root.Unread != nil {
			why = root.Unread.Error()
		}
		unnamed := lists.Filter(p.owners[""], func(o owner) bool { return o.Path == root.Path })
		isDoubted := func(g *GroupPlan) bool {
			return root.Unread != nil || slices.ContainsFunc(unnamed, func(o owner) bool {
				return tfconfig.FitsGaps(o.id.Name, g.ID.Name) &&
					tfconfig.FitsGaps(o.id.ResourceGroup, g.ID.ResourceGroup)
			})
		}
		doubted := lists.Map(lists.Filter(groups, isDoubted), func(g *GroupPlan) string { return g.ID.Name })
		groups = slices.DeleteFunc(groups, isDoubted)
		if len(doubted) > 0 {
			p.findings = append(p.findings, rewrite.CannotImport.Refusal(
				"The root module "+root.Path+" may declare "+phrase.List(doubted)+": "+why+".",
				"Read its state with --terraform "+shellescape.Quote(root.Path)+". If it has none of these NSGs, "+
					"leave it out with --terraform "+shellescape.Quote("!"+root.Path)+"."))
		}
	}
	return groups
}

func (p *importPicker) pickRules(g *GroupPlan) (rules []nsg.Rule) {
	var left, reasons []string
	for _, rule := range g.Rules {
		row := g.input.Policy.Sheet.Find(g.ID, rule.Name)
		var reason string
		switch {
		case len(rule.DeclaredBy) > 0:
			reason = "declared in " + rule.DeclaredBy[0].Source
		case rule.Status != Unmanaged:
			reason = string(rule.Status)
		case p.Decisions != "" && (row == nil || row.Choice != policy.Adopt):
			reason = "undecided"
		default:
			rules = append(rules, rule.Rule)
			p.findings = append(p.findings, ruleRefusals(g, rule, rewrite.CannotImport, "--show-sensitive")...)
			continue
		}
		left = append(left, rule.Name)
		reasons = append(reasons, fmt.Sprintf("%q (%s)", rule.Name, reason))
	}
	if len(left) > 0 {
		p.note("These rules of "+g.ID.Name+" are left out: "+phrase.List(reasons)+".", left...)
	}
	if len(rules) > 0 && p.Decisions == "" {
		const otherWay = "Or choose the rules with --decisions."
		p.findings = append(p.findings, doubtRefusals(g, rewrite.CannotImport, otherWay)...)
	}
	return rules
}
