// Package leftbehind finds the live rules that a root module once declared inline.
//
// Terraform destroys a standalone rule that is removed from the code. But when an NSG's last inline rule is
// removed, Terraform leaves the live rules alone. Only the old code shows that they belong to the root module,
// so [Find] evaluates old commits, newest first. Code that cannot be read or evaluated never marks a rule as
// left behind.
package leftbehind

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"sort"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/claims"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/git"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfconfig"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Root is a root module as it is on disk, with the variables of this run.
type Root struct {
	Config *tfconfig.Config
	Run    tfconfig.Run
	// CodeDir is the original folder of the code, if Config was read from a copy that Terragrunt made.
	CodeDir string
}

// NSG is a live NSG of the root.
type NSG struct {
	ID nsg.ID
	// Address is today's address of the NSG's resource. It is empty if the root only has rules for the NSG.
	Address string
	// HasNamesake is set if the root has an NSG of this name and resource group in
	// another subscription too. HCL does not show the subscription.
	HasNamesake bool
	// Undeclared holds the rules to look for.
	Undeclared []nsg.Rule
}

// Find returns the history of each NSG, in order.
func Find(ctx context.Context, root Root, nsgs []NSG) []declared.History {
	histories, err := find(ctx, root, nsgs)
	if err != nil {
		return slices.Repeat([]declared.History{{Gap: err.Error(), GapHint: nsg.Hint(err)}}, len(nsgs))
	}
	return histories
}

func find(ctx context.Context, root Root, nsgs []NSG) ([]declared.History, error) {
	root.CodeDir = cmp.Or(root.CodeDir, root.Config.Root.Dir)
	if strings.Contains(root.CodeDir, ".terragrunt-cache") {
		return nil, &nsg.Error{Message: "Terragrunt downloads the unit's code, whose history is not here"}
	}
	repository, err := git.Open(ctx, root.CodeDir)
	if err != nil {
		return nil, err
	}
	defer repository.Close()
	past, err := newTimeline(ctx, repository, root, nsgs)
	if err != nil {
		return nil, err
	}
	for {
		listedGlobs := len(past.globs)
		if err := past.listCommits(); err != nil {
			return nil, err
		}
		histories := make([]declared.History, len(nsgs))
		for i := range nsgs {
			histories[i] = past.historyOf(&nsgs[i])
		}
		// Old code may use modules and files that are gone today. Repeat until their commits are listed too.
		if len(past.globs) == listedGlobs {
			return histories, nil
		}
	}
}

func (t *timeline) historyOf(target *NSG) declared.History {
	history := declared.NewHistory()
	for _, rule := range target.Undeclared {
		search := ruleSearch{timeline: t, target: target, rule: rule}
		if leftBehind, remark := search.run(); leftBehind != nil {
			history.LeftBehind[rule.Key()] = *leftBehind
		} else if remark != "" {
			history.Remarks[rule.Key()] = remark
		}
		if search.sensitive != 0 {
			history.Sensitive[rule.Key()] = search.sensitive
		}
	}
	if gap := t.gap(target); gap != nil {
		history.Gap = gap.Message
		history.GapHint = gap.Hint
	}
	return history
}

// ruleSearch looks for one live rule in the timeline.
type ruleSearch struct {
	*timeline
	target *NSG
	rule   nsg.Rule
	// sensitive gathers the fields that the rule's old declarations marked sensitive.
	sensitive nsg.Fields
}

// run returns the evidence that the rule is left behind. If the rule was once declared but does not count as
// left behind, run returns a remark that says why.
func (s *ruleSearch) run() (leftBehind *nsg.LeftBehind, remark string) {
	if s.mayBeDeclaredIn(s.today) {
		return nil, ""
	}
	newest := -1
	var wasInline, hadLiveValues, isProved bool
	for _, index := range s.sample {
		for _, d := range s.declarationsIn(s.versionAt(index)) {
			if newest < 0 {
				newest = index
			}
			s.sensitive |= d.Sensitive & (nsg.MatchFields | nsg.FieldDescription) // a sheet cannot mask the others
			wasInline = wasInline || d.Inline
			if d.Inline && s.hasValuesOf(d) {
				hadLiveValues = true
				isProved = isProved || !d.Uncertain
			}
		}
		if isProved {
			break
		}
	}
	if newest < 0 {
		return nil, ""
	}

	evidence, lastDeclared := s.lastRemoval(newest)
	until := "until " + cmp.Or(evidence.ShortCommit(), "an uncommitted edit")
	switch {
	case s.isReleased(lastDeclared):
		return nil, "handed over by a removed block"
	case !wasInline:
		return nil, "was a standalone resource " + until
	case !hadLiveValues:
		return nil, "was declared with other values " + until
	case !isProved:
		return nil, "may have been declared " + until
	case slices.ContainsFunc(s.upstreamVersions(), s.mayBeDeclaredIn):
		return nil, "the upstream branch declares it"
	case s.isAdoptedOnDefaultBranch():
		return nil, "the default branch declares it"
	}
	return &evidence, ""
}

// isAdoptedOnDefaultBranch looks for a standalone rule only. An inline one there is just the code from before
// this branch's change.
func (s *ruleSearch) isAdoptedOnDefaultBranch() bool {
	isStandalone := func(d claims.CodeRule) bool { return !d.Inline }
	return slices.ContainsFunc(s.declarationsIn(s.defaultBranchVersion()), isStandalone)
}

func (s *ruleSearch) hasValuesOf(old claims.CodeRule) bool {
	return old.With(old.Unknown(), s.rule).Equal(s.rule)
}

func (s *ruleSearch) mayBeDeclaredIn(v *version) bool {
	return v.err != nil || len(s.declarationsIn(v)) > 0
}

func (s *ruleSearch) isDeclaredAt(index int) bool {
	return len(s.declarationsIn(s.versionAt(index))) > 0
}

// declarationsIn returns a version's declarations of the rule's name in the rule's NSG.
func (s *ruleSearch) declarationsIn(v *version) []claims.CodeRule {
	return lists.Filter(v.byName[s.rule.Key()], func(d claims.CodeRule) bool { return s.isForTarget(d, v) })
}

// isForTarget reports whether a declaration is for the target NSG. It compares the NSG's name and resource
// group, or the NSG's Terraform address if those are unknown or ambiguous.
func (s *ruleSearch) isForTarget(d claims.CodeRule, v *version) bool {
	switch {
	case !declared.Fits(d.Group, s.target.ID):
		return false
	case d.Group.Name != "" && d.Group.ResourceGroup != "" && !s.target.HasNamesake:
		return true
	case d.Inline:
		return withoutFirstIndex(s.addressToday(d.Origin.Address, v)) == withoutFirstIndex(s.target.Address)
	}
	// A standalone rule never proves that a rule is left behind, so a possible match is enough.
	return len(d.GroupBlocks) == 0 || slices.ContainsFunc(d.GroupBlocks, func(block string) bool {
		return tfconfig.StripKeys(s.addressToday(block, v)) == tfconfig.StripKeys(s.target.Address)
	})
}

// withoutFirstIndex makes the addresses a[0] and a equal. Terraform needs no moved block between the two.
func withoutFirstIndex(address string) string { return strings.ReplaceAll(address, "[0]", "") }

// isReleased reports whether a removed block, in any version read, left the rule live and unmanaged.
func (s *ruleSearch) isReleased(declarations []claims.CodeRule) bool {
	return slices.ContainsFunc(declarations, func(d claims.CodeRule) bool {
		return slices.ContainsFunc(s.released, func(address string) bool {
			return tfconfig.IsWithin(tfconfig.StripKeys(d.Origin.Address), address)
		})
	})
}

// lastRemoval finds the commit that last removed the rule from the code, starting from the index of a commit
// that declared it. It also returns the removed declarations.
func (s *ruleSearch) lastRemoval(declaring int) (nsg.LeftBehind, []claims.CodeRule) {
	line := s.lineToHead(declaring)
	// The sample may have skipped the commit that removed the rule, so bisect.
	position := sort.Search(len(line), func(i int) bool { return !s.isDeclaredAt(line[i]) })
	removed := s.declarationsIn(s.versionAt(line[position-1]))
	evidence := nsg.LeftBehind{File: filepath.ToSlash(removed[0].Origin.File)}
	if position < len(line) {
		commit := s.commits[s.behindMerges(line[position])]
		evidence.Commit = commit.Hash
		evidence.Date = commit.Date
		evidence.Subject = commit.Subject
	}
	return evidence, removed
}

// behindMerges follows a merge to the commit on the merged branch that removed the rule. It returns the given
// commit if that is not a merge, or removed the rule itself.
func (s *ruleSearch) behindMerges(removal int) int {
	for _, parent := range s.parentsOf(removal) {
		branch := s.firstParentLine(parent, maxSample)
		if position := slices.IndexFunc(branch, s.isDeclaredAt); position > 0 {
			return s.behindMerges(branch[position-1])
		}
	}
	return removal
}
