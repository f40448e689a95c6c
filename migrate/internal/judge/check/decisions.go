package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// This file holds a deletion to what its row in a decision sheet showed. The row's
// fingerprint has a hash of each change to traffic, and a summary of the logged flows.

var staleDecision = Register(Kind{
	Code: "stale-decision", Severity: nsg.SeverityError, Guard: true,
	Title: "A rule has changed since its row in the decision sheet",
	Meaning: "The decision was made about other values than the rule has now. A rule marked `delete` is not deleted. " +
		"For `keep` and `adopt` it is a warning, and the rule is still spared.",
	Advice: "Run `audit --save-decisions` on the same sheet, which renews that row, and decide again.",
})

func guardStaleDecisions(f *Facts) (findings []nsg.Finding) {
	for r := range f.with(classify.Orphan, classify.Unmanaged, classify.Kept) {
		row := f.Policy.Sheet.Find(f.Live.ID, r.Name)
		if row == nil || row.Choice == policy.Undecided || !row.IsStale(r.Rule, f.Live.GUID) {
			continue
		}
		message := fmt.Sprintf("The rule %q has changed since it was marked %q in %s.", r.Name, row.Choice, row.Place())
		hint := "Renew the row with audit --save-decisions " + shellescape.Quote(row.File) + ", and decide again."
		if r.Status == classify.Orphan && row.Choice == policy.Delete {
			findings = append(findings, staleDecision.Refusal(message, hint, r.Name))
		} else {
			findings = append(findings, staleDecision.As(nsg.SeverityWarning, message, hint, r.Name))
		}
	}
	return findings
}

// deleteRow returns the sheet's row for a rule if it says "delete", and otherwise nil.
func (f *Facts) deleteRow(rule string) *policy.Decision {
	row := f.Policy.Sheet.Find(f.Live.ID, rule)
	if row == nil || row.Choice != policy.Delete {
		return nil
	}
	return row
}

// rowShowedChange reports whether a rule's row showed all that the cleanup does to the rule's flows.
func (f *Facts) rowShowedChange(r nsg.Rule, s scenario) bool {
	row := f.deleteRow(r.Name)
	if row == nil {
		return false
	}
	showed := func(deleted ...nsg.Rule) bool {
		_, hash := f.changeWithout(r, s, deleted)
		return row.Shown.Covers(policy.Fingerprint{Changes: []string{hash}}, f.Live.GUID)
	}
	if showed(f.Orphans...) {
		return true
	}
	// The row of an unmanaged rule shows what deleting that rule alone does. Together
	// with the other deletions it may do less, but not more.
	alone := s.before.Without(r)
	more := []traffic.Clause{s.before.By(r), s.after.Gives(r.Access.Opposite()), alone.Gives(r.Access)}
	return showed(r) && f.find(traffic.Query{Clauses: more}) == nil
}

// changeWithout describes what becomes of r's flows once some rules are deleted, and hashes that.
// Both results are empty if nothing changes.
func (f *Facts) changeWithout(r nsg.Rule, s scenario, deleted []nsg.Rule) (description, hash string) {
	s.after = s.before.Without(deleted...)
	change := s.change(f, r)
	if change == nil {
		return "", ""
	}
	parts := []string{change.Description}
	if change.Partial || f.hasSecrets() {
		// The words only say "some", so it takes the rules to tell one change from another.
		for _, other := range slices.Concat(s.rules, deleted) {
			if other.Direction == r.Direction {
				parts = append(parts, policy.HashRule(nsg.ID{}, other))
			}
		}
	}
	return change.Description, policy.Hash(parts...)
}

// rowShowedUsage reports whether a rule's row showed the flows that its deletion would
// cut, and that the logs may miss some if they may.
func (f *Facts) rowShowedUsage(rule string, usage nsg.Usage) bool {
	row := f.deleteRow(rule)
	if row == nil || !row.Shown.HasRecentUsage(time.Now()) {
		return false
	}
	if usage.Cut == 0 {
		return row.Shown.UsageUnknown
	}
	now := policy.Fingerprint{
		Cut: usage.Cut, Peers: policy.HashPeers(usage.Peers), UsageUnknown: blindSpotOf(usage) != "",
	}
	return row.Shown.Covers(now, f.Live.GUID)
}

// beyondRow adds to a refusal why the rule's row does not allow the deletion, if it has a row.
func (f *Facts) beyondRow(refusal nsg.Finding) nsg.Finding {
	row := f.deleteRow(refusal.Rules[0])
	blindSpot := blindSpotOf(f.Usage[nsg.Rule{Name: refusal.Rules[0]}.Key()])
	isAboutUsage := refusal.Code == inUse.Code || refusal.Code == usageUnknown.Code
	switch {
	case row == nil:
	case isAboutUsage && !row.Shown.UsageDay.IsZero() && !row.Shown.HasRecentUsage(time.Now()):
		refusal.Message += fmt.Sprintf(" The usage in %s is more than 30 days old.", row.Place())
	case refusal.Code == inUse.Code && blindSpot != "" && !row.Shown.UsageUnknown:
		refusal.Message += fmt.Sprintf(" The logs may miss more, which %s did not show: %s.", row.Place(), blindSpot)
	default:
		refusal.Message += fmt.Sprintf(" That is more than %s showed.", row.Place())
	}
	return refusal
}

// Advice is what a decision sheet says about deleting one rule.
type Advice struct {
	Proposal policy.Choice
	Why      string
	// IfDeleted and Usage are for a person. Shown records them, but not the rule's values.
	IfDeleted string
	Usage     string
	Shown     policy.Fingerprint
}

// Advise returns advice for rules of an NSG. It calls usageOf for what the flow logs say
// of a rule, which is nil if none were read.
func Advise(f *Facts, rules []nsg.Rule, usageOf func(nsg.Rule) *nsg.Usage) []Advice {
	scenarios := f.scenarios()
	advice := make([]Advice, len(rules))
	// Of two undeclared twins only one can go, so each is judged without those proposed before it.
	proposed := slices.Clone(f.Orphans)
	for i, rule := range slices.Backward(rules) {
		f.compare().space.Renew()
		r := f.Find(rule.Name)
		a := &advice[i]
		a.describeChanges(f, r, scenarios)
		usage := usageOf(rule)
		a.describeUsage(r, usage)
		changes := func(s scenario) bool {
			description, _ := f.changeWithout(rule, s, append(slices.Clip(proposed), rule))
			return description != ""
		}
		a.propose(f, r, usage, slices.ContainsFunc(scenarios, changes))
		if f.undecided {
			*a = Advice{Why: "too complex to analyse", IfDeleted: "not known", Usage: a.Usage}
			f.undecided = false
		}
		if a.Proposal == policy.Delete {
			proposed = append(proposed, rule)
		}
	}
	return advice
}

func (a *Advice) describeChanges(f *Facts, r *classify.Rule, scenarios []scenario) {
	deleted := []nsg.Rule{r.Rule}
	if r.Status == classify.Orphan {
		deleted = f.Orphans
	}
	var texts []string
	for i, s := range scenarios {
		description, hash := f.changeWithout(r.Rule, s, deleted)
		isNew := hash != "" && !slices.Contains(a.Shown.Changes, hash)
		switch {
		case i == 0:
			texts = append(texts, cmp.Or(description, "no change"))
		case isNew:
			texts = append(texts, s.when+" it "+description)
		}
		if isNew {
			a.Shown.Changes = append(a.Shown.Changes, hash)
		}
	}
	a.IfDeleted = strings.Join(texts, ". ")
}

func (a *Advice) describeUsage(r *classify.Rule, usage *nsg.Usage) {
	if usage == nil {
		return
	}
	a.Shown.UsageDay = time.Now().UTC()
	a.Usage = string(usage.Verdict) + ": " + usage.Reason
	if r.Access != nsg.Allow || len(a.Shown.Changes) == 0 {
		return
	}
	// Only an orphan's hits are replayed without it. For another rule, any hit may be cut.
	a.Shown.Cut = usage.Hits
	if r.Status == classify.Orphan {
		a.Shown.Cut = usage.Cut
	}
	if a.Shown.Cut > 0 {
		a.Shown.Peers = policy.HashPeers(usage.Peers)
		a.Usage += ". Deleting it may cut " + Hits(a.Shown.Cut) + describeFlows(r.Direction, usage, a.Shown.Cut) +
			`. As counts vary from day to day, "delete" allows up to twice as many from the same peers`
	}
	a.Shown.UsageUnknown = blindSpotOf(*usage) != ""
	if a.Shown.UsageUnknown && usage.Verdict != nsg.UsageUnknown {
		a.Usage += ". The logs may miss more: " + usage.BlindSpot
	}
}

// propose is told whether deleting the rule changes traffic once the rules proposed so far are gone.
func (a *Advice) propose(f *Facts, r *classify.Rule, usage *nsg.Usage, changesTraffic bool) {
	var reasons []string
	if r.LeftBehind != nil {
		reasons = append(reasons, r.LeftBehind.Short())
	}
	because := func(proposal policy.Choice, reason string) {
		a.Proposal = proposal
		a.Why = strings.Join(append(reasons, reason), ", ")
	}
	decides := traffic.Query{Clauses: []traffic.Clause{f.compare().today.By(r.Rule)}}
	switch {
	case len(r.Claims) > 0:
		because(policy.Undecided, r.Reason)
	case !changesTraffic && r.SupersededBy != "":
		because(policy.Delete, "duplicate of "+r.SupersededBy)
	case !changesTraffic && f.find(decides) == nil:
		because(policy.Delete, "can never match")
	case !changesTraffic:
		because(policy.Delete, "other rules give the same result")
	case r.Access == nsg.Deny:
		because(policy.Adopt, "deleting it would open traffic")
	case a.Shown.Cut > 0 && len(f.Exposes(r)) > 0 && f.isSecret(r.Direction): // a service's name tells its port
		because(policy.Undecided, "in use, but it opens a sensitive port to the internet")
	case a.Shown.Cut > 0 && len(f.Exposes(r)) > 0:
		because(policy.Undecided, "in use, but it opens "+strings.Join(f.Exposes(r), ", ")+" to the internet")
	case a.Shown.Cut > 0:
		because(policy.Adopt, "in use")
	case len(a.Shown.Changes) == 0:
		because(policy.Undecided, "needed once the other rules that are proposed for deletion are gone")
	case usage != nil && usage.Verdict == nsg.UsageUnseen:
		because(policy.Delete, usage.Reason)
	case r.Basis == classify.Proved:
		because(policy.Delete, r.Reason)
	default:
		because(policy.Undecided, "deleting it closes traffic, and no flow logs show whether that is in use")
	}
}
