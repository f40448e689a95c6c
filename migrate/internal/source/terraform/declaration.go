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

// Declaration is a resource block from the "configuration" section of a plan's JSON. That section leaves out
// dynamic blocks and ignore_changes.
type Declaration struct {
	// Address has no instance keys.
	Address string
	// Kind is KindOther where an azapi type is not constant.
	Kind tfconfig.Kind
	// Repeated is set if the block, or a module call above it, has count or for_each.
	Repeated bool
	// InlineNames holds the names of the inline rules. It is nil unless the rules are constants, and empty for
	// "security_rule = []".
	InlineNames []string
	// References maps each argument to the managed resources of the same module that it refers to, by address
	// without instance keys. The key for an argument of a nested block is "block.argument".
	References map[string][]string
	// Indirect is set if the block may have dependencies that DependsOn lacks: through a local value, a module, a
	// data source, count or for_each.
	Indirect bool
	// IDs maps each argument that refers only to one instance's id, such as a.b[0].id, to that instance's address
	// within the module.
	IDs map[string]string
	// DependsOn holds the resources and modules that the block refers to, by address without instance keys. It
	// includes the depends_on entries of the block and of the module calls above it.
	DependsOn []string

	// constants has a key for each argument that an NSG or a rule sets, with its value if that is a constant.
	constants map[string]jsontext.Value
}

// Sets reports whether an NSG's or a rule's block sets an argument to anything but a constant null. d may be nil.
func (d *Declaration) Sets(argument string) bool {
	if d == nil {
		return false
	}
	_, set := d.constants[argument]
	return set
}

// GroupsOf returns the addresses, without instance keys, of the NSG resources that the rule at the given address
// refers to.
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

// configuredModule is a module in a plan's "configuration".
type configuredModule struct {
	address string
	// declarations holds the managed resources of the module and of all modules that it calls.
	declarations []*Declaration
}

// configuredBlock is a resource, or the call of a module.
type configuredBlock struct {
	Mode        string           `json:"mode"`
	Type        string           `json:"type"`
	Name        string           `json:"name"`
	Expressions jsontext.Value   `json:"expressions"`
	Module      configuredModule `json:"module"`
	DependsOn   []string         `json:"depends_on"`
	Count       jsontext.Value   `json:"count_expression"`
	ForEach     jsontext.Value   `json:"for_each_expression"`
}

type configuredExpression struct {
	Constant   jsontext.Value `json:"constant_value"`
	References []string       `json:"references"`
}

func (p *Plan) readConfiguration(dec *jsontext.Decoder) error {
	var root configuredModule
	err := root.UnmarshalJSONFrom(dec)
	p.Declarations = make(map[string]*Declaration, len(root.declarations))
	for _, d := range root.declarations {
		p.Declarations[d.Address] = d
	}
	return err
}

// UnmarshalJSONFrom decodes one block at a time, since the constants in a block's expressions can be large.
func (m *configuredModule) UnmarshalJSONFrom(dec *jsontext.Decoder) error {
	return members(dec, func(key string) error {
		switch key {
		case "resources":
			return elements(dec, func() error { return m.readBlock(dec, "") })
		case "module_calls":
			return members(dec, func(name string) error {
				return m.readBlock(dec, tfconfig.JoinAddress(m.address, "module."+name))
			})
		}
		return dec.SkipValue()
	})
}

// readBlock reads a resource or, if the address in called is set, a call of that module. A call's count,
// for_each and depends_on apply to every resource below the call.
func (m *configuredModule) readBlock(dec *jsontext.Decoder, called string) error {
	b := configuredBlock{Module: configuredModule{address: called}}
	err := json.UnmarshalDecode(dec, &b)
	declarations := b.Module.declarations
	if called == "" && (b.Mode == "" || b.Mode == "managed") {
		declarations = []*Declaration{newDeclaration(b, m.address)}
	}
	for _, d := range declarations {
		d.Repeated = d.Repeated || b.Count != nil || b.ForEach != nil
		d.Indirect = d.Indirect || d.Repeated
		for _, address := range b.DependsOn {
			d.DependsOn = append(d.DependsOn, tfconfig.JoinAddress(m.address, tfconfig.StripKeys(address)))
		}
	}
	m.declarations = append(m.declarations, declarations...)
	return err
}

// newDeclaration reads a resource's arguments. It skips an argument whose JSON has an unexpected shape.
func newDeclaration(b configuredBlock, module string) *Declaration {
	d := &Declaration{
		Address:    tfconfig.JoinAddress(module, b.Type+"."+b.Name),
		References: map[string][]string{}, IDs: map[string]string{}, constants: map[string]jsontext.Value{},
	}
	var arguments map[string]jsontext.Value
	_ = json.Unmarshal(b.Expressions, &arguments, lenient)
	d.addArguments(module, "", arguments)

	var armType string
	_ = json.Unmarshal(d.constants["type"], &armType, lenient)
	d.Kind = tfconfig.KindOf(b.Type, armType)
	if d.Kind == tfconfig.KindOther { // other constants are of no use, and may be large or secret
		maps.DeleteFunc(d.constants, func(name string, _ jsontext.Value) bool { return name != mergeArgument })
	}
	var rules []providerRule
	if json.Unmarshal(d.constants[tfconfig.RulesArgument], &rules, lenient) == nil {
		d.InlineNames = lists.Map(rules, func(r providerRule) string { return r.Name })
	}
	return d
}

func (d *Declaration) addArguments(module, prefix string, arguments map[string]jsontext.Value) {
	for name, raw := range arguments {
		name = prefix + name
		var x configuredExpression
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
			d.constants[name] = x.Constant
		}
		d.Indirect = d.Indirect || slices.ContainsFunc(x.References, func(ref string) bool {
			return isIndirect(module, ref)
		})
		if to := resourcesIn(module, x.References); to != nil {
			d.References[name] = append(d.References[name], to...)
			d.DependsOn = append(d.DependsOn, to...)
			if instance, ok := soleID(x.References); ok {
				d.IDs[name] = instance
			}
		}
	}
}

// isIndirect reports whether a reference may depend on a resource that it does not name. A root variable cannot.
func isIndirect(module, reference string) bool {
	switch root, _, _ := strings.Cut(reference, "."); root {
	case "local", "module", "data", "ephemeral":
		return true
	case "var":
		return module != ""
	}
	return false
}

// soleID returns the instance a.b[0] for an expression that is only a.b[0].id. Terraform lists
// that expression's references as a.b[0].id, a.b[0] and a.b.
func soleID(references []string) (instance string, ok bool) {
	instance, ok = strings.CutSuffix(references[0], ".id")
	toAnother := func(ref string) bool { return !strings.HasPrefix(references[0], ref) }
	return instance, ok && !slices.ContainsFunc(references, toAnother)
}

// resourcesIn picks the managed resources from a list of references.
func resourcesIn(module string, references []string) []string {
	var resources []string
	for _, ref := range references {
		// Every resource type has a "_" after the provider's name. Prefixes such as var, each and data have none.
		if p := strings.Split(tfconfig.StripKeys(ref), "."); len(p) >= 2 && strings.Contains(p[0], "_") {
			resources = append(resources, tfconfig.JoinAddress(module, p[0]+"."+p[1]))
		}
	}
	slices.Sort(resources)
	return slices.Compact(resources)
}
