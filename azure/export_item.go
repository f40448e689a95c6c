package azure

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// exportItem is one element of an export. A custom rule is represented as an NSG with only that rule.
type exportItem struct {
	kind  itemKind
	group nsg.Group
}

type itemKind int

const (
	wholeGroup itemKind = iota
	customRule
	defaultRule
)

// parseItem parses an NSG or a rule. It does not retain raw, so the caller may reuse the buffer.
func (o exportOptions) parseItem(raw jsontext.Value) (exportItem, error) {
	// Nearly all the bytes of a large export are NSGs, so try that first.
	g, groupErr := o.parseGroup(raw)
	if groupErr == nil {
		return exportItem{wholeGroup, g}, nil
	}
	if raw.Kind() != '{' {
		return exportItem{}, errNotAnExport
	}
	var members jsonObject
	if err := json.Unmarshal(raw, &members, lenient); err != nil {
		return exportItem{}, err
	}
	id := members.text("id")
	if _, err := nsg.ParseID(id); err == nil {
		return exportItem{}, groupErr
	}
	if group, _, err := nsg.ParseRuleID(id); err == nil {
		return parseListedRule(group, raw.Clone())
	}
	if strings.Contains(strings.ToLower(id), "/defaultsecurityrules/") {
		return exportItem{kind: defaultRule}, nil
	}
	if members["id"] == nil && members.text("Id") != "" {
		return o.parsePowerShell(raw)
	}
	return exportItem{}, describeObject(members)
}

// parseValue is [exportOptions.parseItem] for decoded JSON.
func (o exportOptions) parseValue(value any) (exportItem, error) {
	raw, err := marshal(value)
	if err != nil {
		return exportItem{}, err
	}
	return o.parseItem(raw)
}

// parseGroup parses an NSG. It does not retain raw.
func (o exportOptions) parseGroup(raw jsontext.Value) (nsg.Group, error) {
	if o.ValuesOnly {
		g, err := nsg.ParseGroupValues(raw)
		if err != nil || !slices.ContainsFunc(g.Rules, lacksField) {
			return g, err
		}
		// A rule lacks a field. Parse again with Raw, which hasNewerField needs to look for a replacement field.
	}
	g, err := nsg.ParseGroup(raw.Clone())
	if err != nil {
		return nsg.Group{}, err
	}
	g.Raw = nil
	return g, checkUntrimmed(g)
}

func parseListedRule(id nsg.ID, raw jsontext.Value) (exportItem, error) {
	r, err := nsg.ParseRule(raw)
	if err != nil {
		return exportItem{}, fmt.Errorf("NSG %s: %w", id.Name, err)
	}
	g := nsg.Group{ID: id, Rules: []nsg.Rule{r}, AttachmentsUnknown: true}
	return exportItem{customRule, g}, checkUntrimmed(g)
}

func lacksField(r nsg.Rule) bool { return r.Protocol == "" || r.Unread() != 0 }

// checkUntrimmed rejects an NSG if a rule lacks a field that every rule in Azure has, as after a --query that
// drops fields. Checking an incomplete rule would give false findings.
func checkUntrimmed(g nsg.Group) error {
	for _, r := range g.Rules {
		lacking := r.Unread()
		switch {
		case r.Protocol == "":
			lacking = nsg.FieldProtocol
		case lacking == 0 || hasNewerField(r.Raw, lacking):
			continue
		}
		return &unusable{
			fmt.Sprintf("leaves fields out: rule %q of NSG %q has no %s", r.Name, g.ID.Name, lacking.InWords()),
			wholeHint + ": a rule may use a singular field, a plural one or application security groups",
		}
	}
	return nil
}

// hasNewerField reports whether a rule's JSON sets its addresses or ports (side) in a field that nsgtidy does
// not know because Azure added it later.
func hasNewerField(rule []byte, side nsg.Fields) bool {
	var fields map[string]any
	if json.Unmarshal(rule, &fields, lenient) != nil {
		return false
	}
	if properties, ok := fields["properties"].(map[string]any); ok {
		fields = properties
	}
	end := "destination"
	if side.Has(nsg.FieldSource | nsg.FieldSourcePorts) {
		end = "source"
	}
	isPorts := side.Has(nsg.FieldSourcePorts | nsg.FieldDestinationPorts)
	for name, value := range fields {
		isEmpty := value == nil || strings.Trim(fmt.Sprint(value), "[] ") == ""
		if strings.HasPrefix(name, end) && strings.Contains(name, "Port") == isPorts && !isEmpty {
			return true
		}
	}
	return false
}
