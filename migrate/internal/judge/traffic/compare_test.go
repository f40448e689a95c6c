package traffic

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/nsg/nsgtest"
	"github.com/nsgtidy/nsgtidy/migrate/tooltest"
)

func TestDescriptions(t *testing.T) {
	const asg = "/subscriptions/s/resourceGroups/g/providers/Microsoft.Network/applicationSecurityGroups/"
	for _, c := range []struct{ before, after, want string }{
		{before: "a 100 allow 8132", after: "", want: "closes inbound tcp/8132 from any source outside the virtual network"},
		{before: "", after: "a 100 allow 443", want: "opens inbound tcp/443 from any source outside the virtual network"},
		{before: "a 100 allow 80", after: "b 110 allow 80", want: ""},
		{before: "a 100 allow 80-90", after: "b 110 allow 80-85; c 120 allow 86-90", want: ""},
		{before: "a 100 allow 80", after: "b 110 allow 80 from=0.0.0.0/0; c 120 allow 80 from=::/0", want: ""},
		{before: "a 100 allow 80", after: "b 110 allow 80 from=0.0.0.0/0", want: "closes inbound tcp/80 from ::/0 (unless in the virtual network)"},
		{before: "a 100 allow 80", after: "b 110 allow 80 from=Internet", want: "closes inbound tcp/80 from any source outside the virtual network (except Internet)"},
		{before: "v 100 allow 30081; n 200 allow 30000-32767", after: "v 100 allow 30081", want: "closes inbound tcp/30000-32767 (except 30081) from any source outside the virtual network"},
		{before: "a 100 allow 6443", after: "a 100 allow 6443 from=198.51.100.0/24", want: "closes inbound tcp/6443 from any source outside the virtual network (except 198.51.100.0/24)"},
		{before: "a 100 allow 22 from=1.1.1.1,2.2.2.2", after: "a 100 allow 22 from=1.1.1.1", want: "closes inbound tcp/22 from 2.2.2.2 (unless in the virtual network)"},
		{before: "a 100 allow 22 from=Internet to=10.0.1.0/24", after: "", want: "closes inbound tcp/22 from Internet to 10.0.1.0/24"},
		{before: "a 100 allow 22 from=VirtualNetwork", after: "", want: "closes inbound tcp/22 from the virtual network to any destination outside the virtual network"},
		{before: "a 100 deny 22", after: "", want: "opens inbound tcp/22 from the virtual network"},
		{before: "a 100 deny 22 from=1.2.3.4; b 200 allow 1-1000", after: "b 200 allow 1-1000", want: "opens inbound tcp/22 from 1.2.3.4"},
		{before: "a 100 deny * dir=out proto=* to=Internet", after: "", want: "opens outbound traffic to Internet"},
		{before: "a 100 allow * proto=*", after: "t 110 allow *; u 120 allow * proto=udp", want: "closes inbound traffic other than tcp and udp from any source outside the virtual network"},
		{before: "a 100 allow 80 to=" + asg + "Web sport=1024-65535", after: "", want: "closes inbound tcp/80 from any source outside the virtual network to ASG Web with source port 1024-65535"},
		{before: "a 100 allow 80-90", after: "b 110 allow 80 from=1.1.1.1", want: "closes some inbound tcp/80-90 from any source outside the virtual network"},
		{before: "a 100 allow * proto=*", after: "b 110 allow 0-1023 proto=*", want: "closes inbound traffic on port * (except 0-1023) from any source outside the virtual network"},
		{before: "a 100 allow 22 from=" + asg + "Web," + asg + "Db", after: "b 110 allow 22 from=" + asg + "Web", want: "closes inbound tcp/22 from ASG Db (unless in ASG Web or the virtual network)"},
		{before: "a 100 deny 22 proto=*; c 120 deny *; d 130 deny * proto=udp; e 140 allow 80 proto=*", after: "c 120 deny *; d 130 deny * proto=udp; e 140 allow 80 proto=*", want: "opens some inbound traffic other than tcp and udp on port 22 from any source"},
		{before: "a 100 allow 22 from=1.1.1.1,1.1.1.3,1.1.1.5,1.1.1.7,1.1.1.9,1.1.1.11", after: "", want: "closes inbound tcp/22 from 1.1.1.1, 1.1.1.3, 1.1.1.5, 1.1.1.7 and 2 more (unless in the virtual network)"},
		{before: "", after: "d 4000 deny * proto=*", want: "closes inbound traffic from the virtual network, including the load balancer's health probes"},
		{before: "a 100 allow 80; d 4000 deny * proto=*", after: "d 4000 deny * proto=*", want: "closes inbound tcp/80 from any source, including the load balancer's health probes"},
		{before: "p 100 allow * proto=* from=AzureLoadBalancer", after: "p 100 allow * proto=* from=AzureLoadBalancer; d 4000 deny * proto=*", want: "closes inbound traffic from the virtual network (unless in AzureLoadBalancer)"},
		{before: "p 100 allow * proto=* from=AzureLoadBalancer; d 4000 deny * proto=*", after: "d 4000 deny * proto=*", want: "closes inbound traffic from AzureLoadBalancer"},
		{before: "", after: "d 100 deny 53 proto=udp", want: "closes inbound udp/53 from the virtual network"},
		{before: "", after: "d 100 deny 22 from=10.1.0.0/16", want: "closes inbound tcp/22 from 10.1.0.0/16 (if in the virtual network)"},
		{before: "", after: "d 100 deny * dir=out proto=* to=AzurePlatformDNS", want: "closes outbound traffic to AzurePlatformDNS"},
		{before: "d 200 deny * dir=out proto=* to=AzurePlatformIMDS; w 100 allow 80 dir=out", after: "w 100 allow 80 dir=out", want: "opens outbound traffic to AzurePlatformIMDS"},
		{before: "a 100 allow 80 from=111", after: "b 110 allow 80 from=111", want: ""},
	} {
		changes, err := Compare(nsgtest.Rules(c.before), nsgtest.Rules(c.after))
		var got []string
		for _, change := range changes {
			got = append(got, change.Description)
		}
		if err != nil || strings.Join(got, "; ") != c.want {
			t.Errorf("%q -> %q:\n got %q, %v\nwant %q", c.before, c.after, got, err, c.want)
		}
	}
}

func TestDescriptionStopsCuttingAndSaysSo(t *testing.T) {
	var blocked []nsg.Rule
	for i := range 1000 {
		blocked = append(blocked, nsgtest.Rule(fmt.Sprintf("b%d %d deny * proto=* from=20.0.%d.%d", i, 100+i, i/100, i%100*2)))
	}
	for n, want := range map[int]string{10: "closes inbound", 1000: "closes some inbound"} {
		changes, err := Compare(append(blocked[:n:n], nsgtest.Rule("web 2000 allow 443")), blocked[:n])
		if want += " tcp/443 from any source outside the virtual network (except 20.0.0.0, "; err != nil || !strings.HasPrefix(changes[0].Description, want) {
			t.Errorf("behind %d rules: got %v, %v", n, changes, err)
		}
	}
}

func TestChangeSaysWhatItDependsOn(t *testing.T) {
	for _, c := range []struct{ before, after, example, dependsOn string }{
		{before: "a 100 allow 22", after: "z 100 deny 1 dir=out proto=udp to=1.1.1.1", example: "tcp 203.0.113.7:49152 -> 10.0.0.4:22", dependsOn: "the source is outside AzureLoadBalancer and VirtualNetwork"},
		{before: "a 100 deny 22", after: "z 100 deny 1 dir=out proto=udp to=1.1.1.1", example: "tcp 10.0.0.5:49152 -> 10.0.0.4:22", dependsOn: "the source is in VirtualNetwork; the destination is in VirtualNetwork"},
		{before: "a 100 deny * proto=icmp", after: "b 110 allow 80 proto=*", example: "icmp 203.0.113.7 -> 10.0.0.4", dependsOn: dependsOnPorts},
	} {
		changes, err := Compare(nsgtest.Rules(c.before), nsgtest.Rules(c.after))
		if err != nil || changes[0].Example.String() != c.example || strings.Join(changes[0].DependsOn, "; ") != c.dependsOn {
			t.Errorf("%q -> %q: got %+v, %v", c.before, c.after, changes[0], err)
		}
	}
}

func TestRealNeedsNoCoincidence(t *testing.T) {
	for _, c := range []struct {
		a, b                   string
		possible, real, public bool
	}{
		{a: "VirtualNetwork", b: "Internet", possible: true, real: false, public: false},
		{a: "10.0.0.0/8", b: "Internet", possible: true, real: false, public: false},
		{a: "203.0.113.0/24", b: "Internet", possible: true, real: false, public: true},
		{a: "*", b: "Storage", possible: true, real: true, public: false},
		{a: "Storage", b: "storage", possible: true, real: true, public: false},
		{a: "10.0.0.0/8", b: "11.0.0.0/8", possible: false, real: false, public: false},
	} {
		a, b := nsgtest.Rules("a 100 allow 22 from="+c.a), nsgtest.Rules("b 100 deny 22 from="+c.b)
		s := NewSpace(a, b)
		both := []Clause{s.List(a).By(a...), s.List(b).By(b...)}
		var got []bool
		for _, q := range []Query{{Clauses: both}, {Clauses: both, Real: true}, {Clauses: both, Public: true}} {
			w, _ := s.Find(q)
			got = append(got, w != nil)
		}
		if want := []bool{c.possible, c.real, c.public}; !slices.Equal(got, want) {
			t.Errorf("%s and %s: possible, real, public = %v, want %v", c.a, c.b, got, want)
		}
	}
}

func TestOpenPorts(t *testing.T) {
	list := nsgtest.Rules("a 100 deny 22 from=Internet to=VirtualNetwork", "b 110 allow 20-25,443",
		"c 120 allow 80 proto=* from=10.0.0.0/8", "d 130 allow 53 proto=udp from=203.0.113.7")
	s := NewSpace(list)
	for protocol, want := range map[nsg.Protocol]string{nsg.TCP: "20-21,23-25,443", nsg.UDP: "53"} {
		if got, err := s.OpenPorts(Query{Clauses: []Clause{s.List(list).Verdict(nsg.Allow)}}, protocol, nsg.ParsePorts("*")); err != nil || got.String() != want {
			t.Errorf("%s: got %s, %v; want %s", protocol, got, err, want)
		}
	}
}

// tangled returns rules that each take a random half of every dimension, and
// so cover the last rule only all together.
func tangled() []nsg.Rule {
	random := rand.New(rand.NewPCG(3, 4))
	half := func(spell func(int) string) string {
		var values []string
		for _, v := range random.Perm(128)[:64] {
			values = append(values, spell(v))
		}
		return strings.Join(values, ",")
	}
	address := func(v int) string { return "10.0.0." + strconv.Itoa(v) }
	var list []nsg.Rule
	for i := range 1000 {
		list = append(list, nsgtest.Rule(fmt.Sprintf("r%d %d allow %[5]s from=%[3]s to=%[4]s sport=%[6]s", i, 100+i, half(address), half(address), half(strconv.Itoa), half(strconv.Itoa))))
	}
	return append(list, nsgtest.Rule("last 4000 allow 0-127 from=10.0.0.0/25 to=10.0.0.0/25 sport=0-127"))
}

func TestWorkLimit(t *testing.T) {
	tooltest.Long(t)
	list := tangled()
	s, last := NewSpace(list), list[len(list)-1]
	if change, err := s.Effect(last, s.List(list), s.List(list).Without(last)); !errors.Is(err, ErrUndecided) || change != nil {
		t.Fatalf("got %v, %v; want ErrUndecided", change, err)
	}
}
