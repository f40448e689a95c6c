package report

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// service gives a rule's protocol and destination ports, as in "tcp/443". If brief, it counts most of a long list.
func service(r *nsg.Rule, brief bool) string {
	const most = 3
	protocol := strings.ToLower(string(r.Protocol))
	if r.Protocol == nsg.AnyProtocol {
		protocol = "any"
	}
	if r.DestinationPorts.Any() {
		return protocol
	}
	ports := r.DestinationPorts.Values()
	if brief && len(ports) > most {
		return fmt.Sprintf("%s/%s +%d", protocol, strings.Join(ports[:most-1], ","), len(ports)-most+1)
	}
	return protocol + "/" + strings.Join(ports, ",")
}

// endWords returns the words before the far end and the protected end of a rule.
func endWords(direction nsg.Direction) (far, near string) {
	if direction == nsg.Outbound {
		return "to", "from"
	}
	return "from", "to"
}

// ends gives a rule's far end, and then its other end and its source ports unless they are any.
func ends(r *nsg.Rule, brief bool) string {
	far := r.Source
	near := r.Destination
	if r.Direction == nsg.Outbound {
		far, near = near, far
	}
	text := addresses(far, brief)
	if !near.Any() {
		_, word := endWords(r.Direction)
		text += " " + word + " " + addresses(near, brief)
	}
	if !r.SourcePorts.Any() {
		text += ", source port " + r.SourcePorts.String()
	}
	return text
}

// addresses lists one end of a rule. If brief, it gives the first value and counts the others.
func addresses(end nsg.Addresses, brief bool) string {
	values := end.Values()
	if end.Any() || len(values) == 0 {
		return "any"
	}
	if !brief {
		return spaced(values)
	}
	first := values[0]
	if strings.HasPrefix(first, "/") { // the id of an application security group
		first = path.Base(first)
	}
	if len(values) > 1 {
		return fmt.Sprintf("%s +%d", first, len(values)-1)
	}
	return first
}

// match gives all that a rule matches and does, in a line. It always has the far end.
func match(r *nsg.Rule) string {
	text := strings.ToLower(string(r.Access)+" "+string(r.Direction)) + " " + service(r, false)
	switch {
	case !r.Source.Any():
		text += " from " + spaced(r.Source.Values())
	case r.Direction != nsg.Outbound || !r.SourcePorts.Any():
		text += " from any source"
	}
	if !r.SourcePorts.Any() {
		text += " port " + r.SourcePorts.String()
	}
	switch {
	case !r.Destination.Any():
		text += " to " + spaced(r.Destination.Values())
	case r.Direction == nsg.Outbound:
		text += " to any destination"
	}
	return text
}

// ruleSentence gives a rule's name, its match and the reason for its status.
func ruleSentence(r *migrate.RulePlan) string {
	return r.Name + " (" + match(&r.Rule) + "): " + r.Reason
}

func description(r *migrate.RulePlan) string {
	if r.Description == "" {
		return ""
	}
	return `description: "` + r.Description + `"`
}

// changesSomeElements reports whether a difference is in a list, of which only the changed elements are worth showing.
func changesSomeElements(d nsg.Difference) bool {
	return len(d.Added)+len(d.Removed) > 0 && strings.Contains(d.From+d.To, ",")
}

// difference gives a changed field, with a label for each of its two values.
func difference(d nsg.Difference, from, to string) string {
	if !changesSomeElements(d) {
		quote := func(s string) string {
			if d.Field == "description" || s == "" {
				return `"` + s + `"`
			}
			return s
		}
		return fmt.Sprintf("%s: %s %s, %s %s", d.Field, from, quote(d.From), to, quote(d.To))
	}
	var parts []string
	if len(d.Removed) > 0 {
		parts = append(parts, "only "+from+" "+spaced(d.Removed))
	}
	if len(d.Added) > 0 {
		parts = append(parts, "only "+to+" "+spaced(d.Added))
	}
	return d.Field + ": " + strings.Join(parts, "; ")
}

// fieldChange gives a field's old and new value, as in "priority: 100 -> 110" or "source: +10.0.0.0/8".
func fieldChange(d nsg.Difference) string {
	switch {
	case changesSomeElements(d):
		text := d.Field + ":"
		for _, value := range d.Added {
			text += " +" + value
		}
		for _, value := range d.Removed {
			text += " -" + value
		}
		return text
	case d.From == d.To: // one placeholder stands for two values that cannot be shown
		return d.Field + ": " + d.To
	case d.Field == "description":
		return `description: "` + d.From + `" -> "` + d.To + `"`
	}
	return d.Field + ": " + d.From + " -> " + d.To
}

// trafficChange gives the traffic that deleting a rule changes, or restoring it if it
// is missing. It is "" if there is none.
func trafficChange(g *migrate.GroupPlan, r *migrate.RulePlan) string {
	if r.Change != nil {
		return r.Change.Description
	}
	var changes []string
	for _, c := range g.Traffic {
		if r.Status == migrate.Missing && c.After == r.Name {
			changes = append(changes, c.Description)
		}
	}
	return strings.Join(changes, "; ")
}

// effect gives a rule's effect as a phrase, or "" if it has none.
func effect(g *migrate.GroupPlan, r *migrate.RulePlan) string {
	switch text := trafficChange(g, r); {
	case text != "":
		return text
	case r.Effect == nsg.EffectNone:
		return "changes no traffic"
	case r.Effect == nsg.EffectUndecided:
		return "unknown, as the rules are too complex to compare"
	}
	return ""
}

// example gives one flow that changes. It is "" where the change's description is exact already.
func example(c *nsg.TrafficChange) string {
	if c == nil || !c.Partial {
		return ""
	}
	text := "such as " + c.Example.String()
	if len(c.DependsOn) > 0 {
		text += ", if " + strings.Join(c.DependsOn, " and ")
	}
	return text
}

// action says what a run did to one rule, or "" if nothing.
func action(g *migrate.GroupPlan, r *migrate.RulePlan) string {
	switch {
	case slices.Contains(g.Deleted, r.Name):
		return "deleted"
	case slices.Contains(g.Restored, r.Name):
		return "restored"
	case slices.Contains(g.InFlight, r.Name):
		return "in flight"
	}
	return ""
}
