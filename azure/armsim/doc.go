// Package armsim simulates the part of Azure Resource Manager (ARM) that concerns network security groups
// (NSGs), closely enough for the Azure SDK and the azurerm Terraform provider to run against it.
//
// Start with [New]. A [Server] is an [net/http.RoundTripper] for use in process, and an [net/http.Handler] for
// use on loopback. It simulates NSGs, rules and their long-running operations, Resource Graph, the Activity Log,
// cloud metadata, and a token endpoint that accepts any credential. It also stores these resources, and serves
// them unchanged: resource groups, a management group's subscriptions, management locks, AKS clusters, virtual
// networks, subnets, interfaces, network watchers, flow logs and storage accounts.
//
// [Server.Put] and [Server.Delete] simulate another writer, and [Server.Intercept] injects faults. [Options]
// chooses the behaviour where there is no public evidence of what Azure does.
//
// An NSG and all its rules share one etag. A write changes it twice: when the write is accepted, and when its
// operation ends. Paths and names are case-insensitive. Unknown JSON properties are kept, and so is the singular
// or plural form of a rule's fields. A resource group exists once it has had a resource. Each request to write
// an NSG or a rule appears in the Activity Log at once. If the request's token is a JWT, the log shows the
// caller that the token names.
//
// The tests of this module check the product against the simulator, so the two share no code.
package armsim
