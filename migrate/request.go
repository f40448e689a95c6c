package migrate

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/config"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/internal/live"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Request says what a command works on. It has a field for each of nsgtidy's flags,
// and errors name a field by its flag. Paths start from the working folder.
type Request struct {
	NSGs    Selection
	Sources SourceOptions
	// Policy is added to that of the .nsgtidy.yaml files.
	Policy Policy
	// Decisions is the path of a decision sheet, which [AuditRequest.SaveDecisions] started.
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
	// Contract demands a verdict for some flows, whichever rules give it.
	Contract = policy.Contract
	// Waiver accepts a finding or a status, for a reason. It lifts no guard.
	Waiver = policy.Waiver
	// SheetRow is a row of a decision sheet: its Choice, and who made that and why.
	SheetRow = policy.Decision
)

// Evidence asks for the logs of who uses the rules, and of who wrote them.
// Logs can stop a deletion, and never permit one.
type Evidence struct {
	// FlowLogs are files and folder trees of flow logs, or "-" for standard input.
	FlowLogs []string
	// Usage reads the flow logs that Azure has. UsageFrom and Days are as in [FlowLogs].
	Usage     bool
	UsageFrom string
	Days      int
	// History reads Azure's Activity Log, and ActivityLogs are exports of that log, given as FlowLogs are.
	History      bool
	ActivityLogs []string
}

// Environment is how a run reaches what lies outside the file system. A run
// needs only the fields that its request uses.
type Environment struct {
	// Stdin is read for the path "-".
	Stdin io.Reader
	// Connect signs in to Azure, as azure.NewClient does. It is called at most once.
	// The tenant is that of a cluster's folder, or empty.
	Connect func(ctx context.Context, tenant string) (Client, error)
	// ReadExport is azure.ReadExportWith.
	ReadExport func(r io.Reader, name string, options nsg.ExportOptions) ([]nsg.Group, error)
	// ReadActivityLog is azure.ReadActivityLog.
	ReadActivityLog func(r io.Reader, name string, visit func(nsg.WriteEvent)) (nsg.LogExtent, error)
	// Progress is told how far a long read has got, from several goroutines. A total
	// of 0 means that the stage has ended.
	Progress func(stage Stage, done, total int64)
}

// Client is all that the commands ask of Azure. Package azure has one.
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

// Stage is a part of a run that may take long.
type Stage string

// The stages. The first counts sources, and the second bytes.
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
	_, badPolicy := check.NewPolicy(r.Policy)
	if err := cmp.Or(r.Evidence.check(), r.NSGs.Check(), badPolicy); err != nil {
		return err
	}
	isOffline := len(r.NSGs.From) > 0
	switch {
	case r.Sources.Recursive && len(r.Sources.Terraform) == 0:
		return live.Needs("--recursive", "--terraform DIR")
	case isOffline && r.Evidence.Usage:
		return live.Conflict("--usage", "--from",
			"--from stays away from Azure; download the logs and use --flow-logs, or leave out --from")
	case isOffline && r.Evidence.History:
		return &nsg.Error{
			Message: "--history reads from Azure, and --from works offline",
			Hint:    "leave out --from, or pass an export of the log as --activity-log PATH",
		}
	case isOffline && r.Environment.ReadExport == nil:
		return live.Needs("reading an export", "Environment.ReadExport")
	case len(r.Evidence.ActivityLogs) > 0 && r.Environment.ReadActivityLog == nil:
		return live.Needs("reading an Activity Log", "Environment.ReadActivityLog")
	}
	return r.checkStdin()
}

func (r Request) checkStdin() error {
	inputs := slices.Concat(r.NSGs.From, r.Sources.Terraform, r.Evidence.FlowLogs, r.Evidence.ActivityLogs)
	uses := len(slices.DeleteFunc(inputs, func(path string) bool { return path != "-" }))
	switch {
	case uses > 1:
		return &nsg.Error{
			Message: `"-" is given twice, but standard input can be read only once`,
			Hint:    "save one of the inputs to a file",
		}
	case uses == 1 && r.Environment.Stdin == nil:
		return live.Needs(`the path "-"`, "Environment.Stdin")
	}
	return nil
}

func (e Evidence) wantsFlowLogs() bool { return e.Usage || len(e.FlowLogs) > 0 }

func (e Evidence) check() error {
	switch {
	case e.UsageFrom != "" && !e.Usage:
		return live.Needs("--usage-from", "--usage")
	case e.Days > 0 && !e.wantsFlowLogs():
		return &nsg.Error{Message: "--days needs --usage or --flow-logs", Hint: "add one, or leave out --days"}
	case e.Usage && len(e.FlowLogs) > 0:
		return live.Conflict("--usage", "--flow-logs",
			"read the logs from Azure or from files; a flow that is in both would count twice")
	}
	return FlowLogs{From: e.UsageFrom, Days: e.Days}.check()
}
