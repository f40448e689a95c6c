package logfile

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"hash/maphash"
	"io"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/parallel"
)

const (
	// markersWithin is how many bytes at a file's start are searched for [Format.Markers].
	markersWithin = 4 << 10
	// headSize is how many bytes are hashed to find copies: less than one record, but with its time and interface.
	headSize = 256
	// mostCompared limits how many earlier files with the same hash a file is compared with.
	mostCompared = 4
)

// foundFile is a file with the results of [readHeads].
type foundFile struct {
	File
	// head is the hash of the file's first headSize bytes, so copies of the file have the same head.
	head uint64
	// isOther is set if the file is empty or clearly not a log.
	isOther bool
}

var headSeed = maphash.MakeSeed()

// readHeads sets head and isOther from the start of each file. It ignores read errors, which are reported later,
// when the file is parsed.
func readHeads(ctx context.Context, kind Format, entries []foundFile) error {
	return parallel.Try(ctx, len(entries), runtime.GOMAXPROCS(0), func(ctx context.Context, i int) error {
		content, err := entries[i].OpenText(ctx, nil)
		if err != nil {
			return nil //nolint:nilerr // as above
		}
		defer content.Close()
		start, err := io.ReadAll(io.LimitReader(content, markersWithin))
		entries[i].head = maphash.Bytes(headSeed, start[:min(len(start), headSize)])
		entries[i].isOther = err == nil && (len(start) == 0 || !kind.mayBe(entries[i].Name, start))
		return nil
	})
}

// mayBe reports whether a file may be a log or contain logs. That includes an archive, and an error page saved
// under a blob's name: parsing them fails, whereas skipping them would leave a gap in the logs.
func (k Format) mayBe(path string, start []byte) bool {
	extension := strings.ToLower(filepath.Ext(path))
	return slices.ContainsFunc(k.Markers, func(marker string) bool { return bytes.Contains(start, []byte(marker)) }) ||
		slices.Contains([]string{".zip", ".tar", ".tgz", ".7z", ".bz2", ".xz", ".zst"}, extension) ||
		IsHourly(path) && (extension == ".json" || extension == ".gz")
}

// IsHourly reports whether a file is named like the blobs that Azure writes each hour.
func IsHourly(path string) bool { return strings.Contains(filepath.Base(path), "PT1H") }

// keepOriginals sorts the entries into Files and Copies by content. Names do not help: a browser saves both a
// repeated download and the next hour's blob as "PT1H (1).json".
func (f *Found) keepOriginals(ctx context.Context, entries []foundFile) {
	byHead := map[uint64][]int{} // indexes into f.Files
next:
	for _, e := range entries {
		alike := byHead[e.head]
		for _, i := range alike[max(0, len(alike)-mostCompared):] {
			if whole, part, isCopy := compare(ctx, f.Files[i], e.File); isCopy {
				f.Files[i] = whole
				f.Copies = append(f.Copies, part.Name)
				continue next
			}
		}
		byHead[e.head] = append(alike, len(f.Files))
		f.Files = append(f.Files, e.File)
	}
}

// compare reports whether one file is a copy of the other. A blob grows during
// its hour, so an early copy may lack the last records.
func compare(ctx context.Context, a, b File) (whole, part File, isCopy bool) {
	var readers [2]*bufio.Reader
	for i, file := range []File{a, b} {
		content, err := file.OpenText(ctx, nil)
		if err != nil {
			return a, b, false
		}
		defer content.Close() //nolint:gocritic // twice
		readers[i] = bufio.NewReaderSize(content, 64<<10)
	}
	skipCommonStart(readers[0], readers[1])
	restOfA, endsA := peekRest(readers[0])
	restOfB, endsB := peekRest(readers[1])
	switch {
	case endsB && (restOfB == "]}" && strings.HasPrefix(restOfA, ",") || endsA && restOfA == "" && restOfB == ""):
		return a, b, true
	case endsA && restOfA == "]}" && strings.HasPrefix(restOfB, ","):
		return b, a, true
	}
	return a, b, false
}

func skipCommonStart(a, b *bufio.Reader) {
	for {
		nextA, _ := a.Peek(a.Size()) // peekRest gets any error again
		nextB, _ := b.Peek(b.Size())
		common := min(len(nextA), len(nextB))
		if !bytes.Equal(nextA[:common], nextB[:common]) {
			common = 0
			for nextA[common] == nextB[common] {
				common++
			}
		}
		_, _ = a.Discard(common) // these bytes are in the buffer
		_, _ = b.Discard(common)
		if common < a.Size() {
			return
		}
	}
}

// peekRest returns the next few bytes without white space, and whether the file ends with them.
func peekRest(r *bufio.Reader) (rest string, ends bool) {
	next, err := r.Peek(32)
	return strings.Join(strings.Fields(string(next)), ""), errors.Is(err, io.EOF)
}
