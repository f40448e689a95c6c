package check

import (
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// This file has the notes on the Activity Log, and on files of logs.

var recentlyWritten = Register(Kind{
	Code: "recently-written", Severity: nsg.SeverityNote,
	Title:   "An orphan was written in the last seven days",
	Meaning: "The Activity Log shows a recent write of the rule, so someone may be relying on it.",
	Advice:  "Ask its last writer, whom the report names. `--keep` spares the rule.",
})

// RecentlyWritten returns a note if an orphan's last write is at most seven days old. last may be nil.
func RecentlyWritten(orphan string, last *nsg.LastWrite) []nsg.Finding {
	if last == nil || time.Since(last.At) > 7*24*time.Hour {
		return nil
	}
	return one(recentlyWritten.New(fmt.Sprintf("The rule %q is an orphan, but was written as recently as %s.",
		orphan, last.At.Format(time.DateOnly)), "Ask its last writer before you delete it.", orphan))
}

var activityLogCut = Register(Kind{
	Code: "activity-log-cut", Severity: nsg.SeverityNote,
	Title: "An export of the Activity Log looks cut off",
	Meaning: "The file has exactly 50 events, where the Azure CLI stops by default, or ends with a link to " +
		"a page that was not given. Older writes are missing.",
	Advice: "Export again with `--offset 89d --max-events 1000000`, pass the other pages too, or use `--history`.",
})

// ActivityLogCut returns a note for each export of the Activity Log that seems to lack its older events.
func ActivityLogCut(exports []nsg.LogExtent) (findings []nsg.Finding) {
	for _, e := range exports {
		isOlder := func(other nsg.LogExtent) bool { return !other.From.IsZero() && other.From.Before(e.From) }
		switch {
		case e.Capped:
			findings = append(findings, activityLogCut.New(
				e.Name+" has exactly 50 events, where the Azure CLI stops by default, so older writes may be missing.",
				"Export it again with --offset 89d --max-events 1000000."))
		case e.HasNextPage && !slices.ContainsFunc(exports, isOlder):
			findings = append(findings, activityLogCut.New(
				e.Name+" ends with a link to a further page, so older writes are missing.",
				"Pass that page too, or use --history."))
		}
	}
	return findings
}

var logsLeftOut = Register(Kind{
	Code: "logs-left-out", Severity: nsg.SeverityNote,
	Commands: []string{"audit", "clean", "explain", "restore", "review"},
	Title:    "Some files or records were not counted",
	Meaning: "A folder of logs has empty files, copies, or files that are not logs. Or some records are for NSGs " +
		"outside this run, which is usual in a virtual network's log.",
	Advice: "Download an empty file again, or its hour counts as missing. Check that you chose the right NSGs.",
})

// FilesLeftOut returns notes on the files that were not read in folders of logs. logs is a plural, like "flow logs".
func FilesLeftOut(logs string, skipped, copies []string) (findings []nsg.Finding) {
	const notRead = "These files were not read, since they are "
	if len(skipped) > 0 {
		findings = append(findings, logsLeftOut.New(notRead+"empty or not "+logs+": "+phrase.List(skipped)+".",
			"If such a file should hold a log, download it again."))
	}
	if len(copies) > 0 {
		findings = append(findings, logsLeftOut.New(notRead+"copies of other "+logs+": "+phrase.List(copies)+".", ""))
	}
	return findings
}

// RecordsLeftOut returns a note on the flow log records for NSGs outside this run. otherNSGs has their ids or GUIDs.
func RecordsLeftOut(records int, otherNSGs []string) []nsg.Finding {
	if records == 0 {
		return nil
	}
	shortNames := slices.Compact(slices.Sorted(slices.Values(lists.Map(otherNSGs, path.Base))))
	return one(logsLeftOut.New(fmt.Sprintf("The flow logs have %s for NSGs that are not in this run: %s.",
		phrase.Count(records, "record"), phrase.List(shortNames)), ""))
}
