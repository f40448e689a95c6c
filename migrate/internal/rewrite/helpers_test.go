package rewrite

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
)

// write puts main.tf, and any further files in the txtar format, in a new folder.
func write(t *testing.T, files string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	archive := txtar.Parse([]byte(files))
	for _, f := range append(archive.Files, txtar.File{Name: "main.tf", Data: archive.Comment}) {
		put(t, filepath.Join(dir, f.Name), string(f.Data))
	}
	return dir
}

func put(t *testing.T, path, content string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(content), 0o644))
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	must(t, err)
	return string(content)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func noState() ([]string, error) { return nil, errors.New("it was not given") }

func run(t *testing.T, dir string, opts Options) *Result {
	t.Helper()
	opts.Run.Workspace = cmp.Or(opts.Run.Workspace, "default")
	if opts.State == nil {
		opts.State = noState
	}
	r, err := Run(t.Context(), dir, opts)
	must(t, err)
	return r
}

// migrate writes a rewrite that must refuse nothing, and checks that a second run has nothing to do.
func migrate(t *testing.T, dir string, opts Options) *Result {
	t.Helper()
	r := run(t, dir, opts)
	for _, f := range r.Findings {
		if f.Refuses {
			t.Fatal(f.Message)
		}
	}
	must(t, r.Files.Write())
	if again := run(t, dir, opts); len(again.Files) > 0 {
		diff, _ := again.Files.Diff()
		t.Errorf("a second run changes:\n%s", diff)
	}
	return r
}

// nsgBlock returns the group "g" with more in its body.
func nsgBlock(body string) string {
	return "resource \"azurerm_network_security_group\" \"g\" {\n  name                = \"g\"\n  resource_group_name = \"rg\"\n\n" + body + "\n}\n"
}

func static(fields string) string { return "  security_rule {\n    " + fields + "\n  }" }

// dynamic returns a dynamic block with the iterator r.
func dynamic(collection, fields string) string {
	return "  dynamic \"security_rule\" {\n    for_each = " + collection + "\n    iterator = r\n    content {\n      " + fields + "\n    }\n  }"
}

func squeeze(s string) string { return strings.Join(strings.Fields(s), " ") }

// wantText looks for each part, whatever the spacing. A part that starts with "!" must be absent.
func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		part, absent := strings.CutPrefix(part, "!")
		if strings.Contains(squeeze(text), squeeze(part)) == absent {
			t.Errorf("want %q (absent: %t) in:\n%s", part, absent, text)
		}
	}
}
