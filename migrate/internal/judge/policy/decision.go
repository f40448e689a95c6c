package policy

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nsgtidy/nsgtidy/migrate/internal/lists"
	"github.com/nsgtidy/nsgtidy/migrate/nsg"
)

// Choice is the decision that a rule's owner wrote in a decision sheet.
type Choice string

// The choices. A row that nobody has filled in is Undecided.
const (
	Undecided Choice = ""
	Delete    Choice = "delete"
	Keep      Choice = "keep"
	Adopt     Choice = "adopt"
)

// Decision is one row of a decision sheet.
type Decision struct {
	// NSG has no subscription if the sheet was made from an exported template.
	NSG  nsg.ID `json:"-"`
	Rule string `json:"-"`
	// Shown records the facts that the row showed to the person who decided.
	Shown Fingerprint `json:"-"`

	Choice   Choice `json:"choice" mask:"-"`
	Reason   string `json:"reason,omitempty"`
	Approver string `json:"approver,omitempty"`
	Ticket   string `json:"ticket,omitempty"`
	// File is the sheet, and Row is the row's number as a spreadsheet shows it.
	File string `json:"file"`
	Row  int    `json:"row"`
}

// IsStale reports whether the live rule has other values than the row showed. guid is the NSG's resourceGuid.
func (d *Decision) IsStale(live nsg.Rule, guid string) bool {
	return d.Shown.Rule != d.Shown.keyedAlike(Fingerprint{Rule: HashRule(d.NSG, live)}, guid).Rule
}

// Place names the row, as in "row 5 of rules.csv".
func (d *Decision) Place() string { return fmt.Sprintf("row %d of %s", d.Row, d.File) }

// String says who decided what, and why.
func (d *Decision) String() string {
	text := fmt.Sprintf("%q in %s", d.Choice, d.Place())
	if d.Approver != "" {
		text += ", approved by " + d.Approver
	}
	if d.Ticket != "" {
		text += ", ticket " + d.Ticket
	}
	if d.Reason != "" {
		text += ": " + d.Reason
	}
	return text
}

// Decisions indexes a decision sheet's rows by NSG and rule. A nil value has no rows.
type Decisions map[decisionKey]*Decision

type decisionKey struct {
	nsg  nsg.ID
	rule string
}

// NewDecisions indexes rows.
func NewDecisions(rows []Decision) Decisions {
	index := make(Decisions, len(rows))
	for i, row := range rows {
		index[decisionKey{row.NSG.Key(), strings.ToLower(row.Rule)}] = &rows[i]
	}
	return index
}

// Find returns the row for a rule, or nil.
func (index Decisions) Find(id nsg.ID, rule string) *Decision {
	if len(index) == 0 {
		return nil
	}
	key := decisionKey{id.Key(), strings.ToLower(rule)}
	if row := index[key]; row != nil {
		return row
	}
	key.nsg.Subscription = ""
	return index[key]
}

// Fingerprint records what a row of a decision sheet showed, so that the row's decision approves only that. Its
// text form is a stored format, which docs/formats.md describes.
type Fingerprint struct {
	// Rule is the result of [HashRule].
	Rule string
	// Changes has a hash for each change to traffic that the row showed.
	Changes []string
	// UsageDay is the day on which the flow logs were read, or zero.
	UsageDay time.Time
	// Cut is the number of logged flows that the row said the deletion would block. Peers holds the [HashPeers] of
	// their busiest remote addresses.
	Cut   int64
	Peers []string
	// UsageUnknown is set if the row said that the flow logs may miss some of the rule's traffic.
	UsageUnknown bool
	// IsKeyed is set on the result of [Fingerprint.Keyed].
	IsKeyed bool
}

const (
	fingerprintVersion = 1
	dayLayout          = "20060102"

	// maxUsageAge is how long the usage shown in a row remains valid as approval to block logged flows.
	maxUsageAge = 30 * 24 * time.Hour
)

// Hash returns a short hash of some texts, in hexadecimal digits.
func Hash(texts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", texts))
	return hex.EncodeToString(sum[:8])
}

// HashRule returns a hash of a rule's NSG, name and all its values.
func HashRule(id nsg.ID, r nsg.Rule) string {
	join := func(values []string) string { return strings.ToLower(strings.Join(values, ",")) }
	return Hash(id.Key().String(), r.Key(), r.Description, strconv.Itoa(r.Priority),
		string(r.Direction), string(r.Access), string(r.Protocol),
		join(r.Source.Values()), join(r.SourcePorts.Values()),
		join(r.Destination.Values()), join(r.DestinationPorts.Values()))
}

// HashPeers hashes remote addresses. The hashes are too short to recover the addresses from, since a saved plan
// must hold no personal data.
func HashPeers(peers []nsg.Tally) []string {
	return lists.Map(peers, func(peer nsg.Tally) string { return Hash(peer.Name)[:4] })
}

// Keyed rehashes each hash with the NSG's resourceGuid as a key. With a plain hash, anyone could recover a
// masked address or port by brute force. Whoever can read the GUID can read the rules anyway.
func (f Fingerprint) Keyed(guid string) Fingerprint {
	keyed := func(hash string) string {
		again := Hash(strings.ToLower(guid), hash)
		return again[:min(len(again), len(hash))]
	}
	f.IsKeyed = true
	f.Rule = keyed(f.Rule)
	f.Changes = lists.Map(f.Changes, keyed)
	f.Peers = lists.Map(f.Peers, keyed)
	return f
}

// keyedAlike keys the plain fingerprint if f is keyed, so that the two can be compared.
func (f Fingerprint) keyedAlike(plain Fingerprint, guid string) Fingerprint {
	if f.IsKeyed {
		return plain.Keyed(guid)
	}
	return plain
}

// Covers reports whether f includes all the traffic changes and blocked flows of a later, unkeyed fingerprint.
// Counts vary from day to day, so the same peers may have up to twice the flows.
func (f Fingerprint) Covers(later Fingerprint, guid string) bool {
	later = f.keyedAlike(later, guid)
	return len(lists.Without(later.Changes, f.Changes...)) == 0 && len(lists.Without(later.Peers, f.Peers...)) == 0 &&
		later.Cut <= 2*f.Cut && (f.UsageUnknown || !later.UsageUnknown)
}

// HasRecentUsage reports whether the row showed usage from flow logs that were read in the last 30 days.
func (f Fingerprint) HasRecentUsage(now time.Time) bool {
	return now.Truncate(24*time.Hour).Sub(f.UsageDay) <= maxUsageAge
}

// String returns text that a spreadsheet will not reformat: it starts with a letter, and has only letters,
// digits and hyphens.
func (f Fingerprint) String() string {
	parts := []string{"v" + strconv.Itoa(fingerprintVersion), "r" + f.Rule}
	for _, change := range f.Changes {
		parts = append(parts, "c"+change)
	}
	if !f.UsageDay.IsZero() {
		parts = append(parts, "d"+f.UsageDay.Format(dayLayout), "n"+strconv.FormatInt(f.Cut, 10))
	}
	for _, peer := range f.Peers {
		parts = append(parts, "p"+peer)
	}
	if f.UsageUnknown {
		parts = append(parts, "u")
	}
	if f.IsKeyed {
		parts = append(parts, "k")
	}
	return strings.Join(parts, "-")
}

// ParseFingerprint reads what [Fingerprint.String] wrote. Its errors complete a
// sentence that starts with "the fingerprint".
func ParseFingerprint(text string) (Fingerprint, error) {
	text = strings.ToLower(text)
	var f Fingerprint
	for part := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '-' }) {
		// A value that does not parse stays zero, and the comparison below then fails.
		value := part[1:]
		switch part[0] {
		case 'v':
			if version, _ := strconv.Atoi(value); version > fingerprintVersion {
				return f, fmt.Errorf("has format version %d, and this nsgtidy reads up to %d",
					version, fingerprintVersion)
			}
		case 'r':
			f.Rule = value
		case 'c':
			f.Changes = append(f.Changes, value)
		case 'd':
			f.UsageDay, _ = time.Parse(dayLayout, value)
		case 'n':
			f.Cut, _ = strconv.ParseInt(value, 10, 64)
		case 'p':
			f.Peers = append(f.Peers, value)
		case 'u':
			f.UsageUnknown = true
		case 'k':
			f.IsKeyed = true
		}
	}
	if f.Rule == "" || f.String() != text {
		return Fingerprint{}, errors.New("is missing or has been edited")
	}
	return f, nil
}

// MarshalText returns the text of [Fingerprint.String].
func (f Fingerprint) MarshalText() ([]byte, error) { return []byte(f.String()), nil }

// UnmarshalText parses text with [ParseFingerprint].
func (f *Fingerprint) UnmarshalText(text []byte) (err error) {
	*f, err = ParseFingerprint(string(text))
	return err
}
