package review

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// This file finds requests that Azure refuses whatever their order: for a bad value, an exceeded limit or a lock.

var invalidRule = newKind(check.Kind{
	Code: "invalid-rule", Severity: nsg.SeverityError,
	Title: "Azure or the provider will refuse a rule",
	Meaning: "The plan writes a rule with a bad name; a priority outside 100-4096; a description over 140 " +
		"characters; an unknown direction, access or protocol; none or several forms of one field; a bad port or " +
		"prefix; host bits in a prefix; `*`, a service tag or overlapping prefixes in a list; IPv4 beside " +
		"IPv6; more than 10 application security groups on a side; or an `AzurePlatform*` tag in a rule that " +
		"allows or is narrowed. What Azure may accept passes: `Any`, a range of addresses, an unfamiliar tag.",
	Advice: "Correct the value that the finding names.",
})

var resendsInvalidRule = newKind(check.Kind{
	Code: "resends-invalid-rule", Severity: nsg.SeverityWarning,
	Title: "An update sends back a live rule that Azure may now refuse",
	Meaning: "The rule has a value that Azure refuses today, such as a prefix with host bits. Every update of " +
		"its NSG sends all rules again, even an update of tags, and can fail for it.",
	Advice: "Correct that rule first.",
})

// checkValidity validates the rules that the apply sends. A flaw that the live rule already has is not an error,
// since Azure has accepted it before.
func checkValidity(n *nsgPlan, found *findings) {
	sent := slices.Concat(n.sentInline(), newRules(n.writers()))
	if n.action == terraform.Update && !n.overwrites && !n.inlineUnknown {
		sent = n.final // an update of an NSG sends every rule that it keeps
	}
	for _, r := range sent {
		flaws := r.flaws()
		fresh := flaws
		if live := n.liveByName[r.key]; live != nil && len(flaws) > 0 {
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
			found.add(n.addressOf(r), resendsInvalidRule.New(message, resendsInvalidRule.Advice, r.Name))
		}
	}
}

func joinFlaws(flaws []check.Flaw) string {
	return strings.Join(lists.Map(flaws, func(f check.Flaw) string { return f.Clause }), "; ")
}

var (
	serviceTag = regexp.MustCompile(`^[A-Za-z][\w.]*$`)
	sides      = []nsg.Fields{nsg.FieldSource, nsg.FieldSourcePorts, nsg.FieldDestination, nsg.FieldDestinationPorts}
)

// flaws returns what is wrong with the rule's values and attributes. Each address or port field must be set by
// exactly one attribute, and a list of ports or prefixes can hold neither "*" nor a service tag.
func (r *rule) flaws() []check.Flaw {
	flaws := check.Flaws(nsg.PartialRule{Rule: r.withRealName(), Known: r.Known, Sensitive: r.Sensitive})
	if r.values.Spelling == nil {
		return flaws
	}
	add := func(format string, args ...any) {
		flaws = append(flaws, check.Flaw{Clause: fmt.Sprintf(format, args...)})
	}
	for _, field := range sides {
		attributes := terraform.AttributesOf(field)
		given := lists.Filter(attributes, func(name string) bool { return len(r.values.Spelling.Values(name)) > 0 })
		if len(given) > 1 {
			add("it sets %s, and may set only one", phrase.And(given))
		}
		if len(given) == 0 && r.Known.Has(field) {
			add("it sets none of %s", phrase.And(attributes))
		}
		for _, value := range r.values.Spelling.Values(attributes[1]) {
			if value == "*" || serviceTag.MatchString(value) {
				shown := strconv.Quote(value)
				if r.Sensitive.Has(field) {
					shown = nsg.SensitiveText
				}
				add("%s cannot hold %s, which belongs in %s", attributes[1], shown, attributes[0])
			}
		}
	}
	return flaws
}

var overLimit = newKind(check.Kind{
	Code: "over-limit", Severity: nsg.SeverityError,
	Title: "An NSG exceeds one of Azure's limits",
	Meaning: "An NSG can have 2,000 rules, 6,000 source and 6,000 destination addresses and prefixes, and 100 " +
		"application security groups.",
	Advice: "Join rules or prefixes, or split the NSG.",
})

// limit is one of Azure's limits on an NSG: most is the maximum, and size is how much the rules use.
type limit struct {
	what       string
	size, most int
}

func measureLimits(rules []*rule) []limit {
	var sources, destinations int
	for _, r := range rules {
		sources += countPrefixes(r.Source)
		destinations += countPrefixes(r.Destination)
	}
	return []limit{
		{what: "rules", size: len(rules), most: 2000},
		{what: "source addresses and prefixes", size: sources, most: 6000},
		{what: "destination addresses and prefixes", size: destinations, most: 6000},
		{what: "application security groups", size: len(applicationGroups(rules)), most: 100},
	}
}

func countPrefixes(side nsg.Addresses) int {
	if side.Any() {
		return 0
	}
	return len(side.Values()) - len(side.Names())
}

// checkLimits counts only what the plan shows, which is a lower bound. An NSG that already exceeds a limit must
// have been granted a higher one, so it is reported only if it grows.
func checkLimits(n *nsgPlan, found *findings) {
	today := measureLimits(n.live)
	for i, limit := range measureLimits(n.final) {
		if limit.size > max(limit.most, today[i].size) {
			message := fmt.Sprintf("The NSG would have %d %s, and Azure allows %d.", limit.size, limit.what, limit.most)
			found.add(n.mainAddress(), overLimit.New(message, overLimit.Advice))
		}
	}
}

var lockRefuses = newKind(check.Kind{
	Code: "lock-refuses", Severity: nsg.SeverityWarning,
	Title: "A management lock refuses a change",
	Meaning: "A lock that the plan keeps covers an NSG or a rule that it deletes or, with `ReadOnly`, " +
		"that it writes.",
	Advice: "Remove the lock in an apply of its own, and put it back afterwards.",
})

// lastingLocks returns the management locks that exist throughout the apply. A lock that the plan creates or
// destroys may be absent when a rule is written.
func lastingLocks(p *terraform.Plan) []networkChange {
	return lists.Filter(p.Network, func(c networkChange) bool {
		return c.Before != nil && c.Before.Lock != nil && !c.Action.Deletes()
	})
}

// checkLocks finds the requests that a management lock refuses.
func checkLocks(n *nsgPlan, found *findings) {
	for _, c := range n.in.locks {
		lock := c.Before.Lock
		refuses := func(id string, deletes, writes bool) bool {
			return (deletes || writes && strings.EqualFold(lock.Level, "ReadOnly")) && within(id, lock.Scope)
		}
		var refused []string
		if refuses(n.id.String(), n.action.Deletes(), n.action.Writes()) {
			refused = append(refused, n.address)
		}
		for _, r := range n.standalone {
			id := n.id.String() + "/securityRules/" + cmp.Or(r.before, r.after).key
			if refuses(id, r.deletes(), r.after != nil && r.Action.Writes()) {
				refused = append(refused, r.Address)
			}
		}
		if len(refused) > 0 {
			message := c.Address + " stays in place, so Azure will refuse the change to " + phrase.And(refused) + "."
			found.add(refused[0], lockRefuses.New(message, lockRefuses.Advice))
		}
	}
}

// within reports whether an ARM id is a scope's own id, or lies below that scope.
func within(id, scope string) bool {
	return scope != "" && strings.HasPrefix(strings.ToLower(id)+"/", strings.ToLower(scope)+"/")
}
