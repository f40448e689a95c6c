// Package usage replays flow logs against an NSG's rules, before and after a
// change, and says which rules are used and which flows the change would cut.
//
// Start with [Replay]. It does not count the names in the log, which are reused
// and go stale: it evaluates each flow against today's rules (decide.go).
//
// Azure may credit an allowed flow to only one of the two NSGs on its path,
// so such a flow counts for every NSG of its interface: those that Azure says
// it has, and those that the logs show on it. The latter are known only at the
// end. The first reading therefore replays each record for the NSGs known from
// that record. A second one, of only the files that need it, replays it for the rest.
package usage

import (
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/nsgtidy/nsgtidy/migrate/internal/evidence/flowlog"
	"github.com/nsgtidy/nsgtidy/migrate/internal/evidence/logfile"
)

// Replayed is the outcome of a replay.
type Replayed struct {
	// Results has one element for each change, in order.
	Results []Result
	// Unmatched counts the records that counted for none of the NSGs, and
	// UnmatchedNSGs are the ids and GUIDs that those records name, sorted.
	Unmatched     int
	UnmatchedNSGs []string
}

// Replay fails if any log that the NSGs rely on cannot be read whole.
func Replay(ctx context.Context, changes []Change, logs Logs) (*Replayed, error) {
	found, err := logs.gather(ctx, changes)
	if err != nil {
		return nil, err
	}
	r := &replay{
		since: math.MinInt64, progress: logs.Progress,
		index: groupIndex{}, attached: map[string][]*nsgReplay{}, interfaces: map[string]*networkInterface{},
	}
	if !logs.During.From.IsZero() {
		r.since = logs.During.From.Unix()
	}
	for i, c := range changes {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		g := newNSGReplay(c, i, found.logging[i])
		r.index.add(g)
		r.groups = append(r.groups, g)
		if g.logging != nil {
			for _, nic := range g.logging.Interfaces {
				r.attached[nic.MAC] = append(r.attached[nic.MAC], g)
			}
		}
	}
	if err := r.run(ctx, found); err != nil {
		return nil, err
	}
	return r.results(ctx, logs.During, found)
}

type replay struct {
	groups []*nsgReplay
	index  groupIndex
	// attached holds the NSGs that Azure says an interface has, by its MAC address.
	attached map[string][]*nsgReplay
	// since is the earliest time that counts, in seconds since 1970.
	since int64

	progress    func(done, total int64)
	done, total atomic.Int64

	// mu guards interfaces during the first reading. Later they do not change.
	mu         sync.Mutex
	interfaces map[string]*networkInterface
}

// networkInterface is what the logs show of one interface.
type networkInterface struct {
	groups []*nsgReplay
	// hours holds those with logs, counted from 1970.
	hours hourSet
	// last is the time of the latest flow, in seconds since 1970.
	last int64
	// served has an entry for each file with allowed flows of the interface. It lists
	// the NSGs for which the first reading replayed all of those flows.
	served map[int][]*nsgReplay
	// unmatched counts the records that name none of the run's NSGs, and otherNSGs are those that they do name.
	unmatched int
	otherNSGs []string
}

func (r *replay) run(ctx context.Context, found *gathered) error {
	if err := r.read(ctx, found.files, (*worker).replayForRecord); err != nil {
		return err
	}
	w := r.newWorker()
	for _, replayRecord := range []flowlog.Handler{w.replayForRecord, w.replayForOthers} {
		for _, sum := range found.sums {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			replayRecord(noFile, recordOf(sum))
		}
	}
	for _, sum := range found.sums {
		if nic := r.interfaces[sum.Interface]; nic != nil {
			addHours(nic.hours, sum, r.since)
		}
	}
	return r.read(ctx, r.toReadAgain(found.files), (*worker).replayForOthers)
}

// noFile stands for the file of a workspace's sum.
const noFile = -1

func (r *replay) read(ctx context.Context, files []logfile.File, handle func(*worker, int, flowlog.Record)) error {
	for _, f := range files {
		r.total.Add(f.Size)
	}
	newHandler := func() flowlog.Handler {
		w := r.newWorker()
		return func(file int, record flowlog.Record) { handle(w, file, record) }
	}
	return flowlog.Read(ctx, files, newHandler, func(bytes int) {
		if r.progress != nil {
			r.progress(r.done.Add(int64(bytes)), r.total.Load())
		}
	})
}

func (r *replay) toReadAgain(files []logfile.File) (again []logfile.File) {
	needed := map[int]bool{}
	for _, nic := range r.interfaces {
		for file, served := range nic.served {
			needed[file] = needed[file] || len(served) < len(nic.groups)
		}
	}
	for i, f := range files {
		if needed[i] {
			again = append(again, f)
		}
	}
	return again
}

// note records what a record shows of its interface.
func (r *replay) note(file int, record flowlog.Record, shown []*nsgReplay, seen sighting) {
	r.mu.Lock()
	defer r.mu.Unlock()
	nic := r.interfaces[record.Interface]
	if nic == nil {
		nic = &networkInterface{hours: hourSet{}, served: map[int][]*nsgReplay{}}
		r.interfaces[record.Interface] = nic
	}
	nic.groups = union(nic.groups, shown)
	if len(shown) == 0 {
		nic.noteUnmatched(record)
	}
	nic.last = max(nic.last, seen.last)
	for _, hour := range seen.hours {
		nic.hours[hour] = true
	}
	if !seen.allowed {
		return
	}
	served, ok := nic.served[file]
	if !ok {
		served = slices.Clone(shown)
	}
	nic.served[file] = slices.DeleteFunc(served, func(g *nsgReplay) bool { return !slices.Contains(shown, g) })
}

func (nic *networkInterface) noteUnmatched(record flowlog.Record) {
	if slices.ContainsFunc(record.Batches, flowlog.Batch.NamesNSG) {
		nic.unmatched++
	}
	// An interface has two NSGs at a time, so this is room for all that real logs name.
	const mostNames = 16
	for _, batch := range record.Batches {
		if batch.NamesNSG() && len(nic.otherNSGs) < mostNames {
			nic.otherNSGs = union(nic.otherNSGs, []string{batch.Group})
		}
	}
}

func union[T comparable](set, more []T) []T {
	for _, v := range more {
		if !slices.Contains(set, v) {
			set = append(set, v)
		}
	}
	return set
}
