package declared

import (
	"regexp"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Attachment declares that a subnet or a network interface (a "place") should have an NSG.
type Attachment struct {
	// Place is the ARM id of the subnet or the interface, or SCALE_SET_ID/interfaces/NAME. It is empty
	// for an association that the state lacks and whose ids are not all known. Group may then be zero.
	Place string
	// IsTemplate is set if Place is a configuration from which a scale set or a virtual machine creates interfaces.
	IsTemplate bool
	// HasInstances is set if the state or the Terraform plan shows that the scale set has instances.
	HasInstances bool
	Group        nsg.ID
	Basis        Basis
	// Origin's Source and OnlyProtects are filled in by [Set.Add].
	Origin       nsg.Origin
	OnlyProtects bool
}

// Basis says where an attachment was read. A higher basis overrules a lower one.
type Basis int

// The values of [Basis], from lowest to highest.
const (
	// InMirror is a virtual network's list of subnets in a state, which a refresh fills with whatever is live.
	InMirror Basis = iota
	InState
	InCode
	InPlan
)

// scaleSetInstance is the part of an interface's id that tells one instance of a scale set from another.
var scaleSetInstance = regexp.MustCompile(`/virtualmachines/[^/]+/networkinterfaces/`)

// PlaceKey normalizes the id of a subnet or an interface, so that a live id matches its [Attachment.Place].
func PlaceKey(id string) string {
	return scaleSetInstance.ReplaceAllString(strings.ToLower(id), "/interfaces/")
}

// Attachments returns the attachments with the highest [Basis] for each subnet or interface, by [PlaceKey]. An
// OnlyProtects source counts only if no other source has an attachment for that subnet or interface. The key ""
// holds all attachments whose Place is unknown.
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
