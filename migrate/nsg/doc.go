// Package nsg holds the values that the rest of nsgtidy passes around: NSGs,
// rules, flows, findings, and the errors that a store returns. It does no I/O.
//
// Start with [Rule]. Text becomes canonical values once, in [ParseGroup] or
// [NewRule], so that two rules can be compared by meaning and no later step
// can fail on a spelling.
package nsg
