package history

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var (
	start = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	web   = nsg.ID{Subscription: "sub", ResourceGroup: "rg", Name: "web"}
)

func hour(n int) time.Time { return start.Add(time.Duration(n) * time.Hour) }

// rule reads a name and a version, as in "r1".
func rule(spec string) nsg.Rule {
	version, _ := strconv.Atoi(spec[1:])
	return nsg.Rule{Name: spec[:1], Priority: version}
}

// events returns those of a request "CALLER put|delete RULE|group STAGES [RULE...|none] [absent] [run]".
// STAGES has a letter for each event: Started, Accepted, OK or Failed. The
// rules are the body, and the requests of a run share their correlation.
func events(at time.Time, spec string) (all []nsg.WriteEvent) {
	words := strings.Fields(spec)
	e := nsg.WriteEvent{Group: web, By: words[0], Deletes: words[1] == "delete", Correlation: at.String()}
	if words[2] != "group" {
		e.Rule = words[2]
	}
	var body []nsg.Rule
	for _, word := range words[4:] {
		switch word {
		case "absent":
			e.WasAbsent = true
		case "run":
			e.Correlation = word
		case "none":
			body = []nsg.Rule{}
		default:
			body = append(body, rule(word))
		}
	}
	for i, letter := range words[3] {
		e.At, e.Stage = at.Add(time.Duration(i)*time.Second), nsg.WriteStage(strings.IndexRune("SAOF", letter))
		if e.Body = nil; i == 0 {
			e.Body = body
		}
		all = append(all, e)
	}
	return all
}

func outcome(a Answer) string {
	if a.Write == nil {
		return a.Unknown
	}
	return a.Write.By + " " + string(a.Write.Action)
}

func TestLastWriter(t *testing.T) {
	const (
		notShown  = "not shown in the log since 2026-03-01"
		overtaken = "its latest change is not in the log since 2026-03-01"
	)
	// Today the rule is r1, unless it is missing. A request "gap" is an hour that was not read.
	for name, tc := range map[string]struct {
		requests, want string
		missing        bool
	}{
		"no events":            {want: notShown},
		"another rule":         {requests: "a put q SAO q1", want: notShown},
		"created":              {requests: "a put r SAO r1 absent", want: "a created"},
		"name in another case": {requests: "a put R SAO R1", want: "a changed"},
		"edited":               {requests: "a put r SAO r2 absent; b put r SAO r1", want: "b changed"},
		"no body":              {requests: "a put r O", want: "a changed"},
		"end logged twice":     {requests: "a put r SAOO r1 absent", want: "a created"},
		"tags on top":          {requests: "a put r SAO r1; b put group SAO r1 q1", want: "a changed"},
		"tags without a body":  {requests: "a put r SAO r1; b put group SAO", want: "a changed"},
		"tags alone":           {requests: "b put group SAO r1", want: notShown},
		"tags twice":           {requests: "a put group SAO r1; b put group SAO r1", want: notShown},
		"refused edit":         {requests: "a put r SAO r1; c put r SF r2", want: "a changed"},
		"failed edit":          {requests: "a put r SAO r1; c put r SAF r2", want: "a changed"},
		"failed alone":         {requests: "c put r SAF r1", want: notShown},
		"still running":        {requests: "c put r SA r1", want: notShown},
		"failed deletion":      {requests: "a put r SAO r1; c delete r SF", want: "a changed"},

		"added with the group":   {requests: "a put group SAO none; b put group SAO r1; c put group SAO r1 q1", want: "b created"},
		"changed with the group": {requests: "a put r SAO r2; b put group SAO r1", want: "b changed"},
		"group created":          {requests: "a put group SAO r1 absent", want: "a created"},
		"refusal between bodies": {requests: "a put group SAO r2; c put group SF r3; b put group SAO r1", want: "b changed"},
		"twice in one run":       {requests: "a put group SAO none run; a put group SAO r1 run", want: "a created"},
		"failure, then success":  {requests: "a put r SF r1 run; a put r SAO r1 run", want: "a changed"},
		"success, then failure":  {requests: "a put r SAO r1 run; a put r SF r2 run", want: "a changed"},

		"unseen body between":      {requests: "a put group SAO none; b put group SAO; c put group SAO r1", want: notShown},
		"failed write between":     {requests: "a put group SAO none; b put r SAF r1; c put group SAO r1", want: notShown},
		"gap between":              {requests: "a put group SAO none; gap; c put group SAO r1", want: notShown},
		"gap changes nothing":      {requests: "a put r SAO r1; gap; c put group SAO r1", want: "a changed"},
		"edited in a gap":          {requests: "a put r SAO r2; gap; c put group SAO r1", want: overtaken},
		"edited since":             {requests: "a put r SAO r2", want: overtaken},
		"made again since":         {requests: "a delete r SAO", want: overtaken},
		"changed and changed back": {requests: "a put r SAO r1; gap; b put group SAO r2", want: overtaken},

		"deleted":                {requests: "a put r SAO r1; b delete r SAO", want: "b deleted", missing: true},
		"deleted twice":          {requests: "b delete r SAO; c delete r SO absent", want: "b deleted", missing: true},
		"nothing to delete":      {requests: "c delete r SO absent", want: notShown, missing: true},
		"dropped from the group": {requests: "a put r SAO r1; b put group SAO none; c put group SAO none", want: "b deleted", missing: true},
		"deleted with the group": {requests: "b delete group SAO", want: "b deleted", missing: true},
		"gone before the group":  {requests: "a delete r SAO; b delete group SAO", want: "a deleted", missing: true},
		"never applied":          {requests: "a put group SAO none absent; b delete group SAO", want: notShown, missing: true},
		"deleted unseen":         {requests: "a put r SAO r1", want: overtaken, missing: true},
	} {
		g, reach := New([]nsg.Rule{rule("r1")}, nil), Reach{Since: start}
		if tc.missing {
			g = New(nil, []nsg.Rule{rule("r1")})
		}
		for i, spec := range strings.Split(tc.requests, "; ") {
			if spec == "gap" {
				reach.resumes = append(reach.resumes, hour(i+1))
			} else if spec != "" {
				for _, e := range events(hour(i), spec) {
					g.Add(e)
				}
			}
		}
		if got := outcome(g.Answers(reach)["r"]); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

func TestAnExportOverlapsTheLogWithCoarserTimes(t *testing.T) {
	g := New([]nsg.Rule{rule("r1")}, nil)
	for _, e := range slices.Concat(events(hour(0), "a put group SAO none"), events(hour(1), "b put group SAO r1")) {
		g.Add(e)
		e.At = e.At.Add(700 * time.Nanosecond)
		g.Add(e)
	}
	if got := outcome(g.Answers(Reach{Since: start})["r"]); got != "b created" {
		t.Errorf("got %q", got)
	}
}

// model is a group that callers write to. It knows who really changed what.
type model struct {
	versions map[string]int // zero is absent
	writers  map[string][]string
	log      []nsg.WriteEvent
}

func (m *model) write(t *rapid.T, n int) {
	caller, target := fmt.Sprint("caller", n), rapid.SampledFrom([]string{"group", "q", "r"}).Draw(t, "target")
	stages := rapid.SampledFrom([]string{"SAO", "SAO", "SO", "SF"}).Draw(t, "stages")
	next, verb, body := maps.Clone(m.versions), "put", "none"
	for _, name := range []string{"q", "r"} {
		if target == name || target == "group" {
			if next[name] = rapid.IntRange(0, 2).Draw(t, name); next[name] > 0 {
				body += fmt.Sprint(" ", name, next[name])
			}
		}
	}
	if target != "group" && next[target] == 0 {
		if verb, body = "delete", ""; m.versions[target] == 0 {
			return
		}
	}
	m.log = append(m.log, events(hour(n), strings.Join([]string{caller, verb, target, stages, body}, " "))...)
	if stages == "SF" {
		return
	}
	for name := range next {
		if target == name || next[name] != m.versions[name] {
			m.writers[name] = append(m.writers[name], caller)
		}
	}
	m.versions = next
}

func (m *model) answers(log []nsg.WriteEvent) map[string]Answer {
	var live, missing []nsg.Rule
	for name, version := range m.versions {
		if version > 0 {
			live = append(live, rule(fmt.Sprint(name, version)))
		} else {
			missing = append(missing, rule(name+"1"))
		}
	}
	g := New(live, missing)
	for _, e := range log {
		g.Add(e)
	}
	return g.Answers(Reach{Since: start})
}

// A whole log names the true last writer, in any order and with repeats. A log
// that has lost its start and some bodies names nobody who did not write the rule.
func TestAgainstAModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := &model{versions: map[string]int{"q": 0, "r": 0}, writers: map[string][]string{}}
		m.log = events(start, "founder put group SAO none absent")
		for n := range rapid.IntRange(1, 8).Draw(t, "requests") {
			m.write(t, n+1)
		}
		cut := rapid.IntRange(0, len(m.log)).Draw(t, "cut")
		damaged := slices.Clone(m.log[cut:])
		for name, a := range m.answers(rapid.Permutation(slices.Concat(m.log, damaged)).Draw(t, "order")) {
			writers := m.writers[name]
			if (a.Write == nil) != (writers == nil) || a.Write != nil && a.Write.By != writers[len(writers)-1] {
				t.Fatalf("the whole log says of %s %q, and its writers are %v", name, outcome(a), writers)
			}
		}
		for i := range damaged {
			if damaged[i].Body != nil && rapid.Bool().Draw(t, "loses its body") {
				damaged[i].Body = nil
			}
		}
		for name, a := range m.answers(damaged) {
			if a.Write != nil && !slices.Contains(m.writers[name], a.Write.By) {
				t.Fatalf("the damaged log says of %s %q, and its writers are %v", name, outcome(a), m.writers[name])
			}
		}
	})
}

func TestReach(t *testing.T) {
	reading := func(resourceGroup string, from, to int, hasNextPage bool) nsg.LogExtent {
		covered := map[nsg.ID]bool{{Subscription: "sub", ResourceGroup: resourceGroup}: true}
		return nsg.LogExtent{Period: nsg.Period{From: hour(from), To: hour(to)}, ResourceGroups: covered, HasNextPage: hasNextPage}
	}
	got := ReachOf(web, []nsg.LogExtent{
		reading("rg", 8, 9, false), reading("other", 0, 20, false), reading("rg", 1, 5, false),
		reading("rg", 2, 3, false), reading("rg", 4, 6, false), reading("rg", 10, 11, true),
	})
	if !got.Since.Equal(hour(1)) || !slices.Equal(got.resumes, []time.Time{hour(8)}) {
		t.Errorf("got %v, want it since hour 1 with a gap before hour 8", got)
	}
	answer := New([]nsg.Rule{rule("r1")}, nil).Answers(ReachOf(web, []nsg.LogExtent{reading("other", 0, 1, false)}))
	if got, want := answer["r"].Unknown, "the log has no event of this resource group"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
