package main

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/report"
)

// editFlags returns the flags that migrate and import share.
func (a *app) editFlags(write *bool) []*option {
	writeFlag := switchFlag(aboutWriting, "write", write, "change the files: all of them or none")
	return slices.Concat([]*option{writeFlag}, a.output.formatFlag(report.Text, report.JSON), a.connection.flags())
}

const migrateHelp = `Moves each NSG's inline rules into resources of their own, keeping your expressions and comments,
and writes the import blocks with which the apply changes nothing in Azure. The diff goes to stdout, for patch -p1 or
git apply, and the rest to stderr. Only --adopt and --decisions read NSGs from Azure. Otherwise migrate reads the state
only to find the instances of a module that has count or for_each.

Exits 0, or 1 on an error or if an NSG cannot be rewritten safely. Then --write changes no file.

Examples:
  nsgtidy migrate --terraform infra
  nsgtidy migrate --terraform infra --write
  nsgtidy migrate --terraform infra --target module.network --write
  nsgtidy migrate --terraform infra --adopt 'allow-*' --from nsgs.json`

func (a *app) migrateCommand() *cli.Command {
	var options migrate.RewriteOptions
	var write bool
	return &cli.Command{
		Name:        "migrate",
		Usage:       "rewrite inline rules as standalone resources, with import blocks",
		Description: migrateHelp,
		Flags:       commandFlags(migrateFlags(&options), a.editFlags(&write)),
		Action: a.underTimeout(func(ctx context.Context, _ *cli.Context) error {
			request := migrate.MigrateRequest{Dir: ".", RewriteOptions: options}
			if sources := options.Sources.Terraform; len(sources) > 0 && !strings.HasPrefix(sources[0], "!") {
				request.Dir = sources[0]
				request.Sources.Terraform = sources[1:]
			}
			request.Environment = a.environment()
			edits, err := migrate.Migrate(ctx, request)
			if err != nil {
				return err
			}
			r := report.NewRewrite(edits, version())
			r.GoAhead = migrateCommandFor(options, edits.Groups)
			audit := migrate.Request{Sources: request.Sources}
			audit.Sources.Terraform = append([]string{request.Dir}, request.Sources.Terraform...)
			r.Audit = commandLine("audit", planFlags(&audit))
			return a.showEdits(edits, r, write)
		}),
	}
}

func migrateFlags(o *migrate.RewriteOptions) []*option {
	shared := strings.Fields("from var-file backend-config environment terraform-bin config decisions keep external")
	isNotShared := func(flag *option) bool { return !slices.Contains(shared, flag.name()) }
	return slices.Concat([]*option{
		listFlag(aboutNSGs, "terraform", &o.Sources.Terraform,
			"rewrite the root module in `DIR` and the local modules that it calls (default: the working folder). "+
				"If you repeat --terraform, only the first folder is rewritten. Rules that the others declare "+
				"are not adopted"),
		listFlag(aboutNSGs, "target", &o.Targets,
			"only the NSG, or the NSGs in the module, at this Terraform `ADDRESS`"),
		listFlag(aboutRules, "adopt", &o.Adopt,
			"also declare and import the unmanaged rules that match `GLOB`, or NSG/GLOB"),
		switchFlag(aboutWriting, "allow-sensitive", &o.AllowSensitive,
			"move rules with sensitive values too, although later plans may print those values"),
	}, slices.DeleteFunc(readFlags(&o.Request), isNotShared))
}

// migrateCommandFor returns this run's command with --write added, limited to the given NSGs by --target.
func migrateCommandFor(options migrate.RewriteOptions, groups []migrate.GroupEdit) []string {
	namesInstances := strings.Contains(strings.Join(options.Targets, ""), "[")
	options.Targets = nil
	words := append(commandLine("migrate", migrateFlags(&options)), "--write")
	for _, g := range groups {
		targets := []string{g.Address}
		if namesInstances && len(g.Instances) > 0 { // the next run may know the instances only from --target
			targets = g.Instances
		}
		for _, target := range targets {
			words = append(words, "--target", target)
		}
	}
	return words
}

const importHelp = `Writes Terraform code for the NSGs that no root module declares: a file for each NSG, with its tags,
its rules and its associations, and the import blocks with which one apply takes them over and changes nothing in Azure.
The diff goes to stdout, and the rest to stderr. It leaves out other services' rules, and NSGs that a service
manages.

Exits 0, or 1 on an error or if an NSG cannot be imported safely. Then --write changes no file.

Examples:
  nsgtidy import --into legacy --all -g demo-rg
  nsgtidy import --into legacy --all --terraform infra --write`

func (a *app) importCommand() *cli.Command {
	var request migrate.ImportRequest
	var write bool
	isForDeleting := func(flag *option) bool {
		return flag.category == aboutRules && !slices.Contains([]string{"decisions", "keep", "external"}, flag.name())
	}
	return &cli.Command{
		Name:        "import",
		Usage:       "write Terraform code for the NSGs that no root module declares",
		Description: importHelp,
		Flags: commandFlags(slices.DeleteFunc(readFlags(&request.Request), isForDeleting), []*option{
			textFlag(aboutWriting, "into", &request.Into, "write to the root module in `DIR`, which may be new"),
		}, a.editFlags(&write)),
		Action: a.underTimeout(func(ctx context.Context, _ *cli.Context) error {
			request.Environment = a.environment()
			edits, err := migrate.Import(ctx, request)
			if err != nil {
				return err
			}
			return a.showEdits(edits, report.NewRewrite(edits, version()), write)
		}),
	}
}

// showEdits prints the diff and the summary. With --write, it first writes the files, unless an NSG was refused.
func (a *app) showEdits(edits *migrate.Edits, r *report.Rewrite, write bool) error {
	if write && !edits.Refused() {
		a.writeLock.Lock()
		if err := edits.Write(); err != nil {
			return err
		}
		r.Written()
	}
	var err error
	if a.output.format == report.JSON {
		err = r.WriteJSON(a.stdout)
	} else {
		// A pipe may lead to a CI agent and not to patch, so escape the diff if an agent would obey a line of it.
		forReading := isTerminal(a.stdout.w) || r.HasLoggingCommand() && !a.stdout.isRegularFile()
		err = cmp.Or(r.WriteDiff(a.stdout, a.stdout.style, forReading), r.WriteSummary(a.stderr, a.stderr.style))
	}
	if err == nil && edits.Refused() {
		return exitError
	}
	return err
}
