package migrate_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

func (c *cloud) environment() migrate.Environment {
	return migrate.Environment{Connect: func(context.Context, string) (migrate.Client, error) { return c.client, nil }}
}

func writeConfig(t *testing.T, dir, text string) {
	noError(t, os.WriteFile(filepath.Join(dir, ".nsgtidy.yaml"), []byte(text), 0o600))
}

func TestLoadHeedsWhatAFolderProtects(t *testing.T) {
	const web = "web 200 Allow 443"
	live := specs{web, "vpn 300 Allow 1194", "bot 301 Allow 81", "old 302 Allow 82"}
	for _, k := range []struct{ name, config, flags, want string }{
		{name: "no file", flags: "prune", want: "vpn:orphan bot:orphan old:orphan managed=1"},
		{name: "keep and external", config: "keep: vpn\nexternal: bot", flags: "prune", want: "vpn:kept bot:external old:orphan managed=1"},
		{name: "legacy is for the commands", config: "legacy: old", want: "vpn:unmanaged bot:unmanaged old:unmanaged managed=1"},
	} {
		folder := declaring(web).folder(t)
		writeConfig(t, folder, k.config)
		same(t, k.name, statusLine(planFor(t, live, k.flags, folder)), k.want)
		same(t, k.name+", beside a state", statusLine(planFor(t, live, k.flags, stateOf(folder))), k.want)
	}

	folder := declaring(web).folder(t)
	writeConfig(t, folder, "kep: vpn")
	_, err := migrate.Load(t.Context(), []string{folder}, migrate.LoadOptions{})
	mentions(t, fmt.Sprint(err), `unknown key "kep"`)
}

func TestAPlanWithoutSourcesHeedsTheWorkingFolder(t *testing.T) {
	t.Chdir(t.TempDir())
	writeConfig(t, ".", "keep: vpn")
	live := parsedGroup(t, armGroup(demoID, specs{"vpn 300 Allow 1194", "old 302 Allow 82"}))
	p, err := migrate.NewPlan([]nsg.Group{live}, nil, policyOf("legacy=*"))
	noError(t, err)
	same(t, "to delete", words(p.Groups[0].Remaining), "old")
}

func TestConfirmCanStopAnNSGWhoseValuesAreMasked(t *testing.T) {
	const web = "web 200 Allow 8443"
	folder := secretRoot(t, web, "web 200 Allow $var.secret", "8443")
	absentLogs := migrate.FlowLogs{Paths: []string{"absent.json"}}
	for _, k := range []struct {
		name string
		edit func(*migrate.Result)
		want migrate.Outcome
	}{
		{name: "no edit", edit: func(*migrate.Result) {}, want: migrate.Done},
		{name: "a skip", edit: func(r *migrate.Result) { r.Groups[0].Outcome = migrate.Declined }, want: migrate.Declined},
		{name: "no NSG left", edit: func(r *migrate.Result) { r.Groups = nil }, want: migrate.Declined},
		{name: "failed logs", edit: func(r *migrate.Result) { _ = r.CheckUsage(t.Context(), absentLogs) }, want: migrate.Failed},
	} {
		onCloud(t, k.name, armsim.Options{}, false, func(t *testing.T, c *cloud) {
			c.put(armGroup(demoID, specs{web, "old 300 Deny 82"}))
			confirm := func(shown *migrate.Result) (bool, error) {
				mentions(t, fmt.Sprint(shown.Groups[0].Rules[0].DestinationPorts), nsg.SensitiveText)
				k.edit(shown)
				return true, nil
			}
			result, err := migrate.Clean(t.Context(), migrate.CleanRequest{
				Request: migrate.Request{
					Sources:     migrate.SourceOptions{Terraform: []string{folder}},
					Policy:      migrate.Policy{Legacy: globs("old"), AllowOpen: []string{"old"}},
					Environment: c.environment(),
				},
				Writing: migrate.Writing{WriteOptions: c.opts, Confirm: confirm},
			})
			noError(t, err)
			same(t, "outcome", result.Groups[0].Outcome, k.want)
			same(t, "wrote", len(c.writes()) > 0, k.want == migrate.Done)
		})
	}
}

func TestCleanWritesOnlyOnceConfirmed(t *testing.T) {
	answer := func(agreed bool, err error) func(*migrate.Result) (bool, error) {
		return func(*migrate.Result) (bool, error) { return agreed, err }
	}
	for _, k := range []struct {
		name       string
		confirm    func(*migrate.Result) (bool, error)
		want       migrate.Outcome
		wantWrites string
	}{
		{name: "the zero value", want: migrate.Planned},
		{name: "no", confirm: answer(false, nil), want: migrate.Declined},
		{name: "an error", confirm: answer(true, errors.New("no terminal"))},
		{name: "yes", confirm: answer(true, nil), want: migrate.Done, wantWrites: "old"},
	} {
		onCloud(t, k.name, armsim.Options{}, false, func(t *testing.T, c *cloud) {
			c.put(armGroup(demoID, specs{"old 300 Deny 82", "other 301 Deny 83"}))
			result, err := migrate.Clean(t.Context(), migrate.CleanRequest{
				Request: migrate.Request{
					NSGs:        migrate.Selection{IDs: []string{demoID.String()}},
					Policy:      migrate.Policy{Legacy: globs("old"), AllowOpen: []string{"old"}},
					Environment: c.environment(),
				},
				Writing: migrate.Writing{WriteOptions: c.opts, Confirm: k.confirm},
			})
			same(t, "writes", words(c.writes()), k.wantWrites)
			same(t, "failed", err != nil, k.want == "")
			if err == nil {
				same(t, "outcome", result.Groups[0].Outcome, k.want)
			}
		})
	}
}

func TestARequestNamesTheEnvironmentThatItLacks(t *testing.T) {
	for want, request := range map[string]migrate.Request{
		"Environment.Connect":    {NSGs: migrate.Selection{All: true}},
		"Environment.ReadExport": {NSGs: migrate.Selection{From: []string{"nsgs.json"}}},
		"Environment.Stdin":      {Sources: migrate.SourceOptions{Terraform: []string{"-"}}},
	} {
		_, err := migrate.Audit(t.Context(), migrate.AuditRequest{Request: request})
		mentions(t, fmt.Sprint(err), want)
	}
}

func TestApplyRefusesAPlanWhoseEvidenceFailed(t *testing.T) {
	activity := func(err error) migrate.ActivityLog {
		return func(context.Context, []nsg.ID, func(nsg.WriteEvent)) (nsg.LogExtent, error) {
			return nsg.LogExtent{}, err
		}
	}
	failUsage := func(t *testing.T, p *migrate.Plan) error {
		return p.CheckUsage(t.Context(), migrate.FlowLogs{Paths: []string{"absent.json"}})
	}
	failHistory := func(t *testing.T, p *migrate.Plan) error {
		return p.AddHistory(t.Context(), activity(errors.New("denied")))
	}
	goodUsage := func(t *testing.T, p *migrate.Plan) error { return p.CheckUsage(t.Context(), logged(t, demoID, toAPI)) }
	goodHistory := func(t *testing.T, p *migrate.Plan) error { return p.AddHistory(t.Context(), activity(nil)) }
	for _, k := range []struct {
		name        string
		fail, later func(*testing.T, *migrate.Plan) error
		want        migrate.Outcome
	}{
		{name: "flow logs", fail: failUsage, later: goodHistory, want: migrate.Failed},
		{name: "Activity Log", fail: failHistory, later: goodUsage, want: migrate.Failed},
		{name: "flow logs at the second try", fail: failUsage, later: goodUsage, want: migrate.Done},
		{name: "Activity Log at the second try", fail: failHistory, later: goodHistory, want: migrate.Done},
	} {
		onCloud(t, k.name, armsim.Options{}, false, func(t *testing.T, c *cloud) {
			p := c.plan("cluster")
			same(t, "the first read fails", k.fail(t, p) != nil, true)
			noError(t, k.later(t, p))
			part := &migrate.Plan{Groups: p.Groups[:1]} // the failure must stay with the NSG
			same(t, "outcome", c.apply(t.Context(), part).Outcome, k.want)
			if k.want == migrate.Done {
				noError(t, p.CheckUsage(t.Context(), migrate.FlowLogs{Paths: []string{tempFile(t, `{"records":[]}`)}}))
				same(t, "outcome after late evidence", p.Groups[0].Outcome, migrate.Done)
			}
			same(t, "wrote", len(c.writes()) > 0, k.want == migrate.Done)
		})
	}
}

func TestEvidenceComesInAnyOrderAndMoreThanOnce(t *testing.T) {
	baseline, err := migrate.ReadBaseline(firstReport)
	noError(t, err)
	logs := logged(t, demoID, "203.0.113.7 82")
	reportAfter := func(steps string) string {
		p := dryRun(t, "legacy=old close=old", nil, parsedGroup(t, armGroup(demoID, specs{"old 300 Allow 82"})))
		for _, step := range steps {
			if step == 'u' {
				noError(t, p.CheckUsage(t.Context(), logs))
			} else {
				p.CompareWith(baseline)
			}
		}
		return fmt.Sprint(len(p.Findings), reportOf(t, p.Groups[0]))
	}
	want := reportAfter("ub")
	mentions(t, want, `"in-use"`, `"new":true`)
	for _, steps := range []string{"bu", "uub", "ubub"} {
		same(t, steps, reportAfter(steps), want)
	}
}
