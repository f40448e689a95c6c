package usage

import (
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/evidence/flowlog"
)

// worker replays records on one goroutine. It borrows a set of an NSG's counters
// for each record, so that workers do not wait for each other.
type worker struct {
	*replay
	decisions decisions
	// called remembers the NSGs for each name in the logs.
	called map[string][]*nsgReplay
	// hits is reused from record to record.
	hits []hit
}

type hit struct {
	tuple *flowlog.Tuple
	*decision
}

func (r *replay) newWorker() *worker {
	return &worker{replay: r, called: map[string][]*nsgReplay{}}
}

// replayForRecord is the first reading: it replays a record for the NSGs that the record or Azure names.
func (w *worker) replayForRecord(file int, record flowlog.Record) {
	seen := w.sight(record)
	if len(seen.hours) == 0 {
		return
	}
	shown := w.groupsIn(record)
	w.note(file, record, shown, seen)
	for _, g := range shown {
		w.replayFor(g, record)
	}
}

// replayForOthers is the second reading: it replays a record for its interface's other NSGs.
func (w *worker) replayForOthers(_ int, record flowlog.Record) {
	nic := w.interfaces[record.Interface]
	if nic == nil {
		return
	}
	shown := w.groupsIn(record)
	for _, g := range nic.groups {
		if !slices.Contains(shown, g) {
			w.replayFor(g, record)
		}
	}
}

// sighting is the hours of the period that a record shows, and whether it has an allowed flow.
type sighting struct {
	hours   []int64
	allowed bool
	// last is the time of the latest flow, in seconds since 1970.
	last int64
}

func (w *worker) sight(record flowlog.Record) (s sighting) {
	note := func(time int64) {
		s.last = max(s.last, time)
		if hour := time / secondsPerHour; time >= w.since && !slices.Contains(s.hours, hour) {
			s.hours = append(s.hours, hour)
		}
	}
	idle := true
	for _, batch := range record.Batches {
		for i := range batch.Tuples {
			t := &batch.Tuples[i]
			note(t.Time)
			idle = false
			s.allowed = s.allowed || t.Allowed
		}
	}
	if idle {
		note(record.Time)
	}
	return s
}

// groupsIn returns the NSGs that a record names, and those attached to its interface.
func (w *worker) groupsIn(record flowlog.Record) []*nsgReplay {
	groups := union(nil, w.attached[record.Interface])
	for _, batch := range record.Batches {
		groups = union(groups, w.groupsCalled(batch.Group))
	}
	return groups
}

func (w *worker) groupsCalled(name string) []*nsgReplay {
	groups, known := w.called[name]
	if !known {
		groups = w.index.find(name)
		w.called[name] = groups
	}
	return groups
}

// replayFor counts the flows that passed an NSG: all that an NSG allowed, and
// those that this NSG denied.
func (w *worker) replayFor(g *nsgReplay, record flowlog.Record) {
	w.hits = w.hits[:0]
	for _, batch := range record.Batches {
		if batch.ByPlatform() {
			continue
		}
		credited := slices.Contains(w.groupsCalled(batch.Group), g)
		logged := int32(-1)
		if credited {
			logged = g.ruleNamed(batch.Rule)
		}
		for i := range batch.Tuples {
			t := &batch.Tuples[i]
			if t.Time < w.since || !t.Allowed && !credited {
				continue
			}
			if d := w.decisions.of(g, t, logged); len(d.shares) > 0 {
				w.hits = append(w.hits, hit{t, d})
			}
		}
	}
	g.count(w.hits)
	clear(w.hits) // they would keep a large record in memory
}

func (g *nsgReplay) count(hits []hit) {
	counters := g.borrow()
	defer g.giveBack(counters)
	for _, h := range hits {
		for _, s := range h.shares {
			if h.tuple.Time >= s.since {
				counters[s.counter].add(h.tuple, s)
			}
		}
		for _, heir := range h.heirs {
			counters[heir].inherited += hitsOf(h.tuple)
		}
	}
}
