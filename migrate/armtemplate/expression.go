package armtemplate

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	tokenPattern       = regexp.MustCompile(`'(?:[^']|'')*'|[\w-]+|\S`)
	placeholderPattern = regexp.MustCompile(`\{[^{}]*\}`)
)

// parser evaluates an expression as it reads it.
type parser struct {
	scope  *Scope
	tokens []string
	// unclosed is set if a parenthesis or a bracket was not closed.
	unclosed bool
}

func evaluateExpression(scope *Scope, text string) any {
	p := parser{scope: scope, tokens: tokenPattern.FindAllString(text, -1)}
	value := p.expression()
	if len(p.tokens) > 0 || p.unclosed {
		return Unknown
	}
	return value
}

func (p *parser) next() string {
	if len(p.tokens) == 0 {
		return ""
	}
	token := p.tokens[0]
	p.tokens = p.tokens[1:]
	return token
}

// take skips the next token if it equals the given token, and reports whether it did.
func (p *parser) take(token string) bool {
	return len(p.tokens) > 0 && p.tokens[0] == token && p.next() == token
}

func (p *parser) closeWith(token string) { p.unclosed = !p.take(token) || p.unclosed }

func (p *parser) expression() any {
	if p.scope.depth == maxDepth {
		return Unknown
	}
	p.scope.depth++
	defer func() { p.scope.depth-- }()
	value := p.operand()
	for {
		switch {
		case p.take("."):
			value = p.scope.required(value, p.next())
		case p.take("["):
			value = p.scope.index(value, asText(p.expression()))
			p.closeWith("]")
		default:
			return value
		}
	}
}

func (p *parser) operand() any {
	token := p.next()
	if len(token) >= 2 && token[0] == '\'' {
		return strings.ReplaceAll(token[1:len(token)-1], "''", "'")
	}
	if number, err := strconv.Atoi(token); err == nil {
		return float64(number)
	}
	if !p.take("(") || p.take(")") { // no function without arguments is known
		return Unknown
	}
	args := []any{p.expression()}
	for p.take(",") {
		args = append(args, p.expression())
	}
	p.closeWith(")")
	return p.scope.call(strings.ToLower(token), args)
}

func (s *Scope) index(collection any, key string) any {
	list, isList := collection.([]any)
	if !isList {
		return s.required(collection, key)
	}
	if i, err := strconv.Atoi(key); err == nil && 0 <= i && i < len(list) {
		return s.Evaluate(list[i])
	}
	return Unknown
}

func (s *Scope) call(function string, args []any) any {
	first := asText(args[0])
	switch {
	case function == "concat":
		return concat(args)
	case function == "parameters" && first != "" && !strings.Contains(first, Unknown):
		return s.parameter(first)
	case function == "resourceid":
		return s.resourceID(args)
	case s.exportedFrom != "":
		return Unknown
	case function == "variables":
		return s.required(Member(s.template, "variables"), first)
	case function == "format":
		return format(first, args[1:])
	case function == "tolower", function == "toupper", function == "string": // Azure ignores the case of names
		return first
	}
	return Unknown
}

// concat joins the arguments as lists if all are lists, and otherwise as strings.
func concat(args []any) any {
	var list []any
	var text strings.Builder
	allLists := true
	for _, arg := range args {
		elements, isList := arg.([]any)
		allLists = allLists && isList
		list = append(list, elements...)
		text.WriteString(asText(arg))
		if len(list)+text.Len() > maxLength {
			return Unknown
		}
	}
	if allLists {
		return list
	}
	return text.String()
}

func format(layout string, args []any) string {
	length := len(layout)
	return placeholderPattern.ReplaceAllStringFunc(layout, func(placeholder string) string {
		i, err := strconv.Atoi(strings.Trim(placeholder, "{}"))
		if err != nil || i < 0 || i >= len(args) {
			return Unknown
		}
		text := asText(args[i])
		length += len(text)
		if length > maxLength {
			return Unknown
		}
		return text
	})
}

// resourceID evaluates resourceId([subscription,] [resource group,] type, names...). Unless the template is an
// export, the id omits the leading parts that are not given, as in /providers/Microsoft.Network/….
func (s *Scope) resourceID(args []any) string {
	prefix := s.exportedFrom
	typeAt := slices.IndexFunc(args, func(arg any) bool { return strings.Contains(asText(arg), "/") })
	switch {
	case typeAt == 1 && prefix == "":
		prefix = "/resourceGroups/" + asText(args[0])
	case typeAt == 2 && prefix == "":
		prefix = "/subscriptions/" + asText(args[0]) + "/resourceGroups/" + asText(args[1])
	case typeAt != 0:
		return Unknown
	}
	types := strings.Split(asText(args[typeAt]), "/")
	names := args[typeAt+1:]
	if len(types) != len(names)+1 {
		return Unknown
	}
	parts := []string{prefix, "providers", types[0]}
	for i, name := range names {
		parts = append(parts, types[i+1], asText(name))
	}
	return strings.Join(parts, "/")
}
