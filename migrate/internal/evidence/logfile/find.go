package logfile

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// Format describes one kind of log.
type Format struct {
	// Name is in the plural, as in "flow logs". Flag is the command-line flag that takes the logs' paths.
	Name, Flag string
	// Markers identify the format: every log has at least one of these strings near its start.
	Markers []string
	// HowToGet is the hint for a folder without logs.
	HowToGet string
}

// Found is the result of [Find].
type Found struct {
	Files []File
	// Skipped names the files, found in a folder, that are empty or clearly not logs. Copies names the files whose
	// whole content is also in one of Files.
	Skipped, Copies []string
	temporary       []string
}

// Close removes the temporary files that hold piped input.
func (f *Found) Close() {
	for _, path := range f.temporary {
		_ = os.Remove(path) // the system clears its temporary folder in the end
	}
}

// Find returns the logs at or under the paths, where "-" is stdin. It follows
// links. It returns each log once, however often it is reached or was copied.
func Find(ctx context.Context, kind Format, paths []string, stdin io.Reader) (*Found, error) {
	f := &finder{Found: &Found{}, kind: kind, stdin: stdin, seen: map[string]bool{}}
	var entries []foundFile
	for _, path := range paths {
		found, err := f.findUnder(ctx, path)
		if err != nil {
			f.Close()
			return nil, err
		}
		entries = append(entries, found...)
	}
	f.keepOriginals(ctx, entries)
	return f.Found, nil
}

const stdinName = "standard input"

// finder holds the state of one call of [Find].
type finder struct {
	*Found
	kind  Format
	stdin io.Reader
	// seen holds the absolute paths visited so far, with links resolved.
	seen map[string]bool
	// entries are the files under the current path. metAgain is set if the
	// current path also leads to a file or folder that was seen before.
	entries  []foundFile
	metAgain bool
}

func (f *finder) findUnder(ctx context.Context, path string) ([]foundFile, error) {
	f.entries = nil
	f.metAgain = false
	var err error
	if path == "-" && f.stdin != nil {
		err = f.spool(ctx, stdinName, func() (io.ReadCloser, error) { return io.NopCloser(f.stdin), nil })
	} else {
		err = f.visit(ctx, path, paths.Real(path))
	}
	if err == nil {
		err = readHeads(ctx, f.kind, f.entries)
	}
	if err != nil {
		return nil, &nsg.Error{
			Message: "cannot read the " + f.kind.Name + ": " + err.Error(), Err: err,
			Hint: cmp.Or(nsg.Hint(err), "give "+f.kind.Flag+" a file or a folder that you can read"),
		}
	}
	logs := slices.DeleteFunc(f.entries, func(e foundFile) bool {
		// A file that the user has named is never skipped.
		skip := e.isOther && e.Name != path && e.Name != stdinName
		if skip {
			f.Skipped = append(f.Skipped, e.Name)
		}
		return skip
	})
	if len(logs) == 0 && !f.metAgain {
		return nil, &nsg.Error{Message: path + " holds no " + f.kind.Name, Hint: f.kind.HowToGet}
	}
	return logs, nil
}

// visit adds the file or pipe at path, or the files in the folder. target is the absolute path, with links resolved.
func (f *finder) visit(ctx context.Context, path, target string) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return err
	case !isFileOrFolder(info.Mode()):
		return f.spool(ctx, path, func() (io.ReadCloser, error) { return os.Open(path) })
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case f.seen[target]:
		f.metAgain = true
		return nil
	}
	f.seen[target] = true
	if !info.IsDir() {
		f.entries = append(f.entries, foundFile{File: onDisk(path, path, info.Size())})
		return nil
	}
	children, err := os.ReadDir(path)
	for _, child := range children {
		childPath := filepath.Join(path, child.Name())
		switch {
		case err != nil || isClutter(child.Name()):
		case isFileOrFolder(child.Type()): // no link to resolve, which saves time in a tree of a million files
			err = f.visit(ctx, childPath, filepath.Join(target, child.Name()))
		default:
			err = f.visit(ctx, childPath, paths.Real(childPath))
		}
	}
	return err
}

func isFileOrFolder(mode fs.FileMode) bool { return mode.IsRegular() || mode.IsDir() }

// isClutter reports whether a file belongs to Git or the operating system, and so is skipped without a note.
func isClutter(name string) bool {
	switch strings.ToLower(name) {
	case ".ds_store", ".git", ".gitignore", ".gitkeep", "thumbs.db", "desktop.ini":
		return true
	}
	return strings.HasPrefix(name, "._")
}

// spool copies a pipe to a temporary file, since a log may have to be read twice.
func (f *finder) spool(ctx context.Context, path string, open func() (io.ReadCloser, error)) error {
	var size int64
	temp, err := os.CreateTemp("", "nsgtidy-log-")
	if err == nil {
		f.temporary = append(f.temporary, temp.Name())
		size, err = parallel.Await(ctx, 0, func() (int64, error) {
			pipe, err := open()
			if err != nil {
				return 0, err
			}
			defer pipe.Close()
			return io.Copy(temp, struct{ io.Reader }{pipe}) // the wrapper avoids splice, which would block Close
		})
		err = cmp.Or(err, temp.Close())
	}
	switch {
	case ctx.Err() != nil:
		return &nsg.Error{
			Message: path + " did not end: " + context.Cause(ctx).Error(), Err: context.Cause(ctx),
			Hint: "check the command that writes to the pipe, or save the logs to a folder first",
		}
	case err != nil:
		return &nsg.Error{
			Message: path + " was not copied to a temporary file: " + err.Error(), Err: err,
			Hint: "save the logs to a folder first, or point TMPDIR at a folder with room",
		}
	}
	f.entries = append(f.entries, foundFile{File: onDisk(path, temp.Name(), size)})
	return nil
}
