package review

import "github.com/nsgtidy/nsgtidy/migrate/nsg"

// NSGReview is what a plan does to one NSG. In it, a value that
// cannot be shown reads "(known after apply)" or "(sensitive)".
type NSGReview struct {
	// ID is the ARM resource id, or the id of an AWS security group. It is "(any group)"
	// for what the plan may do to NSGs that it does not name.
	ID string `json:"id"`
	// Name is the id again for an AWS security group, which has no ResourceGroup.
	Name          string `json:"name"`
	ResourceGroup string `json:"resourceGroup,omitempty"`
	// Address is the address of the NSG's own resource, if the plan has that resource.
	Address string `json:"address,omitempty"`
	// Action is what happens to that resource: "none", "create", "update",
	// "replace", "destroy" or "forget".
	Action string `json:"action"`
	// Changes and Traffic assume that the apply succeeds.
	Changes []RuleDiff `json:"changes"`
	// Cosmetic counts the rules that Terraform shows as changed although they
	// mean the same. CosmeticCure says how to be rid of them, if there is a way.
	Cosmetic     int    `json:"cosmetic"`
	CosmeticCure string `json:"cosmeticCure,omitempty"`
	// Imports counts the rules that are imported.
	Imports int `json:"imports"`
	// Traffic holds the flows whose verdict changes. If it is empty, traffic is
	// unchanged only if TrafficKnown is set; otherwise TrafficNote says why not.
	Traffic      []nsg.TrafficChange `json:"traffic"`
	TrafficKnown bool                `json:"trafficKnown"`
	TrafficNote  string              `json:"trafficNote,omitempty"`
	// Findings say what will fail or do harm, the gravest first.
	Findings []nsg.Finding `json:"findings"`
	// Unchecked is set if a finding says that something was not checked.
	Unchecked bool `json:"unchecked,omitzero"`
	// Contracts names the contracts that were checked. ContractResults has every contract for the NSG.
	Contracts       []string             `json:"contracts,omitempty"`
	ContractResults []nsg.ContractResult `json:"contractResults,omitempty"`
	// Coverage is set if flow logs were replayed for the NSG.
	Coverage *nsg.Coverage `json:"coverage,omitzero"`
}

// RuleDiff is a change to what one rule means, or to its name.
type RuleDiff struct {
	// Name is the rule's name, or the address of an AWS rule.
	Name string `json:"name"`
	// Action is one of the constants below.
	Action string `json:"action"`
	// PreviousName is set for a rename.
	PreviousName string `json:"previousName,omitempty"`
	// Summary puts an added or removed rule into words.
	Summary string `json:"summary,omitempty"`
	// Fields holds the fields that differ, or all fields of an added or removed rule.
	Fields []nsg.Difference `json:"fields"`
	// Address names the resource that makes the change, and File and Line
	// locate its HCL, where that is known.
	Address string `json:"address,omitempty"`
	File    string `json:"file,omitempty"`
	Line    int    `json:"line,omitzero"`
}

// The values of [RuleDiff.Action].
const (
	Added   = "add"
	Removed = "remove"
	Changed = "change"
	Renamed = "rename"
)
