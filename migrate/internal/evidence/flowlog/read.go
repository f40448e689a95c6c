// Package flowlog reads Azure's flow logs: those of virtual networks (version 4)
// and of security groups (versions 1 and 2).
//
// Start with [Read]. A few goroutines each take a file and cut it into chunks
// of whole records; one worker for each core decodes the chunks. So one large
// file is as fast as many small ones, and memory does not grow with either.
package flowlog

import (
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
	"github.com/nsgtidy/nsgtidy/migrate/textfile"
)

// openAtOnce is enough files to hide the latency of a storage account.
const openAtOnce = 16

// Handler takes a record of files[file]. The record is valid only during the call.
type Handler func(file int, r Record)

// Read passes every record of the files to a handler, in no order. Each worker
// gets a handler of its own from newHandler. Several goroutines tell progress
// how many more bytes they have read.
//
// If any file cannot be read to its end, the error names it, and what the
// handlers were given is to be thrown away.
func Read(ctx context.Context, files []File, newHandler func() Handler, progress func(bytes int)) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	chunks := make(chan *chunk)
	cutAll := func() {
		defer close(chunks)
		parallel.For(len(files), max(openAtOnce, runtime.GOMAXPROCS(0)), func(i int) {
			if err := cutFile(ctx, files[i], i, chunks, progress); err != nil {
				stop(unreadable(files[i].Name, err))
			}
		})
	}
	work := func() {
		defer stopOnPanic(stop)
		d, handle := new(decoder), newHandler()
		for c := range chunks {
			if err := d.decodeChunk(c, handle); err != nil {
				stop(unreadable(files[c.file].Name, err))
			}
			spareChunks.Put(c)
		}
	}
	jobs := 1 + runtime.GOMAXPROCS(0)
	parallel.For(jobs, jobs, func(i int) {
		if i == 0 {
			cutAll()
		} else {
			work()
		}
	})
	return context.Cause(ctx)
}

// stopOnPanic keeps the files from waiting for workers that are gone.
func stopOnPanic(stop context.CancelCauseFunc) {
	if cause := recover(); cause != nil {
		stop(nil)
		panic(cause)
	}
}

func cutFile(ctx context.Context, f File, index int, chunks chan<- *chunk, progress func(int)) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	raw, err := f.Open(ctx)
	if err != nil {
		return err
	}
	defer raw.Close()
	content, err := unzip(meter{raw, progress})
	if err != nil {
		return err
	}
	return split(textfile.NewReader(content), func(c *chunk) bool {
		c.file = index
		select {
		case chunks <- c:
			return true
		case <-ctx.Done():
			return false
		}
	})
}

func (d *decoder) decodeChunk(c *chunk, handle Handler) error {
	for _, data := range c.records {
		records, err := d.decode(data)
		if err != nil {
			return err
		}
		for _, r := range records {
			handle(c.file, r)
		}
	}
	return nil
}

// unzip goes by the content, since standard input has no name.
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

// meter reports the size of each read.
type meter struct {
	io.Reader
	report func(bytes int)
}

func (m meter) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	m.report(n)
	return n, err
}

func unreadable(name string, err error) error {
	hint := nsg.Hint(err)
	switch {
	case hint != "":
	case errors.Is(err, errNoFlowLog):
		hint = `pass only flow logs as Azure writes them: PT1H.json files that start with {"records":[, gzipped or not`
	case errors.Is(err, io.ErrUnexpectedEOF):
		err = errCutShort
		fallthrough
	default:
		hint = "fetch it again; logs that are read only in part could make a rule in use look unseen"
	}
	return &nsg.Error{Message: fmt.Sprintf("cannot read the flows in %s: %v", name, err), Hint: hint, Err: err}
}
