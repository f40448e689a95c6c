package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
)

const (
	parallelReads = 8
	// listFrom is the number of NSGs in a subscription from which listing them
	// is cheaper than asking for each.
	listFrom = 6
)

func (f *Finder) readFromAzure(ctx context.Context) (err error) {
	f.reader, err = f.Connect(ctx)
	if err != nil {
		return err
	}
	switch named := f.namedIDs(); {
	case len(named) > 0:
		f.describeNamed(named...)
		return f.read(ctx, named, true)
	case f.List != nil:
		return f.readList(ctx)
	case f.Selection.NamesCluster():
		return f.findCluster(ctx)
	case f.Selection.AKS != "":
		f.found.Description = "the NSGs of AKS cluster " + path.Base(f.Selection.AKS)
		f.found.Groups, err = f.reader.AKSGroups(ctx, f.Selection.AKS)
		return err
	case f.Selection.Graph:
		return f.queryGraph(ctx)
	case f.Selection.All:
		return f.listAll(ctx)
	}
	return f.readDeclared(ctx)
}

// subscription returns the subscription to search: the one that was typed, else the one
// in which the sources have an NSG that fits, else the default.
func (f *Finder) subscription(ctx context.Context, fits func(nsg.ID) bool) (string, error) {
	if len(f.Selection.Subscriptions) > 0 {
		return f.Selection.Subscriptions[0], nil
	}
	found := f.declaredSubscriptions(fits)
	switch len(found) {
	case 0:
		return f.reader.DefaultSubscription(ctx)
	case 1:
		return found[0], nil
	}
	return "", &nsg.Error{
		Message: "the Terraform sources have such an NSG in subscriptions " + strings.Join(found, " and "),
		Hint:    "pick one with --subscription",
	}
}

// declaredSubscriptions returns the subscriptions in which the sources have an NSG that fits.
func (f *Finder) declaredSubscriptions(fits func(nsg.ID) bool) (found []string) {
	for _, id := range f.declared.All {
		if id.Subscription != "" && fits(id) {
			found = append(found, id.Key().Subscription)
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func (f *Finder) findCluster(ctx context.Context) error {
	s := f.Selection
	subscription, err := f.subscription(ctx, func(id nsg.ID) bool {
		name := strings.ToLower(id.Name)
		return (s.Cluster == "" || strings.HasPrefix(name+"-", strings.ToLower(s.Cluster)+"-")) &&
			(s.ClusterID == "" || strings.HasSuffix(name, "-"+strings.ToLower(s.ClusterID)))
	})
	if err != nil {
		return err
	}
	candidates, err := f.reader.Groups(ctx, subscription, s.ResourceGroup)
	if err != nil {
		return err
	}
	g, err := s.pickCluster(candidates, describeScope([]string{subscription}, nil, s.ResourceGroup))
	if err != nil {
		return err
	}
	f.found.Groups = []nsg.Group{g}
	f.describeNamed(g.ID)
	return nil
}

func (f *Finder) readList(ctx context.Context) error {
	err := f.read(ctx, f.Selection.withinScope(f.List.IDs), false)
	var gone []string
	f.found.Unread = slices.DeleteFunc(f.found.Unread, func(unread Unread) bool {
		if !errors.Is(unread.Err, nsg.ErrNotFound) {
			return false
		}
		gone = append(gone, unread.ID.Name)
		return true
	})
	f.found.Beside = nil
	f.found.Description = f.List.Description
	if len(gone) > 0 {
		f.found.Description += " (no longer in Azure: " + names.List(gone) + ")"
	}
	return err
}

func (f *Finder) readDeclared(ctx context.Context) error {
	sources := DescribeFiles(f.declared.ChosenBy)
	f.found.Description = "the NSGs declared in " + sources
	noNSGs := cmp.Or(f.declared.Err, error(&nsg.Error{
		Message: "the Terraform of " + sources + " has no NSG and no rule",
		Hint:    "check the folder, its backend's key and its selected workspace, or add --all-workspaces",
	}))
	chosen := slices.Concat(f.declared.Chosen, f.declared.OnlyInCode)
	f.found.Unlocated = f.declared.Unlocated
	ids := f.Selection.withinScope(chosen)
	if len(ids) == 0 && len(chosen) > 0 {
		return Conflict("--terraform", "--subscription or --resource-group",
			"none of the NSGs of "+sources+" is there")
	}
	if err := f.read(ctx, ids, false); err != nil {
		return err
	}
	f.found.Groups = slices.DeleteFunc(f.found.Groups, func(g nsg.Group) bool {
		return slices.ContainsFunc(f.declared.OnlyInCode, g.ID.Matches) &&
			!slices.ContainsFunc(f.declared.Chosen, g.ID.Matches)
	})
	if len(f.found.Groups)+len(f.found.Unread)+len(f.found.Errors)+len(f.found.Unlocated) == 0 {
		return noNSGs
	}
	return nil
}

// read fetches NSGs that the user named, or else that are declared. If only some
// cannot be read, it goes on without them.
func (f *Finder) read(ctx context.Context, wanted []nsg.ID, named bool) error {
	ids, errs := f.withSubscriptions(ctx, wanted)
	listed := f.listMany(ctx, ids)
	if !named {
		f.found.Beside = besideWanted(listed, ids)
	}
	groups := make([]nsg.Group, len(ids))
	parallel.For(len(ids), parallelReads, func(i int) {
		group, isListed := listed[ids[i].Key()]
		if !isListed && errs[i] == nil {
			group, errs[i] = f.reader.Group(ctx, ids[i])
		}
		groups[i] = group
	})
	var halted []error
	answered := 0
	for i, err := range errs {
		switch {
		case err == nil:
			answered++
			f.found.Groups = append(f.found.Groups, groups[i])
		case errors.Is(err, nsg.ErrHalted):
			halted = append(halted, err)
		case errors.Is(err, nsg.ErrNotFound) && !named:
			answered++
			f.found.Unread = append(f.found.Unread, Unread{ID: ids[i], Err: err})
		default:
			f.found.Unread = append(f.found.Unread, Unread{ID: ids[i], Err: err, Named: named})
		}
	}
	if answered == 0 || ctx.Err() != nil {
		return cmp.Or(errs...)
	}
	if len(halted) > 0 {
		subject := fmt.Sprintf("%d of %d NSGs were", len(halted), len(ids))
		f.found.Errors = append(f.found.Errors, notRead(subject, halted[0]))
	}
	return nil
}

// notRead is the error for subjects such as "subscription X was".
func notRead(subject string, cause error) error {
	return &nsg.Error{Message: subject + " not read: " + cause.Error(), Hint: nsg.Hint(cause), Err: cause}
}

// withSubscriptions completes the ids that lack a subscription: that of a single named NSG, or
// those that no state has. It returns an error for each id that it could not complete.
func (f *Finder) withSubscriptions(ctx context.Context, wanted []nsg.ID) ([]nsg.ID, []error) {
	ids := slices.Clone(wanted)
	errs := make([]error, len(ids))
	var subscription string
	var err error
	for i, id := range ids {
		if id.Subscription != "" {
			continue
		}
		if subscription == "" && err == nil {
			subscription, err = f.subscription(ctx, id.Matches)
		}
		ids[i].Subscription = subscription
		errs[i] = err
	}
	return ids, errs
}

// listMany lists the subscriptions that hold many of the ids. It is only a
// shortcut: a principal may have the right to read an NSG but not to list.
func (f *Finder) listMany(ctx context.Context, ids []nsg.ID) map[nsg.ID]nsg.Group {
	bySubscription := map[string][]nsg.ID{}
	for _, id := range ids {
		bySubscription[id.Key().Subscription] = append(bySubscription[id.Key().Subscription], id.Key())
	}
	listed := map[nsg.ID]nsg.Group{}
	for subscription, ids := range bySubscription {
		if len(ids) < listFrom || subscription == "" {
			continue
		}
		resourceGroup := ids[0].ResourceGroup
		if slices.ContainsFunc(ids, func(id nsg.ID) bool { return id.ResourceGroup != resourceGroup }) {
			resourceGroup = ""
		}
		groups, _ := f.reader.Groups(ctx, subscription, resourceGroup)
		for _, g := range groups {
			listed[g.ID.Key()] = g
		}
	}
	return listed
}

// besideWanted returns the listed NSGs that are not wanted, but share a resource group with one that is.
func besideWanted(listed map[nsg.ID]nsg.Group, wanted []nsg.ID) (beside []nsg.ID) {
	isWanted := map[nsg.ID]bool{}
	resourceGroupOf := func(key nsg.ID) nsg.ID {
		key.Name = ""
		return key
	}
	for _, id := range wanted {
		isWanted[id.Key()] = true
		isWanted[resourceGroupOf(id.Key())] = true
	}
	for key, group := range listed {
		if !isWanted[key] && isWanted[resourceGroupOf(key)] {
			beside = append(beside, group.ID)
		}
	}
	slices.SortFunc(beside, func(a, b nsg.ID) int { return cmp.Compare(a.String(), b.String()) })
	return beside
}

func (f *Finder) listAll(ctx context.Context) error {
	var subscriptions []string
	for _, s := range f.Selection.Subscriptions {
		s = strings.ToLower(s)
		if !slices.Contains(subscriptions, s) {
			subscriptions = append(subscriptions, s)
		}
	}
	if len(subscriptions) == 0 {
		subscription, err := f.subscription(ctx, f.Selection.inScope)
		if err != nil {
			return err
		}
		subscriptions = []string{subscription}
	}
	f.found.Description = "all NSGs in " + describeScope(subscriptions, nil, f.Selection.ResourceGroup)
	groups := make([][]nsg.Group, len(subscriptions))
	errs := make([]error, len(subscriptions))
	parallel.For(len(subscriptions), parallelReads, func(i int) {
		groups[i], errs[i] = f.reader.Groups(ctx, subscriptions[i], f.Selection.ResourceGroup)
	})
	// A resource group need not exist in every subscription, but a typo exists in none.
	somewhere := slices.ContainsFunc(errs, func(err error) bool { return !errors.Is(err, nsg.ErrNoResourceGroup) })
	var halted []error
	answered := 0
	for i, err := range errs {
		switch {
		case err == nil, somewhere && errors.Is(err, nsg.ErrNoResourceGroup):
			answered++
		case errors.Is(err, nsg.ErrHalted):
			halted = append(halted, err)
		default:
			f.found.Errors = append(f.found.Errors, notRead("subscription "+subscriptions[i]+" was", err))
		}
	}
	if len(halted) == len(subscriptions) {
		return halted[0]
	} else if len(halted) > 0 {
		subject := fmt.Sprintf("%d of %d subscriptions were", len(halted), len(subscriptions))
		f.found.Errors = append(f.found.Errors, notRead(subject, halted[0]))
	}
	f.found.Groups = slices.Concat(groups...)
	if answered == 0 || ctx.Err() != nil {
		return errors.Join(f.found.Errors...)
	}
	return nil
}

func (f *Finder) queryGraph(ctx context.Context) (err error) {
	s := f.Selection
	scope := describeScope(s.Subscriptions, s.ManagementGroups, s.ResourceGroup)
	f.found.Description = "all NSGs in " + scope + ", by Azure Resource Graph"
	f.found.FromGraph = true
	f.found.Groups, f.found.Errors, err = f.reader.GraphGroups(ctx, nsg.Scope{
		Subscriptions: s.Subscriptions, ManagementGroups: s.ManagementGroups, ResourceGroup: s.ResourceGroup,
	})
	return err
}

func describeScope(subscriptions, managementGroups []string, resourceGroup string) string {
	var parts []string
	if n := len(subscriptions); n > 3 {
		parts = append(parts, fmt.Sprintf("%d subscriptions", n))
	} else if n > 0 {
		parts = append(parts, "subscription "+strings.Join(subscriptions, ", "))
	}
	if len(managementGroups) > 0 {
		parts = append(parts, "management group "+strings.Join(managementGroups, ", "))
	}
	scope := cmp.Or(strings.Join(parts, " and "), "every readable subscription")
	if resourceGroup != "" {
		return "resource group " + resourceGroup + " of " + scope
	}
	return scope
}
