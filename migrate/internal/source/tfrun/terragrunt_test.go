package tfrun

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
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
