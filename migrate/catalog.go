package migrate

import (
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// FindingKind describes one code of [nsg.Finding].
type FindingKind struct {
	Code string
	// Severity is the usual one. Meaning says when a finding has another.
	Severity nsg.Severity
	// Guard is set if such a finding can refuse a write.
	Guard bool
	// Title is a few words. Meaning and Advice are sentences for a user, in Markdown.
	Title, Meaning, Advice string
	// Commands are those of nsgtidy that can report it.
	Commands []string
}

// FindingKinds returns every code that this release can report, in order.
func FindingKinds() []FindingKind {
	var kinds []FindingKind
	for _, k := range check.Catalog() {
		kinds = append(kinds, FindingKind{k.Code, k.Severity, k.Guard, k.Title, k.Meaning, k.Advice, k.Commands})
	}
	return kinds
}
