package names

import (
	"regexp"
	"slices"
	"strings"
)

// wildcards matches a glob's wildcards: *, ? and [...].
var wildcards = regexp.MustCompile(`\[[^\]]*\]|[*?]`)

// IsMangled reports whether a glob cannot match any valid Azure name, as when it has typographic quotes, a
// no-break space, or the dash of a YAML list.
func IsMangled(glob string) bool {
	if strings.Contains(glob, "/") { // a resource group's name may have parentheses too
		glob = strings.NewReplacer("(", "x", ")", "x").Replace(glob)
	}
	isInvalid := func(part string) bool { return !IsValid(wildcards.ReplaceAllString(part, "x")) }
	return slices.ContainsFunc(strings.Split(glob, "/"), isInvalid)
}

// MatchesAsRegexp reports whether a glob would match name if it were a regular expression.
func MatchesAsRegexp(glob, name string) bool {
	if !strings.ContainsAny(glob, `.\`) { // [IsMangled] finds the other signs of a regular expression
		return false
	}
	re, err := regexp.Compile(`(?i)^(?:` + glob + `)$`)
	return err == nil && re.MatchString(name)
}

// NearlyMatches reports whether a glob would match name but for one or two typos.
func NearlyMatches(glob, name string) bool {
	if strings.Count(glob, "*") > 2 {
		glob = wildcards.ReplaceAllString(glob, "") // each star multiplies the search
	}
	// A glob with a wildcard nearly matches many names, so it is allowed fewer typos.
	typos := min(2, len(name)/3)
	if !IsLiteral(glob) {
		typos = min(typos, len(wildcards.ReplaceAllString(glob, ""))/5)
	}
	return matchesWithin([]rune(strings.ToLower(glob)), []rune(strings.ToLower(name)), typos) ||
		!IsLiteral(glob) && NearlyMatches(wildcards.ReplaceAllString(glob, ""), name)
}

// NearlyMatchesGroup is [NearlyMatches] for a glob of NAME or RESOURCE_GROUP/NAME.
func NearlyMatchesGroup(glob, resourceGroup, name string) bool {
	glob = subscriptionPrefix.ReplaceAllString(glob, "$1")
	if first, second, ok := strings.Cut(glob, "/"); ok {
		return NearlyMatches(first, resourceGroup) && NearlyMatches(second, name)
	}
	// People often write the resource group's name in place of the NSG's.
	return NearlyMatches(glob, name) || Match(glob, resourceGroup)
}

// matchesWithin reports whether glob matches name with at most the given number of typos. A typo is a character
// that is added, left out or changed, or two characters that are swapped.
func matchesWithin(glob, name []rune, typos int) bool {
	for len(glob) > 0 && len(name) > 0 && (glob[0] == name[0] || glob[0] == '?') && glob[0] != '*' {
		glob = glob[1:]
		name = name[1:]
	}
	switch {
	case len(glob) == 0:
		return len(name) <= typos
	case glob[0] == '*':
		return matchesWithin(glob[1:], name, typos) || len(name) > 0 && matchesWithin(glob, name[1:], typos)
	case typos == 0:
		return false
	case len(name) == 0:
		return matchesWithin(glob[1:], name, typos-1)
	}
	swapped := len(glob) > 1 && len(name) > 1 && glob[0] == name[1] && glob[1] == name[0]
	return swapped && matchesWithin(glob[2:], name[2:], typos-1) ||
		matchesWithin(glob[1:], name[1:], typos-1) ||
		matchesWithin(glob[1:], name, typos-1) ||
		matchesWithin(glob, name[1:], typos-1)
}
