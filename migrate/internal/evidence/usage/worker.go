package usage

import (
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/evidence/flowlog"
)

// worker replays records on one goroutine.
type worker struct {
	*replay
	decisions decisionCache
	// byLoggedID caches [nsgIndex.find].
	byLoggedID map[string][]*nsgReplay
	// hits is reused from record to record.
	hits []hit
}

// hit is a flow that counts for at least one rule.
type hit struct {
	tuple *flowlog.Tuple
	*flowDecision
}

func (r *replay) newWorker() *worker {
	return &worker{replay: r, byLoggedID: map[string][]*nsgReplay{}}
}

// readFirst is the first pass. It counts a record for the NSGs that the record names or that Azure shows on its
// interface, and updates the record's [networkInterface].
func (w *worker) readFirst(file int, record flowlog.Record) {
	var hours []int64
	var last int64
	hasAllowedFlow := false
	note := func(time int64) {
		last = max(last, time)
		if time >= w.since && !slices.Contains(hours, time/secondsPerHour) {
			hours = append(hours, time/secondsPerHour)
		}
	}
	for _, batch := range record.Batches {
		for i := range batch.Tuples {
			note(batch.Tuples[i].Time)
			hasAllowedFlow = hasAllowedFlow || batch.Tuples[i].Allowed
		}
	}
	if last == 0 {
		note(record.Time) // a minute without traffic was logged too
	}
	if len(hours) == 0 {
		return
	}
	named := w.nsgsOf(record)
	for _, g := range named {
		g.all.add(g, w.hitsIn(g, record))
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	nic := w.interfaces[record.Interface]
	if nic == nil {
		nic = &networkInterface{sightings: map[sighting]bool{}}
		w.interfaces[record.Interface] = nic
	}
	nic.nsgs = union(nic.nsgs, named...)
	nic.last = max(nic.last, last)
	for _, hour := range hours {
		nic.sightings[sighting{hour, file, w.sourceOf(file, record), hasAllowedFlow, len(named)}] = true
	}
	if len(named) == 0 {
		nic.noteUnmatched(record)
	}
}

// readAgain is the second pass. It counts a record for the interface's NSGs that the first pass missed. If
// several log sources cover the record's hour, it also counts the record in [nsgReplay.shared].
func (w *worker) readAgain(file int, record flowlog.Record) {
	nic := w.interfaces[record.Interface]
	if nic == nil {
		return
	}
	isInOneSource := func(h hit) bool { return !nic.sharedHours[h.tuple.Time/secondsPerHour] }
	named := w.nsgsOf(record)
	for _, g := range nic.nsgs {
		if !slices.Contains(named, g) {
			g.all.add(g, w.hitsIn(g, record))
		}
		if len(nic.sharedHours) > 0 {
			g.shared[w.sourceOf(file, record)].add(g, slices.DeleteFunc(w.hitsIn(g, record), isInOneSource))
		}
	}
}

// nsgsOf returns the NSGs that a record names, and the NSGs that Azure says its interface has.
func (w *worker) nsgsOf(record flowlog.Record) []*nsgReplay {
	nsgs := union(nil, w.attached[record.Interface]...)
	for _, batch := range record.Batches {
		nsgs = union(nsgs, w.nsgsWithID(batch.Group)...)
	}
	return nsgs
}

func (w *worker) nsgsWithID(id string) []*nsgReplay {
	nsgs, isKnown := w.byLoggedID[id]
	if !isKnown {
		nsgs = w.index.find(id)
		w.byLoggedID[id] = nsgs
	}
	return nsgs
}

// hitsIn returns a record's hits in an NSG. It evaluates only the flows that reached the NSG: flows that any NSG
// allowed, and flows that this NSG denied. The result is valid until the next call.
func (w *worker) hitsIn(g *nsgReplay, record flowlog.Record) []hit {
	w.hits = w.hits[:0]
	for _, batch := range record.Batches {
		if batch.ByPlatform() {
			continue
		}
		isCredited := slices.Contains(w.nsgsWithID(batch.Group), g)
		logged := noRule
		if isCredited {
			logged = g.ruleNamed(batch.Rule)
		}
		for i := range batch.Tuples {
			t := &batch.Tuples[i]
			if t.Time < w.since || !t.Allowed && !isCredited {
				continue
			}
			if d := w.decisions.of(g, t, logged); len(d.shares) > 0 {
				w.hits = append(w.hits, hit{t, d})
			}
		}
	}
	return w.hits
}

// networkInterface collects the NSGs and the logged hours of one interface.
type networkInterface struct {
	nsgs      []*nsgReplay
	sightings map[sighting]bool
	// finish sets hours to the hours with logs, and sharedHours to the hours that several log sources cover.
	hours, sharedHours hourSet
	// last is the time of the latest flow, in seconds since 1970.
	last int64
	// unmatched counts the records that name only NSGs outside this run. otherNSGs lists those NSGs.
	unmatched int
	otherNSGs []string
}

// sighting records that a file has a record of an interface in a given hour.
type sighting struct {
	hour           int64
	file           int
	source         logSource
	hasAllowedFlow bool
	// countedFor is the number of NSGs for which the first pass counted the record.
	countedFor int
}

// finish computes the interface's hours after the first pass, and marks the files that need the second pass.
func (nic *networkInterface) finish(again map[int]bool) {
	nic.hours = hourSet{}
	nic.sharedHours = hourSet{}
	sources := map[int64]logSource{}
	for s := range nic.sightings {
		if nic.hours[s.hour] && sources[s.hour] != s.source {
			nic.sharedHours[s.hour] = true
		}
		nic.hours[s.hour] = true
		sources[s.hour] = s.source
	}
	for s := range nic.sightings {
		if nic.sharedHours[s.hour] || s.hasAllowedFlow && s.countedFor < len(nic.nsgs) {
			again[s.file] = true
		}
	}
	nic.sightings = nil
}

func (nic *networkInterface) noteUnmatched(record flowlog.Record) {
	if slices.ContainsFunc(record.Batches, flowlog.Batch.NamesNSG) {
		nic.unmatched++
	}
	// An interface has at most two NSGs at a time, so real logs stay below this limit.
	const mostNames = 16
	for _, batch := range record.Batches {
		if batch.NamesNSG() && len(nic.otherNSGs) < mostNames {
			nic.otherNSGs = union(nic.otherNSGs, batch.Group)
		}
	}
}

func union[T comparable](set []T, more ...T) []T {
	for _, v := range more {
		if !slices.Contains(set, v) {
			set = append(set, v)
		}
	}
	return set
}
