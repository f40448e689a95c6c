package tfrun

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

func storedIn(store StateStore) Options {
	return Options{States: func() (StateStore, error) { return store, nil }}
}

func TestWhichRootOwnsABlob(t *testing.T) {
	nsgNamed := func(name string) string { return block(groupType, "this", "name = "+name) + "variable \"x\" {}\n" }
	keyed := func(key string) string { return backendBlock(`backend "azurerm" { key = "` + key + `" }`) }
	webNSG := resource("", groupType, "this", groupValues("web-prod", "ssh"))
	webRule := resource("", ruleType, "this", ruleValues("web-prod", "ssh"))
	subnet := func(label string) string { return resource("", "azurerm_subnet", label, "{}") }
	database := resource("", "azurerm_mssql_server", "db", "{}")
	for name, c := range map[string]struct {
		hcl, tfvars string
		resources   []string
		want        bool
	}{
		"the same name":            {hcl: nsgNamed(`"WEB-prod"`), want: true},
		"another name":             {hcl: nsgNamed(`"db-prod"`)},
		"a name that may fit":      {hcl: nsgNamed(`"web-${var.x}"`), want: true},
		"a name that cannot fit":   {hcl: nsgNamed(`"db-${var.x}"`)},
		"an unknown name":          {hcl: nsgNamed(`var.x`), want: true},
		"terraform.tfvars names":   {hcl: nsgNamed(`var.x`), tfvars: `x = "db-prod"`},
		"a default may be changed": {hcl: nsgNamed(`var.y`) + `variable "y" { default = "web-dev" }`, want: true},
		"another address":          {hcl: block(groupType, "other", `name = "web-prod"`)},
		"the same key":             {hcl: nsgNamed(`var.x`) + keyed("web"), want: true},
		"another key":              {hcl: nsgNamed(`var.x`) + keyed("db")},
		"a rule of that NSG": {
			hcl: block(ruleType, "this", `network_security_group_name = "web-prod"`), resources: []string{webRule}, want: true,
		},
		"a rule of another NSG": {
			hcl: block(ruleType, "this", `network_security_group_name = "db"`), resources: []string{webRule},
		},
		"other subnets":                  {hcl: nsgNamed(`var.x`), resources: []string{webNSG, subnet("a"), subnet("b")}},
		"a database that the code lacks": {hcl: nsgNamed(`var.x`), resources: []string{webNSG, database}},
		"a database that the code has": {
			hcl: nsgNamed(`var.x`) + block("azurerm_mssql_server", "db"), resources: []string{webNSG, database}, want: true,
		},
		"a subnet was dropped": {
			hcl:       nsgNamed(`var.x`) + block("azurerm_subnet", "a"),
			resources: []string{webNSG, subnet("a"), subnet("b")},
			want:      true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			if c.resources == nil {
				c.resources = []string{webNSG}
			}
			opts := storedIn(memoryStore{"webenv:blue": state(c.resources...)})
			root, err := OpenFolder(t.Context(), files{"main.tf": c.hcl, "terraform.tfvars": c.tfvars}.write(t), opts)
			if err != nil {
				t.Fatal(err)
			}
			blobs, err := ListContainer(t.Context(), "azurerm://acme/tfstate", opts)
			if err != nil {
				t.Fatal(err)
			}
			_, owner, err := blobs[0].Read(t.Context(), []CandidateRoot{root.Candidate(t.Context())})
			if err != nil || (owner != nil) != c.want {
				t.Errorf("paired: %t, error: %v", owner != nil, err)
			}
		})
	}
}

func TestABackendConfigNeverLeadsToAnotherState(t *testing.T) {
	fakeTools(t, "cat pulled", "cat pulled")
	for _, c := range []struct{ kind, recorded, given, want string }{
		{kind: "pg", recorded: `"schema_name": "dev"`, given: "schema_name=dev", want: "pulled: "},
		{kind: "pg", recorded: `"schema_name": "dev"`, given: "schema_name=prod", want: "not initialised for it"},
		{kind: "kubernetes", recorded: `"secret_suffix": "dev"`, given: "secret_suffix=prod", want: "not initialised for it"},
		{kind: "remote", recorded: `"workspaces": {"name": "dev", "prefix": null}`, given: "dev.hcl", want: "pulled: "},
		{kind: "remote", recorded: `"workspaces": {"name": "dev"}`, given: "dev.json", want: "pulled: "},
		{kind: "remote", recorded: `"workspaces": {"name": "prod"}`, given: "dev.hcl", want: "not initialised for it"},
		{kind: "remote", recorded: `"workspaces": {"name": "prod"}`, given: "dev.json", want: "not initialised for it"},
		{kind: "remote", given: "main.tf", want: "a backend-config is a file or KEY=VALUE"},
		{kind: "local", given: "unquoted.hcl", want: "not a constant"},
		{kind: "local", given: "path=", want: "is empty"},
		{kind: "local", given: "path = pulled", want: "pulled: "},
	} {
		t.Chdir(folder(t, files{
			"b.tf":                         backendBlock(`backend "` + c.kind + `" {}`),
			".terraform/terraform.tfstate": `{"backend": {"type": "` + c.kind + `", "config": {` + c.recorded + `}}}`,
			"unquoted.hcl":                 "path = pulled",
			"dev.hcl":                      "token = \"t\"\nworkspaces { name = \"dev\" }",
			"dev.json":                     `{"workspaces": {"name": "dev"}}`,
			"pulled":                       stateOf("pulled"),
			stateName:                      stateOf("stale"),
		}))
		opts := Options{Environment: Environment{BackendConfig: []string{c.given}}}
		if got := summary(Read(t.Context(), ".", opts)); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %q", c.given, got, c.want)
		}
	}
}

// leasedStore is a store whose blobs are leased while isLeased is set.
type leasedStore struct {
	memoryStore
	isLeased bool
}

func (l *leasedStore) StateBlobs(ctx context.Context, in nsg.StateContainer, prefix string) ([]nsg.StateBlob, error) {
	blobs, err := l.memoryStore.StateBlobs(ctx, in, prefix)
	for i := range blobs {
		blobs[i].Leased = l.isLeased
	}
	return blobs, err
}

func TestAPulledStateSeesItsLease(t *testing.T) {
	tools := fakeTools(t, "cat pulled", "cat pulled")
	const script = `#!/bin/sh
		case "$*" in
		"info print") echo "{\"working_dir\": \"$PWD/cache\"}";;
		"state pull") cat pulled;;
		esac`
	if err := os.WriteFile(filepath.Join(tools, terragrunt), []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	const record = `{"backend": {"type": "azurerm",
		"config": {"storage_account_name": "acme", "container_name": "tfstate", "key": "prod"}}}`
	hcl := backendBlock(`backend "azurerm" {}`)
	for name, contents := range map[string]files{
		"encrypted":  {"b.tf": hcl, ".terraform/terraform.tfstate": record},
		"Terragrunt": {"terragrunt.hcl": "", "cache/b.tf": hcl, "cache/.terraform/terraform.tfstate": record},
	} {
		t.Run(name, func(t *testing.T) {
			contents["pulled"] = stateOf("pulled")
			dir := contents.write(t)
			store := &leasedStore{memoryStore: memoryStore{"prod": `{"serial":1,"lineage":"l","encrypted_data":"x"}`}}
			before, err := Read(t.Context(), dir, storedIn(store))
			if err != nil || before.Locked {
				t.Fatalf("without a lease: %+v, %v", before, err)
			}
			for _, store.isLeased = range []bool{false, true} {
				if started, err := before.ApplyStarted(t.Context()); err != nil || started != store.isLeased {
					t.Errorf("leased: %t, started: %t, error: %v", store.isLeased, started, err)
				}
			}
			if during, err := Read(t.Context(), dir, storedIn(store)); err != nil || !during.Locked {
				t.Errorf("with a lease: %+v, %v", during, err)
			}
			refused, err := Read(t.Context(), dir, storedIn(memoryStore(nil)))
			if err != nil || !slices.Contains(refused.Notes, leaseUnseen) {
				t.Errorf("without the role: %+v, %v", refused, err)
			}
		})
	}
}
