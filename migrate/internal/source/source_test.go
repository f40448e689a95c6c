//go:build unix

package source_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source"
)

// Like a real one, this Terragrunt rewrites the lock files of a unit and its
// dependency. A pull fails while its unit has a file "busy", which it uses up, or "broken".
const terragrunt = `#!/bin/sh
case "$*" in
terragrunt-info) echo "{\"WorkingDir\": \"$PWD\"}";;
"state pull")
	echo new | tee .terraform.lock.hcl > ../network/.terraform.lock.hcl
	if rm busy || test -e broken; then exit 1; fi
	echo '{"version": 4, "lineage": "l", "resources": []}';;
*) exit 1;;
esac`

func TestUnitsAreRetriedAndKeepTheirLockFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	const unit = "dependency \"network\" {\n  config_path = \"../network\"\n}\n"
	for path, text := range map[string]string{
		"bin/terragrunt":   terragrunt,
		"a/terragrunt.hcl": unit, "a/busy": "",
		"b/terragrunt.hcl": unit, "b/broken": "",
		"network/terragrunt.hcl": "", "network/.terraform.lock.hcl": "old",
	} {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	bin, _ := filepath.Abs("bin")
	t.Setenv("PATH", bin+string(os.PathListSeparator)+os.Getenv("PATH"))

	inventory, err := source.Read(t.Context(), []source.Ref{{Path: "a", Found: true}, {Path: "b", Found: true}}, source.Options{})
	if err != nil {
		t.Fatal(err)
	}
	if busy, broken := inventory.Results[0].Unread, inventory.Results[1].Unread; busy != nil || broken == nil {
		t.Errorf("the busy unit gave %v, and the broken one %v", busy, broken)
	}
	if lock, _ := os.ReadFile("network/.terraform.lock.hcl"); string(lock) != "old" {
		t.Errorf("the dependency's lock file holds %q", lock)
	}
	if _, err := os.Stat("a/.terraform.lock.hcl"); err == nil {
		t.Error("a lock file was left in a unit that had none")
	}
}
