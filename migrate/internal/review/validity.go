package review

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var invalidRule = kind(check.Kind{
	Code: "invalid-rule", Severity: nsg.SeverityError,
	Title: "Azure or the provider will refuse a rule",
	Meaning: "The plan writes a rule with a bad name; a priority outside 100-4096; a description over 140 " +
		"characters; an unknown direction, access or protocol; none or several forms of one field; a bad port or " +
		"prefix; host bits in a prefix; `*`, a service tag or overlapping prefixes in a list; IPv4 beside " +
		"IPv6; more than 10 application security groups on a side; or an `AzurePlatform*` tag in a rule that " +
		"allows or is narrowed. What Azure may accept passes: `Any`, a range of addresses, an unfamiliar tag.",
	Advice: "Correct the value that the finding names.",
})

var resendsInvalidRule = kind(check.Kind{
	Code: "resends-invalid-rule", Severity: nsg.SeverityWarning,
	Title: "An update sends back a live rule that Azure may now refuse",
	Meaning: "The rule has a value that Azure refuses today, such as a prefix with host bits. Every update of " +
		"its NSG sends all rules again, even an update of tags, and can fail for it.",
	Advice: "Correct that rule first.",
})

// checkValidity judges the rules that the apply sends. A flaw that the live rule has too is
// no error, since Azure has accepted it once.
func checkValidity(n *nsgPlan, found *findings) {
	for _, r := range n.sentRules() {
		flaws := r.flaws()
		fresh := flaws
		if live := n.liveName[r.key]; live != nil && len(flaws) > 0 {
			fresh = lists.Without(flaws, live.flaws()...)
		}
		old := lists.Filter(flaws, func(f check.Flaw) bool { return f.WasAccepted })
		switch {
		case len(fresh) > 0:
			message := fmt.Sprintf("The apply will refuse the rule %q: %s.", r.Name, joinFlaws(fresh))
			found.add(n.addressOf(r), invalidRule.New(message, "", r.Name))
		case len(old) > 0:
			message := fmt.Sprintf("The apply sends the live rule %q back to Azure, which may now refuse it: %s.",
				r.Name, joinFlaws(old))
			found.add(n.addressOf(r), resendsInvalidRule.New(message, "Correct that rule first.", r.Name))
		}
	}
}

func joinFlaws(flaws []check.Flaw) string {
	return strings.Join(lists.Map(flaws, func(f check.Flaw) string { return f.Clause }), "; ")
}

// sentRules returns the rules in the apply's requests. An update of an NSG sends every rule that it keeps.
func (n *nsgPlan) sentRules() []*rule {
	if n.action() == terraform.Update && !n.overwrites && !n.inlineUnknown {
		return n.final
	}
	return slices.Concat(n.sentInline(), newRules(n.writers()))
}

// flaws returns what is wrong with the rule's values, and with how its attributes spell them.
func (r *rule) flaws() []check.Flaw {
	v := r.values
	clauses := slices.Concat(
		r.misspellings(nsg.FieldSource, v.SourcePrefix, v.SourcePrefixes, v.SourceGroups),
		r.misspellings(nsg.FieldSourcePorts, v.SourcePort, v.SourcePorts),
		r.misspellings(nsg.FieldDestination, v.DestinationPrefix, v.DestinationPrefixes, v.DestinationGroups),
		r.misspellings(nsg.FieldDestinationPorts, v.DestinationPort, v.DestinationPorts))
	spelling := lists.Map(clauses, func(clause string) check.Flaw { return check.Flaw{Clause: clause} })
	return append(check.Flaws(r.withRealName()), spelling...)
}

var serviceTag = regexp.MustCompile(`^[A-Za-z][\w.]*$`)

// misspellings takes a field's attributes in the order of [terraform.AttributesOf]. Exactly
// one must be set, and the list of ports or prefixes can hold neither "*" nor a service tag.
func (r *rule) misspellings(field nsg.Fields, single *string, many ...[]string) (clauses []string) {
	attributes := terraform.AttributesOf(field)
	var given []string
	if single != nil && *single != "" {
		given = append(given, attributes[0])
	}
	for i, values := range many {
		if len(values) > 0 {
			given = append(given, attributes[i+1])
		}
	}
	if len(given) > 1 {
		clauses = append(clauses, "it sets "+JoinWords(given)+", and may set only one")
	}
	if len(given) == 0 && r.Known.Has(field) {
		clauses = append(clauses, "it sets none of "+JoinWords(attributes))
	}
	for _, value := range many[0] {
		if value == "*" || serviceTag.MatchString(value) {
			shown := strconv.Quote(value)
			if r.Sensitive.Has(field) {
				shown = nsg.SensitiveText
			}
			clause := fmt.Sprintf("%s cannot hold %s, which belongs in %s", attributes[1], shown, attributes[0])
			clauses = append(clauses, clause)
		}
	}
	return clauses
}
