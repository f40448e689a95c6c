package review

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// This file has helpers for findings: shared wording, positions in the HCL, and the commands and HCL snippets in
// hints. The tests in package e2e carry out each hint with real OpenTofu.

const (
	passHCL       = "Pass the configuration with --terraform DIR."
	keepLiveRules = "To keep the live rules, add `ignore_body_changes = [\"properties.securityRules\"]`."
)

// quote lists the rules' labels for a sentence, without repeats, as in `"a" and "b"`.
func quote(rules ...*rule) string {
	return phrase.And(lists.Map(lists.Unique(labels(rules)), strconv.Quote))
}

// joinChanges describes traffic changes as clauses of one sentence. Changes that differ only in the service,
// such as tcp/22 and tcp/80, share a clause. After the first few clauses, it only counts the rest.
func joinChanges(changes []traffic.ChangedFlows) string {
	const most = 4
	withoutService := func(c traffic.ChangedFlows) string {
		if !c.Flows.Listable || c.Flows.Some {
			return c.Description
		}
		c.Flows.Service = ""
		return string(c.Effect) + " " + c.Flows.String()
	}
	clauses := lists.Map(lists.Partition(changes, withoutService), func(alike []traffic.ChangedFlows) string {
		flows := alike[0].Flows
		if !flows.Listable {
			return alike[0].Description
		}
		services := lists.Map(alike, func(c traffic.ChangedFlows) string { return c.Flows.Service })
		flows.Service = phrase.And(lists.Unique(services))
		return string(alike[0].Effect) + " " + flows.String()
	})
	if n := len(clauses); n > most {
		clauses = append(clauses[:most-1], fmt.Sprintf("makes %d more changes to traffic", n-most+1))
	}
	return strings.Join(clauses, "; ")
}

// Position returns the file and line of the resource at address in the user's own HCL, or "" and 0 if unknown.
func (o Options) Position(plan *terraform.Plan, address string) (file string, line int) {
	r := plan.Config.Resource(address)
	if r == nil {
		return "", 0
	}
	return o.blockPosition(r.Module, &r.Block)
}

// locate is [Options.Position] with fallbacks for a block that the plan removes: the
// NSG's block, the call of the resource's module, or the start of the configuration.
func locate(n *nsgPlan, address string) (file string, line int) {
	config := n.in.Config
	if r := cmp.Or(config.Resource(address), n.hcl()); r != nil {
		return n.in.blockPosition(r.Module, &r.Block)
	}
	if config == nil || len(config.Root.Files) == 0 {
		return "", 0
	}
	for _, m := range slices.Backward(config.Modules) { // children come after their parents
		for _, call := range m.Calls {
			if strings.HasPrefix(tfconfig.StripKeys(address), call.Address()+".") {
				return n.in.blockPosition(m, &call.Block)
			}
		}
	}
	return paths.From(n.in.Base, config.Root.Files[0].Path), 1
}

// blockPosition locates a block. For a downloaded module it locates the module call, which is in the repository.
func (o Options) blockPosition(m *tfconfig.Module, b *tfconfig.Block) (file string, line int) {
	for m.Installed {
		b = &m.Call.Block
		m = m.Call.Parent
	}
	file, line = b.Position()
	return paths.From(o.Base, file), line
}

// cleanCommand returns the command line that deletes the NSG's orphans and the given rules.
func cleanCommand(n *nsgPlan, rules ...*rule) []string {
	id := n.shownID()
	words := []string{"nsgtidy", "clean", "-g", id.ResourceGroup, "--nsg-name", id.Name}
	if len(n.in.index.Named(declared.NameKey(n.id))) > 1 && n.id.Subscription != "" && n.secret == 0 {
		words = append(words, "--subscription", id.Subscription)
	}
	words = slices.Concat(words, n.in.folderFlag(), n.in.PolicyFlags)
	for _, r := range rules {
		words = append(words, "--orphan", names.Escape(r.Name))
	}
	return words
}

func (o Options) folderFlag() []string {
	return []string{"--terraform", nsg.PathWord(cmp.Or(o.Dir, "."))}
}

// adviseDeleting adds to f a hint and the command that deletes the rules. For many rules the hint also suggests
// a decision sheet. steps is the hint's text, without its final colon.
func adviseDeleting(n *nsgPlan, f nsg.Finding, steps string, rules []*rule) nsg.Finding {
	if len(rules) > nsg.MostRulesToType {
		steps += " (to decide in a spreadsheet instead, run `" + n.in.auditCommand() + " --save-decisions rules.csv`)"
	}
	f.Hint = steps + ":"
	return f.WithCommand(cleanCommand(n, rules...)...)
}

// auditCommand returns the command line that audits the configuration.
func (o Options) auditCommand() string {
	return shellescape.QuoteCommand(slices.Concat([]string{"nsgtidy", "audit"}, o.folderFlag(), o.PolicyFlags))
}

// howToMakeStandalone is the advice for an NSG whose inline rules must go. migrate can import only live rules.
func (o Options) howToMakeStandalone() string {
	command := shellescape.QuoteCommand(append([]string{"nsgtidy", "migrate"}, o.folderFlag()...))
	return "Write any new rule as a standalone resource, and run `" + command + "` for the inline rules that are live."
}

func (o Options) auditAfter() string { return "Run `" + o.auditCommand() + "` after the apply." }

// adviseRelease adds to f a hint on how to remove one block's resources from the state without deleting their rules.
func (in *input) adviseRelease(f nsg.Finding, resources ...*ruleResource) nsg.Finding {
	block := resources[0].block()
	// A removed block takes every instance, and only those of a block that is no longer declared.
	if in.Declarations[block] != nil || in.instanceCounts[block] > len(resources) {
		f.Hint = "Remove the old resource from the state first, which deletes nothing:"
		addresses := lists.Map(resources, func(r *ruleResource) string { return r.Address })
		return f.WithCommand(append([]string{"terraform", "state", "rm"}, addresses...)...)
	}
	f.Hint = "Remove the old resource from the state with a block that deletes nothing:"
	return f.WithSnippet("removed {", "  from = "+block, "  lifecycle {", "    destroy = false", "  }", "}")
}

func movedBlock(from, to string) string {
	return fmt.Sprintf("moved {\n  from = %s\n  to   = %s\n}", from, to)
}

// importID returns the HCL expression for a rule's id in an import block. It refers to the NSG's resource if an
// import block can reach that resource, since a literal id is wrong in every other workspace.
func importID(n *nsgPlan, r *ruleResource) string {
	tail := "/securityRules/" + r.after.Name
	configured := r.After.Group
	if n.own != nil && n.own.Module == "" && n.own.Before != nil &&
		n.id.Name == configured.Name && n.id.ResourceGroup == configured.ResourceGroup {
		return `"${` + n.address + ".id}" + quoteHCL(tail)[1:]
	}
	id := n.shownID()
	if n.secret == 0 && configured.Name != "" && configured.ResourceGroup != "" {
		id.Name = configured.Name
		id.ResourceGroup = configured.ResourceGroup
	}
	return quoteHCL(id.String() + tail)
}

func quoteHCL(s string) string { return string(hclwrite.TokensForValue(cty.StringVal(s)).Bytes()) }

// localAddress and localBlock return a resource's address within its module, with and without the instance key.
func localAddress(r terraform.Resource) string {
	return strings.TrimPrefix(strings.TrimPrefix(r.Address, r.Module), ".")
}

func localBlock(r terraform.Resource) string { return tfconfig.StripKeys(localAddress(r)) }
