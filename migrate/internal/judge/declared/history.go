package declared

import "github.com/nsgtidy/nsgtidy/migrate/nsg"

// History is what Git shows about the undeclared rules of one NSG. Its maps are
// keyed by [nsg.Rule.Key].
type History struct {
	LeftBehind map[string]nsg.LeftBehind
	// Remarks say why a rule that old code declared is not left behind.
	Remarks map[string]string
	// Gap says why some of the history was not read, and GapHint how to get it.
	Gap, GapHint string
	// NotRequired is set in a plan that a release saved which read no history. The
	// duplicates that such a plan lists count as left behind.
	NotRequired bool
}
