package migrate

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/config"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/live"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Request says what a command works on. It has a field for each of nsgtidy's flags,
// and errors name a field by its flag. Paths start from the working folder.
type Request struct {
	NSGs    Selection
	Sources SourceOptions
	// Policy is merged with the policy of the .nsgtidy.yaml files.
	Policy Policy
	// Decisions is the path of a decision sheet: a CSV file created with [AuditRequest.SaveDecisions].
	Decisions   string
	Evidence    Evidence
	Environment Environment
}

type (
	// Selection says which NSGs a run is about: by name, by id, by cluster, all in a scope,
	// or those in export files. If it names none, the Terraform sources choose them.
	Selection = live.Selection
	// SourceOptions say where the declared rules and the configuration files are.
	SourceOptions = config.SourceOptions

	// Policy says what to do with the rules that Terraform does not declare. The zero value
	// deletes only what is shown to be left over.
	Policy = policy.Spec
	// Glob picks rules by name, for a [Policy] to keep or to delete.
	Glob = policy.Glob
	// Contract names traffic that must be allowed, or denied, no matter by which rules.
	Contract = policy.Contract
	// Waiver accepts a finding or a status, with a reason. It never overrides a safety check.
	Waiver = policy.Waiver
	// SheetRow is a row of a decision sheet: its Choice, and who made that and why.
	SheetRow = policy.Decision
)

// Evidence selects the logs to read: flow logs show who uses the rules, and the Activity Log who wrote them.
// Logs can stop a deletion, and never permit one.
type Evidence struct {
	// FlowLogs are files and folder trees of flow logs, or "-" for standard input.
	FlowLogs []string
	// Usage reads the flow logs from Azure. UsageFrom and Days are as in [FlowLogs].
	Usage     bool
	UsageFrom string
	Days      int
	// History reads Azure's Activity Log. ActivityLogs are exports of that log, with paths as in FlowLogs.
	History      bool
	ActivityLogs []string
}

// Environment connects a run to Azure, standard input and the progress display. Set only the fields that the
// request needs.
type Environment struct {
	// Stdin is read for the path "-".
	Stdin io.Reader
	// Connect signs in to Azure, as azure.NewClient does. It is called at most once. The tenant comes from a
	// Constellation cluster's folder, and is otherwise empty.
	Connect func(ctx context.Context, tenant string) (Client, error)
	// ReadExport parses a file of exported NSGs. Set it to azure.ReadExportWith.
	ReadExport func(r io.Reader, name string, options nsg.ExportOptions) ([]nsg.Group, error)
	// ReadActivityLog parses an export of the Activity Log. Set it to azure.ReadActivityLog.
	ReadActivityLog func(r io.Reader, name string, visit func(nsg.WriteEvent)) (nsg.LogExtent, error)
	// Progress reports the progress of a long read. It is called from several goroutines. A total of 0 means that
	// the stage has ended.
	Progress func(stage Stage, done, total int64)
}

// Client has all the Azure operations that the commands need. Package azure implements it.
type Client interface {
	live.Reader
	Store
	LogStore
	StateStore
	// ActivityLog is an [ActivityLog].
	ActivityLog(ctx context.Context, groups []nsg.ID, visit func(nsg.WriteEvent)) (nsg.LogExtent, error)
	// ManagedBy returns the id of the resource that manages an NSG's resource group, or "".
	ManagedBy(ctx context.Context, id nsg.ID) (string, error)
	// Principal names who signed in.
	Principal() string
}

// FindingKind describes one code of [nsg.Finding].
type FindingKind = check.Kind

// FindingKinds returns every code that this release can report, in order.
func FindingKinds() []FindingKind { return check.Catalog() }

// Stage is a part of a run that may take long.
type Stage string

// The stages. Progress counts sources in the first, and bytes in the second.
const (
	ReadingSources  Stage = "Reading Terraform sources"
	ReadingFlowLogs Stage = "Reading flow logs"
)

func (e Environment) report(stage Stage, done, total int64) {
	if e.Progress != nil {
		e.Progress(stage, done, total)
	}
}

// check refuses fields that contradict each other, before anything is opened.
func (r Request) check() error {
	logs := r.Evidence
	isOffline := len(r.NSGs.From) > 0
	inputs := slices.Concat(r.NSGs.From, r.Sources.Terraform, logs.FlowLogs, logs.ActivityLogs)
	stdinUses := len(inputs) - len(lists.Without(inputs, "-"))
	_, badPolicy := check.NewPolicy(r.Policy)
	err := cmp.Or(FlowLogs{From: logs.UsageFrom, Days: logs.Days}.check(), r.NSGs.Check(), badPolicy)
	switch {
	case logs.UsageFrom != "" && !logs.Usage:
		return live.Needs("--usage-from", "--usage")
	case logs.Days > 0 && !logs.wantsFlowLogs():
		return failure("--days needs --usage or --flow-logs", "add one, or leave out --days")
	case logs.Usage && len(logs.FlowLogs) > 0:
		return live.Conflict("--usage", "--flow-logs",
			"read the logs from Azure or from files; a flow that is in both would count twice")
	case err != nil:
		return err
	case r.Sources.Recursive && len(r.Sources.Terraform) == 0:
		return live.Needs("--recursive", "--terraform DIR")
	case isOffline && logs.Usage:
		return live.Conflict("--usage", "--from",
			"--from stays away from Azure; download the logs and use --flow-logs, or leave out --from")
	case isOffline && logs.History:
		return failure("--history reads from Azure, and --from works offline",
			"leave out --from, or pass an export of the log as --activity-log PATH")
	case isOffline && r.Environment.ReadExport == nil:
		return live.Needs("reading an export", "Environment.ReadExport")
	case len(logs.ActivityLogs) > 0 && r.Environment.ReadActivityLog == nil:
		return live.Needs("reading an Activity Log", "Environment.ReadActivityLog")
	case stdinUses > 1:
		return failure(`"-" is given twice, but standard input can be read only once`,
			"save one of the inputs to a file")
	case stdinUses == 1 && r.Environment.Stdin == nil:
		return live.Needs(`the path "-"`, "Environment.Stdin")
	}
	return nil
}

func (e Evidence) wantsFlowLogs() bool { return e.Usage || len(e.FlowLogs) > 0 }

// failure returns an error with a hint that tells the user what to do next.
func failure(message, hint string) error { return &nsg.Error{Message: message, Hint: hint} }

// failureFrom wraps cause, and appends its text to the message. If hint is empty, the cause's hint is used.
func failureFrom(cause error, message, hint string) error {
	return &nsg.Error{Message: message + cause.Error(), Hint: hint, Err: cause}
}
