package check

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var attachmentDrift = Register(Kind{
	Code: "attachment-drift", Severity: nsg.SeverityError,
	Title: "A subnet or an interface lacks its declared NSG",
	Meaning: "Terraform attaches the NSG to a subnet or a network interface, but in Azure that subnet or interface " +
		"has no NSG, or another NSG. So this NSG's rules do not filter its traffic. It is also reported for an " +
		"association that the code has and the state lacks, if its ids cannot be evaluated.",
	Advice: "Apply Terraform to attach the NSG again, or change the code to match Azure.",
})

var undeclaredAttachment = Register(Kind{
	Code: "undeclared-attachment", Severity: nsg.SeverityNote,
	Title:   "The NSG has an attachment that nobody declares",
	Meaning: "The sources declare some of the NSG's subnets or interfaces, but not this one.",
	Advice:  "Declare the attachment, add its source with `--terraform`, or take the NSG off in Azure.",
})

var attachmentsNotChecked = Register(Kind{
	Code: "attachments-not-checked", Severity: nsg.SeverityNote,
	Title: "The declared attachments were not checked",
	Meaning: "The export does not show which subnets and interfaces the NSG is on. Or the NSG is on no interface " +
		"of a scale set, which may have lost the NSG or may have no instances.",
	Advice: "Export with `az network nsg list` and no `--query`, or read from Azure. Look at a scale set's instances.",
})

// Attachments compares the declared attachments with the live attachments, for all NSGs of a run.
// A place is a subnet or a network interface.
type Attachments struct {
	// byPlace and liveOn are keyed by [declared.PlaceKey], and byGroup and isShown by [nsg.ID.Key].
	byPlace map[string][]declared.Attachment
	liveOn  map[string]nsg.ID
	byGroup map[nsg.ID][]declared.Attachment
	// isShown is set for the NSGs whose live attachments the run knows.
	isShown map[nsg.ID]bool
}

// NewAttachments indexes the declared attachments and the attachments of the live NSGs.
func NewAttachments(sources *declared.Set, groups []nsg.Group) *Attachments {
	a := &Attachments{
		byPlace: sources.Attachments(), liveOn: map[string]nsg.ID{},
		byGroup: map[nsg.ID][]declared.Attachment{}, isShown: map[nsg.ID]bool{},
	}
	if len(a.byPlace) == 0 {
		return a
	}
	for _, place := range slices.Sorted(maps.Keys(a.byPlace)) {
		for _, attachment := range a.byPlace[place] {
			if !attachment.OnlyProtects {
				a.byGroup[attachment.Group.Key()] = append(a.byGroup[attachment.Group.Key()], attachment)
			}
		}
	}
	for _, g := range groups {
		a.isShown[g.ID.Key()] = !g.AttachmentsUnknown
		for _, place := range slices.Concat(g.Subnets, g.Interfaces) {
			a.liveOn[declared.PlaceKey(place)] = g.ID
		}
	}
	return a
}

// Findings compares the declared and the live attachments of one NSG.
func (a *Attachments) Findings(live nsg.Group) (findings []nsg.Finding) {
	own := a.byGroup[live.ID.Key()]
	if live.AttachmentsUnknown && len(own) > 0 {
		places := lists.Map(own, func(at declared.Attachment) string { return describePlace(at.Place) })
		return one(attachmentsNotChecked.New(
			"The export does not show attachments, so it was not checked that the NSG is on "+phrase.List(places)+".",
			"Leave out --from, or make the export with:").WithCommand("az", "network", "nsg", "list"))
	}
	for _, attachment := range own {
		findings = append(findings, a.judge(attachment, live)...)
	}
	// Interfaces created from a template cannot be recognized by name, so with a template none counts as undeclared.
	hasTemplate := slices.ContainsFunc(own, func(at declared.Attachment) bool { return at.IsTemplate })
	var undeclared []string
	for _, place := range slices.Concat(live.Subnets, live.Interfaces) {
		if len(own) > 0 && a.isUndeclared(place) && (isSubnet(place) || !hasTemplate) {
			undeclared = append(undeclared, describePlace(place))
		}
		// If Terraform declares another NSG here, and the run does not know that NSG's live attachments, report the
		// drift on this NSG instead.
		for _, wanted := range a.byPlace[declared.PlaceKey(place)] {
			if !wanted.OnlyProtects && !a.isShown[wanted.Group.Key()] {
				findings = append(findings, drifted(wanted, "it has the NSG "+phrase.InQuotes(live.ID.Name))...)
			}
		}
	}
	if len(undeclared) > 0 {
		message := "The NSG is also on " + phrase.List(undeclared) + ", which no source declares."
		findings = append(findings, undeclaredAttachment.advised(message))
	}
	return findings
}

// judge compares one declared attachment with its live NSG.
func (a *Attachments) judge(attachment declared.Attachment, live nsg.Group) []nsg.Finding {
	liveID, hasNSG := a.liveOn[declared.PlaceKey(attachment.Place)]
	switch {
	case attachment.Place == "":
		return one(associationNotInState(attachment))
	case hasNSG && liveID.Key() != live.ID.Key():
		return drifted(attachment, "it has the NSG "+phrase.InQuotes(liveID.Name))
	case hasNSG:
		return nil
	case !attachment.IsTemplate:
		return drifted(attachment, "the NSG is not on it")
	case slices.ContainsFunc(live.Interfaces, a.isUndeclared): // such an interface may be made from the template
		return nil
	case attachment.HasInstances:
		return drifted(attachment, "none of its instances has the NSG")
	}
	return one(attachmentsNotChecked.New(
		"Terraform attaches the NSG to "+describePlace(attachment.Place)+", but in Azure no such interface has it.",
		"That is right if the scale set has no instances. If it has some, apply Terraform and upgrade them.",
	).About(attachment.Place).At(attachment.Origin))
}

// OfUnknownNSGs reports the associations that a state lacks, and whose NSG is not known.
func (a *Attachments) OfUnknownNSGs() []nsg.Finding {
	return lists.Map(a.byGroup[nsg.ID{}], associationNotInState)
}

func associationNotInState(attachment declared.Attachment) nsg.Finding {
	return notInState(attachmentDrift, attachment.Origin, "the NSG was taken off in Azure")
}

func (a *Attachments) isUndeclared(place string) bool {
	return a.byPlace[declared.PlaceKey(place)] == nil
}

func drifted(attachment declared.Attachment, inAzure string) []nsg.Finding {
	origin := attachment.Origin
	message := fmt.Sprintf("Terraform attaches the NSG %q to %s, but in Azure %s.",
		attachment.Group.Name, describePlace(attachment.Place), inAzure)
	hint := "Apply " + origin.Address + " in " + origin.Source + " to attach the NSG, or declare what is live."
	return one(attachmentDrift.New(message, hint).About(attachment.Place).At(origin))
}

func isSubnet(place string) bool { return strings.EqualFold(path.Base(path.Dir(place)), "subnets") }

// describePlace describes a subnet or an interface, as in "the subnet hub/db".
func describePlace(place string) string {
	name := path.Base(place)
	parent := path.Base(path.Dir(path.Dir(place)))
	switch {
	case place == "":
		return "a subnet or an interface whose id is not known"
	case isSubnet(place):
		return "the subnet " + parent + "/" + name
	case path.Base(path.Dir(place)) == "interfaces":
		return "the interface " + name + " of " + parent
	}
	return "the interface " + name
}
