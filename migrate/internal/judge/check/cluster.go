package check

import (
	"fmt"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/constellation"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var notUpgraded = Register(Kind{
	Code: "not-upgraded", Severity: nsg.SeverityError, Guard: true,
	Title:   "The cluster is not upgraded",
	Meaning: "A Constellation cluster has legacy rules and no `-new` rule, so the legacy rules are in use.",
	Advice:  "Upgrade it to v2.19.1 or later. If you have renamed the rules, pass `--terraform`.",
})

func guardNotUpgraded(f *Facts) []nsg.Finding {
	if !f.NotUpgraded {
		return nil
	}
	return one(notUpgraded.Refusal(
		"The NSG has Constellation's legacy rules and no -new rule, so the legacy rules are in use.",
		"Upgrade the cluster to v2.19.1 or later. If its rules were renamed, pass its configuration with --terraform.",
		nsg.Names(f.Declared)...))
}

// lacksSuccessor protects a port that every cluster needs even where the source
// has lost its rule, so that nothing is declared that could break.
func lacksSuccessor(f *Facts, r nsg.Rule) *nsg.Finding {
	if !f.IsCluster || !constellation.IsLegacy(r) || f.IsRetired(r) {
		return nil
	}
	// A declared rule for the same port succeeds it even if it was narrowed on
	// purpose: what that closes is for closes-traffic.
	hasSamePort := func(d nsg.Rule) bool {
		d.Source = r.Source
		d.Destination = r.Destination
		return d.Equivalent(r)
	}
	if slices.ContainsFunc(f.Declared, hasSamePort) {
		return nil
	}
	lists := f.compare()
	itsFlows := lists.space.List([]nsg.Rule{r}).By(r)
	if f.find(traffic.Query{Clauses: []traffic.Clause{itsFlows, lists.asDeclared.Gives(nsg.Deny)}}) == nil {
		return nil
	}
	message := fmt.Sprintf("The rule %q allows %s, which the cluster needs, and no declared rule replaces it.",
		r.Name, traffic.Describe(r))
	successor := constellation.Successor(r.Name)
	takenOver := []traffic.Clause{itsFlows, lists.cleaned.Says(nsg.Allow)}
	if w := f.find(traffic.Query{Clauses: takenOver, Real: true}); w != nil {
		successor = w.Decider(1).Name
		message += " The rule " + names.InQuotes(successor) + " would take over."
	}
	hint := fmt.Sprintf("Declare %q for that port and apply Terraform, or spare the orphan with --keep %s.",
		successor, names.Quote(r.Name))
	return new(breaksDeclared.Refusal(message, hint, r.Name))
}

// closesBehindRetired keeps the retired rules' exemption to themselves. Someone's
// own rule for one node port decides nothing while nodeports is ahead of it, yet
// it is what keeps that port open afterwards.
func closesBehindRetired(f *Facts, r nsg.Rule, s scenario) *nsg.Finding {
	if !f.IsCluster || r.Access != nsg.Allow || f.IsRetired(r) {
		return nil
	}
	retired := slices.DeleteFunc(slices.Clone(f.Orphans), func(o nsg.Rule) bool { return !f.IsRetired(o) })
	if len(retired) == 0 {
		return nil
	}
	s.before = s.before.Without(retired...)
	s.when += " the retired rules and"
	return changesUnasked(f, r, s.change(f, r), s)
}

var nodePorts = Register(Kind{
	Code: "nodeports", Severity: nsg.SeverityNote,
	Title: "The retired rule for NodePort services is kept",
	Meaning: "Constellation retired `nodeports`, but services of the type NodePort are reached through it. " +
		"Neither `--prune` nor a wildcard deletes it.",
	Advice: "If you expose no such service, add `--orphan nodeports`. `--usage` tells whether anyone uses one.",
})

func noteNodePorts(_ *Facts, r *classify.Rule) *nsg.Finding {
	if r.Status != classify.Kept || r.Keep != nil {
		return nil
	}
	message := fmt.Sprintf("The rule %q is kept, since NodePort services are reached through it.", r.Name)
	return new(nodePorts.New(message, "If you expose none, add --orphan nodeports to delete it.", r.Name))
}
