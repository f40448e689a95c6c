package stored

import (
	"fmt"
	"slices"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var planFormat = format{
	name: "nsgtidy-plan", version: 2, noun: "saved plan",
	madeBy: "make one with nsgtidy clean --dry-run --save-plan FILE",
}

// Plan holds a dry run's inputs and its deletions, not its report: the report
// follows from them, so an edited file cannot show one thing and do another.
type Plan struct {
	// Created is when the declared rules were read. Zero is saved as now.
	Created time.Time
	Policy  policy.Spec
	Groups  []Group
}

// Group is one group of a [Plan].
type Group struct {
	// Live has the JSON that Azure sent as its Raw.
	Live    nsg.Group
	Owner   declared.Ownership
	Orphans []nsg.Rule
	// Refused holds the codes of the guards that refused.
	Refused []string
	// Usage is what flow logs said of the orphans, by [nsg.Rule.Key], or nil.
	Usage map[string]nsg.Usage
}

// SavePlan writes a plan in the latest version.
func SavePlan(path string, p Plan) error {
	file := planV2{header: planFormat.header(), Policy: storePolicy(p.Policy)}
	if !p.Created.IsZero() {
		file.Created = p.Created
	}
	for _, g := range p.Groups {
		file.Groups = append(file.Groups, groupV2{
			Delete: nsg.Names(g.Orphans), Refused: g.Refused, Declared: storeOwner(g.Owner, g.Live),
			Usage: storeUsage(g.Orphans, g.Usage), Group: g.Live.Raw,
		})
	}
	return write(path, file)
}

// ReadPlan reads a plan of any version so far.
func ReadPlan(path string) (Plan, error) {
	var v1 planV1
	var v2 planV2
	version, err := planFormat.read(path, &v1, &v2)
	if err != nil {
		return Plan{}, err
	}
	if version == 1 {
		v2 = v1.upgrade()
	}
	p := Plan{Created: v2.Created, Policy: v2.Policy.open()}
	if _, err := policy.New(p.Policy); err != nil {
		return Plan{}, planFormat.damaged(path, err)
	}
	for _, saved := range v2.Groups {
		g, err := saved.open()
		if err != nil {
			return Plan{}, planFormat.damaged(path, err)
		}
		p.Groups = append(p.Groups, g)
	}
	return p, nil
}

func (saved groupV2) open() (g Group, err error) {
	if g.Live, err = nsg.ParseGroup(saved.Group); err != nil {
		return Group{}, err
	}
	if g.Orphans, err = pick(g.Live, saved.Delete); err != nil {
		return Group{}, err
	}
	if g.Owner, err = saved.Declared.open(); err != nil {
		return Group{}, err
	}
	g.Refused = saved.Refused
	for _, u := range saved.Usage {
		if g.Usage == nil {
			g.Usage = map[string]nsg.Usage{}
		}
		g.Usage[nsg.Rule{Name: u.Rule}.Key()] = nsg.Usage{
			Verdict: nsg.UsageVerdict(u.Verdict), Reason: u.Reason,
			Hits: u.Hits, Bytes: u.Bytes, LastSeen: u.LastSeen, Cut: u.Cut,
		}
	}
	return g, nil
}

// pick returns the rules of a group that a file names.
func pick(group nsg.Group, names []string) ([]nsg.Rule, error) {
	var rules []nsg.Rule
	for _, name := range names {
		r, ok := nsg.Find(group.Rules, name)
		if !ok {
			return nil, fmt.Errorf("group %s has no rule %q", group.ID.Name, name)
		}
		rules = append(rules, r)
	}
	return rules, nil
}

// storeUsage leaves out the peers, whose addresses are personal data.
func storeUsage(orphans []nsg.Rule, usage map[string]nsg.Usage) []usageV2 {
	var saved []usageV2
	for _, r := range orphans {
		if u, ok := usage[r.Key()]; ok {
			saved = append(saved, usageV2{r.Name, string(u.Verdict), u.Reason, u.Hits, u.Bytes, u.LastSeen, u.Cut})
		}
	}
	return saved
}

func storeOwner(o declared.Ownership, live nsg.Group) ownerV2 {
	saved := ownerV2{
		Certainty: string(o.Certainty), Sources: o.Sources, Mixed: o.Mixed, Locked: o.Locked, Deposed: o.Deposed,
	}
	for _, c := range o.Claims {
		// A claim with sensitive values that are not live keeps only its name. If that
		// is one of them, there is no live rule for it to protect.
		secrets := c.Secrets(liveRule(live, c.Name))
		if c.Name != "" && secrets.Has(nsg.FieldName) && liveRule(live, c.Name) == nil {
			continue
		}
		claim := claimV2{
			Kind: string(c.Kind), Name: c.Name, Sensitive: c.Sensitive.Names(),
			Source: c.Origin.Source, Address: c.Origin.Address, File: c.Origin.File, Line: c.Origin.Line,
			ValuesFromState: c.FromState != 0, OnlyProtects: c.OnlyProtects,
		}
		if c.Kind == declared.Dropped {
			claim.Kind = string(declared.Inline) // any kind will do beside Destroyed
			claim.Destroyed = true
		}
		if c.IsWhole() && secrets == 0 {
			claim.Rule = storeRule(c.Rule)
		}
		saved.Claims = append(saved.Claims, claim)
	}
	return saved
}

func liveRule(group nsg.Group, name string) *nsg.Rule {
	if r, ok := nsg.Find(group.Rules, name); ok {
		return &r
	}
	return nil
}

func (saved ownerV2) open() (declared.Ownership, error) {
	o := declared.Ownership{
		Certainty: declared.Certainty(saved.Certainty), Sources: saved.Sources,
		Mixed: saved.Mixed, Locked: saved.Locked, Deposed: saved.Deposed,
	}
	if !slices.Contains(declared.Certainties, o.Certainty) {
		return declared.Ownership{}, fmt.Errorf("%q is not a certainty", saved.Certainty)
	}
	for _, c := range saved.Claims {
		claim := declared.Claim{
			PartialRule: declared.Named(c.Name), Kind: declared.Kind(c.Kind),
			Origin:       nsg.Origin{Source: c.Source, Address: c.Address, File: c.File, Line: c.Line},
			OnlyProtects: c.OnlyProtects,
		}
		if c.Rule != nil {
			rule, err := nsg.NewRule(nsg.RuleText(*c.Rule))
			if err != nil {
				return declared.Ownership{}, fmt.Errorf("a declared rule cannot be read: %w", err)
			}
			claim.PartialRule = rule.Whole()
		}
		claim.Sensitive = nsg.FieldsNamed(c.Sensitive...)
		if c.ValuesFromState {
			claim.FromState = claim.Known
		}
		if c.Destroyed {
			claim.Kind = declared.Dropped
		}
		o.Claims = append(o.Claims, claim)
	}
	return o, nil
}

func storeRule(r nsg.Rule) *ruleV1 {
	return &ruleV1{
		Name: r.Name, Description: r.Description, Priority: r.Priority,
		Direction: string(r.Direction), Access: string(r.Access), Protocol: string(r.Protocol),
		Source: r.Source.Values(), SourcePorts: r.SourcePorts.Values(),
		Destination: r.Destination.Values(), DestinationPorts: r.DestinationPorts.Values(),
	}
}

func storePolicy(p policy.Spec) policyV2 {
	glob := func(g policy.Glob) globV2 { return globV2(g) }
	return policyV2{
		Keep: each(p.Keep, glob), External: each(p.External, glob), Legacy: each(p.Legacy, glob), Prune: p.Prune,
		AllowClose: p.AllowClose, AllowOpen: p.AllowOpen, AllowInUse: p.AllowInUse,
		Constellation: p.Constellation, DebugCluster: p.DebugCluster, ConfigDirs: p.ConfigDirs,
		Contracts: each(p.Contracts, func(c policy.Contract) contractV2 { return contractV2(c) }),
		Waivers:   each(p.Waivers, func(w policy.Waiver) waiverV2 { return waiverV2(w) }),
	}
}

func (p policyV2) open() policy.Spec {
	glob := func(g globV2) policy.Glob { return policy.Glob(g) }
	return policy.Spec{
		Keep: each(p.Keep, glob), External: each(p.External, glob), Legacy: each(p.Legacy, glob), Prune: p.Prune,
		AllowClose: p.AllowClose, AllowOpen: p.AllowOpen, AllowInUse: p.AllowInUse,
		Constellation: p.Constellation, DebugCluster: p.DebugCluster, ConfigDirs: p.ConfigDirs,
		Contracts: each(p.Contracts, func(c contractV2) policy.Contract { return policy.Contract(c) }),
		Waivers:   each(p.Waivers, func(w waiverV2) policy.Waiver { return policy.Waiver(w) }),
	}
}

func each[From, To any](list []From, convert func(From) To) []To {
	var converted []To
	for _, v := range list {
		converted = append(converted, convert(v))
	}
	return converted
}
