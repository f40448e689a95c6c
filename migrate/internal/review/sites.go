package review

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Several resources can speak of one subnet or interface: its own, an association, and the virtual network, whose
// list of subnets mirrors what is live. So this file gathers all mentions of each place, and then asks which group
// the place has before and after the apply.

type networkChange = terraform.Change[terraform.NetworkValues]

// mention is a place as one resource has it before and after the apply. Either side may be nil.
type mention struct {
	*networkChange
	before, after *terraform.Place
	// keepsGroup is set if the resource's update sends back the group that is live.
	keepsGroup bool
}

func (m mention) patches() bool { return m.Type == tfconfig.AzAPIUpdateType }

// attached reports whether the resource shows a group on the place today.
func (m mention) attached() bool { return m.before != nil && m.before.Group != nil }

// makesPlace reports whether the place starts afresh, with only the group that is then written to it.
func (m mention) makesPlace() bool {
	return m.after != nil && m.after.Owned && (m.before == nil || m.Action.Creates())
}

func (m mention) destroysPlace() bool {
	return m.before != nil && m.before.Owned && m.after == nil && !m.Action.Forgets()
}

// setsGroup reports whether the apply writes the resource's word on the group, be that "none".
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

// clears reports whether the resource leaves the place without a group, at least for a moment.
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
	return cmp.Or(each(s, func(m mention) string { return cmp.Or(m.before, m.after).Name })...)
}

func (s site) label() string {
	name := cmp.Or(s.name(), unknownText)
	if s.any(func(m mention) bool { return cmp.Or(m.after, m.before).Sensitive }) {
		name = sensitiveText
	}
	return "the " + cmp.Or(s[0].before, s[0].after).Kind + " " + name
}

// sites gathers the mentions of each place, by [input.placeKey], and returns the keys in the plan's order.
func (in *input) sites() (keys []string, sites map[string]site) {
	sites = map[string]site{}
	mentionOf := func(c *networkChange, key string) *mention {
		if sites[key] == nil {
			keys = append(keys, key)
		}
		if n := len(sites[key]); n == 0 || sites[key][n-1].networkChange != c {
			sites[key] = append(sites[key], mention{networkChange: c, keepsGroup: in.KeepsGroups(*c)})
		}
		return &sites[key][len(sites[key])-1]
	}
	for i := range in.Network {
		c := &in.Network[i]
		for _, p := range placesIn(c.Before) {
			mentionOf(c, in.placeKey(c, p)).before = &p
		}
		for _, p := range placesIn(c.After) {
			mentionOf(c, in.placeKey(c, p)).after = &p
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
func (in *input) placeKey(c *networkChange, p terraform.Place) string {
	switch {
	case !p.Owned:
		return in.linkKey(c, p.Link)
	case p.ID != "":
		return strings.ToLower(p.ID)
	case len(placesIn(c.After)) > 1:
		return c.Address + "/" + p.Name
	}
	return c.Address
}

// linkKey is the [input.placeKey] of the place that a link leads to.
func (in *input) linkKey(c *networkChange, link terraform.Link) string {
	if link.ID != "" {
		return strings.ToLower(link.ID)
	}
	if owner := in.network[in.linked(c.Resource, link)]; owner != nil {
		if places := placesIn(owner.After); len(places) == 1 && places[0].Owned {
			return in.placeKey(owner, places[0])
		}
	}
	// The id is unknown because the place is replaced, if the configuration does not tell otherwise.
	if before := placesIn(c.Before); len(before) == 1 && in.remade[strings.ToLower(before[0].ID)] {
		return strings.ToLower(before[0].ID)
	}
	return c.Address
}

// linked returns the address of the instance whose id a link is, or "" if the configuration does not show that.
func (in *input) linked(r terraform.Resource, link terraform.Link) string {
	if d := in.Declaration(r.Address); d != nil && d.IDs[link.Argument] != "" {
		return tfconfig.JoinAddress(r.Module, d.IDs[link.Argument])
	}
	return ""
}

// indexNetwork fills the indexes that [input.linkKey] uses.
func (in *input) indexNetwork() {
	in.network, in.remade = map[string]*networkChange{}, map[string]bool{}
	for i := range in.Network {
		c := &in.Network[i]
		in.network[c.Address] = c
		for _, p := range placesIn(c.After) {
			if p.Owned && p.ID != "" && c.Action.Replaces() {
				in.remade[strings.ToLower(p.ID)] = true
			}
		}
	}
}

// placeAttachments tells each group of the places that it gains, loses and keeps.
func (p *placer) placeAttachments() {
	keys, sites := p.in.sites()
	p.makesPlaces = slices.ContainsFunc(keys, func(key string) bool { return sites[key].any(mention.makesPlace) })
	gateways := map[string]*networkChange{}
	for i := range p.in.Network {
		if c := &p.in.Network[i]; c.After != nil && c.After.GatewaySubnet != nil {
			gateways[p.in.linkKey(c, *c.After.GatewaySubnet)] = c
		}
	}
	for _, key := range keys {
		p.checkAssociations(sites[key])
		if g, fresh := p.settleSite(sites[key]); g != nil {
			g.attached = true
			g.services = append(g.services, check.ServicesIn(sites[key].name(), fresh)...)
			if gateway := gateways[key]; gateway != nil {
				g.services = append(g.services, check.Gateway(gateway.Address, fresh || gateway.Action.Creates()))
			}
		}
	}
}

// settleSite returns the plan's group that a place has after the apply, if any, and whether it is new there.
func (p *placer) settleSite(s site) (after *group, fresh bool) {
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
		change.from = p.groupOn(holder.before, holder.Resource, (*group).existed)
	}
	if set {
		change.to = p.groupOn(setter.after, setter.Resource, (*group).remains)
	}
	switch isNew := s.any(mention.makesPlace) || set && setter.after.ID == "" && p.makesPlaces; {
	case set && !change.to.remains():
		change.kind, change.from, change.to = staysOnDestroyed, change.to, nil
	case !attached && isNew: // it has no traffic yet
		return change.to, true
	case !attached:
		change.kind = attaches
	case !set:
		change.kind = detaches
	case change.to.unplaced && !s.any(mention.lifts): // it may well be the same group
		change.from.doubt(setter.Address, "the plan does not show which group "+change.place+" will have", "")
		return nil, false
	case change.from != change.to:
		change.kind = swaps
	case s.any(mention.lifts) && !isNew:
		change.kind = lapses
	default:
		return change.to, isNew
	}
	g := cmp.Or(change.from, change.to)
	g.reattachments = append(g.reattachments, change)
	if change.kind == attaches && setter.patches() {
		g.doubt(setter.Address, "the plan does not show which group "+change.place+" has today", "")
	}
	return change.to, change.kind != lapses
}

// keepAttached returns the group that stays on a place, or nil if the plan has nothing else of it.
func (p *placer) keepAttached(s site, holder mention) *group {
	id, _ := nsg.ParseID(holder.before.Group.ID)
	for _, g := range p.byName[strings.ToLower(id.Name)] {
		if g.unplaced || !g.existed() || !g.id.Matches(id) {
			continue
		}
		if g.action().Deletes() {
			stuck := reattachment{address: holder.Address, place: s.label(), kind: staysOnDestroyed, from: g}
			g.reattachments = append(g.reattachments, stuck)
		}
		return g
	}
	return nil
}

// groupOn returns the group that a resource puts on a place, and adds it if the plan has nothing else of it.
func (p *placer) groupOn(place *terraform.Place, r terraform.Resource, preferred func(*group) bool) *group {
	link := *place.Group
	id, _ := nsg.ParseID(link.ID)
	if link.ID == "" {
		if g := p.awaited(r, link); g != nil {
			return g
		}
	}
	g := p.find(r, id, preferred)
	if place.Sensitive && g.own == nil {
		g.secretName, g.secretResourceGroup = true, true
	}
	return g
}

// awaited returns the new group whose id an unknown link will be, if the configuration leaves only one.
func (p *placer) awaited(r terraform.Resource, link terraform.Link) *group {
	var candidates []*group
	for block := range p.in.needs.reach(tfconfig.StripKeys(r.Address)) {
		candidates = append(candidates, p.byBlock[block]...)
	}
	candidates = filter(candidates, func(g *group) bool { return g.action().Creates() })
	candidates = narrow(candidates, func(g *group) bool { return g.address() == p.in.linked(r, link) })
	candidates = narrow(candidates, func(g *group) bool { return g.own.Module == r.Module })
	if len(candidates) != 1 {
		return nil
	}
	return candidates[0]
}
