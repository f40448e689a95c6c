package migrate

import (
	"cmp"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// OpenPorts are the ports that some public address can reach inbound, taking it
// to be in Internet and outside the virtual network.
type OpenPorts struct{ TCP, UDP nsg.Ports }

// OpenPorts returns what the internet can reach today, and with all orphans gone.
func (g *GroupPlan) OpenPorts() (before, after OpenPorts, err error) {
	space := traffic.NewSpace(g.input.Live.Rules)
	open := func(l traffic.List) OpenPorts {
		allowed := traffic.Query{Clauses: []traffic.Clause{l.Gives(nsg.Allow)}}
		tcp, errTCP := space.OpenPorts(allowed, nsg.TCP, nsg.ParsePorts("*"))
		udp, errUDP := space.OpenPorts(allowed, nsg.UDP, nsg.ParsePorts("*"))
		err = cmp.Or(err, errTCP, errUDP)
		return OpenPorts{tcp, udp}
	}
	today := space.List(g.input.Live.Rules)
	before = open(today)
	if after = before; len(g.orphans) > 0 {
		after = open(today.Without(g.orphans...))
	}
	if err != nil {
		return OpenPorts{}, OpenPorts{}, err
	}
	return before, after, nil
}
