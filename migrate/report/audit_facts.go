package report

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// runFacts returns the lines that describe the whole run: its target, its inputs, and who ran it and when.
func (l *layout) runFacts() []fact {
	return withValues(slices.Concat([]fact{{"Target", l.Target}}, l.sourceFacts(), []fact{
		{"Config", l.shortened(mostInFull)(l.Configs)},
		{"Flow logs", l.loggedNSGs()},
		{"Contracts", enclosed("", nonZero(l.ContractsChecked), " checked")},
		{"Baseline", enclosed("", l.Baseline, ", made "+timestamp(l.BaselineTime))},
		{"Signed in", l.Principal},
		{"Generated", timestamp(l.Time) + " by nsgtidy " + l.ToolVersion},
	}))
}

// nsgFacts returns the lines under an NSG's name.
func (l *layout) nsgFacts(g *migrate.GroupPlan) []fact {
	facts := []fact{
		{"Subscription", g.ID.Subscription},
		{"Protects", l.shortened(mostPlaces)(attachments(g.Subnets, g.Interfaces))},
		{"Flow logs", coverage(g.Coverage)},
	}
	if !l.isBrief() {
		facts = append(facts, fact{"Log gaps", logGaps(g.Coverage)})
	}
	var unknownWriters []mention
	for i := range g.Rules {
		if r := &g.Rules[i]; r.LastWrite == nil && r.LastWriteUnknown != "" {
			unknownWriters = append(unknownWriters,
				mention{"History", "last writer unknown for ", r.Name, ": " + r.LastWriteUnknown})
		}
	}
	facts = append(facts, mergeMentions(unknownWriters, l.shortened(mostPlaces))...)
	if l.medium == page && l.Command != "audit" {
		facts = append(facts, fact{"Outcome", string(g.Outcome)})
	}
	return withValues(append(facts, writeFacts(g)...))
}

// writeFacts returns the lines that show what the run changed in an NSG, and where the backup is.
func writeFacts(g *migrate.GroupPlan) []fact {
	facts := []fact{{"Deleted", spaced(g.Deleted)}, {"Restored", spaced(g.Restored)}, {"In flight", spaced(g.InFlight)}}
	if g.Outcome == migrate.Failed {
		facts = append(facts, fact{"Remaining", spaced(g.Remaining)})
	}
	return withValues(append(facts, fact{"Backup", g.Backup}))
}

func withValues(facts []fact) []fact {
	return slices.DeleteFunc(facts, func(f fact) bool { return f.Value == "" })
}

// shortened returns a function that joins names. In a brief report, it counts the names beyond the given limit.
func (l *layout) shortened(most int) func([]string) string {
	if !l.isBrief() {
		return spaced
	}
	return func(names []string) string { return phrase.FirstFew(names, most) }
}

// attachments names the subnets and network interfaces with the given ids.
func attachments(subnets, interfaces []string) (names []string) {
	for _, id := range subnets {
		names = append(names, "subnet "+path.Base(path.Dir(path.Dir(id)))+"/"+path.Base(id))
	}
	for _, id := range interfaces {
		names = append(names, "interface "+path.Base(id))
	}
	return names
}

// loggedNSGs says how many NSGs have flow logs. It returns "" if no logs were read, or if the run has only one NSG.
func (l *layout) loggedNSGs() string {
	asked := lists.Filter(l.Groups, func(g *migrate.GroupPlan) bool { return g.Coverage != nil })
	if len(asked) == 0 || len(l.Groups) == 1 {
		return ""
	}
	logged := lists.Filter(asked, func(g *migrate.GroupPlan) bool { return g.Coverage.Interfaces > 0 })
	return fmt.Sprintf("found for %d of the %d NSGs", len(logged), len(l.Groups))
}

// sourceFacts lists every Terraform source. Sources with the same label and remark share a line.
func (l *layout) sourceFacts() []fact {
	if len(l.Sources) == 0 && l.Command != "restore" {
		return []fact{{"Terraform", l.declaredWithoutSources()}}
	}
	var mentions []mention
	for i := range l.Sources {
		s := &l.Sources[i]
		label, remark := describeSource(s)
		mentions = append(mentions, mention{label, "", s.Name, " (" + remark + ")"})
		for _, note := range s.Notes {
			if len(l.Sources) == 1 {
				mentions = append(mentions, mention{label: "Note", after: note})
			} else {
				mentions = append(mentions, mention{"Note", "", s.Name, ": " + note})
			}
		}
	}
	facts := mergeMentions(mentions, l.shortened(mostInFull))
	return sortByLabel(facts, "Terraform", "Also read", "Skipped", "Unreadable", "Note")
}

// describeSource omits why a source is unreadable, since a finding reports that.
func describeSource(s *migrate.Source) (label, remark string) {
	switch {
	case s.State == migrate.SourceSkipped:
		return "Skipped", s.Reason
	case s.State == migrate.SourceUnreadable && s.OnlyProtects:
		return "Unreadable", "not audited, but needed before any deletion"
	case s.State == migrate.SourceUnreadable:
		return "Unreadable", "so its rules may look undeclared"
	case s.OnlyProtects:
		return "Also read", s.Kind + "; checked so that no declared rule is deleted"
	}
	return "Terraform", s.Kind
}

func (l *layout) declaredWithoutSources() string {
	switch {
	case l.Resumed:
		return "as it was when the plan was saved"
	case !slices.ContainsFunc(l.Groups, hasDeclaredRules):
		return "not read, since no --terraform source was given"
	case len(l.Groups) == 1:
		return "not read; Constellation's built-in rules count as declared"
	}
	return "not read; in Constellation's NSGs, its built-in rules count as declared"
}

func hasDeclaredRules(g *migrate.GroupPlan) bool {
	return slices.ContainsFunc(g.Rules, func(r migrate.RulePlan) bool {
		return r.Status == migrate.Managed || r.Status == migrate.Drifted || r.Status == migrate.Missing
	})
}

// panels returns the lists of contract results and of changes since the baseline.
func (l *layout) panels() (panels []panel) {
	if !l.isBrief() {
		var results []mention
		for _, g := range l.ordered {
			results = append(results, contractMentions(cmp.Or(l.places[g].NSG, g.ID.Name), g.ContractResults)...)
		}
		panels = contractPanels(results)
	}
	if l.Baseline != "" {
		panels = append(panels, panel{"Since the baseline", l.baselineFacts()})
	}
	return panels
}

func contractMentions(nsgName string, results []nsg.ContractResult) []mention {
	return lists.Map(results, func(result nsg.ContractResult) mention {
		m := mention{label: string(result.Verdict), before: result.Name + ", in ", name: nsgName}
		if result.Unattached {
			m.name += " (attached to nothing)"
		}
		return m
	})
}

// contractPanels returns a panel that lists each contract once, with its worst verdict, or nil without contracts.
func contractPanels(results []mention) []panel {
	if len(results) == 0 {
		return nil
	}
	gravestFirst := []nsg.ContractVerdict{nsg.ContractBroken, nsg.ContractNotChecked, nsg.ContractHolds}
	sortByRank(results, func(m mention) int { return slices.Index(gravestFirst, nsg.ContractVerdict(m.label)) })
	listNSGs := func(names []string) string { return phrase.FirstFew(names, mostChanges) }
	sameContract := lists.Partition(results, func(m mention) string { return m.before })
	gravest := func(results []mention) fact { return mergeMentions(results, listNSGs)[0] }
	return []panel{{"Contracts", lists.Map(sameContract, gravest)}}
}
