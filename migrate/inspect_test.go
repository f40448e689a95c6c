package migrate_test

import (
	"strings"
	"testing"
)

func TestShadowed(t *testing.T) {
	const www = "www 300 allow 80-81"
	for _, c := range []struct {
		name        string
		others      specs
		flags, want string
	}{
		{"by one rule", specs{"a 100 allow 1-1000"}, "", "www a"},
		{"by two together", specs{"a 100 allow 80", "b 101 deny 81"}, "", "www a b"},
		{"by an orphan with the other access", specs{"a 100 deny 80-81"}, "legacy=a", "www a"},
		{"by an orphan and a lasting rule together", specs{"a 100 allow 80", "b 101 allow 81"}, "legacy=a", "www a b"},
		{"still after the cleanup", specs{"old 100 allow 80-81", "a 101 allow 1-1000"}, "", "www a"},
		{"by its predecessor", specs{"old 100 allow 80-81"}, "", ""},
		{"by a kept rule", specs{"a 100 allow 1-1000"}, "keep=a", ""},
		{"in part", specs{"a 100 allow 80"}, "", ""},
		{"only possibly", specs{"a 100 deny 80-81 from=Internet"}, "", ""},
		{"only for IPv4", specs{"a 100 deny 80-81 from=0.0.0.0/0"}, "", ""},
		{"by a later rule", specs{"a 400 deny 80-81"}, "", ""},
	} {
		if c.want != "" {
			c.want = "warning:shadowed(" + c.want + ")"
		}
		same(t, c.name, findingLine(planFor(t, c.others.with(www), c.flags, declaring(www).folder(t)), "shadowed"), c.want)
	}
}

func TestOverridesDeclared(t *testing.T) {
	declared := specs{"www 300 allow 80 from=10.0.0.0/8", "wall 301 deny 25 from=Internet"}
	source := declaring(declared...).folder(t)
	for _, c := range []struct{ other, flags, want string }{
		{"a 100 deny 80", "", "a www"},
		{"a 100 deny 80 from=10.1.2.3", "legacy=a", "a www"},
		{"a 100 allow 25", "", "a wall"},
		{"a 100 allow 25 from=8.8.8.8", "", "a wall"},
		{"a 100 allow 25 from=10.1.2.3", "", ""},
		{"a 100 deny 80 from=Storage", "", ""},
		{"a 100 deny 80 from=192.168.0.0/16", "", ""},
		{"a 100 allow 80", "", ""},
		{"a 400 deny 80", "", ""},
		{"a 100 deny 80", "keep=a", ""},
		{jitRule + " 100 deny 80", "", ""},
	} {
		if c.want != "" {
			c.want = "error:overrides-declared(" + c.want + ")"
		}
		same(t, c.other+" "+c.flags, findingLine(planFor(t, declared.with(c.other), c.flags, source), "overrides-declared"), c.want)
	}
}

func TestExamplesInFindingsSayWhatTheyAssume(t *testing.T) {
	const www, flow = "www 300 allow 80", "tcp 203.0.113.7:49152 -> 10.0.0.4:80"
	source := declaring(www).folder(t)
	for _, c := range []struct {
		others     specs
		code, want string
	}{
		{specs{"a 200 deny 80"}, "overrides-declared", flow + "."},
		{specs{"a 200 deny 80 from=Internet"}, "overrides-declared", flow + "."},
		{specs{"a 200 deny 80 from=Storage"}, "overrides-declared", flow + " (if the source is in Storage)."},
		{specs{"old 100 allow 80", "a 200 deny 80 from=111"}, "breaks-declared", flow + ` (if the source is in 111): "a" is ahead of it.`},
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
		{specs{"a 200 allow 22"}, "", "SSH (tcp/22)"},
		{specs{"a 200 allow 3389 from=INTERNET proto=*"}, "legacy=a", "RDP (tcp/3389, udp/3389)"},
		{specs{"a 200 allow 5950-6400 from=0.0.0.0/0"}, "", "WinRM (tcp/5985, tcp/5986), Redis (tcp/6379)"},
		{specs{"a 200 allow 10250"}, "", "kubelet (tcp/10250)"},
		{specs{"a 200 allow 2379"}, "", "etcd (tcp/2379)"},
		{specs{"a 200 allow 2383,2484,8140"}, "", "Puppet (tcp/8140), Analysis Services (tcp/2383), Oracle (tcp/2484)"},
		{specs{"a 200 allow 25,53,110,3000,6443,8000,8080,8888,9000,9090"}, "", ""},
		{specs{"a 200 allow 22 from=AzureCloud"}, "", "SSH (tcp/22)"},
		{specs{"a 200 allow 22 from=azurecloud.westeurope"}, "", "SSH (tcp/22)"},
		{specs{"a 200 allow 22 from=AzureCloud.westeurope", "b 100 deny 22 from=AzureCloud"}, "", ""},
		{specs{"a 200 allow 22 from=AzureCloud", "b 100 deny 22 from=Internet"}, "", ""},
		{specs{"a 200 allow 22", "b 100 deny 22 from=AzureCloud"}, "", "SSH (tcp/22)"},
		{specs{"a 200 allow 22 from=GatewayManager"}, "", ""},
		{specs{"a 200 allow 445 from=::/0"}, "", "SMB (tcp/445)"},
		{specs{"a 200 allow 3306-3389", "b 100 deny 3389"}, "", "MySQL (tcp/3306)"},
		{specs{"a 200 allow 22", "b 100 deny 22 from=8.8.8.8"}, "", "SSH (tcp/22)"},
		{specs{"a 200 allow 22", "b 100 deny 22 from=Internet"}, "", ""},
		{specs{"a 200 allow 22 from=8.8.8.8"}, "", ""},
		{specs{"a 200 allow 22 from=VirtualNetwork"}, "", ""},
		{specs{"a 200 allow 22 proto=Udp"}, "", ""},
		{specs{"a 200 allow 22 dir=Outbound"}, "", ""},
		{specs{"a 200 allow 443"}, "", ""},
		{specs{"a 200 deny 22"}, "", ""},
		{specs{"a 200 allow 161 proto=Udp"}, "", "SNMP (udp/161)"},
		{specs{"a 200 allow 23 from=0.0.0.0/1,128.0.0.0/1"}, "", "Telnet (tcp/23)"},
		{specs{"a 200 allow 22 from=11.0.0.0/8,12.0.0.1"}, "", "SSH (tcp/22)"},
		{specs{"a 200 allow 22 from=11.0.0.0/8"}, "", ""},
		{specs{"a 200 allow 22 from=10.0.0.0/7"}, "", ""}, // half of it is private
		{specs{"a 200 allow 22 from=2a00::/15"}, "", "SSH (tcp/22)"},
		{specs{"a 200 allow 22 from=2a00::/16"}, "", ""},
		{specs{"a 200 allow 22", "office 100 allow 22 from=198.51.100.0/24"}, "", "SSH (tcp/22)"},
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
		{specs{"ssh 200 allow 22"}, specs{"ssh 200 allow 22"}, "", "note:exposed(ssh)"},
		{specs{webSpec}, specs{"a 200 allow 22"}, "keep=a", "note:exposed(a)"},
		{specs{webSpec}, specs{"a 200 allow 22"}, "external=a", "note:exposed(a)"},
		{specs{office}, specs{"ssh 200 allow 22"}, "", "error:exposed(ssh)"},
		{specs{"ssh 200 allow 22"}, specs{"SSH 201 allow 22"}, "", "note:exposed(SSH)"}, // other drift
		{specs{"ssh 200 allow 22"}, specs{"ssh 200 allow 22,3389"}, "", "error:exposed(ssh)"},
		{specs{"all 200 allow 1-100", "no 100 deny 1-30"}, specs{"all 200 allow 1-100"}, "", "error:exposed(all)"},
		{specs{webSpec}, specs{"a 200 allow 22 from=11.0.0.0/8", "b 201 allow 22 from=12.0.0.0/8"}, "", "error:exposed(a) error:exposed(b)"},
		{specs{webSpec}, specs{"a 200 allow 22 from=11.0.0.0/8", "b 201 allow 23 from=12.0.0.0/8"}, "", ""},
	} {
		g := planFor(t, c.live, c.flags, declaring(c.declared...).folder(t))
		same(t, words(c.live), findingLine(g, "exposed"), c.want)
	}
}
