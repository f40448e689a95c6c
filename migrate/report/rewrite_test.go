package report

import (
	"strings"
	"testing"
)

func TestDiffIsExactInAPipeAndInertOnATerminal(t *testing.T) {
	r := &Rewrite{Diff: "+\t# \x1b[2J\u202e \r\n"}
	for onTerminal, want := range map[bool]string{false: r.Diff, true: `+    # \x1b[2J\u202e` + "\n"} {
		var got strings.Builder
		if err := r.WriteDiff(&got, Style{}, onTerminal); err != nil || got.String() != want {
			t.Errorf("on a terminal: %t: got %q, %v; want %q", onTerminal, got.String(), err, want)
		}
	}
}
