package check

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"al.essio.dev/pkg/shellescape"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// This file has an audit's checks of the live rules. No deletion depends on them.

// today returns the live rules as a [Change] with no Before, so that the checks report every existing problem.
func (f *Facts) today() *Change {
	if f.cache.today == nil {
		live := &Version{Rules: f.Live.Rules, Declared: f.Declared, Roles: make([]Role, len(f.Live.Rules))}
		for i := range live.Rules {
			r := &f.Rules[i]
			if len(f.Rules) > len(live.Rules) { // f.Rules also has missing rules, so the indexes differ
				r = f.Find(live.Rules[i].Name)
			}
			live.Roles[i] = RoleOf(r)
		}
		f.cache.today = &Change{
			After: live, Contracts: f.Policy.DemandsOn(f.Live.ID), IsSecret: f.isSecret, space: f.all().space,
		}
	}
	return f.cache.today
}

// Exposes returns the sensitive ports that a live rule opens to the internet.
func (f *Facts) Exposes(r *classify.Rule) []string {
	return lists.Map(f.today().exposuresOf(f.today().After)[r.Name], port.String)
}

// inspectLiveRules runs [Judge] on the live rules, then refines the hints and severities using each rule's status.
func inspectLiveRules(f *Facts) []nsg.Finding {
	findings, err := Judge(f.today())
	f.noteLimit(err)
	for i := range findings {
		finding := &findings[i]
		rules := lists.Map(finding.Rules, f.Find)
		culprit := slices.IndexFunc(rules, func(r *classify.Rule) bool { return r != nil && RoleOf(r).isUndeclared() })
		switch {
		case finding.Code == brokenContract.Code:
		case culprit >= 0:
			finding.MayOutlastRule = mayOutlast(f, finding, rules[culprit])
			finding.Hint, finding.Command = adviseOnUndeclared(f, rules[culprit], finding.MayOutlastRule)
		case finding.Code == exposed.Code:
			gradeExposure(f, finding, rules[0])
		}
	}
	return findings
}

// afterCleanup runs [Judge] on the rules that remain after the cleanup, as the next audit will.
func (f *Facts) afterCleanup() ([]nsg.Finding, error) {
	if f.cache.afterCleanup == nil {
		left := &Version{Rules: names.Without(f.Live.Rules, f.Orphans), Declared: f.Declared}
		left.Roles = lists.Map(left.Rules, func(r nsg.Rule) Role { return RoleOf(f.Find(r.Name)) })
		change := &Change{After: left, space: f.all().space}
		f.cache.afterCleanup = sync.OnceValues(func() ([]nsg.Finding, error) { return Judge(change) })
	}
	return f.cache.afterCleanup()
}

// mayOutlast reports whether the next audit may repeat a finding that an orphan causes today: about
// the same rule, or about a rule that takes over some of the orphan's traffic.
func mayOutlast(f *Facts, finding *nsg.Finding, r *classify.Rule) bool {
	if r.Status != classify.Orphan {
		return false
	}
	next, judgeErr := f.afterCleanup()
	faulty := lists.Filter(f.Live.Rules, func(rule nsg.Rule) bool {
		return slices.ContainsFunc(next, func(later nsg.Finding) bool {
			return later.Code == finding.Code && slices.Index(later.Rules, rule.Name) == 0
		})
	})
	all := f.all()
	clauses := []traffic.Clause{all.today.By(r.Rule), all.cleaned.By(faulty...)}
	takenOver, err := all.space.Find(traffic.Query{Clauses: clauses})
	return slices.Contains(nsg.Names(faulty), finding.Rules[0]) || takenOver != nil || judgeErr != nil || err != nil
}

// gradeExposure makes an exposure an error unless the rule's owner is known to want the port open.
func gradeExposure(f *Facts, finding *nsg.Finding, r *classify.Rule) {
	switch {
	case isOpenedByDrift(f, r):
		finding.Severity = nsg.SeverityError
		finding.Message += " The declared rules would not."
		finding.Hint = "Apply Terraform to undo the drift."
	case r.Wanted != nil && r.Wanted.FromState.Has(nsg.FieldName|nsg.FieldSource|nsg.FieldDestinationPorts):
		finding.Severity = nsg.SeverityError
		finding.Message += " Only the state shows that this is declared, " +
			"and a refresh also copies changes made by hand into the state."
		finding.Hint = howToShowCode(&f.Owner, r.Wanted) + " " + waiveExposedHint
	}
}

// isOpenedByDrift reports whether r exposes a port that it would not expose once Terraform
// has put back the drifted and the missing rules.
func isOpenedByDrift(f *Facts, r *classify.Rule) bool {
	var changed, wanted []nsg.Rule
	for _, other := range f.with(classify.Drifted, classify.Missing) {
		changed = append(changed, other.Rule)
		if other.Wanted.IsWhole() {
			wanted = append(wanted, other.Wanted.Rule)
		}
	}
	if len(changed) == 0 {
		return false
	}
	applied := &Change{After: &Version{Rules: append(names.Without(f.Live.Rules, changed), wanted...)}}
	name := r.Name
	if r.Status == classify.Drifted {
		name = r.Wanted.Name // which may differ in case
	}
	intended := applied.exposuresOf(applied.After)[name]
	f.noteLimit(applied.err)
	return len(lists.Without(f.today().After.exposures[r.Name], intended...)) > 0
}

// adviseOnUndeclared returns a hint on how to delete or keep an undeclared rule, and possibly a command to run.
// outlastsRule is the finding's [nsg.Finding.MayOutlastRule].
func adviseOnUndeclared(f *Facts, r *classify.Rule, outlastsRule bool) (hint, command string) {
	owner := &f.Owner
	glob := f.Scope.Quote(r.Name)
	row := f.Policy.Sheet.Find(f.Live.ID, r.Name)
	// With a decision sheet, no flag makes clean delete a rule whose row does not say so.
	needsDecision := f.Policy.SheetFile != "" && deleteRow(f, r.Name) == nil
	switch {
	case r.Status == classify.Orphan && !f.IsDryRun: // --keep would only make the saved plan stale
		hint = howToDelete(f, r, outlastsRule) + " To keep it, save a new plan with --keep " + glob + "."
	case r.Status == classify.Orphan && !needsDecision:
		hint = howToDelete(f, r, outlastsRule) + " To keep it, add --keep " + glob + "."
	case len(r.Claims) > 0 && r.Claims[0].Kind == declared.Mirrored:
		hint = fmt.Sprintf("To tell whether %q is declared, add the folder that has %s with --terraform, "+
			"and its variables%s.", r.Name, r.Claims[0].Origin.Address, unlessPlan(owner))
	case len(r.Claims) > 0 && r.Claims[0].Kind.IsLeaving():
		hint = fmt.Sprintf("The code no longer declares %q. Apply Terraform, or declare the rule again.", r.Name)
	case len(r.Claims) > 0:
		hint = fmt.Sprintf("Apply Terraform to have %s take over %q, or remove that block.",
			r.Claims[0].Origin.Address, r.Name)
	case row != nil && row.Choice == policy.Adopt:
		hint = fmt.Sprintf(`The rule %q is marked "adopt" in %s.`, r.Name, row.Place())
	case row != nil:
		hint = fmt.Sprintf(`Write delete, keep or adopt for %q in %s.`, r.Name, row.Place())
	case needsDecision:
		hint = fmt.Sprintf("The decision sheet has no row for %q. %s", r.Name, howToSaveAgain(f.Policy.SheetFile))
	case owner.Folder == nil:
		hint = howToDelete(f, r, outlastsRule) + " To keep it, declare it in Terraform, or add --keep " + glob + "."
	default:
		hint = howToDelete(f, r, outlastsRule) + " To declare it, run:"
		command = shellescape.QuoteCommand(owner.Folder.MigrateCommand("--adopt", f.Scope.Glob(r.Name)))
	}
	return hint, command
}

// howToDelete returns a hint with the flags that clean still needs to delete an undeclared rule.
func howToDelete(f *Facts, r *classify.Rule, outlastsRule bool) string {
	glob := f.Scope.Quote(r.Name)
	lacks := func(allowed []string) bool {
		return deleteRow(f, r.Name) == nil && !names.MatchAnyRule(allowed, f.Live.ID, r.Name)
	}
	var flags, consequence string
	if r.Status != classify.Orphan {
		flags = " --orphan " + glob
	}
	effect := f.effect(r).Effect
	switch {
	case effect == nsg.EffectCloses && lacks(f.Policy.AllowClose):
		consequence = " and close its traffic"
		flags += " --allow-close " + glob
	case effect == nsg.EffectOpens && lacks(f.Policy.AllowOpen):
		consequence = " and open its traffic"
		flags += " --allow-open " + glob
	}
	switch {
	case flags == "" && outlastsRule:
		return fmt.Sprintf("The rule %q is an orphan, so the cleanup deletes it. "+
			"Another rule may then take over its traffic, so audit again afterwards.", r.Name)
	case flags == "":
		return fmt.Sprintf("The rule %q is an orphan, so the cleanup deletes it and resolves this.", r.Name)
	case !f.IsDryRun: // --saved-plan takes none of these flags
		return fmt.Sprintf("To delete %q%s, save a new plan with%s.", r.Name, consequence, flags)
	case r.Status == classify.Orphan: // the flow logs may require --allow-in-use too
		flags += ", and with any other flag that a safety check asks for"
	}
	return fmt.Sprintf("To delete %q%s, run clean with%s.", r.Name, consequence, flags)
}

var declaredTwice = Register(Kind{
	Code: "declared-twice", Severity: nsg.SeverityError,
	Title: "Two states own one rule",
	Meaning: "Each state's apply undoes the other's values, and a destroy of either state deletes the rule. It is " +
		"a note while their values agree.",
	Advice: "Take the rule out of one root module's code, and out of its state with a `removed` block that has " +
		"`destroy = false`. For one instance of a `count` or a `for_each`, use `terraform state rm` instead.",
})

func findConflicts(f *Facts) (findings []nsg.Finding) {
	for _, c := range f.Owner.Conflicts {
		r := f.Find(c.First.Name)
		if r == nil {
			continue
		}
		finding := declaredTwice.advised(fmt.Sprintf("The rule %q is declared by %s in %s and by %s in %s.", r.Name,
			c.First.Origin.Address, c.First.Origin.Source, c.Second.Origin.Address, c.Second.Origin.Source), r.Name)
		if c.First.Fill(c.Second.PartialRule).Equal(c.Second.Fill(c.First.PartialRule).Rule) {
			finding.Severity = nsg.SeverityNote
		} else {
			finding.Message += " They have different values, so each apply undoes the other."
		}
		findings = append(findings, finding)
	}
	return findings
}

var nodePorts = Register(Kind{
	Code: "nodeports", Severity: nsg.SeverityNote,
	Title: "The retired rule for NodePort services is kept",
	Meaning: "Constellation retired `nodeports`, but services of the type NodePort are reached through it. " +
		"Neither `--prune` nor a wildcard deletes it.",
	Advice: "If you expose no such service, add `--orphan nodeports`. `--usage` tells whether anyone uses one.",
})

var keepExpired = Register(Kind{
	Code: "keep-expired", Severity: nsg.SeverityWarning,
	Title:   "A `keep` entry has expired",
	Meaning: "The entry's `expires` date has passed. Its rules are still kept.",
	Advice:  "Review the rule. Then give the entry a later `expires`, or remove it.",
})

func inspectKeptRules(f *Facts) (findings []nsg.Finding) {
	for _, r := range f.with(classify.Kept) {
		if r.Keep == nil {
			findings = append(findings, nodePorts.New(
				fmt.Sprintf("The rule %q is kept, since NodePort services are reached through it.", r.Name),
				"If you expose none, add --orphan "+f.Scope.Quote(r.Name)+" to delete it.", r.Name))
		} else if f.Policy.Expired(r.Keep.Expires) {
			message := fmt.Sprintf("The rule %q is kept by %s, which expired on %s.",
				r.Name, f.Policy.Keeps.Label(r.Keep), r.Keep.Expires)
			findings = append(findings, keepExpired.advised(message, r.Name))
		}
	}
	return findings
}

var overruledGlob = Register(Kind{
	Code: "overruled-glob", Severity: nsg.SeverityNote,
	Title: "A rule that `--orphan` names is not deleted",
	Meaning: "`--orphan` or a `legacy` entry names the rule. The rule is not deleted, because it is declared in " +
		"Terraform, kept or external.",
	Advice: "To delete the rule, remove it from the Terraform code, from `keep` or `external`, or from the " +
		"service that writes it.",
})

// noteOverruledGlobs explains why a rule that matches --orphan is not deleted. A wildcard is expected to skip
// declared and kept rules, so those rules get a note only if a glob names them in full.
func noteOverruledGlobs(f *Facts) (findings []nsg.Finding) {
	if len(f.Policy.Legacy)+len(f.Policy.Sheet) == 0 {
		return nil
	}
	for _, r := range f.with(classify.Managed, classify.Drifted, classify.External, classify.Kept, classify.Unmanaged) {
		globs := f.LegacyGlobs(r.Name)
		controller := names.Controller(r.Name)
		isNamed := slices.ContainsFunc(globs, isLiteral)
		row := f.Policy.Sheet.Find(f.Live.ID, r.Name)
		why := fmt.Sprintf("%s (%s)", r.Status, r.Reason)
		var hint string
		switch {
		case len(globs) > 0 && r.Status == classify.External && controller != "":
			hint = "Remove the rule through " + controller + ", or it will come back. If that service is gone, run: " +
				"az network nsg rule delete --ids " + shellescape.Quote(f.Live.ID.String()+"/securityRules/"+r.Name)
		case isNamed && r.Status == classify.Kept && row != nil && row.Choice == policy.Keep:
			why = `marked "keep" in ` + row.Place()
			hint = `To delete the rule, change "keep" to "delete" in that row.`
		case isNamed && r.Keep != nil:
			why = "kept by " + f.Policy.Keeps.Label(r.Keep)
			hint = "To delete the rule, remove " + f.Policy.Keeps.Label(r.Keep) + "."
		case isNamed && r.Status == classify.External:
			hint = "To delete the rule, remove the glob that makes it external."
		case isNamed && len(r.Claims) > 0:
			hint = "To delete the rule, remove it from Terraform and apply."
		default:
			continue
		}
		overruled := f.Policy.Legacies.Label(globs[0]) + " asks to delete it"
		if globs[0].File != "" && deleteRow(f, r.Name) == nil {
			overruled = globs[0].File + ` lists it under "legacy"`
		}
		message := fmt.Sprintf("The rule %q stays, although %s. It is %s.", r.Name, overruled, why)
		findings = append(findings, overruledGlob.New(message, hint, r.Name))
	}
	return findings
}

func isLiteral(g *policy.Glob) bool { return names.IsLiteral(g.Pattern) }

var needsMember = Register(Kind{
	Code: "needs-member", Severity: nsg.SeverityNote, IsAboutFirstRule: true,
	Title: "No change, if an application security group has a member",
	Meaning: "After the deletion, another rule decides the orphan's traffic, and that rule also names a further " +
		"application security group. Users report that a rule with an empty application security group matches " +
		"nothing. nsgtidy cannot see the members.",
	Advice: "Check that the application security group holds a network interface or an address prefix " +
		"before you delete the orphan.",
})

func noteNeededMembers(f *Facts) (findings []nsg.Finding) {
	groupsOf := func(r nsg.Rule) []string { return lists.Map(traffic.ApplicationGroups(r), strings.ToLower) }
	for _, r := range f.with(classify.Orphan) {
		own := groupsOf(r.Rule)
		if len(own) == 0 || f.effect(r).Effect != nsg.EffectNone {
			continue
		}
		furtherGroups := func(other nsg.Rule) []string { return lists.Without(groupsOf(other), own...) }
		doubtful := lists.Filter(f.Live.Rules, func(other nsg.Rule) bool { return len(furtherGroups(other)) > 0 })
		// Look for a flow whose verdict would change if the doubtful rules matched nothing.
		all := f.all()
		flow := f.find(all.today.Without(doubtful...).By(r.Rule), all.cleaned.By(doubtful...),
			all.cleaned.Without(doubtful...).Verdict(r.Access.Opposite()))
		if flow == nil {
			continue
		}
		successor := flow.Decider(1)
		findings = append(findings, needsMember.New(
			fmt.Sprintf("Deleting %q changes nothing only if "+
				"each further application security group of %q has a member (an interface or a prefix): %s.",
				r.Name, successor.Name, phrase.List(lists.Map(furtherGroups(successor), path.Base))),
			"Check that"+f.orKeep(r.Name), r.Name, successor.Name))
	}
	return findings
}

// Unattached is the kind of finding for an NSG that is known to be on no subnet and no interface.
var Unattached = Register(Kind{
	Code: "unattached", Severity: nsg.SeverityNote,
	Title: "The NSG protects nothing",
	Meaning: "The NSG is not associated with any subnet or network interface. A scale set with no instances may " +
		"still use it.",
	Advice: "Attach it, or delete it if no scale set uses it.",
})

var idleContract = Register(Kind{
	Code: "idle-contract", Severity: nsg.SeverityNote,
	Title: "A contract is on an NSG that protects nothing",
	Meaning: "The NSG is not associated with any subnet or network interface, so its rules neither allow nor stop " +
		"any real traffic. A scale set with no instances may still use the NSG.",
	Advice: "Attach the NSG, or point the contract's `groups` at the NSG that filters the traffic.",
})

func noteUnattached(f *Facts) []nsg.Finding {
	if f.Live.MayBeAttached() {
		return nil
	}
	findings := one(Unattached.New(
		"The NSG is not associated with any subnet or network interface. "+
			"A scale set with no instances may still use it.", ""))
	for _, contract := range f.today().Contracts {
		findings = append(findings, idleContract.advised("The contract "+contract.Name+" says nothing about real "+
			"traffic here: this NSG is not associated with any subnet or network interface.").About(contract.Name))
	}
	return findings
}
