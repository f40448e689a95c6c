package migrate

import (
	"context"
	"maps"
	"runtime"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/claims"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/leftbehind"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
)

// addGitHistory gives each NSG what Git shows about its undeclared rules. It runs git
// only for a root module that has such a rule.
func (d *Declared) addGitHistory(ctx context.Context, inputs []classify.Input) {
	// byName is keyed without the subscription, which a plan may not know.
	byName := map[nsg.ID][]*classify.Input{}
	hasStray := make([]bool, len(inputs))
	parallel.For(len(inputs), runtime.GOMAXPROCS(0), func(i int) { hasStray[i] = d.claims().HasStray(inputs[i].Live) })
	for i := range inputs {
		input := &inputs[i]
		if hasStray[i] {
			key := declared.NameKey(input.Live.ID)
			byName[key] = append(byName[key], input)
			input.Owner.History.Gap = "no Terraform code was read for this NSG"
			input.Owner.History.GapHint = "Pass its configuration folder as --terraform"
		}
	}

	searches := make([]historySearch, len(d.results))
	parallel.For(len(searches), runtime.GOMAXPROCS(0), func(i int) {
		searches[i] = searchHistory(ctx, &d.results[i].Source, byName)
	})
	searched := map[*classify.Input]bool{}
	for _, search := range searches {
		for i, input := range search.inputs {
			history := search.histories[i]
			if searched[input] {
				history = mergeHistories(input.Owner.History, history)
			}
			searched[input] = true
			input.Owner.History = history
		}
	}
}

// historySearch holds what one root's history shows, with a history for each input.
type historySearch struct {
	inputs    []*classify.Input
	histories []declared.History
}

func searchHistory(ctx context.Context, root *claims.Source, byName map[nsg.ID][]*classify.Input) historySearch {
	config, run := root.Code()
	if config == nil || root.OnlyProtects {
		return historySearch{}
	}
	namesakes := map[nsg.ID]int{}
	for _, group := range root.Groups {
		namesakes[declared.NameKey(group.ID)]++
	}
	var search historySearch
	var targets []leftbehind.NSG
	for _, group := range root.Groups {
		key := declared.NameKey(group.ID)
		for _, input := range byName[key] {
			undeclared := classify.Run(*input).Unexplained()
			if len(undeclared) == 0 || !group.ID.Matches(input.Live.ID) {
				continue
			}
			search.inputs = append(search.inputs, input)
			targets = append(targets, leftbehind.NSG{
				ID: input.Live.ID, Address: group.Resource.Address, HasNamesake: namesakes[key] > 1,
				Undeclared: undeclared,
			})
		}
	}
	if len(targets) > 0 {
		code := leftbehind.Root{Config: config, Run: run, CodeDir: root.CodeDir}
		search.histories = leftbehind.Find(ctx, code, targets)
	}
	return search
}

// mergeHistories joins the histories of two roots that share an NSG. A rule that one of
// them handed over, for example, is not left behind by the other.
func mergeHistories(a, b declared.History) declared.History {
	merged := declared.History{LeftBehind: map[string]nsg.LeftBehind{}, Remarks: map[string]string{}}
	for _, history := range []declared.History{b, a} {
		maps.Copy(merged.LeftBehind, history.LeftBehind)
		maps.Copy(merged.Remarks, history.Remarks)
		if history.Gap != "" {
			merged.Gap = history.Gap
			merged.GapHint = history.GapHint
		}
	}
	maps.DeleteFunc(merged.LeftBehind, func(key string, _ nsg.LeftBehind) bool { return merged.Remarks[key] != "" })
	return merged
}
