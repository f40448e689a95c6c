package migrate_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/migrate"
)

func ExampleRewrite() {
	edits, err := migrate.Rewrite("testdata/workspaces/inline", migrate.RewriteOptions{})
	if err != nil {
		log.Fatal(err)
	}
	for _, g := range edits.Groups {
		fmt.Println(g.Address, "gains", g.Resources)
	}
	for _, path := range edits.Files() { // edits.Write would change them
		fmt.Println(filepath.Base(path))
	}
	// Output:
	// azurerm_network_security_group.main gains [azurerm_network_security_rule.main]
	// main.tf
	// nsgtidy_imports.tf
}

func TestRewriteWritesNothingBesideARefusal(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/workspaces/styles")); err != nil {
		t.Fatal(err)
	}
	edits, err := migrate.Rewrite(dir, migrate.RewriteOptions{})
	if err != nil {
		t.Fatal(err)
	}
	if !edits.Refused() || len(edits.Groups) != 5 {
		t.Errorf("want the group under ignore_changes refused and 5 rewritten, got %+v and %+v", edits.Findings, edits.Groups)
	}
	if err := edits.Write(); err == nil {
		t.Error("Write did not fail")
	}
	if _, err := os.Stat(filepath.Join(dir, migrate.ImportFile)); err == nil {
		t.Error("the import file was written")
	}
}

func TestRewriteAdoptsNothingWithoutAWayToAzure(t *testing.T) {
	_, err := migrate.Rewrite("testdata/workspaces/upgraded", migrate.RewriteOptions{Adopt: []string{"*"}})
	if err == nil || !strings.Contains(err.Error(), "Environment.Connect") {
		t.Errorf("got %v", err)
	}
}
