//go:build unix

package logfile

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"
)

func TestAPipeDoesNotOutwaitItsContext(t *testing.T) {
	inFolderWith(t, map[string]string{"logs/a": log("1")})
	if err := errors.Join(syscall.Mkfifo("silent", 0o600), syscall.Mkfifo("logs/unopened", 0o600)); err != nil {
		t.Fatal(err)
	}
	writer, err := os.OpenFile("silent", os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	for _, path := range []string{"silent", "logs/unopened", "logs"} {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		_, err := Find(ctx, testKind, []string{path}, nil)
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s: got %v", path, err)
		}
	}
	if left, _ := filepath.Glob("nsgtidy-*"); len(left) > 0 {
		t.Errorf("%s was left behind", left)
	}
}
