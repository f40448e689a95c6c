package azure

import (
	"errors"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// PowerShell's objects are ARM's with capitals. ConvertTo-Json turns whatever is
// deeper than two levels into text, unless it is told otherwise.

const powerShellHint = "export with `Get-AzNetworkSecurityGroup | ConvertTo-Json -Depth 10`; " +
	"Get-AzResource also needs -ExpandProperties"

var errShallow = &unusable{"is a dump of PowerShell objects that lacks their rules, or parts of them", powerShellHint}

// parsePowerShell reads an object of Get-AzResource, Get-AzNetworkSecurityGroup
// or Get-AzNetworkSecurityRuleConfig.
func (o exportOptions) parsePowerShell(raw jsontext.Value) (item, error) {
	var dump any
	if err := json.Unmarshal(raw, &dump, lenient); err != nil {
		return item{}, err
	}
	converted, err := fromPowerShell(dump)
	if err != nil {
		return item{}, err
	}
	if raw, err = json.Marshal(converted, lenient, json.Deterministic(true)); err != nil {
		return item{}, err
	}
	it, err := o.parseItem(raw)
	if err != nil && !errors.As(err, new(*unusable)) {
		return item{}, &unusable{errShallow.predicate + ": " + err.Error(), errShallow.hint}
	}
	return it, err
}

// plurals are ARM's names for the lists that PowerShell names in the singular.
var plurals = map[string]string{
	"SourceAddressPrefix": "sourceAddressPrefixes", "DestinationAddressPrefix": "destinationAddressPrefixes",
	"SourcePortRange": "sourcePortRanges", "DestinationPortRange": "destinationPortRanges",
}

// fromPowerShell gives the members in v the names that ARM gives them.
func fromPowerShell(v any) (converted any, err error) {
	switch v := v.(type) {
	case []any:
		for i := 0; i < len(v) && err == nil; i++ {
			v[i], err = fromPowerShell(v[i])
		}
	case map[string]any:
		return objectFromPowerShell(v)
	}
	return v, err
}

func objectFromPowerShell(members map[string]any) (converted map[string]any, err error) {
	converted = make(map[string]any, len(members))
	for name, member := range members {
		_, isText := member.(string)
		switch {
		case plurals[name] != "" && isText:
			return nil, errShallow // "80 443" is a list that was cut off
		case plurals[name] != "":
			converted[plurals[name]] = member
		case name == "Tag" || name == "Tags":
			converted["tags"] = member // their names are the user's
		case name != "":
			if converted[strings.ToLower(name[:1])+name[1:]], err = fromPowerShell(member); err != nil {
				return nil, err
			}
		}
	}
	return converted, nil
}
