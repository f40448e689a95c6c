//go:build unix

package e2e

import (
	"encoding/csv"
	"os"
	"slices"
	"strings"
	"testing"
)

// sheetRecords returns the header and the rows of a decision sheet, and a function that finds a cell.
func sheetRecords(t *testing.T, path string) (records [][]string, cell func(rule, header string) *string) {
	records, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(readFile(t, path), "\ufeff"))).ReadAll()
	wantEqual(t, err, nil)
	return records, func(rule, header string) *string {
		row := slices.IndexFunc(records, func(cells []string) bool { return cells[2] == rule })
		return &records[row][slices.Index(records[0], header)]
	}
}

func approveDeleting(t *testing.T, path string, rules ...string) {
	records, cell := sheetRecords(t, path)
	for _, rule := range rules {
		*cell(rule, "decision") = "delete"
		*cell(rule, "approver") = "network team"
		*cell(rule, "ticket") = "CHG-7"
	}
	var text strings.Builder
	wantEqual(t, csv.NewWriter(&text).WriteAll(records), nil)
	writeFile(t, path, text.String())
}

func TestASheetFromItsRefusalsToOneWrite(t *testing.T) {
	c, dir, git := upgradedInGit(t)
	const office = "198.51.100.0/24"
	c.putRule("ftp", 300, "Allow", office, "21")
	c.putRule("twin", 310, "Allow", office, "21")
	c.putRule("edited", 320, "Allow", office, "8080")
	c.saveAs(author, demoGroupID+"/securityRules/edited")
	before := c.rules(demoGroupID)
	writesBefore := len(c.writes())
	path := dir + "/rules.csv"
	run := func(verb string, flags ...string) *command {
		return c.nsgtidy(dir, append([]string{verb, "--terraform", "."}, flags...)...)
	}

	run("audit", "--history", "--save-decisions", path).exits(2)
	_, cell := sheetRecords(t, path)
	wantText(t, *cell("edited", "last_write"), "by "+author)
	wantText(t, *cell("join", "git_history"), "left behind by "+git(dir, "rev-parse", "--short=7", "HEAD"))
	wantEqual(t, *cell("ftp", "git_history"), "")
	wantEqual(t, *cell("ftp", "if_deleted"), "no change")
	wantEqual(t, *cell("twin", "if_deleted"), "no change")

	approveDeleting(t, path, "ftp", "twin", "edited", "join")
	c.putRule("edited", 320, "Allow", office, "8443")
	refused := run("clean", "--decisions", path, "--yes", "-o", "json").exits(3).group(t)
	refused.wantFinding(t, "closes-traffic")
	refused.wantFinding(t, "stale-decision")
	wantEqual(t, len(c.writes()), writesBefore)

	// Saving over the sheet asks again about the two rows that were refused, and about no other.
	run("audit", "--decisions", path, "--save-decisions", path).exits(2)
	_, cell = sheetRecords(t, path)
	for rule, want := range map[string]string{"ftp": "", "edited": "", "twin": "delete", "join": "delete"} {
		wantEqual(t, rule+": "+*cell(rule, "decision"), rule+": "+want)
	}
	wantText(t, *cell("ftp", "if_deleted"), "closes", "21")
	wantEqual(t, *cell("twin", "approver"), "network team")

	approveDeleting(t, path, "ftp", "edited")
	run("clean", "--decisions", path, "--dry-run", "--atomic", "--save-plan", "plan.json").exits(0)
	wantEqual(t, os.Remove(path), nil)
	done := run("clean", "--saved-plan", "plan.json", "--atomic", "--yes").exits(0)
	wantText(t, strings.Join(strings.Fields(done.stdout), " "), "approved by network team, ticket CHG-7")
	wantEqual(t, len(c.writes()), writesBefore+1)
	// The five orphans whose rows are empty stay.
	deleted := []string{"ftp", "twin", "edited", "join"}
	wantEqual(t, c.rules(demoGroupID), slices.DeleteFunc(before, func(rule string) bool {
		return slices.Contains(deleted, rule)
	}))
}
