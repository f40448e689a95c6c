package tfconfig

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sync/atomic"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

// The work of evaluation is counted in steps. One step costs about as much as handling one element of a
// collection. Unlike a timeout, a limit on steps has the same result on every machine.
const (
	maxValueSize   = 1_000_000
	maxSteps       = 15_000_000    // for one root module in one workspace
	maxSharedSteps = 1_000_000_000 // for all root modules together
	maxEvalDepth   = 20_000        // nesting of expressions, including the locals that they refer to
	bytesPerStep   = 16            // string bytes that count as one step
)

// These costs, in steps, are in proportion to the measured time and memory of each kind of work.
const (
	nodeCost       = 3   // for each node of an expression
	turnCost       = 15  // for each element of a for expression
	callCost       = 30  // for each argument of a function call
	argumentCost   = 3   // for each element of a function's argument
	parsedByteCost = 5   // for each byte that a function parses
	setElementCost = 20  // for each element of a set, since cty sorts a set whenever it is walked
	pairsPerStep   = 32  // to convert a tuple or an object, cty compares the types of every pair of elements
	blockCost      = 30  // for each block in each instance of its module
	instanceCost   = 100 // for each instance of a count or for_each

	// The shared budget is also charged for values that may stay in memory until the command ends.
	keptElementCost  = 30
	keptInstanceCost = 600
)

type sharedBudget struct {
	spent  *atomic.Int64
	cancel context.CancelCauseFunc
	// borrowed is the part of spent that was charged through this sharedBudget. [BorrowBudget] refunds it.
	borrowed atomic.Int64
}

type sharedBudgetKey struct{}

// ShareBudget returns a context under which all configurations share one budget. When it runs out, the context
// is canceled with an error that names the limit, so no result depends on the order of the root modules.
func ShareBudget(ctx context.Context) context.Context {
	if ctx.Value(sharedBudgetKey{}) != nil {
		return ctx
	}
	ctx, cancel := context.WithCancelCause(ctx)
	return context.WithValue(ctx, sharedBudgetKey{}, &sharedBudget{spent: new(atomic.Int64), cancel: cancel})
}

// BorrowBudget returns a context for a short-lived configuration, such as that of an old commit. Its work is
// charged to the shared budget, and repay refunds the charges, so a long Git history does not use up the budget.
func BorrowBudget(ctx context.Context) (_ context.Context, repay func()) {
	lender := newBudget(ctx).shared
	loan := &sharedBudget{spent: lender.spent, cancel: lender.cancel}
	return context.WithValue(ctx, sharedBudgetKey{}, loan), func() { loan.spent.Add(-loan.borrowed.Swap(0)) }
}

// budget limits the work of one evaluation. A value that would cost too much becomes unknown, which is always safe.
type budget struct {
	ctx          context.Context
	shared       *sharedBudget
	spent, depth int
	// notes holds a message about the first expression that exceeded a limit.
	notes []string
}

func newBudget(ctx context.Context) *budget {
	shared, isShared := ctx.Value(sharedBudgetKey{}).(*sharedBudget)
	if !isShared {
		shared = &sharedBudget{spent: new(atomic.Int64), cancel: func(error) {}}
	}
	return &budget{ctx: ctx, shared: shared}
}

// spend charges for some steps, and reports whether the work may be done.
func (b *budget) spend(steps int, at hcl.Range) bool {
	if steps > maxSteps-b.spent {
		b.noteLimit(at)
		return false
	}
	b.spent += steps
	b.spendShared(steps)
	return b.ctx.Err() == nil
}

// spendOnInstances charges for count instances, including their memory and that of the rule that each may declare.
func (b *budget) spendOnInstances(count int, at hcl.Range) bool {
	if !b.spend(count*instanceCost, at) {
		return false
	}
	b.spendShared(count * keptInstanceCost)
	return true
}

func (b *budget) spendShared(steps int) {
	b.shared.borrowed.Add(int64(steps))
	if b.shared.spent.Add(int64(steps)) > maxSharedSteps && b.ctx.Err() == nil {
		b.shared.cancel(overLimit(
			fmt.Sprintf("evaluating the root modules takes more than the limit of %d steps", maxSharedSteps)))
	}
}

func (b *budget) noteLimit(at hcl.Range) {
	if b.notes == nil {
		b.notes = []string{fmt.Sprintf("%s:%d was not evaluated, nor perhaps other expressions: "+
			"it passes the limit of %d elements in a value or %d steps in all",
			at.Filename, at.Start.Line, maxValueSize, maxSteps)}
	}
}

// surcharge returns the steps that one kind of use of a value costs, in addition to the value's size.
type surcharge func(v cty.Value, w weight) int

func toHold(cty.Value, weight) int { return 0 }

func toConvert(_ cty.Value, w weight) int { return w.pairs / pairsPerStep }

func toLoopOver(v cty.Value, _ weight) int { return turnCost * length(v) }

func toPass(v cty.Value, w weight) int { return callCost + argumentCost*w.size + toConvert(v, w) }

func toParse(v cty.Value, w weight) int { return parsedByteCost*length(v) + toPass(v, w) }

// toKeep charges the shared budget for the memory of a whole argument or local, which may stay cached.
func (b *budget) toKeep(_ cty.Value, w weight) int {
	b.spendShared(w.size * keptElementCost)
	return 0
}

// length counts the elements of a collection or the bytes of a string. It is 1 for any other value.
func length(v cty.Value) int {
	v, _ = v.Unmark()
	switch text, isString := AsString(v); {
	case isString:
		return len(text)
	case isCollection(v):
		return v.LengthInt()
	}
	return 1
}

// admit charges for the size and the use of v, and returns v. It returns an unknown value if either exceeds a limit.
func (b *budget) admit(v cty.Value, use surcharge, at hcl.Range) cty.Value {
	var w weight
	w.add(v)
	if w.size > min(maxValueSize, maxSteps-b.spent) {
		b.noteLimit(at)
		b.spend(min(w.size, maxValueSize, maxSteps-b.spent), at) // measuring the value was work too
		return cty.DynamicVal
	}
	if !b.spend(w.size, at) || !b.spend(use(v, w), at) {
		return cty.DynamicVal
	}
	return v
}

// weight counts a value's elements at every level, and the pairs of elements that a type conversion compares.
type weight struct{ size, pairs int }

// hugeNumber matches a short string that would convert to millions of digits.
var hugeNumber = regexp.MustCompile(`^[-+]?[\d.]+[eEpP][-+]?\d{7,}$`)

// add adds the weight of v. It stops at maxValueSize, since a small value with shared parts can take very long to walk.
func (w *weight) add(v cty.Value) {
	if w.size > maxValueSize {
		return
	}
	v, _ = v.Unmark()
	w.size++
	switch t := v.Type(); {
	case !v.IsKnown() || v.IsNull() || length(v) == 0:
		w.addType(t)
	case t == cty.String && hugeNumber.MatchString(v.AsString()):
		w.size += maxValueSize
	case t == cty.String:
		w.size += len(v.AsString()) / bytesPerStep
	case t == cty.Number:
		exponent := v.AsBigFloat().MantExp(nil) // how long the number is when written out
		w.size += max(exponent, -exponent) / bytesPerStep
	case t.IsObjectType():
		w.pairs += v.LengthInt() * v.LengthInt()
		for name := range t.AttributeTypes() { // Elements would sort the names
			w.size += len(name) / bytesPerStep
			w.add(v.GetAttr(name))
		}
	case v.CanIterateElements():
		if t.IsTupleType() {
			w.pairs += v.LengthInt() * v.LengthInt()
		} else if t.IsSetType() {
			w.size += v.LengthInt() * setElementCost
		}
		v.ForEachElement(func(_, element cty.Value) (stop bool) {
			w.add(element)
			return w.size > maxValueSize
		})
	}
}

// addType weighs a value that has no elements, but whose type may still be large.
func (w *weight) addType(t cty.Type) {
	var parts []cty.Type
	switch {
	case w.size > maxValueSize:
	case t.IsCollectionType():
		parts = []cty.Type{t.ElementType()}
	case t.IsTupleType():
		parts = t.TupleElementTypes()
	case t.IsObjectType():
		parts = slices.Collect(maps.Values(t.AttributeTypes()))
	}
	w.size += len(parts)
	for _, part := range parts {
		w.addType(part)
	}
}
