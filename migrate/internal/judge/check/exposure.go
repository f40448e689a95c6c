package check

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var exposed = Register(Kind{
	Code: "exposed", Severity: nsg.SeverityError,
	Commands: []string{"audit", "clean", "restore", "review"},
	Title:    "A sensitive port is open to the internet",
	Meaning: "A rule opens a port for remote administration, a cluster's nodes, file sharing, a directory or a " +
		"database. Its source is `*`, `Internet`, `AzureCloud` (any Azure customer), or public ranges that together " +
		"are larger than a /8 (IPv6: a /16). This is an error if an orphan, an unmanaged rule or drift opens the " +
		"port. It is a note if your Terraform code, a kept rule or an external rule opens it.",
	Advice: "Narrow the rule's source, or delete the rule. If the port must be open, waive the finding: see " +
		"`nsgtidy help waiver`.",
})

// port is a port that should not be open to the internet.
type port struct {
	service  string
	protocol nsg.Protocol
	number   uint16
}

// String formats the port, as in "SSH (tcp/22)".
func (p port) String() string { return describeService([]port{p}) }

// describeService formats the ports of one service, as in "FTP (tcp/20, tcp/21)".
func describeService(ports []port) string {
	numbers := lists.Map(ports, func(p port) string { return strings.ToLower(fmt.Sprint(p.protocol, "/", p.number)) })
	return ports[0].service + " (" + strings.Join(numbers, ", ") + ")"
}

// sensitivePorts leaves out what is often public on purpose: the web, mail, DNS, the Kubernetes API,
// and ports such as 8080 or 9000 on which any application may listen.
// Messages list the first few, so the best known come first.
var sensitivePorts = slices.Concat(
	tcp("SSH", 22), tcp("RDP", 3389), tcp("FTP", 20, 21), tcp("Telnet", 23),
	tcp("WinRM", 5985, 5986), tcp("VNC", 5500, 5900), tcp("Salt", 4505, 4506), tcp("Puppet", 8140),
	tcp("Docker", 2375, 2376), tcp("kubelet", 10250, 10255), tcp("etcd", 2379, 2380),
	tcp("RPC", 111, 135), tcp("SMB", 139, 445, 3020), tcp("NFS", 2049), tcp("LDAP", 389, 636), tcp("SNMP", 161),
	tcp("SQL Server", 1433, 1434), tcp("Analysis Services", 2382, 2383), tcp("Oracle", 1521, 1522, 2483, 2484),
	tcp("MySQL", 3306), tcp("mSQL", 4333), tcp("PostgreSQL", 5432), tcp("Redis", 6379),
	tcp("memcached", 11211, 11214, 11215), tcp("MongoDB", 27017, 27018, 27019),
	tcp("Cassandra", 7000, 7001, 7199, 9042, 9160, 61620, 61621), tcp("Elasticsearch", 9200, 9300),
	tcp("Kibana", 5601), tcp("Hadoop", 8020, 50070, 50470),
	udp("RDP", 3389), udp("RPC", 111, 135), udp("NetBIOS", 137, 138), udp("SMB", 445), udp("SNMP", 161),
	udp("LDAP", 389), udp("SQL Server", 1434), udp("memcached", 11211),
)

func tcp(service string, numbers ...uint16) []port { return portsOf(service, nsg.TCP, numbers) }
func udp(service string, numbers ...uint16) []port { return portsOf(service, nsg.UDP, numbers) }

func portsOf(service string, protocol nsg.Protocol, numbers []uint16) []port {
	return lists.Map(numbers, func(number uint16) port { return port{service, protocol, number} })
}

// NoNSG is the name of the placeholder rules that model a subnet or an interface without an NSG.
const NoNSG = "(no NSG)"

const waiveExposedHint = "If the port must be open, waive exposed in .nsgtidy.yaml (see nsgtidy help waiver)."

func findExposures(c *Change) (findings []nsg.Finding) {
	for i, r := range c.After.Rules {
		role := c.After.role(i)
		ports := lists.Filter(c.exposuresOf(c.After)[r.Name], func(p port) bool { return !c.wasExposed(r, role, p) })
		if len(ports) > 0 {
			findings = append(findings, c.reportExposure(r, role, ports))
		}
	}
	return findings
}

// describePorts returns a text such as "FTP (tcp/20, tcp/21), SSH (tcp/22)".
func describePorts(ports []port) string {
	return phrase.List(lists.Map(lists.Partition(ports, func(p port) string { return p.service }), describeService))
}

func (c *Change) reportExposure(r nsg.Rule, role Role, ports []port) nsg.Finding {
	what := describePorts(ports)
	whom := "the internet"
	if c.isSecret(nsg.Inbound) {
		what = "a port (sensitive)"
	} else if tag := azureCloudTag(&r); tag != "" {
		whom = "anyone with a machine in Azure (" + tag + ")"
	}
	message := c.sentence("the rule %q opens %s to %s%s", r.Name, what, whom, c.Where)
	switch {
	case r.Name == NoNSG:
		return exposed.As(nsg.SeverityNote, c.sentence("no NSG%s keeps the internet from %s", c.Where, what), "")
	case role.isUndeclared():
		return exposed.New(message, undeclaredHint, r.Name)
	}
	hint := "Narrow the rule's source. "
	if c.Cause == Restore {
		hint = "Once the rule is restored, narrow its source. "
	}
	return exposed.As(nsg.SeverityNote, message, hint+waiveExposedHint, r.Name)
}

// wasExposed reports whether every flow that r allows to a port was also allowed before the change. It compares
// flows, so a wider source or a removed Deny rule counts as a new exposure.
func (c *Change) wasExposed(r nsg.Rule, role Role, p port) bool {
	if c.Before == nil {
		return false
	}
	if role.isUndeclared() {
		// If the change makes the rule undeclared, its exposure goes from a note to an error, and so counts as new.
		i := slices.IndexFunc(c.Before.Rules, r.Equal)
		if i < 0 || !c.Before.role(i).isUndeclared() || !slices.Contains(c.exposuresOf(c.Before)[r.Name], p) {
			return false
		}
	}
	return !c.reaches(r, p, c.After, c.list(c.Before).Verdict(nsg.Deny))
}

// reaches reports whether r, among the rules of v, decides some flow from the internet to the port p. The flow
// must also satisfy each of the extra clauses.
func (c *Change) reaches(r nsg.Rule, p port, v *Version, extra ...traffic.Clause) bool {
	query := traffic.Query{Clauses: append([]traffic.Clause{c.list(v).By(r)}, extra...)}
	if tag := azureCloudTag(&r); tag != "" {
		for _, name := range nsg.TagsHolding(tag) {
			query.Given = append(query.Given, traffic.Membership{Side: traffic.Source, Name: name, In: true})
		}
	}
	open, err := c.solver().OpenPorts(query, p.protocol, nsg.PortsOf(nsg.PortRange{First: p.number, Last: p.number}))
	c.noteLimit(err)
	return len(open.Ranges()) > 0
}

// azureCloudTag returns AzureCloud or its regional tag if that is r's source, and otherwise "".
func azureCloudTag(r *nsg.Rule) string {
	tags := r.Source.Names()
	if i := slices.IndexFunc(tags, nsg.IsAzureCloud); i >= 0 {
		return tags[i]
	}
	return ""
}

// exposuresOf returns the sensitive ports that each rule opens to the internet, by the rule's name.
func (c *Change) exposuresOf(v *Version) map[string][]port {
	if v.exposures != nil {
		return v.exposures
	}
	v.exposures = map[string][]port{}
	openings := openingsOf(v.Rules)
	if len(tooWide(openings)) == 0 {
		return v.exposures
	}
	for _, p := range sensitivePorts {
		listing := lists.Filter(openings, func(o opening) bool { return o.hasPort(p) })
		if len(tooWide(listing)) == 0 {
			continue // most ports never get as far as the solver
		}
		open := slices.DeleteFunc(listing, func(o opening) bool { return !c.reaches(*o.Rule, p, v) })
		for _, o := range tooWide(open) {
			v.exposures[o.Name] = append(v.exposures[o.Name], p)
		}
	}
	return v.exposures
}

// opening is an inbound rule that allows some public addresses.
type opening struct {
	*nsg.Rule
	// width is the rule's [publicWidth].
	width float64
}

// openingsOf returns the openings among rules, the widest first.
func openingsOf(rules []nsg.Rule) []opening {
	var openings []opening
	for i := range rules {
		r := &rules[i]
		if r.Direction != nsg.Inbound || r.Access != nsg.Allow {
			continue
		}
		if width := publicWidth(r); width > 0 {
			openings = append(openings, opening{r, width})
		}
	}
	slices.SortStableFunc(openings, func(a, b opening) int { return cmp.Compare(b.width, a.width) })
	return openings
}

func (o opening) hasPort(p port) bool {
	holdsPort := func(r nsg.PortRange) bool { return r.First <= p.number && p.number <= r.Last }
	return (o.Protocol == p.protocol || o.Protocol == nsg.AnyProtocol) &&
		slices.ContainsFunc(o.DestinationPorts.Ranges(), holdsPort)
}

// tooWide returns the openings to blame if their total width counts as the internet, and otherwise nil. The
// input must be sorted widest first. A rule for one office is not blamed if another rule allows everyone.
func tooWide(openings []opening) []opening {
	total := 0.0
	for i := len(openings) - 1; i >= 0; i-- {
		total += openings[i].width
		if total > 1 {
			for i+1 < len(openings) && openings[i+1].width == openings[i].width {
				i++ // an opening of the same width is as much to blame
			}
			return openings[:i+1]
		}
	}
	return nil
}

// publicWidth measures the public addresses of a rule's source, in /8 networks of
// IPv4 or /16 networks of IPv6. A width over 1 counts as the internet.
func publicWidth(r *nsg.Rule) float64 {
	if r.Source.Any() || slices.Contains(r.Source.Names(), nsg.TagInternet) || azureCloudTag(r) != "" {
		return math.Inf(1)
	}
	var v4, v6 float64
	for _, source := range r.Source.Ranges() {
		for _, public := range nsg.PublicAddresses().Ranges() {
			if source.Last.Less(public.First) {
				break
			}
			if public.Last.Less(source.First) {
				continue
			}
			first := slices.MaxFunc([]netip.Addr{source.First, public.First}, netip.Addr.Compare)
			last := slices.MinFunc([]netip.Addr{source.Last, public.Last}, netip.Addr.Compare)
			if first.Is4() {
				v4 += (leading32(last) - leading32(first) + 1) / (1 << 24)
			} else {
				v6 += (leading32(last) - leading32(first) + 1) / (1 << 16)
			}
		}
	}
	return max(v4, v6)
}

// leading32 returns an address's first 32 bits, which is precise enough to measure IPv6 too.
func leading32(a netip.Addr) float64 { return float64(binary.BigEndian.Uint32(a.AsSlice())) }

// Openings are the ports of each protocol that the internet can reach.
type Openings struct{ TCP, UDP OpenPorts }

// OpenPorts holds the ports that at least one public address can reach (ToSome), and the subset that anyone can.
type OpenPorts struct{ ToSome, ToAnyone nsg.Ports }

// FindOpenings works out which ports the internet can reach. Its only error is [traffic.ErrUndecided].
func FindOpenings(rules []nsg.Rule) (Openings, error) {
	c := &Change{After: &Version{Rules: rules}}
	// No default rule lets the internet in, so it is enough to search the ports that the allow rules name.
	openedBy := func(protocol nsg.Protocol, minWidth float64) nsg.Ports {
		var allows []nsg.Rule
		var named []nsg.PortRange
		for i, r := range rules {
			hasProtocol := r.Protocol == protocol || r.Protocol == nsg.AnyProtocol
			if hasProtocol && r.Direction == nsg.Inbound && r.Access == nsg.Allow && publicWidth(&rules[i]) > minWidth {
				allows = append(allows, r)
				named = append(named, r.DestinationPorts.Ranges()...)
			}
		}
		if named == nil {
			return nsg.Ports{}
		}
		query := traffic.Query{Clauses: []traffic.Clause{c.list(c.After).By(allows...)}}
		ports, err := c.solver().OpenPorts(query, protocol, nsg.PortsOf(named...))
		c.noteLimit(err)
		return ports
	}
	openings := Openings{
		TCP: OpenPorts{ToSome: openedBy(nsg.TCP, 0), ToAnyone: openedBy(nsg.TCP, 1)},
		UDP: OpenPorts{ToSome: openedBy(nsg.UDP, 0), ToAnyone: openedBy(nsg.UDP, 1)},
	}
	return openings, c.err
}
