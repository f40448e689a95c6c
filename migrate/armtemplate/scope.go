// Package armtemplate evaluates the expressions that names and ids in an ARM
// template are made of, such as [concat(parameters('nsg'), '/ssh')].
//
// A template is plain decoded JSON. Evaluation cannot fail: whatever is not
// understood becomes [Unknown], alone or inside a longer string. Start with
// [NewScope] for a template that is deployed, or [NewExportScope] for one that
// Azure exported.
package armtemplate

import (
	"strconv"
	"strings"
)

// Unknown is the placeholder for a value, or a part of a string, that cannot be evaluated.
const Unknown = "\x00"

// These limits stop a template whose variables refer to each other in a cycle, or grow exponentially.
const (
	maxSteps  = 1_000_000
	maxDepth  = 100
	maxLength = 10_000
)

// Scope is a template with its parameters. It is not safe for concurrent use.
type Scope struct {
	template any
	// given holds the parameter values passed to the template. Their expressions are evaluated in outer, the parent
	// template's scope, which is nil for the outermost template.
	given any
	outer *Scope
	// exportedFrom is the id of the resource group that the template was exported from, or "" if it is no export.
	exportedFrom string
	// steps is how much of maxSteps is left. It is shared with the inner scopes.
	steps *int
	depth int
}

// NewScope returns the scope of a deployment, which supports the functions parameters, variables, concat, format
// and resourceId. The parameters argument has the form {"name": {"value": ...}}.
func NewScope(template, parameters any) *Scope {
	return &Scope{template: template, given: parameters, steps: new(maxSteps)}
}

// NewExportScope returns the scope of a template that was exported from the
// resource group with the given id. It knows only the functions that exports
// use: parameters, concat and resourceId.
func NewExportScope(template any, resourceGroupID string) *Scope {
	return &Scope{template: template, exportedFrom: resourceGroupID, steps: new(maxSteps)}
}

// Inner returns the scope of a nested template that has parameters of its own.
func (s *Scope) Inner(template, parameters any) *Scope {
	return &Scope{template: template, given: s.Evaluate(parameters), outer: s, steps: s.steps}
}

// Evaluate resolves a value if it is an expression. It leaves the parts of a
// list or an object for the caller to evaluate as it needs them.
func (s *Scope) Evaluate(value any) any {
	if passed, ok := value.(passedValue); ok {
		return passed.resolve()
	}
	text, _ := value.(string)
	switch {
	case !strings.HasPrefix(text, "[") || !strings.HasSuffix(text, "]"):
		return value
	case strings.HasPrefix(text, "[["): // an escaped bracket
		return text[1:]
	}
	*s.steps -= len(text)
	if *s.steps < 0 {
		return Unknown
	}
	return evaluateExpression(s, text[1:len(text)-1])
}

// Text evaluates a value to a string. It returns "" for nil.
func (s *Scope) Text(value any) string { return asText(s.Evaluate(value)) }

func asText(value any) string {
	switch v := value.(type) {
	case nil:
		return ""
	case string:
		return v
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	}
	return Unknown
}

// Member returns the object's member with the given name, ignoring case, or nil. If the object is a string, it
// is an expression that could not be evaluated, so Member returns [Unknown].
func Member(object any, name string) any {
	if _, isText := object.(string); isText {
		return Unknown
	}
	members, _ := object.(map[string]any)
	if members[name] != nil {
		return members[name]
	}
	for key, value := range members {
		if value != nil && strings.EqualFold(key, name) {
			return value
		}
	}
	return nil
}

// required evaluates an object's member. An absent member is unknown.
func (s *Scope) required(object any, name string) any {
	if value := s.Evaluate(Member(object, name)); value != nil {
		return value
	}
	return Unknown
}

func (s *Scope) parameter(name string) any {
	given := Member(s.given, name)
	switch {
	case given == nil:
		return s.required(Member(Member(s.template, "parameters"), name), "defaultValue")
	case s.outer == nil:
		return s.required(given, "value")
	}
	return passedValue{s.outer, s.outer.required(s.outer.Evaluate(given), "value")}.resolve()
}

// passedValue is all or part of a parameter passed to a nested template, with the scope that must evaluate it.
type passedValue struct {
	scope *Scope
	value any
}

func (p passedValue) resolve() any {
	switch v := p.scope.Evaluate(p.value).(type) {
	case []any:
		*p.scope.steps -= len(v)
		list := make([]any, len(v))
		for i, element := range v {
			list[i] = passedValue{p.scope, element}
		}
		return list
	case map[string]any:
		*p.scope.steps -= len(v)
		members := make(map[string]any, len(v))
		for name, member := range v {
			members[name] = passedValue{p.scope, member}
		}
		return members
	default:
		return v
	}
}
