// Package traffic compares rule lists exactly, over all flows. It does no I/O.
//
// Put the rules of all the lists in question into one [Space], and ask it with
// [Space.Find] for a flow that satisfies some clauses: "this rule decides it
// today, and it is denied afterwards". The answer is such a flow, or a proof
// that there is none. [Compare] and [Space.Effect] ask the usual questions.
//
// # Unknowns
//
// A service tag, an application security group or an unreadable value is a
// name for an unknown set that equals itself and lies within "*". For traffic
// that is neither TCP nor UDP, Azure may ignore a rule's ports, let only "*"
// match, or match on some number of its own. Find returns a flow if one exists
// under any reading of the unknowns, so "none" holds under all of them.
// Only the platform's own tags, such as AzurePlatformDNS, lie outside "*".
//
// # Method
//
// Each of the five dimensions is cut into the classes of values that the rules
// tell apart, and each class gets a bitset of the rules that match it. A rule
// is then a box, and every question comes down to one: is this box covered by
// those boxes? The search picks a point, finds a box over it by and-ing five
// bitsets, subtracts that box and looks at what is left. Its cost follows the
// number of boxes that a proof needs, not the number of classes. Names need no
// search of their own: being in a named set only makes more rules match, so a
// flow is put into a set only when a deciding rule demands it.
package traffic
