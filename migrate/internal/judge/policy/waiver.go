package policy

import (
	"cmp"
	"fmt"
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

// ForGroupOf returns the policy for a group that these sources have. It lacks the
// waivers that are limited to others.
func (p *Policy) ForGroupOf(sources []string) *Policy {
	if len(p.Waivers) == 0 {
		return p
	}
	narrowed := *p
	narrowed.sources = append([]string{}, sources...)
	return &narrowed
}

// Waiver returns the one for a code in a group, or nil. The rule is the one that
// the code is about, if any. One that still holds comes before one that has expired.
func (p *Policy) Waiver(group nsg.ID, code, rule string) *Waiver {
	var expired *Waiver
	for _, i := range p.waiversFor.Matching(group) {
		w := &p.Waivers[i]
		coversRule := len(w.Rules) == 0 || rule != "" && names.MatchAny(w.Rules, rule)
		switch {
		case !strings.EqualFold(w.Code, code) || !coversRule:
		case p.sources != nil && !reaches(w.Sources, p.sources):
		case p.Expired(w.Expires):
			expired = w
		default:
			return w
		}
	}
	return expired
}
