// Package migrate makes an Azure network security group hold the rules that
// Terraform declares and no leftovers. It is the library behind nsgtidy.
//
// Each command has one entry point, which finds the .nsgtidy.yaml files, reads the
// Terraform sources and the NSGs, and returns a [Result]. Start with [Audit]; its
// siblings are [Clean], [RestoreBackups] and [ExplainFlow]. They are in commands.go,
// what they take is in request.go, and run.go puts the stages in order.
//
// A program that has read the NSGs itself can take the steps one by one. [NewPlan]
// takes live NSGs and what [Load] read from Terraform, and returns plain data: each
// rule's status, what deleting the orphans does to traffic, and whether a guard
// refuses. [Apply] carries out that very value through a [Store], after a backup;
// [NewRestorePlan] and [Restore] undo it. [Explain] follows one flow through a plan.
//
// Evidence is added to a plan afterwards, and can only stop a deletion:
// [Plan.CheckUsage] replays flow logs, [Plan.AddHistory] says who wrote each
// rule, and [Plan.CompareWith] marks what is new since a baseline.
//
// Two more keep orphans from arising, and need no Azure access: [Review] says
// what a Terraform plan really does to rules, and [Migrate] or [Rewrite] turns inline
// rules into standalone resources. [Import] writes the code for NSGs that nobody declares.
//
// Package azure has the [Client] and the [Store] for real Azure.
package migrate
