// Package declared says which sources name an NSG's rules, and how sure that is.
// It knows no Terraform type.
//
// Package claims turns each folder, state or plan into a [Source] of [Claim] values.
// A [Set] holds the sources of a run, and [Set.Ownership] merges what they say
// about one NSG.
package declared

import (
	"fmt"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Claim is a rule that a source names. A claim of any kind keeps the live rule of that name from becoming an orphan.
type Claim struct {
	// PartialRule's Name is empty if it cannot be evaluated.
	nsg.PartialRule
	// Origin's Source is filled in by [Set.Add].
	Origin nsg.Origin
	Kind   ClaimKind
	// FromState holds the fields whose values only a state gives. A refresh copies changes
	// made by hand there, so being equal to the live rule proves nothing for them.
	FromState nsg.Fields
	// Blocker is what kept the code from giving the rule's name or values. It may be nil.
	Blocker *Expression
	// Planned is set if the claim comes from a plan's change, and not from its prior state.
	Planned bool
	// Expected is set on an [Unapplied] claim if the code surely declares the rule for this NSG.
	Expected bool
	// [Set.Add] copies OnlyProtects from the source, and sets OtherRoot to the Path of a source that IsOtherRoot.
	OnlyProtects bool
	OtherRoot    string
}

// Expression is an expression in the HCL that could not be evaluated.
type Expression struct {
	// Text is a reference or a call, such as data.http.office.
	Text string
	File string
	Line int
	// IsVariable is set for a root variable with no value, and HasVarFile if the user gave
	// variables for the run.
	IsVariable, HasVarFile bool
}

// String returns a text such as "var.rules (infra/main.tf:12)".
func (e Expression) String() string { return fmt.Sprintf("%s (%s:%d)", e.Text, e.File, e.Line) }

// Named returns a rule of which only the name is known. With an empty name, no field is known.
func Named(name string) nsg.PartialRule {
	if name == "" {
		return nsg.PartialRule{}
	}
	return nsg.PartialRule{Rule: nsg.Rule{Name: name}, Known: nsg.FieldName}
}

// ClaimKind is how a rule is claimed. Saved plans hold these words.
type ClaimKind string

// The kinds that declare a rule, so that it is managed.
const (
	// Standalone is a rule's own resource, in a state or a plan.
	Standalone ClaimKind = "standalone"
	// Inline is a rule that the NSG's HCL, or a plan, shows in the NSG's block.
	Inline ClaimKind = "inline"
	// Mirrored is a rule in the NSG's security_rule in a state, where a refresh also copies rules
	// that were made by hand. It is used only where nothing shows which rules are inline.
	Mirrored ClaimKind = "mirrored"
)

// The kinds that only protect a rule.
const (
	// Dropped is a rule that a state has and the code or a plan no longer does, so the next
	// apply destroys it. Released is one that the apply leaves live, and no longer manages.
	Dropped  ClaimKind = "dropped"
	Released ClaimKind = "released"
	// Unapplied is a rule's resource that the state lacks.
	Unapplied ClaimKind = "unapplied"
	Import    ClaimKind = "import"
	// Action is an azapi_resource_action, and Template a template deployment.
	Action   ClaimKind = "action"
	Template ClaimKind = "template"
)

// Declares reports whether a rule that is claimed so is meant to be live.
func (k ClaimKind) Declares() bool { return k == Standalone || k == Inline || k == Mirrored }

// Vouches reports whether the claim is enough to call its rule declared.
func (c *Claim) Vouches() bool {
	if !c.OnlyProtects {
		return c.Kind.Declares()
	}
	// The mirror of a source that only protects may hold any rule made by hand. Such a source was evaluated
	// without its own variables, so a rule that seems dropped from its code may well be declared.
	return c.Kind == Standalone || c.Kind == Inline || c.Kind == Dropped && !c.Planned
}

// IsLeaving reports whether the next apply takes the rule out of Terraform.
func (k ClaimKind) IsLeaving() bool { return k == Dropped || k == Released }

// SourceState says what became of a source.
type SourceState string

// The states of a source.
const (
	SourceRead       SourceState = "read"
	SourceSkipped    SourceState = "skipped"
	SourceUnreadable SourceState = "unreadable"
)

// SourceSummary is the part of a [Source] that reports show. It holds no secret.
type SourceSummary struct {
	Name string `json:"name"`
	// Kind says what was read, such as "state file" or "configuration and azurerm backend, workspace prod".
	Kind string `json:"kind"`
	// Notes say what could not be seen, such as a module's HCL.
	Notes []string    `json:"notes"`
	State SourceState `json:"state"`
	// Reason says why the source was not read, and Hint what to do about that.
	Reason string `json:"reason,omitempty"`
	Hint   string `json:"hint,omitempty"`
	// OnlyProtects is set if the user did not ask for the source, as for a folder's other
	// workspaces. Its rules are never orphans, but it chooses no NSG and supersedes no rule.
	OnlyProtects bool `json:"onlyProtects,omitzero"`
	// Environment is the name of its entry in .nsgtidy.yaml, if it has one.
	Environment string `json:"environment,omitempty"`
	// Workspace is empty for a file.
	Workspace string `json:"workspace,omitempty"`
	// Path is the file or the folder. Selected is false only for a workspace other than
	// the selected one, whose Name then has the workspace too.
	Path     string `json:"-"`
	Selected bool   `json:"-"`
	// Files are the files that were read for the source.
	Files []string `json:"-"`
	// NSGs are the NSGs that the source declares, or declares rules for.
	NSGs []nsg.ID `json:"-"`
	// Program is the terraform, tofu or terragrunt that a folder is run with.
	// It is empty for any other source.
	Program string `json:"-"`
	// VarFiles and BackendConfig are what a folder was read with.
	VarFiles      []string `json:"-"`
	BackendConfig []string `json:"-"`
	// NeedsInit is set if Program would not reach this state in the folder as it is now.
	NeedsInit bool `json:"-"`
	// Rewritable is set if Path is a root module that "nsgtidy migrate" takes as it is.
	Rewritable bool `json:"-"`
}

// MigrateCommand returns the words of "nsgtidy migrate" for a rewritable source. After the given
// flags come the flags that choose the state and the variables that this run read.
func (s SourceSummary) MigrateCommand(flags ...string) []string {
	command := append([]string{"nsgtidy", "migrate", "--terraform", nsg.PathWord(s.Path)}, flags...)
	if s.Environment != "" {
		return append(command, "--environment", s.Environment)
	}
	for _, entry := range s.BackendConfig {
		command = append(command, "--backend-config", entry)
	}
	for _, path := range s.VarFiles {
		command = append(command, "--var-file", nsg.PathWord(path))
	}
	return command
}

// Cause is the Reason without the source's own name and path, which an error usually
// quotes. Sources that failed alike have the same cause.
func (s SourceSummary) Cause() string {
	return strings.ReplaceAll(strings.ReplaceAll(s.Reason, s.Name, ""), s.Path, "")
}

// Source is what one folder in one workspace, one state or one plan says.
type Source struct {
	SourceSummary
	// Owner identifies the state, and is the same for a folder and its state file. It defaults to Name.
	Owner  string
	IsPlan bool
	// IsOtherRoot is set for a root module of the repository that the user did not name. Only its
	// HCL and a local state were read, and any gap in those becomes a [Doubt].
	IsOtherRoot bool
	// IsVarFile is set if Path is a var-file that nobody named and that cannot be read.
	IsVarFile bool
	// Unread is why the source could not be read. It may then declare any rule.
	Unread error
	// Locked is set while an apply holds the lock of a local state.
	Locked bool
	// MayBeStale is set for a terraform.tfstate in a folder that has a remote backend.
	MayBeStale bool
	// Groups has one element for each NSG that the source declares, or declares
	// rules for.
	Groups []GroupClaims
	// Absent holds the NSGs that the code surely declares and the state lacks. They declare
	// nothing for a live NSG, and count only if Azure lacks the NSG too.
	Absent []*GroupClaims
	// Unlocated is like Absent, for NSGs whose name, resource group or subscription is not known.
	Unlocated []nsg.Origin
	// Attachments may be for NSGs that are not among Groups.
	Attachments []Attachment
	// Loose holds the claims that are not tied to one of Groups.
	Loose []LooseClaim
}

// LooseClaim is a claim on every NSG that fits, even in another source.
type LooseClaim struct {
	Claim
	// Group has the parts of the NSG's id that are known. An empty part fits all.
	Group nsg.ID
	// InOwnGroup is set if the rule refers to an NSG resource of its own root.
	InOwnGroup bool
}

// GroupClaims is what one source says about one NSG.
type GroupClaims struct {
	// ID lacks the subscription where a plan does not know it yet.
	ID nsg.ID
	// Resource is the NSG's own resource. Its Address is empty if the source only has
	// rules for the NSG.
	Resource nsg.Origin
	// HCLSeen is set if the block of that resource was read.
	HCLSeen     bool
	Enforcement Enforcement
	// NamesFromVariables is set if the inline rules, or the lack of any, follow
	// from root variables that the apply may have had other values for.
	NamesFromVariables bool
	// SensitiveTags is set if Terraform marks any of the NSG's tags sensitive.
	SensitiveTags bool
	// MirrorCounts is set if the mirror, even an empty one, stands in for inline rules
	// whose names are not known. Any [Mirrored] claim says the same.
	MirrorCounts bool
	// EmptyByDefault is set if a variable's default leaves the NSG without inline rules.
	EmptyByDefault bool
	// Deposed is set if the state holds a deposed rule of this NSG.
	Deposed bool
	// Claims can hold a name twice, as when the code gives a rule another address.
	Claims []Claim
}

// Enforcement says what an apply does about the rules in an NSG's own block.
type Enforcement int

const (
	// EnforcementUnknown means that neither HCL nor a plan shows it.
	EnforcementUnknown Enforcement = iota
	// NoInlineRules means that an apply leaves the NSG's rules alone.
	NoInlineRules
	// Enforced means that an apply makes the inline rules the whole set.
	Enforced
	// Ignored means that there are inline rules, under ignore_changes.
	Ignored
)

// Marks returns the fields that Terraform marks sensitive. A claim that only protects a name
// sets Sensitive as a precaution, to keep that name out of stored files, and has no marks.
func (c *Claim) Marks() nsg.Fields {
	if c.Kind.Declares() || c.Kind.IsLeaving() || c.Expected {
		return c.Sensitive
	}
	return 0
}
