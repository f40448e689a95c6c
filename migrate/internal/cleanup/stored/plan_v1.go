package stored

import (
	"github.com/go-json-experiment/json/jsontext"

	"github.com/nsgtidy/nsgtidy/migrate/internal/judge/declared"
)

type planV1 struct {
	header
	// Version 2 only added fields to the policy, so policyV2 can read version 1 too.
	Policy policyV2 `json:"policy"`
	Groups []struct {
		Delete   []string       `json:"delete"`
		Refused  []string       `json:"refused"`
		Declared ownerV1        `json:"declared"`
		Group    jsontext.Value `json:"group"`
	} `json:"groups"`
}

type ownerV1 struct {
	// Known is set if some Terraform source has the NSG. Absent is set if there are sources, but none has the NSG.
	Known      bool     `json:"known"`
	Absent     bool     `json:"absent"`
	Sources    []string `json:"sources"`
	Standalone []ruleV1 `json:"standalone"`
	Inline     []ruleV1 `json:"inline"`
	// Reserved holds the names of declared rules whose values are unknown. Unapplied holds the
	// addresses of rule resources that the state lacks, and whose rule names are unknown.
	Reserved  []string `json:"reserved"`
	Unapplied []string `json:"unapplied"`
	HCLSeen   bool     `json:"hclSeen"`
	Enforced  bool     `json:"enforced"`
	Ignored   bool     `json:"ignored"`
	// MirrorTrusted is set if Inline may include undeclared live rules, and InlineUnseen if it may be incomplete.
	MirrorTrusted bool `json:"mirrorTrusted"`
	InlineUnseen  bool `json:"inlineUnseen"`
	Locked        bool `json:"locked"`
	Deposed       bool `json:"deposed"`
}

type ruleV1 struct {
	Name             string   `json:"name"`
	Description      string   `json:"description"`
	Priority         int      `json:"priority"`
	Direction        string   `json:"direction"`
	Access           string   `json:"access"`
	Protocol         string   `json:"protocol"`
	Source           []string `json:"source"`
	SourcePorts      []string `json:"sourcePorts"`
	Destination      []string `json:"destination"`
	DestinationPorts []string `json:"destinationPorts"`
}

func (p planV1) upgrade() planV2 {
	next := planV2{header: p.header, Policy: p.Policy}
	for _, g := range p.Groups {
		next.Groups = append(next.Groups, groupV2{
			Delete: g.Delete, Refused: g.Refused, Declared: g.Declared.upgrade(), Group: g.Group,
		})
	}
	return next
}

func (o ownerV1) upgrade() ownerV2 {
	next := ownerV2{
		Certainty: string(o.certainty()), Sources: o.Sources,
		Mixed: o.Enforced && len(o.Standalone) > 0, Locked: o.Locked, Deposed: o.Deposed,
	}
	inline := declared.Inline
	if o.MirrorTrusted {
		inline = declared.Mirrored
	}
	for _, r := range o.Standalone {
		next.Claims = append(next.Claims, claimV2{Kind: string(declared.Standalone), Name: r.Name, Rule: &r})
	}
	for _, r := range o.Inline {
		next.Claims = append(next.Claims, claimV2{Kind: string(inline), Name: r.Name, Rule: &r})
	}
	for _, name := range o.Reserved {
		next.Claims = append(next.Claims, claimV2{Kind: string(declared.Standalone), Name: name})
	}
	for _, address := range o.Unapplied {
		next.Claims = append(next.Claims, claimV2{Kind: string(declared.Unapplied), Address: address})
	}
	return next
}

func (o ownerV1) certainty() declared.Certainty {
	switch {
	case o.Absent:
		return declared.NotInSources
	case !o.Known:
		return declared.NoSource
	case o.Ignored:
		return declared.InlineIgnored
	case o.HCLSeen && o.MirrorTrusted:
		return declared.NamesFromMirror
	case o.HCLSeen:
		return declared.Certain
	case o.MirrorTrusted:
		return declared.MirrorOnly
	case o.InlineUnseen:
		return declared.StandaloneOnly
	}
	return declared.PlanOnly
}
