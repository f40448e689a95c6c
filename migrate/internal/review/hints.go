package review

import (
	"cmp"
	"fmt"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// The commands and the HCL that hints give. Package e2e follows each with real OpenTofu.

// cleanCommand deletes the NSG's orphans.
func (n *nsgPlan) cleanCommand(flags ...string) []string {
	id := n.shownID()
	return append([]string{
		"nsgtidy", "clean", "-g", id.ResourceGroup, "--nsg-name", id.Name, "--terraform", cmp.Or(n.in.Dir, "."),
	}, flags...)
}

// adviseDeleting gives a finding the command that deletes the rules. For many rules it also offers a sheet.
func (n *nsgPlan) adviseDeleting(f nsg.Finding, rules []*rule) nsg.Finding {
	if len(rules) > nsg.MostRulesToType {
		f.Hint = strings.TrimSuffix(f.Hint, ":") + " (to decide in a spreadsheet instead, run `" +
			n.in.auditCommand() + " --save-decisions rules.csv`):"
	}
	var flags []string
	for _, r := range rules {
		flags = append(flags, "--orphan", r.Name)
	}
	return f.WithCommand(n.cleanCommand(flags...)...)
}

// auditCommand compares the configuration with what is live.
func (o Options) auditCommand() string {
	return shellescape.QuoteCommand([]string{"nsgtidy", "audit", "--terraform", cmp.Or(o.Dir, ".")})
}

func (o Options) auditAfter() string { return "Run `" + o.auditCommand() + "` after the apply." }

// adviseRelease says how to drop resources of one block from the state, and leave their rules live.
func (in *input) adviseRelease(f nsg.Finding, resources ...*resource) nsg.Finding {
	block := resources[0].block()
	if in.Declarations[block] != nil { // a removed block cannot name some instances of a block that stays
		f.Hint = "Remove the old resource from the state first, which deletes nothing:"
		addresses := lists.Map(resources, (*resource).address)
		return f.WithCommand(append([]string{"terraform", "state", "rm"}, addresses...)...)
	}
	f.Hint = "Remove the old resource from the state with a block that deletes nothing:"
	return f.WithSnippet("removed {", "  from = "+block, "  lifecycle {", "    destroy = false", "  }", "}")
}

// adviseMove is for a rule that one resource destroys and another creates.
func adviseMove(f nsg.Finding, from, to *resource) nsg.Finding {
	if from.Action != terraform.Delete || to.Action != terraform.Create || from.Deposed != "" {
		f.Hint = "Keep each rule at its address, as for_each over the names does, or use two applies."
		return f
	}
	f.Hint = "If it is the same rule, add:"
	return f.WithSnippet(movedBlock(from.Address, to.Address))
}

func movedBlock(from, to string) string {
	return fmt.Sprintf("moved {\n  from = %s\n  to   = %s\n}", from, to)
}

func (n *nsgPlan) importBlock(r *resource) string {
	return fmt.Sprintf("import {\n  to = %s\n  id = %s\n}", r.Address, n.importID(r))
}

// importID returns the HCL for a rule's id. It builds on the NSG's resource where an
// import block can reach that, since a literal id is wrong in every other workspace.
func (n *nsgPlan) importID(r *resource) string {
	tail := "/securityRules/" + r.after.Name
	configured := r.After
	if n.own != nil && n.own.Module == "" && n.own.Before != nil {
		have := n.own.Before.Group()
		if have.Name == configured.GroupName && have.ResourceGroup == configured.ResourceGroup {
			return `"${` + n.own.Address + ".id}" + quoteHCL(tail)[1:]
		}
	}
	id := n.shownID()
	if !n.isSecret() && configured.GroupName != "" && configured.ResourceGroup != "" {
		id.Name = configured.GroupName
		id.ResourceGroup = configured.ResourceGroup
	}
	return quoteHCL(id.String() + tail)
}

func quoteHCL(s string) string { return string(hclwrite.TokensForValue(cty.StringVal(s)).Bytes()) }

// localAddress and localBlock return a resource's address as its own module writes it, with and without its key.
func localAddress(r terraform.Resource) string {
	return strings.TrimPrefix(strings.TrimPrefix(r.Address, r.Module), ".")
}

func localBlock(r terraform.Resource) string { return tfconfig.StripKeys(localAddress(r)) }
