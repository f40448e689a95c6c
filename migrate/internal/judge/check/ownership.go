package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// This file has the guards that refuse to delete a rule that Terraform may own after all.

// MixedOwnership is the kind of finding for an NSG with both inline and standalone rules. Package review uses it too.
var MixedOwnership = Register(Kind{
	Code: "mixed-ownership", Severity: nsg.SeverityError, Guard: true,
	Commands: []string{"audit", "clean", "review"},
	Title:    "Inline and standalone rules in one NSG",
	Meaning:  "The NSG has both, and an apply can delete the standalone rules.",
	Advice:   "Make them all standalone with `nsgtidy migrate`.",
})

var applyRunning = Register(Kind{
	Code: "apply-running", Severity: nsg.SeverityNote, Guard: true,
	Title: "An apply has not finished",
	Meaning: "The state is locked, or an apply stopped while it replaced a rule (a deposed object). This is only a " +
		"note if there is nothing to delete.",
	Advice: "Finish the apply. If none is running, remove the stale lock.",
})

// guardOwnership reports mixed ownership and unfinished applies. The findings are refusals if there are orphans.
func guardOwnership(f *Facts) (findings []nsg.Finding) {
	report := (*Kind).New
	if len(f.Orphans) > 0 {
		report = (*Kind).Refusal
	}
	if f.Owner.Mixed {
		folder := cmp.Or(f.Owner.Folder, &declared.SourceSummary{Path: "DIR"})
		findings = append(findings, report(MixedOwnership,
			"The NSG has both inline and standalone rules, and an apply can delete the standalone rules.",
			"Run "+shellescape.QuoteCommand(folder.MigrateCommand())+" to make them all standalone."))
	}
	if f.Owner.Locked {
		findings = append(findings, report(applyRunning, "The Terraform state is locked, so an apply may be running.",
			"Let the apply finish. If none is running, remove the stale lock: terraform force-unlock "+
				"releases a blob's lease, and a local state has a .lock.info file beside it."))
	}
	if f.Owner.Deposed {
		findings = append(findings, report(applyRunning,
			"The Terraform state holds a deposed rule of this NSG, so an apply has not finished.", "Finish the apply."))
	}
	return findings
}

// ApplyStarted refuses a cleanup whose state has been locked or written since it was read.
func ApplyStarted(source string) error {
	return applyRunning.stop(
		"The state of "+source+" has been locked or written since it was read, so an apply may be running.",
		"Let the apply finish, and run again.")
}

var notUpgraded = Register(Kind{
	Code: "not-upgraded", Severity: nsg.SeverityError, Guard: true,
	Title:   "The cluster is not upgraded",
	Meaning: "A Constellation cluster has legacy rules and no `-new` rule, so the legacy rules are in use.",
	Advice:  "Upgrade it to v2.19.1 or later. If you have renamed the rules, pass `--terraform`.",
})

func guardNotUpgraded(f *Facts) []nsg.Finding {
	if !f.NotUpgraded {
		return nil
	}
	return one(notUpgraded.Refusal(
		"The NSG has Constellation's legacy rules and no -new rule, so the legacy rules are in use.",
		"Upgrade the cluster to v2.19.1 or later. If its rules were renamed, pass its configuration with --terraform.",
		nsg.Names(f.Declared)...))
}

var sourceUnread = Register(Kind{
	Code: "source-unread", Severity: nsg.SeverityError, Guard: true,
	Title: "A source could not be read",
	Meaning: "The source may declare any of the rules, so `clean` deletes nothing. In an audit it is a note if the " +
		"source is not itself audited, such as another workspace.",
	Advice: "Make the source readable, often with `terraform init`. Or leave it out with `--terraform '!PATH'`.",
})

// SourceUnread returns the run-level finding for a source that could not be read.
func SourceUnread(u *declared.Source) nsg.Finding {
	return unreadFinding(u, "may declare rules that look undeclared")
}

func unreadFinding(u *declared.Source, consequence string) nsg.Finding {
	f := sourceUnread.New(fmt.Sprintf("%s was not read, and %s: %s", u.Name, consequence, u.Reason),
		"Make it readable, and run again.").WithHintOf(u.Unread).About(u.Name)
	f.Cause = u.Cause()
	if u.OnlyProtects {
		f.Severity = nsg.SeverityNote
	}
	return f
}

// guardUnread makes only one refusal, since the run's own findings name every unread source.
func guardUnread(f *Facts) []nsg.Finding {
	unread := f.Owner.Unread
	if len(f.Orphans) == 0 || len(unread) == 0 {
		return nil
	}
	gravest := max(0, slices.IndexFunc(unread, func(u *declared.Source) bool { return !u.OnlyProtects }))
	refusal := unreadFinding(unread[gravest], "may declare a rule that would go")
	refusal.Refuses = true
	refusal.Rules = nsg.Names(f.Orphans)
	return one(refusal)
}

var unevaluatedClaim = Register(Kind{
	Code: "unevaluated-claim", Severity: nsg.SeverityError, Guard: true,
	Title: "An import, action or template may be for an orphan",
	Meaning: "An `import` block, an `azapi` action or a template writes a rule, perhaps in this NSG, and its name " +
		"cannot be worked out. So any orphan could be that rule.",
	Advice: "Give its variables with `--var-file`, remove an applied import, or name each rule with `--orphan`.",
})

func guardUnevaluated(f *Facts) []nsg.Finding {
	blocks := f.Owner.Nameless(declared.Import, declared.Action, declared.Template)
	if len(blocks) == 0 {
		return nil
	}
	doubtful := namesWhere(f.with(classify.Orphan),
		func(r *classify.Rule) bool { return !slices.ContainsFunc(f.LegacyGlobs(r.Name), isLiteral) })
	if len(doubtful) == 0 {
		return nil
	}
	blocker := firstBlocker(&f.Owner,
		func(c *declared.Claim) bool { return c.Name == "" && slices.Contains(blocks, c.Origin.Address) })
	return one(unevaluatedClaim.Refusal(
		fmt.Sprintf("nsgtidy cannot tell which rule is meant by %s, and it may be one that would be deleted: %s.%s",
			phrase.List(blocks), phrase.InQuotes(doubtful...), blockedBy(blocker)),
		variableHint(blocker)+"Remove the block if it is an import that was applied. "+
			"If it is for none of these rules, add "+orphanFlags(f.Scope, doubtful)+".", doubtful...))
}

func orphanFlags(scope names.Scope, rules []string) string {
	return "--orphan " + strings.Join(lists.Map(rules, scope.Quote), " --orphan ")
}

var unsafePrune = Register(Kind{
	Code: "unsafe-prune", Severity: nsg.SeverityError, Guard: true,
	Title: "`--prune` or `--duplicates` might delete a declared rule",
	Meaning: "nsgtidy cannot be sure which rules are declared. The NSG has unapplied rules whose names cannot be " +
		"worked out. `--prune` is also refused if the NSG's Terraform code was not read, or declares no rule.",
	Advice: "Pass the applied configuration folder, or name the rules with `--orphan`.",
})

func guardPrune(f *Facts) []nsg.Finding {
	if picked := f.OrphansBy(classify.Duplicate, classify.Pruned); len(picked) > 0 && len(f.Owner.Unapplied()) > 0 {
		return one(unsafePrune.Refusal(
			"A rule in the configuration is not applied yet, and may be one that would be deleted: "+
				phrase.InQuotes(picked...)+".",
			"Apply Terraform first, or name the rules with --orphan GLOB.", picked...))
	}
	pruned := f.OrphansBy(classify.Pruned)
	refuse := func(doubt, cure string) []nsg.Finding {
		return one(unsafePrune.Refusal("--prune would delete "+phrase.List(pruned)+", but "+doubt+".",
			cure+", or name the rules with --orphan GLOB.", pruned...))
	}
	switch {
	case len(pruned) == 0:
	case f.Owner.Certainty == declared.GroupElsewhere:
		return refuse("no source has the NSG itself, and whoever made it may have made them",
			"Add the root module that declares the NSG with --terraform")
	case !f.Owner.Certainty.LacksNoRule():
		return refuse("no Terraform code was read for this NSG, so they may be managed",
			"Pass the applied configuration folder as --terraform")
	case len(f.Declared) == 0:
		return refuse("nothing at all is declared for the NSG, so its rules may be declared elsewhere",
			"Add the source that declares its rules with --terraform")
	}
	return nil
}

var otherRoots = Register(Kind{
	Code: "other-roots", Severity: nsg.SeverityNote, Guard: true,
	Title: "Another root module may declare a rule",
	Meaning: "Another root module or a var-file of the repository cannot be read, is not checked out, or has a " +
		"rule whose name cannot be worked out. So an undeclared rule may be theirs. It is a note, unless `--prune` " +
		"or `--duplicates` would delete a rule in this NSG.",
	Advice: "Add that root with `--terraform`, leave it out with `--terraform '!PATH'`, " +
		"or name the rules with `--orphan`.",
})

func guardOtherRoots(f *Facts) []nsg.Finding {
	if len(f.Owner.Doubts) == 0 || len(f.Unexplained()) == 0 {
		return nil
	}
	notes := lists.Map(f.Owner.Doubts, func(doubt declared.Doubt) nsg.Finding { return OtherRoot(doubt, "this NSG") })
	picked := f.OrphansBy(classify.Duplicate, classify.Pruned)
	if len(picked) == 0 {
		return notes
	}
	return lists.Map(notes, func(note nsg.Finding) nsg.Finding {
		return otherRoots.Refusal(
			note.Message+" That rule may be one that would be deleted: "+phrase.InQuotes(picked...)+".",
			note.Hint+" Or name each rule with --orphan.", picked...).About(note.Subject)
	})
}

// HowToCheckOutAll is the hint for code that a sparse checkout lacks.
const HowToCheckOutAll = "Run in a full checkout, which git sparse-checkout disable gives you."

// OtherRoot returns the note on a root module or a var-file that may declare any of an NSG's undeclared rules.
// group is the message's wording for that NSG, such as "this NSG".
func OtherRoot(doubt declared.Doubt, group string) nsg.Finding {
	leaveOut := ", or leave it out with --terraform " + shellescape.Quote("!"+doubt.Root)
	if doubt.Root == "." { // that pattern would leave out every root below too
		leaveOut = ""
	}
	switch doubt.Kind {
	case declared.NotCheckedOut:
		return otherRoots.New(
			"This sparse checkout lacks Terraform code, which may declare a rule in "+group+": "+doubt.Why+".",
			HowToCheckOutAll).About(doubt.Root)
	case declared.VarFileUnread:
		return otherRoots.New(
			"A var-file cannot be read, so another environment may declare a rule in "+group+": "+doubt.Why+".",
			"Correct the file"+leaveOut+".").About(doubt.Root)
	default:
		return otherRoots.New("The root module "+doubt.Root+" may declare a rule in "+group+": "+doubt.Why+".",
			"Read its state by adding --terraform "+shellescape.Quote(doubt.Root)+leaveOut+".").About(doubt.Root)
	}
}
