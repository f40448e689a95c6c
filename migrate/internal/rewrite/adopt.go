package rewrite

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// An adopted rule is declared in the root module. The NSG's own module may be downloaded, or shared with callers that
// must not gain the rule.

// adoptedFile holds the resources of adopted rules. Unlike [ImportFile], it must be kept after the apply.
const adoptedFile = "nsgtidy_adopted.tf"

// Adoption is a request to declare and import some live rules of one NSG.
type Adoption struct {
	// Group is the NSG's id, in the same letter case as in the state.
	Group nsg.ID
	// Address is that of the NSG's instance in this folder's state.
	Address string
	Rules   []nsg.Rule
	Pending []Pending
}

// Pending is a resource, import or action that is not in any state yet, and that may add a rule to the NSG.
type Pending struct {
	// Name is the rule's name, or empty if that is not known.
	Name     string
	Origin   nsg.Origin
	IsImport bool
}

// adoption is an [Adoption] that has passed every check.
type adoption struct {
	Adoption
	use  *tfconfig.Resource
	path path
	// provider is the root module's configuration of the NSG's provider. It is empty for the default one.
	provider string
	// declared names the rules that were taken out of Rules, because the code has them already.
	declared []string
}

// assign groups the targeted adoptions by the block of their NSG, and refuses an NSG that has no block.
func (w *rewriter) assign(adoptions []Adoption) map[*tfconfig.Resource][]Adoption {
	byBlock := map[*tfconfig.Resource][]Adoption{}
	for _, a := range adoptions {
		if !w.isTargeted(tfconfig.StripKeys(a.Address)) {
			continue
		}
		r := w.config.Resource(a.Address)
		if r == nil || r.Kind() != tfconfig.KindGroup {
			w.report(position{}, CannotRewrite.Refusal(
				"The rules of "+a.Group.Name+" cannot be adopted: the state has "+a.Address+
					", but its code was not found.",
				"Run `terraform init` if it is in a module, or apply if it has moved. Then run this again.",
				nsg.Names(a.Rules)...))
			continue
		}
		byBlock[r] = append(byBlock[r], a)
	}
	return byBlock
}

// prepare drops the rules that the code already declares, and checks that the other rules can be adopted. Until
// the next apply, a rule can be in the code but not yet in the state.
func (w *rewriter) prepare(asked Adoption, use *tfconfig.Resource) (adoption, *refusal) {
	a := adoption{Adoption: asked, use: use, path: pathTo(use, asked.Address)}
	a.Rules = nil
	pending, open := w.pendingNames(asked)
	for _, r := range asked.Rules {
		if slices.ContainsFunc(pending, func(name string) bool { return strings.EqualFold(name, r.Name) }) {
			a.declared = append(a.declared, r.Name)
			continue
		}
		if open != nil {
			return a, refuse(fmt.Sprintf("%s is not applied yet, and may declare the rule %q", open.Address, r.Name),
				"Apply Terraform first, and run this again.").at(position{open.File, open.Line})
		}
		if side := r.Unread(); side != 0 {
			return a, refuse(fmt.Sprintf("the %s of the live rule %q cannot be read", side.InWords(), r.Name),
				"Export the NSG again in full, or give --adopt a glob that leaves the rule out.")
		}
		a.Rules = append(a.Rules, r)
	}
	if len(a.Rules) == 0 {
		return a, nil
	}
	var isNamed bool
	a.provider, isNamed = a.path.provider()
	switch hiding := a.path.moduleHidingID(); {
	case use.Type != tfconfig.GroupType:
		return a, refuse("it is an azapi resource",
			"Declare and import each rule by hand, as an azapi resource of its own.")
	case !isNamed:
		return a, refuse("the root module cannot name the provider that the NSG is made with",
			"Configure the provider in the root module, pass it with providers = { ... }, and run this again.")
	case isRenamed(use, "name", a.Group.Name), isRenamed(use, "resource_group_name", a.Group.ResourceGroup):
		return a, refuse("the state has it as "+a.Group.ResourceGroup+"/"+a.Group.Name+", but its code names another",
			"Check that this is the folder's own state. If so, apply first, and run this again.")
	case hiding != nil:
		return a, refuse("the downloaded "+hiding.Address+" has no output that is seen to give the NSG's id. "+
			"Without the id, an apply that replaces the NSG would leave it without the adopted rules",
			"Use a version of the module with such an output, or copy the module into this repository "+
				"and point its source at the copy. Then run `terraform init`, and this command again.",
		).at(positionOf(&hiding.Call.Block))
	}
	return a, nil
}

// isRenamed reports whether an argument of the NSG is a constant that differs from the live value.
func isRenamed(use *tfconfig.Resource, argument, live string) bool {
	written, isConstant := use.Module.String(use.Attr(argument))
	return isConstant && !strings.EqualFold(written, live)
}

// pendingNames returns the names of the rules that the next apply adds to an NSG. open is a block that may add a
// rule with an unknown name, or nil.
func (w *rewriter) pendingNames(a Adoption) (pending []string, open *nsg.Origin) {
	for _, r := range w.config.Root.Resources {
		if name, ok := r.Module.String(r.Attr("name")); ok && blockContains(r, adoptedComment(a.Group)) {
			pending = append(pending, name)
		}
	}
	for _, p := range a.Pending {
		switch r := w.config.Resource(p.Origin.Address); {
		case r != nil && blockContains(r, adoptedFrom):
			continue // an adopted rule is only for the NSG in its comment, which the loop above has matched
		case p.Name != "":
			pending = append(pending, p.Name)
		case r != nil && p.IsImport:
			continue // the import's resource names the rule, and is either applied or pending itself
		default:
			open = &p.Origin
		}
	}
	return pending, open
}

const adoptedFrom = "# Adopted from "

// adoptedComment tells a reader, and a later run, which NSG a rule's resource is for.
func adoptedComment(id nsg.ID) string {
	text := fmt.Sprintf("%s/%s in subscription %s.", id.ResourceGroup, id.Name, id.Subscription)
	return adoptedFrom + withinQuotes(text)
}

func blockContains(r *tfconfig.Resource, text string) bool {
	part := r.Parts[0]
	return part.Syntax != nil && bytes.Contains(part.Syntax.Range().SliceBytes(part.File.Text), []byte(text))
}

// adopt writes the resources and their imports.
func (w *rewriter) adopt(a adoption) {
	at := positionOf(&a.use.Block)
	if len(a.declared) > 0 {
		message := "Declared for " + a.Group.Name + ", and not applied yet: " + phrase.InQuotes(a.declared...) + "."
		w.report(at, NotAdopted.New(message, "", a.declared...))
	}
	if len(a.Rules) == 0 {
		return
	}
	id := w.idReference(a.path)
	resourceGroup := a.path.nameHandle(a.use, "resource_group_name", a.Group.ResourceGroup)
	writer := liveRuleWriter{
		folder:   w.root,
		file:     adoptedFile,
		label:    a.path[0].label(),
		comment:  adoptedComment(a.Group),
		provider: a.provider,
		nsg:      nsgArguments(resourceGroup.text, id),
		nsgID:    "${" + id + "}",
		idText:   quote,
	}
	rules := nsg.Names(a.Rules)
	nsgName := a.Group.ResourceGroup + "/" + a.Group.Name
	finding := adopted.New("Adopted from "+nsgName+": "+phrase.InQuotes(rules...)+".", "", rules...)
	condition, isVague := w.condition(a, resourceGroup, a.path.nameHandle(a.use, "name", a.Group.Name))
	if condition != "" {
		name := w.root.localName(label("has", a.Group.Name))
		w.root.add(adoptedFile, block("locals", name+" = "+condition))
		writer.condition = "local." + name
		finding.Message += " The condition " + writer.condition + " in " + adoptedFile +
			" limits these rules to this NSG, so that other environments do not get them."
	}
	if isVague {
		finding = adopted.As(nsg.SeverityWarning,
			finding.Message+" But the root module cannot work out the NSG's name, "+
				"so that condition may hold elsewhere too.",
			"Another state of this folder that meets the condition would import these same rules, and could destroy "+
				"them. If there is such a state, add a test of your own to that local before it applies.", rules...)
	}
	w.report(at, finding)

	done := w.record(a.use)
	done.Instances = append(done.Instances, a.Address)
	done.Adopted = append(done.Adopted, rules...)
	done.Resources = append(done.Resources, lists.Map(a.Rules, writer.declare)...)
}
