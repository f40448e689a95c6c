package migrate_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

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

func TestMigrateReadsEachWorkspaceOnceWhicheverEnvironmentIsChosen(t *testing.T) {
	const state = `{"version": 4, "resources": []}`
	dir := t.TempDir()
	noError(t, os.CopyFS(filepath.Join(dir, "nsg"), os.DirFS(recorded("inline"))))
	noError(t, os.Remove(stateOf(filepath.Join(dir, "nsg"))))
	noError(t, os.CopyFS(dir, fstest.MapFS{
		"main.tf": {Data: []byte("variable \"sites\" {}\nmodule \"nsg\" {\nsource = \"./nsg\"\nfor_each = var.sites\n}\n")},
		".nsgtidy.yaml": {
			Data: []byte("terraform: {path: ., environments: {dev: {workspace: dev}, prod: {workspace: prod}}}"),
		},
		"terraform.tfstate.d/dev/terraform.tfstate":  {Data: []byte(state)},
		"terraform.tfstate.d/prod/terraform.tfstate": {Data: []byte(state)},
	}))
	var options migrate.RewriteOptions
	options.Sources.Environments = []string{"dev"}
	edits, err := migrate.Rewrite(dir, options)
	noError(t, err)
	same(t, "findings", len(edits.Findings), 1)
	same(t, edits.Findings[0].Hint, edits.Findings[0].Code, "instances-assumed")
}
