package migrate

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Status says how a rule relates to its Terraform code.
type Status = classify.Status

// The statuses. A rule has the first status that fits.
const (
	// Managed is declared, and live as declared.
	Managed = classify.Managed
	// Drifted is declared, and live with other values.
	Drifted = classify.Drifted
	// Missing is declared, or in a backup to restore, and not live.
	Missing = classify.Missing
	// External belongs to another controller.
	External = classify.External
	// Kept is protected by [Policy.Keep].
	Kept = classify.Kept
	// Orphan is a leftover rule; [RulePlan.Reason] says why. Only orphans are deleted.
	Orphan = classify.Orphan
	// Unmanaged is anything else.
	Unmanaged = classify.Unmanaged
	// Present occurs only in a restore: the backup's rule is live already.
	Present Status = "present"
)

// Outcome is the state of an NSG's plan.
type Outcome string

// The outcomes. Only an NSG that is Planned is written to.
const (
	Unchanged Outcome = "unchanged"
	Planned   Outcome = "planned"
	Done      Outcome = "done"
	// Refused means that a safety check refused the plan, and nothing was written.
	Refused Outcome = "refused"
	// Declined means that the user did not consent.
	Declined Outcome = "declined"
	// Failed means an error, or a stop after something was written.
	Failed Outcome = "failed"
)

// Plan holds the changes to make to each NSG, as a dry run shows them. [Apply] and [Restore] add their results.
type Plan struct {
	// Groups are in the order of their ids.
	Groups []*GroupPlan
	// Findings are about the whole run.
	Findings []nsg.Finding
	// ContractsChecked counts the policy's contracts that apply to some NSG.
	ContractsChecked int
	// GoneGroups are the NSGs of a baseline that the run did not find.
	GoneGroups []GoneGroup
	// UncomparedRules counts the rules of a baseline whose sensitive values it masks, so that no change to them shows.
	UncomparedRules int

	policy *policy.Policy
	// declared is empty if the plan was made without sources.
	declared *Declared
	// baseline is nil unless the plan was compared with a baseline.
	baseline *Baseline
}

// GroupPlan is the plan for one NSG, and later its result. To skip the NSG, set an Outcome other than [Planned].
// The other exported fields are only for reporting: changing them does not affect what is written.
type GroupPlan struct {
	ID      nsg.ID            `json:"id"`
	Outcome Outcome           `json:"outcome"`
	Tags    map[string]string `json:"tags"`
	// Subnets and Interfaces hold the ids of what the NSG is attached to.
	Subnets    []string `json:"subnets" mask:"-"`
	Interfaces []string `json:"networkInterfaces" mask:"-"`
	// DeclaredBy locates the NSG's own Terraform resource, if a source has it.
	DeclaredBy []nsg.Origin `json:"declaredBy,omitempty"`
	// Rules are in evaluation order, as they were at the dry run.
	Rules    []RulePlan    `json:"rules"`
	Findings []nsg.Finding `json:"findings"`
	// ContractResults tells whether the live rules meet each [Contract] that applies to the NSG.
	ContractResults []nsg.ContractResult `json:"contractResults,omitempty"`
	// Traffic lists how carrying out the plan changes traffic.
	Traffic []nsg.TrafficChange `json:"traffic"`

	// Deleted and Restored name the planned rules whose deletion or creation a later read confirmed. Remaining names
	// the rules still to write, in writing order.
	Deleted   []string `json:"deleted"`
	Restored  []string `json:"restored"`
	Remaining []string `json:"remaining"`
	// InFlight are the remaining rules whose write was sent and may yet take effect.
	InFlight []string `json:"inFlight"`
	// WriteSent is set once a write was sent to Azure, even if no read shows a change.
	WriteSent bool `json:"writeSent,omitzero"`
	// Backup is the path of the file that undoes the deletions.
	Backup string `json:"backup,omitempty" mask:"-"`
	// Error and Hint say why the outcome is [Failed], and what to do.
	Error string `json:"error,omitempty"`
	Hint  string `json:"hint,omitempty"`
	// Gone names the rules that a baseline has and the NSG no longer does.
	Gone []string `json:"gone,omitempty"`
	// News is set if the live rules differ from a baseline's.
	News *GroupNews `json:"sinceBaseline,omitzero"`
	// Coverage says what the flow logs cover, if they were asked for.
	Coverage *nsg.Coverage `json:"coverage,omitzero"`

	// HistorySince is how far back the Activity Log was read, if it was asked for.
	HistorySince time.Time `json:"historySince,omitzero"`

	// input and usage are what the plan was made from. A restore sets only input.Live.
	input classify.Input
	usage map[string]nsg.Usage
	// probeUsage counts the logged flows that match the question of [ExplainFlow].
	probeUsage *nsg.Usage
	// absent is set for a declared NSG that Azure does not have.
	absent bool
	// backupMarks holds the sensitive fields that the backups recorded, since a restore reads no Terraform.
	backupMarks []nsg.PartialRule
	// backupOf holds the backup that each rule of a restore comes from, by [nsg.Rule.Key].
	backupOf map[string]*Backup
	// isMasked is set on the result of [GroupPlan.Masked].
	isMasked bool
	// orphans are the rules to delete, and additions the rules to restore. Both are in writing order.
	orphans, additions []nsg.Rule
	// declared holds the sources, whose locks are checked before the first write. It is nil in a restore.
	declared  *Declared
	obstacles obstacles
}

// obstacles are what stops [Apply] in an NSG, whatever a caller sets its Outcome to.
type obstacles struct {
	// refusals holds the codes of the guards that refused.
	refusals []string
	// usageErr and historyErr are the errors of the latest reads of the flow logs and the Activity Log.
	usageErr, historyErr error
}

// RulePlan is a rule with its status. It has the live values, unless the rule is missing.
type RulePlan struct {
	nsg.Rule
	Status Status `json:"status"`
	Reason string `json:"reason"`
	// SupersededBy names a managed rule with the same match and access.
	SupersededBy string `json:"supersededBy,omitempty"`
	// LeftBehind is set if Git shows that the Terraform code once declared the rule inline.
	LeftBehind *nsg.LeftBehind `json:"leftBehind,omitzero"`
	// Effect is what happens to the flows that the rule decides today: for an orphan, once all orphans are deleted;
	// for an unmanaged rule, if only that rule is deleted. Other rules have none. Change describes the traffic that
	// is closed or opened, if any.
	Effect nsg.Effect         `json:"effect,omitempty"`
	Change *nsg.TrafficChange `json:"change,omitempty"`
	// Drift lists the fields that differ, from the declared values to the live ones.
	Drift []nsg.Difference `json:"drift,omitempty"`
	// DeclaredBy holds each Terraform block or state entry that names the rule.
	DeclaredBy []nsg.Origin `json:"declaredBy,omitempty"`
	// FromState names the fields whose declared values are known only from the Terraform state. A refresh copies
	// manual changes into the state, so drift in these fields may go unseen. It is ["*"] if this applies to every
	// field. Do not modify the slice.
	FromState []string `json:"fromState,omitempty" mask:"-"`
	// Exposes lists the sensitive ports that the rule opens to the internet, as in "SSH (tcp/22)".
	Exposes []string `json:"exposes,omitempty"`
	// Keep holds the reason, owner, ticket and expiry of the keep glob that made the rule [Kept], if it has any.
	Keep *nsg.Approval `json:"keep,omitzero"`
	// Decision is the rule's row in the decision sheet, if somebody has filled it in.
	Decision *SheetRow `json:"decision,omitzero"`
	// Waived is set while a [Waiver] accepts the rule's status, which then does not fail the run.
	Waived *nsg.Approval `json:"waived,omitzero"`

	// The rest is set only if a baseline, flow logs or history were asked for.
	// Since is "new", "changed" or "same".
	Since     string         `json:"since,omitempty" mask:"-"`
	News      *RuleNews      `json:"sinceBaseline,omitzero"`
	Usage     *nsg.Usage     `json:"usage,omitzero"`
	LastWrite *nsg.LastWrite `json:"lastWrite,omitzero"`
	// LastWriteUnknown says why the Activity Log shows no writer of the rule.
	LastWriteUnknown string `json:"lastWriteUnknown,omitempty"`
}

// add records findings about the NSG. A guard's refusal stops every write to it.
func (g *GroupPlan) add(findings ...nsg.Finding) {
	for _, f := range findings {
		if f.Refuses && g.Outcome != Done { // logs may be read after the cleanup
			g.Outcome = Refused
			g.obstacles.refusals = append(g.obstacles.refusals, f.Code)
		}
	}
	g.Findings = append(g.Findings, check.Waive(g.input.Policy, g.ID, findings)...)
}

// add records findings about the whole run.
func (p *Plan) add(findings ...nsg.Finding) {
	p.Findings = append(p.Findings, check.Waive(p.policy, nsg.ID{}, findings)...)
}

func (p *Plan) sort() {
	slices.SortStableFunc(p.Groups, func(a, b *GroupPlan) int { return a.ID.Compare(b.ID) })
}

// Count returns how many NSGs have the outcome.
func (p *Plan) Count(outcome Outcome) int { return len(p.withOutcome(outcome)) }

func (p *Plan) withOutcome(outcome Outcome) []*GroupPlan {
	return lists.Filter(p.Groups, func(g *GroupPlan) bool { return g.Outcome == outcome })
}

func newGroupPlan(live nsg.Group) *GroupPlan {
	return &GroupPlan{
		ID: live.ID, Outcome: Unchanged, Tags: live.Tags, Subnets: live.Subnets, Interfaces: live.Interfaces,
		input: classify.Input{Live: live},
	}
}

func failedGroup(id nsg.ID, err error) *GroupPlan {
	g := newGroupPlan(nsg.Group{ID: id})
	g.fail(err)
	return g
}

// Scope returns the prefix that limits a rule's glob to this NSG.
func (g *GroupPlan) Scope() names.Scope { return g.input.Scope }

func (g *GroupPlan) refused() bool { return len(g.obstacles.refusals) > 0 }

func (g *GroupPlan) fail(err error) {
	g.Outcome = Failed
	g.Error = err.Error()
	g.Hint = nsg.Hint(err)
}

// stop records err as a safety check's refusal if it is one, and otherwise as a failure.
func (g *GroupPlan) stop(err error) {
	if refusal, ok := errors.AsType[*check.Refused](err); ok {
		g.add(nsg.Finding(*refusal))
	} else {
		g.fail(err)
	}
}

// addEvidence adds the notes from a finished read of logs. Logs may be read in any order and more than once, so
// it also drops duplicate findings, and repeats any comparison with the baseline.
func (p *Plan) addEvidence(notes []nsg.Finding) {
	p.add(notes...)
	p.Findings = withoutRepeats(p.Findings)
	for _, g := range p.Groups {
		g.Findings = withoutRepeats(g.Findings)
	}
	if p.baseline != nil {
		p.markNews()
	}
}

func withoutRepeats(findings []nsg.Finding) []nsg.Finding {
	return lists.UniqueBy(findings, func(f nsg.Finding) string {
		return fmt.Sprintf("%q %q %q %q", f.Code, f.Subject, f.Rules, f.Message)
	})
}
