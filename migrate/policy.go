package migrate

import (
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/constellation"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// ConstellationTag marks the group of a Constellation cluster. Its value is the
// cluster's id.
const ConstellationTag = constellation.Tag

// Policy is the user's word on rules that Terraform does not declare. The zero
// value deletes only what is provably left over, and allows no traffic change
// but the closing of Constellation's retired ports.
type Policy struct {
	// Keep and External protect rules. Legacy makes them orphans.
	Keep     []Glob `json:"keep"`
	External []Glob `json:"external"`
	Legacy   []Glob `json:"legacy"`
	// Prune makes every other undeclared rule an orphan.
	Prune bool `json:"prune"`
	// AllowClose and AllowOpen are globs for the orphans whose deletion may
	// close or open traffic.
	AllowClose []string `json:"allowClose"`
	AllowOpen  []string `json:"allowOpen"`
	// Constellation takes every group for a Constellation cluster's, as the
	// tag constellation-uid does for one. DebugCluster says it must have debugd.
	Constellation bool `json:"constellation"`
	DebugCluster  bool `json:"debugCluster"`
	// AllowInUse holds globs for the orphans that may go although flow logs show
	// that they are used, or cannot tell.
	AllowInUse []string   `json:"allowInUse,omitempty"`
	Contracts  []Contract `json:"contracts,omitempty"`
	Waivers    []Waiver   `json:"waivers,omitempty"`
	// ConfigDirs are the folders in which configuration files were looked for. A
	// saved plan keeps them, so that the run which carries it out can look again.
	ConfigDirs []string `json:"configDirs,omitempty"`
}

// Contract demands a verdict for some flows, whichever rules give it.
type Contract struct {
	Name string `json:"name"`
	// Groups limits it to some groups, as in a [Glob].
	Groups []string   `json:"groups,omitempty"`
	Access nsg.Access `json:"access"`
	// Direction and Protocol are inbound and TCP if empty.
	Direction nsg.Direction `json:"direction,omitempty"`
	Protocol  nsg.Protocol  `json:"protocol,omitempty"`
	// Ports are destination ports and ranges: all if empty.
	Ports []string `json:"ports,omitempty"`
	// From and To hold "*", or ends as in a [Question]. Except takes sources out.
	From   []string `json:"from,omitempty"`
	To     []string `json:"to,omitempty"`
	Except []string `json:"except,omitempty"`
	// File is the configuration file that it comes from.
	File string `json:"file,omitempty"`
}

// Waiver accepts a finding or a status, for a reason. It lifts no guard.
type Waiver struct {
	// Code is that of a finding, or a [Status].
	Code string `json:"code"`
	// Rules and Groups are globs. They and Sources limit it, as in a [Glob].
	Rules   []string `json:"rules,omitempty"`
	Groups  []string `json:"groups,omitempty"`
	Sources []string `json:"sources,omitempty"`
	nsg.Approval
	// File is the configuration file that it comes from.
	File string `json:"file,omitempty"`
}

// Glob picks rules by name. It has the syntax of [path.Match] and ignores case;
// a class is negated by ^ or, as in a shell, by !.
type Glob struct {
	Pattern string `json:"pattern"`
	// Groups limits it to some groups, by globs for NAME or RESOURCE_GROUP/NAME.
	Groups []string `json:"groups,omitempty"`
	// Sources limits it to the groups of these sources, named as for [Load].
	Sources []string `json:"sources,omitempty"`
	// Reason is shown beside the rules that it picks.
	Reason string `json:"reason,omitempty"`
	// File is the configuration file that it comes from. A glob without one was
	// typed for this run, so matching nothing makes it suspect.
	File string `json:"file,omitempty"`
	// Owner, Ticket and Expires are for a keep, as in an [nsg.Approval]. One that
	// has expired warns, and still protects.
	Owner   string `json:"owner,omitempty"`
	Ticket  string `json:"ticket,omitempty"`
	Expires string `json:"expires,omitempty"`
}

// Check returns an error for an entry that is incomplete, or could never match.
func (p Policy) Check() error {
	_, err := check.NewPolicy(p.spec())
	return err
}

func (p Policy) spec() policy.Spec {
	spec := policy.Spec{
		Keep: policyGlobs(p.Keep), External: policyGlobs(p.External), Legacy: policyGlobs(p.Legacy), Prune: p.Prune,
		AllowClose: p.AllowClose, AllowOpen: p.AllowOpen, AllowInUse: p.AllowInUse,
		Constellation: p.Constellation, DebugCluster: p.DebugCluster, ConfigDirs: p.ConfigDirs,
	}
	for _, c := range p.Contracts {
		spec.Contracts = append(spec.Contracts, policy.Contract(c))
	}
	for _, w := range p.Waivers {
		spec.Waivers = append(spec.Waivers, policy.Waiver(w))
	}
	return spec
}

func policyGlobs(globs []Glob) []policy.Glob {
	var converted []policy.Glob
	for _, g := range globs {
		converted = append(converted, policy.Glob(g))
	}
	return converted
}
