package conformance

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
)

// question is asked of a new group with the rules a and b, which differ only in name and priority.
type question struct {
	text string
	ask  func(*probe) (answer string)
}

var questions = []question{
	{"clean and restore, rule by rule", func(p *probe) string { return p.cleanAndRestore(false) }},
	{"clean and restore, --atomic", func(p *probe) string { return p.cleanAndRestore(true) }},

	{"rule DELETE, stale If-Match", func(p *probe) string {
		return p.write(http.MethodDelete, p.rule("a"), "", "If-Match", p.staleEtag()) + "; " + p.rules()
	}},
	{"rule DELETE, current If-Match", func(p *probe) string {
		return p.write(http.MethodDelete, p.rule("a"), "", "If-Match", p.read().Etag) + "; " + p.rules()
	}},
	{"rule PUT, stale If-Match", func(p *probe) string {
		return p.write(http.MethodPut, p.rule("a"), ruleJSON("a", 200, ""), "If-Match", p.staleEtag())
	}},
	{"rule PUT, If-None-Match, name taken", func(p *probe) string {
		return p.write(http.MethodPut, p.rule("a"), ruleJSON("a", 200, ""), "If-None-Match", "*")
	}},
	{"NSG PUT, stale If-Match", func(p *probe) string {
		return p.write(http.MethodPut, p.group(), p.groupJSON(ownTags, bothRules), "If-Match", p.staleEtag())
	}},
	{"NSG PUT, stale etag in the body", func(p *probe) string {
		etag := fmt.Sprintf(`"etag":%q,`, p.staleEtag())
		return p.write(http.MethodPut, p.group(), p.groupJSON(etag+ownTags, bothRules))
	}},
	{"NSG PUT, If-Match, NSG deleted", func(p *probe) string {
		etag := p.read().Etag
		p.prepare(http.MethodDelete, p.group(), "")
		return p.write(http.MethodPut, p.group(), p.groupJSON(ownTags, bothRules), "If-Match", etag)
	}},
	{"NSG GET, stale If-Match", func(p *probe) string {
		return p.send(http.MethodGet, p.group(), "", "If-Match", p.staleEtag()).String()
	}},
	{"poll with the write's If-Match", func(p *probe) string {
		etag := p.read().Etag
		deletion := p.need(p.send(http.MethodDelete, p.rule("a"), ""))
		defer p.await(deletion)
		return p.send(http.MethodGet, deletion.header.Get("Azure-AsyncOperation"), "", "If-Match", etag).String()
	}},

	{"DELETE of a missing rule", func(p *probe) string { return p.write(http.MethodDelete, p.rule("c"), "") }},
	{"Retry-After of a rule DELETE", func(p *probe) string {
		deletion := p.need(p.send(http.MethodDelete, p.rule("a"), ""))
		p.await(deletion)
		return cmp.Or(deletion.header.Get("Retry-After"), "none")
	}},
	{"GET of a rule during its DELETE (a race)", func(p *probe) string {
		defer p.await(p.need(p.send(http.MethodDelete, p.rule("a"), "")))
		r := p.send(http.MethodGet, p.rule("a"), "")
		return strings.TrimSpace(r.String() + " " + r.Properties.ProvisioningState)
	}},
	{"rule PUT during a DELETE (a race)", func(p *probe) string {
		deletion := p.need(p.send(http.MethodDelete, p.rule("a"), ""))
		put := p.write(http.MethodPut, p.rule("c"), ruleJSON("c", 102, ""))
		return put + "; DELETE " + p.await(deletion) + "; " + p.rules()
	}},

	{"NSG PUT of what a GET gave", func(p *probe) string {
		before := p.read()
		status := p.write(http.MethodPut, p.group(), before.body)
		return fmt.Sprint(status, "; etag kept: ", p.read().Etag == before.Etag)
	}},
	{"NSG PUT without securityRules", func(p *probe) string {
		return p.write(http.MethodPut, p.group(), p.groupJSON(ownTags, "")) + "; " + p.rules()
	}},
	{"NSG PUT without tags", func(p *probe) string {
		status := p.write(http.MethodPut, p.group(), p.groupJSON("", bothRules))
		return fmt.Sprint(status, "; kept: ", p.read().Tags["made-by"] != "")
	}},
	{"NSG PUT without flushConnection", func(p *probe) string {
		status := p.write(http.MethodPut, p.group(), p.groupJSON(ownTags, `"flushConnection":true,`+bothRules))
		if !p.read().Properties.FlushConnection {
			return "it cannot be set: " + status
		}
		status = p.write(http.MethodPut, p.group(), p.groupJSON(ownTags, bothRules))
		return fmt.Sprint(status, "; kept: ", p.read().Properties.FlushConnection)
	}},
	{"rule PUT, name in another case", func(p *probe) string {
		return p.write(http.MethodPut, p.rule("A"), ruleJSON("A", 200, "")) + "; " + p.rules()
	}},
	{"rule PUT, name ends in a dot", func(p *probe) string {
		return p.write(http.MethodPut, p.rule("c."), ruleJSON("c.", 102, ""))
	}},

	spelling("source Any", `"sourceAddressPrefix":"Any"`),
	spelling("source ::/0", `"sourceAddressPrefix":"::/0"`),
	spelling("source 10.0.0.1-10.0.0.9", `"sourceAddressPrefix":"10.0.0.1-10.0.0.9"`),
	spelling("source with host bits", `"sourceAddressPrefix":"10.0.0.68/27"`),
	spelling("sources that overlap", `"sourceAddressPrefix":"","sourceAddressPrefixes":["10.0.0.0/8","10.0.0.9"]`),
	spelling("a source and a list of them", `"sourceAddressPrefixes":["10.1.0.0/24"]`),
	spelling("no source", `"sourceAddressPrefix":""`),
	spelling("IPv4 source, IPv6 destination", `"destinationAddressPrefix":"fd00::/64"`),
	spelling("port any", `"destinationPortRange":"any"`),
	spelling("ports 0-65535", `"destinationPortRange":"0-65535"`),
	spelling("a port and a list of them", `"destinationPortRanges":["8444"]`),
	spelling("ICMP without a port", `"protocol":"Icmp","destinationPortRange":""`),
	spelling("an unknown protocol", `"protocol":"Sctp"`),
	spelling("Allow to AzurePlatformDNS", toPlatformDNS+`"sourceAddressPrefix":"*"`),
	spelling("Deny of one port to it", toPlatformDNS+`"access":"Deny","sourceAddressPrefix":"*"`),
	spelling("Deny of one source to it", toPlatformDNS+`"access":"Deny","protocol":"*","destinationPortRange":"*"`),
}

const toPlatformDNS = `"direction":"Outbound","destinationAddressPrefix":"AzurePlatformDNS",`

// spelling asks whether a rule with these properties is taken, and how it reads back.
func spelling(text, properties string) question {
	return question{"rule with " + text, func(p *probe) string {
		status := p.write(http.MethodPut, p.rule("c"), ruleJSON("c", 102, properties))
		stored := p.send(http.MethodGet, p.rule("c"), "")
		if !stored.succeeded() {
			return status
		}
		return fmt.Sprintf("%s; from %s to port %s", status, stored.Properties.SourceAddressPrefix, stored.Properties.DestinationPortRange)
	}}
}
