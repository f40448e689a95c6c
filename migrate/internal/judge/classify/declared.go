package classify

import (
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/constellation"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// claimedRules returns the live rules and then the missing ones, with their claims.
func (c *classifier) claimedRules() []Rule {
	rules := make([]Rule, len(c.Live.Rules))
	at := make(map[string]int, len(rules))
	for i, live := range c.Live.Rules {
		rules[i].Rule, at[live.Key()] = live, i
	}
	claims := c.allClaims()
	for i := range claims {
		claim := &claims[i]
		key := strings.ToLower(claim.Name)
		_, listed := at[key]
		switch {
		case claim.Kind == declared.Mirrored && c.externalReason(claim.Name) != "":
			continue // a refresh copies other controllers' rules too
		case !listed && (!claim.Kind.Declares() || claim.Rule == nil || claim.OnlyProtects):
			continue // it protects a rule that is not there
		case !listed:
			at[key] = len(rules)
			rules = append(rules, Rule{Rule: *claim.Rule, Status: Missing})
		}
		r := &rules[at[key]]
		r.Claims = append(r.Claims, claim)
		if claim.Vouches() && (r.Wanted == nil || r.prefers(claim, r.Wanted)) {
			r.Wanted = claim
		}
	}
	return rules
}

// allClaims lets Constellation's own table speak for a cluster that no source has.
func (c *classifier) allClaims() []declared.Claim {
	if !c.IsCluster || c.Owner.Certainty.HasGroup() {
		return c.Owner.Claims
	}
	table, upgraded := constellation.Declared(c.Live.Rules, c.Policy.DebugCluster)
	c.NotUpgraded = !upgraded
	var claims []declared.Claim
	for _, r := range table {
		claims = append(claims, declared.Claim{Kind: declared.Standalone, Name: r.Name, Rule: &r})
	}
	return append(claims, c.Owner.Claims...)
}

// prefers reports whether r is to be held against claim a, and not b.
func (r *Rule) prefers(a, b *declared.Claim) bool {
	switch {
	case a.OnlyProtects != b.OnlyProtects:
		return b.OnlyProtects
	case (a.Rule == nil) != (b.Rule == nil):
		return b.Rule == nil
	case a.Kind != b.Kind:
		// A mirror's copy of a rule must not hide that rule's drift.
		return a.Kind == declared.Standalone || b.Kind == declared.Mirrored
	}
	return a.Rule != nil && a.Rule.Equal(r.Rule) && !b.Rule.Equal(r.Rule)
}

func (c *classifier) classifyDeclared(r *Rule) {
	wanted := r.Wanted
	switch {
	case wanted.Rule == nil && len(wanted.Sensitive) > 0:
		r.Status, r.Reason = Managed, "declared; sensitive values not compared"
		return
	case wanted.Rule == nil:
		r.Status, r.Reason = Managed, "declared; values known after apply"
		return
	case r.Status == Missing:
		r.Rule, r.Reason = *wanted.Rule, "declared, but not in Azure"
	case !r.Equal(*wanted.Rule):
		r.Drift = nsg.Diff(*wanted.Rule, r.Rule)
		r.Status, r.Reason = Drifted, "differs in "+fieldsOf(r.Drift)
	default:
		r.Status, r.Reason = Managed, managedReason(wanted)
	}
	r.maskSecrets()
	if wanted.OnlyProtects {
		return
	}
	c.Declared = append(c.Declared, *wanted.Rule)
	if r.Status == Managed && !r.isLeaving() && !r.isDisputed() {
		c.successors = append(c.successors, r)
	}
}

func managedReason(c *declared.Claim) string {
	switch {
	case c.Kind == declared.Mirrored:
		return "in the state"
	case c.ValuesFromState:
		return "declared; some values as in the state"
	case c.OnlyProtects:
		return "as declared in " + c.Origin.Source
	}
	return "as declared"
}

// isLeaving reports whether some plan destroys the rule and does not make it again.
func (r *Rule) isLeaving() bool {
	return slices.ContainsFunc(r.Claims, func(destroyed *declared.Claim) bool {
		return destroyed.Destroyed && !slices.ContainsFunc(r.Claims, func(c *declared.Claim) bool {
			return c.Origin.Source == destroyed.Origin.Source && c.Kind != declared.Mirrored &&
				!c.Destroyed && c.Rule != nil && c.Rule.Equivalent(r.Rule)
		})
	})
}

// isDisputed reports whether another owner's apply would give the rule other traffic.
func (r *Rule) isDisputed() bool {
	return slices.ContainsFunc(r.Claims, func(c *declared.Claim) bool {
		return c.Kind != declared.Mirrored && c.Rule != nil && !c.Rule.Equivalent(r.Rule)
	})
}

func fieldsOf(drift []nsg.Difference) string {
	fields := make([]string, len(drift))
	for i, d := range drift {
		fields[i] = d.Field
	}
	return strings.Join(fields, ", ")
}
