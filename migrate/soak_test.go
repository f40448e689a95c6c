package migrate_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/tooltest"
)

// TestSoak mixes the simulator's settings, faults, another writer and
// deadlines. A run's number is its seed: -run 'TestSoak/^17$' repeats one.
// NSGTIDY_SOAK_SEEDS sets how many there are.
func TestSoak(t *testing.T) {
	runs := seeds(t, "NSGTIDY_SOAK_SEEDS", 1000)
	outcomes, ran := map[migrate.Outcome]int{}, 0
	for seed := range runs {
		s := &soak{random: rand.New(rand.NewPCG(uint64(seed), 0))}
		onCloud(t, fmt.Sprint(seed), s.settings(), s.oneIn(3), func(t *testing.T, c *cloud) {
			s.cloud = c
			outcomes[s.run(t.Context())]++
			ran++
		})
	}
	t.Log(outcomes)
	if ran == runs && (outcomes[migrate.Done] < runs/3 || outcomes[migrate.Failed] == 0 || outcomes[migrate.Refused] == 0) {
		t.Errorf("the mix of outcomes is too narrow to mean much: %v", outcomes)
	}
}

// seeds returns the number in a variable, or else the usual one: a tenth of it unless the run is long.
func seeds(t *testing.T, variable string, usual int) int {
	if text := os.Getenv(variable); text != "" {
		n, err := strconv.Atoi(text)
		noError(t, err)
		return n
	}
	if !tooltest.IsLongRun() {
		return usual / 10
	}
	return usual
}

type soak struct {
	*cloud
	random *rand.Rand
	sim    armsim.Options
	// want is the group with the other writer's changes and none of ours.
	want holdings
	// needed are the orphans that the other writer made indispensable in time.
	needed []string
	// lasting is set once a fault or a change may rightly stop the run.
	lasting bool
	added   int
}

func (s *soak) oneIn(n int) bool { return s.random.IntN(n) == 0 }

func oneOf[T any](s *soak, values ...T) T { return values[s.random.IntN(len(values))] }

func (s *soak) settings() armsim.Options {
	s.sim = armsim.Options{
		OperationTime: oneOf(s, 0, time.Second, 2*time.Second), RetryAfter: oneOf(s, 0, time.Second, 10*time.Second),
		MissingRuleStatus: oneOf(s, 200, 204, 404), BusyStatus: oneOf(s, 0, 409, 429),
		IgnoreIfMatchOnRules: s.oneIn(2), IgnoreIfMatchOnGet: s.oneIn(2), IgnoreIfMatchOnDeleted: s.oneIn(2),
		HideDeleting: s.oneIn(2), Supersede: s.oneIn(2), CanceledTakesEffect: s.oneIn(2), KeepOmitted: s.oneIn(2),
		DenyPolling: s.oneIn(5), DeleteHasNoEffect: s.oneIn(100),
	}
	s.lasting = s.sim.DeleteHasNoEffect
	return s.sim
}

func (s *soak) run(ctx context.Context) migrate.Outcome {
	s.want = s.holdings()
	s.Intercept(s.interfere)
	limited := ctx
	if s.oneIn(8) {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, time.Duration(s.random.IntN(20))*time.Second+time.Millisecond)
		defer cancel()
	}
	g := s.clean(limited)
	s.Intercept(nil)
	time.Sleep(time.Minute)

	if g.Outcome != migrate.Done && !s.lasting && limited.Err() == nil && !strings.Contains(g.Error, "does not show it") {
		s.t.Errorf("passing faults stopped the run: %s", prose(g))
	}
	same(s.t, "deleted and remaining", words(slices.Concat(g.Deleted, g.Remaining)), deletionOrder)
	same(s.t, "done with rules remaining", g.Outcome == migrate.Done && len(g.Remaining)+len(g.InFlight) > 0, false)
	now, gone := s.holdings(), slices.Clone(g.Deleted)
	for _, name := range g.InFlight {
		if now[name] == "" {
			gone = append(gone, name)
		}
	}
	s.expect(s.want.less(gone...))
	same(s.t, "refused after deleting", g.Outcome == migrate.Refused && len(gone) > 0, false)
	for _, name := range s.needed {
		same(s.t, name+" was needed and is gone", now[name] == "", false)
	}
	if len(gone) > 0 && s.oneIn(4) {
		s.restore(ctx, gone...)
		s.expect(s.want)
	}
	return g.Outcome
}

func (s *soak) interfere(r armsim.Request) armsim.Fault {
	switch {
	case s.oneIn(15):
		s.added++
		s.write(fmt.Sprintf("k8s-azure-lb_%d %d allow %d", s.added, 500+s.added, 500+s.added))
	case s.oneIn(60):
		s.harm(r)
	}
	switch {
	case s.oneIn(150):
		s.lasting = true
		return armsim.Fault{Status: 403, Code: "AuthorizationFailed"}
	case r.IsWrite() && s.oneIn(5):
		return oneOf(s, armsim.Fault{Cancel: true}, armsim.Fault{NoEffect: true}, armsim.Fault{LoseReply: true},
			armsim.Fault{LoseReply: true, Cancel: true}, armsim.Fault{Status: 409, Code: "AnotherOperationInProgress"})
	case s.oneIn(15):
		return oneOf(s, armsim.Fault{Status: 429, Code: "TooManyRequests", RetryAfter: 70 * time.Second},
			armsim.Fault{Status: 503, Code: "ServiceUnavailable"}, armsim.Fault{LoseReply: true})
	}
	return armsim.Fault{}
}

func (s *soak) write(spec string) {
	s.putRule(spec)
	s.want[specName(spec)] = s.holdings()[specName(spec)]
}

// harm edits an orphan or deletes its replacement, where no write of ours is
// under way that Azure would let through all the same.
func (s *soak) harm(r armsim.Request) {
	orphan := oneOf(s, "kubernetes", "bootstrapper", "verify", "recovery", "join", "debugd")
	unguarded := s.sim.IgnoreIfMatchOnRules && r.IsWrite() && !s.opts.Atomic
	if unguarded || s.group(demoID).State != "Succeeded" || s.holdings()[orphan] == "" || slices.Contains(s.needed, orphan) {
		return
	}
	s.needed, s.lasting = append(s.needed, orphan), true
	if s.oneIn(2) {
		s.write(fmt.Sprintf("%s %d allow 1", orphan, 300+len(s.needed)))
	} else {
		s.deleteRule(orphan + "-new")
		delete(s.want, orphan+"-new")
	}
}
