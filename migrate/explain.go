package migrate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Question is a flow to explain.
type Question struct {
	// Direction and Protocol are inbound and TCP if empty.
	Direction nsg.Direction `json:"direction"`
	Protocol  nsg.Protocol  `json:"protocol"`
	// Source and Destination are each an address, a prefix, a service tag, or an application security group's name
	// or id. The end behind the NSG (an inbound flow's destination, an outbound flow's source) may be empty, for
	// somewhere in the virtual network. The other end is required.
	Source      string `json:"source"`
	Destination string `json:"destination"`
	// Port is the destination port, for TCP and UDP.
	Port uint16 `json:"port"`
}

// Explanation says which rule decides a flow.
type Explanation struct {
	ID       nsg.ID   `json:"id"`
	Question Question `json:"flow" mask:"-"`
	// Assumptions lists what was assumed about the addresses.
	Assumptions []string `json:"assumptions"`
	Today       Decision `json:"today"`
	// AfterClean is the decision once all orphans are gone. Refused is set if a guard
	// would refuse to delete them.
	AfterClean Decision `json:"afterClean"`
	Refused    bool     `json:"refused"`
	// Coverage says what the flow logs cover, if they were asked for.
	Coverage *nsg.Coverage `json:"coverage,omitzero"`
	// Usage counts the logged flows that match the question.
	Usage *nsg.Usage `json:"usage,omitzero"`
}

// Decision is the verdict of an NSG's rules on a [Question].
type Decision struct {
	// Verdict is "allow", "deny" or "depends".
	Verdict string `json:"verdict" mask:"-"`
	// Rules are the rules that may decide, in priority order. The first rule whose
	// conditions hold decides. The last rule has no condition.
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
	// Usage covers all of the rule's flows, not only this one. It is set only if flow logs were requested.
	Usage *nsg.Usage `json:"usage,omitzero"`
}

// Explain reports which of an NSG's rules decides a flow, both now and after the orphans are deleted.
func Explain(g *GroupPlan, q Question) (Explanation, error) {
	live := g.input.Live.Rules
	applicationGroups := traffic.ApplicationGroups(live...)
	q.Source = traffic.ResolveEnd(strings.TrimSpace(q.Source), applicationGroups)
	q.Destination = traffic.ResolveEnd(strings.TrimSpace(q.Destination), applicationGroups)
	probe, err := q.probe()
	if err != nil {
		return Explanation{}, err
	}
	if g.absent {
		return Explanation{}, failure("the NSG is declared, but is not in Azure, so it decides no flow",
			"apply Terraform to make it again")
	}
	today, errToday := g.decide(probe, live)
	afterClean, errAfter := g.decide(probe, names.Without(live, g.orphans))
	if err := cmp.Or(errToday, errAfter); err != nil {
		return Explanation{}, err
	}
	q.Direction = probe.Rule.Direction
	q.Protocol = probe.Rule.Protocol
	return Explanation{
		ID: g.ID, Question: q, Assumptions: probe.Assumptions, Today: today, AfterClean: afterClean,
		Refused: g.refused(), Coverage: g.Coverage,
	}, nil
}

// probe validates the question, and converts it to the traffic solver's input.
func (q Question) probe() (traffic.Probe, error) {
	probe, err := traffic.NewProbe(q.Direction, q.Protocol)
	protocol := probe.Rule.Protocol
	hasPorts := protocol == nsg.TCP || protocol == nsg.UDP
	switch {
	case err != nil:
		return probe, err
	case !hasPorts && !slices.Contains([]nsg.Protocol{nsg.ICMP, nsg.ESP, nsg.AH}, protocol):
		return probe, failure(fmt.Sprintf("%q is not a protocol", protocol), "use tcp, udp, icmp, esp or ah")
	case hasPorts && q.Port == 0:
		return probe, failure("the flow has no port", "give the destination port with --port")
	case hasPorts:
		probe.Rule.DestinationPorts = nsg.PortsOf(nsg.PortRange{First: q.Port, Last: q.Port})
	case q.Port != 0:
		return probe, failure(strings.ToLower(string(protocol))+" has no ports", "leave out --port")
	}
	ends := map[traffic.Side]string{traffic.Source: q.Source, traffic.Destination: q.Destination}
	for _, side := range []traffic.Side{traffic.Source, traffic.Destination} {
		end := strings.TrimSpace(ends[side])
		if end == "" && !probe.IsProtected(side) {
			return probe, failure("the flow has no "+side.String(),
				"give an address or a service tag with --"+side.String())
		}
		if err := traffic.CheckEnd(side, end); end != "" && err != nil {
			return probe, err
		}
		probe = probe.WithEnd(side, end)
	}
	if probe.MixesFamilies() {
		return probe, failure("no flow goes between an IPv4 and an IPv6 address", "give both ends in one family")
	}
	return probe, nil
}

// asRule returns a rule that matches the flows of a valid question. Unlike a probe's rule, it keeps the service tags.
func (q Question) asRule() nsg.Rule {
	probe, _ := q.probe()
	probe.Rule.Source = nsg.ParseAddresses(cmp.Or(strings.TrimSpace(q.Source), "*"))
	probe.Rule.Destination = nsg.ParseAddresses(cmp.Or(strings.TrimSpace(q.Destination), "*"))
	return probe.Rule
}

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

// Reach holds the ports that an NSG opens to the internet. It assumes that a public address is in the service
// tag Internet, and outside the virtual network.
type Reach struct {
	Today Openings
	// After holds the open ports once every orphan is deleted. It is nil if there is no orphan.
	After *Openings
	// Unknown is a sentence that says why there is no answer. The other fields are then empty.
	Unknown string
}

type (
	// Openings has the [OpenPorts] of TCP and of UDP.
	Openings = check.Openings
	// OpenPorts holds the ports that are open to some public address (ToSome), and to all of them (ToAnyone).
	OpenPorts = check.OpenPorts
)

// Reach works out which ports the internet can reach.
func (g *GroupPlan) Reach() Reach {
	if mask := g.marks(); mask != nil && mask.HidesPorts() {
		return Reach{Unknown: "Some ports are sensitive, so none are shown."}
	}
	var reach Reach
	var err error
	reach.Today, err = check.FindOpenings(g.input.Live.Rules)
	if err == nil && len(g.orphans) > 0 {
		reach.After = new(Openings)
		*reach.After, err = check.FindOpenings(names.Without(g.input.Live.Rules, g.orphans))
	}
	if err != nil {
		return Reach{Unknown: "The rules are too complex to work this out."}
	}
	return reach
}
