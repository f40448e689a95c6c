// Package check turns facts about an NSG into findings. It does no I/O and
// changes no plan. Each check is one function, in a file with the [Kind] of
// what it finds.
//
// There are two lists of checks. change.go has the checks that need only rules
// before and rules after, which every command shares. run.go has the checks that
// need the [Facts] of a live NSG: the guards of a cleanup, and an audit's notes.
package check
