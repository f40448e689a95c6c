package tfconfig

import (
	"regexp"
	"strings"
)

// FitsGaps reports whether a name may be a text of which some parts are a [Gap]. An empty text fits any name.
func FitsGaps(text, name string) bool {
	if !strings.Contains(text, Gap) {
		return text == "" || strings.EqualFold(text, name)
	}
	fits, _ := regexp.MatchString("(?is)^"+strings.ReplaceAll(regexp.QuoteMeta(text), Gap, ".*")+"$", name)
	return fits
}
