package names

import (
	"regexp"
	"strings"
)

// wildcards matches the parts of a glob that stand for other text.
var wildcards = regexp.MustCompile(`\[[^\]]*\]|[*?]`)

// IsMangled reports whether a glob could match no name that Azure takes, as when
// it has typographic quotes, a no-break space, or the dash of a YAML list.
func IsMangled(glob string) bool {
	for part := range strings.SplitSeq(glob, "/") {
		// A resource group's name may have parentheses too.
		if strings.Contains(glob, "/") {
			part = strings.NewReplacer("(", "x", ")", "x").Replace(part)
		}
		if !IsValid(wildcards.ReplaceAllString(part, "x")) {
			return true
		}
	}
	return false
}

// MatchesAsRegexp reports whether a glob would match name if it were a regular expression.
func MatchesAsRegexp(glob, name string) bool {
	if !strings.ContainsAny(glob, `.\`) { // with any other of its signs, the glob is mangled
		return false
	}
	re, err := regexp.Compile(`(?i)^(?:` + glob + `)$`)
	return err == nil && re.MatchString(name)
}

// NearlyMatches reports whether a glob would match name but for a slip or two.
func NearlyMatches(glob, name string) bool {
	if strings.Count(glob, "*") > 2 {
		glob = wildcards.ReplaceAllString(glob, "") // each star multiplies the search
	}
	// A wildcard lets a glob come near many names, so it gets less leeway.
	slips := min(2, len(name)/3)
	if !IsLiteral(glob) {
		slips = min(slips, len(wildcards.ReplaceAllString(glob, ""))/5)
	}
	return matchesWithin([]rune(strings.ToLower(glob)), []rune(strings.ToLower(name)), slips) ||
		!IsLiteral(glob) && NearlyMatches(wildcards.ReplaceAllString(glob, ""), name)
}

// NearlyMatchesGroup is [NearlyMatches] for a glob of NAME or RESOURCE_GROUP/NAME.
func NearlyMatchesGroup(glob, resourceGroup, name string) bool {
	if first, second, long := strings.Cut(glob, "/"); long {
		return NearlyMatches(first, resourceGroup) && NearlyMatches(second, name)
	}
	// A resource group's name alone is a common slip.
	return NearlyMatches(glob, name) || Match(glob, resourceGroup)
}

// matchesWithin allows a number of slips: a character that is added, left out or
// changed, or two that are swapped.
func matchesWithin(glob, name []rune, slips int) bool {
	for len(glob) > 0 && len(name) > 0 && (glob[0] == name[0] || glob[0] == '?') && glob[0] != '*' {
		glob = glob[1:]
		name = name[1:]
	}
	switch {
	case len(glob) == 0:
		return len(name) <= slips
	case glob[0] == '*':
		return matchesWithin(glob[1:], name, slips) || len(name) > 0 && matchesWithin(glob, name[1:], slips)
	case slips == 0:
		return false
	case len(name) == 0:
		return matchesWithin(glob[1:], name, slips-1)
	}
	swapped := len(glob) > 1 && len(name) > 1 && glob[0] == name[1] && glob[1] == name[0]
	return swapped && matchesWithin(glob[2:], name[2:], slips-1) ||
		matchesWithin(glob[1:], name[1:], slips-1) ||
		matchesWithin(glob[1:], name, slips-1) ||
		matchesWithin(glob, name[1:], slips-1)
}
