package terraform

import (
	"reflect"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/zclconf/go-cty/cty"
)

// providerRule repeats ruleAttributes for speed, so the two must agree on every attribute.
func TestARuleReadsAlikeFromJSONAndFromHCL(t *testing.T) {
	fixed := map[string]string{"direction": "Inbound", "access": "Deny", "protocol": "Tcp"}
	inJSON := map[string]any{}
	inHCL := map[string]cty.Value{}
	for i, attribute := range ruleAttributes {
		text := strings.Repeat("1", i+1)
		switch name := attribute.name; {
		case name == "priority":
			inJSON[name] = 100
			inHCL[name] = cty.NumberIntVal(100)
		case fixed[name] != "":
			inJSON[name] = fixed[name]
			inHCL[name] = cty.StringVal(fixed[name])
		case strings.HasSuffix(name, "s"):
			inJSON[name] = []string{text}
			inHCL[name] = cty.ListVal([]cty.Value{cty.StringVal(text)})
		default:
			inJSON[name] = text
			inHCL[name] = cty.StringVal(text)
		}
	}
	encoded, _ := json.Marshal(inJSON)
	var decoded providerRule
	if err := json.Unmarshal(encoded, &decoded, json.RejectUnknownMembers(true)); err != nil {
		t.Fatal(err)
	}
	got := decoded.rule(marking{isChange: true})
	want := RuleFromHCL(cty.ObjectVal(inHCL))
	if !got.IsWhole() || !got.Equal(want.Rule) || !reflect.DeepEqual(got.Spelling, want.Spelling) {
		t.Errorf("JSON gives %+v, and HCL %+v", got.Spelling, want.Spelling)
	}
}
