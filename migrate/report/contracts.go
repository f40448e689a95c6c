package report

import (
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// contractTable has, for each contract and verdict, the NSGs that give that verdict.
type contractTable struct {
	nsgs grouping[nsg.ContractResult, string]
}

func (t *contractTable) add(nsgName string, results []nsg.ContractResult) {
	for _, result := range results {
		name := nsgName
		if result.Unattached {
			name += " (attached to nothing)"
		}
		t.nsgs.add(nsg.ContractResult{Name: result.Name, Verdict: result.Verdict}, name)
	}
}

// panels names every contract once, with its gravest verdict. There is no panel without contracts.
func (t *contractTable) panels() []panel {
	var facts []fact
	named := map[string]bool{}
	for _, verdict := range []nsg.ContractVerdict{nsg.ContractBroken, nsg.ContractNotChecked, nsg.ContractHolds} {
		for contract, nsgs := range t.nsgs.all() {
			if contract.Verdict == verdict && !named[contract.Name] {
				named[contract.Name] = true
				facts = append(facts, fact{string(verdict), contract.Name + ", in " + firstFew(nsgs, mostChanges)})
			}
		}
	}
	if facts == nil {
		return nil
	}
	return []panel{{"Contracts", facts}}
}
