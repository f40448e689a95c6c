package live

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

const exportHint = "make one with: az network nsg list -o json > nsgs.json"

// Prefetch reads the exports early, so that a caller can read the Terraform sources at the same time. It does
// nothing if an exported ARM template would need its subscription from those sources.
func (f *Finder) Prefetch(ctx context.Context) {
	if !f.exportNeedsSources() {
		f.loadExports(ctx)
	}
}

func (s Selection) exportNeedsSources() bool {
	return s.ResourceGroup != "" && len(s.Subscriptions) == 0
}

// loadExports gives up when ctx ends, since an export may be a pipe that never ends.
func (f *Finder) loadExports(ctx context.Context) {
	f.readOnce.Do(func() { f.exported, f.exportErr = parallel.Await(ctx, 0, f.readExports) })
}

func (f *Finder) pickFromExports(ctx context.Context, named []nsg.ID) error {
	f.loadExports(ctx)
	where := DescribeFiles(f.From)
	defer func() { f.found.Description += ", as exported to " + where }()
	all := slices.DeleteFunc(f.exported, func(g nsg.Group) bool { return !f.inScope(g.ID) })
	byName := map[string][]*nsg.Group{}
	for i, g := range all {
		byName[g.ID.Key().Name] = append(byName[g.ID.Key().Name], &all[i])
	}
	fitting := func(id nsg.ID) []*nsg.Group {
		return lists.Filter(byName[id.Key().Name], func(g *nsg.Group) bool {
			return id.ResourceGroup == "" || id.Matches(g.ID)
		})
	}
	switch {
	case f.exportErr != nil:
		return f.exportErr
	case len(named) > 0:
		return f.pickNamed(named, fitting, where)
	case f.NamesCluster():
		return f.pickCluster(all, where)
	case len(all) == 0 && (f.ResourceGroup != "" || len(f.Subscriptions) > 0):
		return &nsg.Error{
			Message: where + " holds no NSG in that subscription and resource group",
			Hint:    "check --subscription and --resource-group",
		}
	case len(all) == 0:
		return &nsg.Error{Message: where + " is an empty list, so it names no NSG", Hint: exportHint}
	}
	f.found.Groups = all
	f.found.Description = "all NSGs"
	// An NSG that a plan is yet to create has no subscription, and cannot be in an export.
	applied := lists.Filter(f.declared.Chosen, func(id nsg.ID) bool { return id.Subscription != "" })
	f.found.NotInExport = lists.Filter(append(applied, f.declared.OnlyInCode...), func(id nsg.ID) bool {
		return f.inScope(id) && len(fitting(id)) == 0
	})
	return nil
}

func (f *Finder) pickNamed(named []nsg.ID, fitting func(nsg.ID) []*nsg.Group, where string) error {
	for _, id := range named {
		groups := fitting(id)
		if len(groups) == 0 {
			return &nsg.Error{
				Message: where + " holds no NSG " + phrase.JoinFilled(" in ", id.Name, id.ResourceGroup),
				Hint:    "check the name, or name no NSG to see all that the export holds",
			}
		}
		if len(groups) > 1 {
			return &nsg.Error{
				Message: fmt.Sprintf("%s holds %d NSGs named %s, among them %s and %s",
					where, len(groups), id.Name, groups[0].ID, groups[1].ID),
				Hint: "pick one with --ids",
			}
		}
		f.found.Groups = append(f.found.Groups, *groups[0])
	}
	return nil
}

// DescribeFiles names the first few paths, and counts the rest.
func DescribeFiles(files []string) string {
	const few = 3
	names := lists.Map(files, paths.DisplayName)
	if len(names) > few+1 {
		return phrase.FirstFew(names, few)
	}
	return strings.Join(names, " and ")
}

// readExports returns each NSG once, however many files hold it.
func (f *Finder) readExports() ([]nsg.Group, error) {
	var all []nsg.Group
	indexOf := map[nsg.ID]int{}
	for _, path := range f.From {
		groups, err := f.readExport(path)
		if err != nil {
			return nil, err
		}
		all = slices.Grow(all, len(groups))
		for _, g := range groups {
			i, isRepeat := indexOf[g.ID.Key()]
			switch {
			case !isRepeat:
				indexOf[g.ID.Key()] = len(all)
				all = append(all, g)
			case !slices.EqualFunc(all[i].Rules, g.Rules, nsg.Rule.Equal):
				return nil, &nsg.Error{
					Message: fmt.Sprintf("%s holds NSG %s with other rules than an export before it",
						paths.DisplayName(path), g.ID.Name),
					Hint: "pass only the latest export of each NSG",
				}
			case all[i].AttachmentsUnknown && (!g.AttachmentsUnknown || len(all[i].Tags) == 0):
				all[i] = g // the earlier export was a bare list of rules, without tags or subnets
			}
		}
	}
	return all, nil
}

func (f *Finder) readExport(path string) ([]nsg.Group, error) {
	options := nsg.ExportOptions{ResourceGroup: f.ResourceGroup, ValuesOnly: !f.KeepRaw}
	subscriptions := f.Subscriptions
	if f.exportNeedsSources() {
		subscriptions = f.declaredSubscriptions(f.inScope)
	}
	if len(subscriptions) == 1 {
		options.Subscription = subscriptions[0]
	}
	if path == "-" {
		return f.ReadExport(f.Stdin, paths.DisplayName(path), options)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, &nsg.Error{Message: "cannot read the export: " + err.Error(), Hint: exportHint, Err: err}
	}
	defer file.Close()
	return f.ReadExport(file, path, options)
}
