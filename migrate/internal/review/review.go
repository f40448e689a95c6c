// Package review says what a Terraform plan does to security rules, and whether
// its apply will fail. It does no I/O.
//
// Start with [Run]. It sorts the plan's resources by NSG (place.go, sites.go), plays
// each NSG's apply (outcome.go), and runs the [checks] on the result. The checks here
// are about the apply itself: its order, and its failures. judge.go hands the rules
// before and after to the checks that every command shares.
//
// A false alarm costs as much as a miss. So a check reports nothing that rests on a
// value or a live rule that the plan does not show, and calls [findings.doubt] instead.
// Text about a rule comes only from its label and from [nsg.PartialRule.Show], which
// keep sensitive values back.
package review

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/claims"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/leftbehind"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
)

// Options is what a review knows besides the plan.
type Options struct {
	Policy *policy.Policy
	// UnreadPolicies says why files that may add to the policy could not be read.
	UnreadPolicies []error
	// Replay is nil if there are no flow logs.
	Replay Replay
	// History asks Git which of some NSGs' rules were once declared inline. It may be nil.
	History func([]leftbehind.NSG) []declared.History
	// Dir is the configuration's folder, for the commands that hints suggest.
	Dir string
	// Base is the folder that the paths of the plan's Config start from, if that
	// is not the working folder.
	Base string
}

// checks each add what they find in the plan for one NSG. None changes that plan or
// reads another's findings, so their order is only the order of the report.
var checks = []func(*nsgPlan, *findings){
	noteInfluences,
	checkValidity,
	checkImports,
	checkAttachments,
	checkResourceGroup,
	onceIdentified(checkWipes),
	onceIdentified(checkMixedOwnership),
	onceIdentified(checkMovesInline),
	onceIdentified(checkNSGName),
	onceIdentified(checkRuleNames),
	onceIdentified(checkRace),
	onceIdentified(checkPriorities),
	onceIdentified(checkLimits),
	onceIdentified(checkLocks),
	onceIdentified(checkLeftovers),
	onceIdentified(checkGaps),
	onceIdentified(checkRestores),
	onceIdentified(noteRevertedDrift),
	judgeRules,
	noteBlindSpots,
}

// onceIdentified skips a check for rules whose NSG is unknown, since those may be in several.
func onceIdentified(check func(*nsgPlan, *findings)) func(*nsgPlan, *findings) {
	return func(n *nsgPlan, found *findings) {
		if !n.unplaced {
			check(n, found)
		}
	}
}

// Run reviews every NSG that the plan has, has rules for, or attaches anew.
func Run(ctx context.Context, plan *terraform.Plan, opts Options) ([]Group, error) {
	in := &input{
		Plan: plan, Options: opts, enforcements: claims.NewEnforcements(ctx, plan),
		needs: dependencies(plan), drift: driftOf(plan), locks: lastingLocks(plan),
	}
	plans := place(in)
	for _, n := range plans {
		n.play()
	}
	findDroppedRules(plans, opts.History)
	influences := shareInfluences(in, plans)

	// The solver cannot be interrupted, and one NSG can keep it busy for seconds.
	reviews := make([]*nsgReview, len(plans))
	err := parallel.Until(ctx, func() error {
		return parallel.Try(ctx, len(plans), 1, func(_ context.Context, i int) error {
			reviews[i] = reviewNSG(plans[i])
			return nil
		})
	})
	if err != nil {
		return nil, err
	}
	if opts.Replay != nil {
		if err := checkCuts(reviews, opts.Replay); err != nil {
			return nil, err
		}
	}

	groups := lists.Map(reviews, (*nsgReview).result)
	slices.SortStableFunc(groups, func(a, b Group) int {
		return cmp.Or(strings.Compare(a.ResourceGroup, b.ResourceGroup), strings.Compare(a.Name, b.Name))
	})
	// An evaluation that was cut short gives unknown values, so its result is void.
	return append(groups, reviewRest(in, plans, influences)...), context.Cause(ctx)
}

// input is what the plans of all NSGs share.
type input struct {
	*terraform.Plan
	Options
	enforcements claims.Enforcements
	needs        needs
	drift        drift
	locks        []networkChange
}

// nsgReview is what was found in the plan for one NSG.
type nsgReview struct {
	*nsgPlan
	found    findings
	traffic  []Traffic
	coverage *nsg.Coverage
}

func reviewNSG(n *nsgPlan) *nsgReview {
	r := &nsgReview{nsgPlan: n, found: slices.Clone(n.placementFindings)}
	r.traffic = compareTraffic(n, &r.found)
	for _, check := range checks {
		check(n, &r.found)
	}
	return r
}

func (r *nsgReview) result() Group {
	id := r.shownID()
	imports := lists.Filter(r.standalone, func(s *resource) bool { return s.Importing && s.before != nil })
	out := Group{
		ID: id.String(), Name: id.Name, ResourceGroup: id.ResourceGroup, Address: r.address(), Action: r.actionName(),
		Changes: r.changes, Imports: len(imports), Traffic: r.traffic, Coverage: r.coverage,
		Findings: r.conclude(r.found),
	}
	out.Cosmetic, out.CosmeticCure = r.countCosmetic()
	out.Unchecked = slices.ContainsFunc(out.Findings, func(f nsg.Finding) bool { return f.Code == notChecked.Code })
	out.Contracts, out.ContractResults = r.contractResults(out.Findings)
	notes := r.found.doubts()
	if !r.remains() {
		notes = append(notes, "the NSG is destroyed, so it no longer filters anything")
	}
	out.TrafficKnown = len(notes) == 0
	out.TrafficNote = strings.Join(notes, "; ")
	return out
}

// conclude gives findings their place in the HCL, applies the waivers, and puts the gravest first.
func (n *nsgPlan) conclude(found findings) []nsg.Finding {
	var located []nsg.Finding
	for _, f := range found {
		if f.Code != "" {
			f.File, f.Line = n.locate(f.address)
			located = append(located, f.Finding)
		}
	}
	located = check.Waive(n.in.Policy, n.id, located)
	slices.SortStableFunc(located, func(a, b nsg.Finding) int { return b.Severity.Compare(a.Severity) })
	return located
}

// findings collects what checks find.
type findings []finding

type finding struct {
	// Finding is zero for a doubt that is not worth one.
	nsg.Finding
	// address is that of the resource to blame.
	address string
	// doubt is set if the finding is a reason why traffic is not fully known.
	doubt string
}

func (found *findings) add(address string, f nsg.Finding) {
	*found = append(*found, finding{Finding: f, address: address})
}

// doubt adds a reason why the NSG's traffic is not fully known. The reason is a clause in lower case.
func (found *findings) doubt(address, reason, hint string) {
	f := notChecked.New("Traffic was not fully checked: "+reason+".", hint)
	*found = append(*found, finding{Finding: f, address: address, doubt: reason})
}

func (found findings) doubts() []string {
	return lists.Without(lists.Map(found, func(f finding) string { return f.doubt }), "")
}

// kind registers a kind of finding that only a review reports.
func kind(k check.Kind) *check.Kind {
	k.Commands = []string{"review"}
	return check.Register(k)
}
