package migrate_test

import (
	"slices"
	"testing"

	"github.com/nsgtidy/nsgtidy/migrate"
)

func TestOnlyAnUndisputedRuleSupersedes(t *testing.T) {
	own := tfSource{standalone: specs{"web 200 allow 443"}}.folder(t)
	for theirs, want := range map[string]migrate.Status{
		"web 200 allow 443": migrate.Orphan,
		"web 201 allow 443": migrate.Orphan,
		"web 200 allow 80":  migrate.Unmanaged,
	} {
		other := stateOf(tfSource{standalone: specs{theirs}, rulesOnly: true}.folder(t))
		g := planFor(t, specs{"web 200 allow 443", "copy 300 allow 443"}, "duplicates", own, other)
		at := slices.IndexFunc(g.Rules, func(r migrate.RulePlan) bool { return r.Name == "copy" })
		same(t, "beside "+theirs, g.Rules[at].Status, want)
	}
}
