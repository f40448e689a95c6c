package aws

import (
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/nsgtidy/nsgtidy/migrate/internal/review"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/tfrun"
)

type object = map[string]any

// ingress is a rule for tcp/443 in sg-1, with other attributes as name, value, name, value.
func ingress(cidrs string, attributes ...any) object {
	values := object{
		"security_group_id": "sg-1", "type": "ingress", "protocol": "tcp", "from_port": 443, "to_port": 443,
		"cidr_blocks": strings.Fields(cidrs),
	}
	for i := 0; i < len(attributes); i += 2 {
		values[attributes[i].(string)] = attributes[i+1]
	}
	return values
}

type resource struct {
	name, actions string
	before, after object
	sensitive     object
	// references are those of its security_group_id.
	references []string
}

func reviewOf(t *testing.T, resources ...resource) []review.NSGReview {
	t.Helper()
	var changes, declarations []object
	for _, r := range resources {
		block, _, _ := strings.Cut(r.name, "[")
		entry := object{"address": "aws_security_group_rule." + r.name, "mode": "managed", "type": "aws_security_group_rule", "name": block}
		declaration := maps.Clone(entry)
		declaration["expressions"] = object{"security_group_id": object{"references": r.references}}
		entry["change"] = object{"actions": strings.Split(r.actions, ","), "before": r.before, "after": r.after, "after_sensitive": r.sensitive}
		changes = append(changes, entry)
		declarations = append(declarations, declaration)
	}
	text, err := json.Marshal(object{
		"format_version": "1.2", "resource_changes": changes, "configuration": object{"root_module": object{"resources": declarations}},
	}, json.FormatNilMapAsNull(true))
	if err != nil {
		t.Fatal(err)
	}
	return reviewOfJSON(t, text)
}

func reviewOfJSON(t *testing.T, text []byte) []review.NSGReview {
	t.Helper()
	plan, err := tfrun.ReadPlan(t.Context(), "-", tfrun.Options{Stdin: strings.NewReader(string(text))})
	if err != nil {
		t.Fatal(err)
	}
	return Run(plan, review.Options{})
}

func TestDuplicatePermissions(t *testing.T) {
	const one, two, group = "10.1.0.0/16", "10.1.0.0/16 10.2.0.0/16", "aws_security_group.g"
	replace := func(actions string, after object) []resource {
		return []resource{{name: "a", actions: actions, before: ingress(one), after: after}}
	}
	beside := func(values object) []resource {
		return append(replace("no-op", ingress(one)), resource{name: "b", actions: "create", after: values})
	}
	inNew := func(name string, references ...string) resource {
		return resource{name: name, actions: "create", after: ingress(one, "security_group_id", nil), references: references}
	}
	for _, c := range []struct {
		name      string
		plan      []resource
		duplicate bool
	}{
		{name: "create first", plan: replace("create,delete", ingress(two)), duplicate: true},
		{name: "destroy first", plan: replace("delete,create", ingress(two))},
		{name: "another port", plan: replace("create,delete", ingress(two, "to_port", 444))},
		{name: "to another group", plan: replace("create,delete", ingress(one, "security_group_id", "sg-2"))},
		{name: "two rules", plan: beside(ingress(two, "protocol", "6")), duplicate: true},
		{name: "a narrower prefix", plan: beside(ingress("10.1.0.0/24"))},
		{name: "egress", plan: beside(ingress(one, "type", "egress"))},
		{name: "one new group", plan: []resource{inNew("a", group+".id", group), inNew("b", group+".id", group)}, duplicate: true},
		{name: "two new groups", plan: []resource{inNew("a", group+"[0].id", group+"[0]", group), inNew("b", group+"[1].id", group+"[1]", group)}},
		{name: "new groups by a key", plan: []resource{inNew("a[0]", group, "count.index"), inNew("a[1]", group, "count.index")}},
	} {
		text := fmt.Sprint(reviewOf(t, c.plan...))
		if strings.Contains(text, "duplicate-permission") != c.duplicate {
			t.Errorf("%s: want a duplicate: %t, got %s", c.name, c.duplicate, text)
		}
	}
}

func TestRecordedPlans(t *testing.T) {
	for name, want := range map[string]string{
		"aws-disjoint":  "Removed:[10.20.0.0/16 10.21.0.0/16]}]",
		"aws-duplicate": "10.20.0.0/16 and 10.21.0.0/16. AWS refuses that as InvalidPermission.Duplicate. The change only adds 10.22.0.0/16.",
	} {
		text, err := os.ReadFile("../../../testdata/plans/" + name + "/plan.json")
		if err != nil {
			t.Fatal(err)
		}
		got := fmt.Sprintf("%+v", reviewOfJSON(t, text))
		if !strings.Contains(got, want) || strings.Contains(got, "duplicate-permission") != (name == "aws-duplicate") {
			t.Errorf("%s: want %q in %s", name, want, got)
		}
	}
}

func TestSensitiveValuesStayHidden(t *testing.T) {
	text := fmt.Sprint(reviewOf(t, resource{
		name: "a", actions: "create,delete", sensitive: object{"cidr_blocks": true, "from_port": true},
		before: ingress("198.51.100.77/32"), after: ingress("198.51.100.77/32 198.51.100.78/32"),
	}))
	if strings.Contains(text, "198.51.100") || strings.Contains(text, "443") || !strings.Contains(text, "(sensitive)") {
		t.Errorf("want the values hidden, got %s", text)
	}
}
