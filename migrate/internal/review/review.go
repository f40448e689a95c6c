// Package review reports what a Terraform plan does to security rules, and whether its apply will fail. It does no I/O.
//
// Start with [Run]. It groups the plan's resources by NSG (sort.go, places.go), computes each NSG's rules after
// the apply (outcome.go), and runs the [checks] on the result. The checks here are about the apply itself: its
// order, and its failures. judge.go passes the rules before and after to the checks that every command shares.
//
// A false alarm costs as much as a miss. So a check reports nothing that depends on a value or a live rule that
// the plan does not show, and calls [findings.doubt] instead. Text about a rule comes only from its label (see
// [rule]) and from [nsg.PartialRule.Show], which hide sensitive values.
package review

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/sensitive"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/claims"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/leftbehind"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/parallel"
)

// Options holds a review's inputs other than the Terraform plan.
type Options struct {
	Policy *policy.Policy
	// UnreadPolicies holds an error for each file that may add to the policy but could not be read.
	UnreadPolicies []error
	// Replay is nil if there are no flow logs.
	Replay Replay
	// History looks up in Git which rules of the given NSGs were once declared inline. It may be nil.
	History func([]leftbehind.NSG) []declared.History
	// OtherRoots returns the claims of the repository's other root modules. It may be nil.
	OtherRoots func() *declared.Set
	// Dir is the configuration's folder, for the commands that hints suggest.
	Dir string
	// PolicyFlags are the run's flags that protect rules. A suggested audit or cleanup must have them too.
	PolicyFlags []string
	// Base is the folder that the paths in the plan's Config are relative to. Empty means the working folder.
	Base string
}

// input is the whole Terraform plan, with the indexes that every [nsgPlan] shares.
type input struct {
	*terraform.Plan
	Options
	index        terraform.Index[*nsgPlan]
	enforcements claims.Enforcements
	graph        graph
	secrets      sensitive.Secrets
	// beforeRefresh maps the address of each resource that drifted to its rules in the state before the refresh.
	beforeRefresh map[string][]*rule
	// instanceCounts maps the address of each rule block to the number of its instances in the plan.
	instanceCounts map[string]int
	// locks holds the management locks that stay in place throughout the apply.
	locks []networkChange
}

// checks run on each NSG. No check reads another check's findings, so their order affects only the order of the
// report, and which free priority each hint suggests.
var checks = []func(*nsgPlan, *findings){
	compareTraffic,
	noteInfluences,
	checkValidity,
	checkImports,
	checkAttachments,
	checkResourceGroup,
	ifNSGKnown(checkWipes),
	ifNSGKnown(checkMixedOwnership),
	ifNSGKnown(checkMovesInline),
	ifNSGKnown(checkNSGName),
	ifNSGKnown(checkRuleNames),
	ifNSGKnown(checkRace),
	ifNSGKnown(checkPriorities),
	ifNSGKnown(checkLimits),
	ifNSGKnown(checkLocks),
	ifNSGKnown(checkLeftovers),
	ifNSGKnown(checkGaps),
	ifNSGKnown(checkRestores),
	ifNSGKnown(noteRevertedDrift),
	judgeRules,
	noteBlindSpots,
}

// ifNSGKnown skips a check for a stand-in ([nsgPlan.isStandIn]), whose rules may belong to different NSGs.
func ifNSGKnown(check func(*nsgPlan, *findings)) func(*nsgPlan, *findings) {
	return func(n *nsgPlan, found *findings) {
		if !n.isStandIn {
			check(n, found)
		}
	}
}

// Run reviews every NSG that the plan manages, has rules for, or newly attaches to a subnet or an interface.
func Run(ctx context.Context, plan *terraform.Plan, opts Options) ([]NSGReview, error) {
	in := &input{
		Plan: plan, Options: opts, enforcements: claims.NewEnforcements(ctx, plan),
		index: terraform.NewIndex(func(n *nsgPlan) nsg.ID { return n.id }),
		graph: newGraph(plan), beforeRefresh: rulesBeforeRefresh(plan), locks: lastingLocks(plan),
		secrets: sensitive.Secrets{}, instanceCounts: map[string]int{},
	}
	for _, change := range plan.Rules {
		in.instanceCounts[tfconfig.StripKeys(change.Address)]++
	}
	in.secrets.Add(plan.SecretIDs...)
	plans := sortByNSG(in)
	for _, n := range plans {
		computeOutcome(n)
	}
	findDroppedRules(plans, opts.History)

	// The solver cannot be interrupted, and one NSG can keep it busy for seconds.
	err := parallel.Until(ctx, func() error {
		return parallel.Try(ctx, len(plans), 1, func(_ context.Context, i int) error {
			for _, check := range checks {
				check(plans[i], &plans[i].found)
			}
			return nil
		})
	})
	if err == nil && opts.Replay != nil {
		err = checkCuts(plans, opts.Replay)
	}
	if err != nil {
		return nil, err
	}

	groups := lists.Map(plans, resultOf)
	slices.SortStableFunc(groups, func(a, b NSGReview) int {
		return cmp.Or(strings.Compare(a.ResourceGroup, b.ResourceGroup), strings.Compare(a.Name, b.Name))
	})
	// HCL that is evaluated after ctx has ended gives unknown values, so the result must not be used then.
	return append(groups, reviewRest(in, plans)...), context.Cause(ctx)
}

func resultOf(n *nsgPlan) NSGReview {
	id := n.shownID()
	imports := lists.Filter(n.standalone, func(r *ruleResource) bool { return r.Importing && r.before != nil })
	doubts := n.found.doubts
	if !n.remains() {
		doubts = append(doubts, "the NSG is destroyed, so it no longer filters anything")
	}
	group := NSGReview{
		ID: id.String(), Name: id.Name, ResourceGroup: id.ResourceGroup, Address: n.address, Action: actionName(n),
		Changes: n.changes, Imports: len(imports), Coverage: n.found.coverage,
		Traffic: n.found.traffic, TrafficKnown: len(doubts) == 0, TrafficNote: strings.Join(doubts, "; "),
	}
	for _, f := range n.found.list {
		f.File, f.Line = locate(n, f.address)
		group.Findings = append(group.Findings, f.Finding)
		group.Unchecked = group.Unchecked || f.Code == notChecked.Code
	}
	group.Findings = check.Waive(n.in.Policy, n.id, group.Findings)
	slices.SortStableFunc(group.Findings, func(a, b nsg.Finding) int { return b.Severity.Compare(a.Severity) })
	group.Cosmetic, group.CosmeticCure = countCosmetic(n)
	group.Contracts, group.ContractResults = contractResults(n, group.Findings)
	return group
}

func actionName(n *nsgPlan) string {
	switch {
	case n.action.Creates() && n.existed():
		return "replace"
	case n.action.Creates():
		return "create"
	case n.action.Deletes():
		return "destroy"
	case n.action == terraform.Update, n.action == terraform.Forget:
		return string(n.action)
	}
	return "none"
}

// findings collects what the checks find in one NSG.
type findings struct {
	list []finding
	// traffic holds the flows whose verdict changes. doubts holds the reasons why that list may be incomplete.
	traffic  []nsg.TrafficChange
	doubts   []string
	coverage *nsg.Coverage
}

// finding is an [nsg.Finding] with the address of the Terraform resource that causes it.
type finding struct {
	nsg.Finding
	address string
}

func (found *findings) add(address string, f nsg.Finding) {
	found.list = append(found.list, finding{Finding: f, address: address})
}

// doubt adds a reason why the NSG's traffic is not fully known. The reason is a clause in lower case.
func (found *findings) doubt(address, reason, hint string) {
	found.doubts = append(found.doubts, reason)
	found.add(address, notChecked.New("Traffic was not fully checked: "+reason+".", hint))
}

// newKind registers a kind of finding that only a review reports.
func newKind(k check.Kind) *check.Kind {
	k.Commands = []string{"review"}
	return check.Register(k)
}
