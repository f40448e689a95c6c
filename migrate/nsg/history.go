package nsg

import "time"

// LastWrite is the latest successful write of a rule that Azure's Activity
// Log shows. Its caller need not be the rule's author, since the log keeps
// only 90 days.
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

// The actions of a write. One that the log does not show to have created the
// rule counts as a change.
const (
	RuleCreated WriteAction = "created"
	RuleChanged WriteAction = "changed"
	RuleDeleted WriteAction = "deleted"
)

// WriteEvent is an event of the Activity Log about a write or a deletion of a
// group or of one rule. One request leaves an event for each of its stages.
type WriteEvent struct {
	At    time.Time
	Group ID
	// Rule is empty if the request was for the whole NSG.
	Rule    string
	Deletes bool
	Stage   WriteStage
	// Correlation is shared by the events of one request, and may be by all the
	// requests of a larger action, such as a Terraform run.
	Correlation string

	// The caller, as in [LastWrite].
	By         string
	ByKind     CallerKind
	ByResource string

	// WasAbsent is set if Azure's answer shows that the NSG or rule did not
	// exist: 201 to a write, or 204 to a deletion.
	WasAbsent bool
	// Body holds the rules in the request or its answer: one, or all of the
	// group's. It is nil if the log does not show them.
	Body []Rule
}

// WriteStage is how far a request had come.
type WriteStage int

// The stages, in order. A request that is refused or ends at once is never accepted.
const (
	WriteStarted WriteStage = iota
	WriteAccepted
	WriteSucceeded
	WriteFailed
)

// LogExtent says what one reading of the Activity Log took in.
type LogExtent struct {
	// Name is that of the file, if it was one.
	Name     string
	From, To time.Time
	// ResourceGroups holds those that it tells of, each as the [ID.Key] of an
	// id without a name.
	ResourceGroups map[ID]bool
	// Capped is set for an export that has just as many events as the Azure CLI
	// gives by default.
	Capped bool
	// HasNextPage is set for a file whose last page links to older events.
	HasNextPage bool
}
