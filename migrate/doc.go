// Package migrate makes an Azure network security group (NSG) hold the rules that Terraform declares and no
// leftovers. It is the library behind nsgtidy.
//
// Each command has one entry point, which finds the .nsgtidy.yaml files, reads the Terraform sources and the
// NSGs, and returns a [Result]. Start with [Audit]; the others are [Clean], [RestoreBackups] and [ExplainFlow].
// They are in commands.go, their common input is in request.go, and run.go puts the stages in order.
//
// A program that has read the NSGs itself can take the steps one by one. [NewPlan] takes live NSGs and what
// [Load] read from Terraform, and returns plain data: each rule's status, how deleting the orphans changes
// traffic, and whether a guard (a safety check) refuses. [Apply] carries out that plan through a [Store], after
// a backup; [NewRestorePlan] and [Restore] undo it. [Explain] reports which rule decides one flow, before and
// after the plan.
//
// Evidence is added to a plan afterwards, and can only stop a deletion: [Plan.CheckUsage] replays flow logs,
// [Plan.AddHistory] records who wrote each rule, and [Plan.CompareWith] marks what is new since a baseline (an
// earlier report).
//
// Two more commands prevent orphans, and need no Azure access: [Review] reports what a Terraform plan really
// does to rules, and [Migrate] or [Rewrite] turns inline rules into standalone resources. [Import] generates
// Terraform code for undeclared NSGs.
//
// Package azure has the [Client] and the [Store] for real Azure.
package migrate
