package main

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate"
)

func TestProgressBar(t *testing.T) {
	const bar = "Reading flow logs [#####               ] 1.0 MB of 4.0 MB, 3m0s left"
	const figures = "1.0 MB of 4.0 MB, 3m0s left"
	drawnAndErased := func(line string) string { return "\r" + line + "\r\r" + strings.Repeat(" ", len(line)) + "\r" }
	for want, b := range map[string]*progressBar{
		"Reading flow logs: " + figures + "\n": {},
		drawnAndErased(bar):                    {redraws: true, width: 80},
		drawnAndErased(figures):                {redraws: true, width: 40},
	} {
		synctest.Test(t, func(t *testing.T) {
			var out strings.Builder
			b.out = &out
			b.every = time.Second
			b.update(migrate.ReadingFlowLogs, 1, 4e6)
			time.Sleep(time.Minute)
			b.update(migrate.ReadingFlowLogs, 1e6, 4e6)
			b.update(migrate.ReadingFlowLogs, 2e6, 4e6) // too soon to show
			b.update(migrate.ReadingFlowLogs, 0, 0)
			if out.String() != want {
				t.Errorf("got %q, want %q", out.String(), want)
			}
		})
	}
}
