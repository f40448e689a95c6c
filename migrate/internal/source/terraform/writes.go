package terraform

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Write is a rule that something other than an applied resource makes or takes
// over. Whatever is not known of it is empty.
type Write struct {
	Kind  declared.Kind
	Group nsg.ID
	Name  string
}

// IsNameless reports whether the rule's name is unknown.
func (w Write) IsNameless() bool { return w.Name == "" }

// writesOf returns the rules that an action or a template deployment writes.
func writesOf(resourceType string, values markable) []Write {
	t, _ := values.(*tree)
	switch {
	case t == nil:
		return nil
	case tfconfig.IsDeployment(resourceType):
		return t.deployment().writes
	case tfconfig.IsDeployment(t.partialText("type")):
		return t.armDeployment().writes
	case resourceType == tfconfig.AzAPIActionType:
		return t.actionWrites()
	}
	return nil
}

// actionWrites judges an azapi_resource_action, which sends a request of any kind.
func (t *tree) actionWrites() []Write {
	action := t.partialText("action")
	method := t.text("method")
	path := strings.TrimSuffix(cmp.Or(t.partialText("resource_id"), tfconfig.Gap)+"/"+action, "/")
	kind := tfconfig.KindInARM(t.partialText("type"))
	if t.typeUnknown() && isGroupID(path) {
		kind = tfconfig.KindGroup
	} else if t.typeUnknown() && mayBeInGroup(path) {
		kind = tfconfig.KindRule
	}
	group, name := parseTarget(path)
	switch {
	case kind == tfconfig.KindOther, method == http.MethodGet, method == http.MethodHead:
		return nil
	case method == http.MethodDelete && t.text("when") != "destroy": // one that deletes at destroy time owns its rule
		return nil
	case kind == tfconfig.KindRule, hasSegment(path, rulesSegment), hasGap(action):
		return []Write{{Kind: declared.Action, Group: group, Name: name}}
	}
	var writes []Write
	body := t.armGroup()
	for _, r := range body.Rules {
		writes = append(writes, Write{Kind: declared.Action, Group: group, Name: r.Name})
	}
	if body.RulesUnknown() {
		writes = append(writes, Write{Kind: declared.Action, Group: group})
	}
	return writes
}

// The segments of an ARM id that come before an NSG's name and a rule's.
const (
	groupsSegment = "networkSecurityGroups"
	rulesSegment  = "securityRules"
)

// parseTarget takes what it can from an ARM id that may have gaps.
func parseTarget(id string) (group nsg.ID, rule string) {
	return nsg.ID{
		Subscription:  segmentAfter(id, "subscriptions"),
		ResourceGroup: segmentAfter(id, "resourceGroups"),
		Name:          segmentAfter(id, groupsSegment),
	}, segmentAfter(id, rulesSegment)
}

// segments drops the API version that azapi's ids may end in.
func segments(id string) []string {
	path, _, _ := strings.Cut(strings.TrimSpace(id), "?")
	return strings.Split(strings.Trim(path, "/"), "/")
}

// segmentAfter returns the name that follows a keyword, or "" if that is unknown.
// A name may be spelled like the keyword, so the first one counts.
func segmentAfter(id, keyword string) string {
	all := segments(id)
	i := slices.IndexFunc(all, func(s string) bool { return strings.EqualFold(s, keyword) })
	if i < 0 || i+1 == len(all) {
		return ""
	}
	return Known(all[i+1])
}

func hasSegment(id, keyword string) bool {
	return slices.ContainsFunc(segments(id), func(s string) bool { return strings.EqualFold(s, keyword) })
}

// isGroupID reports whether an id is that of an NSG itself.
func isGroupID(id string) bool {
	all := segments(id)
	return len(all) >= 2 && strings.EqualFold(all[len(all)-2], groupsSegment) && Known(all[len(all)-1]) != ""
}

// mayBeInGroup reports whether an id may be that of an NSG or of a rule.
func mayBeInGroup(id string) bool {
	switch provider := segmentAfter(id, "providers"); {
	case hasSegment(id, groupsSegment), hasSegment(id, rulesSegment):
		return true
	case Known(id) != "", provider != "" && !strings.EqualFold(provider, "Microsoft.Network"):
		return false
	}
	return segmentAfter(id, "Microsoft.Network") == "" // or it names another type
}

// WritesFromHCL returns the rules that an instance of anything but an NSG would write.
func WritesFromHCL(r *tfconfig.Resource, in tfconfig.Instance) []Write {
	if r.Type == tfconfig.RuleType {
		rule := StandaloneFromHCL(r, in)
		return []Write{{Kind: declared.Unapplied, Group: rule.Group(), Name: rule.Name}}
	}
	t := treeOfArguments(in, armArguments...)
	// An NSG has no other children than rules.
	if t.kind(r.Type) == tfconfig.KindRule || t.typeUnknown() && isGroupID(t.partialText("parent_id")) {
		group, name := t.target(beforeRuleName)
		return []Write{{Kind: declared.Unapplied, Group: group, Name: name}}
	}
	return writesOf(r.Type, t)
}

// GroupFromHCL returns what is known of the id of an NSG's resource, or of a patch's NSG.
func GroupFromHCL(r *tfconfig.Resource, in tfconfig.Instance) nsg.ID {
	if r.Type == tfconfig.GroupType {
		return nsg.ID{ResourceGroup: Known(in.Text("resource_group_name")), Name: Known(in.Text("name"))}
	}
	group, _ := treeOfArguments(in, "resource_id", "parent_id", "name").target(beforeGroupName)
	return group
}

// Known returns a text that has no gap, and otherwise "".
func Known(text string) string {
	if hasGap(text) {
		return ""
	}
	return text
}

func hasGap(text string) bool { return strings.Contains(text, tfconfig.Gap) }

// ImportedRule reads an import's id, or its identity.
func ImportedRule(in tfconfig.Instance) (w Write, mayBeRule bool) {
	identity := treeOf(in.Arguments("identity")).member("identity")
	id := cmp.Or(in.Text("id"), identity.text("id"))
	if id == "" {
		group := nsg.ID{
			ResourceGroup: identity.text("resource_group_name"), Name: identity.text("network_security_group_name"),
		}
		return Write{Kind: declared.Import, Group: group, Name: identity.text("name")}, true
	}
	group, name := parseTarget(id)
	return Write{Kind: declared.Import, Group: group, Name: name}, mayBeInGroup(id) && !isGroupID(id)
}
