// Package flowlog reads Azure's flow logs: those of virtual networks (version 4)
// and of NSGs (versions 1 and 2).
//
// Start with [Read]. A few goroutines each take a file and cut it into chunks
// of whole records; one worker for each core decodes the chunks. So one large
// file is as fast as many small ones, and memory does not grow with either.
package flowlog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/nsgtidy/nsgtidy/migrate/internal/evidence/logfile"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
)

// Kind tells [logfile.Find] about flow logs.
var Kind = logfile.Kind{
	Name: "flow logs", Flag: "--flow-logs", Markers: []string{`"records"`, "FlowEvent"},
	HowToGet: "download the container insights-logs-flowlogflowevent into it, or use --usage",
}

const (
	// openAtOnce is enough files to hide the latency of a storage account.
	openAtOnce = 16
	// mostBroken is how many broken files one error names before the reading stops.
	mostBroken = 10
)

// Handler takes a record of files[file]. The record is valid only during the call.
type Handler func(file int, r Record)

// Read passes every record of the files to a handler, in no order. Each worker
// gets a handler of its own from newHandler. Several goroutines tell progress
// how many more bytes they have read.
//
// If some files cannot be read to their end, the error names them, and what the
// handlers were given is to be thrown away.
func Read(ctx context.Context, files []logfile.File, newHandler func() Handler, progress func(bytes int)) error {
	running, stop := context.WithCancel(ctx)
	defer stop()
	r := &reading{
		files: files, progress: progress, stop: stop,
		chunks: make(chan *chunk), largeTurn: make(chan struct{}, 1), broken: map[int]error{},
	}
	jobs := 1 + runtime.GOMAXPROCS(0)
	parallel.For(jobs, jobs, func(i int) {
		if i == 0 {
			r.cutFiles(running)
		} else {
			r.decodeChunks(running, newHandler())
		}
	})
	if ctx.Err() != nil {
		return fmt.Errorf("cannot read the flow logs: %w", context.Cause(ctx))
	}
	return r.failure()
}

// reading is one call of [Read].
type reading struct {
	files    []logfile.File
	progress func(bytes int)
	stop     func()
	chunks   chan *chunk
	// largeTurn admits one file at a time to chunks of more than [largeChunk]
	// bytes. So the limit on a record bounds the memory of all the readers together.
	largeTurn chan struct{}

	mu sync.Mutex
	// broken has the first error of each file, by its index.
	broken map[int]error
}

func (r *reading) cutFiles(ctx context.Context) {
	defer close(r.chunks)
	parallel.For(len(r.files), max(openAtOnce, runtime.GOMAXPROCS(0)), func(i int) {
		if ctx.Err() == nil {
			r.noteError(ctx, i, r.cutFile(ctx, i))
		}
	})
}

func (r *reading) cutFile(ctx context.Context, file int) error {
	content, err := r.files[file].OpenText(ctx, r.progress)
	if err != nil {
		return err
	}
	defer content.Close()
	hasTurn := false
	defer func() {
		if hasTurn {
			<-r.largeTurn
		}
	}()
	return split(content, func(c *chunk, nextSize int) bool {
		if nextSize > largeChunk && !hasTurn {
			hasTurn = send(ctx, r.largeTurn, struct{}{})
			if !hasTurn {
				return false
			}
		}
		c.file = file
		if !hasTurn {
			return send(ctx, r.chunks, c)
		}
		// The turn covers a chunk until it is decoded.
		decoded := make(chan struct{})
		c.decoded = decoded
		if send(ctx, r.chunks, c) {
			select {
			case <-decoded:
			case <-ctx.Done():
			}
		}
		return ctx.Err() == nil
	})
}

// send reports whether the channel took the value before ctx ended.
func send[T any](ctx context.Context, to chan<- T, value T) bool {
	select {
	case to <- value:
		return true
	case <-ctx.Done():
		return false
	}
}

func (r *reading) decodeChunks(ctx context.Context, handle Handler) {
	// After a panic, the files must not wait for a worker that is gone.
	defer func() {
		if cause := recover(); cause != nil {
			r.stop()
			panic(cause)
		}
	}()
	d := &decoder{}
	for c := range r.chunks {
		r.noteError(ctx, c.file, d.decodeChunk(ctx, c, handle))
		if c.decoded == nil {
			spareChunks.Put(c)
			continue
		}
		// A large chunk's memory goes back before the next such chunk is read.
		d = &decoder{}
		isLarge := cap(c.data) > largeChunk
		c.data = nil
		c.records = nil
		if isLarge {
			runtime.GC()
		}
		close(c.decoded)
	}
}

func (d *decoder) decodeChunk(ctx context.Context, c *chunk, handle Handler) error {
	for _, data := range c.records {
		if ctx.Err() != nil {
			return ctx.Err()
		}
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

// noteError goes on after a broken file, so that one run names them all. It stops
// at Azure's own errors, which have a hint, since other blobs would meet them too.
func (r *reading) noteError(ctx context.Context, file int, err error) {
	if err == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if ctx.Err() != nil || r.broken[file] != nil {
		return
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = errCutShort
	}
	r.broken[file] = err
	if len(r.broken) == mostBroken || nsg.Hint(err) != "" {
		r.stop()
	}
}

func (r *reading) failure() error {
	if len(r.broken) == 0 {
		return nil
	}
	var clauses []string
	var causes []error
	for _, file := range slices.Sorted(maps.Keys(r.broken)) {
		clauses = append(clauses, fmt.Sprintf("%s: %v", r.files[file].Name, r.broken[file]))
		causes = append(causes, r.broken[file])
	}
	if len(r.broken) == mostBroken {
		clauses = append(clauses, "more files may be broken")
	}
	err := errors.Join(causes...)
	hint := nsg.Hint(err)
	switch {
	case hint != "":
	case errors.Is(err, errNoFlowLog):
		hint = `pass only flow logs as Azure writes them: PT1H.json files that start with {"records":[, gzipped or not`
	case errors.Is(err, errRecordTooLarge):
		hint = "check that the file is as Azure wrote it, or leave it out"
	default:
		hint = "download each such file again; a log that is read only in part could make a rule in use look unseen"
	}
	return &nsg.Error{Message: "cannot read the flows in " + strings.Join(clauses, "; "), Hint: hint, Err: err}
}
