package terraform

import (
	"slices"
	"strings"
	"testing"
)

func TestResourcesInheritFromModuleCalls(t *testing.T) {
	const plan = `{"resource_changes": [], "configuration": {"root_module": {
		"module_calls": {"outer": {
			"module": {"module_calls": {"inner": {
				"depends_on": ["a_b.near[0]"],
				"module": {"resources": [
					{"mode": "managed", "type": "a_b", "name": "deep", "depends_on": ["a_b.own"]},
					{"mode": "data", "type": "a_b", "name": "lookup"}]}}}},
			"count_expression": {"constant_value": 2},
			"depends_on": ["a_b.root"]}},
		"resources": [{"mode": "managed", "type": "a_b", "name": "root"}]}}}`
	document, err := Decode(t.Context(), strings.NewReader(plan), "a plan", nil)
	if err != nil {
		t.Fatal(err)
	}
	if got := document.Plan.Declarations; len(got) != 2 || got["a_b.root"].Repeated || got["a_b.root"].Indirect {
		t.Fatalf("want a_b.root, which is not repeated, and one more resource, got %v", got)
	}
	deep := document.Plan.Declaration("module.outer[0].module.inner.a_b.deep")
	want := []string{"module.outer.module.inner.a_b.own", "module.outer.a_b.near", "a_b.root"}
	if !deep.Repeated || !deep.Indirect || !slices.Equal(deep.DependsOn, want) {
		t.Errorf("got %+v, want it repeated and dependent on %v", deep, want)
	}
}
