package review

import (
	"cmp"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/claims"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// group is all that a plan holds about one group.
type group struct {
	in *input
	id nsg.ID
	// unplaced is set if this is no real group, but rules whose group is unknown.
	unplaced bool
	// These are set if that part of the id is sensitive.
	secretName, secretResourceGroup bool
	// own is the group's resource, and nil if the plan lacks it.
	own        *groupChange
	standalone []*resource
	// patches holds the addresses of the azapi_update_resources that change it.
	patches []string
	// mayGain is set if the apply writes an unplaced rule that may be for this group.
	mayGain bool
	// namesake is the group that the plan gives up while it creates this one under the same id, if any.
	namesake *group
	// twin is another group that may have the id of this new one after the apply, if any.
	twin *group
	// attached is set if the plan shows it on a subnet or an interface after the apply.
	attached      bool
	reattachments []reattachment
	services      []check.Service

	// The rest is set by settle.

	// mirror and inline are the own resource's rules, before and after.
	mirror, inline []*rule
	// live and final are the rules before and after an apply that succeeds. They
	// are only those of the standalone resources unless liveKnown.
	live, final         []*rule
	liveKnown           bool
	liveName, finalName map[string]*rule
	pairs               []pair
	// verdict says whether the own resource enforces inline rules.
	verdict claims.Verdict
	// overwrites is set if the own resource makes inline the group's only rules.
	overwrites bool
	// inlineUnknown is set if it may do so, but not even their number is known.
	inlineUnknown bool
	order         order
	// taken holds the slots that are in use at some point, or were suggested.
	taken map[slot]bool

	// The rest is what the review finds.

	changes     []Change
	transitions []transition
	traffic     []Traffic
	// doubts holds the reasons why traffic is not fully known.
	doubts   []string
	findings []nsg.Finding
	// contracts names those that were proved.
	contracts   []string
	coverage    *nsg.Coverage
	suggestions int
}

func (g *group) existed() bool { return g.own == nil || g.own.Before != nil }
func (g *group) remains() bool { return g.own == nil || g.own.Action != terraform.Delete }

func (g *group) writers() []*resource  { return filter(g.standalone, (*resource).writes) }
func (g *group) deleters() []*resource { return filter(g.standalone, (*resource).deletes) }

func (g *group) action() terraform.Action {
	if g.own == nil {
		return terraform.NoOp
	}
	return g.own.Action
}

func (g *group) actionName() string {
	switch a := g.action(); {
	case a.Creates() && g.existed():
		return "replace"
	case a.Creates():
		return "create"
	case a.Deletes():
		return "destroy"
	case a == terraform.Update, a == terraform.Forget:
		return string(a)
	}
	return "none"
}

func (g *group) address() string {
	if g.own == nil {
		return ""
	}
	return g.own.Address
}

// anchor is the resource for a finding about the group as a whole: a rule that changes, or else its own.
func (g *group) anchor() string {
	if i := slices.IndexFunc(g.standalone, func(r *resource) bool { return r.writes() || r.deletes() }); i >= 0 {
		return g.standalone[i].Address
	}
	return g.address()
}

// hide takes note of the marks on a resource, whose attribute of the given name
// is the group's name.
func (g *group) hide(sensitive terraform.Fields, name string) {
	g.secretName = g.secretName || sensitive.Has(name)
	g.secretResourceGroup = g.secretResourceGroup || sensitive.Has("resource_group_name")
}

func (g *group) shownID() nsg.ID {
	show := func(part string, secret bool) string {
		if secret {
			return sensitiveText
		}
		return cmp.Or(part, unknownText)
	}
	return nsg.ID{
		Subscription:  show(g.id.Subscription, g.secretResourceGroup), // azapi has both in one argument
		ResourceGroup: show(g.id.ResourceGroup, g.secretResourceGroup),
		Name:          show(g.id.Name, g.secretName),
	}
}

// mayHaveInline reports whether the configuration shows inline rules, or a block that may give some.
func (g *group) mayHaveInline() bool {
	if g.verdict.Enforcement != declared.EnforcementUnknown {
		return g.verdict.Enforcement != declared.NoInlineRules
	}
	return g.hclSeen()
}

func (g *group) hclSeen() bool { return g.in.Config.Resource(g.address()) != nil }

// rulesUnknown reports whether the plan leaves the group's security_rule open as a whole.
func (g *group) rulesUnknown() bool {
	return g.own != nil && g.own.After != nil && g.own.After.RulesUnknown()
}

// controller returns who else owns a rule, or "".
func (g *group) controller(r *rule) string {
	if g.in.Policy.Externals.In(g.id, nil).First(r.key) != nil {
		return "another controller"
	}
	return names.Controller(r.key)
}

// settle works out the rules before and after the apply.
func (g *group) settle() {
	if g.own != nil {
		g.mirror, g.inline = inlineRules(g.own.Before), inlineRules(g.own.After)
	}
	all := slices.Concat(g.mirror, g.inline)
	for _, r := range g.standalone {
		all = append(all, present([]*rule{r.before, r.after})...)
	}
	conceal(all)
	g.taken = map[slot]bool{}
	for _, r := range all {
		g.taken[r.slot()] = true
	}
	g.order = newOrder(g)
	g.settleLive()
	g.settleEnforcement()
	g.settleOwnWrite()
	g.settleFinal()
	g.pairs = g.pairUp()
}

func inlineRules(v *terraform.GroupValues) []*rule {
	if v == nil {
		return nil
	}
	rules := make([]*rule, len(v.Rules))
	for i := range v.Rules {
		rules[i] = newRule(&v.Rules[i], nil)
	}
	sortRules(rules)
	return rules
}

func sortRules(rules []*rule) {
	slices.SortStableFunc(rules, func(a, b *rule) int { return nsg.Compare(a.Rule, b.Rule) })
}

// settleLive joins the mirror to the standalone rules, which know their owners.
func (g *group) settleLive() {
	g.liveKnown = g.own != nil && (g.own.Before == nil || g.own.Before.Rules != nil && !g.own.HidesOthers)
	all := slices.Concat(oldRules(g.standalone), g.mirror)
	g.liveName = byName(all)
	g.live = filter(all, func(r *rule) bool { return g.unplaced || g.liveName[r.key] == r })
	sortRules(g.live)
}

// settleOwnWrite decides whether the group's own resource writes its rules. In an
// update, azurerm sends them only if they differ from the mirror, and azapi always.
func (g *group) settleOwnWrite() {
	switch action := g.action(); {
	case action.Creates():
		// A new group without inline rules has an unknown security_rule too.
		g.overwrites = true
		g.inlineUnknown = g.rulesUnknown() && g.mayHaveInline()
	case action.Deletes():
		g.overwrites = true
	case action == terraform.Update && g.own.After != nil:
		g.inlineUnknown = g.rulesUnknown()
		g.overwrites = g.inlineChanges()
		if g.own.Type == tfconfig.AzAPIType {
			g.settleBodyWrite()
		}
	}
}

func (g *group) settleBodyWrite() {
	switch merges, known := g.in.MergesLive(*g.own); {
	case known:
		g.overwrites = !merges && !g.inlineUnknown
	case !g.overwrites:
		g.doubt(g.address(), "the update deletes the rules that its body lacks, unless ignore_body_changes spares them",
			passHCL)
	}
}

// inlineChanges reports whether the planned inline rules are known, and differ from the mirror.
func (g *group) inlineChanges() bool {
	return g.own.After.Rules != nil && !sameRules(g.mirror, g.inline)
}

// sentInline returns the inline rules that the apply writes.
func (g *group) sentInline() []*rule {
	if !g.overwrites {
		return nil
	}
	return g.inline
}

func sameRules(a, b []*rule) bool {
	index := byName(a)
	return len(a) == len(b) && !slices.ContainsFunc(b, func(r *rule) bool {
		return index[r.key] == nil || len(diff(index[r.key], r)) > 0
	})
}

// settleFinal plays the apply in the order that references give it: deletions,
// the group's own write, and then the standalone rules' writes.
func (g *group) settleFinal() {
	rest := g.inline
	if !g.overwrites {
		rest = notNamedLike(g.live, oldRules(g.deleters()))
	}
	written := newRules(g.writers())
	g.final = append(notNamedLike(rest, written), written...)
	sortRules(g.final)
	g.finalName = byName(g.final)
}

// addressOf returns the resource that a rule of live or final comes from.
func (g *group) addressOf(r *rule) string {
	if r.owner != nil {
		return r.owner.Address
	}
	return g.address()
}
