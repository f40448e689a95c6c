package review

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Several resources can speak of one subnet or interface: its own, an association, and the virtual network, whose
// list of subnets mirrors what is live. So this file gathers all mentions of each place, and then asks which NSG
// the place has before and after the apply.

type networkChange = terraform.Change[terraform.NetworkValues]

// mention is a place as one resource has it before and after the apply. Either side may be nil.
type mention struct {
	*networkChange
	before, after *terraform.Place
	// keepsGroup is set if the resource's update sends back the NSG that is live.
	keepsGroup bool
}

func (m mention) patches() bool { return m.Type == tfconfig.AzAPIUpdateType }

// attached reports whether the resource shows an NSG on the place today.
func (m mention) attached() bool { return m.before != nil && m.before.Group != nil }

// makesPlace reports whether the place starts afresh, with only the NSG that is then written to it.
func (m mention) makesPlace() bool {
	return m.after != nil && m.after.Owned && (m.before == nil || m.Action.Creates())
}

func (m mention) destroysPlace() bool {
	return m.before != nil && m.before.Owned && m.after == nil && !m.Action.Forgets()
}

// setsGroup reports whether the apply sends the NSG that the resource names, or sends that it has none.
func (m mention) setsGroup() bool {
	switch {
	case m.after == nil || !m.Action.Writes() || m.keepsGroup:
		return false
	case m.Action.Creates() || m.before == nil:
		return m.after.Group != nil || m.patches()
	case m.Type == tfconfig.AzAPIType: // it sends its whole body on any update
		return true
	case m.before.Group == nil || m.after.Group == nil:
		return m.before.Group != m.after.Group
	}
	return !strings.EqualFold(m.before.Group.ID, m.after.Group.ID)
}

// lifts reports whether the apply destroys an association. Destroying a patch undoes nothing.
func (m mention) lifts() bool {
	return m.attached() && !m.before.Owned && m.Action.Deletes() && !m.patches()
}

// associates reports whether the apply creates an association.
func (m mention) associates() bool {
	return m.after != nil && !m.after.Owned && m.Action.Creates() && !m.patches()
}

// clears reports whether the resource leaves the place without an NSG, at least for a moment.
func (m mention) clears() bool {
	return m.lifts() || m.makesPlace() || m.setsGroup() && m.after.Group == nil
}

// site is all mentions of one place.
type site []mention

func (s site) first(test func(mention) bool) (mention, bool) {
	if i := slices.IndexFunc(s, test); i >= 0 {
		return s[i], true
	}
	return mention{}, false
}

func (s site) any(test func(mention) bool) bool { return slices.ContainsFunc(s, test) }

// name is empty if it is not known yet.
func (s site) name() string {
	return cmp.Or(lists.Map(s, func(m mention) string { return cmp.Or(m.before, m.after).Name })...)
}

func (s site) label() string {
	name := cmp.Or(s.name(), nsg.UnknownText)
	if s.any(func(m mention) bool { return cmp.Or(m.after, m.before).Sensitive }) {
		name = nsg.SensitiveText
	}
	return "the " + cmp.Or(s[0].before, s[0].after).Kind + " " + name
}

// sites gathers the mentions of each place, by [placer.placeKey], and returns the keys in the plan's order.
func (p *placer) sites() (keys []string, sites map[string]site) {
	sites = map[string]site{}
	mentionOf := func(c *networkChange, key string) *mention {
		if sites[key] == nil {
			keys = append(keys, key)
		}
		if n := len(sites[key]); n == 0 || sites[key][n-1].networkChange != c {
			sites[key] = append(sites[key], mention{networkChange: c, keepsGroup: p.in.KeepsGroups(*c)})
		}
		return &sites[key][len(sites[key])-1]
	}
	for i := range p.in.Network {
		c := &p.in.Network[i]
		for _, place := range placesIn(c.Before) {
			mentionOf(c, p.placeKey(c, place)).before = &place
		}
		for _, place := range placesIn(c.After) {
			mentionOf(c, p.placeKey(c, place)).after = &place
		}
	}
	return keys, sites
}

func placesIn(v *terraform.NetworkValues) []terraform.Place {
	if v == nil {
		return nil
	}
	return v.Places
}

// placeKey is a place's id in lower case or, until that is known, the address of its resource.
func (p *placer) placeKey(c *networkChange, place terraform.Place) string {
	switch {
	case !place.Owned:
		return p.linkKey(c, place.Link)
	case place.ID != "":
		return strings.ToLower(place.ID)
	case len(placesIn(c.After)) > 1:
		return c.Address + "/" + place.Name
	}
	return c.Address
}

// linkKey is the [placer.placeKey] of the place that a link leads to.
func (p *placer) linkKey(c *networkChange, link terraform.Link) string {
	if link.ID != "" {
		return strings.ToLower(link.ID)
	}
	if owner := p.network[p.linked(c.Resource, link)]; owner != nil {
		if places := placesIn(owner.After); len(places) == 1 && places[0].Owned {
			return p.placeKey(owner, places[0])
		}
	}
	// The id is unknown because the place is replaced, if the configuration does not tell otherwise.
	if before := placesIn(c.Before); len(before) == 1 && p.remade[strings.ToLower(before[0].ID)] {
		return strings.ToLower(before[0].ID)
	}
	return c.Address
}

// linked returns the address of the instance whose id a link is, or "" if the configuration does not show that.
func (p *placer) linked(r terraform.Resource, link terraform.Link) string {
	if d := p.in.Declaration(r.Address); d != nil && d.IDs[link.Argument] != "" {
		return tfconfig.JoinAddress(r.Module, d.IDs[link.Argument])
	}
	return ""
}

// indexNetwork fills the indexes that [placer.linkKey] uses.
func (p *placer) indexNetwork() {
	p.network = map[string]*networkChange{}
	p.remade = map[string]bool{}
	for i := range p.in.Network {
		c := &p.in.Network[i]
		p.network[c.Address] = c
		for _, place := range placesIn(c.After) {
			if place.Owned && place.ID != "" && c.Action.Replaces() {
				p.remade[strings.ToLower(place.ID)] = true
			}
		}
	}
}

// placeAttachments tells each NSG of the places that it gains, loses and keeps.
func (p *placer) placeAttachments() {
	p.indexNetwork()
	keys, sites := p.sites()
	p.makesPlaces = slices.ContainsFunc(keys, func(key string) bool { return sites[key].any(mention.makesPlace) })
	gateways := map[string]*networkChange{}
	for i := range p.in.Network {
		if c := &p.in.Network[i]; c.After != nil && c.After.GatewaySubnet != nil {
			gateways[p.linkKey(c, *c.After.GatewaySubnet)] = c
		}
	}
	for _, key := range keys {
		p.checkAssociations(sites[key])
		if n, fresh := p.settleSite(sites[key]); n != nil {
			n.attached = true
			n.services = append(n.services, check.ServicesIn(sites[key].name(), fresh)...)
			if gateway := gateways[key]; gateway != nil {
				n.services = append(n.services, check.Gateway(gateway.Address, fresh || gateway.Action.Creates()))
			}
		}
	}
}

// settleSite returns the plan's NSG that a place has after the apply, if any, and whether it is new there.
func (p *placer) settleSite(s site) (after *nsgPlan, fresh bool) {
	if s.any(mention.destroysPlace) && !s.any(mention.makesPlace) {
		return nil, false
	}
	holder, attached := s.first(mention.attached)
	setter, set := s.first(func(m mention) bool { return m.setsGroup() && m.after.Group != nil })
	remover, removed := s.first(mention.clears)
	switch {
	case !attached && !set:
		return nil, false
	case !set && !removed:
		return p.keepAttached(s, holder), false
	}
	change := reattachment{address: cmp.Or(setter, remover).Address, place: s.label()}
	if attached {
		change.from = p.nsgOn(holder.before, holder.Resource, (*nsgPlan).existed)
	}
	if set {
		change.to = p.nsgOn(setter.after, setter.Resource, (*nsgPlan).remains)
	}
	isNew := s.any(mention.makesPlace) || set && setter.after.ID == "" && p.makesPlaces
	switch {
	case set && !change.to.remains():
		change.fate = fate{kind: staysOnDestroyed, from: change.to}
	case !attached && isNew: // it has no traffic yet
		return change.to, true
	case !attached:
		change.kind = attaches
	case !set:
		change.kind = detaches
	case change.to.unplaced && !s.any(mention.lifts): // it may well be the same NSG
		reason := "the plan does not show which NSG " + change.place + " will have"
		change.from.placementFindings.doubt(setter.Address, reason, "")
		return nil, false
	case change.from != change.to:
		change.kind = swaps
	case s.any(mention.lifts) && !isNew:
		change.kind = lapses
	default:
		return change.to, isNew
	}
	n := cmp.Or(change.from, change.to)
	n.reattachments = append(n.reattachments, change)
	if change.kind == attaches && setter.patches() {
		n.placementFindings.doubt(setter.Address, "the plan does not show which NSG "+change.place+" has today", "")
	}
	return change.to, change.kind != lapses
}

// keepAttached returns the NSG that stays on a place, or nil if the plan has nothing else of it.
func (p *placer) keepAttached(s site, holder mention) *nsgPlan {
	id, _ := nsg.ParseID(holder.before.Group.ID)
	for _, n := range p.byName[strings.ToLower(id.Name)] {
		if n.unplaced || !n.existed() || !n.id.Matches(id) {
			continue
		}
		if n.action().Deletes() {
			stuck := fate{kind: staysOnDestroyed, from: n}
			n.reattachments = append(n.reattachments, reattachment{holder.Address, s.label(), stuck})
		}
		return n
	}
	return nil
}

// nsgOn returns the NSG that a resource puts on a place, and adds it if the plan has nothing else of it.
func (p *placer) nsgOn(place *terraform.Place, r terraform.Resource, preferred func(*nsgPlan) bool) *nsgPlan {
	link := *place.Group
	id, _ := nsg.ParseID(link.ID)
	if link.ID == "" {
		if n := p.resolveUnknownID(r, link); n != nil {
			return n
		}
	}
	n := p.find(r, id, preferred)
	if place.Sensitive && n.own == nil {
		n.secretName = true
		n.secretResourceGroup = true
	}
	return n
}

// resolveUnknownID returns the NSG whose id a link will be, if the configuration leaves only one.
func (p *placer) resolveUnknownID(r terraform.Resource, link terraform.Link) *nsgPlan {
	// Only the id of a new NSG is unknown, but no plan shows a write-only argument.
	blocks := slices.Collect(maps.Keys(p.in.needs.reach(tfconfig.StripKeys(r.Address))))
	fits := func(n *nsgPlan) bool { return n.action().Creates() }
	if link.IsWriteOnly {
		blocks = nil
		if d := p.in.Declaration(r.Address); d != nil {
			blocks = d.References[link.Argument]
		}
		fits = (*nsgPlan).remains
	}
	var candidates []*nsgPlan
	for _, block := range blocks {
		candidates = append(candidates, lists.Filter(p.byBlock[block], fits)...)
	}
	candidates = narrow(candidates, func(n *nsgPlan) bool { return n.address() == p.linked(r, link) })
	candidates = narrow(candidates, func(n *nsgPlan) bool { return n.own.Module == r.Module })
	if len(candidates) != 1 {
		return nil
	}
	return candidates[0]
}
