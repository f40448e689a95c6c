package check

import (
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/classify"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// This file compares findings with earlier findings, such as a baseline's.

// GroupsGone is the kind of finding that [NoteGroupsGone] returns.
var GroupsGone = Register(Kind{
	Code: "groups-gone", Severity: nsg.SeverityNote,
	Title: "NSGs of the baseline are gone",
	Meaning: "The baseline has NSGs that this run did not find. They were deleted, or this run chose other NSGs, " +
		"or it could not list them.",
	Advice: "Check that this is intended. Use a baseline that was made for the same NSGs.",
})

// NoteGroupsGone returns a note on one or more NSGs that a baseline has and this run did not find. The note's
// Subject keeps it distinct from any such note in the baseline about other NSGs.
func NoteGroupsGone(ids []nsg.ID) nsg.Finding {
	return GroupsGone.New("The baseline has NSGs that this run did not find: "+phrase.List(lists.Map(ids, shortID))+".",
		"Check that they were deleted, or left out, on purpose.").About(shortID(ids[0]))
}

// AttachmentsChanged is the kind of finding that [NoteAttachmentsChanged] returns.
var AttachmentsChanged = Register(Kind{
	Code: "attachments-changed", Severity: nsg.SeverityNote,
	Title:   "An NSG protects other subnets or interfaces",
	Meaning: "Since the baseline, the NSG was attached to a subnet or a network interface, or detached from one.",
	Advice:  "Check that this is intended. If Terraform declares the association, such a change fails the audit.",
})

// NoteAttachmentsChanged compares the ids of an NSG's subnets and interfaces with those in a baseline.
func NoteAttachmentsChanged(before, now []string) (notes []nsg.Finding) {
	note := func(verb string, ids, others []string) {
		others = lists.Map(others, strings.ToLower)
		slices.Sort(others)
		changed := lists.Filter(ids, func(id string) bool {
			_, isShared := slices.BinarySearch(others, strings.ToLower(id))
			// A scale set's interfaces come and go with its instances.
			return !isShared && !strings.Contains(strings.ToLower(id), "/virtualmachinescalesets/")
		})
		if len(changed) > 0 {
			message := "The NSG " + verb + " " + phrase.List(lists.Map(changed, describePlace)) + "."
			notes = append(notes, AttachmentsChanged.advised(message).About(verb+" "+describePlace(changed[0])))
		}
	}
	note("no longer protects", before, now)
	note("now protects", now, before)
	return notes
}

// topic is a finding's code and the rule that the finding is chiefly about, if any.
type topic struct{ code, rule string }

func topicOf(f nsg.Finding) topic {
	if len(f.Rules) == 0 {
		return topic{code: f.Code}
	}
	return topic{code: f.Code, rule: strings.ToLower(f.Rules[0])}
}

// MarkNew sets New on each finding that cannot be paired with an earlier finding. Each earlier finding is used
// at most once. Equal messages are paired first, but a different message alone does not make a finding new.
func MarkNew(findings, earlier []nsg.Finding) {
	unpaired := map[topic][]nsg.Finding{}
	for _, was := range earlier {
		unpaired[topicOf(was)] = append(unpaired[topicOf(was)], was)
	}
	pair := func(f nsg.Finding, needsSameMessage bool) bool {
		candidates := unpaired[topicOf(f)]
		i := slices.IndexFunc(candidates, func(was nsg.Finding) bool {
			return (was.Message == f.Message || !needsSameMessage) && accountsFor(was, f)
		})
		if i >= 0 {
			// Taking from the front keeps this linear while the order stays the same.
			candidates[i] = candidates[0]
			unpaired[topicOf(f)] = candidates[1:]
		}
		return i >= 0
	}
	for i, f := range findings {
		findings[i].New = !pair(f, true)
	}
	for i, f := range findings {
		findings[i].New = f.New && !pair(f, false)
	}
}

// accountsFor reports whether f adds nothing to an earlier finding with the same topic: no other subject, no
// lost waiver, no higher severity and no further rule.
func accountsFor(was, f nsg.Finding) bool {
	isFurtherRule := func(name string) bool {
		return !slices.ContainsFunc(was.Rules, func(other string) bool { return strings.EqualFold(name, other) })
	}
	hasSameSubject := was.Subject == "" || was.Subject == f.Subject // the first release wrote no subject
	hasLostWaiver := was.Waived != nil && f.Waived == nil
	return hasSameSubject && !hasLostWaiver && f.Severity.Compare(was.Severity) <= 0 &&
		!slices.ContainsFunc(f.Rules, isFurtherRule)
}

// MarkWider sets New on the findings that look unchanged, but apply to more flows than under the earlier rules.
// If the solver reaches its work limit, every "exposed" finding counts as new.
func MarkWider(findings []nsg.Finding, now classify.Input, earlier []nsg.Rule) {
	if slices.EqualFunc(now.Live.Rules, earlier, nsg.Rule.Equal) {
		return
	}
	wider, err := Judge(&Change{
		Before: &Version{Rules: earlier}, After: &Version{Rules: now.Live.Rules},
		Contracts: now.Policy.DemandsOn(now.Live.ID),
	})
	for i, f := range findings {
		isSame := func(other nsg.Finding) bool { return topicOf(other) == topicOf(f) && other.Subject == f.Subject }
		findings[i].New = f.New || slices.ContainsFunc(wider, isSame) || err != nil && f.Code == exposed.Code
	}
}
