package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

func TestSlipsAreNamed(t *testing.T) {
	for _, c := range []struct{ line, problem, hint string }{
		{line: "# B\xfcro", problem: "line 4: the file is not UTF-8", hint: "save it as UTF-8"},
		{line: "owner: @network", problem: "line 4: a value that starts with @", hint: "in quotes"},
		{line: "rules: [a, *-vpn]", problem: "line 4: a value that starts with *", hint: "in quotes"},
		{line: "rules: *", problem: "line 4: a value that starts with *", hint: "in quotes"},
		{line: "ticket: see: wiki", problem: `line 4: a value that holds ": "`, hint: "in quotes"},
		{line: "rules: [[a]]", problem: "line 4: an entry is a list", hint: "in quotes"},
		{line: "owner: [ann, bo]", problem: "line 4: owner takes one text", hint: "in quotes"},
		{line: "ticket: #142", problem: "line 4: ticket is empty, since YAML takes #142", hint: "in quotes"},
		{line: "owner: #network", problem: "line 4: owner is empty", hint: "in quotes"},
		{line: "expires:", problem: "line 4: expires is empty", hint: "leave out the key"},
		{line: `expires: ""`, problem: "line 4: expires is empty", hint: "leave out the key"},
		{line: "\towner: ann", problem: "line 4: it is indented with a tab", hint: "spaces"},
		{line: "owner: \"ann", problem: "not valid YAML", hint: "is closed"},

		{line: `ticket: "#142"`},
		{line: "ticket: https://example.com/a#142 # the old one"},
		{line: "owner: # nobody yet"},
		{line: "owner: ann@example.com, Büro"},
	} {
		_, err := parseConfig([]byte("waive:\n- code: exposed\n  reason: old\n  " + c.line + "\n"))
		if (err == nil) != (c.problem == "") || !strings.Contains(fmt.Sprint(err), c.problem) || !strings.Contains(nsg.Hint(err), c.hint) {
			t.Errorf("%q: got %v (%s), want %s (%s)", c.line, err, nsg.Hint(err), c.problem, c.hint)
		}
	}
}
