package config

import (
	"cmp"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/check"
	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
	"github.com/nsgtidy/nsgtidy/migrate/textfile"
)

const (
	configName    = ".nsgtidy.yaml"
	configVersion = 1
)

// configFile is a .nsgtidy.yaml.
type configFile struct {
	// Version may be left out, and is then 1.
	Version   int                   `yaml:"version"`
	Terraform listOf[sourceEntry]   `yaml:"terraform"`
	Keep      listOf[globEntry]     `yaml:"keep"`
	External  listOf[globEntry]     `yaml:"external"`
	Legacy    listOf[globEntry]     `yaml:"legacy"`
	Contracts listOf[contractEntry] `yaml:"contracts"`
	Waive     listOf[waiverEntry]   `yaml:"waive"`
}

// readConfig returns what a file says: a policy that is checked, and its terraform list.
func readConfig(path string) (spec policy.Spec, sources []sourceEntry, err error) {
	text, err := textfile.ReadFile(path, maxYAML)
	if err != nil {
		return spec, nil, &nsg.Error{
			Message: "cannot read the configuration: " + err.Error(),
			Hint:    "check the path and its permissions", Err: err,
		}
	}
	c, err := parseConfig(text)
	if err != nil {
		hint := cmp.Or(nsg.Hint(err), `correct the file; the simplest is keep: ["office-*"]`)
		return spec, nil, &nsg.Error{Message: path + ": " + problemOf(err), Hint: hint, Err: err}
	}
	spec = c.policy(path)
	_, err = check.NewPolicy(spec)
	return spec, c.Terraform, err
}

func parseConfig(text []byte) (c configFile, err error) {
	root, err := parseDocument(text)
	if root == nil {
		return c, err
	}
	// A later version may have other keys, so its number is the news.
	if version := valueOf(root, "version"); version != nil && version.Decode(&c.Version) == nil {
		if c.Version < 0 || c.Version > configVersion {
			return c, fmt.Errorf("it has format version %d, and this nsgtidy reads up to %d", c.Version, configVersion)
		}
	}
	if err := decodeKeys(root, &c); err != nil {
		return c, err
	}
	for _, list := range []listOf[globEntry]{c.External, c.Legacy} {
		for _, e := range list {
			if e.Owner != "" || e.Ticket != "" || e.Expires != "" {
				return c, fmt.Errorf("%s has an owner, a ticket or an expiry, which only keep and waive take", e.Glob)
			}
		}
	}
	return c, nil
}

func (c configFile) policy(file string) policy.Spec {
	globs := func(entries []globEntry) (globs []policy.Glob) {
		for _, e := range entries {
			globs = append(globs, e.glob(file))
		}
		return globs
	}
	p := policy.Spec{Keep: globs(c.Keep), External: globs(c.External), Legacy: globs(c.Legacy)}
	for _, e := range c.Contracts {
		p.Contracts = append(p.Contracts, e.contract(file))
	}
	for _, e := range c.Waive {
		p.Waivers = append(p.Waivers, e.waiver(file))
	}
	return p
}

// globEntry is a bare glob, or a glob with its groups and its reason.
type globEntry struct {
	Glob    string         `yaml:"glob"`
	Groups  listOf[string] `yaml:"groups"`
	Reason  string         `yaml:"reason"`
	Owner   string         `yaml:"owner"`
	Ticket  string         `yaml:"ticket"`
	Expires string         `yaml:"expires"`
}

func (e *globEntry) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		return node.Decode(&e.Glob)
	}
	type fields globEntry
	if err := decodeKeys(node, (*fields)(e)); err != nil {
		return err
	}
	if e.Glob == "" {
		return fmt.Errorf("line %d: an entry has no glob", node.Line)
	}
	return checkLimits(node, "groups")
}

func (e globEntry) glob(file string) policy.Glob {
	return policy.Glob{
		Pattern: e.Glob, Groups: e.Groups, File: file,
		Reason: strings.TrimSpace(e.Reason), Owner: e.Owner, Ticket: e.Ticket, Expires: e.Expires,
	}
}

type waiverEntry struct {
	Code    string         `yaml:"code"`
	Rules   listOf[string] `yaml:"rules"`
	Groups  listOf[string] `yaml:"groups"`
	Reason  string         `yaml:"reason"`
	Owner   string         `yaml:"owner"`
	Ticket  string         `yaml:"ticket"`
	Expires string         `yaml:"expires"`
}

func (e *waiverEntry) UnmarshalYAML(node *yaml.Node) error {
	type fields waiverEntry
	return cmp.Or(decodeKeys(node, (*fields)(e)), checkLimits(node, "rules", "groups"))
}

func (e waiverEntry) waiver(file string) policy.Waiver {
	return policy.Waiver{
		Code: e.Code, Rules: e.Rules, Groups: e.Groups, File: file,
		Approval: nsg.Approval{
			Reason: strings.TrimSpace(e.Reason), Owner: e.Owner, Ticket: e.Ticket, Expires: e.Expires,
		},
	}
}

// contractEntry has either Allow or Deny. The last three keys may stand here or in there.
type contractEntry struct {
	Name      string         `yaml:"name"`
	Groups    listOf[string] `yaml:"groups"`
	Allow     *flowsEntry    `yaml:"allow"`
	Deny      *flowsEntry    `yaml:"deny"`
	Direction nsg.Direction  `yaml:"direction"`
	Protocol  nsg.Protocol   `yaml:"protocol"`
	To        listOf[string] `yaml:"to"`
}

func (e *contractEntry) UnmarshalYAML(node *yaml.Node) error {
	type fields contractEntry
	if err := decodeKeys(node, (*fields)(e)); err != nil {
		return err
	}
	if (e.Allow == nil) == (e.Deny == nil) {
		return fmt.Errorf("line %d: a contract takes either allow or deny; write two for both", node.Line)
	}
	flows := valueOf(node, "deny")
	if e.Allow != nil {
		flows = valueOf(node, "allow")
	}
	for _, key := range []string{"direction", "protocol", "to"} {
		if valueOf(node, key) != nil && valueOf(flows, key) != nil {
			return fmt.Errorf("line %d: the contract has %s twice", node.Line, key)
		}
	}
	return checkLimits(node, "groups", "to")
}

func (e contractEntry) contract(file string) policy.Contract {
	flows := e.Deny
	access := nsg.Deny
	if e.Allow != nil {
		flows = e.Allow
		access = nsg.Allow
	}
	return policy.Contract{
		Name: e.Name, Groups: e.Groups, Access: access, File: file,
		Direction: cmp.Or(e.Direction, flows.Direction), Protocol: cmp.Or(e.Protocol, flows.Protocol),
		Ports: flows.Ports, From: flows.From, Except: flows.Except, To: append(e.To, flows.To...),
	}
}

// flowsEntry is the flows that a contract is about.
type flowsEntry struct {
	Ports     listOf[string] `yaml:"ports"`
	From      listOf[string] `yaml:"from"`
	Except    listOf[string] `yaml:"except"`
	To        listOf[string] `yaml:"to"`
	Direction nsg.Direction  `yaml:"direction"`
	Protocol  nsg.Protocol   `yaml:"protocol"`
}

func (e *flowsEntry) UnmarshalYAML(node *yaml.Node) error {
	type fields flowsEntry
	return cmp.Or(decodeKeys(node, (*fields)(e)), checkLimits(node, "ports", "from", "to"))
}
