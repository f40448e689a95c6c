// Package declared records which Terraform sources name an NSG's rules, and how certain that knowledge is. It
// uses no Terraform type.
//
// Package claims turns each folder, state or Terraform plan into a [Source] of [Claim] values. A [Set] holds the
// sources of a run, and [Set.Ownership] merges their claims for one NSG.
package declared

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Claim is a mention of a rule in a Terraform source. Any claim keeps the live rule of that name from being an orphan.
type Claim struct {
	// PartialRule.Name is empty if the rule's name cannot be evaluated.
	nsg.PartialRule
	// Origin's Source is filled in by [Set.Add].
	Origin nsg.Origin
	Kind   ClaimKind
	// FromState holds the fields whose values come only from a state. A refresh copies manual changes into the
	// state, so these fields can equal the live rule even if it has drifted.
	FromState nsg.Fields
	// Blocker is the expression that prevented evaluating the rule's name or values. It may be nil.
	Blocker *Expression
	// Planned is set if the claim comes from a change in a Terraform plan, and not from the plan's prior state.
	Planned bool
	// Expected is set on an [Unapplied] claim if the code surely declares the rule for this NSG.
	Expected bool
	// [Set.Add] copies OnlyProtects from the source, and sets OtherRoot to its Path if [Source.IsOtherRoot] is set.
	OnlyProtects bool
	OtherRoot    string
}

// Expression is an expression in the HCL that could not be evaluated.
type Expression struct {
	// Text is a reference or a call, such as data.http.office.
	Text string
	File string
	Line int
	// IsVariable is set for a root variable with no value, and HasVarFile if the user supplied variables for the run.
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

// ClaimKind is the way in which a source names a rule. Its values are stored in saved plans.
type ClaimKind string

// The kinds that declare a rule, so that it is managed.
const (
	// Standalone is a rule's own resource, in a state or a plan.
	Standalone ClaimKind = "standalone"
	// Inline is a rule inside the NSG's own resource block, as read from the HCL or a Terraform plan.
	Inline ClaimKind = "inline"
	// Mirrored is a rule in the "mirror": the NSG's security_rule list in a state, into which a refresh copies every
	// live rule, declared or not. It is used only if nothing else shows which rules are inline.
	Mirrored ClaimKind = "mirrored"
)

// The kinds that protect a rule from deletion, but do not declare it.
const (
	// Dropped is a rule that is in the state but was removed from the code or the Terraform plan, so the next apply
	// destroys it. Released is similar, but the apply leaves the rule in Azure and stops managing it.
	Dropped  ClaimKind = "dropped"
	Released ClaimKind = "released"
	// Unapplied is a rule resource that is in the code but not in the state.
	Unapplied ClaimKind = "unapplied"
	Import    ClaimKind = "import"
	// Action is an azapi_resource_action, and Template a template deployment.
	Action   ClaimKind = "action"
	Template ClaimKind = "template"
)

// Declares reports whether a claim of this kind means that the rule should exist in Azure.
func (k ClaimKind) Declares() bool { return k == Standalone || k == Inline || k == Mirrored }

// Vouches reports whether the claim is enough to call its rule declared.
func (c *Claim) Vouches() bool {
	if !c.OnlyProtects {
		return c.Kind.Declares()
	}
	// The mirror of an OnlyProtects source does not count, since it may hold rules made by hand. Its Dropped rules
	// do count: its code was evaluated without its own variables, so they may well be declared.
	return c.Kind == Standalone || c.Kind == Inline || c.Kind == Dropped && !c.Planned
}

// IsLeaving reports whether the next apply takes the rule out of Terraform.
func (k ClaimKind) IsLeaving() bool { return k == Dropped || k == Released }

// SourceState is the outcome of reading a source.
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
	// Unread is the error from reading the source, if any. An unread source may declare any rule.
	Unread error `json:"-"`
	// OnlyProtects is set if the user did not ask for the source, such as a folder's other workspaces. Its rules are
	// never orphans, but it adds no NSG to the run, and its rules supersede no others.
	OnlyProtects bool `json:"onlyProtects,omitzero"`
	// Environment is the name of the source's entry in .nsgtidy.yaml, if it has one.
	Environment string `json:"environment,omitempty"`
	// Workspace is empty for a file.
	Workspace string `json:"workspace,omitempty"`
	// Path is the file or the folder. Selected is false only if the source is not the folder's selected workspace.
	// Name then includes the workspace.
	Path     string `json:"-"`
	Selected bool   `json:"-"`
	// Files are the files that were read for the source.
	Files []string `json:"-"`
	// NSGs are the NSGs that the source declares, or declares rules for.
	NSGs []nsg.ID `json:"-"`
	// Program is the terraform, tofu or terragrunt that a folder is run with.
	// It is empty for any other source.
	Program string `json:"-"`
	// VarFiles are the var-files that a folder was read with, from flags and from its environment.
	VarFiles []string `json:"-"`
	// Flags make another nsgtidy command read the folder as this run did. Secret values are replaced.
	Flags []string `json:"-"`
	// Exports are the run's --from files. A command that adopts rules must read the NSGs from them too.
	Exports []string `json:"-"`
	// NeedsInit is set if the folder needs an init before Program can reach this state.
	NeedsInit bool `json:"-"`
	// Rewritable is set if Path is a root module that can be passed to "nsgtidy migrate".
	Rewritable bool `json:"-"`
}

// MigrateCommand returns the "nsgtidy migrate" command line for a Rewritable source. adoptFlags, if there are any,
// choose the live rules to declare.
func (s SourceSummary) MigrateCommand(adoptFlags ...string) []string {
	command := slices.Concat([]string{"nsgtidy", "migrate", "--terraform", nsg.PathWord(s.Path)}, adoptFlags, s.Flags)
	if len(adoptFlags) == 0 {
		return command
	}
	for _, path := range s.Exports {
		command = append(command, "--from", path)
	}
	return command
}

// Cause returns Reason without the source's name and path, which an error usually quotes. Sources that failed in
// the same way therefore have the same cause.
func (s SourceSummary) Cause() string {
	return strings.ReplaceAll(strings.ReplaceAll(s.Reason, s.Name, ""), s.Path, "")
}

// Source holds the claims of one state, one Terraform plan, or one folder in one workspace.
type Source struct {
	SourceSummary
	// Owner identifies the state, and is the same for a folder and its state file. It defaults to Name.
	Owner  string
	IsPlan bool
	// IsOtherRoot is set for a root module of the repository that the user did not name. Only its HCL and any local
	// state were read. If those are unreadable or incomplete, the result is a [Doubt].
	IsOtherRoot bool
	// DoubtKind is the kind of [Doubt] that the source causes, if it has IsOtherRoot and Unread set.
	DoubtKind DoubtKind
	// Locked is set while an apply holds the lock of a local state.
	Locked bool
	// MayBeStale is set for a terraform.tfstate in a folder that has a remote backend.
	MayBeStale bool
	// Groups has one element for each NSG that the source declares, or declares rules for.
	Groups []GroupClaims
	// Absent holds the NSGs that the code surely declares but the state lacks. They are ignored for a live NSG, and
	// used only if Azure lacks the NSG too.
	Absent []*GroupClaims
	// Unlocated is like Absent, for NSGs whose name, resource group or subscription is not known.
	Unlocated []nsg.Origin
	// Attachments may be for NSGs that are not among Groups.
	Attachments []Attachment
	// Loose holds the claims that are not tied to one of Groups.
	Loose []LooseClaim
}

// LooseClaim is a claim whose NSG is not identified. It applies to every NSG that fits Group, even another source's.
type LooseClaim struct {
	Claim
	// Group holds the known parts of the NSG's id. An empty part matches anything.
	Group nsg.ID
	// InOwnGroup is set if the rule refers to an NSG resource in the same root module.
	InOwnGroup bool
	// IsUnlikely is set if the rule's block is switched off, or if its code may choose its own root module's NSG.
	IsUnlikely bool
}

// GroupClaims holds one source's claims and other facts about one NSG.
type GroupClaims struct {
	// ID has no subscription if it comes from a Terraform plan that does not know the subscription yet.
	ID nsg.ID
	// Resource is the NSG's own resource. Its Address is empty if the source only has rules for the NSG.
	Resource nsg.Origin
	// HCLSeen is set if the HCL block of Resource was read.
	HCLSeen     bool
	Enforcement Enforcement
	// NamesFromVariables is set if root variables determine which inline rules exist, if any, and the last apply may
	// have used other values for those variables.
	NamesFromVariables bool
	// SensitiveTags is set if Terraform marks any of the NSG's tags sensitive.
	SensitiveTags bool
	// MirrorCounts is set if the names of the inline rules are unknown, so the state's list is used instead, even if
	// that list is empty. Any [Mirrored] claim implies the same.
	MirrorCounts bool
	// EmptyByDefault is set if a variable's default leaves the NSG without inline rules.
	EmptyByDefault bool
	// Deposed is set if the state holds a deposed rule of this NSG.
	Deposed bool
	// Claims can hold a rule's name twice, as when the code moves the rule to another resource address.
	Claims []Claim
}

// Enforcement describes how an apply treats an NSG's inline rules.
type Enforcement int

const (
	// EnforcementUnknown means that neither the HCL nor a Terraform plan shows how they are treated.
	EnforcementUnknown Enforcement = iota
	// NoInlineRules means that an apply leaves the NSG's rules alone.
	NoInlineRules
	// Enforced means that an apply replaces all of the NSG's rules with the inline rules.
	Enforced
	// Ignored means that there are inline rules, under ignore_changes.
	Ignored
)

// IsOnlyAName reports whether the claim protects a name and says nothing about the rule's values, as an import does.
func (c *Claim) IsOnlyAName() bool { return !c.Kind.Declares() && !c.Kind.IsLeaving() && !c.Expected }

// Marks returns the fields that Terraform marks sensitive. A claim that is only a name has the name in Sensitive
// merely to keep it out of stored files, so Marks leaves that out.
func (c *Claim) Marks() nsg.Fields {
	if c.IsOnlyAName() {
		return c.Sensitive &^ nsg.FieldName
	}
	return c.Sensitive
}
