package nsg

// ContractResult says whether an NSG's rules meet one contract.
type ContractResult struct {
	Name    string          `json:"name"`
	Verdict ContractVerdict `json:"verdict"`
	// Unattached is set if the NSG is on no subnet and no network interface, so
	// that the verdict holds for no real traffic.
	Unattached bool `json:"unattached,omitzero"`
}

// ContractVerdict is the outcome of checking a contract.
type ContractVerdict string

// The verdicts. A waiver does not change them.
const (
	ContractHolds ContractVerdict = "holds"
	// ContractBroken means that some flow breaks the contract, or may.
	ContractBroken ContractVerdict = "broken"
	// ContractNotChecked means that not all rules were known, or that the proof reached its work limit.
	ContractNotChecked ContractVerdict = "not checked"
)
