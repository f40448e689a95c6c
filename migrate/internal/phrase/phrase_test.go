package phrase_test

import (
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

func TestPhrases(t *testing.T) {
	letters := strings.Split("abcdefghijklm", "")
	for _, test := range []struct{ got, want string }{
		{got: phrase.Count(0, "rule"), want: "0 rules"},
		{got: phrase.Count(int64(1), "flow"), want: "1 flow"},
		{got: phrase.Tally(nsg.Tally{Name: "tcp/22", Hits: 2, Bytes: 1200}, true), want: "tcp/22 (at least 2 flows, 1.2 kB)"},
		{got: phrase.FirstFew(letters[:3], 2), want: "a, b and 1 more"},
		{got: phrase.List(letters[:9]), want: "a, b, c, d, e, f, g, h, i"},
		{got: phrase.List(letters[:10]), want: "a, b, c, d, e, f, g, h and 2 more"},
		{got: phrase.InQuotes("a", `b"`), want: `"a", "b\""`},
		{got: phrase.And(nil), want: ""},
		{got: phrase.And(letters[:1]), want: "a"},
		{got: phrase.And(letters[:2]), want: "a and b"},
		{got: phrase.And(letters[:12]), want: "a, b, c, d, e, f, g, h, i, j, k and l"},
		{got: phrase.And(letters), want: "a, b, c, d, e, f, g, h, i, j, k and 2 more"},
		{got: phrase.JoinFilled(", ", "", "a", "", "b"), want: "a, b"},
	} {
		if test.got != test.want {
			t.Errorf("got %q, want %q", test.got, test.want)
		}
	}
}
