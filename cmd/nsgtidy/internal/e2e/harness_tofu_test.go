package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/migrate/tooltest"
)

// tools returns the conda prefix that has OpenTofu and the provider, if any.
func tools() (prefix string, ok bool) {
	prefix = os.Getenv("NSGTIDY_TOOLS")
	return prefix, filepath.IsAbs(prefix) &&
		exists(filepath.Join(prefix, "bin", "tofu")) &&
		exists(filepath.Join(prefix, "plugins", "registry.terraform.io", "hashicorp", "azurerm"))
}

// requireTofu skips or fails a test that cannot run OpenTofu. A test that calls
// [cloud.tofu] need not call it.
func requireTofu(t testing.TB) (program string) {
	t.Helper()
	tooltest.Installed(t, "plugins/registry.terraform.io/hashicorp/azurerm")
	return tooltest.Installed(t, "bin/tofu")
}

// tofuEnv returns the variables that keep OpenTofu offline and put it on the
// PATH, where nsgtidy looks for it too. It returns none without the tools.
func tofuEnv(t testing.TB, home string) []string {
	t.Helper()
	prefix, ok := tools()
	if !ok {
		return nil
	}
	// The mirror is unpacked, so init links to the provider and does not copy it.
	config := filepath.Join(home, "tofurc")
	writeFile(t, config, fmt.Sprintf("provider_installation {\n  filesystem_mirror {\n    path = %q\n  }\n}\n", filepath.Join(prefix, "plugins")))
	if err := os.Symlink(filepath.Join(prefix, "bin", "tofu"), filepath.Join(home, "tofu")); err != nil {
		t.Fatal(err)
	}
	return []string{
		"TF_CLI_CONFIG_FILE=" + config,
		"CHECKPOINT_DISABLE=1",
		"ARM_RESOURCE_PROVIDER_REGISTRATIONS=none",
		"ARM_PROVIDER_ENHANCED_VALIDATION_LOCATIONS=false",
		"ARM_PROVIDER_ENHANCED_VALIDATION_RESOURCE_PROVIDERS=false",
	}
}

// withEachProgram runs a test as two parallel subtests, with OpenTofu and with Terraform. The test passes the program's
// path to [cloud.initWith].
func withEachProgram(t *testing.T, test func(t *testing.T, program string)) {
	t.Run("OpenTofu", func(t *testing.T) {
		t.Parallel()
		test(t, requireTofu(t))
	})
	t.Run("Terraform", func(t *testing.T) {
		t.Parallel()
		requireTofu(t)
		prefix, _ := tools()
		test(t, filepath.Join(prefix, "terraform", "bin", "terraform"))
	})
}

// tofu is real OpenTofu, or Terraform, in one folder. Its methods end the test on a surprise.
type tofu struct {
	cloud   *cloud
	program string
	dir     string
}

// tofu initialises the configuration in dir with OpenTofu.
func (c *cloud) tofu(dir string) *tofu {
	c.t.Helper()
	return c.initWith(requireTofu(c.t), dir)
}

// initWith initialises the configuration in dir with a program, which becomes the only one on the cloud's PATH.
func (c *cloud) initWith(program, dir string) *tofu {
	c.t.Helper()
	home := filepath.Dir(c.caFile)
	link := filepath.Join(home, filepath.Base(program))
	if !exists(link) {
		if err := errors.Join(os.Remove(filepath.Join(home, "tofu")), os.Symlink(program, link)); err != nil {
			c.t.Fatal(err)
		}
	}
	tf := &tofu{cloud: c, program: program, dir: dir}
	tf.batch("init").exits(0)
	return tf
}

// command prepares any run of OpenTofu.
func (tf *tofu) command(args ...string) *command {
	return tf.cloud.command(tf.dir, tf.program, args...)
}

// batch prepares a subcommand that might otherwise ask questions.
func (tf *tofu) batch(subcommand string, args ...string) *command {
	return tf.command(append([]string{subcommand, "-no-color", "-input=false"}, args...)...)
}

// configure replaces main.tf.
func (tf *tofu) configure(hcl string) {
	tf.cloud.t.Helper()
	writeFile(tf.cloud.t, filepath.Join(tf.dir, "main.tf"), hcl)
}

// savedPlan is one plan in its three forms.
type savedPlan struct {
	file, jsonFile string // absolute, and outside the configuration's folder
	text           string // as printed
}

func (tf *tofu) plan() savedPlan {
	t := tf.cloud.t
	t.Helper()
	dir := t.TempDir()
	p := savedPlan{file: filepath.Join(dir, "plan.tfplan"), jsonFile: filepath.Join(dir, "plan.json")}
	p.text = tf.batch("plan", "-out="+p.file).exits(0).stdout
	writeFile(t, p.jsonFile, tf.command("show", "-json", p.file).exits(0).stdout)
	return p
}

// apply applies the configuration, or the [savedPlan.file] that args end with.
func (tf *tofu) apply(args ...string) result {
	tf.cloud.t.Helper()
	return tf.batch("apply", append([]string{"-auto-approve"}, args...)...).exits(0)
}

// applyFails is apply that has to fail, with an error that contains cause.
func (tf *tofu) applyFails(cause string, args ...string) {
	tf.cloud.t.Helper()
	r := tf.batch("apply", append([]string{"-auto-approve"}, args...)...).exits(1)
	// OpenTofu wraps its messages at any space.
	if !strings.Contains(strings.Join(strings.Fields(r.stderr), " "), cause) {
		tf.cloud.t.Fatalf("apply failed, but not with %q: %s", cause, r)
	}
}
