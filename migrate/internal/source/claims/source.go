// Package claims works out which rules a state, a plan or a configuration declares. A claim is anything in a
// source that names a rule, and so keeps the rule from being an orphan. The mirror is an NSG's security_rule in
// the state, into which a refresh copies every live rule, declared or not.
//
// A [Collector] receives a state as it is decoded, then the HCL, and returns a [Source]. [FromPlan] does the
// same for a Terraform plan, and [Pair] joins a plan with the folder that it was made in.
package claims

import (
	"context"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// Source holds the NSGs and the claims of one folder, state or Terraform plan.
type Source struct {
	declared.Source
	// CodeDir is the folder from which Terragrunt copies a unit's code, if that is on this disk.
	CodeDir string
	// Empty is set for a folder whose state has no NSG and no rule.
	Empty bool
	// Lineage and Serial are copied from the state.
	Lineage string
	Serial  int64
	// ApplyStarted reports whether the state is locked, or was written since it was read. It is nil if the source
	// offers no way to check.
	ApplyStarted func(context.Context) (bool, error)

	// plan is set for a Terraform plan, and config and run for a folder. [Pair] needs both.
	plan   *terraform.Plan
	config *tfconfig.Config
	run    tfconfig.Run
	// noteUnlessPlanned is the one of Notes that a plan of the folder answers, or "".
	noteUnlessPlanned string
}

// Code returns a folder's HCL, and the workspace and variables that the HCL was evaluated with. The
// configuration is nil for any other kind of source.
func (s *Source) Code() (*tfconfig.Config, tfconfig.Run) { return s.config, s.run }
