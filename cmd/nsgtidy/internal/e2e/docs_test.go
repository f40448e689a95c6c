//go:build unix

package e2e

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate/tooltest"
)

// shown is a command in the docs, with the output that they show for it.
type shown struct {
	block           int
	command, output string
}

var fenced = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")

// shownIn returns the commands of a page: each line of an sh block, each line
// after "$ " in a console block, and the examples of the command reference.
func shownIn(page string) []shown {
	var all []shown
	blocks := 0
	for _, m := range fenced.FindAllStringSubmatch(page, -1) {
		language, body := m[1], m[2]
		if _, examples, ok := strings.Cut(body, "\nExamples:\n"); ok {
			language = "sh"
			body, _, _ = strings.Cut(examples, "\n\n")
		}
		if language != "sh" && language != "console" {
			continue
		}
		for line := range strings.Lines(body) {
			if command, prompted := strings.CutPrefix(line, "$ "); prompted || language == "sh" {
				all = append(all, shown{block: blocks, command: strings.TrimSpace(command)})
			} else {
				all[len(all)-1].output += line
			}
		}
		blocks++
	}
	return all
}

// withPrograms puts nsgtidy on the PATH of the cloud's processes, beside the
// system's programs, OpenTofu as terraform, and an az that only lists groups.
func (c *cloud) withPrograms() {
	c.t.Helper()
	bin, path := c.t.TempDir(), c.nsgtidy("").Path
	writeScript(c.t, bin+"/nsgtidy", `exec "`+path+`" "$@"`)
	writeScript(c.t, bin+"/go", `[ "$1 $2" = "run ./cmd/nsgtidy" ] && shift 2 && exec nsgtidy "$@"`)
	export, _ := filepath.Abs(moduleRoot + "/examples/offline-audit/nsgs.json")
	writeScript(c.t, bin+"/az", `[ "$*" = "network nsg list -o json" ] && cat "`+export+`"`)
	if prefix, ok := tools(); ok {
		writeScript(c.t, bin+"/terraform", `exec "`+prefix+`/bin/tofu" "$@"`)
	}
	c.env = append(c.env, "PATH="+bin+":/usr/bin:/bin")
}

func (c *cloud) copyInto(dir, from string) string {
	c.t.Helper()
	if err := os.CopyFS(dir, os.DirFS(from)); err != nil {
		c.t.Fatal(err)
	}
	return dir
}

// shop returns a copy of the offline example, whose groups it makes live.
func (c *cloud) shop() string {
	tooltest.OnPath(c.t, "git")
	dir := c.t.TempDir()
	script, _ := filepath.Abs(moduleRoot + "/examples/offline-audit/make-repository.sh")
	c.command(dir, "/bin/sh", script, dir).withEnv("PATH=" + os.Getenv("PATH")).exits(0)
	var groups []struct {
		ID            string
		SecurityRules []jsontext.Value
	}
	decode(c.t, readFile(c.t, dir+"/nsgs.json"), &groups)
	for _, g := range groups {
		c.put(`{"id": "` + g.ID + `", "location": "westeurope", "properties": {"securityRules": []}}`)
		for _, flat := range g.SecurityRules {
			var rule struct{ ID string }
			decode(c.t, string(flat), &rule)
			c.put(`{"id": "` + rule.ID + `", "properties": ` + string(flat) + `}`)
		}
	}
	return dir
}

// everyday returns a folder with the files that the examples of the help name.
func (c *cloud) everyday(strays ...string) string {
	dir := c.workspace("upgraded")
	c.copyInto(dir+"/infra", workspaces+"/upgraded")
	for i, name := range strays {
		c.putRule(name, 300+i, "Allow", "198.51.100.0/24", "6443")
	}
	live, _ := c.Get(demoGroupID)
	writeFile(c.t, dir+"/nsgs.json", string(live))
	writeFile(c.t, dir+"/plan.json", readFile(c.t, workspaces+"/../plans/upgrade/plan.json"))
	writeFile(c.t, dir+"/infra/network.tf", `module "network" { source = "./network" }`)
	writeFile(c.t, dir+"/infra/network/main.tf", configuration(c.t, "inline"))
	return dir
}

// settings gives, for each page, the folders in which its blocks of commands
// run. The last serves for the rest.
var settings = map[string]func(c *cloud) []string{
	"README.md": func(c *cloud) []string {
		dir := c.everyday()
		return []string{dir, c.shop(), dir}
	},
	"examples/cleanup-by-hand.md":      func(c *cloud) []string { return []string{c.workspace("upgraded")} },
	"examples/offline-audit/README.md": func(c *cloud) []string { return []string{c.shop()} },
	"docs/runbook.md":                  func(c *cloud) []string { return []string{c.everyday()} },
	"docs/audit.md":                    func(c *cloud) []string { return []string{c.shop()} },
	"docs/commands.md":                 func(c *cloud) []string { return []string{c.tofu(c.everyday("office-vpn", "allow-api")).dir} },
	"docs/constellation.md": func(c *cloud) []string {
		c.workspace("upgraded")
		dir := c.workspace("cluster")
		return []string{dir, dir, dir, c.tofu(dir + "/constellation-terraform").dir}
	},
	"docs/review.md": func(c *cloud) []string {
		tf := c.tofu(c.workspace("nested-dynamic"))
		tf.configure(readFile(c.t, workspaces+"/../plans/phantom/main.tf"))
		return []string{tf.dir}
	},
	"docs/migrate.md": func(c *cloud) []string {
		plain, modular := c.t.TempDir(), c.t.TempDir()
		writeFile(c.t, plain+"/infra/main.tf", configuration(c.t, "inline"))
		writeFile(c.t, modular+"/net/main.tf", configuration(c.t, "inline"))
		writeFile(c.t, modular+"/main.tf", "variable \"tiers\" {}\n\nmodule \"net\" {\n  source   = \"./net\"\n  for_each = var.tiers\n}\n")
		writeFile(c.t, modular+"/prod.tfvars", "tiers = { web = 1 }")
		shop := c.shop()
		writeFile(c.t, shop+"/.nsgtidy.yaml", "")
		return []string{plain, modular, shop}
	},
}

func pages(t *testing.T) map[string]string {
	all := map[string]string{}
	for _, pattern := range []string{"*.md", "docs/*.md", "examples/*.md", "examples/*/README.md"} {
		paths, _ := filepath.Glob(filepath.Join(moduleRoot, pattern))
		for _, path := range paths {
			all[strings.TrimPrefix(path, moduleRoot+"/")] = readFile(t, path)
		}
	}
	return all
}

func TestTheCommandsInTheDocs(t *testing.T) {
	for name, page := range pages(t) {
		// Running the tests and the benchmarks is for .ci/run and for people.
		commands := slices.DeleteFunc(shownIn(page), func(s shown) bool { return strings.HasPrefix(s.command, "go test ") })
		if len(commands) == 0 {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if settings[name] == nil {
				t.Fatal("this page shows commands, and has no setting to run them in")
			}
			c := newCloud(t, armsim.Options{})
			c.withPrograms()
			dirs := settings[name](c)
			for _, s := range commands {
				cmd := c.command(dirs[min(s.block, len(dirs)-1)], "/bin/bash", "-o", "pipefail", "-c", s.command)
				screen := onTerminal(t, cmd, true)
				_, _ = io.WriteString(screen, "yes\n") // for whichever command asks
				raw, _ := io.ReadAll(screen)           // a closed terminal reads as an error
				got := colors.ReplaceAllString(string(raw), "")
				got = strings.Replace(got, "yes\n", "", 1) // the terminal echoes the answer at any point of the output
				if code := cmd.wait().code; code != 0 && code != 2 {
					t.Fatalf("%s: exit code %d:\n%s", s.command, code, got)
				}
				for part := range strings.SplitSeq(s.output, "...\n") {
					part = strings.Replace(part, "goes ahead: yes\n", "goes ahead: ", 1)
					var found bool
					if _, got, found = strings.Cut(got, part); !found {
						t.Fatalf("%s does not print:\n%s\nbut:\n%s", s.command, part, raw)
					}
				}
			}
		})
	}
}

func TestTheLinksInTheDocs(t *testing.T) {
	link, heading := regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`), regexp.MustCompile(`(?m)^#+ (.*)$`)
	for name, page := range pages(t) {
		for _, m := range link.FindAllStringSubmatch(fenced.ReplaceAllString(page, ""), -1) {
			path := filepath.Join(moduleRoot, filepath.Dir(name), cmp.Or(m[1], filepath.Base(name)))
			if !exists(path) || m[2] != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(readFile(t, path), -1), func(h []string) bool {
				return strings.NewReplacer(" ", "-", "`", "", ".", "", ",", "").Replace(strings.ToLower(h[1])) == m[2]
			}) {
				t.Errorf("%s: %s leads nowhere", name, m[0])
			}
		}
	}
}
