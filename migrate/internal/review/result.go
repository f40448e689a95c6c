package review

import "github.com/nsgtidy/nsgtidy/migrate/nsg"

// NSGReview is what a plan does to one NSG. In it, a value that
// cannot be shown reads "(known after apply)" or "(sensitive)".
type NSGReview struct {
	// ID is the ARM resource id, or the id of an AWS security group. It is "(any group)" in the entry for findings
	// that concern no NSG in particular.
	ID string `json:"id"`
	// Name repeats the ID for an AWS security group, which also has no ResourceGroup.
	Name          string `json:"name"`
	ResourceGroup string `json:"resourceGroup,omitempty"`
	// Address is the address of the NSG's own resource, if the plan has that resource.
	Address string `json:"address,omitempty"`
	// Action is what happens to that resource: "none", "create", "update",
	// "replace", "destroy" or "forget".
	Action string `json:"action"`
	// Changes and Traffic assume that the apply succeeds.
	Changes []RuleDiff `json:"changes"`
	// Cosmetic counts the rules that Terraform shows as changed although their meaning stays the same. CosmeticCure
	// tells the user how to stop that, if there is a way.
	Cosmetic     int    `json:"cosmetic"`
	CosmeticCure string `json:"cosmeticCure,omitempty"`
	// Imports counts the rules that are imported.
	Imports int `json:"imports"`
	// Traffic holds the flows whose verdict changes. An empty list proves that traffic is unchanged only if
	// TrafficKnown is set. Otherwise TrafficNote explains what is unknown.
	Traffic      []nsg.TrafficChange `json:"traffic"`
	TrafficKnown bool                `json:"trafficKnown"`
	TrafficNote  string              `json:"trafficNote,omitempty"`
	// Findings lists what will fail or do harm, the most severe first.
	Findings []nsg.Finding `json:"findings"`
	// Unchecked is set if a finding says that something was not checked.
	Unchecked bool `json:"unchecked,omitzero"`
	// Contracts names the contracts that were checked. ContractResults also has the NSG's unchecked contracts.
	Contracts       []string             `json:"contracts,omitempty"`
	ContractResults []nsg.ContractResult `json:"contractResults,omitempty"`
	// Coverage is set if flow logs were replayed for the NSG.
	Coverage *nsg.Coverage `json:"coverage,omitzero"`
}

// RuleDiff is a change to one rule's meaning or name.
type RuleDiff struct {
	// Name is the rule's name, or the address of an AWS rule.
	Name string `json:"name"`
	// Action is one of the constants below.
	Action string `json:"action"`
	// PreviousName is set for a rename.
	PreviousName string `json:"previousName,omitempty"`
	// Summary describes an added or removed rule in one line.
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
