// Package traffic compares rule lists exactly, over all flows. It does no I/O.
//
// Put the rules of all the lists to compare into one [Space]. Then call [Space.Find] to search for a flow that
// satisfies some clauses, such as "this rule decides the flow today, and the flow is denied afterwards". A rule
// decides a flow if it is the first to match. Find returns such a flow, or proves that there is none. [Compare]
// and [Space.Effect] run the usual queries.
//
// # Unknowns
//
// A service tag, an application security group or an unreadable value is a named set. Its members are unknown:
// the solver knows only that the same name means the same set, and that "*" includes the set. For traffic that
// is neither TCP nor UDP, Azure may ignore a rule's ports, let only "*" match, or match on some number of its
// own. Find returns a flow if one exists under any interpretation of these unknowns, so "none" holds under all
// of them. Only the platform's own tags, such as AzurePlatformDNS, lie outside "*".
//
// # Method
//
// A flow has five dimensions: protocol, source, source port, destination and destination port. Each is cut into
// classes, which are ranges of values that every rule treats alike. Each class gets a bitset of the rules that
// match it. A rule is then a box (a set of classes in each dimension), and every query comes down to whether
// some boxes cover another box.
//
// The search picks a point, finds a box that contains it by and-ing five bitsets, subtracts that box and
// continues with the rest. Its cost depends on the number of boxes that a proof needs, not on the number of
// classes. Named sets need no search of their own: being in a set only makes more rules match, so the search
// puts a flow into a set only when a deciding rule requires it.
package traffic
