package terraform

import (
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// Declaration is a resource block as a plan's "configuration" shows it. That
// leaves out dynamic blocks and ignore_changes.
type Declaration struct {
	// Address has no instance keys.
	Address string
	// Kind is KindOther where an azapi type is not constant.
	Kind tfconfig.Kind
	// Repeated is set if it, or a module call above it, has count or for_each.
	Repeated bool
	// Inline is set if an NSG has security_rule. Unset, it proves nothing.
	Inline bool
	// InlineNames holds the names of the inline rules, if they are constants. It
	// is nil if not, and empty for "= []".
	InlineNames []string
	// References gives, for each argument, the managed resources of the same
	// module that it refers to, by address without instance keys. An argument
	// of a nested block is there as "block.argument".
	References map[string][]string
	// Indirect is set if it may depend on more than References and DependsOn show:
	// by a local value, a module, a data source, count or for_each.
	Indirect bool
	// Constants has a key for each argument that an NSG or a rule sets, with
	// its value if that is a constant.
	Constants map[string]jsontext.Value
	// IDs gives, for each argument that is the id of one resource instance and
	// refers to nothing else, that instance's address within the module.
	IDs map[string]string
	// DependsOn holds the resources and modules that its depends_on names, or
	// that of a module call above it, by address without instance keys.
	DependsOn []string
}

// Sets reports whether an NSG's or a rule's block has an argument that is not plainly null. d may be nil.
func (d *Declaration) Sets(argument string) bool {
	if d == nil {
		return false
	}
	_, set := d.Constants[argument]
	return set
}

// GroupsOf returns the addresses, without instance keys, of the NSG resources
// from which the rule at an address takes its NSG.
func (p *Plan) GroupsOf(address string) []string {
	if r := p.Config.Resource(address); r != nil {
		return Addresses(r.Groups())
	}
	var groups []string
	if d := p.Declaration(address); d != nil {
		for _, argument := range tfconfig.GroupArguments {
			for _, to := range d.References[argument] {
				if target := p.Declarations[to]; target != nil && target.Kind == tfconfig.KindGroup {
					groups = append(groups, to)
				}
			}
		}
	}
	return groups
}

// Addresses returns the address of each resource.
func Addresses(resources []*tfconfig.Resource) []string {
	return lists.Map(resources, (*tfconfig.Resource).Address)
}

func (p *Plan) readConfiguration(dec *jsontext.Decoder) error {
	all, err := configuredModule(dec, "")
	p.Declarations = make(map[string]*Declaration, len(all))
	for _, d := range all {
		p.Declarations[d.Address] = d
	}
	return err
}

func configuredModule(dec *jsontext.Decoder, module string) ([]*Declaration, error) {
	var all []*Declaration
	err := members(dec, func(key string) error {
		switch key {
		case "resources":
			return elements(dec, func() error {
				e, err := readAnyEntry(dec, "expressions")
				if e != nil {
					e.module = module
					all = append(all, declare(e))
				}
				return err
			})
		case "module_calls":
			return members(dec, func(name string) error {
				called, err := configuredCall(dec, module, name)
				all = append(all, called...)
				return err
			})
		}
		return dec.SkipValue()
	})
	return all, err
}

func configuredCall(dec *jsontext.Decoder, parent, name string) ([]*Declaration, error) {
	var all []*Declaration
	var dependsOn []string
	repeated := false
	err := members(dec, func(key string) (err error) {
		switch key {
		case "module":
			all, err = configuredModule(dec, tfconfig.JoinAddress(parent, "module."+name))
			return err
		case "depends_on":
			return json.UnmarshalDecode(dec, &dependsOn)
		}
		repeated = repeated || key == "count_expression" || key == "for_each_expression"
		return dec.SkipValue()
	})
	for _, d := range all {
		d.Repeated = d.Repeated || repeated
		d.Indirect = d.Indirect || repeated
		d.DependsOn = append(d.DependsOn, blocksIn(parent, dependsOn)...)
	}
	return all, err
}

type expression struct {
	Constant   jsontext.Value `json:"constant_value"`
	References []string       `json:"references"`
}

// declare reads what it can, and passes over an argument of another shape.
func declare(e *entry) *Declaration {
	d := &Declaration{
		Address: e.block(), Repeated: e.repeated, Indirect: e.repeated, DependsOn: blocksIn(e.module, e.dependsOn),
		References: map[string][]string{}, IDs: map[string]string{}, Constants: map[string]jsontext.Value{},
	}
	var arguments map[string]jsontext.Value
	_ = e.decodePayload(&arguments)
	d.addArguments(e.module, "", arguments)

	var armType string
	_ = json.Unmarshal(d.Constants["type"], &armType, lenient)
	d.Kind = tfconfig.KindOf(e.kind, armType)
	if d.Kind == tfconfig.KindOther { // the rest are of no use, and may be large or secret
		maps.DeleteFunc(d.Constants, func(name string, _ jsontext.Value) bool { return name != mergeArgument })
	}
	if constant, set := d.Constants["security_rule"]; set {
		d.Inline = true
		var rules []RuleValues
		if json.Unmarshal(constant, &rules, lenient) == nil {
			d.InlineNames = lists.Map(rules, func(r RuleValues) string { return r.Name })
		}
	}
	return d
}

func (d *Declaration) addArguments(module, prefix string, arguments map[string]jsontext.Value) {
	for name, raw := range arguments {
		name = prefix + name
		var x expression
		var blocks []map[string]jsontext.Value
		if raw.Kind() == '[' {
			_ = json.Unmarshal(raw, &blocks, lenient)
		} else {
			_ = json.Unmarshal(raw, &x, lenient)
		}
		for _, block := range blocks {
			d.addArguments(module, name+".", block)
		}
		if x.Constant.Kind() != 'n' {
			d.Constants[name] = x.Constant
		}
		d.Indirect = d.Indirect || slices.ContainsFunc(x.References, func(ref string) bool {
			return isIndirect(module, ref)
		})
		if to := resourcesIn(module, x.References); to != nil {
			d.References[name] = append(d.References[name], to...)
			if instance, ok := soleID(x.References); ok {
				d.IDs[name] = instance
			}
		}
	}
}

// isIndirect reports whether a reference may lead on to a resource. A root module's variable cannot.
func isIndirect(module, reference string) bool {
	switch root, _, _ := strings.Cut(reference, "."); root {
	case "local", "module", "data", "ephemeral":
		return true
	case "var":
		return module != ""
	}
	return false
}

// soleID reads the references of an expression such as a.b[0].id, which are
// that and then each of its beginnings.
func soleID(references []string) (instance string, ok bool) {
	instance, ok = strings.CutSuffix(references[0], ".id")
	toAnother := func(ref string) bool { return !strings.HasPrefix(references[0], ref) }
	return instance, ok && !slices.ContainsFunc(references, toAnother)
}

func blocksIn(module string, addresses []string) []string {
	return lists.Map(addresses, func(a string) string { return tfconfig.JoinAddress(module, tfconfig.StripKeys(a)) })
}

// resourcesIn picks the managed resources from a list of references.
func resourcesIn(module string, references []string) []string {
	var resources []string
	for _, ref := range references {
		// A provider's name and "_" begin every type, but not var, each or data.
		if p := strings.Split(tfconfig.StripKeys(ref), "."); len(p) >= 2 && strings.Contains(p[0], "_") {
			resources = append(resources, tfconfig.JoinAddress(module, p[0]+"."+p[1]))
		}
	}
	slices.Sort(resources)
	return slices.Compact(resources)
}
