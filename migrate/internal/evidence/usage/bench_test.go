package usage

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/internal/evidence/flowlog"
	"github.com/nsgtidy/nsgtidy/migrate/internal/evidence/logfile"
)

// An hour of one interface is 60 records, of 5 batches of 20 tuples.
const (
	tuplesPerBatch = 20
	tuplesPerHour  = 60 * 5 * tuplesPerBatch
	benchHours     = 5_000_000/tuplesPerHour + 1
)

func benchCleanup() Comparison {
	var lines []string
	for i := range 50 {
		lines = append(lines, fmt.Sprintf("app%d In allow tcp 10.%[1]d.0.0/16,Storage * * %d", i, 8000+i))
	}
	return cleanup("g", append(lines,
		"old-api In allow tcp * * * 6443", "api In allow tcp * * * 6443", "old-nodeports In allow tcp * * * 30000-32767")...)
}

// writeHours writes one log. Four flows in five have a random public peer, as scanners do.
func writeHours(out io.Writer, first, count int) error {
	w, random := bufio.NewWriter(out), rand.New(rand.NewPCG(1, uint64(first)))
	public := func() string {
		return fmt.Sprintf("%d.%d.%d.%d", 11+random.IntN(89), random.IntN(256), random.IntN(256), random.IntN(256))
	}
	batches := []struct {
		rule string
		flow func() string
	}{
		{rule: "DefaultRule_DenyAllInBound", flow: func() string {
			return fmt.Sprintf("%s,10.0.0.4,%d,%d,6,I,D,NX,0,0,0,0", public(), 1024+random.IntN(64000), random.IntN(6000))
		}},
		{rule: "DefaultRule_AllowInternetOutBound", flow: func() string {
			return fmt.Sprintf("10.0.0.4,%s,%d,443,6,O,E,NX,12,2506,17,13998", public(), 1024+random.IntN(64000))
		}},
		{rule: "UserRule_old-api", flow: func() string {
			return fmt.Sprintf("%s,10.0.0.4,%d,6443,6,I,E,NX,8,5183,9,6707", public(), 1024+random.IntN(64000))
		}},
		{rule: "UserRule_old-nodeports", flow: func() string {
			return fmt.Sprintf("%s,10.0.0.4,%d,%d,6,I,B,NX,0,0,0,0", public(), 1024+random.IntN(64000), 30000+random.IntN(2768))
		}},
		{rule: "UserRule_app7", flow: func() string {
			return fmt.Sprintf("10.7.0.%d,10.0.0.4,%d,8007,6,I,C,NX,40,36000,44,52800", random.IntN(200), 1024+random.IntN(64000))
		}},
	}
	separator := func(i int) string { return ","[:min(i, 1)] }
	fmt.Fprint(w, `{"records":[`)
	for minute := range count * 60 {
		hour := first + minute/60
		at := newYear.Add(time.Duration(hour%720)*time.Hour + time.Duration(minute%60)*time.Minute)
		fmt.Fprintf(w, `%s{"time":%q,"macAddress":"%012X","category":"FlowLogFlowEvent","flowLogVersion":4,`+
			`"flowRecords":{"flows":[{"aclID":%q,"flowGroups":[`, separator(minute), at.Format(time.RFC3339), hour/720, idOf("g"))
		for i, which := range random.Perm(len(batches)) { // no two minutes need look alike
			batch := batches[which]
			fmt.Fprintf(w, `%s{"rule":%q,"flowTuples":[`, separator(i), batch.rule)
			for j := range tuplesPerBatch {
				fmt.Fprintf(w, `%s"%d,%s"`, separator(j), at.UnixMilli()+int64(j), batch.flow())
			}
			fmt.Fprint(w, `]}`)
		}
		fmt.Fprint(w, `]}]}}`)
	}
	fmt.Fprint(w, `]}`)
	return w.Flush()
}

func writeLogs(b *testing.B, files int) (dir string) {
	dir = b.TempDir()
	for i := range files {
		f, err := os.Create(filepath.Join(dir, strconv.Itoa(i)+".json"))
		if err != nil {
			b.Fatal(err)
		}
		if err := errors.Join(writeHours(f, i, benchHours/files), f.Close()); err != nil {
			b.Fatal(err)
		}
	}
	return dir
}

func benchReplay(b *testing.B, files []logfile.File, hours int) {
	change := benchCleanup()
	for b.Loop() {
		u := mustReplay(b, inFiles(files...), change)[0].Rules["old-nodeports"]
		if want := int64(hours * tuplesPerHour / 5); u.Hits != want || u.Cut != want {
			b.Fatalf("got %d hits and %d cut, want %d", u.Hits, u.Cut, want)
		}
	}
	reportPeak(b)
}

// reportPeak reports all that the process has ever taken from the system.
func reportPeak(b *testing.B) {
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.Sys)/1e6, "peak-MB")
}

// countByName is all that DuckDB is asked to do. It is told the columns, so that it reads nothing else.
const countByName = `
SELECT g.rule, sum(len(g.flowTuples)) FROM (
  SELECT unnest(f.flowGroups) AS g FROM (
    SELECT unnest(r.flowRecords.flows) AS f FROM (
      SELECT unnest(records) AS r FROM read_json('*.json', columns = {
        records: 'STRUCT(flowRecords STRUCT(flows STRUCT(flowGroups STRUCT(rule TEXT, flowTuples TEXT[])[])[]))[]'}))))
GROUP BY 1`

// BenchmarkFiveMillion replays 5 million tuples, in hourly files as Azure writes them and in one file.
func BenchmarkFiveMillion(b *testing.B) {
	hourly := writeLogs(b, benchHours)
	for _, c := range []struct{ name, dir string }{{name: "hourly", dir: hourly}, {name: "one-file", dir: writeLogs(b, 1)}} {
		found, err := logfile.Find(b.Context(), flowlog.Kind, []string{c.dir}, nil)
		if err != nil {
			b.Fatal(err)
		}
		files := found.Files
		b.Run(c.name, func(b *testing.B) { benchReplay(b, files, benchHours) })
	}
	b.Run("duckdb", func(b *testing.B) {
		tools := os.Getenv("NSGTIDY_TOOLS")
		if tools == "" {
			b.Skip("NSGTIDY_TOOLS is not set")
		}
		want := fmt.Sprintf("UserRule_old-nodeports,%d", benchHours*tuplesPerHour/5)
		for b.Loop() {
			duckdb := exec.Command(filepath.Join(tools, "bin", "duckdb"), "-csv", "-c", countByName)
			duckdb.Dir = hourly
			if out, err := duckdb.CombinedOutput(); err != nil || !strings.Contains(string(out), want) {
				b.Fatalf("%v: %s", err, out)
			}
			b.ReportMetric((duckdb.ProcessState.UserTime() + duckdb.ProcessState.SystemTime()).Seconds(), "cpu-s")
		}
	})
}

// BenchmarkFiftyMillion is for its memory. The logs are made while they are read,
// which takes no disk and most of the time.
func BenchmarkFiftyMillion(b *testing.B) {
	files := make([]logfile.File, 10*benchHours)
	for i := range files {
		files[i].Open = func(context.Context) (io.ReadCloser, error) {
			r, w := io.Pipe()
			go func() { w.CloseWithError(writeHours(w, i, 1)) }()
			return r, nil
		}
	}
	benchReplay(b, files, len(files))
}

// BenchmarkManyNSGs replays ten minutes of one interface for each NSG, at two sizes.
// The second should take at most twelve times the time and the memory of the first.
func BenchmarkManyNSGs(b *testing.B) {
	var hour bytes.Buffer
	if err := writeHours(&hour, 0, 1); err != nil {
		b.Fatal(err)
	}
	records := strings.SplitAfterN(hour.String(), `]}]}}`, 11)
	log := strings.Join(records[:10], "") + "]}"
	for _, count := range []int{300, 3000} {
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			changes := slices.Repeat([]Comparison{benchCleanup()}, count)
			files := make([]logfile.File, count)
			for i := range count {
				changes[i].Group.ID = idOf(fmt.Sprint("g", i))
				files[i].Open = func(context.Context) (io.ReadCloser, error) {
					own := strings.ReplaceAll(log, idOf("g").String(), changes[i].Group.ID.String())
					return io.NopCloser(strings.NewReader(strings.ReplaceAll(own, `"000000000000"`, fmt.Sprintf(`"%012X"`, i)))), nil
				}
			}
			for b.Loop() {
				if hits := mustReplay(b, inFiles(files...), changes...)[count-1].Rules["old-nodeports"].Hits; hits != 10*tuplesPerBatch {
					b.Fatalf("got %d hits", hits)
				}
			}
			reportPeak(b)
		})
	}
}
