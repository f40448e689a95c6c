package tfrun

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/program"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// tool is Terraform, OpenTofu or Terragrunt in one folder.
type tool struct {
	// path is absolute.
	path, dir string
	env       []string
	// lastArgs follow those of each command.
	lastArgs     []string
	isTerragrunt bool
}

// in returns the tool for a workspace. Unlike "workspace select", that changes no file.
func (t tool) in(workspace string) tool {
	t.env = append(slices.Clip(t.env), "TF_WORKSPACE="+workspace)
	return t
}

func (t tool) describe(args []string) string {
	return "`" + filepath.Base(t.path) + " " + strings.Join(args, " ") + "`"
}

func (t tool) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := program.Command(ctx, t.path, slices.Concat(args, t.lastArgs)...)
	cmd.Dir = t.dir
	// A debug log would bury the cause of a failure, and may store secrets.
	cmd.Env = append(cmd.Environ(), "TF_INPUT=0", "TF_IN_AUTOMATION=1", "CHECKPOINT_DISABLE=1",
		"TF_LOG=", "TF_LOG_CORE=", "TF_LOG_PROVIDER=", "TF_LOG_PATH=")
	// These commands refuse the flags that pipelines set for plan and apply, such
	// as -input=false. But a variable may name the backend or hold its key.
	if !strings.Contains(os.Getenv("TF_CLI_ARGS"), "-var") {
		cmd.Env = append(cmd.Env, "TF_CLI_ARGS=")
	}
	cmd.Env = append(cmd.Env, t.env...)
	return cmd
}

// output runs a read-only command. Both outputs may hold secrets, and the error holds none.
func (t tool) output(ctx context.Context, args ...string) (stdout, stderr []byte, err error) {
	out := headWriter{limit: maxOutputSize}
	log := headWriter{limit: maxLogSize}
	cmd := t.command(ctx, args...)
	cmd.Stdout = &out
	cmd.Stderr = &log
	if exit := cmd.Run(); exit != nil && !errors.Is(exit, exec.ErrWaitDelay) {
		return nil, log.head, cmp.Or(ctx.Err(), toolFailure(t.describe(args), t.dir, exit, log.head))
	}
	return out.head, log.head, nil
}

// maxLogSize is how much of a program's stderr is searched for the cause of a failure.
const maxLogSize = 64 << 10

// maxOutputSize bounds an output that is held in memory.
const maxOutputSize = 1 << 30

// read runs a read-only command, and decodes its output as it comes, so that no
// state is ever written to disk.
func (t tool) read(ctx context.Context, state terraform.StateSink, args ...string) (*terraform.Document, error) {
	command := t.describe(args)
	running, stop := context.WithCancel(ctx)
	defer stop()
	cmd := t.command(running, args...)
	stderr := headWriter{limit: maxLogSize}
	output, stdout := io.Pipe()
	cmd.Stdout = stdout
	cmd.Stderr = &stderr
	if err := cmd.Start(); err != nil {
		return nil, &nsg.Error{Message: fmt.Sprintf("cannot run %s: %v", command, err), Hint: binaryHint, Err: err}
	}
	exited := make(chan error, 1)
	go func() {
		exited <- cmd.Wait()
		_ = stdout.Close()
	}()

	doc, err := terraform.Decode(ctx, output, "the output of "+command, state)
	// Let the tool finish, since its failure explains bad output better than we
	// can, unless it has much more to say.
	if _, end := io.CopyN(io.Discard, output, 1<<20); end == nil {
		stop()
		_ = output.Close()
		<-exited
		return nil, err
	}
	exit := <-exited
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case exit != nil && !errors.Is(exit, exec.ErrWaitDelay):
		return nil, toolFailure(command, t.dir, exit, stderr.head)
	}
	return doc, err
}

const binaryHint = "name the program with --terraform-bin, " +
	"or pass the output of `terraform state pull` or `terraform show -json`"

// programs lists what may run a folder: the program that the user names, or
// else the one that the folder uses and then the other.
func programs(binary, dir string, config *tfconfig.Config) []string {
	switch {
	case binary != "":
		return []string{binary}
	case usesOpenTofu(dir, config):
		return []string{"tofu", "terraform"}
	}
	return []string{"terraform", "tofu"}
}

// programName is for advice, so it names a program even if none is installed.
func programName(binary, dir string, config *tfconfig.Config) string {
	names := programs(binary, dir, config)
	for _, name := range names {
		if _, err := exec.LookPath(name); err == nil {
			return name
		}
	}
	return names[0]
}

func findTool(binary, dir string, config *tfconfig.Config) (tool, error) {
	missing := "neither terraform nor tofu is on the PATH"
	if binary != "" {
		missing = binary + " is not a program that can be run"
	}
	for _, name := range programs(binary, dir, config) {
		if path, err := programPath(name); err == nil {
			return tool{path: path, dir: dir}, nil
		}
	}
	return tool{}, &nsg.Error{
		Message: "a backend, an encrypted state or a binary plan needs Terraform or OpenTofu, and " + missing,
		Hint:    binaryHint,
	}
}

// programPath finds a program by an absolute path, which holds in any folder.
func programPath(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

// DialectOf says whether a folder's .tofu files count. They do unless Terraform runs
// it, going by the program that the user names, or else by the lock file's header.
func DialectOf(binary, dir string) tfconfig.Dialect {
	lock, _ := readOptional(filepath.Join(dir, lockName))
	name := strings.ToLower(filepath.Base(binary))
	switch {
	case strings.Contains(name, "tofu"):
		return tfconfig.OpenTofu
	case strings.Contains(name, "terraform"), bytes.Contains(lock, []byte("terraform init")):
		return tfconfig.Terraform
	}
	return tfconfig.OpenTofu
}

func usesOpenTofu(dir string, config *tfconfig.Config) bool {
	lock, _ := readOptional(filepath.Join(dir, lockName)) // its header names the program that wrote it
	switch {
	case config.Encrypted, os.Getenv("TF_ENCRYPTION") != "", bytes.Contains(lock, []byte("tofu init")):
		return true
	case bytes.Contains(lock, []byte("terraform init")):
		return false // a configuration may serve both, and have .tofu files too
	}
	return slices.ContainsFunc(config.Root.Files, func(f *tfconfig.File) bool {
		return strings.HasSuffix(strings.TrimSuffix(f.Path, ".json"), ".tofu")
	})
}

// headWriter keeps the start of what is written to it.
type headWriter struct {
	head  []byte
	limit int
}

func (w *headWriter) Write(p []byte) (int, error) {
	w.head = append(w.head, p[:min(len(p), w.limit-len(w.head))]...)
	return len(p), nil
}
