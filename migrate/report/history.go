package report

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// lastWritten says who last wrote a rule, or why that is unknown. It is empty
// without history. The caller's name in it is other people's text.
func lastWritten(r migrate.RulePlan) string {
	w := r.LastWrite
	switch {
	case w == nil && r.LastWriteUnknown == "":
		return ""
	case w == nil:
		return "last writer unknown: " + r.LastWriteUnknown
	case w.Action == nsg.RuleDeleted:
		return fmt.Sprintf("deleted by %s on %s", writer(w), w.At.Format(time.DateOnly))
	}
	return fmt.Sprintf("last written by %s on %s (%s)", writer(w), w.At.Format(time.DateOnly), w.Action)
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

func writer(w *nsg.LastWrite) string {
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
