package review

import (
	"fmt"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
)

// checkLocks finds the requests that a management lock refuses. One that the plan creates or destroys may be out of
// the way in time, so only those that stay count.
func (g *group) checkLocks() {
	for _, c := range g.in.locks {
		lock := c.Before.Lock
		refuses := func(id string, action terraform.Action) bool {
			blocked := action.Deletes() || action.Writes() && strings.EqualFold(lock.Level, "ReadOnly")
			return blocked && within(id, lock.Scope)
		}
		var refused []string
		if refuses(g.id.String(), g.action()) {
			refused = append(refused, g.address())
		}
		for _, r := range g.standalone {
			if refuses(g.id.String()+"/securityRules/"+r.key(), r.Action) {
				refused = append(refused, r.Address)
			}
		}
		if len(refused) > 0 {
			message := fmt.Sprintf("%s stays in place, so Azure will refuse the change to %s.",
				c.Address, list(refused))
			const hint = "Remove the lock in an apply of its own, and put it back afterwards."
			g.report(refused[0], check.LockRefuses.New(message, hint))
		}
	}
}

func lastingLocks(p *terraform.Plan) []networkChange {
	return filter(p.Network, func(c networkChange) bool {
		return c.Before != nil && c.Before.Lock != nil && !c.Action.Deletes()
	})
}

// within reports whether an ARM id is a scope's own, or lies below it.
func within(id, scope string) bool {
	return scope != "" && strings.HasPrefix(strings.ToLower(id)+"/", strings.ToLower(scope)+"/")
}
