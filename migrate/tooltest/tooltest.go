// Package tooltest decides which tests run. A test that lacks an outside program is skipped,
// or fails if NSGTIDY_REQUIRE_TOOLS is set. Slow tests run only if NSGTIDY_LONG is set. CI sets both.
package tooltest

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// IsLongRun reports whether slow tests run, and random tests use all their seeds.
func IsLongRun() bool { return os.Getenv("NSGTIDY_LONG") != "" && !testing.Short() }

// Long skips a slow test unless [IsLongRun] is true.
func Long(t testing.TB) {
	t.Helper()
	if !IsLongRun() {
		t.Skip("this test is slow; set NSGTIDY_LONG=1 to run it")
	}
}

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
