package main

import "sync"

// input is stdin as a source of data.
type input struct {
	*app
	announce sync.Once
}

// Read tells a person at a terminal why the command waits.
func (in *input) Read(p []byte) (int, error) {
	in.announce.Do(func() {
		if isTerminal(in.stdin) {
			in.stderr.log("Reading standard input, as - asks. Ctrl-D ends it.")
		}
	})
	return in.stdin.Read(p)
}
