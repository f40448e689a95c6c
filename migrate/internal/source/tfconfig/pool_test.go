package tfconfig

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"
)

func TestRootsShareTheFilesOfAModule(t *testing.T) {
	call := block(`module "m"`, `source = "../shared"`)
	dir := files{"a/main.tf": call, "b/main.tf": call, "shared/main.tf": block("locals", "x = 1")}.write(t)
	first := mustLoad(t, filepath.Join(dir, "a"))
	second := mustLoad(t, filepath.Join(dir, "b"))
	if first.Modules[1].Files[0] != second.Modules[1].Files[0] {
		t.Error("the module was parsed twice")
	}
}

func TestTheLimitCountsOnlyFilesInUse(t *testing.T) {
	// A comment counts as many tokens, and is quick to parse.
	comment := "#" + strings.Repeat(",", maxOpenTokens/3)
	read := func() (*Config, error) { return Read(t.Context(), files{"a.tf": comment}.write(t), OpenTofu) }
	var inUse []*Config
	for range 2 {
		config, err := read()
		if err != nil {
			t.Fatal(err)
		}
		inUse = append(inUse, config)
	}
	if _, err := read(); !errors.Is(err, errOverLimit) {
		t.Errorf("beside two roots in use: got %v", err)
	}
	runtime.KeepAlive(inUse)
	if _, err := read(); err != nil {
		t.Errorf("once they are no longer in use: %v", err)
	}
}

func TestLargeFileWithFewTokens(t *testing.T) {
	text := fmt.Sprintf(`{"locals": {"x": %q}}`, strings.Repeat("a", 9<<20))
	config := mustLoad(t, files{"data.tf.json": text}.write(t))
	if config.Root.Locals["x"] == nil {
		t.Error("the local is missing")
	}
}

func TestReadTree(t *testing.T) {
	root := block(`module "m"`, `source = "../shared"`) + block(`module "far"`, `source = "../../far"`) +
		block("locals", `x = module.m.text`)
	tree := fstest.MapFS{
		"root/main.tf":    {Data: []byte(root)},
		"shared/main.tf":  {Data: []byte(block(`output "text"`, `value = file("${path.module}/text.txt")`))},
		"shared/text.txt": {Data: []byte("old")},
	}
	config, err := ReadTree(t.Context(), tree, "root", OpenTofu)
	if err != nil {
		t.Fatal(err)
	}
	if got, _ := config.Root.String(config.Root.Locals["x"]); got != "old" {
		t.Errorf("got %q", got)
	}
	if len(config.Missing) != 1 {
		t.Errorf("missing modules: %v", config.Missing)
	}
}
