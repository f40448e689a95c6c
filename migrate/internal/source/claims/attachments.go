package claims

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// If someone swaps an attached NSG by hand, a refresh copies the new NSG into the association's state. If they
// detach it, a refresh drops the association. So attachments come from the code wherever it can be evaluated.

// uncheckedTemplate is the text of a note. The address of a template deployment goes before it.
const uncheckedTemplate = " may attach NSGs under a condition, in a loop, in a linked template " +
	"or by values that cannot be evaluated, so those attachments were not checked"

// recordedAttachments returns a plan's attachments, or a state's attachments whose HCL was not read.
func (c *Collector) recordedAttachments() []declared.Attachment {
	var all attachmentList
	add := func(r terraform.Resource, places []terraform.Place, basis declared.Basis) {
		if terraform.MirrorsGroup(r.Type) {
			basis = declared.InMirror
		}
		all.add(nsg.Origin{Address: r.Address}, basis, places...)
	}
	for _, change := range c.plan.Network {
		if change.After != nil {
			add(change.Resource, change.After.Places, declared.InPlan)
		}
	}
	for _, writer := range c.plan.Writers {
		add(terraform.Resource{Address: writer.Address}, writer.Places, declared.InPlan)
		if writer.HasUnknownPlaces() {
			c.notes = append(c.notes, writer.Address+uncheckedTemplate)
		}
	}
	for _, object := range c.network {
		if c.hcl == nil || !c.hcl.Sees(object.Address) {
			add(object.Resource, object.Network.Places, declared.InState)
		}
		if object.Network.HasUnknownPlaces {
			c.notes = append(c.notes, object.Address+uncheckedTemplate)
		}
	}
	return all
}

// addAttachments evaluates the resources that attach NSGs: first those in the state, then those only in the code.
func (c *codeOnly) addAttachments() {
	for _, object := range c.network {
		if r := c.Resource(object.Address); r != nil && terraform.MayAttach(r) {
			if in, found := c.Supplied.Instance(object.Address); found {
				c.source.Attachments = append(c.source.Attachments, attachmentsOf(in, object.Network)...)
			}
		}
	}
	for r := range c.Resources() {
		if c.wasApplied() && terraform.MayAttach(r) {
			c.addAbsentAttachments(r)
		}
	}
}

func (c *codeOnly) addAbsentAttachments(r *tfconfig.Resource) {
	isAssociation := strings.HasSuffix(r.Type, "_association")
	for _, in := range c.Supplied.Instances(r) {
		// An optional block that is off by default, and not in the state, is most likely off.
		if c.hasInstance[in.Address] || in.Open && !c.hasBlock[r.Address()] && len(c.Defaulted.Instances(r)) == 0 {
			continue
		}
		var attachments attachmentList
		if !in.Open {
			attachments = attachmentsOf(in, &terraform.NetworkObject{})
		}
		switch {
		case len(attachments) > 0 || !isAssociation:
		case in.Open || c.isImported(r) || len(c.hasOtherVariables) > 0:
			c.note(r.Address() + " cannot be fully evaluated, so an attachment that a refresh has " +
				"dropped from the state is not checked without a plan")
		default:
			group, _ := nsg.ParseID(terraform.Known(in.Text("network_security_group_id")))
			attachments = attachmentList{{Group: group, Origin: in.Origin()}}
		}
		c.source.Attachments = append(c.source.Attachments, attachments...)
	}
}

// attachmentsOf evaluates one instance's attachments. Ids that are unknown in the HCL are taken from the state.
func attachmentsOf(in tfconfig.Instance, state *terraform.NetworkObject) (all attachmentList) {
	origin := in.Origin()
	places, isComplete := terraform.PlacesFromHCL(in, state.ID)
	recorded := slices.Clone(state.Places)
	for _, place := range places {
		basis := declared.InCode
		isTwin := func(twin terraform.Place) bool { return place.ID == "" || strings.EqualFold(twin.ID, place.ID) }
		if i := slices.IndexFunc(recorded, isTwin); i >= 0 {
			twin := recorded[i]
			recorded = slices.Delete(recorded, i, i+1)
			place.ID = cmp.Or(place.ID, twin.ID)
			place.HasInstances = twin.HasInstances
			if place.Group != nil && place.Group.ID == "" {
				place.Group = twin.Group
				basis = declared.InState
			}
		}
		all.add(origin, basis, place)
	}
	if !isComplete {
		all.add(origin, declared.InMirror, recorded...)
	}
	return all
}

type attachmentList []declared.Attachment

// add appends an attachment for each subnet or interface. It skips any whose id or NSG is absent or unknown.
func (l *attachmentList) add(origin nsg.Origin, basis declared.Basis, places ...terraform.Place) {
	for _, place := range places {
		if place.ID == "" || place.Group == nil {
			continue
		}
		if group, err := nsg.ParseID(place.Group.ID); err == nil {
			*l = append(*l, declared.Attachment{
				Place: place.ID, IsTemplate: place.IsTemplate(), HasInstances: place.HasInstances,
				Group: group, Basis: basis, Origin: origin,
			})
		}
	}
}
