package declared

import (
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Set holds the sources of a run. The zero value has none, and so has nil.
// It is safe for concurrent reads while no source is being added.
type Set struct {
	sources []*Source
	// byName is keyed without the subscription, which a plan may not know.
	byName map[nsg.ID][]entry
	// absent holds the [Source.Absent] NSGs of the sources that were asked for, by [NameKey].
	absent map[nsg.ID][]entry
	// loose is keyed by the NSG's name in lower case, or by "" if that is unknown.
	loose  map[string][]*LooseClaim
	unread []Unread
	doubts []Doubt
	asked  bool
}

// entry is what one source says about one NSG.
type entry struct {
	*Group
	source *Source
}

// Unread is a source that could not be read.
type Unread struct {
	Source       string
	Err          error
	OnlyProtects bool
}

// NameKey keys an NSG without its subscription, which a plan may not know.
func NameKey(id nsg.ID) nsg.ID {
	id.Subscription = ""
	return id.Key()
}

// Fits reports whether the known parts of two ids agree.
func Fits(a, b nsg.ID) bool {
	agree := func(x, y string) bool { return x == "" || y == "" || strings.EqualFold(x, y) }
	return agree(a.Subscription, b.Subscription) && agree(a.ResourceGroup, b.ResourceGroup) && agree(a.Name, b.Name)
}

// Add takes over a source, and marks its claims as that source's.
func (s *Set) Add(source *Source) {
	if s.byName == nil {
		s.byName = map[nsg.ID][]entry{}
		s.absent = map[nsg.ID][]entry{}
		s.loose = map[string][]*LooseClaim{}
	}
	s.sources = append(s.sources, source)
	s.asked = s.asked || !source.OnlyProtects
	switch {
	case source.Unread != nil && source.IsOtherRoot:
		s.doubts = append(s.doubts, Doubt{Root: source.Path, Why: source.Unread.Error(), IsVarFile: source.IsVarFile})
	case source.Unread != nil:
		s.unread = append(s.unread, Unread{source.Name, source.Unread, source.OnlyProtects})
	}
	mark := func(c *Claim) {
		c.Origin.Source = source.Name
		c.OnlyProtects = source.OnlyProtects
		if source.IsOtherRoot {
			c.OtherRoot = source.Path
		}
	}
	entryOf := func(g *Group) entry {
		g.Resource.Source = source.Name
		for j := range g.Claims {
			mark(&g.Claims[j])
		}
		return entry{g, source}
	}
	for i := range source.Groups {
		key := NameKey(source.Groups[i].ID)
		s.byName[key] = append(s.byName[key], entryOf(&source.Groups[i]))
	}
	for _, g := range source.Absent {
		if !source.OnlyProtects {
			s.absent[NameKey(g.ID)] = append(s.absent[NameKey(g.ID)], entryOf(g))
		}
	}
	for i := range source.Unlocated {
		source.Unlocated[i].Source = source.Name
	}
	for i := range source.Attachments {
		source.Attachments[i].Origin.Source = source.Name
		source.Attachments[i].OnlyProtects = source.OnlyProtects
	}
	for i := range source.Loose {
		c := &source.Loose[i]
		mark(&c.Claim)
		key := strings.ToLower(c.Group.Name)
		s.loose[key] = append(s.loose[key], c)
	}
}

// Sources returns the sources in the order in which they were added.
func (s *Set) Sources() []*Source {
	if s == nil {
		return nil
	}
	return s.sources
}

// Unread returns the sources that could not be read.
func (s *Set) Unread() []Unread {
	if s == nil {
		return nil
	}
	return s.unread
}

// Asked reports whether any source does more than protect.
func (s *Set) Asked() bool { return s != nil && s.asked }

// entriesFor returns what the sources say about an NSG: first the sources that the user
// asked for, and then the sources that were read only to protect their rules.
func (s *Set) entriesFor(id nsg.ID) (asked, protecting []entry) {
	if s == nil {
		return nil, nil
	}
	for _, e := range s.byName[NameKey(id)] {
		switch {
		case !e.ID.Matches(id):
		case e.source.OnlyProtects:
			protecting = append(protecting, e)
		default:
			asked = append(asked, e)
		}
	}
	dropEmptyMirrors(asked)
	return asked, protecting
}

// Has reports whether a source that was asked for declares the NSG, or rules for it.
func (s *Set) Has(id nsg.ID) bool {
	asked, _ := s.entriesFor(id)
	return len(asked) > 0
}

// IsOnlyPlanned reports whether the NSG is known from nothing but a plan that creates it.
func (s *Set) IsOnlyPlanned(id nsg.ID) bool {
	id.Subscription = ""
	asked, _ := s.entriesFor(id)
	hasPlan := slices.ContainsFunc(asked, func(e entry) bool { return e.source.IsPlan })
	return hasPlan && !s.hasSubscriptionElsewhere(id)
}

// Groups returns each NSG that [Set.Has], once. An id lacks the subscription
// if only a plan knows the NSG, and it is new.
func (s *Set) Groups() []nsg.ID {
	var ids []nsg.ID
	seen := map[nsg.ID]bool{}
	for _, source := range s.Sources() {
		for _, g := range source.Groups {
			if !source.OnlyProtects && !seen[g.ID.Key()] && !s.hasSubscriptionElsewhere(g.ID) {
				seen[g.ID.Key()] = true
				ids = append(ids, g.ID)
			}
		}
	}
	return ids
}

// Mentioned returns the NSGs of every source, even of one that only protects.
func (s *Set) Mentioned() []nsg.ID {
	var ids []nsg.ID
	for _, source := range s.Sources() {
		for _, g := range source.Groups {
			ids = append(ids, g.ID)
		}
	}
	return ids
}

// hasSubscriptionElsewhere reports whether id lacks a subscription that some source has.
func (s *Set) hasSubscriptionElsewhere(id nsg.ID) bool {
	if id.Subscription != "" {
		return false
	}
	asked, _ := s.entriesFor(id)
	return slices.ContainsFunc(asked, func(e entry) bool { return e.ID.Subscription != "" })
}

// looseClaims returns the loose claims that may be for an NSG. If a source that was asked for
// has the NSG's own resource, isOwned is set.
func (s *Set) looseClaims(id nsg.ID, isOwned bool) []Claim {
	if s == nil {
		return nil
	}
	var claims []Claim
	for _, c := range slices.Concat(s.loose[strings.ToLower(id.Name)], s.loose[""]) {
		// Another root's NSG of unknown name is not one that this run's sources own. Its rules
		// of unknown name would be doubted in every NSG there is.
		isElsewhere := c.OtherRoot != "" && c.InOwnGroup && c.Group.Name == "" && (isOwned || c.Name == "")
		if Fits(c.Group, id) && !isElsewhere {
			claims = append(claims, c.Claim)
		}
	}
	return claims
}

// HasStray reports whether an NSG has a rule that none of the sources that were
// asked for declares. Only then can a source that protects make a difference.
func (s *Set) HasStray(live nsg.Group) bool {
	declared := make(map[string]bool, len(live.Rules))
	asked, _ := s.entriesFor(live.ID)
	for _, e := range asked {
		for i := range e.Claims {
			if e.Claims[i].Kind.Declares() {
				declared[e.Claims[i].Key()] = true
			}
		}
	}
	return slices.ContainsFunc(live.Rules, func(r nsg.Rule) bool { return !declared[r.Key()] })
}
