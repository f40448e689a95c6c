package check

import (
	"fmt"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// recent is how long someone is likely still to be working with a rule that they wrote.
const recent = 7 * 24 * time.Hour

var recentlyWritten = Register(Kind{
	Code: "recently-written", Severity: nsg.SeverityNote,
	Title:   "An orphan was written in the last seven days",
	Meaning: "The Activity Log shows a recent write of the rule, so someone may be relying on it.",
	Advice:  "Ask its last writer, whom the report names. `--keep` spares the rule.",
})

// RecentlyWritten finds an orphan whose last write is at most seven days old.
func RecentlyWritten(orphan string, last *nsg.LastWrite, now time.Time) []nsg.Finding {
	if last == nil || now.Sub(last.At) > recent {
		return nil
	}
	message := fmt.Sprintf("The rule %q is an orphan, but was written as recently as %s.",
		orphan, last.At.Format(time.DateOnly))
	return []nsg.Finding{recentlyWritten.New(message, "Ask its last writer before you delete it.", orphan)}
}

var activityLogCut = Register(Kind{
	Code: "activity-log-cut", Severity: nsg.SeverityNote,
	Title: "An export of the Activity Log looks cut off",
	Meaning: "The file has exactly 50 events, where the Azure CLI stops by default, or ends with a link to " +
		"a page that was not given. Older writes are missing.",
	Advice: "Export again with `--offset 89d --max-events 1000000`, pass the other pages too, or use `--history`.",
})

// ActivityLogCut finds the files among the readings that lack their older events.
func ActivityLogCut(readings []nsg.LogExtent) (findings []nsg.Finding) {
	var oldest time.Time
	for _, e := range readings {
		if oldest.IsZero() || !e.From.IsZero() && e.From.Before(oldest) {
			oldest = e.From
		}
	}
	for _, e := range readings {
		switch {
		case e.Capped:
			findings = append(findings, activityLogCut.New(
				e.Name+" has exactly 50 events, where the Azure CLI stops by default, so older writes may be missing.",
				"Export it again with --offset 89d --max-events 1000000."))
		case e.HasNextPage && !oldest.Before(e.From):
			findings = append(findings, activityLogCut.New(
				e.Name+" ends with a link to a further page, so older writes are missing.",
				"Pass that page too, or use --history."))
		}
	}
	return findings
}
