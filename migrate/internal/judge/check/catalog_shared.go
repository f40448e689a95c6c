package check

import "github.com/nsgtidy/nsgtidy/migrate/nsg"

// The kinds that more than one command finds, each in its own way.
var (
	MixedOwnership = Register(Kind{
		Code: "mixed-ownership", Severity: nsg.SeverityError, Guard: true,
		Commands: []string{"audit", "clean", "review"},
		Title:    "Inline and standalone rules in one group",
		Meaning:  "The group has both, and each apply lets one kind delete the other.",
		Advice:   "Make them all standalone with `nsgtidy migrate`.",
	})
	NameConflict = Register(Kind{
		Code: "name-conflict", Severity: nsg.SeverityError, Guard: true,
		Commands: []string{"restore", "review"},
		Title:    "A rule's name is taken",
		Meaning: "A plan or a restore needs a name that another rule of the group has. In `review` it is " +
			"also a group that exists, or an association for a subnet or interface that has a group.",
		Advice: "Import, rename or remove one of the two. `restore --only` leaves a rule out.",
	})
	PriorityConflict = Register(Kind{
		Code: "priority-conflict", Severity: nsg.SeverityError, Guard: true,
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
	Shadowed = Register(Kind{
		Code: "shadowed", Severity: nsg.SeverityWarning,
		Commands: []string{"audit", "clean", "review"},
		Title:    "A declared rule can never match",
		Meaning:  "Rules with lower priority numbers take all its traffic first.",
		Advice:   "Delete or narrow the rules ahead of it if they are not meant. Otherwise move it ahead, or remove it.",
	})
	UnusedGlob = Register(Kind{
		Code: "unused-glob", Severity: nsg.SeverityNote,
		Commands: []string{"audit", "clean", "migrate"},
		Title:    "A glob matches no rule",
		Meaning:  "A flag or an entry in `.nsgtidy.yaml` picks nothing in this run.",
		Advice:   "Correct it, or remove it if its rule is gone.",
	})
	Exposed = Register(Kind{
		Code: "exposed", Severity: nsg.SeverityError,
		Commands: []string{"audit", "clean", "review"},
		Title:    "A sensitive port is open to the internet",
		Meaning: "A port of remote administration, a database or a directory is open to `*`, `Internet`, or public " +
			"addresses that add up to more than a /8 (IPv6: a /16). It is an error for an orphan, an unmanaged rule, " +
			"or drift that opens the port, and otherwise a note, as it is in `review`. " +
			"A public address is taken to be in `Internet` and outside the virtual network.",
		Advice: "Narrow the rule's source or delete it. If it is meant, waive the finding with a reason.",
	})
	BrokenContract = Register(Kind{
		Code: "broken-contract", Severity: nsg.SeverityError, Guard: true,
		Commands: []string{"audit", "clean", "review"},
		Title:    "A flow breaks a contract",
		Meaning: "Some flow gets, or may get, another verdict than a contract in `.nsgtidy.yaml` demands. " +
			"No flag lets `clean` cause that. In `review`, a break that is older than the plan is a note.",
		Advice: "Change the rule that the finding names, `--keep` the orphan, or correct the contract.",
	})
)
