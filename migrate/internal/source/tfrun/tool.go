package tfrun

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/program"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

const (
	// maxLogSize is how much of a program's stderr is searched for the cause of a failure.
	maxLogSize = 64 << 10
	// maxOutputSize bounds an output that is held in memory.
	maxOutputSize = 1 << 30

	binaryHint = "name the program with --terraform-bin, " +
		"or pass the output of `terraform state pull` or `terraform show -json`"
)

// tool is Terraform, OpenTofu or Terragrunt in one folder. Its commands only read.
type tool struct {
	// path is absolute.
	path, dir string
	env       []string
	// lastArgs are appended to the arguments of every command.
	lastArgs []string
	// busy stops two Terragrunt processes from using a unit's cache at once. It is nil for the other programs.
	busy *sync.Mutex
}

func (t tool) describe(args []string) string {
	return "`" + filepath.Base(t.path) + " " + strings.Join(args, " ") + "`"
}

// run runs a command and streams its output to consume, so that no state is ever written to disk. The returned
// stderr may hold secrets; the error never does.
func (t tool) run(ctx context.Context, args []string, consume func(io.Reader) error) (stderr []byte, _ error) {
	if t.busy != nil {
		t.busy.Lock()
		defer t.busy.Unlock()
	}
	running, stop := context.WithCancel(ctx)
	defer stop()
	cmd := program.Command(running, t.path, slices.Concat(args, t.lastArgs)...)
	cmd.Dir = t.dir
	cmd.Env = slices.Concat(cmd.Environ(), quietEnvironment(), t.env)
	var log limitedLog
	output, stdout := io.Pipe()
	cmd.Stdout = stdout
	cmd.Stderr = &log
	if err := cmd.Start(); err != nil {
		return nil, &nsg.Error{Message: "cannot run " + t.describe(args) + ": " + err.Error(), Hint: binaryHint}
	}
	exited := make(chan error, 1)
	go func() {
		exited <- cmd.Wait()
		_ = stdout.Close()
	}()

	err := consume(output)
	// Let the program finish, since its failure may explain bad output. Stop it only if it goes on printing.
	_, end := io.CopyN(io.Discard, output, 1<<20)
	isEndless := end == nil
	if isEndless {
		stop()
		_ = output.Close()
	}
	exit := <-exited
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case exit != nil && !isEndless && !errors.Is(exit, exec.ErrWaitDelay):
		return log, &nsg.Error{
			Message: fmt.Sprintf("%s failed in %s (%v)%s", t.describe(args), t.dir, exit, guessCause(log)),
			Hint:    "run the command there to see its message, which is not repeated here since it may hold secrets",
		}
	}
	return log, err
}

func quietEnvironment() []string {
	// A debug log would bury the cause of a failure, and may store secrets.
	env := []string{
		"TF_INPUT=0", "TF_IN_AUTOMATION=1", "CHECKPOINT_DISABLE=1",
		"TF_LOG=", "TF_LOG_CORE=", "TF_LOG_PROVIDER=", "TF_LOG_PATH=",
	}
	// The commands that we run reject flags that pipelines set for plan and apply, such as -input=false. So clear
	// TF_CLI_ARGS, unless it has a -var, which may name the backend or hold the encryption key.
	if !strings.Contains(os.Getenv("TF_CLI_ARGS"), "-var") {
		env = append(env, "TF_CLI_ARGS=")
	}
	return env
}

// limitedLog keeps the first maxLogSize bytes that are written to it.
type limitedLog []byte

func (l *limitedLog) Write(p []byte) (int, error) {
	*l = append(*l, p[:min(len(p), maxLogSize-len(*l))]...)
	return len(p), nil
}

func (t tool) output(ctx context.Context, args ...string) (stdout, stderr []byte, err error) {
	stderr, err = t.run(ctx, args, func(output io.Reader) (err error) {
		stdout, err = io.ReadAll(io.LimitReader(output, maxOutputSize))
		return err
	})
	return stdout, stderr, err
}

// decode runs a command that prints a state or a plan.
func (t tool) decode(ctx context.Context, sink terraform.StateSink, args ...string) (*terraform.Document, error) {
	var document *terraform.Document
	_, err := t.run(ctx, args, func(output io.Reader) (err error) {
		document, err = terraform.Decode(ctx, output, "the output of "+t.describe(args), sink)
		return err
	})
	return document, err
}

// noWorkspaces is the error text of Terraform and OpenTofu for a backend that has only one state.
const noWorkspaces = "workspaces not supported"

// causes maps patterns in a program's stderr to the likely cause of its failure. The first match wins.
var causes = []struct{ pattern, cause string }{
	{`detected no outputs`, "a unit that it depends on has not been applied"},
	{`error running hook|running \w+_hooks`, "one of its hooks failed"},
	{
		`plan files cannot be transferred|plan file was created by`,
		"another program or version made the plan; choose it with --terraform-bin",
	},
	{`flag provided but not defined`, "a TF_CLI_ARGS variable holds a flag that this command does not take"},
	{
		`unsupported (terraform|opentofu) core version`,
		"required_version rules this program out; choose another with --terraform-bin",
	},
	{`input from user for variable|no value for required variable`, "a variable has no value; set TF_VAR_NAME for it"},
	{`(terraform|tofu) login`, "the backend needs a token, from `login` or TF_TOKEN_HOST"},
	{noWorkspaces, "a workspace is selected, and this backend has none"},
	{
		`initialization required|(terraform|tofu) init|plugin schemas|plugins are not installed`,
		"the folder needs `init`",
	},
	{`decrypt|encrypt`, "the state's encryption key is missing or wrong"},
	{`\b40[13]\b|unauthorized|forbidden|authoriz|requires auth|az login`, "the backend refused the sign-in"},
	{`no such host|connection refused|timeout`, "the backend cannot be reached"},
}

// guessCause explains a failure with a fixed text, since the program's message may quote the state or a credential.
func guessCause(stderr []byte) string {
	for _, known := range causes {
		if regexp.MustCompile(`(?i)` + known.pattern).Match(stderr) {
			return ": it seems that " + known.cause
		}
	}
	return ""
}

func findTool(binary, dir string, config *tfconfig.Config) (tool, error) {
	path, err := programPath(programName(binary, dir, config))
	if err == nil {
		return tool{path: path, dir: dir}, nil
	}
	missing := "neither terraform nor tofu is on the PATH"
	if binary != "" {
		missing = binary + " is not a program that can be run"
	}
	return tool{}, &nsg.Error{
		Message: "a backend, an encrypted state or a binary plan needs Terraform or OpenTofu, and " + missing,
		Hint:    binaryHint,
	}
}

// programPath returns a program's absolute path, since the program is run in another folder.
func programPath(name string) (string, error) {
	path, err := exec.LookPath(name)
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

// programName returns the program that the user names. Otherwise it returns terraform or
// tofu, whichever the folder uses, unless only the other program is installed.
func programName(binary, dir string, config *tfconfig.Config) string {
	if binary != "" {
		return binary
	}
	names := []string{"terraform", "tofu"}
	if usesOpenTofu(dir, config) {
		slices.Reverse(names)
	}
	for _, name := range names {
		if _, err := exec.LookPath(name); err == nil {
			return name
		}
	}
	return names[0]
}

func usesOpenTofu(dir string, config *tfconfig.Config) bool {
	isTofuFile := func(file *tfconfig.File) bool { return tfconfig.Language(file.Path) == ".tofu" }
	// A configuration may serve both programs, so the lock file outranks its .tofu files.
	return usesEncryption(config) || isLockedBy("tofu", dir) ||
		!isLockedBy("terraform", dir) && slices.ContainsFunc(config.Root.Files, isTofuFile)
}

func usesEncryption(config *tfconfig.Config) bool {
	return config.Encrypted || os.Getenv("TF_ENCRYPTION") != ""
}

// isLockedBy reports whether the named program wrote the folder's .terraform.lock.hcl, according to its header.
func isLockedBy(name, dir string) bool {
	lock, _ := readOptional(filepath.Join(dir, lockName))
	return bytes.Contains(lock, []byte(name+" init"))
}

// DialectOf returns the folder's dialect, which decides whether its .tofu files are read. It is OpenTofu unless
// the binary's name, or else the lock file, shows that Terraform runs the folder.
func DialectOf(binary, dir string) tfconfig.Dialect {
	name := strings.ToLower(filepath.Base(binary))
	if !strings.Contains(name, "tofu") && (strings.Contains(name, "terraform") || isLockedBy("terraform", dir)) {
		return tfconfig.Terraform
	}
	return tfconfig.OpenTofu
}
