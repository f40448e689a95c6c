package rewrite

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"sync"

	"al.essio.dev/pkg/shellescape"
	"github.com/zclconf/go-cty/cty"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// instanceFinder works out the instances of repeated modules, as each needs an import of its own. An extra key does no
// harm, because a workspace skips an instance that it lacks. So where the text does not settle the keys, it takes every
// key that --target, the variables or a state has.
type instanceFinder struct {
	targets          targets
	variables, state func() ([]address, error)
	// assumed holds the keys of each call whose text leaves them open.
	assumed map[*tfconfig.Call][]string
}

var errNoState = errors.New("it was not given")

func newInstanceFinder(targets targets, run *tfconfig.View, state func() ([]string, error)) *instanceFinder {
	variables := func() ([]string, error) { return run.ModuleInstances(), nil }
	if state == nil {
		state = func() ([]string, error) { return nil, errNoState }
	}
	return &instanceFinder{
		targets:   targets,
		variables: parseOnce(variables),
		state:     parseOnce(state),
		assumed:   map[*tfconfig.Call][]string{},
	}
}

func parseOnce(read func() ([]string, error)) func() ([]address, error) {
	return sync.OnceValues(func() (addresses []address, err error) {
		texts, err := read()
		for _, text := range texts {
			if a, ok := parseAddress(text); ok {
				addresses = append(addresses, a)
			}
		}
		return addresses, err
	})
}

// routes returns the ways from the root to each instance of a module. If the
// instances of a call on the way are not known, it returns that call.
func (f *instanceFinder) routes(m *tfconfig.Module) (routes []path, open *tfconfig.Call) {
	if m.Call == nil {
		return []path{nil}, nil
	}
	above, open := f.routes(m.Call.Parent)
	if open != nil {
		return nil, open
	}
	keys, known := f.keys(m.Call)
	if !known {
		return nil, m.Call
	}
	for _, r := range above {
		for _, key := range keys {
			call := level{module: m.Call.Parent, block: &m.Call.Block, reference: "module." + m.Call.Name, key: key}
			routes = append(routes, append(slices.Clone(r), call))
		}
	}
	return routes, nil
}

// keys returns a call's instance keys. A call without count or for_each has the one key cty.NilVal.
func (f *instanceFinder) keys(c *tfconfig.Call) (keys []cty.Value, known bool) {
	if !c.Repeated() {
		return []cty.Value{cty.NilVal}, true
	}
	isCount := c.Attr("count") != nil
	written := writtenKeys{module: c.Parent, isCount: isCount}
	if keys, known := written.keys(cmp.Or(c.Expr("count"), c.Expr("for_each"))); known {
		return keys, true
	}

	fromVariables, _ := f.variables()
	fromState, stateErr := f.state()
	for _, a := range slices.Concat(f.targets, fromVariables, fromState) {
		if key, ok := a.keys[c.Address()]; ok && isCount == (key.Type() == cty.Number) {
			keys = addKeys(keys, key)
		}
	}
	if len(keys) == 0 && stateErr != nil {
		return nil, false
	}
	f.assumed[c] = nil
	for _, key := range keys {
		f.assumed[c] = append(f.assumed[c], index(key))
	}
	return keys, true
}

func index(key cty.Value) string { return "[" + literal(key) + "]" }

// stepsToName tells the user how to supply the instances of a call.
func (f *instanceFinder) stepsToName(c *tfconfig.Call) string {
	key := `["KEY"]`
	if c.Attr("count") != nil {
		key = "[0]"
	}
	var cause string
	if _, err := f.state(); err != nil {
		cause = "The state was not read: " + strings.TrimSuffix(err.Error(), ".") + ". "
	}
	return cause + "Run `nsgtidy migrate --write` with the --var-file that you apply with, " +
		"or with --target " + shellescape.Quote(c.Address()+key) + " for each instance."
}
