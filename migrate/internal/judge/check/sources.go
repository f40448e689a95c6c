package check

import (
	"fmt"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var stateMissing = Register(Kind{
	Code: "state-missing", Severity: nsg.SeverityWarning,
	Title: "A root module's state is not in its container",
	Meaning: "The backend's key names no blob, so only the root's HCL was read. If an NSG that it declares is live, " +
		"the key is probably wrong. Otherwise this is a note: the root may never have been applied.",
	Advice: "Correct the key, or leave the root out with `!PATTERN`.",
})

// StateMissing is the finding for a root whose blob does not exist. live names its NSGs that are in Azure.
func StateMissing(source string, cause error, live []string) nsg.Finding {
	f := stateMissing.New(cause.Error()+". Only its HCL was read", "").WithHintOf(cause)
	f.Subject = source
	if len(live) == 0 {
		f.Severity = nsg.SeverityNote
		f.Message += "."
	} else {
		f.Message += ", but NSGs that it declares are live: " + names.List(live) + "."
	}
	return f
}

var otherWorkspaces = Register(Kind{
	Code: "other-workspaces", Severity: nsg.SeverityNote,
	Title:   "Other workspaces were not audited",
	Meaning: "Only a folder's selected workspace is audited. The rules of its other workspaces are never deleted.",
	Advice:  "Add `--all-workspaces`.",
})

// OtherWorkspaces is the note for the workspaces of a folder that the run did not audit.
func OtherWorkspaces(source string, workspaces []string) nsg.Finding {
	cause := "has other workspaces, which were not audited: " + names.List(workspaces) + "."
	f := otherWorkspaces.New(source+" "+cause, "Add --all-workspaces to audit them.")
	f.Subject = source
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

// OtherEnvironments is the note for the roots whose state init chose. draft is a .nsgtidy.yaml for them.
func OtherEnvironments(roots []string, draft string) nsg.Finding {
	f := otherEnvironments.New(
		"The backend's key comes from init, so other environments may exist, and were not read: "+names.List(roots)+".",
		"To read them all, list them in .nsgtidy.yaml. Check this draft, and fill in any ACCOUNT, CONTAINER and KEY:")
	f.Snippet = draft
	return f
}

var otherNSGs = Register(Kind{
	Code: "other-nsgs", Severity: nsg.SeverityNote,
	Title: "The same resource groups have other NSGs",
	Meaning: "The Terraform sources chose the NSGs, so these were not audited. They are seen only in a run " +
		"with enough NSGs to list them.",
	Advice: "Add `--all`.",
})

// OtherNSGs is the note for the NSGs that lie beside the audited ones.
func OtherNSGs(ids []nsg.ID) nsg.Finding {
	list := names.List(lists.Map(ids, func(id nsg.ID) string { return id.Name }))
	return otherNSGs.New(
		fmt.Sprintf("The same resource groups have NSGs that were not audited (%d): %s.", len(ids), list),
		"To audit them too, run audit with --all.")
}

// ApplyStarted refuses a cleanup whose state has been locked or written since it was read.
func ApplyStarted(source string) error {
	return new(Refused(applyRunning.Refusal(
		"The state of "+source+" has been locked or written since it was read, so an apply may be running.",
		"Let the apply finish, and run again.")))
}
