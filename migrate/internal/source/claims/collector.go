package claims

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/sensitive"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Collector turns one state or plan, and then its HCL, into claims.
//
// A standalone rule becomes a claim as soon as it is read. The claims of an NSG's own resource depend on
// everything else, so [Collector.Source] works them out at the end.
type Collector struct {
	// Draft is the initial value of the [Source]. The caller fills in what it knows, such as the state's lock.
	Draft Source

	inventory
	nsgs    placer
	holders []holder
	notes   []string
	// secrets holds the ids that are sensitive although Terraform does not mark them in a rule.
	secrets sensitive.Secrets
	hcl     *configuration // nil if there is none

	// plan is empty for a state. isStandalone is the result of [standaloneRules].
	plan         *terraform.Plan
	isStandalone map[ruleKey]bool
}

// inventory records which resources a state or a plan has, for comparison with the HCL.
type inventory struct {
	// NoState is set if the HCL was read without its state. The unread state may have any rule.
	NoState bool
	isPlan  bool

	// hasBlock and hasInstance hold addresses, without and with instance keys.
	// To save memory, hasInstance lacks a state's standalone rules.
	hasBlock, hasInstance map[string]bool
	// isPlanned holds the addresses of the standalone rules that the plan has a change for.
	isPlanned map[string]bool
	// network holds the resources that have subnets or interfaces, and lookups the data sources.
	network, lookups []terraform.StateObject
	scopes           map[blockScope]bool
	lastScope        blockScope
}

// blockScope records that a resource block has an instance in a resource group.
type blockScope struct{ block, subscription, resourceGroup string }

func (i *inventory) addScope(s blockScope) {
	if s.subscription != "" && s != i.lastScope { // a block's instances are consecutive
		i.lastScope = s
		i.scopes[blockScope{s.block, strings.ToLower(s.subscription), strings.ToLower(s.resourceGroup)}] = true
	}
}

// NewCollector returns an empty collector.
func NewCollector() *Collector {
	return &Collector{
		inventory: inventory{
			hasBlock: map[string]bool{}, hasInstance: map[string]bool{}, isPlanned: map[string]bool{},
			scopes: map[blockScope]bool{},
		},
		nsgs: placer{index: newIndex()}, plan: &terraform.Plan{}, secrets: sensitive.Secrets{},
	}
}

// AddBlock implements [terraform.StateSink].
func (c *Collector) AddBlock(address string) { c.hasBlock[address] = true }

// AddObject implements [terraform.StateSink].
func (c *Collector) AddObject(object terraform.StateObject) error {
	c.addScope(blockScope{tfconfig.StripKeys(object.Address), object.Scope.Subscription, object.Scope.ResourceGroup})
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
		return c.addRule(object.Resource, object.Rule, declared.Standalone, fromState)
	case object.Network != nil:
		c.network = append(c.network, object)
	case object.Group != nil:
		c.addHolder(holder{Resource: object.Resource, id: object.GroupID, values: object.Group}, object.SensitiveTags)
	}
	c.addWrites(object.Address, object.Writes...)
	return nil
}

// IsEmpty reports whether no NSG, rule or association has been added.
func (c *Collector) IsEmpty() bool {
	attaches := func(object terraform.StateObject) bool {
		return slices.ContainsFunc(object.Network.Places, func(p terraform.Place) bool { return p.Group != nil })
	}
	return len(c.nsgs.groups) == 0 && !slices.ContainsFunc(c.network, attaches)
}

// addWrites protects the rules that a resource of the state or the plan names, such as a template deployment.
func (c *Collector) addWrites(address string, writes ...terraform.Write) {
	claim := declared.Claim{Origin: nsg.Origin{Address: address}}
	for _, w := range writes {
		c.nsgs.addWrite(declared.LooseClaim{Claim: claim}, w, c.plan.GroupsOf(address))
	}
}

// AddConfig adds the HCL. Call it after the state has been read or found to be missing.
func (c *Collector) AddConfig(ctx context.Context, config *tfconfig.Config, run tfconfig.Run) {
	if !c.isPlan { // a plan's addresses already reflect the moved blocks
		c.followMoves(config)
	}
	ids := make(map[string]nsg.ID, len(c.holders))
	for _, h := range c.holders {
		if h.Deposed == "" {
			ids[h.Address] = h.id
		}
	}
	objects := make(map[string]tfconfig.Identity, len(c.network))
	for _, object := range slices.Concat(c.network, c.lookups) {
		if object.Network != nil {
			objects[object.Address] = object.Network.Identity
		} else if identifies(object.GroupID) {
			ids[object.Address] = object.GroupID
		}
	}
	c.hcl = newConfiguration(ctx, config, run, &tfconfig.Applied{NSGs: ids, Objects: objects})
	for _, h := range c.holders {
		c.hcl.checkVariables(h.Address, h.id)
	}
}

// followMoves applies the HCL's moved blocks to the addresses from the state.
func (c *Collector) followMoves(config *tfconfig.Config) {
	moves := config.Moves()
	follow := func(address *string) {
		*address = withImpliedMove(config, tfconfig.FollowMoves(*address, moves))
		c.hasBlock[tfconfig.StripKeys(*address)] = true
	}
	for i := range c.holders {
		follow(&c.holders[i].Address)
	}
	for i := range c.network {
		follow(&c.network[i].Address)
	}
	for i := range c.nsgs.pending {
		follow(&c.nsgs.pending[i].Origin.Address)
	}
	for _, claim := range c.nsgs.claims {
		follow(&claim.Origin.Address)
	}
	for _, address := range slices.Collect(maps.Keys(c.hasInstance)) {
		follow(&address)
		c.hasInstance[address] = true
	}
}

// withImpliedMove applies the move that Terraform makes by itself when a resource gains or loses a count.
func withImpliedMove(config *tfconfig.Config, address string) string {
	block := config.Resource(address)
	switch {
	case block == nil:
	case !block.Repeated():
		return strings.TrimSuffix(address, "[0]")
	case block.Attr("count") != nil && !strings.HasSuffix(address, "]"):
		return address + "[0]"
	}
	return address
}

// Source returns the claims. The kind describes the input for reports, such as "state file".
func (c *Collector) Source(kind string) (*Source, error) {
	s := new(c.Draft)
	s.Kind = kind
	s.IsPlan = c.isPlan
	s.Attachments = c.recordedAttachments()
	if c.hcl != nil {
		for g, claim := range c.nsgs.claims {
			c.hcl.compareWithCode(claim, g.ID)
		}
	}
	for _, h := range c.holders {
		if err := c.settle(h); err != nil {
			return nil, err
		}
	}
	if c.hcl != nil {
		code := codeOnly{configuration: c.hcl, inventory: &c.inventory, nsgs: &c.nsgs, source: s, absent: newIndex()}
		code.read()
		// A canceled evaluation yields unknown values, which must not be mistaken for a result.
		if err := c.hcl.ctx.Err(); err != nil {
			return nil, err
		}
		s.Notes = append(s.Notes, c.hcl.notes()...)
	}
	s.Notes = slices.Compact(slices.Sorted(slices.Values(append(s.Notes, c.notes...))))
	if c.isPlan {
		s.plan = c.plan
	} else if c.hcl != nil {
		s.config = c.hcl.Config
		s.run = c.hcl.run
	}

	s.Loose = c.nsgs.place(c.hasBlock)
	for i := range s.Loose {
		c.hcl.locate(&s.Loose[i].Origin)
	}
	for _, claim := range c.nsgs.claims {
		c.hcl.locate(&claim.Origin)
		claim.Sensitive |= c.secrets.In(&claim.Rule)
	}
	s.Groups = make([]declared.GroupClaims, 0, len(c.nsgs.groups))
	for _, g := range c.nsgs.groups {
		c.hcl.locate(&g.Resource)
		s.Groups = append(s.Groups, *g)
	}
	slices.SortFunc(s.Groups, func(a, b declared.GroupClaims) int { return a.ID.Compare(b.ID) })
	return s, nil
}
