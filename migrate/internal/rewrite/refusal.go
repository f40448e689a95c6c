package rewrite

import (
	"bytes"
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// refusal holds the reason why an NSG cannot be rewritten, and the steps that the user can take.
type refusal struct {
	why, steps string
	// use is the NSG in the module call that causes the refusal. It is nil if the cause applies to all calls.
	use *tfconfig.Resource
	// place is the line to report. The zero value means the NSG's block.
	place position
}

func refuse(why, steps string) *refusal { return &refusal{why: why, steps: steps} }

func invalid(why string) *refusal {
	return refuse(why, "Correct the configuration; `terraform validate` says more.")
}

func (r *refusal) at(place position) *refusal {
	r.place = place
	return r
}

func (r *refusal) about(use *tfconfig.Resource) *refusal {
	r.use = use
	return r
}

const byHand = " Or by hand, in one change: remove the inline rules, without writing `security_rule = []`; add one " +
	tfconfig.RuleType + " for each, with network_security_group_name = basename(NSG.id); " +
	`and import each in the root module with the id "${NSG.id}/securityRules/NAME".`

// rulesToMove returns the NSG's inline rules, if moving them is sure to work.
func (w *rewriter) rulesToMove(g *nsgResource) (inlineRules, *refusal) {
	for _, check := range []func(*nsgResource) *refusal{checkLocal, w.checkFile, checkBlock, w.checkCalls} {
		if refused := check(g); refused != nil {
			return inlineRules{}, refused
		}
	}
	in, refused := w.source(g.Parts[0].File).readInline(g)
	if refused != nil {
		return in, refused
	}
	for _, r := range in.rules {
		if refused := cmp.Or(checkFields(r), checkRenames(r)); refused != nil {
			return in, refused.at(r.at)
		}
	}
	for _, use := range g.uses {
		if refused := w.checkValues(use, in.rules); refused != nil {
			return in, refused.about(use)
		}
	}
	return in, nil
}

// checkLocal refuses an NSG in a downloaded module. The refusal names a module call with inline rules, if there is one.
func checkLocal(g *nsgResource) *refusal {
	installed := lists.Filter(g.uses, func(r *tfconfig.Resource) bool { return r.Module.Installed })
	if len(installed) == 0 {
		return nil
	}
	use := installed[max(0, slices.IndexFunc(installed, givesRules))]
	m := use.Module
	for m.Call.Parent.Installed {
		m = m.Call.Parent
	}
	return refuse("it is in "+m.Address+", which `terraform init` downloads, so an edit would be lost",
		"Copy the module into this repository, point its source at the copy, and run this again."+byHand,
	).about(use).at(positionOf(&m.Call.Block))
}

func (w *rewriter) checkFile(g *nsgResource) *refusal {
	file := g.Parts[0].File
	stem := strings.TrimSuffix(file.Path, filepath.Ext(file.Path))
	switch {
	case g.Type != tfconfig.GroupType:
		return refuse("it is an azapi resource",
			"In one change, take securityRules out of its body, and declare and import each rule by itself.")
	case file.Syntax == nil:
		return refuse("it is written in JSON", "Change the program that generates the file."+byHand)
	case !isEditable(file):
		return refuse("its file is not in UTF-8, which is all that Terraform reads",
			"Save the file as UTF-8, and run this again.")
	case paths.Exists(stem+".tf") && paths.Exists(stem+".tofu"):
		return refuse("its file exists as .tofu, which OpenTofu reads, and as .tf, which Terraform reads",
			"Keep one of the two files, and run this again.")
	}
	for _, m := range w.config.Modules {
		// A symlink can put one file in two modules, and a new name that is free in one may be taken in the other.
		twin := m.Resource(g.Type, g.Name)
		if twin != nil && twin.Parts[0].File != file && realPath(twin.Parts[0].File.Path) == realPath(file.Path) {
			return refuse("its file is linked into another module, as "+twin.Parts[0].File.Path,
				"Replace the link with a copy, and run this again.")
		}
	}
	return nil
}

// isEditable reports whether a file is native syntax in UTF-8.
func isEditable(file *tfconfig.File) bool {
	return file.Syntax != nil && bytes.HasSuffix(file.Raw, file.Text)
}

// checkBlock refuses an NSG whose overrides or lifecycle block make moving its rules unsafe.
func checkBlock(g *nsgResource) *refusal {
	for _, override := range g.Parts[1:] {
		alone := tfconfig.Block{Parts: []tfconfig.Part{override}}
		isJSON := override.Syntax == nil // in JSON, nested blocks look like arguments
		if isJSON || alone.HasBlocks(tfconfig.RulesArgument) || alone.Repeated() ||
			alone.Attr(tfconfig.RulesArgument) != nil || alone.Attr("provider") != nil {
			return refuse("an override file may change its rules, instances or provider",
				"Merge the override into the NSG's own block, and run this again."+byHand).at(positionOf(&alone))
		}
	}
	if g.IgnoresRules() {
		return refuse("its inline rules are under ignore_changes, so their live values may differ from the code",
			"Take security_rule out of ignore_changes, edit the rules until `terraform plan` shows no change, "+
				"and run this again. Or remove the inline rules, which deletes nothing, and declare the live rules "+
				"with `nsgtidy migrate --adopt '*' --write`.")
	}
	for _, b := range g.Parts[0].Syntax.Body.Blocks {
		if a := b.Body.Attributes["enabled"]; a != nil && b.Type == "lifecycle" {
			return refuse("it has the lifecycle argument enabled",
				"Use count in its place, and run this again."+byHand).at(startOf(a.SrcRange))
		}
	}
	return nil
}

// checkCalls refuses an NSG if the instance keys of its module are unknown, since each instance needs its own import.
func (w *rewriter) checkCalls(g *nsgResource) *refusal {
	for _, use := range g.uses {
		if _, open := w.routes(use.Module); open != nil {
			return refuse("the instances of "+open.Address()+" are not known, and each needs an import of its own",
				w.stepsToName(open)).about(use).at(positionOf(&open.Block))
		}
	}
	return nil
}

// checkFields checks a rule's text, which is the same in every call of its module.
func checkFields(r *inlineRule) *refusal {
	if r.field("name") == nil {
		return invalid("a rule has no name")
	}
	// Any field but the description may get wrapped in a call, and HCL allows no ")" on a heredoc's last line.
	l := r.loop
	hasHeredoc := l != nil && (endsInHeredoc(l.text, l.Collection) || endsInHeredoc(l.text, l.Filter))
	for _, f := range r.fields {
		if !slices.Contains(fieldNames, f.name) {
			return invalid("a rule has the unknown argument " + f.name)
		}
		hasHeredoc = hasHeredoc || f.name != "description" && endsInHeredoc(r.text, f.expr)
	}
	if hasHeredoc {
		return refuse("a rule has a heredoc elsewhere than in its description",
			"Write it as a quoted string, and run this again.")
	}
	return nil
}

// checkRenames refuses a rule if its loop variables cannot be renamed, or if a for expression would shadow "each".
func checkRenames(r *inlineRule) *refusal {
	renamed := []string{"each.key", "each.value", "count.index"}
	exprs := r.expressions()
	if r.loop != nil {
		renamed = append(renamed, r.loop.Key, r.loop.Value)
		exprs = append(exprs, lists.Without([]hcl.Expression{r.loop.Collection, r.loop.Filter}, nil)...)
	}
	if r.loop != nil && slices.Contains(boundNames(exprs...), "each") {
		return refuse("a for expression in a rule has a variable named each",
			"Rename that variable, and run this again.")
	}
	for _, e := range exprs {
		for _, ref := range e.Variables() {
			root := ref.RootName()
			isIterator := slices.ContainsFunc(renamed, func(p string) bool { return strings.HasPrefix(p, root+".") })
			isRenamed := slices.ContainsFunc(renamed, func(p string) bool { return referencePrefix(ref, p) != nil })
			if isIterator && !isRenamed {
				return refuse("a rule uses "+root+" as a whole",
					"Refer to its key and its value instead, and run this again.")
			}
		}
	}
	return nil
}

// checkValues refuses rules whose values, in one call of the NSG's module, are sensitive, unknown or duplicated.
func (w *rewriter) checkValues(use *tfconfig.Resource, rules []*inlineRule) *refusal {
	const namesComeFrom = "the names or the number of its rules come from "
	for _, r := range rules {
		switch from := r.origin(use, "name"); {
		case from.Sensitive != "":
			return refuse(namesComeFrom+from.Sensitive+", which is sensitive, "+
				"and neither a resource's for_each nor an import's id may be",
				"If the names are no secret, keep only the secret fields sensitive, or wrap the value in "+
					"nonsensitive(); then run this again."+byHand).at(r.collectionAt(use.Module))
		case from.AfterApply != "" && r.loop != nil:
			return refuse(namesComeFrom+from.AfterApply+", which a new workspace does not know when it plans, "+
				"and a resource's for_each must be known",
				"Take the names and the number of the rules from variables or constants, and run this again. "+
					"Mind that try() and toset() are unknown as a whole if any part is; "+
					"lookup() and optional() are not."+byHand).at(r.collectionAt(use.Module))
		}
	}
	refused := cmp.Or(w.checkRepeatedNames(use, rules), w.findCopies(use, rules))
	if secret := describeSecret(use, rules); refused == nil && secret != "" && !w.AllowSensitive {
		return refuse("a rule "+secret, "If plans may print the value, run this again with --allow-sensitive.")
	}
	return refused
}

// describeSecret describes the first sensitive value in the rules, as text to follow "a rule", or returns "".
func describeSecret(use *tfconfig.Resource, rules []*inlineRule) string {
	for _, r := range rules {
		if source := r.origin(use, fieldNames...).Sensitive; source != "" {
			return "has a value from " + source + ", which is sensitive. After the rewrite, the NSG's security_rule " +
				"attribute keeps a copy that Terraform does not hide, so later plans may print it"
		}
	}
	return ""
}
