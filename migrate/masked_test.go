package migrate_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/report"
)

// secretRoot declares one rule, whose spec may use var.secret.
func secretRoot(t *testing.T, applied, declared, secret string) string {
	t.Helper()
	dir := rootWith(t, declaring(applied), "", ruleBlock("r0", declared)+`variable "secret" { sensitive = true }`)
	noError(t, os.WriteFile(filepath.Join(dir, "terraform.tfvars"), []byte(`secret = "`+secret+`"`), 0o600))
	return dir
}

func written(t *testing.T, plan *migrate.Plan, format report.Format) string {
	t.Helper()
	r := report.New(&migrate.Result{Plan: plan, Command: "audit"}, "test")
	r.Full = true
	r.Reach = map[nsg.ID]migrate.Reach{demoID: plan.Groups[0].Reach()}
	var out bytes.Buffer
	noError(t, report.Write(&out, r, format, report.Style{}))
	return out.String()
}

func TestNoReportShowsASensitiveValue(t *testing.T) {
	for _, c := range []struct {
		name, applied, declared, secret string
		live                            specs
		// hidden is the secret or what tells it, and shown what must stay readable.
		hidden, shown []string
	}{
		{
			name: "an address", secret: "198.51.100.77",
			applied: "admin 300 allow 22 from=198.51.100.77", declared: "admin 300 allow 22 from=$var.secret",
			live: specs{
				"admin 300 allow 22 from=198.51.100.77", "copy 310 allow 22 from=198.51.100.77",
				"also 320 allow 80 from=198.51.100.77,192.0.2.1", "around 330 allow 22 from=198.51.100.64/27",
				"block 290 deny 22 from=198.51.100.0/24", "office 340 allow 8443 from=192.0.2.128/25",
			},
			hidden: []string{"100.77", "100.76", "100.78"}, shown: []string{"192.0.2.128/25", "8443"},
		},
		{
			name: "an address that has drifted", secret: "2001:db8::77",
			applied: "admin 300 allow 22 from=2001:db8::77", declared: "admin 300 allow 22 from=$var.secret",
			live:   specs{"admin 300 allow 22 from=2001:db8::77,2001:db8::99", "wide 310 allow 22 from=2001:db8::/64"},
			hidden: []string{"::77", "::76", "::78"}, shown: []string{"drifted"},
		},
		{
			name: "a port", secret: "27017", applied: "db 300 allow 27017", declared: "db 300 allow $var.secret",
			live:   specs{"db 300 allow 27017", "range 310 allow 27000-27999"},
			hidden: []string{"27017", "27016", "27018", "MongoDB"}, shown: []string{"27000-27999"},
		},
		{
			name: "a name", secret: "acme-merger", applied: "acme-merger 300 allow 22", declared: "$var.secret 300 allow 22",
			live:   specs{"acme-merger 300 allow 22", "copy 310 allow 22"},
			hidden: []string{"acme"}, shown: []string{"(sensitive 1)", "copy"},
		},
		{
			name: "a service tag", secret: "Sql.NorwayWest",
			applied: "out 300 allow 1433 dir=Outbound to=Sql.NorwayWest", declared: "out 300 allow 1433 dir=Outbound to=$var.secret",
			live:   specs{"out 300 allow 1433 dir=Outbound to=Sql.NorwayWest", "rest 310 deny 1433 dir=Outbound"},
			hidden: []string{"Norway"}, shown: []string{"1433"},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			declared := loaded(t, secretRoot(t, c.applied, c.declared, c.secret))
			live := parsedGroup(t, armGroup(demoID, c.live))
			for _, flags := range []string{"", "prune"} {
				plan := dryRun(t, flags, declared, live)
				for _, format := range report.Formats() {
					text := written(t, plan, format)
					for _, hidden := range c.hidden {
						if i := strings.Index(text, hidden); i >= 0 {
							t.Errorf("%s with %q shows %q", format, flags, text[max(0, i-80):min(len(text), i+40)])
						}
					}
				}
				mentions(t, written(t, plan, report.JSON), c.shown...)
			}
			plan, err := migrate.NewPlan([]nsg.Group{live}, declared, migrate.Policy{ShowSensitive: true})
			noError(t, err)
			mentions(t, written(t, plan, report.JSON), c.secret)
			same(t, "masks with ShowSensitive", strings.Contains(written(t, plan, report.JSON), nsg.SensitiveText), false)
		})
	}
}

func TestNoReportShowsASensitiveApplicationSecurityGroup(t *testing.T) {
	const prefix = "/subscriptions/s/resourceGroups/rg/providers/Microsoft.Network/applicationSecurityGroups/"
	const admin = "admin 300 allow 22 from=" + prefix + "acme"
	declared := loaded(t, secretRoot(t, admin, "admin 300 allow 22 from=$var.secret", prefix+"acme"))
	live := specs{admin, "web 310 allow 80 from=" + prefix + "ACME", "db 320 allow 5432 from=" + prefix + "shop"}
	plan := dryRun(t, "", declared, parsedGroup(t, armGroup(demoID, live)))
	for _, format := range report.Formats() {
		hides(t, written(t, plan, format), "acme", "ACME")
	}
	mentions(t, written(t, plan, report.JSON), prefix+"shop")
}

func TestNoReportShowsTheSensitiveNameInAnID(t *testing.T) {
	const id = "/subscriptions/s/resourceGroups/rg/providers/Microsoft.Network/applicationSecurityGroups/acme"
	const admin = "admin 300 allow 22 from=" + id
	const marks = `[[{"type":"get_attr","value":"name"}]]`
	for sensitiveAttributes, isShown := range map[string]bool{marks: false, "[]": true} {
		applicationGroup := `{"mode":"managed","type":"azurerm_application_security_group","name":"a","instances":[` +
			`{"attributes":{"id":"` + id + `","name":"acme"},"sensitive_attributes":` + sensitiveAttributes + `}]}`
		state := fileText(t, stateOf(declaring(admin).folder(t)))
		state = strings.Replace(state, `"resources":[`, `"resources":[`+applicationGroup+",", 1)
		plan := dryRun(t, "", loaded(t, tempFile(t, state)), parsedGroup(t, armGroup(demoID, specs{admin})))
		same(t, "shows the name", strings.Contains(written(t, plan, report.JSON), "acme"), isShown)
	}
}

func TestMaskingMakesNoNewsAgainstABaseline(t *testing.T) {
	const applied = "acme 300 allow 22"
	dir := rootWith(t, declaring(applied), "", `resource "azurerm_network_security_rule" "r0" {`+
		strings.NewReplacer(`= "`, `= sensitive("`, "\"\n", "\")\n").Replace(ruleArguments(applied))+"}")
	live := parsedGroup(t, armGroup(demoID, specs{applied}))
	baseline, err := migrate.ReadBaseline(tempFile(t, written(t, dryRun(t, "", loaded(t, dir), live), report.JSON)))
	noError(t, err)
	plan := dryRun(t, "", loaded(t, dir), live)
	plan.CompareWith(baseline)
	g := plan.Groups[0]
	same(t, "the rule", g.Rules[0].Since+words(g.Gone), "same")
	for _, finding := range g.Findings {
		same(t, finding.Code+" is new", finding.New, false)
	}
}
