package declared

import "github.com/nsgtidy/nsgtidy/migrate/nsg"

// Secrets returns the claim's sensitive fields whose values Azure does not hold, and which
// therefore no file may store. The live rule is nil if there is none.
func (c *Claim) Secrets(live *nsg.Rule) nsg.Fields {
	if live == nil || c.Sensitive == 0 {
		return c.Sensitive
	}
	var differing nsg.Fields
	for _, d := range nsg.Diff(c.Rule, *live) {
		differing |= nsg.FieldsNamed(d.Field)
	}
	return c.Sensitive & differing
}
