package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/bytesize"
)

// progressBar shows how far a long read has got. On a terminal it redraws one
// line. In a pipeline's log it adds a line now and then. A short read shows nothing.
type progressBar struct {
	out     io.Writer
	title   string
	redraws bool
	// width is the terminal's, or 0.
	width int
	every time.Duration

	mu           sync.Mutex
	start, shown time.Time
	// drawn is the length of the line that is on the terminal.
	drawn int
}

func newProgressBar(s *stream, title string) *progressBar {
	b := &progressBar{out: s, title: title, every: 30 * time.Second}
	if isTerminal(s.w) && os.Getenv("TERM") != "dumb" {
		b.redraws, b.width, b.every = true, s.style.Width, 200*time.Millisecond
	}
	return b
}

// update may be called from several goroutines.
func (b *progressBar) update(done, total int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	if b.start.IsZero() {
		b.start, b.shown = now, now
	}
	if now.Sub(b.shown) < b.every || done == 0 {
		return
	}
	b.shown = now
	// A blob of the current hour grows after it was listed.
	share := float64(done) / float64(max(done, total))
	left := time.Duration(float64(now.Sub(b.start)) * (1 - share) / share).Round(time.Second)
	figures := fmt.Sprintf("%s of %s, %s left", bytesize.Format(done), bytesize.Format(max(done, total)), left)
	if !b.redraws {
		fmt.Fprintf(b.out, "%s: %s\n", b.title, figures)
		return
	}
	const cells = 20
	line := fmt.Sprintf("%s [%-*s] %s", b.title, cells, strings.Repeat("#", int(share*cells)), figures)
	if b.width > 0 && len(line) >= b.width {
		line = figures[:min(len(figures), b.width-1)] // a line that wraps cannot be redrawn
	}
	b.draw(line)
}

func (b *progressBar) draw(line string) {
	fmt.Fprintf(b.out, "\r%-*s\r", b.drawn, line)
	b.drawn = len(line)
}

func (b *progressBar) erase() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.drawn > 0 {
		b.draw("")
	}
}
