package migrate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Question is a flow to explain.
type Question struct {
	// Direction and Protocol are inbound and TCP if empty.
	Direction nsg.Direction `json:"direction"`
	Protocol  nsg.Protocol  `json:"protocol"`
	// Source and Destination are each an address, a prefix, a service tag or
	// the name or id of an application security group. The protected end is somewhere
	// in the virtual network if empty; the far end must be given.
	Source      string `json:"source"`
	Destination string `json:"destination"`
	// Port is the destination port, for TCP and UDP.
	Port uint16 `json:"port"`
}

// Explanation says which rule decides a flow.
type Explanation struct {
	ID       nsg.ID   `json:"id"`
	Question Question `json:"flow" mask:"-"`
	// Assumptions say what was taken for granted about the addresses.
	Assumptions []string `json:"assumptions"`
	Today       Decision `json:"today"`
	// AfterClean is with all the plan's orphans gone. Refused is set if a guard
	// would not let clean get there.
	AfterClean Decision `json:"afterClean"`
	Refused    bool     `json:"refused"`
	// Coverage says what the flow logs cover, if they were asked for.
	Coverage *nsg.Coverage `json:"coverage,omitzero"`
	// Usage is what they show of the flow itself.
	Usage *nsg.Usage `json:"usage,omitzero"`
}

// Decision is a rule list's answer to a [Question].
type Decision struct {
	// Verdict is "allow", "deny" or "depends".
	Verdict string `json:"verdict" mask:"-"`
	// Rules are all that may decide, in priority order. The first whose
	// conditions hold does; the last has none.
	Rules []Decider `json:"rules"`
}

// Decider is a rule that may decide a flow.
type Decider struct {
	Name     string     `json:"name"`
	Priority int        `json:"priority"`
	Access   nsg.Access `json:"access"`
	// Status is empty for one of Azure's default rules.
	Status Status   `json:"status,omitempty"`
	If     []string `json:"if"`
	// Usage is that of the whole rule, if flow logs were asked for.
	Usage *nsg.Usage `json:"usage,omitzero"`
}

// Explain follows a flow through a group, as it is and as clean would leave it.
func Explain(g *GroupPlan, q Question) (Explanation, error) {
	groups := traffic.ApplicationGroups(g.input.Live.Rules...)
	q.Source = traffic.ResolveEnd(q.Source, groups)
	q.Destination = traffic.ResolveEnd(q.Destination, groups)
	probe, q, err := q.parse()
	if err != nil {
		return Explanation{}, err
	}
	if g.absent {
		return Explanation{}, &nsg.Error{
			Message: "the NSG is declared, but is not in Azure, so it decides no flow",
			Hint:    "apply Terraform to make it again",
		}
	}
	e := Explanation{ID: g.ID, Question: q, Assumptions: probe.Assumptions, Refused: g.refused(), Coverage: g.Coverage}
	live := g.input.Live.Rules
	if e.Today, err = g.decide(probe, live); err != nil {
		return Explanation{}, err
	}
	if e.AfterClean, err = g.decide(probe, names.Without(live, g.orphans)); err != nil {
		return Explanation{}, err
	}
	return e, nil
}

// parse returns a question's probe, and the question in canonical spelling.
func (q Question) parse() (traffic.Probe, Question, error) {
	q.Source = strings.TrimSpace(q.Source)
	q.Destination = strings.TrimSpace(q.Destination)
	probe, err := q.probe()
	q.Direction = probe.Rule.Direction
	q.Protocol = probe.Rule.Protocol
	return probe, q, err
}

func (q Question) probe() (traffic.Probe, error) {
	probe, err := traffic.NewProbe(q.Direction, q.Protocol)
	if err != nil {
		return probe, err
	}
	protocol := probe.Rule.Protocol
	switch hasPorts := protocol == nsg.TCP || protocol == nsg.UDP; {
	case !hasPorts && !slices.Contains([]nsg.Protocol{nsg.ICMP, nsg.ESP, nsg.AH}, protocol):
		return probe, notAFlow(fmt.Sprintf("%q is not a protocol", protocol), "use tcp, udp, icmp, esp or ah")
	case hasPorts && q.Port == 0:
		return probe, notAFlow("the flow has no port", "give the destination port with --port")
	case hasPorts:
		probe.Rule.DestinationPorts = nsg.PortsOf(nsg.PortRange{First: q.Port, Last: q.Port})
	case q.Port != 0:
		return probe, notAFlow(strings.ToLower(string(protocol))+" has no ports", "leave out --port")
	}
	if probe, err = withEnd(probe, traffic.Source, q.Source); err != nil {
		return probe, err
	}
	if probe, err = withEnd(probe, traffic.Destination, q.Destination); err != nil {
		return probe, err
	}
	if probe.MixesFamilies() {
		return probe, notAFlow("no flow goes between an IPv4 and an IPv6 address", "give both ends in one family")
	}
	return probe, nil
}

func withEnd(probe traffic.Probe, side traffic.Side, text string) (traffic.Probe, error) {
	switch {
	case text != "":
		if err := traffic.CheckEnd(side, text); err != nil {
			return probe, err
		}
	case !probe.IsProtected(side):
		word := side.String()
		return probe, notAFlow("the flow has no "+word, "give an address or a service tag with --"+word)
	}
	return probe.WithEnd(side, text), nil
}

func notAFlow(message, hint string) error { return &nsg.Error{Message: message, Hint: hint} }

func (g *GroupPlan) decide(probe traffic.Probe, rules []nsg.Rule) (Decision, error) {
	candidates, err := traffic.Explain(rules, probe.Rule, probe.Given)
	if err != nil {
		return Decision{}, err
	}
	d := Decision{Verdict: strings.ToLower(string(candidates[0].Rule.Access))}
	for _, c := range candidates {
		decider := Decider{Name: c.Rule.Name, Priority: c.Rule.Priority, Access: c.Rule.Access, If: c.If}
		if i := slices.IndexFunc(g.Rules, func(r RulePlan) bool { return r.Equal(c.Rule) }); i >= 0 {
			decider.Status = g.Rules[i].Status
			decider.Usage = g.Rules[i].Usage
		}
		if c.Rule.Access != candidates[0].Rule.Access {
			d.Verdict = "depends"
		}
		d.Rules = append(d.Rules, decider)
	}
	return d, nil
}
