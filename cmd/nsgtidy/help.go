package main

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/nsgtidy/nsgtidy/migrate/report"
)

const helpWidth = 80

func overview(commands []*cli.Command) string {
	var b strings.Builder
	b.WriteString("nsgtidy finds the rules that Terraform left in Azure network security groups,\n" +
		"proves what deleting them does to traffic, and deletes them with an undo.\n\n" +
		"Usage: nsgtidy COMMAND [flags]\n\nCommands:\n")
	for _, c := range commands {
		fmt.Fprintf(&b, "  %-11s %s\n", c.Name, c.Usage)
	}
	b.WriteString("\nStart with nsgtidy demo. nsgtidy COMMAND --help has flags and examples, and\n" +
		"nsgtidy --version names this build.\n")
	return b.String()
}

// help lays out a command's description and flags. It fills each paragraph of
// the description, but for one with indented lines, which are examples.
func help(c *cli.Command) string {
	var b strings.Builder
	fmt.Fprintf(&b, "Usage: %s\n", strings.Join(strings.Fields("nsgtidy "+c.Name+" "+c.ArgsUsage+" [flags]"), " "))
	for paragraph := range strings.SplitSeq(c.Description, "\n\n") {
		if !strings.Contains(paragraph, "\n ") {
			paragraph = strings.Join(report.Fold(strings.ReplaceAll(paragraph, "\n", " "), helpWidth), "\n")
		}
		b.WriteString("\n" + paragraph + "\n")
	}
	var categories []string
	rows := map[string]string{}
	for _, f := range c.VisibleFlags() {
		category := f.(cli.CategorizableFlag).GetCategory()
		if rows[category] == "" {
			categories = append(categories, category)
		}
		rows[category] += flagHelp(f)
	}
	for _, category := range categories {
		b.WriteString("\n" + category + ":\n" + rows[category])
	}
	return b.String()
}

var valueName = regexp.MustCompile("`(.*?)`")

// describe returns the name of a flag's value, if it takes one, and what it does.
func describe(f cli.Flag) (value, usage string) {
	usage = f.(cli.DocGenerationFlag).GetUsage()
	if m := valueName.FindStringSubmatch(usage); m != nil {
		value = m[1]
	}
	return value, strings.ReplaceAll(usage, "`", "")
}

func dashed(name string) string {
	if len(name) == 1 {
		return "-" + name
	}
	return "--" + name
}

func flagHelp(f cli.Flag) string {
	const usageAt = 29
	var names []string
	for _, name := range f.Names() {
		names = append(names, dashed(name))
	}
	value, usage := describe(f)
	if isRepeatable(f) {
		usage += " (repeatable)"
	}
	head := strings.TrimRight("  "+strings.Join(names, ", ")+" "+value, " ")
	indent := "\n" + strings.Repeat(" ", usageAt)
	if len(head) >= usageAt {
		head += indent
	}
	return fmt.Sprintf("%-*s%s\n", usageAt, head, strings.Join(report.Fold(usage, helpWidth-usageAt), indent))
}
