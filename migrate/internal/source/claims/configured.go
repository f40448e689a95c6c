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

// configuration is a source's HCL, in the run that goes with its state or plan.
type configuration struct {
	*tfconfig.Config
	tfconfig.Evaluation
	ctx context.Context
	run tfconfig.Run
	// settled holds the addresses of the instances whose HCL has nothing more to claim.
	settled map[string]bool
	// hasOtherVariables holds, by [declared.NameKey], the NSGs that the given variables name
	// otherwise than the state does. The apply must have had other values.
	hasOtherVariables map[nsg.ID]bool
	// allPlanned is set if a plan accounts for every instance.
	allPlanned bool
	released   func() []string
	// blockers caches the first cause found in each block, since a search is slow.
	blockers map[blockerKey]*declared.Expression
}

type blockerKey struct {
	block  *tfconfig.Resource
	fields nsg.Fields
}

// newConfiguration takes the ids of the source's NSGs, by the address of their instance.
func newConfiguration(
	ctx context.Context, config *tfconfig.Config, run tfconfig.Run, groups map[string]nsg.ID,
) *configuration {
	return &configuration{
		Config: config, Evaluation: config.Evaluate(ctx, run, groups),
		ctx: ctx, run: run, settled: map[string]bool{}, hasOtherVariables: map[nsg.ID]bool{},
		released: sync.OnceValue(config.Released), blockers: map[blockerKey]*declared.Expression{},
	}
}

// AddConfig takes the HCL, once the state has been read or found to be missing.
func (c *Collector) AddConfig(ctx context.Context, config *tfconfig.Config, run tfconfig.Run) {
	if !c.isPlan { // a plan has made its moves
		c.followMoves(config)
	}
	groups := make(map[string]nsg.ID, len(c.holders))
	for _, h := range c.holders {
		if h.Deposed == "" {
			groups[h.Address] = h.id
		}
	}
	for _, lookup := range c.lookups {
		if identifies(lookup.GroupID) {
			groups[lookup.Address] = lookup.GroupID
		}
	}
	c.hcl = newConfiguration(ctx, config, run, groups)
	c.hcl.KnowObjects(c.objects())
	if c.hcl.Supplied == c.hcl.Certain {
		return
	}
	for _, h := range c.holders {
		_, fitsWith := groupAt(c.hcl.Supplied, h.Address, h.id)
		_, fitsWithout := groupAt(c.hcl.Certain, h.Address, h.id)
		if fitsWithout && !fitsWith {
			c.hcl.hasOtherVariables[declared.NameKey(h.id)] = true
		}
	}
}

// blocker finds the expression that keeps some fields of an instance's rules unknown. It may return nil.
func (c *configuration) blocker(r *tfconfig.Resource, in tfconfig.Instance, fields nsg.Fields) *declared.Expression {
	key := blockerKey{block: r, fields: fields}
	if found, searched := c.blockers[key]; searched {
		return found
	}
	c.blockers[key] = c.expression(in.FirstUnknown(append(terraform.AttributesOf(fields), "security_rule", "body")...))
	return c.blockers[key]
}

// expression keeps nil as nil.
func (c *configuration) expression(unknown *tfconfig.Unknown) *declared.Expression {
	if unknown == nil {
		return nil
	}
	return &declared.Expression{
		Text: unknown.Text, File: unknown.At.Filename, Line: unknown.At.Start.Line,
		IsVariable: unknown.IsVariable, HasVarFile: c.run.Complete,
	}
}

// locate gives an origin the place of its block, unless it has one. c may be nil.
func (c *configuration) locate(o *nsg.Origin) {
	if c == nil || o.File != "" {
		return
	}
	if r := c.Resource(o.Address); r != nil {
		o.File, o.Line = r.Position()
	}
}

// notes says what could not be seen.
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
