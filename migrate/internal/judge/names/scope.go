package names

import (
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Scope is the prefix that limits a rule's glob to one NSG, such as "web/", or "" if there is only one NSG. A hint
// needs it, since a flag with a bare name also applies to the rules of that name in other NSGs.
type Scope string

// ScopesAmong returns a function that gives an NSG the shortest scope that tells it from the other NSGs.
func ScopesAmong(ids []nsg.ID) func(nsg.ID) Scope {
	count := 0
	uses := map[string]int{}
	for _, id := range lists.UniqueBy(ids, nsg.ID.Key) {
		paths := GroupPaths(id)
		if id.Subscription == "" && uses[paths[1]] > 0 {
			continue // a plan's id for an NSG that is counted already
		}
		count++
		for _, path := range paths {
			uses[path]++
		}
	}
	return func(id nsg.ID) Scope {
		paths := GroupPaths(id)
		switch {
		case count < 2:
			return ""
		case uses[paths[0]] < 2 || id.ResourceGroup == "":
			return Scope(id.Name + "/")
		case uses[paths[1]] < 2 || id.Subscription == "":
			return Scope(id.ResourceGroup + "/" + id.Name + "/")
		}
		return Scope(id.Subscription + "/" + id.ResourceGroup + "/" + id.Name + "/")
	}
}

// Glob returns a glob that matches only the named rule of the scope's NSG.
func (s Scope) Glob(rule string) string { return Escape(string(s) + rule) }

// Quote is [Scope.Glob], quoted for a POSIX shell.
func (s Scope) Quote(rule string) string { return shellescape.Quote(s.Glob(rule)) }

// Placeholder returns the form of the scope, such as "NSG/", for advice that several NSGs share.
func (s Scope) Placeholder() string {
	forms := []string{"", "NSG/", "RESOURCE_GROUP/NSG/", "SUBSCRIPTION/RESOURCE_GROUP/NSG/"}
	return forms[min(strings.Count(string(s), "/"), len(forms)-1)]
}
