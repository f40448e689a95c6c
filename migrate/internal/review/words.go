package review

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// JoinWords joins words as in "a, b and c". Past a screenful it counts the rest.
func JoinWords(words []string) string {
	const most = 12
	if n := len(words); n > most {
		words = append(words[:most-1:most-1], fmt.Sprintf("%d more", n-most+1))
	}
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:len(words)-1], ", ") + " and " + words[len(words)-1]
}

// count gives "1 rule" or "2 rules".
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// quoteRules lists the labels of rules for a sentence, each once.
func quoteRules(rules ...*rule) string {
	return JoinWords(lists.Map(lists.Unique(labels(rules)), strconv.Quote))
}

// joinChanges joins changes to traffic. Those that differ only in the service
// become one, and those past the first few are counted.
func joinChanges(changes []traffic.Change) string {
	const most = 4
	type likeness struct {
		effect nsg.Effect
		flows  traffic.Flows
		apart  string
	}
	alike := lists.Partition(changes, func(c traffic.Change) likeness {
		if !c.Flows.Listable || c.Flows.Some {
			return likeness{apart: c.Description}
		}
		c.Flows.Service = ""
		return likeness{effect: c.Effect, flows: c.Flows}
	})
	clauses := lists.Map(alike, func(same []traffic.Change) string {
		if !same[0].Flows.Listable {
			return same[0].Description
		}
		flows := same[0].Flows
		services := lists.Map(same, func(c traffic.Change) string { return c.Flows.Service })
		flows.Service = JoinWords(lists.Unique(services))
		return string(same[0].Effect) + " " + flows.String()
	})
	if n := len(clauses); n > most {
		clauses = append(clauses[:most-1], fmt.Sprintf("makes %d more changes to traffic", n-most+1))
	}
	return strings.Join(clauses, "; ")
}
