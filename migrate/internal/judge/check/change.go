package check

import (
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// changeChecks judge every [Change]. Each reports what is wrong with the rules
// after the change, and was not wrong before it.
var changeChecks = []func(*Change) []nsg.Finding{
	findBrokenContracts,
	findBlockedServices,
	findOverrides,
	findExposures,
	findShadows,
}

// Change is the rules that some traffic meets before and after an event: a
// cleanup, a restore, the apply of a Terraform plan, or the time since a baseline.
type Change struct {
	Cause Cause
	// Before is nil if there are no earlier rules to compare with, as for a new
	// NSG or an audit. Everything that is wrong with After is then reported.
	Before, After *Version
	// Contracts and Services say what the rules must let through or stop. Leave
	// them out unless After has all of the NSG's rules.
	Contracts []*policy.Demand
	Services  []Service
	// When opens each message, as in "After the apply". It is empty for today's rules.
	When string
	// Where is set if a subnet or an interface gets another NSG, as in " on the subnet app".
	Where string
	// IsSecret reports whether an example of a direction's traffic could give a
	// sensitive value away. It may be nil.
	IsSecret func(nsg.Direction) bool

	// space is built on first use, since most checks end before they need the solver.
	space *traffic.Space
	// err is set once a question has reached the solver's work limit.
	err error
}

// Cause is the event that changes the rules.
type Cause int

// The causes.
const (
	// Observed is for the live rules, alone or against a baseline.
	Observed Cause = iota
	Cleanup
	Restore
	Apply
)

// Version is an NSG's rules at one moment.
type Version struct {
	Rules []nsg.Rule
	// Roles has an element for each rule. It is nil if ownership does not matter.
	Roles []Role
	// Declared holds the rules as Terraform wants them.
	Declared []nsg.Rule

	// exposures caches [Change.exposuresOf].
	exposures map[string][]port
}

// Role is what a rule is to the NSG's Terraform code.
type Role int

// The roles.
const (
	// RoleOther is for another controller's rule, or a rule of unknown owner.
	RoleOther Role = iota
	RoleDeclared
	RoleKept
	// RoleLeftover is an orphan, or a duplicate of a declared rule.
	RoleLeftover
	// RoleUnmanaged is any other rule that nobody declares.
	RoleUnmanaged
)

// RoleOf returns the role of a live rule.
func RoleOf(r *classify.Rule) Role {
	switch {
	case r.Status == classify.Managed || r.Status == classify.Drifted:
		return RoleDeclared
	case r.Status == classify.Kept:
		return RoleKept
	case r.Status == classify.Orphan || r.Status == classify.Unmanaged && r.SupersededBy != "":
		return RoleLeftover
	case r.Status == classify.Unmanaged:
		return RoleUnmanaged
	}
	return RoleOther
}

func (r Role) isUndeclared() bool { return r == RoleLeftover || r == RoleUnmanaged }

// role returns the role of the rule at an index.
func (v *Version) role(index int) Role {
	if v.Roles == nil {
		return RoleOther
	}
	return v.Roles[index]
}

// Undecided is the kind of a question that reached the solver's work limit.
var Undecided = Register(Kind{
	Code: "undecided", Severity: nsg.SeverityWarning, Guard: true,
	Commands: []string{"audit", "clean", "restore"},
	Title:    "The rules are too complex to compare",
	Meaning:  "The comparison reached its work limit. That refuses a deletion, and is otherwise a warning.",
	Advice:   "Simplify the rules that overlap, or `--keep` the orphans concerned.",
})

// Judge runs the checks on a change. Its only error is [traffic.ErrUndecided].
// The findings beside that error are right, but there may be more.
func Judge(c *Change) ([]nsg.Finding, error) {
	var findings []nsg.Finding
	for _, check := range changeChecks {
		findings = append(findings, check(c)...)
	}
	return findings, c.err
}

// solver returns a space that has every rule of the change.
func (c *Change) solver() *traffic.Space {
	if c.space == nil {
		lists := [][]nsg.Rule{c.After.Rules, c.After.Declared}
		if c.Before != nil {
			lists = append(lists, c.Before.Rules, c.Before.Declared)
		}
		c.space = traffic.NewSpace(lists...)
	}
	return c.space
}

// noteLimit records the solver's error. The answer beside it is "none found".
func (c *Change) noteLimit(err error) {
	if err != nil {
		c.err = err
	}
}

func (c *Change) find(q traffic.Query) *traffic.Witness {
	witness, err := c.solver().Find(q)
	c.noteLimit(err)
	return witness
}

// onlyNew runs a check on both versions, and keeps the findings that the change brings.
func (c *Change) onlyNew(check func(*Version) []nsg.Finding) []nsg.Finding {
	findings := check(c.After)
	if c.Before == nil || len(findings) == 0 {
		return findings
	}
	MarkNew(findings, check(c.Before))
	findings = slices.DeleteFunc(findings, func(f nsg.Finding) bool { return !f.New })
	for i := range findings {
		findings[i].New = false // that mark is for a baseline
	}
	return findings
}

// sentence makes a message of a clause that starts in lower case.
func (c *Change) sentence(clause string) string {
	if c.When == "" {
		return strings.ToUpper(clause[:1]) + clause[1:] + "."
	}
	return c.When + ", " + clause + "."
}

func (c *Change) isSecret(direction nsg.Direction) bool {
	return c.IsSecret != nil && c.IsSecret(direction)
}

// verb is what a rule of this access does to traffic.
func verb(a nsg.Access) string { return strings.ToLower(string(a)) }
