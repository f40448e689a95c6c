package usage

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"testing"

	"github.com/nsgtidy/nsgtidy/migrate/internal/evidence/flowlog"
)

func TestCountersOfTwoWorkersAddUpAsOne(t *testing.T) {
	summary := func(c *counter) string {
		days := map[int64]figures{}
		for day, counted := range c.byDay {
			days[day] = *counted
		}
		return fmt.Sprint(c.last, days, c.peers.top(), c.ports.top())
	}
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		var whole counter
		var halves [2]counter
		for range random.IntN(12) {
			tuple := &flowlog.Tuple{
				Source: netip.AddrFrom4([4]byte{192, 0, 2, byte(random.IntN(4))}), Inbound: true, Protocol: flowlog.TCP,
				DestinationPort: uint16(random.IntN(3)), Bytes: random.Int64N(99), Time: 1e9 + random.Int64N(3*secondsPerDay),
			}
			s := share{cut: random.IntN(6) == 0, unsure: random.IntN(2) == 0}
			whole.add(tuple, s)
			halves[random.IntN(2)].add(tuple, s)
		}
		if halves[0].merge(&halves[1]); summary(&halves[0]) != summary(&whole) {
			t.Fatalf("seed %d:\n got %s\nwant %s", seed, summary(&halves[0]), summary(&whole))
		}
	}
}
