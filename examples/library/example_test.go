// Package library shows nsgtidy used from Go. Package migrate has more examples,
// a cleanup and its undo among them.
package library_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/nsgtidy/nsgtidy/azure"
	"github.com/nsgtidy/nsgtidy/migrate"
)

// plan audits the example estate. For live groups, use azure.NewClient and its
// Groups method in place of the export.
func plan() *migrate.Plan {
	export, err := os.Open("../offline-audit/nsgs.json")
	if err != nil {
		log.Fatal(err)
	}
	groups, err := azure.ReadExport(export, export.Name())
	export.Close()
	if err != nil {
		log.Fatal(err)
	}
	declared, err := migrate.Load(context.Background(), []string{"../offline-audit/infra"}, migrate.LoadOptions{})
	if err != nil {
		log.Fatal(err)
	}
	p, err := migrate.NewPlan(groups, declared, migrate.Policy{Keep: []migrate.Glob{{Pattern: "office-*"}}})
	if err != nil {
		log.Fatal(err)
	}
	return p
}

// List the rules that nobody declared, with what each does for traffic.
func Example_undeclaredRules() {
	for _, group := range plan().Groups {
		for _, rule := range group.Rules {
			if rule.Status == migrate.Orphan || rule.Status == migrate.Unmanaged {
				fmt.Printf("%s/%s: %s, effect %s\n", group.ID.Name, rule.Name, rule.Status, rule.Effect)
			}
		}
	}
	// Output:
	// shop-web/allow-https: unmanaged, effect none
	// shop-web/ftp: unmanaged, effect closes
	// shop-web/cdn-http: unmanaged, effect none
	// shop-web/temp-ssh: unmanaged, effect closes
}

// Check a policy of your own: no group may let SSH in from the internet.
func Example_policyCheck() {
	for _, group := range plan().Groups {
		answer, err := migrate.Explain(group, migrate.Question{Source: "Internet", Port: 22})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(group.ID.Name, answer.Today.Verdict, answer.Today.Rules[0].Name)
	}
	// Output:
	// shop-db deny DenyAllInBound
	// shop-web allow temp-ssh
}
