package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/nsgtidy/nsgtidy/azure"
	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate/report"
)

const demoHelp = `Runs the real audit, clean and restore against a simulated Azure inside this process: the audit,
two refusals, the cleanup and the undo. It uses no network and leaves no file.

In another format than text, the story goes to stderr and the cleanup's report to stdout.

Examples:
  nsgtidy demo
  nsgtidy demo -o html > report.html`

func (a *app) demoCommand() *cli.Command {
	var format report.Format
	return &cli.Command{
		Name:        "demo",
		Usage:       "see the whole job on a simulated cluster; needs no account",
		Description: demoHelp,
		Flags:       []cli.Flag{formatFlag(&format, report.Formats()...)},
		Action:      func(c *cli.Context) error { return a.demo(c.Context, format) },
	}
}

func (a *app) demo(ctx context.Context, format report.Format) error {
	// The commands run in an empty folder, out of reach of any .nsgtidy.yaml.
	leave, err := enterTempDir()
	if err != nil {
		return err
	}
	defer leave()

	if format == report.Text {
		return playDemo(ctx, a.stdout)
	}
	filed := "cleanup." + string(format)
	if err := playDemo(ctx, a.stderr, "--report", filed); err != nil {
		return err
	}
	content, err := os.ReadFile(filed)
	if err != nil {
		return err
	}
	return a.print(string(content))
}

// playDemo tells the story on a stage. The cleanup that goes through gets cleanupFlags too.
func playDemo(ctx context.Context, stage *stream, cleanupFlags ...string) error {
	sim := armsim.New(armsim.Options{})
	actor := &app{stdin: strings.NewReader(""), stdout: stage, stderr: stage, azure: azure.Options{
		Transport: sim,
		Token:     func(context.Context) (string, error) { return "demo", nil },
		Getenv: func(name string) string {
			return map[string]string{"ARM_SUBSCRIPTION_ID": demoGroup.Subscription}[name]
		},
	}}
	const logs = "flows.json"
	cluster := []string{"--cluster", "demo", "--cluster-id", "1a2b3c4d"}
	clean := slices.Concat([]string{"clean"}, cluster, []string{"--yes"})
	cleanByLogs := slices.Concat(clean, []string{"--flow-logs", logs})
	upgrade := func() error { return sim.Put(demoGroupJSON()) }
	for _, s := range []struct {
		setUp func() error
		title string
		want  exitCode
		args  []string
	}{
		{
			upgrade, "1. A simulated cluster was just upgraded. Its old rules are still there.",
			exitFound, slices.Concat([]string{"audit"}, cluster),
		},
		{
			func() error { return sim.Delete(demoGroup.String() + "/securityRules/kubernetes-new") },
			"2. Say the API server's new rule is missing. A blind loop would cut it off.",
			exitRefused, clean,
		},
		{
			func() error { return errors.Join(upgrade(), os.WriteFile(logs, demoFlowLog(time.Now()), 0o600)) },
			"3. It is back, but the flow logs show that someone still uses a NodePort.",
			exitRefused, cleanByLogs,
		},
		{
			func() error { return nil },
			"4. Keep that one rule. Now the dry run passes, and the other orphans go.",
			0, slices.Concat(cleanByLogs, []string{"--keep", "nodeports"}, cleanupFlags),
		},
	} {
		if err := s.setUp(); err != nil {
			return err
		}
		if err := actor.scene(ctx, s.title, s.want, s.args); err != nil {
			return err
		}
	}
	backups, _ := filepath.Glob("nsgtidy-backups/*.json") // the pattern is valid
	restore := slices.Concat([]string{"restore"}, backups, []string{"--yes"})
	if err := actor.scene(ctx, "5. Every cleanup can be undone.", 0, restore); err != nil {
		return err
	}
	return actor.print("That was five commands; scroll up for the first. For your own groups, run:\n" +
		"  nsgtidy audit --terraform DIR\n")
}

// scene shows a command, runs it, and checks that it ends as the story says.
func (a *app) scene(ctx context.Context, title string, want exitCode, args []string) error {
	if err := a.print("=== " + title + "\n\n$ nsgtidy " + report.Command(args...) + "\n"); err != nil {
		return err
	}
	code := a.run(ctx, args)
	fmt.Fprintf(a.stdout, "(exit code %d)\n\n", code)
	if code != int(want) {
		return fmt.Errorf("the demo expected exit code %d", int(want))
	}
	return nil
}

func enterTempDir() (leave func(), err error) {
	home, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "nsgtidy-demo-")
	if err != nil {
		return nil, err
	}
	return func() { _, _ = os.Chdir(home), os.RemoveAll(dir) }, os.Chdir(dir)
}
