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
	// markersWithin is how far into a file its kind must show.
	markersWithin = 4 << 10
	// headSize is less than one of Azure's records, and yet includes the record's time and interface.
	headSize = 256
	// mostCompared bounds the work where many different files start alike.
	mostCompared = 4
)

// foundFile is a file, with what its start shows.
type foundFile struct {
	File
	// head is a hash that copies of the file share.
	head uint64
	// isOther is set if the file is empty or plainly no log.
	isOther bool
}

var headSeed = maphash.MakeSeed()

// readHeads looks at the start of each file. A file that cannot be read is left
// for its reader to report.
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

// mayBe reports whether a file may be a log or hold logs. An archive, or an error
// page under a blob's name, must become an error and not a gap.
func (k Format) mayBe(path string, start []byte) bool {
	extension := strings.ToLower(filepath.Ext(path))
	return slices.ContainsFunc(k.Markers, func(marker string) bool { return bytes.Contains(start, []byte(marker)) }) ||
		slices.Contains([]string{".zip", ".tar", ".tgz", ".7z", ".bz2", ".xz", ".zst"}, extension) ||
		IsHourly(path) && (extension == ".json" || extension == ".gz")
}

// IsHourly reports whether a file is named like the blobs that Azure writes each hour.
func IsHourly(path string) bool { return strings.Contains(filepath.Base(path), "PT1H") }

// keepOriginals fills Files and Copies. Names do not tell a copy: a browser calls
// both a second download and the next hour's blob "PT1H (1).json".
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
		nextA, _ := a.Peek(a.Size()) // an error shows again in peekRest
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
