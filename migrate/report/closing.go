package report

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// step is a closing remark, with the commands that go with it.
type step struct {
	Text     string
	Commands [][]string
}

type steps []step

func (s *steps) add(text string, commands ...[]string) { *s = append(*s, step{text, commands}) }

// closing says where things stand and what to run next.
func (r *Report) closing() steps {
	outcomes := r.Summary().Outcomes
	if r.Command == "audit" {
		return r.afterAudit(outcomes)
	}
	var s steps
	if n := outcomes[migrate.Failed]; n > 0 && len(r.Groups) > 1 {
		s.add(fmt.Sprintf("%d of %d groups failed.", n, len(r.Groups)))
	}
	switch {
	case r.Wrote():
		s = append(s, r.afterWrites()...)
	case outcomes[migrate.Unchanged] < len(r.Groups):
		s.add("Nothing was written.")
	case r.Command == "restore":
		s.add("Nothing to restore.")
	default:
		s.add("Nothing to delete.")
	}
	if n := outcomes[migrate.Refused]; n > 0 {
		s.add("A guard refused " + Count(n, "group") + r.refusalCodes() + ".")
	}
	if r.SavedPlan != "" && !r.Resumed {
		s.add("The plan is saved in " + r.SavedPlan + ".")
	}
	if outcomes[migrate.Planned]+outcomes[migrate.Declined] > 0 && r.Next != nil {
		s.add("To go ahead:", r.Next)
	}
	return s
}

func (r *Report) afterAudit(outcomes map[migrate.Outcome]int) (s steps) {
	if r.Baseline != "" {
		s.add(r.newsSentence())
	}
	if n := outcomes[migrate.Refused]; n > 0 {
		s.add("A guard would refuse to clean " + Count(n, "group") + r.refusalCodes() + ".")
	}
	switch {
	case outcomes[migrate.Planned] == 0:
	case r.Next != nil:
		s.add("To delete the orphans, after a dry run and your consent:", r.Next)
	default:
		s.add("To delete a group's orphans, run nsgtidy clean --ids ID with the same sources.")
	}
	return s
}

// refusalCodes names the guards that refused, as in " (in-use, locked)", since their findings may have scrolled by.
func (r *Report) refusalCodes() string {
	var codes []string
	for _, f := range r.AllFindings() {
		if f.Refuses && !slices.Contains(codes, f.Code) {
			codes = append(codes, f.Code)
		}
	}
	if codes == nil {
		return ""
	}
	return " (" + spaced(codes) + ")"
}

// Wrote reports whether the run changed anything in Azure, or may yet.
func (r *Report) Wrote() bool { return slices.ContainsFunc(r.Groups, wasWritten) }

func wasWritten(g *migrate.GroupPlan) bool { return len(g.Deleted)+len(g.Restored)+len(g.InFlight) > 0 }

func (r *Report) afterWrites() (s steps) {
	changed := slices.DeleteFunc(slices.Clone(r.Groups), func(g *migrate.GroupPlan) bool { return !wasWritten(g) })
	if slices.ContainsFunc(changed, func(g *migrate.GroupPlan) bool { return len(g.InFlight) > 0 }) {
		s.add("A write that is in flight may still take effect.")
	}
	if slices.ContainsFunc(changed, closedAPort) {
		s.add("Open connections live on, so a closed port may show its effect late.")
	}
	s = append(s, r.refresh(changed)...)
	undo := []string{"nsgtidy", "restore"}
	for _, g := range changed {
		if g.Backup != "" {
			undo = append(undo, PathWord(g.Backup))
		}
	}
	if len(undo) > 2 {
		s.add("To undo:", undo)
	}
	return s
}

func closedAPort(g *migrate.GroupPlan) bool {
	return slices.ContainsFunc(g.Rules, func(r migrate.RulePlan) bool {
		return r.Effect == nsg.EffectCloses && slices.Contains(g.Deleted, r.Name)
	})
}

// PathWord spells a path so that no command takes it for a flag.
func PathWord(path string) string {
	if strings.HasPrefix(path, "-") {
		return "./" + path
	}
	return path
}

// refresh says how to bring Terraform's states up to date with the changed
// groups. It says nothing if none of them has to do with Terraform.
func (r *Report) refresh(changed []*migrate.GroupPlan) (s steps) {
	anywhere := []string{"terraform", "apply", "-refresh-only"}
	if r.Command == "restore" { // a backup does not tell who manages the group
		s.add("If Terraform manages the group, run this in its folder, so that its state is true again:", anywhere)
		return s
	}
	var commands [][]string
	inTerraform := slices.ContainsFunc(changed, hasDeclaredRules)
	for _, source := range r.Sources {
		if !slices.ContainsFunc(changed, func(g *migrate.GroupPlan) bool { return declares(source, g) }) {
			continue
		}
		inTerraform = true
		if isFolder(source) {
			commands = append(commands, refreshCommand(source))
		}
	}
	switch {
	case commands != nil:
		s.add("Refresh Terraform's state, so that no apply brings the rules back:", commands...)
	case inTerraform:
		s.add("So that no apply brings the rules back, run this in Terraform's folder:", anywhere)
	}
	return s
}

// refreshCommand refreshes the state of a folder in its workspace, from the working folder.
func refreshCommand(folder migrate.Source) []string {
	var command []string
	if !folder.Selected {
		command = []string{"env", "TF_WORKSPACE=" + folder.Workspace}
	}
	command = append(command, folder.Program)
	switch {
	case filepath.Clean(folder.Path) == ".":
	case folder.Program == terragrunt:
		command = append(command, "--working-dir", PathWord(folder.Path))
	default:
		command = append(command, "-chdir="+folder.Path)
	}
	return append(command, "apply", "-refresh-only")
}
