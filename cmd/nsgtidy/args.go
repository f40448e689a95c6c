package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/urfave/cli/v2"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/report"
)

var errHelp = errors.New("help was asked for")

func helpHint(c *cli.Command) string { return "see nsgtidy " + c.Name + " --help" }

// familiar maps the commands of other tools to ours. By its spelling alone, plan
// would be taken for clean.
var familiar = map[string]string{
	"plan": "clean --dry-run, or review", "apply": "clean", "delete": "clean",
	"undo": "restore", "rollback": "restore",
}

func findCommand(commands []*cli.Command, name string) (*cli.Command, error) {
	var names []string
	for _, c := range commands {
		if c.Name == name {
			return c, nil
		}
		names = append(names, c.Name)
	}
	if strings.HasPrefix(name, "-") {
		return nil, &nsg.Error{
			Message: name + " is not a command; flags go after the command",
			Hint:    "see nsgtidy --help",
		}
	}
	hint := "the commands are " + strings.Join(names, ", ")
	if near := cmp.Or(familiar[name], nearest(name, names)); near != "" {
		hint = "did you mean " + near + "?"
	}
	return nil, &nsg.Error{Message: fmt.Sprintf("unknown command %q", name), Hint: hint}
}

// normalize returns a command's arguments as flags in the form --name=value,
// then "--" and the operands. It closes the gaps in urfave/cli through which a
// slip of the keyboard could delete rules: there, a flag after an operand is an
// operand, a flag's missing value is the next flag, and a repeat wins in silence.
func normalize(c *cli.Command, args []string) ([]string, error) {
	usage := func(format string, a ...any) error {
		return &nsg.Error{Message: fmt.Sprintf(format, a...), Hint: helpHint(c)}
	}
	var flags, operands, seen []string
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		if arg == "--" {
			operands = append(operands, args...)
			break
		}
		if !looksLikeFlag(arg) {
			operands = append(operands, arg)
			continue
		}
		typed, value, hasValue := strings.Cut(arg, "=")
		if typed == "--help" || typed == "-h" {
			return nil, errHelp
		}
		flag := findFlag(c, typed)
		if flag == nil {
			return nil, unknownFlag(c, typed)
		}
		name := flag.Names()[0]
		if slices.Contains(seen, name) && !isRepeatable(flag) {
			return nil, usage("--%s is given twice", name)
		}
		seen = append(seen, name)
		switch {
		case hasValue:
		case !takesValue(flag):
			value = "true"
		case len(args) > 0 && !looksLikeFlag(args[0]):
			value = args[0]
			args = args[1:]
		}
		if strings.TrimSpace(value) == "" || strings.HasPrefix(value, "--") {
			return nil, usage("%s needs a value; is a shell variable empty?", typed)
		}
		if _, err := strconv.ParseBool(value); err != nil && !takesValue(flag) {
			return nil, usage("%s takes no value; give it alone, or leave it out", typed)
		}
		flags = append(flags, "--"+name+"="+value)
	}
	if len(operands) > 0 && c.ArgsUsage == "" {
		return nil, unexpected(c, flags, operands)
	}
	return slices.Concat(flags, []string{"--"}, operands), nil
}

func unexpected(c *cli.Command, flags, operands []string) error {
	hint := "repeat a flag for each value, and put a glob in quotes; " + helpHint(c)
	info, err := os.Stat(operands[0])
	if err == nil && info.IsDir() && len(operands) == 1 && findFlag(c, "terraform") != nil {
		hint = "did you mean " + report.Command("--terraform", operands[0]) + "?"
	}
	if err == nil && slices.Contains(flags, "--usage=true") {
		hint += "\n--usage takes no path; to read flow logs from files, use --flow-logs PATH"
	}
	return &nsg.Error{Message: fmt.Sprintf("unexpected argument %q", operands[0]), Hint: hint}
}

func looksLikeFlag(arg string) bool { return len(arg) > 1 && arg[0] == '-' }

func findFlag(c *cli.Command, typed string) cli.Flag {
	name := strings.TrimPrefix(strings.TrimPrefix(typed, "-"), "-")
	for _, f := range c.Flags {
		if slices.Contains(f.Names(), name) {
			return f
		}
	}
	return nil
}

func unknownFlag(c *cli.Command, typed string) error {
	var names []string
	for _, f := range c.Flags {
		if isVisible(f) {
			names = append(names, f.Names()[0])
		}
	}
	hint := helpHint(c)
	if near := nearest(strings.TrimLeft(typed, "-"), names); near != "" {
		hint = "did you mean --" + near + "?"
	}
	return &nsg.Error{Message: fmt.Sprintf("%s has no flag %s", c.Name, typed), Hint: hint}
}

// nearest returns the candidate that word is most likely a slip for, or "".
func nearest(word string, candidates []string) string {
	best := ""
	least := max(2, len(word)/3) + 1
	for _, c := range candidates {
		distance := levenshtein.Distance(strings.ToLower(word), c, nil)
		if len(word) > 2 && (strings.Contains(c, word) || strings.HasPrefix(word, c+"-")) {
			distance = min(distance, 2)
		}
		if distance < least && distance < len(word) {
			best = c
			least = distance
		}
	}
	return best
}

// operand returns the one operand that a command takes.
func operand(c *cli.Context) (string, error) {
	if c.NArg() != 1 {
		return "", &nsg.Error{
			Message: fmt.Sprintf("%s takes one %s, and got %d", c.Command.Name, c.Command.ArgsUsage, c.NArg()),
			Hint:    helpHint(c.Command),
		}
	}
	return c.Args().First(), nil
}
