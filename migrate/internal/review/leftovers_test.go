package review

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfrun"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// A module's unused block for inline rules must not fail every plan for a rule that was added by hand.
func TestRulesBesideAnEmptyBlock(t *testing.T) {
	dir := t.TempDir()
	const code = `resource "azurerm_network_security_group" "g" {
  dynamic "security_rule" {
    for_each = []
    content {}
  }
}`
	if err := os.WriteFile(filepath.Join(dir, "main.tf"), []byte(code), 0o600); err != nil {
		t.Fatal(err)
	}
	config, err := tfconfig.Read(t.Context(), dir, tfrun.DialectOf("", dir))
	if err != nil {
		t.Fatal(err)
	}
	rdp := allow("rdp", 100, "3389")
	web := allow("web", 200, "443")
	for _, c := range []struct {
		name, want string
		plan       plan
		gravest    nsg.Severity
	}{
		{name: "the block may have given it", plan: plan{live(rdp)}, want: "exposed rdp; stays-live rdp", gravest: nsg.SeverityError},
		{name: "the first standalone rule", plan: plan{live(rdp), creates("web", web)}, want: "add web; exposed rdp; stays-live rdp", gravest: nsg.SeverityError},
		{name: "the refresh found it", plan: plan{live(rdp), {"resource_drift": plan{rewrite(nil, rdp)}}}, want: "stays-live rdp", gravest: nsg.SeverityNote},
		{name: "beside an older standalone rule", plan: plan{live(rdp, web), stays("web", web)}, want: "stays-live rdp", gravest: nsg.SeverityNote},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := planOf(t, c.plan...)
			p.Config = config
			groups := reviewOf(t, p, Options{})
			if got := outline(groups); got != c.want {
				t.Fatalf("got  %s\nwant %s", got, c.want)
			}
			if got := groups[0].Findings[0].Severity; got != c.gravest {
				t.Errorf("the gravest finding is a %s, want a %s", got, c.gravest)
			}
		})
	}
}
