// Package armsim simulates the part of Azure Resource Manager that concerns
// network security groups, closely enough for the Azure SDK and the azurerm
// Terraform provider to run against it.
//
// Start with [New]. A [Server] is an [net/http.RoundTripper] for use in
// process, and an [net/http.Handler] for use on loopback. It serves NSGs,
// rules and their long-running operations, Resource Graph, the Activity Log,
// cloud metadata, and a token endpoint that admits anyone. It returns as they were put:
// resource groups, a management group's subscriptions, management locks, AKS clusters,
// virtual networks, subnets, interfaces, network watchers, flow logs and storage accounts.
// [Server.Put] and [Server.Delete] play another writer, [Server.Intercept]
// injects faults, and [Options] chooses among the behaviours for which there is
// no public evidence.
//
// A write changes the NSG's etag, which all its rules share, twice: when it
// is accepted and when its operation ends. Paths and names are compared without
// regard to case. Unknown JSON properties and the singular or plural spelling
// of a rule's fields are kept. A resource group exists once something has been
// put into it. The Activity Log shows each request to write an NSG or a rule
// at once, with the caller that its token names if that is a JWT.
//
// The simulator is an oracle for the rest of this module, so it shares no code
// with it.
package armsim
