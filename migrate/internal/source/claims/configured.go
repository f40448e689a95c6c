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
	// settled holds the addresses of the instances whose HCL has nothing more to claim.
	settled map[string]bool
	// hasOtherVariables holds, by [declared.NameKey], the NSGs to which the given variables give
	// another name than the state does. The apply must have had other values.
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

// checkVariables records if the given variables make a state's NSG into another NSG.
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

// groupAt returns the instance of an NSG's resource. It returns false if the HCL has no such instance, or
// gives it another name: the variables are not those of the apply, or a list has shifted under a count.
func groupAt(view *tfconfig.View, address string, id nsg.ID) (tfconfig.Instance, bool) {
	in, found := view.Instance(address)
	return in, found && declared.Fits(nsg.ID{Name: terraform.Known(in.Text("name"))}, id)
}

// blocker finds the expression that keeps some fields of a block's rules unknown, or returns nil.
func (c *configuration) blocker(in tfconfig.Instance, fields nsg.Fields) *declared.Expression {
	key := blockerKey{block: in.Resource, fields: fields}
	if _, isSearched := c.blockers[key]; !isSearched {
		c.blockers[key] = in.FirstUnknown(append(terraform.AttributesOf(fields), tfconfig.RulesArgument, "body")...)
	}
	return c.blockers[key]
}

// locate gives an origin the file and the line of its block, unless it has a file. c may be nil.
func (c *configuration) locate(origin *nsg.Origin) {
	if c == nil || origin.File != "" {
		return
	}
	if r := c.Resource(origin.Address); r != nil {
		origin.File, origin.Line = r.Position()
	}
}

// notes says what could not be seen of the HCL.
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
