package migrate_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

func TestShadowed(t *testing.T) {
	const www = "www 300 allow 80-81"
	for _, c := range []struct {
		name        string
		others      specs
		flags, want string
	}{
		{name: "by one rule", others: specs{"a 100 allow 1-1000"}, flags: "", want: "www a"},
		{name: "by two together", others: specs{"a 100 allow 80", "b 101 deny 81"}, flags: "", want: "www a b"},
		{name: "by an orphan with the other access", others: specs{"a 100 deny 80-81"}, flags: "legacy=a", want: "www a"},
		{name: "by an orphan and a lasting rule together", others: specs{"a 100 allow 80", "b 101 allow 81"}, flags: "legacy=a", want: "www a b"},
		{name: "still after the cleanup", others: specs{"old 100 allow 80-81", "a 101 allow 1-1000"}, flags: "", want: "www a"},
		{name: "by its predecessor", others: specs{"old 100 allow 80-81"}, flags: "", want: ""},
		{name: "by a kept rule", others: specs{"a 100 allow 1-1000"}, flags: "keep=a", want: ""},
		{name: "in part", others: specs{"a 100 allow 80"}, flags: "", want: ""},
		{name: "only possibly", others: specs{"a 100 deny 80-81 from=Internet"}, flags: "", want: ""},
		{name: "only for IPv4", others: specs{"a 100 deny 80-81 from=0.0.0.0/0"}, flags: "", want: ""},
		{name: "by a later rule", others: specs{"a 400 deny 80-81"}, flags: "", want: ""},
	} {
		if c.want != "" {
			c.want = "warning:shadowed(" + c.want + ")"
		}
		same(t, c.name, findingLine(planFor(t, c.others.with(www), c.flags, declaring(www).folder(t)), "shadowed"), c.want)
	}
}

func TestAPublicRangeIsShadowedByTheInternetTag(t *testing.T) {
	const want = "warning:shadowed(b a)"
	for _, c := range []struct{ first, second, want string }{
		{first: "allow 443 from=Internet", second: "deny 443 from=198.51.100.0/24", want: want},
		{first: "deny * from=Internet", second: "allow 22 from=198.51.100.7,203.0.113.0/24", want: want},
		{first: "allow 443 dir=Out to=Internet", second: "deny 443 dir=Out to=198.51.100.0/24", want: want},
		{first: "allow 443 from=Internet", second: "allow 443 from=198.51.100.0/24"},
		{first: "allow 443 from=Internet", second: "deny 443 from=198.51.100.0/24,10.0.0.0/8"},
		{first: "allow 443 from=Internet", second: "deny 443-444 from=198.51.100.0/24"},
		{first: "allow 443 from=AzureCloud", second: "deny 443 from=198.51.100.0/24"},
	} {
		rules := specs{"a 100 " + c.first, "b 200 " + c.second}
		same(t, c.second, findingLine(planFor(t, rules, "", declaring(rules...).folder(t)), "shadowed"), c.want)
	}
}

func TestOverridesDeclared(t *testing.T) {
	declared := specs{"www 300 allow 80 from=10.0.0.0/8", "wall 301 deny 25 from=Internet"}
	source := declaring(declared...).folder(t)
	for _, c := range []struct{ other, flags, want string }{
		{other: "a 100 deny 80", flags: "", want: "a www"},
		{other: "a 100 deny 80 from=10.1.2.3", flags: "legacy=a", want: "a www"},
		{other: "a 100 allow 25", flags: "", want: "a wall"},
		{other: "a 100 allow 25 from=8.8.8.8", flags: "", want: "a wall"},
		{other: "a 100 allow 25 from=10.1.2.3", flags: "", want: ""},
		{other: "a 100 deny 80 from=Storage", flags: "", want: ""},
		{other: "a 100 deny 80 from=192.168.0.0/16", flags: "", want: ""},
		{other: "a 100 allow 80", flags: "", want: ""},
		{other: "a 400 deny 80", flags: "", want: ""},
		{other: "a 100 deny 80", flags: "keep=a", want: ""},
		{other: jitRule + " 100 deny 80", flags: "", want: ""},
	} {
		if c.want != "" {
			c.want = "error:overrides-declared(" + c.want + ")"
		}
		same(t, c.other+" "+c.flags, findingLine(planFor(t, declared.with(c.other), c.flags, source), "overrides-declared"), c.want)
	}
}

func TestACureIsClaimedOnlyIfTheFindingGoes(t *testing.T) {
	for _, c := range []struct {
		name, code       string
		declared, others specs
		isCured          bool
	}{
		{name: "only the web stays open", code: "exposed", isCured: true,
			declared: specs{"web 300 allow 443"}, others: specs{"old 100 allow *"}},
		{name: "only the office keeps SSH", code: "exposed", isCured: true,
			declared: specs{"ssh 300 allow 22 from=198.51.100.0/24"}, others: specs{"old 100 allow 22"}},
		{name: "another port is exposed on its own", code: "exposed", isCured: true,
			declared: specs{"rdp 300 allow 3389"}, others: specs{"old 100 allow 22"}},
		{name: "a declared rule opens the port too", code: "exposed",
			declared: specs{"ssh 300 allow 22"}, others: specs{"old 100 allow 22"}},
		{name: "a declared rule denies the other ports", code: "overrides-declared", isCured: true,
			declared: specs{"web 300 allow 80", "wall 400 deny *"}, others: specs{"old 100 deny 80-90"}},
		{name: "an unmanaged rule denies the port too", code: "overrides-declared",
			declared: specs{"web 300 allow 80"}, others: specs{"old 100 deny 80", "a 200 deny 80"}},
		{name: "only the orphan is ahead", code: "shadowed", isCured: true,
			declared: specs{"web 300 allow 80", "wall 400 deny *"}, others: specs{"old 100 deny 80-90"}},
		{name: "rules with the other verdict are ahead too", code: "shadowed",
			declared: specs{"web 300 allow 80-81"}, others: specs{"old 100 deny 80-81", "a 200 allow 80", "b 201 allow 81"}},
	} {
		const flags = "legacy=old close=old open=old"
		g := planFor(t, c.declared.with(c.others...), flags, declaring(c.declared...).folder(t))
		i := slices.IndexFunc(g.Findings, func(f nsg.Finding) bool { return f.Code == c.code && slices.Contains(f.Rules, "old") })
		if i < 0 {
			t.Fatalf("%s: no finding %s", c.name, c.code)
		}
		f := g.Findings[i]
		if strings.Contains(f.Hint, "resolves this") != c.isCured || f.MayOutlastRule == c.isCured {
			t.Errorf("%s: %s: %s", c.name, c.code, f.Hint)
		}
	}
}

func TestExamplesInFindingsSayWhatTheyAssume(t *testing.T) {
	const www, flow = "www 300 allow 80", "tcp 203.0.113.7:49152 -> 10.0.0.4:80"
	source := declaring(www).folder(t)
	for _, c := range []struct {
		others     specs
		code, want string
	}{
		{others: specs{"a 200 deny 80"}, code: "overrides-declared", want: flow + "."},
		{others: specs{"a 200 deny 80 from=Internet"}, code: "overrides-declared", want: flow + "."},
		{others: specs{"a 200 deny 80 from=Storage"}, code: "overrides-declared", want: flow + " (if the source is in Storage)."},
		{others: specs{"old 100 allow 80", "a 200 deny 80 from=111"}, code: "breaks-declared", want: flow + ` (if the source is in 111): Azure evaluates "a" before "www".`},
	} {
		var got string
		for _, f := range planFor(t, c.others.with(www), "duplicates", source).Findings {
			if f.Code == c.code {
				_, got, _ = strings.Cut(f.Message, "such as ")
			}
		}
		same(t, strings.Join(c.others, ", "), got, c.want)
	}
}

func TestExposed(t *testing.T) {
	source := declaring("bastion 4000 allow 22").folder(t)
	for _, c := range []struct {
		live        specs
		flags, want string
	}{
		{live: specs{"a 200 allow 22"}, flags: "", want: "SSH (tcp/22)"},
		{live: specs{"a 200 allow 3389 from=INTERNET proto=*"}, flags: "legacy=a", want: "RDP (tcp/3389, udp/3389)"},
		{live: specs{"a 200 allow 5950-6400 from=0.0.0.0/0"}, flags: "", want: "WinRM (tcp/5985, tcp/5986), Redis (tcp/6379)"},
		{live: specs{"a 200 allow 10250"}, flags: "", want: "kubelet (tcp/10250)"},
		{live: specs{"a 200 allow 2379"}, flags: "", want: "etcd (tcp/2379)"},
		{live: specs{"a 200 allow 2383,2484,8140"}, flags: "", want: "Puppet (tcp/8140), Analysis Services (tcp/2383), Oracle (tcp/2484)"},
		{live: specs{"a 200 allow 25,53,110,3000,6443,8000,8080,8888,9000,9090"}, flags: "", want: ""},
		{live: specs{"a 200 allow 22 from=AzureCloud"}, flags: "", want: "SSH (tcp/22)"},
		{live: specs{"a 200 allow 22 from=azurecloud.westeurope"}, flags: "", want: "SSH (tcp/22)"},
		{live: specs{"a 200 allow 22 from=AzureCloud.westeurope", "b 100 deny 22 from=AzureCloud"}, flags: "", want: ""},
		{live: specs{"a 200 allow 22 from=AzureCloud", "b 100 deny 22 from=Internet"}, flags: "", want: ""},
		{live: specs{"a 200 allow 22", "b 100 deny 22 from=AzureCloud"}, flags: "", want: "SSH (tcp/22)"},
		{live: specs{"a 200 allow 22 from=GatewayManager"}, flags: "", want: ""},
		{live: specs{"a 200 allow 445 from=::/0"}, flags: "", want: "SMB (tcp/445)"},
		{live: specs{"a 200 allow 3306-3389", "b 100 deny 3389"}, flags: "", want: "MySQL (tcp/3306)"},
		{live: specs{"a 200 allow 22", "b 100 deny 22 from=8.8.8.8"}, flags: "", want: "SSH (tcp/22)"},
		{live: specs{"a 200 allow 22", "b 100 deny 22 from=Internet"}, flags: "", want: ""},
		{live: specs{"a 200 allow 22 from=8.8.8.8"}, flags: "", want: ""},
		{live: specs{"a 200 allow 22 from=VirtualNetwork"}, flags: "", want: ""},
		{live: specs{"a 200 allow 22 proto=Udp"}, flags: "", want: ""},
		{live: specs{"a 200 allow 22 dir=Outbound"}, flags: "", want: ""},
		{live: specs{"a 200 allow 443"}, flags: "", want: ""},
		{live: specs{"a 200 deny 22"}, flags: "", want: ""},
		{live: specs{"a 200 allow 161 proto=Udp"}, flags: "", want: "SNMP (udp/161)"},
		{live: specs{"a 200 allow 23 from=0.0.0.0/1,128.0.0.0/1"}, flags: "", want: "Telnet (tcp/23)"},
		{live: specs{"a 200 allow 22 from=11.0.0.0/8,12.0.0.1"}, flags: "", want: "SSH (tcp/22)"},
		{live: specs{"a 200 allow 22 from=11.0.0.0/8"}, flags: "", want: ""},
		{live: specs{"a 200 allow 22 from=10.0.0.0/7"}, flags: "", want: ""}, // half of it is private
		{live: specs{"a 200 allow 22 from=2a00::/15"}, flags: "", want: "SSH (tcp/22)"},
		{live: specs{"a 200 allow 22 from=2a00::/16"}, flags: "", want: ""},
		{live: specs{"a 200 allow 22", "office 100 allow 22 from=198.51.100.0/24"}, flags: "", want: "SSH (tcp/22)"},
	} {
		g := planFor(t, c.live, c.flags, source)
		if c.want == "" {
			same(t, words(c.live), findingLine(g, "exposed"), "")
			continue
		}
		same(t, words(c.live), findingLine(g, "exposed"), "error:exposed(a)")
		mentions(t, prose(g), `"a" opens `+c.want+" to ")
	}
}

func TestExposedWhoeverOwnsIt(t *testing.T) {
	const office = "ssh 200 allow 22 from=198.51.100.0/24"
	for _, c := range []struct {
		declared, live specs
		flags, want    string
	}{
		{declared: specs{"ssh 200 allow 22"}, live: specs{"ssh 200 allow 22"}, flags: "", want: "note:exposed(ssh)"},
		{declared: specs{webSpec}, live: specs{"a 200 allow 22"}, flags: "keep=a", want: "note:exposed(a)"},
		{declared: specs{webSpec}, live: specs{"a 200 allow 22"}, flags: "external=a", want: "note:exposed(a)"},
		{declared: specs{office}, live: specs{"ssh 200 allow 22"}, flags: "", want: "error:exposed(ssh)"},
		{declared: specs{"ssh 200 allow 22"}, live: specs{"SSH 201 allow 22"}, flags: "", want: "note:exposed(SSH)"}, // other drift
		{declared: specs{"ssh 200 allow 22"}, live: specs{"ssh 200 allow 22,3389"}, flags: "", want: "error:exposed(ssh)"},
		{declared: specs{"all 200 allow 1-100", "no 100 deny 1-30"}, live: specs{"all 200 allow 1-100"}, flags: "", want: "error:exposed(all)"},
		{declared: specs{webSpec}, live: specs{"a 200 allow 22 from=11.0.0.0/8", "b 201 allow 22 from=12.0.0.0/8"}, flags: "", want: "error:exposed(a) error:exposed(b)"},
		{declared: specs{webSpec}, live: specs{"a 200 allow 22 from=11.0.0.0/8", "b 201 allow 23 from=12.0.0.0/8"}, flags: "", want: ""},
	} {
		g := planFor(t, c.live, c.flags, declaring(c.declared...).folder(t))
		same(t, words(c.live), findingLine(g, "exposed"), c.want)
	}
}
