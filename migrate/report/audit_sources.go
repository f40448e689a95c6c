package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// sourceIndex finds the sources that declare an NSG. Its keys have no subscription, which a source may not know.
type sourceIndex map[nsg.ID][]declaration

type declaration struct {
	id     nsg.ID
	source *migrate.Source
}

func indexKey(id nsg.ID) nsg.ID { return nsg.ID{ResourceGroup: id.ResourceGroup, Name: id.Name}.Key() }

func indexSources(sources []migrate.Source) sourceIndex {
	index := sourceIndex{}
	for i := range sources {
		if sources[i].OnlyProtects {
			continue
		}
		for _, id := range sources[i].Groups {
			index[indexKey(id)] = append(index[indexKey(id)], declaration{id, &sources[i]})
		}
	}
	return index
}

func (index sourceIndex) of(id nsg.ID) (sources []*migrate.Source) {
	for _, d := range index[indexKey(id)] {
		if id.Matches(d.id) {
			sources = append(sources, d.source)
		}
	}
	return slices.Compact(sources)
}

// sourceLabels are in the order of their facts.
var sourceLabels = []string{"Declared", "Also read", "Skipped", "Unreadable", "Note"}

// describeSource returns one of the sourceLabels, with a remark. Why a source is unreadable is in its finding.
func describeSource(s *migrate.Source) fact {
	switch {
	case s.State == migrate.SourceSkipped:
		return fact{"Skipped", s.Reason}
	case s.State == migrate.SourceUnreadable && s.OnlyProtects:
		return fact{"Unreadable", "not audited, but needed before any deletion"}
	case s.State == migrate.SourceUnreadable:
		return fact{"Unreadable", "so its rules may look undeclared"}
	case s.OnlyProtects:
		return fact{"Also read", s.Kind + "; not audited, and its rules are never deleted"}
	}
	return fact{"Declared", s.Kind}
}

// sourceFacts accounts for every source, with one line for all sources of which the same is to be said.
func (l *layout) sourceFacts() []fact {
	if len(l.Sources) == 0 && l.Command != "restore" {
		return []fact{{"Declared", l.declaredWithoutSources()}}
	}
	var names grouping[fact, string]
	for i := range l.Sources {
		s := &l.Sources[i]
		names.add(describeSource(s), s.Name)
		for _, note := range s.Notes {
			names.add(fact{"Note", note}, s.Name)
		}
	}
	var facts []fact
	for f, names := range names.all() {
		list := l.shortened(names, mostInFull)
		switch {
		case f.Label == "Note" && len(l.Sources) == 1:
		case f.Label == "Note":
			f.Value = list + ": " + f.Value
		case len(names) > mostInFull:
			f.Value = fmt.Sprintf("%d sources (%s): %s", len(names), f.Value, list)
		default:
			f.Value = list + " (" + f.Value + ")"
		}
		facts = append(facts, f)
	}
	slices.SortStableFunc(facts, func(a, b fact) int {
		return slices.Index(sourceLabels, a.Label) - slices.Index(sourceLabels, b.Label)
	})
	return facts
}

// unreadSources returns the sources that were asked for and could not be read.
func (r *Report) unreadSources() []migrate.Source {
	return lists.Filter(r.Sources, func(s migrate.Source) bool {
		return s.State == migrate.SourceUnreadable && !s.OnlyProtects
	})
}

func sourceFailure(s migrate.Source) Failure {
	cause := strings.ReplaceAll(s.Reason, s.Name, "") // an error usually quotes its source's path
	return Failure{Message: s.Name + " could not be read: " + s.Reason, Hint: s.Hint, cause: cause}
}

// runFailures returns everything that could not be read, the NSGs aside.
func (r *Report) runFailures() (failures []Failure) {
	for _, s := range r.unreadSources() {
		failures = append(failures, sourceFailure(s))
	}
	return append(failures, r.Errors...)
}

func (r *Report) declaredWithoutSources() string {
	switch {
	case r.Resumed:
		return "as saved in the plan"
	case !slices.ContainsFunc(r.Groups, hasDeclaredRules):
		return "unknown, since no --terraform source was given"
	case len(r.Groups) == 1:
		return "Constellation's built-in rules"
	}
	return "Constellation's built-in rules for its NSGs, and unknown for the others"
}

func hasDeclaredRules(g *migrate.GroupPlan) bool {
	return slices.ContainsFunc(g.Rules, func(r migrate.RulePlan) bool {
		return r.Status == migrate.Managed || r.Status == migrate.Drifted || r.Status == migrate.Missing
	})
}

const terragrunt = "terragrunt"

func isFolder(s *migrate.Source) bool { return s.Program != "" }

// canAdopt reports whether migrate --adopt, given the source's path, would add a rule to it.
func canAdopt(s *migrate.Source) bool { return isFolder(s) && s.Selected && s.Program != terragrunt }
