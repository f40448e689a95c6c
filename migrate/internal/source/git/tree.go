package git

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
)

// The modes of a tree's entries. Any other mode means a file.
const (
	modeFolder    = "40000"
	modeLink      = "120000"
	modeSubmodule = "160000"
)

// maxLinks ends a cycle of symbolic links.
const maxLinks = 16

// Files returns the files of a commit. Symbolic links are followed within the
// commit, and a submodule is entered if it is checked out.
func (r *Repository) Files(commit string) fs.FS {
	return tree{top: r.topOf(commit)}
}

func (r *Repository) topOf(commit string) treeEntry {
	return treeEntry{repository: r, mode: modeFolder, object: commit + "^{tree}"}
}

type tree struct{ top treeEntry }

func (t tree) Open(name string) (fs.File, error) {
	found, err := t.find(name, maxLinks)
	if err != nil {
		return nil, err
	}
	content, err := found.repository.object(found.object)
	return openEntry{treeEntry: found, Reader: bytes.NewReader(content.data)}, err
}

func (t tree) ReadDir(name string) ([]fs.DirEntry, error) {
	folder, err := t.find(name, maxLinks)
	if err != nil {
		return nil, err
	}
	children, err := folder.children()
	return lists.Map(children, func(child treeEntry) fs.DirEntry {
		return fs.FileInfoToDirEntry(openEntry{treeEntry: child, Reader: new(bytes.Reader)})
	}), err
}

func (t tree) find(name string, linksLeft int) (treeEntry, error) {
	if !fs.ValidPath(name) || linksLeft == 0 {
		return treeEntry{}, fs.ErrNotExist
	}
	current := t.top
	if name == "." {
		return current, nil
	}
	steps := strings.Split(name, "/")
	for i, step := range steps {
		children, err := current.children()
		if err != nil {
			return treeEntry{}, err
		}
		index := slices.IndexFunc(children, func(e treeEntry) bool { return e.name == step })
		if index < 0 {
			return treeEntry{}, fs.ErrNotExist
		}
		current = children[index]
		switch current.mode {
		case modeLink:
			target, err := current.repository.object(current.object)
			if err != nil || path.IsAbs(string(target.data)) {
				return treeEntry{}, errors.Join(err, errLinkLeaves)
			}
			steps[i] = string(target.data)
			return t.find(path.Join(steps...), linksLeft-1)
		case modeSubmodule:
			submodule, err := t.top.repository.submodule(path.Join(steps[:i+1]...))
			if err != nil {
				return treeEntry{}, fs.ErrNotExist
			}
			current = submodule.topOf(current.object)
			current.name = step
		}
	}
	return current, nil
}

var errLinkLeaves = errors.New("it is a link that leads out of the commit")

func (r *Repository) submodule(name string) (*Repository, error) {
	if r.submodules[name] == nil {
		submodule, err := Open(r.ctx, filepath.Join(r.Top, filepath.FromSlash(name)))
		if err != nil {
			return nil, err
		}
		r.submodules[name] = submodule
	}
	return r.submodules[name], nil
}

// treeEntry is a file, link, folder or submodule in a commit.
type treeEntry struct {
	repository         *Repository
	name, mode, object string
}

// children parses a tree object, in which each entry is "MODE NAME", a zero byte and a binary hash.
func (e treeEntry) children() ([]treeEntry, error) {
	if e.mode != modeFolder {
		return nil, fs.ErrNotExist
	}
	folder, err := e.repository.object(e.object)
	if err != nil {
		return nil, err
	}
	hashSize := hex.DecodedLen(len(folder.hash))
	var children []treeEntry
	for data := folder.data; len(data) > 0; data = data[hashSize:] {
		var header []byte
		header, data, _ = bytes.Cut(data, []byte{0})
		if len(data) < hashSize {
			return nil, errors.New("a tree object is damaged")
		}
		mode, name, _ := strings.Cut(string(header), " ")
		hash := hex.EncodeToString(data[:hashSize])
		children = append(children, treeEntry{repository: e.repository, name: name, mode: mode, object: hash})
	}
	slices.SortFunc(children, func(a, b treeEntry) int { return strings.Compare(a.name, b.name) })
	return children, nil
}

// openEntry is an [fs.File], and its own [fs.FileInfo].
type openEntry struct {
	treeEntry
	*bytes.Reader
}

func (f openEntry) Stat() (fs.FileInfo, error) { return f, nil }
func (f openEntry) Close() error               { return nil }
func (f openEntry) Name() string               { return f.name }
func (f openEntry) IsDir() bool                { return f.mode == modeFolder || f.mode == modeSubmodule }
func (f openEntry) ModTime() time.Time         { return time.Time{} }
func (f openEntry) Sys() any                   { return nil }

func (f openEntry) Mode() fs.FileMode {
	if f.IsDir() {
		return fs.ModeDir
	}
	return 0
}
