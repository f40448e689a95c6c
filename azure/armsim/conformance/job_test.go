package conformance

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// stateOfB is a Terraform state that declares the rule b, which so supersedes a.
const stateOfB = `{"version":4,"resources":[{"mode":"managed","type":"azurerm_network_security_rule","name":"b",
	"instances":[{"attributes":{"id":"%s/securityRules/b","name":"b","priority":101,"direction":"Inbound","access":"Allow",
	"protocol":"Tcp","source_address_prefix":"10.0.0.0/24","source_port_range":"*",
	"destination_address_prefix":"*","destination_port_range":"8443"}}]}]}`

// cleanAndRestore runs nsgtidy's main job and its undo. Two rules go, and a
// declared one and a stranger's stay. Any other result is an error.
func (p *probe) cleanAndRestore(atomic bool) string {
	p.prepare(http.MethodPut, p.rule("ftp"), ruleJSON("ftp", 200,
		`"description":"retired","destinationPortRange":"","destinationPortRanges":["20","21"]`))
	p.prepare(http.MethodPut, p.rule("other"), ruleJSON("other", 300, `"destinationPortRange":"9000"`))
	if p.err == nil {
		p.fail(p.runJob(atomic))
	}
	return "both worked"
}

func (p *probe) runJob(atomic bool) error {
	backups, err := os.MkdirTemp("", "nsgtidy-conformance-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(backups)
	opts := migrate.WriteOptions{Atomic: atomic, BackupDir: backups}
	before, err := p.client.Group(p.ctx, p.id)
	if err != nil {
		return err
	}
	backup, err := p.clean(before, opts)
	if err != nil {
		return err
	}
	if err := p.restore(backup, opts); err != nil {
		return err
	}
	after, err := p.client.Group(p.ctx, p.id)
	if err != nil {
		return err
	}
	if !slices.EqualFunc(before.Rules, after.Rules, nsg.Rule.Equal) || !maps.Equal(before.Tags, after.Tags) {
		return errors.New("after the undo, the NSG's rules or tags are not as they were")
	}
	return nil
}

func (p *probe) clean(group nsg.Group, opts migrate.WriteOptions) (migrate.Backup, error) {
	state := strings.NewReader(fmt.Sprintf(stateOfB, p.id))
	declared, err := migrate.Load(p.ctx, []string{"-"}, migrate.LoadOptions{Stdin: state})
	if err != nil {
		return migrate.Backup{}, err
	}
	policy := migrate.Policy{Legacy: []migrate.Glob{{Pattern: "a"}, {Pattern: "ftp"}}, AllowClose: []string{"ftp"}}
	plan, err := migrate.NewPlan([]nsg.Group{group}, declared, policy)
	if err != nil {
		return migrate.Backup{}, err
	}
	migrate.Apply(p.ctx, p.client, plan, opts)
	if err := p.wantDone("cleanup", plan, "rules: b other"); err != nil {
		return migrate.Backup{}, err
	}
	return migrate.ReadBackup(plan.Groups[0].Backup)
}

func (p *probe) restore(backup migrate.Backup, opts migrate.WriteOptions) error {
	plan, err := migrate.NewRestorePlan(p.ctx, p.client, []migrate.Backup{backup}, nil)
	if err != nil {
		return err
	}
	migrate.Restore(p.ctx, p.client, plan, opts)
	return p.wantDone("undo", plan, "rules: a b ftp other")
}

// wantDone reads the rules itself, and does not take nsgtidy's word for them.
func (p *probe) wantDone(step string, plan *migrate.Plan, want string) error {
	g := plan.Groups[0]
	if got := p.rules(); g.Outcome != migrate.Done || got != want {
		return fmt.Errorf("the %s ended as %s, with %s; error: %q; findings: %v", step, g.Outcome, got, g.Error, g.Findings)
	}
	return nil
}
