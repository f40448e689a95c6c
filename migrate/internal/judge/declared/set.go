package declared

import (
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Set holds the sources of a run. The zero value has none.
// It is safe for concurrent reads while no source is being added.
type Set struct {
	sources []*Source
	// groups and absent hold the sources' Groups and Absent NSGs, by [NameKey].
	groups, absent map[nsg.ID][]nsgEntry
	// loose is keyed by the NSG's name in lower case, or by "" if that name is unknown.
	loose  map[string][]*LooseClaim
	unread []*Source
	doubts []Doubt
	asked  bool
}

// nsgEntry pairs the claims for one NSG with their source.
type nsgEntry struct {
	*GroupClaims
	source *Source
}

// NameKey returns a map key for an NSG. It omits the subscription, which a Terraform plan may not know.
func NameKey(id nsg.ID) nsg.ID {
	id.Subscription = ""
	return id.Key()
}

// Fits reports whether the known parts of two ids agree.
func Fits(a, b nsg.ID) bool {
	agree := func(x, y string) bool { return x == "" || y == "" || strings.EqualFold(x, y) }
	return agree(a.Subscription, b.Subscription) && agree(a.ResourceGroup, b.ResourceGroup) && agree(a.Name, b.Name)
}

// Add takes ownership of a source, and writes the source's name into each of its claims and origins.
func (s *Set) Add(source *Source) {
	if s.groups == nil {
		*s = Set{groups: map[nsg.ID][]nsgEntry{}, absent: map[nsg.ID][]nsgEntry{}, loose: map[string][]*LooseClaim{}}
	}
	s.sources = append(s.sources, source)
	s.asked = s.asked || !source.OnlyProtects
	switch {
	case source.Unread != nil && source.IsOtherRoot:
		s.doubts = append(s.doubts, Doubt{Root: source.Path, Why: source.Unread.Error(), Kind: source.DoubtKind})
	case source.Unread != nil:
		s.unread = append(s.unread, source)
	}
	addTo := func(index map[nsg.ID][]nsgEntry, g *GroupClaims) {
		g.Resource.Source = source.Name
		for i := range g.Claims {
			source.label(&g.Claims[i])
		}
		index[NameKey(g.ID)] = append(index[NameKey(g.ID)], nsgEntry{g, source})
	}
	for i := range source.Groups {
		addTo(s.groups, &source.Groups[i])
	}
	for _, g := range source.Absent {
		addTo(s.absent, g)
	}
	for i := range source.Unlocated {
		source.Unlocated[i].Source = source.Name
	}
	for i := range source.Attachments {
		source.Attachments[i].Origin.Source = source.Name
		source.Attachments[i].OnlyProtects = source.OnlyProtects
	}
	for i := range source.Loose {
		claim := &source.Loose[i]
		source.label(&claim.Claim)
		key := strings.ToLower(claim.Group.Name)
		s.loose[key] = append(s.loose[key], claim)
	}
}

func (s *Source) label(c *Claim) {
	c.Origin.Source = s.Name
	c.OnlyProtects = s.OnlyProtects
	if s.IsOtherRoot {
		c.OtherRoot = s.Path
	}
}

// Sources returns the sources in the order in which they were added.
func (s *Set) Sources() []*Source { return s.sources }

// Unread returns the sources that could not be read.
func (s *Set) Unread() []*Source { return s.unread }

// Asked reports whether the user asked for any of the sources.
func (s *Set) Asked() bool { return s.asked }

// entriesIn returns an index's entries for an NSG, from the sources whose OnlyProtects equals onlyProtects.
func entriesIn(index map[nsg.ID][]nsgEntry, id nsg.ID, onlyProtects bool) []nsgEntry {
	return lists.Filter(index[NameKey(id)], func(e nsgEntry) bool {
		return e.source.OnlyProtects == onlyProtects && e.ID.Matches(id)
	})
}

// askedFor returns an NSG's entries from the sources that the user asked for.
func (s *Set) askedFor(id nsg.ID) []nsgEntry {
	return withoutEmptyMirrors(entriesIn(s.groups, id, false))
}

// Has reports whether a source that the user asked for declares the NSG, or rules for the NSG.
func (s *Set) Has(id nsg.ID) bool { return len(s.askedFor(id)) > 0 }

// IsOnlyPlanned reports whether a Terraform plan creates the NSG, and no source shows that it ever existed.
func (s *Set) IsOnlyPlanned(id nsg.ID) bool {
	id.Subscription = ""
	asked := s.askedFor(id)
	return slices.ContainsFunc(asked, nsgEntry.isPlan) && !slices.ContainsFunc(asked, nsgEntry.hasSubscription)
}

func (e nsgEntry) isPlan() bool          { return e.source.IsPlan }
func (e nsgEntry) hasSubscription() bool { return e.ID.Subscription != "" }

// Groups returns each NSG for which [Set.Has] is true, once. An id lacks the subscription only if no source knows it.
func (s *Set) Groups() []nsg.ID {
	var ids []nsg.ID
	seen := map[nsg.ID]bool{}
	for _, source := range s.Sources() {
		for _, g := range source.Groups {
			isKnownBetter := g.ID.Subscription == "" && slices.ContainsFunc(s.askedFor(g.ID), nsgEntry.hasSubscription)
			if !source.OnlyProtects && !seen[g.ID.Key()] && !isKnownBetter {
				seen[g.ID.Key()] = true
				ids = append(ids, g.ID)
			}
		}
	}
	return ids
}

// Mentioned returns the NSGs of every source, including the sources that the user did not ask for.
func (s *Set) Mentioned() []nsg.ID {
	var ids []nsg.ID
	for _, source := range s.Sources() {
		ids = append(ids, lists.Map(source.Groups, func(g GroupClaims) nsg.ID { return g.ID })...)
	}
	return ids
}

// HasStray reports whether an NSG has a live rule that none of the sources the user asked for declares. Only
// then can the Git history, or an OnlyProtects source, make a difference.
func (s *Set) HasStray(live nsg.Group) bool {
	isDeclared := make(map[string]bool, len(live.Rules))
	for _, e := range s.askedFor(live.ID) {
		for i := range e.Claims {
			if e.Claims[i].Kind.Declares() {
				isDeclared[e.Claims[i].Key()] = true
			}
		}
	}
	return slices.ContainsFunc(live.Rules, func(r nsg.Rule) bool { return !isDeclared[r.Key()] })
}
