package main

import (
	"maps"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// flagArgs turns the values that flags are bound to back into arguments, for the command in a hint.
func flagArgs(flags ...cli.Flag) []string {
	var args []string
	for _, flag := range flags {
		name := dashed(flag.Names()[0])
		if slices.Contains(flag.Names(), "g") {
			name = "-g"
		}
		if toggle, ok := flag.(*cli.BoolFlag); ok && *toggle.Destination {
			args = append(args, name)
		}
		for _, value := range flagValues(flag) {
			switch {
			case looksLikeFlag(value):
				args = append(args, name+"="+value)
			case value != "":
				args = append(args, name, value)
			}
		}
	}
	return args
}

func flagValues(flag cli.Flag) []string {
	switch flag := flag.(type) {
	case *cli.StringFlag:
		return []string{*flag.Destination}
	case *cli.GenericFlag:
		if list, ok := flag.Value.(listValue); ok {
			return list.values()
		}
		return []string{flag.Value.String()}
	}
	return nil
}

// cleanCommandFor returns the command that carries out a plan, or nil if it would be too
// long to read. Where clean cannot choose the NSGs as the request did, it names their ids.
func cleanCommandFor(request migrate.Request, plan *migrate.Plan) []string {
	var ids []nsg.ID
	for _, g := range plan.Groups {
		if g.Outcome == migrate.Planned {
			ids = append(ids, g.ID)
		}
	}
	selection := &request.NSGs
	switch {
	case selection.CheckWrite() == nil:
	case request.Decisions != "":
		// The sheet names the NSGs.
		*selection = migrate.Selection{ResourceGroup: selection.ResourceGroup, Subscriptions: selection.Subscriptions}
	case len(ids) > 3:
		return nil
	case !selection.NamesCluster() && selection.ClusterDir == "":
		if len(request.Policy.Keep) > 0 {
			ids = append(ids, groupsThatKeep(plan)...)
		}
		*selection = migrate.Selection{}
		for _, id := range ids {
			selection.IDs = append(selection.IDs, id.String())
		}
	case len(ids) == 1:
		// An export has said where the cluster is.
		selection.ResourceGroup = ids[0].ResourceGroup
		selection.Subscriptions = []string{ids[0].Subscription}
	}
	flags := slices.Concat(groupFlags(selection), planFlags(&request), evidenceFlags(&request.Evidence))
	return append([]string{"nsgtidy", "clean"}, flagArgs(flags...)...)
}

// sheetCommandFor returns the audit that starts a decision sheet for a request, or nil if the request has one.
func sheetCommandFor(request migrate.Request) []string {
	if request.Decisions != "" {
		return nil
	}
	args := flagArgs(slices.Concat(readFlags(&request), evidenceFlags(&request.Evidence))...)
	return slices.Concat([]string{"nsgtidy", "audit"}, args, []string{"--save-decisions", "rules.csv"})
}

// groupsThatKeep returns, for each keep, an NSG without orphans in which it matches. Among
// fewer NSGs a --keep might match nothing, and clean would refuse it as a typo.
func groupsThatKeep(plan *migrate.Plan) []nsg.ID {
	var ids []nsg.ID
	seen := map[string]bool{}
	for _, g := range plan.Groups {
		for _, r := range g.Rules {
			if r.Status == migrate.Kept && g.Outcome == migrate.Unchanged && !seen[r.Reason] {
				seen[r.Reason] = true
				ids = append(ids, g.ID)
			}
		}
	}
	return slices.Compact(ids)
}

// widerAuditFor returns the audit that also covers the workspaces and NSGs that a plan's notes name, or nil.
func widerAuditFor(request migrate.Request, plan *migrate.Plan) []string {
	hasNote := func(code string) bool {
		return slices.ContainsFunc(plan.Findings, func(f nsg.Finding) bool { return f.Code == code })
	}
	if !hasNote("other-workspaces") && !hasNote("other-nsgs") {
		return nil
	}
	request.Sources.AllWorkspaces = request.Sources.AllWorkspaces || hasNote("other-workspaces")
	if hasNote("other-nsgs") {
		subscriptions := map[string]bool{}
		for _, g := range plan.Groups {
			subscriptions[g.ID.Key().Subscription] = true
		}
		request.NSGs.All = true
		request.NSGs.Subscriptions = slices.Sorted(maps.Keys(subscriptions))
	}
	return append([]string{"nsgtidy", "audit"}, flagArgs(readFlags(&request)...)...)
}
