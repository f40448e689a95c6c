//go:build unix

package e2e

import (
	"testing"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
)

// news returns what a report says is new or changed: rules by name, and findings by code.
func news(t *testing.T, report string) (names []string) {
	t.Helper()
	var r struct {
		Groups []struct {
			Rules    []struct{ Name, Since string }
			Findings []struct {
				Code string
				New  bool
			}
		}
	}
	decode(t, report, &r)
	for _, g := range r.Groups {
		for _, rule := range g.Rules {
			if rule.Since != "same" {
				names = append(names, rule.Name)
			}
		}
		for _, f := range g.Findings {
			if f.New {
				names = append(names, f.Code)
			}
		}
	}
	return names
}

func TestANightlyAudit(t *testing.T) {
	t.Parallel()
	c := newCloud(t, armsim.Options{})
	c.withPrograms()
	dir := c.workspace("cleaned")
	night := func(code int) result {
		t.Helper()
		return c.command(dir, examples+"/nightly-audit.sh", "--terraform", ".").exits(code)
	}
	c.putRule("bastion-ssh", 3000, "Allow", "Internet", "22")
	const keep = "keep: [bastion-ssh]\n"
	writeFile(t, dir+"/.nsgtidy.yaml", keep)
	wantText(t, night(2).stdout, "exposed", `"bastion-ssh" opens SSH`)
	night(2)

	writeFile(t, dir+"/.nsgtidy.yaml", keep+"waive: [{code: exposed, rules: [bastion-ssh], reason: the jump host}]\n")
	wantText(t, night(0).stdout, "waived: exposed", "the jump host")
	night(0)

	c.putRule("from-the-portal", 3010, "Allow", "198.51.100.0/24", "8080")
	for range 2 {
		wantText(t, night(2).stdout, "New        from-the-portal (unmanaged: allow inbound tcp/8080 from 198.51.100.0/24)")
		wantEqual(t, news(t, readFile(t, dir+"/audit-record/tonight.json")), []string{"from-the-portal"})
	}
	c.deleteRule(demoGroupID, "from-the-portal")
	night(0)
	c.wantNoWrite()
}
