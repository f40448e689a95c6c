//go:build unix

package program

import (
	"bufio"
	"context"
	"io"
	"os"
	"testing"
	"time"
)

func TestCancelEndsAGrandchildThatIgnoresSignals(t *testing.T) {
	output, input, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	cmd := Command(ctx, "sh", "-c", `sh -c 'trap "" TERM INT; echo started; sleep 60' & wait`)
	cmd.Stdout = input
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	_ = input.Close()
	_, _ = bufio.NewReader(output).ReadString('\n')
	cancel()
	_ = cmd.Wait()

	// The pipe ends only when the last process that holds it has.
	_ = output.SetReadDeadline(time.Now().Add(20 * time.Second))
	if _, err := io.ReadAll(output); err != nil {
		t.Errorf("a process is still running: %v", err)
	}
}
