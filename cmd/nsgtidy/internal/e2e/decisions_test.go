//go:build unix

package e2e

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate/tooltest"
)

func init() {
	settings["docs/estate.md"] = func(c *cloud) []string {
		dir := c.shop()
		writeFile(c.t, dir+"/.nsgtidy.yaml", "")
		return []string{dir}
	}
}

// decide fills in the first cell of a new sheet's rows.
func decide(t *testing.T, path, decision string, rules ...string) {
	text := readFile(t, path)
	for _, rule := range rules {
		text = regexp.MustCompile(`(?m)^(,.*/securityRules/`+regexp.QuoteMeta(rule)+`,)`).ReplaceAllString(text, decision+"$1")
	}
	writeFile(t, path, text)
}

func TestASheetThatLibreOfficeHasSaved(t *testing.T) {
	tooltest.Long(t)
	office := tooltest.OnPath(t, "soffice")
	t.Parallel()
	profile := "-env:UserInstallation=file://" + t.TempDir()
	// The filter's options are the separator, the quote and UTF-8. On import, numbers and dates are detected.
	const asTyped = "--infilter=CSV:44,34,76,1,,0,false,true"
	for name, filter := range map[string]string{"commas": "44,34,76", "semicolons": "59,34,76"} {
		t.Run(name, func(t *testing.T) {
			c := newCloud(t, armsim.Options{})
			dir := c.workspace("upgraded")
			names := []string{"1e5", "007", "mar-1", "TRUE", "7", "100000"}
			for i, rule := range names {
				c.putRule(rule, 300+i, "Allow", "198.51.100.0/24", "808"+string(rune('0'+i)))
			}
			c.put(`{"id": "` + demoGroupID + `/securityRules/formula", "properties": {"priority": 400, "description": "=1+1; Büro, \"a\"",
				"direction": "Inbound", "access": "Allow", "protocol": "Tcp", "sourceAddressPrefix": "*", "sourcePortRange": "*",
				"destinationAddressPrefix": "*", "destinationPortRange": "8090"}}`)
			before := c.rules(demoGroupID)
			c.nsgtidy(dir, "audit", "--terraform", ".", "--save-decisions", "rules.csv").exits(2)
			deleted := []string{"1e5", "007", "mar-1", "TRUE", "formula"}
			decide(t, dir+"/rules.csv", "delete", deleted...)

			c.command(dir, office, profile, "--headless", asTyped, "--convert-to", "csv:Text - txt - csv (StarCalc):"+filter,
				"--outdir", "saved", "rules.csv").withEnv("PATH=/usr/bin:/bin").exits(0)
			saved := readFile(t, filepath.Join(dir, "saved", "rules.csv"))
			wantText(t, saved, "'1e5", "'007", "'=1+1; Büro")
			wantEqual(t, strings.Contains(saved, `"decision";"nsg"`) || strings.Contains(saved, "decision;nsg"), name == "semicolons")

			c.nsgtidy(dir, "clean", "--terraform", ".", "--decisions", "saved/rules.csv", "--yes").exits(0)
			wantEqual(t, c.rules(demoGroupID), slices.DeleteFunc(before, func(rule string) bool { return slices.Contains(deleted, rule) }))
		})
	}
}

func TestTheHintsLeadThroughASheet(t *testing.T) {
	t.Parallel()
	c := newCloud(t, armsim.Options{})
	c.withPrograms()
	dir := c.workspace("upgraded")
	follow := func(r result, command string, code int) result {
		t.Helper()
		hint := regexp.MustCompile(`(?m)^ +(nsgtidy ` + command + `)$`).FindStringSubmatch(r.stdout)
		if hint == nil {
			t.Fatalf("no command like %s in %s", command, r)
		}
		return c.command(dir, "/bin/sh", "-c", strings.Replace(hint[1], "clean", "clean --yes", 1)).exits(code)
	}
	audit := c.nsgtidy(dir, "audit", "--all", "--terraform", ".").exits(2)
	saving := follow(audit, "audit .*--save-decisions rules.csv", 2)
	decide(t, dir+"/rules.csv", "delete", "konnectivity", "join")
	follow(saving, "clean .*--decisions rules.csv", 0)
	wantEqual(t, len(c.rules(demoGroupID)), 12)

	backups, _ := filepath.Glob(dir + "/nsgtidy-backups/*.json")
	c.nsgtidy(dir, "restore", backups[0], "--only", "other/join", "--yes").exits(1)
	c.nsgtidy(dir, "restore", backups[0], "--only", "demo-*/join", "--yes").exits(0)
	wantEqual(t, len(c.rules(demoGroupID)), 13)

	refused := c.nsgtidy(dir, "audit", "--terraform", ".", "--save-decisions", "main.tf").exits(1)
	wantText(t, refused.stderr, "main.tf, which is not a decision sheet")
}

func TestACleanupSaysWhatTheSheetLeavesToDo(t *testing.T) {
	t.Parallel()
	c := newCloud(t, armsim.Options{})
	dir := c.shop()
	c.nsgtidy(dir, "audit", "--terraform", "infra", "--save-decisions", "rules.csv").exits(2)
	clean := []string{"clean", "--terraform", "infra", "--decisions", "rules.csv", "--dry-run"}
	blank := c.nsgtidy(dir, clean...).exits(0).stdout
	wantText(t, blank, `no row of rules.csv has "delete"`)
	wantEqual(t, strings.Contains(blank, "unused-glob") || strings.Contains(blank, "Totals"), false)

	decide(t, dir+"/rules.csv", "delete", "allow-https")
	decide(t, dir+"/rules.csv", "adopt", "temp-ssh")
	decided := c.nsgtidy(dir, clean...).exits(0).stdout
	wantText(t, decided, "nsgtidy migrate --terraform infra --decisions rules.csv")
	wantEqual(t, strings.Contains(decided, "--adopt"), false)
}
