package review

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// AWS keeps one permission for each source of an aws_security_group_rule, and
// refuses to grant one that it has already. That is the only check made here.

type awsChange = terraform.Change[terraform.AWSRuleValues]

// awsRule is the part of a resource that is in one group.
type awsRule struct {
	*awsChange
	group         string
	before, after *terraform.AWSRuleValues
}

var (
	awsServiceAttributes = []string{"type", "protocol", "from_port", "to_port"}
	awsSourceAttributes  = []string{
		"cidr_blocks", "ipv6_cidr_blocks", "prefix_list_ids", "source_security_group_id", "self",
	}
	awsProtocolNames = map[string]string{"-1": "all", "1": "icmp", "6": "tcp", "17": "udp", "58": "icmpv6"}
)

func reviewAWS(in *input) []Group {
	var rules []awsRule
	for i := range in.AWSRules {
		c := &in.AWSRules[i]
		from, to := awsGroup(in, c, c.Before), awsGroup(in, c, c.After)
		if from == to {
			rules = append(rules, awsRule{c, from, c.Before, c.After})
		} else {
			rules = append(rules, awsRule{c, from, c.Before, nil}, awsRule{c, to, nil, c.After})
		}
	}
	rules = filter(rules, func(r awsRule) bool { return r.group != "" })
	return each(partition(rules, func(r awsRule) string { return r.group }), func(rules []awsRule) Group {
		g := Group{ID: rules[0].group, Action: "none"}
		for _, r := range rules {
			if r.hidden("security_group_id") {
				g.ID = sensitiveText
			}
			if r.Importing && r.before != nil {
				g.Imports++
			}
			if c, ok := r.change(); ok {
				c.File, c.Line = in.position(r.Address)
				g.Changes = append(g.Changes, c)
			}
		}
		if g.Name, g.TrafficKnown = g.ID, len(g.Changes) == 0; !g.TrafficKnown {
			g.TrafficNote = "that is done only for Azure"
		}
		g.Findings = check.Waive(in.Policy, nsg.ID{Name: rules[0].group}, awsDuplicates(in, rules))
		return g
	})
}

// awsGroup names a rule's group: by id, by the resource that will give the id,
// or else as a group of its own.
func awsGroup(in *input, c *awsChange, v *terraform.AWSRuleValues) string {
	if v == nil {
		return ""
	}
	if d := in.Declaration(c.Address); v.GroupID == "" && d != nil && d.IDs["security_group_id"] != "" {
		return tfconfig.JoinAddress(c.Module, d.IDs["security_group_id"])
	}
	return cmp.Or(v.GroupID, "the group of "+c.Address)
}

func (r awsRule) hidden(attributes ...string) bool {
	marked := func(v *terraform.AWSRuleValues) bool { return v != nil && v.Sensitive.Has(attributes...) }
	return marked(r.Before) || marked(r.After)
}

// awsService gives a permission less its source, as in "ingress tcp/443".
func awsService(v *terraform.AWSRuleValues) string {
	if v.Unknown.Has(awsServiceAttributes...) {
		return unknownText
	}
	protocol := cmp.Or(awsProtocolNames[v.Protocol], strings.ToLower(v.Protocol))
	switch {
	case !slices.Contains([]string{"tcp", "udp", "icmp", "icmpv6"}, protocol):
		return v.Type + " " + protocol // AWS ignores the ports
	case v.FromPort == v.ToPort:
		return v.Type + " " + protocol + "/" + strconv.Itoa(v.FromPort)
	}
	return fmt.Sprintf("%s %s/%d-%d", v.Type, protocol, v.FromPort, v.ToPort)
}

// awsSources returns the sources that are known.
func awsSources(v *terraform.AWSRuleValues) []string {
	sources := slices.Concat(v.CIDRBlocks, v.IPv6CIDRBlocks, v.PrefixListIDs)
	if v.Self || v.SourceGroupID != "" && v.SourceGroupID == v.GroupID {
		sources = append(sources, "self")
	} else {
		sources = append(sources, v.SourceGroupID)
	}
	sources = each(filter(sources, func(s string) bool { return s != "" }), strings.ToLower)
	slices.Sort(sources)
	return slices.Compact(sources)
}

// awsSourcesUnknown ignores source_security_group_id beside another source,
// since the provider leaves that unknown in every new rule.
func awsSourcesUnknown(v *terraform.AWSRuleValues) bool {
	return v.Unknown.Has("cidr_blocks", "ipv6_cidr_blocks", "prefix_list_ids", "self") ||
		v.Unknown.Has("source_security_group_id") && len(awsSources(v)) == 0
}

// show returns one side's service, sources and description as they may be shown.
func (r awsRule) show(v *terraform.AWSRuleValues) (service, sources, description string) {
	if v == nil {
		return "", "", ""
	}
	text := func(value string, unknown bool, attributes ...string) string {
		switch {
		case r.hidden(attributes...):
			return sensitiveText
		case unknown:
			return unknownText
		}
		return value
	}
	return text(awsService(v), false, awsServiceAttributes...),
		text(strings.Join(awsSources(v), ","), awsSourcesUnknown(v), awsSourceAttributes...),
		text(awsDescription(v), v.Unknown.Has("description"), "description")
}

func awsDescription(v *terraform.AWSRuleValues) string { return *cmp.Or(v.Description, new("")) }

func (r awsRule) change() (c Change, ok bool) {
	if r.Action == terraform.NoOp || r.Action == terraform.Forget {
		return c, false
	}
	service, sources := nsg.Difference{Field: "service"}, nsg.Difference{Field: "source"}
	description := nsg.Difference{Field: "description"}
	service.From, sources.From, description.From = r.show(r.before)
	service.To, sources.To, description.To = r.show(r.after)
	c = Change{Name: r.Address, Address: r.Address, Action: changed}
	if r.before == nil || r.after == nil {
		if c.Action = added; r.after == nil {
			c.Action = removed
		}
		c.Summary = service.From + service.To + " for " + strings.ReplaceAll(sources.From+sources.To, ",", ", ")
		given := func(d nsg.Difference) bool { return d.From+d.To != "" }
		c.Fields = filter([]nsg.Difference{service, sources, description}, given)
		return c, true
	}
	from, to := awsSources(r.before), awsSources(r.after)
	if !r.hidden(awsSourceAttributes...) && !awsSourcesUnknown(r.after) {
		sources.Added, sources.Removed = without(to, from), without(from, to)
	}
	if awsService(r.before) != awsService(r.after) {
		c.Fields = append(c.Fields, service)
	}
	if !slices.Equal(from, to) || awsSourcesUnknown(r.after) {
		c.Fields = append(c.Fields, sources)
	}
	if awsDescription(r.before) != awsDescription(r.after) || r.after.Unknown.Has("description") {
		c.Fields = append(c.Fields, description)
	}
	return c, len(c.Fields) > 0
}

// awsShared returns the sources for which both grant the same permission.
func awsShared(a, b *terraform.AWSRuleValues) []string {
	if a == nil || b == nil || awsService(a) != awsService(b) || awsService(a) == unknownText {
		return nil
	}
	others := awsSources(b)
	return filter(awsSources(a), func(source string) bool { return slices.Contains(others, source) })
}

func awsDuplicates(in *input, rules []awsRule) []nsg.Finding {
	var findings []nsg.Finding
	report := func(r awsRule, message, hint string, others ...string) {
		f := check.DuplicatePermission.New(message, hint, append(others, r.Address)...)
		f.File, f.Line = in.position(r.Address)
		findings = append(findings, f)
	}
	for i, r := range rules {
		if shared := awsShared(r.after, r.before); r.Action == terraform.CreateThenDelete && len(shared) > 0 {
			message := fmt.Sprintf("%s is created before the old rule is destroyed, and both grant %s. "+
				"AWS refuses that as InvalidPermission.Duplicate.", r.Address, awsPermission(r, r, shared))
			report(r, message+r.realChange(), "Give each source a resource of its own with for_each, best as "+
				"aws_vpc_security_group_ingress_rule or aws_vpc_security_group_egress_rule. "+
				"Or drop create_before_destroy, and accept a short gap in traffic.")
		}
		for _, o := range rules[:i] {
			if shared := awsShared(r.after, o.after); len(shared) > 0 && (r.Action.Creates() || o.Action.Creates()) {
				message := fmt.Sprintf(
					"%s and %s both grant %s. AWS refuses the second as InvalidPermission.Duplicate.",
					o.Address, r.Address, awsPermission(r, o, shared))
				report(r, message, "Keep each source in only one of them.", o.Address)
			}
		}
	}
	return findings
}

// awsPermission spells what two rules both grant, unless one keeps it secret.
func awsPermission(a, b awsRule, sources []string) string {
	attributes := slices.Concat(awsServiceAttributes, awsSourceAttributes)
	if a.hidden(attributes...) || b.hidden(attributes...) {
		return "a sensitive permission"
	}
	return awsService(a.after) + " for " + list(sources)
}

// realChange says which sources a replacement adds and removes, if any.
func (r awsRule) realChange() string {
	c, _ := r.change()
	var parts []string
	for _, d := range c.Fields {
		if len(d.Added) > 0 {
			parts = append(parts, "adds "+list(d.Added))
		}
		if len(d.Removed) > 0 {
			parts = append(parts, "removes "+list(d.Removed))
		}
	}
	if len(parts) == 0 {
		return ""
	}
	return " The change only " + strings.Join(parts, " and ") + "."
}
