package check

import (
	"fmt"
	"slices"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// A "delete" in a decision sheet approves only the effects that its row showed. The row's [policy.Fingerprint]
// has a hash of each change to traffic, and a summary of the logged flows.

// StaleDecision is the kind of finding for a rule that has changed since its row in the decision sheet was
// written. The commands migrate and import refuse such a rule too.
var StaleDecision = Register(Kind{
	Code: "stale-decision", Severity: nsg.SeverityError, Guard: true,
	Title: "A rule has changed since its row in the decision sheet",
	Meaning: "The rule has other values now than the sheet showed. If it is marked `delete`, `clean` refuses. If " +
		"it is marked `keep` or `adopt`, this is a warning, and the rule stays.",
	Advice: "Run `audit --save-decisions` on the same sheet, which renews that row, and decide again.",
})

func guardStaleDecisions(f *Facts) (findings []nsg.Finding) {
	for _, r := range f.with(classify.Orphan, classify.Unmanaged, classify.Kept) {
		row := f.Policy.Sheet.Find(f.Live.ID, r.Name)
		if row == nil || row.Choice == policy.Undecided || !row.IsStale(r.Rule, f.Live.GUID) {
			continue
		}
		message := fmt.Sprintf("The rule %q has changed since it was marked %q in %s.", r.Name, row.Choice, row.Place())
		hint := howToSaveAgain(row.File)
		if r.Status == classify.Orphan && row.Choice == policy.Delete {
			findings = append(findings, StaleDecision.Refusal(message, hint, r.Name))
		} else {
			findings = append(findings, StaleDecision.As(nsg.SeverityWarning, message, hint, r.Name))
		}
	}
	return findings
}

// howToSaveAgain returns the hint for a rule whose row is missing or out of date.
func howToSaveAgain(sheet string) string {
	return "Run an audit that covers this NSG, with --save-decisions " + shellescape.Quote(sheet) +
		". Then decide in the rule's new row."
}

// deleteRow returns the sheet's row for a rule if the row says "delete", and otherwise nil.
func deleteRow(f *Facts, rule string) *policy.Decision {
	if row := f.Policy.Sheet.Find(f.Live.ID, rule); row != nil && row.Choice == policy.Delete {
		return row
	}
	return nil
}

func moreThanShown(row *policy.Decision) string {
	return " That is more than " + row.Place() + " showed."
}

// rowShowedChange reports whether r's row says "delete", and showed every change that the cleanup makes to r's flows.
func (s scenario) rowShowedChange(r nsg.Rule) bool {
	row := deleteRow(s.Facts, r.Name)
	if row == nil {
		return false
	}
	showed := func(deleted ...nsg.Rule) bool {
		_, hash := s.changeWithout(r, deleted)
		return row.Shown.Covers(policy.Fingerprint{Changes: []string{hash}}, s.Live.GUID)
	}
	// The row of an unmanaged rule shows the effect of deleting that rule alone. It also covers the whole cleanup,
	// if the other deletions change no more of r's flows.
	return showed(s.Orphans...) || showed(r) &&
		s.find(s.before.By(r), s.after.Verdict(r.Access.Opposite()), s.before.Without(r).Verdict(r.Access)) == nil
}

// changeWithout returns a description and a hash of the change to r's flows once the given rules are deleted.
// Both are empty if nothing changes.
func (s scenario) changeWithout(r nsg.Rule, deleted []nsg.Rule) (description, hash string) {
	s.after = s.before.Without(deleted...)
	change := s.effect(r).Change
	if change == nil {
		return "", ""
	}
	parts := []string{change.Description}
	if change.Partial || s.hasSecrets() {
		// The description says only "some" traffic, so hash the rules too, to tell one change from another.
		parts = append(parts, lists.Map(s.rulesThatShape(r), func(other nsg.Rule) string {
			return policy.HashRule(nsg.ID{}, other)
		})...)
	}
	return change.Description, policy.Hash(parts...)
}

// rulesThatShape returns the rules on which the effect of deleting r depends. They overlap r, and either come
// before r or remain afterwards. So a row stays valid while unrelated rules come and go.
func (s scenario) rulesThatShape(r nsg.Rule) []nsg.Rule {
	matches := func(rule nsg.Rule) traffic.Clause { return s.all().space.List([]nsg.Rule{rule}).By(rule) }
	itsFlows := matches(r)
	return lists.Filter(s.rules, func(other nsg.Rule) bool {
		return (other.Priority <= r.Priority || s.after.Has(other)) && s.find(itsFlows, matches(other)) != nil
	})
}

// judgeRowUsage reports whether a decision sheet's row, which may be nil, showed the logged flows that the
// deletion would block, and any blind spot of the logs. If not, it also returns a sentence for the refusal.
func judgeRowUsage(row *policy.Decision, usage nsg.Usage, guid string) (showed bool, why string) {
	if row == nil {
		return false, ""
	}
	blindSpot := blindSpotOf(usage)
	isRecent := row.Shown.HasRecentUsage(time.Now())
	mostCut := usage.Cut + usage.CutRepeats
	now := policy.Fingerprint{Cut: mostCut, Peers: policy.HashPeers(usage.Peers), UsageUnknown: blindSpot != ""}
	switch {
	case isRecent && usage.Cut == 0 && row.Shown.UsageUnknown, isRecent && usage.Cut > 0 && row.Shown.Covers(now, guid):
		return true, ""
	case !isRecent && !row.Shown.UsageDay.IsZero():
		return false, fmt.Sprintf(" The usage in %s is more than 30 days old.", row.Place())
	case usage.Cut > 0 && blindSpot != "" && !row.Shown.UsageUnknown:
		return false, fmt.Sprintf(" The logs may miss more, which %s did not show: %s.", row.Place(), blindSpot)
	}
	return false, moreThanShown(row) + ` A "delete" accepts up to twice its row's flows, from the same top addresses.`
}

// Advice holds the proposal and the explanations for one rule in a decision sheet.
type Advice struct {
	Proposal policy.Choice
	// Why, IfDeleted and Usage are text for the reader. Shown fingerprints IfDeleted and Usage. Shown.Rule is not set.
	Why, IfDeleted, Usage string
	Shown                 policy.Fingerprint
}

// Advise returns the advice for each of the given rules of an NSG. usageOf must return a rule's usage in the
// flow logs, or nil if no logs were read.
func Advise(f *Facts, rules []nsg.Rule, usageOf func(nsg.Rule) *nsg.Usage) []Advice {
	advice := make([]Advice, len(rules))
	// Of two identical undeclared rules only one is redundant, so judge each rule as if the rules already proposed
	// for deletion were gone.
	proposed := slices.Clone(f.Orphans)
	for i, rule := range slices.Backward(rules) {
		f.all().space.Renew()
		f.isUndecided = false
		r := f.Find(rule.Name)
		a := &advice[i]
		a.describeChanges(f, r)
		a.describeUsage(r, usageOf(rule))
		changesTraffic := slices.ContainsFunc(f.scenarios(), func(s scenario) bool {
			s.after = s.before.Without(rule) // the other proposals may be turned down
			alone := s.effect(rule)
			s.after = s.after.Without(proposed...)
			return alone.Change != nil || s.effect(rule).Change != nil
		})
		a.Proposal, a.Why = a.propose(f, r, usageOf(rule), changesTraffic)
		if r.LeftBehind != nil {
			a.Why = r.LeftBehind.Short() + ", " + a.Why
		}
		if f.isUndecided {
			*a = Advice{Why: "too complex to analyse", IfDeleted: "not known", Usage: a.Usage}
		}
		switch a.Proposal {
		case policy.Delete:
			proposed = append(proposed, rule)
		case policy.Undecided:
			a.Why = "no proposal: " + a.Why
		}
	}
	return advice
}

func (a *Advice) describeChanges(f *Facts, r *classify.Rule) {
	deleted := []nsg.Rule{r.Rule}
	if r.Status == classify.Orphan {
		deleted = f.Orphans
	}
	a.IfDeleted = "no change"
	for _, s := range f.scenarios() {
		switch description := a.show(s.changeWithout(r.Rule, deleted)); {
		case description == "":
		case s.condition == "":
			a.IfDeleted = description
		default:
			a.IfDeleted += ". " + s.deleting() + " it " + description
		}
	}
	if r.Status != classify.Orphan {
		return
	}
	// The owners may agree to delete this orphan, and none of the others.
	if description := a.show(f.scenarios()[0].changeWithout(r.Rule, []nsg.Rule{r.Rule})); description != "" {
		a.IfDeleted += ". If only this rule is deleted, that " + description
	}
}

// show records that the row shows a change, and returns its description. It returns "" if the change is not new.
func (a *Advice) show(description, hash string) string {
	if hash == "" || slices.Contains(a.Shown.Changes, hash) {
		return ""
	}
	a.Shown.Changes = append(a.Shown.Changes, hash)
	return description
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
	// The replay of the logs simulates deleting only the orphans. For any other rule, assume that every hit is blocked.
	a.Shown.Cut = usage.Hits + usage.Repeats
	if r.Status == classify.Orphan {
		a.Shown.Cut = usage.Cut + usage.CutRepeats
	}
	if a.Shown.Cut > 0 {
		flows := Hits(a.Shown.Cut)
		if usage.Repeats > 0 {
			flows = "up to " + flows + " (the sum of logs that overlap)"
		}
		flows += describeFlows(r.Direction, usage, min(a.Shown.Cut, usage.Hits))
		a.Shown.Peers = policy.HashPeers(usage.Peers)
		a.Usage += ". Deleting the rule may block " + flows
	}
	a.Shown.UsageUnknown = blindSpotOf(*usage) != ""
	if a.Shown.UsageUnknown && usage.Verdict != nsg.UsageUnknown {
		a.Usage += ". The logs may miss more: " + usage.BlindSpot
	}
}

// propose returns a choice and its reason. changesTraffic says whether deleting the rule changes
// traffic once the rules proposed so far are gone.
func (a *Advice) propose(f *Facts, r *classify.Rule, usage *nsg.Usage, changesTraffic bool) (policy.Choice, string) {
	const deletingBlocks = "deleting the rule blocks logged traffic, and keeping it leaves "
	switch {
	case len(r.Claims) > 0, r.Status == classify.Unmanaged && r.Keep != nil:
		return policy.Undecided, r.Reason
	case !changesTraffic && r.SupersededBy != "":
		return policy.Delete, "duplicate of " + r.SupersededBy
	case !changesTraffic && f.find(f.all().today.By(r.Rule)) == nil:
		return policy.Delete, "can never match"
	case !changesTraffic:
		return policy.Delete, "other rules give the same result"
	case r.Access == nsg.Deny:
		return policy.Adopt, "deleting it would open traffic"
	case a.Shown.Cut > 0 && len(f.Exposes(r)) > 0 && f.isSecret(r.Direction):
		return policy.Undecided, deletingBlocks + "a sensitive port open to the internet"
	case a.Shown.Cut > 0 && len(f.Exposes(r)) > 0:
		ports := describePorts(f.today().exposuresOf(f.today().After)[r.Name])
		return policy.Undecided, deletingBlocks + ports + " open to the internet"
	case a.Shown.Cut > 0:
		return policy.Adopt, "in use"
	case len(a.Shown.Changes) == 0:
		return policy.Undecided, "needed once the other rules that are proposed for deletion are gone"
	case usage != nil && usage.Verdict == nsg.UsageUnseen:
		return policy.Delete, usage.Reason + ". Check that no nightly or monthly job needs the rule"
	case r.Basis == classify.Proved:
		return policy.Delete, r.Reason
	}
	return policy.Undecided, "deleting it closes traffic, and no flow logs show whether that is in use"
}
