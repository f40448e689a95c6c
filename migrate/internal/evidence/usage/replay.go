// Package usage replays flow logs against an NSG's rules, before and after a change. It reports which rules are
// used, and which allowed flows the change would cut (deny).
//
// Start with [Replay]. It does not count the rule names in the log, which are reused and go stale: it evaluates
// each flow against today's rules (decide.go).
//
// Two facts about a network interface are known only once all logs have been read:
//
//   - Its NSGs. Azure may log an allowed flow under only one of the two NSGs on its path, so
//     the flow counts for every NSG that Azure or any log shows on the interface.
//   - The hours in which two logs recorded the interface. Flows in those hours must count once.
//
// So the first pass counts each record for the NSGs that are known by then. A second pass, over only the files
// that need it, adds the other NSGs and finds the flows that were counted twice.
package usage

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/nsgtidy/nsgtidy/migrate/internal/evidence/flowlog"
	"github.com/nsgtidy/nsgtidy/migrate/internal/evidence/logfile"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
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

// Replay evaluates the logged flows against each change. It fails if a required log cannot be read to its end.
func Replay(ctx context.Context, changes []Comparison, logs Logs) (*Replayed, error) {
	r := &replay{
		Logs: logs, files: slices.Clone(logs.Files), since: logs.During.From.Unix(), index: nsgIndex{},
		contentsByID: map[string]*logContents{}, attached: map[string][]*nsgReplay{},
		interfaces: map[string]*networkInterface{},
	}
	logging, err := r.askAzure(ctx, changes)
	if err != nil {
		return nil, err
	}
	for i, change := range changes {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		g := newNSGReplay(change, i, logging[i])
		r.index.add(g)
		r.nsgs = append(r.nsgs, g)
		for _, nic := range g.logging.Interfaces {
			r.attached[nic.MAC] = append(r.attached[nic.MAC], g)
		}
	}
	if err := r.read(ctx, func(int) bool { return true }, (*worker).readFirst); err != nil {
		return nil, err
	}
	again := map[int]bool{}
	for _, nic := range r.interfaces {
		nic.finish(again)
	}
	if err := r.read(ctx, func(file int) bool { return again[file] }, (*worker).readAgain); err != nil {
		return nil, err
	}
	return r.results(ctx)
}

// replay holds the state of one call of [Replay].
type replay struct {
	Logs
	// files has the user's Files, and then the blobs.
	files []logfile.File
	// inAzure holds the contents of each flow log in Azure. contentsByID indexes them by the log's lower-case id.
	inAzure      []*logContents
	contentsByID map[string]*logContents

	nsgs  []*nsgReplay
	index nsgIndex
	// attached maps an interface's MAC address to its NSGs, according to Azure.
	attached map[string][]*nsgReplay
	// since is the start of the period, in seconds since 1970. Earlier flows are ignored.
	since               int64
	bytesRead, allBytes atomic.Int64

	// mu guards the interfaces map during the first pass. The second pass only reads the map.
	mu         sync.Mutex
	interfaces map[string]*networkInterface
}

// workspaceFile is the file index used for records that come from a Log Analytics workspace.
const workspaceFile = -1

// read passes the records of the wanted files to handle, with the index of their file.
func (r *replay) read(ctx context.Context, isWanted func(int) bool, handle func(*worker, int, flowlog.Record)) error {
	if isWanted(workspaceFile) {
		w := r.newWorker()
		for _, log := range r.inAzure {
			for _, sum := range log.sums {
				if ctx.Err() != nil {
					return context.Cause(ctx)
				}
				handle(w, workspaceFile, log.recordOf(sum))
			}
		}
	}
	var wanted []int
	for i, file := range r.files {
		if isWanted(i) {
			wanted = append(wanted, i)
			r.allBytes.Add(file.Size)
		}
	}
	newHandler := func() flowlog.Handler {
		w := r.newWorker()
		return func(i int, record flowlog.Record) { handle(w, wanted[i], record) }
	}
	files := lists.Map(wanted, func(i int) logfile.File { return r.files[i] })
	return flowlog.Read(ctx, files, newHandler, func(bytes int) {
		if r.Progress != nil {
			r.Progress(r.bytesRead.Add(int64(bytes)), r.allBytes.Load())
		}
	})
}

// logSource identifies a set of logs that records each flow at most once. Different log sources may record the
// same flow. There are four, one for each combination of the two bits below.
type logSource uint8

const (
	nsgFlowLogs   logSource = 1 << iota // unset for virtual network flow logs
	readFromAzure                       // unset for the user's files
	sourceCount
)

func (r *replay) sourceOf(file int, record flowlog.Record) (s logSource) {
	if record.InNSGFlowLog {
		s |= nsgFlowLogs
	}
	if file == workspaceFile || file >= len(r.Files) {
		s |= readFromAzure
	}
	return s
}
