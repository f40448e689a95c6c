// Package aws reviews a Terraform plan's aws_security_group_rule resources. AWS stores one permission for each
// source of a rule, such as a CIDR block, and refuses duplicates. This package checks only for duplicates.
package aws

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/internal/review"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var duplicatePermission = check.Register(check.Kind{
	Code: "duplicate-permission", Severity: nsg.SeverityError,
	Commands: []string{"review"},
	Title:    "An AWS security group is granted a permission twice",
	Meaning: "A create-first `aws_security_group_rule` keeps a source of the old rule, or two rules of one " +
		"group grant the same permission. AWS refuses the second.",
	Advice: "Give each source a resource of its own, and only one.",
})

type ruleChange = terraform.Change[terraform.AWSRuleValues]

// ruleResource is the part of a rule's planned change that concerns one security group. before or after is nil
// if the rule is not in that group at that time.
type ruleResource struct {
	*ruleChange
	group         string
	before, after *terraform.AWSRuleValues
}

var (
	serviceAttributes = []string{"type", "protocol", "from_port", "to_port"}
	sourceAttributes  = []string{
		"cidr_blocks", "ipv6_cidr_blocks", "prefix_list_ids", "source_security_group_id", "self",
	}
	protocolNames = map[string]string{"-1": "all", "1": "icmp", "6": "tcp", "17": "udp", "58": "icmpv6"}
)

// Run reviews each AWS security group that the plan has rules for.
func Run(plan *terraform.Plan, opts review.Options) []review.NSGReview {
	var rules []ruleResource
	for i := range plan.AWSRules {
		c := &plan.AWSRules[i]
		from := groupOf(plan, c, c.Before)
		to := groupOf(plan, c, c.After)
		if from == to {
			rules = append(rules, ruleResource{c, from, c.Before, c.After})
		} else {
			rules = append(rules, ruleResource{c, from, c.Before, nil}, ruleResource{c, to, nil, c.After})
		}
	}
	rules = lists.Filter(rules, func(r ruleResource) bool { return r.group != "" })
	byGroup := lists.Partition(rules, func(r ruleResource) string { return r.group })
	return lists.Map(byGroup, func(rules []ruleResource) review.NSGReview {
		g := review.NSGReview{ID: rules[0].group, Action: "none"}
		for _, r := range rules {
			if r.isSensitive("security_group_id") {
				g.ID = nsg.SensitiveText
			}
			if r.Importing && r.before != nil {
				g.Imports++
			}
			if c, ok := r.change(); ok {
				c.File, c.Line = opts.Position(plan, r.Address)
				g.Changes = append(g.Changes, c)
			}
		}
		g.Name = g.ID
		g.TrafficKnown = len(g.Changes) == 0
		if !g.TrafficKnown {
			g.TrafficNote = "that is done only for Azure"
		}
		g.Findings = check.Waive(opts.Policy, nsg.ID{Name: rules[0].group}, findDuplicates(plan, opts, rules))
		return g
	})
}

// groupOf identifies a rule's security group by its id, or else by the address of the resource that will supply
// the id. If both are unknown, the rule gets a group of its own.
func groupOf(plan *terraform.Plan, c *ruleChange, v *terraform.AWSRuleValues) string {
	if v == nil {
		return ""
	}
	if d := plan.Declaration(c.Address); v.GroupID == "" && d != nil && d.IDs["security_group_id"] != "" {
		return tfconfig.JoinAddress(c.Module, d.IDs["security_group_id"])
	}
	return cmp.Or(v.GroupID, "the group of "+c.Address)
}

func (r ruleResource) isSensitive(attributes ...string) bool {
	marked := func(v *terraform.AWSRuleValues) bool { return v != nil && v.Sensitive.Has(attributes...) }
	return marked(r.Before) || marked(r.After)
}

// serviceOf formats a permission without its source, as in "ingress tcp/443".
func serviceOf(v *terraform.AWSRuleValues) string {
	if v.Unknown.Has(serviceAttributes...) {
		return nsg.UnknownText
	}
	protocol := cmp.Or(protocolNames[v.Protocol], strings.ToLower(v.Protocol))
	switch {
	case !slices.Contains([]string{"tcp", "udp", "icmp", "icmpv6"}, protocol):
		return v.Type + " " + protocol // AWS ignores the ports
	case v.FromPort == v.ToPort:
		return v.Type + " " + protocol + "/" + strconv.Itoa(v.FromPort)
	}
	return fmt.Sprintf("%s %s/%d-%d", v.Type, protocol, v.FromPort, v.ToPort)
}

// sourcesOf returns the known sources of a rule.
func sourcesOf(v *terraform.AWSRuleValues) []string {
	sources := slices.Concat(v.CIDRBlocks, v.IPv6CIDRBlocks, v.PrefixListIDs)
	if v.Self || v.SourceGroupID != "" && v.SourceGroupID == v.GroupID {
		sources = append(sources, "self")
	} else {
		sources = append(sources, v.SourceGroupID)
	}
	sources = lists.Map(lists.Filter(sources, func(s string) bool { return s != "" }), strings.ToLower)
	slices.Sort(sources)
	return slices.Compact(sources)
}

// hasUnknownSources reports whether any source of a rule is unknown. It ignores source_security_group_id if the
// rule has another source, since the provider leaves that attribute unknown in every new rule.
func hasUnknownSources(v *terraform.AWSRuleValues) bool {
	return v.Unknown.Has("cidr_blocks", "ipv6_cidr_blocks", "prefix_list_ids", "self") ||
		v.Unknown.Has("source_security_group_id") && len(sourcesOf(v)) == 0
}

// show formats v, which is r.before or r.after, with placeholders for sensitive and unknown values.
func (r ruleResource) show(v *terraform.AWSRuleValues) (service, sources, description string) {
	if v == nil {
		return "", "", ""
	}
	text := func(value string, unknown bool, attributes ...string) string {
		switch {
		case r.isSensitive(attributes...):
			return nsg.SensitiveText
		case unknown:
			return nsg.UnknownText
		}
		return value
	}
	return text(serviceOf(v), false, serviceAttributes...),
		text(strings.Join(sourcesOf(v), ","), hasUnknownSources(v), sourceAttributes...),
		text(v.Description, v.Unknown.Has("description"), "description")
}

func (r ruleResource) change() (c review.RuleDiff, ok bool) {
	if r.Action == terraform.NoOp || r.Action == terraform.Forget {
		return c, false
	}
	service := nsg.Difference{Field: "service"}
	sources := nsg.Difference{Field: "source"}
	description := nsg.Difference{Field: "description"}
	service.From, sources.From, description.From = r.show(r.before)
	service.To, sources.To, description.To = r.show(r.after)
	c = review.RuleDiff{Name: r.Address, Address: r.Address, Action: review.Changed}
	if r.before == nil || r.after == nil {
		c.Action = review.Added
		if r.after == nil {
			c.Action = review.Removed
		}
		c.Summary = service.From + service.To + " for " + strings.ReplaceAll(sources.From+sources.To, ",", ", ")
		given := func(d nsg.Difference) bool { return d.From+d.To != "" }
		c.Fields = lists.Filter([]nsg.Difference{service, sources, description}, given)
		return c, true
	}
	from := sourcesOf(r.before)
	to := sourcesOf(r.after)
	if !r.isSensitive(sourceAttributes...) && !hasUnknownSources(r.after) {
		sources.Added = lists.Without(to, from...)
		sources.Removed = lists.Without(from, to...)
	}
	if serviceOf(r.before) != serviceOf(r.after) {
		c.Fields = append(c.Fields, service)
	}
	if !slices.Equal(from, to) || hasUnknownSources(r.after) {
		c.Fields = append(c.Fields, sources)
	}
	if r.before.Description != r.after.Description || r.after.Unknown.Has("description") {
		c.Fields = append(c.Fields, description)
	}
	return c, len(c.Fields) > 0
}

// overlap returns the sources to which both rules grant the same permission.
func overlap(a, b *terraform.AWSRuleValues) []string {
	if a == nil || b == nil || serviceOf(a) != serviceOf(b) || serviceOf(a) == nsg.UnknownText {
		return nil
	}
	others := sourcesOf(b)
	return lists.Filter(sourcesOf(a), func(source string) bool { return slices.Contains(others, source) })
}

func findDuplicates(plan *terraform.Plan, opts review.Options, rules []ruleResource) []nsg.Finding {
	var findings []nsg.Finding
	report := func(r ruleResource, message, hint string, others ...string) {
		f := duplicatePermission.New(message, hint, append(others, r.Address)...)
		f.File, f.Line = opts.Position(plan, r.Address)
		findings = append(findings, f)
	}
	for i, r := range rules {
		if shared := overlap(r.after, r.before); r.Action == terraform.CreateThenDelete && len(shared) > 0 {
			message := fmt.Sprintf("%s is created before the old rule is destroyed, and both grant %s. "+
				"AWS refuses that as InvalidPermission.Duplicate.", r.Address, describePermission(r, r, shared))
			report(r, message+r.sourceChanges(), "Give each source a resource of its own with for_each, best as "+
				"aws_vpc_security_group_ingress_rule or aws_vpc_security_group_egress_rule. "+
				"Or drop create_before_destroy, and accept a short gap in traffic.")
		}
		for _, o := range rules[:i] {
			if shared := overlap(r.after, o.after); len(shared) > 0 && (r.Action.Creates() || o.Action.Creates()) {
				message := fmt.Sprintf(
					"%s and %s both grant %s. AWS refuses the second as InvalidPermission.Duplicate.",
					o.Address, r.Address, describePermission(r, o, shared))
				report(r, message, "Keep each source in only one of them.", o.Address)
			}
		}
	}
	return findings
}

// describePermission describes what two rules both grant, unless that is sensitive in either rule.
func describePermission(a, b ruleResource, sources []string) string {
	attributes := slices.Concat(serviceAttributes, sourceAttributes)
	if a.isSensitive(attributes...) || b.isSensitive(attributes...) {
		return "a sensitive permission"
	}
	return serviceOf(a.after) + " for " + phrase.And(sources)
}

// sourceChanges returns a sentence on the sources that a replacement adds and removes, or "" if there are none.
func (r ruleResource) sourceChanges() string {
	c, _ := r.change()
	var parts []string
	for _, d := range c.Fields {
		if len(d.Added) > 0 {
			parts = append(parts, "adds "+phrase.And(d.Added))
		}
		if len(d.Removed) > 0 {
			parts = append(parts, "removes "+phrase.And(d.Removed))
		}
	}
	if len(parts) == 0 {
		return ""
	}
	return " The change only " + strings.Join(parts, " and ") + "."
}
