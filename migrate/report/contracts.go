package report

import (
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// contractTable gathers what each NSG says of each contract.
type contractTable struct {
	byName grouping[string, contractInNSG]
}

type contractInNSG struct {
	verdict nsg.ContractVerdict
	nsgName string
}

// contractVerdicts are in order, the gravest first.
var contractVerdicts = []nsg.ContractVerdict{nsg.ContractBroken, nsg.ContractNotChecked, nsg.ContractHolds}

func (t *contractTable) add(nsgName string, results []nsg.ContractResult) {
	for _, result := range results {
		name := nsgName
		if result.Unattached {
			name += " (attached to nothing)"
		}
		t.byName.add(result.Name, contractInNSG{result.Verdict, name})
	}
}

// panels names every contract with its gravest verdict, and the NSGs that give it. There is none without contracts.
func (t *contractTable) panels() []panel {
	var facts []fact
	for _, verdict := range contractVerdicts {
		for contract, results := range t.byName.all() {
			gravest := slices.MinFunc(results, func(a, b contractInNSG) int {
				return slices.Index(contractVerdicts, a.verdict) - slices.Index(contractVerdicts, b.verdict)
			})
			if gravest.verdict != verdict {
				continue
			}
			var names []string
			for _, result := range results {
				if result.verdict == verdict {
					names = append(names, result.nsgName)
				}
			}
			facts = append(facts, fact{string(verdict), contract + ", in " + firstFew(names, mostChanges)})
		}
	}
	if facts == nil {
		return nil
	}
	return []panel{{"Contracts", facts}}
}
