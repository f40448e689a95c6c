package main

import (
	"errors"
	"slices"
	"strconv"

	"github.com/urfave/cli/v2"

	"github.com/nsgtidy/nsgtidy/migrate"
)

// usageFlags ask for flow logs.
func usageFlags(e *migrate.Evidence) []cli.Flag {
	const about = "Who uses the rules"
	return []cli.Flag{
		listFlag(about, "flow-logs", &e.FlowLogs,
			"count each rule's traffic in the flow logs at `PATH`: a file, a folder tree, or - for stdin"),
		switchFlag(about, "usage", &e.Usage, "count each rule's traffic in the flow logs in Azure"),
		&cli.GenericFlag{
			Category: about, Name: "usage-from", Value: choice[string]{&e.UsageFrom, []string{"storage", "analytics"}},
			Usage: "with --usage, read only from this `PLACE`: storage or analytics",
		},
		&cli.GenericFlag{
			Category: about, Name: "days", Value: (*days)(&e.Days),
			Usage: "read the last `N` days of flow logs; the default is 30 with --usage, " +
				"all days with --flow-logs, and in restore the days since the backup",
		},
	}
}

// evidenceFlags ask for flow logs and for the Activity Log.
func evidenceFlags(e *migrate.Evidence) []cli.Flag {
	const about = "Who wrote a rule"
	return slices.Concat(usageFlags(e), []cli.Flag{
		switchFlag(about, "history", &e.History, "say who last wrote each rule, by Azure's Activity Log"),
		listFlag(about, "activity-log", &e.ActivityLogs,
			"like --history, from an exported Activity Log at `PATH`: a file, a folder tree, or - for stdin"),
	})
}

// days is a flag's value that is 0 until it is given.
type days int

func (d *days) Set(text string) error {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		return errors.New("give a whole number of days, such as 30")
	}
	*d = days(n)
	return nil
}

func (d *days) String() string {
	if *d == 0 {
		return ""
	}
	return strconv.Itoa(int(*d))
}
