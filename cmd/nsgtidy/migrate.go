package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/nsgtidy/nsgtidy/cmd/nsgtidy/internal/target"
	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/report"
)

type migrateFlags struct {
	dir            string
	write          bool
	targets, adopt []string
	// live says how the folder is read, and where the rules to adopt come from.
	live   target.Flags
	format report.Format
	azure  connection
}

func (a *app) migrateCommand() *cli.Command {
	var f migrateFlags
	return &cli.Command{
		Name:  "migrate",
		Usage: "rewrite inline rules as standalone resources, with import blocks",
		Description: `Moves each group's inline rules into resources of their own, keeping your
expressions and comments, and writes the import blocks with which the apply
changes nothing in Azure. The diff goes to stdout, for patch -p1 or git apply,
and the rest to stderr. Only --adopt reads groups from Azure. Without it, the
state is read only for the keys of a repeated module.

Exits 0, or 1 on an error or if a group cannot be rewritten safely. Then --write
changes no file.

Examples:
  nsgtidy migrate --terraform infra
  nsgtidy migrate --terraform infra --write
  nsgtidy migrate --terraform infra --target module.network --write
  nsgtidy migrate --terraform infra --adopt 'allow-*' --from nsgs.json`,
		Flags:  f.flags(),
		Action: f.azure.action(func(ctx context.Context, _ *cli.Context) error { return a.migrate(ctx, &f) }),
	}
}

func (f *migrateFlags) flags() []cli.Flag {
	const aboutAdopting = "Adopting live rules"
	return append([]cli.Flag{
		textFlag(aboutGroups, "terraform", &f.dir,
			"rewrite the root module in `DIR` and the local modules that it calls (default: the working folder)"),
		listFlag(aboutGroups, "target", &f.targets,
			"only the group, or the groups in the module, at this Terraform `ADDRESS`"),
		listFlag(aboutDeclared, "var-file", &f.live.VarFiles, "take root variables from `FILE`, as the apply does"),
		textFlag(aboutDeclared, "terraform-bin", &f.live.TerraformBin,
			"the terraform or tofu `PROGRAM` that reads a remote state"),
		switchFlag(aboutWriting, "write", &f.write, "change the files: all of them or none"),
		listFlag(aboutAdopting, "adopt", &f.adopt, "also declare and import the unmanaged rules that match `GLOB`"),
		listFlag(aboutAdopting, "from", &f.live.From,
			"read the live rules from the export `FILE`, or - for stdin, and not from Azure"),
		listFlag(aboutAdopting, "external", &f.live.External,
			"take the rules that match `GLOB` for another controller's, and never adopt them"),
		textFlag(aboutAdopting, "config", &f.live.Config, "read `FILE` in place of the working folder's .nsgtidy.yaml"),
		formatFlag(&f.format, report.Text, report.JSON),
	}, f.azure.flags()...)
}

func (a *app) migrate(ctx context.Context, f *migrateFlags) error {
	dir := cmp.Or(f.dir, ".")
	if len(f.adopt) == 0 && len(f.live.From) > 0 {
		return &nsg.Error{
			Message: "--from needs --adopt",
			Hint:    "add --adopt GLOB, or leave out --from: moving inline rules takes only the configuration",
		}
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return &nsg.Error{
			Message: "--terraform " + dir + " is not a folder",
			Hint:    "pass the folder in which you run `terraform apply`",
			Err:     err,
		}
	}
	opts := migrate.RewriteOptions{
		Targets: f.targets, Adopt: f.adopt, VarFiles: f.live.VarFiles, Binary: f.live.TerraformBin,
	}
	if len(f.adopt) > 0 {
		if err := a.readLive(ctx, f, dir, &opts); err != nil {
			return err
		}
	}
	edits, err := migrate.RewriteContext(ctx, dir, opts)
	if err != nil {
		return err
	}
	r := report.NewRewrite(dir, version(), edits)
	r.GoAhead = f.commandFor(dir, edits.Groups)
	if f.write && !edits.Refused() {
		if err := edits.Write(); err != nil {
			return err
		}
		r.Written()
	}
	if f.format == report.JSON {
		err = r.WriteJSON(a.stdout)
	} else {
		// A pipe may lead to a CI agent as well as to patch.
		forReading := isTerminal(a.stdout.w) || r.HasLoggingCommand() && !isRegularFile(a.stdout.w)
		err = r.WriteDiff(a.stdout, a.stdout.style, forReading)
		err = cmp.Or(err, r.WriteSummary(a.stderr, a.stderr.style))
	}
	if err == nil && edits.Refused() {
		return exitError
	}
	return err
}

func isRegularFile(w io.Writer) bool {
	f, ok := w.(*os.File)
	if !ok {
		return false
	}
	info, err := f.Stat()
	return err == nil && info.Mode().IsRegular()
}

// commandFor returns this run's command with --write, for some groups only.
func (f *migrateFlags) commandFor(dir string, groups []migrate.GroupEdit) []string {
	live := f.live
	live.Terraform, live.From = []string{dir}, nil
	words := append([]string{"nsgtidy", "migrate"}, live.CleanArgs(nil)...)
	for _, glob := range f.adopt {
		words = append(words, "--adopt", glob)
	}
	for _, file := range f.live.From {
		words = append(words, "--from", file)
	}
	words = append(words, "--write")
	namesInstances := slices.ContainsFunc(f.targets, func(target string) bool { return strings.Contains(target, "[") })
	for _, g := range groups {
		targets := []string{g.Address}
		if namesInstances && len(g.Instances) > 0 { // the next run may have no other way to know them
			targets = g.Instances
		}
		for _, target := range targets {
			words = append(words, "--target", target)
		}
	}
	return words
}

// readLive reads what --adopt picks from. It stops for a group that cannot be
// read, or that group's rules would be passed over in silence.
func (a *app) readLive(ctx context.Context, f *migrateFlags, dir string, opts *migrate.RewriteOptions) error {
	flags := f.live
	flags.Terraform, flags.Adopting = []string{dir}, true
	t, err := target.Resolve(ctx, flags, a.env(ctx, f.azure))
	if err != nil {
		return err
	}
	opts.Live, opts.Declared, opts.Policy = t.Groups, t.Declared, t.Policy
	errs := t.Errors
	for _, g := range t.Unread {
		if !errors.Is(g.Err, nsg.ErrNotFound) { // a group that is gone has no rules to adopt
			errs = append(errs, fmt.Errorf("in %s: %w", g.ID.ResourceGroup, g.Err))
		}
	}
	return errors.Join(errs...)
}
