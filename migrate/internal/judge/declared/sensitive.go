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

// Marks returns the fields that Terraform marks sensitive. A claim that only protects a name
// keeps that out of stored files as a precaution, which is no mark.
func (c *Claim) Marks() nsg.Fields {
	if c.Kind.Declares() || c.Kind.IsLeaving() || c.Expected {
		return c.Sensitive
	}
	return 0
}
