package terraform

import (
	"bytes"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// stateResource reads one element of a state file's resources.
func stateResource(dec *jsontext.Decoder, into StateSink) error {
	// Instances are held back, since the module may follow them in a state that a
	// script has edited. Under the wrong address they would get another block's HCL.
	var instances []stateInstance
	others, _ := into.(OtherBlockSink)
	e, err := entry{lookups: true, others: others}.read(dec, "instances", func(e *entry) (err error) {
		instances, err = stateInstances(dec, e.kind)
		return err
	})
	if e == nil {
		return err
	}
	if e.payload != nil {
		instances, err = stateInstances(jsontext.NewDecoder(bytes.NewBuffer(e.payload), lenient), e.kind)
		if err != nil {
			return err
		}
	}
	if !e.isData() {
		into.AddBlock(tfconfig.StripKeys(e.block()))
	}
	for i, in := range instances {
		e.index = in.index
		e.deposed = in.deposed
		if err := into.AddObject(stateObject(e, in.values)); err != nil {
			return err
		}
		instances[i] = stateInstance{}
	}
	return nil
}

// stateInstance is an element of a resource's instances in a state file.
type stateInstance struct {
	index   jsontext.Value
	deposed string
	values  markable
}

func stateInstances(dec *jsontext.Decoder, kind string) ([]stateInstance, error) {
	if kind == awsRuleType {
		return nil, dec.SkipValue()
	}
	var instances []stateInstance
	err := elements(dec, func() error {
		in, err := readStateInstance(dec, kind)
		instances = append(instances, in)
		return err
	})
	return instances, err
}

func readStateInstance(dec *jsontext.Decoder, kind string) (stateInstance, error) {
	var in stateInstance
	var sensitive mask
	err := members(dec, func(key string) error {
		switch key {
		case "index_key":
			index, err := dec.ReadValue()
			in.index = index.Clone()
			return err
		case "deposed":
			var deposed string // a pointer into the instance would move each one to the heap
			err := json.UnmarshalDecode(dec, &deposed)
			in.deposed = deposed
			return err
		case "attributes":
			in.values = newValues(kind)
			if kind == tfconfig.GroupType {
				in.values = new(stateGroup)
			}
			return json.UnmarshalDecode(dec, in.values)
		case "sensitive_attributes":
			return elements(dec, func() error { return readSensitivePath(dec, &sensitive) })
		}
		return dec.SkipValue()
	})
	switch {
	case err != nil:
		return in, err
	case in.values == nil && isSurrounding(kind): // it says nothing about rules, so it stops no run
		return in, nil
	case in.values == nil:
		return in, &nsg.Error{
			Message: "has an instance of " + kind + " with no attributes, or with those of Terraform 0.11",
			Hint:    "run `terraform apply -refresh-only` to bring the state up to date",
		}
	}
	if sensitive.any() {
		in.values.mark(mask{}, sensitive)
	}
	return in, nil
}

// pathStep is one step to a sensitive value. It names an attribute as "x", and an
// element as {"value": 0, "type": "number"}.
type pathStep struct {
	Value tree `json:"value"`
}

func readSensitivePath(dec *jsontext.Decoder, into *mask) error {
	var path []pathStep
	err := json.UnmarshalDecode(dec, &path)
	*into = withPath(*into, path)
	return err
}

// withPath marks one more part. It marks all that is below a step that it cannot follow.
func withPath(m mask, path []pathStep) mask {
	if len(path) == 0 || m.whole {
		return mask{whole: true}
	}
	key := path[0].Value.value
	if _, isAttribute := key.(string); !isAttribute {
		key = path[0].Value.member("value").value
	}
	switch key := key.(type) {
	case string:
		keep(&m.fields, key, withPath(m.fields[key], path[1:]))
	case float64:
		keep(&m.elements, int(key), withPath(m.elements[int(key)], path[1:]))
	default:
		return mask{whole: true}
	}
	return m
}

// stateGroup is an azurerm NSG in a state file, with its mirror left undecoded.
// That is half of a large state, and where rules are standalone nothing needs it.
type stateGroup struct {
	GroupValues
	Mirror jsontext.Value `json:"security_rule"`

	sensitive mask
}

func (g *stateGroup) mark(_, sensitive mask) { g.sensitive = sensitive }

func (g *stateGroup) decode() (*GroupValues, error) {
	v := g.GroupValues
	if len(g.Mirror) > 0 && json.Unmarshal(g.Mirror, &v.Rules, lenient) != nil {
		return nil, errShape
	}
	v.mark(mask{}, g.sensitive)
	return &v, nil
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
