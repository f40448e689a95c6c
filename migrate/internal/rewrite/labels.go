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
	// These part the words of AllowHTTPSInbound, and leave IPv4 and VNet whole.
	afterWord    = regexp.MustCompile(`([a-z0-9])([A-Z])`)
	afterAcronym = regexp.MustCompile(`([A-Z]{2})([A-Z][a-z]{2})`)
)

// label adds any text to an identifier, unless that ends with it already.
func label(base, text string) string {
	text = afterAcronym.ReplaceAllString(afterWord.ReplaceAllString(text, "$1 $2"), "$1 $2")
	words := strings.Trim(notInLabel.ReplaceAllString(strings.ToLower(text), "_"), "_")
	if words == "" || strings.HasSuffix("_"+base, "_"+words) {
		return base
	}
	return base + "_" + words
}

// loopLabel names a loop's resource after its group. Where that is taken, or the
// collection has no name, it adds what tells the loop from the group's others.
func (g *group) loopLabel(r *rule, f *folder) string {
	name := g.Name
	if asReference(r.loop.collection) == nil {
		name = label(g.Name, fixedWords(r.field("name")))
	}
	if refs := r.loop.collection.Variables(); f.hasRule(name) && len(refs) > 0 {
		name = label(g.Name, tfconfig.StepName(refs[0][len(refs[0])-1]))
	}
	return f.ruleLabel(name)
}

// fixedWords returns the literal text in a name, to make a label from.
func fixedWords(name hcl.Expression) (words string) {
	if template, ok := name.(*hclsyntax.TemplateExpr); ok {
		for _, piece := range template.Parts {
			text, _ := constant(piece)
			words += " " + text
		}
	}
	return words
}

// fresh returns a name for a new loop variable that none of the user's hides,
// in the rule's fields or in the other expressions where it may land.
func (r *rule) fresh(name string, others ...hcl.Expression) string {
	var taken []string
	for _, f := range r.fields {
		taken = append(taken, boundNames(f.expr)...)
	}
	for _, e := range others {
		taken = append(taken, boundNames(e)...)
	}
	return unique(name, func(name string) bool { return slices.Contains(taken, name) })
}

func unique(name string, taken func(string) bool) string {
	candidate := name
	for n := 2; taken(candidate); n++ {
		candidate = fmt.Sprintf("%s_%d", name, n)
	}
	return candidate
}
