package tfrun

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// memoryStore holds blobs by name. With nil, it refuses every request.
type memoryStore map[string]string

func (m memoryStore) StateBlobs(_ context.Context, _ nsg.StateContainer, prefix string) (blobs []nsg.StateBlob, _ error) {
	if m == nil {
		return nil, &nsg.Error{Message: "refused", Hint: "grant the role"}
	}
	for name, content := range m {
		if strings.HasPrefix(name, prefix) {
			blobs = append(blobs, nsg.StateBlob{Name: name, Size: int64(len(content))})
		}
	}
	return blobs, nil
}

func (m memoryStore) OpenStateBlob(_ context.Context, _ nsg.StateContainer, blob nsg.StateBlob) (io.Reader, error) {
	return strings.NewReader(m[blob.Name]), nil
}

func TestWhichStateIsRead(t *testing.T) {
	// Like the real ones, these programs need init. They give the state of the group "pulled".
	const pull = `test -e .terraform/terraform.tfstate && cat pulled`
	fakeTools(t, pull, pull)
	azurerm := func(key string) string {
		return backendBlock("backend \"azurerm\" {\nstorage_account_name = \"acme\"\ncontainer_name = \"tfstate\"\n" + key + "\n}")
	}
	initialised := func(key string) string {
		return `{"backend":{"type":"azurerm","config":{"storage_account_name":"acme","container_name":"tfstate",` +
			`"key":"` + key + `","sas_token":null,"use_azuread_auth":true}}}`
	}
	const record = ".terraform/terraform.tfstate"
	store := memoryStore{
		"dev": stateOf("dev"), "prod": stateOf("prod"), "devenv:blue": stateOf("blue"), "empty": "",
		"sealed": `{"serial":1,"lineage":"l","encrypted_data":"x"}`,
	}
	for name, c := range map[string]struct {
		files       files
		environment Environment
		isRefused   bool
		want        string
	}{
		"a whole block":     {files: files{"b.tf": azurerm(`key = "dev"`)}, want: "dev: "},
		"init's record":     {files: files{"b.tf": azurerm(`key = "dev"`), record: initialised("prod")}, want: "prod: "},
		"its workspace":     {files: files{record: initialised("dev"), ".terraform/environment": "blue"}, want: "blue: "},
		"a variable":        {files: files{"b.tf": azurerm(`key = var.k`) + `variable "k" {}`, "terraform.tfvars": `k = "prod"`}, want: "prod: "},
		"no key":            {files: files{}, want: "`init` gives it: key"},
		"a wrong key":       {files: files{record: initialised("pro")}, want: `no blob with the key "pro"`},
		"an empty blob":     {files: files{record: initialised("empty")}, want: "no blob with the key"},
		"refused":           {files: files{"b.tf": azurerm(`key = "dev"`)}, isRefused: true, want: "refused; grant the role"},
		"refused, but init": {files: files{record: initialised("dev")}, isRefused: true, want: "pulled: "},
		"encrypted":         {files: files{record: initialised("sealed")}, want: "pulled: "},
		"the last setting": {
			files:       files{record: initialised("dev"), "dev.hcl": "\ufeffkey = \"dev\"\r\n"},
			environment: Environment{BackendConfig: []string{"dev.hcl", "key=prod"}},
			want:        "prod: ",
		},
		"no pull of another environment's state": {
			files:       files{record: initialised("dev")},
			environment: Environment{BackendConfig: []string{"key=prod"}},
			isRefused:   true,
			want:        "refused; grant the role",
		},
		"an empty file does not stand for init's record": {
			files:       files{record: initialised("dev"), "prod.hcl": ""},
			environment: Environment{BackendConfig: []string{"prod.hcl"}},
			want:        "`init` gives it: key",
		},
		"a pull of the same state": {
			files:       files{record: initialised("dev")},
			environment: Environment{BackendConfig: []string{"key=dev"}},
			isRefused:   true,
			want:        "pulled: ",
		},
		"an environment does not inherit the last init": {
			files:       files{record: initialised("dev")},
			environment: Environment{Name: "prod"},
			want:        "environment's backend-config",
		},
		"an environment's workspace": {
			files:       files{record: initialised("dev")},
			environment: Environment{Name: "b", Workspace: "blue"},
			want:        "blue: ",
		},
		"an environment's file": {files: files{}, environment: Environment{Name: "e", State: "pulled"}, want: "pulled: "},
		"an environment's blob": {files: files{}, environment: Environment{Name: "e", State: "azurerm://a/c/prod"}, want: "prod: "},
		"a mistyped setting":    {files: files{}, environment: Environment{BackendConfig: []string{"keys=prod"}}, want: "write key"},
		"a setting for Terraform alone": {
			files:       files{},
			environment: Environment{BackendConfig: []string{"use_oidc=true", "key=prod"}},
			want:        "prod: ",
		},
		"an empty file beside a whole block": {
			files:       files{"b.tf": azurerm(`key = "dev"`), "prod.hcl": ""},
			environment: Environment{BackendConfig: []string{"prod.hcl"}},
			want:        "dev: ",
		},
		"a missing file": {files: files{}, environment: Environment{BackendConfig: []string{"absent"}}, want: "cannot read absent"},
	} {
		t.Run(name, func(t *testing.T) {
			c.files["pulled"] = stateOf("pulled")
			if c.files["b.tf"] == "" {
				c.files["b.tf"] = azurerm("")
			}
			t.Chdir(folder(t, c.files))
			opts := Options{Environment: c.environment, States: func() (StateStore, error) {
				if c.isRefused {
					return memoryStore(nil), nil
				}
				return store, nil
			}}
			if got := summary(Read(t.Context(), ".", opts)); !strings.Contains(got, c.want) {
				t.Errorf("got %s, want %q", got, c.want)
			}
		})
	}
}

func TestVarFilesReachOnlyAPullThatTakesThem(t *testing.T) {
	fakeTools(t, `test "$*" = "state pull" && cat pulled`, `test "$*" = "state pull -var-file=$VALUES" && cat pulled`)
	values := filepath.Join(files{"prod.tfvars": `passphrase = "p"`}.write(t), "prod.tfvars")
	t.Setenv("VALUES", values)
	opts := Options{Environment: Environment{VarFiles: []string{values}}}
	expect(t, folder(t, files{stateName: `{"encrypted_data":"x"}`, "pulled": stateOf("a")}), opts, "a: none hcl")
	expect(t, folder(t, files{"b.tf": backendBlock(`backend "s3" {}`), "pulled": stateOf("a")}), opts, "a: none hcl")
}

func TestWhatTerragruntRenders(t *testing.T) {
	tools := fakeTools(t, "exit 1", "exit 1")
	const script = `#!/bin/sh
		case "$*" in
		"info print") echo "{\"working_dir\": \"$PWD\"}";;
		"render --json") echo "{\"generate\": {}, $SETTINGS}";;
		"state pull") cat pulled;;
		esac`
	if err := os.WriteFile(filepath.Join(tools, terragrunt), []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	const inputs = `"inputs": {"names": ["input"], "password": "` + secret + `"}`
	arguments := func(more string) string {
		return inputs + `, "terraform": {"extra_arguments": {"x": {"commands": ["apply"], ` + more + `}}}`
	}
	hcl := `variable "names" { type = set(string) }` + "\n" + block(ruleType, "r", "for_each = var.names", "name = each.key")
	for _, c := range []struct{ settings, pulled, want string }{
		{settings: inputs, pulled: state(), want: "unapplied(input)"},
		{settings: arguments(`"optional_var_files": ["absent", "x.tfvars"]`), pulled: state(), want: "unapplied(file)"},
		{settings: arguments(`"arguments": ["-var", "names=[]"]`), pulled: state(), want: "unapplied(? "},
		{settings: `"exclude": {"if": true, "no_run": true, "actions": ["all"]}`, want: "does not run"},
		{settings: `"skip": true`, want: "does not run"},
		{settings: `"exclude": {"if": true, "no_run": true, "actions": ["apply"]}`, want: "has no state"},
		{settings: `"exclude": {"if": false, "no_run": true, "actions": ["all"]}`, want: "has no state"},
	} {
		t.Setenv("SETTINGS", c.settings)
		dir := files{"terragrunt.hcl": "", "main.tf": hcl, "pulled": c.pulled, "x.tfvars": `names = ["file"]`}.write(t)
		if got := summary(Read(t.Context(), dir, Options{})); !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %q", c.settings, got, c.want)
		}
	}
}

func TestGuessEnvironments(t *testing.T) {
	t.Chdir(files{
		"main.tf":                   backendBlock(`backend "azurerm" { container_name = "tfstate" }`),
		"terraform.tfvars":          "",
		"common.tfvars":             "",
		"environments/dev.tfvars":   "",
		"env/prod/terraform.tfvars": "",
		"env/prod/backend.tfvars":   "storage_account_name = \"acme\"\nkey = \"prod\"",
		"backend-dev.hcl":           `key = "dev"`,
		"module/main.tf":            "",
		"module/example.tfvars":     "",
	}.write(t))
	f, err := OpenFolder(t.Context(), ".", Options{})
	if err != nil {
		t.Fatal(err)
	}
	want := []Environment{{
		Name:          "dev",
		VarFiles:      []string{"common.tfvars", filepath.FromSlash("environments/dev.tfvars")},
		BackendConfig: []string{"backend-dev.hcl", "storage_account_name=ACCOUNT"},
	}, {
		Name:          "prod",
		VarFiles:      []string{"common.tfvars", filepath.FromSlash("env/prod/terraform.tfvars")},
		BackendConfig: []string{filepath.FromSlash("env/prod/backend.tfvars")},
	}}
	if diff := cmp.Diff(want, f.GuessEnvironments(t.Context())); diff != "" {
		t.Error(diff)
	}
}
