package flowlog

import (
	"cmp"
	"context"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// File is a flow log on a disk or in a storage account.
type File struct {
	Name string
	Size int64
	// Open may be called more than once.
	Open func(context.Context) (io.ReadCloser, error)
}

// Find returns the files at or under the paths, where "-" is stdin. It follows
// links, and returns each file once however often it is reached, so that no
// flow counts twice. Call release when done, even after an error.
func Find(paths []string, stdin io.Reader) (files []File, release func(), err error) {
	f := &finder{stdin: stdin, seen: map[string]bool{}}
	for _, path := range paths {
		reached := f.reached
		if err := f.follow(path); err != nil {
			return nil, f.release, &nsg.Error{
				Message: "cannot read the flow logs: " + err.Error(), Err: err,
				Hint: cmp.Or(nsg.Hint(err), "give --flow-logs a file or a folder that you can read"),
			}
		}
		if f.reached == reached {
			return nil, f.release, &nsg.Error{
				Message: path + " holds no flow logs",
				Hint:    "download the container insights-logs-flowlogflowevent into it, or use --usage",
			}
		}
	}
	return f.files, f.release, nil
}

type finder struct {
	stdin io.Reader
	files []File
	// seen holds absolute paths without links.
	seen map[string]bool
	// reached counts files, and anything that was reached again.
	reached   int
	temporary []string
}

// follow visits a path that may be or pass through a link.
func (f *finder) follow(path string) error {
	if path == "-" && f.stdin != nil {
		return f.spool("standard input", f.stdin)
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if info.Mode().Type() == fs.ModeNamedPipe {
		pipe, err := os.Open(path)
		if err != nil {
			return err
		}
		defer pipe.Close()
		return f.spool(path, pipe)
	}
	target, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	if target, err = filepath.EvalSymlinks(target); err != nil {
		return err
	}
	return f.visit(path, target, info)
}

func (f *finder) visit(path, target string, info fs.FileInfo) error {
	if f.seen[target] {
		f.reached++
		return nil
	}
	f.seen[target] = true
	if !info.IsDir() {
		f.reached++
		f.files = append(f.files, onDisk(path, info.Size()))
		return nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := f.visitEntry(path, target, entry); err != nil {
			return err
		}
	}
	return nil
}

func (f *finder) visitEntry(dir, target string, entry fs.DirEntry) error {
	name := entry.Name()
	switch {
	case isClutter(name):
		return nil
	case entry.Type() == fs.ModeSymlink:
		return f.follow(filepath.Join(dir, name))
	}
	info, err := entry.Info()
	if err != nil {
		return err
	}
	return f.visit(filepath.Join(dir, name), filepath.Join(target, name), info)
}

// isClutter knows the files that systems leave in folders. Any other file is
// read, so that an archive or an unfinished download is an error and not a gap.
func isClutter(name string) bool {
	switch strings.ToLower(name) {
	case ".ds_store", ".git", ".gitignore", ".gitkeep", "thumbs.db", "desktop.ini":
		return true
	}
	return strings.HasPrefix(name, "._")
}

func onDisk(path string, size int64) File {
	return File{Name: path, Size: size, Open: func(context.Context) (io.ReadCloser, error) { return os.Open(path) }}
}

// spool copies a stream to a temporary file, since it may have to be read twice.
func (f *finder) spool(name string, stream io.Reader) error {
	failed := func(err error) error {
		return &nsg.Error{
			Message: name + " was not copied to a temporary file: " + err.Error(), Err: err,
			Hint: "give --flow-logs a file or a folder, or point TMPDIR at a folder with room",
		}
	}
	temp, err := os.CreateTemp("", "nsgtidy-flows-")
	if err != nil {
		return failed(err)
	}
	f.temporary = append(f.temporary, temp.Name())
	size, err := io.Copy(temp, stream)
	if err := cmp.Or(err, temp.Close()); err != nil {
		return failed(err)
	}
	file := onDisk(temp.Name(), size)
	file.Name = name
	f.reached++
	f.files = append(f.files, file)
	return nil
}

func (f *finder) release() {
	for _, path := range f.temporary {
		_ = os.Remove(path) // the system clears its temporary folder in the end
	}
}
