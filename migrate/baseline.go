package migrate

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/unicode/norm"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/sensitive"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/traffic"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/textfile"
)

// The values of [RulePlan.Since].
const (
	SinceNew     = "new"
	SinceChanged = "changed"
	SinceSame    = "same"
)

// RuleNews says how a changed rule differs from the baseline.
type RuleNews struct {
	// Status is the rule's status in the baseline.
	Status Status `json:"status"`
	// Fields lists the changed fields, from the baseline's values to the current ones.
	Fields []nsg.Difference `json:"fields"`
	// WaiverEnded is set if the baseline had a waiver of the status, and there is none now.
	WaiverEnded bool `json:"waiverEnded,omitzero"`
}

// GroupNews says how an NSG's live rules differ from the baseline's.
type GroupNews struct {
	// GoneRules are the rules of [GroupPlan.Gone] that were live, with their last values.
	GoneRules []nsg.Rule `json:"goneRules"`
	// Traffic lists the resulting changes to traffic. An empty list means no change, unless TrafficUnknown is set.
	Traffic        []nsg.TrafficChange `json:"traffic"`
	TrafficUnknown string              `json:"trafficUnknown,omitempty"`
}

// GoneGroup is an NSG that the baseline has, and that this run did not find in Azure.
type GoneGroup struct {
	ID nsg.ID `json:"id"`
	// Rules names the live rules that it had.
	Rules      []string `json:"rules"`
	Subnets    []string `json:"subnets"`
	Interfaces []string `json:"networkInterfaces"`
}

// CompareWith marks what has changed since a baseline: in each rule, finding and NSG, and in [Plan.GoneGroups].
// An unchanged rule takes its LastWrite from the baseline, unless a later write is known.
//
// Evidence that is added later is compared too. A second baseline replaces the first.
func (p *Plan) CompareWith(b *Baseline) {
	p.baseline = b
	p.GoneGroups = b.groupsGoneFrom(p)
	p.Findings = slices.DeleteFunc(p.Findings, check.GroupsGone.Describes)
	if len(p.GoneGroups) > 0 {
		p.add(check.NoteGroupsGone(lists.Map(p.GoneGroups, func(g GoneGroup) nsg.ID { return g.ID })))
	}
	p.UncomparedRules = 0
	for _, g := range p.Groups {
		earlier := b.groups[g.ID.Key()]
		g.compareAttachments(earlier)
		isMasked := func(r nsg.Rule) bool { return sensitive.HiddenIn(r) != 0 }
		p.UncomparedRules += len(lists.Filter(earlier.liveRules(), isMasked))
	}
	p.markNews()
}

// compareAttachments replaces the NSG's notes on the subnets and interfaces that came or went since a baseline.
func (g *GroupPlan) compareAttachments(earlier reportedGroup) {
	g.Findings = slices.DeleteFunc(g.Findings, check.AttachmentsChanged.Describes)
	before := slices.Concat(earlier.Subnets, earlier.Interfaces)
	wasKnown := len(before) > 0 || slices.ContainsFunc(earlier.Findings, check.Unattached.Describes)
	if wasKnown && g.wasClassified() && !g.absent && !g.input.Live.AttachmentsUnknown {
		g.add(check.NoteAttachmentsChanged(before, slices.Concat(g.Subnets, g.Interfaces))...)
	}
}

func (p *Plan) markNews() {
	check.MarkNew(p.Findings, p.baseline.findings)
	for _, g := range p.Groups {
		earlier, inBaseline := p.baseline.groups[g.ID.Key()]
		earlier = earlier.unmasked(g)
		check.MarkNew(g.Findings, earlier.Findings)
		if g.Outcome == Failed && len(g.Rules) == 0 {
			continue // the NSG could not be read, so its rules cannot be compared
		}
		g.compareRules(earlier)
		check.MarkWider(g.Findings, g.input, earlier.liveRules())
		g.News = nil
		if inBaseline && !earlier.wasUnread() && !g.absent {
			g.News = g.newsSince(earlier)
		}
	}
}

// groupsGoneFrom returns the baseline's NSGs that a plan lacks, or knows only from Terraform.
func (b *Baseline) groupsGoneFrom(p *Plan) (gone []GoneGroup) {
	unmatched := maps.Clone(b.groups)
	for _, g := range p.Groups {
		if !g.absent || len(unmatched[g.ID.Key()].liveRules()) == 0 {
			delete(unmatched, g.ID.Key())
		}
	}
	for _, g := range unmatched {
		gone = append(gone, GoneGroup{g.ID, nsg.Names(g.liveRules()), g.Subnets, g.Interfaces})
	}
	slices.SortFunc(gone, func(a, b GoneGroup) int { return a.ID.Compare(b.ID) })
	return gone
}

func (g *GroupPlan) compareRules(earlier reportedGroup) {
	unmatched := make(map[string]reportedRule, len(earlier.Rules))
	for _, r := range earlier.Rules {
		unmatched[r.Key()] = r
	}
	for i := range g.Rules {
		r := &g.Rules[i]
		r.Since = SinceNew
		r.News = nil
		if was, ok := unmatched[r.Key()]; ok {
			r.compareWith(was)
			delete(unmatched, r.Key())
		}
	}
	g.Gone = nil
	for _, r := range earlier.Rules {
		if _, gone := unmatched[r.Key()]; gone {
			g.Gone = append(g.Gone, r.Name)
		}
	}
}

// compareWith sets Since, News and LastWrite by comparing the rule with its entry in the baseline.
func (r *RulePlan) compareWith(was reportedRule) {
	untouched := r.Equal(was.Rule) && (r.Status == Missing) == (was.Status == Missing)
	waiverEnded := was.Waived != nil && r.Waived == nil
	r.Since = SinceSame
	if !untouched || r.Status != was.Status || waiverEnded {
		r.Since = SinceChanged
		r.News = &RuleNews{Status: was.Status, Fields: nsg.Diff(was.Rule, r.Rule), WaiverEnded: waiverEnded}
	}
	if untouched && was.LastWrite != nil && (r.LastWrite == nil || r.LastWrite.At.Before(was.LastWrite.At)) {
		r.LastWrite = was.LastWrite
		r.LastWriteUnknown = ""
	}
}

// newsSince compares the live rules with a baseline's. It returns nil if they are the same.
func (g *GroupPlan) newsSince(earlier reportedGroup) *GroupNews {
	before := earlier.liveRules()
	after := g.input.Live.Rules
	if slices.EqualFunc(before, after, nsg.Rule.Equal) {
		return nil
	}
	news := &GroupNews{}
	mask := g.marks()
	for _, was := range before {
		if slices.Contains(g.Gone, was.Name) {
			news.GoneRules = append(news.GoneRules, was)
		}
		// Masked values are missing from the baseline, and describing the traffic could reveal an old secret.
		now, _ := nsg.Find(after, was.Name)
		hadSecret := mask != nil && !now.With(mask.Fields(was.Name), was).Equal(now)
		if hadSecret || sensitive.HiddenIn(was).Has(nsg.MatchFields|nsg.FieldPriority) {
			news.TrafficUnknown = "a changed rule has sensitive values"
		}
	}
	if news.TrafficUnknown != "" {
		return news
	}
	var err error
	news.Traffic, err = traffic.Compare(before, after)
	if err != nil {
		news.TrafficUnknown = err.Error()
	}
	return news
}

const (
	// reportVersion is the latest version of the JSON report. Fields are added without a new version.
	reportVersion = 1
	maxReportSize = 1 << 30

	baselineHint = "to make a baseline, add --report baseline.json to an audit"
)

// Baseline is an earlier report, for [Plan.CompareWith].
type Baseline struct {
	time     time.Time
	findings []nsg.Finding
	groups   map[nsg.ID]reportedGroup
}

// reportedGroup and reportedRule hold the fields of a JSON report that a comparison needs.
type reportedGroup struct {
	ID         nsg.ID         `json:"id"`
	Rules      []reportedRule `json:"rules"`
	Findings   []nsg.Finding  `json:"findings"`
	Deleted    []string       `json:"deleted"`
	Outcome    Outcome        `json:"outcome"`
	Subnets    []string       `json:"subnets"`
	Interfaces []string       `json:"networkInterfaces"`
}

func (g reportedGroup) wasUnread() bool { return g.Outcome == Failed && len(g.Rules) == 0 }

type reportedRule struct {
	nsg.Rule
	Status    Status         `json:"status"`
	Waived    *nsg.Approval  `json:"waived"`
	LastWrite *nsg.LastWrite `json:"lastWrite"`
}

// ReadBaseline reads the JSON report of an audit or a cleanup, as this or any
// earlier release wrote it.
func ReadBaseline(path string) (*Baseline, error) {
	data, err := textfile.ReadFile(path, maxReportSize)
	if err != nil {
		return nil, failureFrom(err, "cannot read the baseline: ", baselineHint)
	}
	b, err := parseBaseline(data)
	if err != nil {
		return nil, failureFrom(err, "cannot use "+path+" as a baseline: ", baselineHint)
	}
	return b, nil
}

// Time returns when the report was made.
func (b *Baseline) Time() time.Time { return b.time }

// parseBaseline never quotes its input in an error, since the file may be a Terraform state with secrets.
func parseBaseline(data []byte) (*Baseline, error) {
	var report struct {
		Version  int             `json:"version"`
		Command  string          `json:"command"`
		Time     time.Time       `json:"time"`
		Findings []nsg.Finding   `json:"findings"`
		Groups   []reportedGroup `json:"groups"`
	}
	// Accept invalid UTF-8: a description saved in a Windows code page should not make the report unusable.
	err := json.Unmarshal(data, &report, jsontext.AllowInvalidUTF8(true))
	badField, hasBadField := errors.AsType[*json.SemanticError](err)
	switch {
	case len(data) == 0:
		return nil, errors.New("it is empty")
	case err != nil && !hasBadField:
		return nil, errors.New("it is not JSON, or is cut off")
	case report.Command != "audit" && report.Command != "clean", err == nil && report.Version < 1:
		return nil, errors.New("it is not a report of nsgtidy audit or nsgtidy clean")
	case report.Version > reportVersion:
		return nil, fmt.Errorf("it has version %d, and this nsgtidy reads up to %d", report.Version, reportVersion)
	case hasBadField:
		return nil, fmt.Errorf("its field %s has a bad value", badField.JSONPointer)
	case report.Groups == nil:
		return nil, errors.New("it has no list of NSGs")
	}
	b := &Baseline{time: report.Time, findings: report.Findings, groups: map[nsg.ID]reportedGroup{}}
	for _, g := range report.Groups {
		if slices.ContainsFunc(g.liveRules(), isIncomplete) {
			return nil, fmt.Errorf("a rule of the NSG %s has no direction or no access", g.ID.Name)
		}
		for i := range g.Rules {
			g.Rules[i].Description = norm.NFC.String(g.Rules[i].Description) // as [nsg.NewRule] does
		}
		b.groups[g.ID.Key()] = g.afterCleanup()
	}
	return b, nil
}

func isIncomplete(r nsg.Rule) bool {
	hasDirection := r.Direction == nsg.Inbound || r.Direction == nsg.Outbound || r.Direction == nsg.SensitiveText
	hasAccess := r.Access == nsg.Allow || r.Access == nsg.Deny || r.Access == nsg.SensitiveText
	return !hasDirection || !hasAccess
}

func (g reportedGroup) liveRules() (live []nsg.Rule) {
	for _, r := range g.Rules {
		if r.Status != Missing {
			live = append(live, r.Rule)
		}
	}
	return live
}

// afterCleanup drops the rules that the baseline's run deleted, and the findings about them. A deleted rule that
// comes back then counts as new.
func (g reportedGroup) afterCleanup() reportedGroup {
	isDeleted := func(name string) bool {
		return slices.ContainsFunc(g.Deleted, func(deleted string) bool { return strings.EqualFold(deleted, name) })
	}
	g.Rules = slices.DeleteFunc(g.Rules, func(r reportedRule) bool { return isDeleted(r.Name) })
	g.Findings = slices.DeleteFunc(g.Findings, func(f nsg.Finding) bool {
		return slices.ContainsFunc(f.Rules, isDeleted)
	})
	return g
}
