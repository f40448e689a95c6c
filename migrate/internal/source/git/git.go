// Package git reads a repository's commits through the user's git program.
//
// It runs only plumbing commands that read objects. Nothing is checked out or
// fetched, and no hook, filter or diff driver runs. Start with [Open].
package git

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/program"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// Repository is a work tree, a linked work tree or a submodule. It is not safe for
// concurrent use.
type Repository struct {
	// Top is the real path of the work tree's top folder.
	Top string
	// Shallow is set if the clone lacks the older commits.
	Shallow bool

	ctx        context.Context
	objects    *objectReader
	submodules map[string]*Repository
}

// Commit is one commit of a [Repository.Log].
type Commit struct {
	Hash string
	// Parents are the nearest ancestors among the commits that match the log's globs.
	Parents []string
	// Date is the day of the commit, as in 2024-11-04.
	Date    string
	Subject string
}

// Open opens the repository that contains dir. Canceling ctx also stops all later reads.
func Open(ctx context.Context, dir string) (*Repository, error) {
	if paths.RepositoryRoot(paths.Real(dir)) == "" {
		return nil, &nsg.Error{Message: "the code is not in a Git repository", Hint: "Run in a clone of its repository"}
	}
	r := &Repository{Top: dir, ctx: ctx, submodules: map[string]*Repository{}}
	output, err := r.run("", []string{"rev-parse", "--is-shallow-repository", "--show-toplevel"})
	if err != nil {
		return nil, err
	}
	shallow, top, _ := strings.Cut(strings.TrimSuffix(output, "\n"), "\n")
	r.Shallow = shallow == "true"
	r.Top = paths.Real(top)
	r.objects, err = startObjectReader(r.command("cat-file", "--batch"))
	return r, err
}

// Close ends the git processes that read objects.
func (r *Repository) Close() {
	for _, submodule := range r.submodules {
		submodule.Close()
	}
	r.objects.requests.Close()
	_ = r.objects.cmd.Wait() // each read has reported its own failure
}

// Path converts a path on disk to a slash-separated path from Top, and reports whether it is in the repository.
func (r *Repository) Path(onDisk string) (name string, inside bool) {
	name, inside = paths.Below(r.Top, paths.Real(onDisk))
	return filepath.ToSlash(name), inside
}

// Has reports whether a revision, such as a branch, names a commit in this clone.
func (r *Repository) Has(revision string) bool {
	_, err := r.run("", []string{"rev-parse", "--verify", revision + "^{commit}"})
	return err == nil
}

// Log returns at most limit commits of a revision or a range that change a file
// matching one of the globs. Children come before their parents.
func (r *Repository) Log(revision string, globs []string, limit int) ([]Commit, error) {
	args := []string{
		"rev-list", "--topo-order", "--parents", "--ignore-missing", "--max-count=" + strconv.Itoa(limit),
		"--encoding=UTF-8", "--date=short", "--format=%cd %s", revision,
	}
	output, err := r.run("", args, globs...)
	if err != nil {
		return nil, err
	}
	// Each commit has two lines: "commit HASH PARENT…", then the format.
	lines := strings.Split(output, "\n")
	var commits []Commit
	for i := 0; i+1 < len(lines); i += 2 {
		hashes := strings.Fields(lines[i])
		if len(hashes) < 2 {
			return nil, errors.New("git rev-list printed a line that names no commit")
		}
		date, subject, _ := strings.Cut(lines[i+1], " ")
		subject = strings.ToValidUTF8(subject, "?")
		commits = append(commits, Commit{Hash: hashes[1], Parents: hashes[2:], Date: date, Subject: subject})
	}
	return commits, nil
}

// Mentioning returns the hashes of the commits that add or remove a line with one of the words, ignoring case,
// in a file that matches one of the globs.
func (r *Repository) Mentioning(commits []Commit, words, globs []string) ([]string, error) {
	hashes := strings.Join(lists.Map(commits, func(c Commit) string { return c.Hash + "\n" }), "")
	anyWord := strings.Join(lists.Map(words, regexp.QuoteMeta), "|")
	args := []string{"diff-tree", "--stdin", "-r", "-s", "--no-textconv", "-i", "-G" + anyWord}
	output, err := r.run(hashes, args, globs...)
	return strings.Fields(output), err
}

// Rename is a file that a commit renamed.
type Rename struct {
	From, To string
	// IsGuess is set if the commit renamed an identical file in another folder too, and the folders' names do not
	// confirm how Git has paired the files.
	IsGuess bool
}

// Renames returns the files that a commit renamed, among those that match one of the globs.
func (r *Repository) Renames(hash string, globs []string) (renames []Rename, _ error) {
	args := []string{"diff-tree", "-r", "-z", "-M", "--diff-filter=R", "--no-commit-id", hash}
	output, err := r.run("", args, globs...)
	// Each file has three fields: ":OLD_MODE NEW_MODE OLD_HASH NEW_HASH STATUS", its old name and its new name.
	fields := strings.Split(output, "\x00")
	files := slices.Collect(slices.Chunk(fields[:len(fields)-1], 3))
	for _, alike := range lists.Partition(files, func(file []string) string { return strings.Fields(file[0])[2] }) {
		oldDirs := lists.Unique(lists.Map(alike, func(file []string) string { return path.Dir(file[1]) }))
		for _, file := range alike {
			rename := Rename{From: file[1], To: file[2]}
			hasNewName := func(dir string) bool { return path.Base(dir) == path.Base(path.Dir(rename.To)) }
			isConfirmed := slices.Equal(lists.Filter(oldDirs, hasNewName), []string{path.Dir(rename.From)})
			rename.IsGuess = len(oldDirs) > 1 && !isConfirmed
			renames = append(renames, rename)
		}
	}
	return renames, err
}

// LeftOut returns the files that match one of the globs, and that a sparse checkout leaves out.
func (r *Repository) LeftOut(globs ...string) (names []string) {
	output, _ := r.run("", []string{"ls-files", "-t", "-z"}, globs...) // without an index, nothing is left out
	for entry := range strings.SplitSeq(output, "\x00") {
		if name, isSkipped := strings.CutPrefix(entry, "S "); isSkipped && !paths.Exists(filepath.Join(r.Top, name)) {
			names = append(names, name)
		}
	}
	return names
}

// Glob returns a glob for the files in dir that match pattern. The folder's own
// name is taken literally.
func Glob(dir, pattern string) string {
	return path.Join(globSyntax.ReplaceAllString(dir, `\$0`), pattern)
}

var globSyntax = regexp.MustCompile(`[\\*?[]`)

// overriddenVariables are removed from git's environment. They would point git at another repository, as they do
// inside a hook, or change what a pathspec means.
var overriddenVariables = []string{
	"GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_LITERAL_PATHSPECS", "GIT_NOGLOB_PATHSPECS",
}

func (r *Repository) command(args ...string) *exec.Cmd {
	cmd := program.Command(r.ctx, "git", append([]string{"-c", "core.fsmonitor=false"}, args...)...)
	cmd.Dir = r.Top
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(overriddenVariables, name)
	})
	// GIT_NO_LAZY_FETCH stops a partial clone from fetching the objects that it lacks. For a git that is too old to
	// know that variable, the empty GIT_ALLOW_PROTOCOL forbids every protocol.
	cmd.Env = append(cmd.Env, "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=", "GIT_OPTIONAL_LOCKS=0")
	return cmd
}

// run runs a git command on the files that match one of the globs, or on all files.
func (r *Repository) run(input string, args []string, globs ...string) (string, error) {
	if len(globs) > 0 {
		pathspecs := lists.Map(globs, func(glob string) string { return ":(top,glob)" + glob })
		args = slices.Concat(args, []string{"--"}, pathspecs)
	}
	var stderr bytes.Buffer
	cmd := r.command(args...)
	cmd.Stdin = strings.NewReader(input)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	complaint, _, _ := strings.Cut(stderr.String(), "\n")
	switch {
	case err == nil:
		return string(output), nil
	case errors.Is(err, exec.ErrNotFound):
		return "", &nsg.Error{Message: "git is not installed", Hint: "Install git"}
	}
	return "", fmt.Errorf("git %s failed: %s", args[0], cmp.Or(strings.TrimPrefix(complaint, "fatal: "), err.Error()))
}
