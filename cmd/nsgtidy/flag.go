package main

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/report"
)

// option is the only [cli.Flag] type that the commands use. It also holds the data for [normalize], the help,
// shell completion, and the commands that hints suggest.
type option struct {
	// names holds the flag's name and then its aliases, separated by spaces.
	names string
	// category is the heading under which the help lists the flag.
	category string
	// usage is the flag's help text. A word in backquotes is the placeholder for the value, such as FILE.
	usage string
	// A switch takes no value. A hidden flag is left out of the help and the completion.
	isSwitch, isRepeatable, isHidden bool
	// choices are the values that the completion offers.
	choices []string

	set func(value string) error
	// get returns the flag's current values, for [flagArgs]. It is nil if no suggested command uses the flag.
	get func() []string
}

func (o *option) name() string { return strings.Fields(o.names)[0] }

// Names omits the aliases, since [normalize] has already replaced them.
func (o *option) Names() []string { return []string{o.name()} }

func (o *option) Apply(set *flag.FlagSet) error {
	set.Func(o.name(), o.usage, o.set)
	return nil
}

func (o *option) IsSet() bool { return false }

func (o *option) String() string { return dashed(o.name()) }

func dashed(name string) string {
	if len(name) == 1 {
		return "-" + name
	}
	return "--" + name
}

// commandFlags joins lists of flags for a [cli.Command]. [flagsOf] converts them back.
func commandFlags(lists ...[]*option) (flags []cli.Flag) {
	for _, o := range slices.Concat(lists...) {
		flags = append(flags, o)
	}
	return flags
}

func flagsOf(c *cli.Command) (flags []*option) {
	for _, f := range c.Flags {
		flags = append(flags, f.(*option))
	}
	return flags
}

func visibleFlags(c *cli.Command) []*option {
	return slices.DeleteFunc(flagsOf(c), func(o *option) bool { return o.isHidden })
}

// findFlag returns the flag with the given name or alias, with or without dashes, or nil if the command has none.
func findFlag(c *cli.Command, typed string) *option {
	for _, o := range flagsOf(c) {
		if slices.Contains(strings.Fields(o.names), strings.TrimPrefix(strings.TrimPrefix(typed, "-"), "-")) {
			return o
		}
	}
	return nil
}

// commandLine returns an nsgtidy command with the flags' current values, for a hint to suggest.
func commandLine(name string, lists ...[]*option) []string {
	return append([]string{"nsgtidy", name}, flagArgs(lists...)...)
}

// flagArgs returns the command-line arguments that would set the flags to their current values.
func flagArgs(lists ...[]*option) (args []string) {
	for _, o := range slices.Concat(lists...) {
		name := o.String()
		if name == "--resource-group" {
			name = "-g"
		}
		for _, value := range o.get() {
			switch {
			case value == "":
			case o.isSwitch:
				args = append(args, name)
			case looksLikeFlag(value):
				args = append(args, name+"="+value)
			default:
				args = append(args, name, value)
			}
		}
	}
	return args
}

// valueFlag binds a flag to a variable. [flagArgs] omits the flag while the variable is zero.
func valueFlag[T comparable](category, names string, variable *T, usage string, parse func(string) (T, error)) *option {
	o := &option{category: category, names: names, usage: usage}
	o.set = func(text string) (err error) {
		*variable, err = parse(text)
		return err
	}
	o.get = func() []string {
		var zero T
		if *variable == zero {
			return nil
		}
		return []string{fmt.Sprint(*variable)}
	}
	return o
}

func textFlag(category, names string, text *string, usage string) *option {
	return valueFlag(category, names, text, usage, func(value string) (string, error) { return value, nil })
}

func switchFlag(category, names string, isOn *bool, usage string) *option {
	o := valueFlag(category, names, isOn, usage, strconv.ParseBool)
	o.isSwitch = true
	return o
}

// numberFlag returns a flag that accepts a positive integer. Any other value fails, with advice as the message.
func numberFlag[N int | uint16](category, names string, number *N, usage, advice string) *option {
	return valueFlag(category, names, number, usage, func(text string) (N, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < 1 || int(N(n)) != n {
			return 0, errors.New(advice)
		}
		return N(n), nil
	})
}

func timeFlag(category, names string, duration *time.Duration, usage string) *option {
	return valueFlag(category, names, duration, usage, func(text string) (time.Duration, error) {
		parsed, err := time.ParseDuration(text)
		if err != nil || parsed < 0 {
			return 0, errors.New("write a time with its unit, as in 90s or 10m")
		}
		return parsed, nil
	})
}

// choiceFlag returns a flag that accepts one of the choices, ignoring case.
func choiceFlag[T ~string](category, names string, choice *T, usage string, choices ...string) *option {
	o := valueFlag(category, names, choice, usage, func(word string) (T, error) {
		if !slices.Contains(choices, strings.ToLower(word)) {
			return "", errors.New("use " + strings.Join(choices, ", "))
		}
		return T(strings.ToLower(word)), nil
	})
	o.choices = choices
	return o
}

// listFlag returns a repeatable flag. Unlike cli.StringSliceFlag, it does not split a value at commas.
func listFlag(category, names string, values *[]string, usage string) *option {
	return repeatedFlag(category, names, values, usage, asTyped, asTyped)
}

func globFlag(names string, globs *[]migrate.Glob, usage string) *option {
	parse := func(pattern string) migrate.Glob { return migrate.Glob{Pattern: pattern} }
	return repeatedFlag(aboutRules, names, globs, usage, parse, func(glob migrate.Glob) string { return glob.Pattern })
}

func asTyped(value string) string { return value }

func repeatedFlag[T any](category, names string, list *[]T, usage string, parse func(string) T, show func(T) string,
) *option {
	o := &option{category: category, names: names, usage: usage, isRepeatable: true}
	o.set = func(text string) error {
		*list = append(*list, parse(text))
		return nil
	}
	o.get = func() (values []string) {
		for _, element := range *list {
			values = append(values, show(element))
		}
		return values
	}
	return o
}

// failOnFlag returns --fail-on, which accepts the given statuses, the severities, and the command's finding codes.
func failOnFlag(gate *report.Gate, command string, statuses ...migrate.Status) *option {
	words := slices.Concat(asStrings(statuses), asStrings(report.Severities), []string{"none"})
	offered := strings.Join(words, ", ")
	for _, kind := range migrate.FindingKinds() {
		// Accept only this command's codes. Any other code would never match, so the run would always pass.
		if slices.Contains(kind.Commands, command) {
			words = append(words, kind.Code)
		}
	}
	set := func(list string) error {
		*gate = strings.Split(strings.ToLower(strings.ReplaceAll(list, " ", "")), ",")
		for _, word := range *gate {
			if !slices.Contains(words, word) {
				advice := suggest(word, words, "see docs/findings.md")
				return fmt.Errorf("%q is none of %s, and no finding's code in %s; %s", word, offered, command, advice)
			}
			if word == "none" && len(*gate) > 1 {
				return fmt.Errorf("%q goes alone", word)
			}
		}
		return nil
	}
	usage := "exit 2 only for what the comma-separated `LIST` names: codes of findings, or " + offered +
		". A severity includes the higher ones. With none, nothing gives exit 2"
	return &option{category: aboutOutput, names: "fail-on", usage: usage, choices: words, set: set}
}

func asStrings[T ~string](values []T) (texts []string) {
	for _, value := range values {
		texts = append(texts, string(value))
	}
	return texts
}
