package nsg_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// ruleJSON returns a rule in the Azure CLI's form, with some members replaced.
func ruleJSON(t testing.TB, members string) []byte {
	t.Helper()
	fields := map[string]any{
		"name": "web", "priority": 100, "direction": "Inbound", "access": "Allow", "protocol": "Tcp",
		"sourceAddressPrefix": "*", "sourcePortRange": "*", "destinationAddressPrefix": "*", "destinationPortRange": "443",
	}
	var changes map[string]any
	if err := json.Unmarshal([]byte("{"+members+"}"), &changes); err != nil {
		t.Fatal(err)
	}
	for name, value := range changes {
		fields[name] = value
	}
	data, err := json.Marshal(fields)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func rule(t testing.TB, members string) nsg.Rule {
	t.Helper()
	r, err := nsg.ParseRule(ruleJSON(t, members))
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// plural sets a plural field and empties its singular.
func plural(singular, plural string, values []string) string {
	return fmt.Sprintf(`%q:"",%q:["%s"]`, singular, plural, strings.Join(values, `","`))
}

func from(values ...string) string {
	return plural("sourceAddressPrefix", "sourceAddressPrefixes", values)
}

func ports(values ...string) string {
	return plural("destinationPortRange", "destinationPortRanges", values)
}

func asg(id string) string {
	return `"sourceAddressPrefix":null,"sourceApplicationSecurityGroups":[{"id":"` + id + `"}]`
}

func TestNoDifference(t *testing.T) {
	for _, c := range [][2]string{
		{``, `"description":null,"sourceAddressPrefixes":null`},
		{``, `"description":"","sourceAddressPrefixes":[],"sourceApplicationSecurityGroups":[]`},
		{``, ports("443")},
		{`"description":"caf\u00e9"`, `"description":"cafe\u0301"`},
		{`"sourceAddressPrefix":"10.0.0.0/8"`, from("10.0.0.0/8")},
		{ports("80", "443"), ports("443", "80", "443")},
		{ports("80-82"), ports("81-82", "80")},
		{from("10.0.0.1", "10.0.0.9"), from("10.0.0.9", "10.0.0.1", "10.0.0.9")},
		{from("10.0.0.0/24"), from("10.0.0.128/25", "10.0.0.0/25", "10.0.0.7")},
		{``, `"name":"WEB","direction":"inbound","access":"ALLOW","protocol":"TCP"`},
		{from("Storage.WestEurope"), from("STORAGE.westeurope")},
		{from("Internet"), from("INTERNET")},
		{asg("/subscriptions/s/a"), asg("/SUBSCRIPTIONS/S/A")},
		{ports("*"), ports("0-65535")},
		{`"protocol":"*"`, `"protocol":"Any","sourceAddressPrefix":"any"`},
		{from("10.0.0.1"), from("10.0.0.1/32")},
		{from("2001:db8::1"), from("2001:DB8:0::1/128")},
	} {
		a, b := rule(t, c[0]), rule(t, c[1])
		if !a.Equal(b) || !b.Equal(a) || len(nsg.Diff(a, b)) > 0 {
			t.Errorf("{%s} and {%s} differ: %v", c[0], c[1], nsg.Diff(a, b))
		}
	}
}

func TestDifferentMatches(t *testing.T) {
	all := []string{
		``, from("0.0.0.0/0"), from("Internet"), from("0.0.0.0/0", "::/0"), from("::/0"), from("VirtualNetwork"), from("111"),
		from("10.0.0.0/24"), from("10.0.0.1/24"), from("10.0.0.1"), from("::ffff:10.0.0.1"), asg("/a"), asg("/b"),
		ports("*"), ports("1-65535"), ports("443", "x"), ports("443-80"), ports("65979"),
		`"protocol":"*"`, `"protocol":"Udp"`, `"access":"Deny"`, `"direction":"Outbound"`,
		`"sourcePortRange":"443"`, `"destinationAddressPrefix":"Internet"`,
		// Sides in fields that are not known cannot be told to be the same.
		`"name":"a","sourceAddressPrefix":null`, `"name":"b","sourceAddressPrefix":null`,
		`"name":"a","destinationPortRange":""`, `"name":"b","destinationPortRange":""`,
	}
	for i, a := range all {
		for _, b := range all[:i] {
			if rule(t, a).Equivalent(rule(t, b)) || len(nsg.Diff(rule(t, a), rule(t, b))) == 0 {
				t.Errorf("{%s} is taken for {%s}", a, b)
			}
		}
	}
}

func TestEquivalentIsLessThanEqual(t *testing.T) {
	for _, members := range []string{`"name":"other"`, `"priority":101`, `"description":"x"`} {
		if a, b := rule(t, ``), rule(t, members); !a.Equivalent(b) || a.Equal(b) {
			t.Errorf("%s: equivalent %t, equal %t", members, a.Equivalent(b), a.Equal(b))
		}
	}
}

func TestDiff(t *testing.T) {
	for _, c := range [][3]string{
		{``, `"priority":200,"access":"deny","description":"x"`, "[{priority 100 200 [] []} {access Allow Deny [] []} {description  x [] []}]"},
		{ports("80", "443"), ports("443", "8080"), "[{destinationPorts 80,443 443,8080 [8080] [80]}]"},
		{from("Sql", "10.0.0.1"), from("SQL", "10.0.0.2/32"), "[{source 10.0.0.1,Sql 10.0.0.2,SQL [10.0.0.2] [10.0.0.1]}]"},
	} {
		if got := fmt.Sprint(nsg.Diff(rule(t, c[0]), rule(t, c[1]))); got != c[2] {
			t.Errorf("got %s, want %s", got, c[2])
		}
	}
}

func TestAddressRangesStayInTheirFamily(t *testing.T) {
	got := fmt.Sprint(nsg.ParseAddresses("::/127", "255.255.255.255", "0.0.0.0/1", "128.0.0.0/1", "::2").Ranges())
	if want := "[{0.0.0.0 255.255.255.255} {:: ::2}]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// FuzzParseRule holds that whatever is read survives a saved plan unchanged.
func FuzzParseRule(f *testing.F) {
	for _, members := range []string{``, from("10.0.0.0/8", "::1", "Sql", "1.2.3.4/8"), ports("1-5", "x", " 7 "), asg("/a"), `"sourcePortRange":""`} {
		f.Add(ruleJSON(f, members))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		r, err := nsg.ParseRule(data)
		if err != nil {
			return
		}
		var back nsg.Rule
		text, err := json.Marshal(r)
		if err = cmp.Or(err, json.Unmarshal(text, &back)); err != nil {
			t.Fatal(err)
		}
		if !back.Equal(r) || len(nsg.Diff(r, back)) > 0 {
			t.Errorf("%s came back with %v", text, nsg.Diff(r, back))
		}
		if slices.Contains([]string{r.Source.String(), r.SourcePorts.String(), r.Destination.String(), r.DestinationPorts.String()}, "") {
			t.Errorf("%s has an empty side", text)
		}
	})
}
