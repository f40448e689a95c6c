package migrate

import (
	"cmp"
	"context"
	"reflect"
	"strings"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/internal/config/sheet"
	"github.com/nsgtidy/nsgtidy/migrate/internal/live"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
)

// Result holds what a command found and did. Package report formats it.
type Result struct {
	*Plan
	// Command is "audit", "clean", "restore" or "explain".
	Command string
	Time    time.Time
	// Target describes the selected NSGs, as in "all NSGs in subscription X".
	Target string
	// Principal is who signed in. It is empty offline.
	Principal string
	Sources   []Source
	// Configs are the configuration files that were read.
	Configs []string
	// Inputs lists files and log folders that no output may overwrite, such as sources, exports and backups.
	Inputs []string
	// Errors holds the read failures that affect many NSGs, such as an unreadable subscription.
	Errors []error

	// Baseline is the earlier report that the result was compared with.
	Baseline     string
	BaselineTime time.Time
	// SavedPlan is the file that the run saved its plan to or, if Resumed is set, read its plan from.
	SavedPlan string
	Resumed   bool
	// SavedDecisions is the decision sheet that the run wrote.
	SavedDecisions string
	// Atomic is set if each NSG's changes are, or would be, one write.
	Atomic bool
	// Explanations holds the answer of [ExplainFlow] for each NSG that did not fail.
	Explanations []Explanation
}

// AuditRequest holds the options of [Audit].
type AuditRequest struct {
	Request
	// Baseline is the JSON report of an earlier run. The result marks what is new since then.
	Baseline string
	// SaveDecisions is the path of a decision sheet to write: a CSV file with a row for each orphan and unmanaged
	// rule. If the sheet exists, its decisions are kept.
	SaveDecisions string
}

// Audit gives every rule of the selected NSGs a status and a reason, and reports what deleting the orphans would
// do. It writes nothing to Azure. Findings, and one unreadable NSG among several, are reported in the result and
// not as an error.
func Audit(ctx context.Context, request AuditRequest) (*Result, error) {
	r, err := newRun("audit", request.Request)
	if err != nil {
		return nil, err
	}
	var baseline *Baseline
	if request.Baseline != "" {
		baseline, err = readInput(ctx, ReadBaseline, request.Baseline)
		if err != nil {
			return nil, err
		}
	}
	if request.SaveDecisions != "" {
		// Fail before the slow reads if the file exists and is not a decision sheet.
		if _, err := sheet.Open(request.SaveDecisions); err != nil {
			return nil, err
		}
	}
	result, err := r.plan(ctx)
	if err != nil {
		return nil, err
	}
	if err := r.addEvidence(ctx, result.Plan); err != nil {
		return nil, err
	}
	if request.SaveDecisions != "" {
		if err := result.saveDecisions(request.SaveDecisions); err != nil {
			return nil, err
		}
	}
	if baseline != nil {
		err := parallel.Until(ctx, func() error {
			result.CompareWith(baseline)
			return nil
		})
		if err != nil {
			return nil, err
		}
		result.Baseline = request.Baseline
		result.BaselineTime = baseline.Time()
	}
	return result.Masked(), nil
}

// Writing says whether and how a command writes to Azure. The zero value is a dry run.
type Writing struct {
	WriteOptions
	// Confirm is called with the dry run's result if there is something to write. Nothing is written unless it
	// returns true. An error from it ends the run.
	Confirm func(dryRun *Result) (bool, error)
}

// CleanRequest holds the options of [Clean].
type CleanRequest struct {
	Request
	Writing
	// SavePlan is the file in which a dry run saves its plan.
	SavePlan string
	// SavedPlan is the path of a saved plan to carry out. The plan selects the NSGs and the rules; the request's
	// sources and its policy's Keep, External and Contracts can only protect more rules. A plan older than 24 hours
	// is refused unless its Terraform sources are given again.
	SavedPlan string
}

// Clean runs [Audit] and then, if the request's Confirm returns true, [Apply]. A refusal or a failed write is
// reported in the NSG's Outcome, and not as an error.
func Clean(ctx context.Context, request CleanRequest) (*Result, error) {
	r, err := newRun("clean", request.Request)
	if err := cmp.Or(request.check(), err); err != nil {
		return nil, err
	}
	var result *Result
	if request.SavedPlan != "" {
		result, err = r.resume(ctx, request.SavedPlan)
	} else {
		result, err = r.plan(ctx)
	}
	if err != nil {
		return nil, err
	}
	if err := r.addEvidence(ctx, result.Plan); err != nil {
		return nil, err
	}
	if request.SavePlan != "" {
		if err := result.savePlan(request.SavePlan); err != nil {
			return nil, err
		}
	}
	return request.carryOut(ctx, r.client, result, Apply)
}

func (r CleanRequest) check() error {
	switch {
	case r.SavePlan != "" && r.SavedPlan != "":
		return live.Conflict("--save-plan", "--saved-plan", "save a plan in one run, and carry it out in another")
	case r.SavePlan != "" && r.Confirm != nil:
		return failure("--save-plan needs --dry-run", "add --dry-run; to carry out a plan, use --saved-plan")
	case r.SavedPlan != "" && r.Decisions != "":
		return live.Conflict("--saved-plan", "--decisions", "the plan holds the decisions that it was made from")
	case r.SavedPlan != "" && !reflect.ValueOf(r.NSGs).IsZero():
		return live.Conflict("--saved-plan", "a selection of NSGs", "the plan says which NSGs it is for")
	}
	return r.NSGs.CheckWrite()
}

// carryOut asks for consent to a dry run, and then calls write, which is Apply or Restore.
func (w Writing) carryOut(
	ctx context.Context, store Store, result *Result, write func(context.Context, Store, *Plan, WriteOptions),
) (*Result, error) {
	result.Atomic = w.Atomic
	if w.Atomic {
		result.checkLocks(ctx, store)
	}
	if w.Confirm == nil || result.Count(Planned) == 0 {
		return result.Masked(), nil
	}
	shown := result.Masked()
	agreed, err := w.Confirm(shown)
	switch {
	case err != nil:
		return nil, err
	case agreed:
		result.takeStops(shown.Plan)
		write(ctx, store, result.Plan, w.WriteOptions)
	default:
		result.eachPlanned(func(g *GroupPlan) { g.Outcome = Declined })
	}
	return result.Masked(), nil
}

// RestoreRequest holds the options of [RestoreBackups].
type RestoreRequest struct {
	// Backups are the paths of files that a cleanup saved.
	Backups []string
	// Only holds globs for the rules to put back. If it is empty, all are put back.
	Only []string
	// Evidence may request flow logs. Each missing rule's Usage then counts the flows since its backup that would
	// have had another verdict with the rule in place.
	Evidence Evidence
	// ShowSensitive lets the report show the values that the cleanup's report masked.
	ShowSensitive bool
	Writing
	Environment Environment
}

// RestoreBackups undoes cleanups. It runs [NewRestorePlan] and then, if the request's Confirm returns true, [Restore].
func RestoreBackups(ctx context.Context, request RestoreRequest) (*Result, error) {
	r, err := newRun("restore", Request{Evidence: request.Evidence, Environment: request.Environment})
	if err != nil {
		return nil, err
	}
	backups := make([]Backup, len(request.Backups))
	for i, path := range request.Backups {
		backups[i], err = readInput(ctx, ReadBackup, path)
		if err != nil {
			return nil, err
		}
		if request.ShowSensitive {
			backups[i].Sensitive = nil
		}
	}
	client, err := r.connect(ctx)
	if err != nil {
		return nil, err
	}
	plan, err := NewRestorePlan(ctx, client, backups, request.Only)
	if err != nil {
		return nil, err
	}
	lookBack := func(logs FlowLogs) error { return plan.lookBack(ctx, logs, request.Atomic) }
	if err := r.withFlowLogs(ctx, lookBack); err != nil {
		return nil, err
	}
	result := r.newResult(plan, "the rules in "+strings.Join(request.Backups, ", "))
	result.Inputs = append(result.Inputs, request.Backups...)
	return request.carryOut(ctx, client, result, Restore)
}

// ExplainRequest holds the options of [ExplainFlow].
type ExplainRequest struct {
	Request
	Question Question
}

// ExplainFlow runs [Explain] for each NSG that the request selects.
func ExplainFlow(ctx context.Context, request ExplainRequest) (*Result, error) {
	_, badQuestion := request.Question.probe()
	r, err := newRun("explain", request.Request)
	if err := cmp.Or(badQuestion, err); err != nil {
		return nil, err
	}
	result, err := r.plan(ctx)
	if err != nil {
		return nil, err
	}
	probe := request.Question.asRule()
	err = r.withFlowLogs(ctx, func(logs FlowLogs) error { return result.checkUsage(ctx, logs, &probe) })
	if err != nil {
		return nil, err
	}
	for _, g := range result.Groups {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if g.Outcome == Failed {
			continue
		}
		answer, err := Explain(g, request.Question)
		if err != nil {
			g.fail(err)
			continue
		}
		answer.Usage = g.probeUsage
		result.Explanations = append(result.Explanations, answer)
	}
	return result.Masked(), nil
}
