package traffic

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Witness is a flow that satisfies a query.
type Witness struct {
	search    *search
	direction nsg.Direction
	state     state
	point     point
	deciders  []int // one for each clause
}

// Example flows use these addresses where the rules allow. Index 0 is IPv4, and index 1 is IPv6.
var (
	usualRemote    = [2]netip.Addr{netip.MustParseAddr("203.0.113.7"), netip.MustParseAddr("2001:db8::7")}
	usualLocal     = [2]netip.Addr{netip.MustParseAddr("10.0.0.4"), netip.MustParseAddr("fd00::4")}
	usualNeighbour = [2]netip.Addr{netip.MustParseAddr("10.0.0.5"), netip.MustParseAddr("fd00::5")}
)

const (
	usualSourcePort      = 49152
	usualDestinationPort = 443
)

func (q *search) usualPoint(family int) (p point) {
	remote, local := sides(q.direction)
	p[remote] = q.addressLine(remote).class(usualRemote[family])
	p[local] = q.addressLine(local).class(usualLocal[family])
	p[dimSourcePort] = q.sourcePorts.class(usualSourcePort)
	p[dimDestinationPort] = q.destinationPorts.class(usualDestinationPort)
	return p
}

// Decider returns the rule that decides the flow in the query's nth clause.
func (w *Witness) Decider(n int) nsg.Rule { return w.search.rules[w.deciders[n]] }

// Flow returns the flow in concrete values.
func (w *Witness) Flow() nsg.Flow {
	f := nsg.Flow{
		Direction: w.direction, Protocol: protocols[w.point[dimProtocol]],
		Source: w.address(dimSource), Destination: w.address(dimDestination),
	}
	if w.hasPorts() {
		f.SourcePort = w.search.sourcePorts.example(w.point[dimSourcePort], usualSourcePort)
		f.DestinationPort = w.search.destinationPorts.example(w.point[dimDestinationPort], usualDestinationPort)
	}
	return f
}

func (w *Witness) hasPorts() bool { return w.point[dimProtocol] < 2 }

func (w *Witness) address(d int) netip.Addr {
	line := w.search.addressLine(d)
	class := w.point[d]
	family := 0
	if line.first(class).Is6() {
		family = 1
	}
	if service := w.search.lane.service.address; d == dimDestination && service.IsValid() && family == 0 {
		return service
	}
	remote, _ := sides(w.direction)
	if d != remote {
		return line.example(class, usualLocal[family])
	}
	if slices.Contains(w.state.assumed[d], strings.ToLower(nsg.TagVirtualNetwork)) {
		// An address in the virtual network is a more natural example than a public one, if the same rules match it.
		neighbour := usualNeighbour[family]
		if slices.Equal(w.search.matching(d, line.class(neighbour)), w.search.matching(d, class)) {
			return neighbour
		}
	}
	return line.example(class, usualRemote[family])
}

var dimNames = [dims]string{"protocol", "source", "source port", "destination", "destination port"}

const dependsOnPorts = "how Azure matches ports for traffic that is neither TCP nor UDP"

// Example formats the flow, and names each tag that the flow is assumed to be in, so that the assumption does
// not read as a fact. It leaves out two obvious assumptions: that the protected machine is in the virtual
// network, and that a public address is in Internet.
func (w *Witness) Example() string {
	remote, local := sides(w.direction)
	var conditions []string
	for d := range dims {
		in := slices.DeleteFunc(slices.Clone(w.state.assumed[d]), func(name string) bool {
			return d == local && isVirtualNetwork(name) ||
				d == remote && strings.EqualFold(name, nsg.TagInternet) && !w.address(d).IsPrivate()
		})
		if len(in) > 0 {
			conditions = append(conditions, w.liesIn(d, in))
		}
	}
	if len(conditions) == 0 {
		return w.Flow().String()
	}
	return w.Flow().String() + " (if " + strings.Join(conditions, " and ") + ")"
}

func (w *Witness) liesIn(d int, names []string) string {
	return "the " + dimNames[d] + " is in " + enumerate(w.search.spell(d, names), "and")
}

// DependsOn returns the assumptions that the result depends on, such as "the source is in Storage".
func (w *Witness) DependsOn() []string {
	q := w.search
	outside, portsMatter := w.nearMisses()
	var conditions []string
	for d := range dims {
		if in := w.state.assumed[d]; len(in) > 0 {
			conditions = append(conditions, w.liesIn(d, in))
		}
		if len(outside[d]) > 0 {
			sets := enumerate(q.spell(d, outside[d]), "and")
			conditions = append(conditions, "the "+dimNames[d]+" is outside "+sets)
		}
	}
	if portsMatter {
		conditions = append(conditions, dependsOnPorts)
	}
	return conditions
}

// nearMisses finds the earlier rules that would decide the flow under other assumptions. It returns
// the named sets that the flow must be outside of to miss those rules. portsMatter is set if the
// result depends on how Azure matches port ranges against traffic that has no ports.
func (w *Witness) nearMisses() (outside [dims][]string, portsMatter bool) {
	q := w.search
	st := &w.state
	near := q.newBitset()
	for n, c := range q.query.Clauses {
		ahead := q.newBitset()
		ahead.addBefore(c.list, w.deciders[n])
		for i := range near {
			near[i] |= ahead[i] &^ c.wanted[i]
		}
		portsMatter = portsMatter || !w.hasPorts() && hasNarrowPorts(w.Decider(n))
	}
	near.and(q.lane.rules)
	for d := range dims {
		if w.hasPorts() || !isPort(d) {
			near.andEither(q.matching(d, w.point[d]), q.axes[d].named)
		}
	}
	remote, local := sides(w.direction)
	for i := range near.all() {
		missed := false
		for _, d := range [dims]int{remote, local, dimProtocol, dimDestinationPort, dimSourcePort} {
			names := q.boxes[i].names[d]
			if len(names) > 0 && !st.granted[d].has(i) && !q.matching(d, w.point[d]).has(i) {
				outside[d] = append(outside[d], names...)
				missed = true
				break
			}
		}
		portsMatter = portsMatter || !missed
	}
	for d := range dims {
		slices.Sort(outside[d])
		outside[d] = slices.Compact(outside[d])
	}
	return outside, portsMatter
}

func hasNarrowPorts(r nsg.Rule) bool { return !r.SourcePorts.Any() || !r.DestinationPorts.Any() }
