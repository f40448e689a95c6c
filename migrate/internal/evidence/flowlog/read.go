// Package flowlog reads virtual network flow logs (version 4) and NSG flow logs (versions 1 and 2).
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

// Kind describes flow log files, for [logfile.Find].
var Kind = logfile.Format{
	Name: "flow logs", Flag: "--flow-logs", Markers: []string{`"records"`, "FlowEvent"},
	HowToGet: "download the container insights-logs-flowlogflowevent into it, or use --usage",
}

const (
	// openAtOnce is how many files are read concurrently: enough to hide the latency of a storage account.
	openAtOnce = 16
	// chunkSize is how many bytes of records a worker gets at a time.
	chunkSize = 256 << 10
	// mostBroken is the number of broken files at which reading stops.
	mostBroken = 10
)

// Handler receives a record and the index of its file. The record is valid only during the call.
type Handler func(file int, r Record)

// Read passes every record of the files to a handler, in no particular order. Each worker gets its own handler
// from newHandler. Several goroutines call progress with the size of each read.
//
// If some files cannot be read to their end, the error names them, and the caller must discard all the records
// that the handlers received.
func Read(ctx context.Context, files []logfile.File, newHandler func() Handler, progress func(bytes int)) error {
	running, stop := context.WithCancel(ctx)
	defer stop()
	r := &readJob{
		files: files, newHandler: newHandler, progress: progress, stop: stop,
		chunks: make(chan *chunk), broken: map[int]error{},
	}
	jobs := 1 + runtime.GOMAXPROCS(0)
	parallel.For(jobs, jobs, func(i int) {
		if i == 0 {
			r.cutFiles(running)
		} else {
			r.decodeChunks(running)
		}
	})
	if ctx.Err() != nil {
		return fmt.Errorf("cannot read the flow logs: %w", context.Cause(ctx))
	}
	return r.failure()
}

// readJob holds the state of one call of [Read].
type readJob struct {
	files      []logfile.File
	newHandler func() Handler
	progress   func(bytes int)
	stop       func()
	chunks     chan *chunk
	// largeTurn ensures that only one file at a time has a record larger than [largeRecord] in memory.
	largeTurn sync.Mutex

	mu sync.Mutex
	// broken maps a file's index to its first error.
	broken map[int]error
}

func (r *readJob) cutFiles(ctx context.Context) {
	defer close(r.chunks)
	parallel.For(len(r.files), max(openAtOnce, runtime.GOMAXPROCS(0)), func(i int) {
		if ctx.Err() == nil {
			r.noteError(ctx, i, r.cutFile(ctx, i))
		}
	})
}

// chunk is a run of records from one file.
type chunk struct {
	file int
	// records are subslices of data.
	records [][]byte
	data    []byte
}

var spareChunks = sync.Pool{New: func() any { return &chunk{data: make([]byte, 0, chunkSize)} }}

func (r *readJob) cutFile(ctx context.Context, file int) error {
	content, err := r.files[file].OpenText(ctx, r.progress)
	if err != nil {
		return err
	}
	defer content.Close()

	// From its first large record on, a file is decoded in this goroutine, to avoid copying large records to a chunk.
	var large *worker
	takeTurn := func() {
		if large == nil {
			r.largeTurn.Lock()
			large = &worker{handle: r.newHandler()}
		}
	}
	defer func() {
		if large != nil {
			large = nil
			runtime.GC() // the memory must be free before the next file takes as much
			r.largeTurn.Unlock()
		}
	}()

	c := spareChunks.Get().(*chunk)
	send := func() {
		c.file = file
		select {
		case r.chunks <- c:
		case <-ctx.Done(): // the next read fails
		}
	}
	defer send()
	return split(content, takeTurn, func(record []byte) error {
		if large != nil {
			return large.take(file, record)
		}
		if len(c.data)+len(record) > chunkSize {
			send()
			c = spareChunks.Get().(*chunk)
		}
		c.data = append(c.data, record...)
		c.records = append(c.records, c.data[len(c.data)-len(record):])
		return nil
	})
}

// worker decodes records on one goroutine.
type worker struct {
	decoder
	handle Handler
}

func (w *worker) take(file int, texts ...[]byte) error {
	for _, text := range texts {
		records, err := w.decode(text)
		if err != nil {
			return err
		}
		for _, record := range records {
			w.handle(file, record)
		}
	}
	return nil
}

func (r *readJob) decodeChunks(ctx context.Context) {
	// On a panic, stop the file readers, or they could wait forever to send this worker a chunk.
	defer func() {
		if cause := recover(); cause != nil {
			r.stop()
			panic(cause)
		}
	}()
	w := worker{handle: r.newHandler()}
	for c := range r.chunks {
		r.noteError(ctx, c.file, w.take(c.file, c.records...))
		spareChunks.Put(&chunk{data: c.data[:0], records: c.records[:0]})
	}
}

// noteError records a file's error. Reading continues, so that one run names up to mostBroken files. An error
// from Azure (an [nsg.Error]) stops the reading, since the other blobs would fail in the same way.
func (r *readJob) noteError(ctx context.Context, file int, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil || ctx.Err() != nil || r.broken[file] != nil {
		return
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = errCutShort
	}
	r.broken[file] = err
	if len(r.broken) == mostBroken || errors.As(err, new(*nsg.Error)) {
		r.stop()
	}
}

// failure returns one error that names every broken file, or nil.
func (r *readJob) failure() error {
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
