package check

import (
	"fmt"
	"path"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var logsLeftOut = Register(Kind{
	Code: "logs-left-out", Severity: nsg.SeverityNote,
	Commands: []string{"audit", "clean", "explain", "restore", "review"},
	Title:    "Some files or records were not counted",
	Meaning: "A folder of logs has files that are empty or plainly no logs, or copies of other files there. Or some " +
		"records of a flow log name only NSGs that are not in this run, which is usual for a virtual network's log.",
	Advice: "Download an empty file again, since its hour is otherwise a gap. Check that the other NSGs are not " +
		"the ones that you meant.",
})

// FilesLeftOut returns the notes on the files in folders of logs that were not read.
// The kind of log is in the plural.
func FilesLeftOut(kind string, skipped, copies []string) (findings []nsg.Finding) {
	if len(skipped) > 0 {
		message := fmt.Sprintf("These files were not read, since they are empty or not %s: %s.",
			kind, names.List(skipped))
		findings = append(findings, logsLeftOut.New(message, "If such a file should hold a log, download it again."))
	}
	if len(copies) > 0 {
		message := fmt.Sprintf("These files were not read, since they are copies of other %s: %s.",
			kind, names.List(copies))
		findings = append(findings, logsLeftOut.New(message, ""))
	}
	return findings
}

// RecordsLeftOut returns the note on records of flow logs that name only other NSGs, by their ids or GUIDs.
func RecordsLeftOut(records int, otherNSGs []string) []nsg.Finding {
	if records == 0 {
		return nil
	}
	var shortNames []string
	for _, id := range otherNSGs {
		shortNames = append(shortNames, path.Base(id))
	}
	slices.Sort(shortNames)
	return one(logsLeftOut.New(
		fmt.Sprintf("The flow logs have %s for NSGs that are not in this run: %s.",
			count(records, "record"), names.List(slices.Compact(shortNames))), ""))
}
