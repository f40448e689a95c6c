package migrate

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/config"
	"github.com/nsgtidy/nsgtidy/migrate/internal/evidence/usage"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/review"
	"github.com/nsgtidy/nsgtidy/migrate/internal/review/aws"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfrun"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// ReviewOptions is what [Review] may know besides the plan.
type ReviewOptions struct {
	LoadOptions
	// Dir is the folder of the plan's configuration. Its HCL shows what plan JSON
	// leaves out, and gives findings a file and a line. It needs no state.
	Dir string
	// External picks rules that other controllers own, as in a [Policy].
	External []Glob
	// Contracts are proved over each group's rules after the apply, and Waivers
	// accept findings. Both are as in a [Policy].
	Contracts []Contract
	Waivers   []Waiver
	// Config is as in [SourceOptions]. The .nsgtidy.yaml files add to the three lists above.
	Config string
	// Evidence may ask for flow logs, which show the traffic that the plan would cut.
	Evidence    Evidence
	Environment Environment
}

type (
	// ReviewedGroup is what a plan does to one NSG.
	ReviewedGroup = review.Group
	// ReviewedChange is a change to what one rule means, or to its name.
	ReviewedChange = review.Change
	// ReviewedTraffic describes flows whose verdict changes.
	ReviewedTraffic = review.Traffic
)

// Review says what a Terraform plan really does to security rules, and whether
// its apply will fail. The plan is a file, binary or as JSON, or "-" for
// [LoadOptions.Stdin]. It returns every group that the plan has or has rules
// for, changed or not. Only flow logs are read from Azure. A plan that will fail is no
// error: it has findings of [nsg.SeverityError].
func Review(ctx context.Context, plan string, opts ReviewOptions) ([]ReviewedGroup, error) {
	request := Request{
		Sources:     SourceOptions{Terraform: []string{plan}},
		Policy:      Policy{External: opts.External, Contracts: opts.Contracts, Waivers: opts.Waivers},
		Evidence:    opts.Evidence,
		Environment: opts.Environment,
	}
	request.Environment.Stdin = opts.Stdin
	r, err := newRun("review", request)
	if err != nil {
		return nil, err
	}
	var ownDirs []string
	if isDir(opts.Dir) { // reviewConfig refuses anything else
		ownDirs = append(ownDirs, opts.Dir)
	}
	settings, err := config.Load(ctx, SourceOptions{Config: opts.Config}, r.Policy, ownDirs...)
	if err != nil {
		return nil, err
	}
	policy, err := check.NewPolicy(settings.Policy)
	if err != nil {
		return nil, err
	}
	p, known, err := readForReview(ctx, plan, opts)
	if err != nil {
		return nil, err
	}
	known.Policy = policy
	for _, source := range settings.Sources {
		if source.Err != nil {
			known.UnreadPolicies = append(known.UnreadPolicies, source.Err)
		}
	}
	if r.Evidence.wantsFlowLogs() {
		known.Replay = func(changes []usage.Change) (cuts []review.Cuts, err error) {
			err = r.withFlowLogs(ctx, func(logs FlowLogs) error {
				cuts, err = logs.cuts(ctx, changes)
				return err
			})
			return cuts, err
		}
	}
	groups, err := review.Run(ctx, p, known)
	if err != nil {
		return nil, err
	}
	return append(groups, aws.Run(p, known)...), nil
}

// readForReview returns the plan with its HCL, and where that is.
func readForReview(ctx context.Context, plan string, opts ReviewOptions) (*terraform.Plan, review.Options, error) {
	where := review.Options{Dir: opts.Dir}
	config, err := reviewConfig(ctx, opts.Dir, opts.Binary)
	if err != nil {
		return nil, where, err
	}
	read := tfrun.Options{Binary: opts.Binary, Stdin: opts.Stdin}
	if config != nil && isDir(tfconfig.DataDir(opts.Dir)) {
		read.Dir = opts.Dir // it has the providers that decode a binary plan
	}
	p, err := tfrun.ReadPlan(ctx, plan, read)
	switch {
	case err != nil:
		return nil, where, err
	case p.Errored:
		return nil, where, &nsg.Error{
			Message: "the plan is of a run that failed, so it lacks changes and cannot be applied",
			Hint:    "fix the errors that `terraform plan` reports, and plan again",
		}
	case p.Config == nil:
		p.Config = config
		return p, where, nil
	}
	// A binary plan's own HCL is the one that counts: the folder may have moved on.
	if where.Dir == "" && holdsConfig(filepath.Dir(plan), p.Config) {
		where.Dir = filepath.Dir(plan)
	}
	where.Base = where.Dir
	return p, where, nil
}

// reviewConfig returns nil for no folder.
func reviewConfig(ctx context.Context, dir, binary string) (*tfconfig.Config, error) {
	if dir == "" {
		return nil, nil
	}
	const hint = "pass the folder in which the plan was made"
	if !isDir(dir) {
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

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
