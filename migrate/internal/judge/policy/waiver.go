package policy

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Waiver accepts a finding or a rule's status, with a stated reason. It never overrides a guard's refusal.
type Waiver struct {
	// Code is a finding's code or a rule's status.
	Code string
	// Rules holds globs for the rules that the waiver covers. Groups and Sources are as in a [Glob].
	Rules   []string
	Groups  []string
	Sources []string
	nsg.Approval
	// File is the configuration file that has the waiver.
	File string
}

func (w Waiver) check() error {
	switch {
	case w.Code == "":
		return invalid(w.File, "a waiver has no code",
			"name the finding or the status that it accepts, as in code: exposed")
	case strings.TrimSpace(w.Reason) == "":
		return invalid(w.File, "the waiver of "+w.Code+" has no reason",
			"say why it is accepted; the reports show that")
	}
	return cmp.Or(checkGlobs(w.Rules, w.Groups, w.File), checkDate(w.Expires, w.File))
}

func checkDate(date, file string) error {
	if _, err := time.Parse(time.DateOnly, date); err != nil && date != "" {
		return invalid(file, fmt.Sprintf("expires: %q is not a date", date), "write the last day as in 2027-03-31")
	}
	return nil
}

// Expired reports whether an expiry date has passed. An empty date never expires.
func (p *Policy) Expired(lastDay string) bool { return lastDay != "" && lastDay < p.today }

// ForGroupOf returns the policy for an NSG of the given Terraform sources. It ignores waivers for other sources.
func (p *Policy) ForGroupOf(sources []string) *Policy {
	if len(p.Waivers) == 0 {
		return p
	}
	narrowed := *p
	narrowed.sources = append([]string{}, sources...)
	return &narrowed
}

// Waiver returns the waiver for a finding's code or a status in an NSG, or nil. The rule's name may be empty. A
// valid waiver is preferred to an expired one.
func (p *Policy) Waiver(group nsg.ID, code, rule string) *Waiver {
	index := p.waivers[strings.ToLower(code)]
	if index == nil {
		return nil
	}
	sources := p.sources
	if sources == nil { // a finding about the whole run may be about any source
		sources = slices.Collect(maps.Keys(index.bySource))
	}
	var expired *Waiver
	for _, i := range index.matching(group, sources) {
		waiver := &p.Waivers[i]
		coversRule := len(waiver.Rules) == 0 || rule != "" && names.MatchAnyRule(waiver.Rules, group, rule)
		if coversRule && (p.sources == nil || reaches(waiver.Sources, sources)) {
			if !p.Expired(waiver.Expires) {
				return waiver
			}
			expired = waiver
		}
	}
	return expired
}
