package declared

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Ownership combines the claims and other facts of all Terraform sources about one NSG.
type Ownership struct {
	Certainty Certainty
	// Sources holds the paths of the sources that the user asked for and that have the NSG.
	Sources []string
	// Guests holds the Sources that only add rules, if another of the Sources declares the NSG itself.
	Guests []string
	// Resource is the NSG's own resource, in one of Sources. Its Address may be empty.
	Resource nsg.Origin
	// Folder is one of Sources that has the NSG's resource and that migrate can rewrite, or nil.
	Folder *SourceSummary
	Claims []Claim
	// Planned is set if one of Sources is a Terraform plan.
	Planned bool
	// Mixed is set if the NSG has both [Enforced] inline rules and standalone rules.
	Mixed bool
	// Locked (a state lock) and Deposed (a deposed rule in a state) each indicate an unfinished apply.
	Locked, Deposed bool
	// SensitiveTags is set if any source marks a tag of the NSG sensitive.
	SensitiveTags bool
	// StaleStates names the state files that may be out of date.
	StaleStates []string
	Conflicts   []Conflict
	Unread      []*Source
	Doubts      []Doubt
	// History depends on the live rules, so the caller fills it in.
	History History
}

// Conflict is a rule that two states declare.
type Conflict struct{ First, Second Claim }

// Doubt is another root module of the repository that may have a rule of unknown name in an NSG.
type Doubt struct {
	Root, Why string
	Kind      DoubtKind
}

// DoubtKind says what a [Doubt] is about.
type DoubtKind int

const (
	// RootUnclear is a root module that cannot be read, or has a rule of unknown name.
	RootUnclear DoubtKind = iota
	// VarFileUnread is an unreadable var-file, which may configure another environment.
	VarFileUnread
	// NotCheckedOut is the code that a sparse checkout leaves out. The doubt's Why lists its folders.
	NotCheckedOut
)

// History holds the evidence from Git about one NSG's undeclared rules. Its maps are keyed by [nsg.Rule.Key].
type History struct {
	LeftBehind map[string]nsg.LeftBehind
	// Remarks explain why a rule does not count as left behind although an old commit declared it.
	Remarks map[string]string
	// Sensitive holds the fields that an old commit marked sensitive, for each rule that has some.
	Sensitive map[string]nsg.Fields
	// Gap says why part of the Git history was not read, and GapHint tells the user how to get that part.
	Gap, GapHint string
	// NotRequired is set for a saved plan in format version 1 or 2, written by a release that read no Git history.
	// The duplicates that such a plan lists count as left behind.
	NotRequired bool
}

// NewHistory returns a history with empty maps.
func NewHistory() History {
	return History{
		LeftBehind: map[string]nsg.LeftBehind{}, Remarks: map[string]string{}, Sensitive: map[string]nsg.Fields{},
	}
}

// Ownership merges the claims of all sources for an NSG.
func (s *Set) Ownership(id nsg.ID) Ownership { return s.merge(id, s.askedFor(id)) }

// OwnershipOfMissing is [Set.Ownership] for an NSG that Azure does not have. The code
// then counts even if a refresh has dropped the NSG from its state.
func (s *Set) OwnershipOfMissing(id nsg.ID) Ownership {
	return s.merge(id, append(s.askedFor(id), entriesIn(s.absent, id, false)...))
}

func (s *Set) merge(id nsg.ID, asked []nsgEntry) Ownership {
	all := append(slices.Clip(asked), entriesIn(s.groups, id, true)...)
	o := Ownership{
		Certainty: s.certainty(asked, all), Unread: s.unread, Doubts: s.doubts, Conflicts: conflicts(asked),
		Planned: slices.ContainsFunc(asked, nsgEntry.isPlan),
	}
	o.Mixed = slices.ContainsFunc(asked, nsgEntry.enforcesInline) && slices.ContainsFunc(asked, nsgEntry.hasStandalone)
	for _, e := range asked {
		if !slices.Contains(o.Sources, e.path()) {
			o.Sources = append(o.Sources, e.path())
		}
		if e.hasResource() {
			o.Resource = e.Resource
		}
		if e.source.Rewritable && e.hasResource() {
			o.Folder = &e.source.SourceSummary
		}
		if e.source.MayBeStale {
			o.StaleStates = append(o.StaleStates, e.source.Name)
		}
	}
	if o.Resource.Address != "" && len(o.Sources) > 1 {
		o.Guests = lists.Without(o.Sources, lists.Map(lists.Filter(asked, nsgEntry.hasResource), nsgEntry.path)...)
	}
	for _, e := range all {
		o.protect(Ownership{
			Claims: e.Claims, Locked: e.source.Locked, Deposed: e.Deposed, SensitiveTags: e.SensitiveTags,
		})
	}
	o.protect(Ownership{Claims: s.looseClaims(id, len(asked) > 0, o.Resource.Address != "")})
	o.doubtOtherRoots()
	return o
}

func (e nsgEntry) path() string { return cmp.Or(e.source.Path, e.source.Name) }

// protect adds the claims of another Ownership to o, along with its Locked, Deposed and SensitiveTags flags.
func (o *Ownership) protect(other Ownership) {
	if o.Claims == nil {
		o.Claims = slices.Clip(other.Claims) // most NSGs have one source, whose list need not be copied
	} else {
		o.Claims = append(slices.Clip(o.Claims), other.Claims...)
	}
	o.Locked = o.Locked || other.Locked
	o.Deposed = o.Deposed || other.Deposed
	o.SensitiveTags = o.SensitiveTags || other.SensitiveTags
}

// ProtectedBy adds a later read's claims, locks and unread sources to o. Use it when that read lacks the NSG.
func (o Ownership) ProtectedBy(later Ownership) Ownership {
	o.protect(later)
	o.Unread = later.Unread
	o.Doubts = later.Doubts
	return o
}

// looseClaims returns each [LooseClaim] that may apply to an NSG. isDeclared is set if a source that the user
// asked for has the NSG or rules for it, and isOwned if such a source has the NSG's own resource.
func (s *Set) looseClaims(id nsg.ID, isDeclared, isOwned bool) []Claim {
	var claims []Claim
	for _, c := range slices.Concat(s.loose[strings.ToLower(id.Name)], s.loose[""]) {
		// Another root module has this rule in its own NSG, whose name is unknown. Skip the rule if this run's sources
		// own this NSG, or if the rule's name is unknown too.
		isElsewhere := c.OtherRoot != "" && c.InOwnGroup && c.Group.Name == "" && (isOwned || c.Name == "")
		// An unapplied rule of unknown name would otherwise be noted on every NSG of the subscription.
		isTooVague := c.OtherRoot == "" && c.Name == "" && c.Kind == Unapplied && !isDeclared
		if Fits(c.Group, id) && !isElsewhere && !isTooVague {
			claims = append(claims, c.Claim)
		}
	}
	return claims
}

// StandaloneElsewhere returns the claims of other root modules that name an NSG and its resource group.
// A root module's own NSG counts only with its state, since it may be a namesake in another subscription.
func (s *Set) StandaloneElsewhere(id nsg.ID) (claims []Claim) {
	for _, e := range entriesIn(s.groups, id, true) {
		claims = append(claims, lists.Filter(e.Claims, func(c Claim) bool { return c.Kind == Standalone })...)
	}
	for _, c := range s.loose[strings.ToLower(id.Name)] {
		if c.Group.ResourceGroup != "" && Fits(c.Group, id) && !c.InOwnGroup && !c.IsUnlikely {
			claims = append(claims, c.Claim)
		}
	}
	return claims
}

// doubtOtherRoots replaces other root modules' claims of unknown name with a [Doubt] for each module. Left as
// claims, they would suggest that this run's own code has unapplied rules.
func (o *Ownership) doubtOtherRoots() {
	isNameless := func(c Claim) bool { return c.OtherRoot != "" && c.Name == "" }
	nameless := lists.Filter(o.Claims, isNameless)
	for _, c := range nameless {
		if !slices.ContainsFunc(o.Doubts, func(d Doubt) bool { return d.Root == c.OtherRoot }) {
			why := "the name of the rule in its " + c.Origin.Address + " is not known"
			o.Doubts = append(slices.Clip(o.Doubts), Doubt{Root: c.OtherRoot, Why: why})
		}
	}
	if len(nameless) > 0 {
		o.Claims = slices.DeleteFunc(slices.Clone(o.Claims), isNameless)
	}
}

// Nameless returns the Terraform addresses of the claims that have one of the given kinds and no known rule name.
func (o Ownership) Nameless(kinds ...ClaimKind) []string {
	var addresses []string
	for i := range o.Claims {
		c := &o.Claims[i]
		if c.Name == "" && slices.Contains(kinds, c.Kind) && !slices.Contains(addresses, c.Origin.Address) {
			addresses = append(addresses, c.Origin.Address)
		}
	}
	return addresses
}

// Unapplied returns the addresses of the rule resources whose names are not known.
func (o Ownership) Unapplied() []string { return o.Nameless(Unapplied, Standalone, Inline, Mirrored) }

// conflicts finds the rules that more than one state declares. [Mirrored] claims do not count, since a refresh
// copies every other state's rules into the mirror too.
func conflicts(entries []nsgEntry) []Conflict {
	if len(entries) < 2 {
		return nil
	}
	type sourcedClaim struct {
		*Claim
		source *Source
	}
	var claims []sourcedClaim
	for _, e := range entries {
		for i, c := range e.Claims {
			if c.Name != "" && (c.Kind == Standalone || c.Kind == Inline) {
				claims = append(claims, sourcedClaim{&e.Claims[i], e.source})
			}
		}
	}
	var found []Conflict
	for _, namesakes := range lists.Partition(claims, sourcedClaim.Key) {
		first := namesakes[0]
		second := slices.IndexFunc(namesakes, func(c sourcedClaim) bool {
			// A Terraform plan does not name its state, so an equal resource address is taken to mean the same state.
			isItsPlan := (first.source.IsPlan || c.source.IsPlan) && first.Origin.Address == c.Origin.Address
			return first.source.owner() != c.source.owner() && !isItsPlan
		})
		if second > 0 {
			found = append(found, Conflict{*first.Claim, *namesakes[second].Claim})
		}
	}
	return found
}

func (s *Source) owner() string { return cmp.Or(s.Owner, s.Name) }
