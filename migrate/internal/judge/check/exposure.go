package check

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"
	"sync"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Service is a port that has no business on the internet.
type Service struct {
	Name     string
	Protocol nsg.Protocol
	Port     uint16
}

// String gives it as in "SSH (tcp/22)".
func (s Service) String() string {
	return fmt.Sprintf("%s (%s/%d)", s.Name, strings.ToLower(string(s.Protocol)), s.Port)
}

func (s Service) ports() nsg.Ports { return nsg.PortsOf(nsg.PortRange{First: s.Port, Last: s.Port}) }

// services are those of remote administration, file sharing, directories and databases.
var services = []Service{
	{"FTP", nsg.TCP, 20}, {"FTP", nsg.TCP, 21}, {"SSH", nsg.TCP, 22}, {"Telnet", nsg.TCP, 23},
	{"RPC", nsg.TCP, 111}, {"RPC", nsg.TCP, 135}, {"SMB", nsg.TCP, 139}, {"LDAP", nsg.TCP, 389},
	{"SMB", nsg.TCP, 445}, {"LDAP", nsg.TCP, 636}, {"SQL Server", nsg.TCP, 1433}, {"Oracle", nsg.TCP, 1521},
	{"Docker", nsg.TCP, 2375}, {"Docker", nsg.TCP, 2376}, {"MySQL", nsg.TCP, 3306}, {"RDP", nsg.TCP, 3389},
	{"PostgreSQL", nsg.TCP, 5432}, {"WinRM", nsg.TCP, 5985}, {"WinRM", nsg.TCP, 5986}, {"Redis", nsg.TCP, 6379},
	{"Cassandra", nsg.TCP, 9042}, {"Elasticsearch", nsg.TCP, 9200}, {"memcached", nsg.TCP, 11211},
	{"MongoDB", nsg.TCP, 27017},
	{"RPC", nsg.UDP, 111}, {"RPC", nsg.UDP, 135}, {"NetBIOS", nsg.UDP, 137}, {"NetBIOS", nsg.UDP, 138},
	{"SNMP", nsg.UDP, 161}, {"LDAP", nsg.UDP, 389}, {"SQL Server", nsg.UDP, 1434}, {"RDP", nsg.UDP, 3389},
	{"memcached", nsg.UDP, 11211},
}

// Exposures returns the services that each rule opens to the internet, by the
// rule's name. Its only error is [traffic.ErrUndecided].
func Exposures(rules []nsg.Rule) (map[string][]Service, error) {
	var openings []opening
	for i := range rules {
		if r := &rules[i]; r.Direction == nsg.Inbound && r.Access == nsg.Allow {
			if width := publicWidth(r.Source); width > 0 {
				openings = append(openings, opening{r, width})
			}
		}
	}
	if len(openings) == 0 {
		return map[string][]Service{}, nil
	}
	slices.SortStableFunc(openings, func(a, b opening) int { return cmp.Compare(b.width, a.width) })
	exposures := map[string][]Service{}
	// Most groups never get as far as the solver.
	space := sync.OnceValue(func() *traffic.Space { return traffic.NewSpace(rules) })
	for _, service := range services {
		var listing, open []opening
		for _, o := range openings {
			if o.lists(service) {
				listing = append(listing, o)
			}
		}
		if len(tooWide(listing)) == 0 {
			continue
		}
		all := space().List(rules)
		for _, o := range listing {
			reached, err := space().OpenPorts(all.By(*o.Rule), service.Protocol, service.ports())
			if err != nil {
				return nil, err
			}
			if len(reached.Ranges()) > 0 {
				open = append(open, o)
			}
		}
		for _, o := range tooWide(open) {
			exposures[o.Name] = append(exposures[o.Name], service)
		}
	}
	return exposures, nil
}

// opening is an inbound rule that allows some public addresses.
type opening struct {
	*nsg.Rule
	width float64
}

func (o opening) lists(s Service) bool {
	holdsPort := func(r nsg.PortRange) bool { return r.First <= s.Port && s.Port <= r.Last }
	return (o.Protocol == s.Protocol || o.Protocol == nsg.AnyProtocol) &&
		slices.ContainsFunc(o.DestinationPorts.Ranges(), holdsPort)
}

// tooWide takes openings of one port, the widest first, and returns those that
// make it too wide. An office's rule beside one for everyone is not among them.
func tooWide(openings []opening) []opening {
	total := 0.0
	for i := len(openings) - 1; i >= 0; i-- {
		if total += openings[i].width; total > 1 {
			for i+1 < len(openings) && openings[i+1].width == openings[i].width {
				i++ // it is as much to blame
			}
			return openings[:i+1]
		}
	}
	return nil
}

// publicWidth measures the public addresses of a source, in /8 networks of IPv4
// or /16 networks of IPv6. More than one of those is the internet.
func publicWidth(source nsg.Addresses) float64 {
	if source.Any() || slices.Contains(source.Names(), nsg.TagInternet) {
		return math.Inf(1)
	}
	var v4, v6 float64
	for _, r := range source.Ranges() {
		for _, public := range nsg.PublicAddresses().Ranges() {
			if r.Last.Less(public.First) {
				break
			}
			if public.Last.Less(r.First) {
				continue
			}
			first := slices.MaxFunc([]netip.Addr{r.First, public.First}, netip.Addr.Compare)
			last := slices.MinFunc([]netip.Addr{r.Last, public.Last}, netip.Addr.Compare)
			if first.Is4() {
				v4 += (leading32(last) - leading32(first) + 1) / (1 << 24)
			} else {
				v6 += (leading32(last) - leading32(first) + 1) / (1 << 16)
			}
		}
	}
	return max(v4, v6)
}

// leading32 returns an address's first 32 bits, which is fine enough for IPv6 too.
func leading32(a netip.Addr) float64 { return float64(binary.BigEndian.Uint32(a.AsSlice())) }

// Exposes returns the services that a live rule opens to the internet.
func (f *Facts) Exposes(r *classify.Rule) []string {
	if f.exposures == nil {
		var err error
		f.exposures, err = Exposures(f.Live.Rules)
		if f.noteLimit(err); err != nil {
			f.exposures = map[string][]Service{}
		}
	}
	var open []string
	for _, s := range f.exposures[r.Name] {
		open = append(open, s.String())
	}
	return open
}

func findExposure(f *Facts, r *classify.Rule) *nsg.Finding {
	open := f.Exposes(r)
	if len(open) == 0 {
		return nil
	}
	message := r.Name + " opens " + names.List(open) + " to the internet."
	switch {
	case isStray(r):
		return new(Exposed.New(message, f.strayHint(r), r.Name))
	case f.driftOpens(r):
		return new(Exposed.New(message+" The declared rules would not.", "Apply Terraform to undo the drift.", r.Name))
	}
	return new(Exposed.As(nsg.SeverityNote, message,
		"Narrow its source or, if it is meant, waive exposed in .nsgtidy.yaml.", r.Name))
}

// driftOpens reports whether r exposes a service that it would not once Terraform
// has put back the drifted and the missing rules.
func (f *Facts) driftOpens(r *classify.Rule) bool {
	var changed, wanted []nsg.Rule
	for other := range f.with(classify.Drifted, classify.Missing) {
		changed, wanted = append(changed, other.Rule), append(wanted, *other.Wanted.Rule)
	}
	if len(changed) == 0 {
		return false
	}
	intended, err := Exposures(append(names.Without(f.Live.Rules, changed), wanted...))
	f.noteLimit(err)
	name := r.Name
	if r.Status == classify.Drifted {
		name = r.Wanted.Rule.Name // which may differ in case
	}
	return slices.ContainsFunc(f.exposures[r.Name], func(s Service) bool { return !slices.Contains(intended[name], s) })
}
