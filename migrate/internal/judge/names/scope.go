package names

import (
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Scope is the prefix that limits a rule's glob to one NSG: "", "NSG/" or "RESOURCE_GROUP/NSG/". A hint needs it,
// since a flag with a bare name also applies to the rules of that name in other NSGs.
type Scope string

// ScopesAmong returns a function that gives an NSG the shortest scope that tells it from the other NSGs.
func ScopesAmong(ids []nsg.ID) func(nsg.ID) Scope {
	// A glob cannot name a subscription.
	ids = lists.UniqueBy(ids, func(id nsg.ID) string { return strings.ToLower(id.ResourceGroup + "/" + id.Name) })
	namesakes := map[string]int{}
	for _, id := range ids {
		namesakes[strings.ToLower(id.Name)]++
	}
	return func(id nsg.ID) Scope {
		switch {
		case len(ids) < 2:
			return ""
		case namesakes[strings.ToLower(id.Name)] < 2 || id.ResourceGroup == "":
			return Scope(id.Name + "/")
		}
		return Scope(id.ResourceGroup + "/" + id.Name + "/")
	}
}

// Glob returns a glob that matches only the named rule of the scope's NSG.
func (s Scope) Glob(rule string) string { return Escape(string(s) + rule) }

// Quote is [Scope.Glob], quoted for a POSIX shell.
func (s Scope) Quote(rule string) string { return shellescape.Quote(s.Glob(rule)) }
