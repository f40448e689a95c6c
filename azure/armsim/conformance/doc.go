// Package conformance compares real Azure with the simulator that every other test runs on. It has only tests;
// docs/conformance.md says how to run them.
//
// TestLive runs the same experiments, called questions, on both, and prints where the answers differ. To add a
// question, add a line to the list in questions_test.go. The other tests check the suite itself, with a second
// simulator in Azure's place.
package conformance
