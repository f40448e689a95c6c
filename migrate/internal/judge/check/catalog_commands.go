package check

import "slices"

// onlyFor holds the kinds that just one command reports.
var onlyFor = map[string]string{}

// registerFor is [register] for such a kind.
func registerFor(command string, k Kind) *Kind {
	onlyFor[k.Code] = command
	return register(k)
}

// Commands returns those that can report a kind. Most are about a live group, and
// so are reported by audit and clean.
func (k *Kind) Commands() []string {
	if command, ok := onlyFor[k.Code]; ok {
		return []string{command}
	}
	alsoInReview := []*Kind{
		MixedOwnership, Shadowed, Exposed, BrokenContract, unusedContract, waiverExpired, usageUnknown,
	}
	switch {
	case slices.Contains(alsoInReview, k):
		return []string{"audit", "clean", "review"}
	case k == NameConflict, k == PriorityConflict:
		return []string{"restore", "review"}
	case k == stalePlan:
		return []string{"clean"}
	case k == locked:
		return []string{"clean", "restore"}
	case k == Undecided:
		return []string{"audit", "clean", "restore"}
	case k == UnusedGlob:
		return []string{"audit", "clean", "migrate"}
	}
	return []string{"audit", "clean"}
}
