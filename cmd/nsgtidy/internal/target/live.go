package target

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/azure"
	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
)

const (
	parallelReads = 8
	// listFrom is the number of groups in a subscription from which listing them
	// is cheaper than asking for each.
	listFrom = 6
)

func (r *resolver) fromAzure(ctx context.Context) (err error) {
	tenant := ""
	if r.folder != nil {
		tenant = r.folder.tenant
	}
	if r.Client, err = r.env.Connect(ctx, tenant); err != nil {
		return err
	}
	switch named := r.named(); {
	case len(named) > 0:
		r.describeNamed(named)
		return r.read(ctx, named, true)
	case r.byCluster():
		return r.findCluster(ctx)
	case r.flags.AKS != "":
		r.Description = "the groups of AKS cluster " + path.Base(r.flags.AKS)
		r.Groups, err = r.Client.AKSGroups(ctx, r.flags.AKS)
		return err
	case r.flags.Graph:
		return r.queryGraph(ctx)
	case r.flags.All:
		return r.listAll(ctx)
	}
	return r.readDeclared(ctx)
}

// subscription returns the one to look in for a group that fits: the flag's,
// that of such a group in the sources, or the default.
func (r *resolver) subscription(ctx context.Context, fits func(nsg.ID) bool) (string, error) {
	if len(r.flags.Subscriptions) > 0 {
		return r.flags.Subscriptions[0], nil
	}
	found := r.declaredSubscriptions(fits)
	switch len(found) {
	case 0:
		var err error
		if r.defaultSubscription == "" {
			r.defaultSubscription, err = r.Client.DefaultSubscription(ctx)
		}
		return r.defaultSubscription, err
	case 1:
		return found[0], nil
	}
	return "", &nsg.Error{
		Message: "the Terraform sources have such a group in subscriptions " + strings.Join(found, " and "),
		Hint:    "pick one with --subscription",
	}
}

// declaredSubscriptions returns those in which the sources have a group that fits.
func (r *resolver) declaredSubscriptions(fits func(nsg.ID) bool) (found []string) {
	for _, id := range r.Declared.Groups() {
		if id.Subscription != "" && fits(id) {
			found = append(found, id.Key().Subscription)
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func (r *resolver) findCluster(ctx context.Context) error {
	f := r.flags
	subscription, err := r.subscription(ctx, func(id nsg.ID) bool {
		name := strings.ToLower(id.Name)
		return (f.Cluster == "" || strings.HasPrefix(name, strings.ToLower(f.Cluster)+"-")) &&
			(f.ClusterID == "" || strings.HasSuffix(name, "-"+strings.ToLower(f.ClusterID)))
	})
	if err != nil {
		return err
	}
	candidates, err := r.Client.Groups(ctx, subscription, f.ResourceGroup)
	if err != nil {
		return err
	}
	g, err := f.pickCluster(candidates, describeScope([]string{subscription}, nil, f.ResourceGroup))
	if err != nil {
		return err
	}
	r.Groups = []nsg.Group{g}
	r.describeNamed([]nsg.ID{g.ID})
	return nil
}

// chosen returns the sources that choose the groups, and those groups.
func (r *resolver) chosen() (paths []string, ids []nsg.ID) {
	theirs := map[nsg.ID]bool{}
	for _, source := range r.Declared.Sources() {
		if source.OnlyProtects || !r.chooses(source.Path) {
			continue
		}
		paths = append(paths, source.Path)
		for _, id := range source.Groups {
			theirs[id.Key()] = true
		}
	}
	return slices.Compact(paths), slices.DeleteFunc(r.Declared.Groups(), func(id nsg.ID) bool {
		key := id.Key()
		return !theirs[key] && !theirs[nsg.ID{ResourceGroup: key.ResourceGroup, Name: key.Name}]
	})
}

func (f Flags) within(ids []nsg.ID) []nsg.ID {
	return slices.DeleteFunc(ids, func(id nsg.ID) bool { return !f.inScope(id) })
}

func (r *resolver) readDeclared(ctx context.Context) error {
	paths, ids := r.chosen()
	sources := describeFiles(paths)
	r.Description = "the groups in the Terraform of " + sources
	if len(ids) == 0 {
		return cmp.Or(r.unreadable(), error(&nsg.Error{
			Message: "the Terraform of " + sources + " has no network security group and no rule",
			Hint:    "check the folder, its backend's key and its selected workspace, or add --all-workspaces",
		}))
	}
	if ids = r.flags.within(ids); len(ids) == 0 {
		return conflict("--terraform", "--subscription or --resource-group",
			"none of the groups of "+sources+" is there")
	}
	return r.read(ctx, ids, false)
}

// read fetches groups that the user named, or else that are declared. If only some
// cannot be read, it goes on without them.
func (r *resolver) read(ctx context.Context, wanted []nsg.ID, named bool) error {
	ids, err := r.withSubscriptions(ctx, wanted)
	if err != nil {
		return err
	}
	listed := r.listMany(ctx, ids)
	groups, errs := make([]nsg.Group, len(ids)), make([]error, len(ids))
	parallel.For(len(ids), parallelReads, func(i int) {
		var ok bool
		if groups[i], ok = listed[ids[i].Key()]; !ok {
			groups[i], errs[i] = r.Client.Group(ctx, ids[i])
		}
	})
	var halted []error
	answered := 0
	for i, err := range errs {
		switch {
		case err == nil:
			answered++
			r.Groups = append(r.Groups, groups[i])
		case errors.Is(err, nsg.ErrHalted):
			halted = append(halted, err)
		case errors.Is(err, nsg.ErrNotFound) && !named:
			answered++
			r.Unread = append(r.Unread, migrate.UnreadGroup{ID: wanted[i], Err: err})
		default:
			r.Unread = append(r.Unread, migrate.UnreadGroup{ID: ids[i], Err: err, Named: named})
		}
	}
	if answered == 0 || ctx.Err() != nil {
		return cmp.Or(errs...)
	}
	if len(halted) > 0 {
		r.Errors = append(r.Errors, notRead(fmt.Sprintf("%d of %d groups were", len(halted), len(ids)), halted[0]))
	}
	return nil
}

// notRead is the error for subjects such as "subscription X was".
func notRead(subject string, cause error) error {
	return &nsg.Error{Message: subject + " not read: " + cause.Error(), Hint: nsg.Hint(cause), Err: cause}
}

// withSubscriptions completes the ids that lack one: that of a single named group,
// or those of a plan's new groups, which no source can place.
func (r *resolver) withSubscriptions(ctx context.Context, wanted []nsg.ID) (ids []nsg.ID, err error) {
	subscription := ""
	for _, id := range wanted {
		if id.Subscription == "" && subscription == "" {
			if subscription, err = r.subscription(ctx, id.Matches); err != nil {
				return nil, err
			}
		}
		id.Subscription = cmp.Or(id.Subscription, subscription)
		ids = append(ids, id)
	}
	return ids, nil
}

// listMany lists the subscriptions that hold many of the ids. It is only a
// shortcut: a principal may have the right to read a group but not to list.
func (r *resolver) listMany(ctx context.Context, ids []nsg.ID) map[nsg.ID]nsg.Group {
	bySubscription := map[string][]nsg.ID{}
	for _, id := range ids {
		bySubscription[id.Key().Subscription] = append(bySubscription[id.Key().Subscription], id.Key())
	}
	listed := map[nsg.ID]nsg.Group{}
	for subscription, ids := range bySubscription {
		if len(ids) < listFrom {
			continue
		}
		resourceGroup := ids[0].ResourceGroup
		if slices.ContainsFunc(ids, func(id nsg.ID) bool { return id.ResourceGroup != resourceGroup }) {
			resourceGroup = ""
		}
		groups, _ := r.Client.Groups(ctx, subscription, resourceGroup)
		for _, g := range groups {
			listed[g.ID.Key()] = g
		}
	}
	return listed
}

func (r *resolver) listAll(ctx context.Context) error {
	var subscriptions []string
	for _, s := range r.flags.Subscriptions {
		if s = strings.ToLower(s); !slices.Contains(subscriptions, s) {
			subscriptions = append(subscriptions, s)
		}
	}
	if len(subscriptions) == 0 {
		subscription, err := r.subscription(ctx, r.flags.inScope)
		if err != nil {
			return err
		}
		subscriptions = []string{subscription}
	}
	r.Description = "all groups in " + describeScope(subscriptions, nil, r.flags.ResourceGroup)
	groups, errs := make([][]nsg.Group, len(subscriptions)), make([]error, len(subscriptions))
	parallel.For(len(subscriptions), parallelReads, func(i int) {
		groups[i], errs[i] = r.Client.Groups(ctx, subscriptions[i], r.flags.ResourceGroup)
	})
	// A resource group need not exist in every subscription, but a typo exists in none.
	somewhere := slices.ContainsFunc(errs, func(err error) bool { return !errors.Is(err, azure.ErrNoResourceGroup) })
	var halted []error
	answered := 0
	for i, err := range errs {
		switch {
		case err == nil, somewhere && errors.Is(err, azure.ErrNoResourceGroup):
			answered++
		case errors.Is(err, nsg.ErrHalted):
			halted = append(halted, err)
		default:
			r.Errors = append(r.Errors, notRead("subscription "+subscriptions[i]+" was", err))
		}
	}
	if len(halted) == len(subscriptions) {
		return halted[0]
	} else if len(halted) > 0 {
		subject := fmt.Sprintf("%d of %d subscriptions were", len(halted), len(subscriptions))
		r.Errors = append(r.Errors, notRead(subject, halted[0]))
	}
	if r.Groups = slices.Concat(groups...); answered == 0 || ctx.Err() != nil {
		return errors.Join(r.Errors...)
	}
	return nil
}

func (r *resolver) queryGraph(ctx context.Context) (err error) {
	f := r.flags
	scope := describeScope(f.Subscriptions, f.ManagementGroups, f.ResourceGroup)
	r.Description, r.about.FromGraph = "all groups in "+scope+", by Azure Resource Graph", true
	r.Groups, r.Errors, err = r.Client.GraphGroups(ctx, azure.GraphScope{
		Subscriptions: f.Subscriptions, ManagementGroups: f.ManagementGroups, ResourceGroup: f.ResourceGroup,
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
