package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/nsgtidy/nsgtidy/azure/armsim"
	"github.com/nsgtidy/nsgtidy/migrate"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// TestReviewForetellsGeneratedApplies edits many groups at random, round after round. The edits that the review
// passes are applied, which must succeed and leave exactly the rules that it foretold. Unless it reported a gap, no
// flow may have a verdict after any single write that it has neither before nor after the apply.
//
// NSGTIDY_REVIEW_ROUNDS and NSGTIDY_REVIEW_SEED give a longer run, or another.
func TestReviewForetellsGeneratedApplies(t *testing.T) {
	t.Parallel()
	withEachProgram(t, reviewGeneratedApplies)
}

func reviewGeneratedApplies(t *testing.T, program string) {
	const groups = 12
	rounds, seed := numberFromEnv(t, "NSGTIDY_REVIEW_ROUNDS", 2), numberFromEnv(t, "NSGTIDY_REVIEW_SEED", 1)
	c, dir := newCloud(t, armsim.Options{}), t.TempDir()
	e := editor{Rand: rand.New(rand.NewPCG(uint64(seed), 0)), cloud: c}
	applied := make([]draft, groups)
	for i := range applied {
		applied[i] = e.start(i)
	}
	writeFile(t, filepath.Join(dir, "main.tf"), draftsText(applied))
	tf := c.initWith(program, dir)
	tf.apply()

	var passed, stopped, changes, moments, gaps int
	for round := range rounds {
		drafts := make([]draft, groups)
		for i, d := range applied {
			drafts[i] = e.edit(d.clone())
		}
		plan, reviews := reviewDrafts(tf, drafts)
		before := stopped
		for i, d := range drafts {
			if !isSafe(reviews[d.name]) {
				drafts[i], stopped = applied[i], stopped+1
			}
		}
		passed += groups - (stopped - before)
		if stopped > before {
			plan, reviews = reviewDrafts(tf, drafts)
		}
		foretold := map[string]ruleTable{}
		for _, d := range drafts {
			if !isSafe(reviews[d.name]) {
				t.Fatalf("round %d: the review stops what was applied before: %+v\n%s", round, reviews[d.name], d)
			}
			foretold[d.name] = c.ruleTable(d.id()).after(reviews[d.name].Changes)
			changes += len(reviews[d.name].Changes)
		}
		states := c.recordStates()
		if r := tf.batch("apply", "-parallelism=50", plan.file).run(); r.code != 0 {
			t.Fatalf("round %d: the review passed a plan that fails:\n%s\n%s", round, plan.text, r)
		}
		c.Intercept(nil)
		for i, d := range drafts {
			history := slices.Concat(states[strings.ToLower(d.id())], []ruleTable{c.ruleTable(d.id())})
			flow, found := findGap(history)
			switch review := reviews[d.name]; {
			case review.Action == "replace": // the NSG itself is gone for a while
			case !slices.ContainsFunc(review.Findings, func(f nsg.Finding) bool { return f.Code == "traffic-gap" }):
				moments += max(len(history)-2, 0)
				if found {
					t.Fatalf("round %d: %s: %+v lost its verdict in %v\nfrom:\n%s\nto:\n%s", round, d.name, flow, history, applied[i], d)
				}
			case found:
				gaps++
			}
			if diff := gocmp.Diff(foretold[d.name], c.ruleTable(d.id())); diff != "" {
				t.Fatalf("round %d: %s (-foretold +live):\n%s\nfrom:\n%s\nto:\n%s", round, d.name, diff, applied[i], d)
			}
			applied[i], applied[i].more = d, ""
		}
	}
	t.Logf("seed %d: %d edits were applied, with %d changes to rules, and %d were stopped", seed, passed, changes, stopped)
	t.Logf("traffic held at %d moments within an apply, and %d reported gaps came true", moments, gaps)
	if changes == 0 || stopped == 0 || moments == 0 {
		t.Error("the edits are all of one kind, so the run shows nothing")
	}
}

func numberFromEnv(t *testing.T, name string, fallback int) int {
	n, err := strconv.Atoi(cmp.Or(os.Getenv(name), strconv.Itoa(fallback)))
	if err != nil {
		t.Fatalf("$%s: %v", name, err)
	}
	return n
}

func draftsText(drafts []draft) string {
	text := draftPreamble
	for _, d := range drafts {
		text += d.String()
	}
	return text
}

// reviewDrafts plans the drafts, and returns the review of each group by its name.
func reviewDrafts(tf *tofu, drafts []draft) (savedPlan, map[string]migrate.ReviewedGroup) {
	tf.configure(draftsText(drafts))
	plan := tf.plan()
	r := tf.cloud.nsgtidy(tf.dir, "review", plan.jsonFile, "--terraform", ".", "-o", "json", "--fail-on", "none").exits(0)
	var out struct{ Groups []migrate.ReviewedGroup }
	decode(tf.cloud.t, r.stdout, &out)
	reviews := map[string]migrate.ReviewedGroup{}
	for _, g := range out.Groups {
		// A group that changes its address is there twice.
		g.Findings = append(g.Findings, reviews[g.Name].Findings...)
		reviews[g.Name] = g
	}
	return plan, reviews
}

// isSafe passes, besides notes, the findings that promise an apply that succeeds.
func isSafe(g migrate.ReviewedGroup) bool {
	succeeds := []string{"traffic-gap", "leaves-orphans", "stays-live", "shadowed", "overrides-declared", "exposed"}
	harmful := func(f nsg.Finding) bool {
		return f.Severity != nsg.SeverityNote && !slices.Contains(succeeds, f.Code)
	}
	return !g.Unchecked && !slices.ContainsFunc(g.Findings, harmful)
}

// ruleTable holds the values of rules, by name in lower case and then by field.
type ruleTable map[string]map[string]string

func (c *cloud) ruleTable(groupID string) ruleTable {
	body, exists := c.Get(groupID)
	if !exists {
		return nil
	}
	group, err := nsg.ParseGroup(body)
	if err != nil {
		c.t.Fatal(err)
	}
	table := ruleTable{}
	for _, r := range group.Rules {
		table[r.Key()] = map[string]string{}
		for _, d := range nsg.Diff(nsg.Rule{}, r) {
			table[r.Key()][d.Field] = d.To
		}
	}
	return table
}

func (before ruleTable) after(changes []migrate.ReviewedChange) ruleTable {
	table := maps.Clone(before)
	oldKey := func(c migrate.ReviewedChange) string { return strings.ToLower(cmp.Or(c.PreviousName, c.Name)) }
	for _, c := range changes {
		delete(table, oldKey(c))
	}
	for _, c := range changes {
		if c.Action == "remove" {
			continue
		}
		values := map[string]string{}
		if c.Action != "add" {
			maps.Copy(values, before[oldKey(c)])
		}
		for _, d := range c.Fields {
			values[d.Field] = d.To
		}
		table[strings.ToLower(c.Name)] = values
	}
	return table
}

// editor draws from so few names and priorities that they often collide.
type editor struct {
	*rand.Rand
	cloud *cloud
	// labels counts those that were handed out.
	labels int
}

func (e *editor) oneOf(values ...string) string { return values[e.IntN(len(values))] }

func (e *editor) label() string {
	e.labels++
	return fmt.Sprint("r", e.labels)
}

func (e *editor) rule() draftRule {
	return draftRule{
		label: e.label(), name: e.oneOf("a", "b", "c", "d", "e", "f", "g", "h", "i", "A"), priority: 100 + e.IntN(10),
		direction: e.oneOf("Inbound", "Inbound", "Inbound", "Outbound"), access: e.oneOf("Allow", "Allow", "Deny"),
		source: e.oneOf("*", "Internet", "10.0.0.0/8", "198.51.100.7"), port: e.oneOf("22", "80", "80-90", "443", "*"),
	}
}

func (e *editor) start(i int) draft {
	name := fmt.Sprint("g", i)
	rules := []draftRule{allowing("a", 100, "80"), allowing("b", 101, "443"), allowing("c", 103, "8080")}
	return draft{label: name, name: name, style: ruleStyle(i) % ruleStyles, rules: rules}
}

func (e *editor) edit(d draft) draft {
	if e.IntN(3) == 0 { // several writes that cannot conflict, so that the apply has moments in between
		for i := range d.rules {
			fresh := e.rule()
			d.rules[i].access = fresh.access
			d.rules[i].source = fresh.source
			d.rules[i].port = fresh.port
		}
		return d
	}
	for range 1 + e.IntN(2) {
		if len(d.rules) == 0 || e.IntN(3) == 0 {
			e.editGroup(&d)
		} else {
			e.editRule(&d, e.IntN(len(d.rules)))
		}
	}
	// Terraform itself refuses two instances with one key, and a dependency on what is gone.
	seen := map[string]bool{}
	d.rules = slices.DeleteFunc(d.rules, func(r draftRule) bool {
		twice := seen[r.name]
		seen[r.name] = true
		return twice && d.style == asForEach
	})
	for i, r := range d.rules {
		if !slices.ContainsFunc(d.rules[:i], func(o draftRule) bool { return d.address(o) == r.dependsOn }) {
			d.rules[i].dependsOn = ""
		}
	}
	return d
}

func (e *editor) editGroup(d *draft) {
	switch e.IntN(12) {
	case 0, 1:
		d.revision++
	case 2:
		d.lifecycle = e.oneOf("", "create_before_destroy = true")
	case 3:
		if d.more == "" {
			d.style = ruleStyle(e.IntN(int(ruleStyles)))
		}
	case 4:
		d.location = e.oneOf("westeurope", "northeurope")
	case 5, 6:
		e.addByHand(*d)
	default:
		d.rules = append(d.rules, e.rule())
	}
}

func (e *editor) editRule(d *draft, i int) {
	r, fresh, other := &d.rules[i], e.rule(), &d.rules[e.IntN(len(d.rules))]
	ownResource := d.style == asResources && d.more == ""
	switch kind := e.IntN(12); {
	case kind == 0:
		r.priority, other.priority = other.priority, r.priority
	case kind == 1:
		r.name = fresh.name
	case kind == 2:
		r.name, r.priority = fresh.name, fresh.priority
	case kind == 3:
		r.source = e.oneOf("10.0.0.1/8", "10.0.0.0/33", "2001:db8::/32", "Storage")
	case kind == 4 && ownResource:
		from := d.address(*r)
		if r.label = fresh.label; e.IntN(2) == 0 {
			d.more = fmt.Sprintf("moved {\nfrom = %s\nto = %s\n}\n", from, d.address(*r))
		}
	case kind == 5 && ownResource:
		d.more = fmt.Sprintf("removed {\nfrom = %s\nlifecycle {\ndestroy = false\n}\n}\n", d.address(*r))
		d.rules = slices.Delete(d.rules, i, i+1)
	case kind == 6 && ownResource:
		r.dependsOn, r.priority, other.priority = d.address(*other), other.priority, fresh.priority
	case kind <= 7:
		r.priority, r.direction = fresh.priority, fresh.direction
	case kind <= 9:
		r.access, r.source, r.port = fresh.access, fresh.source, fresh.port
	default:
		d.rules = slices.Delete(d.rules, i, i+1)
	}
}

// addByHand adds a rule in the portal, if Azure would take it.
func (e *editor) addByHand(d draft) {
	r, live := e.rule(), e.cloud.ruleTable(d.id())
	for name, values := range live {
		if strings.EqualFold(name, r.name) || values["priority"] == strconv.Itoa(r.priority) {
			return
		}
	}
	e.cloud.putDraftRule(d, r)
}
