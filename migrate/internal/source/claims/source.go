// Package claims works out which rules a state, a plan or a configuration declares.
//
// A [Collector] takes a state as it is read, then the HCL, and gives a [Source].
// [FromPlan] does the same for a plan, and [Pair] joins a plan with its folder.
package claims

import (
	"context"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
)

// Source is what one folder, state or plan shows about NSGs.
type Source struct {
	declared.Source
	// CodeDir is the folder from which Terragrunt copies a unit's code, if that is on this disk.
	CodeDir string
	// Empty is set for a folder whose state has no NSG and no rule.
	Empty bool
	// Lineage and Serial are the state's.
	Lineage string
	Serial  int64
	// ApplyStarted reports whether the state is locked now, or was written since it was
	// read. It is nil if that cannot be seen.
	ApplyStarted func(context.Context) (bool, error)

	// A plan's source keeps the plan for [Pair], and a folder's its HCL.
	plan   *terraform.Plan
	config *tfconfig.Config
	run    tfconfig.Run
}

// Code returns the HCL that goes with a folder's state, and the run that it was evaluated in.
// The configuration is nil for any other source.
func (s *Source) Code() (*tfconfig.Config, tfconfig.Run) { return s.config, s.run }
