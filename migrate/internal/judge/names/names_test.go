package names

import (
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

func TestController(t *testing.T) {
	const hex = "0123456789abcdef0123456789abcdef"
	for want, rules := range map[string][]string{
		"Kubernetes": {
			"k8s-azure-lb_allow_IPv4_" + hex, "k8s-azure-lb_allow_IPv6_" + hex, "k8s-azure-lb_deny-all_IPv4", "k8s-azure-lb_deny-all_IPv6",
			"a" + hex[1:] + "-TCP-80-Internet", "a" + hex[1:] + "-UDP-53-10.0.0.0_8", "a" + hex[1:] + "-SCTP-9-deny_all", "shared-TCP-443-Internet",
		},
		"Defender for Cloud":      {"MicrosoftDefenderForCloud-JITRule_1_AB", "MicrosoftDefenderForCloud-JITRule-1-AB", "SecurityCenter-JITRule_-1", "SecurityCenter-JITRule--1"},
		"Databricks":              {"Microsoft.Databricks-workspaces_UseOnly_databricks-worker-to-sql"},
		"SQL Managed Instance":    {"Microsoft.Sql-managedInstances_UseOnly_mi-healthprobe-in"},
		"a network intent policy": {"Microsoft.Web-hostingEnvironments_UseOnly_x"},
		"a Microsoft policy":      {"NRMS-Rule-101", "Cleanuptool-Allow-100", "Cleanuptool-Deny-103"},
		"": {
			"allow_ssh", "allow_apiserver", "allow_kube_tls", "apiserver_in", "allow_tds_inbound", "deny_all_inbound", "AllowSyncWithAzureAD", "AllowPSRemoting", "AllowRD",
			"SSH", "Port_8080", "AllowMyIpAddressSSHInbound", "default-allow-ssh", "kubernetes", "k8s-api", "my-k8s-azure-lb", "shared-services", "shared-tcp-443",
			"abc-TCP-80-Internet", "JITRule", "NRMS-Rule-101-copy", "Microsoft.Sql",
		},
	} {
		for _, rule := range rules {
			for _, spelling := range []string{rule, strings.ToUpper(rule)} {
				if got := Controller(spelling); got != want {
					t.Errorf("%s: got %q, want %q", spelling, got, want)
				}
			}
		}
	}
}

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		glob, name string
		want       bool
	}{
		{glob: "old-*", name: "OLD-web", want: true}, {glob: "OLD-?", name: "old-1", want: true}, {glob: "[a-c]x", name: "Bx", want: true},
		{glob: "old", name: "old-web", want: false}, {glob: "web", name: "old-web", want: false}, {glob: "a.b", name: "axb", want: false}, {glob: "[", name: "[", want: false},
		{glob: "[!k]*", name: "keep", want: false}, {glob: "[!k]*", name: "old", want: true}, {glob: "[^k]*", name: "keep", want: false}, {glob: `\[!k]`, name: "[!k]", want: true},
	} {
		if Match(c.glob, c.name) != c.want {
			t.Errorf("%s on %s: want %t", c.glob, c.name, c.want)
		}
	}
}

func TestCheckGlob(t *testing.T) {
	for glob, ok := range map[string]bool{"*": true, "a[0-9]?": true, "": false, "a*[": false, "[!]": false, `a\`: false, "a,b": false, "a b": true, `a\,b`: true, "group/": false} {
		if err := CheckGlob(glob); (err == nil) != ok {
			t.Errorf("%q: got %v", glob, err)
		}
	}
}

func TestCheckGroupGlob(t *testing.T) {
	for glob, ok := range map[string]bool{"web": true, "prod-*/*": true, "prod/": false, "/web": false, "sub/prod/web": false, "prod/[": false, "": false} {
		if err := CheckGroupGlob(glob); (err == nil) != ok {
			t.Errorf("%q: got %v", glob, err)
		}
	}
}

func TestQuote(t *testing.T) {
	for name, want := range map[string]string{"a.b-c_1": "a.b-c_1", "a*": `'a\*'`, "$(x)": "'$(x)'", "it's": `'it'"'"'s'`, "": "''"} {
		if got := Scope("").Quote(name); got != want {
			t.Errorf("%q: got %s, want %s", name, got, want)
		}
	}
}

func TestAScopeTellsAnNSGFromTheOthers(t *testing.T) {
	const subscription = "0000000a-0000-0000-0000-000000000001"
	web := nsg.ID{Subscription: subscription, ResourceGroup: "shop", Name: "web"}
	for _, tc := range []struct {
		name  string
		other nsg.ID
		want  string
	}{
		{name: "the same NSG in a plan", other: nsg.ID{ResourceGroup: "SHOP", Name: "Web"}, want: "ssh"},
		{name: "another name", other: nsg.ID{ResourceGroup: "shop", Name: "db"}, want: "web/ssh"},
		{name: "another resource group", other: nsg.ID{ResourceGroup: "lab", Name: "WEB"}, want: "shop/web/ssh"},
		{
			name: "another subscription", other: nsg.ID{Subscription: "2", ResourceGroup: "shop", Name: "web"},
			want: subscription + "/shop/web/ssh",
		},
	} {
		glob := ScopesAmong([]nsg.ID{web, tc.other})(web).Glob("ssh")
		if glob != tc.want || CheckGlob(glob) != nil || !MatchRule(glob, web, "ssh") {
			t.Errorf("%s: got %q, want %q", tc.name, glob, tc.want)
		}
	}
}
