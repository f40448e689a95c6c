package check

import "github.com/nsgtidy/nsgtidy/migrate/nsg"

// The kinds that `nsgtidy migrate` finds.
var (
	CannotRewrite = Register(Kind{
		Code: "cannot-rewrite", Severity: nsg.SeverityError, Guard: true,
		Commands: []string{"migrate"},
		Title:    "A group cannot be rewritten safely",
		Meaning: "`migrate` cannot move the group's inline rules, or adopt its live ones. " +
			"`--write` then changes no file.",
		Advice: "Take the steps in the finding, or go ahead with the other groups by `--target`.",
	})
	SharedModule = Register(Kind{
		Code: "shared-module", Severity: nsg.SeverityWarning,
		Commands: []string{"migrate"},
		Title:    "An edit reaches further than was asked",
		Meaning: "`migrate` edits a file outside the root module's folder, so other root modules may get the new " +
			"resources without imports. It is a note if only other calls in this root change, " +
			"as they are imported too.",
		Advice: "Run `nsgtidy migrate --write` in each of those root modules before its next apply.",
	})
	ModuleNotSeen = Register(Kind{
		Code: "module-not-seen", Severity: nsg.SeverityWarning,
		Commands: []string{"migrate"},
		Title:    "A module is not installed",
		Meaning:  "`migrate` found no HCL for a module, so any inline rules in it stay as they are.",
		Advice:   "Run `terraform init`, and then `migrate` again.",
	})
	NotImported = Register(Kind{
		Code: "not-imported", Severity: nsg.SeverityWarning,
		Commands: []string{"migrate"},
		Title:    "A rewritten module's rules get no import",
		Meaning:  "The module was rewritten earlier, and neither state nor variables show its instances in this root.",
		Advice:   "Run `migrate` again with `--var-file`, or with a `--target` for each instance.",
	})
	InstancesAssumed = Register(Kind{
		Code: "instances-assumed", Severity: nsg.SeverityNote,
		Commands: []string{"migrate"},
		Title:    "A module may have more instances",
		Meaning: "`migrate` took the keys of a repeated module from the state and the variables. " +
			"Other runs may have more.",
		Advice: "If a plan has rules to add, do not apply it. " +
			"Run `migrate --write` again with that run's `--var-file`.",
	})
	SensitiveField = Register(Kind{
		Code: "sensitive-field", Severity: nsg.SeverityWarning,
		Commands: []string{"migrate"},
		Title:    "A sensitive value may be printed",
		Meaning: "The mark moves to the rule's resource. The group's `security_rule` goes on mirroring the value " +
			"without it. The first plan counts both as changed, and writes nothing.",
		Advice: "Leave the group out with `--target` if no plan may print the value.",
	})
	PriorityByPosition = Register(Kind{
		Code: "priority-by-position", Severity: nsg.SeverityWarning,
		Commands: []string{"migrate"},
		Title:    "Priorities follow a list's order",
		Meaning: "A change in the middle of the list renumbers the rules behind it. " +
			"Inline rules were written at once. Standalone ones are written one by one, " +
			"and Azure refuses a priority that is still taken.",
		Advice: "Give each element a priority of its own, or change only the end of the list.",
	})
	NoLongerEmptied = Register(Kind{
		Code: "no-longer-emptied", Severity: nsg.SeverityNote,
		Commands: []string{"migrate"},
		Title:    "An apply no longer empties the group",
		Meaning:  "`migrate` removes `security_rule = []`, which deleted every rule that others had added.",
		Advice:   "Run `nsgtidy audit` on a schedule to find such rules.",
	})
	Adopted = Register(Kind{
		Code: "adopted", Severity: nsg.SeverityNote,
		Commands: []string{"migrate"},
		Title:    "Live rules were adopted",
		Meaning: "`migrate --adopt` has declared them, and says what keeps them out of other environments. " +
			"It is a warning if the group's name varies and only the workspace does that.",
		Advice: "If other environments use the folder, check that the condition is false in them.",
	})
	NotAdopted = Register(Kind{
		Code: "not-adopted", Severity: nsg.SeverityNote,
		Commands: []string{"migrate"},
		Title:    "Some rules were not adopted",
		Meaning: "A resource or an import that is not applied yet has a rule of that name, " +
			"or the export lacks one of the folder's groups.",
		Advice: "Apply Terraform, or export all the groups.",
	})
)
