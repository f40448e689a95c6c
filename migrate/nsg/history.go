package nsg

import "time"

// LastWrite is the latest successful write of a rule in Azure's Activity Log. The caller may not be the rule's
// original author, since the log keeps only 90 days.
type LastWrite struct {
	At time.Time `json:"at"`
	// By is the caller as the log gives it: a person's sign-in name, or an
	// application's ID. It is personal data, and may hold any text.
	By     string     `json:"by"`
	ByKind CallerKind `json:"byKind"`
	// ByResource is the ID of the resource that a managed identity belongs
	// to, such as an AKS cluster. It is empty where the log names none.
	ByResource string      `json:"byResource,omitempty"`
	Action     WriteAction `json:"action"`
}

// CallerKind says what kind of identity made a write.
type CallerKind string

// The kinds of caller.
const (
	CallerUnknown         CallerKind = "unknown"
	CallerPerson          CallerKind = "person"
	CallerApplication     CallerKind = "application"
	CallerManagedIdentity CallerKind = "managed-identity"
)

// WriteAction says what a write did to a rule.
type WriteAction string

// The actions of a write. A write counts as a change unless the log shows
// that it created the rule.
const (
	RuleCreated WriteAction = "created"
	RuleChanged WriteAction = "changed"
	RuleDeleted WriteAction = "deleted"
)

// WriteEvent is an Activity Log event about a write or a deletion of an NSG or of one rule. Azure logs one event
// for each [WriteStage] that a request reaches.
type WriteEvent struct {
	At    time.Time
	Group ID
	// Rule is empty if the request was for the whole NSG.
	Rule    string
	Deletes bool
	Stage   WriteStage
	// Correlation is the correlation id that the events of one request share. All the requests of a larger action,
	// such as a Terraform run, may share it too.
	Correlation string

	// The caller, as in [LastWrite].
	By         string
	ByKind     CallerKind
	ByResource string

	// WasAbsent is set if Azure's response shows that the NSG or rule did not exist before the request: status 201
	// for a write, or 204 for a deletion.
	WasAbsent bool
	// Body holds the rules in the request or its response: one rule, or all of the NSG's rules. It is nil if the log
	// does not show them.
	Body []Rule
}

// WriteStage is how far a request had progressed when an event was logged.
type WriteStage int

// The stages, in order. A request that is refused or completes immediately skips WriteAccepted.
const (
	WriteStarted WriteStage = iota
	WriteAccepted
	WriteSucceeded
	WriteFailed
)

// LogExtent is the period and the resource groups that one query or export of the Activity Log covers.
type LogExtent struct {
	// Name is the file's name, if the log came from a file.
	Name string
	// For a file, Period runs from the first event to the last.
	Period
	// ResourceGroups is the set of covered resource groups. Each key is an [ID.Key] with an empty Name.
	ResourceGroups map[ID]bool
	// Capped is set if an export has exactly as many events as the Azure CLI's default limit, so it may be cut off.
	Capped bool
	// HasNextPage is set for a file whose last page links to older events.
	HasNextPage bool
}

// LeftBehind is Git's evidence that a live rule is a leftover of this Terraform
// code: an earlier commit declared the rule inline, and today's code does not.
type LeftBehind struct {
	// Commit is the full hash of the commit after which no code declared the rule's
	// name. Commit, Date and Subject are empty while that edit is uncommitted.
	Commit string `json:"commit,omitempty"`
	// Date is the day of the commit, as in 2024-11-04.
	Date string `json:"date,omitempty"`
	// Subject is the first line of the commit's message, and may hold any text.
	Subject string `json:"subject,omitempty"`
	// File is the file that last declared the rule, relative to the repository's root.
	File string `json:"file"`
}

// ShortCommit returns the start of the commit's hash, as Git shows it.
func (l LeftBehind) ShortCommit() string { return l.Commit[:min(len(l.Commit), 7)] }

// Short returns "left behind by 54058ee", for places with little room.
func (l LeftBehind) Short() string {
	if l.Commit == "" {
		return "left behind by an uncommitted edit"
	}
	return "left behind by " + l.ShortCommit()
}

// String returns "left behind by 54058ee (2024-11-04), " and the commit's subject in quotes.
func (l LeftBehind) String() string {
	if l.Commit == "" {
		return l.Short() + " of " + l.File
	}
	return l.Short() + " (" + l.Date + `), "` + l.Subject + `"`
}
