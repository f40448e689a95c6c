package source

import (
	"context"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/claims"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// NSGsInCode returns the NSGs that a folder's code declares, whether or not they are applied or switched on. The ids
// have no subscription, and a [tfconfig.Gap] for each part that is not known. Unless the run's variables are complete,
// an NSG is there twice: with the variables that we see, and with none, for the environments that we do not see.
func NSGsInCode(ctx context.Context, source *claims.Source) (ids []nsg.ID) {
	config, run := source.Code()
	if config == nil {
		return nil
	}
	views := []*tfconfig.View{config.Evaluate(ctx, run, nil).Defaulted}
	if !run.Complete {
		views = append(views, config.Evaluate(ctx, tfconfig.Run{}, nil).Certain)
	}
	for r := range config.Resources() {
		if r.Kind() != tfconfig.KindGroup || r.Type == tfconfig.AzAPIUpdateType {
			continue
		}
		for _, view := range views {
			for _, instance := range slices.Concat(view.Instances(r), view.SwitchedOff(r)) {
				id := nsg.ID{ResourceGroup: instance.Text("resource_group_name"), Name: instance.Text("name")}
				ids = append(ids, id)
			}
		}
	}
	if missingModule(config) != nil {
		ids = append(ids, nsg.ID{Name: tfconfig.Gap})
	}
	return ids
}
