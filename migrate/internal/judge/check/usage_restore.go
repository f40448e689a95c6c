package check

import (
	"fmt"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var missedRule = Register(Kind{
	Code: "missed-since-backup", Severity: nsg.SeverityWarning,
	Commands: []string{"restore"},
	Title:    "Deleting a rule has changed logged traffic",
	Meaning: "In `restore` with `--flow-logs` or `--usage`: since the backup, the NSG has denied flows that the " +
		"deleted rule would have allowed, or allowed flows that it would have denied.",
	Advice: "Look at the addresses, since scanners hit any port. If they are your clients, put that rule back " +
		"with the `--only` command in the hint.",
})

// Verb returns "allowed" or "denied".
func Verb(access nsg.Access) string {
	if access == nsg.Allow {
		return "allowed"
	}
	return "denied"
}

// MissedSinceBackup is the finding for a deleted rule that has hits. The backup is the path of the file with the rule.
func MissedSinceBackup(r nsg.Rule, u *nsg.Usage, backup string) nsg.Finding {
	finding := missedRule.New(
		fmt.Sprintf("The deleted rule %q %s. The NSG %s that traffic%s, last on %s.",
			r.Name, u.Reason, Verb(r.Access.Opposite()), describeFlows(r.Direction, u, u.Hits), lastSeen(u)),
		"To put back only this rule, run:", r.Name)
	if strings.HasPrefix(backup, "-") {
		backup = "./" + backup
	}
	finding.Command = "nsgtidy restore " + shellescape.Quote(backup) + " --only " + names.Quote(r.Name)
	return finding
}
