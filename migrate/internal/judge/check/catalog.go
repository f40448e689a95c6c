package check

import (
	"maps"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Kind describes the findings that have one code. The manual's page of findings, SARIF's rules, --fail-on and
// waivers all come from the catalog of kinds.
type Kind struct {
	Code string
	// Severity is the usual severity. The text of Meaning explains any exceptions.
	Severity nsg.Severity
	// Guard is set if such a finding can refuse a write.
	Guard bool
	// IsAboutFirstRule is set if a finding is about its first rule, and lists the other rules only as causes. A
	// waiver for the first rule is then enough. Otherwise every rule needs a waiver.
	IsAboutFirstRule bool
	// Commands lists the commands that report the code. [Register] replaces nil with audit and clean.
	Commands []string
	// Title is a few words. Meaning and Advice are sentences for a user, in Markdown.
	Title, Meaning, Advice string
}

var catalog = map[string]*Kind{}

// SubjectRules returns the rules that a finding of this kind is about, without those that only cause it.
func (k Kind) SubjectRules(f nsg.Finding) []string {
	if k.IsAboutFirstRule && len(f.Rules) > 0 {
		return f.Rules[:1]
	}
	return f.Rules
}

// Register adds a kind to the catalog. Call it next to the check that reports the kind, in any package.
func Register(k Kind) *Kind {
	if k.Commands == nil {
		k.Commands = []string{"audit", "clean"}
	}
	if catalog[k.Code] != nil {
		panic("check: the code " + k.Code + " is registered twice")
	}
	catalog[k.Code] = &k
	return &k
}

// Catalog returns every kind, in the order of their codes.
func Catalog() []Kind {
	return lists.Map(slices.Sorted(maps.Keys(catalog)), func(code string) Kind { return *catalog[code] })
}

// New returns a finding of this kind, with its usual severity.
func (k *Kind) New(message, hint string, rules ...string) nsg.Finding {
	return k.As(k.Severity, message, hint, rules...)
}

// Describes reports whether a finding is of this kind.
func (k *Kind) Describes(f nsg.Finding) bool { return f.Code == k.Code }

// As is [Kind.New] with another severity.
func (k *Kind) As(severity nsg.Severity, message, hint string, rules ...string) nsg.Finding {
	return nsg.Finding{Code: k.Code, Severity: severity, Message: message, Hint: hint, Rules: rules}
}

// Refusal returns a finding that stops every write to its NSG.
func (k *Kind) Refusal(message, hint string, rules ...string) nsg.Finding {
	f := k.As(nsg.SeverityError, message, hint, rules...)
	f.Refuses = true
	return f
}

// advised is [Kind.New] with the kind's own advice as the hint.
func (k *Kind) advised(message string, rules ...string) nsg.Finding {
	return k.New(message, strings.ReplaceAll(k.Advice, "`", ""), rules...)
}

// Refused is a guard's refusal as an error, which ends a run that is under way.
type Refused nsg.Finding

func (r *Refused) Error() string { return r.Message }

// stop is [Kind.Refusal] as an error.
func (k *Kind) stop(message, hint string, rules ...string) *Refused {
	return new(Refused(k.Refusal(message, hint, rules...)))
}

func one(f nsg.Finding) []nsg.Finding { return []nsg.Finding{f} }

func refuses(f nsg.Finding) bool { return f.Refuses }
