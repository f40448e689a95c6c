package check

import "github.com/nsgtidy/nsgtidy/migrate/nsg"

// The kinds that only the review of a plan finds. Package review has their checks.
var (
	WipesRules = Register(Kind{
		Code: "wipes-rules", Severity: nsg.SeverityError,
		Commands: []string{"review"},
		Title:    "A write to a group deletes rules that others own",
		Meaning: "The plan updates, replaces or destroys a group, and that drops rules of standalone resources that " +
			"stay, or of another controller. Terraform shows no change to those resources.",
		Advice: "Make every rule standalone with `nsgtidy migrate`. If the group must be replaced, replace its rules " +
			"with it, by `replace_triggered_by`.",
	})
	InvalidRule = Register(Kind{
		Code: "invalid-rule", Severity: nsg.SeverityError,
		Commands: []string{"review"},
		Title:    "Azure or the provider will refuse a rule",
		Meaning: "The plan writes a rule with a bad name; a priority outside 100-4096; a description over 140 " +
			"characters; an unknown direction, access or protocol; none or several forms of one field; a bad port or " +
			"prefix; host bits in a prefix; `*`, a service tag or overlapping prefixes in a list; IPv4 beside " +
			"IPv6; more than 10 application security groups on a side; or an `AzurePlatform*` tag in a rule that " +
			"allows or is narrowed. What Azure may accept passes: `Any`, a range of addresses, an unfamiliar tag.",
		Advice: "Correct the value that the finding names.",
	})
	ResendsInvalidRule = Register(Kind{
		Code: "resends-invalid-rule", Severity: nsg.SeverityWarning,
		Commands: []string{"review"},
		Title:    "An update sends back a live rule that Azure may now refuse",
		Meaning: "The rule has a value that Azure refuses today, such as a prefix with host bits. Every update of " +
			"its group sends all rules again, even an update of tags, and can fail for it.",
		Advice: "Correct that rule first.",
	})
	OverLimit = Register(Kind{
		Code: "over-limit", Severity: nsg.SeverityError,
		Commands: []string{"review"},
		Title:    "A group passes one of Azure's limits",
		Meaning: "A group can have 2,000 rules, 6,000 source and 6,000 destination addresses and prefixes, and 100 " +
			"application security groups.",
		Advice: "Join rules or prefixes, or split the group.",
	})
	RacesGroup = Register(Kind{
		Code: "races-group", Severity: nsg.SeverityError,
		Commands: []string{"review"},
		Title:    "A rule does not wait for its group",
		Meaning: "The rule names its group by a literal or a variable, so Terraform writes both at once. The rule " +
			"fails if the group is not there yet, or is destroyed. An update of the group can undo it, which is a " +
			"warning.",
		Advice: "Take the name from the group's resource.",
	})
	DetachesGroup = Register(Kind{
		Code: "detaches-group", Severity: nsg.SeverityWarning,
		Commands: []string{"review"},
		Title:    "A subnet or an interface loses its group",
		Meaning: "The plan takes a group off a subnet or an interface that stays, for good or for a moment, swaps it " +
			"for another, or destroys it while it is attached. A place with no group lets everything pass, though a " +
			"group on the other level may still filter it.",
		Advice: "Keep the attachment. If the change is meant, waive the finding with a reason.",
	})
	AttachesGroup = Register(Kind{
		Code: "attaches-group", Severity: nsg.SeverityNote,
		Commands: []string{"review"},
		Title:    "A subnet or an interface gets a group",
		Meaning:  "The plan puts a group on a place that exists and had none, so traffic that passes today may stop.",
		Advice:   "Check that the group allows all that the place needs.",
	})
	LockRefuses = Register(Kind{
		Code: "lock-refuses", Severity: nsg.SeverityWarning,
		Commands: []string{"review"},
		Title:    "A management lock refuses a change",
		Meaning: "A lock that the plan keeps covers a group or a rule that it deletes or, with `ReadOnly`, " +
			"that it writes.",
		Advice: "Remove the lock in an apply of its own, and put it back afterwards.",
	})
	DeletesInlineRule = Register(Kind{
		Code: "deletes-inline-rule", Severity: nsg.SeverityWarning,
		Commands: []string{"review"},
		Title:    "A rule that moves into its group's block is deleted",
		Meaning: "The plan destroys a rule's own resource, and the group now declares that rule inline. Terraform " +
			"sees nothing to add, so the apply deletes the rule.",
		Advice: "Let go of the old resource with a `removed` block that has `destroy = false`.",
	})
	RevertsDrift = Register(Kind{
		Code: "reverts-drift", Severity: nsg.SeverityNote,
		Commands: []string{"review"},
		Title:    "The apply undoes a change made elsewhere",
		Meaning: "The plan's refresh shows that a rule was added, changed or deleted outside this configuration, " +
			"and the apply takes that back.",
		Advice: "Find out who needs the change. If it is meant, make it in the configuration.",
	})
	NotChecked = Register(Kind{
		Code: "not-checked", Severity: nsg.SeverityNote,
		Commands: []string{"review"},
		Title:    "Something that bears on a group was not checked",
		Meaning: "The plan does not show enough: values unknown until the apply, another state's rules, a patch, an " +
			"action, a template, admin rules, a change to what a tag or an application security group stands for, " +
			"or resources that it defers or passes over.",
		Advice: "Check that part yourself, and run `nsgtidy audit` after the apply. " +
			"`--fail-on warning,not-checked` makes it fail a review.",
	})
	ImportReplaces = Register(Kind{
		Code: "import-replaces", Severity: nsg.SeverityError,
		Commands: []string{"review"},
		Title:    "An import is followed by a replacement",
		Meaning: "The imported id differs from the configuration, if only in case, so the apply destroys what it " +
			"has just imported and creates it again.",
		Advice: "Spell the id as the configuration does.",
	})
	DuplicatePermission = Register(Kind{
		Code: "duplicate-permission", Severity: nsg.SeverityError,
		Commands: []string{"review"},
		Title:    "An AWS security group is granted a permission twice",
		Meaning: "A create-first `aws_security_group_rule` keeps a source of the old rule, or two rules of one " +
			"group grant the same permission. AWS refuses the second.",
		Advice: "Give each source a resource of its own, and only one.",
	})
	LeavesOrphans = Register(Kind{
		Code: "leaves-orphans", Severity: nsg.SeverityWarning,
		Commands: []string{"review"},
		Title:    "New rules supersede live ones that nothing deletes",
		Meaning: "A created rule has the same match and access as a live rule that nobody owns. Without the HCL, " +
			"inline rules of a `dynamic` block look the same.",
		Advice: "Run `nsgtidy clean` after the apply.",
	})
	TrafficGap = Register(Kind{
		Code: "traffic-gap", Severity: nsg.SeverityWarning,
		Commands: []string{"review"},
		Title:    "A replacement changes traffic for a moment",
		Meaning: "A rule is destroyed before its replacement is created, and no other rule gives its traffic the " +
			"same verdict meanwhile.",
		Advice: "Create the replacement first, under a new name and at a free priority. If rules only shift along a " +
			"`count`, key them by name and add `moved` blocks.",
	})
	MayRestore = Register(Kind{
		Code: "may-restore", Severity: nsg.SeverityWarning,
		Commands: []string{"review"},
		Title:    "An update of a group can restore a deleted rule",
		Meaning: "The apply deletes a rule and updates its group. The provider reads the whole group and writes it " +
			"back, with no check that it is unchanged.",
		Advice: "Use two applies: one for the rules, and one for the group.",
	})
	ForgetsRules = Register(Kind{
		Code: "forgets-rules", Severity: nsg.SeverityNote,
		Commands: []string{"review"},
		Title:    "Rules leave the state and stay live",
		Meaning:  "A `removed` block or `destroy = false` makes Terraform let go of rules. They stay in force.",
		Advice:   "Declare them elsewhere, or delete them with `nsgtidy clean`.",
	})
	LiveRulesUnseen = Register(Kind{
		Code: "live-rules-unseen", Severity: nsg.SeverityNote,
		Commands: []string{"review"},
		Title:    "The plan does not show a group's live rules",
		Meaning: "The group is in another state, or is not known until the apply. Its planned rules were checked " +
			"only against each other.",
		Advice: "`nsgtidy audit` shows which names and priorities are taken.",
	})
	NotReviewed = Register(Kind{
		Code: "not-reviewed", Severity: nsg.SeverityNote,
		Commands: []string{"review"},
		Title:    "The plan does not show the result of a patch",
		Meaning:  "An `azapi_update_resource` merges its body into a group's rules during the apply.",
		Advice:   "Read the body, and run `nsgtidy audit` after the apply.",
	})
)
