package report

import (
	"path/filepath"
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/internal/phrase"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/paths"
)

const terragrunt = "terragrunt"

// isFolder reports whether a source is a root module's folder or a Terragrunt unit, and not a file.
func isFolder(s *migrate.Source) bool { return s.Program != "" }

// nextSteps returns the advice that ends a report: what to run next.
func (l *layout) nextSteps() (steps []paragraph) {
	if l.Command == "audit" {
		return append(l.stepsAfterAudit(), l.sheetOffer()...)
	}
	if l.Wrote() {
		steps = l.stepsAfterWrites()
	}
	if l.SavedPlan != "" && !l.Resumed {
		saved := "The plan is saved in " + l.SavedPlan + "."
		if l.summary.Outcomes[migrate.Refused] > 0 {
			saved += " It cannot be applied to an NSG that was refused, so save a new plan once nothing is refused."
		}
		steps = append(steps, step(saved))
	}
	switch {
	case l.Decisions != "" && len(l.Groups) == 0:
		return append(steps, step("In "+l.Decisions+`, write "delete" for each rule to delete. Then run this again.`))
	case l.summary.Outcomes[migrate.Refused] > 0 && l.Resumed:
		const newPlan = "Each refusal above says how to go on. A saved plan cannot be changed, " +
			"so give any --keep or --allow flag to a new dry run, and save a new plan."
		return append([]paragraph{step(newPlan)}, steps...)
	case l.summary.Outcomes[migrate.Refused] > 0: // the same command would be refused again
		return slices.Concat([]paragraph{step("Each refusal above says how to go on.")}, l.sheetOffer(), steps)
	case l.summary.Outcomes[migrate.Planned]+l.summary.Outcomes[migrate.Declined] > 0 && l.Next != nil:
		return append(steps, step("To go ahead:", l.Next))
	}
	return steps
}

func (l *layout) stepsAfterAudit() (steps []paragraph) {
	switch {
	case l.SavedDecisions != "":
		text := "In " + l.SavedDecisions + ", write delete, keep or adopt under \"decision\". Then run:"
		steps = append(steps, step(text, l.Next))
	case l.summary.Outcomes[migrate.Planned] == 0:
	case l.Decisions != "":
		text := "To delete the rules that are marked delete in " + l.Decisions + ", after a dry run and your consent:"
		steps = append(steps, step(text, l.Next))
	case l.Next != nil:
		steps = append(steps, step("To delete the orphans, after a dry run and your consent:", l.Next))
	default:
		const oneByOne = "To delete an NSG's orphans, run nsgtidy clean --ids ID with the same sources, " +
			"and with --keep and the other flags for that NSG's rules. " +
			"For an NSG that the Terraform sources lack, use a decision sheet."
		steps = append(steps, step(oneByOne))
	}
	// With a decision sheet, clean deletes a different set of rules, and allows the effects that the sheet shows.
	// This audit's refusals then do not predict clean's.
	if n := l.summary.Outcomes[migrate.Refused]; n > 0 && l.SavedDecisions == "" {
		steps = append(steps, step("A safety check would refuse to clean "+phrase.Count(n, "NSG")+l.refusalCauses()))
	}
	if l.Wider != nil {
		steps = append(steps, step("Some NSGs or workspaces were not audited. To audit them, also run:", l.Wider))
	}
	return steps
}

// sheetOffer suggests a decision sheet if the user would otherwise have to type many rule names into flags, or
// if no one command deletes the orphans.
func (r *Report) sheetOffer() []paragraph {
	toType := 0
	for _, g := range r.Groups {
		toType += len(lists.Filter(g.Rules, func(rule migrate.RulePlan) bool {
			isRefused := rule.Status == migrate.Orphan && g.Outcome == migrate.Refused
			return isRefused || rule.Status == migrate.Unmanaged && rule.Waived == nil
		}))
	}
	lacksCommand := r.Next == nil && len(r.withOutcome(migrate.Planned)) > 0
	if r.SaveSheet == nil || toType <= nsg.MostRulesToType && !lacksCommand {
		return nil
	}
	return []paragraph{step("To decide about all orphans and unmanaged rules in a spreadsheet:", r.SaveSheet)}
}

// Wrote reports whether the run changed anything in Azure, or has sent a write that may still take effect.
func (r *Report) Wrote() bool { return slices.ContainsFunc(r.Groups, wasWritten) }

func wasWritten(g *migrate.GroupPlan) bool { return len(g.Deleted)+len(g.Restored)+len(g.InFlight) > 0 }

func (l *layout) stepsAfterWrites() (steps []paragraph) {
	changed := lists.Filter(l.Groups, wasWritten)
	if slices.ContainsFunc(changed, func(g *migrate.GroupPlan) bool { return len(g.InFlight) > 0 }) {
		steps = append(steps, step("A write that is in flight may still take effect."))
	}
	if slices.ContainsFunc(changed, closedAPort) {
		steps = append(steps, step("Existing connections stay open, so a closed port may show its effect only later."))
	}
	steps = append(steps, l.refreshSteps(changed)...)
	if undo := undoCommands(changed, l.Atomic); undo != nil {
		steps = append(steps, step("To undo:", undo...))
	}
	return steps
}

// undoCommands returns one command for the finished NSGs, and one for each NSG in which the cleanup stopped. Such
// a backup also has the rules that were not deleted, and somebody may have edited those since.
func undoCommands(changed []*migrate.GroupPlan, isAtomic bool) (commands [][]string) {
	var flags, finished []string
	if isAtomic { // the role for --atomic need not allow writing single rules
		flags = []string{"--atomic"}
	}
	for _, g := range changed {
		switch {
		case g.Backup == "":
		case len(g.Remaining) == len(g.InFlight):
			finished = append(finished, g.Backup)
		default:
			command := append(RestoreCommand([]string{g.Backup}), flags...)
			for _, rule := range slices.Concat(g.Deleted, g.InFlight) {
				command = append(command, "--only", rule)
			}
			commands = append(commands, command)
		}
	}
	if finished != nil {
		commands = append(commands, append(RestoreCommand(finished), flags...))
	}
	return commands
}

// RestoreCommand returns the command line that restores the given backups.
func RestoreCommand(backups []string) []string {
	return append([]string{"nsgtidy", "restore"}, lists.Map(backups, nsg.PathWord)...)
}

func closedAPort(g *migrate.GroupPlan) bool {
	return slices.ContainsFunc(g.Rules, func(r migrate.RulePlan) bool {
		return r.Effect == nsg.EffectCloses && slices.Contains(g.Deleted, r.Name)
	})
}

// refreshSteps returns the steps that refresh Terraform's states after the NSGs were changed. There are no steps
// if Terraform is known to manage none of those NSGs.
func (l *layout) refreshSteps(changed []*migrate.GroupPlan) (steps []paragraph) {
	inItsFolder := []string{"terraform", "apply", "-refresh-only"}
	if l.Command == "restore" { // a backup does not record whether Terraform manages the NSG
		return []paragraph{step("If Terraform manages the NSG, update the state in its folder:", inItsFolder)}
	}
	declaring := map[*migrate.Source]bool{}
	// For an NSG from a state file, or from a folder that only the dry run could read, there is no exact command.
	var withoutFolder []*migrate.GroupPlan
	for _, g := range changed {
		sources := l.sources.of(g.ID)
		for _, source := range sources {
			declaring[source] = true
		}
		isInTerraform := len(sources)+len(g.DeclaredBy) > 0 || hasDeclaredRules(g)
		if isInTerraform && !slices.ContainsFunc(sources, isFolder) {
			withoutFolder = append(withoutFolder, g)
		}
	}
	const advice = "Terraform's state may still list the deleted rules. " +
		"Refresh the state, so that no apply creates them again"
	exact := step(advice + ":")
	for i := range l.Sources {
		source := &l.Sources[i]
		if !declaring[source] || !isFolder(source) {
			continue
		}
		exact.Code = append(exact.Code, Command(refreshCommand(source)...))
		if source.NeedsInit {
			exact.Text = advice + ". Before each command, run init for that state, with its backend-config if any:"
		}
	}
	lead := advice + ". In"
	if exact.Code != nil {
		steps = append(steps, exact)
		lead = "Also, in"
	}
	if withoutFolder == nil {
		return steps
	}
	folder := " Terraform's folder"
	// Name the sources, unless they are simply the ones on this run's command line.
	if l.Resumed || exact.Code != nil {
		folder += prefixed(" for ", phrase.FirstFew(declaringSources(withoutFolder), mostInFull))
	}
	return append(steps, step(lead+folder+", run:", inItsFolder))
}

// declaringSources names the sources that declare the NSGs or their rules, as the dry run knew them.
func declaringSources(nsgs []*migrate.GroupPlan) []string {
	var origins []nsg.Origin
	for _, g := range nsgs {
		origins = append(origins, g.DeclaredBy...)
		for _, r := range withStatus(g.Rules, migrate.Managed, migrate.Drifted, migrate.Missing) {
			origins = append(origins, r.DeclaredBy...)
		}
	}
	return lists.Unique(lists.Map(origins, func(origin nsg.Origin) string { return origin.Source }))
}

// refreshCommand returns the command that refreshes a source's state in its workspace, run from the working folder.
func refreshCommand(folder *migrate.Source) []string {
	var command []string
	// The workspace may have been selected by a TF_WORKSPACE that was set only for this run.
	isDefault := folder.Workspace == "" || folder.Workspace == "default"
	if !isDefault || !folder.Selected || folder.Environment != "" {
		command = []string{"env", "TF_WORKSPACE=" + folder.Workspace}
	}
	command = append(command, folder.Program)
	switch {
	case filepath.Clean(folder.Path) == ".":
	case folder.Program == terragrunt:
		command = append(command, "--working-dir", nsg.PathWord(folder.Path))
	default:
		command = append(command, "-chdir="+folder.Path)
	}
	command = append(command, "apply", "-refresh-only")
	for _, path := range folder.VarFiles {
		command = append(command, "-var-file="+paths.Absolute(path)) // a relative path would start from -chdir
	}
	return command
}
