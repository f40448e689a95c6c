package migrate_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/nsgtidy/nsgtidy/azure"
	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Do what "nsgtidy audit --from nsgs.json --terraform infra --config .nsgtidy.yaml" does.
func ExampleAudit() {
	result, err := migrate.Audit(context.Background(), migrate.AuditRequest{Request: migrate.Request{
		NSGs:    migrate.Selection{From: []string{"../examples/offline-audit/nsgs.json"}},
		Sources: migrate.SourceOptions{Terraform: []string{"../examples/offline-audit/infra"}, Config: "../examples/offline-audit/.nsgtidy.yaml"},
		// For live NSGs, set Connect to a function that calls azure.NewClient.
		Environment: migrate.Environment{ReadExport: azure.ReadExportWith},
	}})
	if err != nil {
		log.Fatal(err)
	}
	for _, group := range result.Groups {
		for _, r := range group.Rules {
			if r.Status == migrate.Kept {
				fmt.Println(group.ID.Name, r.Name, r.Status)
			}
		}
	}
	// Output:
	// shop-web office-vpn kept
}

// Audit the output of "az network nsg show" against a Terraform folder, with no
// access to Azure. This folder has no Git history to show that it left the
// duplicates behind, so the policy says that they are leftovers.
func ExampleNewPlan() {
	export, err := os.Open("testdata/workspaces/upgraded/nsg.az.json")
	if err != nil {
		log.Fatal(err)
	}
	groups, err := azure.ReadExport(export, export.Name())
	export.Close()
	if err != nil {
		log.Fatal(err)
	}
	declared, err := migrate.Load(context.Background(), []string{"testdata/workspaces/upgraded"}, migrate.LoadOptions{})
	if err != nil {
		log.Fatal(err)
	}
	plan, err := migrate.NewPlan(groups, declared, migrate.Policy{Duplicates: true})
	if err != nil {
		log.Fatal(err)
	}
	for _, r := range plan.Groups[0].Rules {
		if r.Status != migrate.Managed {
			fmt.Printf("%-12s  %-9s  %-6s  %s\n", r.Name, r.Status, r.Effect, r.Reason)
		}
	}
	// Output:
	// kubernetes    orphan     none    duplicate of kubernetes-new (--duplicates)
	// bootstrapper  orphan     none    duplicate of bootstrapper-new (--duplicates)
	// verify        orphan     none    duplicate of verify-new (--duplicates)
	// konnectivity  unmanaged  closes  not declared
	// recovery      orphan     none    duplicate of recovery-new (--duplicates)
	// join          orphan     none    duplicate of join-new (--duplicates)
	// debugd        orphan     none    duplicate of debugd-new (--duplicates)
	// nodeports     unmanaged  closes  not declared
}

// Clean a Constellation cluster's group, and put one rule back.
func ExampleApply() {
	ctx := context.Background()
	// For real Azure, use azure.NewClient(ctx, azure.Options{}).
	client, id := simulatedCluster(ctx)
	backups, err := os.MkdirTemp("", "backups")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(backups)

	group, err := client.Group(ctx, id)
	if err != nil {
		log.Panic(err)
	}
	plan, err := migrate.NewPlan([]nsg.Group{group}, nil, migrate.Policy{Constellation: true, Keep: []migrate.Glob{{Pattern: "nodeports"}}})
	if err != nil {
		log.Panic(err)
	}
	g := plan.Groups[0]
	fmt.Println(g.Outcome, g.Traffic[0].Description)

	// This is the moment to ask for consent.
	migrate.Apply(ctx, client, plan, migrate.WriteOptions{BackupDir: backups})
	fmt.Println(g.Outcome, g.Deleted)

	backup, err := migrate.ReadBackup(g.Backup)
	if err != nil {
		log.Panic(err)
	}
	undo, err := migrate.NewRestorePlan(ctx, client, []migrate.Backup{backup}, []string{"konnectivity"})
	if err != nil {
		log.Panic(err)
	}
	migrate.Restore(ctx, client, undo, migrate.WriteOptions{})
	fmt.Println(undo.Groups[0].Outcome, undo.Groups[0].Restored)
	// Output:
	// planned closes inbound tcp/8132 from any source outside the virtual network
	// done [debugd join recovery konnectivity verify bootstrapper kubernetes]
	// done [konnectivity]
}

func simulatedCluster(ctx context.Context) (*azure.Client, nsg.ID) {
	data, err := os.ReadFile("testdata/workspaces/upgraded/nsg.arm.json")
	if err != nil {
		log.Fatal(err)
	}
	sim := armsim.New(armsim.Options{})
	if err := sim.Put(data); err != nil {
		log.Fatal(err)
	}
	client, err := azure.NewClient(ctx, azure.Options{
		Transport: sim,
		Getenv:    func(string) string { return "" },
		Token:     func(context.Context) (string, error) { return "any", nil },
	})
	if err != nil {
		log.Fatal(err)
	}
	return client, nsg.ID{Subscription: "00000000-0000-0000-0000-000000000001", ResourceGroup: "demo-rg", Name: "demo-1a2b3c4d"}
}
