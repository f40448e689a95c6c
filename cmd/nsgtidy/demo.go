package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/nsgtidy/nsgtidy/azure"
	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate/report"
)

const demoHelp = `Runs the real audit, clean and restore against a simulated Azure inside this process: an audit,
a cleanup, its undo, and a cleanup that the guards refuse. It uses no network and leaves no file.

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

// playDemo writes the story to the stage. The cleanupFlags are added to the cleanup that succeeds.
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
	evidence := `Git shows the rules that it left behind. "partner-https" is a mere duplicate.`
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
		title: "4. Guards refuse a harmful cleanup. Someone has put a Deny rule ahead of\n" +
			`    "https", and the flow logs show that "allow-https" is in use.`,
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
	// shownFrom is a part of the first line to show. The lines before it repeat the first scene.
	shownFrom string
	exitCode  exitCode
}

// play shows the command and its output, and checks that the command ends as the story says.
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
