package rewrite

import (
	"path/filepath"
	"testing"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// Whatever loads is refused, or else becomes valid HCL with no inline rule left.
func FuzzRun(f *testing.F) {
	for _, body := range []string{
		static("name = \"a\" # b\nsource_port_range = var.a\nsource_port_ranges = var.b ? [] : [1]"),
		"count = 2\n" + dynamic("{ a = 1 }", "name = \"${r.key}${count.index}\"\ndescription = <<E\n${r.value}\nE"),
		"for_each = var.a\nsecurity_rule = [for k, v in each.value : { name = k } if v]",
		`security_rule = concat(var.a, [{ name = "a" }])`,
	} {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		dir := t.TempDir()
		put(t, filepath.Join(dir, "main.tf"), nsgBlock(body))
		if _, err := tfconfig.Read(t.Context(), dir, tfconfig.OpenTofu); err != nil {
			return
		}
		if r := run(t, dir, Options{}); len(r.Groups) > 0 {
			must(t, r.Files.Write())
			if again := run(t, dir, Options{}); len(again.Files) > 0 {
				t.Errorf("a second run changes:\n%s", read(t, dir, "main.tf"))
			}
		}
	})
}
