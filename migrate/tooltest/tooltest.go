// Package tooltest finds the outside programs that some tests need. A missing program
// skips the test, or fails it if NSGTIDY_REQUIRE_TOOLS is set, as it is in CI.
package tooltest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// OnPath returns the path of a program on the PATH.
func OnPath(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		missing(t, err)
	}
	return path
}

// Installed returns the path of a file within the folder NSGTIDY_TOOLS. These tools
// are slow, so it also skips the test under -short.
func Installed(t testing.TB, file string) string {
	t.Helper()
	if testing.Short() {
		t.Skip(file + " is too slow for -short")
	}
	path := filepath.Join(os.Getenv("NSGTIDY_TOOLS"), filepath.FromSlash(file))
	_, err := os.Stat(path)
	if err != nil || !filepath.IsAbs(path) {
		missing(t, fmt.Errorf(`NSGTIDY_TOOLS has no %s; set it to what ".ci/run install" prints`, file))
	}
	return path
}

func missing(t testing.TB, err error) {
	t.Helper()
	if os.Getenv("NSGTIDY_REQUIRE_TOOLS") != "" {
		t.Fatal(err)
	}
	t.Skip(err)
}
