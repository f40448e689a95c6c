package policy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Contract requires that certain flows be allowed, or denied.
type Contract struct {
	Name             string
	Groups           []string
	Access           nsg.Access
	Direction        nsg.Direction
	Protocol         nsg.Protocol
	Ports            []string
	From, To, Except []string
	File             string
}

// Demand is a [Contract] parsed into probes for the solver in package traffic.
type Demand struct {
	Contract
	// Probes has an element for each pair of a source and a destination, after [joinEnds] has merged them.
	Probes []traffic.Probe
	// Exceptions are rules that match the flows excluded by Except. They have priority over the probes.
	Exceptions []nsg.Rule
}

// Demands returns all the contracts.
func (p *Policy) Demands() []*Demand { return p.demands }

// DemandsOn returns the contracts for an NSG.
func (p *Policy) DemandsOn(group nsg.ID) []*Demand {
	return lists.Map(p.demandsByGroup.Matching(group), func(i int) *Demand { return p.demands[i] })
}

func (c Contract) demand() (*Demand, error) {
	if strings.TrimSpace(c.Name) == "" {
		return nil, invalid(c.File, "a contract has no name", "give it one, by which the reports can speak of it")
	}
	if err := checkGlobs(nil, c.Groups, c.File); err != nil {
		return nil, err
	}
	d := &Demand{Contract: c}
	if err := d.parse(); err != nil {
		hint := cmp.Or(nsg.Hint(err), "write it as in allow: {ports: [443], from: [198.51.100.0/24]}")
		return nil, invalid(c.File, fmt.Sprintf("contract %s: %v", c.Name, err), hint)
	}
	return d, nil
}

func (d *Demand) parse() error {
	if d.Access != nsg.Allow && d.Access != nsg.Deny {
		return errors.New("it neither allows nor denies")
	}
	all, serviceErr := d.service()
	sources, sourceErr := ends(traffic.Source, d.From)
	destinations, destinationErr := ends(traffic.Destination, d.To)
	if err := cmp.Or(serviceErr, sourceErr, destinationErr); err != nil {
		return err
	}
	destinationSets := joinEnds(all, traffic.Destination, destinations)
	for _, from := range joinEnds(all, traffic.Source, sources) {
		for _, to := range destinationSets {
			probe := all.WithEnd(traffic.Source, from.example).WithEnd(traffic.Destination, to.example)
			if !probe.MixesFamilies() {
				probe.Rule.Source = from.addresses
				probe.Rule.Destination = to.addresses
				d.Probes = append(d.Probes, probe)
			}
		}
	}
	if len(d.Probes) == 0 {
		return errors.New("no flow goes between an IPv4 and an IPv6 address")
	}
	return d.parseExceptions(all.Rule)
}

// endSet is a set of sources or destinations that one probe can cover.
type endSet struct {
	// example is one member of the set, as the user wrote it.
	example   string
	addresses nsg.Addresses
}

// joinEnds merges a contract's sources, or its destinations, so that fewer probes are needed. Addresses are
// merged if they are of the same IP version and are assumed to be in the same service tags.
func joinEnds(all traffic.Probe, side traffic.Side, texts []string) []endSet {
	addressesOf := func(text string) nsg.Addresses {
		if side == traffic.Destination {
			return all.WithEnd(side, text).Rule.Destination
		}
		return all.WithEnd(side, text).Rule.Source
	}
	alike := lists.Partition(texts, func(text string) string {
		if ranges := addressesOf(text).Ranges(); len(ranges) == 1 {
			return fmt.Sprint(ranges[0].First.Is4(), all.WithEnd(side, text).Given)
		}
		return "name " + text
	})
	return lists.Map(alike, func(texts []string) endSet {
		values := lists.Map(texts, func(text string) []string { return addressesOf(text).Values() })
		return endSet{example: texts[0], addresses: nsg.ParseAddresses(slices.Concat(values...)...)}
	})
}

// ResolvedIn adapts the contract to an NSG's rules. It replaces the name of an application security group with
// the id that the rules use. If the rules treat several tags alike, it keeps only the first.
func (d *Demand) ResolvedIn(rules ...[]nsg.Rule) *Demand {
	all := slices.Concat(rules...)
	groups := traffic.ApplicationGroups(all...)
	resolve := func(texts []string) []string {
		return lists.Map(texts, func(text string) string { return traffic.ResolveEnd(strings.TrimSpace(text), groups) })
	}
	resolved := &Demand{Contract: d.Contract}
	resolved.Except = resolve(d.Except)
	all = slices.Concat(all, traffic.Defaults(), []nsg.Rule{{Source: nsg.ParseAddresses(resolved.Except...)}})
	resolved.From = distinctEnds(resolve(d.From), all)
	resolved.To = distinctEnds(resolve(d.To), all)
	isSame := slices.Equal(resolved.From, d.From) && slices.Equal(resolved.To, d.To) &&
		slices.Equal(resolved.Except, d.Except)
	if isSame || resolved.parse() != nil {
		return d
	}
	return resolved
}

// distinctEnds drops redundant sources or destinations, so that the solver need not check every pair of two long
// lists. Names that no rule mentions get the same verdicts if they lie within the same service tags.
func distinctEnds(texts []string, rules []nsg.Rule) []string {
	if len(texts) < 2 {
		return texts
	}
	isUsed := map[string]bool{}
	for _, r := range rules {
		for _, name := range slices.Concat(r.Source.Names(), r.Destination.Names()) {
			isUsed[strings.ToLower(name)] = true
		}
	}
	return lists.UniqueBy(texts, func(text string) string {
		end := nsg.ParseAddresses(text)
		isPlatform := traffic.IsForPlatform(nsg.Rule{Direction: nsg.Outbound, Destination: end})
		if len(end.Names()) != 1 || isUsed[strings.ToLower(text)] || isPlatform {
			return text
		}
		name := end.Names()[0]
		return fmt.Sprint("within ", lists.Without(nsg.TagsHolding(name), name))
	})
}

// ForMembersOf narrows the contract's local end, which the NSG protects, to an application security group. It
// also returns that end's YAML key, "from" or "to". It returns nil if the contract already sets that end.
func (d *Demand) ForMembersOf(group string) (narrowed *Demand, key string) {
	narrowed = &Demand{Contract: d.Contract}
	end := &narrowed.To
	key = "to"
	if d.Probes[0].IsProtected(traffic.Source) {
		end = &narrowed.From
		key = "from"
	}
	if len(*end) > 0 {
		return nil, ""
	}
	*end = []string{group}
	if narrowed.parse() != nil {
		return nil, ""
	}
	return narrowed, key
}

// service returns a probe for the contract's direction, protocol and ports.
func (d *Demand) service() (traffic.Probe, error) {
	probe, err := traffic.NewProbe(d.Direction, d.Protocol)
	ports := nsg.ParsePorts(d.Ports...)
	protocol := probe.Rule.Protocol
	switch {
	case err != nil:
		return probe, err
	case !slices.Contains([]nsg.Protocol{nsg.AnyProtocol, nsg.TCP, nsg.UDP, nsg.ICMP, nsg.ESP, nsg.AH}, protocol):
		return probe, fmt.Errorf("%q is none of tcp, udp, icmp, esp, ah and *", d.Protocol)
	case len(d.Ports) == 0:
	case len(ports.Names()) > 0 || len(ports.Ranges()) == 0:
		return probe, fmt.Errorf("%q is not a list of ports and ranges", d.Ports)
	case protocol != nsg.TCP && protocol != nsg.UDP && protocol != nsg.AnyProtocol:
		return probe, fmt.Errorf("%s has no ports", strings.ToLower(string(protocol)))
	default:
		probe.Rule.DestinationPorts = ports
	}
	return probe, nil
}

// ends validates a list of sources or destinations. In the result, "" means anywhere. An empty list gives a single "".
func ends(side traffic.Side, texts []string) ([]string, error) {
	checked := make([]string, max(len(texts), 1))
	for i, text := range texts {
		text = strings.TrimSpace(text)
		if !nsg.ParseAddresses(text).Any() {
			if err := traffic.CheckEnd(side, text); err != nil {
				return nil, err
			}
			checked[i] = text
		}
	}
	return checked, nil
}

func (d *Demand) parseExceptions(all nsg.Rule) error {
	if len(d.Except) == 0 {
		return nil
	}
	sources, err := ends(traffic.Source, d.Except)
	switch {
	case err != nil:
		return err
	case slices.Contains(sources, ""):
		return errors.New("except takes out every source, so nothing is left to check")
	case slices.Contains(nsg.ParseAddresses(sources...).Names(), nsg.TagInternet):
		sources = append(sources, nsg.PublicAddresses().Values()...)
	}
	all.Priority--
	all.Source = nsg.ParseAddresses(sources...)
	for _, probe := range d.Probes {
		// The destination "*" does not cover tags such as AzurePlatformDNS, so each destination gets an exception.
		all.Destination = probe.Rule.Destination
		if !slices.ContainsFunc(d.Exceptions, all.Equal) {
			d.Exceptions = append(d.Exceptions, all)
		}
	}
	return nil
}
