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
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var declaredTwice = Register(Kind{
	Code: "declared-twice", Severity: nsg.SeverityError,
	Title: "Two states own one rule",
	Meaning: "Each apply undoes the other's values, and a destroy of either removes the rule. " +
		"It is a note while their values agree.",
	Advice: "Let one of them forget it, with a `removed` block that has `destroy = false`.",
})

func findConflicts(f *Facts) (findings []nsg.Finding) {
	for _, c := range f.Owner.Conflicts {
		r := f.Find(c.First.Name)
		if r == nil {
			continue
		}
		severity := nsg.SeverityNote
		how := ""
		if !c.First.Fill(c.Second.PartialRule).Equal(c.Second.Fill(c.First.PartialRule).Rule) {
			severity = nsg.SeverityError
			how = ", with different values, so each apply undoes the other"
		}
		a := c.First.Origin
		b := c.Second.Origin
		findings = append(findings, declaredTwice.As(severity,
			fmt.Sprintf("%s is declared by %s in %s and by %s in %s%s.",
				r.Name, a.Address, a.Source, b.Address, b.Source, how),
			"Let one of them forget it, with a removed block that has destroy = false.", r.Name))
	}
	return findings
}

var unevaluatedClaim = Register(Kind{
	Code: "unevaluated-claim", Severity: nsg.SeverityError, Guard: true,
	Title: "An import, action or template may be for an orphan",
	Meaning: "It may be for this NSG, and the name of its rule could not be worked out. " +
		"Any rule could be that one, even a superseded or retired rule.",
	Advice: "Give its variables with `--var-file`, remove an applied import, or name each rule with `--orphan`.",
})

func guardUnevaluated(f *Facts) []nsg.Finding {
	claims := f.Owner.Nameless(declared.Import, declared.Action, declared.Template)
	if len(claims) == 0 {
		return nil
	}
	var doubtful []string
	for r := range f.with(classify.Orphan) {
		if !slices.ContainsFunc(f.LegacyGlobs(r.Name), isLiteral) {
			doubtful = append(doubtful, r.Name)
		}
	}
	if len(doubtful) == 0 {
		return nil
	}
	blocker := f.firstBlocker(func(c *declared.Claim) bool {
		return c.Name == "" && slices.Contains(claims, c.Origin.Address)
	})
	return one(unevaluatedClaim.Refusal(
		fmt.Sprintf("nsgtidy cannot tell which rule is meant by %s, and it may be one that would be deleted: %s.%s",
			names.List(claims), names.InQuotes(doubtful...), blockedBy(blocker)),
		variableHint(blocker)+"Remove the block if it is an import that was applied. "+
			"If it is for none of these rules, add "+orphanFlags(doubtful)+".", doubtful...))
}

func isLiteral(g *policy.Glob) bool { return names.IsLiteral(g.Pattern) }

var sourceUnread = Register(Kind{
	Code: "source-unread", Severity: nsg.SeverityError, Guard: true,
	Title: "A source could not be read",
	Meaning: "It may declare any rule, so `clean` deletes none. For a source that is not audited, such as another " +
		"workspace, it is a note.",
	Advice: "Make it readable, often with `init`, or leave it out with `!PATTERN`.",
})

func unreadFinding(u declared.Unread, consequence string) nsg.Finding {
	f := sourceUnread.New(fmt.Sprintf("%s was not read, and %s: %v", u.Source, consequence, u.Err),
		cmp.Or(nsg.Hint(u.Err), "Make it readable, and run again."))
	f.Subject = u.Source
	f.Cause = strings.ReplaceAll(u.Err.Error(), u.Source, "") // an error usually quotes its source's path
	if u.OnlyProtects {
		f.Severity = nsg.SeverityNote
	}
	return f
}

func guardUnread(f *Facts) []nsg.Finding {
	if len(f.Orphans) == 0 || len(f.Owner.Unread) == 0 {
		return nil
	}
	// One refusal is enough, since the run's own findings name every source.
	unread := f.Owner.Unread
	gravest := max(0, slices.IndexFunc(unread, func(u declared.Unread) bool { return !u.OnlyProtects }))
	refusal := unreadFinding(unread[gravest], "may declare a rule that would go")
	refusal.Refuses = true
	refusal.Rules = nsg.Names(f.Orphans)
	return one(refusal)
}

var overruledGlob = Register(Kind{
	Code: "overruled-glob", Severity: nsg.SeverityNote,
	Title:   "`--orphan` does not apply to a rule",
	Meaning: "Terraform code names the rule, or it is kept or external. Such a rule is never deleted.",
	Advice:  "Remove it through its owner.",
})

// noteOverruled says why a legacy glob leaves a rule alone. A wildcard is meant to
// pass over declared and kept rules, so for those it takes the rule's full name.
func noteOverruled(f *Facts, r *classify.Rule) *nsg.Finding {
	if len(f.Policy.Legacy)+len(f.Policy.Sheet) == 0 || r.Status == classify.Orphan || r.Status == classify.Missing {
		return nil
	}
	globs := f.LegacyGlobs(r.Name)
	controller := names.Controller(r.Name)
	var hint string
	switch {
	case len(globs) == 0:
		return nil
	case r.Status == classify.External && controller != "":
		id := f.Live.ID.String() + "/securityRules/" + r.Name
		hint = "Remove it through " + controller + ", which would write it again. " +
			"If that is gone for good: az network nsg rule delete --ids " + shellescape.Quote(id)
	case !slices.ContainsFunc(globs, isLiteral):
		return nil
	case r.Status == classify.External || r.Status == classify.Kept:
		hint = "To delete it, take it out of that list."
	case len(r.Claims) > 0:
		hint = "To delete it, remove it from Terraform and apply."
	default:
		return nil
	}
	return new(overruledGlob.New(
		fmt.Sprintf("%s does not apply to %s, which is %s: %s.",
			f.Policy.Legacies.Label(globs[0]), r.Name, r.Status, r.Reason),
		hint, r.Name))
}
