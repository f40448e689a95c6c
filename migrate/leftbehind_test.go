package migrate_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/git/gittest"
)

const hclRuleFields = "name = %q\npriority = %s\ndirection = %q\naccess = %q\nprotocol = %q\nsource_address_prefix = %q\n" +
	"source_port_range = \"*\"\ndestination_address_prefix = %q\ndestination_port_range = %q\n"

// nsgHCL returns an NSG's block with inline rules. The name is an expression.
func nsgHCL(label, name string, inline ...string) string {
	hcl := fmt.Sprintf("resource \"azurerm_network_security_group\" %q {\nname = %s\nresource_group_name = \"demo-rg\"\n", label, name)
	for _, spec := range inline {
		hcl += "security_rule {\n" + spell(hclRuleFields, spec) + "}\n"
	}
	return hcl + "}\n"
}

// ruleHCL returns a standalone rule. Its name and its NSG's name are expressions.
func ruleHCL(name, group string) string {
	return fmt.Sprintf("resource \"azurerm_network_security_rule\" \"r\" {\nname = %s\nresource_group_name = \"demo-rg\"\n"+
		"network_security_group_name = %s\n}\n", name, group)
}

// filesOf returns the files of a folder that tfSource wrote, by their paths under dir.
func filesOf(t testing.TB, source tfSource, dir string) map[string]string {
	folder := source.folder(t)
	return map[string]string{
		dir + "/main.tf":           fileText(t, filepath.Join(folder, "main.tf")),
		dir + "/terraform.tfstate": fileText(t, stateOf(folder)),
	}
}

// Each run makes a history in which two NSGs have changing inline and standalone rules,
// and then live rules that are all duplicates of managed ones, or nearly so.
func TestOnlyWhatAnAncestorDeclaredInlineIsDeleted(t *testing.T) {
	t.Parallel()
	const runs = 24
	deleted, spared := 0, 0
	for seed := range uint64(runs) {
		random := rand.New(rand.NewPCG(seed, 21))
		// A rule has one of two ports, both of which a managed rule allows.
		someRules := func(share float64) (rules specs) {
			for i := range 6 {
				if random.Float64() < share {
					rules = append(rules, fmt.Sprintf("old%d %d allow %d", i, 200+i, 80+random.IntN(2)))
				}
			}
			return rules
		}
		name := []string{`"` + demoID.Name + `"`, `"demo-${random_id.uid.hex}"`}[seed%2]
		repository := gittest.New(t)
		var declaredInline specs
		commitCode := func() specs {
			inline := someRules(0.3)
			code := nsgHCL("main", name, inline...) + nsgHCL("other", `"other"`, someRules(0.5)...) +
				ruleHCL(fmt.Sprintf(`"old%d"`, random.IntN(6)), "azurerm_network_security_group.main.name")
			repository.Commit("change", map[string]string{"infra/main.tf": code, "other/main.tf": nsgHCL("main", name, someRules(0.5)...)})
			return inline
		}
		for range 1 + random.IntN(3) {
			declaredInline = append(declaredInline, commitCode()...)
		}
		repository.Git("checkout", "--quiet", "-b", "never-merged")
		commitCode()
		repository.Git("checkout", "--quiet", "main")
		managed := specs{"web 100 allow 80", "api 101 allow 81"}
		repository.Write(map[string]string{"other/main.tf": ""})
		repository.Write(filesOf(t, declaring(managed...), "infra"))
		if random.IntN(4) > 0 {
			repository.Commit("upgrade", nil)
		}

		undeclared := someRules(0.8)
		g := planFor(t, slices.Concat(managed, undeclared), "", filepath.Join(repository.Dir, "infra"))
		for _, spec := range undeclared {
			isDeleted := slices.Contains(g.Remaining, specName(spec))
			same(t, fmt.Sprintf("seed %d deletes %s", seed, spec), isDeleted, slices.Contains(declaredInline, spec))
			if isDeleted {
				deleted++
			} else {
				spared++
			}
		}
	}
	if deleted < runs/2 || spared < runs/2 {
		t.Errorf("%d deleted and %d spared: the mix is too narrow to mean much", deleted, spared)
	}
}

func TestOtherRootsProtect(t *testing.T) {
	t.Parallel()
	const (
		copied    = "copy 300 allow 443"
		unknown   = "data.x.y.name"
		ownNSG    = "azurerm_network_security_group.own.name"
		protected = "unchanged"
		doubted   = "refused other-roots(copy)"
		free      = "planned"
	)
	demo := `"` + demoID.Name + `"`
	module := func(argument string) string {
		return "module \"m\" {\nsource = \"example/m/azurerm\"\n" + argument + "\n}\n"
	}
	inState := filesOf(t, tfSource{standalone: specs{copied}, rulesOnly: true}, "other")
	inState["other/main.tf"] = strings.ReplaceAll(ruleHCL(unknown, unknown), `"r"`, `"r0"`)
	for _, test := range []struct {
		name, hcl string
		files     map[string]string
		want      string
	}{
		{name: "a literal name", hcl: ruleHCL(`"COPY"`, demo), want: protected},
		{name: "a literal name in an unknown NSG", hcl: ruleHCL(`"copy"`, unknown), want: protected},
		{name: "a name in its local state", files: inState, want: protected},
		{name: "a literal name in another NSG", hcl: ruleHCL(`"copy"`, `"db"`), want: free},
		{name: "a literal name in its own NSG", hcl: nsgHCL("own", unknown, copied), want: free},
		{name: "an unknown name", hcl: ruleHCL(unknown, demo), want: doubted},
		{name: "an unknown name in an unknown NSG", hcl: ruleHCL(unknown, unknown), want: doubted},
		{name: "an unknown name in another NSG", hcl: ruleHCL(unknown, `"db"`), want: free},
		{name: "an unknown name in its own NSG", hcl: nsgHCL("own", unknown) + ruleHCL(unknown, ownNSG), want: free},
		{
			name: "names from a variable that is empty by default",
			hcl:  "variable \"rules\" { default = {} }\n" + strings.Replace(ruleHCL("each.key", demo), "{\n", "{\nfor_each = var.rules\n", 1),
			want: doubted,
		},
		{name: "a remote backend", hcl: "terraform {\nbackend \"azurerm\" {}\n}\n" + ruleHCL(`"copy"`, demo), want: protected},
		{name: "broken HCL", hcl: "resource {", want: doubted},
		{name: "a broken state", hcl: ruleHCL(`"x"`, demo), files: map[string]string{"other/terraform.tfstate": "{"}, want: doubted},
		{name: "a missing module that gets an NSG", hcl: module("nsg_name = " + unknown), want: doubted},
		{name: "any other missing module", hcl: module("sku = " + unknown), want: free},
		{
			name: "a Terragrunt unit's local module",
			files: map[string]string{
				"other/terragrunt.hcl": `terraform { source = "../modules/rule" }`, "modules/rule/main.tf": ruleHCL(`"copy"`, "var.nsg"),
			},
			want: protected,
		},
		{name: "a test's fixture", files: map[string]string{"testdata/x/main.tf": ruleHCL(`"copy"`, demo)}, want: free},
	} {
		t.Run(test.name, func(t *testing.T) {
			repository := gittest.Repository{T: t, Dir: t.TempDir()}
			noError(t, os.Mkdir(filepath.Join(repository.Dir, ".git"), 0o700))
			repository.Write(filesOf(t, declaring(webSpec), "web"))
			repository.Write(test.files)
			if test.hcl != "" {
				repository.Write(map[string]string{"other/main.tf": test.hcl})
			}
			plan := func(flags string) *migrate.GroupPlan {
				return planFor(t, specs{webSpec, copied}, flags, filepath.Join(repository.Dir, "web"))
			}
			same(t, "--duplicates", verdictLine(plan("duplicates")), test.want)
			same(t, "--prune", verdictLine(plan("prune")), test.want)
			if test.want == doubted {
				same(t, "--orphan", verdictLine(plan("legacy=copy")), free)
				same(t, "no flag", findingLine(plan(""), "other-roots"), "note:other-roots()")
			}
		})
	}
}

func TestASavedPlansUsageExpires(t *testing.T) {
	dir := declaring(newSpecs...).folder(t)
	for _, test := range []struct {
		name, flags string
		age         time.Duration
		newLogs     bool
		want        string
	}{
		{name: "fresh", flags: "cluster", age: 23 * time.Hour, want: "planned"},
		{name: "old", flags: "cluster", age: 25 * time.Hour, want: "refused stale-plan(konnectivity)"},
		{name: "old, with new logs", flags: "cluster", age: 25 * time.Hour, newLogs: true, want: "planned"},
		{name: "old, and closes nothing", flags: "cluster keep=konnectivity", age: 25 * time.Hour, want: "planned"},
	} {
		onCloud(t, test.name, armsim.Options{}, false, func(t *testing.T, c *cloud) {
			logs := logged(t, demoID, "203.0.113.7 6443")
			plan := dryRun(t, test.flags, loaded(t, dir), c.group(demoID))
			noError(t, plan.CheckUsage(t.Context(), logs))
			request := migrate.CleanRequest{SavedPlan: filepath.Join(t.TempDir(), "plan.json")}
			noError(t, plan.Save(request.SavedPlan))
			savedOn := time.Now().UTC().Format(time.DateOnly)
			time.Sleep(test.age)

			request.Sources.Terraform = []string{dir}
			request.Environment.Connect = func(context.Context, string) (migrate.Client, error) { return c.client, nil }
			if test.newLogs {
				request.Evidence.FlowLogs = logs.Paths
				request.Environment.Stdin = logged(t, demoID, "203.0.113.7 6443").Stdin
			}
			result, err := migrate.Clean(t.Context(), request)
			noError(t, err)
			g := result.Groups[0]
			same(t, "verdict", verdictLine(g), test.want)
			same(t, "the usage is dated", strings.HasSuffix(g.Rules[0].Usage.Reason, "saved, on "+savedOn+")"), !test.newLogs)
		})
	}
}
