package declared

import (
	"regexp"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Attachment says that a subnet or a network interface is to have an NSG.
type Attachment struct {
	// Place is the ARM id of the subnet or the interface. For a template it is the id of the scale
	// set or the machine, then "/interfaces/" and the name of the interface's configuration.
	// It is empty for an association that the state lacks and whose ids are not all known. Group may then be zero.
	Place string
	// IsTemplate is set if Place stands for however many interfaces are made from it, maybe none.
	IsTemplate bool
	// HasInstances is set if the state or the plan shows that the scale set has instances.
	HasInstances bool
	Group        nsg.ID
	Basis        Basis
	// Origin's Source and OnlyProtects are filled in by [Set.Add].
	Origin       nsg.Origin
	OnlyProtects bool
}

// Basis is what an attachment rests on. A higher one overrules a lower one.
type Basis int

// The bases.
const (
	// InMirror is a virtual network's list of subnets, which shows what was live whoever set it.
	InMirror Basis = iota
	InState
	InCode
	InPlan
)

// scaleSetInstance is the part of an interface's id that tells one instance of a scale set from another.
var scaleSetInstance = regexp.MustCompile(`/virtualmachines/[^/]+/networkinterfaces/`)

// PlaceKey gives a live place and its [Attachment.Place] the same key.
func PlaceKey(id string) string {
	return scaleSetInstance.ReplaceAllString(strings.ToLower(id), "/interfaces/")
}

// Attachments returns, by [PlaceKey], the attachments that have the highest basis for each place.
// Those of sources that only protect count only where no other source speaks of the place.
// The key "" has all those whose place is not known.
func (s *Set) Attachments() map[string][]Attachment {
	rank := func(a Attachment) int {
		if a.OnlyProtects {
			return -1
		}
		return int(a.Basis)
	}
	byPlace := map[string][]Attachment{}
	for _, source := range s.Sources() {
		for _, attachment := range source.Attachments {
			key := PlaceKey(attachment.Place)
			earlier := byPlace[key]
			isSame := func(other Attachment) bool { return other.Group.Matches(attachment.Group) }
			switch {
			case key == "":
				byPlace[key] = append(earlier, attachment)
			case len(earlier) == 0 || rank(attachment) > rank(earlier[0]):
				byPlace[key] = []Attachment{attachment}
			case rank(attachment) == rank(earlier[0]) && !slices.ContainsFunc(earlier, isSame):
				byPlace[key] = append(earlier, attachment)
			}
		}
	}
	return byPlace
}
