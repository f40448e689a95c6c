package logfile

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var testKind = Format{Name: "logs", Flag: "--logs", Markers: []string{`"records"`}}

// log starts with a record that is longer than a head, and goes on with the given ones.
func log(hour string, more ...string) string {
	first := `{"time":"` + hour + `","note":"` + strings.Repeat("x", headSize) + `"}`
	return `{"records":[` + strings.Join(append([]string{first}, more...), ",") + "]}"
}

func gzipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return b.String()
}

func inFolderWith(t *testing.T, files map[string]string) {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("TMPDIR", dir)
	for name, text := range files {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAFolderAsDownloaded(t *testing.T) {
	long := `{"a":"` + strings.Repeat("y", 100_000) + `"}`
	inFolderWith(t, map[string]string{
		"logs/0/PT1H.json":                 log("0"),
		"logs/0/PT1H.json.gz":              gzipped(log("0")),
		"logs/0/PT1H (1).json":             log("another hour"),
		"logs/0/PT1H.json.Zone.Identifier": "[ZoneTransfer]",
		"logs/1/PT1H.json":                 "",
		"logs/2/PT1H.json":                 "<Error/>",
		"logs/3/early.json":                log("3", long) + "\n",
		"logs/3/late.json":                 log("3", long, "{}"),
		"logs/4/a.json":                    log("4", long, `{"b":1}`),
		"logs/4/b.json":                    log("4", long, `{"b":2}`),
		"logs/4/cut.json":                  strings.TrimSuffix(log("4", long), "]}"),
		"logs/all.zip":                     "PK",
		"logs/azcopy.log":                  "started",
		"logs/manifest.json":               `{"files":7}`,
		"logs/.DS_Store":                   "x",
		"named.txt":                        "no log",
	})
	found, err := Find(t.Context(), testKind, []string{"logs", "named.txt"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	var read []string
	for _, f := range found.Files {
		read = append(read, f.Name)
	}
	for _, c := range []struct {
		got  []string
		want string
	}{
		{got: read, want: "0/PT1H (1).json, 0/PT1H.json, 2/PT1H.json, 3/late.json, 4/a.json, 4/b.json, 4/cut.json, all.zip, named.txt"},
		{got: found.Copies, want: "0/PT1H.json.gz, 3/early.json"},
		{got: found.Skipped, want: "0/PT1H.json.Zone.Identifier, 1/PT1H.json, azcopy.log, manifest.json"},
	} {
		got := strings.ReplaceAll(filepath.ToSlash(strings.Join(c.got, ", ")), "logs/", "")
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Error(diff)
		}
	}
}

func TestEachFileIsFoundOnce(t *testing.T) {
	inFolderWith(t, map[string]string{"logs/1/a": log("1"), "logs/2/a": log("2"), "empty/.gitkeep": "", "other/a.txt": "text"})
	if err := os.Symlink("..", "logs/1/loop"); err != nil {
		t.Log("no links here:", err)
	}
	again, _ := filepath.Abs("logs/1")
	found, err := Find(t.Context(), testKind, []string{"logs", again, "-"}, strings.NewReader(gzipped(log("3"))))
	if err != nil || len(found.Files) != 3 || len(found.Copies) > 0 {
		t.Fatalf("got %v, %v; want each file once, and stdin", found, err)
	}
	for range 2 {
		content, err := found.Files[2].OpenText(t.Context(), nil)
		if err != nil {
			t.Fatal(err)
		}
		if text, err := io.ReadAll(content); errors.Join(err, content.Close()) != nil || string(text) != log("3") {
			t.Errorf("stdin gave %.20q, %v", text, err)
		}
	}
	found.Close()
	if left, _ := filepath.Glob("nsgtidy-*"); len(left) > 0 {
		t.Errorf("%s was left behind", left)
	}
	for _, path := range []string{"empty", "other", "absent"} {
		if _, err := Find(t.Context(), testKind, []string{"logs", path}, nil); err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: got %v", path, err)
		}
	}
}
