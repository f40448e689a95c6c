package migrate

import (
	"context"
	"reflect"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/cleanup/stored"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfrun"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
)

// StateStore reads the state blobs of the azurerm backend. Package azure has one.
type StateStore = tfrun.StateStore

// PublicBackendConfig returns a backend-config as a hint may show it: a value that may be secret is replaced.
func PublicBackendConfig(entry string) string {
	if name, _, _ := tfrun.CutSetting(entry); tfrun.MayBeSecret(entry) {
		return name + "=YOUR_VALUE"
	}
	return entry
}

// savedEnvironments returns what a saved plan needs to find each root's state again.
// A root that needs nothing but its path is left out.
func (d *Declared) savedEnvironments() (saved []stored.Source) {
	if d == nil {
		return nil
	}
	for _, result := range d.results {
		e := result.PublicEnvironment()
		if result.Selected && len(result.Groups) > 0 && !reflect.ValueOf(e).IsZero() {
			saved = append(saved, stored.Source{
				Path: result.Path, Environment: e.Name, Workspace: e.Workspace, State: e.State,
				VarFiles: e.VarFiles, BackendConfig: e.BackendConfig,
			})
		}
	}
	return saved
}

// noteSourceGaps says which states, workspaces, environments and NSGs the run did not see.
func (r *run) noteSourceGaps(ctx context.Context, plan *Plan) {
	results := r.declared.results
	missing := make([][]nsg.Finding, len(results))
	parallel.For(len(results), parallelGroups, func(i int) {
		if result := results[i]; result.NoState != nil {
			live := r.liveAmong(ctx, source.NSGsInCode(ctx, &result.Source))
			missing[i] = []nsg.Finding{check.StateMissing(result.Name, result.NoState, live)}
		}
	})
	plan.add(slices.Concat(missing...)...)
	for _, result := range results {
		if len(result.UnaskedWorkspaces) > 0 && r.settings.ChoosesNSGs(result.Path) {
			plan.add(check.OtherWorkspaces(result.Name, result.UnaskedWorkspaces))
		}
	}
	if roots, draft := source.OtherEnvironments(ctx, results); len(roots) > 0 {
		plan.add(check.OtherEnvironments(roots, draft))
	}
}

// liveAmong returns the names of the NSGs that exist. The ids come from HCL and have no
// subscription, so each is looked for in those of the run's NSGs.
func (r *run) liveAmong(ctx context.Context, ids []nsg.ID) (live []string) {
	subscriptions := map[string]bool{}
	for _, group := range r.found.Groups {
		subscriptions[group.ID.Key().Subscription] = true
	}
	isLive := func(id nsg.ID) bool {
		if slices.ContainsFunc(r.found.Groups, func(g nsg.Group) bool { return declared.Fits(id, g.ID) }) {
			return true
		}
		if len(r.NSGs.From) > 0 || id.ResourceGroup == "" {
			return false
		}
		for id.Subscription = range subscriptions {
			if _, err := r.client.Group(ctx, id); err == nil {
				return true
			}
		}
		return false
	}
	for _, id := range ids {
		id = nsg.ID{ResourceGroup: terraform.Known(id.ResourceGroup), Name: terraform.Known(id.Name)}
		if id.Name != "" && !slices.Contains(live, id.Name) && isLive(id) {
			live = append(live, id.Name)
		}
	}
	return live
}

// checkNoApplyStarted looks again at the locks of the states that have an NSG, just
// before its first write. The user may have taken minutes to agree.
func (d *Declared) checkNoApplyStarted(ctx context.Context, id nsg.ID) error {
	if d == nil {
		return nil
	}
	for _, result := range d.results {
		hasNSG := slices.ContainsFunc(result.Groups, func(g declared.Group) bool { return g.ID.Matches(id) })
		if !hasNSG || result.ApplyStarted == nil {
			continue
		}
		started, err := result.ApplyStarted(ctx)
		if err != nil {
			return &nsg.Error{
				Message: "nothing was deleted, since the state's lock could not be checked: " + err.Error(),
				Hint:    nsg.Hint(err), Err: err,
			}
		}
		if started {
			return check.ApplyStarted(result.Name)
		}
	}
	return nil
}
