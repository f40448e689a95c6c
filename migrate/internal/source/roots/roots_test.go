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
func find(t testing.TB, list List, others ...List) string {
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
		{"stacks/a,absent,-", "=stacks/a =absent =-"},
		{"stacks/*", "stacks/a stacks/b"},
		{"stacks/*/", "stacks/a stacks/b"},
		{"stacks/b/*", "-stacks/b/eu"},
		{"stacks/b/**", "stacks/b -stacks/b/eu"},
		{"**", "odd [1]/r stacks/a stacks/b -stacks/b/eu"},
		{"odd [1]/*", "odd [1]/r"},
		{"**/*.tfstate", "stacks/a/terraform.tfstate states/x.tfstate"},
		{"stacks/**,./stacks/a/", "=stacks/a stacks/b -stacks/b/eu"},
		{"stacks/**,!stacks/b", "stacks/a"},
		{"stacks/**,!stacks/b*", "stacks/a"},
		{"stacks/a*/**", "stacks/a"},
		{"!**/eu,stacks/**", "stacks/a stacks/b"},
		{"stacks/**,!stacks/a", "stacks/b -stacks/b/eu"},
		{"stacks/a,stacks/b,!stacks/a", "=stacks/b"}, // as a shell expands stacks/*
		{"stacks/*,!**/.terraform/**", "stacks/a stacks/b"},
		{"states/*", "error: states/* matches no root module, Terragrunt unit or file"},
		{"stack/**", "error: stack/** matches no root module, Terragrunt unit or file"},
		{"stacks/*,!stacks/c", "error: !stacks/c matches nothing"},
		{"stacks/*,!stacks/c*", "error: !stacks/c* matches nothing"},
		{"stacks/*,!stacks", ""},
		{"stacks/*[", "error: stacks/*[ is not a valid pattern"},
		{"!", "error: ! is not a valid pattern"},
	} {
		if got := find(t, List{Entries: strings.Split(c.entries, ",")}); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.entries, got, c.want)
		}
	}
}

func TestAnotherListsExclusionSparesWhatIsTyped(t *testing.T) {
	enter(t, repository)
	other := List{Dir: "stacks", Entries: []string{"!a", "!b"}}
	if got := find(t, List{Entries: []string{"stacks/*", "stacks/b"}}, other); got != "=stacks/b" {
		t.Errorf("got %s", got)
	}
}

func TestWhatIsARoot(t *testing.T) {
	for name, c := range map[string]struct {
		files map[string]string
		want  string
	}{
		"a called module":          {map[string]string{"a/m.tf": call("../m"), "m/m.tf": group}, "a"},
		"called, with a state":     {map[string]string{"a/m.tf": call("../m"), "m/m.tf": group, "m/terraform.tfstate": ""}, "a m"},
		"called, with a backend":   {map[string]string{"a/m.tf": call("../m"), "m/m.tf": group + backend}, "a m"},
		"broken HCL":               {map[string]string{"a/m.tf": "{"}, "a"},
		"a module that is missing": {map[string]string{"a/m.tf": call("acme/nsg/azurerm")}, "a"},
		"a hidden folder":          {map[string]string{".infra/m.tf": group, ".git/m.tf": group}, ".infra"},
		"a link to a root":         {map[string]string{"a": "-> z", "z/m.tf": group, "z/up": "-> .."}, "z"},
		"units and their modules": {map[string]string{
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
		}, "live/a live/b live/c -live/d"},
		"a unit above another": {map[string]string{"a/terragrunt.hcl": "include {}", "a/b/terragrunt.hcl": ""}, "a a/b"},
		"stacks": {map[string]string{
			"a/terragrunt.stack.hcl":               `unit "u" { source = "../catalog/u" }`,
			"a/.terragrunt-stack/u/terragrunt.hcl": "",
			"b/terragrunt.stack.hcl":               "",
			"catalog/u/terragrunt.hcl":             "",
		}, "a/.terragrunt-stack/u ?b"},
	} {
		t.Run(name, func(t *testing.T) {
			enter(t, c.files)
			if got := find(t, List{Entries: []string{"."}, Recursive: true}); got != c.want {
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
		roots, err := Find(t.Context(), List{Entries: []string{text}})
		if err != nil {
			return
		}
		for _, r := range roots {
			searchedFromAbove := strings.HasPrefix(text, "*")
			if searchedFromAbove && (strings.Contains(r.Path, ".terraform") || filepath.Base(r.Path) == "nsg") {
				t.Errorf("found %s", r.Path)
			}
		}
		left, _ := Find(t.Context(), List{Entries: []string{text, "../outside", "!" + text}})
		if len(left) != 1 || left[0].Path != "../outside" || left[0].Found {
			t.Errorf("its exclusion left %v", left)
		}
	})
}
