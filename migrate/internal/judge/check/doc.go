// Package check judges a classified group: [Facts] in, findings out. It does no
// I/O and changes no plan.
//
// Start with run.go, which lists the guards and the inspections. Each is one
// function, in a file with the [Kind] of what it finds.
package check
