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

// TooLarge is the error for a text of more than this many bytes.
type TooLarge int64

func (limit TooLarge) Error() string {
	if limit >= 1<<30 {
		return fmt.Sprintf("it is larger than the limit of %d GiB", limit>>30)
	}
	return fmt.Sprintf("it is larger than the limit of %d MiB", limit>>20)
}

// Read returns all of r as [NewReader] gives it, or [TooLarge].
func Read(r io.Reader, limit int64) ([]byte, error) {
	// A file tells its size, which saves filling memory up to the limit.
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

// ReadFile is [Read] for a path, which its errors name.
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
