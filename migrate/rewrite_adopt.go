package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/internal/rewrite"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// readLive reads what Adopt picks from. It stops for an NSG that cannot be read,
// or that NSG's rules would be passed over in silence.
func (opts *RewriteOptions) readLive(ctx context.Context, dir string) error {
	request := *opts.Request
	request.Sources.Terraform = []string{dir}
	r, err := newRun("migrate", request)
	if err != nil {
		return err
	}
	if err := r.read(ctx); err != nil {
		return err
	}
	opts.Live = r.found.Groups
	opts.Declared = r.declared
	opts.Policy = r.settings.Policy
	errs := r.found.Errors
	for _, g := range r.found.Unread {
		if !errors.Is(g.Err, nsg.ErrNotFound) { // an NSG that is gone has no rules to adopt
			errs = append(errs, fmt.Errorf("in %s: %w", g.ID.ResourceGroup, g.Err))
		}
	}
	return errors.Join(errs...)
}

// folderStates are the sources that were read from the folder to rewrite. An
// address in any other source says nothing about this folder's blocks.
type folderStates struct {
	selected *declared.Source
	// others are those of its other workspaces.
	others []*declared.Source
}

func statesOf(d *Declared, dir, workspace string) (folderStates, error) {
	var states folderStates
	folder, _ := os.Stat(dir)
	for _, source := range d.claims().Sources() {
		if source.Unread != nil {
			return folderStates{}, fmt.Errorf("%s may declare the rules to adopt: %w", source.Name, source.Unread)
		}
		if info, err := os.Stat(source.Path); err != nil || !os.SameFile(info, folder) {
			continue
		}
		if cmp.Or(source.Workspace, workspace) == workspace {
			states.selected = source
		} else {
			states.others = append(states.others, source)
		}
	}
	if states.selected == nil {
		return folderStates{}, &nsg.Error{
			Message: "rules cannot be adopted without knowing which are declared",
			Hint:    "set Declared to what Load reads from the folder",
		}
	}
	return states, nil
}

// group returns the selected workspace's word on a group, or nil.
func (s folderStates) group(id nsg.ID) *declared.Group {
	for i, g := range s.selected.Groups {
		if g.ID.Matches(id) {
			return &s.selected.Groups[i]
		}
	}
	return nil
}

// adoptions returns the rules that Adopt picks from the groups of the folder's selected workspace.
// The notes say what it had no chance to pick.
func (opts RewriteOptions) adoptions(dir, workspace string) ([]rewrite.Adoption, []nsg.Finding, error) {
	if len(opts.Adopt) == 0 {
		return nil, nil, nil
	}
	for _, glob := range opts.Adopt {
		if _, err := check.NewPolicy(Policy{Keep: []Glob{{Pattern: glob}}}); err != nil {
			return nil, nil, err
		}
	}
	states, err := statesOf(opts.Declared, dir, workspace)
	if err != nil {
		return nil, nil, err
	}
	live := slices.DeleteFunc(slices.Clone(opts.Live), func(g nsg.Group) bool { return states.group(g.ID) == nil })
	plan, err := NewPlan(live, opts.Declared, opts.Policy)
	if err != nil {
		return nil, nil, err
	}
	var adoptions []rewrite.Adoption
	for _, g := range plan.Groups {
		inState := states.group(g.ID)
		a := rewrite.Adoption{Group: inState.ID, Address: inState.Resource.Address}
		for _, r := range g.Rules {
			// A wildcard is not meant to declare a rule twice, or to bring back one that the code dropped.
			isLeftover := r.SupersededBy != "" || r.LeftBehind != nil
			picks := func(glob string) bool { return names.Match(glob, r.Name) && (!isLeftover || names.IsLiteral(glob)) }
			if r.Status == Unmanaged && slices.ContainsFunc(opts.Adopt, picks) {
				a.Rules = append(a.Rules, r.Rule)
			}
		}
		for _, c := range g.input.Owner.Claims {
			if !c.Kind.Declares() {
				pending := rewrite.Pending{Name: c.Name, Origin: c.Origin, IsImport: c.Kind == declared.Import}
				a.Pending = append(a.Pending, pending)
			}
		}
		if len(a.Rules) > 0 {
			adoptions = append(adoptions, a)
		}
	}
	return adoptions, append(states.notAmong(live), unusedAdoptGlobs(opts.Adopt, adoptions)...), nil
}

// notAmong names the selected workspace's groups whose live rules were not given.
func (s folderStates) notAmong(live []nsg.Group) []nsg.Finding {
	var unseen []string
	for _, g := range s.selected.Groups {
		if !slices.ContainsFunc(live, func(l nsg.Group) bool { return l.ID.Matches(g.ID) }) {
			unseen = append(unseen, g.ID.Name)
		}
	}
	if len(unseen) == 0 {
		return nil
	}
	return []nsg.Finding{rewrite.NotAdopted.New(
		"The state has groups whose live rules were not read: "+names.List(unseen)+".",
		"If they are live, add them to the export, or leave out --from.")}
}

func unusedAdoptGlobs(globs []string, adoptions []rewrite.Adoption) (findings []nsg.Finding) {
	var picked []string
	for _, a := range adoptions {
		picked = append(picked, nsg.Names(a.Rules)...)
	}
	for _, glob := range globs {
		if !slices.ContainsFunc(picked, func(name string) bool { return names.Match(glob, name) }) {
			findings = append(findings, check.UnusedGlob.New(
				"No unmanaged rule of this folder's groups matches --adopt "+glob+".",
				"Where the names of inline rules cannot be worked out, all that the state lists count as declared. "+
					"Apply the migration, and adopt them then."))
		}
	}
	return findings
}
