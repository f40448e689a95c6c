package migrate_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/report"
)

const (
	secretAddress = "198.51.100.77"
	secretAdmin   = "admin 300 allow 22 from=" + secretAddress
	secretCopy    = "copy 310 allow 22 from=" + secretAddress
)

func secretAdminRoot(t *testing.T) migrate.SourceOptions {
	dir := secretRoot(t, secretAdmin, "admin 300 allow 22 from=$var.secret", secretAddress)
	return migrate.SourceOptions{Terraform: []string{dir}}
}

// folderOf writes a root module and a state with these resources.
func folderOf(t *testing.T, hcl string, resources ...string) string {
	t.Helper()
	dir := t.TempDir()
	noError(t, os.WriteFile(filepath.Join(dir, "main.tf"), []byte(hcl), 0o600))
	noError(t, os.WriteFile(stateOf(dir), []byte(`{"version":4,"resources":[`+strings.Join(resources, ",")+"]}"), 0o600))
	return dir
}

// everyFormat returns the reports of a result, one after the other.
func everyFormat(t *testing.T, result *migrate.Result) string {
	t.Helper()
	var out bytes.Buffer
	for _, format := range report.Formats() {
		r := report.New(result, "test")
		r.Full = true
		noError(t, report.Write(&out, r, format, report.Style{}))
	}
	return out.String()
}

func hides(t *testing.T, text string, secrets ...string) {
	t.Helper()
	for _, secret := range secrets {
		if i := strings.Index(text, secret); i >= 0 {
			t.Errorf("shown: %q", text[max(0, i-80):min(len(text), i+40)])
		}
	}
}

func TestFlowLogsGiveNoSensitiveValueAway(t *testing.T) {
	for _, c := range []struct {
		name, applied, declared, secret, flow string
		hidden                                []string
	}{
		{
			name: "an address", applied: secretAdmin, declared: "admin 300 allow 22 from=$var.secret",
			secret: secretAddress, flow: secretAddress + " 22", hidden: []string{"100.77"},
		},
		{
			name: "a wide prefix", applied: "admin 300 allow 22 from=198.18.0.0/15", declared: "admin 300 allow 22 from=$var.secret",
			secret: "198.18.0.0/15", flow: "198.18.7.7 22", hidden: []string{"198.18"},
		},
		{
			name: "ports", applied: "db 300 allow 27000-27776", declared: "db 300 allow $var.secret",
			secret: "27000-27776", flow: "203.0.113.7 27017", hidden: []string{"27017", "27776", "777 ports", "MongoDB"},
		},
	} {
		onCloud(t, c.name, armsim.Options{}, false, func(t *testing.T, cloud *cloud) {
			cloud.put(armGroup(demoID, specs{c.applied, "stray 290 allow *"}))
			sheet := newSheet(t)
			request := migrate.Request{
				Sources:  migrate.SourceOptions{Terraform: []string{secretRoot(t, c.applied, c.declared, c.secret)}},
				Evidence: migrate.Evidence{FlowLogs: logged(t, demoID, slices.Repeat([]string{c.flow}, 100)...).Paths},
			}
			hides(t, everyFormat(t, cloud.saveSheet(sheet, request))+fileText(t, sheet.path), c.hidden...)
			cloud.deleteRule("stray")
			hides(t, everyFormat(t, cloud.saveSheet(sheet, request)), c.hidden...)
		})
	}
}

func TestASheetsFingerprintGivesNoSensitiveValueAway(t *testing.T) {
	onCloud(t, "keyed", armsim.Options{}, false, func(t *testing.T, c *cloud) {
		c.put(armGroup(demoID, specs{secretAdmin, secretCopy, "closes 320 allow 80 from=" + secretAddress}))
		sheet := newSheet(t)
		c.saveSheet(sheet, migrate.Request{Sources: secretAdminRoot(t)})
		guess, _ := nsg.Find(c.group(demoID).Rules, "copy")
		hides(t, fileText(t, sheet.path), "100.77", policy.HashRule(demoID, guess))

		sheet.set("decision", "*=delete")
		c.saveSheet(sheet, migrate.Request{Sources: secretAdminRoot(t)})
		same(t, "after saving again", sheet.column("decision"), "copy=delete; closes=delete")
		c.putRule("copy 310 allow 22 from=198.51.100.78")
		mentions(t, verdictLine(c.cleanBy(bySheet(sheet)).Groups[0]), "stale-decision(copy)")
		c.putRule(secretCopy)
		same(t, "deleted", words(c.cleanBy(bySheet(sheet)).Groups[0].Deleted), "closes copy")
	})
}

func TestASheetHasNoRowForASensitiveName(t *testing.T) {
	onCloud(t, "dropped", armsim.Options{}, false, func(t *testing.T, c *cloud) {
		c.put(armGroup(demoID, specs{"acme 300 allow 22", straySpec}))
		dir := folderOf(t, fmt.Sprintf(groupBlock, ""), strings.Replace(
			stateResource("azurerm_network_security_rule", "r0",
				fmt.Sprintf(`"id":"%s/securityRules/acme",%s`, demoID, spell(tfRuleFields, "acme 300 allow 22"))),
			`"attributes"`, `"sensitive_attributes":[[{"type":"get_attr","value":"name"}]],"attributes"`, 1))
		sheet := newSheet(t)
		c.saveSheet(sheet, migrate.Request{Sources: migrate.SourceOptions{Terraform: []string{dir}}})
		hides(t, fileText(t, sheet.path), "acme")
		mentions(t, fileText(t, sheet.path), "stray")
	})
}

func TestARestoreMasksWhatTheCleanupMasked(t *testing.T) {
	onCloud(t, "restore", armsim.Options{}, false, func(t *testing.T, c *cloud) {
		c.put(armGroup(demoID, specs{secretAdmin, secretCopy}))
		original := c.holdings()
		cleaned := c.cleanBy(migrate.CleanRequest{Request: migrate.Request{
			Sources: secretAdminRoot(t), Policy: migrate.Policy{Legacy: globs("copy")},
		}})
		request := migrate.RestoreRequest{Backups: []string{cleaned.Groups[0].Backup}, Environment: c.environment()}
		restore := func() string {
			result, err := migrate.RestoreBackups(t.Context(), request)
			noError(t, err)
			return everyFormat(t, result)
		}
		request.ShowSensitive = true
		mentions(t, restore(), secretAddress)
		request.ShowSensitive = false
		hides(t, restore(), "100.77")
		request.WriteOptions = c.opts
		request.Confirm = func(*migrate.Result) (bool, error) { return true, nil }
		hides(t, restore(), "100.77")
		c.expect(original)
	})
}

func TestBackupVersion2(t *testing.T) {
	backup, err := migrate.ReadBackup("testdata/formats/backup-v2.json")
	noError(t, err)
	same(t, "rules", words(nsg.Names(backup.Rules)), "vpn old-web")
	same(t, "marks", backup.Sensitive[0].Name+" "+backup.Sensitive[0].Sensitive.String(), "vpn source")
}
