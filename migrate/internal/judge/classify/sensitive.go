package classify

import "github.com/nsgtidy/nsgtidy/migrate/nsg"

// maskSecrets hides the declared values that Terraform marks sensitive and that are not live.
// Unlike the live ones, which only a report masks, they stay out of a plan altogether.
func (r *Rule) maskSecrets() {
	if r.Wanted.Sensitive == 0 {
		return
	}
	if r.Status == Missing {
		r.HasSecrets = true
		r.Rule = r.Wanted.Masked()
		return
	}
	r.HasSecrets = r.Wanted.Secrets(&r.Rule) != 0
	r.Drift = nsg.DiffPartial(r.Wanted.PartialRule, r.Whole())
}
