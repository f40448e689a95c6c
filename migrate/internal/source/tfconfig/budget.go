package tfconfig

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
)

// Evaluation is paid for in units of about one element of a collection. Counting
// them, and not seconds, gives the same answer on every machine.
const (
	// maxValueSize bounds one value, and maxWork all that is evaluated together.
	maxValueSize = 1_000_000
	maxWork      = 15_000_000

	bytesPerUnit = 16 // of a string
	// To convert a tuple or an object, cty compares the types of every pair of
	// its elements.
	pairsPerUnit = 32
)

// What other work costs, in proportion to the time and memory that it was seen to take.
const (
	nodeCost       = 3   // of an expression
	turnCost       = 15  // of a for expression
	callCost       = 30  // of a function
	argumentCost   = 3   // for each unit of a function's argument
	parsedByteCost = 5   // of the text that a function takes apart
	setElementCost = 20  // since cty sorts a set whenever it is walked
	blockCost      = 30  // in one instance of its module
	instanceCost   = 100 // of a turn of count or for_each
)

// budget keeps evaluation small and lets it be cancelled. What it does not pay
// for is unknown, which is always a safe answer.
type budget struct {
	ctx   context.Context
	spent int
	// overrun is the first expression that met a limit.
	overrun *hcl.Range
}

// spend reports whether the work may be done.
func (b *budget) spend(units int, at hcl.Range) bool {
	if units > maxWork-b.spent {
		b.refuse(at)
		return false
	}
	b.spent += units
	return b.ctx.Err() == nil
}

func (b *budget) refuse(at hcl.Range) {
	if b.overrun == nil {
		b.overrun = new(at)
	}
}

// surcharge is what a use of a value costs on top of its size.
type surcharge func(v cty.Value, w weight) int

func toHold(cty.Value, weight) int { return 0 }

func toConvert(_ cty.Value, w weight) int { return w.pairs / pairsPerUnit }

func toLoopOver(v cty.Value, _ weight) int { return turnCost * length(v) }

func toPass(v cty.Value, w weight) int { return callCost + argumentCost*w.size + toConvert(v, w) }

func toParse(v cty.Value, w weight) int { return parsedByteCost*length(v) + toPass(v, w) }

// length counts the elements of a collection or the bytes of a string, and is 1 for the rest.
func length(v cty.Value) int {
	switch v, _ = v.Unmark(); {
	case isString(v):
		return len(v.AsString())
	case v.IsKnown() && !v.IsNull() && v.CanIterateElements():
		return v.LengthInt()
	}
	return 1
}

// admit returns v if it is small enough and its use can be paid for, and otherwise unknown.
func (b *budget) admit(v cty.Value, use surcharge, at hcl.Range) cty.Value {
	var w weight
	w.add(v)
	if w.size > maxValueSize {
		b.refuse(at)
		b.spent = min(maxWork, b.spent+maxValueSize) // for the weighing
		return cty.DynamicVal
	}
	if w.size > maxWork-b.spent {
		b.spent = maxWork
	}
	if !b.spend(w.size, at) || !b.spend(use(v, w), at) {
		return cty.DynamicVal
	}
	return v
}

// notes tells the user where evaluation gave up.
func (b *budget) notes() []string {
	if b.overrun == nil {
		return nil
	}
	return []string{fmt.Sprintf("%s:%d was not evaluated, nor perhaps other expressions: "+
		"it passes the limit of %d elements in a value or %d steps in all",
		b.overrun.Filename, b.overrun.Start.Line, maxValueSize, maxWork)}
}

// weight is what it costs to handle a value.
type weight struct{ size, pairs int }

// add stops at maxValueSize: values share their parts, so a small one in memory
// can be endless to walk.
func (w *weight) add(v cty.Value) {
	v, _ = v.Unmark()
	w.size++
	switch t := v.Type(); {
	case !v.IsKnown() || v.IsNull():
		w.addType(t)
	case t == cty.String && isHugeNumber(v.AsString()):
		w.size += maxValueSize
	case t == cty.String:
		w.size += len(v.AsString()) / bytesPerUnit
	case t == cty.Number:
		exponent := v.AsBigFloat().MantExp(nil) // how long it is when written out
		w.size += max(exponent, -exponent) / bytesPerUnit
	case t.IsObjectType():
		w.pairs += v.LengthInt() * v.LengthInt()
		for name := range t.AttributeTypes() { // unlike Elements, this does not sort them
			w.size += len(name) / bytesPerUnit
			w.add(v.GetAttr(name))
			if w.size > maxValueSize {
				return
			}
		}
	case v.CanIterateElements():
		w.addElements(v)
	}
}

func (w *weight) addElements(v cty.Value) {
	switch n := v.LengthInt(); {
	case n == 0:
		w.addType(v.Type())
	case v.Type().IsTupleType():
		w.pairs += n * n
	case v.Type().IsSetType():
		w.size += n * setElementCost
	}
	if w.size > maxValueSize {
		return
	}
	for _, element := range v.Elements() {
		w.add(element)
		if w.size > maxValueSize {
			return
		}
	}
}

var hugeNumber = regexp.MustCompile(`^[-+]?[\d.]+[eEpP][-+]?\d{7,}$`)

// isHugeNumber reports whether a short string would convert to millions of digits.
func isHugeNumber(s string) bool { return strings.ContainsAny(s, "eEpP") && hugeNumber.MatchString(s) }

// addType weighs a value that has no elements, but whose type may still be large.
func (w *weight) addType(t cty.Type) {
	var parts []cty.Type
	switch {
	case t.IsCollectionType():
		parts = []cty.Type{t.ElementType()}
	case t.IsTupleType():
		parts = t.TupleElementTypes()
	case t.IsObjectType():
		for _, part := range t.AttributeTypes() {
			parts = append(parts, part)
		}
	}
	for _, part := range parts {
		if w.size++; w.size > maxValueSize {
			return
		}
		w.addType(part)
	}
}
