package report

import (
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsgtidy/nsgtidy/migrate"
)

// Most rules in a large report are declared and have only the basic fields. This file writes their JSON
// directly, which is several times faster than the encoder. A test checks that the bytes are the same.

// The line break and indentation before a rule, a rule's member, a list element, and a member of "declaredBy".
const (
	ruleBreak    = groupBreak + jsonIndent + jsonIndent
	memberBreak  = ruleBreak + jsonIndent
	elementBreak = memberBreak + jsonIndent
	originBreak  = elementBreak + jsonIndent
)

// isPlainRule reports whether a rule has only the fields that [appendPlainRule] writes.
func isPlainRule(r *migrate.RulePlan) bool {
	return len(r.DeclaredBy) == 1 && len(r.Drift) == 0 && len(r.Exposes) == 0 &&
		r.SupersededBy == "" && r.LeftBehind == nil && r.Effect == "" && r.Change == nil &&
		r.Keep == nil && r.Decision == nil && r.Waived == nil &&
		r.Since == "" && r.News == nil && r.Usage == nil && r.LastWrite == nil && r.LastWriteUnknown == ""
}

func appendPlainRule(out []byte, rule *migrate.RulePlan) []byte {
	const next = "," + memberBreak
	out = appendText(out, "{"+memberBreak+`"name": `, rule.Name)
	out = appendText(out, next+`"description": `, rule.Description)
	out = appendNumber(out, next+`"priority": `, rule.Priority)
	out = appendText(out, next+`"direction": `, string(rule.Direction))
	out = appendText(out, next+`"access": `, string(rule.Access))
	out = appendText(out, next+`"protocol": `, string(rule.Protocol))
	out = appendTexts(out, next+`"source": `, rule.Source.Values())
	out = appendTexts(out, next+`"sourcePorts": `, rule.SourcePorts.Values())
	out = appendTexts(out, next+`"destination": `, rule.Destination.Values())
	out = appendTexts(out, next+`"destinationPorts": `, rule.DestinationPorts.Values())
	out = appendText(out, next+`"status": `, string(rule.Status))
	out = appendText(out, next+`"reason": `, rule.Reason)

	origin := rule.DeclaredBy[0]
	out = appendText(out, next+`"declaredBy": [`+elementBreak+"{"+originBreak+`"source": `, origin.Source)
	out = appendText(out, ","+originBreak+`"address": `, origin.Address)
	if origin.File != "" {
		out = appendText(out, ","+originBreak+`"file": `, origin.File)
	}
	if origin.Line != 0 {
		out = appendNumber(out, ","+originBreak+`"line": `, origin.Line)
	}
	out = append(out, elementBreak+"}"+memberBreak+"]"...)

	if len(rule.FromState) > 0 {
		out = appendTexts(out, next+`"fromState": `, rule.FromState)
	}
	return append(out, ruleBreak+"}"...)
}

func appendText(out []byte, prefix, text string) []byte {
	out, _ = jsontext.AppendQuote(append(out, prefix...), text) // invalid UTF-8 is replaced, as in jsonOptions
	return out
}

func appendNumber(out []byte, prefix string, number int) []byte {
	return strconv.AppendInt(append(out, prefix...), int64(number), 10)
}

func appendTexts(out []byte, prefix string, texts []string) []byte {
	out = append(out, prefix...)
	if len(texts) == 0 {
		return append(out, "[]"...)
	}
	out = appendText(out, "["+elementBreak, texts[0])
	for _, text := range texts[1:] {
		out = appendText(out, ","+elementBreak, text)
	}
	return append(out, memberBreak+"]"...)
}
