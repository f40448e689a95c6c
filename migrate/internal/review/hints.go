package review

import (
	"cmp"
	"fmt"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// The commands and the HCL that hints give. Package e2e follows each with real OpenTofu.

// cleanCommand deletes the group's orphans, and the named rules too.
func (g *group) cleanCommand(orphans ...string) string {
	id := g.shownID()
	command := []string{
		"nsgtidy", "clean", "-g", id.ResourceGroup, "--nsg-name", id.Name, "--terraform", cmp.Or(g.in.Dir, "."),
	}
	for _, name := range orphans {
		command = append(command, "--orphan", name)
	}
	return shellescape.QuoteCommand(command)
}

// auditCommand holds the configuration against what is live.
func (g *group) auditCommand() string {
	return shellescape.QuoteCommand([]string{"nsgtidy", "audit", "--terraform", cmp.Or(g.in.Dir, ".")})
}

func (g *group) auditAfter() string { return "Run `" + g.auditCommand() + "` after the apply." }

// releaseHint says how to drop resources of one block from the state, and leave their rules live.
func (g *group) releaseHint(resources ...*resource) string {
	block := resources[0].block()
	if g.in.Declarations[block] != nil { // a removed block cannot name some instances of a block that stays
		command := append([]string{"terraform", "state", "rm"}, each(resources, (*resource).address)...)
		return "Let go of the old resource first, which deletes nothing:" + code(shellescape.QuoteCommand(command))
	}
	return "Let go of the old resource with a block that deletes nothing:" +
		code("removed {", "  from = "+block, "  lifecycle {", "    destroy = false", "  }", "}")
}

func moveHint(from, to *resource) string {
	if from.Action != terraform.Delete || to.Action != terraform.Create || from.Deposed != "" {
		return "Keep each rule at its address, as for_each over the names does, or use two applies."
	}
	return "If it is the same rule, add:\n" + movedBlock(from.Address, to.Address)
}

func movedBlock(from, to string) string {
	return fmt.Sprintf("  moved {\n    from = %s\n    to   = %s\n  }", from, to)
}

func (g *group) importBlock(r *resource) string {
	return fmt.Sprintf("  import {\n    to = %s\n    id = %s\n  }", r.Address, g.importID(r))
}

// importID returns the HCL for a rule's id. It builds on the group's resource
// where an import block can reach that: a literal id is wrong in every other
// workspace.
func (g *group) importID(r *resource) string {
	tail := "/securityRules/" + r.after.label()
	id, configured := g.shownID(), r.After
	if own := g.own; own != nil && own.Module == "" && own.Before != nil {
		have := own.Before.Group()
		if have.Name == configured.GroupName && have.ResourceGroup == configured.ResourceGroup {
			return `"${` + own.Address + ".id}" + quoted(tail)[1:]
		}
	}
	if !g.secretName && !g.secretResourceGroup && configured.GroupName != "" && configured.ResourceGroup != "" {
		id.Name, id.ResourceGroup = configured.GroupName, configured.ResourceGroup
	}
	return quoted(id.String() + tail)
}

func quoted(s string) string { return string(hclwrite.TokensForValue(cty.StringVal(s)).Bytes()) }

// localAddress and localBlock return a resource's address as its own module writes it, with and without its key.
func localAddress(r terraform.Resource) string {
	return strings.TrimPrefix(strings.TrimPrefix(r.Address, r.Module), ".")
}

func localBlock(r terraform.Resource) string { return tfconfig.StripKeys(localAddress(r)) }
