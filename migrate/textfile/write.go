package textfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
)

// Write creates or replaces a file that only its owner can read. When it returns, the file
// is on disk. A failure or a crash leaves the old file, and never a part of the new file.
func Write(path string, content func(io.Writer) error) error { return write(path, 0o600, content) }

// Replace is [Write] for a file that the user may have set up: it follows a link, and
// keeps the file's permissions.
func Replace(path string, content func(io.Writer) error) error {
	old, err := os.Stat(path)
	if err != nil {
		return Write(path, content)
	}
	path, err = filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	return write(path, old.Mode().Perm(), content)
}

func write(path string, mode fs.FileMode, content func(io.Writer) error) error {
	if old, err := os.Lstat(path); err == nil && !old.Mode().IsRegular() {
		// The rename would replace the link or the device itself.
		return fmt.Errorf("%s is not a regular file", path)
	}
	staged, err := Stage(path, mode, content)
	if err != nil {
		return err
	}
	defer os.Remove(staged)
	if err := os.Rename(staged, path); err != nil {
		return err
	}
	return syncDir(filepath.Dir(path))
}

// Stage writes a temporary file in the same folder as path, and returns its name for the caller to rename.
func Stage(path string, mode fs.FileMode, content func(io.Writer) error) (string, error) {
	file, err := os.CreateTemp(filepath.Dir(path), ".nsgtidy-*.tmp")
	if err != nil {
		return "", err
	}
	_ = file.Chmod(mode) // some file systems have no modes
	buffered := bufio.NewWriter(file)
	if err := errors.Join(content(buffered), buffered.Flush(), file.Sync(), file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return file.Name(), nil
}

// syncDir flushes a folder so that a rename survives a crash. Windows and some network file systems cannot do so.
func syncDir(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := dir.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}
