package declared

import (
	"cmp"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Ownership is what the sources together say about one NSG.
type Ownership struct {
	Certainty Certainty
	// Sources holds the paths of the sources that were asked for and have the NSG.
	Sources []string
	// Resource is the NSG's own resource, in one of Sources. Its Address may be empty.
	Resource nsg.Origin
	// Folder is one of Sources that migrate can rewrite, if any. The folder of Resource comes first.
	Folder string
	// Environment is the environment of Folder that has the NSG, if any.
	Environment string
	Claims      []Claim
	// Planned is set if one of Sources is a plan.
	Planned bool
	// Mixed is set if an apply enforces inline rules beside standalone ones.
	Mixed bool
	// Locked and Deposed are the two signs of an apply that has not finished.
	Locked, Deposed bool
	// SensitiveTags is set if any source marks a tag of the NSG sensitive.
	SensitiveTags bool
	// StaleStates names the state files that may be out of date.
	StaleStates []string
	Conflicts   []Conflict
	Unread      []Unread
	Doubts      []Doubt
	// History is not the set's to give, since it depends on the live rules.
	History History
}

// Conflict is a rule that two owners declare.
type Conflict struct{ First, Second Claim }

// Ownership merges what the sources say about an NSG.
func (s *Set) Ownership(id nsg.ID) Ownership {
	asked, protecting := s.entriesFor(id)
	return s.merge(id, asked, protecting)
}

// OwnershipOfMissing is [Set.Ownership] for an NSG that Azure does not have. The code
// then counts even if a refresh has dropped the NSG from its state.
func (s *Set) OwnershipOfMissing(id nsg.ID) Ownership {
	asked, protecting := s.entriesFor(id)
	if s != nil {
		for _, e := range s.absent[NameKey(id)] {
			if e.ID.Matches(id) {
				asked = append(asked, e)
			}
		}
	}
	return s.merge(id, asked, protecting)
}

func (s *Set) merge(id nsg.ID, asked, protecting []entry) Ownership {
	o := Ownership{Unread: s.Unread(), Conflicts: conflicts(asked)}
	switch {
	case len(asked) > 0:
		o.Certainty = certainty(asked, protecting)
	case s.Asked():
		o.Certainty = NotInSources
	default:
		o.Certainty = NoSource
	}
	enforced := false
	for _, e := range asked {
		if path := cmp.Or(e.source.Path, e.source.Name); !slices.Contains(o.Sources, path) {
			o.Sources = append(o.Sources, path)
		}
		if e.Resource.Address != "" {
			o.Resource = e.Resource
		}
		if e.source.Rewritable && (o.Folder == "" || e.Resource.Address != "") {
			o.Folder = e.source.Path
			o.Environment = e.source.Environment
		}
		if e.source.MayBeStale {
			o.StaleStates = append(o.StaleStates, e.source.Name)
		}
		o.Planned = o.Planned || e.source.IsPlan
		enforced = enforced || e.Enforcement == Enforced && !e.EmptyByDefault
	}
	o.Mixed = enforced && slices.ContainsFunc(asked, entry.hasStandalone)
	for _, e := range slices.Concat(asked, protecting) {
		o.addClaims(e.Claims...)
		o.Locked = o.Locked || e.source.Locked
		o.SensitiveTags = o.SensitiveTags || e.SensitiveTags
		o.Deposed = o.Deposed || e.Deposed
	}
	o.addClaims(slices.DeleteFunc(s.looseClaims(id, o.Resource.Address != ""), func(c Claim) bool {
		// A resource that says nothing of its rule or its NSG casts doubt only
		// where something is declared, or it would be noted on every NSG there is.
		return c.Name == "" && c.Kind == Unapplied && len(asked) == 0 && c.OtherRoot == ""
	})...)
	if s != nil {
		o.Doubts = s.doubts
	}
	o.doubtOtherRoots()
	return o
}

// addClaims shares the first source's list, which in most NSGs is the only one.
func (o *Ownership) addClaims(claims ...Claim) {
	if o.Claims == nil {
		o.Claims = slices.Clip(claims)
	} else if len(claims) > 0 {
		o.Claims = append(slices.Clip(o.Claims), claims...)
	}
}

// ProtectedBy adds a later read's claims, locks and unread sources to o. Use it when that
// read lacks the NSG.
func (o Ownership) ProtectedBy(later Ownership) Ownership {
	o.addClaims(later.Claims...)
	o.Locked = o.Locked || later.Locked
	o.SensitiveTags = o.SensitiveTags || later.SensitiveTags
	o.Deposed = o.Deposed || later.Deposed
	o.Unread = later.Unread
	o.Doubts = later.Doubts
	return o
}

// Nameless returns the addresses of the claims of these kinds whose rules' names
// are not known.
func (o Ownership) Nameless(kinds ...Kind) []string {
	var addresses []string
	for _, c := range o.Claims {
		if c.Name == "" && slices.Contains(kinds, c.Kind) && !slices.Contains(addresses, c.Origin.Address) {
			addresses = append(addresses, c.Origin.Address)
		}
	}
	return addresses
}

// Unapplied returns the addresses of the rule resources whose names are not known.
func (o Ownership) Unapplied() []string { return o.Nameless(Unapplied, Standalone, Inline, Mirrored) }

// conflicts finds the rules that more than one owner declares. A mirror owns
// nothing: it holds every other state's rules too.
func conflicts(entries []entry) []Conflict {
	if len(entries) < 2 {
		return nil
	}
	type holder struct {
		Claim
		source *Source
	}
	var found []Conflict
	first := map[string]holder{}
	reported := map[string]bool{}
	for _, e := range entries {
		for _, c := range e.Claims {
			if c.Name == "" || c.Kind != Standalone && c.Kind != Inline {
				continue
			}
			key := c.Key()
			h, held := first[key]
			switch {
			case !held:
				first[key] = holder{c, e.source}
			case reported[key], h.source.owner() == e.source.owner():
			case (h.source.IsPlan || e.source.IsPlan) && h.Origin.Address == c.Origin.Address:
				// A plan does not say which state it is for, but has that state's addresses.
			default:
				found = append(found, Conflict{h.Claim, c})
				reported[key] = true
			}
		}
	}
	return found
}

func (s *Source) owner() string { return cmp.Or(s.Owner, s.Name) }
