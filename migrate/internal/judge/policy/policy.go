// Package policy holds the user's instructions about rules: which to keep, which to treat as orphans, and what
// traffic may change. [New] validates and indexes them once for a whole run.
package policy

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Spec is a policy as the user gave it. The zero value deletes only what is shown to be
// left over, and allows no traffic change but the closing of Constellation's retired ports.
type Spec struct {
	// Keep and External protect undeclared rules. Legacy makes them orphans, as --orphan does.
	Keep     []Glob
	External []Glob
	Legacy   []Glob
	// DistantKeep and DistantExternal come from the repository's files that the run does not otherwise use. They only
	// prevent a deletion. DistantKeep leaves its rules unmanaged, so that an audit still reports them.
	// DistantExternal makes an orphan external.
	DistantKeep, DistantExternal []Glob
	// Duplicates makes a rule an orphan if a managed rule matches the same traffic with the same access, whether or
	// not Git shows that the rule was left behind.
	Duplicates bool
	// Prune makes every other undeclared rule an orphan.
	Prune bool
	// AllowClose and AllowOpen are globs for the orphans whose deletion may close or open traffic.
	AllowClose []string
	AllowOpen  []string
	// AllowInUse holds globs for the orphans that may be deleted even if the flow logs show use, or are inconclusive.
	AllowInUse []string
	// Constellation treats every NSG as a Constellation cluster's, as if it had the tag constellation-uid.
	// DebugCluster means that a cluster must have the rule "debugd".
	Constellation bool
	DebugCluster  bool
	// Decisions are the rows of a decision sheet. With OnlyDecided, no rule is an orphan
	// unless its row says to delete it.
	Decisions   []Decision
	OnlyDecided bool
	// SheetFile is the path of the decision sheet, for hints. A saved plan does not store it.
	SheetFile string
	Contracts []Contract
	Waivers   []Waiver
	// ShowSensitive lets reports show the values that Terraform marks sensitive.
	ShowSensitive bool
	// ConfigDirs are the folders that were searched for configuration files. A saved plan stores them, so that the
	// run that carries out the plan can search them again.
	ConfigDirs []string
	// LeftOut holds the !PATTERN entries of --terraform, which a saved plan stores for the same reason.
	LeftOut []string
}

// Clone returns a copy to whose lists a caller can append without changing those of s.
func (s Spec) Clone() Spec {
	s.Keep = slices.Clip(s.Keep)
	s.External = slices.Clip(s.External)
	s.Legacy = slices.Clip(s.Legacy)
	s.Contracts = slices.Clip(s.Contracts)
	s.Waivers = slices.Clip(s.Waivers)
	s.ConfigDirs = slices.Clip(s.ConfigDirs)
	return s
}

// ProtectedBy adds a later run's keep and external globs, contracts and waivers to the policy of a saved plan.
func (s Spec) ProtectedBy(later Spec) Spec {
	// New external globs are added to Keep. Both lists protect a rule, but only a kept rule may be relied on to take
	// over an orphan's traffic, as the dry run may have assumed.
	s.Keep = slices.Concat(s.Keep, Newer(later.Keep, s.Keep), Newer(later.External, s.External))
	for _, c := range later.Contracts {
		// Ignore File, whose path depends on the working folder.
		isSame := func(saved Contract) bool {
			saved.File = c.File
			return reflect.DeepEqual(saved, c)
		}
		if !slices.ContainsFunc(s.Contracts, isSame) {
			s.Contracts = append(slices.Clip(s.Contracts), c)
		}
	}
	s.Waivers = slices.Concat(later.Waivers, s.Waivers)
	s.DistantKeep = later.DistantKeep
	s.DistantExternal = later.DistantExternal
	s.ShowSensitive = later.ShowSensitive
	return s
}

// Policy is a validated and indexed [Spec].
type Policy struct {
	Spec
	Keeps, Externals, Legacies     *Globs
	DistantKeeps, DistantExternals *Globs
	// Sheet indexes Decisions by NSG and rule.
	Sheet Decisions

	demands        []*Demand
	demandsByGroup GroupIndex
	// waivers indexes Waivers by their Code, in lower case.
	waivers map[string]*scopeIndex
	// today is a date such as 2027-03-31, which can be compared with an expiry date as a string.
	today string
	// sources holds the paths of one NSG's Terraform sources. It is nil unless [Policy.ForGroupOf] set it.
	sources []string
}

// New validates and indexes spec. It returns an error for an entry that is incomplete, or could never match.
func New(spec Spec) (*Policy, error) {
	sheet := NewDecisions(spec.Decisions)
	p := &Policy{
		Spec: spec, Sheet: sheet, today: time.Now().UTC().Format(time.DateOnly), waivers: map[string]*scopeIndex{},
		Keeps:     NewGlobs("keep", spec.Keep).withRows(sheet, Keep),
		Externals: NewGlobs("external", spec.External),
		Legacies:  NewGlobs("legacy", spec.Legacy).withRows(sheet, Delete),

		DistantKeeps:     NewGlobs("keep", spec.DistantKeep),
		DistantExternals: NewGlobs("external", spec.DistantExternal),
	}
	for _, g := range slices.Concat(spec.Keep, spec.External, spec.Legacy) {
		if strings.Contains(g.Pattern, "/") && len(g.Groups) > 0 {
			return nil, invalid(g.File, fmt.Sprintf("the glob %q names an NSG, and so does its `groups`", g.Pattern),
				"name the NSGs in one of the two places")
		}
		if err := cmp.Or(checkGlobs([]string{g.Pattern}, g.Groups, g.File), checkDate(g.Expires, g.File)); err != nil {
			return nil, err
		}
	}
	if err := checkGlobs(slices.Concat(spec.AllowClose, spec.AllowOpen, spec.AllowInUse), nil, ""); err != nil {
		return nil, err
	}
	for i, c := range spec.Contracts {
		demand, err := c.demand()
		if err != nil {
			return nil, err
		}
		p.demands = append(p.demands, demand)
		p.demandsByGroup.Add(c.Groups, i)
	}
	for i, w := range spec.Waivers {
		if err := w.check(); err != nil {
			return nil, err
		}
		code := strings.ToLower(w.Code)
		p.waivers[code] = cmp.Or(p.waivers[code], &scopeIndex{})
		p.waivers[code].add(w.Groups, w.Sources, i)
	}
	return p, nil
}

func checkGlobs(rules, groups []string, file string) error {
	const hint = "give each glob by itself, as RULE, NSG/RULE or RESOURCE_GROUP/NSG/RULE, made of names, *, ? " +
		"and [...]; the last form may start with a subscription's whole id"
	for _, glob := range rules {
		if err := names.CheckGlob(glob); err != nil {
			return invalid(file, err.Error(), hint)
		}
	}
	for _, glob := range groups {
		if err := names.CheckGroupGlob(glob); err != nil {
			return invalid(file, err.Error(), hint)
		}
	}
	return nil
}

func invalid(file, problem, hint string) error {
	if file != "" {
		problem = fmt.Sprintf("%s: %s", file, problem)
	}
	return &nsg.Error{Message: problem, Hint: hint}
}
