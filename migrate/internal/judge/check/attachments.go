package check

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var attachmentDrift = Register(Kind{
	Code: "attachment-drift", Severity: nsg.SeverityError,
	Title: "A subnet or an interface lacks its declared NSG",
	Meaning: "Terraform attaches the NSG to a subnet or a network interface, and in Azure that has no NSG or " +
		"another. The NSG's rules do not filter its traffic. An association that the state lacks counts too, " +
		"if its ids cannot be evaluated.",
	Advice: "Apply Terraform to attach the NSG again, or declare what is live.",
})

var undeclaredAttachment = Register(Kind{
	Code: "undeclared-attachment", Severity: nsg.SeverityNote,
	Title:   "The NSG has an attachment that nobody declares",
	Meaning: "The sources declare some of the NSG's subnets or interfaces, but not this one.",
	Advice:  "Declare the attachment, add the source that declares it, or take the NSG off in Azure.",
})

var attachmentsNotChecked = Register(Kind{
	Code: "attachments-not-checked", Severity: nsg.SeverityNote,
	Title: "The declared attachments were not checked",
	Meaning: "The export does not show which subnets and interfaces the NSG is on. Or the NSG is on no interface " +
		"of a scale set, which may have lost the NSG or may have no instances.",
	Advice: "Export with `az network nsg list` and no `--query`, or read from Azure. Look at a scale set's instances.",
})

// Attachments holds the declared attachments against the live ones, for all NSGs of a run.
type Attachments struct {
	// byPlace and liveOn are keyed by [declared.PlaceKey], and the other two by [nsg.ID.Key].
	byPlace map[string][]declared.Attachment
	liveOn  map[string]nsg.ID
	byGroup map[nsg.ID][]declared.Attachment
	isShown map[nsg.ID]bool
}

// NewAttachments indexes what the sources declare and what the live NSGs show.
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
			a.byGroup[attachment.Group.Key()] = append(a.byGroup[attachment.Group.Key()], attachment)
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

// Findings judges the attachments of one NSG.
func (a *Attachments) Findings(live nsg.Group) []nsg.Finding {
	if len(a.byPlace) == 0 {
		return nil
	}
	own := slices.DeleteFunc(slices.Clone(a.byGroup[live.ID.Key()]), func(own declared.Attachment) bool {
		return own.OnlyProtects
	})
	if live.AttachmentsUnknown {
		return notChecked(own)
	}
	places := slices.Concat(live.Subnets, live.Interfaces)
	isOn := map[string]bool{}
	for _, place := range places {
		isOn[declared.PlaceKey(place)] = true
	}
	var findings []nsg.Finding
	for _, attachment := range own {
		key := declared.PlaceKey(attachment.Place)
		other, hasOther := a.liveOn[key]
		switch {
		case key == "":
			findings = append(findings, notInState(attachment))
		case hasOther && other.Key() != live.ID.Key():
			findings = append(findings, drifted(attachment, "it has the NSG "+names.InQuotes(other.Name)))
		case isOn[key]:
		case !attachment.IsTemplate:
			findings = append(findings, drifted(attachment, "the NSG is not on it"))
		case slices.ContainsFunc(live.Interfaces, a.isUndeclared): // such an interface may be the template's
		case attachment.HasInstances:
			findings = append(findings, drifted(attachment, "none of its instances has the NSG"))
		default:
			findings = append(findings, notOnTemplate(attachment))
		}
	}
	return slices.Concat(findings, a.displaced(live.ID, places), a.undeclared(own, places))
}

// OfUnknownNSGs reports the associations that a state lacks, and whose NSG is not known.
func (a *Attachments) OfUnknownNSGs() []nsg.Finding {
	var findings []nsg.Finding
	for _, attachment := range a.byGroup[nsg.ID{}] {
		if !attachment.OnlyProtects {
			findings = append(findings, notInState(attachment))
		}
	}
	return findings
}

func notInState(attachment declared.Attachment) nsg.Finding {
	return lostByRefresh(attachmentDrift, attachment.Origin, "the NSG was taken off in Azure")
}

// displaced reports the places on which an NSG stands in for one that cannot report that itself.
func (a *Attachments) displaced(id nsg.ID, places []string) []nsg.Finding {
	var findings []nsg.Finding
	for _, place := range places {
		for _, attachment := range a.byPlace[declared.PlaceKey(place)] {
			if !attachment.OnlyProtects && !a.isShown[attachment.Group.Key()] {
				findings = append(findings, drifted(attachment, "it has the NSG "+names.InQuotes(id.Name)))
			}
		}
	}
	return findings
}

func (a *Attachments) isUndeclared(place string) bool {
	return a.byPlace[declared.PlaceKey(place)] == nil
}

func (a *Attachments) undeclared(own []declared.Attachment, places []string) []nsg.Finding {
	// A machine's template gives its interfaces names that cannot be told from others.
	hasTemplate := slices.ContainsFunc(own, func(own declared.Attachment) bool { return own.IsTemplate })
	var undeclared []string
	for _, place := range places {
		if a.isUndeclared(place) && (isSubnet(place) || !hasTemplate) {
			undeclared = append(undeclared, describePlace(place))
		}
	}
	if len(own) == 0 || len(undeclared) == 0 {
		return nil
	}
	return one(undeclaredAttachment.New(
		"The NSG is also on "+names.List(undeclared)+", which no source declares.",
		"Declare the attachment, add the source that declares it with --terraform, or take the NSG off in Azure."))
}

func drifted(attachment declared.Attachment, inAzure string) nsg.Finding {
	origin := attachment.Origin
	return atAttachment(attachment, attachmentDrift.New(
		fmt.Sprintf("Terraform attaches the NSG %s to %s, but in Azure %s.",
			names.InQuotes(attachment.Group.Name), describePlace(attachment.Place), inAzure),
		"Apply "+origin.Address+" in "+origin.Source+" to attach the NSG, or declare what is live."))
}

func notOnTemplate(attachment declared.Attachment) nsg.Finding {
	return atAttachment(attachment, attachmentsNotChecked.New(
		"Terraform attaches the NSG to "+describePlace(attachment.Place)+", but in Azure no such interface has it.",
		"That is right if the scale set has no instances. If it has some, apply Terraform and upgrade them."))
}

// atAttachment makes a finding point at an attachment's place and block.
func atAttachment(attachment declared.Attachment, finding nsg.Finding) nsg.Finding {
	finding.Subject = attachment.Place
	finding.File = attachment.Origin.File
	finding.Line = attachment.Origin.Line
	return finding
}

func notChecked(own []declared.Attachment) []nsg.Finding {
	if len(own) == 0 {
		return nil
	}
	places := make([]string, len(own))
	for i, attachment := range own {
		places[i] = describePlace(attachment.Place)
	}
	finding := attachmentsNotChecked.New(
		"The export does not show attachments, so it was not checked that the NSG is on "+names.List(places)+".",
		"Leave out --from, or make the export with:")
	return one(finding.WithCommand("az", "network", "nsg", "list"))
}

func isSubnet(place string) bool { return strings.EqualFold(path.Base(path.Dir(place)), "subnets") }

// describePlace names a place as in "the subnet hub/db".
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
