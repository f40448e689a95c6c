// Package classify gives each rule of an NSG a status and a reason. Whatever
// protects a rule is applied here, so that no later stage has to remember it.
package classify

import (
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/constellation"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Status says how a rule relates to Terraform. Package migrate describes each status.
type Status string

// The statuses.
const (
	Managed   Status = "managed"
	Drifted   Status = "drifted"
	Missing   Status = "missing"
	External  Status = "external"
	Kept      Status = "kept"
	Orphan    Status = "orphan"
	Unmanaged Status = "unmanaged"
)

// Basis is the reason why a rule is an orphan.
type Basis int

// The values of [Basis].
const (
	// Proved is for a legacy Constellation rule, and for a duplicate that Git shows to be left behind.
	Proved Basis = iota + 1
	// Named is for a rule that matches --orphan or an entry of the legacy list.
	Named
	// Duplicate is for any other duplicate of a managed rule, under --duplicates.
	Duplicate
	// Pruned is for any other rule, under --prune. If no source has the NSG, the rule gets this basis but stays
	// Unmanaged, so that a guard can explain why it is not deleted.
	Pruned
)

// Input holds everything that [Run] needs to classify one NSG's rules.
type Input struct {
	Live   nsg.Group
	Owner  declared.Ownership
	Policy *policy.Policy
	// Scope limits the globs in hints to this NSG.
	Scope names.Scope
	// Unless IsDryRun is set, only the rules in Consented can be orphans.
	IsDryRun  bool
	Consented []nsg.Rule
}

// LimitedTo returns the input for a real run, in which only the dry run's orphans (consented) can be orphans.
func (in Input) LimitedTo(consented []nsg.Rule) Input {
	in.IsDryRun = false
	in.Consented = consented
	return in
}

// Picker returns the globs of a list that apply to the NSG. It leaves out those that are limited to a folder which
// only adds rules to another folder's NSG.
func (in *Input) Picker(list *policy.Globs) policy.Picker {
	sources := in.Owner.Sources
	if in.Owner.Guests != nil {
		sources = lists.Without(sources, in.Owner.Guests...)
	}
	return list.In(in.Live.ID, sources)
}

// Group is an NSG with classified rules.
type Group struct {
	Input
	// Rules holds the live rules and the missing rules, in evaluation order.
	Rules []Rule
	// Declared holds each rule that the NSG is meant to have, according to the sources that the user asked for.
	Declared []nsg.Rule
	// Orphans are in the order of their deletion.
	Orphans []nsg.Rule
	// IsCluster is set for a Constellation cluster's NSG.
	IsCluster bool
	// NotUpgraded is set if the cluster has legacy rules and none of their successors.
	NotUpgraded bool
}

// Rule is a rule with its status. It has the live values, or the declared values if it is missing.
type Rule struct {
	nsg.Rule
	Status Status
	Reason string
	// Claims holds each resource, import or state entry that names the rule.
	Claims []*declared.Claim
	// Wanted is the claim that a managed, drifted or missing rule is compared with.
	Wanted *declared.Claim
	// Drift lists the differences. In each, From is the declared value and To is the live value.
	Drift []nsg.Difference
	// HasSecrets is set if Wanted has sensitive values that are not in Azure. They are masked in the rule and its
	// Drift, and no finding may reveal them.
	HasSecrets bool
	// Keep is the keep glob that spares the rule, or nil. Constellation's NodePort rule is kept without a glob.
	Keep  *policy.Glob
	Basis Basis
	// SupersededBy names a managed rule that matches the same traffic and has the same access.
	SupersededBy string
	LeftBehind   *nsg.LeftBehind
}

// Run classifies an NSG.
func Run(in Input) *Group {
	g := &Group{Input: in}
	_, tagged := in.Live.Tag(constellation.Tag)
	g.IsCluster = tagged || in.Policy.Constellation
	c := &classifier{
		Group:    g,
		keep:     in.Picker(in.Policy.Keeps),
		external: in.Picker(in.Policy.Externals),
		legacy:   in.Picker(in.Policy.Legacies),

		distantKeep:     in.Policy.DistantKeeps.In(in.Live.ID, nil),
		distantExternal: in.Policy.DistantExternals.In(in.Live.ID, nil),
	}

	// The declared rules come first, since an undeclared rule may be a duplicate of a declared one.
	g.Rules = c.claimedRules()
	g.Declared = declaredPool.Get(len(g.Rules))[:0]
	for i := range g.Rules {
		if g.Rules[i].Wanted != nil {
			c.classifyDeclared(&g.Rules[i])
		}
	}
	slices.SortStableFunc(g.Declared, nsg.Compare)
	for i := range g.Rules {
		r := &g.Rules[i]
		if r.Wanted == nil {
			c.classifyUndeclared(r)
		}
		if r.Status == Orphan {
			g.Orphans = append(g.Orphans, r.Rule)
		}
	}
	if len(g.Rules) > len(in.Live.Rules) {
		slices.SortStableFunc(g.Rules, func(a, b Rule) int { return nsg.Compare(a.Rule, b.Rule) })
	}
	// Delete the highest priority number first. Every flow then goes straight from its old verdict to its final
	// verdict, so a run can safely stop at any point.
	slices.SortStableFunc(g.Orphans, func(a, b nsg.Rule) int { return b.Priority - a.Priority })
	return g
}

var (
	rulePool     lists.Pool[Rule]
	declaredPool lists.Pool[nsg.Rule]
)

// Release lets a later NSG reuse the memory of Rules and Declared, which become nil.
func (g *Group) Release() {
	rulePool.Put(g.Rules)
	declaredPool.Put(g.Declared)
	g.Rules = nil
	g.Declared = nil
}

// classifier holds the state that the steps of [Run] share.
type classifier struct {
	*Group
	keep, external, legacy       policy.Picker
	distantKeep, distantExternal policy.Picker
	// successors are the managed rules that can supersede an undeclared duplicate.
	successors []*Rule
}

// IsRetired reports whether r is a cluster's legacy rule that nothing is meant to replace.
func (g *Group) IsRetired(r nsg.Rule) bool {
	return g.IsCluster && constellation.IsRetired(r, g.Declared, g.Policy.DebugCluster)
}

// OrphansBy returns the names of the rules that have one of the given [Basis] values.
func (g *Group) OrphansBy(bases ...Basis) []string {
	var names []string
	for i := range g.Rules {
		if slices.Contains(bases, g.Rules[i].Basis) {
			names = append(names, g.Rules[i].Name)
		}
	}
	return names
}

// Unexplained returns the live rules that no source names, and that are neither kept nor external.
func (g *Group) Unexplained() []nsg.Rule {
	var rules []nsg.Rule
	for _, r := range g.Rules {
		if len(r.Claims) == 0 && r.Status != External && r.Keep == nil {
			rules = append(rules, r.Rule)
		}
	}
	return rules
}

// Find returns the rule with the given name in Azure or in Terraform, or nil.
func (g *Group) Find(name string) *Rule {
	for i := range g.Rules {
		r := &g.Rules[i]
		if strings.EqualFold(r.Name, name) || r.Wanted != nil && strings.EqualFold(r.Wanted.Name, name) {
			return r
		}
	}
	return nil
}

// LegacyGlobs returns the --orphan globs and legacy entries that match a rule, whatever the rule's status.
func (g *Group) LegacyGlobs(rule string) []*policy.Glob {
	return g.Picker(g.Policy.Legacies).Matching(rule)
}
