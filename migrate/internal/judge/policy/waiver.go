package policy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/names"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Waiver accepts a finding or a status, for a reason. It lifts no guard.
type Waiver struct {
	// Code is that of a finding, or a rule's status.
	Code string
	// Rules holds globs for the rules that it is about. Groups and Sources limit it, as in a [Glob].
	Rules   []string
	Groups  []string
	Sources []string
	nsg.Approval
	// File is the configuration file that it comes from.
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

// Expired reports whether a last day, which may be empty, has passed.
func (p *Policy) Expired(lastDay string) bool { return lastDay != "" && lastDay < p.today }

// ForGroupOf returns the policy for an NSG that these sources have. It lacks the
// waivers that are limited to other sources.
func (p *Policy) ForGroupOf(sources []string) *Policy {
	if len(p.Waivers) == 0 {
		return p
	}
	narrowed := *p
	narrowed.sources = append([]string{}, sources...)
	return &narrowed
}

// waiverIndex finds waivers by their code and NSG, and by their source if they are limited to some.
type waiverIndex map[waiverKey]*GroupIndex

type waiverKey struct{ code, source string }

// No source has one of these paths.
const (
	// unlimited files the waivers that hold for every source.
	unlimited = ""
	// anySource files all waivers, for the findings that are about a whole run.
	anySource = "\x00"
)

func (index waiverIndex) add(w Waiver, position int) {
	sources := w.Sources
	if len(sources) == 0 {
		sources = []string{unlimited}
	}
	for _, source := range append([]string{anySource}, sources...) {
		key := waiverKey{strings.ToLower(w.Code), source}
		if index[key] == nil {
			index[key] = &GroupIndex{}
		}
		index[key].Add(w.Groups, position)
	}
}

// Waiver returns the waiver for a code in an NSG, or nil. The rule is the one that
// the code is about, if any. A waiver that still holds comes before an expired one.
func (p *Policy) Waiver(group nsg.ID, code, rule string) *Waiver {
	sources := []string{anySource}
	if p.sources != nil {
		sources = append([]string{unlimited}, p.sources...)
	}
	var positions []int
	for _, source := range sources {
		if index := p.waivers[waiverKey{strings.ToLower(code), source}]; index != nil {
			positions = append(positions, index.Matching(group)...)
		}
	}
	slices.Sort(positions)
	var expired *Waiver
	for _, i := range positions {
		w := &p.Waivers[i]
		coversRule := len(w.Rules) == 0 || rule != "" && names.MatchAnyRule(w.Rules, group, rule)
		switch {
		case !coversRule:
		case p.Expired(w.Expires):
			expired = w
		default:
			return w
		}
	}
	return expired
}
