package flowlog

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
)

// Record holds the flows that one network interface logged in one minute.
type Record struct {
	// Interface is the MAC address.
	Interface string
	// Time is when the record was written, in seconds since 1970.
	Time int64
	// InNSGFlowLog is false for a record of a virtual network flow log.
	InNSGFlowLog bool
	Batches      []Batch
}

// Batch holds the tuples that a record attributes to one rule.
type Batch struct {
	// Group identifies the NSG: its resource id (in upper or lower case), its GUID, or "unspecified".
	Group string
	// Rule is the logged rule name without its prefix "UserRule_" or "DefaultRule_".
	Rule   string
	Tuples []Tuple
}

// ByPlatform reports whether Azure's platform, and not an NSG, decided the flows.
func (b Batch) ByPlatform() bool {
	return strings.EqualFold(b.Rule, "PlatformRule") && !b.NamesNSG()
}

// NamesNSG reports whether Group may be an NSG's id or GUID.
func (b Batch) NamesNSG() bool {
	return strings.Trim(b.Group, "0-") != "" && !strings.EqualFold(b.Group, "unspecified")
}

// recordJSON is a record's frame (see [decoder]), in which each list of tuples is an index into [decoder.lists].
type recordJSON struct {
	Time     time.Time `json:"time"`
	Category string    `json:"category"`
	MAC      string    `json:"macAddress"`

	// Virtual network flow logs: version 4.
	FlowRecords struct {
		Flows []struct {
			Group string `json:"aclID"`
			Rules []struct {
				Rule   string `json:"rule"`
				Tuples *uint  `json:"flowTuples"`
			} `json:"flowGroups"`
		} `json:"flows"`
	} `json:"flowRecords"`

	// NSG flow logs: versions 1 and 2.
	Group      string `json:"resourceId"`
	Properties struct {
		Flows []struct {
			Rule       string `json:"rule"`
			Interfaces []struct {
				MAC    string `json:"mac"`
				Tuples *uint  `json:"flowTuples"`
			} `json:"flows"`
		} `json:"flows"`
	} `json:"properties"`
}

const nsgCategory = "NetworkSecurityGroupFlowEvent"

// errNoFlows rejects a record that lacks its list of flows. The flows may be in an unknown field, so the record
// must not count as a minute without traffic.
var errNoFlows = errors.New("a record lacks its list of flows")

// decode reads one element of "records". In an NSG flow log, one element may
// hold several interfaces.
func (d *decoder) decode(data []byte) ([]Record, error) {
	in, err := d.unmarshal(data)
	if err != nil {
		return nil, err
	}
	readRecords := d.networkRecords
	switch in.Category {
	case "FlowLogFlowEvent":
	case nsgCategory:
		readRecords = d.nsgRecords
	case "":
		return nil, errNoFlowLog
	default:
		return nil, fmt.Errorf("%w: it has a record of the category %.60q", errNoFlowLog, in.Category)
	}
	if t := in.Time.Unix(); t < earliestTime || t > latestTime {
		return nil, errors.New("a record has no time, or a wrong one")
	}
	return readRecords(in)
}

func (d *decoder) networkRecords(in *recordJSON) ([]Record, error) {
	if in.FlowRecords.Flows == nil {
		return nil, errNoFlows
	}
	record := in.newRecord(in.MAC)
	record.Batches = make([]Batch, 0, len(d.lists))
	for _, flows := range in.FlowRecords.Flows {
		if flows.Rules == nil {
			return nil, errNoFlows
		}
		for _, rule := range flows.Rules {
			if err := d.addBatch(&record, flows.Group, rule.Rule, rule.Tuples); err != nil {
				return nil, err
			}
		}
	}
	return []Record{record}, nil
}

func (d *decoder) nsgRecords(in *recordJSON) ([]Record, error) {
	if in.Properties.Flows == nil {
		return nil, errNoFlows
	}
	var records []Record
	for _, rule := range in.Properties.Flows {
		if rule.Interfaces == nil {
			return nil, errNoFlows
		}
		for _, flows := range rule.Interfaces {
			record := in.newRecord(cmp.Or(flows.MAC, in.MAC))
			if err := d.addBatch(&record, in.Group, rule.Rule, flows.Tuples); err != nil {
				return nil, err
			}
			records = append(records, record)
		}
	}
	if len(records) == 0 && in.MAC != "" {
		// A minute without traffic still shows that the NSG was logged.
		idle := in.newRecord(in.MAC)
		idle.Batches = []Batch{{Group: in.Group}}
		records = append(records, idle)
	}
	return records, nil
}

func (in *recordJSON) newRecord(mac string) Record {
	return Record{Interface: strings.ToUpper(mac), Time: in.Time.Unix(), InNSGFlowLog: in.Category == nsgCategory}
}

func (d *decoder) addBatch(r *Record, group, rule string, list *uint) error {
	switch {
	case list == nil || *list >= uint(len(d.lists)):
		return errNoFlows
	case group == "":
		return errors.New("a record does not say which NSG its flows passed")
	}
	r.Batches = append(r.Batches, Batch{Group: group, Rule: RuleName(rule), Tuples: d.lists[*list]})
	return nil
}

// RuleName strips the prefix "UserRule_" or "DefaultRule_" from a logged rule name.
func RuleName(logged string) string {
	kind, name, _ := strings.Cut(logged, "_")
	if strings.EqualFold(kind, "UserRule") || strings.EqualFold(kind, "DefaultRule") {
		return name
	}
	return logged
}
