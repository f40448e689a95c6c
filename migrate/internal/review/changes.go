package review

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// pair is one rule before and after the apply. One side may be nil.
type pair struct{ from, to *rule }

func (p pair) latest() *rule { return cmp.Or(p.to, p.from) }

// pairUp matches the live rules to the final ones: by name, as Azure does, then
// by resource, and then by what they do.
func (n *nsgPlan) pairUp() []pair {
	partner := map[*rule]*rule{}
	paired := map[*rule]bool{}
	join := func(from, to *rule) {
		if from != nil && !paired[from] && partner[to] == nil {
			partner[to] = from
			paired[from] = true
		}
	}
	if !n.unplaced {
		for _, to := range n.final {
			join(n.liveName[to.key], to)
		}
	}
	for _, to := range n.final {
		if to.owner != nil && to.owner.before != nil && slices.Contains(n.live, to.owner.before) {
			join(to.owner.before, to)
		}
	}
	gone := lists.Filter(n.live, func(r *rule) bool { return !paired[r] })
	var pairs []pair
	for _, to := range n.final {
		if partner[to] == nil && !n.unplaced {
			i := slices.IndexFunc(gone, func(r *rule) bool { return !paired[r] && r.isDuplicateOf(to) })
			if i >= 0 {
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

func (n *nsgPlan) describeChanges() []Change {
	var changes []Change
	for _, p := range n.pairs {
		if c, ok := n.change(p); ok {
			c.File, c.Line = n.in.Position(n.in.Plan, c.Address)
			changes = append(changes, c)
		}
	}
	return changes
}

// countCosmetic counts the rules that Terraform shows as changed although they mean the same.
func (n *nsgPlan) countCosmetic() (cosmetic int, cure string) {
	cosmetic = len(lists.Filter(n.standalone, func(r *resource) bool {
		return r.Action == terraform.Update && r.keeps() && respelled(r.before, r.after)
	}))
	if n.action() != terraform.Update {
		return cosmetic, ""
	}
	mirror := byName(n.mirror)
	for _, r := range n.inline {
		if old := mirror[r.key]; old != nil && respelled(old, r) {
			cosmetic++
			if nullsForEmpties(old.values, r.values) {
				cure = `In inline rules, write "" and [] in place of null for the fields that are unused.`
			}
		}
	}
	return cosmetic, cure
}

// change describes a pair, unless it means the same on both sides.
func (n *nsgPlan) change(p pair) (c Change, ok bool) {
	switch {
	case p.from == p.to:
		return c, false
	case p.from == nil, p.to != nil && p.to.owner != nil && n.meetsLiveRule(p.to.owner):
		return describeWhole(p.to, Added, n.addressOf(p.to)), true
	case p.to == nil:
		c = describeWhole(p.from, Removed, n.addressOf(p.from))
		if n.overwrites && (p.from.owner == nil || !p.from.owner.deletes()) {
			c.Address = n.address()
		}
		return c, true
	}
	c = Change{Name: p.to.Name, Action: Changed, Fields: diff(p.from, p.to), Address: n.addressOf(p.to)}
	if p.from.key != p.to.key {
		c.Action = Renamed
		c.PreviousName = p.from.Name
	}
	return c, c.Action == Renamed || len(c.Fields) > 0
}

// describeWhole describes a rule that is added or removed, with all its fields.
func describeWhole(r *rule, action, address string) Change {
	var fields []nsg.Difference
	for _, field := range nsg.ValueFields.Each() {
		value := r.Show(field)
		switch {
		case value == "":
		case action == Added:
			fields = append(fields, nsg.Difference{Field: field.String(), To: value})
		default:
			fields = append(fields, nsg.Difference{Field: field.String(), From: value})
		}
	}
	return Change{Name: r.Name, Action: action, Summary: r.summary(), Fields: fields, Address: address}
}

// respelled reports whether two rules mean the same and are written otherwise.
func respelled(from, to *rule) bool {
	a := *from.values
	b := *to.values
	a.Marks = b.Marks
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
