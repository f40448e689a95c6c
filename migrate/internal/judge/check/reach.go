package check

import "github.com/nsgtidy/nsgtidy/migrate/nsg"

// IsFromAnyone reports whether a rule's source is so wide that it counts as the whole internet.
func IsFromAnyone(r *nsg.Rule) bool { return publicWidth(r) > 1 }
