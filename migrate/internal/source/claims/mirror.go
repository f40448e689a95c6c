package claims

import (
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// claims returns the holder's rules. Those that are shown to be its own get the
// given kind, and the others are mirrored.
func (h *holder) claims(kind declared.Kind, hcl inlineHCL, verdict Verdict) claimList {
	v, err := h.values()
	if err != nil {
		return claimList{err: terraform.UnreadableRule(h.Address, err)}
	}
	list := claimList{holder: h, has: map[string]bool{}, complete: hcl.complete}
	if h.change != nil && verdict.exact {
		list.add(kind, v.Rules)
		list.complete = v.NamesKnown()
	} else {
		list.addConfigured(kind, hcl.rules, v.Rules)
	}
	if !list.complete {
		list.add(declared.Mirrored, v.Rules)
		if h.change != nil && h.change.Before != nil && h.change.Before.Group().Matches(h.id) {
			list.add(declared.Mirrored, h.change.Before.Rules)
		}
	}
	// A plan leaves the rules of every new group unknown, be there any or not.
	mayHaveRules := verdict.Enforcement == declared.Enforced || hcl.presence == possible
	if !list.complete && v.RulesUnknown() && mayHaveRules {
		list.claims = append(list.claims, declared.Claim{Origin: nsg.Origin{Address: h.Address}, Kind: kind})
	}
	list.locate(hcl.rules)
	return list
}

// claimList gathers a holder's claims, one for each name, and keeps the first error.
type claimList struct {
	holder *holder
	claims []declared.Claim
	has    map[string]bool
	// complete is unset if the mirror has to stand in for some names.
	complete bool
	err      error
}

func (l *claimList) append(claim declared.Claim) {
	if key := strings.ToLower(claim.Name); !l.has[key] {
		l.has[key] = true
		claim.Destroyed = l.holder.destroyed
		l.claims = append(l.claims, claim)
	}
}

func (l *claimList) add(kind declared.Kind, rules []terraform.RuleValues) {
	for i := range rules {
		claim, err := claimOf(&rules[i], kind, l.holder.Address)
		if l.err == nil {
			l.err = err
		}
		l.append(claim)
	}
}

// addConfigured adds the HCL's rules, with the mirror's values where it has none.
func (l *claimList) addConfigured(kind declared.Kind, rules []configuredRule, mirror []terraform.RuleValues) {
	mirrored := make(map[string]*terraform.RuleValues, len(mirror))
	for i := range mirror {
		mirrored[strings.ToLower(mirror[i].Name)] = &mirror[i]
	}
	for _, r := range rules {
		twin := mirrored[strings.ToLower(r.Name)]
		if twin != nil {
			r.Sensitive = slices.Concat(r.Sensitive, twin.Sensitive)
		}
		// HCL that the provider would refuse is no fault of the state, and claims only its name.
		claim, _ := claimOf(&r.RuleValues, kind, l.holder.Address)
		if !r.Known() && twin != nil && twin.Known() {
			own, ownErr := r.Partial()
			mirrored, err := twin.Partial()
			if err == nil && ownErr == nil {
				claim.Rule, claim.ValuesFromState = new(own.Fill(mirrored).Rule), true
			} else if _, err := claimOf(twin, kind, l.holder.Address); l.err == nil {
				l.err = err
			}
		}
		l.append(claim)
	}
}

// locate points each claim at its own rule in the HCL.
func (l *claimList) locate(rules []configuredRule) {
	byName := make(map[string]*configuredRule, len(rules))
	for i := range rules {
		byName[strings.ToLower(rules[i].Name)] = &rules[i]
	}
	for i := range l.claims {
		if r := byName[strings.ToLower(l.claims[i].Name)]; r != nil {
			l.claims[i].Origin.File, l.claims[i].Origin.Line = r.at.Filename, r.at.Start.Line
		}
	}
}
