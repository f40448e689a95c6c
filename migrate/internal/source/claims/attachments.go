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

// A refresh copies a swapped NSG into an association's state, and drops the association if the
// NSG was taken off. So attachments, like rules, come from the code where it gives them.

// attachments returns all that the source declares.
func (c *Collector) attachments() []declared.Attachment {
	var all []declared.Attachment
	for _, change := range c.plan.Network {
		if change.After != nil {
			all = append(all, recordedAttachments(change.Resource, change.After.Places, declared.InPlan)...)
		}
	}
	for _, writer := range c.plan.Writers {
		resource := terraform.Resource{Address: writer.Address}
		all = append(all, recordedAttachments(resource, writer.Places, declared.InPlan)...)
	}
	inState := map[string]*terraform.NetworkObject{}
	for _, instance := range c.network {
		if c.hcl != nil && c.hcl.Sees(instance.Address) {
			inState[instance.Address] = instance.Network
		} else {
			all = append(all, recordedAttachments(instance.Resource, instance.Network.Places, declared.InState)...)
		}
	}
	if c.hcl == nil || c.isPlan {
		return all
	}
	for _, instance := range c.network {
		all = append(all, c.hcl.attachmentsAt(instance.Address, inState[instance.Address])...)
	}
	for r := range c.hcl.Resources() {
		if c.wasApplied() && terraform.MayAttach(r) {
			all = append(all, c.attachmentsOnlyInCode(r, inState)...)
		}
	}
	return all
}

// attachmentsOnlyInCode evaluates the instances of a block that the state lacks. It notes an
// association that may have such instances, if it cannot tell what they attach.
func (c *Collector) attachmentsOnlyInCode(
	r *tfconfig.Resource, inState map[string]*terraform.NetworkObject,
) []declared.Attachment {
	var attachments []declared.Attachment
	isAssociation := strings.HasSuffix(r.Type, "_association")
	isComplete := true
	for _, in := range c.hcl.Supplied.Instances(r) {
		switch {
		case in.Open:
			// An optional block that is off by default, and not in the state, is most likely off.
			isComplete = isComplete && !c.hasBlock[r.Address()] && len(c.hcl.Defaulted.Instances(r)) == 0
		case inState[in.Address] == nil:
			own := c.hcl.attachmentsAt(in.Address, &terraform.NetworkObject{})
			if len(own) == 0 && isAssociation && !c.hcl.isImported(r) && len(c.hcl.hasOtherVariables) == 0 {
				unplaced := declared.Attachment{Origin: nsg.Origin{Address: in.Address}}
				unplaced.Group, _ = nsg.ParseID(terraform.Known(in.Text("network_security_group_id")))
				c.hcl.locate(&unplaced.Origin)
				own = append(own, unplaced)
			}
			attachments = append(attachments, own...)
			isComplete = isComplete && len(own) > 0
		}
	}
	if !isComplete && isAssociation {
		c.notes = append(c.notes, r.Address()+" cannot be fully evaluated, so an attachment that a refresh has "+
			"dropped from the state is not checked without a plan")
	}
	return attachments
}

// recordedAttachments returns those that a state or a plan shows, without the HCL.
func recordedAttachments(r terraform.Resource, places []terraform.Place, basis declared.Basis) []declared.Attachment {
	if terraform.MirrorsGroup(r.Type) {
		basis = declared.InMirror
	}
	var attachments []declared.Attachment
	for _, place := range places {
		attachments = appendAttachment(attachments, place, nsg.Origin{Address: r.Address}, basis)
	}
	return attachments
}

// attachmentsAt evaluates one instance. Its object in the state fills in the ids that the HCL leaves open.
func (c *configuration) attachmentsAt(address string, state *terraform.NetworkObject) []declared.Attachment {
	block := c.Resource(address)
	if block == nil || !terraform.MayAttach(block) {
		return nil
	}
	in, found := c.Supplied.Instance(address)
	if !found {
		return nil
	}
	origin := nsg.Origin{Address: address}
	c.locate(&origin)
	places, complete := terraform.PlacesFromHCL(block, in, state.ID)
	recorded := slices.Clone(state.Places)
	var attachments []declared.Attachment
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
		attachments = appendAttachment(attachments, place, origin, basis)
	}
	if !complete {
		for _, place := range recorded {
			attachments = appendAttachment(attachments, place, origin, declared.InMirror)
		}
	}
	return attachments
}

// appendAttachment passes over a place that has no NSG, or whose own id or NSG is not known.
func appendAttachment(
	attachments []declared.Attachment, place terraform.Place, origin nsg.Origin, basis declared.Basis,
) []declared.Attachment {
	if place.ID == "" || place.Group == nil {
		return attachments
	}
	group, err := nsg.ParseID(place.Group.ID)
	if err != nil {
		return attachments
	}
	return append(attachments, declared.Attachment{
		Place: place.ID, IsTemplate: place.IsTemplate(), HasInstances: place.HasInstances,
		Group: group, Basis: basis, Origin: origin,
	})
}

// objects returns what the HCL can learn from the state about subnets and interfaces, by address.
func (c *Collector) objects() map[string]tfconfig.Object {
	objects := make(map[string]tfconfig.Object, len(c.network))
	for _, instance := range slices.Concat(c.network, c.lookups) {
		if instance.Network != nil {
			objects[instance.Address] = instance.Network.Object
		}
	}
	return objects
}
