package main

import (
	"embed"
	"maps"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
)

// completeWord is the hidden command that the completion scripts call. The completion of urfave/cli stays off,
// since it can run the command that is being completed.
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
			script, err := completions.ReadFile("completions/" + shell)
			if err != nil {
				return errorWithHint("there is no completion for "+shell, "use "+strings.Join(shells, ", "))
			}
			return a.print(string(script))
		},
	}
}

// complete returns the completions of the last word, one per line. The shell scripts prefix that word with "=",
// since some shells drop an empty argument.
func complete(commands []*cli.Command, words []string) (lines string) {
	if len(words) == 0 {
		return ""
	}
	current := strings.TrimPrefix(words[len(words)-1], "=")
	for _, word := range candidates(commands, words[:len(words)-1], current) {
		if strings.HasPrefix(word, current) {
			lines += word + "\n"
		}
	}
	return lines
}

// candidates returns the words that may follow the typed ones. If there are none, the shell offers files.
func candidates(commands []*cli.Command, typed []string, current string) []string {
	switch {
	case len(typed) == 0:
		return commandNames(commands)
	case typed[0] == "help":
		return slices.Sorted(maps.Keys(helpTopics(commands)))
	case typed[0] == "completion":
		return shells
	}
	c, err := findCommand(commands, typed[0])
	if err != nil {
		return nil
	}
	previous := typed[len(typed)-1]
	if flag := findFlag(c, previous); looksLikeFlag(previous) && flag != nil && !flag.isSwitch {
		return flag.choices
	}
	if c.ArgsUsage != "" && !strings.HasPrefix(current, "-") {
		return nil
	}
	return append(flagNames(c), "--help")
}
