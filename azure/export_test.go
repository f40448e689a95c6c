package azure

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

var db = nsg.ID{Subscription: "sub", ResourceGroup: "rg2", Name: "db"}

func readFile(t *testing.T, path string) ([]nsg.Group, error) {
	f, err := os.Open(path)
	must(t, err)
	defer f.Close()
	return ReadExportWith(f, filepath.Base(path), nsg.ExportOptions{ResourceGroup: "rg"})
}

func summary(groups []nsg.Group) string {
	var s string
	for _, g := range groups {
		s += fmt.Sprint(g.ID.Name, nsg.Names(g.Rules))
	}
	return s
}

var (
	twoGroups      = groupJSON(web, "a", "b") + ",\n" + groupJSON(db)
	powerShellRule = `{"Name":"a","Id":"` + web.String() + `/securityRules/a","Priority":100,"Direction":"Inbound","Access":"Allow","Protocol":"Tcp","Description":null,
		"SourceAddressPrefix":["*"],"SourcePortRange":["*"],"DestinationAddressPrefix":[],"DestinationPortRange":["80","443"],"DestinationApplicationSecurityGroups":[{"Id":"` + inNetwork + `applicationSecurityGroups/front"}]}`
	powerShellGroup = `{"SecurityRules":[` + powerShellRule + `],"DefaultSecurityRules":[],"Subnets":[{"Id":"` + testSubnet + `"}],"NetworkInterfaces":[],
		"SecurityRulesText":"[]","Tag":{"Team":"a"},"Name":"web","Id":"` + web.String() + `"}`
	// exportedTemplate is laid out as the portal does it, with each rule twice.
	templateRule = `{"priority":100,"direction":"Inbound","access":"Allow","protocol":"Tcp","sourceAddressPrefix":"*","sourcePortRange":"*","destinationPortRanges":["80","443"],
		"destinationApplicationSecurityGroups":[{"id":"[resourceId('Microsoft.Network/applicationSecurityGroups', 'front')]"}]}`
	exportedTemplate = `{"$schema":"x","contentVersion":"1.0.0.0","parameters":{"n":{"defaultValue":"web","type":"String"},"secret":{"defaultValue":"hush"}},"variables":{},"resources":[
		{"type":"Microsoft.Storage/storageAccounts","name":"[uniqueString(resourceGroup().id)]"},
		{"type":"Microsoft.Network/networkSecurityGroups","name":"[parameters('n')]","tags":{"Team":"a"},"properties":{"securityRules":[
			{"name":"a","id":"[resourceId('Microsoft.Network/networkSecurityGroups/securityRules', parameters('n'), 'a')]","properties":` + templateRule + `}]}},
		{"type":"Microsoft.Network/networkSecurityGroups/securityRules","name":"[concat(parameters('n'), '/a')]","properties":` + templateRule + `}]}`

	exports = []struct{ name, text, want string }{
		{name: "group", text: groupJSON(web, "a"), want: "web[a]"},
		{name: "array", text: "[" + twoGroups + "]", want: "web[a b]db[]"},
		{name: "value", text: `{"value":[` + twoGroups + `],"nextLink":null}`, want: "web[a b]db[]"},
		{name: "az graph query", text: `{"count":2,"data":[` + twoGroups + `],"skip_token":null,"total_records":2}`, want: "web[a b]db[]"},
		{name: "Resource Graph", text: `{"totalRecords":2,"data":[` + twoGroups + `],"resultTruncated":"false"}`, want: "web[a b]db[]"},
		{name: "appended", text: groupJSON(web) + "\n[" + groupJSON(db) + "]\n", want: "web[]db[]"},
		{name: "rules", text: "[" + ruleJSON(web, "b", 200) + "," + ruleJSON(db, "c", 100) + "," + ruleJSON(nsg.ID{Subscription: "SUB", ResourceGroup: "RG", Name: "WEB"}, "a", 100) + "]", want: "web[a b]db[c]"},
		{name: "rules and defaults", text: "[" + ruleJSON(web, "a", 100) + `,{"id":"` + web.String() + `/defaultSecurityRules/DenyAllInBound"}]`, want: "web[a]"},
		{name: "empty list", text: "[]\n", want: ""},
		{name: "a newer field", text: strings.Replace(groupJSON(web, "a"), "destinationPortRanges", "destinationPortSets", 1), want: "web[a]"},
		{name: "Get-AzResource", text: strings.NewReplacer(`{"name":"web","id"`, `{"Name":"web","Id"`, `"tags"`, `"Tags"`, `"properties":{"flush`, `"Properties":{"flush`).Replace(groupJSON(web, "a")), want: "web[a]"},
		{name: "Get-AzNetworkSecurityGroup", text: powerShellGroup, want: "web[a]"},
		{name: "Get-AzNetworkSecurityRuleConfig", text: "[" + powerShellRule + "]", want: "web[a]"},
	}
	notExports = []struct{ text, want string }{
		{text: " \n", want: "is empty"},
		{text: `{"version":4,"terraform_version":"1.9.0","outputs":{"a":"hush"`, want: "use --terraform"},
		{text: `{"format_version":"1.2","variables":{"a":"hush"}}`, want: "Terraform state or plan"},
		{text: "PK\x03\x04hush", want: "binary Terraform plan"},
		{text: "Terraform will perform the following actions:\n", want: "text of a Terraform plan"},
		{text: "resource \"azurerm_resource_group\" \"x\" {\n", want: "Terraform configuration"},
		{text: "resource nsg 'Microsoft.Network/networkSecurityGroups@2024-01-01' = {\n", want: "Bicep"},
		{text: `{"$schema":"x","contentVersion":"1.0.0.0","resources":[]}`, want: "ARM template"},
		{text: `{"value":[{"association":{},"effectiveSecurityRules":[]}]}`, want: "effective rules"},
		{text: `[{"id":"` + web.String() + `/defaultSecurityRules/DenyAllInBound"}]`, want: "only default rules"},
		{text: `[{"Name":"web","SecurityRules":[]}]`, want: "PowerShell"},
		{text: "Name              : web\nProvisioningState : Succeeded\n", want: "PowerShell"},
		{text: "Location    Name\n----------  ----\nwesteurope  web\n", want: "table output"},
		{text: "None\tweb\twesteurope\n", want: "tsv output"},
		{text: "- defaultSecurityRules:\n  - access: Allow\n", want: "YAML"},
		{text: "WARNING: preview\n[]", want: "message of the Azure CLI"},
		{text: "hush", want: "not JSON"},
		{text: `{"error":{"code":"AuthorizationFailed"}}`, want: "error from Azure"},
		{text: `{"value":[` + twoGroups + `],"nextLink":"https://arm.invalid/?hush"}`, want: "nextLink"},
		{text: `{"data":[` + twoGroups + `],"skip_token":"hush"}`, want: "skip token"},
		{text: `{"$skipToken":"hush","data":[]}`, want: "skip token"},
		{text: `{"data":[],"resultTruncated":"true"}`, want: "truncated"},
		{text: `{"data":[` + twoGroups + `],"skip_token":null,"total_records":3}`, want: "truncated"},
		{text: `{"data":{"columns":[],"rows":[]}}`, want: "table format"},
		{text: `[{"id":"` + web.String() + `","name":"web"}]`, want: "no securityRules field"},
		{text: `[{"id":"/subscriptions/sub/resourceGroups/rg"}]`, want: "not network security groups"},
		{text: `[{"name":"a","priority":100}]`, want: "without --query"},
		{text: ruleJSON(web, "a", 100), want: "single rule"},
		{text: "[" + ruleJSON(web, "a", 100) + "," + ruleJSON(web, "A", 101) + "]", want: "two rules named"},
		{text: "[" + groupJSON(web) + "," + ruleJSON(web, "a", 100) + "]", want: "twice"},
		{text: groupJSON(web) + groupJSON(web, "a"), want: "twice"},
		{text: "[" + twoGroups, want: "ends in the middle"},
		{text: `{"value":[` + twoGroups + `]`, want: "ends in the middle"},
		{text: "[" + twoGroups + "] hush", want: "not valid JSON at byte"},
		{text: `{"hush":hush}`, want: "not valid JSON at byte 8"},
		{text: `["hush"]`, want: "not an export"},
		{text: `[null]`, want: "not an export"},
		{text: `{}`, want: "not an export"},
		{text: `{"id":"a","id":"hush"}`, want: "two members of one name"},
		{text: `[{"id":"a","id":"hush"}]`, want: "two members of one name"},
		{text: exportedTemplate, want: "add -g RESOURCE_GROUP"},
		{text: strings.Replace(powerShellGroup, `["80","443"]`, `"80 443"`, 1), want: "-Depth 10"},
		{text: strings.Replace(powerShellGroup, powerShellRule, `"Microsoft.Azure.Commands.Network.Models.PSSecurityRule"`, 1), want: "-Depth 10"},
		{text: `[{"Id":"` + web.String() + `","Properties":null}]`, want: "-ExpandProperties"},
		{text: without(groupJSON(web, "a"), "destinationPortRanges"), want: `rule "a" of NSG "web" has no destination ports`},
		{text: "[" + without(ruleJSON(web, "a", 100), "sourceAddressPrefix") + "]", want: "has no source address"},
		{text: "[" + without(groupJSON(web, "a"), "sourcePortRange") + "]", want: "has no source ports"},
		{text: "[" + without(groupJSON(web, "a"), "destinationAddressPrefix") + "]", want: "has no destination address"},
		{text: "[" + without(groupJSON(web, "a"), "protocol") + "]", want: "has no protocol"},
		{text: "[" + without(groupJSON(web, "a"), "priority") + "]", want: "with no --query"},
		{text: without(powerShellGroup, "DestinationApplicationSecurityGroups"), want: "leaves fields out"},
	}
)

// without hides a field from the parser.
func without(text, field string) string { return strings.ReplaceAll(text, `"`+field+`"`, `"other"`) }

var lean = nsg.ExportOptions{ValuesOnly: true}

func TestReadExport(t *testing.T) {
	for _, c := range exports {
		crlf := strings.ReplaceAll(c.text, "\n", "\r\n")
		little, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
		must(t, err)
		big, err := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(crlf)
		must(t, err)
		for _, text := range []string{c.text, "\ufeff" + crlf, little, big} {
			groups, err := ReadExport(iotest.OneByteReader(strings.NewReader(text)), c.name)
			must(t, err)
			equal(t, c.name, summary(groups), c.want)
		}
	}
}

func TestReadExportRefuses(t *testing.T) {
	for _, c := range notExports {
		t.Run(c.want, func(t *testing.T) {
			for _, options := range []nsg.ExportOptions{{}, lean} {
				groups, err := ReadExportWith(strings.NewReader(c.text), "in.json", options)
				wantError(t, err, nil, "in.json", c.want)
				if groups != nil || nsg.Hint(err) == "" || strings.Contains(err.Error(), "hush") {
					t.Errorf("got %d groups, %q and the hint %q", len(groups), err, nsg.Hint(err))
				}
			}
		})
	}
}

func TestALongListKeepsItsOrderAndItsFirstError(t *testing.T) {
	var items []string
	var want string
	for i := range 300 {
		items = append(items, groupJSON(nsg.ID{Subscription: "sub", ResourceGroup: "rg", Name: fmt.Sprint(i)}, fmt.Sprint("r", i)))
		want += fmt.Sprintf("%d[r%[1]d]", i)
	}
	for _, options := range []nsg.ExportOptions{{}, lean} {
		groups, err := ReadExportWith(strings.NewReader("["+strings.Join(items, ",")+"]"), "in.json", options)
		must(t, err)
		equal(t, "groups", summary(groups), want)
		for i, g := range groups {
			equal(t, "has its own Raw", bytes.Contains(g.Rules[0].Raw, fmt.Appendf(nil, `"r%d"`, i)), !options.ValuesOnly)
		}
	}
	broken := strings.Join(items[:200], ",") + "," + without(strings.Join(items[200:], ","), "protocol")
	_, err := ReadExportWith(strings.NewReader("["+broken), "in.json", lean)
	wantError(t, err, nil, `"r200"`)
}

func TestTemplatesAndPowerShellGiveTheSameGroup(t *testing.T) {
	read := func(text string) nsg.Group {
		groups, err := ReadExportWith(strings.NewReader(text), "in.json", nsg.ExportOptions{Subscription: "sub", ResourceGroup: "rg"})
		must(t, err)
		return groups[0]
	}
	want := read(powerShellGroup)
	equal(t, "ports", want.Rules[0].DestinationPorts.Equal(nsg.ParsePorts("80", "443")), true)
	equal(t, "subnets", want.Subnets, []string{testSubnet})
	onlySeparate := strings.Replace(exportedTemplate, `"securityRules":[`, `"securityRules":[],"other":[`, 1)
	for _, got := range []nsg.Group{read(exportedTemplate), read(onlySeparate)} {
		equal(t, "id", got.ID, want.ID)
		equal(t, "tags", got.Tags, want.Tags)
		equal(t, "same rules", slices.EqualFunc(got.Rules, want.Rules, nsg.Rule.Equal), true)
	}
}

func TestATemplateThatIsNoExportIsRefused(t *testing.T) {
	for _, c := range []struct{ old, replacement, want string }{
		{old: `"defaultValue":"web",`, replacement: ``, want: `without a default value: [concat(parameters('n')`},
		{old: `"tags"`, replacement: `"condition":false,"tags"`, want: "a condition"},
		{old: `"properties":{"securityRules"`, replacement: `"properties":{"copy":[],"securityRules"`, want: "a loop"},
		{old: `Microsoft.Storage/storageAccounts`, replacement: `Microsoft.Resources/deployments`, want: "other templates"},
		{old: `"priority":100`, replacement: `"priority":101`, want: "two different rules"},
		{old: `"sourcePortRange":"*"`, replacement: `"sourcePortRange":"[variables('p')]"`, want: "an expression that no export has"},
		{old: `"sourcePortRange":"*"`, replacement: `"sourcePortRange":""`, want: "has no source ports"},
	} {
		text := strings.Replace(exportedTemplate, c.old, c.replacement, 1)
		_, err := ReadExportWith(strings.NewReader(text), "in.json", nsg.ExportOptions{ResourceGroup: "rg"})
		wantError(t, err, nil, c.want)
	}
}

func TestOnlyAWholeGroupShowsItsAttachments(t *testing.T) {
	flat := `{"id":"` + web.String() + `","securityRules":[]`
	for text, unknown := range map[string]bool{
		groupJSON(web):                                     false,
		powerShellGroup:                                    false,
		flat + `,"resourceGuid":"g"}`:                      false,
		flat + `,"defaultSecurityRules":[]}`:               true,
		flat + `,"subnets":null,"networkInterfaces":null}`: false,
		flat + `,"subnets":null}`:                          true,
		flat + `}`:                                         true,
		"[" + ruleJSON(web, "a", 100) + "]":                true,
		exportedTemplate:                                   true,
	} {
		for _, valuesOnly := range []bool{false, true} {
			groups, err := ReadExportWith(strings.NewReader(text), "in.json", nsg.ExportOptions{ResourceGroup: "rg", ValuesOnly: valuesOnly})
			must(t, err)
			equal(t, text, groups[0].AttachmentsUnknown, unknown)
		}
	}
}

func TestExportSizeLimit(t *testing.T) {
	const limit = 1 << 20
	text := "[" + strings.Repeat(" ", limit-2) + "]"
	_, err := exportOptions{}.read(strings.NewReader(text), limit)
	must(t, err)
	f, err := os.Open(tempFile(t, "x"+text))
	must(t, err)
	defer f.Close()
	_, streamErr := exportOptions{}.read(strings.NewReader(" "+text), limit)
	_, fileErr := exportOptions{}.read(f, limit)
	for _, err := range []error{streamErr, fileErr} {
		contains(t, fmt.Sprint(err), "larger than the limit of 1 MiB")
	}
}

func TestEveryFormGivesTheSameRules(t *testing.T) {
	const dir = "../migrate/testdata/workspaces/upgraded/"
	want, err := readFile(t, dir+"nsg.arm.json")
	must(t, err)
	equal(t, "rules", len(want[0].Rules), 14)
	for _, name := range []string{"nsg.az.json", "nsg-list.az.json", "rule-list.az.json"} {
		got, err := readFile(t, dir+name)
		must(t, err)
		if len(got) != 1 || !got[0].ID.Matches(want[0].ID) || !slices.EqualFunc(got[0].Rules, want[0].Rules, nsg.Rule.Equal) {
			t.Errorf("%s gives %s, want %s", name, summary(got), summary(want))
		}
	}
	for _, name := range []string{"main.tf", "state.json", "terraform.tfstate"} {
		_, err := readFile(t, dir+name)
		wantError(t, err, nil, "use --terraform")
	}
}

func TestPublicFiles(t *testing.T) {
	root := os.Getenv("NSGTIDY_PUBLIC_DATA")
	if root == "" {
		t.Skip("NSGTIDY_PUBLIC_DATA is not set")
	}
	index, err := os.ReadFile(filepath.Join(root, "files", "SOURCES.tsv"))
	must(t, err)
	for _, line := range strings.Split(strings.TrimSpace(string(index)), "\n")[1:] {
		row := strings.Split(line, "\t")
		name, kind, wantGroups, inline, standalone := row[0], row[1], row[6], row[7], row[8]
		t.Run(name, func(t *testing.T) {
			groups, err := readFile(t, filepath.Join(root, "files", name))
			switch kind {
			case "arm-default-rule-list":
				wantError(t, err, nil, "only default rules")
			case "arm-rule-list":
				wantGroups, inline = "1", standalone
				fallthrough
			case "arm-template", "arm-nsg-get", "arm-nsg-list":
				must(t, err)
				rules := 0
				for _, g := range groups {
					rules += len(g.Rules)
				}
				equal(t, "groups and rules", []string{strconv.Itoa(len(groups)), strconv.Itoa(rules)}, []string{wantGroups, inline})
			default:
				wantError(t, err, nil, "use --terraform")
			}
		})
	}
}

func FuzzReadExport(f *testing.F) {
	for _, c := range exports {
		f.Add([]byte(c.text))
	}
	for _, c := range notExports {
		f.Add([]byte(c.text))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		groups, err := ReadExportWith(bytes.NewReader(data), "in.json", nsg.ExportOptions{ResourceGroup: "rg"})
		values, _ := ReadExportWith(bytes.NewReader(data), "in.json", nsg.ExportOptions{ResourceGroup: "rg", ValuesOnly: true})
		if !slices.EqualFunc(groups, values, func(a, b nsg.Group) bool { return a.ID == b.ID && slices.EqualFunc(a.Rules, b.Rules, nsg.Rule.Equal) }) {
			t.Fatalf("%s with Raw, and %s without", summary(groups), summary(values))
		}
		if e, ok := errors.AsType[*nsg.Error](err); err != nil && (!ok || e.Hint == "" || groups != nil) {
			t.Fatalf("%d groups with the error %#v", len(groups), err)
		}
		seen := map[nsg.ID]bool{}
		for _, g := range groups {
			if seen[g.ID.Key()] || !slices.IsSortedFunc(g.Rules, nsg.Compare) {
				t.Fatalf("%s is repeated, or its rules are out of order", g.ID)
			}
			seen[g.ID.Key()] = true
		}
	})
}

// BenchmarkReadExport reads 5,000 groups of 20 rules, indented as az prints them.
func BenchmarkReadExport(b *testing.B) {
	names := make([]string, 20)
	for i := range names {
		names[i] = fmt.Sprint("rule-", i)
	}
	groups := make([]string, 5000)
	for i := range groups {
		groups[i] = groupJSON(nsg.ID{Subscription: "00000000-0000-0000-0000-000000000001", ResourceGroup: "rg", Name: fmt.Sprint("group-", i)}, names...)
	}
	data := jsontext.Value("[" + strings.Join(groups, ",") + "]")
	must(b, data.Indent(jsontext.WithIndent("  ")))
	b.SetBytes(int64(len(data)))
	b.ReportAllocs()
	for b.Loop() {
		if got, err := ReadExportWith(bytes.NewReader(data), "in.json", lean); len(got) != len(groups) {
			b.Fatalf("got %d groups and %v", len(got), err)
		}
	}
}

// import writes each value to the field that it was read from, and Azure refuses "*" in a list.
func TestAPowerShellListOfOneIsTheSingularField(t *testing.T) {
	groups, err := ReadExport(strings.NewReader(powerShellGroup), "ps.json")
	if err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{`"sourcePortRange":"*"`, `"sourceAddressPrefix":"*"`, `"destinationPortRanges":["80","443"]`} {
		if !strings.Contains(string(groups[0].Rules[0].Raw), want) {
			t.Errorf("%s lacks %s", groups[0].Rules[0].Raw, want)
		}
	}
}
