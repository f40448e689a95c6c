// Package nsg holds the values that the rest of nsgtidy passes around: NSGs, rules, flows, findings, and the
// errors of requests to Azure. It does no I/O.
//
// Start with [Rule]. [ParseGroup] and [NewRule] convert text to canonical values once, so that two rules can be
// compared by meaning and no later step has to parse text.
package nsg
