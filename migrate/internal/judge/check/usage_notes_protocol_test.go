package check

import (
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

func TestNarrowerValuesComeWithTheProtocolsThatWereNotSeen(t *testing.T) {
	usage := &nsg.Usage{Hits: 1, Ports: []nsg.Tally{{Name: "tcp/443", Hits: 1}}}
	for protocol, want := range map[nsg.Protocol]bool{nsg.AnyProtocol: true, nsg.TCP: false} {
		rule := nsg.Rule{Name: "wide", Protocol: protocol, DestinationPorts: nsg.ParsePorts("*")}
		hint := noteWideRule(rule, usage, nsg.Coverage{})[0].Hint
		if strings.Contains(hint, "only TCP and UDP") != want {
			t.Errorf("%s: %s", protocol, hint)
		}
	}
}
