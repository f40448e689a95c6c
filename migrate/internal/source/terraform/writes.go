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
	switch v := values.(type) {
	case *deploymentValues:
		return v.writes()
	case *azapiValues:
		if tfconfig.IsDeployment(v.Type) {
			return v.deploymentWrites()
		}
		if resourceType == tfconfig.AzAPIActionType {
			return v.actionWrites()
		}
	}
	return nil
}

// actionWrites judges an azapi_resource_action, which sends a request of any kind.
func (v *azapiValues) actionWrites() []Write {
	path := cmp.Or(v.ResourceID, tfconfig.Gap)
	if v.Action != "" {
		path += "/" + v.Action
	} else if v.unknown.field("action").any() {
		path += "/" + tfconfig.Gap
	}
	kind := tfconfig.KindInARM(v.Type)
	if v.typeUnknown() && isGroupID(path) {
		kind = tfconfig.KindGroup
	} else if v.typeUnknown() && mayBeInGroup(path) {
		kind = tfconfig.KindRule
	}
	group, name := parseTarget(path)
	switch {
	case kind == tfconfig.KindOther, v.Method == http.MethodGet, v.Method == http.MethodHead:
		return nil
	case v.Method == http.MethodDelete && v.When != "destroy": // at destroy time, it is how an action owns its rule
		return nil
	case kind == tfconfig.KindRule, hasSegment(path, rulesSegment), hasGap(v.Action):
		return []Write{{Kind: declared.Action, Group: group, Name: name}}
	}
	var writes []Write
	body := v.group()
	for _, r := range body.Rules {
		writes = append(writes, Write{Kind: declared.Action, Group: group, Name: r.Name})
	}
	if body.RulesUnknown() {
		writes = append(writes, Write{Kind: declared.Action, Group: group})
	}
	return writes
}

// The segments of an ARM id that come before a group's name and a rule's.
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

// isGroupID reports whether an id is that of a group itself.
func isGroupID(id string) bool {
	all := segments(id)
	return len(all) >= 2 && strings.EqualFold(all[len(all)-2], groupsSegment) && Known(all[len(all)-1]) != ""
}

// mayBeInGroup reports whether an id may be that of a group or of a rule.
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
	switch {
	case r.Type == tfconfig.RuleType:
		group := nsg.ID{
			ResourceGroup: Known(in.Text("resource_group_name")), Name: Known(in.Text("network_security_group_name")),
		}
		return []Write{{Kind: declared.Unapplied, Group: group, Name: Known(in.Text("name"))}}
	case tfconfig.IsDeployment(r.Type):
		return deploymentFromHCL(in).writes()
	}
	v := azapiFromHCL(in)
	switch kind := tfconfig.KindOf(r.Type, v.Type); {
	case kind == tfconfig.KindRule, v.typeUnknown() && isGroupID(v.ParentID): // a group has no other children
		group, name := parseTarget(cmp.Or(v.ResourceID, v.ParentID+"/securityRules/"+v.Name))
		return []Write{{Kind: declared.Unapplied, Group: group, Name: name}}
	}
	return writesOf(r.Type, v)
}

// GroupFromHCL returns what is known of the id of a group's resource, or of a patch's group.
func GroupFromHCL(r *tfconfig.Resource, in tfconfig.Instance) nsg.ID {
	if r.Type == tfconfig.GroupType {
		return nsg.ID{ResourceGroup: Known(in.Text("resource_group_name")), Name: Known(in.Text("name"))}
	}
	path := in.Text("parent_id") + "/providers/Microsoft.Network/networkSecurityGroups/" + in.Text("name")
	group, _ := parseTarget(cmp.Or(in.Text("resource_id"), path))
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
	id := in.Text("id")
	if id == "" {
		identity := treeOf(in.Arguments("identity")).member("identity").rule()
		if id = identity.ID; id == "" {
			return Write{Kind: declared.Import, Group: identity.Group(), Name: identity.Name}, true
		}
	}
	group, name := parseTarget(id)
	return Write{Kind: declared.Import, Group: group, Name: name}, mayBeInGroup(id) && !isGroupID(id)
}
