package terraform

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

const (
	awsRuleType          = "aws_security_group_rule"
	applicationGroupType = "azurerm_application_security_group"
)

// Resource names one instance of a resource.
type Resource struct {
	// Address and Module include instance keys. Module is empty in the root module.
	Address, Module string
	Type            string
	// Deposed is the key of an old object that create_before_destroy has yet to destroy, and otherwise empty.
	Deposed string
}

// StateSink receives a state's resources as they are read, so that a large state is never held in memory.
type StateSink interface {
	// AddBlock receives the address, without instance keys, of a resource in the state.
	AddBlock(address string)
	// AddObject receives one instance. A tainted instance is treated like any other, since it is still live.
	AddObject(StateObject) error
}

// OtherBlockSink is an optional extension of [StateSink] that receives the addresses of the skipped resources.
type OtherBlockSink interface{ AddOtherBlock(address string) }

// StateObject is an instance in a state: a standalone rule, an NSG, or anything else that may write
// rules or attach an NSG.
type StateObject struct {
	Resource
	// Rule is overwritten by the resource's next instance, so a [StateSink] must copy it.
	Rule *RuleValues
	// Group is set for an NSG, whose id is GroupID. It decodes the rules on demand, since most runs never need them.
	Group   func() (*GroupValues, error)
	GroupID nsg.ID
	// SensitiveTags is set if Terraform marks any of the NSG's tags sensitive.
	SensitiveTags bool
	// SecretID is the id of an application security group whose name or resource group is sensitive.
	// Terraform does not mark that id in the rules that have it.
	SecretID string
	Writes   []Write
	// Network is set for a resource that has subnets or interfaces.
	Network *NetworkObject
	// Scope has the subscription and the resource group that the object is in, if the state shows them.
	Scope nsg.ID
	// IsLookup is set for a data source, which declares nothing.
	IsLookup bool

	dependsOn []string
	// lookup is set instead of Group for a data source.
	lookup func() (*GroupValues, error)
}

// NetworkObject is a subnet or a network interface in a state, or a resource that contains them or attaches NSGs.
type NetworkObject struct {
	tfconfig.Identity
	Places []Place
	// HasUnknownPlaces is from [Writer.HasUnknownPlaces].
	HasUnknownPlaces bool
}

// isSurrounding reports whether a type, such as a subnet, is read from a state although it writes no rule.
func isSurrounding(kind string) bool {
	return hasPlaces(kind) || kind == tfconfig.ResourceGroupType || kind == applicationGroupType
}

// newAttributes returns a pointer to decode the attributes of a resource type into.
func newAttributes(resourceType string) any {
	switch resourceType {
	case tfconfig.GroupType:
		return new(providerGroup)
	case tfconfig.RuleType:
		return new(providerRule)
	}
	return new(tree)
}

// object converts an instance's decoded attributes, which are nil if it has none.
func (e *listEntry) object(attributes any) StateObject {
	object := StateObject{Resource: e.resource(), IsLookup: e.isData(), dependsOn: e.dependsOn}
	object.SensitiveTags = e.sensitive.Has("tags")
	m := marking{Sensitive: e.sensitive}
	switch attributes := attributes.(type) {
	case *providerRule:
		e.rule = attributes.rule(m)
		object.Rule = &e.rule
		object.Scope = object.Rule.Group
	case *providerGroup:
		object.Group = func() (*GroupValues, error) { return attributes.values(m) }
		object.GroupID = attributes.id()
		object.Scope = object.GroupID
	case *tree:
		attributes.sensitive = e.sensitive
		object.readTree(attributes)
	}
	if object.IsLookup {
		object.lookup = object.Group
		object.Group = nil
	}
	return object
}

func (object *StateObject) readTree(t *tree) {
	object.Scope, _ = parseTarget(t.armID())
	kind := managedType(object.Type, t)
	isApplicationGroup := kind == applicationGroupType || kind == "microsoft.network/applicationsecuritygroups"
	if isApplicationGroup && t.sensitive.Has("name", "resource_group_name", "parent_id") {
		object.SecretID = t.armID()
	}
	var group *GroupValues
	group, object.Rule = armGroupOrRule(object.Type, t)
	if group != nil {
		object.Group = func() (*GroupValues, error) { return group, nil }
		object.GroupID = group.Group
		object.SensitiveTags = group.SensitiveTags
	}
	writer := writerOf(object.Type, t)
	object.Writes = writer.Writes
	places := writer.Places
	if !isWriter(object.Type, kind) {
		if !hasPlaces(kind) {
			return
		}
		places = networkValues(Change[tree]{Resource: object.Resource, Action: NoOp, Before: t, After: t}, t).Places
	}
	attributes := slices.Collect(maps.Keys(t.members()))
	object.Network = &NetworkObject{
		Identity: tfconfig.Identity{ID: t.armID(), Name: t.text("name"), Attributes: attributes}, Places: places,
		HasUnknownPlaces: writer.HasUnknownPlaces(),
	}
}

// listEntry is an element of any list of resources in a state or a plan. Each kind of list fills only some fields.
type listEntry struct {
	address, module  string
	mode, kind, name string
	deposed          string
	index            jsontext.Value
	// payload is the entry's "instances", "values" or "change", depending on the list.
	payload   jsontext.Value
	sensitive Marks
	dependsOn []string
	// inState is set for an entry of a state, where [listEntry.wanted] accepts fewer managed types than in a plan.
	inState bool
	// others, if set, receives the address of each managed entry that is skipped.
	others OtherBlockSink
	// blockAddress caches [listEntry.block] for a state file's instances.
	blockAddress string
	// rule is the memory for [StateObject.Rule], which a state file's instances share.
	rule RuleValues
}

func (e *listEntry) isData() bool { return e.mode == "data" }

// wanted reports whether the entry is of a type that this package reads, or its type has not been read yet.
func (e *listEntry) wanted() bool {
	isManaged := e.mode == "" || e.mode == "managed"
	switch e.kind {
	case "", tfconfig.GroupType, tfconfig.ResourceGroupType, applicationGroupType,
		"azurerm_subnet", "azurerm_network_interface":
		return isManaged || e.inState && e.isData()
	case tfconfig.RuleType, awsRuleType, tfconfig.AzAPIType, tfconfig.AzAPIUpdateType, tfconfig.AzAPIActionType:
		return isManaged
	}
	return isManaged && (!e.inState || tfconfig.IsDeployment(e.kind) || hasPlaces(e.kind))
}

// read reads one entry, and returns nil if it is not wanted. Terraform writes the type first, so an unwanted
// payload is skipped without buffering. If stream is not nil, it may be called to read the payload from dec.
func (e listEntry) read(
	dec *jsontext.Decoder, payload string, stream func(dec *jsontext.Decoder, kind string) error,
) (*listEntry, error) {
	err := members(dec, func(key string) error {
		var into any
		switch {
		case !e.wanted() && (key == payload || e.others == nil):
		case key == payload && stream != nil && e.mode != "" && e.kind != "" && e.name != "":
			return stream(dec, e.kind)
		case key == payload:
			into = &e.payload
		default:
			into = e.field(key)
		}
		if into == nil {
			return dec.SkipValue()
		}
		return json.UnmarshalDecode(dec, into)
	})
	if e.others != nil && !e.wanted() && !e.isData() {
		e.others.AddOtherBlock(tfconfig.StripKeys(e.block()))
	}
	if err != nil || e.kind == "" || !e.wanted() {
		return nil, err
	}
	return &e, nil
}

func (e *listEntry) field(key string) any {
	switch key {
	case "address":
		return &e.address
	case "module", "module_address":
		return &e.module
	case "mode":
		return &e.mode
	case "type":
		return &e.kind
	case "name":
		return &e.name
	case "index":
		return &e.index
	case "deposed", "deposed_key":
		return &e.deposed
	case "sensitive_values":
		return &e.sensitive
	case "depends_on":
		return &e.dependsOn
	}
	return nil
}

// block returns the address without the instance's key. Call it only once the whole entry is read.
func (e *listEntry) block() string {
	if e.blockAddress == "" {
		e.blockAddress = e.joinBlock()
	}
	return e.blockAddress
}

func (e *listEntry) joinBlock() string {
	if e.isData() {
		return tfconfig.JoinAddress(e.module, "data."+e.kind+"."+e.name)
	}
	return tfconfig.JoinAddress(e.module, e.kind+"."+e.name)
}

func (e *listEntry) resource() Resource {
	address := e.address
	// A state file has no addresses, and Terraform 0.12 shows partial addresses.
	if address == "" || !strings.HasPrefix(address, e.module) || e.index != nil && !strings.HasSuffix(address, "]") {
		address = e.block() + indexSuffix(e.index)
	}
	return Resource{Address: address, Module: e.module, Type: e.kind, Deposed: e.deposed}
}

func indexSuffix(index jsontext.Value) string {
	if index.Kind() == '0' {
		return "[" + string(index) + "]"
	}
	var key string
	if index.Kind() == '"' && json.Unmarshal(index, &key, lenient) == nil {
		return "[" + strconv.Quote(key) + "]"
	}
	return ""
}

// decodePayload fails with errShape for an absent payload, which the JSON library would report as a truncated input.
func (e *listEntry) decodePayload(into any) error {
	if e.payload == nil {
		return errShape
	}
	return json.Unmarshal(e.payload, into, lenient)
}
