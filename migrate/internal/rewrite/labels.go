package rewrite

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

var (
	notInLabel = regexp.MustCompile(`[^a-z0-9]+`)
	// These split AllowHTTPSInbound into words, and leave IPv4 and VNet whole.
	afterWord    = regexp.MustCompile(`([a-z0-9])([A-Z])`)
	afterAcronym = regexp.MustCompile(`([A-Z]{2})([A-Z][a-z]{2})`)
)

// label appends text, in snake case, to base, unless base already ends with it: "web", "AllowSSH" -> web_allow_ssh.
func label(base, text string) string {
	text = afterAcronym.ReplaceAllString(afterWord.ReplaceAllString(text, "$1 $2"), "$1 $2")
	words := strings.Trim(notInLabel.ReplaceAllString(strings.ToLower(text), "_"), "_")
	if words == "" || strings.HasSuffix("_"+base, "_"+words) {
		return base
	}
	return base + "_" + words
}

// newLabel converts an NSG's name to a valid resource label.
func newLabel(name string) string {
	prefixed := label("nsg", name)
	if bare := strings.TrimPrefix(prefixed, "nsg_"); hclsyntax.ValidIdentifier(bare) {
		return bare
	}
	return prefixed
}

// loopLabel names a loop's resource after its NSG. Unless the collection is a plain reference, the label also gets
// the literal part of the rule's name. If that label is taken, it gets the collection's name instead.
func (g *nsgResource) loopLabel(r *inlineRule, f *editedFolder) string {
	name := g.Name
	if tfconfig.AsReference(r.loop.Collection) == nil {
		name = label(g.Name, fixedWords(r.field("name")))
	}
	if refs := r.loop.Collection.Variables(); f.hasLabel(tfconfig.RuleType, name) && len(refs) > 0 {
		name = label(g.Name, tfconfig.StepName(refs[0][len(refs[0])-1]))
	}
	return f.resourceLabel(tfconfig.RuleType, name)
}

// fixedWords returns the literal text in a name, to make a label from.
func fixedWords(name hcl.Expression) (words string) {
	if template, ok := name.(*hclsyntax.TemplateExpr); ok {
		for _, piece := range template.Parts {
			text, _ := tfconfig.Constant(piece)
			words += " " + text
		}
	}
	return words
}

// freshVariable returns a variable name that no for expression binds, in the rule's fields or in the extra expressions.
func (r *inlineRule) freshVariable(name string, others ...hcl.Expression) string {
	taken := boundNames(append(r.expressions(), others...)...)
	return unique(name, func(name string) bool { return slices.Contains(taken, name) })
}

func unique(name string, taken func(string) bool) string {
	candidate := name
	for n := 2; taken(candidate); n++ {
		candidate = fmt.Sprintf("%s_%d", name, n)
	}
	return candidate
}
