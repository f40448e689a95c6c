// Package terraform is the one reading of what Terraform and OpenTofu write about NSGs:
// state files, and the JSON of `terraform show` for a state or a plan. Values that were
// evaluated from HCL get the same form.
//
// Start with [Decode]. It streams its input and keeps nothing of resources of other
// types. States hold secrets, so no error quotes its input or a JSON library's message.
package terraform
