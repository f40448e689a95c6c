package tfconfig

import (
	"crypto/sha256"
	"fmt"
	"runtime"
	"sync"
	"weak"
)

// openFiles is one pool for the process, because memory is what it limits.
var openFiles = filePool{entries: map[fileKey]poolEntry{}}

// filePool lets configurations share the files that they have in common, such as a
// module that many roots call, and limits how much HCL is in memory at once. It keeps
// no file alive: one that no configuration uses any more stops counting.
type filePool struct {
	mu      sync.Mutex
	entries map[fileKey]poolEntry
	total   fileCost
}

// fileKey includes the path, since every position in a parsed file names it.
type fileKey struct {
	path    string
	content [sha256.Size]byte
}

type poolEntry struct {
	file weak.Pointer[File]
	cost fileCost
}

type fileCost struct{ bytes, tokens int }

func (c fileCost) plus(other fileCost) fileCost {
	return fileCost{bytes: c.bytes + other.bytes, tokens: c.tokens + other.tokens}
}

func (c fileCost) fits() bool { return c.bytes <= maxOpenSize && c.tokens <= maxOpenTokens }

// share returns the pool's copy of file, and adds the file if there is none.
func (p *filePool) share(file *File) (*File, error) {
	key := fileKey{path: file.Path, content: sha256.Sum256(file.Raw)}
	p.mu.Lock()
	defer p.mu.Unlock()
	if shared := p.entries[key].file.Value(); shared != nil {
		return shared, nil
	}
	cost := fileCost{bytes: len(file.Text), tokens: countTokens(file.Text)}
	if !p.total.plus(cost).fits() {
		p.forgetUnusedFiles()
	}
	if !p.total.plus(cost).fits() {
		return nil, fmt.Errorf("with it, the HCL of this run is larger than %w of %d MiB or %d tokens",
			errOverLimit, maxOpenSize>>20, maxOpenTokens)
	}
	p.entries[key] = poolEntry{file: weak.Make(file), cost: cost}
	p.total = p.total.plus(cost)
	return file, nil
}

func (p *filePool) forgetUnusedFiles() {
	runtime.GC() // only a collection shows which files are unused
	p.total = fileCost{}
	for key, entry := range p.entries {
		if entry.file.Value() == nil {
			delete(p.entries, key)
		} else {
			p.total = p.total.plus(entry.cost)
		}
	}
}
