package main

import (
	"cmp"
	"context"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/report"
)

type migrateFlags struct {
	dir                   string
	write, allowSensitive bool
	targets, adopt        []string
	// live says how the folder is read, and where the rules to adopt come from.
	live   migrate.Request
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
		listFlag(aboutDeclared, "var-file", &f.live.Sources.VarFiles,
			"take root variables from `FILE`, as the apply does"),
		textFlag(aboutDeclared, "terraform-bin", &f.live.Sources.Binary,
			"the terraform or tofu `PROGRAM` that reads a remote state"),
		switchFlag(aboutWriting, "write", &f.write, "change the files: all of them or none"),
		switchFlag(aboutWriting, "allow-sensitive", &f.allowSensitive,
			"move rules with sensitive values too, although later plans may print those values"),
		listFlag(aboutAdopting, "adopt", &f.adopt, "also declare and import the unmanaged rules that match `GLOB`"),
		listFlag(aboutAdopting, "from", &f.live.NSGs.From,
			"read the live rules from the export `FILE`, or - for stdin, and not from Azure"),
		globFlag(aboutAdopting, "external", &f.live.Policy.External,
			"take the rules that match `GLOB` for another controller's, and never adopt them"),
		textFlag(aboutAdopting, "config", &f.live.Sources.Config,
			"read `FILE` in place of the working folder's .nsgtidy.yaml"),
		formatFlag(&f.format, report.Text, report.JSON),
	}, f.azure.flags()...)
}

func (a *app) migrate(ctx context.Context, f *migrateFlags) error {
	dir := cmp.Or(f.dir, ".")
	if len(f.adopt) == 0 && len(f.live.NSGs.From) > 0 {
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
		Targets: f.targets, Adopt: f.adopt, VarFiles: f.live.Sources.VarFiles, Binary: f.live.Sources.Binary,
		AllowSensitive: f.allowSensitive,
	}
	f.live.Environment = a.environment(ctx, f.azure)
	opts.Request = &f.live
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
	live.Sources.Terraform = []string{dir}
	words := append([]string{"nsgtidy", "migrate"}, flagArgs(planFlags(&live)...)...)
	for _, glob := range f.adopt {
		words = append(words, "--adopt", glob)
	}
	for _, file := range f.live.NSGs.From {
		words = append(words, "--from", file)
	}
	if f.allowSensitive {
		words = append(words, "--allow-sensitive")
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
