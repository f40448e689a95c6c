package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/urfave/cli/v2"

	"github.com/nsgtidy/nsgtidy/migrate/report"
)

var errHelp = errors.New("help was asked for")

func helpHint(c *cli.Command) string { return "see nsgtidy " + c.Name + " --help" }

// familiarCommands maps other tools' commands to ours. Going by spelling alone, "plan" would suggest "clean".
var familiarCommands = map[string]string{
	"plan": "clean --dry-run, or review", "apply": "clean", "delete": "clean",
	"undo": "restore", "rollback": "restore",
}

func commandNames(commands []*cli.Command) (names []string) {
	for _, c := range commands {
		names = append(names, c.Name)
	}
	return names
}

func findCommand(commands []*cli.Command, name string) (*cli.Command, error) {
	names := commandNames(commands)
	if i := slices.Index(names, name); i >= 0 {
		return commands[i], nil
	}
	if looksLikeFlag(name) {
		return nil, errorWithHint(name+" is not a command; flags go after the command", "see nsgtidy --help")
	}
	hint := suggest(name, names, "the commands are "+strings.Join(names, ", "))
	if ours, ok := familiarCommands[name]; ok {
		hint = "did you mean " + ours + "?"
	}
	return nil, errorWithHint(fmt.Sprintf("unknown command %q", name), hint)
}

// normalize rewrites a command's arguments as --name=value flags, then "--" and the operands. It prevents three
// behaviours of urfave/cli through which a typo could delete rules: a flag after an operand becomes an operand,
// a flag without its value consumes the next flag, and a repeated flag silently overrides the first.
func normalize(c *cli.Command, args []string) ([]string, error) {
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
			hint := suggest(typed, flagNames(c), helpHint(c))
			return nil, errorWithHint(c.Name+" has no flag "+typed, hint)
		}
		name := "--" + flag.name()
		if slices.Contains(seen, name) && !flag.isRepeatable {
			return nil, errorWithHint(name+" is given twice", helpHint(c))
		}
		seen = append(seen, name)
		switch {
		case hasValue:
		case flag.isSwitch:
			value = "true"
		case len(args) > 0 && !looksLikeFlag(args[0]):
			value = args[0]
			args = args[1:]
		}
		if strings.TrimSpace(value) == "" || strings.HasPrefix(value, "--") {
			return nil, errorWithHint(typed+" needs a value; is a shell variable empty?", helpHint(c))
		}
		if _, err := strconv.ParseBool(value); err != nil && flag.isSwitch {
			return nil, errorWithHint(typed+" takes no value; give it alone, or leave it out", helpHint(c))
		}
		flags = append(flags, name+"="+value)
	}
	if len(operands) > 0 && c.ArgsUsage == "" {
		return nil, unexpectedOperand(c, flags, operands)
	}
	return slices.Concat(flags, []string{"--"}, operands), nil
}

func unexpectedOperand(c *cli.Command, flags, operands []string) error {
	hint := "repeat a flag for each value, and put a glob in quotes; " + helpHint(c)
	info, err := os.Stat(operands[0])
	if err == nil && info.IsDir() && len(operands) == 1 && findFlag(c, "terraform") != nil {
		hint = "did you mean " + report.Command("--terraform", operands[0]) + "?"
	}
	if err == nil && slices.Contains(flags, "--usage=true") {
		hint += " (--usage takes no path; to read flow logs from files, use --flow-logs PATH)"
	}
	return errorWithHint(fmt.Sprintf("unexpected argument %q", operands[0]), hint)
}

func looksLikeFlag(arg string) bool { return len(arg) > 1 && arg[0] == '-' }

func flagNames(c *cli.Command) (names []string) {
	for _, o := range visibleFlags(c) {
		names = append(names, o.String())
	}
	return names
}

// suggest returns a "did you mean" hint for the candidate that is nearest to a mistyped word. If no candidate is
// near, it returns the fallback.
func suggest(typed string, candidates []string, fallback string) string {
	word := strings.ToLower(strings.TrimLeft(typed, "-"))
	least := min(max(2, len(word)/3)+1, len(word))
	hint := fallback
	for _, candidate := range candidates {
		name := strings.TrimLeft(candidate, "-")
		distance := levenshtein.Distance(word, name, nil)
		if len(word) > 2 && (strings.Contains(name, word) || strings.HasPrefix(word, name+"-")) {
			distance = min(distance, 2)
		}
		if distance < least {
			hint = "did you mean " + candidate + "?"
			least = distance
		}
	}
	return hint
}

// operand returns the single operand that a command takes.
func operand(c *cli.Context) (string, error) {
	if c.NArg() != 1 {
		message := fmt.Sprintf("%s takes one %s, and got %d", c.Command.Name, c.Command.ArgsUsage, c.NArg())
		return "", errorWithHint(message, helpHint(c.Command))
	}
	return c.Args().First(), nil
}
