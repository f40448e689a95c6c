package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/bytesize"
	"github.com/nsgtidy/nsgtidy/migrate/report"
)

// stream is stdout or stderr. It has a lock, since several goroutines report progress.
type stream struct {
	mu    sync.Mutex
	w     io.Writer
	style report.Style
}

func newStream(w io.Writer) *stream {
	s := &stream{w: w}
	if isTerminal(w) {
		s.style.Color = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
		if width, _, err := term.GetSize(int(w.(*os.File).Fd())); err == nil {
			// Longer lines are hard to read.
			s.style.Width = min(width, 120)
		}
	}
	return s
}

func (s *stream) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.w.Write(p)
}

// log writes one line, and escapes what a terminal or a CI agent would act on.
func (s *stream) log(line string) { _, _ = io.WriteString(s, report.Plain(line)+"\n") }

// fileInfo returns nil unless the stream is a file, a pipe or a terminal.
func (s *stream) fileInfo() os.FileInfo {
	file, _ := s.w.(*os.File)
	info, _ := file.Stat() // a nil file gives an error
	return info
}

// sameAs reports whether both streams go to one terminal, pipe or file.
func (s *stream) sameAs(other *stream) bool { return os.SameFile(s.fileInfo(), other.fileInfo()) }

func (s *stream) isRegularFile() bool {
	info := s.fileInfo()
	return info != nil && info.Mode().IsRegular()
}

func isTerminal(v any) bool {
	f, ok := v.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// progressBar shows the progress of a long read. On a terminal it redraws one line. Elsewhere, such as in a CI
// log, it adds a line at intervals. A short read shows nothing.
type progressBar struct {
	out     io.Writer
	redraws bool
	// width is the terminal's width, or 0.
	width int
	every time.Duration

	mu sync.Mutex
	// start is zero between two stages.
	start time.Time
	shown time.Time
	// drawn is the length of the line that is on the terminal.
	drawn int
}

func newProgressBar(s *stream) *progressBar {
	if isTerminal(s.w) && os.Getenv("TERM") != "dumb" {
		return &progressBar{out: s, redraws: true, width: s.style.Width, every: 200 * time.Millisecond}
	}
	return &progressBar{out: s, every: 30 * time.Second}
}

// update implements [migrate.Environment.Progress].
func (b *progressBar) update(stage migrate.Stage, done, total int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	switch {
	case total == 0:
		b.start = time.Time{}
		if b.drawn > 0 {
			b.draw("")
		}
	case b.start.IsZero():
		b.start = now
		b.shown = now
		// Show the bar at once: pulling several Terraform states reports no progress until the first is done.
		if b.redraws && stage == migrate.ReadingSources && total > 1 {
			b.show(stage, done, total)
		}
	case now.Sub(b.shown) >= b.every:
		b.shown = now
		// done may exceed total, since the current hour's flow log blob grows after it is listed.
		b.show(stage, done, max(done, total))
	}
}

func (b *progressBar) show(stage migrate.Stage, done, total int64) {
	share := float64(done) / float64(total)
	figures := fmt.Sprintf("%d of %d", done, total)
	if stage == migrate.ReadingFlowLogs {
		figures = fmt.Sprintf("%s of %s", bytesize.Format(done), bytesize.Format(total))
	}
	if done > 0 {
		left := time.Duration(float64(b.shown.Sub(b.start)) * (1 - share) / share)
		figures += ", " + left.Round(time.Second).String() + " left"
	}
	if !b.redraws {
		fmt.Fprintf(b.out, "%s: %s\n", stage, figures)
		return
	}
	const cells = 20
	line := fmt.Sprintf("%s [%-*s] %s", stage, cells, strings.Repeat("#", int(share*cells)), figures)
	if b.width > 0 && len(line) >= b.width {
		line = figures[:min(len(figures), b.width-1)] // a line that wraps cannot be redrawn
	}
	b.draw(line)
}

func (b *progressBar) draw(line string) {
	fmt.Fprintf(b.out, "\r%-*s\r", b.drawn, line)
	b.drawn = len(line)
}
