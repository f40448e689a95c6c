package tfrun

import (
	"bufio"
	"bytes"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
	"github.com/nsgtidy/nsgtidy/migrate/internal/source/claims"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

const demo = "demo-1a2b3c4d: "

func TestWorkspaces(t *testing.T) {
	for source, want := range map[string]string{
		"inline":                          demo + "enforced hcl inline=8",
		"inline/terraform.tfstate":        demo + "unknown mirrored=8",
		"upgraded":                        demo + "none hcl standalone=6",
		"upgraded/terraform.tfstate":      demo + "unknown standalone=6",
		"upgraded/state.json":             demo + "unknown standalone=6",
		"refreshed":                       demo + "none hcl standalone=6",
		"refreshed/state.json":            demo + "unknown standalone=6",
		"cleaned":                         demo + "none hcl standalone=6",
		"mixed":                           demo + "enforced hcl inline=1 standalone=6",
		"nested-dynamic":                  demo + "enforced hcl inline=6",
		"cluster/constellation-terraform": "demo-12345e67: none hcl standalone=6",
		"styles": "attribute: enforced hcl inline=1; " + demo + "enforced hcl inline=1; dynamic_empty: none hcl; " +
			"empty: enforced hcl; ignored: ignored hcl; none: none hcl; static: enforced hcl inline=1",
	} {
		t.Run(source, func(t *testing.T) { expect(t, filepath.Join(testdata, "workspaces", source), Options{}, want) })
	}
}

// What is declared must mean the same as what Azure made of it.
func TestRulesEqualLiveOnes(t *testing.T) {
	for _, name := range []string{"refreshed", "cleaned", "inline", "nested-dynamic"} {
		live, err := nsg.ParseGroup([]byte(fixture(t, "workspaces/"+name+"/nsg.arm.json")))
		if err != nil {
			t.Fatal(err)
		}
		s, err := Read(t.Context(), filepath.Join(testdata, "workspaces", name), Options{})
		if err != nil {
			t.Fatal(err)
		}
		g := s.Groups[0]
		if g.ID != live.ID || len(g.Claims) < 6 {
			t.Errorf("%s: %v has %d claims", name, g.ID, len(g.Claims))
		}
		for _, c := range g.Claims {
			if l, _ := nsg.Find(live.Rules, c.Name); !l.Equal(c.Rule) || c.Origin.Line == 0 {
				t.Errorf("%s: %s at %v differs: %+v", name, c.Name, c.Origin, nsg.Diff(l, c.Rule))
			}
		}
	}
}

func TestEveryFixtureIsReadAlikeOrRefused(t *testing.T) {
	paths, _ := filepath.Glob(testdata + "/*/*/*.*")
	if len(paths) < 50 {
		t.Fatalf("found %d fixtures", len(paths))
	}
	for _, path := range paths {
		switch {
		case strings.HasSuffix(path, ".tf"):
			expectRefusal(t, path, Options{}, "a single configuration file")
		case strings.HasSuffix(path, ".az.json"), strings.HasSuffix(path, ".arm.json"):
			expectRefusal(t, path, Options{}, "use --from")
		case strings.HasSuffix(path, ".yaml"):
			expectRefusal(t, path, Options{}, "not a Terraform state or plan")
		default:
			want, err := Read(t.Context(), path, Options{})
			if err != nil {
				t.Fatal(err)
			}
			for how, text := range savedForms(t, fixture(t, strings.TrimPrefix(path, testdata))) {
				got, err := Read(t.Context(), "-", stdin(text))
				if diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(claims.Source{}), cmpopts.IgnoreFields(claims.Source{}, "Owner", "Files", "ApplyStarted")); diff != "" {
					t.Errorf("%s, %s: %v\n%s", path, how, err, diff)
				}
			}
		}
	}
}

func savedForms(t *testing.T, text string) map[string]string {
	var value any
	if err := stdjson.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	sorted, _ := stdjson.Marshal(value)
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	return map[string]string{
		"BOM and CRLF": "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
		"UTF-16":       utf16,
		"sorted keys":  string(sorted),
	}
}

func TestPublicFiles(t *testing.T) {
	root := os.Getenv("NSGTIDY_PUBLIC_DATA")
	if root == "" {
		t.Skip("NSGTIDY_PUBLIC_DATA is not set")
	}
	index, err := os.ReadFile(filepath.Join(root, "files", "SOURCES.tsv"))
	if err != nil {
		t.Fatal(err)
	}
	for _, line := range strings.Split(strings.TrimSpace(string(index)), "\n")[1:] {
		row := strings.Split(line, "\t")
		path, kind := filepath.Join(root, "files", row[0]), row[1]
		switch {
		case kind == "tfstate-v3":
			expectRefusal(t, path, Options{}, "a version 3 state")
		case kind == "arm-template":
			expectRefusal(t, path, Options{}, "an ARM template")
		case strings.HasPrefix(kind, "arm-"):
			expectRefusal(t, path, Options{}, "use --from")
		default:
			s, err := Read(t.Context(), path, Options{})
			if err != nil {
				t.Fatal(err)
			}
			var inline, standalone int
			for _, g := range s.Groups {
				for _, c := range g.Claims {
					// The index counts what is left after a plan.
					switch {
					case c.Kind == declared.Standalone:
						standalone++
					case c.Kind == declared.Inline, kind == "tfstate-v4":
						inline++
					}
				}
			}
			if got, want := fmt.Sprint(len(s.Groups), inline, standalone), strings.Join(row[6:9], " "); got != want {
				t.Errorf("%s: got %s, want %s", row[0], got, want)
			}
		}
	}
}

func TestStates(t *testing.T) {
	const armRule = `"properties":{"priority":"100","direction":"Inbound","access":"Allow","protocol":"*","sourceAddressPrefix":"*",` +
		`"sourcePortRange":"*","destinationApplicationSecurityGroups":[{"id":"asg"}],"DestinationPortRanges":[443]}`
	azapi := func(kind, armType, id, body string) string {
		return resource("", kind, "x", fmt.Sprintf(`{"type":"Microsoft.Network/%s@2024-05-01","id":%q,"body":%s}`, armType, id, body))
	}
	azapiRule := func(kind, body string) string {
		return state(azapi(kind, "networkSecurityGroups/securityRules", groupID("g")+"/securityRules/r", body))
	}
	azapiGroup := func(kind, body string) string { return state(azapi(kind, "networkSecurityGroups", groupID("g"), body)) }
	const withRules = `{"properties":{"securityRules":[{"name":"r",` + armRule + `}]}}`
	oneRule := state(resource("", ruleType, "r", ruleValues("g", "a")))

	for name, c := range map[string]struct{ text, want string }{
		"no resources":     {text: state(), want: ""},
		"nothing to show":  {text: `{"format_version":"1.0"}`, want: ""},
		"data source":      {text: strings.Replace(oneRule, "managed", "data", 1), want: ""},
		"a similar type":   {text: state(resource("", "azurerm_subnet_network_security_group_association", "x", `{"name":5}`)), want: ""},
		"group elsewhere":  {text: oneRule, want: "g: unknown rules-only standalone=1"},
		"tainted":          {text: strings.Replace(oneRule, `"attributes"`, `"status":"tainted","attributes"`, 1), want: "g: unknown rules-only standalone=1"},
		"deposed":          {text: strings.Replace(oneRule, `"attributes"`, `"deposed":"00a1","attributes"`, 1), want: "g: unknown rules-only standalone=1 deposed"},
		"another case":     {text: state(resource("", ruleType, "r", ruleValues("G", "a")), resource("", groupType, "g", groupValues("g"))), want: "g: unknown standalone=1"},
		"one name, two":    {text: state(resource("", groupType, "g", groupValues("g"), strings.ReplaceAll(groupValues("g", "a"), "/rg/", "/rg2/"))), want: "g: unknown; g: unknown mirrored=1"},
		"one group, twice": {text: state(resource("", groupType, "a", groupValues("g", "a")), resource("", groupType, "b", groupValues("g", "a", "b"))), want: "g: unknown mirrored=3"},
		"azapi object":     {text: azapiRule("azapi_resource", "{"+armRule+"}"), want: "g: unknown rules-only standalone=1"},
		"azapi string":     {text: azapiRule("azapi_resource", strconv.Quote("{"+armRule+"}")), want: "g: unknown rules-only standalone=1"},
		"azapi wrapped":    {text: azapiRule("azapi_resource", `{"value":{`+armRule+`},"type":["object",{}]}`), want: "g: unknown rules-only standalone=1"},
		"azapi odd body":   {text: azapiRule("azapi_resource", `{"properties":5}`), want: "g: unknown rules-only standalone(r)"},
		"azapi rule patch": {text: azapiRule("azapi_update_resource", `{"properties":{"access":"Deny"}}`), want: "g: unknown rules-only standalone(r)"},
		"azapi group":      {text: azapiGroup("azapi_resource", withRules), want: "g: enforced mirrored=1"},
		"azapi bare group": {text: azapiGroup("azapi_resource", `{"properties":{}}`), want: "g: none"},
		"azapi odd group":  {text: azapiGroup("azapi_resource", `"{"`), want: "g: enforced inline(? azapi_resource.x)"},
		"azapi patch":      {text: azapiGroup("azapi_update_resource", withRules), want: "g: unknown rules-only mirrored=1"},
		"azapi other type": {text: state(azapi("azapi_resource", "virtualNetworks", "x", withRules)), want: ""},
		"shown by 0.12": {
			text: `{"format_version":"0.1","values":{"root_module":{"child_modules":[{"resources":[{"address":"` + ruleType + `.r","mode":"managed","type":"` +
				ruleType + `","name":"r","index":1,"values":` + ruleValues("g", "a") + `}],"address":"module.m"}]}}}`,
			want: "g: unknown rules-only standalone=1",
		},
	} {
		t.Run(name, func(t *testing.T) { expect(t, "-", stdin(c.text), c.want) })
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range [][2]string{
		{" \r\n", "is empty"},
		{"\ufeff", "is empty"},
		{`{}`, "not a Terraform state or plan"},
		{`null`, "not a Terraform state or plan"},
		{`{"version":4}`, "not a Terraform state or plan"},
		{`{"format_version":"1.0","valid":true}`, "not a Terraform state or plan"},
		{`{"format_version":"2.0","values":{}}`, "newer JSON format"},
		{`{"version":5,"lineage":"x","resources":[]}`, "newer version"},
		{`{"version":3,"modules":[]}`, "a version 3 state"},
		{`{"version":3,"backend":{"config":{"key":"s3cret"}},"modules":[]}`, "record of a folder's backend"},
		{`{"serial":1,"encrypted_data":"s3cret","encryption_version":"v0"}`, "tofu state pull"},
		{`{"remote_plan_format":1,"run_id":"x"}`, "HCP Terraform"},
		{`{"contentVersion":"1.0.0.0","resources":[{"type":"Microsoft.Network/networkSecurityGroups"}]}`, "an ARM template"},
		{`{"value":[{"effectiveSecurityRules":[]}]}`, "effective rules"},
		{`{"data":[{"properties":{"securityRules":[]}}]}`, "use --from"},
		{`{"SecurityRules":[],"SecurityRulesText":"[]"}`, "PowerShell"},
		{"Name              : x\r\nProvisioningState : Succeeded\r\n", "PowerShell"},
		{"Terraform will perform the following actions:\n  + resource \"x\" \"s3cret\" {", "the text of a plan"},
		{"# a.b:\nresource \"a\" \"b\" {", "the text of `terraform show`"},
		{"{\"@level\":\"info\"}\n{\"@level\":\"info\"}\n", "the log of `terraform plan -json`"},
		{"[command]/bin/terraform-bin show -json\n{}", "terraform_wrapper"},
		{"PK\x03\x04", "pass the plan's path"},
		{state(resource("", ruleType, "r", strings.Replace(ruleValues("g", "a"), "Inbound", secret, 1))), "RULE.r cannot be read"},
		{state(resource("", groupType, "g", strings.Replace(groupValues("g", "a"), "Allow", secret, 1))), "GROUP.g cannot be read"},
		{state(resource("", groupType, "g", strings.Replace(groupValues("g", "a"), "100", `"s3cret"`, 1))), "GROUP.g cannot be read"},
		{state() + state(), "goes on after"},
		{`{"version":4,"resources":[{"name":"s3cret`, "cut short"},
		{`{"version":4,"s3cret":s3cret}`, "not valid JSON at byte 22"},
		{state(resource("", ruleType, "s3cret", `{"priority":"s3cret"}`)), "a value of a kind"},
		{strings.Replace(state(resource("", ruleType, "r", "{}")), "attributes", "attributes_flat", 1), "Terraform 0.11"},
		{`{"resource_changes":[{"type":"` + ruleType + `"}]}`, "a value of a kind"},
		{`{"format_version":"1.2","planned_values":{"root_module":{"resources":[{"type":"` + ruleType + `"}]}}}`, "cut out"},
	} {
		expectRefusal(t, "-", stdin(c[0]), c[1])
	}
	dir := files{"terraform.tfstate.backup": state(), "huge": ""}.write(t)
	expectRefusal(t, filepath.Join(dir, "terraform.tfstate.backup"), Options{}, "a backup of an earlier state")
	expectRefusal(t, filepath.Join(dir, "absent"), Options{}, "does not exist")
	if err := os.Truncate(filepath.Join(dir, "huge"), 4<<30+1); err != nil {
		t.Fatal(err)
	}
	expectRefusal(t, filepath.Join(dir, "huge"), Options{}, "limit of 4 GiB")
}

func FuzzRead(f *testing.F) {
	f.Add(state(resource("module.m[0]", groupType, "g", groupValues("g", "a")), resource("", ruleType, "r", ruleValues("g", secret))))
	f.Add(state(resource("", "azapi_resource", "x", `{"type":"Microsoft.Network/networkSecurityGroups@1","body":{"properties":{"securityRules":[{}]}}}`)))
	f.Add(plan(`{"security_rule":{"constant_value":[]}}`, change(groupType, "update", groupValues("g", "a"), groupValues("g"), `{"security_rule":[{"name":true}]}`)))
	f.Add(`{"format_version":"1.0","values":{"root_module":{"resources":[{"type":"` + ruleType + `","values":{"name":"s3cret"}}]}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		s, err := Read(t.Context(), "-", stdin(text))
		if err != nil {
			if nsg.Hint(err) == "" || strings.Contains(summary(s, err), secret) {
				t.Errorf("no hint, or the input is quoted: %v", err)
			}
			return
		}
		for _, g := range s.Groups {
			if g.ID.ResourceGroup == "" || g.ID.Name == "" {
				t.Errorf("a group is not named: %+v", g)
			}
		}
	})
}

// writeState writes a state that is too large to build in memory.
func writeState(b *testing.B, count int, resources func(i int) string) string {
	path := filepath.Join(b.TempDir(), stateName)
	f, err := os.Create(path)
	if err != nil {
		b.Fatal(err)
	}
	w := bufio.NewWriter(f)
	_, _ = w.WriteString(`{"version":4,"resources":[`)
	for i := range count {
		_, _ = w.WriteString(resources(i) + ",")
	}
	_, _ = w.WriteString(resource("", groupType, "last", groupValues("last")) + "]}")
	if err := errors.Join(w.Flush(), f.Close()); err != nil {
		b.Fatal(err)
	}
	return path
}

func indent(text string) string {
	var out bytes.Buffer
	_ = stdjson.Indent(&out, []byte(text), "  ", "  ")
	return out.String()
}

func benchmarkRead(b *testing.B, path string, groups int) {
	info, err := os.Stat(path)
	if err != nil {
		b.Fatal(err)
	}
	b.SetBytes(info.Size())
	b.ReportAllocs()
	for b.Loop() {
		if s, err := Read(b.Context(), path, Options{}); err != nil || len(s.Groups) != groups {
			b.Fatalf("the groups were not read: %v", err)
		}
	}
}

// BenchmarkRead5000Groups has 20 standalone rules a group, each mirrored too.
func BenchmarkRead5000Groups(b *testing.B) {
	var names, rules []string
	for i := range 20 {
		names = append(names, "rule-"+strconv.Itoa(i))
		rules = append(rules, ruleValues("NAME", names[i]))
	}
	text := list(resource("module.NAME", groupType, "g", groupValues("NAME", names...)), resource("module.NAME", ruleType, "r", rules...))
	text = strings.ReplaceAll(text, `"443"`, `"443","description":"","source_address_prefixes":[],"destination_address_prefixes":[],`+
		`"source_port_ranges":[],"destination_port_ranges":[],"source_application_security_group_ids":[],"destination_application_security_group_ids":[]`)
	text = strings.Trim(indent(text), "[]")
	path := writeState(b, 4999, func(i int) string { return strings.ReplaceAll(text, "NAME", "g"+strconv.Itoa(i)) })
	benchmarkRead(b, path, 5000)
}

// BenchmarkReadGigabyte shows in B/op that other resources are not kept.
func BenchmarkReadGigabyte(b *testing.B) {
	other := indent(resource("", "azurerm_key_vault_secret", "s", slices.Repeat([]string{groupValues("g", "a", "b", "c")}, 100)...))
	benchmarkRead(b, writeState(b, 1<<30/len(other)+1, func(int) string { return other }), 1)
}
