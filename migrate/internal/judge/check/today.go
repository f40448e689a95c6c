package check

import (
	"cmp"
	"slices"

	"al.essio.dev/pkg/shellescape"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// This file puts a live NSG, and its cleanup, through the checks of change.go.

// today returns the live rules as a change with no rules before it.
func (f *Facts) today() *Change {
	if f.liveChange != nil {
		return f.liveChange
	}
	live := &Version{Rules: f.Live.Rules, Declared: f.Declared, Roles: make([]Role, len(f.Live.Rules))}
	for i := range live.Rules {
		r := &f.Rules[i]
		if len(f.Rules) > len(live.Rules) { // missing rules stand between the live ones
			r = f.Find(live.Rules[i].Name)
		}
		live.Roles[i] = RoleOf(r)
	}
	f.liveChange = &Change{
		After: live, Contracts: f.Policy.DemandsOn(f.Live.ID), IsSecret: f.isSecret,
		space: f.compare().space,
	}
	return f.liveChange
}

// isSecret keeps a service's name out of a finding too, which no later mask could tell from other words.
func (f *Facts) isSecret(nsg.Direction) bool {
	hidesPorts := func(c declared.Claim) bool { return c.Marks().Has(nsg.FieldDestinationPorts) }
	return f.hasSecrets() || !f.Policy.ShowSensitive && slices.ContainsFunc(f.Owner.Claims, hidesPorts)
}

// Exposes returns the sensitive ports that a live rule opens to the internet.
func (f *Facts) Exposes(r *classify.Rule) []string {
	today := f.today()
	return describePorts(today.exposuresOf(today.After)[r.Name])
}

// inspectLiveRules judges the live rules, and adds what only an audit knows to the findings.
func inspectLiveRules(f *Facts) []nsg.Finding {
	findings, err := Judge(f.today())
	f.noteLimit(err)
	for i := range findings {
		finding := &findings[i]
		culprit := f.firstUndeclared(finding.Rules)
		switch {
		case finding.Code == BrokenContract.Code:
		case culprit != nil:
			f.adviseOnUndeclared(finding, culprit)
		case finding.Code == Exposed.Code:
			f.gradeExposure(finding, f.Find(finding.Rules[0]))
		}
	}
	return findings
}

// gradeExposure makes an exposure an error unless the rule's owner is known to want it.
func (f *Facts) gradeExposure(finding *nsg.Finding, r *classify.Rule) {
	const telling = nsg.FieldName | nsg.FieldSource | nsg.FieldDestinationPorts
	switch {
	case f.driftOpens(r):
		finding.Severity = nsg.SeverityError
		finding.Message += " The declared rules would not."
		finding.Hint = "Apply Terraform to undo the drift."
	case r.Wanted != nil && r.Wanted.FromState.Has(telling):
		finding.Severity = nsg.SeverityError
		finding.Message += " Only the state shows that this is declared, " +
			"and a refresh also copies changes made by hand into the state."
		finding.Hint = f.howToShowCode(r.Wanted) + " If the port must be open, waive exposed in .nsgtidy.yaml."
	}
}

// driftOpens reports whether r exposes a port that it would not once Terraform
// has put back the drifted and the missing rules.
func (f *Facts) driftOpens(r *classify.Rule) bool {
	var changed, wanted []nsg.Rule
	for other := range f.with(classify.Drifted, classify.Missing) {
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
	isUnintended := func(p port) bool { return !slices.Contains(intended, p) }
	return slices.ContainsFunc(f.today().After.exposures[r.Name], isUnintended)
}

func (f *Facts) firstUndeclared(rules []string) *classify.Rule {
	for _, name := range rules {
		if r := f.Find(name); r != nil && RoleOf(r).isUndeclared() {
			return r
		}
	}
	return nil
}

// adviseOnUndeclared sets a hint that says how to delete an undeclared rule, or to keep it.
func (f *Facts) adviseOnUndeclared(finding *nsg.Finding, r *classify.Rule) {
	glob := names.Quote(r.Name)
	rule := names.InQuotes(r.Name)
	switch {
	case r.Status == classify.Orphan:
		finding.Hint = "The rule " + rule + " is an orphan, which clean deletes. To keep it, add --keep " + glob + "."
	case len(r.Claims) > 0 && r.Claims[0].Kind == declared.Mirrored:
		finding.Hint = "To tell whether " + rule + " is declared, add the folder that has " +
			r.Claims[0].Origin.Address + " with --terraform, and its variables" + f.unlessPlan() + "."
	case len(r.Claims) > 0 && r.Claims[0].Kind.IsLeaving():
		finding.Hint = "The code no longer declares " + rule + ". Apply Terraform, or declare the rule again."
	case len(r.Claims) > 0:
		finding.Hint = "Apply Terraform to have " + r.Claims[0].Origin.Address + " take over " + rule +
			", or remove that block."
	case f.Owner.Folder == "":
		finding.Hint = "To delete " + rule + ", add --orphan " + glob +
			". To keep it, declare it in Terraform, or add --keep " + glob + "."
	default:
		finding.Hint = "To delete " + rule + ", add --orphan " + glob + ". To declare it, run:"
		finding.Command = "nsgtidy migrate --terraform " + f.folder() + " --adopt " + glob
		if f.Owner.Environment != "" {
			finding.Command += " --environment " + shellescape.Quote(f.Owner.Environment)
		}
	}
}

// folder names the NSG's configuration folder in a command.
func (f *Facts) folder() string { return shellescape.Quote(cmp.Or(f.Owner.Folder, "DIR")) }

// guardCleanup judges the deletion of the orphans. The NSG as it is gets every
// finding. The other scenarios can only add a refusal.
func guardCleanup(f *Facts) []nsg.Finding {
	if len(f.Orphans) == 0 {
		return nil
	}
	scenarios := f.scenarios()
	findings := f.judgeCleanup(scenarios[0])
	refuses := func(finding nsg.Finding) bool { return finding.Refuses }
	for _, s := range scenarios[1:] {
		if slices.ContainsFunc(findings, refuses) {
			break
		}
		for _, finding := range f.judgeCleanup(s) {
			if finding.Refuses {
				findings = append(findings, finding)
			}
		}
	}
	return findings
}

func (f *Facts) judgeCleanup(s scenario) []nsg.Finding {
	findings, err := Judge(&Change{
		Cause: Cleanup, When: s.afterwards,
		Before: &Version{Rules: s.rules}, After: &Version{Rules: names.Without(s.rules, f.Orphans)},
		Contracts: f.today().Contracts, Services: servicesOn(f.Live.Subnets), IsSecret: f.isSecret,
		space: f.compare().space,
	})
	f.noteLimit(err)
	return findings
}
