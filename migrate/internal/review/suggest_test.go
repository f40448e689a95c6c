package review

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

// portRule is a rule for the ports from first to last, of eight.
type portRule struct {
	priority, first, last int
	deny                  bool
}

func (r portRule) object(name string) object {
	o := allow(name, r.priority, fmt.Sprintf("%d-%d", r.first, r.last))
	if r.deny {
		return o.with("access", "Deny")
	}
	return o
}

// matchers returns the priorities of the rules that decide some port.
func matchers(rules ...portRule) map[int]bool {
	rules = slices.SortedFunc(slices.Values(rules), func(a, b portRule) int { return a.priority - b.priority })
	deciding := map[int]bool{}
	for port := 1; port <= 8; port++ {
		if i := slices.IndexFunc(rules, func(r portRule) bool { return r.first <= port && port <= r.last }); i >= 0 {
			deciding[rules[i].priority] = true
		}
	}
	return deciding
}

var suggested = regexp.MustCompile(`such as (\d+)`)

func TestSuggestedPriorityLeavesRulesAbleToMatch(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		draw := func(priority int) portRule {
			first := rapid.IntRange(1, 8).Draw(rt, "first")
			return portRule{priority, first, rapid.IntRange(first, 8).Draw(rt, "last"), rapid.Bool().Draw(rt, "deny")}
		}
		taken := rapid.SliceOfNDistinct(rapid.IntRange(100, 108), 1, 7, rapid.ID).Draw(rt, "priorities")
		var rules []portRule
		var mirror plan
		for _, priority := range taken {
			rules = append(rules, draw(priority))
			mirror = append(mirror, rules[len(rules)-1].object(fmt.Sprint("r", priority)))
		}
		comer := draw(taken[0])
		judge := func(priority int) (harmless, matches bool) {
			comer.priority = priority
			before, after := matchers(rules...), matchers(append(slices.Clone(rules), comer)...)
			return !slices.ContainsFunc(taken, func(p int) bool { return before[p] && !after[p] }), after[priority]
		}

		text := prose(run(t, Options{}, live(mirror...), creates("x", comer.object("x"))))
		got, _ := strconv.Atoi(suggested.FindStringSubmatch(text)[1])
		harmless, matches := judge(got)
		if slices.Contains(taken, got) || !harmless {
			rt.Fatalf("%d is taken, or leaves a rule unable to match", got)
		}
		for other := 100; other <= 109; other++ {
			if harmless, better := judge(other); !slices.Contains(taken, other) && harmless && better && !matches {
				rt.Fatalf("at %d the rule cannot match, and at %d it can", got, other)
			}
		}
	})
}

func TestAPublicRangeIsPutAheadOfAnOppositeRuleForInternet(t *testing.T) {
	wall := portRule{priority: 201, first: 22, last: 22, deny: true}.object("wall").with("source_address_prefix", "Internet")
	office := portRule{priority: 201, first: 22, last: 22}.object("office").with("source_address_prefix", "198.51.100.0/24")
	text := prose(run(t, Options{}, live(wall), creates("office", office)))
	if got, _ := strconv.Atoi(suggested.FindStringSubmatch(text)[1]); got >= 201 {
		t.Errorf("the suggested priority is %d", got)
	}
}

func TestSuggestedPriorityKeepsVerdicts(t *testing.T) {
	deny, wanted := allow("deny", 202, "23-1999").with("access", "Deny"), allow("low", 201, "1-1023")
	rules := plan{allow("p", 199, "2000"), allow("q", 200, "2001"), allow("r", 201, "2002"), deny}
	// 203 is nearer, and the rule could match there, but only below port 23.
	mentions(t, run(t, Options{}, live(rules...), creates("low", wanted)), "such as 198")
}
