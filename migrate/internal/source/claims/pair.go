package claims

import (
	"context"
	"fmt"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/terraform"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Pair lets each plan among the sources and the folder that it was made in complete
// each other. The folder has the HCL, which plan JSON lacks. The plan has the
// variables, so it tells the folder's inline rules from the strays in its mirror.
func Pair(ctx context.Context, sources []*Source) error {
	for _, s := range sources {
		if s.plan == nil {
			continue
		}
		for _, folder := range sources {
			folder.leaveToPlan(s.plan)
		}
		planned := resourcesOf(s)
		i := slices.IndexFunc(sources, func(folder *Source) bool {
			return folder.config != nil && folder.hasAny(planned)
		})
		if i < 0 {
			continue
		}
		if err := s.borrowHCL(ctx, sources[i]); err != nil {
			return fmt.Errorf("%s: %w", s.Name, err)
		}
		sources[i].learnFrom(s)
		sources[i].expectNothing()
	}
	return nil
}

// ownKey is an NSG together with its own resource. A plan does not say which state
// it is for, but has the same.
type ownKey struct {
	group   nsg.ID
	address string
}

func ownKeyOf(g *declared.Group) ownKey { return ownKey{g.ID.Key(), g.Resource.Address} }

func ownGroups(s *Source) map[ownKey]*declared.Group {
	groups := map[ownKey]*declared.Group{}
	for i := range s.Groups {
		if g := &s.Groups[i]; g.Resource.Address != "" {
			groups[ownKeyOf(g)] = g
		}
	}
	return groups
}

// resourcesOf returns the keys of a source's NSGs and of its standalone rules.
func resourcesOf(s *Source) map[ownKey]bool {
	keys := map[ownKey]bool{}
	for i := range s.Groups {
		g := &s.Groups[i]
		if g.Resource.Address != "" {
			keys[ownKeyOf(g)] = true
			continue
		}
		for _, claim := range g.Claims {
			keys[ownKey{g.ID.Key(), claim.Origin.Address}] = true
		}
	}
	return keys
}

func (s *Source) hasAny(keys map[ownKey]bool) bool {
	for key := range resourcesOf(s) {
		if keys[key] {
			return true
		}
	}
	return false
}

// expectNothing leaves it to a folder's plan to say which rules are missing, since
// the plan has the variables of the apply.
func (s *Source) expectNothing() {
	for _, g := range s.Groups {
		for i := range g.Claims {
			g.Claims[i].Expected = false
		}
	}
	for i := range s.Loose {
		s.Loose[i].Expected = false
	}
}

// borrowHCL makes the claims of a plan again, unless it has HCL of its own.
func (s *Source) borrowHCL(ctx context.Context, folder *Source) error {
	if s.plan.Config != nil {
		return nil
	}
	s.plan.Config = folder.config
	again, err := planClaimsIn(ctx, s.plan, tfconfig.Run{Workspace: folder.Workspace, Variables: s.plan.Variables})
	if err == nil {
		s.Groups = again.Groups
		s.Loose = again.Loose
	}
	return err
}

// learnFrom drops the mirrored claims that a plan has judged. A rule that the plan
// never saw may have been applied since, so it keeps its claim.
func (s *Source) learnFrom(plan *Source) {
	judged := map[ruleKey]bool{}
	for _, c := range plan.plan.Groups {
		if c.Before != nil {
			for _, r := range c.Before.Rules {
				judged[keyOf(c.Before.Group, r.Name)] = true
			}
		}
	}
	planned := ownGroups(plan)
	for key, g := range ownGroups(s) {
		sure := planned[key]
		if sure == nil || !sure.HCLSeen || sure.MirrorCounts || sure.Enforcement == declared.EnforcementUnknown {
			continue
		}
		isMirrored := func(c declared.Claim) bool {
			return c.Kind == declared.Mirrored && c.Origin.Address == key.address
		}
		g.Claims = slices.DeleteFunc(g.Claims, func(c declared.Claim) bool {
			return isMirrored(c) && judged[keyOf(g.ID, c.Name)]
		})
		if !slices.ContainsFunc(g.Claims, isMirrored) {
			g.MirrorCounts = false
			g.NamesFromVariables = false
			g.EmptyByDefault = false
			g.Enforcement = sure.Enforcement
		}
	}
}

// leaveToPlan drops the NSGs and associations that could not be looked for, if a plan has them.
func (s *Source) leaveToPlan(plan *terraform.Plan) {
	isPlanned := map[string]bool{}
	for _, change := range plan.Groups {
		isPlanned[change.Address] = true
	}
	for _, change := range plan.Network {
		isPlanned[change.Address] = true
	}
	s.Unlocated = slices.DeleteFunc(s.Unlocated, func(origin nsg.Origin) bool { return isPlanned[origin.Address] })
	s.Attachments = slices.DeleteFunc(s.Attachments, func(a declared.Attachment) bool {
		return a.Place == "" && isPlanned[a.Origin.Address]
	})
}
