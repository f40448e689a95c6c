package migrate

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/textfile"
)

const (
	// reportVersion is the latest version of the JSON report. Fields are added without a new one.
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

// reportedGroup and reportedRule are what a comparison needs of a report.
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
		return nil, &nsg.Error{Message: "cannot read the baseline: " + err.Error(), Hint: baselineHint, Err: err}
	}
	b, err := parseBaseline(data)
	if err != nil {
		return nil, &nsg.Error{Message: fmt.Sprintf("cannot use %s as a baseline: %v", path, err), Hint: baselineHint}
	}
	return b, nil
}

// Time returns when the report was made.
func (b *Baseline) Time() time.Time { return b.time }

// parseBaseline quotes nothing of data in its errors: it may be a Terraform state.
func parseBaseline(data []byte) (*Baseline, error) {
	if err := checkReportHeader(data); err != nil {
		return nil, err
	}
	var report struct {
		Time     time.Time       `json:"time"`
		Findings []nsg.Finding   `json:"findings"`
		Groups   []reportedGroup `json:"groups"`
	}
	if bad, ok := errors.AsType[*json.SemanticError](json.Unmarshal(data, &report, anyEncoding)); ok {
		return nil, fmt.Errorf("its field %s has a bad value", bad.JSONPointer)
	}
	if report.Groups == nil {
		return nil, errors.New("it has no list of NSGs")
	}
	b := &Baseline{time: report.Time, findings: report.Findings, groups: map[nsg.ID]reportedGroup{}}
	for _, g := range report.Groups {
		if slices.ContainsFunc(g.liveRules(), isIncomplete) {
			return nil, fmt.Errorf("a rule of the NSG %s has no direction or no access", g.ID.Name)
		}
		b.groups[g.ID.Key()] = g.afterCleanup()
	}
	return b, nil
}

// A description saved through a legacy code page is no reason to refuse a report.
var anyEncoding = jsontext.AllowInvalidUTF8(true)

func checkReportHeader(data []byte) error {
	var header struct {
		Version int    `json:"version"`
		Command string `json:"command"`
	}
	switch err := json.Unmarshal(data, &header, anyEncoding); {
	case len(data) == 0:
		return errors.New("it is empty")
	case errors.As(err, new(*jsontext.SyntacticError)):
		return errors.New("it is not JSON, or is cut off")
	case err != nil, header.Version < 1, header.Command != "audit" && header.Command != "clean":
		return errors.New("it is not a report of nsgtidy audit or nsgtidy clean")
	case header.Version > reportVersion:
		return fmt.Errorf("it has version %d, and this nsgtidy reads up to %d", header.Version, reportVersion)
	}
	return nil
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

// afterCleanup leaves out the rules that the reported run deleted, and the
// findings about them. If such a rule is back, that is news.
func (g reportedGroup) afterCleanup() reportedGroup {
	deleted := map[string]bool{}
	for _, name := range g.Deleted {
		deleted[strings.ToLower(name)] = true
	}
	isDeleted := func(name string) bool { return deleted[strings.ToLower(name)] }
	g.Rules = slices.DeleteFunc(g.Rules, func(r reportedRule) bool { return isDeleted(r.Name) })
	g.Findings = slices.DeleteFunc(g.Findings, func(f nsg.Finding) bool {
		return slices.ContainsFunc(f.Rules, isDeleted)
	})
	return g
}
