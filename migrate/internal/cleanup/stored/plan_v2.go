package stored

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

type planV2 struct {
	header
	Policy policyV2  `json:"policy"`
	Groups []groupV2 `json:"groups"`
}

type policyV2 struct {
	Keep          []globV2     `json:"keep"`
	External      []globV2     `json:"external"`
	Legacy        []globV2     `json:"legacy"`
	Prune         bool         `json:"prune"`
	AllowClose    []string     `json:"allowClose"`
	AllowOpen     []string     `json:"allowOpen"`
	AllowInUse    []string     `json:"allowInUse,omitempty"`
	Constellation bool         `json:"constellation"`
	DebugCluster  bool         `json:"debugCluster"`
	Contracts     []contractV2 `json:"contracts,omitempty"`
	Waivers       []waiverV2   `json:"waivers,omitempty"`
	ConfigDirs    []string     `json:"configDirs,omitempty"`
}

type globV2 struct {
	Pattern string   `json:"pattern"`
	Groups  []string `json:"groups,omitempty"`
	Sources []string `json:"sources,omitempty"`
	Reason  string   `json:"reason,omitempty"`
	File    string   `json:"file,omitempty"`
	Owner   string   `json:"owner,omitempty"`
	Ticket  string   `json:"ticket,omitempty"`
	Expires string   `json:"expires,omitempty"`
}

type contractV2 struct {
	Name      string        `json:"name"`
	Groups    []string      `json:"groups,omitempty"`
	Access    nsg.Access    `json:"access"`
	Direction nsg.Direction `json:"direction,omitempty"`
	Protocol  nsg.Protocol  `json:"protocol,omitempty"`
	Ports     []string      `json:"ports,omitempty"`
	From      []string      `json:"from,omitempty"`
	To        []string      `json:"to,omitempty"`
	Except    []string      `json:"except,omitempty"`
	File      string        `json:"file,omitempty"`
}

type waiverV2 struct {
	Code    string   `json:"code"`
	Rules   []string `json:"rules,omitempty"`
	Groups  []string `json:"groups,omitempty"`
	Sources []string `json:"sources,omitempty"`
	nsg.Approval
	File string `json:"file,omitempty"`
}

type groupV2 struct {
	Delete   []string       `json:"delete"`
	Refused  []string       `json:"refused,omitempty"`
	Declared ownerV2        `json:"declared"`
	Usage    []usageV2      `json:"usage,omitempty"`
	Group    jsontext.Value `json:"group"`
}

type ownerV2 struct {
	Certainty string    `json:"certainty"`
	Sources   []string  `json:"sources,omitempty"`
	Mixed     bool      `json:"mixed,omitzero"`
	Locked    bool      `json:"locked,omitzero"`
	Deposed   bool      `json:"deposed,omitzero"`
	Claims    []claimV2 `json:"claims"`
}

type claimV2 struct {
	Kind            string   `json:"kind"`
	Name            string   `json:"name,omitempty"`
	Source          string   `json:"source,omitempty"`
	Address         string   `json:"address,omitempty"`
	File            string   `json:"file,omitempty"`
	Line            int      `json:"line,omitzero"`
	ValuesFromState bool     `json:"valuesFromState,omitzero"`
	Destroyed       bool     `json:"destroyed,omitzero"`
	OnlyProtects    bool     `json:"onlyProtects,omitzero"`
	Sensitive       []string `json:"sensitive,omitempty"`
	Rule            *ruleV1  `json:"rule,omitzero"`
}

type usageV2 struct {
	Rule     string    `json:"rule"`
	Verdict  string    `json:"verdict"`
	Reason   string    `json:"reason"`
	Hits     int64     `json:"hits"`
	Bytes    int64     `json:"bytes"`
	LastSeen time.Time `json:"lastSeen,omitzero"`
	Cut      int64     `json:"cut"`
}
