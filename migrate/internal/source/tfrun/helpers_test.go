package tfrun

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/claims"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

const (
	testdata  = "../../../testdata"
	groupType = "azurerm_network_security_group"
	ruleType  = "azurerm_network_security_rule"
	secret    = "s3cret"
)

func TestMain(m *testing.M) {
	for _, name := range []string{"TF_DATA_DIR", "TF_WORKSPACE", "TF_ENCRYPTION", "TF_CLI_ARGS"} {
		_ = os.Unsetenv(name)
	}
	m.Run()
}

type files map[string]string

func (f files) write(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range f {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func fixture(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(testdata, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func stdin(text string) Options { return Options{Stdin: strings.NewReader(text)} }

// summary gives a source's claims on one line, or its error and hint.
func summary(s *claims.Source, err error) string {
	if err != nil {
		return shorten("error: " + err.Error() + "; " + nsg.Hint(err))
	}
	var groups []string
	for _, g := range s.Groups {
		parts := []string{g.ID.Name + ":", [...]string{"unknown", "none", "enforced", "ignored"}[g.Enforcement]}
		add := func(when bool, word string) {
			if when {
				parts = append(parts, word)
			}
		}
		add(g.Resource.Address == "", "rules-only")
		add(g.HCLSeen, "hcl")
		add(g.NamesFromVariables, "variables")
		parts = append(parts, claimSummary(g.Claims)...)
		add(g.Deposed, "deposed")
		groups = append(groups, strings.Join(parts, " "))
	}
	for _, c := range s.Loose {
		where := cmp.Or(c.Group.ResourceGroup, "*") + "/" + cmp.Or(c.Group.Name, "*")
		groups = append(groups, where+": "+claimSummary([]declared.Claim{c.Claim})[0])
	}
	return shorten(strings.Join(groups, "; "))
}

var shorten = strings.NewReplacer(groupType, "GROUP", ruleType, "RULE").Replace

// claimSummary counts the claims that have values. It names those that have none,
// and gives the address of those that have no name.
func claimSummary(claims []declared.Claim) (words []string) {
	for _, kind := range []declared.ClaimKind{declared.Inline, declared.Mirrored, declared.Standalone} {
		n := 0
		for _, c := range claims {
			if c.Kind == kind && c.IsWhole() && !c.Expected {
				n++
			}
		}
		if n > 0 {
			words = append(words, fmt.Sprintf("%s=%d", kind, n))
		}
	}
	for _, c := range claims {
		switch {
		case c.Expected:
			words = append(words, "expected("+c.Name+")")
		case !c.IsWhole(), c.Kind.IsLeaving():
			words = append(words, fmt.Sprintf("%s(%s)", c.Kind, cmp.Or(c.Name, "? "+c.Origin.Address)))
		}
	}
	return words
}

func expect(t *testing.T, source string, opts Options, want string) *claims.Source {
	t.Helper()
	s, err := Read(t.Context(), source, opts)
	if got := summary(s, err); got != want {
		t.Fatalf("%s:\n got %s\nwant %s", source, got, want)
	}
	return s
}

func expectRefusal(t *testing.T, source string, opts Options, want string) {
	t.Helper()
	s, err := Read(t.Context(), source, opts)
	if got := summary(s, err); nsg.Hint(err) == "" || !strings.Contains(got, want) || strings.Contains(got, secret) {
		t.Errorf("%s:\n got %s\nwant an error with a hint and %q", source, got, want)
	}
}

// The rest builds JSON in the shapes that Terraform writes.

func list(elements ...string) string { return "[" + strings.Join(elements, ",") + "]" }

func groupID(name string) string {
	return nsg.ID{Subscription: "s", ResourceGroup: "rg", Name: name}.String()
}

func ruleBody(name string) string {
	return fmt.Sprintf(`"name":%q,"priority":100,"direction":"Inbound","access":"Allow","protocol":"Tcp",`+
		`"source_address_prefix":"*","source_port_range":"*","destination_address_prefix":"*","destination_port_range":"443"`, name)
}

func groupValues(name string, rules ...string) string {
	inline := texts(rules, func(r string) string { return "{" + ruleBody(r) + "}" })
	return fmt.Sprintf(`{"id":%q,"name":%q,"resource_group_name":"rg","security_rule":%s}`, groupID(name), name, list(inline...))
}

func ruleValues(group, name string) string {
	return fmt.Sprintf(`{"id":%q,%s}`, groupID(group)+"/securityRules/"+name, ruleBody(name))
}

func state(resources ...string) string { return `{"version":4,"resources":` + list(resources...) + "}" }

func resource(module, kind, name string, values ...string) string {
	instances := texts(values, func(v string) string { return `{"attributes":` + v + "}" })
	return fmt.Sprintf(`{"module":%q,"mode":"managed","type":%q,"name":%q,"instances":%s}`, module, kind, name, list(instances...))
}

func block(kind, name string, lines ...string) string {
	return fmt.Sprintf("resource %q %q {\n%s\n}\n", kind, name, strings.Join(lines, "\n"))
}

func texts[T any](list []T, text func(T) string) (all []string) {
	for _, v := range list {
		all = append(all, text(v))
	}
	return all
}

// Read reads a file, or a folder in its selected workspace.
func Read(ctx context.Context, path string, opts Options) (*claims.Source, error) {
	if !paths.IsFolder(path) {
		return ReadFile(ctx, path, opts)
	}
	f, err := OpenFolder(ctx, path, opts)
	if err != nil {
		return nil, err
	}
	return f.Read(ctx, f.Selected)
}
