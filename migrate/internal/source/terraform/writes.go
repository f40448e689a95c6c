package terraform

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Writer is an azapi action or a template deployment.
type Writer struct {
	Address string
	Writes  []Write
	// Places are the subnets and interfaces that the writer attaches an NSG to, if their ids are known.
	Places []Place
	// attachments counts a template's attachments, whether or not they could be evaluated.
	attachments int
}

// HasUnknownPlaces reports whether a template has attachments that Places lacks.
func (w Writer) HasUnknownPlaces() bool { return w.attachments > len(w.Places) }

// Write is a rule that is created or imported by an azapi action, a template deployment, an import block or an
// unapplied resource. Unknown fields are empty.
type Write struct {
	Kind  declared.ClaimKind
	Group nsg.ID
	Name  string
	// Sensitive holds the rule's fields that the code marks sensitive.
	Sensitive nsg.Fields
}

// IsNameless reports whether the rule's name is unknown.
func (w Write) IsNameless() bool { return w.Name == "" }

// isWriter reports whether a resource of this type and [managedType] is a [Writer].
func isWriter(resourceType, kind string) bool {
	return resourceType == tfconfig.AzAPIActionType || tfconfig.IsDeployment(kind)
}

// writerOf returns what an action or a template deployment writes. Any other resource gives the zero value.
func writerOf(resourceType string, t *tree) Writer {
	var w Writer
	switch {
	case tfconfig.IsDeployment(resourceType):
		w = providerDeployment(t)
	case tfconfig.IsDeployment(t.partialText("type")):
		scope, _ := parseTarget(cmp.Or(t.armID(), t.partialText("parent_id")))
		properties := t.member("body", "properties")
		w = walkTemplate(properties.member("template").value, properties.member("parameters").value, scope)
	case resourceType == tfconfig.AzAPIActionType:
		w.Writes = actionWrites(t)
		layout, hasLayout := placeLayouts[managedType(resourceType, t)]
		setsBody := slices.Contains([]string{"PUT", "PATCH"}, t.text("method")) && t.partialText("action") == ""
		if hasLayout && setsBody && t.partialText("when") != "destroy" {
			w.Places = layout.places(t, t.text("resource_id"))
		}
	}
	w.Places = slices.DeleteFunc(w.Places, func(p Place) bool { return p.ID == "" })
	return w
}

// actionWrites reads an azapi_resource_action, which sends a request of any kind.
func actionWrites(t *tree) []Write {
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
	case method == http.MethodDelete && t.text("when") != "destroy": // deleting at destroy time means owning the rule
		return nil
	case kind == tfconfig.KindRule, hasSegment(path, rulesSegment), hasGap(action):
		return []Write{{Kind: declared.Action, Group: group, Name: name}}
	}
	body := armGroup(t)
	if body.RulesUnknown {
		return []Write{{Kind: declared.Action, Group: group}}
	}
	return lists.Map(body.Rules, func(r RuleValues) Write {
		return Write{Kind: declared.Action, Group: group, Name: r.Name}
	})
}

// The segments of an ARM id that come before an NSG's name and a rule's.
const (
	groupsSegment = "networkSecurityGroups"
	rulesSegment  = "securityRules"
)

// parseTarget returns the known parts of an NSG's or a rule's ARM id, which may contain a [tfconfig.Gap].
func parseTarget(id string) (group nsg.ID, rule string) {
	return nsg.ID{
		Subscription:  segmentAfter(id, "subscriptions"),
		ResourceGroup: segmentAfter(id, "resourceGroups"),
		Name:          segmentAfter(id, groupsSegment),
	}, segmentAfter(id, rulesSegment)
}

// segments splits an id at its slashes. It drops the ?api-version=… that azapi's ids may end in.
func segments(id string) []string {
	path, _, _ := strings.Cut(strings.TrimSpace(id), "?")
	return strings.Split(strings.Trim(path, "/"), "/")
}

// segmentAfter returns the segment of an id that follows a keyword, or "" if that segment is unknown. A
// resource's name may equal the keyword, so the first match is used.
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
	return segmentAfter(id, "Microsoft.Network") == "" // a known segment there is another resource type
}
