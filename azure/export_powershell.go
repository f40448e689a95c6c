package azure

import (
	"cmp"
	"errors"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// PowerShell's objects are like ARM's, with capitalised member names. Without -Depth, ConvertTo-Json turns
// anything deeper than two levels into a string.

const powerShellHint = "export with `Get-AzNetworkSecurityGroup | ConvertTo-Json -Depth 10`; " +
	"Get-AzResource also needs -ExpandProperties"

// parsePowerShell reads an object of Get-AzResource, Get-AzNetworkSecurityGroup
// or Get-AzNetworkSecurityRuleConfig.
func (o exportOptions) parsePowerShell(raw jsontext.Value) (exportItem, error) {
	var dump any
	if err := json.Unmarshal(raw, &dump, lenient); err != nil {
		return exportItem{}, err
	}
	it, err := o.parseValue(fromPowerShell(dump))
	if err != nil && !errors.As(err, new(*unusable)) {
		const predicate = "is a dump of PowerShell objects that lacks their rules, or parts of them: "
		return exportItem{}, &unusable{predicate + err.Error(), powerShellHint}
	}
	return it, err
}

// plurals maps PowerShell's singular names for list fields to ARM's plural names.
var plurals = map[string]string{
	"SourceAddressPrefix": "sourceAddressPrefixes", "DestinationAddressPrefix": "destinationAddressPrefixes",
	"SourcePortRange": "sourcePortRanges", "DestinationPortRange": "destinationPortRanges",
}

// fromPowerShell recursively renames the members of v to ARM's names.
func fromPowerShell(v any) any {
	switch v := v.(type) {
	case []any:
		for i := range v {
			v[i] = fromPowerShell(v[i])
		}
	case map[string]any:
		renamed := make(map[string]any, len(v))
		for name, member := range v {
			switch list, _ := member.([]any); {
			case name == "":
			case name == "Tag" || name == "Tags":
				renamed["tags"] = member // users choose tag names, so keep their case
			case plurals[name] != "" && len(list) == 1: // Azure takes "*" and tags only in the singular field
				renamed[lowerFirst(name)] = list[0]
			default:
				renamed[cmp.Or(plurals[name], lowerFirst(name))] = fromPowerShell(member)
			}
		}
		return renamed
	}
	return v
}

func lowerFirst(name string) string { return strings.ToLower(name[:1]) + name[1:] }
