package main

import (
	"embed"
	"maps"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// completeWord is the first argument with which the shells' scripts call us. It
// is answered before any command is looked up, so completing cannot run one.
// urfave/cli's own completion can, and stays off.
const completeWord = "__complete"

//go:embed completions
var completions embed.FS

var shells = []string{"bash", "zsh", "fish", "powershell"}

func (a *app) completionCommand() *cli.Command {
	return &cli.Command{
		Name:      "completion",
		Usage:     "print a script that completes commands and flags in a shell",
		ArgsUsage: "SHELL",
		Description: `SHELL is bash, zsh, fish or powershell. Load the script from the shell's start-up file.

Examples:
  source <(nsgtidy completion bash)
  source <(nsgtidy completion zsh)
  nsgtidy completion fish > nsgtidy.fish`,
		Action: func(c *cli.Context) error {
			shell, err := operand(c)
			if err != nil {
				return err
			}
			if !slices.Contains(shells, shell) {
				return &nsg.Error{
					Message: "there is no completion for " + shell,
					Hint:    "use " + strings.Join(shells, ", "),
				}
			}
			script, err := completions.ReadFile("completions/" + shell)
			if err != nil {
				return err
			}
			return a.print(string(script))
		},
	}
}

// complete returns the completions of the last word, one a line. The shell scripts
// prefix that word with "=", since some shells drop an empty argument.
func complete(commands []*cli.Command, words []string) []string {
	if len(words) == 0 {
		return nil
	}
	typed := words[:len(words)-1]
	current := strings.TrimPrefix(words[len(words)-1], "=")
	var lines []string
	for _, word := range offers(commands, typed, current) {
		if strings.HasPrefix(word, current) {
			lines = append(lines, word+"\n")
		}
	}
	return lines
}

func offers(commands []*cli.Command, typed []string, current string) (words []string) {
	if len(typed) > 0 && typed[0] == "help" {
		return slices.Sorted(maps.Keys(helpTopics(commands)))
	}
	if len(typed) == 0 {
		for _, c := range commands {
			words = append(words, c.Name)
		}
		return words
	}
	c, err := findCommand(commands, typed[0])
	if err != nil {
		return nil
	}
	previous := typed[len(typed)-1]
	if f := findFlag(c, previous); looksLikeFlag(previous) && f != nil && takesValue(f) {
		if generic, ok := f.(*cli.GenericFlag); ok {
			if value, ok := generic.Value.(interface{ words() []string }); ok {
				return value.words()
			}
		}
		return nil
	}
	switch {
	case c.Name == "completion":
		return shells
	case c.ArgsUsage != "" && !strings.HasPrefix(current, "-"):
		return nil
	}
	for _, f := range c.VisibleFlags() {
		words = append(words, dashed(f.Names()[0]))
	}
	return append(words, "--help")
}
