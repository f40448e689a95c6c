package declared

import (
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Secrets returns those of a claim's sensitive fields whose values Azure does not
// show anyway. The live rule is nil if there is none.
func (c *Claim) Secrets(live *nsg.Rule) []string {
	if live == nil || c.Rule == nil || len(c.Sensitive) == 0 {
		return c.Sensitive
	}
	var secrets []string
	for _, d := range nsg.Diff(*c.Rule, *live) {
		if slices.Contains(c.Sensitive, d.Field) {
			secrets = append(secrets, d.Field)
		}
	}
	return secrets
}
