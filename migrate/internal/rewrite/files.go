package rewrite

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
	"github.com/nsgtidy/nsgtidy/migrate/textfile"
)

// EditedFile is a file that a rewrite changes or adds.
type EditedFile struct {
	Path          string
	before, after []byte
	isNew         bool
}

// Files holds the files of a rewrite, sorted by path.
type Files []EditedFile

// realPath returns the absolute path with links resolved, as far as it exists.
func realPath(path string) string {
	if dir := filepath.Dir(path); dir != path && !paths.Exists(path) {
		return filepath.Join(realPath(dir), filepath.Base(path))
	}
	return paths.Real(path)
}

// Diff returns a unified diff, and the folder in which to apply it with `patch -p1`. That is "." if it holds all
// the files, and otherwise their closest common folder, since patch follows neither ".." nor a symlink.
func (files Files) Diff() (diff, dir string) {
	holdsAll := func(dir string) bool {
		return !slices.ContainsFunc(files, func(f EditedFile) bool { return !paths.IsUnder(dir, realPath(f.Path)) })
	}
	base := realPath(".")
	dir = "."
	if !holdsAll(base) {
		base = filepath.Dir(realPath(files[0].Path))
		for !holdsAll(base) && base != filepath.Dir(base) {
			base = filepath.Dir(base)
		}
		dir = base
	}
	var out strings.Builder
	for _, f := range files {
		name, _ := filepath.Rel(base, realPath(f.Path))
		name = cmp.Or(name, f.Path) // a file on another drive has no relative path
		from := diffName("a/", name)
		if f.isNew {
			from = "/dev/null"
		}
		out.WriteString(udiff.Unified(from, diffName("b/", name), string(f.before), string(f.after)))
	}
	return out.String(), dir
}

var cEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`, "\t", `\t`)

// diffName formats a path for a diff header as git does. patch understands that format too.
func diffName(side, path string) string {
	name := side + filepath.ToSlash(path)
	if escaped := cEscapes.Replace(name); escaped != name {
		return `"` + escaped + `"`
	}
	if strings.Contains(name, " ") {
		return name + "\t"
	}
	return name
}

// Write changes all the files or none. It first writes each file's new and old text to temporary files in the
// same folder, so that both the change and its undo are only renames.
func (files Files) Write() error { return files.write(os.Rename) }

// staged holds the paths of a file and of the temporary files with its old and new text.
type staged struct {
	path          string
	before, after string // before is empty for a new file
}

// stage writes the temporary files, which are hidden so Terraform skips them. It fails if the file changed on disk.
func (f EditedFile) stage() (s staged, err error) {
	s.path = realPath(f.Path) // so that a link stays a link
	mode := fs.FileMode(0o644)
	info, err := os.Lstat(s.path)
	switch {
	case f.isNew && err == nil:
		return s, fs.ErrExist
	case f.isNew:
		err = os.MkdirAll(filepath.Dir(s.path), 0o755)
	case err == nil:
		if now, err := os.ReadFile(s.path); err != nil || !bytes.Equal(now, f.before) {
			return s, cmp.Or(err, errors.New("it has changed since it was read"))
		}
		mode = info.Mode().Perm()
		s.before, err = writeBeside(s.path, f.before, mode)
	}
	if err == nil {
		s.after, err = writeBeside(s.path, f.after, mode)
	}
	return s, err
}

func (s staged) undo(rename func(from, to string) error) error {
	if s.before == "" {
		return os.Remove(s.path)
	}
	return rename(s.before, s.path)
}

func (files Files) write(rename func(from, to string) error) error {
	const nothingChanged = "no file was changed; correct that and run this again"
	all := make([]staged, len(files))
	defer func() {
		for _, s := range all {
			_ = os.Remove(s.before) // a file that was renamed is gone already
			_ = os.Remove(s.after)
		}
	}()
	for i, f := range files {
		var err error
		all[i], err = f.stage()
		if err != nil {
			return cannotWrite(f, err, nothingChanged)
		}
	}
	for i, s := range all {
		err := rename(s.after, s.path)
		if err == nil {
			continue
		}
		var stuck []string
		for _, done := range all[:i] {
			if done.undo(rename) != nil {
				stuck = append(stuck, done.path)
			}
		}
		if len(stuck) > 0 {
			return cannotWrite(files[i], err, "restore these files from version control: "+strings.Join(stuck, ", "))
		}
		return cannotWrite(files[i], err, nothingChanged)
	}
	return nil
}

func writeBeside(path string, content []byte, mode fs.FileMode) (string, error) {
	return textfile.Stage(path, mode, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

func cannotWrite(f EditedFile, err error, hint string) error {
	return &nsg.Error{Message: fmt.Sprintf("cannot write %s: %v", f.Path, paths.Cause(err)), Hint: hint, Err: err}
}
