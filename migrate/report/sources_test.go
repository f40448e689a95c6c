package report

import (
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

func TestEverySourceIsAccountedFor(t *testing.T) {
	r := sample(t)
	r.Sources = append(r.Sources,
		migrate.Source{Name: "storage", State: migrate.SourceSkipped, Reason: "no groups"},
		migrate.Source{Name: "edge", State: migrate.SourceUnreadable, Reason: "cut short", Hint: "run init"},
		migrate.Source{Name: "staging", State: migrate.SourceUnreadable, Reason: "locked out", OnlyProtects: true},
	)
	for _, format := range []Format{Text, Markdown, HTML} {
		wantAll(t, render(t, r, format, Style{}), "1 source could not be read.",
			"Skipped", "storage (no groups)", "Unreadable", "edge (so its rules", "staging (not audited")
	}
	wantAll(t, render(t, r, CSV, Style{}), "edge could not be read: cut short")
}

func TestTheRefreshHintNamesOnlyTheStatesOfChangedGroups(t *testing.T) {
	r := stopped(t)
	db, web := []nsg.ID{r.Groups[0].ID}, []nsg.ID{r.Groups[1].ID}
	r.Sources = []migrate.Source{
		{Path: "db", Program: "tofu", Selected: true, NSGs: db},
		{Path: "other", Program: "tofu", Selected: true, NSGs: web, OnlyProtects: true},
		{Path: "web tier", Program: "tofu", Selected: true, NSGs: web},
		{Path: ".", Program: "terraform", Workspace: "prod", NSGs: web},
		{Path: "live/web", Program: "terragrunt", Selected: true, NSGs: web},
	}
	const want = `again:
  tofu '-chdir=web tier' apply -refresh-only
  env TF_WORKSPACE=prod terraform apply -refresh-only
  terragrunt --working-dir live/web apply -refresh-only
To undo:`
	if text := render(t, r, Text, Style{}); !strings.Contains(text, want) {
		t.Errorf("got:\n%s", text)
	}
}

func TestTheRefreshHintLeavesOutNoChangedNSG(t *testing.T) {
	r := stopped(t)
	db, web := r.Groups[0], r.Groups[1]
	db.Deleted = []string{"old"}
	db.DeclaredBy = []nsg.Origin{{Source: "db.tfstate"}}
	db.Rules = nil
	r.Sources = []migrate.Source{
		{Path: "db.tfstate", NSGs: []nsg.ID{db.ID}},
		{Path: "web", Program: "tofu", Selected: true, NSGs: []nsg.ID{web.ID}},
	}
	wantAll(t, render(t, r, Text, Style{}),
		"again:\n  tofu -chdir=web apply -refresh-only\nAlso, in Terraform's folder for db.tfstate, run:\n")
}
