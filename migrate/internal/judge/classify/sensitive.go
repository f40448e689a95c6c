package classify

import (
	"slices"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// masked stands for a value that must not be shown.
const masked = "(sensitive)"

// maskSecrets hides the declared values that Terraform marks sensitive and that
// are not live.
func (r *Rule) maskSecrets() {
	if len(r.Wanted.Sensitive) == 0 {
		return
	}
	if r.Status == Missing {
		r.HasSecrets, r.Rule = true, mask(r.Rule, r.Wanted.Sensitive)
		return
	}
	secrets := r.Wanted.Secrets(&r.Rule)
	r.HasSecrets = len(secrets) > 0
	for i, d := range r.Drift {
		if slices.Contains(secrets, d.Field) {
			// Even what was added would tell what is not.
			r.Drift[i] = nsg.Difference{Field: d.Field, From: masked, To: d.To}
		}
	}
}

func mask(r nsg.Rule, fields []string) nsg.Rule {
	for _, field := range fields {
		switch field {
		case "name":
			r.Name = masked
		case "description":
			r.Description = masked
		case "priority":
			r.Priority = 0
		case "direction":
			r.Direction = masked
		case "access":
			r.Access = masked
		case "protocol":
			r.Protocol = masked
		case "source":
			r.Source = nsg.ParseAddresses(masked)
		case "sourcePorts":
			r.SourcePorts = nsg.ParsePorts(masked)
		case "destination":
			r.Destination = nsg.ParseAddresses(masked)
		case "destinationPorts":
			r.DestinationPorts = nsg.ParsePorts(masked)
		}
	}
	return r
}
