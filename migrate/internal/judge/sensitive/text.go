package sensitive

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// The solver cuts ranges and picks examples at the edges of rules, so an address next to a
// sensitive one gives that away too. Text therefore keeps only the addresses and ports that
// the report shows anyway.
var (
	// addressPattern finds what may be an IPv4 or an IPv6 address, with any prefix length.
	addressPattern = regexp.MustCompile(`(?:\d{1,3}(?:\.\d{1,3}){3}|[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:]*)` +
		`(?:/\d+)?`)
	// portsPattern finds a list of ports, after a protocol, the word "port" or an address.
	portsPattern = regexp.MustCompile(`(\b(?:tcp|udp|icmp|esp|ah)/|\bports? |(?:\.\d+|[)\]]):)` +
		`((?:\*|\d+(?:[,-]\d+)*)(?: \(except [^)]*\))?)`)
)

// Text masks a sentence.
func (m *Mask) Text(text string) string {
	if m.all.Has(portFields) {
		text = portsPattern.ReplaceAllStringFunc(text, m.maskPorts)
	}
	if m.all.Has(addressFields) {
		text = addressPattern.ReplaceAllStringFunc(text, m.maskAddress)
	}
	return m.maskWords(text)
}

func (m *Mask) maskPorts(match string) string {
	parts := portsPattern.FindStringSubmatch(match)
	isHidden := func(ports string) bool { return ports != "*" && !m.shown[ports] }
	if slices.ContainsFunc(strings.Split(parts[2], ","), isHidden) {
		return parts[1] + nsg.SensitiveText
	}
	return match
}

func (m *Mask) maskAddress(match string) string {
	address, _, _ := strings.Cut(match, "/")
	_, errWhole := netip.ParseAddr(address)
	_, errBeforeColon := netip.ParseAddr(strings.TrimSuffix(address, ":"))
	if m.shown[match] || errWhole != nil && errBeforeColon != nil { // a time of day matches too
		return match
	}
	return nsg.SensitiveText
}

// maskWords replaces the sensitive words, where they are not part of a longer name.
func (m *Mask) maskWords(text string) string {
	if len(m.standIns) == 0 {
		return text
	}
	var masked strings.Builder
	for at := 0; at < len(text); {
		i := slices.IndexFunc(m.words, func(word string) bool {
			return strings.HasPrefix(text[at:], word) && !isNamePart(text, at-1) && !isNamePart(text, at+len(word))
		})
		if i < 0 {
			masked.WriteByte(text[at])
			at++
			continue
		}
		masked.WriteString(m.standIns[m.words[i]])
		at += len(m.words[i])
	}
	return masked.String()
}

func isNamePart(text string, at int) bool {
	if at < 0 || at >= len(text) {
		return false
	}
	c := rune(text[at])
	return c == '-' || c == '_' || unicode.IsLetter(c) || unicode.IsDigit(c)
}
