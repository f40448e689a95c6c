package tfconfig

import (
	"errors"
	"math/big"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/go-cty-funcs/cidr"
	"github.com/hashicorp/hcl/v2/ext/tryfunc"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
)

// functions holds the Terraform functions that are evaluated. Each gives the same result as in
// Terraform, or fails. A failed call, or a call of any other function, has an unknown value.
var functions = map[string]function.Function{
	"abs":             stdlib.AbsoluteFunc,
	"alltrue":         boolsFunc(func(list []cty.Value) bool { return !slices.ContainsFunc(list, isNotTrue) }),
	"anytrue":         boolsFunc(func(list []cty.Value) bool { return slices.ContainsFunc(list, cty.True.RawEquals) }),
	"basename":        basenameFunc,
	"can":             tryfunc.CanFunc,
	"ceil":            stdlib.CeilFunc,
	"chomp":           stdlib.ChompFunc,
	"chunklist":       stdlib.ChunklistFunc,
	"cidrhost":        cidr.HostFunc,
	"cidrnetmask":     cidr.NetmaskFunc,
	"cidrsubnet":      cidr.SubnetFunc,
	"cidrsubnets":     cidr.SubnetsFunc,
	"coalesce":        needsValue(coalesceFunc),
	"coalescelist":    needsValue(stdlib.CoalesceListFunc),
	"compact":         stdlib.CompactFunc,
	"concat":          stdlib.ConcatFunc,
	"contains":        stdlib.ContainsFunc,
	"csvdecode":       stdlib.CSVDecodeFunc,
	"distinct":        distinctFunc,
	"element":         stdlib.ElementFunc,
	"endswith":        stringsFunc(strings.HasSuffix),
	"flatten":         stdlib.FlattenFunc,
	"floor":           stdlib.FloorFunc,
	"format":          bounded(stdlib.FormatFunc, formatSize),
	"formatlist":      bounded(stdlib.FormatListFunc, formatSize),
	"index":           indexFunc,
	"join":            bounded(stdlib.JoinFunc, productOfLengths),
	"jsondecode":      jsonDecodeFunc,
	"jsonencode":      stdlib.JSONEncodeFunc,
	"keys":            stdlib.KeysFunc,
	"length":          needsValue(lengthFunc),
	"lookup":          lookupFunc,
	"lower":           stdlib.LowerFunc,
	"max":             stdlib.MaxFunc,
	"merge":           stdlib.MergeFunc,
	"min":             stdlib.MinFunc,
	"one":             oneFunc,
	"parseint":        stdlib.ParseIntFunc,
	"range":           stdlib.RangeFunc,
	"regex":           bounded(stdlib.RegexFunc, productOfLengths),
	"regexall":        bounded(stdlib.RegexAllFunc, productOfLengths),
	"replace":         bounded(replaceFunc, productOfLengths),
	"reverse":         stdlib.ReverseListFunc,
	"setintersection": stdlib.SetIntersectionFunc,
	"setproduct":      bounded(stdlib.SetProductFunc, setProductSize),
	"setsubtract":     stdlib.SetSubtractFunc,
	"setunion":        stdlib.SetUnionFunc,
	"slice":           stdlib.SliceFunc,
	"sort":            stdlib.SortFunc,
	"split":           stdlib.SplitFunc,
	"startswith":      stringsFunc(strings.HasPrefix),
	"strcontains":     stringsFunc(strings.Contains),
	"substr":          stdlib.SubstrFunc,
	"title":           stdlib.TitleFunc,
	"tobool":          stdlib.MakeToFunc(cty.Bool),
	"tolist":          stdlib.MakeToFunc(cty.List(cty.DynamicPseudoType)),
	"tomap":           stdlib.MakeToFunc(cty.Map(cty.DynamicPseudoType)),
	"tonumber":        stdlib.MakeToFunc(cty.Number),
	"toset":           stdlib.MakeToFunc(cty.Set(cty.DynamicPseudoType)),
	"tostring":        stdlib.MakeToFunc(cty.String),
	"trim":            stdlib.TrimFunc,
	"trimprefix":      stdlib.TrimPrefixFunc,
	"trimspace":       stdlib.TrimSpaceFunc,
	"trimsuffix":      stdlib.TrimSuffixFunc,
	"try":             tryfunc.TryFunc,
	"upper":           stdlib.UpperFunc,
	"values":          stdlib.ValuesFunc,
	"yamldecode":      yamlDecodeFunc,
	"zipmap":          stdlib.ZipmapFunc,
}

// listFunctions are the functions that convert a tuple argument to a list or a set.
var listFunctions = []string{
	"chunklist", "compact", "distinct", "join", "setintersection", "setsubtract", "setunion", "sort", "tolist", "toset",
}

// parsingFunctions are the functions that are charged to the [budget] for each byte of their arguments.
var parsingFunctions = []string{"csvdecode", "jsondecode", "regex", "regexall", "split", "yamldecode"}

// asList turns a tuple of one primitive type into a list in linear time. cty's conversion takes quadratic time.
func asList(v cty.Value) cty.Value {
	if !v.Type().IsTupleType() || v.IsMarked() || !v.IsKnown() || v.IsNull() || v.LengthInt() == 0 {
		return v
	}
	types := v.Type().TupleElementTypes()
	if !types[0].IsPrimitiveType() || slices.ContainsFunc(types, func(t cty.Type) bool { return !t.Equals(types[0]) }) {
		return v
	}
	return cty.ListVal(v.AsValueSlice())
}

// integerAsText converts a positive integer to a string. cty's conversion, through a 512-bit float, is slow.
func integerAsText(v cty.Value) cty.Value {
	if v.Type() != cty.Number || v.IsMarked() || !v.IsKnown() || v.IsNull() {
		return v
	}
	if n, accuracy := v.AsBigFloat().Int64(); accuracy == big.Exact && n > 0 {
		return cty.StringVal(strconv.FormatInt(n, 10))
	}
	return v
}

// basenameFunc returns the last element of a path. For a resource id, that is the resource's name.
var basenameFunc = newFunc(func(args []cty.Value) (cty.Value, error) {
	return cty.StringVal(path.Base(args[0].AsString())), nil
}, cty.String)

var errNotEvaluated = errors.New("not evaluated")

// anyArgument is a parameter that accepts any value, even a null or unknown one.
var anyArgument = function.Parameter{
	Type: cty.DynamicPseudoType, AllowNull: true, AllowUnknown: true, AllowDynamicType: true,
}

type implementation func(args []cty.Value) (cty.Value, error)

// newFunc returns a function whose result is unknown if any argument is unknown. impl receives the arguments
// without their marks, such as sensitive, and cty copies the marks to the result.
func newFunc(impl implementation, types ...cty.Type) function.Function {
	params := lists.Map(types, func(t cty.Type) function.Parameter { return function.Parameter{Type: t} })
	return newVariadicFunc(impl, nil, params...)
}

// newVariadicFunc is like [newFunc], but also accepts extra arguments if the parameter further is not nil.
func newVariadicFunc(impl implementation, further *function.Parameter, params ...function.Parameter) function.Function {
	return function.New(&function.Spec{
		Params: params, VarParam: further,
		Type: function.StaticReturnType(cty.DynamicPseudoType),
		Impl: func(args []cty.Value, _ cty.Type) (cty.Value, error) { return impl(args) },
	})
}

// bounded wraps a function whose work or result can be far larger than its arguments. The call fails with
// errOverLimit if estimate, which returns a size in bytes, is too large.
func bounded(f function.Function, estimate func(args []cty.Value) float64) function.Function {
	return newVariadicFunc(func(args []cty.Value) (cty.Value, error) {
		if estimate(args) > maxValueSize*bytesPerStep {
			return cty.NilVal, errOverLimit
		}
		return f.Call(args)
	}, f.VarParam(), f.Params()...)
}

// errNoValue is a failure that Terraform's own function has too. Any other failure may come from our unknown
// values, which lack the types that they have in Terraform.
var errNoValue = errors.New("every argument is null or empty")

// needsValue wraps a function whose failure code uses to test for an empty value, as in try(length(x), 0).
func needsValue(f function.Function) function.Function {
	isFilled := func(v cty.Value) bool { return !IsEmpty(v) }
	return newVariadicFunc(func(args []cty.Value) (cty.Value, error) {
		result, err := f.Call(args)
		if err != nil && !slices.ContainsFunc(args, isFilled) {
			return cty.NilVal, errNoValue
		}
		return result, err
	}, &anyArgument)
}

func productOfLengths(args []cty.Value) float64 {
	product := 1.0
	for _, arg := range args {
		product *= float64(max(1, length(arg)))
	}
	return product
}

func setProductSize(args []cty.Value) float64 {
	return productOfLengths(args) * float64(len(args)) * setElementCost * bytesPerStep
}

// wideVerb matches a format verb whose width or precision has four or more digits.
var wideVerb = regexp.MustCompile(`%[^a-zA-Z%]*\d{4}`)

// formatSize estimates the size of a format call's result, as if every verb printed all arguments for every element.
func formatSize(args []cty.Value) float64 {
	format, _ := args[0].Unmark()
	if wideVerb.MatchString(format.AsString()) {
		return 2 * maxValueSize * bytesPerStep
	}
	var all weight
	longest := 1.0
	for _, arg := range args {
		all.add(arg)
		if arg.Type() != cty.String {
			longest = max(longest, float64(length(arg)))
		}
	}
	return float64(strings.Count(format.AsString(), "%")) * float64(all.size) * longest
}

func stringsFunc(test func(s, part string) bool) function.Function {
	return newFunc(func(args []cty.Value) (cty.Value, error) {
		return cty.BoolVal(test(args[0].AsString(), args[1].AsString())), nil
	}, cty.String, cty.String)
}

func boolsFunc(test func([]cty.Value) bool) function.Function {
	return newFunc(func(args []cty.Value) (cty.Value, error) {
		if !args[0].IsWhollyKnown() {
			return cty.UnknownVal(cty.Bool), nil
		}
		return cty.BoolVal(test(args[0].AsValueSlice())), nil
	}, cty.List(cty.Bool))
}

func isNotTrue(v cty.Value) bool { return !v.RawEquals(cty.True) }

// Terraform's functions below differ from cty's of the same name.

// lengthFunc also takes a string or an object.
var lengthFunc = newFunc(func(args []cty.Value) (cty.Value, error) {
	if args[0].Type() == cty.String {
		return stdlib.Strlen(args[0])
	}
	if args[0].Type().IsObjectType() {
		return cty.NumberIntVal(int64(args[0].LengthInt())), nil
	}
	return stdlib.Length(args[0])
}, cty.DynamicPseudoType)

// lookupFunc also accepts a null default, or no default.
var lookupFunc = newVariadicFunc(func(args []cty.Value) (cty.Value, error) {
	in := args[0]
	key := args[1]
	switch t := in.Type(); {
	case t.IsObjectType() && t.HasAttribute(key.AsString()):
		return in.GetAttr(key.AsString()), nil
	case t.IsMapType() && in.HasIndex(key).True():
		return in.Index(key), nil
	case t.IsObjectType() && len(args) == 3:
		return args[2], nil
	case t.IsMapType() && len(args) == 3:
		return convert.Convert(args[2], t.ElementType())
	}
	return cty.NilVal, errNotEvaluated
}, &anyArgument, function.Parameter{Type: cty.DynamicPseudoType}, function.Parameter{Type: cty.String})

// coalesceFunc also skips empty strings.
var coalesceFunc = newVariadicFunc(func(args []cty.Value) (cty.Value, error) {
	for i, arg := range args {
		if arg.RawEquals(cty.StringVal("")) {
			args[i] = cty.NullVal(cty.String)
		}
	}
	return stdlib.Coalesce(args...)
}, &anyArgument)

// replaceFunc treats a search string between slashes as a regular expression.
var replaceFunc = newFunc(func(args []cty.Value) (cty.Value, error) {
	if old := args[1].AsString(); len(old) > 1 && strings.HasPrefix(old, "/") && strings.HasSuffix(old, "/") {
		return stdlib.RegexReplace(args[0], cty.StringVal(old[1:len(old)-1]), args[2])
	}
	return stdlib.Replace(args[0], args[1], args[2])
}, cty.String, cty.String, cty.String)

// oneFunc returns the only element of a list or a set, or null if it has none.
var oneFunc = newFunc(func(args []cty.Value) (cty.Value, error) {
	switch t := args[0].Type(); {
	case !t.IsListType() && !t.IsSetType() && !t.IsTupleType(), args[0].LengthInt() > 1:
		return cty.NilVal, errNotEvaluated
	case args[0].LengthInt() == 0:
		return cty.NullVal(cty.DynamicPseudoType), nil
	}
	return args[0].AsValueSlice()[0], nil
}, cty.DynamicPseudoType)

// indexFunc finds an element's position.
var indexFunc = newFunc(func(args []cty.Value) (cty.Value, error) {
	if t := args[0].Type(); !t.IsListType() && !t.IsTupleType() {
		return cty.NilVal, errNotEvaluated
	}
	for i, element := range args[0].Elements() {
		switch equal := element.Equals(args[1]); {
		case !equal.IsKnown():
			return cty.UnknownVal(cty.Number), nil
		case equal.True():
			return i, nil
		}
	}
	return cty.NilVal, errNotEvaluated
}, cty.DynamicPseudoType, cty.DynamicPseudoType)

// distinctFunc takes linear time, where cty's takes quadratic.
var distinctFunc = newFunc(func(args []cty.Value) (cty.Value, error) {
	list := args[0]
	switch {
	case !list.IsWhollyKnown():
		return cty.UnknownVal(list.Type()), nil
	case list.LengthInt() == 0:
		return list, nil
	}
	seen := cty.NewValueSet(list.Type().ElementType())
	var kept []cty.Value
	for _, element := range list.Elements() {
		if !seen.Has(element) {
			seen.Add(element)
			kept = append(kept, element)
		}
	}
	return cty.ListVal(kept), nil
}, cty.List(cty.DynamicPseudoType))

// sensitiveMark is the cty mark of a sensitive value, and the only mark in use. [Module.Eval] never sets it.
type sensitiveMark struct{}

var markFunctions = map[string]function.Function{
	"sensitive": markFunc(func(v cty.Value) cty.Value { return v.Mark(sensitiveMark{}) }),
	"nonsensitive": markFunc(func(v cty.Value) cty.Value {
		v, _ = v.Unmark()
		return v
	}),
}

func markFunc(change func(cty.Value) cty.Value) function.Function {
	marked := anyArgument
	marked.AllowMarked = true
	return newVariadicFunc(func(args []cty.Value) (cty.Value, error) { return change(args[0]), nil }, nil, marked)
}
