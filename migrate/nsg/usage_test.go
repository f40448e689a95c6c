package nsg_test

import (
	"testing"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

func TestCoverageInWords(t *testing.T) {
	hours := func(from, to int) nsg.Period {
		start := time.Date(2026, 1, 1, 9, 0, 0, 0, time.UTC)
		return nsg.Period{From: start.Add(time.Duration(from) * time.Hour), To: start.Add(time.Duration(to) * time.Hour)}
	}
	for want, c := range map[string]nsg.Coverage{
		"no logs":       {Period: hours(0, 720), Gaps: []nsg.Period{hours(0, 720)}},
		"1 hour":        {Period: hours(0, 1), HoursByDay: []int{1}},
		"3 of 4 hours":  {Period: hours(0, 4), HoursByDay: []int{3}, Gaps: []nsg.Period{hours(1, 2)}},
		"30 of 30 days": {Period: hours(0, 720), HoursByDay: []int{719}, Gaps: []nsg.Period{hours(719, 720)}},
		"29 of 30 days": {Period: hours(0, 720), HoursByDay: []int{690}, Gaps: []nsg.Period{hours(20, 50)}},
		"1 of 50 hours": {
			Period: hours(0, 50), HoursByDay: []int{1}, Gaps: []nsg.Period{hours(1, 50)},
		},
		"2 of 30 hours": {
			Period: hours(0, 30), HoursByDay: []int{1, 1}, Gaps: []nsg.Period{hours(1, 29)},
		},
		"2 of 50 hours": {
			Period: hours(0, 50), HoursByDay: []int{2}, Gaps: []nsg.Period{hours(2, 50)},
		},
	} {
		if got := c.String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestPeriodJoin(t *testing.T) {
	hours := func(from, to int64) nsg.Period {
		return nsg.Period{From: time.Unix(from*3600, 0), To: time.Unix(to*3600, 0)}
	}
	for _, test := range []struct{ a, b, want nsg.Period }{
		{a: hours(1, 2), b: nsg.Period{}, want: hours(1, 2)},
		{a: hours(1, 2), b: hours(4, 5), want: hours(1, 5)},
		{a: hours(1, 5), b: hours(2, 3), want: hours(1, 5)},
	} {
		if test.a.Join(test.b) != test.want || test.b.Join(test.a) != test.want {
			t.Errorf("%v and %v: want %v", test.a, test.b, test.want)
		}
	}
}
