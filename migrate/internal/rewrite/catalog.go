package rewrite

import (
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

func registerForMigrate(kind check.Kind) *check.Kind {
	kind.Commands = []string{"migrate"}
	return check.Register(kind)
}

// The kinds of finding that `nsgtidy migrate` reports.
var (
	CannotRewrite = registerForMigrate(check.Kind{
		Code: "cannot-rewrite", Severity: nsg.SeverityError, Guard: true,
		Title: "An NSG cannot be rewritten safely",
		Meaning: "`migrate` cannot move the NSG's inline rules, or adopt its live rules. " +
			"`--write` then changes no file.",
		Advice: "Take the steps in the finding, or go ahead with the other NSGs by `--target`.",
	})
	sharedModule = registerForMigrate(check.Kind{
		Code: "shared-module", Severity: nsg.SeverityWarning,
		Title: "An edit also affects other modules",
		Meaning: "`migrate` edits a module outside the root module's folder. Other root modules that call that " +
			"module get the new resources, but no imports. It is a note if only other calls in this root module " +
			"change, since those get imports too.",
		Advice: "Run `nsgtidy migrate --write` in each of those root modules before its next apply.",
	})
	moduleNotSeen = registerForMigrate(check.Kind{
		Code: "module-not-seen", Severity: nsg.SeverityWarning,
		Title:   "A module is not installed",
		Meaning: "`migrate` found no HCL for a module, so any inline rules in it stay as they are.",
		Advice:  "Run `terraform init`, and then `migrate` again.",
	})
	notImported = registerForMigrate(check.Kind{
		Code: "not-imported", Severity: nsg.SeverityWarning,
		Title: "A rewritten module's rules get no import",
		Meaning: "The module was rewritten earlier and has `count` or `for_each`. Neither the state nor the " +
			"variables show its instances in this root module, so no imports were written for them.",
		Advice: "Run `migrate` again with `--var-file`, or with a `--target` for each instance.",
	})
	instancesAssumed = registerForMigrate(check.Kind{
		Code: "instances-assumed", Severity: nsg.SeverityNote,
		Title: "A module may have more instances",
		Meaning: "`migrate` took the instances of a module with `count` or `for_each` from the state " +
			"and the variables. Other runs may have more instances.",
		Advice: "If a plan has rules to add, do not apply it. " +
			"Run `migrate --write` again with that run's `--var-file`.",
	})
	sensitiveField = registerForMigrate(check.Kind{
		Code: "sensitive-field", Severity: nsg.SeverityWarning,
		Title: "A sensitive value may be printed",
		Meaning: "With `--allow-sensitive`, `migrate` moves a rule that has a sensitive value. The NSG's " +
			"`security_rule` attribute keeps a copy that Terraform does not hide. " +
			"The first plan counts the NSG and the rule as changed, and writes nothing.",
		Advice: "Leave the NSG out with `--target` if no plan may print the value.",
	})
	inlineCopyRemoved = registerForMigrate(check.Kind{
		Code: "inline-copy-removed", Severity: nsg.SeverityNote,
		Title: "An inline rule was also a standalone resource",
		Meaning: "The code declared one rule twice with the same values, as Azure's Terraform export does. " +
			"`migrate` keeps the resource, and writes no second one.",
		Advice: "If the plan has that rule to add, import it.",
	})
	priorityByPosition = registerForMigrate(check.Kind{
		Code: "priority-by-position", Severity: nsg.SeverityWarning,
		Title: "Priorities follow a list's order",
		Meaning: "A change in the middle of the list renumbers the rules behind it. " +
			"Inline rules were written at once. Standalone rules are written one by one, " +
			"and Azure refuses a priority that is still taken.",
		Advice: "Give each element a priority of its own, or change only the end of the list.",
	})
	noLongerEmptied = registerForMigrate(check.Kind{
		Code: "no-longer-emptied", Severity: nsg.SeverityNote,
		Title:   "An apply no longer empties the NSG",
		Meaning: "`migrate` removes `security_rule = []`, which deleted every rule that others had added.",
		Advice:  "Run `nsgtidy audit` on a schedule to find such rules.",
	})
	adopted = registerForMigrate(check.Kind{
		Code: "adopted", Severity: nsg.SeverityNote,
		Title: "Live rules were adopted",
		Meaning: "`migrate` has declared the rules in `nsgtidy_adopted.tf`, under a condition that keeps them out " +
			"of other environments. It is a warning if the root module cannot work out the NSG's name, so that the " +
			"condition tests the workspace instead.",
		Advice: "If other environments use the folder, check that the condition is false in them.",
	})
	NotAdopted = registerForMigrate(check.Kind{
		Code: "not-adopted", Severity: nsg.SeverityNote,
		Title: "Some rules were not adopted",
		Meaning: "A resource or an import that is not applied yet has a rule of that name, " +
			"or the export lacks one of the folder's NSGs.",
		Advice: "Apply Terraform, or export all the NSGs.",
	})
)

// The kinds of finding that `nsgtidy import` reports.
var (
	CannotImport = check.Register(check.Kind{
		Code: "cannot-import", Severity: nsg.SeverityError, Guard: true, Commands: []string{"import"},
		Title: "An NSG cannot be imported safely",
		Meaning: "A root module whose state was not read may declare the NSG, or the export lacks a part of it. " +
			"`--write` then changes no file.",
		Advice: "Give that root's state with `--terraform`, or leave the root out with `--terraform '!DIR'`.",
	})
	LeftOut = check.Register(check.Kind{
		Code: "left-out", Severity: nsg.SeverityNote, Commands: []string{"import"},
		Title: "An NSG, rule or attachment was left out",
		Meaning: "`import` skips NSGs that a root module declares or a service manages, rules that are not " +
			"`unmanaged` or that the sheet does not adopt, and attachments that are set elsewhere. " +
			"It is a warning where it cannot check: with an export, or outside a Git repository.",
		Advice: "To declare a rule that was left out, apply first, and then run `migrate --adopt`.",
	})
)
