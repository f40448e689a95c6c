package main

import (
	"io"
	"os"
	"sync"

	"golang.org/x/term"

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

// fileInfo returns nil if the stream is no file, pipe or terminal.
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
