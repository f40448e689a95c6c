// Package nsgtest builds rules for tests from one line each:
//
//	NAME PRIORITY allow|deny PORTS [from=A] [to=A] [proto=P] [dir=in|out] [sport=PORTS]
//
// A rule is for inbound TCP between any addresses unless the line says otherwise. Commas
// make lists, as in "web 100 allow 80,443 from=10.0.0.0/8". A bad line panics.
package nsgtest

import (
	"strconv"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Text returns a line's values unparsed, for a test that writes the rule as JSON or HCL.
func Text(line string) nsg.RuleText {
	words := strings.Fields(line)
	options := map[string]string{"from": "*", "to": "*", "proto": "Tcp", "dir": "Inbound", "sport": "*"}
	for _, option := range words[4:] {
		key, value, _ := strings.Cut(option, "=")
		if options[key] == "" || value == "" {
			panic("nsgtest: bad option " + option)
		}
		options[key] = value
	}
	priority, _ := strconv.Atoi(words[1]) // nsg.NewRule refuses 0
	return nsg.RuleText{
		Name: words[0], Priority: priority, Protocol: options["proto"],
		Access:           strings.ToUpper(words[2][:1]) + words[2][1:],
		Direction:        strings.TrimSuffix(options["dir"], "bound") + "bound",
		Source:           strings.Split(options["from"], ","),
		SourcePorts:      strings.Split(options["sport"], ","),
		Destination:      strings.Split(options["to"], ","),
		DestinationPorts: strings.Split(words[3], ","),
	}
}

// Rule returns the rule that a line describes.
func Rule(line string) nsg.Rule {
	rule, err := nsg.NewRule(Text(line))
	if err != nil {
		panic("nsgtest: " + line + ": " + err.Error())
	}
	return rule
}

// Rules returns a rule for each line. A semicolon also ends a line.
func Rules(lines ...string) (rules []nsg.Rule) {
	for line := range strings.SplitSeq(strings.Join(lines, ";"), ";") {
		if line != "" {
			rules = append(rules, Rule(line))
		}
	}
	return rules
}
