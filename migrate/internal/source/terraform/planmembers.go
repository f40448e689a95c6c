package terraform

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// readMember reads a top-level member that only a plan has, and skips any other. Other formats use the same keys
// for other things, so it goes by the kind of value too.
func (p *Plan) readMember(dec *jsontext.Decoder, key string) error {
	switch kind := dec.PeekKind(); {
	case key == "resource_changes":
		return elements(dec, func() error { return p.read(dec) })
	case key == "resource_drift" && kind == '[':
		return elements(dec, func() error { return p.Drift.read(dec) })
	case key == "deferred_changes" && kind == '[':
		return elements(dec, func() error {
			return member(dec, "resource_change", func() error { return p.Deferred.read(dec) })
		})
	case key == "action_invocations" && kind == '[':
		return elements(dec, func() error { return p.readInvocation(dec) })
	case key == "configuration" && kind == '{':
		return member(dec, "root_module", func() error { return p.readConfiguration(dec) })
	case key == "variables" && kind == '{':
		return json.UnmarshalDecode(dec, &p.Variables)
	case key == "errored" && kind == 't':
		p.Errored = true
		p.Incomplete = true
	case key == "complete" && kind == 'f':
		p.Incomplete = true
	}
	return dec.SkipValue()
}

// addPrior takes an instance of the prior state.
func (p *Plan) addPrior(e *entry, values markable) error {
	if lookup, ok := values.(*GroupValues); ok && e.isData() {
		p.Lookups = append(p.Lookups, lookup)
		return nil
	}
	if in := instanceOf(e.resource(), values); in.Group != nil || in.Rule != nil {
		in.DependsOn = e.dependsOn
		p.Prior = append(p.Prior, in)
	} else if !isSurrounding(e.kind) {
		p.Writers = append(p.Writers, Writer{Address: in.Address, Writes: writesOf(e.kind, values)})
	}
	return nil
}
