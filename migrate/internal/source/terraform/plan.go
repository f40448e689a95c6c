package terraform

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// Plan is the part of a plan that concerns security rules.
type Plan struct {
	// Changes is what the apply does.
	Changes
	// Drift holds the changes outside Terraform that the refresh found.
	Drift Changes
	// Deferred is what Terraform leaves to a later plan.
	Deferred Changes
	// Prior is the refreshed state that the plan starts from, including imports. It is empty if cut from the JSON.
	Prior []PriorInstance
	// Lookups holds the NSGs that data sources have read, with their live rules.
	Lookups []*GroupValues
	// SecretIDs holds the prior state's [StateObject.SecretID]s.
	SecretIDs []string
	// Declarations holds the resource blocks of the plan's "configuration", by address without instance keys. It is
	// empty if that section was cut from the JSON.
	Declarations map[string]*Declaration
	// Config is the HCL inside a binary plan, and nil for JSON.
	Config *tfconfig.Config
	// Variables holds the values of the root module's variables.
	Variables tfconfig.Variables
	// Incomplete is set if the plan says that it failed or left something out. OpenTofu does not mark a targeted
	// plan as incomplete.
	Incomplete bool
	// Errored is set if planning failed. Such a plan cannot be applied.
	Errored bool
}

// PriorInstance is an NSG or a rule in a plan's prior state: exactly one of Group and Rule is set.
type PriorInstance struct {
	Resource
	Group *GroupValues
	Rule  *RuleValues
	// DependsOn holds every resource that the instance depends on, directly or not, without instance keys.
	DependsOn []string
}

// Changes holds resources in the plan's order, even the resources that do not change.
type Changes struct {
	// Groups and Rules hold the azurerm resources and their azapi equivalents. A change of
	// type azapi_update_resource patches an NSG or a rule that something else owns.
	Groups   []Change[GroupValues]
	Rules    []Change[RuleValues]
	AWSRules []Change[AWSRuleValues]
	// Network holds the resources that have or attach an NSG, such as subnets, and Application Gateways and locks.
	Network []Change[NetworkValues]
	// Influences holds the other resources whose change may affect an NSG.
	Influences []Influence
	Writers    []Writer
}

// Change is what a plan does to one instance.
type Change[V any] struct {
	Resource
	Action Action
	// Importing is set if the instance is imported first.
	Importing bool
	// ReplacePaths names the attributes that force a replacement.
	ReplacePaths []string
	// Before is nil on create, and After on delete and forget.
	Before, After *V
	// HidesOthers is set for an azapi NSG with ignore_other_items_in_list on its rules. The plan then hides the live
	// rules that the body does not list, but an update still deletes them.
	HidesOthers bool
}

// Action is what happens to an instance.
type Action string

// The actions. Any other action, from a later Terraform, is also written as its steps joined by commas.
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
	// A replacement under "destroy = false" leaves the old object live. Plans list its two steps in either order.
	createThenForget Action = "create,forget"
	forgetThenCreate Action = "forget,create"
)

// Known reports whether a is one of the actions above.
func (a Action) Known() bool {
	return a.Replaces() ||
		slices.Contains([]Action{NoOp, Create, Update, Delete, Forget, createThenForget, forgetThenCreate}, a)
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

// Declaration returns the resource block for an address, or nil. The address may have instance keys.
func (p *Plan) Declaration(address string) *Declaration {
	return p.Declarations[tfconfig.StripKeys(address)]
}

// Addresses returns the addresses of all resources that may concern an NSG, without duplicates.
func (all *Changes) Addresses() []string {
	resources := slices.Concat(resourcesOf(all.Groups), resourcesOf(all.Rules), resourcesOf(all.Network))
	return lists.Unique(slices.Concat(
		lists.Map(resources, func(r Resource) string { return r.Address }),
		lists.Map(all.Influences, func(i Influence) string { return i.Address })))
}

func resourcesOf[V any](changes []Change[V]) []Resource {
	return lists.Map(changes, func(c Change[V]) Resource { return c.Resource })
}

// Skipped returns the instances of the prior state for which a targeted plan has no change.
func (p *Plan) Skipped() []PriorInstance {
	isPlanned := map[Resource]bool{}
	for _, r := range slices.Concat(resourcesOf(p.Groups), resourcesOf(p.Rules)) {
		isPlanned[r] = true
	}
	return lists.Filter(p.Prior, func(prior PriorInstance) bool { return !isPlanned[prior.Resource] })
}

// SkippedBlocks returns the addresses of the NSG and rule blocks of which the plan surely leaves out an instance.
func (p *Plan) SkippedBlocks() []string {
	skipped := map[string]bool{}
	for block, d := range p.Declarations {
		if d.Kind != tfconfig.KindOther && !d.Repeated {
			skipped[block] = true
		}
	}
	for _, r := range slices.Concat(resourcesOf(p.Groups), resourcesOf(p.Rules)) {
		delete(skipped, tfconfig.StripKeys(r.Address))
	}
	for _, prior := range p.Skipped() {
		skipped[tfconfig.StripKeys(prior.Address)] = true
	}
	return slices.Sorted(maps.Keys(skipped))
}

func (p *Plan) addPrior(object StateObject) (err error) {
	instance := PriorInstance{Resource: object.Resource, Rule: object.Rule, DependsOn: object.dependsOn}
	switch {
	case object.SecretID != "":
		p.SecretIDs = append(p.SecretIDs, object.SecretID)
	case object.lookup != nil:
		instance.Group, err = object.lookup()
		p.Lookups = append(p.Lookups, instance.Group)
	case object.Group != nil:
		instance.Group, err = object.Group()
		p.Prior = append(p.Prior, instance)
	case object.Rule != nil:
		p.Prior = append(p.Prior, instance)
	case !isSurrounding(object.Type):
		p.Writers = append(p.Writers, Writer{Address: object.Address, Writes: object.Writes})
	}
	return err
}

// read reads one element of a list of changes.
func (all *Changes) read(dec *jsontext.Decoder) error {
	e, err := listEntry{}.read(dec, "change", nil)
	switch {
	case e == nil:
		return err
	case e.kind == tfconfig.GroupType:
		c, err := decodeChange(e, (*providerGroup).values)
		all.Groups = append(all.Groups, c)
		return err
	case e.kind == tfconfig.RuleType:
		c, err := decodeChange(e, (*providerRule).values)
		all.Rules = append(all.Rules, c)
		return err
	case e.kind == awsRuleType:
		c, err := decodeChange(e, (*AWSRuleValues).values)
		all.AWSRules = append(all.AWSRules, c)
		return err
	case !mayConcernGroups(e):
		return nil
	}
	c, err := decodeChange(e, (*tree).values)
	if err == nil {
		all.addOther(c)
	}
	return err
}

// addOther adds the change of any resource but azurerm's NSGs and rules, and AWS's rules.
func (all *Changes) addOther(c Change[tree]) {
	kind := managedType(c.Type, c.After, c.Before)
	if isNetwork(kind) && c.Type != tfconfig.AzAPIActionType {
		all.Network = append(all.Network, withValues(c, networkValues(c, c.Before), networkValues(c, c.After)))
	}
	if effect, paths, isInfluence := influenceOf(c, kind); isInfluence {
		all.addInfluence(Influence{Address: c.Address, Kind: effect}, paths, c.Before, c.After)
	}
	// A replacement can change the ARM type, so Before and After are read separately.
	groupBefore, ruleBefore := armGroupOrRule(c.Type, c.Before)
	groupAfter, ruleAfter := armGroupOrRule(c.Type, c.After)
	if groupBefore != nil || groupAfter != nil {
		group := withValues(c, groupBefore, groupAfter)
		group.HidesOthers = covers(c.After.texts("ignore_other_items_in_list"), rulesPath)
		all.Groups = append(all.Groups, group)
	}
	if ruleBefore != nil || ruleAfter != nil {
		all.Rules = append(all.Rules, withValues(c, ruleBefore, ruleAfter))
	}
	if !isAzAPI(c.Type) && !tfconfig.IsDeployment(c.Type) {
		return
	}
	if c.Before != nil { // its rules stay protected, but only the planned values attach an NSG
		all.Writers = append(all.Writers, Writer{Address: c.Address, Writes: writerOf(c.Type, c.Before).Writes})
	}
	if c.After != nil {
		writer := writerOf(c.Type, c.After)
		writer.Address = c.Address
		all.Writers = append(all.Writers, writer)
	}
}

// decodeChange decodes a change's "before" and "after" into the type parameter JSON, and converts each to a V.
func decodeChange[JSON, V any](e *listEntry, convert func(*JSON, marking) (*V, error)) (c Change[V], err error) {
	var in struct {
		Actions         []string  `json:"actions"`
		Before          *JSON     `json:"before"`
		After           *JSON     `json:"after"`
		AfterUnknown    Marks     `json:"after_unknown"`
		BeforeSensitive Marks     `json:"before_sensitive"`
		AfterSensitive  Marks     `json:"after_sensitive"`
		ReplacePaths    [][]any   `json:"replace_paths"`
		Importing       *struct{} `json:"importing"`
	}
	if err := e.decodePayload(&in); err != nil || len(in.Actions) == 0 {
		return c, errShape
	}
	c = Change[V]{Resource: e.resource(), Action: Action(strings.Join(in.Actions, ",")), Importing: in.Importing != nil}
	for _, path := range in.ReplacePaths {
		if len(path) > 0 {
			c.ReplacePaths = append(c.ReplacePaths, fmt.Sprint(path[0]))
		}
	}
	c.ReplacePaths = slices.Compact(slices.Sorted(slices.Values(c.ReplacePaths)))
	if in.Before != nil { // Terraform hides the old value too if the new value is sensitive
		sensitive := slices.Concat(in.BeforeSensitive, in.AfterSensitive)
		c.Before, err = convert(in.Before, marking{Sensitive: sensitive, isChange: true})
	}
	if in.After != nil && c.Action != Forget && err == nil {
		m := marking{Unknown: in.AfterUnknown, Sensitive: in.AfterSensitive, isChange: true}
		c.After, err = convert(in.After, m)
	}
	return c, err
}

func withValues[From, To any](c Change[From], before, after *To) Change[To] {
	return Change[To]{
		Resource: c.Resource, Action: c.Action, Importing: c.Importing, ReplacePaths: c.ReplacePaths,
		Before: before, After: after,
	}
}
