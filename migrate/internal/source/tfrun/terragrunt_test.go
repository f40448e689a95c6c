package tfrun

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

func TestAStateAmongAHooksOutput(t *testing.T) {
	const state = `{"version": 4, "lineage": "l", "resources": [{"type": "t"}]}`
	for output, want := range map[string]string{
		state:                                state,
		"signed in {as} ci" + state + "done": state,
		`{"version": 1}` + "\n" + state:      state,
		state + state:                        state,
		"":                                   "",
		`{"user": "ci"}`:                     "",
		"hook\n" + state[:len(state)-2]:      "error",
		state + strings.Replace(state, `"l"`, `"m"`, 1): "error",
	} {
		got, err := stateIn([]byte(output), "it")
		if err != nil {
			got = []byte("error")
		}
		if string(got) != want {
			t.Errorf("%q: got %q, want %q", output, got, want)
		}
	}
}

// The script has the commands of Terragrunt 0.67. Package e2e runs a real, later one.
func TestAnOldTerragrunt(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs a shell")
	}
	tools := files{"terragrunt": `#!/bin/sh
		echo a hook
		case "$*" in
		terragrunt-info) echo "{\"WorkingDir\": \"$PWD/cache\"}";;
		"workspace list -no-color") printf '* default\n  blue\n';;
		"state pull") cat "state$TF_WORKSPACE";;
		*) exit 1;;
		esac`}.write(t)
	dir := files{
		"terragrunt.hcl": "", "cache/main.tf": block(groupType, "g"), "state": stateOf("a"), "stateblue": stateOf("b"),
	}.write(t)
	t.Setenv("PATH", tools+string(os.PathListSeparator)+os.Getenv("PATH"))
	f, err := OpenFolder(t.Context(), dir, Options{})
	if err != nil {
		t.Fatal(err)
	}
	workspaces, err := f.Workspaces()
	var got []string
	for _, workspace := range workspaces {
		got = append(got, summary(f.Read(t.Context(), workspace)))
	}
	if want := []string{"a: none hcl", "b: none hcl"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}

	t.Setenv("PATH", filepath.Join(tools, "absent"))
	expectRefusal(t, dir, Options{}, "terragrunt is not on the PATH")
}

func TestAUnitsAzurermStateIsPulledOnlyIfTerragruntHasMoreToDo(t *testing.T) {
	tools := fakeTools(t, "exit 1", "exit 1")
	const script = `#!/bin/sh
		case "$*" in
		"info print") echo "{\"working_dir\": \"$PWD\"}";;
		"render --json") cat rendered;;
		"state pull") cat pulled;;
		esac`
	if err := os.WriteFile(filepath.Join(tools, terragrunt), []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	const hook = `"before_hook": {"h": {}}`
	store := memoryStore{"web": stateOf("blob")}
	for name, c := range map[string]struct {
		key, terraform, generate, hcl string
		isRefused                     bool
		want                          string
	}{
		"plain":                     {key: "web", want: "blob: "},
		"a generated provider":      {key: "web", generate: `"p": {"path": "p.tf", "contents": "provider \"azurerm\" {}"}`, want: "blob: "},
		"a generated override":      {key: "we", generate: `"o": {"path": "a_override.tf", "contents": "resource \"a\" \"b\" {}"}`, want: `no blob with the key "we"`},
		"generated locals":          {key: "web", generate: `"l": {"path": "l.tf", "contents": "locals {}"}`, want: "pulled: "},
		"a generated var-file":      {key: "web", generate: `"v": {"path": "a.auto.tfvars"}`, want: "pulled: "},
		"a module to download":      {key: "web", hcl: `module "m" { source = "a/b/c" }`, want: "pulled: "},
		"a hook":                    {key: "web", terraform: hook, want: "pulled: "},
		"no right to the container": {key: "web", isRefused: true, want: "pulled: "},
		"a wrong key":               {key: "we", want: `no blob with the key "we"`},
		"a wrong key and a hook":    {key: "we", terraform: hook, want: `no blob with the key "we"`},
		"init gets another key": {
			key: "we", terraform: `"extra_arguments": {"x": {"arguments": ["-backend-config=key=web"]}}`, want: "pulled: ",
		},
	} {
		t.Run(name, func(t *testing.T) {
			rendered := fmt.Sprintf(`{"terraform": {%s}, "generate": {%s}, "remote_state": {"backend": "azurerm", "config":
				{"storage_account_name": "acme", "container_name": "tfstate", "key": %q}}}`, c.terraform, c.generate, c.key)
			dir := files{"terragrunt.hcl": "", "main.tf": c.hcl, "rendered": rendered, "pulled": stateOf("pulled")}.write(t)
			opts := storedIn(store)
			if c.isRefused {
				opts = storedIn(memoryStore(nil))
			}
			if got := summary(Read(t.Context(), dir, opts)); !strings.Contains(got, c.want) {
				t.Errorf("got %s, want %q", got, c.want)
			}
		})
	}
}

func TestWhichGeneratedBackendNamesTheBlob(t *testing.T) {
	const contents = `terraform {
		backend "azurerm" {
			storage_account_name = "acme"
			container_name       = "tfstate"
			key                  = %s
		}
	}`
	for name, c := range map[string]struct{ key, options, initArguments, override, want string }{
		"a constant key":       {key: `"web"`, want: "azurerm://acme/tfstate/web"},
		"a key in a variable":  {key: "var.key"},
		"a disabled block":     {key: `"web"`, options: `"disable": true,`},
		"a file that may stay": {key: `"web"`, options: `"if_exists": "skip",`},
		"an override file":     {key: `"web"`, override: fmt.Sprintf(contents, `"real"`)},
		"init gets another":    {key: `"web"`, initArguments: "-backend-config=key=other"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("TF_CLI_ARGS_init", c.initArguments)
			rendered := fmt.Sprintf(`{"generate": {"b": {%s "path": "./b.tf", "contents": %q}}}`,
				c.options, fmt.Sprintf(contents, c.key))
			config, err := tfconfig.Read(t.Context(), files{"a_override.tf": c.override}.write(t), tfconfig.OpenTofu)
			if err != nil {
				t.Fatal(err)
			}
			f := &Folder{
				config:    config,
				unit:      &unit{settings: firstObject([]byte(rendered), func(unitSettings) bool { return true })},
				variables: func() (tfconfig.Variables, error) { return tfconfig.Variables{}, nil },
			}
			var got string
			if f.backend = f.unitBackend(t.Context()); f.backend.hasBlobs() {
				got = f.StateID(DefaultWorkspace)
			}
			if got != c.want {
				t.Errorf("got the blob %q, want %q", got, c.want)
			}
		})
	}
}

// A skipped unit that is not noticed passes for a unit without a state, which refuses no deletion.
func TestASkipIsNoticedInALargeUnit(t *testing.T) {
	dir := t.TempDir()
	text := "skip = true\n# " + strings.Repeat("x", 5<<20) + "\n"
	if err := os.WriteFile(filepath.Join(dir, "terragrunt.hcl"), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	if !(&unit{tool: tool{dir: dir}}).mayBeSkipped() {
		t.Error("the skip was not noticed")
	}
}
