package nsg

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// PortRange is an inclusive range of ports.
type PortRange struct{ First, Last uint16 }

func (r PortRange) String() string {
	if r.First == r.Last {
		return strconv.Itoa(int(r.First))
	}
	return strconv.Itoa(int(r.First)) + "-" + strconv.Itoa(int(r.Last))
}

// Ports is an immutable set of ports. The zero value is empty.
type Ports struct{ set *portSet }

type portSet struct {
	ranges []PortRange // sorted, neither overlapping nor adjacent
	names  []string    // sorted and in lower case
}

var (
	anyPort = Ports{&portSet{ranges: []PortRange{{0, 65535}}}}
	noPort  = &portSet{}
)

// ParsePorts reads ports, ranges and "*", and skips empty values. It cannot fail: a value that it does not
// understand counts as an unknown set of ports, and is listed by [Ports.Names].
func ParsePorts(values ...string) Ports {
	if slices.ContainsFunc(values, isAny) {
		return anyPort
	}
	ranges := make([]PortRange, 0, 4) // on the stack
	var names []string
	for _, v := range values {
		v = strings.TrimSpace(v)
		if v == "" {
			continue
		}
		if r, ok := parsePortRange(v); ok {
			ranges = append(ranges, r)
		} else {
			names = append(names, strings.ToLower(v))
		}
	}
	p := PortsOf(ranges...)
	if len(names) > 0 && !p.Any() {
		slices.Sort(names)
		p.set.names = slices.Compact(names)
	}
	return p
}

// PortsOf returns the union of the ranges.
func PortsOf(ranges ...PortRange) Ports {
	// Most sets have a single range, which then needs no allocation of its own.
	set := new(struct {
		portSet
		onlyRange [1]PortRange
	})
	sorted := append(set.onlyRange[:0], ranges...)
	slices.SortFunc(sorted, func(a, b PortRange) int { return cmp.Compare(a.First, b.First) })
	merged := sorted[:0]
	for _, r := range sorted {
		if n := len(merged) - 1; n >= 0 && int(r.First) <= int(merged[n].Last)+1 {
			merged[n].Last = max(merged[n].Last, r.Last)
		} else {
			merged = append(merged, r)
		}
	}
	set.ranges = merged
	return Ports{&set.portSet}
}

func parsePortRange(s string) (PortRange, bool) {
	from, to, isRange := strings.Cut(s, "-")
	if !isRange {
		to = from
	}
	first, err1 := strconv.ParseUint(strings.TrimSpace(from), 10, 16)
	last, err2 := strconv.ParseUint(strings.TrimSpace(to), 10, 16)
	return PortRange{uint16(first), uint16(last)}, err1 == nil && err2 == nil && first <= last
}

func isAny(s string) bool {
	s = strings.TrimSpace(s)
	return s == "*" || strings.EqualFold(s, "any")
}

// Any reports whether p holds every port.
func (p Ports) Any() bool { return slices.Equal(p.Ranges(), anyPort.set.ranges) }

// Ranges returns the ports, sorted and merged. Do not change the slice.
func (p Ports) Ranges() []PortRange { return cmp.Or(p.set, noPort).ranges }

// Names returns the values that were not understood. Do not change the slice.
func (p Ports) Names() []string { return cmp.Or(p.set, noPort).names }

// Equal reports whether both hold the same ports, however they were spelled.
func (p Ports) Equal(q Ports) bool {
	return p.set == q.set || slices.Equal(p.Ranges(), q.Ranges()) && slices.Equal(p.Names(), q.Names())
}

// Values returns the canonical spelling, one element for each range. Do not change the slice.
func (p Ports) Values() []string {
	if p.Any() {
		return anyAddress.Values()
	}
	values := make([]string, 0, len(p.Ranges())+len(p.Names()))
	for _, r := range p.Ranges() {
		values = append(values, r.String())
	}
	return append(values, p.Names()...)
}

func (p Ports) String() string { return strings.Join(p.Values(), ",") }

// MarshalJSON writes [Ports.Values].
func (p Ports) MarshalJSON() ([]byte, error) { return json.Marshal(p.Values(), lenient) }

// MarshalJSONTo is like [Ports.MarshalJSON], but writes to the caller's encoder.
func (p Ports) MarshalJSONTo(e *jsontext.Encoder) error { return encodeList(e, p.Values()) }

// UnmarshalJSON reads a list of values as [ParsePorts] does.
func (p *Ports) UnmarshalJSON(data []byte) error {
	var values []string
	err := json.Unmarshal(data, &values)
	*p = ParsePorts(values...)
	return err
}
