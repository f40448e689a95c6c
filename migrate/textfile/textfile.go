// Package textfile reads text as people save it: UTF-8 with or without a
// byte-order mark, or UTF-16 with one, as Windows PowerShell writes it.
package textfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader returns r as UTF-8 with no byte-order mark.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// TooLarge is the error for a text that exceeds a size limit. Its value is the limit in bytes.
type TooLarge int64

func (limit TooLarge) Error() string {
	if limit >= 1<<30 {
		return fmt.Sprintf("it is larger than the limit of %d GiB", limit>>30)
	}
	return fmt.Sprintf("it is larger than the limit of %d MiB", limit>>20)
}

// Read returns all of r, decoded by [NewReader]. It fails with [TooLarge] if r has more than limit bytes.
func Read(r io.Reader, limit int64) ([]byte, error) {
	// Check a file's size first, to avoid reading up to the limit only to fail.
	if f, ok := r.(fs.File); ok {
		if info, err := f.Stat(); err == nil && info.Size() > limit {
			return nil, TooLarge(limit)
		}
	}
	text, err := io.ReadAll(io.LimitReader(NewReader(r), limit+1))
	if int64(len(text)) > limit {
		return nil, TooLarge(limit)
	}
	return text, err
}

// ReadFile is like [Read] for the file at path. Its errors include the path.
func ReadFile(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	text, err := Read(f, limit)
	if errors.Is(err, TooLarge(limit)) {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return text, err
}
