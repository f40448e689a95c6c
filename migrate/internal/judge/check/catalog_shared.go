package check

import "github.com/nsgtidy/nsgtidy/migrate/nsg"

// The kinds that more than one command finds, each in its own way.
var (
	MixedOwnership = Register(Kind{
		Code: "mixed-ownership", Severity: nsg.SeverityError, Guard: true,
		Commands: []string{"audit", "clean", "review"},
		Title:    "Inline and standalone rules in one NSG",
		Meaning:  "The NSG has both, and each apply lets one kind delete the other.",
		Advice:   "Make them all standalone with `nsgtidy migrate`.",
	})
	NameConflict = Register(Kind{
		Code: "name-conflict", Severity: nsg.SeverityError, Guard: true,
		Commands: []string{"restore", "review"},
		Title:    "A rule's name is taken",
		Meaning: "A plan or a restore needs a name that another rule of the NSG has. In `review` it is " +
			"also an NSG that exists, or an association for a subnet or interface that has an NSG.",
		Advice: "Import, rename or remove one of the two. `restore --only` leaves a rule out.",
	})
	PriorityConflict = Register(Kind{
		Code: "priority-conflict", Severity: nsg.SeverityError, Guard: true, IsAboutFirstRule: true,
		Commands: []string{"restore", "review"},
		Title:    "A rule's priority is taken",
		Meaning:  "A plan or a restore gives two rules of one direction the same priority, if only for a moment.",
		Advice:   "Give one of them a free priority. `restore --only` leaves a rule out.",
	})
	Undecided = Register(Kind{
		Code: "undecided", Severity: nsg.SeverityWarning, Guard: true,
		Commands: []string{"audit", "clean", "restore"},
		Title:    "The rules are too tangled to compare",
		Meaning:  "The comparison reached its work limit. That refuses a deletion, and is otherwise a warning.",
		Advice:   "Simplify the rules that overlap, or `--keep` the orphans concerned.",
	})
	UnusedGlob = Register(Kind{
		Code: "unused-glob", Severity: nsg.SeverityNote,
		Commands: []string{"audit", "clean", "migrate"},
		Title:    "A glob matches no rule",
		Meaning:  "A flag or an entry in `.nsgtidy.yaml` picks nothing in this run.",
		Advice:   "Correct it, or remove it if its rule is gone.",
	})
)
