package migrate

import "github.com/nsgtidy/nsgtidy/migrate/nsg"

// Origin returns the Terraform resource that declares the NSG itself. It is zero if no source has one.
func (g *GroupPlan) Origin() nsg.Origin { return g.input.Owner.Resource }
