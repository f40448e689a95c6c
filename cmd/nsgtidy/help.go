package main

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/report"
)

const helpWidth = 80

func overview(commands []*cli.Command) string {
	var b strings.Builder
	b.WriteString(`nsgtidy compares the rules of Azure network security groups (NSGs) with your
Terraform code. It finds leftover rules, shows what deleting them does to
traffic, and deletes them with an undo.

Usage: nsgtidy COMMAND [flags]

Commands:
`)
	for _, c := range commands {
		fmt.Fprintf(&b, "  %-11s %s\n", c.Name, c.Usage)
	}
	b.WriteString(`
To see it work without Azure:     nsgtidy demo
For examples and flags:           nsgtidy COMMAND --help
To look up a finding or a status: nsgtidy help CODE
To write .nsgtidy.yaml:           nsgtidy help keep|legacy|waiver|contract
To read or fill in a CSV file:    nsgtidy help csv|decisions
For the version:                  nsgtidy --version
`)
	return b.String()
}

// commonFlags names, for each command, the few flags that most runs need.
var commonFlags = map[string]string{
	"audit":   "terraform recursive all from report fail-on",
	"clean":   "terraform cluster orphan keep dry-run yes",
	"restore": "only dry-run yes",
	"review":  "terraform output fail-on",
	"migrate": "terraform adopt write",
	"import":  "into all write",
	"explain": "port source terraform from",
}

// help returns a command's help: first its examples and common flags, then its description and other flags.
func help(c *cli.Command) string {
	description, examples, _ := strings.Cut(c.Description, "\n\nExamples:\n")
	usage := strings.Join(strings.Fields("nsgtidy "+c.Name+" "+c.ArgsUsage+" [flags]"), " ")
	summary := fillText(strings.ToUpper(c.Usage[:1]) + c.Usage[1:] + ".")
	parts := []string{"Usage: " + usage + "\n" + summary, "Examples:\n" + examples}

	common := strings.Fields(commonFlags[c.Name])
	if len(common) > 0 {
		rows := "Common flags:"
		for _, name := range common {
			rows += "\n" + flagHelp(findFlag(c, name))
		}
		parts = append(parts, rows)
	}
	for paragraph := range strings.SplitSeq(description, "\n\n") {
		parts = append(parts, fillText(paragraph))
	}
	partOf := map[string]int{}
	for _, flag := range visibleFlags(c) {
		if slices.Contains(common, flag.name()) {
			continue
		}
		if partOf[flag.category] == 0 {
			partOf[flag.category] = len(parts)
			parts = append(parts, flag.category+":")
		}
		parts[partOf[flag.category]] += "\n" + flagHelp(flag)
	}
	return strings.Join(parts, "\n\n") + "\n"
}

// fillText wraps a paragraph for the terminal.
func fillText(paragraph string) string {
	return strings.Join(report.Fold(strings.ReplaceAll(paragraph, "\n", " "), helpWidth), "\n")
}

// terms holds the topics of nsgtidy help that are not a command, a status or a finding's code.
var terms = map[string]string{
	"refusal": "A safety check can refuse a write. Its refusal has a code, such as " +
		"closes-traffic, which nsgtidy help CODE explains.",
	"used":    "The flow logs have flows that the rule allowed or denied, or that it will handle after a cleanup.",
	"unseen":  "The flow logs have no flow for the rule. It may still be needed, say for a yearly job.",
	"unknown": "The flow logs cannot show whether the rule is used. nsgtidy help usage-unknown gives the causes.",
	"waiver": `A waiver accepts a finding or a status, which then fails no run. Put it in .nsgtidy.yaml:

  waive:
    - code: exposed           # a finding's code, or a status
      rules: [temp-ssh]
      groups: [shop-web]      # the NSGs; all if this is left out
      reason: the jump host   # required
      expires: 2099-03-31     # optional, as are owner and ticket`,
	"contract": `A contract says what an NSG must allow or deny. Put it in .nsgtidy.yaml:

  contracts:
    - name: no-public-ssh
      groups: [shop-web]      # the NSGs; all if this is left out
      deny: {ports: [22], from: [Internet]}   # or allow`,
	"legacy": `To treat rules as orphans in every run, as --orphan does in one, list them in .nsgtidy.yaml:

  legacy: [ftp, "*-old"]`,
	"decisions": "audit --save-decisions FILE writes a spreadsheet with a row for each undeclared rule. Under " +
		`"decision", write delete, keep or adopt. Then clean --decisions FILE deletes the rules that are marked ` +
		"delete, and migrate --decisions FILE writes Terraform code for those that are marked adopt. " +
		`Read the columns if_deleted and usage first: a rule marked "delete" is deleted even if that blocks ` +
		"traffic that is in use. It needs neither --allow-close nor --allow-in-use. With --flow-logs or --usage, " +
		"nsgtidy clean still refuses if a rule's flows have more than doubled since the sheet was saved, " +
		"or if a new address is among its top sources.",
	"csv": `A CSV report has a row for each rule, with its values as Azure has them. The other columns are:

  group            the NSG
  status, reason   such as orphan or unmanaged, and why
  effect, traffic  whether deleting the rule closes or opens traffic, and which
  drift            how the rule differs from the Terraform code
  findings         the findings about the rule, its NSG or the whole run
  action           deleted or restored, if this run wrote the rule
  superseded_by    the managed rule that does the same
  outcome          for an orphan: planned (clean would delete it), refused
                   (a safety check stops clean in this NSG), done, declined
                   or failed. Any other rule is unchanged
  error, backup    why the NSG failed; the file that undoes the deletions
  protects         the subnets and network interfaces that have the NSG
  target, sources  the NSGs that the run asked for; the files that it read
  principal        who was signed in to Azure
  file, line       where terraform_address declares the rule
  exposure         the sensitive ports that the rule opens to the internet
  approval_reason  copied from the rule's keep or waiver in .nsgtidy.yaml, as
                   are owner, ticket and expires
  since            new, changed or same, compared with --baseline
  usage            used, unseen or unknown; usage_reason says why. A rule with
                   0 hits is still marked "used" if it will handle the traffic
                   of a rule that clean deletes
  hits, bytes      the logged flows that the rule decided, and their size
  cut              how many of those flows would be denied without the rule
  coverage         the hours and interfaces that the flow logs cover
  last_write_*     who last changed the rule, and when, with --history
  left_behind      the commit that removed the rule from the code`,
	"keep": `To keep undeclared rules in every run, as --keep does in one, list them in .nsgtidy.yaml:

  keep:
    - glob: office-*
      reason: the office's VPN`,
}

// helpTopics returns what nsgtidy help says about each term, status, finding and command.
func helpTopics(commands []*cli.Command) map[string]string {
	topics := map[string]string{}
	for term, text := range terms {
		prose, example, _ := strings.Cut(text, "\n\n")
		topics[term] = strings.TrimSpace(fillText(prose)+"\n\n"+example) + "\n"
	}
	topics["waive"] = topics["waiver"]
	topics["safety-check"] = topics["refusal"]
	topics["guard"] = topics["refusal"]
	for status, meaning := range report.StatusMeaning {
		topics[string(status)] = fillText(fmt.Sprintf("A rule with the status %s is %s.", status, meaning)) + "\n"
	}
	for _, k := range migrate.FindingKinds() {
		where := fmt.Sprintf("Severity: %s. Reported by: %s.", k.Severity, strings.Join(k.Commands, ", "))
		if k.Guard {
			where += " It is a safety check: it can refuse a write, even with a waiver."
		}
		paragraphs := []string{k.Code + ": " + k.Title, k.Meaning, "What to do: " + k.Advice, where}
		for i, paragraph := range paragraphs {
			paragraphs[i] = fillText(markdownLink.ReplaceAllString(paragraph, "$1 (docs/$2)"))
		}
		topics[k.Code] = strings.Join(paragraphs, "\n\n") + "\n"
	}
	for _, c := range commands {
		topics[c.Name] = help(c)
	}
	return topics
}

var markdownLink = regexp.MustCompile(`\[([^]]+)]\((\S+?)\)`)

func (a *app) printHelp(commands []*cli.Command, topic string) error {
	topics := helpTopics(commands)
	if text, ok := topics[strings.ToLower(topic)]; ok {
		return a.print(text)
	}
	fallback := "give a command, a status, a finding's code, or one of " +
		strings.Join(slices.Sorted(maps.Keys(terms)), ", ")
	hint := suggest(topic, slices.Sorted(maps.Keys(topics)), fallback)
	return errorWithHint(fmt.Sprintf("%q is not a command, a finding or a status", topic), hint)
}

func flagHelp(flag *option) string {
	const usageAt = 29
	var names []string
	for name := range strings.FieldsSeq(flag.names) {
		names = append(names, dashed(name))
	}
	_, value, _ := strings.Cut(flag.usage, "`")
	value, _, _ = strings.Cut(value, "`")
	usage := strings.ReplaceAll(flag.usage, "`", "")
	if flag.isRepeatable {
		usage += " (repeatable)"
	}
	head := strings.TrimRight("  "+strings.Join(names, ", ")+" "+value, " ")
	indent := "\n" + strings.Repeat(" ", usageAt)
	if len(head) >= usageAt {
		head += indent
	}
	return fmt.Sprintf("%-*s%s", usageAt, head, strings.Join(report.Fold(usage, helpWidth-usageAt), indent))
}
