package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/nsgtidy/nsgtidy/azure"
	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/report"
)

const demoHelp = `Runs the real audit, clean and restore against a simulated Azure inside this process: an audit,
a cleanup, its undo, and a cleanup that safety checks refuse. It uses no network and leaves no file.

In another format than text, the story goes to stderr and the cleanup's report to stdout.

Examples:
  nsgtidy demo
  nsgtidy demo -o html > report.html`

func (a *app) demoCommand() *cli.Command {
	return &cli.Command{
		Name:        "demo",
		Usage:       "see the whole job on a simulated NSG; needs no account",
		Description: demoHelp,
		Flags:       commandFlags(a.output.formatFlag(report.Formats()...)),
		Action:      func(c *cli.Context) error { return a.demo(c.Context) },
	}
}

func (a *app) demo(ctx context.Context) error {
	// The commands run in an empty folder, out of reach of any .nsgtidy.yaml.
	home, err := os.Getwd()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "nsgtidy-demo-")
	if err != nil {
		return err
	}
	defer func() {
		_ = os.Chdir(home)
		_ = os.RemoveAll(dir)
	}()
	if err := os.Chdir(dir); err != nil {
		return err
	}

	if a.output.isText() {
		return playDemo(ctx, a.stdout, "")
	}
	filed := "cleanup." + string(a.output.format)
	if err := playDemo(ctx, a.stderr, "--report "+filed); err != nil {
		return err
	}
	content, err := os.ReadFile(filed)
	if err != nil {
		return err
	}
	return a.print(string(content))
}

// playDemo runs the demo's scenes and prints them to stage. It adds cleanupFlags to the cleanup that succeeds.
func playDemo(ctx context.Context, stage *stream, cleanupFlags string) error {
	sim := armsim.New(armsim.Options{})
	simulated := azure.Options{
		Transport: sim,
		Token:     func(context.Context) (string, error) { return "demo", nil },
		Getenv: func(name string) string {
			return map[string]string{"ARM_SUBSCRIPTION_ID": demoNSG.Subscription}[name]
		},
	}
	const logs = "flows.json"
	hasHistory, err := writeDemoCode(ctx)
	if err := cmp.Or(err, sim.Put(demoLiveNSG()), os.WriteFile(logs, demoFlowLog(time.Now()), 0o600)); err != nil {
		return err
	}
	source := "--terraform ."
	evidence := `Git history shows which. "partner-https" looks similar, but was never in the code.`
	if !hasHistory {
		source += " --orphan allow-https"
		evidence = "Git would show that. It is not installed here, so --orphan names a leftover."
	}
	scenes := []scene{{
		title:   "1. Inline rules became standalone resources, and Terraform forgot the old ones.\n    " + evidence,
		command: "audit " + source, exitCode: exitFound,
	}, {
		title:   "2. clean proves that no traffic changes, saves a backup, and deletes.",
		command: "clean " + source + " --yes " + cleanupFlags, shownFrom: "Traffic, with",
	}, {
		title:   "3. Every cleanup can be undone.",
		command: "restore nsgtidy-backups/*.json --yes", shownFrom: "restoring allow-https",
	}, {
		title: "4. Safety checks refuse a harmful cleanup. Someone has put a Deny rule\n" +
			`    ahead of "https", and the flow logs show that "allow-https" is in use.`,
		command: "clean " + source + " --yes --flow-logs " + logs, shownFrom: "refused: ", exitCode: exitRefused,
		addedRules: []demoRule{demoBlockingRule},
	}}
	for _, s := range scenes {
		if s.addedRules != nil {
			if err := sim.Put(demoLiveNSG(s.addedRules...)); err != nil {
				return err
			}
		}
		if err := s.play(ctx, simulated, stage); err != nil {
			return err
		}
	}
	_, err = fmt.Fprint(stage, "For your own NSGs, run: nsgtidy audit --terraform DIR\n")
	return err
}

// scene is one command of the demo.
type scene struct {
	title, command string
	// addedRules appear in the NSG before the command runs.
	addedRules []demoRule
	// shownFrom is a substring of the first output line to show. Earlier lines would repeat the first scene.
	shownFrom string
	exitCode  exitCode
}

// play runs the scene's command, checks its exit code, and prints the command and its output.
func (s scene) play(ctx context.Context, simulated azure.Options, stage *stream) error {
	var output strings.Builder
	actor := newApp(strings.NewReader(""), &output, &output)
	actor.stdout.style = stage.style
	actor.stderr = actor.stdout
	actor.azure = simulated
	args := strings.Fields(s.command)
	code := actor.run(ctx, args)
	if code != int(s.exitCode) {
		return fmt.Errorf("the demo's %s exited %d in place of %d:\n%s", args[0], code, int(s.exitCode), &output)
	}
	shown := output.String()
	if at := strings.Index(shown, s.shownFrom); at > 0 {
		shown = "...\n" + shown[strings.LastIndex(shown[:at], "\n")+1:]
	}
	_, err := fmt.Fprintf(stage, "=== %s\n\n$ nsgtidy %s\n%s(exit code %d)\n\n",
		s.title, strings.Join(args, " "), shown, code)
	return err
}

var demoNSG = nsg.ID{Subscription: "00000000-0000-0000-0000-000000000001", ResourceGroup: "shop-rg", Name: "shop-web"}

// demoRule is an inbound TCP rule from any address.
type demoRule struct {
	name     string
	priority int
	access   nsg.Access
	port     int
}

var (
	demoInlineRules = []demoRule{
		{name: "allow-https", priority: 100, access: nsg.Allow, port: 443},
		{name: "allow-api", priority: 102, access: nsg.Allow, port: 8443},
	}
	demoStandaloneRule = demoRule{name: "https", priority: 110, access: nsg.Allow, port: 443}
	demoPartnerRule    = demoRule{name: "partner-https", priority: 120, access: nsg.Allow, port: 443}
	demoBlockingRule   = demoRule{name: "block-https", priority: 105, access: nsg.Deny, port: 443}
)

// demoLiveNSG returns the demo's NSG as Azure's JSON, with the given rules added.
func demoLiveNSG(more ...demoRule) []byte {
	const rule = `{"name": %q, "properties": {"priority": %d, "access": %q, "destinationPortRange": "%d",
		"direction": "Inbound", "protocol": "Tcp",
		"sourceAddressPrefix": "*", "sourcePortRange": "*", "destinationAddressPrefix": "*"}}`
	const group = `{"id": %q, "location": "westeurope",
		"properties": {"securityRules": [%s], "subnets": [{"id": %q}]}}`
	var rules []string
	for _, r := range slices.Concat(demoInlineRules, []demoRule{demoStandaloneRule, demoPartnerRule}, more) {
		rules = append(rules, fmt.Sprintf(rule, r.name, r.priority, r.access, r.port))
	}
	subnet := strings.Replace(demoNSG.String(), "networkSecurityGroups/shop-web", "virtualNetworks/shop/subnets/web", 1)
	return fmt.Appendf(nil, group, demoNSG, strings.Join(rules, ","), subnet)
}

// arguments returns the rule's attributes as JSON members, for both a .tf.json file and a state.
func (r demoRule) arguments() string {
	return fmt.Sprintf(`"name": %q, "priority": %d, "access": %q, "destination_port_range": "%d",
		"direction": "Inbound", "protocol": "Tcp", "source_address_prefix": "*", "source_port_range": "*",
		"destination_address_prefix": "*"`, r.name, r.priority, r.access, r.port)
}

// writeDemoCode writes the demo's Terraform code and state to the working folder. If git is installed, it adds
// two commits that show that the code once had inline rules.
func writeDemoCode(ctx context.Context) (hasHistory bool, err error) {
	const code = `{"resource": {"azurerm_network_security_group": {"web":
		{"name": "shop-web", "resource_group_name": "shop-rg"%s}}%s}}`
	const state = `{"version": 4, "resources": [
		{"mode": "managed", "type": "azurerm_network_security_group", "name": "web",
			"instances": [{"attributes": {"id": %q}}]},
		{"mode": "managed", "type": "azurerm_network_security_rule", "name": "https",
			"instances": [{"attributes": {"id": "%[1]s/securityRules/https", %s}}]}]}`
	before := fmt.Sprintf(code,
		`, "security_rule": [{`+demoInlineRules[0].arguments()+`}, {`+demoInlineRules[1].arguments()+`}]`, "")
	today := fmt.Sprintf(code, "", `, "azurerm_network_security_rule": {"https": {"resource_group_name": "shop-rg",
		"network_security_group_name": "shop-web", `+demoStandaloneRule.arguments()+`}}`)
	err = errors.Join(
		os.WriteFile("main.tf.json", []byte(today), 0o600),
		os.WriteFile("terraform.tfstate", fmt.Appendf(nil, state, demoNSG, demoStandaloneRule.arguments()), 0o600))
	if err != nil {
		return false, err
	}

	// Unlike git commit, fast-import needs no identity and runs no commit hook.
	const commit = "commit refs/heads/main\ncommitter Demo <demo@example.com> %d +0000\ndata <<END\n%s\nEND\n" +
		"M 644 inline main.tf.json\ndata <<END\n%s\nEND\n"
	upgrade := time.Date(2025, time.November, 4, 12, 0, 0, 0, time.UTC)
	commits := fmt.Sprintf(commit, upgrade.AddDate(0, -8, 0).Unix(), "Add the web NSG", before) +
		fmt.Sprintf(commit, upgrade.Unix(), "Make the rules standalone", today)
	git := func(args ...string) bool {
		cmd := exec.CommandContext(ctx, "git", args...)
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
		cmd.Stdin = strings.NewReader(commits)
		return cmd.Run() == nil
	}
	return git("init", "--initial-branch=main") && git("fast-import"), nil
}

// demoFlowLog returns one machine's flow log for the past week, with a connection to port 443 every hour.
func demoFlowLog(now time.Time) []byte {
	const record = `{"time": %q, "category": "FlowLogFlowEvent", "flowLogVersion": 4, "macAddress": "000D3A000001",
		"flowRecords": {"flows": [{"aclID": %q, "flowGroups": [{"rule": "UserRule_allow-https",
			"flowTuples": ["%d,198.51.100.10,10.9.0.4,50000,443,6,I,E,NX,9,900,9,42000"]}]}]}}`
	var records []string
	for hoursAgo := 7 * 24; hoursAgo > 0; hoursAgo-- {
		at := now.UTC().Add(-time.Duration(hoursAgo) * time.Hour)
		records = append(records, fmt.Sprintf(record, at.Format(time.RFC3339), demoNSG, at.UnixMilli()))
	}
	return fmt.Appendf(nil, `{"records": [%s]}`, strings.Join(records, ","))
}
