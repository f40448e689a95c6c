package terraform

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// Plan is the part of a plan that concerns security rules.
type Plan struct {
	// Changes is what the apply does.
	Changes
	// Drift is what the refresh found changed since the state was written.
	Drift Changes
	// Deferred is what Terraform leaves to a later plan.
	Deferred Changes
	// Prior is the refreshed state that the plan starts from, with what it
	// imports. A trimmed plan has none, and a targeted one has more here than
	// among its changes.
	Prior []Instance
	// Lookups holds the NSGs that data sources have read, with their live rules.
	Lookups []*GroupValues
	// Declarations is what the plan's "configuration" shows, by address without
	// instance keys. A trimmed plan has none.
	Declarations map[string]*Declaration
	// Config is the HCL inside a binary plan, and nil for JSON.
	Config *tfconfig.Config
	// Variables holds the values of the root module's variables.
	Variables tfconfig.Variables
	// Incomplete is set if the plan says that it failed or left something out.
	// OpenTofu does not say so of a targeted plan.
	Incomplete bool
	// Errored is set if planning failed. Such a plan cannot be applied.
	Errored bool
}

// Changes holds resources in the plan's order, with those that do not change.
type Changes struct {
	// Groups and Rules hold the azurerm resources and their azapi equivalents. A
	// group of type azapi_update_resource patches an NSG that something else owns.
	Groups   []Change[GroupValues]
	Rules    []Change[RuleValues]
	AWSRules []Change[AWSRuleValues]
	// Network holds what NSGs are attached to, and what stands on their subnets.
	Network []Change[NetworkValues]
	// Influences holds the other resources whose change may bear on an NSG.
	Influences []Influence

	// Writers holds the actions and the template deployments.
	Writers []Writer
}

// Writer is an action or a template deployment in a plan.
type Writer struct {
	Address string
	Writes  []Write
	// Places are the subnets and interfaces that the planned action or template puts an NSG on.
	Places []Place
}

// Change is what a plan does to one instance.
type Change[V any] struct {
	Resource
	Action Action
	// Importing is set if the instance is imported first.
	Importing bool
	// ReplacePaths names the attributes that force a replacement.
	ReplacePaths Attributes
	// Before is nil on create, and After on delete and forget.
	Before, After *V
	// HidesOthers is set for an azapi NSG whose plan shows only the live rules that its body lists. An update
	// deletes the rest even so.
	HidesOthers bool
}

// Action is what happens to an instance.
type Action string

// The actions. One that a later Terraform adds is its steps joined by commas.
const (
	NoOp   Action = "no-op"
	Create Action = "create"
	Update Action = "update"
	Delete Action = "delete"
	// Forget drops the instance from the state and leaves it live.
	Forget Action = "forget"
	// DeleteThenCreate and CreateThenDelete are the two orders of a replacement.
	DeleteThenCreate Action = "delete,create"
	CreateThenDelete Action = "create,delete"
	// A replacement under "destroy = false" leaves the old object live. The order is that of the tool.
	createThenForget Action = "create,forget"
	forgetThenCreate Action = "forget,create"
)

// Known reports whether a is one of the actions above.
func (a Action) Known() bool {
	switch a {
	case NoOp, Create, Update, Delete, Forget, DeleteThenCreate, CreateThenDelete, createThenForget, forgetThenCreate:
		return true
	}
	return false
}

// Forgets reports whether the old object leaves the state and stays live, alone or in a replacement.
func (a Action) Forgets() bool { return a.has(Forget) }

// Writes reports whether an object is created or updated.
func (a Action) Writes() bool { return a == Update || a.Creates() }

// Replaces reports whether a is a replacement, in either order.
func (a Action) Replaces() bool { return a == DeleteThenCreate || a == CreateThenDelete }

// Creates reports whether a new object is made, alone or in a replacement.
func (a Action) Creates() bool { return a.has(Create) }

// Deletes reports whether the old object is destroyed, alone or in a replacement.
func (a Action) Deletes() bool { return a.has(Delete) }

func (a Action) has(step Action) bool {
	return slices.Contains(strings.Split(string(a), ","), string(step))
}

// Declaration returns what the configuration shows for an address, which may
// have instance keys, or nil.
func (p *Plan) Declaration(address string) *Declaration {
	return p.Declarations[tfconfig.StripKeys(address)]
}

// read reads one element of a list of changes.
func (all *Changes) read(dec *jsontext.Decoder) error {
	e, err := readAnyEntry(dec, "change")
	if e == nil {
		return err
	}
	switch e.kind {
	case tfconfig.GroupType:
		return appendChange(&all.Groups, e)
	case tfconfig.RuleType:
		return appendChange(&all.Rules, e)
	case awsRuleType:
		return appendChange(&all.AWSRules, e)
	}
	if !mayConcernGroups(e) {
		return nil
	}
	c, err := decodeChange[tree](e)
	if err != nil {
		return err
	}
	all.addNetwork(c)
	all.addInfluence(c)
	all.addAzAPI(c)
	for _, values := range []*tree{c.Before, c.After} {
		if values != nil && (isAzAPI(c.Type) || tfconfig.IsDeployment(c.Type)) {
			writer := Writer{Address: c.Address, Writes: writesOf(c.Type, values)}
			if values == c.After {
				writer.Places = values.writtenPlaces(c.Type)
			}
			all.Writers = append(all.Writers, writer)
		}
	}
	return nil
}

// addAzAPI adds a resource if it is an NSG or a rule. A replacement can change the ARM type, so each side is
// judged alone.
func (all *Changes) addAzAPI(c Change[tree]) {
	groupBefore, ruleBefore := c.Before.translate(c.Type)
	groupAfter, ruleAfter := c.After.translate(c.Type)
	if groupBefore != nil || groupAfter != nil {
		group := withValues(c, groupBefore, groupAfter)
		group.HidesOthers = hidesOthers(c.After)
		all.Groups = append(all.Groups, group)
	}
	if ruleBefore != nil || ruleAfter != nil {
		all.Rules = append(all.Rules, withValues(c, ruleBefore, ruleAfter))
	}
}

// valuesPointer is the pointer to a type of values.
type valuesPointer[V any] interface {
	*V
	markable
}

func appendChange[V any, P valuesPointer[V]](changes *[]Change[V], e *entry) error {
	c, err := decodeChange[V, P](e)
	if err == nil {
		*changes = append(*changes, c)
	}
	return err
}

func decodeChange[V any, P valuesPointer[V]](e *entry) (Change[V], error) {
	var in struct {
		Actions         []string  `json:"actions"`
		Before          *V        `json:"before"`
		After           *V        `json:"after"`
		AfterUnknown    mask      `json:"after_unknown"`
		BeforeSensitive mask      `json:"before_sensitive"`
		AfterSensitive  mask      `json:"after_sensitive"`
		ReplacePaths    [][]any   `json:"replace_paths"`
		Importing       *struct{} `json:"importing"`
	}
	if err := e.decodePayload(&in); err != nil {
		return Change[V]{}, err
	}
	if len(in.Actions) == 0 {
		return Change[V]{}, errShape
	}
	c := Change[V]{
		Resource: e.resource(), Importing: in.Importing != nil,
		Action: Action(strings.Join(in.Actions, ",")), Before: in.Before, After: in.After,
	}
	if c.Action == Forget {
		c.After = nil
	}
	if c.Before != nil {
		P(c.Before).mark(mask{}, in.BeforeSensitive.union(in.AfterSensitive)) // as Terraform hides both sides
	}
	if c.After != nil {
		P(c.After).mark(in.AfterUnknown, in.AfterSensitive)
	}
	for _, path := range in.ReplacePaths {
		if len(path) > 0 {
			if name, ok := path[0].(string); ok {
				c.ReplacePaths = append(c.ReplacePaths, name)
			}
		}
	}
	c.ReplacePaths = slices.Compact(slices.Sorted(slices.Values(c.ReplacePaths)))
	return c, nil
}

func withValues[From, To any](c Change[From], before, after *To) Change[To] {
	return Change[To]{
		Resource: c.Resource, Action: c.Action,
		Importing: c.Importing, ReplacePaths: c.ReplacePaths,
		Before: before, After: after,
	}
}
