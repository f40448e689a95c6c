// Package classify gives each rule of an NSG a status and a reason. Whatever
// protects a rule is applied here, so that no later stage has to remember it.
package classify

import (
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/constellation"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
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

// Basis says why a rule is an orphan.
type Basis int

// The bases.
const (
	// Proved is for a rule in Constellation's own list, and for a duplicate that Git shows to be left behind.
	Proved Basis = iota + 1
	// Named is for a rule that --orphan or a legacy entry picks.
	Named
	// Duplicate is for any other duplicate of a managed rule, under --duplicates.
	Duplicate
	// Pruned is for any other rule, under --prune. Where no source has the NSG, the
	// rule stays unmanaged, and a guard says why.
	Pruned
)

// Input is what an NSG is classified by.
type Input struct {
	Live   nsg.Group
	Owner  declared.Ownership
	Policy *policy.Policy
	// Unless IsDryRun is set, only the rules in Consented can be orphans.
	IsDryRun  bool
	Consented []nsg.Rule
}

// LimitedTo returns the input of the real run that follows a dry run with these orphans.
func (in Input) LimitedTo(consented []nsg.Rule) Input {
	in.IsDryRun = false
	in.Consented = consented
	return in
}

// Group is an NSG whose rules have their statuses.
type Group struct {
	Input
	// Rules are the live and the missing ones, in evaluation order.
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
	// Drift goes from the declared values to the live ones.
	Drift []nsg.Difference
	// HasSecrets is set if Wanted has sensitive values that are not live. They are
	// masked in the rule and its Drift, and no finding may give them away.
	HasSecrets bool
	// Keep is the entry that spares a kept rule. It is nil for Constellation's nodeports.
	Keep  *policy.Glob
	Basis Basis
	// SupersededBy names a managed rule with the same match and access.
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
		keep:     in.Policy.Keeps.In(in.Live.ID, in.Owner.Sources),
		external: in.Policy.Externals.In(in.Live.ID, in.Owner.Sources),
		legacy:   in.Policy.Legacies.In(in.Live.ID, in.Owner.Sources),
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
	// With the highest priority number first, every flow goes straight from its
	// old verdict to its final one, so a run is safe to stop anywhere.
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

// classifier holds what the steps of [Run] share.
type classifier struct {
	*Group
	keep, external, legacy policy.Picker
	// successors are the managed rules that can supersede another.
	successors []*Rule
}

// IsRetired reports whether r is a cluster's legacy rule that nothing is meant to replace.
func (g *Group) IsRetired(r nsg.Rule) bool {
	return g.IsCluster && constellation.IsRetired(r, g.Declared, g.Policy.DebugCluster)
}

// OrphansBy names the rules that are taken for orphans on one of these bases.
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

// Find returns the rule that has a name in Azure or in Terraform, or nil.
func (g *Group) Find(name string) *Rule {
	for i := range g.Rules {
		r := &g.Rules[i]
		if strings.EqualFold(r.Name, name) || r.Wanted != nil && strings.EqualFold(r.Wanted.Name, name) {
			return r
		}
	}
	return nil
}

// LegacyGlobs returns the legacy entries that match a rule, whatever its status.
func (g *Group) LegacyGlobs(rule string) []*policy.Glob {
	return g.Policy.Legacies.In(g.Live.ID, g.Owner.Sources).Matching(rule)
}
