package check

import (
	"fmt"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var cutsTraffic = Register(Kind{
	Code: "cuts-traffic", Severity: nsg.SeverityWarning,
	Commands: []string{"review"},
	Title:    "The plan would deny logged flows",
	Meaning: "In `review` with `--flow-logs` or `--usage`: flows in the logs that the NSG allows today would, " +
		"or might, be denied after the apply.",
	Advice: "Look at who sent them and how many bytes, since scanners hit any open port. " +
		"If they are needed, keep a rule that allows them.",
})

// CutsTraffic is the finding for a rule, perhaps a default one, whose logged
// flows a Terraform plan would deny.
func CutsTraffic(r nsg.Rule, u *nsg.Usage) nsg.Finding {
	return cutsTraffic.New(
		fmt.Sprintf("The plan would deny traffic that %q allows today: %s", r.Name, describeCut(r.Direction, u)),
		"If that traffic is needed, keep a rule that allows it.", r.Name)
}

// CutsUnknown is the note for an NSG whose logs cannot show all that a
// Terraform plan cuts. reason is a clause.
func CutsUnknown(reason string) nsg.Finding {
	return usageUnknown.As(nsg.SeverityNote,
		"The flow logs cannot show all that the plan would deny: "+reason+".",
		"Ask the owners of that traffic, or give logs that cover the NSG.")
}
