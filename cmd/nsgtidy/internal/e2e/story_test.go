package e2e

import (
	"bytes"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// This follows docs/constellation.md, from a v2.18 cluster to rules with their old names.
func TestConstellationStory(t *testing.T) {
	t.Parallel()
	c, dir := newCloud(t, armsim.Options{}), t.TempDir()
	writeFile(t, filepath.Join(dir, "main.tf"), configuration(t, "inline"))
	tf := c.tofu(dir)
	tf.apply()
	upgraded := configuration(t, "upgraded")
	tf.configure(upgraded)
	tf.apply()

	c.nsgtidy(dir, "clean", "--cluster", "demo", "--cluster-id", "1a2b3c4d", "-g", "demo-rg", "--orphan", "nodeports", "--yes").exits(0)
	want := []string{"bootstrapper-new", "debugd-new", "join-new", "kubernetes-new", "recovery-new", "verify-new"}
	if diff := cmp.Diff(want, c.rules(demoGroupID)); diff != "" {
		t.Fatalf("rules after clean (-want +got):\n%s", diff)
	}
	tf.wantNoChanges()
	c.nsgtidy(dir, "audit", "--terraform", ".").exits(0)

	tf.configure(applyRecipe(t, upgraded))
	plan := tf.plan()
	if got := strings.Count(plan.text, "+/- resource"); got != len(want) {
		t.Fatalf("want each rule created before it is destroyed, got:\n%s", plan.text)
	}
	c.nsgtidy(dir, "review", plan.file).exits(0)
	tf.apply(plan.file)
	want = []string{"bootstrapper", "debugd", "join", "kubernetes", "recovery", "verify"}
	if diff := cmp.Diff(want, c.rules(demoGroupID)); diff != "" {
		t.Errorf("rules after the recipe (-want +got):\n%s", diff)
	}
	tf.wantNoChanges()
	c.wantManaged(dir, len(want))

	// Terraform writes in parallel, so only a replay can stop after each write.
	replay, writes := armsim.New(armsim.Options{}), c.writes()
	if want := 1 + 6 + 8 + 6 + 6; len(writes) != want {
		t.Errorf("got %d writes, want %d: the group, the upgrade, the cleanup and both halves of the recipe", len(writes), want)
	}
	for i, w := range writes {
		req, err := http.NewRequestWithContext(t.Context(), w.Method, "https://replay.invalid"+w.Path+"?"+w.Query.Encode(), bytes.NewReader(w.Body))
		if err != nil {
			t.Fatal(err)
		}
		req.Header = http.Header{"Authorization": {"Bearer replay"}, "Content-Type": {"application/json"}}
		resp, err := replay.RoundTrip(req)
		if err != nil {
			t.Fatal(err)
		}
		resp.Body.Close()
		if resp.StatusCode != w.Status {
			t.Fatalf("write %d, %s %s: the replay got %d, and the original %d", i, w.Method, w.Path, resp.StatusCode, w.Status)
		}
		if got := apiServerVerdict(t, replay); got != "allow" {
			t.Errorf("after write %d, %s %s, the verdict for the API server is %q", i, w.Method, w.Path, got)
		}
	}
	if err := replay.Delete(demoGroupID + "/securityRules/kubernetes"); err != nil {
		t.Fatal(err)
	}
	if got := apiServerVerdict(t, replay); got != "deny" {
		t.Errorf("without its rule, the verdict for the API server is %q, so the check above proves nothing", got)
	}
}

// applyRecipe makes the change that the documentation shows.
func applyRecipe(t *testing.T, hcl string) string {
	t.Helper()
	_, recipe, _ := strings.Cut(readFile(t, moduleRoot+"/docs/constellation.md"), "```diff\n")
	recipe, _, _ = strings.Cut(recipe, "```")
	sides := map[byte]string{}
	for line := range strings.Lines(recipe) {
		if line = strings.TrimLeft(line, " "); line != "" {
			sides[line[0]] += line[1:]
		}
	}
	if sides['-'] == "" || !strings.Contains(hcl, sides['-']) {
		t.Fatalf("the recipe does not fit the configuration:\n%s", recipe)
	}
	return strings.Replace(hcl, sides['-'], sides['+'], 1)
}

func apiServerVerdict(t *testing.T, sim *armsim.Server) string {
	t.Helper()
	body, _ := sim.Get(demoGroupID)
	group, err := nsg.ParseGroup(body)
	if err != nil {
		t.Fatal(err)
	}
	plan, err := migrate.NewPlan([]nsg.Group{group}, nil, migrate.Policy{})
	if err != nil {
		t.Fatal(err)
	}
	answer, err := migrate.Explain(plan.Groups[0], migrate.Question{Source: "203.0.113.7", Port: 6443})
	if err != nil {
		t.Fatal(err)
	}
	return answer.Today.Verdict
}
