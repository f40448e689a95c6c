package report

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// How the formats word one rule. Nothing here is escaped yet.

// service gives a rule's protocol and destination ports, as in "tcp/443".
func service(r nsg.Rule) string {
	protocol := strings.ToLower(string(r.Protocol))
	if r.Protocol == nsg.AnyProtocol {
		protocol = "any"
	}
	if r.DestinationPorts.Any() {
		return protocol
	}
	return protocol + "/" + r.DestinationPorts.String()
}

// farEnd gives a rule's source, or an outbound rule's destination, in a few words.
func farEnd(r nsg.Rule) string {
	end := r.Source
	if r.Direction == nsg.Outbound {
		end = r.Destination
	}
	values := end.Values()
	if end.Any() || len(values) == 0 {
		return "any"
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

// difference gives a changed field, and of a list only the elements that differ.
func difference(d nsg.Difference, from, to string) string {
	if len(d.Added)+len(d.Removed) == 0 || !strings.Contains(d.From+d.To, ",") {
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
		parts = append(parts, "only "+from+" "+strings.Join(d.Removed, ", "))
	}
	if len(d.Added) > 0 {
		parts = append(parts, "only "+to+" "+strings.Join(d.Added, ", "))
	}
	return d.Field + ": " + strings.Join(parts, "; ")
}

func drift(r migrate.RulePlan) []string {
	var lines []string
	for _, d := range r.Drift {
		lines = append(lines, difference(d, "declared", "live"))
	}
	return lines
}

// declaredBy names each place in Terraform that lays claim to a rule.
func declaredBy(r migrate.RulePlan) []string {
	verb := "declared by "
	if r.Status == migrate.Unmanaged {
		verb = "claimed by "
	}
	var lines []string
	for _, origin := range r.DeclaredBy {
		where := cmp.Or(position(origin.File, origin.Line), origin.Source)
		lines = append(lines, verb+origin.Address+" in "+where)
	}
	return lines
}

// remarks gives what a reader should know of a rule besides its reason and its usage.
func remarks(r migrate.RulePlan) []string {
	standing := nonEmpty(approvalTerms(r.Keep), waiverText(r.Waived), sinceText[r.Since], lastWritten(r))
	return slices.Concat(drift(r), declaredBy(r), standing)
}

var sinceText = map[string]string{sinceNew: "new since the baseline", sinceChanged: "changed since the baseline"}

// nextStep says what to do about a rule, in words that hold for others of its
// status. The report's closing has that for orphans.
func (r *Report) nextStep(g *migrate.GroupPlan, rule migrate.RulePlan) string {
	switch {
	case r.Command == "restore" || !troubling(rule) || rule.Status == migrate.Orphan:
		return ""
	case rule.Status == migrate.Drifted:
		return "Apply Terraform to put the declared values back, or declare the live ones."
	case rule.Status == migrate.Missing:
		return "Apply Terraform to create the rule, or remove its declaration."
	case len(rule.DeclaredBy) > 0:
		return "Apply what claims a rule, or give its folder as --terraform. Until then no flag makes it an orphan."
	}
	const choices = "Keep a rule with --keep NAME, or make it an orphan with --orphan NAME."
	if len(r.Sources) == 0 && !hasDeclaredRules(g) {
		return "Give --terraform to learn which rules are declared. " + choices
	}
	for _, source := range r.Sources {
		if canAdopt(source) && declares(source, g) {
			adopt := Command("nsgtidy", "migrate", "--terraform", PathWord(source.Path), "--adopt", "NAME")
			return choices + " To declare it, run: " + adopt
		}
	}
	return choices
}

// change gives the traffic that deleting a rule changes, or restoring it if it
// is missing. It is "" if there is none.
func change(g *migrate.GroupPlan, r migrate.RulePlan) string {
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
func effect(g *migrate.GroupPlan, r migrate.RulePlan) string {
	switch text := change(g, r); {
	case text != "":
		return text
	case r.Effect == nsg.EffectNone:
		return "changes no traffic"
	case r.Effect == nsg.EffectUndecided:
		return "could not be decided"
	}
	return ""
}

// example gives one flow that changes, and what that depends on.
func example(c nsg.TrafficChange) string {
	text := "such as " + c.Example.String()
	if len(c.DependsOn) > 0 {
		text += ", given " + strings.Join(c.DependsOn, " and ")
	}
	return text
}

// action says what a run did to one rule, or "" if nothing.
func action(g *migrate.GroupPlan, r migrate.RulePlan) string {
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

// match gives all that a rule matches and does, in a line. It always has the far end.
func match(r nsg.Rule) string {
	text := strings.ToLower(string(r.Access)+" "+string(r.Direction)) + " " + service(r)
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
