// Package report lays out results for people and for programs.
//
// Each command turns its result into one document (document.go): a verdict, facts, findings, a section for
// each NSG, and next steps. The files audit*.go do that for audit, clean and restore, and review.go, rewrite.go
// and explain.go for the other commands. Each format then draws any document. It is one file, and one entry
// in the table of format.go.
//
// To show a new detail in text, Markdown and HTML, add it to ruleDetails, nsgFacts or runFacts.
//
// Rule names, descriptions and tags are other people's text. A document holds them unescaped, and every
// format passes them through one function, in which they stay text.
package report
