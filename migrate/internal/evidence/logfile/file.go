// Package logfile finds the logs that a user names as files, folder trees or
// pipes, and opens them as text. Start with [Find].
package logfile

import (
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"os"

	"github.com/nsgtidy/nsgtidy/migrate/textfile"
)

// File is a log on a disk or in a storage account.
type File struct {
	Name string
	Size int64
	// Open may be called more than once.
	Open func(context.Context) (io.ReadCloser, error)
}

func onDisk(name, path string, size int64) File {
	return File{Name: name, Size: size, Open: func(context.Context) (io.ReadCloser, error) { return os.Open(path) }}
}

// OpenText opens the file as UTF-8 text, and decompresses it if it is gzipped. Reading fails once ctx has ended.
// If progress is not nil, it is called with the size of each read, before decompression.
func (f File) OpenText(ctx context.Context, progress func(bytes int)) (io.ReadCloser, error) {
	raw, err := f.Open(ctx)
	if err != nil {
		return nil, err
	}
	content, err := unzip(meter{ctx, raw, progress})
	if err != nil {
		return nil, errors.Join(err, raw.Close())
	}
	return struct {
		io.Reader
		io.Closer
	}{textfile.NewReader(content), raw}, nil
}

// unzip decompresses r if it is gzipped. It checks the content, since standard input has no file extension.
func unzip(r io.Reader) (io.Reader, error) {
	buffered := bufio.NewReaderSize(r, 32<<10)
	magic, err := buffered.Peek(2)
	switch {
	case string(magic) == "\x1f\x8b":
		return gzip.NewReader(buffered)
	case errors.Is(err, io.EOF):
		return buffered, nil
	}
	return buffered, err
}

// meter reports the size of each read, and fails once its context has ended.
type meter struct {
	ctx    context.Context
	file   io.Reader
	report func(bytes int)
}

func (m meter) Read(p []byte) (int, error) {
	if m.ctx.Err() != nil {
		return 0, context.Cause(m.ctx)
	}
	n, err := m.file.Read(p)
	if m.report != nil {
		m.report(n)
	}
	return n, err
}
