// Package names matches the names of rules against the user's globs, and recognizes the names that controllers
// such as AKS give their rules.
package names

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// controllers are the services that write rules, with the names that they use. A pattern must not fit a name that
// a person would choose, so Cluster API's allow_ssh is left out. Defender's adaptive hardening is left out
// because it is retired, and no service looks after its rules.
var controllers = []struct {
	name    string
	pattern *regexp.Regexp
}{
	{"Kubernetes", regexp.MustCompile(`^(k8s-azure-lb|(a[0-9a-f]{31}|shared)-(tcp|udp|sctp)-\d+-.)`)},
	{"Defender for Cloud", regexp.MustCompile(`^(microsoftdefenderforcloud|securitycenter)-jitrule`)},
	{"Service Fabric", regexp.MustCompile(`^sfmc_`)},
	{"Databricks", regexp.MustCompile(`^microsoft\.databricks-workspaces_useonly_`)},
	{"SQL Managed Instance", regexp.MustCompile(`^microsoft\.sql-managedinstances_useonly_`)},
	{"a network intent policy", regexp.MustCompile(`^microsoft\.[a-z]+-[a-z]+_useonly_`)},
	{"a Microsoft policy", regexp.MustCompile(`^(nrms-rule|cleanuptool-(allow|deny))-\d+$`)},
}

// Controller returns the service that writes rules with this name, or "" if there is none.
func Controller(rule string) string {
	rule = strings.ToLower(rule)
	for _, c := range controllers {
		if c.pattern.MatchString(rule) {
			return c.name
		}
	}
	return ""
}

// Match reports whether name matches glob, without regard to case. A glob that
// [CheckGlob] refuses matches nothing.
func Match(glob, name string) bool {
	ok, _ := path.Match(pattern(glob), strings.ToLower(name))
	return ok
}

// pattern translates a glob for [path.Match], which negates a class as [^a] and not as a shell's [!a].
// Untranslated, [!a] would match "!" and "a", although the user meant to exclude "a".
func pattern(glob string) string { return shellNegation.Replace(strings.ToLower(glob)) }

var shellNegation = strings.NewReplacer(`\\`, `\\`, `\[`, `\[`, "[!", "[^")

// SplitScope splits a glob for NSG/RULE or RESOURCE_GROUP/NSG/RULE at its last slash. For a bare RULE, group is empty.
func SplitScope(glob string) (group, rule string) {
	group, rule = path.Split(glob)
	return strings.TrimSuffix(group, "/"), rule
}

// GroupPaths returns the ways to name an NSG in a glob, the shortest first: NAME, RESOURCE_GROUP/NAME and
// SUBSCRIPTION/RESOURCE_GROUP/NAME. They are in lower case.
func GroupPaths(id nsg.ID) [3]string {
	id = id.Key()
	inResourceGroup := id.ResourceGroup + "/" + id.Name
	return [3]string{id.Name, inResourceGroup, id.Subscription + "/" + inResourceGroup}
}

// MatchGroup reports whether a glob matches one of an NSG's [GroupPaths].
func MatchGroup(glob string, id nsg.ID) bool {
	paths := GroupPaths(id)
	slashes := strings.Count(glob, "/")
	return slashes < len(paths) && Match(glob, paths[slashes])
}

// MatchRule reports whether a rule in an NSG matches a glob for RULE, NSG/RULE or RESOURCE_GROUP/NSG/RULE.
func MatchRule(glob string, id nsg.ID, name string) bool {
	group, rule := SplitScope(glob)
	return Match(rule, name) && (group == "" || MatchGroup(group, id))
}

// MatchAnyRule is [MatchRule] for a list of globs.
func MatchAnyRule(globs []string, id nsg.ID, name string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool { return MatchRule(glob, id, name) })
}

// CheckGlob refuses a glob that could never match a rule, since a --keep with such a glob would protect nothing.
func CheckGlob(glob string) error {
	group, rule := SplitScope(glob)
	if strings.Contains(glob, "/") && (rule == "" || CheckGroupGlob(group) != nil) {
		return fmt.Errorf("%q is none of RULE, NSG/RULE and RESOURCE_GROUP/NSG/RULE", glob)
	}
	return checkSyntax(rule)
}

// subscriptionPrefix must be a whole id, so that a glob with a stray slash is still refused.
var subscriptionPrefix = regexp.MustCompile(`^[[:xdigit:]-]{36}/(.+/)`)

// CheckGroupGlob is [CheckGlob] for one of an NSG's [GroupPaths].
func CheckGroupGlob(glob string) error {
	parts := strings.Split(subscriptionPrefix.ReplaceAllString(glob, "$1"), "/")
	if len(parts) > 2 || slices.Contains(parts, "") || strings.Contains(glob, " ") {
		return fmt.Errorf("%q is neither an NSG's NAME nor RESOURCE_GROUP/NAME", glob)
	}
	return checkSyntax(glob)
}

func checkSyntax(glob string) error {
	if _, err := path.Match(pattern(glob), ""); err != nil || glob == "" {
		return fmt.Errorf("%q is not a valid glob", glob)
	}
	// An old rule may have a comma in its name, but an unescaped comma more likely means a list.
	if strings.Contains(escaped.ReplaceAllString(glob, ""), ",") {
		return fmt.Errorf("the glob %q holds a comma, but a glob cannot be a list", glob)
	}
	return nil
}

var (
	escaped    = regexp.MustCompile(`\\.`)
	globSyntax = regexp.MustCompile(`[*?\[\\,]`)
)

// IsLiteral reports whether a glob has no wildcard, and so names one rule.
func IsLiteral(glob string) bool {
	return !strings.ContainsAny(escaped.ReplaceAllString(glob, ""), "*?[")
}

var validName = regexp.MustCompile(`^[\pL\pN_]([\pL\pN_.-]{0,78}[\pL\pN_])?$`)

// IsValid reports whether Azure accepts name for a new rule.
func IsValid(name string) bool { return validName.MatchString(name) }

// Escape returns a glob that matches only name.
func Escape(name string) string { return globSyntax.ReplaceAllString(name, `\$0`) }

// Without returns the rules whose names are not among the names of the other rules.
func Without(rules, others []nsg.Rule) []nsg.Rule {
	return slices.DeleteFunc(slices.Clone(rules), hasNameIn(others))
}

// Among returns the rules whose names are among the names of the other rules.
func Among(rules, others []nsg.Rule) []nsg.Rule { return lists.Filter(rules, hasNameIn(others)) }

func hasNameIn(rules []nsg.Rule) func(nsg.Rule) bool {
	keys := make(map[string]bool, len(rules))
	for _, r := range rules {
		keys[r.Key()] = true
	}
	return func(r nsg.Rule) bool { return keys[r.Key()] }
}
