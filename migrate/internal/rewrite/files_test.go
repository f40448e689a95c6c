package rewrite

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// snapshot returns every file's content by its path in dir.
func snapshot(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	must(t, filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[strings.TrimPrefix(path, dir)] = read(t, path)
		}
		return err
	}))
	return files
}

func copyForms(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/forms")))
	return dir
}

func asOnWindows(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }

func TestFileKeepsItsEncodingModeAndLink(t *testing.T) {
	plain, dir := copyForms(t), copyForms(t)
	link, file := filepath.Join(dir, "main.tf"), filepath.Join(dir, "main.txt")
	put(t, file, asOnWindows(read(t, link)))
	must(t, errors.Join(os.Chmod(file, 0o440), os.Remove(link), os.Symlink("main.txt", link)))
	migrate(t, plain, Options{AllowSensitive: true})
	migrate(t, dir, Options{AllowSensitive: true})

	if diff := cmp.Diff(asOnWindows(read(t, plain, "main.tf")), read(t, file)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if want := asOnWindows(read(t, plain, ImportFile)); "\ufeff"+read(t, dir, ImportFile) != want {
		t.Error("the import file does not have the line endings of its folder")
	}
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o440 {
		t.Errorf("the mode is lost: %v, %v", info, err)
	}
	if _, err := os.Readlink(link); err != nil {
		t.Error(err)
	}
}

func TestWriteChangesAllOrNothing(t *testing.T) {
	dir := copyForms(t)
	before, files := snapshot(t, dir), run(t, dir, Options{}).Files
	for failAt := range files {
		calls := 0
		err := files.write(func(from, to string) error {
			if calls++; calls == failAt+1 {
				return errors.New("the disk is gone")
			}
			return os.Rename(from, to)
		})
		if diff := cmp.Diff(before, snapshot(t, dir)); err == nil || diff != "" {
			t.Errorf("failing at file %d: got %v, and (-before +after):\n%s", failAt, err, diff)
		}
	}
	for _, name := range []string{filepath.Join("outer", ImportFile), filepath.Join("net", "main.tf")} {
		put(t, filepath.Join(dir, name), "# saved meanwhile\n")
		before := snapshot(t, dir)
		if err := files.Write(); err == nil || !strings.Contains(err.Error(), name) || !cmp.Equal(before, snapshot(t, dir)) {
			t.Errorf("after a change to %s: got %v, or a file was written", name, err)
		}
	}
}

func TestDiffAppliesAsWriteDoes(t *testing.T) {
	setUp := func(t *testing.T) string {
		dir := write(t, "-- my root/main.tf --\nmodule \"x\" { source = \"../net\" }\n"+netModule)
		put(t, filepath.Join(dir, "shared.txt"), asOnWindows(strings.TrimSpace(nsgBlock(static(`name = "a"`)))))
		must(t, os.Symlink("../shared.txt", filepath.Join(dir, "my root", "shared.tf")))
		return dir
	}
	for _, tool := range [][]string{{"patch", "-p1"}, {"git", "apply"}} {
		t.Run(tool[0], func(t *testing.T) {
			if _, err := exec.LookPath(tool[0]); err != nil {
				t.Skip(err)
			}
			written, patched := setUp(t), setUp(t)
			migrate(t, filepath.Join(written, "my root"), Options{})
			t.Chdir(filepath.Join(patched, "my root"))
			diff, dir := run(t, ".", Options{}).Files.Diff()
			cmd := exec.CommandContext(t.Context(), tool[0], tool[1:]...)
			cmd.Dir, cmd.Stdin = dir, strings.NewReader(diff)
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Fatalf("%v: %s\n%s", err, out, diff)
			}
			if diff := cmp.Diff(snapshot(t, written), snapshot(t, patched)); diff != "" {
				t.Errorf("(-written +patched):\n%s", diff)
			}
		})
	}
}
