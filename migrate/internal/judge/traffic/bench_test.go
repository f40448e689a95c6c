package traffic

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/nsg/nsgtest"
)

// overlapping returns n inbound rules with three prefixes a side, all inside
// one /16. The shortest prefix and the widest port range set how much they overlap.
func overlapping(n, shortestPrefix, widestPorts int) []nsg.Rule {
	random := rand.New(rand.NewPCG(1, 2))
	side := func(network int) string {
		var prefixes []string
		for range 3 {
			length := shortestPrefix + random.IntN(33-shortestPrefix)
			host := random.IntN(1<<16) &^ (1<<(32-length) - 1)
			prefixes = append(prefixes, fmt.Sprintf("10.%d.%d.%d/%d", network, host>>8, host&255, length))
		}
		return strings.Join(prefixes, ",")
	}
	list := make([]nsg.Rule, n)
	for i := range list {
		port := random.IntN(5000)
		list[i] = nsgtest.Rule(fmt.Sprintf("r%d %d %s %[7]d-%[8]d proto=%[4]s from=%[5]s to=%[6]s", i, 100+i,
			[]string{"allow", "deny"}[random.IntN(2)], []string{"tcp", "udp", "*"}[random.IntN(3)],
			side(0), side(1), port, port+random.IntN(widestPorts)))
	}
	return list
}

// BenchmarkEveryEffect is Azure's maximum: 2,000 rules with 6,000 addresses a side.
func BenchmarkEveryEffect(b *testing.B) {
	for _, shape := range []struct {
		name                        string
		shortestPrefix, widestPorts int
	}{{name: "light", shortestPrefix: 22, widestPorts: 500}, {name: "medium", shortestPrefix: 19, widestPorts: 2000}, {name: "heavy", shortestPrefix: 17, widestPorts: 5000}, {name: "nested", shortestPrefix: 16, widestPorts: 5000}} {
		list := overlapping(2000, shape.shortestPrefix, shape.widestPorts)
		b.Run(shape.name, func(b *testing.B) {
			var changing int
			for b.Loop() {
				s := NewSpace(list)
				all := s.List(list)
				changing = 0
				for _, r := range list {
					change, err := s.Effect(r, all, all.Without(r))
					if err != nil {
						b.Fatal(err)
					}
					if change != nil {
						changing++
					}
				}
				b.ReportMetric(float64(s.work), "work")
			}
			b.ReportMetric(float64(changing), "changing-rules")
		})
	}
}
