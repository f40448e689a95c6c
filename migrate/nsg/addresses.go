package nsg

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go4.org/netipx"
)

// AddressRange is an inclusive range of addresses. First and Last are both IPv4 or both IPv6.
type AddressRange struct{ First, Last netip.Addr }

// Addresses is a rule's source or destination: "*", or a union of IP addresses and names. A name is a
// service tag, the id of an application security group, or a value that was not understood. The addresses
// behind a name are not known, so a name matches only the same name or "*".
// The value is immutable, and the zero value is empty.
type Addresses struct{ set *addressSet }

type addressSet struct {
	values []string       // prefixes as listed but sorted and canonical, then names
	ranges []AddressRange // sorted, neither overlapping nor adjacent
	names  []string       // sorted and unique without regard to case
}

var (
	anyAddress = Addresses{&addressSet{values: []string{"*"}}}
	noAddress  = &addressSet{}
)

// ParseAddresses reads addresses, prefixes, names and "*". It cannot fail.
// Empty values are skipped.
func ParseAddresses(values ...string) Addresses {
	if slices.ContainsFunc(values, isAny) {
		return anyAddress
	}
	if len(values) == 1 {
		if p, ok := parsePrefix(values[0]); ok && p.Addr().Is4() && !strings.HasSuffix(values[0], "/32") {
			return onePrefix(p, values[0]) // a valid IPv4 prefix is already canonical
		}
	}
	var prefixes []netip.Prefix
	var set addressSet
	for _, v := range values {
		v = strings.TrimSpace(v)
		if v == "" {
			continue
		}
		if p, ok := parsePrefix(v); ok {
			prefixes = append(prefixes, p)
		} else {
			set.names = append(set.names, canonicalCase(v, TagVirtualNetwork, TagLoadBalancer, TagInternet))
		}
	}
	slices.SortFunc(prefixes, netip.Prefix.Compare)
	for _, p := range slices.Compact(prefixes) {
		set.add(p)
	}
	slices.SortFunc(set.names, func(a, b string) int {
		return strings.Compare(strings.ToLower(a), strings.ToLower(b))
	})
	set.names = slices.CompactFunc(set.names, strings.EqualFold)
	set.values = append(set.values, set.names...)
	return Addresses{&set}
}

// onePrefix builds a set of one prefix, the most common case, in a single allocation.
func onePrefix(p netip.Prefix, spelling string) Addresses {
	one := new(struct {
		addressSet
		onlyValue [1]string
		onlyRange [1]AddressRange
	})
	one.values = append(one.onlyValue[:0], spelling)
	one.ranges = append(one.onlyRange[:0], AddressRange{p.Addr(), netipx.PrefixLastIP(p)})
	return Addresses{&one.addressSet}
}

// add adds a prefix to the set. Prefixes must be added in ascending order.
func (s *addressSet) add(p netip.Prefix) {
	if p.IsSingleIP() {
		s.values = append(s.values, p.Addr().String())
	} else {
		s.values = append(s.values, p.String())
	}
	r := AddressRange{p.Addr(), netipx.PrefixLastIP(p)}
	n := len(s.ranges) - 1
	switch {
	case n < 0 || s.ranges[n].Last.Less(r.First) && s.ranges[n].Last.Next() != r.First:
		s.ranges = append(s.ranges, r)
	case s.ranges[n].Last.Less(r.Last):
		s.ranges[n].Last = r.Last
	}
}

// parsePrefix refuses a prefix with host bits, such as 10.0.0.68/27. Azure rejects such a prefix
// today, and does not document what it matches in an old rule.
func parsePrefix(s string) (netip.Prefix, bool) {
	if strings.Contains(s, "/") {
		p, err := netip.ParsePrefix(s)
		return p, err == nil && p == p.Masked()
	}
	a, err := netip.ParseAddr(s)
	return netip.PrefixFrom(a, a.BitLen()), err == nil && a.Zone() == ""
}

// Any reports whether a is "*", which matches more addresses than 0.0.0.0/0 or the tag Internet.
func (a Addresses) Any() bool { return a.set == anyAddress.set }

// Ranges returns the IP addresses, sorted and merged; none for "*". Do not
// change the slice.
func (a Addresses) Ranges() []AddressRange { return cmp.Or(a.set, noAddress).ranges }

// Contains reports whether the IP addresses of a hold all of r. It is false for "*".
func (a Addresses) Contains(r AddressRange) bool {
	ranges := a.Ranges()
	i, _ := slices.BinarySearchFunc(ranges, r.Last, func(held AddressRange, last netip.Addr) int {
		return held.Last.Compare(last)
	})
	return i < len(ranges) && ranges[i].First.Compare(r.First) <= 0
}

// Names returns the service tags and the other values that are not IP addresses. Do not change the slice.
func (a Addresses) Names() []string { return cmp.Or(a.set, noAddress).names }

// Values returns the canonical spelling, one element for each value that was listed.
// Do not change the slice.
func (a Addresses) Values() []string { return cmp.Or(a.set, noAddress).values }

// Equal reports whether both are the same set, however they were spelled.
func (a Addresses) Equal(b Addresses) bool {
	return a.set == b.set || a.Any() == b.Any() && slices.Equal(a.Ranges(), b.Ranges()) &&
		slices.EqualFunc(a.Names(), b.Names(), strings.EqualFold)
}

func (a Addresses) String() string { return strings.Join(a.Values(), ",") }

// MarshalJSON writes [Addresses.Values].
func (a Addresses) MarshalJSON() ([]byte, error) { return json.Marshal(a.Values(), lenient) }

// MarshalJSONTo is like [Addresses.MarshalJSON], but writes to the caller's encoder.
func (a Addresses) MarshalJSONTo(e *jsontext.Encoder) error { return encodeList(e, a.Values()) }

func encodeList(e *jsontext.Encoder, values []string) error {
	err := e.WriteToken(jsontext.BeginArray)
	for _, value := range values {
		err = cmp.Or(err, e.WriteToken(jsontext.String(value)))
	}
	return cmp.Or(err, e.WriteToken(jsontext.EndArray))
}

// UnmarshalJSON reads a list of values as [ParseAddresses] does.
func (a *Addresses) UnmarshalJSON(data []byte) error {
	var values []string
	err := json.Unmarshal(data, &values)
	*a = ParseAddresses(values...)
	return err
}
