package rewrite

import (
	"errors"
	"slices"
	"strings"
	"sync"

	"al.essio.dev/pkg/shellescape"
	"github.com/zclconf/go-cty/cty"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// hop is one instance of a module call.
type hop struct {
	call *tfconfig.Call
	key  string // "[0]", or empty
}

func (h hop) String() string { return "module." + h.call.Name + h.key }

// route leads from the root module to one instance of a module.
type route []hop

// address returns the full address of something in that instance.
func (r route) address(inside string) string {
	for _, h := range slices.Backward(r) {
		inside = h.String() + "." + inside
	}
	return inside
}

// instanceFinder works out the instances of repeated modules, as each needs an
// import of its own. A key too many does no harm: a workspace skips an instance
// that it lacks. So where the text leaves the keys open, all other evidence is pooled.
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
func (f *instanceFinder) routes(m *tfconfig.Module) (routes []route, open *tfconfig.Call) {
	if m.Call == nil {
		return []route{nil}, nil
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
			routes = append(routes, append(slices.Clone(r), hop{m.Call, key}))
		}
	}
	return routes, nil
}

// keys returns a call's instance keys, as they are written in an address.
func (f *instanceFinder) keys(c *tfconfig.Call) (keys []string, known bool) {
	if !c.Repeated() {
		return []string{""}, true
	}
	repeat, isCount := argument(&c.Block, "for_each"), c.Attr("count") != nil
	if isCount {
		repeat = argument(&c.Block, "count")
	}
	if values, known := (writtenKeys{module: c.Parent, isCount: isCount}).keys(repeat); known {
		return indexes(values), true
	}

	fromVariables, _ := f.variables()
	fromState, stateErr := f.state()
	var values []cty.Value
	for _, a := range slices.Concat(f.targets, fromVariables, fromState) {
		if key, ok := a.keys[c.Address()]; ok && isCount == (key.Type() == cty.Number) {
			values = addKeys(values, key)
		}
	}
	if len(values) == 0 && stateErr != nil {
		return nil, false
	}
	f.assumed[c] = indexes(values)
	return f.assumed[c], true
}

func indexes(keys []cty.Value) (texts []string) {
	for _, key := range keys {
		texts = append(texts, index(key))
	}
	return texts
}

func index(key cty.Value) string { return "[" + literal(key) + "]" }

// unreadState returns a sentence on why the state was of no use, or nothing if it was read.
func (f *instanceFinder) unreadState() string {
	if _, err := f.state(); err != nil {
		return "The state was not read: " + strings.TrimSuffix(err.Error(), ".") + ". "
	}
	return ""
}

// stepsToName tells the user how to supply the instances of a call.
func (f *instanceFinder) stepsToName(c *tfconfig.Call) string {
	key := `["KEY"]`
	if c.Attr("count") != nil {
		key = "[0]"
	}
	return f.unreadState() + "Run `nsgtidy migrate --write` with the --var-file that you apply with, " +
		"or with --target " + shellescape.Quote(c.Address()+key) + " for each instance."
}
