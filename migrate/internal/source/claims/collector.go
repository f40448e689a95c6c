package claims

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/sensitive"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Collector turns one state or plan, and then its HCL, into claims.
//
// A standalone rule is a claim as soon as it is read. What an NSG's own resource
// claims depends on all the rest, so that waits for [Collector.Source].
type Collector struct {
	// NoState is set if the HCL comes without its state, which may then have any rule.
	NoState bool
	// Serial counts the writes of the state.
	Serial int64

	groups []*declared.Group
	// latest is the last NSG to get its first standalone rule.
	latest *declared.Group
	// named finds NSGs by a key without the subscription, and blocks by the
	// address of their resource, without instance keys.
	named  map[nsg.ID][]*declared.Group
	blocks map[string][]*declared.Group
	// holders are the resources that hold an NSG's list of rules.
	holders []holder
	// network holds the resources that have subnets or interfaces, and lookups the data sources
	// of those and of NSGs.
	network, lookups []terraform.StateObject
	// hasBlock and hasInstance hold the addresses that the source accounts for,
	// without and with instance keys. The latter leaves out standalone rules.
	hasBlock, hasInstance map[string]bool
	// pending holds the claims that wait for all NSGs to be known.
	pending []pendingClaim
	loose   []declared.LooseClaim
	notes   []string
	// secrets holds the ids that are sensitive although Terraform does not mark them in a rule.
	secrets sensitive.Secrets
	// absent holds the NSGs that only the code has, and expected the rules that it has for
	// another root's NSG, where the state has none. scopes gives both their subscription.
	absent    []*declared.Group
	expected  []declared.LooseClaim
	scopes    map[scope]bool
	unlocated []nsg.Origin
	// absentAddresses are those of all the NSGs that the state lacks, even where their id is unknown.
	absentAddresses []string
	// absentByName and subscriptions index absent and scopes.
	absentByName  map[nsg.ID][]*declared.Group
	subscriptions map[subscriptionClue]string

	hcl *configuration // nil if there is none
	// plan is an empty one unless isPlan, and owned is as [ownedRules] gives it.
	isPlan bool
	plan   *terraform.Plan
	owned  map[ruleKey]bool
	// isPlanned holds the addresses of the instances that the plan has a change for.
	isPlanned map[string]bool
	// deletedFrom holds, by address, the subscription of each NSG and rule that the plan's refresh found gone.
	deletedFrom map[string]string
}

// pendingClaim is a claim on whichever NSG fits.
type pendingClaim struct {
	declared.LooseClaim
	// refers holds the addresses of the NSG resources that it takes its NSG from.
	refers []string
}

// NewCollector returns an empty collector.
func NewCollector() *Collector {
	return &Collector{
		absentByName: map[nsg.ID][]*declared.Group{},
		named:        map[nsg.ID][]*declared.Group{}, blocks: map[string][]*declared.Group{},
		hasBlock: map[string]bool{}, hasInstance: map[string]bool{}, plan: &terraform.Plan{},
		isPlanned: map[string]bool{}, scopes: map[scope]bool{}, secrets: sensitive.Secrets{},
	}
}

func identifies(id nsg.ID) bool { return id.ResourceGroup != "" && id.Name != "" }

// group returns the NSG with exactly this id, and adds it if it is new.
func (c *Collector) group(id nsg.ID) *declared.Group {
	key := declared.NameKey(id)
	for _, g := range c.named[key] {
		if strings.EqualFold(g.ID.Subscription, id.Subscription) {
			return g
		}
	}
	g := &declared.Group{ID: id}
	c.groups = append(c.groups, g)
	c.named[key] = append(c.named[key], g)
	return g
}

// candidates returns every NSG that id may mean: several if it lacks the
// subscription and the source spans more than one.
func (c *Collector) candidates(id nsg.ID) []*declared.Group {
	if id.Subscription == "" {
		if groups := c.named[declared.NameKey(id)]; len(groups) > 0 {
			return groups
		}
	}
	return []*declared.Group{c.group(id)}
}

// AddBlock implements [terraform.StateSink].
func (c *Collector) AddBlock(address string) { c.hasBlock[address] = true }

// AddObject implements [terraform.StateSink].
func (c *Collector) AddObject(object terraform.StateObject) error {
	c.addScope(object)
	if object.SecretID != "" {
		c.secrets.Add(object.SecretID)
	}
	if object.IsLookup {
		c.lookups = append(c.lookups, object)
		return nil
	}
	if object.Type != tfconfig.RuleType {
		c.hasInstance[object.Address] = true
	}
	switch {
	case object.Rule != nil:
		return c.addRule(object.Resource, object.Rule, inState)
	case object.Network != nil:
		c.network = append(c.network, object)
		c.addWrites(object.Address, object.Writes)
	case object.Group != nil:
		c.addHolder(holder{
			Resource: object.Resource, id: object.GroupID, values: object.Group, sensitiveTags: object.SensitiveTags,
		})
	default:
		c.addWrites(object.Address, object.Writes)
	}
	return nil
}

// IsEmpty reports whether no NSG, rule or association has been added.
func (c *Collector) IsEmpty() bool {
	attaches := func(object terraform.StateObject) bool {
		return slices.ContainsFunc(object.Network.Places, func(p terraform.Place) bool { return p.Group != nil })
	}
	return len(c.groups) == 0 && !slices.ContainsFunc(c.network, attaches)
}

// addWrites takes the rules that an action or a template in the state or the plan writes.
func (c *Collector) addWrites(address string, writes []terraform.Write) {
	for _, w := range writes {
		c.addWrite(declared.Claim{Origin: nsg.Origin{Address: address}}, w, c.plan.GroupsOf(address))
	}
}

// addWrite completes a claim from a write, and keeps it for [Collector.place].
func (c *Collector) addWrite(claim declared.Claim, w terraform.Write, refers []string) {
	claim.PartialRule = declared.Named(w.Name)
	claim.Kind = w.Kind
	// The name may be cut from a sensitive id or template, so it is stored only if it is live.
	claim.Sensitive = nsg.FieldName
	c.pending = append(c.pending, pendingClaim{declared.LooseClaim{Claim: claim, Group: w.Group}, refers})
}

// Source finishes the work. The kind says what was read.
func (c *Collector) Source(kind string) (*Source, error) {
	if c.hcl != nil {
		c.compareWithCode()
	}
	for _, h := range c.holders {
		if err := c.settle(h); err != nil {
			return nil, err
		}
	}
	if c.hcl != nil {
		c.addConfigured()
	}
	c.place()
	attachments := c.attachments()
	if c.hcl != nil {
		// An evaluation that was cut short gives unknown values, which must not pass for a result.
		if err := c.hcl.ctx.Err(); err != nil {
			return nil, err
		}
		c.notes = append(c.notes, c.hcl.notes()...)
	}

	if len(c.absentAddresses) > 0 {
		c.notes = append(c.notes,
			"not in the state, so not applied yet or deleted in Azure: "+names.List(c.absentAddresses))
	}

	s := &Source{Kind: kind, Notes: slices.Compact(slices.Sorted(slices.Values(c.notes)))}
	s.IsPlan = c.isPlan
	s.Loose = c.loose
	s.Attachments = attachments
	s.Absent = c.absent
	s.Unlocated = c.unlocated
	if c.isPlan {
		s.plan = c.plan
	} else if c.hcl != nil {
		s.config = c.hcl.Config
		s.run = c.hcl.run
	}
	s.Groups = make([]declared.Group, len(c.groups))
	for i, g := range c.groups {
		c.hcl.locate(&g.Resource)
		for j := range g.Claims {
			c.hcl.locate(&g.Claims[j].Origin)
			g.Claims[j].Sensitive |= c.secrets.In(&g.Claims[j].Rule)
		}
		s.Groups[i] = *g
	}
	slices.SortFunc(s.Groups, func(a, b declared.Group) int { return compareIDs(a.ID.Key(), b.ID.Key()) })
	return s, nil
}

func compareIDs(a, b nsg.ID) int {
	return cmp.Or(
		cmp.Compare(a.Subscription, b.Subscription),
		cmp.Compare(a.ResourceGroup, b.ResourceGroup),
		cmp.Compare(a.Name, b.Name),
	)
}

// claimKey tells apart the claims that are worth keeping: one for each name and block.
type claimKey struct {
	name, block string
	expected    bool
}

func claimKeyOf(claim *declared.Claim) claimKey {
	return claimKey{name: claim.Key(), block: tfconfig.StripKeys(claim.Origin.Address), expected: claim.Expected}
}

// place gives each pending claim to the NSGs that it may be for.
func (c *Collector) place() {
	claimed := map[*declared.Group]map[claimKey]bool{}
	give := func(g *declared.Group, claim declared.Claim) {
		if claimed[g] == nil {
			claimed[g] = map[claimKey]bool{}
			for i := range g.Claims {
				claimed[g][claimKeyOf(&g.Claims[i])] = true
			}
		}
		if key := claimKeyOf(&claim); !claimed[g][key] {
			claimed[g][key] = true
			g.Claims = append(g.Claims, claim)
		}
	}
	for _, p := range c.pending {
		c.hcl.locate(&p.Origin)
		candidates, elsewhere := c.groupsFor(p)
		var fitting []*declared.Group
		for _, g := range candidates {
			if declared.Fits(p.Group, g.ID) {
				fitting = append(fitting, g)
			}
		}
		// A rule is expected only where its NSG is sure.
		if elsewhere {
			p.Expected = p.Expected && identifies(p.Group) && c.expectElsewhere(p)
			p.InOwnGroup = len(p.refers) > 0
			c.loose = append(c.loose, p.LooseClaim)
		}
		p.Expected = p.Expected && len(fitting) == 1
		for _, g := range fitting {
			give(g, p.Claim)
		}
	}
	// These come last, so that no other claim is tied to a subscription that was only inferred.
	for _, rule := range c.expected {
		give(c.group(rule.Group), rule.Claim)
	}
}

// groupsFor returns the source's own NSGs that a claim may be for. If elsewhere
// is set, it may be for any other that fits.
func (c *Collector) groupsFor(p pendingClaim) (groups []*declared.Group, elsewhere bool) {
	if identifies(p.Group) {
		groups = c.named[declared.NameKey(p.Group)]
		fits := func(g *declared.Group) bool { return declared.Fits(p.Group, g.ID) }
		return groups, !slices.ContainsFunc(groups, fits)
	}
	allApplied := len(p.refers) > 0
	for _, block := range p.refers {
		groups = append(groups, c.blocks[block]...)
		allApplied = allApplied && c.hasBlock[block]
	}
	switch {
	case allApplied:
		return groups, false
	case len(p.refers) == 0, p.Group.Name != "", len(c.groups) == 0:
		return nil, true
	}
	// An NSG resource that the state lacks may be there under an address that it
	// has moved from, but it cannot be one whose own block was seen.
	for _, g := range c.groups {
		if !g.HCLSeen {
			groups = append(groups, g)
		}
	}
	return groups, false
}

// claimOf makes a claim of a rule in a state or a plan. Values that make no sense are an
// error, or the rule would pass for declared whatever is live.
func claimOf(v *terraform.RuleValues, kind declared.Kind, address string) (declared.Claim, error) {
	if v.Err != nil && v.IsWhole() {
		return declared.Claim{}, terraform.UnreadableRule(address, v.Err)
	}
	return declared.Claim{PartialRule: ruleInCode(v), Origin: nsg.Origin{Address: address}, Kind: kind}, nil
}
