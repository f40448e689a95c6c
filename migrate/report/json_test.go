package report

import (
	"io"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

func TestGroupsEncodedApartGiveTheBytesOfOneEncoder(t *testing.T) {
	for _, groups := range []int{0, 1, 2, 300} {
		r := estate(t, groups, 7)
		want, err := json.Marshal(reportJSON{r, r.Summary()}, json.Deterministic(true), jsontext.WithIndent("  "))
		if got := render(t, r, JSON, Style{}); err != nil || got != string(want)+"\n" {
			t.Errorf("the JSON of %d groups differs (%v)", groups, err)
		}
	}
}

func BenchmarkJSONOf5000Groups(b *testing.B) {
	r := estate(b, 5000, 10)
	b.ReportAllocs()
	for b.Loop() {
		if err := Write(io.Discard, r, JSON, Style{}); err != nil {
			b.Fatal(err)
		}
	}
}
