package names

import "strconv"

// InQuotes is [List] with each name in quotes, as a rule's name stands within a sentence.
func InQuotes(names ...string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = strconv.Quote(name)
	}
	return List(quoted)
}
