package stored

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/policy"
	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// If a type redeclares a field of the type that it embeds, the JSON uses the outer field.

type planV3 struct {
	header
	Policy  policyV3   `json:"policy"`
	Sources []sourceV3 `json:"sources,omitempty"`
	Groups  []groupV3  `json:"groups"`
}

type policyV3 struct {
	policyV2
	Duplicates  bool         `json:"duplicates"`
	Decisions   []decisionV3 `json:"decisions,omitempty"`
	OnlyDecided bool         `json:"onlyDecided,omitzero"`
	LeftOut     []string     `json:"leftOut,omitempty"`
}

type decisionV3 struct {
	NSG      nsg.ID             `json:"nsg"`
	Rule     string             `json:"rule"`
	Shown    policy.Fingerprint `json:"fingerprint"`
	Choice   policy.Choice      `json:"choice"`
	Reason   string             `json:"reason,omitempty"`
	Approver string             `json:"approver,omitempty"`
	Ticket   string             `json:"ticket,omitempty"`
	File     string             `json:"file"`
	Row      int                `json:"row"`
}

type sourceV3 struct {
	Path          string   `json:"path"`
	Environment   string   `json:"environment,omitempty"`
	Workspace     string   `json:"workspace,omitempty"`
	State         string   `json:"state,omitempty"`
	VarFiles      []string `json:"varFiles,omitempty"`
	BackendConfig []string `json:"backendConfig,omitempty"`
}

type groupV3 struct {
	Delete     []string       `json:"delete"`
	Refused    []string       `json:"refused,omitempty"`
	Declared   ownerV3        `json:"declared"`
	LeftBehind []leftBehindV3 `json:"leftBehind,omitempty"`
	// OnceSensitive maps a rule's name to the fields that an old commit marked sensitive.
	OnceSensitive map[string][]string `json:"onceSensitive,omitempty"`
	Usage         []usageV2           `json:"usage,omitempty"`
	Group         jsontext.Value      `json:"group"`
}

type ownerV3 struct {
	ownerV2
	// Resource locates the NSG's own Terraform resource.
	Resource originV3  `json:"resource,omitzero"`
	Claims   []claimV3 `json:"claims"`
}

type originV3 struct {
	Source  string `json:"source"`
	Address string `json:"address"`
	File    string `json:"file,omitempty"`
	Line    int    `json:"line,omitzero"`
}

type claimV3 struct {
	claimV2
	// Unknown names the fields of Rule that hold the live value, because the declared value is unknown or sensitive.
	Unknown   []string `json:"unknown,omitempty"`
	FromState []string `json:"fromState,omitempty"`
	Planned   bool     `json:"planned,omitzero"`
	Expected  bool     `json:"expected,omitzero"`
}

type leftBehindV3 struct {
	Rule    string `json:"rule"`
	Commit  string `json:"commit,omitempty"`
	Date    string `json:"date,omitempty"`
	Subject string `json:"subject,omitempty"`
	File    string `json:"file"`
}

func (p planV2) upgrade() planV3 {
	next := planV3{header: p.header, Policy: policyV3{policyV2: p.Policy}}
	for _, g := range p.Groups {
		owner := ownerV3{ownerV2: g.Declared}
		owner.Claims = lists.Map(g.Declared.Claims, func(c claimV2) claimV3 { return claimV3{claimV2: c} })
		next.Groups = append(next.Groups, groupV3{
			Delete: g.Delete, Refused: g.Refused, Declared: owner, Usage: g.Usage, Group: g.Group,
		})
	}
	return next
}
