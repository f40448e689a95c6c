package sheet

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

const (
	webID = "/subscriptions/s/resourceGroups/rg/providers/Microsoft.Network/networkSecurityGroups/web"
	// plain has the columns that are read, and ID stands for the start of a rule's id.
	plain = "decision,nsg,rule,ticket,id,fingerprint\ndelete,web,ftp,7,ID/ftp,v1-r0a\nkeep,web,'007,,ID/007,v1-r0b\n"
)

var web = nsg.ID{Subscription: "s", ResourceGroup: "rg", Name: "web"}

func withIDs(text string) []byte { return []byte(strings.ReplaceAll(text, "ID/", webID+rulesSegment)) }

func summary(s *Sheet) string {
	var rows []string
	for _, d := range s.Decisions {
		rows = append(rows, fmt.Sprintf("%s/%s=%s%s", d.NSG.Name, d.Rule, d.Choice, d.Ticket))
	}
	return strings.Join(rows, " ")
}

func TestFormsOfOneSheet(t *testing.T) {
	edit := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(plain) }
	for name, text := range map[string]string{
		"as written":           plain,
		"semicolons":           edit(",", ";", "\n", "\r\n"),
		"tabs":                 edit(",", "\t"),
		"old Macintosh":        edit("\n", "\r"),
		"a title":              "Review \"2027\", with fingerprint\n\n" + plain,
		"Excel's sep line":     "sep=;\n" + edit(",", ";"),
		"spaces and case":      edit("decision,", " Decision , ", "delete,", "DELETE\u00a0,"),
		"empty rows and notes": edit("\nkeep", "\n,,,,,\n\nask the shop team,,,,,\nkeep"),
		"007 became a number":  edit("'007", "7"),
		"moved columns":        "fingerprint,mine,id,ticket,decision\nv1-r0a,\"a\nb\",ID/ftp,7,delete\nv1-r0b,,ID/007,,keep",
		"Macintosh, two lines": "fingerprint,mine,id,ticket,decision\rv1-r0a,\"a\nb\",ID/ftp,7,delete\rv1-r0b,,ID/007,,keep",
		"a Windows code page":  "B\xfcro\n" + plain,
	} {
		s, err := parse("rules.csv", withIDs(text))
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got := summary(s); got != "web/ftp=delete7 web/007=keep" {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestBadSheets(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{from: "keep,", to: "kepe,", want: `row 3: "kepe" is not a decision`},
		{from: "7,ID/ftp,v1-r0a\nkeep", to: "\"7\n8\",ID/ftp,v1-r0a\n\nkepe", want: "row 4:"},
		{from: "web,ftp", to: "web,ssh", want: `row 2: the rule cell says "ssh", and the id says "ftp"`},
		{from: "'007,,ID/007", to: "ftp,,ID/ftp", want: `row 3: row 2 is about the same rule, "ftp"`},
		{from: "ID/007,v1-r0b", to: ",", want: "row 3: the id cell"},
		{from: "v1-r0a", to: "", want: "row 2: the fingerprint is missing"},
		{from: "v1-r0a", to: "v1-r0a-d2027", want: "row 2: the fingerprint is missing or has been edited"},
		{from: "v1-r0a", to: "v2-x", want: "row 2: the fingerprint has format version 2"},
		{from: ",7,", to: `,"7,`, want: "row 2: extraneous or missing"},
		{from: "ticket", to: "Decision", want: `two columns named "decision"`},
		{from: ",fingerprint", to: "", want: "is not a decision sheet"},
	} {
		_, err := parse("rules.csv", withIDs(strings.Replace(plain, c.from, c.to, 1)))
		if !strings.Contains(fmt.Sprint(err), c.want) || nsg.Hint(err) == "" {
			t.Errorf("%q as %q: got %v, want %s", c.from, c.to, err, c.want)
		}
	}
}

func TestSavingKeepsTheUsersLayout(t *testing.T) {
	rule := nsg.Rule{Name: "ftp"}
	fingerprint := policy.Fingerprint{Rule: policy.HashRule(web, rule)}.String()
	path := filepath.Join(t.TempDir(), "rules.csv")
	text := withIDs("Our review\nteam;id;decision;fingerprint\nshop;ID/ftp;Keep;" + fingerprint + ";no header\nask again in May\n")
	if err := os.WriteFile(path, text, 0o600); err != nil {
		t.Fatal(err)
	}
	s, err := Open(path)
	if err != nil {
		t.Fatal(err)
	}
	if err := s.Save([]Row{{NSG: web, Rule: rule}}, nil); err != nil {
		t.Fatal(err)
	}
	saved, _ := os.ReadFile(path)
	for _, want := range []string{
		"\ufeffOur review\nteam;id;decision;fingerprint;;nsg;rule;", "\nshop;ID/ftp;Keep;" + fingerprint + ";no header;web;ftp;", "\nask again in May\n",
	} {
		if !strings.Contains(string(saved), string(withIDs(want))) {
			t.Errorf("%q is not in\n%s", want, saved)
		}
	}
}

func TestOnlyASheetIsReplaced(t *testing.T) {
	for text, want := range map[string]string{
		"a,b\n1,2\n":        "which is not a decision sheet",
		plain + "kepe,,,,x": "is not a decision",
		"B\xfcro\n" + plain: "is not UTF-8",
	} {
		path := filepath.Join(t.TempDir(), "rules.csv")
		if err := os.WriteFile(path, withIDs(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Open(path); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestCellsStayText(t *testing.T) {
	for text, want := range map[string]string{
		"=1+1": "'=1+1", "\t@a": "'@a", "-": "'-", "a;=1": "a;'=1", "a\n=1": "a =1",
		"1e5": "'1e5", "007": "'007", "march-1": "'march-1", "marketing-web": "marketing-web", "web-1": "web-1",
	} {
		if got := asText(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(string(withIDs(plain)))
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := parse("rules.csv", []byte(text)); err != nil && nsg.Hint(err) == "" {
			t.Errorf("no hint for %v", err)
		}
	})
}
