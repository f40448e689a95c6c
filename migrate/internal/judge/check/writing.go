package check

import (
	"fmt"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var locked = Register(Kind{
	Code: "locked", Severity: nsg.SeverityError, Guard: true,
	Commands: []string{"clean", "restore"},
	Title:    "`--atomic` would bypass a lock",
	Meaning: "A lock against deletion does not stop a write of the whole NSG, so nsgtidy refuses. " +
		"It also refuses if the locks cannot be read.",
	Advice: "Have the lock removed, grant the right to read locks, or leave out `--atomic`.",
})

// Locks refuses an atomic write under a lock, or if reading the locks failed.
func Locks(locks []nsg.Lock, readErr error) error {
	switch {
	case readErr != nil:
		return new(Refused(locked.Refusal(
			"--atomic could get round a management lock, and the locks cannot be read: "+readErr.Error(),
			"Grant Microsoft.Authorization/locks/read, or leave out --atomic.")))
	case len(locks) > 0:
		return new(Refused(locked.Refusal(
			"--atomic would get round the "+locks[0].Level+" lock "+locks[0].ID+".",
			"Have its owner remove the lock, and run again.")))
	}
	return nil
}

// NameConflict is the kind of a name that a restore or an apply needs, and that is taken.
var NameConflict = Register(Kind{
	Code: "name-conflict", Severity: nsg.SeverityError, Guard: true,
	Commands: []string{"restore", "review"},
	Title:    "A rule's name is taken",
	Meaning: "A plan or a restore needs a name that another rule of the NSG has. In `review` it is " +
		"also an NSG that exists, or an association for a subnet or interface that has an NSG.",
	Advice: "Import, rename or remove one of the two. `restore --only` leaves a rule out.",
})

// PriorityConflict is the same for a priority.
var PriorityConflict = Register(Kind{
	Code: "priority-conflict", Severity: nsg.SeverityError, Guard: true, IsAboutFirstRule: true,
	Commands: []string{"restore", "review"},
	Title:    "A rule's priority is taken",
	Meaning:  "A plan or a restore gives two rules of one direction the same priority, if only for a moment.",
	Advice:   "Give one of them a free priority. `restore --only` leaves a rule out.",
})

// Restoring refuses each addition whose name or priority a live rule, or an
// earlier addition, has taken.
func Restoring(live, additions []nsg.Rule) (findings []nsg.Finding) {
	const hint = "Move or remove that rule, or pick the others with --only GLOB."
	taken := slices.Clone(live)
	for _, r := range additions {
		namesake, nameTaken := nsg.Find(taken, r.Name)
		holder := slices.IndexFunc(taken, func(t nsg.Rule) bool { return nsg.Compare(t, r) == 0 })
		switch {
		case nameTaken:
			message := fmt.Sprintf("The name %q is taken by a rule with other values.", namesake.Name)
			findings = append(findings, NameConflict.Refusal(message, hint, r.Name))
		case holder >= 0:
			message := fmt.Sprintf("The rule %q needs priority %d, which %q has taken.",
				r.Name, r.Priority, taken[holder].Name)
			findings = append(findings, PriorityConflict.Refusal(message, hint, r.Name, taken[holder].Name))
		}
		taken = append(taken, r)
	}
	return findings
}

// JudgeRestore says what harm the additions do to a live NSG. Nothing that it finds refuses,
// and it checks no contract, since a restore is for an outage.
func JudgeRestore(live nsg.Group, additions []nsg.Rule) []nsg.Finding {
	findings, _ := Judge(&Change{ // the comparison of traffic tells of a work limit
		Cause: Restore, When: "After the restore", Services: servicesOn(live.Subnets),
		Before: &Version{Rules: live.Rules}, After: &Version{Rules: slices.Concat(live.Rules, additions)},
	})
	return findings
}
