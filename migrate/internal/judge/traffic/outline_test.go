package traffic

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go4.org/netipx"
	"pgregory.net/rapid"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// The descriptions are read back from their words, as a person would, so that a
// fault in the wording fails like one in the outline.

var (
	sentenceForm = regexp.MustCompile(`^(?:closes|opens) (some )?(?:in|out)bound (?:traffic(?: other than (.+?))?(?: on port (.+?))?|([a-z, ]+?)(?:/(.+?))?)` +
		`(?: from (.+?))?(?: to (.+?))?(?: with source port (.+?))?(?:, including the load balancer's health probes)?$`)
	endForm   = regexp.MustCompile(`^(?:any \w+(?: outside (the virtual network))?(?: \(except (.+)\))?|([^ (].*?))(?: \(if in (.+?)\))?(?: \(unless in (.+?)\))?$`)
	portsForm = regexp.MustCompile(`^([\d*,-]+)(?: \(except (.+)\))?$`)
	separator = regexp.MustCompile(`, | and | or `)
)

func parts(t *rapid.T, form *regexp.Regexp, text string) []string {
	found := form.FindStringSubmatch(text)
	if found == nil {
		t.Fatalf("%q cannot be read", text)
	}
	return found[1:]
}

func readAddresses(text string) nsg.Addresses {
	var values []string
	for _, item := range separator.Split(strings.ReplaceAll(text, "the virtual network", nsg.TagVirtualNetwork), -1) {
		r, err := netipx.ParseIPRange(item)
		if err != nil {
			values = append(values, item)
		}
		for _, p := range r.Prefixes() {
			values = append(values, p.String())
		}
	}
	return nsg.ParseAddresses(values...)
}

// readEnd returns a test for the words about one end. Empty words mean any.
func readEnd(t *rapid.T, addresses, ports string) func(modelEnd) bool {
	anywhere, anyPort := nsg.ParseAddresses("*"), nsg.ParsePorts("*")
	within, inside, outside := anywhere, anywhere, nsg.Addresses{}
	if addresses != "" {
		p := parts(t, endForm, addresses)
		if p[2] != "" {
			within = readAddresses(p[2])
		}
		if p[3] != "" {
			inside = readAddresses(p[3])
		}
		outside = readAddresses(p[0] + ", " + p[1] + ", " + p[4])
	}
	on, except := anyPort, nsg.Ports{}
	if ports != "" {
		p := parts(t, portsForm, ports)
		on, except = nsg.ParsePorts(strings.Split(p[0], ",")...), nsg.ParsePorts(separator.Split(p[1], -1)...)
	}
	return func(e modelEnd) bool {
		return e.matches(within, on) && e.matches(inside, anyPort) && !e.matches(outside, anyPort) &&
			(e.port == modelPortIgnored || !e.matches(anywhere, except))
	}
}

func readDescription(t *rapid.T, text string) (takesIn func(*modelFlow) bool, some bool) {
	p := parts(t, sentenceForm, text)
	from, to := readEnd(t, p[5], p[7]), readEnd(t, p[6], p[2]+p[4])
	named := separator.Split(p[1]+p[3], -1)
	return func(f *modelFlow) bool {
		return slices.Contains(named, strings.ToLower(string(f.protocol))) == (p[3] != "") && from(f.from) && to(f.to)
	}, p[0] != ""
}

// isOrdinary holds for the flows that descriptions speak of: the protected end
// and the health probes are in the virtual network, and Internet is outside it.
func (f *modelFlow) isOrdinary() bool {
	local, remote := f.to, f.from
	if f.direction == nsg.Outbound {
		local, remote = remote, local
	}
	in := func(tag string) bool { return slices.Contains(remote.tags, tag) }
	return slices.Equal(local.tags, []string{nsg.TagVirtualNetwork}) &&
		(in(nsg.TagVirtualNetwork) && !in(nsg.TagInternet) || !in(nsg.TagVirtualNetwork) && !in(nsg.TagLoadBalancer))
}

func hasPorts(p nsg.Protocol) bool { return p == nsg.TCP || p == nsg.UDP }

func (f *modelFlow) String() string {
	return fmt.Sprint(f.protocol, " ", f.from.address, f.from.tags, f.from.port, " -> ", f.to.address, f.to.tags, f.to.port)
}

func TestDescriptionsAreTrue(t *testing.T) {
	ordinary := map[nsg.Direction][]*modelFlow{}
	for direction, flows := range universe {
		for i := range flows {
			if flows[i].isOrdinary() {
				ordinary[direction] = append(ordinary[direction], &flows[i])
			}
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		direction := drawDirection(t)
		all := drawRules(t, direction)
		before, after := drawSubset(t, all), drawSubset(t, all)
		s := NewSpace(all)
		for _, r := range before {
			change, _ := s.Effect(r, s.List(before), s.List(after))
			if change == nil || strings.Contains(change.Description, " more") {
				continue
			}
			takesIn, some := readDescription(t, change.Description)
			for _, f := range ordinary[direction] {
				was := f.decider(before)
				changes := was.Access == r.Access && f.decider(after).Access != r.Access
				// Ports on traffic that has none are spoken of only if nothing else changes.
				plain := hasPorts(f.protocol) || f.from.port == modelPortAbsent && f.to.port == modelPortAbsent
				owed := changes && was.Name == r.Name && (plain || !hasPorts(change.Example.Protocol))
				if said := takesIn(f); owed && !said || plain && said && !changes && !some {
					t.Fatalf("%s: %q is wrong about %v\nbefore: %v\nafter: %v", r.Name, change.Description, f, spelled(before), spelled(after))
				}
			}
		}
	})
}

func spelled(list []nsg.Rule) (lines []string) {
	for _, r := range list {
		lines = append(lines, r.Name+" "+string(r.Access)+" "+Describe(r)+";")
	}
	return lines
}
