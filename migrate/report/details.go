package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// ruleDetails are the lines that text, Markdown and HTML show under a rule's reason.
// Unless inFull is set, they leave out who declared or wrote the rule.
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

// identityOwners names the usual owners of a managed identity, by their type of resource.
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
