package check

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// changeChecks run on every [Change]. Each reports only the problems that the change introduces.
var changeChecks = []func(*Change) []nsg.Finding{
	findBrokenContracts,
	findBlockedServices,
	findOverrides,
	findExposures,
	findShadows,
}

// Change holds an NSG's rules before and after a cleanup, a restore or a Terraform apply. It can also compare a
// baseline's rules with today's.
type Change struct {
	Cause Cause
	// Before is nil if there are no earlier rules to compare with, as for a new
	// NSG or an audit. Everything that is wrong with After is then reported.
	Before, After *Version
	// Contracts and Services say what the rules must let through or stop. Leave
	// them out unless After has all of the NSG's rules.
	Contracts []*policy.Demand
	Services  []Service
	// When is the start of each message, such as "After the apply". It is empty for today's rules.
	When string
	// Where is a phrase for messages, such as " on the subnet app". It is set if a subnet or an interface gets
	// another NSG.
	Where string
	// IsSecret reports whether an example flow in the given direction could reveal a sensitive value. It may be nil.
	IsSecret func(nsg.Direction) bool

	// scope limits the globs in a cleanup's hints to this NSG.
	scope names.Scope
	// space and lists are built on first use, since most checks end before they need the solver.
	space *traffic.Space
	lists map[*Version]traffic.List
	// err is set once a query has reached the solver's work limit.
	err error
}

// Cause is the event that changes the rules.
type Cause int

// The causes. Observed means that the live rules are checked as they are, or compared with a baseline.
const (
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
	// Declared holds the rules as Terraform declares them.
	Declared []nsg.Rule

	// exposures caches [Change.exposuresOf].
	exposures map[string][]port
}

// Role describes how a rule relates to the NSG's Terraform code.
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

func (v *Version) role(index int) Role {
	if v.Roles == nil {
		return RoleOther
	}
	return v.Roles[index]
}

// Undecided is the kind of finding for a query that reached the solver's work limit.
var Undecided = Register(Kind{
	Code: "undecided", Severity: nsg.SeverityWarning, Guard: true,
	Commands: []string{"audit", "clean", "restore"},
	Title:    "The rules are too complex to compare",
	Meaning:  "The comparison reached its work limit. That refuses a deletion, and is otherwise a warning.",
	Advice:   "Simplify the rules that overlap, or `--keep` the orphans concerned.",
})

const simplifyHint = "Simplify the rules that overlap."

// Judge runs the checks on a change. Its only error is [traffic.ErrUndecided]. Findings returned with that error
// are correct, but may be incomplete.
func Judge(c *Change) ([]nsg.Finding, error) {
	findings := runAll(c, changeChecks)
	return findings, c.err
}

// solver returns a [traffic.Space] that has every rule of the change.
func (c *Change) solver() *traffic.Space {
	if c.space == nil {
		before := cmp.Or(c.Before, &Version{})
		c.space = traffic.NewSpace(c.After.Rules, c.After.Declared, before.Rules, before.Declared)
	}
	return c.space
}

// list returns a version's rules as a cached [traffic.List].
func (c *Change) list(v *Version) traffic.List {
	if c.lists == nil {
		c.lists = map[*Version]traffic.List{}
	}
	if _, isBuilt := c.lists[v]; !isBuilt {
		c.lists[v] = c.solver().List(v.Rules)
	}
	return c.lists[v]
}

// noteLimit records the solver's first error. The check may then continue as if no flow was found.
func (c *Change) noteLimit(err error) { c.err = cmp.Or(c.err, err) }

// onlyNew runs a check on both versions, and returns only the findings that the change introduces.
func (c *Change) onlyNew(check func(*Version) []nsg.Finding) (news []nsg.Finding) {
	findings := check(c.After)
	if c.Before == nil || len(findings) == 0 {
		return findings
	}
	MarkNew(findings, check(c.Before))
	for _, f := range findings {
		if f.New {
			f.New = false // reports use New only for comparisons with a baseline
			news = append(news, f)
		}
	}
	return news
}

// sentence formats a lower-case clause as a full sentence, which starts with c.When if that is set.
func (c *Change) sentence(format string, args ...any) string {
	clause := fmt.Sprintf(format, args...)
	if c.When == "" {
		return strings.ToUpper(clause[:1]) + clause[1:] + "."
	}
	return c.When + ", " + clause + "."
}

func (c *Change) isSecret(d nsg.Direction) bool { return c.IsSecret != nil && c.IsSecret(d) }

// verb returns "allow" or "deny".
func verb(a nsg.Access) string { return strings.ToLower(string(a)) }
