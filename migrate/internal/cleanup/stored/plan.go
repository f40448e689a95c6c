package stored

import (
	"fmt"
	"slices"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/sensitive"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfrun"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var planFormat = format{
	name: "nsgtidy-plan", version: 3, noun: "saved plan",
	madeBy: "make one with nsgtidy clean --dry-run --save-plan FILE",
}

// SavedPlan holds a dry run's inputs and its deletions, but not its report. The report is computed from them
// again, so an edited file cannot show one thing and do another.
type SavedPlan struct {
	// Created is when the declared rules and the flow logs were read. If it is zero, [SavePlan] uses the current time.
	Created time.Time
	Policy  policy.Spec
	// Sources locate the dry run's Terraform states for a later read. They hold no secret. Versions 1 and 2 lack them.
	Sources []source.Ref
	Groups  []PlannedNSG
}

// IDs returns the id of each NSG, in order.
func (p SavedPlan) IDs() []nsg.ID {
	return lists.Map(p.Groups, func(g PlannedNSG) nsg.ID { return g.Live.ID })
}

// PlannedNSG is one NSG of a [SavedPlan].
type PlannedNSG struct {
	// Live is the NSG as the dry run read it. Its Raw field is the JSON that Azure sent.
	Live    nsg.Group
	Owner   declared.Ownership
	Orphans []nsg.Rule
	// Refused holds the finding codes of the safety checks that refused the cleanup.
	Refused []string
	// Usage holds each orphan's usage according to flow logs, by [nsg.Rule.Key]. It may be nil.
	Usage map[string]nsg.Usage
}

// SavePlan writes a plan in the latest version.
func SavePlan(path string, p SavedPlan) error {
	sources := lists.Map(p.Sources, storeSource)
	file := planV3{planFormat.header(), storePolicy(p.Policy), sources, lists.Map(p.Groups, storeGroup)}
	if !p.Created.IsZero() {
		file.Created = p.Created
	}
	return write(path, file)
}

// ReadPlan reads a plan of any version so far.
func ReadPlan(path string) (SavedPlan, error) {
	var v1 planV1
	var v2 planV2
	var file planV3
	version, err := planFormat.read(path, &v1, &v2, &file)
	switch {
	case err != nil:
		return SavedPlan{}, err
	case version == 1:
		file = v1.upgrade().upgrade()
	case version == 2:
		file = v2.upgrade()
	}
	p := SavedPlan{Created: file.Created, Policy: file.Policy.open(), Sources: lists.Map(file.Sources, sourceV3.open)}
	if _, err := policy.New(p.Policy); err != nil {
		return SavedPlan{}, planFormat.damaged(path, err)
	}
	for _, saved := range file.Groups {
		g, err := saved.open()
		if err != nil {
			return SavedPlan{}, planFormat.damaged(path, err)
		}
		g.Owner.History.NotRequired = version < 3
		p.Groups = append(p.Groups, g)
	}
	return p, nil
}

func storeSource(ref source.Ref) sourceV3 {
	return sourceV3{
		Path: ref.Path, Environment: ref.Name, Workspace: ref.Workspace, State: ref.State,
		VarFiles: ref.VarFiles, BackendConfig: ref.BackendConfig,
	}
}

func (saved sourceV3) open() source.Ref {
	return source.Ref{Path: saved.Path, Environment: tfrun.Environment{
		Name: saved.Environment, Workspace: saved.Workspace, State: saved.State,
		VarFiles: saved.VarFiles, BackendConfig: saved.BackendConfig,
	}}
}

func storeGroup(g PlannedNSG) groupV3 {
	saved := groupV3{
		Delete: nsg.Names(g.Orphans), Refused: g.Refused, Declared: storeOwner(g.Owner, g.Live), Group: g.Live.Raw,
	}
	saved.OnceSensitive = map[string][]string{}
	for _, r := range g.Live.Rules {
		if fields := g.Owner.History.Sensitive[r.Key()]; fields != 0 {
			saved.OnceSensitive[r.Name] = fields.Names()
		}
		if l, found := g.Owner.History.LeftBehind[r.Key()]; found {
			saved.LeftBehind = append(saved.LeftBehind,
				leftBehindV3{Rule: r.Name, Commit: l.Commit, Date: l.Date, Subject: l.Subject, File: l.File})
		}
	}
	// The usage's peers (the remote ends of the logged flows) are left out, since their addresses are personal data.
	for _, r := range g.Orphans {
		if u, found := g.Usage[r.Key()]; found {
			saved.Usage = append(saved.Usage, usageV2{
				Rule: r.Name, Verdict: string(u.Verdict), Reason: u.Reason,
				Hits: u.Hits, Bytes: u.Bytes, LastSeen: u.LastSeen, Cut: u.Cut,
			})
		}
	}
	return saved
}

func (saved groupV3) open() (PlannedNSG, error) {
	live, err := nsg.ParseGroup(saved.Group)
	if err != nil {
		return PlannedNSG{}, err
	}
	orphans, err := pick(live, saved.Delete)
	if err != nil {
		return PlannedNSG{}, err
	}
	owner, err := saved.Declared.open()
	if err != nil {
		return PlannedNSG{}, err
	}
	owner.History = declared.NewHistory()
	for name, fields := range saved.OnceSensitive {
		owner.History.Sensitive[nsg.Rule{Name: name}.Key()] = nsg.FieldsNamed(fields...)
	}
	for _, l := range saved.LeftBehind {
		evidence := nsg.LeftBehind{Commit: l.Commit, Date: l.Date, Subject: l.Subject, File: l.File}
		owner.History.LeftBehind[nsg.Rule{Name: l.Rule}.Key()] = evidence
	}
	g := PlannedNSG{Live: live, Owner: owner, Orphans: orphans, Refused: saved.Refused}
	if len(saved.Usage) > 0 {
		g.Usage = map[string]nsg.Usage{}
	}
	for _, u := range saved.Usage {
		g.Usage[nsg.Rule{Name: u.Rule}.Key()] = nsg.Usage{
			Verdict: nsg.UsageVerdict(u.Verdict), Reason: u.Reason,
			Hits: u.Hits, Bytes: u.Bytes, LastSeen: u.LastSeen, Cut: u.Cut,
		}
	}
	return g, nil
}

// pick returns the NSG's rules with the given names, or an error if one is missing.
func pick(group nsg.Group, names []string) ([]nsg.Rule, error) {
	var rules []nsg.Rule
	for _, name := range names {
		r, ok := nsg.Find(group.Rules, name)
		if !ok {
			return nil, fmt.Errorf("NSG %s has no rule %q", group.ID.Name, name)
		}
		rules = append(rules, r)
	}
	return rules, nil
}

func storeOwner(o declared.Ownership, live nsg.Group) ownerV3 {
	saved := ownerV3{Resource: originV3(o.Resource), ownerV2: ownerV2{
		Certainty: string(o.Certainty), Sources: o.Sources, Mixed: o.Mixed, Locked: o.Locked, Deposed: o.Deposed,
	}}
	for _, c := range o.Claims {
		var liveRule *nsg.Rule
		if r, isLive := nsg.Find(live.Rules, c.Name); isLive {
			liveRule = &r
		}
		// A claim with no live rule to protect is not worth saving if its name is sensitive, or if it comes from a root
		// module that the user did not name.
		if liveRule == nil && c.Name != "" && (c.Sensitive.Has(nsg.FieldName) || c.OtherRoot != "") {
			continue
		}
		saved.Claims = append(saved.Claims, storeClaim(c, liveRule))
	}
	return saved
}

// storeClaim converts a [declared.Claim] for saving. It saves a sensitive value only if the live rule has that
// value too. live is nil if there is no such rule.
func storeClaim(c declared.Claim, live *nsg.Rule) claimV3 {
	saved := claimV3{
		claimV2: claimV2{
			Kind: string(c.Kind), Name: c.Name, Sensitive: c.Sensitive.Names(), OnlyProtects: c.OnlyProtects,
			Source: c.Origin.Source, Address: c.Origin.Address, File: c.Origin.File, Line: c.Origin.Line,
		},
		FromState: c.FromState.Names(), Planned: c.Planned, Expected: c.Expected,
	}
	unknown := c.Unknown() | sensitive.NotLive(c.PartialRule, live)
	switch {
	case unknown == 0:
		saved.Rule = storeRule(c.Rule)
	case live != nil && unknown != nsg.ValueFields:
		saved.Rule = storeRule(c.With(unknown, *live))
		saved.Unknown = unknown.Names()
	}
	return saved
}

func (saved ownerV3) open() (declared.Ownership, error) {
	o := declared.Ownership{
		Certainty: declared.Certainty(saved.Certainty), Sources: saved.Sources, Resource: nsg.Origin(saved.Resource),
		Mixed: saved.Mixed, Locked: saved.Locked, Deposed: saved.Deposed,
	}
	if !slices.Contains(declared.Certainties, o.Certainty) {
		return declared.Ownership{}, fmt.Errorf("%q is not a certainty", saved.Certainty)
	}
	for _, savedClaim := range saved.Claims {
		claim, err := savedClaim.open()
		if err != nil {
			return declared.Ownership{}, fmt.Errorf("a declared rule cannot be read: %w", err)
		}
		o.Claims = append(o.Claims, claim)
	}
	return o, nil
}

func (saved claimV3) open() (declared.Claim, error) {
	claim := declared.Claim{
		PartialRule: declared.Named(saved.Name), Kind: declared.ClaimKind(saved.Kind),
		Origin:    nsg.Origin{Source: saved.Source, Address: saved.Address, File: saved.File, Line: saved.Line},
		FromState: nsg.FieldsNamed(saved.FromState...),
		Planned:   saved.Planned, Expected: saved.Expected, OnlyProtects: saved.OnlyProtects,
	}
	if saved.Rule != nil {
		rule, err := nsg.NewRule(nsg.RuleText(*saved.Rule))
		if err != nil {
			return declared.Claim{}, err
		}
		claim.Rule = rule
		claim.Known = nsg.AllFields &^ nsg.FieldsNamed(saved.Unknown...)
	}
	claim.Sensitive = nsg.FieldsNamed(saved.Sensitive...)
	// Only version 2 has ValuesFromState and Destroyed.
	if saved.ValuesFromState {
		claim.FromState = claim.Known
	}
	if saved.Destroyed {
		claim.Kind = declared.Dropped
	}
	return claim, nil
}

func storeRule(r nsg.Rule) *ruleV1 {
	return &ruleV1{
		Name: r.Name, Description: r.Description, Priority: r.Priority,
		Direction: string(r.Direction), Access: string(r.Access), Protocol: string(r.Protocol),
		Source: r.Source.Values(), SourcePorts: r.SourcePorts.Values(),
		Destination: r.Destination.Values(), DestinationPorts: r.DestinationPorts.Values(),
	}
}

func storePolicy(p policy.Spec) policyV3 {
	glob := func(g policy.Glob) globV2 {
		return globV2{
			Pattern: g.Pattern, Groups: g.Groups, Sources: g.Sources, File: g.File,
			Reason: g.Reason, Owner: g.Owner, Ticket: g.Ticket, Expires: g.Expires,
		}
	}
	decided := slices.DeleteFunc(slices.Clone(p.Decisions), func(d policy.Decision) bool { return d.Choice == "" })
	decisions := lists.Map(decided, func(d policy.Decision) decisionV3 { return decisionV3(d) })
	saved := policyV3{Duplicates: p.Duplicates, Decisions: decisions, OnlyDecided: p.OnlyDecided, LeftOut: p.LeftOut}
	saved.policyV2 = policyV2{
		Keep: lists.Map(p.Keep, glob), External: lists.Map(p.External, glob), Legacy: lists.Map(p.Legacy, glob),
		Prune: p.Prune, AllowClose: p.AllowClose, AllowOpen: p.AllowOpen, AllowInUse: p.AllowInUse,
		Constellation: p.Constellation, DebugCluster: p.DebugCluster, ConfigDirs: p.ConfigDirs,
		Contracts: lists.Map(p.Contracts, func(c policy.Contract) contractV2 { return contractV2(c) }),
		Waivers:   lists.Map(p.Waivers, func(w policy.Waiver) waiverV2 { return waiverV2(w) }),
	}
	return saved
}

func (p policyV3) open() policy.Spec {
	glob := func(g globV2) policy.Glob {
		approval := nsg.Approval{Reason: g.Reason, Owner: g.Owner, Ticket: g.Ticket, Expires: g.Expires}
		return policy.Glob{Pattern: g.Pattern, Groups: g.Groups, Sources: g.Sources, Approval: approval, File: g.File}
	}
	return policy.Spec{
		Duplicates: p.Duplicates, OnlyDecided: p.OnlyDecided, LeftOut: p.LeftOut,
		Decisions: lists.Map(p.Decisions, func(d decisionV3) policy.Decision { return policy.Decision(d) }),
		Keep:      lists.Map(p.Keep, glob), External: lists.Map(p.External, glob), Legacy: lists.Map(p.Legacy, glob),
		Prune: p.Prune, AllowClose: p.AllowClose, AllowOpen: p.AllowOpen, AllowInUse: p.AllowInUse,
		Constellation: p.Constellation, DebugCluster: p.DebugCluster, ConfigDirs: p.ConfigDirs,
		Contracts: lists.Map(p.Contracts, func(c contractV2) policy.Contract { return policy.Contract(c) }),
		Waivers:   lists.Map(p.Waivers, func(w waiverV2) policy.Waiver { return policy.Waiver(w) }),
	}
}
