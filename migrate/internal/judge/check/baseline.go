package check

import (
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// GroupsGone is the kind of [NoteGroupsGone].
var GroupsGone = Register(Kind{
	Code: "groups-gone", Severity: nsg.SeverityNote,
	Title:   "NSGs of the baseline are gone",
	Meaning: "They were deleted, or this run chose other NSGs, or it could not list them.",
	Advice:  "Check that this is intended. Use a baseline that was made for the same NSGs.",
})

// NoteGroupsGone tells of NSGs that a baseline has and this run did not find.
func NoteGroupsGone(ids []nsg.ID) []nsg.Finding {
	if len(ids) == 0 {
		return nil
	}
	gone := make([]string, len(ids))
	for i, id := range ids {
		gone[i] = id.ResourceGroup + "/" + id.Name
	}
	f := GroupsGone.New("The baseline has NSGs that this run did not find: "+names.List(gone)+".",
		"Check that they were deleted, or left out, on purpose.")
	f.Subject = gone[0] // the baseline may have such a note of its own, about other NSGs
	return []nsg.Finding{f}
}
