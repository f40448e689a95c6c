package check

import (
	"fmt"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// This file has the findings on NSGs, states and environments that a run did not see.

var groupMissing = Register(Kind{
	Code: "group-missing", Severity: nsg.SeverityError,
	Title:   "A declared NSG is not in Azure",
	Meaning: "Terraform's state or code has the NSG or rules for it, and Azure says that it does not exist.",
	Advice: "Apply Terraform to make the NSG again. If it was destroyed on purpose, remove its code, or leave " +
		"its root module out with `--terraform '!PATH'`.",
})

// GroupMissing is the finding for a declared NSG that Azure does not have.
func GroupMissing(owner declared.Ownership) nsg.Finding {
	message := "The NSG is declared in " + phrase.List(owner.Sources) + ", but is not in Azure."
	return groupMissing.advised(message).At(owner.Resource)
}

// GroupNotInState is the finding for an NSG that only the code has, and whose id is not known.
func GroupNotInState(origin nsg.Origin) nsg.Finding {
	return notInState(groupMissing, origin, "the NSG was deleted in Azure")
}

// notInState reports a resource that is in the code but not in the state, and has no known id to look up in Azure.
func notInState(kind *Kind, origin nsg.Origin, cause string) nsg.Finding {
	message := fmt.Sprintf("%s is declared in %s, but is not in its state: %s, or the code was never applied. "+
		"Its id cannot be evaluated, so Azure was not asked.", origin.Address, origin.Source, cause)
	const hint = "Apply Terraform, remove the block, or leave its root module out with --terraform '!PATH'. " +
		"Before the first apply, pass the plan too with --terraform."
	return kind.New(message, hint).About(origin.Address).At(origin)
}

var notCreated = Register(Kind{
	Code: "not-created", Severity: nsg.SeverityNote,
	Title: "A planned NSG is not in Azure",
	Meaning: "A Terraform plan that you passed will create the NSG, so it was not audited. The plan looks the same " +
		"for an NSG that was deleted by hand, once a refresh has dropped that NSG from the state.",
	Advice: "If the NSG is not new, apply the plan now: what it was attached to may be unprotected.",
})

// NotCreated is the note for an NSG that is only in a Terraform plan, and not in Azure.
func NotCreated(id nsg.ID) nsg.Finding {
	return notCreated.advised("The planned NSG " + id.Name + " is not in Azure, so it was not audited. " +
		"It is new, or it was deleted and a refresh has dropped it from the state.").About(shortID(id))
}

var notInExport = Register(Kind{
	Code: "not-in-export", Severity: nsg.SeverityNote,
	Title: "The export lacks declared NSGs",
	Meaning: "Terraform declares NSGs that the `--from` file does not have, so they were not checked. They may " +
		"still exist in Azure.",
	Advice: "If they should exist, export them too, or audit without `--from`.",
})

var graphLag = Register(Kind{
	Code: "graph-lag", Severity: nsg.SeverityNote,
	Title: "The NSGs come from Azure Resource Graph",
	Meaning: "Resource Graph's data may be out of date. It also skips, without an error, the subscriptions that " +
		"you cannot read, unless you name them.",
	Advice: "Audit an NSG by `--ids` before you act on it.",
})

var otherNSGs = Register(Kind{
	Code: "other-nsgs", Severity: nsg.SeverityNote,
	Title: "The same resource groups have other NSGs",
	Meaning: "Terraform does not declare these NSGs, so they were not audited. nsgtidy notices them only in a run " +
		"that is large enough to list whole resource groups.",
	Advice: "To audit them too, run `audit` with `--all`.",
})

// UnseenNSGs returns the notes on NSGs that a run left out: declared NSGs that the export lacks (unexported),
// any that Resource Graph may have skipped, and other NSGs in the audited resource groups (beside).
func UnseenNSGs(unexported []nsg.ID, isFromGraph bool, beside []nsg.ID) (findings []nsg.Finding) {
	list := func(ids []nsg.ID) string {
		return phrase.List(lists.Map(ids, func(id nsg.ID) string { return id.Name }))
	}
	if len(unexported) > 0 {
		findings = append(findings, notInExport.advised(fmt.Sprintf(
			"The export lacks %d of the declared NSGs, which were not checked: %s.",
			len(unexported), list(unexported))))
	}
	if isFromGraph {
		findings = append(findings, graphLag.advised(graphLag.Title+". "+graphLag.Meaning))
	}
	if len(beside) > 0 {
		findings = append(findings, otherNSGs.advised(fmt.Sprintf(
			"The same resource groups have NSGs that were not audited (%d): %s.", len(beside), list(beside))))
	}
	return findings
}

var stateMissing = Register(Kind{
	Code: "state-missing", Severity: nsg.SeverityWarning,
	Title: "A root module's state is not in its container",
	Meaning: "The backend's key names no blob, so only the root's HCL was read. If an NSG that it declares is live, " +
		"the key is probably wrong. Otherwise this is a note: the root may never have been applied.",
	Advice: "Correct the key, or leave the root out with `!PATTERN`.",
})

// StateMissing is the finding for a root module whose state blob does not exist. live names its NSGs that are in Azure.
func StateMissing(source string, cause error, live []string) nsg.Finding {
	message := cause.Error() + ". Only its HCL was read"
	f := stateMissing.As(nsg.SeverityNote, message+".", "")
	if len(live) > 0 {
		f = stateMissing.New(message+", but NSGs that it declares are live: "+phrase.List(live)+".", "")
	}
	return f.WithHintOf(cause).About(source)
}

var otherWorkspaces = Register(Kind{
	Code: "other-workspaces", Severity: nsg.SeverityNote,
	Title:   "Other workspaces were not audited",
	Meaning: "Only a folder's selected workspace is audited. The rules of its other workspaces are never deleted.",
	Advice:  "Add `--all-workspaces` to audit them.",
})

// OtherWorkspaces is the note for the workspaces of a folder that the run did not audit.
func OtherWorkspaces(source string, workspaces []string) nsg.Finding {
	cause := "has other workspaces, which were not audited: " + phrase.List(workspaces) + "."
	f := otherWorkspaces.advised(source + " " + cause).About(source)
	f.Cause = cause
	return f
}

var otherEnvironments = Register(Kind{
	Code: "other-environments", Severity: nsg.SeverityNote,
	Title: "A root module may have other environments",
	Meaning: "Its backend's key comes from `init`, so the same code may have other states. They were not read, " +
		"and their rules may look undeclared.",
	Advice: "List the root's `environments` in `.nsgtidy.yaml`.",
})

// OtherEnvironments is the note for the root modules whose backend key comes from "terraform init". draft is a
// suggested .nsgtidy.yaml for them.
func OtherEnvironments(roots []string, draft string) nsg.Finding {
	const cause = "The backend's key comes from init, so other environments may exist, and were not read: "
	return otherEnvironments.New(cause+phrase.List(roots)+".",
		"To read them all, list them in .nsgtidy.yaml. Check this draft, and fill in any ACCOUNT, CONTAINER and KEY:",
	).WithSnippet(draft)
}
