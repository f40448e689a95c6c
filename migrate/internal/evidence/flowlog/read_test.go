package flowlog

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/nsgtidy/nsgtidy/migrate/internal/evidence/logfile"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/tooltest"
)

const (
	tuple4  = "1767225600123,203.0.113.7,10.0.0.4,50000,443,6,I,E,NX,1,100,2,20"
	record4 = `{"time":"2026-01-01T00:01:00Z","macAddress":"00aa","category":"FlowLogFlowEvent","note":"}{ { flowTuples",` +
		`"flowRecords":{"flows":[{"aclID":"G","flowGroups":[{"rule":"UserRule_a_b","flowTuples":["` + tuple4 + `"]}]}]}}`
	line4 = "00AA G a_b 1767225600 203.0.113.7:50000 10.0.0.4:443 6 in=true allowed=true 120"

	record1 = `{"time":"2026-01-01T00:01:00Z","category":"NetworkSecurityGroupFlowEvent","resourceId":"G",` +
		`"properties":{"Version":1,"flows":[{"rule":"DefaultRule_d","flows":[` +
		`{"mac":"01","flowTuples":["1767225600,10.0.0.4,10.0.0.5,1,2,U,O,D"]},` +
		`{"mac":"02","flowTuples":["1767225601,10.0.0.6,10.0.0.5,3,4,T,O,A"]}]}]}}`
)

func document(records ...string) string { return `{"records":[` + strings.Join(records, ",") + `]}` }

func gzipped(text string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return b.String()
}

func fileOf(r io.Reader) logfile.File {
	return logfile.File{Name: "the.log", Open: func(context.Context) (io.ReadCloser, error) { return io.NopCloser(r), nil }}
}

// lines reads files into one sorted line for each tuple.
func lines(files ...logfile.File) ([]string, error) {
	var mu sync.Mutex
	var out []string
	handle := func(_ int, r Record) {
		mu.Lock()
		defer mu.Unlock()
		for _, b := range r.Batches {
			for _, t := range b.Tuples {
				out = append(out, fmt.Sprintf("%s %s %s %s", r.Interface, b.Group, b.Rule, describe(t)))
			}
		}
	}
	err := Read(context.Background(), files, func() Handler { return handle }, func(int) {})
	slices.Sort(out)
	return out, err
}

func describe(t Tuple) string {
	return fmt.Sprintf("%d %s %s %d in=%t allowed=%t %d", t.Time, netip.AddrPortFrom(t.Source, t.SourcePort),
		netip.AddrPortFrom(t.Destination, t.DestinationPort), t.Protocol, t.Inbound, t.Allowed, t.Bytes)
}

func TestTuples(t *testing.T) {
	const ends, read = "10.0.0.4,10.0.0.5,1,2,", "1767225600 10.0.0.4:1 10.0.0.5:2 "
	for text, want := range map[string]string{
		"1767225600," + ends + "T,I,A":                         read + "6 in=true allowed=true 0",
		"1767225600," + ends + "U,O,D,B,,,,":                   read + "17 in=false allowed=false 0",
		"1767225600," + ends + "T,O,A,C,1,20,3,400":            read + "6 in=false allowed=true 420",
		"1767225600999," + ends + "17,I,D,NX,0,0,0,0":          read + "17 in=true allowed=false 0",
		"1767225600," + ends + "6,O,B,NX_HW_NOT_SUPPORTED,,,,": read + "6 in=false allowed=true 0",
		"1767225600,2001:db8::1,::ffff:10.0.0.5,1,2,T,I,A":     "1767225600 [2001:db8::1]:1 10.0.0.5:2 6 in=true allowed=true 0",

		"":                     "time",
		"12," + ends + "T,I,A": "time",
		"1767225600,10.0.0.256,10.0.0.5,1,2,T,I,A":      "source",
		"1767225600,10.0.0.4,10.0.5,1,2,T,I,A":          "destination",
		"1767225600,10.0.0.4,10.0.0.5,1,65536,T,I,A":    "port",
		"1767225600,10.0.0.4,10.0.0.5,,2,T,I,A":         "port",
		"1767225600," + ends + "TCP,I,A":                "protocol",
		"1767225600," + ends + "T,X,A":                  "direction",
		"1767225600," + ends + "T,I,B":                  "state",
		"1767225600," + ends + "6,I,A,NX,0,0,0,0":       "state",
		"1767225600," + ends + "6,I,B":                  "ending",
		"1767225600," + ends + "6,I,B,NX,0,0,0":         "ending",
		"1767225600," + ends + "6,I,B,NX,0,-1,0,0":      "ending",
		"1767225600," + ends + "6,I,B,NX,0,0,0,0,extra": "ending",
	} {
		var tuple Tuple
		_, err := parseTuple([]byte(text+`"`), &tuple)
		got := describe(tuple)
		if err != nil {
			_, got, _ = strings.Cut(err.Error(), "has a wrong ")
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestReadTakesFilesAsTheyAreSaved(t *testing.T) {
	two := document(record4, record4)
	indented := jsontext.Value(two)
	if err := indented.Indent(); err != nil {
		t.Fatal(err)
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(two)
	for name, text := range map[string]string{
		"as Azure writes it": two,
		"indented, CRLF":     strings.ReplaceAll(string(indented), "\n", "\r\n") + "\r\n",
		"byte-order mark":    "\uFEFF" + two,
		"UTF-16":             utf16,
		"gzipped":            gzipped(two),
		"joined by cat":      document(record4) + document() + "\n" + document(record4),
		"gzipped and joined": gzipped(document(record4)) + gzipped(document(record4)),
	} {
		got, err := lines(fileOf(iotest.OneByteReader(strings.NewReader(text))))
		if diff := cmp.Diff([]string{line4, line4}, got); err != nil || diff != "" {
			t.Errorf("%s: %v\n%s", name, err, diff)
		}
	}
}

func TestReadKeepsTheInterfacesOfOneRecordApart(t *testing.T) {
	got, err := lines(fileOf(strings.NewReader(document(record1))))
	want := []string{
		"01 G d 1767225600 10.0.0.4:1 10.0.0.5:2 17 in=false allowed=false 0",
		"02 G d 1767225601 10.0.0.6:3 10.0.0.5:4 6 in=false allowed=true 0",
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestRecordsThatDifferOnlyInTheirTimeKeepIt(t *testing.T) {
	var d decoder
	for _, minute := range []int64{1, 2} {
		for _, key := range []string{`"time":`, `"time" : `} {
			text := strings.Replace(record4, `"time":"2026-01-01T00:01`, fmt.Sprintf(`%s"2026-01-01T00:0%d`, key, minute), 1)
			if got, err := d.decode([]byte(text)); err != nil || got[0].Time != 1767225600+60*minute {
				t.Errorf("%.40s: got %v, %v", text, got, err)
			}
		}
	}
}

func TestReadLosesNothingBetweenChunks(t *testing.T) {
	const small, inLarge = 3000, 10000
	large := strings.Replace(record4, tuple4, strings.Repeat(tuple4+`","`, inLarge-1)+tuple4, 1)
	records := slices.Insert(slices.Repeat([]string{record4}, small), small/2, large)
	if len(large) < 2*chunkSize {
		t.Fatal("the large record must span chunks")
	}
	got, err := lines(fileOf(strings.NewReader(document(records...))))
	if n := len(got); err != nil || n != small+inLarge || !slices.Equal(slices.Compact(got), []string{line4}) {
		t.Errorf("got %d tuples, %v", n, err)
	}
}

func TestReadRefusesWhatIsNotAWholeFlowLog(t *testing.T) {
	whole := document(record4, record4)
	edit := func(from, to string) string { return strings.Replace(whole, from, to, 1) }
	for _, c := range []struct{ text, want string }{
		{want: "it is empty"},
		{text: "time,source\n", want: "not a flow log"},
		{text: "[" + record4 + "]", want: "not a flow log"},
		{text: `{"version": 4}`, want: "not a flow log"},
		{text: `{"value":[` + record4 + `]}`, want: "not a flow log"},
		{text: `{"records":[], "more":[` + record4 + `]}`, want: "not a flow log"},
		{text: `{"records":[` + record4 + record4 + `]}`, want: "not a flow log"},
		{text: `{"records":[` + record4 + `,]}`, want: "not a flow log"},
		{text: `{"records":[0]}`, want: "not a flow log"},
		{text: whole + "trailing", want: "not a flow log"},
		{text: edit("FlowLogFlowEvent", "NetworkSecurityGroupEvent"), want: `category "NetworkSecurityGroupEvent"`},
		{text: edit("flowRecords", "other"), want: "lacks its list"},
		{text: edit("flowGroups", "other"), want: "lacks its list"},
		{text: edit(`"flowTuples"`, `"other"`), want: "lacks its list"},
		{text: edit("aclID", "other"), want: "which NSG"},
		{text: edit(`"`+tuple4+`"`, "7"), want: "not a string"},
		{text: edit(",443,", ",https,"), want: "wrong port"},
		{text: edit(tuple4, tuple4+`" "`+tuple4), want: "lacks a comma"},
		{text: edit(`"rule":`, `"rule"`), want: "not JSON"},
		{text: edit(`"00aa"`, "7"), want: "wrong value in macAddress"},
		{text: edit("2026-01-01", "1970-01-01"), want: "no time"},
	} {
		_, err := lines(fileOf(strings.NewReader(c.text)))
		if err == nil || !strings.Contains(err.Error(), "the.log: ") || !strings.Contains(err.Error(), c.want) ||
			nsg.Hint(err) == "" {
			t.Errorf("%.70s: got %v, want %q with the name and a hint", c.text, err, c.want)
		}
	}
}

func TestReadRefusesAFileCutAnywhere(t *testing.T) {
	for _, whole := range []string{document(record4, record4), gzipped(document(record4))} {
		for size := 2; size < len(whole); size++ {
			if _, err := lines(fileOf(strings.NewReader(whole[:size]))); !errors.Is(err, errCutShort) {
				t.Fatalf("cut to %q: got %v", whole[:size], err)
			}
		}
	}
	// A download that breaks off between two documents leaves good JSON behind.
	broken := io.MultiReader(strings.NewReader(document(record4)), iotest.ErrReader(io.ErrUnexpectedEOF))
	if _, err := lines(fileOf(broken)); !errors.Is(err, errCutShort) {
		t.Errorf("a broken download: got %v", err)
	}
}

func TestReadNamesEveryBrokenFile(t *testing.T) {
	var files []logfile.File
	for i, text := range []string{`{"records":[`, document(record4), "<Error/>"} {
		files = append(files, fileOf(strings.NewReader(text)))
		files[i].Name = fmt.Sprint("file", i)
	}
	const want = "cannot read the flows in file0: it is cut short; file2: it is not a flow log"
	if _, err := lines(files...); err == nil || err.Error() != want {
		t.Errorf("got %v", err)
	}
}

func TestReadStopsAtAzuresFirstRefusal(t *testing.T) {
	refused := logfile.File{Name: "blob", Open: func(context.Context) (io.ReadCloser, error) {
		return nil, &nsg.Error{Message: "forbidden", Hint: "get a role"}
	}}
	_, err := lines(refused, refused, refused)
	if fmt.Sprint(err) != "cannot read the flows in blob: forbidden" || nsg.Hint(err) != "get a role" {
		t.Errorf("got %v, with the hint %q", err, nsg.Hint(err))
	}
}

// withLargeRecord gives a log with a record of about the size, and calls reading before each of its megabytes.
func withLargeRecord(size int, reading func(megabyte int)) logfile.File {
	head, tail, _ := strings.Cut(record4, `"`+tuple4+`"`)
	megabyte := `"` + tuple4 + `",` + strings.Repeat(" ", 1<<20)
	parts := []io.Reader{strings.NewReader(`{"records":[` + head)}
	for i := range size >> 20 {
		parts = append(parts, readerFunc(func() { reading(i) }), strings.NewReader(megabyte))
	}
	parts = append(parts, strings.NewReader(`"`+tuple4+`"`+tail+","))
	return fileOf(io.MultiReader(append(parts, strings.NewReader(record4+"]}"))...))
}

// readerFunc is an empty reader that tells when it is reached.
type readerFunc func()

func (f readerFunc) Read([]byte) (int, error) {
	f()
	return 0, io.EOF
}

func TestOnlyOneFileAtATimeHoldsALargeRecord(t *testing.T) {
	const files, size = 4, 4 * largeRecord
	var holding, most atomic.Int32
	var logs []logfile.File
	for range files {
		logs = append(logs, withLargeRecord(size, func(megabyte int) {
			switch megabyte {
			case largeRecord>>20 + 1:
				most.Store(max(most.Load(), holding.Add(1)))
				time.Sleep(10 * time.Millisecond) // time for another file to get as far
			case size>>20 - 1:
				holding.Add(-1)
			}
		}))
	}
	got, err := lines(logs...)
	if want := files * (size>>20 + 2); err != nil || len(got) != want || most.Load() != 1 {
		t.Errorf("got %d tuples of %d, with %d large records at a time: %v", len(got), want, most.Load(), err)
	}
}

func TestARecordPastTheLimitIsRefused(t *testing.T) {
	tooltest.Long(t)
	if _, err := lines(withLargeRecord(maxRecord, func(int) {})); !errors.Is(err, errRecordTooLarge) {
		t.Errorf("got %v", err)
	}
}

// The counts are those of jq.
func TestRecordingsOfAzure(t *testing.T) {
	dir := os.Getenv("NSGTIDY_PUBLIC_DATA")
	if dir == "" {
		t.Skip("NSGTIDY_PUBLIC_DATA is not set")
	}
	tuples := map[string]int{
		"flow-v1-nsg.json": 453, "flow-v2-nsg.json": 153, "flow-v4-nic.json": 61, "flow-v4-vnet.json": 166,
	}
	found, err := logfile.Find(t.Context(), Kind, []string{filepath.Join(dir, "evidence")}, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range found.Files {
		got, err := lines(f)
		want, isLog := tuples[filepath.Base(f.Name)]
		delete(tuples, filepath.Base(f.Name))
		if isLog && (err != nil || len(got) != want) || !isLog && !errors.Is(err, errNoFlowLog) {
			t.Errorf("%s: got %d tuples and %v, want %d", f.Name, len(got), err, want)
		}
	}
	if len(tuples) > 0 {
		t.Errorf("not found: %v", tuples)
	}
}

// FuzzRead holds the splitter against a JSON decoder: what it takes must be
// JSON, and give as many records.
func FuzzRead(f *testing.F) {
	for _, seed := range []string{
		document(), document(record4), document(record1, record4) + document(record1), `{"records":[{"a":"\"}"}]}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		w := worker{handle: func(int, Record) {}}
		records := 0
		err := split(bytes.NewReader(data), func() {}, func(record []byte) error {
			records++
			return w.take(0, record)
		})
		if err != nil {
			return
		}
		for in := jsontext.NewDecoder(bytes.NewReader(data)); ; {
			var doc struct {
				Records []jsontext.Value `json:"records"`
			}
			if err := json.UnmarshalDecode(in, &doc); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				t.Fatalf("took what is not JSON: %v", err)
			}
			records -= len(doc.Records)
		}
		if records != 0 {
			t.Fatalf("the count of records is off by %d", records)
		}
	})
}
