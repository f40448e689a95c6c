package report

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// service returns a rule's protocol and destination ports, as in "tcp/443" or, if brief, "tcp/22,80 +5".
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

// endWords returns "from" and "to" in the order for a rule's far and near end. The near end is the machine that
// the NSG protects: the destination of an inbound rule, and the source of an outbound rule.
func endWords(direction nsg.Direction) (far, near string) {
	if direction == nsg.Outbound {
		return "to", "from"
	}
	return "from", "to"
}

// ends describes a rule's far end (see [endWords]), and then its near end and source ports unless they are "any".
func ends(r *nsg.Rule, brief bool) string {
	far := r.Source
	near := r.Destination
	if r.Direction == nsg.Outbound {
		far = r.Destination
		near = r.Source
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

// addresses lists a rule's source or destination. If brief, it shows the first value and counts the others.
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

// match describes a whole rule, as in "allow inbound tcp/22 from any source".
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

func description(r *migrate.RulePlan) string { return enclosed(`description: "`, r.Description, `"`) }

// changesSomeElements reports whether a difference is in a list, of which only the changed elements are worth showing.
func changesSomeElements(d nsg.Difference) bool {
	return len(d.Added)+len(d.Removed) > 0 && strings.Contains(d.From+d.To, ",")
}

// drift describes each field in which a live rule differs from its declaration.
func drift(r *migrate.RulePlan) []string {
	return lists.Map(r.Drift, func(d nsg.Difference) string {
		if changesSomeElements(d) {
			declared := prefixed("only declared ", spaced(d.Removed))
			return d.Field + ": " + phrase.JoinFilled("; ", declared, prefixed("only live ", spaced(d.Added)))
		}
		return d.Field + ": declared " + fieldValue(d.Field, d.From) + ", live " + fieldValue(d.Field, d.To)
	})
}

// fieldValue puts a description or an empty value in quotes.
func fieldValue(field, value string) string {
	if field == "description" || value == "" {
		return `"` + value + `"`
	}
	return value
}

// fieldChange describes a field's change, as in "priority: 100 -> 110" or "source: +10.0.0.0/8".
func fieldChange(d nsg.Difference) string {
	switch {
	case changesSomeElements(d):
		added := prefixed(" +", strings.Join(d.Added, " +"))
		return d.Field + ":" + added + prefixed(" -", strings.Join(d.Removed, " -"))
	case d.From == d.To: // both values are hidden behind the same placeholder
		return d.Field + ": " + d.To
	}
	return d.Field + ": " + fieldValue(d.Field, d.From) + " -> " + fieldValue(d.Field, d.To)
}

// trafficChange describes how traffic changes if a rule is deleted, or if a missing rule is restored. It returns
// "" if no change is known.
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

// effect describes what deleting or restoring a rule does to traffic. It returns "" if no effect was computed.
func effect(g *migrate.GroupPlan, r *migrate.RulePlan) string {
	return cmp.Or(trafficChange(g, r), effectsWithoutChange[r.Effect])
}

var effectsWithoutChange = map[nsg.Effect]string{
	nsg.EffectNone:      "changes no traffic",
	nsg.EffectUndecided: "unknown, as the rules are too complex to compare",
}

// example describes one flow that changes. It returns "" unless only some of the flows that c describes change.
func example(c *nsg.TrafficChange) string {
	if c == nil || !c.Partial {
		return ""
	}
	return "such as " + c.Example.String() + prefixed(", if ", strings.Join(c.DependsOn, " and "))
}

// action is "deleted", "restored" or "in flight" for a rule that the run wrote, and otherwise "".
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

// ruleDetails returns the lines that text, Markdown and HTML show under a rule's reason. Unless inFull is set,
// it omits the drift, the waiver, and who declared or wrote the rule.
func ruleDetails(r *migrate.RulePlan, inFull bool) []string {
	if !inFull {
		return nonEmpty(approvalTerms(r.Keep), sinceText(r), leftBehind(r))
	}
	more := nonEmpty(approvalTerms(r.Keep), waiverText(r.Waived), sinceText(r), leftBehind(r), lastWritten(r.LastWrite))
	return slices.Concat(drift(r), declaredBy(r), more)
}

// declaredBy names each place in Terraform that declares or names a rule.
func declaredBy(r *migrate.RulePlan) []string {
	verb := "declared by "
	if r.Status == migrate.Unmanaged {
		verb = "named by "
	}
	return lists.Map(r.DeclaredBy, func(origin nsg.Origin) string {
		return verb + origin.Address + " in " + cmp.Or(position(origin.File, origin.Line), origin.Source)
	})
}

func leftBehind(r *migrate.RulePlan) string {
	if r.LeftBehind == nil {
		return ""
	}
	return r.LeftBehind.String()
}

func lastWritten(w *nsg.LastWrite) string {
	switch {
	case w == nil:
		return ""
	case w.Action == nsg.RuleDeleted:
		return fmt.Sprintf("deleted by %s on %s", writerName(w), w.At.Format(time.DateOnly))
	}
	return fmt.Sprintf("last written by %s on %s (%s)", writerName(w), w.At.Format(time.DateOnly), w.Action)
}

// identityOwners maps a resource type to the words for a resource of that type that has a managed identity.
var identityOwners = map[string]string{
	"managedclusters":         "the AKS cluster",
	"virtualmachines":         "the virtual machine",
	"virtualmachinescalesets": "the scale set",
	"automationaccounts":      "the automation account",
	"workflows":               "the logic app",
	"sites":                   "the app",
	"policyassignments":       "the policy assignment",
	"userassignedidentities":  "the managed identity",
}

func writerName(w *nsg.LastWrite) string {
	// A resource's id ends in its type and its name.
	resource := strings.Split(w.ByResource, "/")
	switch n := len(resource); {
	case n > 1:
		owner := cmp.Or(identityOwners[strings.ToLower(resource[n-2])], "the managed identity of")
		return owner + " " + resource[n-1]
	case w.By == "":
		return "an unnamed caller"
	case w.ByKind == nsg.CallerManagedIdentity:
		return "the managed identity " + w.By
	case w.ByKind == nsg.CallerApplication:
		return "the application " + w.By
	}
	return w.By
}
