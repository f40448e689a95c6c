package rewrite

import (
	"bytes"
	"fmt"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// ruleResource is a new standalone rule resource, with the expressions that its import block needs.
type ruleResource struct {
	label string
	text  string
	// keyed is set if the resource has count or for_each.
	keyed bool
	// ids is an expression for the rule's id or, if the resource is keyed, for the ids by key.
	ids string
	// forEach and id, if set, are import arguments that are simpler than ids. Only a root module's resource uses them.
	forEach, id string
}

func (r ruleResource) address() string { return tfconfig.RuleType + "." + r.label }

// ruleID returns an expression for a rule's id. name must be valid inside a quoted string, as ${each.key} is.
func ruleID(group, name string) string { return `"${` + group + `.id}/securityRules/` + name + `"` }

// block returns a block with a blank line between its paragraphs. Empty paragraphs are left out.
func block(header string, paragraphs ...string) string {
	body := phrase.JoinFilled("\n\n", paragraphs...)
	if body == "" {
		return header + " {}\n"
	}
	return header + " {\n" + body + "\n}\n"
}

func resourceBlock(resourceType, label string, paragraphs ...string) string {
	return block(fmt.Sprintf("resource %q %q", resourceType, label), paragraphs...)
}

// assignment returns an argument's line, or nothing if there is no value.
func assignment(name, value string) string {
	if value == "" {
		return ""
	}
	return name + " = " + value
}

// nsgArguments returns the two lines by which a rule names its NSG.
func nsgArguments(resourceGroup, id string) string {
	return "resource_group_name = " + resourceGroup + "\n" +
		nsgNameArgument + " = " + nameFromID(id) + " # recreated if the NSG is replaced"
}

// nameFromID returns an expression for an NSG's name that is unknown while the NSG is being replaced, so that
// Terraform replaces the rule too. Otherwise the new NSG would have no rules. replace_triggered_by does the
// same, but can select the NSG's instance only by the rule's own key.
func nameFromID(id string) string { return "basename(" + id + ")" }

// head returns a rule resource's first arguments: repeat (its count or for_each), the NSG's provider with
// renames applied, and the NSG's names. instance refers to the NSG, and so passes on its depends_on.
func (g *nsgResource) head(repeat, instance string, renames []rename) string {
	if provider := g.Expr("provider"); provider != nil {
		repeat = phrase.JoinFilled("\n", repeat, "provider = "+copyExpr(g.Parts[0].File.Text, provider, renames...))
	}
	return phrase.JoinFilled("\n\n", repeat, nsgArguments(instance+".resource_group_name", instance+".id"))
}

func (g *nsgResource) resourceFor(r *inlineRule, f *editedFolder) ruleResource {
	if r.loop != nil {
		return g.resourceForLoop(r, f)
	}
	name := r.field("name")
	out := ruleResource{label: f.resourceLabel(tfconfig.RuleType, label(g.Name, fixedWords(name))), keyed: g.Repeated()}
	id := func(group string, renames ...rename) string {
		return ruleID(group, interpolate(copyExpr(r.text, name, renames...)))
	}

	// The resource has the same count or for_each as the NSG, so each and count keep their meaning in the fields.
	var repeat string
	instance := g.reference()
	switch {
	case g.Attr("for_each") != nil:
		repeat = "for_each = " + g.instances
		instance += "[each.key]"
		out.forEach = g.instances
		out.id = id(instance)
		key := r.freshVariable("key")
		value := r.freshVariable("group")
		idByKey := id(g.reference()+"["+key+"]", rename{"each.key", key}, rename{"each.value", value})
		out.ids = forMap(forHeader(key+", "+value, g.instances), key+" => "+idByKey)
	case g.Attr("count") != nil:
		repeat = "count = " + g.instances
		instance += "[count.index]"
		index := r.freshVariable("index")
		group := r.freshVariable("group")
		out.ids = forList(forHeader(index+", "+group, g.reference()), id(group, rename{"count.index", index}))
	default:
		out.ids = id(instance)
	}
	out.text = r.comments + resourceBlock(tfconfig.RuleType, out.label, g.head(repeat, instance, nil), r.body("", nil))
	return out
}

// insertAfter returns an edit that inserts new blocks after a block, and after any comment on its last line.
func (s *lexedFile) insertAfter(block *hclsyntax.Block, texts []string) edit {
	_, at := s.lines(block.Range())
	e := edit{start: at, end: at}
	if len(texts) > 0 && !bytes.HasSuffix(s.text[:at], []byte("\n")) {
		e.text = "\n"
	}
	for _, text := range texts {
		e.text += "\n" + format(text)
	}
	return e
}
