package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Review is the one value behind every format of review.
type Review struct {
	ToolVersion string `json:"toolVersion"`
	// Plan is the plan's path, or "-".
	Plan   string                  `json:"plan"`
	Groups []migrate.ReviewedGroup `json:"groups"`
	// Root is the absolute path of the repository, where SARIF's paths start. It may be empty.
	Root string `json:"-"`
}

// Write writes the whole review. Only text heeds the style.
func (r *Review) Write(w io.Writer, format Format, style Style) error {
	switch format {
	case JSON:
		return writeJSON(w, struct {
			Version int    `json:"version"`
			Command string `json:"command"`
			*Review
			Summary reviewSummary `json:"summary"`
		}{Version, "review", r, r.summary()})
	case Markdown:
		return r.writeMarkdown(w)
	case SARIF:
		return r.writeSARIF(w)
	}
	return r.writeText(w, style)
}

type reviewSummary struct {
	Groups   int            `json:"groups"`
	Changes  map[string]int `json:"changes"`
	Cosmetic int            `json:"cosmetic"`
	Imports  int            `json:"imports"`
	// Findings leaves out those that are waived.
	Findings map[nsg.Severity]int `json:"findings"`
	Waived   int                  `json:"waived,omitzero"`
	// Unchecked counts the groups of which something was not checked.
	Unchecked        int `json:"unchecked,omitzero"`
	ContractsChecked int `json:"contractsChecked,omitzero"`
}

func (r *Review) summary() reviewSummary {
	s := reviewSummary{Groups: len(r.Groups), Changes: map[string]int{}, Findings: map[nsg.Severity]int{}}
	contracts := map[string]bool{}
	for _, g := range r.Groups {
		for _, name := range g.Contracts {
			contracts[name] = true
		}
		s.Cosmetic += g.Cosmetic
		s.Imports += g.Imports
		for _, c := range g.Changes {
			s.Changes[c.Action]++
		}
		for _, f := range g.Findings {
			if f.Waived != nil {
				s.Waived++
			} else {
				s.Findings[f.Severity]++
			}
		}
		if g.Unchecked {
			s.Unchecked++
		}
	}
	s.ContractsChecked = len(contracts)
	return s
}

// The wording that text and Markdown share. Nothing here is escaped yet.

// headline sums up the review, as in "Rules: 2 to add, 1 to remove. 1 error."
func (r *Review) headline() string {
	if len(r.Groups) == 0 {
		return "The plan has no security groups or rules."
	}
	s := r.summary()
	var changes []string
	for _, action := range []string{"add", "change", "rename", "remove"} {
		if n := s.Changes[action]; n > 0 {
			changes = append(changes, fmt.Sprintf("%d to %s", n, action))
		}
	}
	findings := countProblems(s.Findings)
	if n := s.Findings[nsg.SeverityNote]; n > 0 {
		findings = append(findings, Count(n, "note"))
	}
	if s.Waived > 0 {
		findings = append(findings, fmt.Sprintf("%d waived", s.Waived))
	}
	text := fmt.Sprintf("Rules: %s. %s.",
		cmp.Or(spaced(changes), "no change"), cmp.Or(spaced(findings), "No problems found"))
	if s.ContractsChecked > 0 {
		text += " " + Count(s.ContractsChecked, "contract") + " checked."
	}
	if s.Unchecked > 0 {
		text += " Not everything was checked."
	}
	return text
}

// touched returns the groups about which there is something to say.
func (r *Review) touched() []migrate.ReviewedGroup {
	return slices.DeleteFunc(slices.Clone(r.Groups), func(g migrate.ReviewedGroup) bool {
		return g.Action == "none" && len(g.Changes)+len(g.Findings)+g.Cosmetic+g.Imports == 0 && g.TrafficKnown
	})
}

var groupFates = map[string]string{
	"create":  "created",
	"update":  "updated",
	"replace": "destroyed and created again",
	"destroy": "destroyed",
	"forget":  "forgotten, and stays live",
}

// groupFate says what becomes of the group's own resource, or "" if nothing.
func groupFate(g migrate.ReviewedGroup) string {
	if fate := groupFates[g.Action]; fate != "" {
		return g.Address + " is " + fate
	}
	return ""
}

// changeDetails gives a line for each thing that a change does.
func changeDetails(c migrate.ReviewedChange) []string {
	if c.Summary != "" {
		return []string{c.Summary}
	}
	var lines []string
	if c.PreviousName != "" {
		lines = append(lines, "was "+c.PreviousName)
	}
	for _, d := range c.Fields {
		lines = append(lines, d.Field+": "+fieldChange(d))
	}
	return lines
}

// fieldChange gives, of a list, only the elements that come and go.
func fieldChange(d nsg.Difference) string {
	switch {
	case len(d.Added)+len(d.Removed) > 0 && strings.Contains(d.From+d.To, ","):
		var parts []string
		for _, value := range d.Added {
			parts = append(parts, "+"+value)
		}
		for _, value := range d.Removed {
			parts = append(parts, "-"+value)
		}
		return strings.Join(parts, " ")
	case d.From == d.To:
		return d.To // it stands for two values that cannot be shown
	case d.Field == "description":
		return `"` + d.From + `" -> "` + d.To + `"`
	}
	return d.From + " -> " + d.To
}

// trafficVerdict says what the list of traffic changes does not, or "".
func trafficVerdict(g migrate.ReviewedGroup) string {
	switch {
	case !g.TrafficKnown && (g.Unchecked || g.TrafficNote == ""): // its findings say all there is
		return ""
	case !g.TrafficKnown && len(g.Traffic) > 0:
		return "More may change: " + g.TrafficNote + "."
	case !g.TrafficKnown:
		return "Traffic was not compared: " + g.TrafficNote + "."
	case len(g.Traffic) > 0:
		return ""
	case slices.ContainsFunc(g.Findings, func(f nsg.Finding) bool { return f.Severity != nsg.SeverityNote }):
		return "Traffic is unchanged once the apply has succeeded."
	}
	return "Traffic is unchanged."
}

// asides tells of what the list of changes leaves out, and of the flow logs.
func asides(g migrate.ReviewedGroup) []string {
	var lines []string
	if g.Imports > 0 {
		lines = append(lines, Count(g.Imports, "rule")+" to import.")
	}
	if g.Cosmetic > 0 {
		lines = append(lines, strings.TrimSpace(Count(g.Cosmetic, "cosmetic change")+" hidden. "+g.CosmeticCure))
	}
	if g.Coverage != nil {
		lines = append(lines, "Flow logs: "+coverage(g.Coverage)+".")
	}
	return lines
}
