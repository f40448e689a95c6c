package check

import (
	"fmt"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var unattached = Register(Kind{
	Code: "unattached", Severity: nsg.SeverityNote,
	Title:   "The NSG protects nothing",
	Meaning: "It is on no subnet or network interface. A scale set with no instances may still use it.",
	Advice:  "Attach it, or delete it if no scale set uses it.",
})

func noteUnattached(f *Facts) []nsg.Finding {
	if g := f.Live; g.AttachmentsUnknown || len(g.Subnets)+len(g.Interfaces) > 0 {
		return nil
	}
	return one(unattached.New(
		"The NSG is on no subnet and no interface. A scale set with no instances may still use it.", ""))
}

var groupMissing = Register(Kind{
	Code: "group-missing", Severity: nsg.SeverityError,
	Title:   "A declared NSG is not in Azure",
	Meaning: "Terraform's state or code has the NSG or rules for it, and Azure says that it does not exist.",
	Advice:  "Apply Terraform to make it again, or remove it from the configuration.",
})

// GroupMissing is the finding for a declared group that Azure does not have.
func GroupMissing(owner declared.Ownership) nsg.Finding {
	f := groupMissing.New("The NSG is declared in "+names.List(owner.Sources)+", but is not in Azure.",
		"Apply Terraform to make it again, or remove it from the configuration.")
	f.File = owner.Resource.File
	f.Line = owner.Resource.Line
	return f
}

// GroupNotInState is the finding for an NSG that only the code has, and whose id is not known.
func GroupNotInState(origin nsg.Origin) nsg.Finding {
	return lostByRefresh(groupMissing, origin, "the NSG was deleted in Azure")
}

// lostByRefresh reports a resource that the code declares and the state lacks, where Azure cannot be asked.
func lostByRefresh(kind *Kind, origin nsg.Origin, cause string) nsg.Finding {
	f := kind.New(
		fmt.Sprintf("%s is declared in %s, but is not in its state: %s, or the code was never applied. "+
			"Its id cannot be evaluated, so Azure was not asked.", origin.Address, origin.Source, cause),
		"Apply Terraform, or remove the block. Before its first apply, pass the plan too with --terraform.")
	f.Subject = origin.Address
	f.File = origin.File
	f.Line = origin.Line
	return f
}

var notCreated = Register(Kind{
	Code: "not-created", Severity: nsg.SeverityNote,
	Title:   "A planned NSG does not exist yet",
	Meaning: "A plan that was given as a source creates it, so there is nothing to audit.",
	Advice:  "Audit again after the apply.",
})

// NotCreated is the note for a group that only a plan knows, and Azure does not have.
func NotCreated(id nsg.ID) nsg.Finding {
	f := notCreated.New("The planned NSG "+id.Name+" does not exist yet.", "")
	f.Subject = id.ResourceGroup + "/" + id.Name
	return f
}

var notInExport = Register(Kind{
	Code: "not-in-export", Severity: nsg.SeverityNote,
	Title:   "The export lacks declared NSGs",
	Meaning: "They were not checked. An export may be partial, so they may exist all the same.",
	Advice:  "Export them too, or audit without `--from`.",
})

var graphLag = Register(Kind{
	Code: "graph-lag", Severity: nsg.SeverityNote,
	Title:   "The NSGs come from Azure Resource Graph",
	Meaning: "Its data may lag, and it silently skips subscriptions that you cannot read and did not name.",
	Advice:  "Audit an NSG by `--ids` before you act on it.",
})

// Reach is what a whole run did not see.
type Reach struct {
	Unread []declared.Unread
	// NotInExport names the declared groups that an export lacks.
	NotInExport []string
	FromGraph   bool
}

// Findings says so.
func (r Reach) Findings() (findings []nsg.Finding) {
	for _, u := range r.Unread {
		findings = append(findings, unreadFinding(u, "may declare rules that look undeclared"))
	}
	if len(r.NotInExport) > 0 {
		findings = append(findings, notInExport.New(
			fmt.Sprintf("The export lacks %d of the declared NSGs, which were not checked: %s.",
				len(r.NotInExport), names.List(r.NotInExport)),
			"If they should exist, export them too, or audit without --from."))
	}
	if r.FromGraph {
		findings = append(findings, graphLag.New(graphLag.Title+". "+graphLag.Meaning,
			"Audit an NSG by --ids before you act on it."))
	}
	return findings
}
