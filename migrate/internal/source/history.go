package source

import (
	"context"
	"maps"
	"runtime"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/leftbehind"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
)

// ReadGitHistories searches Git's history for the undeclared rules of the given live NSGs. It runs git only for
// a root module whose NSGs have undeclared rules. An NSG whose code was not read gets no history.
func ReadGitHistories(
	ctx context.Context, results []Result, ids []nsg.ID, undeclared func(nsg.ID) []nsg.Rule,
) map[nsg.ID]declared.History {
	byName := map[nsg.ID][]nsg.ID{} // a plan may not know an NSG's subscription
	for _, id := range ids {
		byName[declared.NameKey(id)] = append(byName[declared.NameKey(id)], id)
	}
	targets := make([][]leftbehind.NSG, len(results))
	found := make([][]declared.History, len(results))
	parallel.For(len(results), runtime.GOMAXPROCS(0), func(i int) {
		root := &results[i].Source
		config, run := root.Code()
		if config == nil || root.OnlyProtects {
			return
		}
		nameOf := func(g declared.GroupClaims) nsg.ID { return declared.NameKey(g.ID) }
		for _, namesakes := range lists.Partition(root.Groups, nameOf) {
			for _, group := range namesakes {
				for _, id := range lists.Filter(byName[nameOf(group)], group.ID.Matches) {
					if rules := undeclared(id); len(rules) > 0 {
						targets[i] = append(targets[i], leftbehind.NSG{
							ID: id, Address: group.Resource.Address, HasNamesake: len(namesakes) > 1, Undeclared: rules,
						})
					}
				}
			}
		}
		if len(targets[i]) > 0 {
			code := leftbehind.Root{Config: config, Run: run, CodeDir: root.CodeDir}
			found[i] = leftbehind.Find(ctx, code, targets[i])
		}
	})
	histories := map[nsg.ID]declared.History{}
	for i := range results {
		for j, history := range found[i] {
			id := targets[i][j].ID
			if earlier, isShared := histories[id]; isShared {
				history = mergeHistories(earlier, history)
			}
			histories[id] = history
		}
	}
	return histories
}

// mergeHistories joins the histories of two root modules that share an NSG. A rule with a remark in either
// history, such as "handed over by a removed block", does not count as left behind.
func mergeHistories(a, b declared.History) declared.History {
	merged := declared.NewHistory()
	for _, history := range []declared.History{b, a} {
		maps.Copy(merged.LeftBehind, history.LeftBehind)
		maps.Copy(merged.Remarks, history.Remarks)
		for key, fields := range history.Sensitive {
			merged.Sensitive[key] |= fields
		}
		if history.Gap != "" {
			merged.Gap = history.Gap
			merged.GapHint = history.GapHint
		}
	}
	maps.DeleteFunc(merged.LeftBehind, func(key string, _ nsg.LeftBehind) bool { return merged.Remarks[key] != "" })
	return merged
}
