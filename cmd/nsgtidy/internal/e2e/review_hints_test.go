//go:build unix

package e2e

import (
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Each test here meets a finding, does what its hint says with the hint's own words, and gets a clean apply.

// draftTrial is a trial that starts from an applied draft, with a at priority 100 and b at 101.
type draftTrial struct {
	*trial
	draft
}

func fromDraft(t *testing.T, style ruleStyle) *draftTrial {
	t.Parallel()
	c, dir := newCloud(t, armsim.Options{}), t.TempDir()
	d := draft{label: "main", name: "demo-1a2b3c4d", style: style, rules: []draftRule{allowing("a", 100, "80"), allowing("b", 101, "443")}}
	writeFile(t, filepath.Join(dir, "main.tf"), draftPreamble+d.String())
	h := &draftTrial{&trial{cloud: c, tf: c.tofu(dir)}, d}
	h.tf.apply()
	return h
}

// meets plans the draft, demands these findings, and returns the hint of the last.
func (h *draftTrial) meets(codes ...string) hintText {
	h.t.Helper()
	h.propose(draftPreamble+h.String(), codes...)
	return hintText(h.review.Findings[len(codes)-1].Hint)
}

// ends demands a clean review and an apply that leaves the named rules.
func (h *draftTrial) ends(names ...string) {
	h.t.Helper()
	h.propose(draftPreamble + h.String())
	h.succeeds()
	wantEqual(h.t, h.cloud.rules(demoGroupID), names)
}

// shell runs a command of a hint in the configuration's folder.
func (h *draftTrial) shell(command string) result {
	h.t.Helper()
	program, err := binary()
	if err != nil {
		h.t.Fatal(err)
	}
	const script = `nsgtidy() { "$0" "$@"; }; terraform() { tofu "$@"; }; `
	return h.command(h.tf.dir, "/bin/sh", "-c", script+command, program).exits(0)
}

type hintText string

// code returns the indented lines.
func (h hintText) code() string {
	return strings.Join(regexp.MustCompile(`(?m)^  .*$`).FindAllString(string(h), -1), "\n") + "\n"
}

// quoted returns what is in the first pair of backquotes.
func (h hintText) quoted() string { return strings.Split(string(h), "`")[1] }

func (h hintText) priority() int {
	n, _ := strconv.Atoi(regexp.MustCompile(`such as (\d+)`).FindStringSubmatch(string(h))[1])
	return n
}

func TestReviewHintOfAFreePriority(t *testing.T) {
	h := fromDraft(t, asResources)
	deny := allowing("deny", 201, "*")
	deny.access = "Deny"
	h.rules = append(h.rules, allowing("c", 199, "8080"), allowing("d", 200, "8081"), deny)
	h.meets("traffic-gap") // the deny may come before the allows
	h.succeeds()

	// The nearest free priority is behind the deny, where the review would call the rule shadowed.
	h.rules = append(h.rules, allowing("e", 200, "8082"))
	h.rules[5].priority = h.meets("priority-conflict").priority()
	h.ends("a", "b", "c", "d", "deny", "e")
}

func TestReviewHintsForAReplacement(t *testing.T) {
	h := fromDraft(t, asResources)
	h.rules[0].name = "a2"
	hint := h.meets("traffic-gap")
	h.lifecycle = hint.quoted()
	wantEqual(t, h.meets("priority-conflict").priority(), hint.priority())
	h.rules[0].priority = hint.priority()
	h.ends("a2", "b")
	h.wrote("PUT a2", "DELETE a")

	h.tf.command("taint", h.address(h.rules[1])).exits(0)
	h.rules[1].priority = h.meets("name-conflict").priority()
	h.rules[1].name = "b2"
	h.ends("a2", "b2")
}

func TestReviewHintOfTwoApplies(t *testing.T) {
	h := fromDraft(t, asForEach)
	old := h.rules[0]
	h.rules[0] = allowing("web", 102, "80-90")
	wantText(t, string(h.meets("traffic-gap")), `In the first, add "web". In the second, remove "a".`)
	h.rules = append(h.rules, old)
	h.ends("a", "b", "web")
	h.rules = h.rules[:2]
	h.ends("b", "web")
}

func TestReviewHintForAnEmptiedBlock(t *testing.T) {
	h := fromDraft(t, asInline)
	h.rules = nil
	const block = "dynamic \"security_rule\" {\nfor_each = []\ncontent {}\n}\ntags"
	h.tf.configure(edited(t, draftPreamble+h.String(), "tags", block))
	var out struct {
		Groups []struct{ Findings []nsg.Finding }
	}
	decode(t, h.nsgtidy(h.tf.dir, "review", h.tf.plan().file, "--terraform", ".", "-o", "json").exits(2).stdout, &out)
	h.shell(out.Groups[0].Findings[0].Command + " --allow-close a --allow-close b --yes")
	wantEqual(t, len(h.cloud.rules(demoGroupID)), 0)
	h.nsgtidy(h.tf.dir, "review", h.tf.plan().file, "--terraform", ".", "--fail-on", "note").exits(0)
}

func TestReviewHintForAShiftingCount(t *testing.T) {
	h := fromDraft(t, asCount)
	h.rules = append(h.rules, allowing("c", 102, "8080"))
	h.ends("a", "b", "c")
	h.rules = h.rules[1:]
	h.more = h.meets("name-conflict", "name-conflict", "traffic-gap").code()
	h.style = asForEach
	h.ends("b", "c")
	h.wrote("DELETE a")
}

func TestReviewHintsOfAnOrderOfTargets(t *testing.T) {
	h := fromDraft(t, asResources)
	a, b := &h.rules[0], &h.rules[1]
	inOrder := func(hint hintText) {
		h.tf.configure(draftPreamble + h.String())
		for address := range strings.FieldsSeq(hint.code()) {
			h.tf.apply("-target=" + address)
		}
		wantText(t, h.tf.plan().text, "No changes")
	}
	a.priority, b.priority = 101, 100
	hint := h.meets("priority-conflict")
	wantText(t, string(hint), `First give "a" `)
	a.priority, b.priority = hint.priority(), 101
	h.ends("a", "b")
	a.priority, b.priority = 101, 100
	inOrder(hint)

	b.priority, a.priority = 101, 102
	inOrder(h.meets("priority-conflict"))
}

func TestReviewHintsOfMovedBlocks(t *testing.T) {
	h := fromDraft(t, asResources)
	h.rules[0].label = "renamed"
	h.more = h.meets("name-conflict").code()
	h.ends("a", "b")
	h.wrote()

	h.more = ""
	hcl := strings.NewReplacer(groupResource+".main", groupResource+".web", `group" "main"`, `group" "web"`).Replace(draftPreamble + h.String())
	h.tf.configure(hcl)
	r := h.nsgtidy(h.tf.dir, "review", h.tf.plan().jsonFile).exits(2)
	h.propose(hcl + regexp.MustCompile(`(?s)moved \{.*?\}`).FindString(r.stdout))
	h.succeeds()
	h.wrote()
}

func TestReviewHintsThatLetGoOfAResource(t *testing.T) {
	t.Run("a removed block", func(t *testing.T) {
		h := fromDraft(t, asForEach)
		h.style = asInline
		h.more = h.meets("deletes-inline-rule").code()
		h.ends("a", "b")
		h.wrote()
	})
	t.Run("state rm", func(t *testing.T) {
		h := fromDraft(t, asForEach)
		single := draft{label: "main", name: h.name, rules: h.rules[:1]}
		h.more = single.resource("a", "", single.rules[0].object()) +
			"import {\nto = " + single.address(single.rules[0]) + "\nid = \"" + demoGroupID + "/securityRules/a\"\n}\n"
		h.rules = h.rules[1:]
		h.shell(h.meets("name-conflict").code())
		h.ends("a", "b")
		h.wrote()
	})
}

func TestReviewHintsToClean(t *testing.T) {
	h := fromDraft(t, asResources)
	h.putDraftRule(h.draft, allowing("api", 200, "6443"))
	h.putDraftRule(h.draft, allowing("temp", 201, "8080"))
	h.rules = append(h.rules, allowing("api-new", 210, "6443"))
	clean := strings.TrimSpace(h.meets("leaves-orphans").code())
	h.succeeds()
	clean += " --duplicates" // as the hint says: Git does not show that "api" was ever declared
	wantEqual(t, h.shell(clean+" --dry-run -o json").group(t).with("orphan"), []string{"api"})
	wantEqual(t, h.shell(clean+" --orphan temp --allow-close temp --dry-run -o json").group(t).with("orphan"), []string{"api", "temp"})

	// Terraform would ignore an import to this resource, which is in the state.
	applied := h.clone()
	h.rules[2].name, h.rules[2].priority = "api", 200
	clean = strings.TrimSpace(h.meets("name-conflict").code())
	h.tf.configure(draftPreamble + applied.String())
	h.shell(clean + " --yes")
	h.lifecycle = h.meets("traffic-gap").quoted()
	h.ends("a", "api", "b", "temp")
}

func TestReviewHintsForAGroupThatIsMade(t *testing.T) {
	h := fromDraft(t, asResources)
	h.location = "northeurope"
	h.reference = h.meets("wipes-rules").quoted()
	h.ends("a", "b")

	h.more = draft{label: "new", name: "new", rules: h.rules[:1], reference: `"new"`}.String()
	h.tf.configure(draftPreamble + h.String())
	plan := h.tf.plan()
	argument := regexp.MustCompile(`network_security_group_name = .*`)
	reference := argument.FindString(h.nsgtidy(h.tf.dir, "review", plan.file).exits(2).stdout)
	h.more = argument.ReplaceAllString(h.more, reference)
	h.tf.configure(draftPreamble + h.String())
	plan, h.written = h.tf.plan(), len(h.writes())
	h.nsgtidy(h.tf.dir, "review", plan.file).exits(0)
	h.tf.apply(plan.file)
	h.wrote("PUT new", "PUT a")
}

func TestReviewHintToMigrate(t *testing.T) {
	h := fromDraft(t, asInline)
	standalone := draft{label: "main", name: h.name}
	h.more = standalone.resource("c", "", allowing("c", 102, "8080").object())
	h.shell(h.meets("mixed-ownership").quoted() + " --write")
	h.propose(readFile(t, filepath.Join(h.tf.dir, "main.tf")))
	h.succeeds()
	h.wrote("PUT c")
}

func TestReviewHintOfImportIDs(t *testing.T) {
	h := fromDraft(t, asResources)
	c := allowing("c", 102, "8080")
	h.putDraftRule(h.draft, c)
	h.rules = append(h.rules, c)
	importing := func(id string) string { return "import {\nto = " + h.address(c) + "\nid = " + id + "\n}\n" }
	h.more = importing(strconv.Quote(demoGroupID + "/securityRules/C"))
	h.more = importing(h.meets("import-replaces").code())
	h.ends("a", "b", "c")
	h.wrote()
}
