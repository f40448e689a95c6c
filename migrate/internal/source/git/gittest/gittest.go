// Package gittest makes Git repositories for tests.
package gittest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/migrate/tooltest"
)

// Date is the day of every commit.
const Date = "2024-11-04"

// Repository is a work tree in a temporary folder.
type Repository struct {
	T   testing.TB
	Dir string
}

// New creates an empty repository, with a space in its path. It skips the test if git is not installed.
func New(t testing.TB) Repository {
	t.Helper()
	tooltest.OnPath(t, "git")
	r := Repository{T: t, Dir: t.TempDir()}
	r.Git("init", "--quiet", "--initial-branch=main", "the repository")
	return Repository{T: t, Dir: filepath.Join(r.Dir, "the repository")}
}

// Git runs git without the user's settings, and returns its output.
func (r Repository) Git(args ...string) string { return r.GitWithInput("", args...) }

// GitWithInput is [Repository.Git] with a standard input.
func (r Repository) GitWithInput(input string, args ...string) string {
	r.T.Helper()
	settings := []string{"-c", "user.name=Test", "-c", "user.email=t@example.com", "-c", "protocol.file.allow=always"}
	cmd := exec.Command("git", append(settings, args...)...)
	cmd.Dir = r.Dir
	cmd.Stdin = strings.NewReader(input)
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_COMMITTER_DATE=" + Date + "T12:00:00Z",
	}
	output, err := cmd.CombinedOutput()
	if err != nil {
		r.T.Fatalf("git %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return strings.TrimSpace(string(output))
}

// Write saves files by their paths in the repository. An empty text removes the file.
func (r Repository) Write(files map[string]string) {
	r.T.Helper()
	for name, text := range files {
		path := filepath.Join(r.Dir, name)
		err := os.MkdirAll(filepath.Dir(path), 0o750)
		if text == "" {
			err = os.Remove(path)
		} else if err == nil {
			err = os.WriteFile(path, []byte(text), 0o600)
		}
		if err != nil {
			r.T.Fatal(err)
		}
	}
}

// Commit writes the files, commits all changes, and returns the commit's hash.
func (r Repository) Commit(subject string, files map[string]string) string {
	r.T.Helper()
	r.Write(files)
	r.Git("add", "--all")
	r.Git("commit", "--quiet", "--allow-empty", "--message", subject)
	return r.Git("rev-parse", "HEAD")
}
