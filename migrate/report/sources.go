package report

import (
	"fmt"
	"maps"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate"
)

// sourceFacts says which sources were read, skipped and unreadable. If brief,
// it names only the first few of those that were read.
func (r *Report) sourceFacts(brief bool) []fact {
	if len(r.Sources) == 0 && r.Command != "restore" {
		return []fact{{"Declared", r.declaredWithoutSources()}}
	}
	mostRead := len(r.Sources)
	if brief {
		mostRead = mostInFull
	}
	facts := slices.Concat(
		r.sourcesLabelled("Declared", mostRead), r.sourcesLabelled("Protecting", mostRead),
		r.sourcesLabelled("Skipped", len(r.Sources)), r.sourcesLabelled("Unreadable", len(r.Sources)))
	for _, s := range r.Sources {
		for _, note := range s.Notes {
			if len(r.Sources) > 1 {
				note = s.Name + ": " + note
			}
			facts = append(facts, fact{"Note", note})
		}
	}
	return facts
}

// sourcesLabelled gives one line to all sources of which the same is to be said.
func (r *Report) sourcesLabelled(wanted string, most int) (facts []fact) {
	names := map[string][]string{}
	for _, s := range r.Sources {
		if label, remark := describeSource(s); label == wanted {
			names[remark] = append(names[remark], s.Name)
		}
	}
	for _, remark := range slices.Sorted(maps.Keys(names)) {
		text := spaced(names[remark]) + " (" + remark + ")"
		if n := len(names[remark]); n > mostInFull {
			text = fmt.Sprintf("%d sources (%s): %s", n, remark, firstFew(names[remark], most))
		}
		facts = append(facts, fact{wanted, text})
	}
	return facts
}

func describeSource(s migrate.Source) (label, remark string) {
	switch {
	case s.State == migrate.SourceSkipped:
		return "Skipped", s.Reason
	case s.State == migrate.SourceUnreadable && s.OnlyProtects:
		return "Unreadable", "it only protects: " + s.Reason
	case s.State == migrate.SourceUnreadable:
		return "Unreadable", "so its rules may look undeclared"
	case s.OnlyProtects:
		return "Protecting", s.Kind
	}
	return "Declared", s.Kind
}

// UnreadSources returns why each source that was asked for could not be read.
func (r *Report) UnreadSources() (failures []Failure) {
	for _, s := range r.Sources {
		if s.State == migrate.SourceUnreadable && !s.OnlyProtects {
			failures = append(failures, Failure{s.Name + " could not be read: " + s.Reason, s.Hint})
		}
	}
	return failures
}

// failures returns all that could not be read, the groups aside.
func (r *Report) failures() []Failure { return slices.Concat(r.UnreadSources(), r.Errors) }

func (r *Report) declaredWithoutSources() string {
	switch {
	case r.Resumed:
		return "as saved in the plan"
	case !slices.ContainsFunc(r.Groups, hasDeclaredRules):
		return "unknown, since no --terraform source was given"
	case len(r.Groups) == 1:
		return "Constellation's built-in rules"
	}
	return "Constellation's built-in rules for its groups, and unknown for others"
}

func hasDeclaredRules(g *migrate.GroupPlan) bool {
	return slices.ContainsFunc(g.Rules, func(r migrate.RulePlan) bool {
		return r.Status == migrate.Managed || r.Status == migrate.Drifted || r.Status == migrate.Missing
	})
}

func isFolder(s migrate.Source) bool { return s.Program != "" }

// canAdopt reports whether migrate --adopt, given the source's path, would add a rule to it.
func canAdopt(s migrate.Source) bool { return isFolder(s) && s.Selected && s.Program != terragrunt }

const terragrunt = "terragrunt"

func declares(s migrate.Source, g *migrate.GroupPlan) bool {
	return !s.OnlyProtects && slices.ContainsFunc(s.Groups, g.ID.Matches)
}
