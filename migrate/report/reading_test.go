package report

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// inOwnRoots declares each group of a report in a root module of its own.
func inOwnRoots(r *Report) *Report {
	for i, g := range r.Groups {
		path := fmt.Sprintf("envs/%03d", i)
		r.Sources = append(r.Sources, migrate.Source{
			Name: path, Path: path, Program: "tofu", Selected: true, NSGs: []nsg.ID{g.ID},
		})
	}
	return r
}

func TestARuleThatManyRootsShareIsSaidOnce(t *testing.T) {
	for _, command := range []string{"audit", "clean"} {
		text := render(t, inOwnRoots(untidy(t, command, 75)), Text, Style{})
		if n := strings.Count(text, "closes inbound tcp/22 "); n != 1 {
			t.Errorf("%s speaks of temp-ssh %d times:\n%.3000s", command, n, text)
		}
	}
}

func TestAClaimedRuleIsNotLikeAStray(t *testing.T) {
	r := inOwnRoots(untidy(t, "audit", 75))
	claimed := ruleOf(t, r.Groups[1], "temp-ssh")
	claimed.DeclaredBy = ruleOf(t, sample(t).Groups[1], "https").DeclaredBy
	wantAll(t, render(t, r, Text, Style{}), "web001: temp-ssh (", "74 in all")
}

func TestOnlyTheShortTextLeavesOutSourcesThatWereRead(t *testing.T) {
	r := inOwnRoots(untidy(t, "audit", 75))
	wantAll(t, render(t, r, Text, Style{}), "envs/004 and 70 more")
	r.Full = true
	for _, format := range []Format{Text, Markdown, HTML} {
		wantAll(t, render(t, r, format, Style{}), "envs/073, envs/074")
	}
}

func TestTheCommandOfAHintIsNeverWrapped(t *testing.T) {
	for _, width := range []int{0, 40, 80, 120} {
		wantAll(t, render(t, sample(t), Text, Style{Width: width}),
			" nsgtidy migrate --terraform infra --adopt NSG/NAME --from nsgs.json\n", " nsgtidy migrate --terraform infra --adopt shop-web/temp-ssh --from nsgs.json\n")
	}
}

func TestWithoutASourceTheNextStepIsToGiveOne(t *testing.T) {
	text := render(t, untidy(t, "audit", 1), Text, Style{})
	if !strings.Contains(text, "unmanaged: Pass --terraform") {
		t.Errorf("got:\n%s", text)
	}
}

func TestTheClosingNamesTheGuards(t *testing.T) {
	live := []nsg.Group{{Rules: []nsg.Rule{rule("a", 100, "80"), rule("b", 110, "81")}}}
	plan, err := migrate.NewPlan(live, &migrate.Declared{}, migrate.Policy{Legacy: []migrate.Glob{{Pattern: "*"}}})
	if err != nil {
		t.Fatal(err)
	}
	for _, command := range []string{"audit", "clean"} {
		wantAll(t, render(t, newReport(command, plan), Text, Style{}), ` 1 NSG (closes-traffic), because of "a", "b".`)
	}
}

func TestTheClosingCountsTheNews(t *testing.T) {
	wantAll(t, render(t, nightly(t), Text, Style{}), `found new problems in 1 of 2 NSGs: 1 unmanaged. A sensitive port is open to the internet: "temp-ssh" (exposed).`)
	r := sample(t)
	r.Baseline = "old.json"
	wantAll(t, render(t, r, Text, Style{}), "passed. It has problems, but none is new since the baseline.")
	r.Errors = []Failure{{Message: "subscription b was not read"}}
	wantAll(t, render(t, r, Text, Style{}), "nothing in what could be read", "The audit is incomplete")
}

func TestExplainNamesAResourceGroupOnce(t *testing.T) {
	in := func(resourceGroup, name string) migrate.Explanation {
		return migrate.Explanation{ID: nsg.ID{ResourceGroup: resourceGroup, Name: name}}
	}
	if got := listExplained([]migrate.Explanation{in("x", "a"), in("x", "b"), in("y", "a")}); got != "a, b in x; a in y" {
		t.Errorf("got %q", got)
	}
}

func TestManyChangesOfOneKindHideNoOther(t *testing.T) {
	r := untidy(t, "audit", 75)
	r.Baseline = "old.json"
	for _, g := range r.Groups {
		ruleOf(t, g, "temp-ssh").Since = migrate.SinceNew
	}
	ruleOf(t, r.Groups[70], "old-070").Since = migrate.SinceNew
	wantAll(t, render(t, r, Text, Style{}), "temp-ssh in web007 and 67 more (unmanaged: ", "old-070 in web070 (orphan: ")
}
