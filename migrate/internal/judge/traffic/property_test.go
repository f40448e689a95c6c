package traffic

import (
	"flag"
	"os"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/nsg/nsgtest"
	"github.com/nsgtidy/nsgtidy/migrate/tooltest"
)

// The seed is fixed so that a failure can be repeated; -rapid.seed overrides it.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	_ = flag.Set("rapid.checks", "300")
	_ = flag.Set("rapid.nofailfile", "true")
	flag.Parse()
	if !tooltest.IsLongRun() {
		_ = flag.Set("rapid.checks", "50")
	}
	os.Exit(m.Run())
}

func TestEffectAgreesWithBruteForce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		direction := drawDirection(t)
		all := drawRules(t, direction)
		before, after := drawSubset(t, all), drawSubset(t, all)
		decides, changes := map[string]bool{}, map[string]bool{}
		for i := range universe[direction] {
			f := &universe[direction][i]
			r := f.decider(before)
			decides[r.Name] = true
			changes[r.Name] = changes[r.Name] || f.decider(after).Access != r.Access
		}
		s := NewSpace(all)
		for _, r := range before {
			change, err := s.Effect(r, s.List(before), s.List(after))
			if err != nil || (change != nil) != changes[r.Name] {
				t.Fatalf("effect of %s = %v, %v; brute force says changed = %v", r.Name, change, err, changes[r.Name])
			}
			decidesBehind := func(ahead []nsg.Rule) bool {
				list := append(slices.Clone(ahead), r)
				return slices.ContainsFunc(universe[direction], func(f modelFlow) bool { return f.decider(list).Name == r.Name })
			}
			cover, err := s.List(before).Cover(r)
			if err != nil || len(cover) > 0 && decides[r.Name] {
				t.Fatalf("cover of %s = %v, %v; brute force says it decides = %v", r.Name, nsg.Names(cover), err, decides[r.Name])
			}
			if !decides[r.Name] && decidesBehind(cover) {
				t.Fatalf("%v do not cover %s", nsg.Names(cover), r.Name)
			}
		}
		anyChange := false
		for _, changed := range changes {
			anyChange = anyChange || changed
		}
		if got, err := Compare(before, after); err != nil || (len(got) > 0) != anyChange {
			t.Fatalf("Compare = %v, %v; brute force says changed = %v", got, err, anyChange)
		}
	})
}

// This is the shape of the breaks-declared guard. It also replays each witness.
func TestThreeClausesAgreeWithBruteForce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		direction := drawDirection(t)
		all := drawRules(t, direction)
		lists := [][]nsg.Rule{drawSubset(t, all), drawSubset(t, all), drawSubset(t, all)}
		verdict := rapid.SampledFrom([]nsg.Access{nsg.Allow, nsg.Deny}).Draw(t, "verdict")
		holds := func(f modelFlow) bool {
			declared := f.decider(lists[0])
			return !IsDefault(*declared) && declared.Access == verdict &&
				f.decider(lists[1]).Access == verdict && f.decider(lists[2]).Access != verdict
		}
		s := NewSpace(all)
		w, err := s.Find(Query{Clauses: []Clause{
			s.List(lists[0]).VerdictByCustomRule(verdict), s.List(lists[1]).Verdict(verdict), s.List(lists[2]).Verdict(verdict.Opposite()),
		}})
		if want := slices.ContainsFunc(universe[direction], holds); err != nil || (w != nil) != want {
			t.Fatalf("Find = %v, %v; brute force says %v", w, err, want)
		}
		if w != nil && w.hasPorts() {
			f := w.Flow()
			example := modelFlow{f.Direction, f.Protocol,
				modelEnd{f.Source, s.spell(dimSource, w.state.assumed[dimSource]), int(f.SourcePort)},
				modelEnd{f.Destination, s.spell(dimDestination, w.state.assumed[dimDestination]), int(f.DestinationPort)}}
			if !holds(example) {
				t.Fatalf("the example %v, %v does not satisfy the query", f, w.DependsOn())
			}
		}
	})
}

func TestExplainAgreesWithBruteForceAndCompare(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		direction := drawDirection(t)
		before := drawRules(t, direction)
		after := drawSubset(t, before)
		asked := rapid.SampledFrom(universe[direction]).Filter(func(f modelFlow) bool { return f.protocol != "other" }).Draw(t, "flow")
		probe := nsgtest.Rule("probe 1 allow * proto=" + string(asked.protocol) + " from=" + asked.from.address.String())
		probe.Direction = direction
		if asked.protocol != nsg.ICMP {
			probe.DestinationPorts = nsg.ParsePorts(strconv.Itoa(asked.to.port))
		}
		inNetwork := slices.Contains(asked.from.tags, nsg.TagVirtualNetwork)
		given := []Membership{{Source, nsg.TagVirtualNetwork, inNetwork}}

		var verdicts [2][]nsg.Access
		for n, list := range [][]nsg.Rule{before, after} {
			want := map[string]bool{}
			for _, f := range universe[direction] {
				if f.protocol == asked.protocol && f.from.address == asked.from.address && (f.protocol == nsg.ICMP || f.to.port == asked.to.port) &&
					slices.Contains(f.from.tags, nsg.TagVirtualNetwork) == inNetwork {
					want[f.decider(list).Name] = true
				}
			}
			got, err := Explain(list, probe, given)
			if err != nil || len(got) != len(want) || slices.ContainsFunc(got, func(c Candidate) bool { return !want[c.Rule.Name] }) {
				t.Fatalf("Explain = %v, %v; brute force says %v", got, err, want)
			}
			for _, c := range got {
				verdicts[n] = append(verdicts[n], c.Rule.Access)
			}
			slices.Sort(verdicts[n])
			verdicts[n] = slices.Compact(verdicts[n])
		}
		if changes, _ := Compare(before, after); len(changes) == 0 && !slices.Equal(verdicts[0], verdicts[1]) {
			t.Fatalf("Compare sees no change, but Explain goes from %v to %v", verdicts[0], verdicts[1])
		}
	})
}

// Deleting from the highest priority number down is what makes a run safe to
// stop anywhere. Restoring goes through the same lists backwards.
func TestNoPrefixOfTheDeletionOrderGivesAThirdVerdict(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		direction := drawDirection(t)
		before := drawRules(t, direction)
		orphans := drawSubset(t, before)
		stages := [][]nsg.Rule{before}
		for _, orphan := range slices.Backward(orphans) {
			stages = append(stages, slices.DeleteFunc(slices.Clone(stages[len(stages)-1]), orphan.Equal))
		}
		for i := range universe[direction] {
			f := &universe[direction][i]
			old, final := f.decider(before).Name, f.decider(stages[len(stages)-1]).Name
			for n, stage := range stages {
				if got := f.decider(stage).Name; got != old && got != final {
					t.Fatalf("after %d deletes %s decides %v, which goes from %s to %s", n, got, f, old, final)
				}
			}
		}
	})
}
