// Package paths inspects and compares the file paths that a user gives. The path "-" means standard input.
package paths

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// BlobScheme is the prefix of the address of a blob container with Terraform states: azurerm://ACCOUNT/CONTAINER.
const BlobScheme = "azurerm://"

// IsBlobAddress reports whether path starts with [BlobScheme].
func IsBlobAddress(path string) bool { return strings.HasPrefix(path, BlobScheme) }

// DisplayName returns the path, or "standard input" for "-".
func DisplayName(path string) string {
	if path == "-" {
		return "standard input"
	}
	return path
}

// Exists reports whether path exists. It also returns true if it cannot tell, as when permission is denied, so
// that reading the file reports the real error.
func Exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// IsFolder reports whether path is a folder, or a link to a folder.
func IsFolder(path string) bool {
	info, err := os.Stat(path)
	return path != "-" && err == nil && info.IsDir()
}

// IsFile reports whether path is a regular file. Standard input and a pipe are not.
func IsFile(path string) bool {
	info, err := os.Stat(path)
	return path != "-" && err == nil && info.Mode().IsRegular()
}

// Absolute returns the absolute path, and follows no links.
func Absolute(path string) string {
	full, _ := filepath.Abs(path) // Abs fails only if there is no working folder
	return cmp.Or(full, path)
}

// Real returns the absolute path with symbolic links resolved, so it is the same however the file is reached.
func Real(path string) string {
	followed, _ := filepath.EvalSymlinks(path)
	if followed == "" || filepath.IsAbs(followed) {
		return cmp.Or(followed, Absolute(path))
	}
	// Resolve the working folder's links too, since a leading ".." starts from its real location.
	working, _ := filepath.EvalSymlinks(Absolute("."))
	return filepath.Join(working, followed)
}

// Cause strips the path from a file system error, for a message that names the file as the user typed it.
func Cause(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	}
	return err
}

// Contains reports whether path is dir or under dir, either before or after symbolic links are resolved.
func Contains(dir, path string) bool {
	return IsUnder(Absolute(dir), Absolute(path)) || IsUnder(Real(dir), Real(path))
}

// IsUnder reports whether path is dir or under dir. It compares only the text, and follows no links.
func IsUnder(dir, path string) bool {
	_, ok := Below(dir, path)
	return ok
}

// Below returns path relative to dir, and whether path is dir or under dir. It follows no links.
func Below(dir, path string) (below string, ok bool) {
	below, err := filepath.Rel(dir, path)
	return below, err == nil && filepath.IsLocal(below)
}

// From joins dir and a path that is relative to dir. An absolute path stays as it is.
func From(dir, path string) string {
	if filepath.IsAbs(path) || IsBlobAddress(path) {
		return path
	}
	return filepath.Join(dir, path)
}

// RepositoryRoot returns the absolute path of the Git repository that a folder is in, or "".
func RepositoryRoot(dir string) string {
	for dir = Absolute(dir); !Exists(filepath.Join(dir, ".git")); dir = filepath.Dir(dir) {
		if dir == filepath.Dir(dir) {
			return ""
		}
	}
	return dir
}

// Relative returns path relative to the working folder, or unchanged if that is not possible.
func Relative(path string) string {
	if relative, err := filepath.Rel(Real("."), Real(path)); err == nil {
		return relative
	}
	return path
}

// SameFile reports whether two paths lead to one file, or would once it exists.
func SameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	if errA != nil || errB != nil {
		return Absolute(a) == Absolute(b)
	}
	return os.SameFile(infoA, infoB)
}
