package check

import (
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var groupsGone = Register(Kind{
	Code: "groups-gone", Severity: nsg.SeverityNote,
	Title:   "Groups of the baseline are not in this report",
	Meaning: "They were deleted, or this run chose other groups, or could not list them.",
	Advice:  "Check that this is meant. Compare with a report of the same groups.",
})

// GroupsGone tells of the named groups, which a baseline has and this run does not.
func GroupsGone(groups []string) []nsg.Finding {
	if len(groups) == 0 {
		return nil
	}
	f := groupsGone.New("The baseline has groups that this run does not: "+names.List(groups)+".",
		"Check that they were deleted, or left out, on purpose.")
	// The baseline may have such a note of its own, about other groups.
	f.Subject = groups[0]
	return []nsg.Finding{f}
}
