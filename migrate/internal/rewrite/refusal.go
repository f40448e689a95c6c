package rewrite

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// refusal says why an NSG is left as it is, and what a person can do.
type refusal struct {
	why, steps string
	// use is the module call to blame. It is nil if the block's own text is the cause.
	use *tfconfig.Resource
	// at is the line to blame. The zero value stands for the NSG's block.
	at position
}

func (refused *refusal) about(use *tfconfig.Resource) *refusal {
	refused.use = use
	return refused
}

type position struct {
	file string
	line int
}

func (p position) String() string { return fmt.Sprintf("%s:%d", p.file, p.line) }

func startOf(r hcl.Range) position { return position{r.Filename, r.Start.Line} }

func positionOf(b *tfconfig.Block) position {
	file, line := b.Position()
	return position{file, line}
}

const byHand = "\nOr by hand, in one change: remove the inline rules, without writing `security_rule = []`; add one " +
	tfconfig.RuleType + " for each, with network_security_group_name = basename(NSG.id); " +
	`and import each in the root module with the id "${NSG.id}/securityRules/NAME".`

func invalid(at position, why string) *refusal {
	return &refusal{why: why, steps: "Correct the configuration; `terraform validate` says more.", at: at}
}

// rulesToMove returns the NSG's inline rules, if moving them is sure to work.
func (w *rewriter) rulesToMove(g *nsgResource) (inlineRules, *refusal) {
	if !g.hasInline() {
		return inlineRules{}, nil
	}
	checks := []func(*nsgResource) *refusal{
		checkLocal, checkFile, checkOverrides, checkLifecycle, w.checkLinks, w.checkCalls,
	}
	for _, check := range checks {
		if refused := check(g); refused != nil {
			return inlineRules{}, refused
		}
	}
	in, refused := w.readInline(g)
	if refused != nil {
		return inlineRules{}, refused
	}
	for _, r := range in.rules {
		if refused := checkRule(r); refused != nil {
			refused.at = r.at
			return inlineRules{}, refused
		}
	}
	for _, use := range g.uses {
		if refused := w.checkUse(use, in.rules); refused != nil {
			return inlineRules{}, refused.about(use)
		}
	}
	return in, nil
}

// checkLocal refuses a block that init downloads. It blames a call that gives rules, if there is one.
func checkLocal(g *nsgResource) *refusal {
	installed := slices.DeleteFunc(slices.Clone(g.uses), func(r *tfconfig.Resource) bool { return !r.Module.Installed })
	if len(installed) == 0 {
		return nil
	}
	use := installed[max(0, slices.IndexFunc(installed, givesRules))]
	m := use.Module
	for m.Call.Parent.Installed {
		m = m.Call.Parent
	}
	return &refusal{
		why:   "it is in " + m.Address + ", which `terraform init` downloads, so an edit would be lost",
		steps: "Copy the module into this repository, point its source at the copy, and run this again." + byHand,
		use:   use,
		at:    positionOf(&m.Call.Block),
	}
}

func checkFile(g *nsgResource) *refusal {
	file := g.Parts[0].File
	switch {
	case g.Type != tfconfig.GroupType:
		return &refusal{
			why:   "it is an azapi resource",
			steps: "In one change, take securityRules out of its body, and declare and import each rule by itself.",
		}
	case file.Syntax == nil:
		return &refusal{why: "it is written in JSON", steps: "Change the program that generates the file." + byHand}
	case !bytes.HasSuffix(file.Raw, file.Text):
		return &refusal{
			why:   "its file is not in UTF-8, which is all that Terraform reads",
			steps: "Save the file as UTF-8, and run this again.",
		}
	case hasTwin(file.Path):
		return &refusal{
			why:   "its file exists as .tofu, which OpenTofu reads, and as .tf, which Terraform reads",
			steps: "Keep one of the two files, and run this again.",
		}
	}
	return nil
}

// hasTwin reports whether a file is there both as NAME.tf and as NAME.tofu.
func hasTwin(path string) bool {
	stem := strings.TrimSuffix(strings.TrimSuffix(path, ".tf"), ".tofu")
	_, tfErr := os.Lstat(stem + ".tf")
	_, tofuErr := os.Lstat(stem + ".tofu")
	return tfErr == nil && tofuErr == nil
}

func checkOverrides(g *nsgResource) *refusal {
	if i := slices.IndexFunc(g.Parts[1:], bearsOnRules); i >= 0 {
		part := g.Parts[1+i]
		return &refusal{
			why:   "an override file may change its rules, instances or provider",
			steps: "Merge the override into the NSG's own block, and run this again." + byHand,
			at:    position{part.File.Path, part.Line},
		}
	}
	return nil
}

func bearsOnRules(override tfconfig.Part) bool {
	if override.Syntax == nil { // in JSON, blocks cannot be told without the schema
		return true
	}
	body := override.Syntax.Body
	isSet := func(name string) bool { return body.Attributes[name] != nil }
	return slices.ContainsFunc(body.Blocks, isInline) ||
		slices.ContainsFunc([]string{inlineName, "count", "for_each", "provider"}, isSet)
}

func checkLifecycle(g *nsgResource) *refusal {
	if g.Inline().Ignored {
		return &refusal{
			why: "its inline rules are under ignore_changes, so their live values may differ from the code",
			steps: "Take security_rule out of ignore_changes, edit the rules until `terraform plan` shows no change, " +
				"and run this again.\n" +
				"Or remove the inline rules, which deletes nothing, and declare the live ones with " +
				"`nsgtidy migrate --adopt '*' --write`.",
		}
	}
	for _, b := range g.Parts[0].Syntax.Body.Blocks {
		if a := b.Body.Attributes["enabled"]; a != nil && b.Type == "lifecycle" {
			return &refusal{
				why:   "it has the lifecycle argument enabled",
				steps: "Use count in its place, and run this again." + byHand,
				at:    startOf(a.SrcRange),
			}
		}
	}
	return nil
}

// checkLinks refuses a file that two of the modules hold, as the names that are
// free in one may be taken in the other.
func (w *rewriter) checkLinks(g *nsgResource) *refusal {
	own := g.Parts[0].File
	path := realPath(own.Path)
	for r := range w.config.Resources() {
		other := r.Parts[0].File
		if r.Name == g.Name && r.Type == g.Type && other != own && realPath(other.Path) == path {
			return &refusal{
				why:   "its file is linked into another module, as " + other.Path,
				steps: "Replace the link with a copy, and run this again.",
			}
		}
	}
	return nil
}

// checkCalls makes sure that the root module can name each instance of the NSG's module.
func (w *rewriter) checkCalls(g *nsgResource) *refusal {
	for _, use := range g.uses {
		if _, open := w.routes(use.Module); open != nil {
			return &refusal{
				why:   "the instances of " + open.Address() + " are not known, and each needs an import of its own",
				steps: w.stepsToName(open),
				use:   use,
				at:    positionOf(&open.Block),
			}
		}
	}
	return nil
}

// checkRule looks at a rule's text, which is the same in every call of its module.
func checkRule(r *inlineRule) *refusal {
	if r.field("name") == nil {
		return invalid(r.at, "a rule has no name")
	}
	for _, f := range r.fields {
		if !slices.Contains(fieldNames, f.name) {
			return invalid(r.at, "a rule has the unknown argument "+f.name)
		}
	}
	if r.hasHeredocToWrap() {
		return &refusal{
			why:   "a rule has a heredoc elsewhere than in its description",
			steps: "Write it as a quoted string, and run this again.",
		}
	}
	return checkRenames(r)
}

// hasHeredocToWrap looks for a heredoc that we might have to wrap in a call. HCL allows nothing after a heredoc on its
// last line, and only a description is always copied as it is.
func (r *inlineRule) hasHeredocToWrap() bool {
	if l := r.loop; l != nil && (endsInHeredoc(l.text, l.Collection) || endsInHeredoc(l.text, l.Filter)) {
		return true
	}
	return slices.ContainsFunc(r.fields, func(f field) bool {
		return f.name != "description" && endsInHeredoc(r.text, f.expr)
	})
}

// checkRenames makes sure that the loops' variables can be renamed, and that a
// new name means what it should wherever it lands.
func checkRenames(r *inlineRule) *refusal {
	paths := []string{"each.key", "each.value", "count.index"}
	if r.loop != nil {
		paths = append(paths, r.loop.Key, r.loop.Value)
	}
	for _, e := range r.expressions() {
		if r.loop != nil && slices.Contains(boundNames(e), "each") {
			return &refusal{
				why:   "a for expression in a rule has a variable named each",
				steps: "Rename that variable, and run this again.",
			}
		}
		for _, ref := range e.Variables() {
			root := ref.RootName()
			isIterator := slices.ContainsFunc(paths, func(p string) bool { return strings.HasPrefix(p, root+".") })
			isRenamed := slices.ContainsFunc(paths, func(p string) bool { return referencePrefix(ref, p) != nil })
			if isIterator && !isRenamed {
				return &refusal{
					why:   "a rule uses " + root + " as a whole",
					steps: "Refer to its key and its value instead, and run this again.",
				}
			}
		}
	}
	return nil
}

// checkUse looks at the values that one call gives the rules.
func (w *rewriter) checkUse(use *tfconfig.Resource, rules []*inlineRule) *refusal {
	const namesComeFrom = "the names or the number of its rules come from "
	for _, r := range rules {
		switch from := r.origin(use, "name"); {
		case from.Sensitive != "":
			return &refusal{
				why: namesComeFrom + from.Sensitive + ", which is sensitive, " +
					"and neither a resource's for_each nor an import's id may be",
				steps: "If the names are no secret, keep only the secret fields sensitive, " +
					"or wrap the value in nonsensitive(); then run this again." + byHand,
				at: r.collectionAt(use.Module),
			}
		case from.AfterApply != "" && r.loop != nil:
			return &refusal{
				why: namesComeFrom + from.AfterApply + ", which a new workspace does not know when it plans, " +
					"and a resource's for_each must be known",
				steps: "Take the names and the number of the rules from variables or constants, and run this again. " +
					"Mind that try() and toset() are unknown as a whole if any part is; " +
					"lookup() and optional() are not." + byHand,
				at: r.collectionAt(use.Module),
			}
		}
	}
	return cmp.Or(w.checkRepeatedNames(use, rules), w.findCopies(use, rules), w.checkSensitive(use, rules))
}

// sensitiveSource names a sensitive value in the rules, or returns "". The NSG's security_rule attribute keeps a copy
// of such a value after the rewrite, and Terraform no longer hides it there.
func sensitiveSource(use *tfconfig.Resource, rules []*inlineRule) string {
	for _, r := range rules {
		if source := r.origin(use, fieldNames...).Sensitive; source != "" {
			return source
		}
	}
	return ""
}

func (w *rewriter) checkSensitive(use *tfconfig.Resource, rules []*inlineRule) *refusal {
	source := sensitiveSource(use, rules)
	if source == "" || w.AllowSensitive {
		return nil
	}
	return &refusal{
		why: "a rule has a value from " + source + ", which is sensitive. The NSG's security_rule attribute would " +
			"keep a copy that Terraform does not hide, so later plans could print it",
		steps: "If plans may print the value, run this again with --allow-sensitive.",
	}
}
