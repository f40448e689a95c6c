package main

import (
	"cmp"
	"context"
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

const demoHelp = `Runs the real audit, clean and restore against a simulated Azure inside this process: an audit,
a cleanup, its undo, and a cleanup that the guards refuse. It uses no network and leaves no file.

In another format than text, the story goes to stderr and the cleanup's report to stdout.

Examples:
  nsgtidy demo
  nsgtidy demo -o html > report.html`

func (a *app) demoCommand() *cli.Command {
	var format report.Format
	return &cli.Command{
		Name:        "demo",
		Usage:       "see the whole job on a simulated NSG; needs no account",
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
			return map[string]string{"ARM_SUBSCRIPTION_ID": demoNSG.Subscription}[name]
		},
	}}
	const logs = "flows.json"
	hasHistory, err := writeDemoCode(ctx)
	if err := cmp.Or(err, sim.Put(demoLiveNSG()), os.WriteFile(logs, demoFlowLog(time.Now()), 0o600)); err != nil {
		return err
	}
	source := []string{"--terraform", "."}
	title := "1. The shop's inline rules became standalone resources, and Terraform forgot them.\n" +
		"    Git shows which rules it left behind. A partner's duplicate is not one of them."
	if !hasHistory {
		source = append(source, "--orphan", "allow-https")
		title = "1. The shop's inline rules became standalone resources, and Terraform forgot them.\n" +
			"    Git would show that. It is not installed here, so --orphan names the leftover."
	}
	if err := actor.scene(ctx, title, exitFound, slices.Concat([]string{"audit"}, source)); err != nil {
		return err
	}

	clean := slices.Concat([]string{"clean"}, source, []string{"--yes"})
	title = "2. clean proves that no traffic changes, saves a backup, and deletes the orphan."
	if err := actor.scene(ctx, title, 0, slices.Concat(clean, cleanupFlags)); err != nil {
		return err
	}

	backups, _ := filepath.Glob("nsgtidy-backups/*.json") // the pattern is valid
	restore := slices.Concat([]string{"restore"}, backups, []string{"--yes"})
	if err := actor.scene(ctx, "3. Every cleanup can be undone.", 0, restore); err != nil {
		return err
	}

	if err := sim.Put(demoLiveNSG(demoBlockingRule)); err != nil {
		return err
	}
	title = "4. Guards refuse a harmful cleanup. Someone has put a Deny rule ahead of \"https\",\n" +
		"    and the flow logs show that \"allow-api\" is still in use."
	harmful := slices.Concat(clean, strings.Fields("--orphan allow-api --allow-close allow-api --flow-logs "+logs))
	if err := actor.scene(ctx, title, exitRefused, harmful); err != nil {
		return err
	}
	return actor.print("For your own NSGs, run:\n  nsgtidy audit --terraform DIR\n")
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
	leave = func() {
		_ = os.Chdir(home)
		_ = os.RemoveAll(dir)
	}
	return leave, os.Chdir(dir)
}
