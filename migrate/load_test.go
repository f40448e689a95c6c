package migrate_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

func TestPlainLoadProtectsOtherWorkspaces(t *testing.T) {
	data := paths.Absolute("testdata/repository") + "/"
	dir := t.TempDir()
	t.Chdir(dir) // this repository's example keeps office-*
	raw, err := os.ReadFile(data + "live.json")
	live, parseErr := nsg.ParseGroup(raw)
	if err := errors.Join(err, parseErr, os.CopyFS(dir, os.DirFS(data+"web"))); err != nil {
		t.Fatal(err)
	}
	wantOutcome := func(want migrate.Outcome) {
		t.Helper()
		declared, err := migrate.Load(t.Context(), []string{dir}, migrate.LoadOptions{})
		if err != nil {
			t.Fatal(err)
		}
		plan, err := migrate.NewPlan([]nsg.Group{live}, declared, migrate.Policy{Prune: true, AllowClose: []string{"*"}})
		if err != nil || plan.Groups[0].Outcome != want {
			t.Fatalf("got %+v, %v; want %s", plan.Groups[0], err, want)
		}
	}
	wantOutcome(migrate.Planned)

	blue := filepath.Join(dir, "terraform.tfstate.d", "blue")
	if err := os.CopyFS(blue, os.DirFS(data+"vpn")); err != nil {
		t.Fatal(err)
	}
	wantOutcome(migrate.Unchanged)

	if err := os.Truncate(filepath.Join(blue, "terraform.tfstate"), 100); err != nil {
		t.Fatal(err)
	}
	wantOutcome(migrate.Refused)
}
