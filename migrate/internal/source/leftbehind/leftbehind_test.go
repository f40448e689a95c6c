package leftbehind

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/git/gittest"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/nsg/nsgtest"
)

type files = map[string]string

const (
	webAddress = "azurerm_network_security_group.web"
	randomName = `"web-${random_id.uid.hex}"`
	ruleValues = `
    priority                   = 100
    direction                  = "Inbound"
    access                     = "Allow"
    protocol                   = "Tcp"
    source_address_prefix      = "*"
    source_port_range          = "*"
    destination_address_prefix = "*"
    destination_port_range     = "443"
`
	inlineHTTPS     = "  security_rule {\n    name = \"https\"" + ruleValues + "  }\n"
	standaloneHTTPS = `resource "azurerm_network_security_rule" "https" {
    name                        = "https"
    resource_group_name         = "rg"
    network_security_group_name = azurerm_network_security_group.web.name` + ruleValues + "}\n"
	inlineFromVariable = "  dynamic \"security_rule\" {\n for_each = var.rules\n content {\n name = security_rule.value" +
		ruleValues + "}\n}\n"
)

func group(label, name, body string) string {
	const block = "resource \"azurerm_network_security_group\" %q {\n  name = %s\n  resource_group_name = \"rg\"\n%s}\n"
	return fmt.Sprintf(block, label, name, body)
}

var (
	withRule    = group("web", `"web"`, inlineHTTPS)
	withoutRule = group("web", `"web"`, "")
)

func mainTF(blocks ...string) files { return files{"main.tf": strings.Join(blocks, "")} }

func block(kind string, arguments ...string) string {
	return kind + " {\n" + strings.Join(arguments, "\n") + "\n}\n"
}

// search is one run of Find, for the live rule "https" of the NSG "web" or "web-1a2b".
type search struct {
	dir, name, address string
	varFiles           []string
}

func (s search) run(t testing.TB) declared.History {
	t.Helper()
	config, err := tfconfig.Read(t.Context(), s.dir, tfconfig.OpenTofu)
	if err != nil {
		t.Fatal(err)
	}
	variables, err := tfconfig.ReadVariables(s.dir, s.varFiles, nil)
	if err != nil {
		t.Fatal(err)
	}
	target := NSG{ID: nsg.ID{Subscription: "s", ResourceGroup: "rg", Name: "web"}, Address: webAddress, Undeclared: nsgtest.Rules("HTTPS 100 allow 443")}
	if s.name != "" {
		target.ID.Name = s.name
	}
	if s.address != "" {
		target.Address = s.address
	}
	run := tfconfig.Run{Variables: variables, Complete: len(s.varFiles) > 0}
	return Find(tfconfig.ShareBudget(t.Context()), Root{Config: config, Run: run}, []NSG{target})[0]
}

func TestTheHintAsksForNoVarFileThatWasGiven(t *testing.T) {
	t.Parallel()
	repository := gittest.New(t)
	repository.Commit("first", files{"main.tf": block(`variable "env"`, `default = "dev"`) + group("web", "var.env", ""), "a.tfvars": "other = 1"})
	for want, varFiles := range map[string][]string{
		"with --var-file":              nil,
		"Check that the variable file": {filepath.Join(repository.Dir, "a.tfvars")},
	} {
		if hint := (search{dir: repository.Dir, varFiles: varFiles}).run(t).GapHint; !strings.Contains(hint, want) {
			t.Errorf("got %q, want %q", hint, want)
		}
	}
}

// outcome gives the subject of the commit that left the rule behind, or else the remark or the gap.
func outcome(h declared.History) string {
	if evidence, found := h.LeftBehind["https"]; found {
		return "by " + evidence.Subject
	}
	return h.Remarks["https"] + h.Gap
}

func wantOutcome(t testing.TB, h declared.History, want string) {
	t.Helper()
	if got := outcome(h); !strings.HasPrefix(got, want) || want == "" && got != "" {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestHistories(t *testing.T) {
	t.Parallel()
	moved := block("moved", "from = azurerm_network_security_group.old", "to = "+webAddress)
	removed := func(destroy string) string {
		return block("removed", "from = azurerm_network_security_rule.https", block("lifecycle", "destroy = "+destroy))
	}
	callNet := block(`module "net"`, `source = "./modules/net"`)
	rulesVariable := block(`variable "rules"`)
	for _, test := range []struct {
		name string
		// commits have the subjects 0, 1, 2 and so on.
		commits []files
		search  search
		want    string
	}{
		{name: "dropped", commits: []files{mainTF(withRule), mainTF(withoutRule), mainTF(withoutRule, "# later")}, want: "by 1"},
		{name: "never declared", commits: []files{mainTF(withoutRule), mainTF(withoutRule, "# later")}},
		{name: "still declared", commits: []files{mainTF(withRule), mainTF(withoutRule), mainTF(withRule)}},
		{name: "dropped twice", commits: []files{mainTF(withRule), mainTF(withoutRule), mainTF(withRule), mainTF(withoutRule)}, want: "by 3"},
		{name: "inline, then standalone", commits: []files{mainTF(withRule), mainTF(withoutRule, standaloneHTTPS), mainTF(withoutRule)}, want: "by 2"},
		{name: "only standalone", commits: []files{mainTF(withoutRule, standaloneHTTPS), mainTF(withoutRule)}, want: "was a standalone resource until"},
		{
			name:    "other values",
			commits: []files{mainTF(strings.Replace(withRule, "443", "8443", 1)), mainTF(withoutRule)},
			want:    "was declared with other values",
		},
		{
			name:    "a value from a data source",
			commits: []files{mainTF(strings.Replace(withRule, `"443"`, "data.x.y.port", 1)), mainTF(withoutRule)},
			want:    "by 1",
		},
		{
			name:    "a count that cannot be evaluated",
			commits: []files{mainTF(group("web", `"web"`, "count = data.x.y.n\n"+inlineHTTPS)), mainTF(withoutRule)},
			want:    "may have been declared until",
		},
		{name: "in another NSG", commits: []files{mainTF(withoutRule, group("db", `"db"`, inlineHTTPS)), mainTF(withoutRule)}},
		{name: "the address had another NSG", commits: []files{mainTF(group("web", `"www"`, inlineHTTPS)), mainTF(withoutRule)}},
		{name: "the same name at another address", commits: []files{mainTF(group("old", `"web"`, inlineHTTPS)), mainTF(withoutRule)}, want: "by 1"},
		{
			name:    "a random name at the same address",
			commits: []files{mainTF(group("web", randomName, inlineHTTPS)), mainTF(group("web", randomName, ""))},
			search:  search{name: "web-1a2b"}, want: "by 1",
		},
		{
			name:    "a random name at another address",
			commits: []files{mainTF(group("old", randomName, inlineHTTPS)), mainTF(group("web", randomName, ""))},
			search:  search{name: "web-1a2b"},
		},
		{
			name: "a moved block that is gone again",
			commits: []files{
				mainTF(group("old", randomName, inlineHTTPS)), mainTF(group("web", randomName, inlineHTTPS), moved),
				mainTF(group("web", randomName, "")),
			},
			search: search{name: "web-1a2b"}, want: "by 2",
		},
		{
			name: "the address was taken again after a move",
			commits: []files{
				mainTF(group("old", randomName, inlineHTTPS)), mainTF(group("web", randomName, ""), moved),
				mainTF(group("web", randomName, ""), group("old", randomName, "")),
			},
			search: search{name: "web-1a2b", address: "azurerm_network_security_group.old"},
		},
		{
			name: "released by a removed block that is gone again",
			commits: []files{
				mainTF(withRule), mainTF(withoutRule, standaloneHTTPS), mainTF(withoutRule, removed("false")), mainTF(withoutRule),
			},
			want: "handed over",
		},
		{
			name:    "a removed block that destroys",
			commits: []files{mainTF(withRule), mainTF(withoutRule, standaloneHTTPS), mainTF(withoutRule, removed("true"))},
			want:    "by 2",
		},
		{name: "a moved file", commits: []files{{"nsg.tf": withRule}, {"nsg.tf": "", "main.tf": withRule}, mainTF(withoutRule)}, want: "by 2"},
		{
			name: "a folder that moved twice",
			commits: []files{
				{"a/main.tf": withRule}, {"a/main.tf": withoutRule},
				{"a/main.tf": "", "b/main.tf": withoutRule}, {"b/main.tf": "", "net [prod]/main.tf": withoutRule},
			},
			search: search{dir: "net [prod]"}, want: "by 1",
		},
		{
			name: "two folders that moved at once, and share a file",
			commits: []files{
				{"dev/main.tf": withRule + "# dev", "dev/a.tf": "# a", "prod/main.tf": withoutRule, "prod/a.tf": "# a"},
				{"dev/main.tf": withoutRule + "# dev"},
				{
					"dev/main.tf": "", "dev/a.tf": "", "sandbox/main.tf": withoutRule + "# dev", "sandbox/a.tf": "# a",
					"prod/main.tf": "", "prod/a.tf": "", "live/main.tf": withoutRule, "live/a.tf": "# a",
				},
			},
			search: search{dir: "live"},
		},
		{
			name: "two identical folders that moved at once",
			commits: []files{
				{"dev/main.tf": withRule, "prod/main.tf": withoutRule}, {"dev/main.tf": withoutRule},
				{"dev/main.tf": "", "sandbox/main.tf": withoutRule, "prod/main.tf": "", "live/main.tf": withoutRule},
			},
			search: search{dir: "live"}, want: "commit ",
		},
		{
			name: "identical folders whose parent moved",
			commits: []files{
				{"a/dev/main.tf": withoutRule, "a/prod/main.tf": withRule}, {"a/prod/main.tf": withoutRule},
				{"a/dev/main.tf": "", "b/dev/main.tf": withoutRule, "a/prod/main.tf": "", "b/prod/main.tf": withoutRule},
			},
			search: search{dir: "b/prod"}, want: "by 1",
		},
		{
			name: "a var-file that moved with its folder",
			commits: []files{
				{"a/main.tf": rulesVariable + group("web", `"web"`, inlineFromVariable), "a/env/prod.tfvars": `rules = ["https"]`},
				{"a/env/prod.tfvars": `rules = []`},
				{
					"a/main.tf": "", "b/main.tf": rulesVariable + group("web", `"web"`, inlineFromVariable),
					"a/env/prod.tfvars": "", "b/env/prod.tfvars": `rules = []`,
				},
			},
			search: search{dir: "b", varFiles: []string{"b/env/prod.tfvars"}}, want: "by 1",
		},
		{
			name: "a var-file that came from another folder",
			commits: []files{
				{"a/main.tf": withRule, "envs/prod.tfvars": "x = 1"}, {"a/main.tf": withoutRule},
				{"a/main.tf": "", "b/main.tf": withoutRule, "envs/prod.tfvars": "", "b/prod.tfvars": "x = 1"},
			},
			search: search{dir: "b"}, want: "by 1",
		},
		{
			name:    "a copied folder",
			commits: []files{{"dev/main.tf": withRule}, {"dev/main.tf": withoutRule}, {"prod/main.tf": withoutRule}},
			search:  search{dir: "prod"},
		},
		{
			name: "a module that is gone",
			commits: []files{
				{"main.tf": callNet, "modules/net/main.tf": withoutRule}, {"modules/net/main.tf": withRule},
				{"modules/net/main.tf": withoutRule}, {"main.tf": withoutRule, "modules/net/main.tf": ""},
			},
			want: "by 2",
		},
		{
			name: "rules in terraform.tfvars",
			commits: []files{
				{"main.tf": rulesVariable + group("web", `"web"`, inlineFromVariable), "terraform.tfvars": `rules = ["https"]`},
				{"terraform.tfvars": `rules = []`},
			},
			want: "by 1",
		},
		{
			name: "rules in the run's var-file",
			commits: []files{
				{"main.tf": rulesVariable + group("web", `"web"`, inlineFromVariable), "env/prod.tfvars": `rules = ["https"]`},
				{"env/prod.tfvars": `rules = []`},
			},
			search: search{varFiles: []string{"env/prod.tfvars"}}, want: "by 1",
		},
		{
			name: "rules in another environment's var-file",
			commits: []files{
				{
					"main.tf":         rulesVariable + group("web", `"web"`, inlineFromVariable),
					"env/prod.tfvars": `rules = []`, "env/dev.tfvars": `rules = ["https"]`,
				},
				mainTF(withoutRule),
			},
			search: search{varFiles: []string{"env/prod.tfvars"}},
		},
		{
			name: "rules in a data file that is gone",
			commits: []files{
				{
					"main.tf":    group("web", `"web"`, strings.Replace(inlineFromVariable, "var.rules", `jsondecode(file("rules.json"))`, 1)),
					"rules.json": `[]`,
				},
				{"rules.json": `["https"]`}, {"main.tf": withoutRule, "rules.json": ""},
			},
			want: "by 2",
		},
		{
			name: "the defaults are another environment's",
			commits: []files{
				mainTF(block(`variable "env"`, `default = "dev"`), group("web", "var.env", inlineHTTPS)),
				mainTF(block(`variable "env"`, `default = "dev"`), group("web", "var.env", "")),
			},
			want: "with the variables of this run",
		},
		{name: "behind a broken commit", commits: []files{mainTF(withRule), mainTF(withoutRule), mainTF("resource {"), mainTF(withoutRule)}, want: "by 1"},
		{name: "only in a broken commit", commits: []files{mainTF(withRule, "resource {"), mainTF(withoutRule)}, want: "commit "},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			repository := gittest.New(t)
			for i, changes := range test.commits {
				repository.Commit(fmt.Sprint(i), changes)
			}
			s := test.search
			s.dir = filepath.Join(repository.Dir, s.dir)
			for i, name := range s.varFiles {
				s.varFiles[i] = filepath.Join(repository.Dir, name)
			}
			wantOutcome(t, s.run(t), test.want)
		})
	}
}

// upgraded returns a repository in whose second commit the rule left infra/main.tf.
func upgraded(t testing.TB) (repository gittest.Repository, commit string) {
	repository = gittest.New(t)
	repository.Commit("inline", files{"infra/main.tf": withRule})
	return repository, repository.Commit("upgrade\n\nA body.", files{"infra/main.tf": withoutRule})
}

func infraOf(dir string) search { return search{dir: filepath.Join(dir, "infra")} }

func TestEvidence(t *testing.T) {
	t.Parallel()
	repository, commit := upgraded(t)
	want := nsg.LeftBehind{Commit: commit, Date: gittest.Date, Subject: "upgrade", File: "infra/main.tf"}
	if got := infraOf(repository.Dir).run(t).LeftBehind["https"]; got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	repository.Git("reset", "--quiet", "HEAD^")
	if got := infraOf(repository.Dir).run(t).LeftBehind["https"]; got != (nsg.LeftBehind{File: want.File}) {
		t.Errorf("an uncommitted edit gives %+v", got)
	}
}

func TestMergeNamesTheBranchsCommit(t *testing.T) {
	t.Parallel()
	for _, merged := range []string{"main", "side"} {
		repository := gittest.New(t)
		repository.Commit("inline", files{"infra/main.tf": withRule})
		repository.Git("checkout", "--quiet", "-b", "side")
		repository.Commit("upgrade", files{"infra/main.tf": withoutRule})
		repository.Commit("later", files{"infra/side.tf": "# side"})
		repository.Git("checkout", "--quiet", "main")
		repository.Commit("meanwhile", files{"infra/other.tf": "# main"})
		if merged == "main" {
			repository.Git("checkout", "--quiet", "side")
		}
		repository.Git("merge", "--quiet", "--no-edit", merged)
		wantOutcome(t, infraOf(repository.Dir).run(t), "by upgrade")
	}
}

func TestClones(t *testing.T) {
	t.Parallel()
	origin, _ := upgraded(t)
	origin.Git("config", "uploadpack.allowFilter", "true")
	clone := func(flags ...string) gittest.Repository {
		dir := filepath.Join(t.TempDir(), "clone")
		origin.Git(append([]string{"clone", "--quiet", "file://" + origin.Dir, dir}, flags...)...)
		return gittest.Repository{T: t, Dir: dir}
	}

	worktree := filepath.Join(t.TempDir(), "work tree")
	origin.Git("worktree", "add", "--quiet", "--detach", worktree)
	wantOutcome(t, infraOf(worktree).run(t), "by upgrade")

	outer := gittest.New(t)
	outer.Git("submodule", "--quiet", "add", origin.Dir, "inner")
	wantOutcome(t, infraOf(filepath.Join(outer.Dir, "inner")).run(t), "by upgrade")

	shallow := clone("--depth=1")
	wantOutcome(t, infraOf(shallow.Dir).run(t), "the clone is shallow")
	shallow.Git("fetch", "--quiet", "--unshallow")
	wantOutcome(t, infraOf(shallow.Dir).run(t), "by upgrade")

	partial := clone("--filter=blob:none")
	objects := partial.Git("count-objects", "-v")
	wantOutcome(t, infraOf(partial.Dir).run(t), "commit ")
	if partial.Git("count-objects", "-v") != objects {
		t.Error("objects were fetched")
	}

	behind := clone()
	origin.Commit("unrelated", files{"README": "text"})
	behind.Git("fetch", "--quiet")
	wantOutcome(t, infraOf(behind.Dir).run(t), "by upgrade")
	origin.Commit("needed after all", files{"infra/main.tf": withoutRule + standaloneHTTPS})
	behind.Git("fetch", "--quiet")
	wantOutcome(t, infraOf(behind.Dir).run(t), "the upstream branch declares it")
	behind.Git("checkout", "--quiet", "--detach")
	wantOutcome(t, infraOf(behind.Dir).run(t), "the upstream branch declares it")

	// A pipeline that runs an old commit again has only fetched, so it lacks origin/HEAD.
	behind.Git("remote", "set-head", "origin", "--delete")
	wantOutcome(t, infraOf(behind.Dir).run(t), "the upstream branch declares it")
	behind.Git("update-ref", "refs/remotes/origin/main", "HEAD")
	wantOutcome(t, infraOf(behind.Dir).run(t), "by upgrade")
}

func TestAPushedBranchStillHeedsTheDefaultBranch(t *testing.T) {
	t.Parallel()
	for onMain, want := range map[string]string{
		withRule + "# later":          "by upgrade",
		withoutRule + standaloneHTTPS: "the default branch declares it",
	} {
		repository := gittest.New(t)
		repository.Commit("inline", files{"infra/main.tf": withRule})
		repository.Git("branch", "feature")
		repository.Git("update-ref", "refs/remotes/origin/main", repository.Commit("meanwhile", files{"infra/main.tf": onMain}))
		repository.Git("checkout", "--quiet", "feature")
		repository.Git("branch", "pushed", repository.Commit("upgrade", files{"infra/main.tf": withoutRule}))
		repository.Git("branch", "--set-upstream-to=pushed")
		wantOutcome(t, infraOf(repository.Dir).run(t), want)
	}
}

func TestModuleInASubmoduleOrBehindALink(t *testing.T) {
	t.Parallel()
	modules, _ := upgraded(t)
	repository := gittest.New(t)
	repository.Git("submodule", "--quiet", "add", modules.Dir, "modules")
	repository.Git("-C", "modules", "checkout", "--quiet", "HEAD^")
	if err := os.Symlink("modules/infra", filepath.Join(repository.Dir, "link")); err != nil {
		t.Skip(err)
	}
	repository.Commit("pin", files{"root/main.tf": block(`module "net"`, `source = "../link"`)})
	repository.Git("-C", "modules", "checkout", "--quiet", "main")
	repository.Commit("bump", nil)
	s := search{dir: filepath.Join(repository.Dir, "root"), address: "module.net." + webAddress}
	wantOutcome(t, s.run(t), "by bump")
}

func TestWithoutHistory(t *testing.T) {
	repository, _ := upgraded(t)
	repository.Write(files{"new/main.tf": withoutRule})
	wantOutcome(t, search{dir: filepath.Join(repository.Dir, "new")}.run(t), "no commit has the code")

	empty := gittest.New(t)
	empty.Write(mainTF(withoutRule))
	wantOutcome(t, search{dir: empty.Dir}.run(t), "no commit has the code")

	t.Setenv("GIT_DIR", filepath.Join(empty.Dir, ".git")) // as in a hook of another repository
	wantOutcome(t, infraOf(repository.Dir).run(t), "by upgrade")

	if err := os.RemoveAll(filepath.Join(empty.Dir, ".git")); err != nil {
		t.Fatal(err)
	}
	wantOutcome(t, search{dir: empty.Dir}.run(t), "the code is not in a Git repository")

	t.Setenv("PATH", t.TempDir())
	wantOutcome(t, infraOf(repository.Dir).run(t), "git is not installed")
}

func TestRunsNothingAndWritesNothing(t *testing.T) {
	t.Parallel()
	repository := longHistory(t, 2*maxSample, 10, 12)
	repository.Write(files{".gitattributes": "* filter=spy diff=spy", "infra/untracked.tf": "# new"})
	status := repository.Git("status", "--porcelain")
	index, _ := os.ReadFile(filepath.Join(repository.Dir, ".git", "index"))
	config, _ := os.ReadFile(filepath.Join(repository.Dir, ".git", "config"))
	for _, key := range []string{"core.fsmonitor", "core.pager", "filter.spy.smudge", "filter.spy.clean", "diff.spy.textconv", "diff.external"} {
		repository.Git("config", key, "touch ran; cat")
	}
	wantOutcome(t, infraOf(repository.Dir).run(t), "by 12")

	if after, _ := os.ReadFile(filepath.Join(repository.Dir, ".git", "index")); string(after) != string(index) {
		t.Error("the index was written")
	}
	repository.Write(files{".git/config": string(config)})
	if after := repository.Git("status", "--porcelain"); after != status {
		t.Errorf("git status was\n%s\nand is\n%s", status, after)
	}
}

// longHistory makes commits that each change the NSG's own file, which has ten other
// inline rules. The rule "https" is there from one commit until another.
func longHistory(t testing.TB, commits, from, until int) gittest.Repository {
	var others, stream strings.Builder
	for i := range 10 {
		others.WriteString(strings.Replace(inlineHTTPS, "https", fmt.Sprint("other", i), 1))
	}
	for i := range commits {
		body := fmt.Sprintf("  tags = { revision = %d }\n%s", i, &others)
		if from <= i && i < until {
			body += inlineHTTPS
		}
		text := group("web", `"web"`, body)
		fmt.Fprintf(&stream, "commit refs/heads/main\ncommitter Test <test@example.com> %d +0000\ndata <<END\n%d\nEND\n", 1_700_000_000+i, i)
		fmt.Fprintf(&stream, "M 644 inline infra/main.tf\ndata %d\n%s\n", len(text), text)
	}
	repository := gittest.New(t)
	repository.GitWithInput(stream.String(), "fast-import", "--quiet")
	repository.Git("reset", "--quiet", "--hard")
	return repository
}

func TestLongHistory(t *testing.T) {
	t.Parallel()
	wantOutcome(t, infraOf(longHistory(t, 600, 0, 0).Dir).run(t), "only 150 of the code's 600 commits")
	wantOutcome(t, infraOf(longHistory(t, 600, 0, 598).Dir).run(t), "by 598")
	wantOutcome(t, infraOf(longHistory(t, 600, 501, 502).Dir).run(t), "by 502")
}

// BenchmarkHistory searches 2,000 commits. A rule that was never declared costs the most.
func BenchmarkHistory(b *testing.B) {
	for _, test := range []struct {
		name  string
		until int
		want  string
	}{
		{name: "never declared", want: "only 150"},
		{name: "left behind at the start", until: 1, want: "by 1"},
		{name: "left behind near the end", until: 1990, want: "by 1990"},
	} {
		b.Run(test.name, func(b *testing.B) {
			s := infraOf(longHistory(b, 2000, 0, test.until).Dir)
			for b.Loop() {
				wantOutcome(b, s.run(b), test.want)
			}
		})
	}
}
