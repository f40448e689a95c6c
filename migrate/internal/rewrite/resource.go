package rewrite

import (
	"bytes"
	"fmt"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// ruleResource is a new standalone rule, with what it takes to import it.
type ruleResource struct {
	label string
	text  string
	// keyed is set if the resource has count or for_each.
	keyed bool
	// ids is an expression for the rule's id or, if the resource is keyed, for the ids by key.
	ids string
	// forEach and id are the arguments of a simpler import block, for a resource in the root module. They may be empty.
	forEach, id string
}

func (r ruleResource) address() string { return tfconfig.RuleType + "." + r.label }

// ruleID returns an expression for a rule's id. The name is a part of a quoted string, such as ${each.key}.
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

// nameFromID returns an NSG's name in a form that is unknown while the NSG is being replaced, so that Terraform
// replaces the rule too. Otherwise the new NSG would have no rules. replace_triggered_by does the same, but cannot pick
// an NSG's instance by any key other than the rule's own.
func nameFromID(id string) string { return "basename(" + id + ")" }

// head returns the first paragraphs of a rule's resource. instance refers to its NSG, and renames apply to what is
// copied from the NSG's block. The NSG's depends_on needs no copy, since the reference passes it on.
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

	// The resource repeats just as the NSG does, so each and count keep their meaning.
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

// insertAfter puts new blocks behind a block, and behind any comment on its last line.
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
