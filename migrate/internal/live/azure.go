package live

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
)

const (
	parallelReads = 8
	// minToList is how many NSGs of a subscription make one list request cheaper than a request for each.
	minToList = 6
)

func (f *Finder) readFromAzure(ctx context.Context, named []nsg.ID) (err error) {
	f.reader, err = f.Connect(ctx)
	switch {
	case err != nil:
	case len(named) > 0:
		_, err = f.readEach(ctx, named)
	case f.List != nil:
		err = f.readList(ctx)
	case f.NamesCluster():
		err = f.findCluster(ctx)
	case f.AKS != "":
		f.found.Description = "the NSGs of AKS cluster " + path.Base(f.AKS)
		f.found.Groups, err = f.reader.AKSGroups(ctx, f.AKS)
	case f.Graph:
		f.found.Description = "all NSGs in " + f.describeScope(f.Subscriptions...) + ", by Azure Resource Graph"
		f.found.FromGraph = true
		f.found.Groups, f.found.Errors, err = f.reader.GraphGroups(ctx, nsg.Scope{
			Subscriptions: f.Subscriptions, ManagementGroups: f.ManagementGroups, ResourceGroup: f.ResourceGroup,
		})
	case f.All:
		err = f.listAll(ctx)
	default:
		err = f.readDeclared(ctx)
	}
	return err
}

// subscription returns the subscription to search: the first --subscription, else the one in which the Terraform
// sources have an NSG that fits, else the default.
func (f *Finder) subscription(ctx context.Context, fits func(nsg.ID) bool) (string, error) {
	declared := f.declaredSubscriptions(fits)
	switch {
	case len(f.Subscriptions) > 0:
		return f.Subscriptions[0], nil
	case len(declared) == 0:
		return f.reader.DefaultSubscription(ctx)
	case len(declared) == 1:
		return declared[0], nil
	}
	return "", &nsg.Error{
		Message: "the Terraform sources have such an NSG in subscriptions " + strings.Join(declared, " and "),
		Hint:    "pick one with --subscription",
	}
}

// declaredSubscriptions returns the subscriptions in which the sources have an NSG that fits.
func (f *Finder) declaredSubscriptions(fits func(nsg.ID) bool) []string {
	all := lists.Map(lists.Filter(f.declared.All, fits), func(id nsg.ID) string { return id.Key().Subscription })
	return slices.Sorted(slices.Values(lists.Without(lists.Unique(all), "")))
}

func (f *Finder) findCluster(ctx context.Context) error {
	subscription, err := f.subscription(ctx, f.mayBeCluster)
	if err != nil {
		return err
	}
	candidates, err := f.reader.Groups(ctx, subscription, f.ResourceGroup)
	if err != nil {
		return err
	}
	return f.pickCluster(candidates, f.describeScope(subscription))
}

func (f *Finder) readList(ctx context.Context) error {
	if len(f.List.IDs) > 0 && !slices.ContainsFunc(f.List.Mentioned, f.inScope) {
		return &nsg.Error{
			Message: "the decision sheet has no NSG in the given subscription or resource group",
			Hint:    "correct --subscription or --resource-group, or leave them out",
		}
	}
	_, err := f.readEach(ctx, lists.Filter(f.List.IDs, f.inScope))
	isGone := func(unread Unread) bool { return errors.Is(unread.Err, nsg.ErrNotFound) }
	gone := lists.Map(lists.Filter(f.found.Unread, isGone), func(unread Unread) string { return unread.ID.Name })
	f.found.Unread = slices.DeleteFunc(f.found.Unread, isGone)
	f.found.Description = f.List.Description
	if len(gone) > 0 {
		f.found.Description += " (no longer in Azure: " + phrase.List(gone) + ")"
	}
	return err
}

func (f *Finder) readDeclared(ctx context.Context) (err error) {
	sources := cmp.Or(DescribeFiles(f.declared.ChosenBy), "the selected workspaces")
	f.found.Description = "the NSGs declared in " + sources
	f.found.Unlocated = f.declared.Unlocated
	chosen := slices.Concat(f.declared.Chosen, f.declared.OnlyInCode)
	ids := lists.Filter(chosen, f.inScope)
	if len(ids) == 0 && len(chosen) > 0 {
		return Conflict("--terraform", "--subscription or --resource-group",
			"none of the NSGs of "+sources+" is there")
	}
	f.found.Beside, err = f.readEach(ctx, ids)
	f.found.Groups = slices.DeleteFunc(f.found.Groups, func(g nsg.Group) bool {
		return slices.ContainsFunc(f.declared.OnlyInCode, g.ID.Matches) &&
			!slices.ContainsFunc(f.declared.Chosen, g.ID.Matches)
	})
	if err != nil || len(f.found.Groups)+len(f.found.Unread)+len(f.found.Errors)+len(f.found.Unlocated) > 0 {
		return err
	}
	return cmp.Or(f.declared.Err, error(&nsg.Error{
		Message: "the Terraform of " + sources + " has no NSG and no rule",
		Hint:    "check the folder, its backend's key and its selected workspace, or add --all-workspaces",
	}))
}

// readEach reads NSGs by id into f.found, and returns any other NSGs that were listed in their resource groups.
// It fails only if ctx ends or every read fails. "Not found" is a failure only if the user named the NSGs.
func (f *Finder) readEach(ctx context.Context, wanted []nsg.ID) (beside []nsg.ID, err error) {
	ids := slices.Clone(wanted)
	errs := make([]error, len(ids))
	// An id lacks its subscription if the user typed only the name, or if no state has the NSG.
	isIncomplete := func(id nsg.ID) bool { return id.Subscription == "" }
	subscription := sync.OnceValues(func() (string, error) {
		return f.subscription(ctx, wanted[slices.IndexFunc(wanted, isIncomplete)].Matches)
	})
	for i := range ids {
		if isIncomplete(ids[i]) {
			ids[i].Subscription, errs[i] = subscription()
		}
	}
	listed, beside := f.listMany(ctx, slices.DeleteFunc(slices.Clone(ids), isIncomplete))
	groups := make([]nsg.Group, len(ids))
	parallel.For(len(ids), parallelReads, func(i int) {
		group, isListed := listed[ids[i].Key()]
		if !isListed && errs[i] == nil {
			group, errs[i] = f.reader.Group(ctx, ids[i])
		}
		groups[i] = group
	})
	isAnswer := func(err error) bool { return err == nil || !f.found.Named && errors.Is(err, nsg.ErrNotFound) }
	if !slices.ContainsFunc(errs, isAnswer) || ctx.Err() != nil {
		return nil, cmp.Or(append(errs, context.Cause(ctx))...)
	}
	for i, err := range errs {
		if err == nil {
			f.found.Groups = append(f.found.Groups, groups[i])
		} else if !isHalted(err) {
			f.found.Unread = append(f.found.Unread, Unread{ID: ids[i], Err: err})
		}
	}
	f.noteHalted(errs, "NSGs")
	return beside, nil
}

// listMany lists each subscription that has at least minToList of the NSGs. This only saves requests, so errors
// are ignored: a principal may be allowed to read an NSG but not to list.
func (f *Finder) listMany(ctx context.Context, ids []nsg.ID) (listed map[nsg.ID]nsg.Group, beside []nsg.ID) {
	listed = map[nsg.ID]nsg.Group{}
	subscriptionOf := func(key nsg.ID) string { return key.Subscription }
	for _, keys := range lists.Partition(lists.Map(ids, nsg.ID.Key), subscriptionOf) {
		if len(keys) < minToList {
			continue
		}
		isWanted := map[nsg.ID]bool{}
		resourceGroups := map[string]bool{}
		for _, key := range keys {
			isWanted[key] = true
			resourceGroups[key.ResourceGroup] = true
		}
		soleResourceGroup := ""
		if len(resourceGroups) == 1 {
			soleResourceGroup = keys[0].ResourceGroup
		}
		groups, _ := f.reader.Groups(ctx, keys[0].Subscription, soleResourceGroup)
		for _, g := range groups {
			key := g.ID.Key()
			listed[key] = g
			if !isWanted[key] && resourceGroups[key.ResourceGroup] {
				beside = append(beside, g.ID)
			}
		}
	}
	slices.SortFunc(beside, nsg.ID.Compare)
	return listed, beside
}

func (f *Finder) listAll(ctx context.Context) error {
	subscriptions := lists.Unique(lists.Map(f.Subscriptions, strings.ToLower))
	if len(subscriptions) == 0 {
		subscriptions = f.declaredSubscriptions(f.inScope)
	}
	if len(subscriptions) == 0 {
		subscription, err := f.reader.DefaultSubscription(ctx)
		if err != nil {
			return err
		}
		subscriptions = []string{subscription}
	}
	f.found.Description = "all NSGs in " + f.describeScope(subscriptions...)
	groups := make([][]nsg.Group, len(subscriptions))
	errs := make([]error, len(subscriptions))
	parallel.For(len(subscriptions), parallelReads, func(i int) {
		groups[i], errs[i] = f.reader.Groups(ctx, subscriptions[i], f.ResourceGroup)
	})
	if len(lists.Filter(errs, isHalted)) == len(errs) {
		return errs[0]
	}
	// A resource group need not exist in every subscription, but a mistyped one exists in none.
	mayExist := slices.ContainsFunc(errs, func(err error) bool { return !errors.Is(err, nsg.ErrNoResourceGroup) })
	isAnswer := func(err error) bool { return err == nil || mayExist && errors.Is(err, nsg.ErrNoResourceGroup) }
	for i, err := range errs {
		if !isAnswer(err) && !isHalted(err) {
			f.addError("subscription "+subscriptions[i]+" was not read", err)
		}
	}
	f.noteHalted(errs, "subscriptions")
	f.found.Groups = slices.Concat(groups...)
	if !slices.ContainsFunc(errs, isAnswer) || ctx.Err() != nil {
		return errors.Join(f.found.Errors...)
	}
	return nil
}

func isHalted(err error) bool { return errors.Is(err, nsg.ErrHalted) }

// noteHalted adds a single error for all the requests that failed with [nsg.ErrHalted].
func (f *Finder) noteHalted(errs []error, things string) {
	if halted := lists.Filter(errs, isHalted); len(halted) > 0 {
		f.addError(fmt.Sprintf("%d of %d %s were not read", len(halted), len(errs), things), halted[0])
	}
}

func (f *Finder) addError(problem string, cause error) {
	f.found.Errors = append(f.found.Errors, fmt.Errorf("%s: %w", problem, cause))
}

func (s Selection) describeScope(subscriptions ...string) string {
	var parts []string
	if len(subscriptions) > 3 {
		parts = append(parts, fmt.Sprintf("%d subscriptions", len(subscriptions)))
	} else if len(subscriptions) > 0 {
		parts = append(parts, "subscription "+strings.Join(subscriptions, ", "))
	}
	if len(s.ManagementGroups) > 0 {
		parts = append(parts, "management group "+strings.Join(s.ManagementGroups, ", "))
	}
	scope := cmp.Or(strings.Join(parts, " and "), "every readable subscription")
	if s.ResourceGroup != "" {
		return "resource group " + s.ResourceGroup + " of " + scope
	}
	return scope
}
