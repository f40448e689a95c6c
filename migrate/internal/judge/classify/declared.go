package classify

import (
	"math/bits"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/constellation"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/sensitive"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// claimedRules returns the live rules followed by the missing rules, each with its claims.
func (c *classifier) claimedRules() []Rule {
	rules := rulePool.Get(len(c.Live.Rules))
	indexOf := make(map[string]int, len(rules))
	for i, live := range c.Live.Rules {
		rules[i].Rule = live
		indexOf[live.Key()] = i
	}
	claims := c.allClaims()
	for i := range claims {
		claim := &claims[i]
		_, listed := indexOf[claim.Key()]
		switch {
		case claim.Kind == declared.Mirrored && c.externalReason(claim.Name) != "":
			continue // a refresh copies other controllers' rules too
		case !listed && !isMissed(claim):
			continue // the rule is not live, and this claim does not make it Missing
		case !listed:
			indexOf[claim.Key()] = len(rules)
			rules = append(rules, Rule{Rule: claim.Rule, Status: Missing})
		}
		r := &rules[indexOf[claim.Key()]]
		r.Claims = append(r.Claims, claim)
	}
	for i := range rules {
		rules[i].chooseWanted()
	}
	return rules
}

// isMissed reports whether the claimed rule gets the status Missing if Azure lacks it.
func isMissed(claim *declared.Claim) bool {
	return (claim.Kind.Declares() || claim.Expected) && claim.Known.Has(nsg.FieldName) && !claim.OnlyProtects
}

// allClaims returns the sources' claims. For a cluster that no source has, it adds Constellation's built-in rules.
func (c *classifier) allClaims() []declared.Claim {
	if !c.IsCluster || c.Owner.Certainty.HasGroup() {
		return c.Owner.Claims
	}
	table, upgraded := constellation.Declared(c.Live.Rules, c.Policy.DebugCluster)
	c.NotUpgraded = !upgraded
	claims := lists.Map(table, func(r nsg.Rule) declared.Claim {
		return declared.Claim{PartialRule: r.Whole(), Kind: declared.Standalone}
	})
	return append(claims, c.Owner.Claims...)
}

// chooseWanted picks the claim to compare the rule with, if any claim declares the rule.
func (r *Rule) chooseWanted() {
	for _, claim := range r.Claims {
		counts := claim.Vouches() && !r.isOutdated(claim)
		if r.Status == Missing {
			counts = isMissed(claim)
		}
		if counts && (r.Wanted == nil || r.prefers(claim, r.Wanted)) {
			r.Wanted = claim
		}
	}
}

// isOutdated reports whether only a state has the claim, and another source's code or plan has dropped the rule.
func (r *Rule) isOutdated(claim *declared.Claim) bool {
	return claim.FromState == nsg.AllFields && slices.ContainsFunc(r.Claims, func(other *declared.Claim) bool {
		return other.Kind.IsLeaving() && !other.OnlyProtects && other.Origin.Source != claim.Origin.Source &&
			(other.Origin.Address == claim.Origin.Address || claim.Kind == declared.Mirrored)
	})
}

// prefers reports whether claim a is a better source of r's declared values than claim b. A Terraform plan is
// best, then the HCL, then a state.
func (r *Rule) prefers(a, b *declared.Claim) bool {
	switch {
	case a.OnlyProtects != b.OnlyProtects:
		return b.OnlyProtects
	case a.Planned != b.Planned:
		return a.Planned
	case (a.Kind == declared.Mirrored) != (b.Kind == declared.Mirrored):
		return b.Kind == declared.Mirrored
	case fieldsFromCode(a) != fieldsFromCode(b):
		return fieldsFromCode(a) > fieldsFromCode(b)
	case a.Kind != b.Kind:
		return a.Kind == declared.Standalone
	}
	return a.Equal(r.Rule) && !b.Equal(r.Rule)
}

// fieldsFromCode counts the fields whose values come from a Terraform plan or the HCL.
func fieldsFromCode(c *declared.Claim) int { return bits.OnesCount16(uint16(c.Known &^ c.FromState)) }

// marked returns a declared rule with its sensitive marks, or without them under ShowSensitive. Live values are
// masked only in reports, but a sensitive value that is not live must stay out of the dry run's plan too.
func (c *classifier) marked(wanted *declared.Claim) nsg.PartialRule {
	if c.Policy.ShowSensitive {
		return nsg.PartialRule{Rule: wanted.Rule, Known: wanted.Known}
	}
	return wanted.PartialRule
}

func (c *classifier) classifyDeclared(r *Rule) {
	wanted := r.Wanted
	isLive := r.Status != Missing
	if isLive && !wanted.IsWhole() {
		// Fill the unknown fields with the live values, so that they do not count as drift.
		r.Wanted = new(*wanted)
		r.Wanted.PartialRule = wanted.Fill(r.Whole())
	}
	switch {
	case !isLive:
		marked := c.marked(wanted)
		r.Rule = marked.Masked()
		r.HasSecrets = marked.Sensitive != 0
		r.Reason = "declared, but not in Azure"
	case !r.Equal(r.Wanted.Rule):
		r.Status = Drifted
		marked := c.marked(r.Wanted)
		r.Drift = nsg.DiffPartial(marked, r.Whole())
		r.HasSecrets = sensitive.NotLive(marked, &r.Rule) != 0
		fields := lists.Map(r.Drift, func(d nsg.Difference) string { return d.Field })
		r.Reason = "differs in " + nsg.FieldsNamed(fields...).InWords()
	default:
		r.Status = Managed
		r.Reason = managedReason(wanted)
	}
	if wanted.OnlyProtects || !r.Wanted.IsWhole() {
		return
	}
	c.Declared = append(c.Declared, r.Wanted.Rule)
	isKnown := !wanted.Unknown().Has(nsg.MatchFields)
	if r.Status == Managed && isKnown && !r.isLeaving() && !r.isDisputed() {
		c.successors = append(c.successors, r)
	}
}

// managedReason returns the reason for a managed rule. It is "as declared" only if the code supplies every field.
func managedReason(c *declared.Claim) string {
	switch {
	case c.Kind == declared.Mirrored, c.FromState&nsg.ValueFields == nsg.ValueFields:
		return "as in the state"
	case c.FromState != 0:
		return "declared; " + c.FromState.InWords() + " as in the state"
	case c.Unknown().Has(c.Sensitive):
		return "declared; sensitive values not compared"
	case !c.IsWhole():
		return "declared; " + c.Unknown().InWords() + " known after apply"
	case c.OnlyProtects:
		return "as declared in " + c.Origin.Source
	}
	return "as declared"
}

// isLeaving reports whether some Terraform plan destroys the rule without recreating it.
func (r *Rule) isLeaving() bool {
	return slices.ContainsFunc(r.Claims, func(dropped *declared.Claim) bool {
		remakes := func(c *declared.Claim) bool {
			return c.Origin.Source == dropped.Origin.Source && c.Planned && c.Kind.Declares()
		}
		return dropped.Kind == declared.Dropped && dropped.Planned && !slices.ContainsFunc(r.Claims, remakes)
	})
}

// isDisputed reports whether another state declares the rule for different traffic or with different access.
func (r *Rule) isDisputed() bool {
	return slices.ContainsFunc(r.Claims, func(c *declared.Claim) bool {
		owns := c.Kind == declared.Standalone || c.Kind == declared.Inline || c.Expected
		return owns && !c.Fill(r.Whole()).Equivalent(r.Rule)
	})
}
