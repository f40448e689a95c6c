package review

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// pair is one rule before and after the apply. One side may be nil.
type pair struct{ from, to *rule }

func (p pair) latest() *rule { return cmp.Or(p.to, p.from) }

// pairUp matches the live rules to the final ones: by name, as Azure does, then
// by resource, and then by what they do.
func (g *group) pairUp() []pair {
	partner, paired := map[*rule]*rule{}, map[*rule]bool{}
	join := func(from, to *rule) {
		if from != nil && !paired[from] && partner[to] == nil {
			partner[to], paired[from] = from, true
		}
	}
	if !g.unplaced {
		for _, to := range g.final {
			join(g.liveName[to.key], to)
		}
	}
	for _, to := range g.final {
		if to.owner != nil && to.owner.before != nil && slices.Contains(g.live, to.owner.before) {
			join(to.owner.before, to)
		}
	}
	gone := filter(g.live, func(r *rule) bool { return !paired[r] })
	var pairs []pair
	for _, to := range g.final {
		if partner[to] == nil && !g.unplaced {
			if i := slices.IndexFunc(gone, func(r *rule) bool { return !paired[r] && r.equivalent(to) }); i >= 0 {
				join(gone[i], to)
			}
		}
		pairs = append(pairs, pair{partner[to], to})
	}
	for _, from := range gone {
		if !paired[from] {
			pairs = append(pairs, pair{from, nil})
		}
	}
	slices.SortStableFunc(pairs, func(a, b pair) int { return nsg.Compare(a.latest().Rule, b.latest().Rule) })
	return pairs
}

func (g *group) describeChanges() {
	for _, p := range g.pairs {
		if c, ok := g.change(p); ok {
			c.File, c.Line = g.in.position(c.Address)
			g.changes = append(g.changes, c)
		}
	}
}

func (g *group) countImports() int {
	return len(filter(g.standalone, func(r *resource) bool { return r.Importing && r.before != nil }))
}

// countCosmetic counts the rules that Terraform shows as changed although they mean the same.
func (g *group) countCosmetic() (n int, cure string) {
	n = len(filter(g.standalone, func(r *resource) bool {
		return r.Action == terraform.Update && r.keeps() && respelled(r.before, r.after)
	}))
	if g.action() != terraform.Update {
		return n, ""
	}
	mirror := byName(g.mirror)
	for _, r := range g.inline {
		if old := mirror[r.key]; old != nil && respelled(old, r) {
			n++
			if nullsForEmpties(old.values, r.values) {
				cure = `In inline rules, write "" and [] in place of null for the fields that are unused.`
			}
		}
	}
	return n, cure
}

// change describes a pair, unless it means the same on both sides.
func (g *group) change(p pair) (c Change, ok bool) {
	switch {
	case p.from == p.to:
		return c, false
	case p.from == nil, p.to != nil && p.to.owner != nil && g.meetsLiveRule(p.to.owner):
		return g.whole(p.to, added), true
	case p.to == nil:
		c = g.whole(p.from, removed)
		if g.overwrites && (p.from.owner == nil || !p.from.owner.deletes()) {
			c.Address = g.address()
		}
		return c, true
	}
	c = Change{Name: p.to.label(), Action: changed, Fields: diff(p.from, p.to), Address: g.addressOf(p.to)}
	if p.from.key != p.to.key {
		c.Action, c.PreviousName = renamed, p.from.label()
	}
	return c, c.Action == renamed || len(c.Fields) > 0
}

// whole describes a rule that is added or removed, with all its fields.
func (g *group) whole(r *rule, action string) Change {
	var fields []nsg.Difference
	for _, f := range allFields {
		switch value := r.show(f); {
		case value == "":
		case action == added:
			fields = append(fields, nsg.Difference{Field: f.name, To: value})
		default:
			fields = append(fields, nsg.Difference{Field: f.name, From: value})
		}
	}
	return Change{Name: r.label(), Action: action, Summary: r.summary(), Fields: fields, Address: g.addressOf(r)}
}

// respelled reports whether two rules mean the same and are written otherwise.
func respelled(from, to *rule) bool {
	a, b := *from.values, *to.values
	a.Marks, b.Marks = terraform.Marks{}, terraform.Marks{}
	return strings.EqualFold(a.Name, b.Name) && len(diff(from, to)) == 0 && !reflect.DeepEqual(a, b)
}

// nullsForEmpties reports whether the configuration has null where the provider
// has stored "" or [].
func nullsForEmpties(stored, configured *terraform.RuleValues) bool {
	given := func(v *terraform.RuleValues) []bool {
		return []bool{
			v.Description != nil,
			v.SourcePrefix != nil, v.SourcePrefixes != nil, v.SourceGroups != nil,
			v.DestinationPrefix != nil, v.DestinationPrefixes != nil, v.DestinationGroups != nil,
			v.SourcePort != nil, v.SourcePorts != nil, v.DestinationPort != nil, v.DestinationPorts != nil,
		}
	}
	return !slices.Equal(given(stored), given(configured))
}
