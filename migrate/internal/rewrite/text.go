package rewrite

import (
	"bytes"
	"slices"
	"sort"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
)

// edit replaces a range of bytes.
type edit struct {
	start, end int
	text       string
}

// applyEdits returns text[start:end] after the edits, which must lie in that range and must not overlap.
func applyEdits(text []byte, start, end int, edits []edit) string {
	slices.SortStableFunc(edits, func(a, b edit) int { return a.start - b.start })
	var out strings.Builder
	for _, e := range edits {
		out.Write(text[start:e.start])
		out.WriteString(e.text)
		start = e.end
	}
	out.Write(text[start:end])
	return out.String()
}

// lexedFile is HCL with its tokens, which are needed to tell a comment from a string with a # in it.
type lexedFile struct {
	text   []byte
	tokens hclsyntax.Tokens
}

// lex splits text into tokens. The text must be known to be valid HCL.
func lex(text []byte) *lexedFile {
	tokens, _ := hclsyntax.LexConfig(text, "", hcl.InitialPos)
	return &lexedFile{text, tokens}
}

// tokenAt returns the index of the first token that starts at or after a byte offset.
func (s *lexedFile) tokenAt(at int) int {
	return sort.Search(len(s.tokens), func(i int) bool { return s.tokens[i].Range.Start.Byte >= at })
}

func (s *lexedFile) between(start, end int) hclsyntax.Tokens {
	return s.tokens[s.tokenAt(start):s.tokenAt(end)]
}

// comments returns the comments between two byte offsets, each on a line of its own.
func (s *lexedFile) comments(start, end int) string {
	var out strings.Builder
	for _, t := range s.between(start, end) {
		if t.Type == hclsyntax.TokenComment {
			out.WriteString(strings.TrimSpace(string(t.Bytes)) + "\n")
		}
	}
	return out.String()
}

// layout returns the comments and line breaks between two byte offsets.
func (s *lexedFile) layout(start, end int) string {
	var out strings.Builder
	for _, t := range s.between(start, end) {
		switch t.Type {
		case hclsyntax.TokenComment:
			out.WriteString(" " + string(t.Bytes))
		case hclsyntax.TokenNewline:
			out.WriteString("\n")
		}
	}
	return out.String()
}

// lines returns the byte range of an item's whole lines, including comments directly above it and on its last line.
func (s *lexedFile) lines(item hcl.Range) (start, end int) {
	first := s.tokenAt(item.Start.Byte)
	for i := first - 1; i > 0; i-- {
		t := s.tokens[i]
		before := s.tokens[i-1]
		isComment := t.Type == hclsyntax.TokenComment
		endsFilledLine := t.Type == hclsyntax.TokenNewline && !endsLine(before)
		if !isComment && !endsFilledLine {
			break
		}
		if isComment && endsLine(before) {
			first = i
		}
	}
	last := s.tokenAt(item.End.Byte)
	for last < len(s.tokens)-1 && !endsLine(s.tokens[last]) {
		last++
	}
	return lineStart(s.text, s.tokens[first].Range.Start.Byte), s.tokens[last].Range.End.Byte
}

// endsLine reports whether t is a line break, or a comment that includes its line break.
func endsLine(t hclsyntax.Token) bool { return bytes.HasSuffix(t.Bytes, []byte("\n")) }

func lineStart(text []byte, at int) int { return bytes.LastIndexByte(text[:at], '\n') + 1 }

// closeGaps extends removals of whole lines to the blank lines around them. Where the rules were between two
// other items it leaves one blank line, which also keeps `terraform fmt` from aligning those items with each
// other.
func closeGaps(text []byte, block *hclsyntax.Block, removals []edit) []edit {
	blank := func(line []byte) bool { return len(bytes.TrimSpace(line)) == 0 }
	var merged []edit
	for _, e := range removals {
		if e.text != "" {
			return removals
		}
		for blank(text[lineStart(text, e.start-1):e.start]) {
			e.start = lineStart(text, e.start-1)
		}
		for line := range bytes.Lines(text[e.end:]) {
			if !blank(line) {
				break
			}
			e.end += len(line)
		}
		if n := len(merged); n > 0 && merged[n-1].end >= e.start {
			merged[n-1].end = e.end
		} else {
			merged = append(merged, e)
		}
	}
	for i, e := range merged {
		first := lineStart(text, e.start-1) <= block.OpenBraceRange.Start.Byte
		last := blank(text[e.end:block.CloseBraceRange.Start.Byte])
		if !first && !last && bytes.Count(text[e.start:e.end], []byte("\n")) > 1 {
			merged[i].text = "\n"
		}
	}
	return merged
}

// format lays out new text as `terraform fmt` does.
func format(text string) string {
	return string(hclwrite.Format([]byte(strings.ReplaceAll(text, "\r\n", "\n"))))
}
