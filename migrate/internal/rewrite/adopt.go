package rewrite

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// An adopted rule is declared in the root module. The group's own module may be
// downloaded, or shared with callers that must not gain the rule.

// adoptedFile holds the resources of adopted rules. Unlike [ImportFile], it stays.
const adoptedFile = "nsgtidy_adopted.tf"

// Adoption asks for resources for some live rules of one group.
type Adoption struct {
	// Group is spelled as in the state.
	Group nsg.ID
	// Address is that of the group's instance in this folder's state. It is empty
	// if the state has only rules for the group.
	Address string
	// HasNamesake is set if another workspace has a group with the same name and resource group.
	HasNamesake bool
	Rules       []nsg.Rule
	Pending     []Pending
}

// Pending is a resource, import or action that no state has yet, and that may give the group a rule.
type Pending struct {
	// Name is the rule's. It is empty if it is not known.
	Name     string
	Origin   nsg.Origin
	IsImport bool
}

// adoption is an [Adoption] that is sure to work.
type adoption struct {
	Adoption
	use    *tfconfig.Resource
	handle handle
	// bodies holds the arguments for each of Rules.
	bodies []string
	// declared names the rules that were taken out of Rules, as the text has them already.
	declared []string
}

// assign sorts the targeted adoptions by the block of their group, and refuses those that have none.
func (w *rewriter) assign(adoptions []Adoption) map[*tfconfig.Resource][]Adoption {
	byBlock := map[*tfconfig.Resource][]Adoption{}
	for _, a := range adoptions {
		if !w.targets.cover(tfconfig.StripKeys(a.Address)) {
			continue
		}
		cannot := "The rules of " + a.Group.Name + " cannot be adopted: "
		switch r := w.config.Resource(a.Address); {
		case a.Address == "":
			w.report(position{}, check.CannotRewrite.Refusal(
				cannot+"this configuration has no resource for the group itself.",
				"Adopt them in the configuration that has, or name the other groups with --target.",
				nsg.Names(a.Rules)...))
		case r == nil || r.Kind() != tfconfig.KindGroup:
			w.report(position{}, check.CannotRewrite.Refusal(
				cannot+"the state has "+a.Address+", but its HCL was not found.",
				"Run `terraform init` if it is in a module, or apply if it has moved. Then run this again.",
				nsg.Names(a.Rules)...))
		default:
			byBlock[r] = append(byBlock[r], a)
		}
	}
	return byBlock
}

// prepare drops the rules that the text has already, and looks for a reason to
// refuse the others. The state cannot tell: it is behind the text until the next apply.
func (w *rewriter) prepare(asked Adoption, use *tfconfig.Resource) (adoption, *refusal) {
	a := adoption{Adoption: asked, use: use}
	a.Rules = nil
	pending, open := w.pendingNames(asked)
	for _, r := range asked.Rules {
		if slices.ContainsFunc(pending, func(name string) bool { return strings.EqualFold(name, r.Name) }) {
			a.declared = append(a.declared, r.Name)
			continue
		}
		if open != nil {
			return adoption{}, &refusal{
				why:   fmt.Sprintf("%s is not applied yet, and may declare the rule %q", open.Address, r.Name),
				steps: "Apply Terraform first, and run this again.",
				at:    position{open.File, open.Line},
			}
		}
		body, err := liveFields(r)
		if err != nil {
			return adoption{}, &refusal{
				why:   fmt.Sprintf("the live rule %q cannot be read: %v", r.Name, err),
				steps: "Give --adopt a glob that leaves it out.",
			}
		}
		a.Rules, a.bodies = append(a.Rules, r), append(a.bodies, body)
	}
	if len(a.Rules) == 0 {
		return a, nil
	}
	var refused *refusal
	a.handle, refused = w.handleOf(a.Adoption, use)
	return a, refused
}

// pendingNames returns the names of the rules that the next apply gives a group,
// and something that may give more.
func (w *rewriter) pendingNames(a Adoption) (pending []string, open *nsg.Origin) {
	for _, r := range w.config.Root.Resources {
		if name, ok := r.Module.String(r.Attr("name")); ok && holds(r, adoptedComment(a.Group)) {
			pending = append(pending, name)
		}
	}
	for _, p := range a.Pending {
		switch r := w.config.Resource(p.Origin.Address); {
		case r != nil && holds(r, adoptedFrom):
			continue // it is for the group in its comment, even if its condition cannot be evaluated
		case p.Name != "":
			pending = append(pending, p.Name)
		case r != nil && p.IsImport:
			continue // its resource says which rule it is, and is either applied or pending itself
		default:
			open = &p.Origin
		}
	}
	return pending, open
}

const adoptedFrom = "# Adopted from "

// adoptedComment tells a reader, and a later run, which group a rule's resource is for.
func adoptedComment(id nsg.ID) string {
	text := fmt.Sprintf("%s/%s in subscription %s.", id.ResourceGroup, id.Name, id.Subscription)
	return adoptedFrom + withinQuotes(text)
}

// holds reports whether a resource's block has some text in it.
func holds(r *tfconfig.Resource, text string) bool {
	part := r.Parts[0]
	return part.Syntax != nil && bytes.Contains(part.Syntax.Range().SliceBytes(part.File.Text), []byte(text))
}

// adopt writes the resources and their imports.
func (w *rewriter) adopt(a adoption) {
	at := positionOf(&a.use.Block)
	if len(a.declared) > 0 {
		message := fmt.Sprintf("Declared for %s, and not applied yet: %s.", a.Group.Name, names.List(a.declared))
		w.report(at, check.NotAdopted.New(message, "", a.declared...))
	}
	if len(a.Rules) == 0 {
		return
	}
	root, h := w.folder(w.config.Root), a.handle
	var count, importIf string
	if h.condition != "" {
		name := root.localName(label("has", a.Group.Name))
		root.add(adoptedFile, localsBlock(name+" = "+h.condition))
		count, importIf = "local."+name+" ? 1 : 0", "toset(local."+name+` ? ["once"] : [])`
	}
	head := joinFilled("\n", adoptedComment(a.Group), assignment("count", count), assignment("provider", h.provider))
	groupID := w.groupID(h)

	done := w.record(a.use)
	done.Instances = append(done.Instances, a.Address)
	for i, rule := range a.Rules {
		r := ruleResource{label: root.ruleLabel(label(h.label, rule.Name))}
		arguments := groupArguments(h.resourceGroup.value, h.name.value)
		root.add(adoptedFile, ruleBlock(r.label, head, arguments, a.bodies[i], assignment("depends_on", h.dependsOn)))
		to := r.address()
		if count != "" {
			to += "[0]"
		}
		w.addImport(importIf, to, `"`+groupID+"/securityRules/"+withinQuotes(rule.Name)+`"`)
		done.Resources, done.Adopted = append(done.Resources, r.address()), append(done.Adopted, rule.Name)
	}
	w.report(at, a.finding())
}

// groupID returns a group's id as text for within quotes. If no output has it, the
// subscription comes from the provider, so that no other one can import the rule.
func (w *rewriter) groupID(h handle) string {
	if h.id != "" {
		return "${" + h.id + "}"
	}
	config := w.folder(w.config.Root).clientConfig(h.provider)
	id := nsg.ID{
		Subscription:  "${" + config + ".subscription_id}",
		ResourceGroup: h.resourceGroup.inID(),
		Name:          h.name.inID(),
	}
	return id.String()
}

// finding says what keeps the adopted rules out of other environments, and what does not.
func (a adoption) finding() nsg.Finding {
	rules := nsg.Names(a.Rules)
	adopted := fmt.Sprintf("Adopted from %s/%s: %s. ", a.Group.ResourceGroup, a.Group.Name, names.List(rules))
	where := "They are declared only where " + a.handle.condition + "."
	const addYourOwn = "add a condition of your own in " + adoptedFile + " and " + ImportFile + " before it applies."

	switch h := a.handle; {
	case h.condition == "":
		return check.Adopted.New(
			adopted+"Nothing tells environments apart, as the group's name and resource group are constants.",
			"If this folder is also applied to another subscription, "+addYourOwn, rules...)
	case h.isVague:
		return check.Adopted.As(nsg.SeverityWarning,
			adopted+where+" Nothing else tells environments apart: the root module cannot work out the group's name.",
			"Another state of this folder that meets the condition would import these very rules, and could "+
				"destroy them. If there is one, "+addYourOwn, rules...)
	}
	return check.Adopted.New(adopted+where,
		"If another subscription meets that condition too, "+addYourOwn, rules...)
}
