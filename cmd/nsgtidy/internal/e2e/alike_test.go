//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func TestFiftyRootsThatFailAlikeAreOneMessage(t *testing.T) {
	for cause, files := range map[string]map[string]string{
		"lacks settings":      {"backend.tf": remoteBackend},
		"is on the PATH":      {"backend.tf": strings.Replace(remoteBackend, "azurerm", "s3", 1)},
		"is not on the PATH":  {"terragrunt.hcl": ""},
		"cut short":           {"terraform.tfstate": `{"version": 4, "resources": [`},
		"unknown key \"kep\"": {".nsgtidy.yaml": "kep: a"},
	} {
		t.Run(cause, func(t *testing.T) {
			r := newRepository(t)
			for i := range 50 {
				r.write(fmt.Sprintf("stacks/app%d/main.tf", i), r.data("web/main.tf"))
				for name, text := range files {
					r.write(fmt.Sprintf("stacks/app%d/%s", i, name), text)
				}
			}
			wantOneMessage := func(output, count string) {
				t.Helper()
				output = strings.Join(strings.Fields(output), " ")
				if strings.Count(output, cause) != 1 || !strings.Contains(output, count) {
					t.Errorf("want %q once, with %q:\n%s", cause, count, output)
				}
			}
			audit := func() result { return r.in(".", "audit --terraform stacks/*").withEnv("PATH=" + t.TempDir()).exits(1) }
			wantOneMessage(audit().stderr, "more")

			r.addRoots("web") // with a root that can be read, there is a report
			withReport := audit()
			wantOneMessage(withReport.stdout, "(50 in all)")
			wantOneMessage(withReport.stderr, "(50 in all)")
		})
	}
}

func TestModulesThatAreNotInstalledAreOneWarning(t *testing.T) {
	r := newRepository(t)
	for i := range 49 {
		r.write(fmt.Sprintf("m%d.tf", i), fmt.Sprintf(`module "m%d" { source = "acme/nsg/azurerm" }`, i))
	}
	summary := r.in(".", "migrate").exits(0).stderr
	wantText(t, summary, "49 modules")
	wantEqual(t, strings.Count(summary, "module-not-seen"), 1)
}
