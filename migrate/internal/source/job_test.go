//go:build unix

package source

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfrun"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

func TestAPipeWithoutAWriterDoesNotOutlastTheRun(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	options := Options{Progress: func(int, int) { cancel() }}
	if _, err := Read(ctx, []Ref{{Path: pipe}}, options); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestTheHintForABackendFileThatGivesNoSetting(t *testing.T) {
	const (
		partial  = `backend "azurerm" {}`
		fileHint = "write the settings in prod.hcl; a file has one setting on each line"
	)
	for name, c := range map[string]struct{ backend, file, environment, wantHint string }{
		"empty":                    {backend: partial, wantHint: fileHint},
		"empty, in an environment": {backend: partial, environment: "prod", wantHint: fileHint},
		"only a comment":           {backend: partial, file: "# to do\n", wantHint: fileHint},
		"lone CRs":                 {backend: partial, file: "container_name = \"c\"\rkey = \"k\"\r", wantHint: "LF or CRLF"},
		"lone CRs after a comment": {backend: partial, file: "# prod\rkey = \"k\"\r", wantHint: fileHint},
		"some of the settings":     {backend: partial, file: `container_name = "c"`, wantHint: "Check this draft"},
		"empty, and not needed":    {backend: `backend "local" {}`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			for path, text := range map[string]string{
				"main.tf":           "terraform {\n" + c.backend + "\n}\n",
				"prod.hcl":          c.file,
				"terraform.tfstate": `{"version": 4, "resources": []}`,
			} {
				if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			ref := Ref{Path: ".", Environment: tfrun.Environment{Name: c.environment, BackendConfig: []string{"prod.hcl"}}}
			inventory, err := Read(t.Context(), []Ref{ref}, Options{})
			if err == nil {
				err = inventory.Results[0].Unread
			}
			if (err == nil) != (c.wantHint == "") || !strings.Contains(nsg.Hint(err), c.wantHint) {
				t.Errorf("got %v, with the hint %q", err, nsg.Hint(err))
			}
		})
	}
}

func TestEachStateIsReadOnce(t *testing.T) {
	t.Chdir(t.TempDir())
	const empty = `{"version": 4, "resources": []}`
	for path, text := range map[string]string{
		"root/main.tf":           `resource "azurerm_network_security_group" "g" {}`,
		"root/terraform.tfstate": empty,
		"root/terraform.tfstate.d/dev/terraform.tfstate":  empty,
		"root/terraform.tfstate.d/prod/terraform.tfstate": empty,
	} {
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	in := func(name, workspace string) Ref {
		return Ref{Path: "root", Environment: tfrun.Environment{Name: name, Workspace: workspace}}
	}
	inventory, err := Read(t.Context(), []Ref{in("dev", "dev"), in("prod", "prod"), in("copy", "prod")}, Options{})
	if err != nil {
		t.Fatal(err)
	}
	asked := inventory.Results
	err = inventory.ReadProtecting(t.Context(), nil)
	protecting := inventory.Results[len(asked):]
	if err != nil || len(protecting) != 1 || protecting[0].Workspace != "default" {
		t.Errorf("the other workspaces gave %d results and %v", len(protecting), err)
	}
	if got := asked[0].UnaskedWorkspaces; !slices.Equal(got, []string{"default"}) {
		t.Errorf("not audited: %q", got)
	}
	if err := asked[2].Unread; asked[1].Unread != nil || err == nil || !strings.Contains(err.Error(), "the same state") {
		t.Errorf("two environments with one state gave %v", err)
	}

	// With --environment dev --all-workspaces, prod's workspace is still read as prod.
	prod := in("prod", "prod")
	prod.OnlyProtects = true
	inventory, err = Read(t.Context(), []Ref{in("dev", "dev"), prod}, Options{AllWorkspaces: true})
	if err := errors.Join(err, inventory.ReadProtecting(t.Context(), nil)); err != nil {
		t.Fatal(err)
	}
	got := lists.Map(inventory.Results, func(r Result) string { return fmt.Sprint(r.Name, " ", r.Unread) })
	want := []string{
		"root (environment dev) <nil>",
		"root (environment dev, workspace default) <nil>",
		"root (environment prod) <nil>",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestAWorkspaceIsReadIfTheEnvironmentThatNamesItHasAnotherState(t *testing.T) {
	t.Chdir(t.TempDir())
	empty := &fstest.MapFile{Data: []byte(`{"version": 4, "resources": []}`)}
	const code = `
		terraform {
		  backend "local" { path = "${var.env}.tfstate" }
		}
		variable "env" {}
		resource "azurerm_network_security_group" "g" {}`
	err := os.CopyFS(".", fstest.MapFS{
		"main.tf":      {Data: []byte(code)},
		"dev.tfvars":   {Data: []byte(`env = "dev"`)},
		"prod.tfvars":  {Data: []byte(`env = "prod"`)},
		"dev.tfstate":  empty,
		"prod.tfstate": empty,
		"terraform.tfstate.d/blue/terraform.tfstate": empty,
	})
	if err != nil {
		t.Fatal(err)
	}
	// Both have a default workspace: dev's is dev.tfstate, and prod's is prod.tfstate.
	refs := []Ref{
		{Path: ".", Environment: tfrun.Environment{Name: "dev", Workspace: "blue", VarFiles: []string{"dev.tfvars"}}},
		{Path: ".", Environment: tfrun.Environment{Name: "prod", VarFiles: []string{"prod.tfvars"}}, OnlyProtects: true},
	}
	for _, allWorkspaces := range []bool{false, true} {
		inventory, err := Read(t.Context(), refs, Options{AllWorkspaces: allWorkspaces})
		if err := errors.Join(err, inventory.ReadProtecting(t.Context(), nil)); err != nil {
			t.Fatal(err)
		}
		i := slices.IndexFunc(inventory.Results, func(r Result) bool { return slices.Contains(r.Files, "dev.tfstate") })
		if i < 0 || inventory.Results[i].Ref().OnlyProtects == allWorkspaces {
			names := lists.Map(inventory.Results, func(r Result) string { return fmt.Sprint(r.Name, " ", r.Ref().OnlyProtects) })
			t.Errorf("with AllWorkspaces %t, got %q", allWorkspaces, names)
		}
	}
}

func TestEnvironmentsOfDifferentRootsThatFailAlikeHaveOneCause(t *testing.T) {
	t.Chdir(t.TempDir())
	const partial = "terraform {\nbackend \"azurerm\" {}\n}\n"
	roots := fstest.MapFS{
		"stacks/a/main.tf": {Data: []byte(partial)},
		"stacks/b/main.tf": {Data: []byte(partial)},
		"stacks/c/main.tf": {Data: []byte("{")},
	}
	if err := os.CopyFS(".", roots); err != nil {
		t.Fatal(err)
	}
	prod := tfrun.Environment{Name: "prod"}
	refs := []Ref{{Path: "stacks/a", Environment: prod}, {Path: "stacks/b", Environment: prod}, {Path: "stacks/c", Environment: prod}}
	inventory, err := Read(t.Context(), refs, Options{})
	if err != nil {
		t.Fatal(err)
	}
	causes := lists.Map(inventory.Results, Result.Cause)
	if causes[0] != causes[1] || causes[0] == causes[2] {
		t.Errorf("got the causes %q", causes)
	}
}
