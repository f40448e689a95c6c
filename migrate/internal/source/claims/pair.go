package claims

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Pair matches each Terraform plan in sources with the folder that it was made in, and completes each from the
// other. The folder has the HCL, which plan JSON lacks. The plan has the variables, so it shows which of the
// mirror's rules are inline.
func Pair(ctx context.Context, sources []*Source) error {
	for _, plan := range lists.Filter(sources, func(s *Source) bool { return s.plan != nil }) {
		for _, folder := range sources {
			folder.leaveToPlan(plan.plan)
		}
		planned := plan.resources()
		i := slices.IndexFunc(sources, func(s *Source) bool { return s.config != nil && s.hasAny(planned) })
		if i < 0 {
			continue
		}
		if plan.plan.Config == nil {
			plan.plan.Config = sources[i].config
			withHCL, err := fromPlanIn(ctx, plan.plan, sources[i].Workspace)
			if err != nil {
				return fmt.Errorf("%s: %w", plan.Name, err)
			}
			plan.Groups = withHCL.Groups
			plan.Loose = withHCL.Loose
		}
		sources[i].learnFrom(plan)
	}
	return nil
}

// resourceKey is a resource's address with its NSG. Plans do not name their state, so they are matched by these keys.
type resourceKey struct {
	group   nsg.ID
	address string
}

// resources indexes the source's NSGs by their own resource or, if the source lacks that, by their rules' resources.
func (s *Source) resources() map[resourceKey]*declared.GroupClaims {
	groups := map[resourceKey]*declared.GroupClaims{}
	for i, g := range s.Groups {
		if g.Resource.Address != "" {
			groups[resourceKey{g.ID.Key(), g.Resource.Address}] = &s.Groups[i]
			continue
		}
		for _, claim := range g.Claims {
			groups[resourceKey{g.ID.Key(), claim.Origin.Address}] = &s.Groups[i]
		}
	}
	return groups
}

func (s *Source) hasAny(resources map[resourceKey]*declared.GroupClaims) bool {
	isShared := func(key resourceKey) bool { return resources[key] != nil }
	return slices.ContainsFunc(slices.Collect(maps.Keys(s.resources())), isShared)
}

// leaveToPlan drops the NSGs and associations whose ids are unknown, if the plan has a change for them.
func (s *Source) leaveToPlan(plan *terraform.Plan) {
	isPlanned := func(origin nsg.Origin) bool {
		return hasChange(plan.Groups, origin.Address) || hasChange(plan.Network, origin.Address)
	}
	s.Unlocated = slices.DeleteFunc(s.Unlocated, isPlanned)
	s.Attachments = slices.DeleteFunc(s.Attachments, func(a declared.Attachment) bool {
		return a.Place == "" && isPlanned(a.Origin)
	})
}

func hasChange[V any](changes []terraform.Change[V], address string) bool {
	return slices.ContainsFunc(changes, func(c terraform.Change[V]) bool { return c.Address == address })
}

// learnFrom updates a folder's source so that its plan decides which rules are missing, and which of the
// mirror's rules are inline. A mirrored rule that the plan never saw keeps its claim: it may have been applied
// since.
func (s *Source) learnFrom(plan *Source) {
	s.Notes = lists.Without(s.Notes, s.noteUnlessPlanned)
	wasSeen := map[ruleKey]bool{}
	for _, change := range plan.plan.Groups {
		if change.Before != nil {
			for _, r := range change.Before.Rules {
				wasSeen[keyOf(change.Before.Group, r.Name)] = true
			}
		}
	}
	for i := range s.Loose {
		s.Loose[i].Expected = false
	}
	planned := plan.resources()
	for i := range s.Groups {
		g := &s.Groups[i]
		for j := range g.Claims {
			g.Claims[j].Expected = false
		}
		twin := planned[resourceKey{g.ID.Key(), g.Resource.Address}]
		if twin == nil || !twin.HCLSeen || twin.MirrorCounts || twin.Enforcement == declared.EnforcementUnknown {
			continue
		}
		isMirrored := func(c declared.Claim) bool {
			return c.Kind == declared.Mirrored && c.Origin.Address == g.Resource.Address
		}
		g.Claims = slices.DeleteFunc(g.Claims, func(c declared.Claim) bool {
			return isMirrored(c) && wasSeen[keyOf(g.ID, c.Name)]
		})
		if !slices.ContainsFunc(g.Claims, isMirrored) {
			g.MirrorCounts = false
			g.NamesFromVariables = false
			g.EmptyByDefault = false
			g.Enforcement = twin.Enforcement
		}
	}
}
