package claims

import (
	"context"
	"slices"
	"sync"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// configuration is a source's HCL, evaluated with the workspace and the variables of its state or plan.
type configuration struct {
	*tfconfig.Config
	tfconfig.Evaluation
	ctx context.Context
	run tfconfig.Run
	// settled holds the addresses of the instances that are fully claimed, so that [codeOnly] skips them.
	settled map[string]bool
	// hasOtherVariables holds, by [declared.NameKey], the NSGs whose name with the user's variables differs from
	// their name in the state. The apply must have used other values.
	hasOtherVariables map[nsg.ID]bool
	// allPlanned is set if a plan accounts for every instance.
	allPlanned bool
	released   func() []string
	// blockers caches [configuration.blocker], since each search is slow.
	blockers map[blockerKey]*declared.Expression
}

type blockerKey struct {
	block  *tfconfig.Resource
	fields nsg.Fields
}

func newConfiguration(
	ctx context.Context, config *tfconfig.Config, run tfconfig.Run, applied *tfconfig.Applied,
) *configuration {
	return &configuration{
		Config: config, Evaluation: config.Evaluate(ctx, run, applied),
		ctx: ctx, run: run, settled: map[string]bool{}, hasOtherVariables: map[nsg.ID]bool{},
		released: sync.OnceValue(config.Released), blockers: map[blockerKey]*declared.Expression{},
	}
}

// checkVariables adds an NSG to hasOtherVariables if the HCL matches the NSG only without the user's variables.
func (c *configuration) checkVariables(address string, id nsg.ID) {
	if c.Supplied == c.Certain {
		return
	}
	_, fitsWith := groupAt(c.Supplied, address, id)
	_, fitsWithout := groupAt(c.Certain, address, id)
	if fitsWithout && !fitsWith {
		c.hasOtherVariables[declared.NameKey(id)] = true
	}
}

// groupAt returns the instance of an NSG's resource. It returns false if the HCL has no such instance, or names
// the NSG differently. That happens if the apply used other variables, or the indexes of a count have shifted.
func groupAt(view *tfconfig.View, address string, id nsg.ID) (tfconfig.Instance, bool) {
	in, found := view.Instance(address)
	return in, found && declared.Fits(nsg.ID{Name: terraform.Known(in.Text("name"))}, id)
}

// blocker returns the expression that makes the given fields of a block's rules unknown, or nil.
func (c *configuration) blocker(in tfconfig.Instance, fields nsg.Fields) *declared.Expression {
	key := blockerKey{block: in.Resource, fields: fields}
	if _, isSearched := c.blockers[key]; !isSearched {
		c.blockers[key] = in.FirstUnknown(append(terraform.AttributesOf(fields), tfconfig.RulesArgument, "body")...)
	}
	return c.blockers[key]
}

// locate sets an origin's file and line to those of its block, unless the file is set. c may be nil.
func (c *configuration) locate(origin *nsg.Origin) {
	if c == nil || origin.File != "" {
		return
	}
	if r := c.Resource(origin.Address); r != nil {
		origin.File, origin.Line = r.Position()
	}
}

// notes returns notes on the parts of the HCL that could not be read or evaluated.
func (c *configuration) notes() []string {
	notes := slices.Concat(c.run.Variables.Notes, c.Config.Unevaluated(), c.Evaluation.Unevaluated())
	if len(c.Missing) == 0 {
		return notes
	}
	modules := "several modules" // a fresh clone may lack hundreds
	if len(c.Missing) == 1 {
		modules = c.Missing[0].Address()
	}
	return append(notes, "the code of "+modules+" was not found, so only the state was read for that part; "+
		"`terraform get` downloads modules")
}
