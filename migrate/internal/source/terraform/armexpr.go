package terraform

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// armScope evaluates the expressions that names in an ARM template are made of:
// parameters, variables, concat and format. Any other is a [tfconfig.Gap].
type armScope struct {
	template any
	// given holds the parameters, whose expressions are those of outer. That is nil
	// for a deployment's own template, whose parameters are plain values.
	given any
	outer *armScope
	// steps is what is left to spend, and is shared with the inner scopes.
	steps *int
	depth int
}

// Variables can refer to each other without end, or double a value each time.
const (
	maxARMSteps  = 1_000_000
	maxARMDepth  = 100
	maxARMLength = 10_000
)

func newARMScope(template, parameters any) *armScope {
	return &armScope{template: template, given: parameters, steps: new(maxARMSteps)}
}

func (s *armScope) inner(template, parameters any) *armScope {
	return &armScope{template: template, given: s.evaluate(parameters), outer: s, steps: s.steps}
}

// evaluate resolves a value if it is an expression. It leaves the parts of a list or
// an object for the caller to evaluate as it needs them.
func (s *armScope) evaluate(value any) any {
	if deferred, ok := value.(outerValue); ok {
		return deferred.resolve()
	}
	text, _ := value.(string)
	if !strings.HasPrefix(text, "[") || !strings.HasSuffix(text, "]") {
		return value
	}
	if *s.steps -= len(text); *s.steps < 0 {
		return tfconfig.Gap
	}
	p := armParser{scope: s, tokens: armToken.FindAllString(text[1:len(text)-1], -1)}
	if result := p.expression(); len(p.tokens) == 0 {
		return result
	}
	return tfconfig.Gap
}

// outerValue is a part of a parameter, whose expressions belong to the scope that passed it.
type outerValue struct {
	scope *armScope
	value any
}

func (o outerValue) resolve() any {
	switch v := o.scope.evaluate(o.value).(type) {
	case []any:
		*o.scope.steps -= len(v)
		list := make([]any, len(v))
		for i, element := range v {
			list[i] = outerValue{o.scope, element}
		}
		return list
	case map[string]any:
		*o.scope.steps -= len(v)
		members := make(map[string]any, len(v))
		for name, member := range v {
			members[name] = outerValue{o.scope, member}
		}
		return members
	default:
		return v
	}
}

// text evaluates a value to a string. It gives "" for one that is absent.
func (s *armScope) text(value any) string {
	switch v := s.evaluate(value).(type) {
	case nil:
		return ""
	case string:
		return v
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	}
	return tfconfig.Gap
}

// member evaluates a member that must be there.
func (s *armScope) member(object any, name string) any {
	if value := s.evaluate(lookUp(object, name)); value != nil {
		return value
	}
	return tfconfig.Gap
}

func (s *armScope) parameter(name string) any {
	switch given := lookUp(s.given, name); {
	case given == nil:
		return s.member(lookUp(lookUp(s.template, "parameters"), name), "defaultValue")
	case s.outer == nil:
		return s.member(given, "value")
	default:
		return outerValue{s.outer, s.outer.member(s.outer.evaluate(given), "value")}.resolve()
	}
}

func (s *armScope) call(function string, args []any) any {
	if len(args) == 0 {
		return tfconfig.Gap
	}
	first := s.text(args[0])
	switch strings.ToLower(function) {
	case "parameters":
		if Known(first) != "" {
			return s.parameter(first)
		}
	case "variables":
		return s.member(lookUp(s.template, "variables"), first)
	case "tolower", "toupper", "string": // names are the same in any case
		return first
	case "concat":
		return s.concat(args)
	case "format":
		return s.format(first, args[1:])
	}
	return tfconfig.Gap
}

// concat joins lists, or else strings.
func (s *armScope) concat(args []any) any {
	var list []any
	var text strings.Builder
	allLists := true
	for _, arg := range args {
		elements, isList := arg.([]any)
		list, allLists = append(list, elements...), allLists && isList
		text.WriteString(s.text(arg))
		if len(list)+text.Len() > maxARMLength {
			return tfconfig.Gap
		}
	}
	if allLists {
		return list
	}
	return text.String()
}

var armPlaceholder = regexp.MustCompile(`\{[^{}]*\}`)

func (s *armScope) format(format string, args []any) any {
	length := len(format)
	return armPlaceholder.ReplaceAllStringFunc(format, func(placeholder string) string {
		i, err := strconv.Atoi(strings.Trim(placeholder, "{}"))
		if err != nil || i < 0 || i >= len(args) {
			return tfconfig.Gap
		}
		if length += len(s.text(args[i])); length > maxARMLength {
			return tfconfig.Gap
		}
		return s.text(args[i])
	})
}

var armToken = regexp.MustCompile(`'(?:[^']|'')*'|[\w-]+|\S`)

// armParser evaluates as it reads. Where it cannot go on, it leaves tokens unread.
type armParser struct {
	scope  *armScope
	tokens []string
}

func (p *armParser) take(token string) bool {
	if len(p.tokens) == 0 || p.tokens[0] != token {
		return false
	}
	p.tokens = p.tokens[1:]
	return true
}

func (p *armParser) next() string {
	if len(p.tokens) == 0 {
		return ""
	}
	token := p.tokens[0]
	p.tokens = p.tokens[1:]
	return token
}

func (p *armParser) expression() any {
	if p.scope.depth == maxARMDepth {
		return tfconfig.Gap
	}
	p.scope.depth++
	defer func() { p.scope.depth-- }()
	value := p.operand()
	for {
		switch {
		case p.take("."):
			value = p.scope.member(value, p.next())
		case p.take("["):
			value = p.index(value, p.expression())
			p.take("]")
		default:
			return value
		}
	}
}

func (p *armParser) index(collection, key any) any {
	list, isList := collection.([]any)
	if !isList {
		return p.scope.member(collection, p.scope.text(key))
	}
	if i, err := strconv.Atoi(p.scope.text(key)); err == nil && 0 <= i && i < len(list) {
		return p.scope.evaluate(list[i])
	}
	return tfconfig.Gap
}

func (p *armParser) operand() any {
	token := p.next()
	if len(token) >= 2 && token[0] == '\'' {
		return strings.ReplaceAll(token[1:len(token)-1], "''", "'")
	}
	if number, err := strconv.Atoi(token); err == nil {
		return float64(number)
	}
	if !p.take("(") {
		return tfconfig.Gap
	}
	var args []any
	for more := !p.take(")"); more; more = p.take(",") {
		args = append(args, p.expression())
	}
	if len(args) > 0 {
		p.take(")")
	}
	return p.scope.call(token, args)
}
