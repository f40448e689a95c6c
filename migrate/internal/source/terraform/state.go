package terraform

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

const awsRuleType = "aws_security_group_rule"

// Resource names one instance of a resource.
type Resource struct {
	// Address and Module have their instance keys. The root's Module is empty.
	Address, Module string
	Type            string
	// Deposed is the key of an object that a create-first replacement has yet
	// to destroy, and empty for a current one.
	Deposed string
}

// Instance is an NSG or a rule in a state: exactly one of the two is set. A
// tainted instance is there like any other, since it is still live.
type Instance struct {
	Resource
	Group *GroupValues
	Rule  *RuleValues
	// DependsOn holds every resource that it depends on, directly or not, by
	// address without instance keys. Only `terraform show -json` fills it.
	DependsOn []string
}

// entry is an element of any of the lists of resources that Terraform writes.
// Each list fills some of the fields.
type entry struct {
	address, module  string
	mode, kind, name string
	deposed          string
	index            jsontext.Value
	// payload is the instances, values, change or expressions, as the list has it.
	payload   jsontext.Value
	sensitive mask
	dependsOn []string
	repeated  bool // by count or for_each
	// anyType makes a managed entry of every type wanted.
	anyType bool
	// lookups makes a resource group wanted, and a data source of an NSG, a subnet or an interface.
	lookups bool
	// others, if set, is told of a managed entry that is not wanted.
	others OtherBlockSink
}

func (e *entry) isData() bool { return e.mode == "data" }

// wanted reports whether the entry is, or may yet prove to be, one that we read.
func (e *entry) wanted() bool {
	managed := e.mode == "" || e.mode == "managed"
	switch e.kind {
	case "", tfconfig.GroupType, "azurerm_subnet", "azurerm_network_interface":
		return managed || e.lookups && e.isData()
	case tfconfig.ResourceGroupType:
		return e.lookups || managed && e.anyType
	case tfconfig.RuleType, awsRuleType,
		tfconfig.AzAPIType, tfconfig.AzAPIUpdateType, tfconfig.AzAPIActionType:
		return managed
	}
	return managed && (e.anyType || tfconfig.IsDeployment(e.kind) || hasPlaces(e.kind))
}

// readStateEntry reads one entry of a state, and returns nil if it is not wanted. Terraform
// writes the type first, so the bulk of other resources is skipped unbuffered.
func readStateEntry(dec *jsontext.Decoder, payload string) (*entry, error) {
	return entry{lookups: true}.read(dec, payload, nil)
}

// readAnyEntry is [readStateEntry] for a managed resource of any type.
func readAnyEntry(dec *jsontext.Decoder, payload string) (*entry, error) {
	return entry{anyType: true}.read(dec, payload, nil)
}

// read lets stream, if it is not nil, take the payload straight from dec.
func (e entry) read(dec *jsontext.Decoder, payload string, stream func(*entry) error) (*entry, error) {
	err := members(dec, func(key string) error {
		var into any
		switch {
		case !e.wanted() && (key == payload || e.others == nil):
		case key == payload && stream != nil && e.mode != "" && e.kind != "" && e.name != "":
			return stream(&e)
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

func (e *entry) field(key string) any {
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
	case "count_expression", "for_each_expression":
		e.repeated = true
	}
	return nil
}

func (e *entry) block() string {
	if e.isData() {
		return tfconfig.JoinAddress(e.module, "data."+e.kind+"."+e.name)
	}
	return tfconfig.JoinAddress(e.module, e.kind+"."+e.name)
}

func (e *entry) resource() Resource {
	address := e.address
	// A state file has no addresses, and Terraform 0.12 shows partial ones.
	if address == "" || !strings.HasPrefix(address, e.module) || e.index != nil && !strings.HasSuffix(address, "]") {
		address = e.block() + indexSuffix(e.index)
	}
	return Resource{Address: address, Module: e.module, Type: e.kind, Deposed: e.deposed}
}

// shownState reads the "values" of `terraform show -json`.
func shownState(dec *jsontext.Decoder, add func(*entry, markable) error) error {
	return shownEntries(dec, func(e *entry) error {
		if e.kind == awsRuleType {
			return nil
		}
		values := newValues(e.kind)
		if err := e.decodePayload(values); err != nil {
			return err
		}
		values.mark(mask{}, e.sensitive)
		return add(e, values)
	})
}

// decodePayload keeps an absent payload from passing for the end of the input.
func (e *entry) decodePayload(into any) error {
	if e.payload == nil {
		return errShape
	}
	return json.Unmarshal(e.payload, into, lenient)
}

func shownEntries(dec *jsontext.Decoder, each func(*entry) error) error {
	return member(dec, "root_module", func() error { return shownModule(dec, each) })
}

func shownModule(dec *jsontext.Decoder, each func(*entry) error) error {
	var module string
	var entries []*entry // held back, since the module's address follows them
	err := members(dec, func(key string) error {
		switch key {
		case "address":
			return json.UnmarshalDecode(dec, &module)
		case "child_modules":
			return elements(dec, func() error { return shownModule(dec, each) })
		case "resources":
			return elements(dec, func() error {
				e, err := readStateEntry(dec, "values")
				if e != nil {
					entries = append(entries, e)
				}
				return err
			})
		}
		return dec.SkipValue()
	})
	for i := 0; err == nil && i < len(entries); i++ {
		entries[i].module = cmp.Or(entries[i].module, module)
		err = each(entries[i])
		entries[i] = nil
	}
	return err
}

// markable is the values of any type that we read.
type markable interface{ mark(unknown, sensitive mask) }

func newValues(resourceType string) markable {
	switch resourceType {
	case tfconfig.GroupType:
		return new(GroupValues)
	case tfconfig.RuleType:
		return new(RuleValues)
	}
	return new(tree)
}

// StateSink receives a state's resources as they are read, so that a large state is never held in memory.
type StateSink interface {
	// AddBlock takes the address, without instance keys, of a resource that the state has.
	AddBlock(address string)
	// AddObject takes one instance.
	AddObject(StateObject) error
}

// OtherBlockSink is a [StateSink] that also wants the addresses of the resources that are not read.
type OtherBlockSink interface{ AddOtherBlock(address string) }

// StateObject is an instance in a state: a standalone rule, an NSG, or anything else that may write
// rules or attach an NSG.
type StateObject struct {
	Resource
	Rule *RuleValues
	// Group is set for an NSG, whose id is GroupID. It decodes the NSG's rules, which most runs never need.
	Group   func() (*GroupValues, error)
	GroupID nsg.ID
	// SensitiveTags is set if Terraform marks any of the NSG's tags sensitive.
	SensitiveTags bool
	Writes        []Write
	// Network is set for a resource that has subnets or interfaces.
	Network *NetworkObject
	// Scope has the subscription and the resource group that the object is in, if the state shows them.
	Scope nsg.ID
	// IsLookup is set for a data source, which declares nothing.
	IsLookup bool
}

func stateObject(e *entry, values markable) StateObject {
	in := instanceOf(e.resource(), values)
	object := StateObject{
		Resource: in.Resource, Rule: in.Rule, Writes: writesOf(e.kind, values),
		Network: networkObject(e.kind, values), IsLookup: e.isData(),
	}
	if group, ok := values.(*stateGroup); ok {
		object.Group = group.decode
		object.GroupID = group.Group()
		object.SensitiveTags = group.sensitive.field("tags").any()
	} else if in.Group != nil {
		object.Group = func() (*GroupValues, error) { return in.Group, nil }
		object.GroupID = in.Group.Group()
		object.SensitiveTags = in.Group.Sensitive.Has("tags")
	}
	if object.IsLookup {
		object.Group = nil
	}
	object.Scope = object.GroupID
	if in.Rule != nil {
		object.Scope = in.Rule.Group()
	} else if t, isTree := values.(*tree); isTree && t != nil {
		object.Scope, _ = parseTarget(t.armID())
	}
	return object
}

// isSurrounding reports whether a type is read from a state although it writes no rule.
func isSurrounding(kind string) bool { return hasPlaces(kind) || kind == tfconfig.ResourceGroupType }
