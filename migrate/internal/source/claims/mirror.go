package claims

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// claimList gathers a holder's claims, one for each name, and keeps the first error.
type claimList struct {
	holder *holder
	claims []declared.Claim
	// hasName holds the names so far, in lower case.
	hasName map[string]bool
	// complete is unset if the mirror has to stand in for some names.
	complete bool
	// leftOutRules is set if the mirror has rules that a variable's default lacks.
	leftOutRules bool
	err          error
}

// claims returns the holder's rules. Those that are shown to be its own get the
// given kind, and the others are mirrored.
func (h *holder) claims(kind declared.Kind, hcl inlineHCL, verdict Verdict) claimList {
	v, err := h.values()
	if err != nil {
		return claimList{err: terraform.UnreadableRule(h.Address, err)}
	}
	list := claimList{holder: h, hasName: map[string]bool{}, complete: hcl.complete}
	if h.change != nil && verdict.exact {
		list.addPlanned(kind, v.Rules, hcl.rules)
		list.complete = v.NamesKnown()
	} else {
		list.addConfigured(kind, hcl, v.Rules)
	}
	if !list.complete {
		list.addMirror(v.Rules, hcl)
		if h.change != nil && h.change.Before != nil && h.change.Before.Group.Matches(h.id) {
			list.addMirror(h.change.Before.Rules, hcl)
		}
	}
	// A plan leaves the rules of every new NSG unknown, be there any or not.
	mayHaveRules := verdict.Enforcement == declared.Enforced || hcl.presence == possible
	if !list.complete && v.RulesUnknown && mayHaveRules {
		list.claims = append(list.claims, declared.Claim{Origin: nsg.Origin{Address: h.Address}, Kind: kind})
	}
	return list
}

func (l *claimList) add(claim declared.Claim) {
	if l.hasName[claim.Key()] {
		return
	}
	l.hasName[claim.Key()] = true
	if l.holder.fate != "" {
		claim.Kind = l.holder.fate
		claim.Planned = true
	}
	l.claims = append(l.claims, claim)
}

// claimOf is the function of that name, for a rule in the holder's state or plan.
func (l *claimList) claimOf(v *terraform.RuleValues, kind declared.Kind) declared.Claim {
	claim, err := claimOf(v, kind, l.holder.Address)
	l.err = cmp.Or(l.err, err)
	return claim
}

// addPlanned adds the rules that a plan shows to be the inline ones.
func (l *claimList) addPlanned(kind declared.Kind, planned []terraform.RuleValues, configured []configuredRule) {
	byName := make(map[string]*configuredRule, len(configured))
	for i := range configured {
		byName[strings.ToLower(configured[i].Name)] = &configured[i]
	}
	for i := range planned {
		claim := l.claimOf(&planned[i], kind)
		claim.Planned = true
		if rule := byName[claim.Key()]; rule != nil {
			// Terraform marks the whole list for one sensitive value. The HCL tells which that is.
			code := ruleInCode(&rule.RuleValues)
			claim.Sensitive = code.Sensitive | claim.Sensitive&^code.Known
			claim.Origin = rule.origin(l.holder.Address)
		}
		l.add(claim)
	}
}

// addConfigured adds the HCL's rules, with the mirror's values where it has none.
func (l *claimList) addConfigured(kind declared.Kind, hcl inlineHCL, mirror []terraform.RuleValues) {
	mirrored := make(map[string]*terraform.RuleValues, len(mirror))
	for i := range mirror {
		mirrored[strings.ToLower(mirror[i].Name)] = &mirror[i]
	}
	rules := slices.Clone(hcl.rules)
	for _, rule := range hcl.unambiguousMaybes() {
		if mirrored[strings.ToLower(rule.Name)] != nil { // so it was switched on
			rules = append(rules, rule)
		}
	}
	for _, rule := range rules {
		claim := declared.Claim{
			PartialRule: ruleInCode(&rule.RuleValues), Origin: rule.origin(l.holder.Address), Kind: kind,
		}
		if twin := mirrored[claim.Key()]; twin != nil && !claim.IsWhole() {
			state := l.claimOf(twin, kind).PartialRule
			claim.FromState = state.Known &^ claim.Known
			claim.PartialRule = claim.Fill(state)
			claim.Blocker = hcl.blocker
		}
		l.add(claim)
	}
}

// addMirror lets the mirror stand in for the rules whose names the HCL leaves open. If it has
// all the names that a variable's default gives, the apply most likely used that default, and
// its other rules are left out.
func (l *claimList) addMirror(mirror []terraform.RuleValues, hcl inlineHCL) {
	var claims []declared.Claim
	inMirror := map[string]bool{}
	for i := range mirror {
		claim := l.claimOf(&mirror[i], declared.Mirrored)
		claim.FromState = claim.Known
		claim.Blocker = hcl.blocker
		claims = append(claims, claim)
		inMirror[claim.Key()] = true
	}
	followsDefault := len(hcl.defaultNames) > 0
	for name := range hcl.defaultNames {
		followsDefault = followsDefault && inMirror[name]
	}
	for _, claim := range claims {
		if followsDefault && !hcl.defaultNames[claim.Key()] && !l.hasName[claim.Key()] {
			l.leftOutRules = true
		} else {
			l.add(claim)
		}
	}
}
