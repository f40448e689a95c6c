package review

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// A place is a subnet or a network interface. Several resources can mention one place: its own resource, an
// association, and the virtual network, whose list of subnets shows what is live. So this file gathers all
// mentions of each place, and then determines which NSG the place has before and after the apply.

// mention holds one resource's values for a place, before and after the apply. Either before or after may be nil.
type mention struct {
	*networkChange
	// key identifies the place across mentions: its id in lower case, or a resource address if the id is unknown.
	key           string
	before, after *terraform.Place
	// keepsNSG is set if the resource's update resends whichever NSG the place has in Azure.
	keepsNSG bool
}

func (m *mention) isPatch() bool { return m.Type == tfconfig.AzAPIUpdateType }

// hasNSG reports whether the resource shows an NSG on the place before the apply.
func (m *mention) hasNSG() bool { return m.before != nil && m.before.Group != nil }

// makesPlace reports whether the apply creates or replaces the place, which then loses any NSG that it had.
func (m *mention) makesPlace() bool {
	return m.after != nil && m.after.Owned && (m.before == nil || m.Action.Creates())
}

func (m *mention) destroysPlace() bool {
	return m.before != nil && m.before.Owned && m.after == nil && !m.Action.Forgets()
}

// sendsNSG reports whether the apply sets the place's NSG in Azure, to the NSG that the resource names or to none.
func (m *mention) sendsNSG() bool {
	switch {
	case m.after == nil || !m.Action.Writes() || m.keepsNSG:
		return false
	case m.Action.Creates() || m.before == nil:
		return m.after.Group != nil || m.isPatch()
	case m.Type == tfconfig.AzAPIType: // azapi sends its whole body on any update
		return true
	case m.before.Group == nil || m.after.Group == nil:
		return m.before.Group != m.after.Group
	}
	return !strings.EqualFold(m.before.Group.ID, m.after.Group.ID)
}

// dissociates reports whether the apply destroys an association. Destroying an azapi_update_resource detaches nothing.
func (m *mention) dissociates() bool {
	return m.hasNSG() && !m.before.Owned && m.Action.Deletes() && !m.isPatch()
}

// associates reports whether the apply creates an association.
func (m *mention) associates() bool {
	return m.after != nil && m.after.Group != nil && !m.after.Owned && m.Action.Creates() && !m.isPatch()
}

// clearsNSG reports whether the resource leaves the place without an NSG, at least for a moment.
func (m *mention) clearsNSG() bool {
	return m.dissociates() || m.makesPlace() || m.sendsNSG() && m.after.Group == nil
}

// site holds all mentions of one subnet or interface.
type site []*mention

// first returns the first mention that passes test, or nil.
func (s site) first(test func(*mention) bool) *mention { return cmp.Or(lists.Filter(s, test)...) }

func (s site) any(test func(*mention) bool) bool { return slices.ContainsFunc(s, test) }

// name returns the place's name, or "" if that is not known yet.
func (s site) name() string {
	return cmp.Or(lists.Map(s, func(m *mention) string { return cmp.Or(m.before, m.after).Name })...)
}

// label names the place for a sentence, as in "the subnet app".
func (s site) label() string {
	name := cmp.Or(s.name(), nsg.UnknownText)
	if s.any(func(m *mention) bool { return cmp.Or(m.after, m.before).Sensitive }) {
		name = nsg.SensitiveText
	}
	return "the " + cmp.Or(s[0].before, s[0].after).Kind + " " + name
}

// network works out what a plan does to the NSG of each place.
type network struct {
	*sorter
	byAddress map[string]*networkChange
	// replaced holds the keys of the places that are replaced under the same id.
	replaced map[string]bool
}

// sortAttachments records on each NSG the subnets and interfaces that it gains, loses and stays attached to.
func sortAttachments(p *sorter) {
	net := network{sorter: p, byAddress: map[string]*networkChange{}, replaced: map[string]bool{}}
	for _, c := range p.Network {
		net.byAddress[c.Address] = &c
		for _, place := range placesIn(c.After) {
			if place.Owned && place.ID != "" && c.Action.Replaces() {
				net.replaced[strings.ToLower(place.ID)] = true
			}
		}
	}
	var mentions site
	gateways := map[string]*networkChange{}
	for _, c := range p.Network {
		mentions = append(mentions, net.mentionsIn(&c)...)
		if c.After != nil && c.After.GatewaySubnet != nil {
			gateways[net.keyOf(&c, terraform.Place{Link: *c.After.GatewaySubnet})] = &c
		}
	}
	makesPlaces := mentions.any((*mention).makesPlace)
	for _, s := range lists.Partition(mentions, func(m *mention) string { return m.key }) {
		net.checkAssociations(s)
		if n, isNew := net.recordMove(s, makesPlaces); n != nil {
			n.attached = true
			n.services = append(n.services, check.ServicesIn(site(s).name(), isNew)...)
			if gateway := gateways[s[0].key]; gateway != nil {
				n.services = append(n.services, check.Gateway(gateway.Address, isNew || gateway.Action.Creates()))
			}
		}
	}
}

func (net network) mentionsIn(c *networkChange) []*mention {
	var mentions []*mention
	byKey := map[string]*mention{}
	mentionOf := func(place terraform.Place) *mention {
		key := net.keyOf(c, place)
		if byKey[key] == nil {
			byKey[key] = &mention{networkChange: c, key: key, keepsNSG: net.KeepsGroups(*c)}
			mentions = append(mentions, byKey[key])
		}
		return byKey[key]
	}
	for _, place := range placesIn(c.Before) {
		mentionOf(place).before = &place
	}
	for _, place := range placesIn(c.After) {
		mentionOf(place).after = &place
	}
	return mentions
}

func placesIn(v *terraform.NetworkValues) []terraform.Place {
	if v == nil {
		return nil
	}
	return v.Places
}

// keyOf returns the [mention.key] of one of a resource's places.
func (net network) keyOf(c *networkChange, place terraform.Place) string {
	switch {
	case place.ID != "":
		return strings.ToLower(place.ID)
	case place.Owned && len(placesIn(c.After)) > 1:
		return c.Address + "/" + place.Name
	case place.Owned:
		return c.Address
	}
	if owner := net.byAddress[net.linkedAddress(c.Resource, place.Link)]; owner != nil {
		if places := placesIn(owner.After); len(places) == 1 && places[0].Owned {
			return net.keyOf(owner, places[0])
		}
	}
	// The configuration does not show what the id refers to. Most likely the id is unknown because the resource's
	// previous place is replaced.
	if before := placesIn(c.Before); len(before) == 1 && net.replaced[strings.ToLower(before[0].ID)] {
		return strings.ToLower(before[0].ID)
	}
	return c.Address
}

// linkedAddress returns azurerm_subnet.a for a link such as subnet_id = azurerm_subnet.a.id, or else "".
func (net network) linkedAddress(r terraform.Resource, link terraform.Link) string {
	if d := net.Declaration(r.Address); d != nil && d.IDs[link.Argument] != "" {
		return tfconfig.JoinAddress(r.Module, d.IDs[link.Argument])
	}
	return ""
}

// recordMove records a [move] if the place's NSG changes. It returns the place's NSG after the apply, if the
// plan has that NSG, and whether the NSG is newly attached. makesPlaces is set if the plan creates any place: an
// association with an unknown place is then assumed to be for a new place.
func (net network) recordMove(s site, makesPlaces bool) (after *nsgPlan, isNew bool) {
	holder := s.first((*mention).hasNSG)
	setter := s.first(func(m *mention) bool { return m.sendsNSG() && m.after.Group != nil })
	remover := s.first((*mention).clearsNSG)
	switch {
	case holder == nil && setter == nil, s.any((*mention).destroysPlace) && !s.any((*mention).makesPlace):
		return nil, false
	case setter == nil && remover == nil:
		return net.keepAttached(s, holder), false
	}
	var from, to *nsgPlan
	if holder != nil {
		from = net.nsgOn(holder.before, holder.Resource, (*nsgPlan).existed)
	}
	if setter != nil {
		to = net.nsgOn(setter.after, setter.Resource, (*nsgPlan).remains)
	}
	address := cmp.Or(setter, remover).Address
	isNewPlace := s.any((*mention).makesPlace) || setter != nil && setter.after.ID == "" && makesPlaces
	kind := swaps
	switch {
	case to != nil && !to.remains():
		addMove(nsgSwitch{kind: staysOnDestroyed, from: to}, address, s.label())
		return nil, false
	case from == nil && isNewPlace: // a new place has no traffic yet
		return to, true
	case from == nil:
		kind = attaches
		if setter.isPatch() {
			to.found.doubt(address, "the plan does not show which NSG "+s.label()+" has today", "")
		}
	case to == nil:
		kind = detaches
	case to.isStandIn && !s.any((*mention).dissociates): // the unknown NSG may be the current NSG
		from.found.doubt(address, "the plan does not show which NSG "+s.label()+" will have", "")
		return nil, false
	case from == to && s.any((*mention).dissociates) && !isNewPlace:
		kind = reattaches
	case from == to:
		return to, isNewPlace
	}
	addMove(nsgSwitch{kind: kind, from: from, to: to}, address, s.label())
	return to, kind != reattaches
}

// keepAttached returns the NSG that stays on a place, or nil if that NSG appears nowhere else in the plan.
func (net network) keepAttached(s site, holder *mention) *nsgPlan {
	id, _ := nsg.ParseID(holder.before.Group.ID)
	n := cmp.Or(lists.Filter(net.index.Named(id), (*nsgPlan).existed)...)
	if n != nil && n.action.Deletes() {
		addMove(nsgSwitch{kind: staysOnDestroyed, from: n}, holder.Address, s.label())
	}
	return n
}

// nsgOn returns the NSG that resource r attaches to a place. It adds an [nsgPlan] if the NSG has none yet.
func (net network) nsgOn(place *terraform.Place, r terraform.Resource, preferred func(*nsgPlan) bool) *nsgPlan {
	if candidates := net.resolveUnknownID(r, *place.Group); len(candidates) == 1 {
		return candidates[0]
	}
	id, _ := nsg.ParseID(place.Group.ID)
	n := net.find(r, id, preferred)
	if place.Sensitive && n.own == nil {
		n.secret = terraform.SensitiveName | terraform.SensitiveScope
	}
	return n
}

// resolveUnknownID returns the NSGs that a link with an unknown id may refer to, judging by the configuration.
func (net network) resolveUnknownID(r terraform.Resource, link terraform.Link) []*nsgPlan {
	if link.ID != "" {
		return nil
	}
	// An unknown id must be that of a new NSG. A write-only argument is never shown, so it may name any NSG.
	blocks := slices.Collect(maps.Keys(net.graph.reach(tfconfig.StripKeys(r.Address))))
	fits := func(n *nsgPlan) bool { return n.action.Creates() }
	if link.IsWriteOnly {
		blocks = cmp.Or(net.Declaration(r.Address), &terraform.Declaration{}).References[link.Argument]
		fits = (*nsgPlan).remains
	}
	isLinked := func(n *nsgPlan) bool { return n.address == net.linkedAddress(r, link) }
	return narrow(lists.Filter(net.index.Referred(blocks, nsg.ID{}), fits), isLinked, inModule(r.Module))
}

// checkAssociations finds an association that is created for a place that has an NSG. The provider refuses
// that, even for the same NSG.
func (net network) checkAssociations(s site) {
	creators := lists.Filter(s, (*mention).associates)
	if len(creators) == 0 {
		return
	}
	last := creators[len(creators)-1]
	var cause, hint string
	switch {
	case len(creators) > 1:
		cause = creators[0].Address + " gives it one too"
		hint = "Keep only one of the associations."
	case last.Action == terraform.CreateThenDelete && last.hasNSG() && !s.any((*mention).makesPlace):
		cause = "the old association is still there"
		hint = "Do without create_before_destroy."
	case s.any((*mention).hasNSG) && !s.any((*mention).clearsNSG):
		cause = s.first((*mention).hasNSG).Address + " shows that it has one"
		hint = "Import the live association, or remove this resource if another resource has that association."
	default:
		return
	}
	message := fmt.Sprintf("Creating %s fails if %s has an NSG, and %s.", last.Address, s.label(), cause)
	n := net.nsgOn(last.after, last.Resource, (*nsgPlan).remains)
	n.found.add(last.Address, check.NameConflict.New(message, hint))
}
