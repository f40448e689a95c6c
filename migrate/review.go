package migrate

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/nsgtidy/nsgtidy/migrate/internal/config"
	"github.com/nsgtidy/nsgtidy/migrate/internal/evidence/usage"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/review"
	"github.com/nsgtidy/nsgtidy/migrate/internal/review/aws"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/leftbehind"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfrun"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

// ReviewOptions holds the options of [Review]. Its fields are as in a [Request].
type ReviewOptions struct {
	// Dir is the folder of the plan's configuration. Its HCL shows what plan JSON
	// leaves out, and gives findings a file and a line. It needs no state.
	Dir string
	// Binary and Config are as in [SourceOptions].
	Binary, Config string
	// Policy is merged with the policy of the .nsgtidy.yaml files, which Review reads as [Audit] does.
	Policy Policy
	// Evidence may ask for flow logs, which show the traffic that the plan would cut.
	Evidence    Evidence
	Environment Environment
}

type (
	// ReviewedGroup describes what a Terraform plan does to one NSG.
	ReviewedGroup = review.NSGReview
	// ReviewedChange is a change to what one rule means, or to its name.
	ReviewedChange = review.RuleDiff
	// ReviewedTraffic describes flows whose verdict changes.
	ReviewedTraffic = nsg.TrafficChange
)

// Review reports what a Terraform plan really does to security rules, and whether its apply will fail. The plan
// is a binary or JSON file, or "-" for [Environment.Stdin]. It returns every NSG that the plan has or has rules
// for, changed or not. Only flow logs are read from Azure. A plan that will fail gives findings of
// [nsg.SeverityError], and no error.
func Review(ctx context.Context, planFile string, opts ReviewOptions) ([]ReviewedGroup, error) {
	ctx = tfconfig.ShareBudget(ctx)
	r, err := newRun("review", Request{
		Sources: SourceOptions{Terraform: []string{planFile}},
		Policy:  opts.Policy, Evidence: opts.Evidence, Environment: opts.Environment,
	})
	if err != nil {
		return nil, err
	}
	var ownDirs []string
	if paths.IsFolder(opts.Dir) { // reviewConfig refuses anything else
		ownDirs = append(ownDirs, opts.Dir)
	}
	settings, err := config.Load(ctx, SourceOptions{Config: opts.Config}, opts.Policy, ownDirs...)
	if err != nil {
		return nil, err
	}
	known, err := reviewPolicy(settings, opts)
	if err != nil {
		return nil, err
	}
	folder, err := reviewConfig(ctx, opts.Dir, opts.Binary)
	if err != nil {
		return nil, err
	}
	plan, err := readPlan(ctx, planFile, opts)
	if err != nil {
		return nil, err
	}
	known.Dir = opts.Dir
	if plan.Config == nil {
		plan.Config = folder
	} else {
		// Prefer the HCL inside a binary plan, since the folder may have changed after the plan was made.
		if known.Dir == "" && holdsConfig(filepath.Dir(planFile), plan.Config) {
			known.Dir = filepath.Dir(planFile)
		}
		known.Base = known.Dir
	}
	known.History = func(nsgs []leftbehind.NSG) []declared.History {
		if folder == nil {
			folder, _ = reviewConfig(ctx, known.Dir, opts.Binary) // without HCL, the finding stays-live is a note
		}
		if folder == nil {
			return make([]declared.History, len(nsgs))
		}
		return leftbehind.Find(ctx, leftbehind.Root{Config: folder, Run: tfconfig.Run{Variables: plan.Variables}}, nsgs)
	}
	if known.Dir != "" { // otherwise the plan's own root module could not be told from the others
		known.OtherRoots = sync.OnceValue(func() *declared.Set {
			return source.OtherRoots(ctx, known.Dir, opts.Binary, settings.Lists)
		})
	}
	if r.Evidence.wantsFlowLogs() {
		known.Replay = func(changes []usage.Comparison) (results []usage.Result, notes []nsg.Finding, err error) {
			err = r.withFlowLogs(ctx, func(logs FlowLogs) error {
				results, notes, err = logs.replay(ctx, changes)
				return err
			})
			return results, notes, err
		}
	}
	groups, err := review.Run(ctx, plan, known)
	if err != nil {
		return nil, err
	}
	return append(groups, aws.Run(plan, known)...), nil
}

// reviewPolicy returns a review's options with only the fields about the policy set.
func reviewPolicy(settings *config.Settings, opts ReviewOptions) (known review.Options, err error) {
	for _, ref := range settings.Sources {
		if ref.Err != nil {
			known.UnreadPolicies = append(known.UnreadPolicies, ref.Err)
		}
	}
	if opts.Config != "" {
		known.PolicyFlags = []string{"--config", nsg.PathWord(opts.Config)}
	}
	for _, glob := range opts.Policy.External {
		known.PolicyFlags = append(known.PolicyFlags, "--external", glob.Pattern)
	}
	known.Policy, err = check.NewPolicy(settings.Policy)
	return known, err
}

func readPlan(ctx context.Context, file string, opts ReviewOptions) (*terraform.Plan, error) {
	options := tfrun.Options{Binary: opts.Binary, Stdin: opts.Environment.Stdin}
	if opts.Dir != "" && paths.IsFolder(tfconfig.DataDir(opts.Dir)) {
		options.Dir = opts.Dir // that folder has the providers that decode a binary plan
	}
	plan, err := tfrun.ReadPlan(ctx, file, options)
	if err == nil && plan.Errored {
		return nil, &nsg.Error{
			Message: "the plan is of a run that failed, so it lacks changes and cannot be applied",
			Hint:    "fix the errors that `terraform plan` reports, and plan again",
		}
	}
	return plan, err
}

// reviewConfig reads the HCL in a folder. It returns nil if dir is empty.
func reviewConfig(ctx context.Context, dir, binary string) (*tfconfig.Config, error) {
	if dir == "" {
		return nil, nil
	}
	const hint = "pass the folder in which the plan was made"
	if !paths.IsFolder(dir) {
		return nil, &nsg.Error{Message: dir + " is not a folder", Hint: hint}
	}
	config, err := tfconfig.Read(ctx, dir, tfrun.DialectOf(binary, dir))
	if err == nil && len(config.Root.Files) == 0 {
		return nil, &nsg.Error{Message: dir + " holds no Terraform configuration", Hint: hint}
	}
	return config, err
}

// holdsConfig reports whether dir has the files of a binary plan's root module.
func holdsConfig(dir string, config *tfconfig.Config) bool {
	return !slices.ContainsFunc(config.Root.Files, func(f *tfconfig.File) bool {
		_, err := os.Stat(filepath.Join(dir, f.Path))
		return err != nil
	})
}
