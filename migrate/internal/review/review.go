// Package review says what a Terraform plan does to security rules, and whether
// its apply will fail. It does no I/O.
//
// Start with [Run]. It sorts the plan's resources into groups (place.go, sites.go),
// works out each group's rules before and after the apply (group.go), and describes
// the difference (changes.go, traffic.go). The other files hold the checks.
//
// A false alarm costs as much as a miss, so a check claims nothing that rests on
// a value or a live rule that the plan does not show. It says so instead, with
// [group.doubt]. Text about a rule comes only from [rule.label] and [rule.show],
// which keep sensitive values back.
package review

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/claims"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// What stands for a value that cannot be shown.
const (
	unknownText   = "(known after apply)"
	sensitiveText = "(sensitive)"
)

// Options is what a review knows besides the plan.
type Options struct {
	// Policy has the external rules, the contracts and the waivers.
	Policy *policy.Policy
	// UnreadPolicies says why files that may add to it could not be read.
	UnreadPolicies []error
	// Replay is nil if there are no flow logs.
	Replay Replay
	// Dir is the configuration's folder, for the commands that hints suggest.
	Dir string
	// Base is the folder that the paths of the plan's Config start from, if that
	// is not the working folder.
	Base string
}

// Group, Change and Traffic have the fields of package migrate's ReviewedGroup,
// ReviewedChange and ReviewedTraffic, which say what each means.
type (
	// Group is what a plan does to one security group.
	Group struct {
		ID, Name, ResourceGroup string
		Address, Action         string
		Changes                 []Change
		Cosmetic                int
		CosmeticCure            string
		Imports                 int
		Traffic                 []Traffic
		TrafficKnown            bool
		TrafficNote             string
		Findings                []nsg.Finding
		Unchecked               bool
		Contracts               []string
		Coverage                *nsg.Coverage
	}
	// Change is a real change to one rule.
	Change struct {
		Name, Action          string
		PreviousName, Summary string
		Fields                []nsg.Difference
		Address, File         string
		Line                  int
	}
	// Traffic describes flows whose verdict changes.
	Traffic struct {
		Effect        nsg.Effect
		Description   string
		Example       *nsg.Flow
		Before, After string
		DependsOn     []string
	}
)

// The values of [Change.Action].
const (
	added   = "add"
	removed = "remove"
	changed = "change"
	renamed = "rename"
)

// Run reviews every group that the plan has, has rules for, or attaches anew.
func Run(ctx context.Context, plan *terraform.Plan, opts Options) ([]Group, error) {
	in := &input{
		Plan: plan, Options: opts, enforcements: claims.NewEnforcements(ctx, plan),
		needs: dependencies(plan), drift: driftOf(plan), locks: lastingLocks(plan),
	}
	in.indexNetwork()
	groups, rest := place(in), &group{in: in}
	for _, g := range groups {
		g.settle()
	}
	noteInfluences(groups, rest)
	rest.noteOmissions()
	rest.noteUnappliedPolicy(groups)
	for _, g := range groups {
		g.describeChanges()
		g.describeTraffic()
		g.check()
	}
	if opts.Replay != nil {
		if err := checkCuts(groups, opts.Replay); err != nil {
			return nil, err
		}
	}

	reviewed := each(groups, (*group).result)
	slices.SortStableFunc(reviewed, func(a, b Group) int {
		return cmp.Or(strings.Compare(a.ResourceGroup, b.ResourceGroup), strings.Compare(a.Name, b.Name))
	})
	if len(rest.findings) > 0 {
		reviewed = append(reviewed, rest.asAnyGroup())
	}
	// An evaluation that was cut short gives unknown values.
	return append(reviewed, reviewAWS(in)...), ctx.Err()
}

// input is what all groups share.
type input struct {
	*terraform.Plan
	Options
	enforcements claims.Enforcements
	needs        needs
	drift        drift
	locks        []networkChange
	// network indexes the plan's Network by address. remade holds the keys of the places that are replaced.
	network map[string]*networkChange
	remade  map[string]bool
}

func (g *group) result() Group {
	g.conclude()
	id := g.shownID()
	out := Group{
		ID: id.String(), Name: id.Name, ResourceGroup: id.ResourceGroup, Address: g.address(), Action: g.actionName(),
		Changes: g.changes, Imports: g.countImports(), Traffic: g.traffic,
		Findings: g.findings, Unchecked: slices.ContainsFunc(g.findings, isUnchecked),
		Contracts: g.contracts, Coverage: g.coverage,
	}
	out.Cosmetic, out.CosmeticCure = g.countCosmetic()
	notes := g.doubts
	if !g.remains() {
		notes = append(notes, "the group is destroyed, so it no longer filters anything")
	}
	out.TrafficKnown, out.TrafficNote = len(notes) == 0, strings.Join(notes, "; ")
	return out
}

func (g *group) check() {
	g.checkValidity()
	g.checkImports()
	g.checkAttachments()
	if !g.unplaced {
		g.checkWipes()
		g.checkMixedOwnership()
		g.checkMovesInline()
		g.checkGroupName()
		g.checkNames()
		g.checkRace()
		g.checkPriorities()
		g.checkLimits()
		g.checkLocks()
		g.checkOrphans()
		g.checkGaps()
		g.checkRestores()
		g.noteRevertedDrift()
	}
	g.judgeChanges()
	g.noteBlindSpots()
}

// report records a finding about the resource at an address.
func (g *group) report(address string, f nsg.Finding) {
	f.File, f.Line = g.in.position(address)
	if f.File == "" { // the plan removes the block
		f.File, f.Line = g.in.position(g.address())
	}
	if f.File == "" {
		f.File, f.Line = g.in.nearestPosition(address)
	}
	g.findings = append(g.findings, f)
}
