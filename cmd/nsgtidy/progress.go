package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/bytesize"
)

// progressBar shows how far a long read has got. On a terminal it redraws one
// line. In a pipeline's log it adds a line now and then. A short read shows nothing.
type progressBar struct {
	out     io.Writer
	redraws bool
	// width is the terminal's, or 0.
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

// update is [migrate.Environment.Progress].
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
		// Pulls of several states may all take long, with no progress until the first ends.
		if b.redraws && stage == migrate.ReadingSources && total > 1 {
			b.show(stage, done, total)
		}
	case now.Sub(b.shown) >= b.every:
		b.shown = now
		// A blob of the current hour grows after it was listed.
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
