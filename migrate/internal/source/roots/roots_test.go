package roots

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const (
	group   = `resource "azurerm_network_security_group" "g" {}` + "\n"
	storage = `resource "azurerm_storage_account" "s" {}` + "\n"
	backend = "terraform {\n backend \"azurerm\" {}\n}\n"
)

func call(source string) string { return "module \"m\" {\n source = \"" + source + "\"\n}\n" }

func unit(source string) string { return "terraform {\n source = \"" + source + "\"\n}\n" }

// enter makes a working folder with these files. A text of "-> PATH" makes a link.
func enter(t testing.TB, files map[string]string) {
	t.Chdir(t.TempDir())
	for name, text := range files {
		err := os.MkdirAll(filepath.Dir(name), 0o700)
		if target, isLink := strings.CutPrefix(text, "-> "); isLink {
			if os.Symlink(target, name) != nil {
				t.Skip("needs links")
			}
		} else if err := errors.Join(err, os.WriteFile(name, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
}

// find gives the roots in words, with = for one that is typed, - for unrelated and ? for an error.
func find(t testing.TB, list Patterns, others ...Patterns) string {
	roots, err := Find(t.Context(), list, others...)
	if err != nil {
		return "error: " + err.Error()
	}
	var words []string
	for _, r := range roots {
		word := filepath.ToSlash(r.Path)
		switch {
		case !r.Found:
			word = "=" + word
		case r.Unrelated:
			word = "-" + word
		case r.Err != nil:
			word = "?" + word
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

var repository = map[string]string{
	"stacks/a/main.tf":                      call("./nsg"),
	"stacks/a/nsg/main.tf":                  group,
	"stacks/a/.terraform/modules/x/main.tf": group,
	"stacks/a/.terraform/terraform.tfstate": "",
	"stacks/a/terraform.tfstate":            "",
	"stacks/b/main.tf.json":                 `{"module": {"m": {"source": "../../modules/nsg"}}}`,
	"stacks/b/eu/main.tofu":                 storage,
	"stacks/docs/README.md":                 "",
	"modules/nsg/main.tf":                   group,
	"states/x.tfstate":                      "",
	"states/x.tfstate.backup":               "",
	"odd [1]/r/main.tf":                     group,
}

func TestPatterns(t *testing.T) {
	enter(t, repository)
	for _, c := range []struct{ entries, want string }{
		{entries: "stacks/a,absent,-", want: "=stacks/a =absent =-"},
		{entries: "stacks/*", want: "stacks/a stacks/b"},
		{entries: "stacks/*/", want: "stacks/a stacks/b"},
		{entries: "stacks/b/*", want: "-stacks/b/eu"},
		{entries: "stacks/b/**", want: "stacks/b -stacks/b/eu"},
		{entries: "**", want: "odd [1]/r stacks/a stacks/b -stacks/b/eu"},
		{entries: "odd [1]/*", want: "odd [1]/r"},
		{entries: "**/*.tfstate", want: "stacks/a/terraform.tfstate states/x.tfstate"},
		{entries: "stacks/**,./stacks/a/", want: "=stacks/a stacks/b -stacks/b/eu"},
		{entries: "stacks/**,!stacks/b", want: "stacks/a"},
		{entries: "stacks/**,!stacks/b*", want: "stacks/a"},
		{entries: "stacks/a*/**", want: "stacks/a"},
		{entries: "!**/eu,stacks/**", want: "stacks/a stacks/b"},
		{entries: "stacks/**,!stacks/a", want: "stacks/b -stacks/b/eu"},
		{entries: "stacks/a,stacks/b,!stacks/a", want: "=stacks/b"}, // as a shell expands stacks/*
		{entries: "stacks/*,!**/.terraform/**", want: "stacks/a stacks/b"},
		{entries: "states/*", want: "error: states/* matches no root module, Terragrunt unit or file"},
		{entries: "stack/**", want: "error: stack/** matches no root module, Terragrunt unit or file"},
		{entries: "stacks/*,!stacks/c", want: "error: !stacks/c matches nothing"},
		{entries: "stacks/*,!stacks/c*", want: "error: !stacks/c* matches nothing"},
		{entries: "stacks/*,!stacks", want: ""},
		{entries: "stacks/*[", want: "error: stacks/*[ is not a valid pattern"},
		{entries: "!", want: "error: ! is not a valid pattern"},
	} {
		if got := find(t, Patterns{Entries: strings.Split(c.entries, ",")}); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.entries, got, c.want)
		}
	}
}

func TestAnotherListsExclusionSparesWhatIsTyped(t *testing.T) {
	enter(t, repository)
	other := Patterns{Dir: "stacks", Entries: []string{"!a", "!b"}}
	if got := find(t, Patterns{Entries: []string{"stacks/*", "stacks/b"}}, other); got != "=stacks/b" {
		t.Errorf("got %s", got)
	}
}

func TestWhatIsARoot(t *testing.T) {
	for name, c := range map[string]struct {
		files map[string]string
		want  string
	}{
		"a called module":          {files: map[string]string{"a/m.tf": call("../m"), "m/m.tf": group}, want: "a"},
		"called, with a state":     {files: map[string]string{"a/m.tf": call("../m"), "m/m.tf": group, "m/terraform.tfstate": ""}, want: "a m"},
		"called, with a backend":   {files: map[string]string{"a/m.tf": call("../m"), "m/m.tf": group + backend}, want: "a m"},
		"broken HCL":               {files: map[string]string{"a/m.tf": "{"}, want: "a"},
		"a module that is missing": {files: map[string]string{"a/m.tf": call("acme/nsg/azurerm")}, want: "a"},
		"a hidden folder":          {files: map[string]string{".infra/m.tf": group, ".git/m.tf": group}, want: ".infra"},
		"a link to a root":         {files: map[string]string{"a": "-> z", "z/m.tf": group, "z/up": "-> .."}, want: "z"},
		"units and their modules": {files: map[string]string{
			"live/terragrunt.hcl":                  "remote_state {}",
			"live/a/terragrunt.hcl":                unit("../../modules//nsg"),
			"live/a/.terragrunt-cache/x/y/main.tf": group,
			"live/b/terragrunt.hcl":                unit("${get_repo_root()}/modules//rule"),
			"live/c/terragrunt.hcl":                unit("git::https://example.com/infra.git//modules/hub?ref=v1"),
			"live/d/terragrunt.hcl":                unit("../../modules/storage"),
			"modules/nsg/m.tf":                     group + backend,
			"modules/rule/m.tf":                    group,
			"modules/hub/m.tf":                     group,
			"modules/storage/m.tf":                 storage,
		}, want: "live/a live/b live/c -live/d"},
		"a unit above another": {files: map[string]string{"a/terragrunt.hcl": "include {}", "a/b/terragrunt.hcl": ""}, want: "a a/b"},
		"stacks": {files: map[string]string{
			"a/terragrunt.stack.hcl":               `unit "u" { source = "../catalog/u" }`,
			"a/.terragrunt-stack/u/terragrunt.hcl": "",
			"b/terragrunt.stack.hcl":               "",
			"catalog/u/terragrunt.hcl":             "",
		}, want: "a/.terragrunt-stack/u ?b"},
	} {
		t.Run(name, func(t *testing.T) {
			enter(t, c.files)
			if got := find(t, Patterns{Entries: []string{"."}, Recursive: true}); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

// FuzzPatterns holds any pattern to this: it finds no module and no cache, and
// the same pattern as an exclusion leaves none of its matches.
func FuzzPatterns(f *testing.F) {
	for _, seed := range []string{"**", "*/*", "stacks/*", "**/*.tfstate", "*/{a,b}/**", "s*[", "*/./b//", `*\`, "**/**/eu", "*/{a}*"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !strings.Contains(text, "*") || !filepath.IsLocal(text) || strings.Contains(text, "..") || text[0] == '!' {
			t.Skip("not a pattern within the folder")
		}
		enter(t, repository)
		roots, err := Find(t.Context(), Patterns{Entries: []string{text}})
		if err != nil {
			return
		}
		for _, r := range roots {
			searchedFromAbove := strings.HasPrefix(text, "*")
			if searchedFromAbove && (strings.Contains(r.Path, ".terraform") || filepath.Base(r.Path) == "nsg") {
				t.Errorf("found %s", r.Path)
			}
		}
		left, _ := Find(t.Context(), Patterns{Entries: []string{text, "../outside", "!" + text}})
		if len(left) != 1 || left[0].Path != "../outside" || left[0].Found {
			t.Errorf("its exclusion left %v", left)
		}
	})
}
