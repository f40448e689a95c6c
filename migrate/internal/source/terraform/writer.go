package terraform

import "github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"

// Writer is an action or a template deployment in a plan.
type Writer struct {
	Address string
	Writes  []Write
}

// addWriter takes an element of a list of changes, of any type.
func (all *Changes) addWriter(e *entry) (err error) {
	switch {
	case tfconfig.IsDeployment(e.kind):
		err = appendWriter[deploymentValues](&all.Writers, e)
	case e.kind == tfconfig.AzAPIActionType, e.kind == tfconfig.AzAPIType:
		err = appendWriter[azapiValues](&all.Writers, e)
	}
	return err
}

func appendWriter[V any, P valuesPointer[V]](writers *[]Writer, e *entry) error {
	c, err := decodeChange[V, P](e)
	for _, values := range []*V{c.Before, c.After} {
		if values != nil {
			*writers = append(*writers, Writer{c.Address, writesOf(e.kind, P(values))})
		}
	}
	return err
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
	} else {
		p.Writers = append(p.Writers, Writer{in.Address, writesOf(e.kind, values)})
	}
	return nil
}
