package migrate

import "github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"

// FindingKind describes one code of [nsg.Finding].
type FindingKind = check.Kind

// FindingKinds returns every code that this release can report, in order.
func FindingKinds() []FindingKind { return check.Catalog() }
