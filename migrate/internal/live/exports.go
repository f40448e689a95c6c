package live

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
)

const exportHint = "make one with: az network nsg list -o json > nsgs.json"

// Prefetch reads the exports, so that a caller can read the Terraform sources meanwhile.
// It does nothing if the sources must first tell the subscription of an exported template.
func (f *Finder) Prefetch(ctx context.Context) {
	if !f.Selection.exportNeedsSources() {
		f.loadExports(ctx)
	}
}

// loadExports gives up when ctx ends, since an export may be a pipe that never does.
func (f *Finder) loadExports(ctx context.Context) {
	f.readOnce.Do(func() { f.exported, f.exportErr = parallel.Await(ctx, 0, f.readExports) })
}

func (f *Finder) pickFromExports(ctx context.Context) error {
	f.loadExports(ctx)
	if f.exportErr != nil {
		return f.exportErr
	}
	where := DescribeFiles(f.Selection.From)
	defer func() { f.found.Description += ", as exported to " + where }()
	all := slices.DeleteFunc(f.exported, func(g nsg.Group) bool { return !f.Selection.inScope(g.ID) })
	switch named := f.namedIDs(); {
	case len(named) > 0:
		f.describeNamed(named...)
		byName := map[string][]nsg.Group{}
		for _, g := range all {
			byName[g.ID.Key().Name] = append(byName[g.ID.Key().Name], g)
		}
		for _, id := range named {
			g, err := pickNamed(byName[id.Key().Name], id, where)
			if err != nil {
				return err
			}
			f.found.Groups = append(f.found.Groups, g)
		}
	case f.Selection.NamesCluster():
		g, err := f.Selection.pickCluster(all, where)
		if err != nil {
			return err
		}
		f.found.Groups = []nsg.Group{g}
		f.describeNamed(g.ID)
	case len(all) == 0 && (f.Selection.ResourceGroup != "" || len(f.Selection.Subscriptions) > 0):
		return &nsg.Error{
			Message: where + " holds no NSG in that subscription and resource group",
			Hint:    "check --subscription and --resource-group",
		}
	case len(all) == 0:
		return &nsg.Error{Message: where + " is an empty list, so it names no NSG", Hint: exportHint}
	default:
		f.found.Groups = all
		f.found.Description = "all NSGs"
		f.found.NotInExport = f.declaredButAbsent(all)
	}
	return nil
}

// declaredButAbsent returns the chosen sources' NSGs that an export lacks. A plan's
// new NSGs, which have no subscription yet, cannot be in one.
func (f *Finder) declaredButAbsent(exported []nsg.Group) []nsg.ID {
	byName := map[string][]nsg.ID{}
	for _, g := range exported {
		byName[g.ID.Key().Name] = append(byName[g.ID.Key().Name], g.ID)
	}
	chosen := slices.DeleteFunc(slices.Clone(f.declared.Chosen), func(id nsg.ID) bool { return id.Subscription == "" })
	return slices.DeleteFunc(f.Selection.withinScope(append(chosen, f.declared.OnlyInCode...)), func(id nsg.ID) bool {
		return slices.ContainsFunc(byName[id.Key().Name], id.Matches)
	})
}

// DescribeFiles names the first few paths, and counts the rest.
func DescribeFiles(paths []string) string {
	const few = 3
	names := slices.Clone(paths)
	if i := slices.Index(names, "-"); i >= 0 {
		names[i] = "standard input"
	}
	if len(names) > few+1 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
	}
	return strings.Join(names, " and ")
}

// readExports returns each NSG once, however many files hold it.
func (f *Finder) readExports() ([]nsg.Group, error) {
	var all []nsg.Group
	at := map[nsg.ID]int{}
	options := f.exportOptions()
	for _, path := range f.Selection.From {
		groups, err := f.readExport(path, options)
		if err != nil {
			return nil, err
		}
		for _, g := range groups {
			switch i, seen := at[g.ID.Key()]; {
			case !seen:
				at[g.ID.Key()] = len(all)
				all = append(all, g)
			case !slices.EqualFunc(all[i].Rules, g.Rules, nsg.Rule.Equal):
				return nil, &nsg.Error{
					Message: fmt.Sprintf("%s holds NSG %s with other rules than an export before it",
						DescribeFiles([]string{path}), g.ID.Name),
					Hint: "pass only the latest export of each NSG",
				}
			case all[i].AttachmentsUnknown && (!g.AttachmentsUnknown || len(all[i].Tags) == 0):
				// A list of rules lacks the tags and the subnets.
				all[i] = g
			}
		}
	}
	return all, nil
}

func (s Selection) exportNeedsSources() bool {
	return s.ResourceGroup != "" && len(s.Subscriptions) == 0
}

func (f *Finder) exportOptions() nsg.ExportOptions {
	options := nsg.ExportOptions{ResourceGroup: f.Selection.ResourceGroup, ValuesOnly: !f.KeepRaw}
	subscriptions := f.Selection.Subscriptions
	if f.Selection.exportNeedsSources() {
		subscriptions = f.declaredSubscriptions(f.Selection.inScope)
	}
	if len(subscriptions) == 1 {
		options.Subscription = subscriptions[0]
	}
	return options
}

func (f *Finder) readExport(path string, options nsg.ExportOptions) ([]nsg.Group, error) {
	if path == "-" {
		return f.ReadExport(f.Stdin, "standard input", options)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, &nsg.Error{Message: "cannot read the export: " + err.Error(), Hint: exportHint, Err: err}
	}
	defer file.Close()
	return f.ReadExport(file, path, options)
}

func pickNamed(all []nsg.Group, id nsg.ID, where string) (nsg.Group, error) {
	fitting := slices.DeleteFunc(slices.Clone(all), func(g nsg.Group) bool {
		want := id
		want.ResourceGroup = cmp.Or(id.ResourceGroup, g.ID.ResourceGroup)
		return !want.Matches(g.ID)
	})
	switch len(fitting) {
	case 0:
		return nsg.Group{}, &nsg.Error{
			Message: where + " holds no NSG " + strings.TrimSuffix(id.Name+" in "+id.ResourceGroup, " in "),
			Hint:    "check the name, or name no NSG to see all that it holds",
		}
	case 1:
		return fitting[0], nil
	}
	return nsg.Group{}, &nsg.Error{
		Message: fmt.Sprintf("%s holds %d NSGs named %s, among them %s and %s",
			where, len(fitting), id.Name, fitting[0].ID, fitting[1].ID),
		Hint: "pick one with --ids",
	}
}
