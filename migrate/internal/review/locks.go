package review

import (
	"fmt"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var lockRefuses = kind(check.Kind{
	Code: "lock-refuses", Severity: nsg.SeverityWarning,
	Title: "A management lock refuses a change",
	Meaning: "A lock that the plan keeps covers an NSG or a rule that it deletes or, with `ReadOnly`, " +
		"that it writes.",
	Advice: "Remove the lock in an apply of its own, and put it back afterwards.",
})

// checkLocks finds the requests that a management lock refuses. A lock that the plan creates or destroys may be out of
// the way in time, so only locks that stay count.
func checkLocks(n *nsgPlan, found *findings) {
	for _, c := range n.in.locks {
		lock := c.Before.Lock
		isReadOnly := strings.EqualFold(lock.Level, "ReadOnly")
		refuses := func(id string, deletes, writes bool) bool {
			return (deletes || writes && isReadOnly) && within(id, lock.Scope)
		}
		var refused []string
		if refuses(n.id.String(), n.action().Deletes(), n.action().Writes()) {
			refused = append(refused, n.address())
		}
		for _, r := range n.standalone {
			if refuses(n.id.String()+"/securityRules/"+r.key(), r.deletes(), r.after != nil && r.Action.Writes()) {
				refused = append(refused, r.Address)
			}
		}
		if len(refused) > 0 {
			message := fmt.Sprintf("%s stays in place, so Azure will refuse the change to %s.",
				c.Address, JoinWords(refused))
			found.add(refused[0], lockRefuses.New(message, lockRefuses.Advice))
		}
	}
}

func lastingLocks(p *terraform.Plan) []networkChange {
	return lists.Filter(p.Network, func(c networkChange) bool {
		return c.Before != nil && c.Before.Lock != nil && !c.Action.Deletes()
	})
}

// within reports whether an ARM id is a scope's own, or lies below it.
func within(id, scope string) bool {
	return scope != "" && strings.HasPrefix(strings.ToLower(id)+"/", strings.ToLower(scope)+"/")
}
