package main

import (
	"io"
	"os"
	"sync"

	"golang.org/x/term"

	"github.com/nsgtidy/nsgtidy/migrate/report"
)

// stream is stdout or stderr. Progress comes from several goroutines.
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

// log writes one line, in which other people's text stays text.
func (s *stream) log(line string) { _, _ = io.WriteString(s, report.Plain(line)+"\n") }

// sameAs reports whether both go to one terminal, pipe or file.
func (s *stream) sameAs(other *stream) bool {
	a, okA := s.w.(*os.File)
	b, okB := other.w.(*os.File)
	if !okA || !okB {
		return false
	}
	infoA, errA := a.Stat()
	infoB, errB := b.Stat()
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

func isTerminal(v any) bool {
	f, ok := v.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}
