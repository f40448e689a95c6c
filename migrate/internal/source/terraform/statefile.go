package terraform

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// A state comes in two forms: the state file, and the output of `terraform show -json`.

// readStateResource reads one element of a state file's resources.
func (d *Document) readStateResource(dec *jsontext.Decoder) error {
	into := d.state
	// Buffer the instances, since "module" may come after them in a state that a script has edited. Without the
	// module in their address, they would be matched with another block's HCL.
	instances := d.instances[:0]
	readInstances := func(dec *jsontext.Decoder, kind string) error {
		if kind == awsRuleType {
			return dec.SkipValue()
		}
		return elements(dec, func() error {
			instances = slices.Grow(instances, 1)[:len(instances)+1] // append would clear the memory that read reuses
			return instances[len(instances)-1].read(dec, kind)
		})
	}
	others, _ := into.(OtherBlockSink)
	e, err := listEntry{inState: true, others: others}.read(dec, "instances", readInstances)
	if e == nil {
		return err
	}
	if e.payload != nil {
		if err := readInstances(jsontext.NewDecoder(bytes.NewBuffer(e.payload), lenient), e.kind); err != nil {
			return err
		}
	}
	if !e.isData() {
		into.AddBlock(tfconfig.StripKeys(e.block()))
	}
	d.instances = instances
	for _, in := range instances {
		e.index = in.index
		e.deposed = in.deposed
		e.sensitive = in.sensitive
		if err := into.AddObject(e.object(in.attributes)); err != nil {
			return err
		}
	}
	return nil
}

// stateInstance is an element of a resource's instances in a state file.
type stateInstance struct {
	index      jsontext.Value
	deposed    string
	attributes any
	sensitive  Marks
}

// read overwrites the instance. Rules are the bulk of a large state, so it reuses an earlier rule's memory.
func (in *stateInstance) read(dec *jsontext.Decoder, kind string) error {
	spareRule, hasSpare := in.attributes.(*providerRule)
	*in = stateInstance{}
	err := members(dec, func(key string) error {
		switch key {
		case "index_key":
			index, err := dec.ReadValue()
			in.index = index.Clone()
			return err
		case "deposed":
			return json.UnmarshalDecode(dec, &in.deposed)
		case "attributes":
			if hasSpare && kind == tfconfig.RuleType {
				*spareRule = providerRule{}
				in.attributes = spareRule
			} else {
				in.attributes = newAttributes(kind)
			}
			return json.UnmarshalDecode(dec, in.attributes)
		case "sensitive_attributes":
			return elements(dec, func() error { return in.readSensitivePath(dec) })
		}
		return dec.SkipValue()
	})
	// A resource such as a subnet has no rules, so its missing attributes are not an error.
	if err == nil && in.attributes == nil && !isSurrounding(kind) {
		return &nsg.Error{
			Message: "has an instance of " + kind + " with no attributes, or with the attributes of Terraform 0.11",
			Hint:    "run `terraform apply -refresh-only` to bring the state up to date",
		}
	}
	return err
}

// readSensitivePath reads one path of "sensitive_attributes". A step's value is "x" for an attribute, and
// {"value": 0, "type": "number"} for an element. A step of another form ends the path, which marks all below it.
func (in *stateInstance) readSensitivePath(dec *jsontext.Decoder) error {
	var steps []struct {
		Value any `json:"value"`
	}
	err := json.UnmarshalDecode(dec, &steps)
	var path []string
	for _, step := range steps {
		if element, isElement := step.Value.(map[string]any); isElement {
			step.Value = element["value"]
		}
		key, _ := scalarText(step.Value)
		if key == "" {
			break
		}
		path = append(path, key)
	}
	in.sensitive = append(in.sensitive, path)
	return err
}

// readShownState reads the "values" of `terraform show -json`.
func readShownState(dec *jsontext.Decoder, add func(StateObject) error) error {
	return readShownEntries(dec, func(e *listEntry) error {
		if e.kind == awsRuleType {
			return nil
		}
		attributes := newAttributes(e.kind)
		if err := e.decodePayload(attributes); err != nil {
			return err
		}
		return add(e.object(attributes))
	})
}

func readShownEntries(dec *jsontext.Decoder, each func(*listEntry) error) error {
	return member(dec, "root_module", func() error { return readShownModule(dec, each) })
}

func readShownModule(dec *jsontext.Decoder, each func(*listEntry) error) error {
	var module string
	var entries []*listEntry // buffered, since the module's address comes after them
	err := members(dec, func(key string) error {
		switch key {
		case "address":
			return json.UnmarshalDecode(dec, &module)
		case "child_modules":
			return elements(dec, func() error { return readShownModule(dec, each) })
		case "resources":
			return elements(dec, func() error {
				e, err := listEntry{inState: true}.read(dec, "values", nil)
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
